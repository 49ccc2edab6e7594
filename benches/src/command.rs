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
        let filters = arguments();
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

const QUICK: &str = "--quick";

/// Whether the program is only being tried, on far less data than its targets are meant for.
pub fn is_quick() -> bool {
    env::args_os().any(|argument| argument == QUICK)
}

/// The program's arguments, but for `--quick`.
pub fn arguments() -> Vec<String> {
    env::args_os().skip(1).filter(|a| a != QUICK).map(|a| a.display().to_string()).collect()
}

/// As [`is_quick`], for a program that takes no other argument.
pub fn only_quick() -> Result<bool> {
    if arguments().is_empty() { Ok(is_quick()) } else { Err("the only option is --quick".into()) }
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
/// A quick run is not held to its targets.
pub fn conclude(program: fn() -> Result<bool>) -> ExitCode {
    let unoptimised = "an unoptimised build measures nothing; pass --release to cargo";
    match if cfg!(debug_assertions) { Err(unoptimised.into()) } else { program() } {
        Ok(met) => ExitCode::from(u8::from(!met && !is_quick())),
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::from(2)
        }
    }
}
