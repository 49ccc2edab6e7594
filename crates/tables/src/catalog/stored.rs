//! The catalog as it is stored. The record's secret bytes are each table's number of rows, and
//! then the two secret numbers of each index's [`Values`].
//!
//! [`Fields`] says how these types gain a field. Memories are given by their names.

use oubliette_record::Fields;
use serde::{Deserialize, Serialize};

/// The bytes of one secret number.
pub const COUNT_LEN: usize = size_of::<u64>();

/// All the tables of a store.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Catalog {
    /// The oldest tables, in order.
    pub tables: Vec<Table>,
    /// The memories of the [`Shelf`]s that hold the others, in order.
    #[serde(default)]
    pub shelves: Vec<u64>,
    /// How many tables have ever been made.
    pub tables_made: u64,
    /// How many indexes have ever been made.
    pub indexes_made: u64,
    /// The owner's bound on stored padding, if one was set.
    pub max_pad: Option<u64>,
}

impl Fields for Catalog {
    const KIND: &[u8; 8] = b"tables04";
}

/// Some tables, whose secret numbers it has as a [`Catalog`] has those of its own.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Shelf {
    /// One or more, the oldest first.
    pub tables: Vec<Table>,
}

impl Fields for Shelf {
    const KIND: &[u8; 8] = b"shelf001";
}

/// What was declared of a table, and where its rows are.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Table {
    /// Unique in the store.
    pub name: String,
    /// The bytes at its start that name its schema.
    #[serde(default, skip_serializing_if = "is_default")]
    pub prefix_len: u8,
    /// Greater than that of any older table.
    pub id: u64,
    /// Greater than that of any table whose rows were stored earlier.
    pub serial: u64,
    /// What it is.
    #[serde(default, skip_serializing_if = "is_default")]
    pub kind: Kind,
    /// Whether it belongs to a session.
    #[serde(default, skip_serializing_if = "is_default")]
    pub temporary: bool,
    /// The width at which its columns of text stay.
    #[serde(default, skip_serializing_if = "is_default")]
    pub text_width: Option<u16>,
    /// The bytes of text among its secrets.
    #[serde(default, skip_serializing_if = "is_default")]
    pub texts_len: usize,
    /// In the order of a row's cells.
    pub columns: Vec<Column>,
    /// The oldest first.
    pub indexes: Vec<Index>,
    /// Further indexes, which share the trees of those.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub aliases: Vec<Alias>,
    /// The keys, foreign keys and checks.
    pub constraints: Vec<Constraint>,
    /// The storage that was asked for, if any was.
    pub storage: Option<Storage>,
    /// The number of rows that the table always seems to have.
    pub pad: Option<u64>,
    /// What the host knows of its number of rows.
    pub size: Size,
    /// Its columns' memories, unless its indexes alone hold the rows.
    pub flat: Option<Flat>,
    /// The memory of its [secrets](oubliette_protocol::TableSchema::secrets), if it has any.
    pub secrets: Option<u64>,
    /// What the next purge must erase.
    pub remains: Remains,
    /// The writes that count towards the next renewal of its statistics.
    pub writes: u64,
    /// What has changed since the last.
    #[serde(default, skip_serializing_if = "is_default")]
    pub drift: Drift,
}

/// What has happened to a table's slots since its statistics were last renewed.
#[derive(Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Drift {
    /// How many of the last are new.
    pub appended: u64,
    /// Whether any may have been freed.
    pub has_freed: bool,
    /// The positions of the columns in which any may have been overwritten.
    pub assigned: Vec<usize>,
}

/// A column. A store may have many, so flags that are clear are left out.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Column {
    /// Unique in the table.
    pub name: String,
    /// The type of its cells.
    pub ty: Type,
    /// Whether it refuses NULL.
    #[serde(default, skip_serializing_if = "is_default")]
    pub not_null: bool,
    /// What it takes if it is given no value.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub default: Option<ColumnDefault>,
    /// Its declared length.
    #[serde(default, skip_serializing_if = "is_default")]
    pub length: Option<u16>,
    /// The sequence that is dropped with it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub owns: Option<String>,
    /// Whether it was declared as `TEXT` and not `VARCHAR`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_text: bool,
}

/// The types that a column can have, whose cells are those of [`oubliette_protocol::Type`].
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[expect(missing_docs, reason = "they are SQL's names")]
pub enum Type {
    Boolean,
    SmallInt,
    Int,
    BigInt,
    Numeric { precision: u8, scale: u8 },
    Real,
    Double,
    Date,
    Timestamp,
    Varchar(u16),
    Char(u16),
    AnyNumeric,
    Timestamptz,
    Time,
    Interval,
    Uuid,
    Bytea(u16),
    Json(u16),
    Jsonb(u16),
}

/// An index, and its B+ tree.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Index {
    /// Unique in the store.
    pub name: String,
    /// The position of its first column.
    pub column: usize,
    /// Those of any others.
    #[serde(default, skip_serializing_if = "is_default")]
    pub rest: Vec<usize>,
    /// What was written after each.
    #[serde(default, skip_serializing_if = "is_default")]
    pub spellings: Vec<String>,
    /// Whether only the table's storage asked for it.
    pub implied: bool,
    /// The number by which a pin knows it.
    pub oram: u64,
    /// The memory of the tree's own record, once it has been saved.
    pub tree: Option<u64>,
    /// The entries that the tree has room for.
    pub capacity: u64,
    /// Its statistics, if it has any.
    pub values: Option<Values>,
}

/// What the host has been shown of an indexed column.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Values {
    /// The most rows that shared one value, rounded up.
    pub largest_group: u64,
    /// The number of values, rounded up.
    pub distinct: u64,
    /// The rows that may have taken a value since.
    pub added: u64,
}

/// A key, a foreign key or a check.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Constraint {
    /// Unique in the table.
    pub name: String,
    /// The positions of its columns.
    pub columns: Vec<usize>,
    /// What must hold of them.
    pub rule: Rule,
}

/// What a [`Constraint`] demands.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub enum Rule {
    /// The table's primary key.
    PrimaryKey,
    /// A key that was made as a constraint.
    Unique,
    /// A key that was made as an index.
    UniqueIndex,
    /// A foreign key.
    References {
        /// The name of the table that it refers to.
        table: String,
        /// The positions of a key's columns there.
        columns: Vec<usize>,
        /// Whether it is `ON UPDATE RESTRICT`.
        restricts_update: bool,
        /// What a delete there does here.
        #[serde(default)]
        on_delete: OnDelete,
        /// If it is deferrable, whether it is deferred at first.
        #[serde(default)]
        deferred: Option<bool>,
    },
    /// A check.
    Check {
        /// Its condition, in postfix order, which does not nest however deep that is.
        terms: Vec<Term>,
        /// The types that it takes its columns to have.
        columns: Vec<oubliette_protocol::Type>,
        /// The types of its literals, whose cells are among the table's secrets.
        parameters: Vec<oubliette_protocol::Type>,
        /// Tells it from earlier ones of its name.
        serial: u32,
    },
}

/// Where a table was asked to keep its rows.
#[derive(Serialize, Deserialize)]
pub enum Storage {
    /// In columns.
    Flat,
    /// In its indexes alone.
    Indexed,
    /// In columns and in its indexes.
    Both,
}

/// The public sizes of a table.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Size {
    /// The places for rows, in use or free.
    pub slots: u64,
    /// A bound on the number of rows.
    pub bound: u64,
    /// Whether the bound is that number.
    pub exact: bool,
    /// What the bound is compared with, to tell when it is due to be tightened.
    pub settled: u64,
    /// The greatest padding with which rows were added.
    pub widest: u64,
}

/// Flat storage. Its lists have an item for each column, and then one for the marks of free slots.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Flat {
    /// The cells in each memory.
    pub slots: u64,
    /// The memories of the cells.
    pub memories: Vec<u64>,
    /// The memory of the changes that wait for a sweep.
    pub backlog: u64,
    /// Whether one of those may change the column.
    pub behind: Vec<bool>,
}

/// Where a table may hold something that was deleted, replaced or rolled back.
#[derive(Serialize, Deserialize)]
pub enum Remains {
    /// It holds nothing of the kind.
    Nowhere,
    /// In its flat storage.
    InColumns,
    /// There, and in the empty slots of its indexes.
    Anywhere,
}

/// What a [`Table`] is.
#[derive(Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[expect(missing_docs, reason = "they are SQL's names")]
pub enum Kind {
    #[default]
    Table,
    Sequence {
        bytes: usize,
        start: i64,
        increment: i64,
        min: i64,
        max: i64,
        cycle: bool,
    },
    /// The names that it reads, each with the number of columns that it then had; and the bytes
    /// among its secrets of its compiled plan, and of that plan's cells.
    View(Vec<(String, usize)>, [usize; 2]),
    Schema,
}

/// The default of a [`Column`].
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub enum ColumnDefault {
    /// A cell among the table's secrets, of this width if the type has many.
    Constant(Option<u16>),
    /// A text among them.
    Computed,
    /// The next value of a sequence.
    Sequence(String),
    /// The same for an identity, and whether that is `GENERATED ALWAYS`.
    Identity(String, bool),
}

/// An index that has no tree of its own.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Alias {
    /// Unique in the table's schema.
    pub name: String,
    /// The positions of its columns.
    pub columns: Vec<usize>,
    /// What was written after each.
    pub spellings: Vec<String>,
}

/// `ON DELETE`.
#[derive(Default, Serialize, Deserialize)]
#[expect(missing_docs, reason = "they are SQL's names")]
pub enum OnDelete {
    #[default]
    NoAction,
    Restrict,
    Cascade,
    SetNull,
}

/// A part of a condition, which takes the values of some before it.
#[derive(Serialize, Deserialize)]
pub enum Term {
    /// The constraint's column at this position.
    Column(usize),
    /// The literal at this position.
    Parameter(usize),
    /// Whether one value lies between any two of these literals, and whether each pair came from `=`.
    Within(Vec<(usize, usize, bool)>),
    /// A function of so many values. It is stored by its name, which must therefore stay.
    Call(oubliette_protocol::Function, usize),
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
