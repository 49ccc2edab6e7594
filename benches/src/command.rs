//! What the benchmark programs share: arguments, cargo, and the exit status.

use std::env;
use std::path::Path;
use std::process::{Command, ExitCode};

use crate::Result;

/// The program's arguments, each a part of the name of some row to run. None means every row.
pub struct Filters(Vec<String>);

impl Filters {
    /// Reads the arguments, and refuses one that is part of none of `names`.
    pub fn among(names: &[&str]) -> Result<Self> {
        let filters: Vec<_> = env::args_os().skip(1).map(|a| a.display().to_string()).collect();
        match filters.iter().find(|filter| !names.iter().any(|name| name.contains(*filter))) {
            Some(filter) => Err(format!(
                "no row's name contains {filter:?}\nhelp: give parts of these names, or nothing \
                 to run them all:\n  {}",
                names.join("\n  ")
            )
            .into()),
            None => Ok(Self(filters)),
        }
    }

    /// Whether the row of this name is to be run.
    pub fn select(&self, name: &str) -> bool {
        self.0.is_empty() || self.0.iter().any(|filter| name.contains(filter))
    }
}

/// The root of the source tree that this program was built from.
pub fn workspace() -> &'static Path {
    let package = Path::new(env!("CARGO_MANIFEST_DIR"));
    package.parent().unwrap_or(package)
}

/// The cargo that built this program, set to work on the same source tree.
pub fn cargo() -> Command {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.current_dir(workspace());
    cargo
}

/// Runs a program that says whether it met its targets: status 0 if so, 1 if not, 2 for an error.
pub fn conclude(program: fn() -> Result<bool>) -> ExitCode {
    let unoptimised = "an unoptimised build measures nothing; pass --release to cargo";
    match if cfg!(debug_assertions) { Err(unoptimised.into()) } else { program() } {
        Ok(met) => ExitCode::from(u8::from(!met)),
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::from(2)
        }
    }
}
