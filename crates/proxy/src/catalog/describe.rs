//! From the store's schemas to the [`Model`].

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use oubliette::{Store, internal};
use oubliette_protocol::{Column, Rule as Stored, TableSchema};

use super::model::{
    Attribute, CATALOG, Class, Constraint, DATABASE_OWNER, Index, Model, NO_ACTION,
};
use super::model::{PUBLIC, Reference, Rule, STORE_OWNER};
use super::types::{TEXT, Ty};
use crate::fault::Result;
use crate::settings;
use crate::values::{self, Oid};

/// PostgreSQL keeps the lower ones for itself, and some drivers read an OID as a signed number.
const FREE_OIDS: std::ops::Range<u64> = 16_384..1 << 31;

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
    let (owners, path) = (internal::owners(store)?, settings::search_path(store, user)?);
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
    model.path = path.into_iter().filter(|name| model.namespaces.contains_key(name)).collect();
    Ok(model)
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
        let (ty, modifier) = match column.is_text {
            true => (TEXT, -1),
            false => (Ty(Oid::of(column.ty).0), values::modifier(column.ty)),
        };
        let oid = self.oids.of(("default", &table.name, &column.name));
        let default = column.default.is_some().then(|| (oid, "(secret)".into()));
        let (name, not_null) = (column.name.clone(), column.not_null);
        Attribute {
            name,
            ty,
            modifier,
            not_null,
            default,
            identity: "",
            sequence: None,
            draws_on: None,
        }
    }

    fn relation(&mut self, table: &TableSchema, owner: u32) {
        let storage = table.declared_storage.map(|storage| format!("storage={storage}"));
        let pad = table.pad.map(|rows| format!("pad={rows}"));
        let mut class = Class {
            oid: self.class(&table.name),
            schema: "public".into(),
            name: table.name.clone(),
            owner,
            columns: table.columns.iter().map(|column| self.attribute(table, column)).collect(),
            options: [storage, pad].into_iter().flatten().collect(),
            ..Class::default()
        };
        self.indexes(table, &mut class);
        self.constraints(table, &mut class);
        self.add(class);
    }

    /// PostgreSQL has one for each key.
    fn indexes(&mut self, table: &TableSchema, of: &mut Class) {
        let declared = table.indexes.iter().filter(|it| !it.implied);
        let plain = declared.filter(|it| table.keys().all(|key| key.name != it.name));
        let plain = plain.map(|it| (&it.name, vec![it.column], None));
        let keys = table.keys().map(|key| (&key.name, key.columns.clone(), Some(&key.rule)));
        for (name, columns, rule) in keys.chain(plain) {
            let attribute = |&at: &usize| Attribute {
                not_null: false,
                default: None,
                identity: "",
                sequence: None,
                ..of.columns[at].clone()
            };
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
                    spellings: Vec::new(),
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
                Stored::UniqueIndex | Stored::Check(_) => continue,
                Stored::PrimaryKey => (Rule::PrimaryKey, self.index(table, &each.name)),
                Stored::Unique => (Rule::Unique, self.index(table, &each.name)),
                Stored::References(to) => {
                    let Some(&parent) = self.tables.get(&*to.table) else { continue };
                    let Some(key) = parent.key_on(&to.columns) else { continue };
                    let reference = Reference {
                        table: self.class(&parent.name),
                        columns: to.columns.clone(),
                        on_update: if to.restricts_update { ("r", "RESTRICT") } else { NO_ACTION },
                        on_delete: NO_ACTION,
                        is_deferrable: false,
                        is_deferred: false,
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
