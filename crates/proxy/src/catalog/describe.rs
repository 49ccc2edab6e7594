//! From the store's schemas to the [`Model`].

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use oubliette::{Store, internal};
use oubliette_protocol::{
    Column, ColumnDefault, Deferral, Kind, OnDelete, Rule as Stored, TableSchema,
};

use super::model::{
    Attribute, CATALOG, Class, Constraint, DATABASE_OWNER, Index, Model, NO_ACTION,
};
use super::model::{PUBLIC, Reference, Rule, STORE_OWNER, Sequence};
use super::types::{BPCHAR, INT8, NUMERIC, TEXT, Ty, VARCHAR};
use crate::fault::Result;

/// PostgreSQL keeps the lower ones for itself, and some drivers read an OID as a signed number.
const FREE_OIDS: std::ops::Range<u64> = 16_384..1 << 31;

/// What stands for a default, a check or a view, for a user who has no privilege on its table.
const SECRET: &str = "(secret)";

/// Clients carry OIDs from one query or connection to the next, so each is a hash of a name.
#[derive(Default)]
struct Oids(HashMap<u32, u64>);

impl Oids {
    fn of(&mut self, name: impl Hash) -> u32 {
        let mut hasher = DefaultHasher::new();
        name.hash(&mut hasher);
        let hash = hasher.finish();
        let span = FREE_OIDS.end - FREE_OIDS.start;
        let mut tries = (hash % span..).map(|at| (FREE_OIDS.start + at % span) as u32);
        tries.find(|oid| *self.0.entry(*oid).or_insert(hash) == hash).unwrap_or_default()
    }
}

struct Builder<'a> {
    model: Model,
    oids: Oids,
    tables: HashMap<&'a str, &'a TableSchema>,
}

/// The store as it is now.
pub fn model(store: &mut Store, user: &str) -> Result<Model> {
    let (owners, path) = (internal::owners(store)?, store.search_path());
    let all = internal::tables(store)?;
    let tables = all.iter().map(|table| (&*table.name, table)).collect();
    let mut builder = Builder { model: Model::default(), oids: Oids::default(), tables };
    let model = &mut builder.model;
    model.roles =
        [(STORE_OWNER, "owner".into()), (DATABASE_OWNER, "pg_database_owner".into())].into();
    model.namespaces.insert("public".into(), (PUBLIC, DATABASE_OWNER));
    model.namespaces.insert("pg_catalog".into(), (CATALOG, STORE_OWNER));
    model.namespaces.insert("information_schema".into(), (13_000, STORE_OWNER));
    builder.role(user);
    for table in all {
        let owner = owners.get(&table.name).map_or(STORE_OWNER, |name| builder.role(name));
        builder.relation(table, owner);
    }
    let mut model = builder.model;
    let references = model.constraints.values().filter_map(|each| match &each.rule {
        Rule::References(to) => Some([each.table, to.table]),
        _ => None,
    });
    for oid in references.flatten() {
        model.classes.entry(oid).and_modify(|class| class.is_linked = true);
    }
    let (temporary, schemas) = path.schemas();
    model.temporary = temporary.into();
    model.path = schemas.iter().filter(|it| model.namespaces.contains_key(*it)).cloned().collect();
    Ok(model)
}

fn revealed(text: &str) -> String {
    if text.is_empty() { SECRET } else { text }.into()
}

/// The type that the store spells so, and its sizes as PostgreSQL packs them.
fn declared(spelling: &str) -> (Ty, i32) {
    let ty = Ty::named(spelling).unwrap_or(TEXT);
    let sizes = spelling.split(['(', ',', ')']).filter_map(|size| size.parse::<i32>().ok());
    let packed = sizes.reduce(|precision, scale| precision << 16 | scale);
    (ty, packed.map_or(-1, |it| if [BPCHAR, VARCHAR, NUMERIC].contains(&ty) { it + 4 } else { it }))
}

impl Builder<'_> {
    fn role(&mut self, name: &str) -> u32 {
        let oid = self.oids.of(("role", name));
        self.model.roles.insert(oid, name.into());
        oid
    }

    fn class(&mut self, name: &str) -> u32 {
        self.oids.of(("class", name))
    }

    fn index(&mut self, table: &TableSchema, name: &str) -> u32 {
        self.oids.of(("index", &table.name, name))
    }

    fn add(&mut self, class: Class) {
        self.model.names.insert((class.schema.clone(), class.name.clone()), class.oid);
        self.model.classes.insert(class.oid, class);
    }

    fn attribute(&mut self, table: &TableSchema, column: &Column) -> Attribute {
        let (ty, modifier) = declared(&column.declared());
        let text = column.default_text().map(|text| match &*text {
            "" | "NULL" => SECRET.into(),
            _ if text.starts_with('\'') && column.constant().is_some() => {
                format!("{text}::{}", if ty == BPCHAR { "bpchar".into() } else { ty.to_string() })
            }
            _ => text,
        });
        Attribute {
            name: column.name.clone(),
            ty,
            modifier,
            not_null: column.not_null,
            default: text.map(|text| (self.oids.of(("default", &table.name, &column.name)), text)),
            identity: match column.default {
                Some(ColumnDefault::Identity { always, .. }) => {
                    if always {
                        "a"
                    } else {
                        "d"
                    }
                }
                _ => "",
            },
            sequence: column.owns.as_ref().map(|name| self.class(name)),
            draws_on: column.sequence().map(|name| self.class(name)),
        }
    }

    fn relation(&mut self, table: &TableSchema, owner: u32) {
        if table.kind == Kind::Namespace || table.temporary {
            let name = if table.temporary { table.namespace() } else { &table.name };
            let name = name.strip_suffix('.').unwrap_or(name);
            self.model.namespaces.insert(name.into(), (self.oids.of(("schema", name)), owner));
        }
        let options = [
            table.declared_storage.map(|storage| format!("storage={storage}")),
            table.pad.map(|rows| format!("pad={rows}")),
            table.text_width.map(|bytes| format!("text_width={bytes}")),
        ];
        let mut class = Class {
            oid: self.class(&table.name),
            schema: table.namespace().into(),
            name: table.bare_name().into(),
            owner,
            is_temporary: table.temporary,
            columns: table.columns.iter().map(|column| self.attribute(table, column)).collect(),
            options: options.into_iter().flatten().filter(|_| table.is_table()).collect(),
            ..Class::default()
        };
        match &table.kind {
            Kind::Namespace => return,
            Kind::Table => {}
            &Kind::Sequence(oubliette_protocol::Sequence {
                ty,
                start,
                increment,
                min,
                max,
                cycle,
            }) => {
                let ty = Ty::named(&ty.to_string()).unwrap_or(INT8);
                class.sequence = Some(Sequence { ty, start, increment, min, max, cycle });
            }
            Kind::View(view) => {
                class.view = Some(revealed(&view.hidden.text));
                class.reads =
                    view.reads.iter().map(|(name, width)| (self.class(name), *width)).collect();
            }
        }
        self.indexes(table, &mut class);
        self.constraints(table, &mut class);
        self.add(class);
    }

    /// PostgreSQL has one for each key.
    fn indexes(&mut self, table: &TableSchema, of: &mut Class) {
        let declared = table.indexes.iter().chain(&table.aliases).filter(|it| !it.implied);
        let plain = declared.clone().filter(|it| table.keys().all(|key| key.name != it.name));
        let plain = plain.map(|it| (&it.name, it.columns(), None));
        let keys = table.keys().map(|key| (&key.name, key.columns.clone(), Some(&key.rule)));
        for (name, columns, rule) in keys.chain(plain) {
            let attribute = |&at: &usize| Attribute {
                not_null: false,
                default: None,
                identity: "",
                sequence: None,
                draws_on: None,
                ..of.columns[at].clone()
            };
            let written = declared.clone().find(|it| it.name == *name);
            let class = Class {
                oid: self.index(table, name),
                schema: of.schema.clone(),
                name: name.clone(),
                owner: of.owner,
                is_temporary: of.is_temporary,
                columns: columns.iter().map(attribute).collect(),
                index: Some(Index {
                    table: of.oid,
                    columns,
                    spellings: written.map(|it| it.spellings.clone()).unwrap_or_default(),
                    is_unique: rule.is_some(),
                    is_primary: rule == Some(&Stored::PrimaryKey),
                }),
                ..Class::default()
            };
            self.add(class);
            of.has_index = true;
        }
    }

    fn constraints(&mut self, table: &TableSchema, of: &mut Class) {
        for each in &table.constraints {
            let (rule, index) = match &each.rule {
                Stored::UniqueIndex => continue,
                Stored::Check(check) => {
                    of.checks += 1;
                    (Rule::Check(revealed(&check.hidden.text)), 0)
                }
                Stored::PrimaryKey => (Rule::PrimaryKey, self.index(table, &each.name)),
                Stored::Unique => (Rule::Unique, self.index(table, &each.name)),
                Stored::References(to) => {
                    let Some(&parent) = self.tables.get(&*to.table) else { continue };
                    let Some(key) = parent.key_on(&to.columns) else { continue };
                    let reference = Reference {
                        table: self.class(&parent.name),
                        columns: to.columns.clone(),
                        on_update: if to.restricts_update { ("r", "RESTRICT") } else { NO_ACTION },
                        on_delete: match to.on_delete {
                            OnDelete::NoAction => NO_ACTION,
                            OnDelete::Restrict => ("r", "RESTRICT"),
                            OnDelete::Cascade => ("c", "CASCADE"),
                            OnDelete::SetNull => ("n", "SET NULL"),
                        },
                        is_deferrable: to.deferral != Deferral::Never,
                        is_deferred: to.deferral == Deferral::Deferred,
                    };
                    (Rule::References(reference), self.index(parent, &key.name))
                }
            };
            let oid = self.oids.of(("constraint", &table.name, &each.name));
            let (name, columns) = (each.name.clone(), each.columns.clone());
            let constraint = Constraint { oid, name, table: of.oid, columns, index, rule };
            self.model.constraints.insert(oid, constraint);
        }
    }
}
