//! Times SQL under the `oubliette` and `sqlite3` commands, and fails if their answers differ or a
//! target is missed. Arguments name the parts to run, and `--quick` shrinks every table.

mod classes;
mod databases;
mod measure;
mod reports;
mod tables;
mod targets;
mod threads;
mod writes;

use std::process::ExitCode;

use oubliette_benches::{Result, arguments, conclude, is_quick};

use tables::Scale;

/// Prints some rows, and tells whether they met their targets.
type Part = fn(Scale) -> Result<bool>;

const PARTS: &[(&str, Part)] = &[
    ("q1", targets::q1),
    ("q2", targets::q2),
    ("q3", targets::q3),
    ("points", targets::points),
    ("look-ups", classes::look_ups),
    ("classes", classes::costs),
    ("writes", writes::durable),
    ("growth", targets::growth),
    ("threads", threads::gains),
    ("foreign-key", threads::foreign_key),
    ("texts", targets::texts),
    ("memory", targets::memory),
    ("naive", reports::naive),
    ("selects", reports::selects),
    ("workloads", writes::workloads),
    ("padding", reports::padding),
];

fn main() -> ExitCode {
    conclude(run)
}

fn run() -> Result<bool> {
    let wanted = arguments();
    let names: Vec<_> = PARTS.iter().map(|(name, _)| *name).collect();
    if let Some(unknown) = wanted.iter().find(|name| !names.contains(&name.as_str())) {
        let names = names.join(", ");
        return Err(format!("there is no part {unknown:?}\nhelp: name any of {names}").into());
    }
    let (scale, mut met) = (if is_quick() { Scale::QUICK } else { Scale::FULL }, true);
    measure::print_heading("Targets", ["measured", "against"]);
    for (name, part) in PARTS {
        if wanted.is_empty() || wanted.iter().any(|wanted| wanted == name) {
            met &= part(scale)?;
        }
    }
    Ok(met)
}
