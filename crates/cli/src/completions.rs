//! The `completions` command.

use std::io::{self, Write};

use clap::{CommandFactory, Subcommand};
use clap_complete::Shell;

use crate::arguments::Arguments;
use crate::failure::Result;

#[derive(Subcommand)]
pub enum Command {
    /// Print a script that lets a shell complete commands and options
    #[command(
        after_help = "Example:\n  oubliette completions bash > ~/.local/share/bash-completion/completions/oubliette"
    )]
    Completions {
        /// The shell
        shell: Shell,
    },
}

pub fn run(Command::Completions { shell }: Command) -> Result<()> {
    // The generator panics where it cannot write, as on a closed pipe.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Arguments::command(), "oubliette", &mut script);
    Ok(io::stdout().write_all(&script)?)
}
