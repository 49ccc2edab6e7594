//! The `export` command.

use std::io::{self, IsTerminal, Write};

use clap::{Subcommand, ValueEnum};
use oubliette::Export;
use oubliette::internal::Exported;

use crate::connection::Connection;
use crate::failure::{Failure, Result};
use crate::output;

#[derive(Subcommand)]
pub enum Command {
    /// Print a table as CSV or Parquet
    #[command(after_help = "Example:\n  oubliette export clinic visits > visits.csv")]
    Export {
        #[command(flatten)]
        store: Connection,
        /// The table
        table: String,
        /// The kind of file
        #[arg(long, value_enum, default_value = "csv")]
        format: Format,
        /// Write every text exactly, even one that a spreadsheet would run as a formula
        #[arg(long)]
        raw: bool,
        /// Put an apostrophe before such a text, as is the default
        #[arg(long, hide = true, conflicts_with = "raw")]
        escape_formulas: bool,
        /// Print a CREATE TABLE with the exact types of the columns, in place of the rows
        #[arg(long, conflicts_with_all = ["raw", "escape_formulas", "format"])]
        schema: bool,
    },
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Format {
    Csv,
    Parquet,
}

pub fn run(Command::Export { store, table, format, raw, schema, .. }: Command) -> Result<()> {
    if format == Format::Parquet && io::stdout().is_terminal() {
        return Err(Failure::Usage("Parquet is not text: send it to a file with >".into()));
    }
    let export = Export::new(table).escape_formulas(!raw);
    if schema {
        let schema = store.open(|store| Ok(store.export_schema(&export)?))?;
        return Ok(writeln!(io::stdout(), "{schema}")?);
    }
    // Written once the store is closed, or the delay would show how many of the rows are real.
    let table = store.open(|store| Ok(Exported::fetch(store, &export)?))?;
    output::stream(|out| {
        match format {
            Format::Csv => output::note_escaped(table.write_csv(out)?.1),
            Format::Parquet => _ = table.write_parquet(out)?,
        }
        Ok(())
    })
}
