//! The `import` command.

use std::io;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};
use oubliette::{Import, Progress, Store};

use crate::failure::{Result, tell};
use crate::output::{counted, printable};
use crate::{arguments, status};

pub fn run(store: &mut Store, arguments: arguments::Import) -> Result<()> {
    let arguments::Import { file, table, index, dry_run } = arguments;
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
