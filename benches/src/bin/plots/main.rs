//! Measures the four ORAM schemes against one another, in plain memory. Draws `docs/plots/`, and
//! prints the rest as Markdown. Arguments pick parts by name. `--quick` tries the smallest sizes,
//! and draws nothing.

mod applications;
mod crossovers;
mod curves;
mod svg;

use std::process::ExitCode;

use oubliette_benches::{Filters, Result, conclude};

type Part = fn() -> Result<()>;

const PARTS: &[(&str, Part)] = &[
    ("crossovers", crossovers::print),
    ("access", curves::access),
    ("load", curves::load),
    ("applications", applications::print),
];

fn main() -> ExitCode {
    conclude(|| {
        let filters = Filters::among(&PARTS.iter().map(|(name, _)| *name).collect::<Vec<_>>())?;
        for (_, part) in PARTS.iter().filter(|(name, _)| filters.select(name)) {
            part()?;
        }
        Ok(true)
    })
}
