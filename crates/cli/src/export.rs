//! The `export` command.

use std::io::{self, Write};

use clap::Subcommand;
use oubliette::Export;

use crate::connection::Connection;
use crate::failure::Result;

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
        let mut out = Watched { out: io::stdout().lock(), is_unread: false };
        match store.export(&export, &mut out) {
            Err(_) if out.is_unread => Err(io::Error::from(io::ErrorKind::BrokenPipe).into()),
            exported => Ok(exported.map(drop)?),
        }
    })
}

/// Standard output, and whether its reader has gone, which calls for no message.
struct Watched {
    out: io::StdoutLock<'static>,
    is_unread: bool,
}

impl Write for Watched {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let written = self.out.write(bytes);
        written.inspect_err(|error| self.is_unread = error.kind() == io::ErrorKind::BrokenPipe)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }
}
