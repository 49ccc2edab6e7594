use std::path::PathBuf;

use clap::{Args, Parser, Subcommand};

use crate::connection::Connection;
use crate::output::Format;

const AFTER_HELP: &str = "\
Keys and freshness pins live in $OUBLIETTE_HOME, by default in your configuration folder.

Exit status: 0 done; 1 the request failed; 2 wrong usage; 3 the store cannot be trusted;
4 not permitted.";

/// Keeps data on an untrusted machine, and answers queries without showing it which data was touched
#[derive(Parser)]
#[command(name = "oubliette", version, after_help = AFTER_HELP)]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Make sample data, query it, and show what the host saw
    #[command(after_help = "Example:\n  oubliette demo")]
    Demo,
    /// Create an empty store and its key
    #[command(after_help = "Example:\n  oubliette init clinic")]
    Init(Connection),
    /// Show a store's objects, sizes and protection
    #[command(after_help = "Example:\n  oubliette status clinic")]
    Status(Connection),
    /// Add the rows of a CSV file to a table, creating it if need be
    #[command(after_help = "Example:\n  oubliette import clinic visits.csv --index patient_id")]
    Import {
        #[command(flatten)]
        store: Connection,
        #[command(flatten)]
        import: Import,
    },
    /// Run SQL statements, or open a shell
    #[command(after_help = "Example:\n  oubliette sql clinic \"SELECT COUNT(*) FROM visits\"")]
    Sql {
        #[command(flatten)]
        store: Connection,
        #[command(flatten)]
        sql: Sql,
    },
}

#[derive(Args)]
#[group(skip)]
pub struct Import {
    /// A CSV file with a header row
    pub file: PathBuf,
    /// The table [default: named after the file]
    #[arg(long, value_name = "NAME")]
    pub table: Option<String>,
    /// Build an index on this column; may be repeated
    #[arg(long, value_name = "COLUMN")]
    pub index: Vec<String>,
    /// Check the file and show its columns, but change nothing
    #[arg(long)]
    pub dry_run: bool,
}

#[derive(Args)]
#[group(skip)]
pub struct Sql {
    /// Statements, separated by semicolons [default: standard input, or a shell on a terminal]
    pub sql: Option<String>,
    /// Read the statements from this file
    #[arg(long, conflicts_with = "sql")]
    pub file: Option<PathBuf>,
    /// How to print results
    #[arg(long, value_enum, default_value_t = Format::Table)]
    pub format: Format,
    /// Print each statement's time on standard error
    #[arg(long)]
    pub timing: bool,
}
