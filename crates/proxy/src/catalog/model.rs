//! The store's objects as PostgreSQL would hold them, their names and their definitions.

use std::collections::{BTreeMap, HashMap};

use oubliette_protocol::{Failure, Result, SqlState, quote};
use oubliette_sql::{Words, quote_ident};

use super::relations;
use super::types::{REGCLASS, REGNAMESPACE, REGPROC, REGROLE, REGTYPE, Ty};

/// The OIDs that clients know, or that the catalog's rows refer to.
pub const PUBLIC: u32 = 2200;
pub const CATALOG: u32 = 11;
pub const STORE_OWNER: u32 = 10;
pub const DATABASE_OWNER: u32 = 6171;
pub const HEAP: u32 = 2;
pub const BTREE: u32 = 403;
/// `pg_dump` writes out any other, or its absence.
pub const PUBLIC_COMMENT: &str = "standard public schema";
/// The functions that rows name.
pub const PROCEDURES: [(u32, &str); 3] =
    [(750, "array_in"), (3, "heap_tableam_handler"), (330, "bthandler")];

#[derive(Default)]
pub struct Model {
    /// The schemas of `search_path` that exist.
    pub path: Vec<String>,
    /// The schema of the session's temporary tables.
    pub temporary: String,
    pub roles: BTreeMap<u32, String>,
    /// The OID and the owner of each schema.
    pub namespaces: BTreeMap<String, (u32, u32)>,
    pub classes: BTreeMap<u32, Class>,
    pub constraints: BTreeMap<u32, Constraint>,
    /// The OID of each class, by its schema and name.
    pub names: HashMap<(String, String), u32>,
}

/// A table, an index, a sequence or a view.
#[derive(Default)]
pub struct Class {
    pub oid: u32,
    pub schema: String,
    pub name: String,
    pub owner: u32,
    pub is_temporary: bool,
    pub columns: Vec<Attribute>,
    /// Each as `name=value`.
    pub options: Vec<String>,
    pub checks: usize,
    pub has_index: bool,
    /// Whether a foreign key leads to it or from it.
    pub is_linked: bool,
    pub index: Option<Index>,
    pub sequence: Option<Sequence>,
    /// The text of its query.
    pub view: Option<String>,
    /// The classes that this query names, each with the number of columns that it then had.
    pub reads: Vec<(u32, usize)>,
}

#[derive(Clone)]
pub struct Attribute {
    pub name: String,
    pub ty: Ty,
    pub modifier: i32,
    pub not_null: bool,
    /// Its OID and its text.
    pub default: Option<(u32, String)>,
    /// PostgreSQL's letter for `ALWAYS` or `BY DEFAULT`, or none.
    pub identity: &'static str,
    /// The sequence that belongs to it.
    pub sequence: Option<u32>,
    /// The sequence that its default calls.
    pub draws_on: Option<u32>,
}

pub struct Index {
    pub table: u32,
    pub columns: Vec<usize>,
    /// What follows each column, such as ` DESC`.
    pub spellings: Vec<String>,
    pub is_unique: bool,
    pub is_primary: bool,
}

pub struct Sequence {
    pub ty: Ty,
    pub start: i64,
    pub increment: i64,
    pub min: i64,
    pub max: i64,
    pub cycle: bool,
}

pub struct Constraint {
    pub oid: u32,
    pub name: String,
    pub table: u32,
    pub columns: Vec<usize>,
    /// That of the key, or of the key that is referred to; or zero.
    pub index: u32,
    pub rule: Rule,
}

pub enum Rule {
    PrimaryKey,
    Unique,
    Check(String),
    References(Reference),
}

pub struct Reference {
    pub table: u32,
    pub columns: Vec<usize>,
    /// PostgreSQL's letter for each action, and its words.
    pub on_update: (&'static str, &'static str),
    pub on_delete: (&'static str, &'static str),
    pub is_deferrable: bool,
    pub is_deferred: bool,
}

pub const NO_ACTION: (&str, &str) = ("a", "NO ACTION");

impl Class {
    /// PostgreSQL's letter for it.
    pub fn kind(&self) -> &'static str {
        match self {
            Self { index: Some(_), .. } => "i",
            Self { sequence: Some(_), .. } => "S",
            Self { view: Some(_), .. } => "v",
            _ => "r",
        }
    }

    pub fn qualified(&self) -> String {
        format!("{}.{}", quote_ident(&self.schema), quote_ident(&self.name))
    }

    fn list(&self, columns: &[usize]) -> String {
        columns.iter().map(|&at| quote_ident(&self.columns[at].name)).collect::<Vec<_>>().join(", ")
    }
}

impl Model {
    pub fn namespace(&self, class: &Class) -> u32 {
        self.namespaces.get(&class.schema).map_or(0, |it| it.0)
    }

    fn class_named(&self, schema: Option<&str>, name: &str) -> Option<u32> {
        let within = |schema: &str| match schema {
            "pg_catalog" => relations::named(name).map(|relation| relation.oid),
            "pg_temp" => self.names.get(&(self.temporary.clone(), name.into())).copied(),
            _ => self.names.get(&(schema.into(), name.into())).copied(),
        };
        let mut path =
            ["pg_temp", "pg_catalog"].into_iter().chain(self.path.iter().map(String::as_str));
        schema.map_or_else(|| path.find_map(within), within)
    }

    /// Whether its name needs no schema.
    pub fn is_visible(&self, class: &Class) -> bool {
        self.class_named(None, &class.name) == Some(class.oid)
    }

    pub fn shortest_name(&self, class: &Class) -> String {
        if self.is_visible(class) { quote_ident(&class.name) } else { class.qualified() }
    }

    /// The text of a `regclass` or its like.
    pub fn name_of(&self, ty: Ty, oid: u32) -> String {
        let name = match ty {
            _ if oid == 0 => Some("-".into()),
            REGCLASS => match self.classes.get(&oid) {
                Some(class) => Some(self.shortest_name(class)),
                None => relations::all().find(|it| it.oid == oid).map(|it| it.name.clone()),
            },
            REGTYPE => Some(Ty(oid).to_string()),
            REGNAMESPACE => {
                self.namespaces.iter().find(|it| it.1.0 == oid).map(|it| quote_ident(it.0))
            }
            REGROLE => self.roles.get(&oid).map(|name| quote_ident(name)),
            _ => PROCEDURES.iter().find(|it| it.0 == oid).map(|it| it.1.into()),
        };
        name.unwrap_or_else(|| oid.to_string())
    }

    /// The OID of the object that a `regclass` or its like names.
    pub fn find(&self, ty: Ty, text: &str) -> Result<u32> {
        let (what, state, found) = if ty == REGTYPE {
            ("type", SqlState::UNDEFINED_OBJECT, Ty::named(text).map(|ty| ty.0))
        } else {
            let (schema, name) = qualified_name(text)?;
            match ty {
                REGCLASS => (
                    "relation",
                    SqlState::UNDEFINED_TABLE,
                    self.class_named(schema.as_deref(), &name),
                ),
                REGNAMESPACE => (
                    "schema",
                    SqlState::UNDEFINED_SCHEMA,
                    self.namespaces.get(&name).map(|it| it.0),
                ),
                REGPROC => (
                    "function",
                    SqlState::UNDEFINED_FUNCTION,
                    PROCEDURES.iter().find(|it| it.1 == name).map(|it| it.0),
                ),
                _ => (
                    "role",
                    SqlState::UNDEFINED_OBJECT,
                    self.roles.iter().find(|it| *it.1 == name).map(|it| *it.0),
                ),
            }
        };
        found.ok_or_else(|| Failure::new(state, format!("{what} {} does not exist", quote(text))))
    }

    pub fn index_definition(&self, class: &Class, is_pretty: bool) -> Option<String> {
        let index = class.index.as_ref()?;
        let table = self.classes.get(&index.table)?;
        let table = if is_pretty { self.shortest_name(table) } else { table.qualified() };
        let column = |(at, column): (usize, &Attribute)| {
            quote_ident(&column.name) + index.spellings.get(at).map_or("", String::as_str)
        };
        let columns: Vec<_> = class.columns.iter().enumerate().map(column).collect();
        let (unique, name) =
            (if index.is_unique { "UNIQUE " } else { "" }, quote_ident(&class.name));
        Some(format!("CREATE {unique}INDEX {name} ON {table} USING btree ({})", columns.join(", ")))
    }

    pub fn constraint_definition(&self, constraint: &Constraint) -> String {
        let own = self.classes[&constraint.table].list(&constraint.columns);
        let to = match &constraint.rule {
            Rule::PrimaryKey => return format!("PRIMARY KEY ({own})"),
            Rule::Unique => return format!("UNIQUE ({own})"),
            Rule::Check(condition) => return format!("CHECK ({condition})"),
            Rule::References(to) => to,
        };
        let parent = &self.classes[&to.table];
        let (name, columns) = (self.shortest_name(parent), parent.list(&to.columns));
        let mut text = format!("FOREIGN KEY ({own}) REFERENCES {name}({columns})");
        for (event, action) in [("UPDATE", to.on_update), ("DELETE", to.on_delete)] {
            if action != NO_ACTION {
                text += &format!(" ON {event} {}", action.1);
            }
        }
        text += if to.is_deferrable { " DEFERRABLE" } else { "" };
        text + if to.is_deferred { " INITIALLY DEFERRED" } else { "" }
    }
}

fn qualified_name(text: &str) -> Result<(Option<String>, String)> {
    let invalid = || Failure::new(SqlState::INVALID_NAME, format!("{} is not a name", quote(text)));
    // Two names in quotes are no longer than this.
    let mut words = Words::new(text.get(..text.len().min(300)).ok_or_else(invalid)?)?;
    let first = words.name().map_err(|_| invalid())?;
    let name = if words.take(".") { (Some(first), words.name()?) } else { (None, first) };
    words.peek().map_or(Ok(name), |_| Err(invalid()))
}
