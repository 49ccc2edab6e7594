//! The definition of a table and its indexes.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::limits::{MAX_NAME_LENGTH, MAX_PADDED_BYTES, MAX_TABLE_PAD, MAX_TEXT_WIDTH};
use crate::types::check_row;
use crate::{Column, Constraint, Failure, Kind, Result, Sequence, SqlState, Type, quote};

/// An index on some columns. Its name is unique in its table's schema.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Index {
    /// The name that `DROP INDEX` takes.
    pub name: String,
    /// The position of its first column in its table.
    pub column: usize,
    /// Those of any further columns.
    pub rest: Vec<usize>,
    /// What was written after each column, such as ` DESC`, for as long as any has something. It
    /// changes nothing, since a tree serves both directions and every operator class.
    pub spellings: Vec<String>,
    /// Whether it is there only because the table's storage needs an index and none is declared.
    pub implied: bool,
}

impl Index {
    /// An index of this name on the column at this position.
    pub fn new(name: impl Into<String>, column: usize) -> Self {
        Self { name: name.into(), column, rest: Vec::new(), spellings: Vec::new(), implied: false }
    }

    /// An index on several columns.
    ///
    /// # Panics
    /// If there are none.
    pub fn on(name: impl Into<String>, columns: &[usize]) -> Self {
        Self { rest: columns[1..].to_vec(), ..Self::new(name, columns[0]) }
    }

    /// The positions of all its columns.
    pub fn columns(&self) -> Vec<usize> {
        [&[self.column], &self.rest[..]].concat()
    }
}

/// Where a table keeps its rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum StorageMethod {
    /// In columns, which are scanned.
    Flat,
    /// In its indexes alone.
    Indexed,
    /// In columns and in its indexes.
    Both,
}

impl fmt::Display for StorageMethod {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Flat => "flat",
            Self::Indexed => "indexed",
            Self::Both => "both",
        })
    }
}

/// What a planner knows of a table.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TableSchema {
    /// The name, compared exactly. It starts with that of its schema and a dot, unless that is public.
    pub name: String,
    /// The bytes of that start.
    pub prefix_len: u8,
    /// The engine's number for it, which never changes and is greater than that of any older one.
    pub id: u64,
    /// Whether it is a table at all.
    pub kind: Kind,
    /// Whether it is dropped when the session that made it ends.
    pub temporary: bool,
    /// The columns, in the order of a row's cells.
    pub columns: Vec<Column>,
    /// The indexes, no two of which have the same columns.
    pub indexes: Vec<Index>,
    /// Further indexes on the columns of one of those, whose tree they share.
    pub aliases: Vec<Index>,
    /// The keys, foreign keys and checks.
    pub constraints: Vec<Constraint>,
    /// The storage that was asked for, if any was. [`storage`](Self::storage) gives that in force.
    pub declared_storage: Option<StorageMethod>,
    /// The number of rows that the table always seems to have, and cannot outgrow.
    pub pad: Option<u64>,
    /// The width at which its columns of text stay, if one was asked for.
    pub text_width: Option<u16>,
    /// The bytes that the texts among its [secrets](Self::secrets) take.
    pub texts_len: usize,
}

impl TableSchema {
    /// A table without indexes or keys.
    pub fn new(name: impl Into<String>, columns: Vec<Column>) -> Self {
        Self {
            name: name.into(),
            prefix_len: 0,
            id: 0,
            kind: Kind::Table,
            temporary: false,
            columns,
            indexes: Vec::new(),
            aliases: Vec::new(),
            constraints: Vec::new(),
            declared_storage: None,
            pad: None,
            text_width: None,
            texts_len: 0,
        }
    }

    /// Whether its columns never widen by themselves.
    pub fn has_fixed_widths(&self) -> bool {
        self.pad.is_some() || self.text_width.is_some()
    }

    /// Where the rows are kept.
    pub fn storage(&self) -> StorageMethod {
        match self.declared_storage {
            _ if self.indexes.is_empty() => StorageMethod::Flat,
            Some(StorageMethod::Indexed) => StorageMethod::Indexed,
            _ => StorageMethod::Both,
        }
    }

    /// Adds a declared index, in place of any that was [implied](Index::implied).
    pub fn add_index(&mut self, index: Index) {
        self.indexes.retain(|old| !old.implied);
        let is_alias = self.index_of(&index.columns()).is_some();
        if is_alias { &mut self.aliases } else { &mut self.indexes }.push(index);
    }

    /// Gives storage that needs an index, and has none, one on the first column of the primary key
    /// or else of the table.
    pub(crate) fn imply_index(&mut self, tables: &[Self]) {
        let needs_one = self.declared_storage.is_some_and(|storage| storage != StorageMethod::Flat);
        if needs_one && self.indexes.is_empty() {
            let name = self.free_name(self.bare_name(), "storage", tables);
            let column = self.primary_key().map_or(0, |key| key.columns[0]);
            self.indexes.push(Index { implied: true, ..Index::new(name, column) });
        }
    }

    /// The position of the index on just these columns, in this order.
    pub fn index_of(&self, columns: &[usize]) -> Option<usize> {
        let is_on = |index: &Index| columns.split_first() == Some((&index.column, &index.rest));
        self.indexes.iter().position(is_on)
    }

    /// The names of its indexes and keys. One may come twice.
    pub fn index_names(&self) -> impl Iterator<Item = &str> {
        let indexes = self.indexes.iter().chain(&self.aliases).map(|index| &*index.name);
        indexes.chain(self.keys().map(|key| &*key.name))
    }

    /// Whether another table of its schema has an index or a key of this name.
    pub fn is_index_elsewhere(&self, name: &str, tables: &[Self]) -> bool {
        let is_neighbour = |it: &Self| it.name != self.name && it.prefix() == self.prefix();
        tables.iter().any(|it| it.index_names().any(|known| known == name) && is_neighbour(it))
    }

    /// The types of the columns, in order.
    pub fn types(&self) -> Vec<Type> {
        self.columns.iter().map(|column| column.ty).collect()
    }

    /// The bytes in a row.
    pub fn row_width(&self) -> usize {
        self.columns.iter().map(|column| column.ty.cell_width()).sum()
    }

    /// The position of the column of this name.
    pub fn position(&self, name: &str) -> Option<usize> {
        self.columns.iter().position(|column| column.name == name)
    }

    /// A name for an index on `column` that no index in `tables` has: `TABLE_COLUMN_idx`,
    /// shortened and numbered where need be.
    pub fn index_name(&self, column: &str, tables: &[Self]) -> String {
        self.free_name(&format!("{}_{column}", self.bare_name()), "idx", tables)
    }

    /// Likewise a name for a constraint on the columns at these positions: `TABLE_COLUMNS_KIND`.
    ///
    /// # Panics
    /// If a position names no column.
    pub fn constraint_name(
        &self,
        columns: &[usize],
        kind: &'static str,
        tables: &[Self],
    ) -> String {
        let mut words = vec![self.bare_name()];
        words.extend(columns.iter().map(|&at| &*self.columns[at].name));
        self.free_name(&words.join("_"), kind, tables)
    }

    fn free_name(&self, stem: &str, kind: &str, tables: &[Self]) -> String {
        let mut suffix = format!("_{kind}");
        let mut tries = 0_usize;
        loop {
            let end = stem.floor_char_boundary(MAX_NAME_LENGTH - suffix.len());
            let name = format!("{}{suffix}", &stem[..end]);
            let mut own = self.index_names().chain(self.constraints.iter().map(|old| &*old.name));
            if own.all(|old| old != name) && !self.is_index_elsewhere(&name, tables) {
                return name;
            }
            tries += 1;
            suffix = format!("_{kind}{tries}");
        }
    }

    /// Fails unless names, types and sizes keep the [limits](crate::limits), there is a column,
    /// no two columns share a name, and each index has a column and a name of its own.
    pub fn check(&self) -> Result<()> {
        self.check_kind()?;
        if self.columns.is_empty() {
            return Err(Failure::unsupported("a table without columns"));
        }
        check_row(&self.types())?;
        for (at, column @ Column { name, ty, .. }) in self.columns.iter().enumerate() {
            check_name("column", name)?;
            column.check()?;
            if matches!(ty.check()?, Type::Bpchar(_)) {
                return Err(Failure::unsupported(format!("a {ty} column without a size")));
            }
            if self.position(name) != Some(at) {
                let message = format!("column {name:?} is named more than once");
                return Err(Failure::new(SqlState::DUPLICATE_COLUMN, message));
            }
        }
        for index in self.indexes.iter().chain(&self.aliases) {
            check_name("index", &index.name)?;
            self.check_key_columns(&index.columns())?;
            let spelt = index.spellings.iter().map(|spelling| spelling.len());
            if index.spellings.len() > index.rest.len() + 1 || spelt.max() > Some(MAX_NAME_LENGTH) {
                return Err(Failure::malformed("an index has too many words"));
            }
        }
        if self.text_width.is_some_and(|width| !(1..=MAX_TEXT_WIDTH).contains(&width)) {
            let message = format!("text_width must be 1 to {MAX_TEXT_WIDTH} bytes");
            return Err(Failure::new(SqlState::INVALID_PARAMETER, message));
        }
        let most = MAX_TABLE_PAD.min(MAX_PADDED_BYTES / self.row_width() as u64);
        if self.pad.is_some_and(|rows| !(1..=most).contains(&rows)) {
            let message = format!("the pad of table {:?} must be 1 to {most} rows", self.name);
            return Err(Failure::new(SqlState::INVALID_PARAMETER, message));
        }
        Ok(())
    }

    fn check_kind(&self) -> Result<()> {
        let (prefix, noun) = (self.prefix(), self.kind.noun());
        let is_namespace = self.kind == Kind::Namespace;
        let name = self.name.strip_suffix('.').filter(|_| is_namespace);
        // A grant has room for one name, which here includes that of the schema.
        check_name(
            noun,
            name.unwrap_or(if self.temporary { self.bare_name() } else { &self.name }),
        )?;
        check_name("schema", self.namespace())?;
        let is_plain = self.indexes.len() + self.aliases.len() + self.constraints.len() == 0
            && (self.pad, self.declared_storage) == (None, None);
        let is_sound = prefix.len() == self.prefix_len.into()
            && (prefix.is_empty() || prefix.ends_with('.'))
            && match &self.kind {
                Kind::Table => true,
                Kind::View(_) => is_plain && self.columns.iter().all(|it| it.default.is_none()),
                Kind::Namespace => is_plain && name.is_some() && prefix.is_empty(),
                Kind::Sequence(numbers) => {
                    numbers.check()?;
                    is_plain && self.columns == Sequence::columns()
                }
            };
        if is_sound { Ok(()) } else { Err(Failure::malformed("a relation is not of its kind")) }
    }
}

/// The table of this name, or a failure that says there is none.
pub fn find_table<'a>(tables: &'a [TableSchema], name: &str) -> Result<&'a TableSchema> {
    tables.iter().find(|table| table.name == name).ok_or_else(|| no_such_table(name))
}

/// The failure of a name that no table has.
pub fn no_such_table(name: &str) -> Failure {
    Failure::new(SqlState::UNDEFINED_TABLE, format!("table {} does not exist", quote(name)))
}

pub(crate) fn check_name(of: &str, name: &str) -> Result<()> {
    let fault = if name.is_empty() {
        "is empty".to_owned()
    } else if name.len() > MAX_NAME_LENGTH {
        format!("is longer than {MAX_NAME_LENGTH} bytes")
    } else if name.contains('\0') {
        "holds a NUL".to_owned()
    } else {
        return Ok(());
    };
    Err(Failure::new(SqlState::INVALID_NAME, format!("the {of} name {} {fault}", quote(name))))
}
