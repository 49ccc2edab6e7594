//! The `oubliette` command.

mod arguments;
mod connection;
mod demo;
mod failure;
mod import;
mod interrupt;
mod output;
mod password;
mod shell;
mod sql;
mod status;
mod users;

use std::process::ExitCode;

use clap::Parser;

use arguments::{Arguments, Command};
use failure::Result;

fn main() -> ExitCode {
    match run(Arguments::parse().command) {
        Ok(()) => ExitCode::SUCCESS,
        Err(failure) => {
            failure.report();
            failure.exit_code()
        }
    }
}

fn run(command: Command) -> Result<()> {
    match command {
        Command::Demo => demo::run(),
        Command::Init(store) => store.create(status::welcome),
        Command::Status(store) => store.open(status::print),
        Command::Unlock(store) => store.unlock(status::unlocked),
        Command::User(command) => users::run(command),
        Command::Import { store, import } => store.open(|store| import::run(store, import)),
        Command::Sql { store, sql } => {
            let input = sql::Input::open(&sql)?;
            store.open(|store| sql::run(store, input, &sql))
        }
    }
}
