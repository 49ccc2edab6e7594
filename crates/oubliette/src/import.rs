use std::path::PathBuf;

use oubliette_import::Source;
use oubliette_protocol::message::{Reply, Request};
use oubliette_protocol::{Failure, Index, SqlState, TableSchema};

use crate::link::unexpected_reply;
use crate::{Column, Result, Store};

/// A CSV file to bring into a table, with [`Store::import`].
pub struct Import<'a> {
    file: PathBuf,
    table: Option<String>,
    indexes: Vec<String>,
    dry_run: bool,
    observer: Box<dyn FnMut(Progress) + 'a>,
}

/// How far an import has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Progress {
    /// The file is being read. A new table takes two passes over it, and both count.
    #[non_exhaustive]
    Reading {
        /// The bytes read so far.
        done: u64,
        /// The bytes to read in all.
        total: u64,
    },
    /// All rows are in; indexes are being built and the whole is being committed.
    Finishing,
}

/// What an import did, or what a dry run would have done.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Imported {
    /// The table's name.
    pub table: String,
    /// Whether the table is new.
    pub created: bool,
    /// The table's columns.
    pub columns: Vec<Column>,
    /// The number of rows in the file.
    pub rows: u64,
}

impl<'a> Import<'a> {
    /// An import of `file` into the table that is named after it.
    pub fn new(file: impl Into<PathBuf>) -> Self {
        let observer = Box::new(|_| ());
        Self { file: file.into(), table: None, indexes: Vec::new(), dry_run: false, observer }
    }

    /// Names the table. Unless a table has exactly this name, it is folded to lower case.
    #[must_use]
    pub fn table(self, name: impl Into<String>) -> Self {
        Self { table: Some(name.into()), ..self }
    }

    /// Builds an index on `column`, unless it has one.
    #[must_use]
    pub fn index(mut self, column: impl Into<String>) -> Self {
        self.indexes.push(column.into());
        self
    }

    /// Whether only to read and check the file, and leave the store alone.
    #[must_use]
    pub fn dry_run(self, dry_run: bool) -> Self {
        Self { dry_run, ..self }
    }

    /// Calls `observer` from time to time.
    #[must_use]
    pub fn progress(self, observer: impl FnMut(Progress) + 'a) -> Self {
        Self { observer: Box::new(observer), ..self }
    }
}

impl Store {
    /// Appends the rows of a CSV file to a table. If there is no such table, it is created with
    /// types inferred from the whole file.
    ///
    /// A file that is malformed or does not fit the table is an error that names the line and the
    /// column, and nothing is imported.
    ///
    /// # Leakage
    /// The number of rows, the columns' types and widths, and which are indexed. Widths are rounded
    /// up, so they do not show the longest value.
    pub fn import(&mut self, mut import: Import<'_>) -> Result<Imported> {
        let mut imported = self.stage(&mut import).map_err(|failure| {
            // Frees the staged rows now; any other request would too.
            let _ = self.link.call(Request::Cancel);
            let way_out = failure.help.as_ref().map(|help| format!("; {help}")).unwrap_or_default();
            failure.with_help(format!("nothing was imported{way_out}"))
        })?;
        if !import.dry_run {
            (import.observer)(Progress::Finishing);
            let Reply::Changed(rows) = self.link.call(Request::FinishLoad)? else {
                return Err(unexpected_reply().into());
            };
            imported.rows = rows;
        }
        Ok(imported)
    }

    /// Reads the file and, unless this is a dry run, hands its rows to the engine.
    fn stage(&mut self, import: &mut Import<'_>) -> Result<Imported, Failure> {
        self.refresh_catalog()?;
        let tables = &self.catalog.tables;
        let find = |name: &str| tables.iter().find(|table| table.name == name);
        let name = match &import.table {
            Some(name) if find(name).is_some() => name.clone(),
            Some(name) => name.to_lowercase(),
            None => oubliette_import::table_name(&import.file)?,
        };
        let source = Source::open(&import.file)?;
        let created = find(&name).is_none();
        let first_pass = if created { source.size() } else { 0 };
        let total = first_pass + source.size();
        let mut report = |done| (import.observer)(Progress::Reading { done, total });

        let mut schema = match find(&name) {
            Some(schema) => schema.clone(),
            None => TableSchema::new(&name, source.infer(&mut report)?.columns),
        };
        for column in &import.indexes {
            add_index(&mut schema, column, tables)?;
        }
        schema.check()?;

        let mut send = |request| match import.dry_run {
            true => Ok(()),
            false => self.link.call(request).map(drop),
        };
        send(Request::BeginLoad(schema.clone()))?;
        let mut rows = 0;
        for chunk in source.rows(&schema.columns)? {
            let chunk = chunk?;
            rows += chunk.rows as u64;
            report(first_pass + chunk.position);
            send(Request::Load(chunk.bytes.into()))?;
        }
        Ok(Imported { table: name, created, columns: Column::all(&schema.columns), rows })
    }
}

fn add_index(schema: &mut TableSchema, name: &str, tables: &[TableSchema]) -> Result<(), Failure> {
    let Some(column) = schema.position(name).or_else(|| schema.position(&name.to_lowercase()))
    else {
        let names: Vec<&str> = schema.columns.iter().map(|column| column.name.as_str()).collect();
        let message = format!("there is no column {name:?} to index");
        return Err(Failure::new(SqlState::UNDEFINED_COLUMN, message)
            .with_help(format!("the columns are {}", names.join(", "))));
    };
    if schema.index_on(column).is_none() {
        let taken = [tables, std::slice::from_ref(schema)].concat();
        let index = schema.index_name(&schema.columns[column].name, &taken);
        schema.indexes.push(Index::new(index, column));
    }
    Ok(())
}
