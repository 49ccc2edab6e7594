//! The `export` command.

use std::io::{self, Write};

use clap::Subcommand;
use oubliette::Export;

use crate::connection::Connection;
use crate::failure::Result;
use crate::output;

#[derive(Subcommand)]
pub enum Command {
    /// Print a table as CSV, which `import` reads back as it was
    #[command(after_help = "Example:\n  oubliette export clinic visits > visits.csv")]
    Export {
        #[command(flatten)]
        store: Connection,
        /// The table
        table: String,
        /// Put an apostrophe before any text that a spreadsheet would run as a formula
        #[arg(long)]
        escape_formulas: bool,
        /// Print a CREATE TABLE with the exact types of the columns, in place of the rows
        #[arg(long, conflicts_with = "escape_formulas")]
        schema: bool,
    },
}

pub fn run(Command::Export { store, table, escape_formulas, schema }: Command) -> Result<()> {
    let export = Export::new(table).escape_formulas(escape_formulas);
    store.open(|store| {
        if schema {
            return Ok(writeln!(io::stdout(), "{}", store.export_schema(&export)?)?);
        }
        output::stream(|out| Ok(store.export(&export, out).map(drop)?))
    })
}
