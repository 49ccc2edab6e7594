//! Files into tables.

use std::fmt;
use std::io::Read;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use oubliette_import::Source;
use oubliette_protocol::message::{Destination, Reply, Request};
use oubliette_protocol::{Failure, Index, SqlState, TableSchema};
use oubliette_spool::Spool;
#[cfg(feature = "formats")]
use oubliette_tabular::{Unpacked, unpack};

use crate::defaults::Computed;
use crate::link::unexpected_reply;
use crate::pause::{ample_time, rest};
use crate::{Column, FileFormat, Result, Store};

/// How the engine turns down rows that are each well formed.
const REFUSALS: [SqlState; 4] = [
    SqlState::NOT_NULL_VIOLATION,
    SqlState::UNIQUE_VIOLATION,
    SqlState::FOREIGN_KEY_VIOLATION,
    SqlState::LIMIT_EXCEEDED,
];

/// A file to bring into a table, with [`Store::import`]: delimited text or JSON objects. With the
/// feature `formats` it may be compressed with gzip, an xlsx workbook, or Parquet.
pub struct Import<'a> {
    file: PathBuf,
    /// The file, if it is already open.
    source: Option<Source>,
    format: FileFormat,
    table: Option<String>,
    indexes: Vec<String>,
    dry_run: bool,
    observer: Box<dyn FnMut(ImportProgress) + Send + 'a>,
}

impl fmt::Debug for Import<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Import")
            .field("file", &self.file)
            .field("format", &self.format)
            .field("table", &self.table)
            .field("indexes", &self.indexes)
            .field("dry_run", &self.dry_run)
            .finish_non_exhaustive()
    }
}

/// How far an import has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ImportProgress {
    /// The file is being read. That takes two passes over it, and both count.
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
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Imported {
    /// The table's name.
    pub table: String,
    /// Whether the table is new.
    pub created: bool,
    /// The table's columns.
    pub columns: Vec<Column>,
    /// The names of those that the file fills. The others take their defaults.
    pub names: Vec<String>,
    /// The number of rows in the file.
    pub rows: u64,
    /// How the file is written, in words: its encoding, delimiter and so on.
    pub format: String,
    /// What a user may not expect of the values, such as a word that became NULL. It names the
    /// command's flag that changes it, for which [`FileFormat`] has a field.
    pub notes: Vec<String>,
}

impl<'a> Import<'a> {
    /// An import of `file` into the table that is named after it.
    pub fn new(file: impl Into<PathBuf>) -> Self {
        Self {
            file: file.into(),
            source: None,
            format: FileFormat::default(),
            table: None,
            indexes: Vec::new(),
            dry_run: false,
            observer: Box::new(|_| ()),
        }
    }

    /// An import of all that `stream` gives, as if it were a file called `name`. The stream is read
    /// now, and kept in the temporary folder, encrypted under a key that is never stored.
    ///
    /// Fails if the stream does, a row of it never ends, or that folder has no room.
    ///
    /// # Leakage
    /// Whoever sees the temporary folder learns the stream's length, rounded down to 256 KiB.
    pub fn from_stream(name: &str, mut stream: impl Read) -> Result<Self> {
        Ok(Self { source: Some(Source::spool(name, &mut stream)?), ..Self::new(name) })
    }

    /// Says how the file is written, where its content does not.
    #[must_use]
    pub fn format(self, format: FileFormat) -> Self {
        Self { format, ..self }
    }

    /// Names the table. Unless a table has exactly this name, it is folded to lower case. Only a
    /// table that is named here may be one that another user owns.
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

    /// Whether only to read and check the file, and leave the store alone. The table's owner,
    /// its keys and the room in its padding are then not checked.
    #[must_use]
    pub fn dry_run(self, dry_run: bool) -> Self {
        Self { dry_run, ..self }
    }

    /// Calls `observer` from time to time.
    #[must_use]
    pub fn on_progress(self, observer: impl FnMut(ImportProgress) + Send + 'a) -> Self {
        Self { observer: Box::new(observer), ..self }
    }
}

impl Store {
    /// Appends the rows of a file to a table, whose columns it matches by name. If there is no such
    /// table, it is created with types inferred from the whole file.
    ///
    /// A file that is malformed, is ambiguous or does not fit the table is an error that names the
    /// line and the column, and nothing is imported. A row that breaks a key is found by the engine,
    /// which names the key but no line. In a transaction, an import counts as a statement.
    ///
    /// # Leakage
    /// The number of rows, the columns' types and widths, and which are indexed. Widths are rounded
    /// up, so they do not show the longest value. For a padded table, its padded size stands in for
    /// the number of rows.
    pub fn import(&mut self, mut import: Import<'_>) -> Result<Imported> {
        let imported = self.import_file(&mut import);
        if imported.is_err() && !import.dry_run {
            self.fail_transaction();
        }
        imported
    }

    fn import_file(&mut self, import: &mut Import<'_>) -> Result<Imported> {
        self.join_transaction(!import.dry_run)?;
        let mut imported = self.stage(import).map_err(|failure| {
            // Frees the staged rows now; any other request would too.
            let _ = self.link.call(Request::Cancel);
            nothing_imported(failure)
        })?;
        if !import.dry_run {
            (import.observer)(ImportProgress::Finishing);
            let finished = self.link.call(Request::FinishLoad).map_err(|failure| {
                let failure = failure.narrowed();
                // After any other failure, such as a lost connection, it may have been committed.
                match REFUSALS.contains(&failure.state) {
                    true => nothing_imported(failure.at(import.file.display())),
                    false => failure,
                }
            });
            let Reply::Changed(rows) = finished? else {
                return Err(unexpected_reply().into());
            };
            imported.rows = rows;
        }
        Ok(imported)
    }

    /// Reads the file and, unless this is a dry run, hands its rows to the engine.
    fn stage(&mut self, import: &mut Import<'_>) -> Result<Imported, Failure> {
        self.refresh_catalog()?;
        let start = Instant::now();
        let tables = &self.catalog.tables;
        let find = |name: &str| tables.iter().find(|table| table.name == name);
        let name = match &import.table {
            Some(name) if find(&self.resolved(name)).is_some() => self.resolved(name),
            Some(name) => self.resolved(&name.to_lowercase()),
            None => oubliette_import::table_name(&import.file)?,
        };
        let source = import.source.take().map_or_else(|| Source::open(&import.file), Ok)?;
        #[cfg(feature = "formats")]
        let Unpacked { source, format, summary } = unpack(source, &import.format)?;
        #[cfg(not(feature = "formats"))]
        let (format, summary) = (import.format.clone(), None);
        let (existing, size) = (find(&name), source.size());
        let mut report =
            |done| (import.observer)(ImportProgress::Reading { done, total: 2 * size });

        let columns = existing.map(|schema| &schema.columns[..]);
        let mut plan = source.survey(&format, columns, &mut report)?;
        let created = existing.is_none();
        let mut schema =
            existing.cloned().unwrap_or_else(|| TableSchema::new(&name, plan.columns.clone()));
        if schema.has_fixed_widths() {
            plan.columns.clone_from(&schema.columns);
        }
        let (session, is_fixed) = (self.session()?, schema.has_fixed_widths());
        if plan.assumes_utc && !session.zone.name().ends_with("UTC") {
            let message =
                format!("times without a zone could be in {} or in UTC", session.zone.name());
            let help = "write their offsets in the file, or run SET TIME ZONE 'UTC' first";
            return Err(Failure::new(SqlState::BAD_FILE_FORMAT, message)
                .with_help(help)
                .at(&source.name));
        }
        for (column, declared) in plan.columns.iter_mut().zip(&mut schema.columns) {
            if !plan.names.contains(&column.name)
                && let Some(default) = Computed::of(column, &session)?
            {
                default.settle(column, is_fixed)?;
            }
            declared.ty = column.ty;
        }
        for column in &import.indexes {
            add_index(&mut schema, column, tables)?;
        }
        schema.check()?;

        // Sent only once all is encoded, or the pauses would show where the padding starts.
        let mut encoded = Spool::default();
        source.encode(&plan, schema.pad.unwrap_or(0), &mut |rows, position| {
            report(size + position);
            if import.dry_run { Ok(()) } else { encoded.push(rows) }
        })?;
        if !import.dry_run {
            std::thread::sleep(padded_load_wait(&schema, start.elapsed()));
            let named = import.table.is_some();
            self.link.call(Request::BeginLoad(Destination { schema: schema.clone(), named }))?;
            encoded.chunks().try_for_each(|rows| self.link.call(Request::Load(rows?)).map(drop))?;
        }
        let names = plan.names.clone();
        let (columns, rows, mut notes) = (Column::all(&schema.columns), plan.rows, plan.notes);
        if import.dry_run && !schema.constraints.is_empty() {
            notes.push("a dry run does not check the table's keys".into());
        }
        if import.dry_run && schema.pad.is_some() {
            notes.push("a dry run does not check that the rows fit the table's padding".into());
        }
        let format = summary.unwrap_or(plan.summary);
        Ok(Imported { table: name, created, columns, names, rows, format, notes })
    }
}

/// How much longer to wait, once reading a file for `table` has taken so much time. The host sees
/// the whole pause, so for a padded table it is ample time for a full file. A file that
/// is slower than that doubles it as often as need be.
pub(crate) fn padded_load_wait(table: &TableSchema, taken: Duration) -> Duration {
    const LEAST: Duration = Duration::from_millis(50);
    let Some(rows) = table.pad else { return Duration::ZERO };
    let work = ample_time(rows * table.columns.len() as u64, rows * table.row_width() as u64);
    rest(LEAST + work, taken, Duration::MAX)
}

fn nothing_imported(failure: Failure) -> Failure {
    let way_out = failure.help.as_ref().map(|help| format!("; {help}")).unwrap_or_default();
    failure.with_help(format!("nothing was imported{way_out}"))
}

fn add_index(schema: &mut TableSchema, name: &str, tables: &[TableSchema]) -> Result<(), Failure> {
    let Some(column) = schema.position(name).or_else(|| schema.position(&name.to_lowercase()))
    else {
        let names: Vec<&str> = schema.columns.iter().map(|column| column.name.as_str()).collect();
        let message = format!("there is no column {name:?} to index");
        return Err(Failure::new(SqlState::UNDEFINED_COLUMN, message)
            .with_help(format!("the columns are {}", names.join(", "))));
    };
    if schema.index_of(&[column]).is_none_or(|index| schema.indexes[index].implied) {
        let taken = [tables, std::slice::from_ref(schema)].concat();
        let index = schema.index_name(&schema.columns[column].name, &taken);
        schema.add_index(Index::new(index, column));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use oubliette_protocol::Type;

    use super::*;

    #[test]
    fn a_padded_import_starts_at_one_time_however_long_its_file_took() {
        let mut table =
            TableSchema::new("t", vec![oubliette_protocol::Column::new("a", Type::Int)]);
        let start = |table: &TableSchema, millis| {
            let taken = Duration::from_millis(millis);
            taken + padded_load_wait(table, taken)
        };
        assert_ne!(start(&table, 1), start(&table, 400), "the control: there is no padding");
        table.pad = Some(1_000_000);
        assert_eq!(start(&table, 1), start(&table, 400));
        assert_eq!(start(&table, 700), 2 * start(&table, 1));
    }
}
