//! Tables as CSV or Parquet.

use std::io::{self, Write};

use oubliette_import::Writer;
use oubliette_protocol::{Failure, SqlState, TableSchema, find_table};

use crate::link::unexpected_reply;
use crate::{Error, Outcome, Result, Rows, Store};

/// A table to write to a file, as with [`Store::export`].
#[derive(Clone, Debug)]
pub struct Export {
    table: String,
    escape_formulas: bool,
}

impl Export {
    /// An export of `table`. Unless a table has exactly this name, it is folded to lower case.
    pub fn new(table: impl Into<String>) -> Self {
        Self { table: table.into(), escape_formulas: true }
    }

    /// Whether to put an apostrophe before each text that a spreadsheet would run as a formula,
    /// as is the default. `false` gives the exact form, like the command's `--raw`.
    #[must_use]
    pub fn escape_formulas(self, escape_formulas: bool) -> Self {
        Self { escape_formulas, ..self }
    }
}

impl Store {
    /// Writes a table to `out` as CSV in UTF-8, and gives the number of rows. NULL is an empty field,
    /// and the empty string is `""`. [`import`](Self::import) reads the same values back, and
    /// asks for [`drop_apostrophes`](crate::FileFormat::drop_apostrophes) if a formula was escaped.
    ///
    /// Fails if there is no such table, the user may not read it, or `out` fails. Some rows may
    /// have been written by then.
    ///
    /// # Leakage
    /// That the whole table is read.
    pub fn export(&mut self, export: &Export, out: impl Write) -> Result<u64> {
        Ok(self.export_counted(export, out)?.0)
    }

    /// Like [`export`](Self::export), but gives the number of rows and then that of the texts and
    /// names that got an apostrophe.
    ///
    /// # Leakage
    /// That the whole table is read.
    pub fn export_counted(&mut self, export: &Export, out: impl Write) -> Result<(u64, u64)> {
        Exported::fetch(self, export)?.write_csv(out)
    }

    /// Writes a table to `out` as Parquet, with its types and every value exact, and gives the number
    /// of rows. It needs the feature `formats`, and fails as [`export`](Self::export) does.
    ///
    /// # Leakage
    /// That the whole table is read.
    #[cfg(feature = "formats")]
    pub fn export_parquet(&mut self, export: &Export, out: impl Write) -> Result<u64> {
        Exported::fetch(self, export)?.write_parquet(out)
    }

    /// The `CREATE TABLE` statement for a table's columns and their exact types, which CSV cannot
    /// carry. It has no constraints, defaults or indexes. Fails if there is no such table.
    ///
    /// # Leakage
    /// That the catalog is read.
    pub fn export_schema(&mut self, export: &Export) -> Result<String> {
        let schema = self.schema_to_export(&export.table)?;
        let columns =
            schema.columns.iter().map(|it| format!("  {} {}", quoted(&it.name), it.declared()));
        let columns = columns.collect::<Vec<_>>().join(",\n");
        Ok(format!("CREATE TABLE {} (\n{columns}\n);", quoted(schema.bare_name())))
    }

    fn schema_to_export(&mut self, name: &str) -> Result<TableSchema> {
        self.refresh_catalog()?;
        let find = |name: &str| find_table(&self.catalog.tables, &self.resolved(name));
        Ok(find(name).or_else(|failure| find(&name.to_lowercase()).or(Err(failure)))?.clone())
    }
}

/// A table that has been fetched whole, and can be written after its store is closed.
#[derive(Debug)]
pub struct Exported {
    schema: TableSchema,
    rows: Rows<'static>,
    escape_formulas: bool,
}

impl Exported {
    /// Fails if there is no such table, or the user may not read it.
    pub fn fetch(store: &mut Store, export: &Export) -> Result<Self> {
        let schema = store.schema_to_export(&export.table)?;
        let names: Vec<_> = schema.columns.iter().map(|column| quoted(&column.name)).collect();
        let query = format!("SELECT {} FROM {}", names.join(", "), qualified(&schema));
        let Outcome::Rows(rows) = store.execute(query.as_str(), &[])? else {
            return Err(unexpected_reply().into());
        };
        Ok(Self { schema, rows: rows.into_owned(), escape_formulas: export.escape_formulas })
    }

    /// The rest of [`Store::export_counted`].
    pub fn write_csv(self, mut out: impl Write) -> Result<(u64, u64)> {
        let (mut writer, mut count) =
            (Writer::new(&mut out, &self.schema.columns, self.escape_formulas), 0);
        for row in self.rows {
            writer.row(&row?).map_err(unwritable)?;
            count += 1;
        }
        Ok((count, writer.finish().map_err(unwritable)?))
    }

    /// The rest of [`Store::export_parquet`].
    #[cfg(feature = "formats")]
    pub fn write_parquet(self, mut out: impl Write) -> Result<u64> {
        let writer = oubliette_tabular::ParquetWriter::new(&mut out, &self.schema.columns);
        let (mut writer, mut count) = (writer.map_err(unwritable)?, 0);
        for row in self.rows {
            writer.row(row?.to_vec()).map_err(unwritable)?;
            count += 1;
        }
        writer.finish().map(|()| count).map_err(unwritable)
    }
}

fn qualified(table: &TableSchema) -> String {
    format!("{}.{}", quoted(table.namespace()), quoted(table.bare_name()))
}

fn quoted(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

fn unwritable(error: io::Error) -> Error {
    Failure::new(SqlState::IO_ERROR, format!("cannot write the output: {error}")).into()
}
