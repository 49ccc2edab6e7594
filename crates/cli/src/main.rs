//! The `oubliette` command.

mod arguments;
mod completions;
mod connection;
mod demo;
mod documents;
mod export;
mod failure;
mod import;
mod interrupt;
mod output;
mod password;
mod progress;
mod proxy;
mod saved;
mod script;
mod serving;
mod sessions;
mod shell;
mod sql;
mod status;
mod trace;
mod upkeep;
mod users;
mod volume;

use std::process::ExitCode;

use clap::FromArgMatches;

use arguments::{Arguments, Command, StatusFormat};
use failure::Result;

fn main() -> ExitCode {
    match run() {
        Ok(()) => ExitCode::SUCCESS,
        Err(failure) => {
            failure.report();
            failure.exit_code()
        }
    }
}

fn run() -> Result<()> {
    let matches = saved::expand(std::env::args_os().collect())?;
    match Arguments::from_arg_matches(&matches).unwrap_or_else(|error| error.exit()).command {
        Command::Demo => demo::run(),
        Command::Init(store) => store.create(status::welcome),
        Command::Status { store, format: StatusFormat::Text } => store.open(status::print),
        Command::Status { store, format: StatusFormat::Json } => store.open(status::json),
        Command::Session(command) => sessions::run(command),
        Command::Connection(command) => saved::run(command, &matches),
        Command::Unlock { store, replace } => store.unlock(replace, status::unlocked),
        Command::User(command) => users::run(command),
        Command::Import(command) => import::run(command),
        Command::Export(command) => export::run(command),
        Command::Docs(command) => documents::run(command),
        Command::Volume(command) => volume::run(command),
        Command::Proxy(command) => proxy::run(command),
        Command::Upkeep(command) => upkeep::run(command),
        Command::Completions(command) => completions::run(command),
        Command::Sql { store, sql } => sql::run(&store, &sql),
    }
}
