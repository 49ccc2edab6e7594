//! The `export` command.

use std::io::{self, Write};

use clap::Subcommand;
use oubliette::Export;

use crate::connection::Connection;
use crate::failure::Result;
use crate::output;

#[derive(Subcommand)]
pub enum Command {
    /// Print a table as CSV
    #[command(after_help = "Example:\n  oubliette export clinic visits > visits.csv")]
    Export {
        #[command(flatten)]
        store: Connection,
        /// The table
        table: String,
        /// Write every text exactly, even one that a spreadsheet would run as a formula
        #[arg(long)]
        raw: bool,
        /// Put an apostrophe before such a text, as is the default
        #[arg(long, hide = true, conflicts_with = "raw")]
        escape_formulas: bool,
        /// Print a CREATE TABLE with the exact types of the columns, in place of the rows
        #[arg(long, conflicts_with_all = ["raw", "escape_formulas"])]
        schema: bool,
    },
}

pub fn run(Command::Export { store, table, raw, schema, .. }: Command) -> Result<()> {
    let export = Export::new(table).escape_formulas(!raw);
    store.open(|store| {
        if schema {
            return Ok(writeln!(io::stdout(), "{}", store.export_schema(&export)?)?);
        }
        output::stream(|out| {
            output::note_escaped(store.export_counted(&export, out)?.1);
            Ok(())
        })
    })
}
