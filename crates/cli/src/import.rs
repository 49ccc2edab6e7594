//! The `import` command.

use std::io;
use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, Subcommand};
use indicatif::{ProgressBar, ProgressStyle};
use oubliette::{Import, Progress, Store};

use crate::connection::Connection;
use crate::failure::{Result, tell};
use crate::output::{counted, printable};
use crate::status;

#[derive(Subcommand)]
pub enum Command {
    /// Add the rows of a CSV file to a table, creating it if need be
    #[command(after_help = "Example:\n  oubliette import clinic visits.csv --index patient_id")]
    Import {
        #[command(flatten)]
        store: Connection,
        #[command(flatten)]
        import: Arguments,
    },
}

#[derive(Args)]
#[group(skip)]
pub struct Arguments {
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

pub fn run(Command::Import { store, import }: Command) -> Result<()> {
    store.open(|store| load(store, import))
}

fn load(store: &mut Store, arguments: Arguments) -> Result<()> {
    let Arguments { file, table, index, dry_run } = arguments;
    let bar = ProgressBar::no_length().with_style(style("reading {wide_bar} {percent}%"));
    let import = Import::new(file).dry_run(dry_run).progress(|progress| show(&bar, progress));
    let import = table.into_iter().fold(import, Import::table);
    let imported = store.import(index.into_iter().fold(import, Import::index));
    bar.finish_and_clear();

    let imported = imported?;
    let verb = if dry_run { "Would import" } else { "Imported" };
    let (rows, new) = (counted(imported.rows, "row"), if imported.created { "new " } else { "" });
    tell(format_args!("{verb} {rows} into the {new}table {}.", printable(&imported.table)));
    if dry_run {
        status::columns(&mut io::stdout().lock(), &imported.columns)?;
    }
    Ok(())
}

fn show(bar: &ProgressBar, progress: Progress) {
    if let Progress::Reading { done, total, .. } = progress {
        bar.set_length(total);
        bar.set_position(done);
    } else if !bar.is_hidden() {
        bar.set_style(style("{spinner} indexing and saving ({elapsed})"));
        bar.enable_steady_tick(Duration::from_millis(100));
    }
}

fn style(template: &str) -> ProgressStyle {
    ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar())
}
