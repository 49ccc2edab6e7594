//! The `docs` commands.

use clap::Subcommand;

use crate::failure::Result;

#[derive(Subcommand)]
pub enum Command {}

pub fn run(command: Command) -> Result<()> {
    match command {}
}
