//! The `session` commands.

use std::io::{self, Write};

use clap::Subcommand;
use oubliette::{SessionState, SessionStatus};

use crate::connection::Connection;
use crate::failure::Result;
use crate::output::printable;

#[derive(Subcommand)]
pub enum Command {
    /// Print each session's number, user and state, with tabs between them
    #[command(after_help = "Example:\n  oubliette session list clinic")]
    List(Connection),
    /// Stop a session's statement, roll back its transaction, and sign it out
    #[command(after_help = "Example:\n  oubliette session end clinic 7")]
    End {
        #[command(flatten)]
        store: Connection,
        /// Its number, from `session list`
        id: u64,
    },
}

pub fn run(command: Command) -> Result<()> {
    match command {
        Command::End { store, id } => store.open(|store| Ok(store.end_session(id)?)),
        Command::List(store) => store.open(|store| {
            let out = &mut io::stdout().lock();
            Ok(store.sessions()?.iter().try_for_each(|session| print(out, session))?)
        }),
    }
}

fn print(out: &mut impl Write, session: &SessionStatus) -> io::Result<()> {
    let state = match session.state {
        SessionState::Waiting => "waiting",
        SessionState::Running => "running",
        _ => "idle",
    };
    let user = printable(session.user.as_deref().unwrap_or("owner"));
    let hold = if session.holds_store { ", holds the store" } else { "" };
    writeln!(out, "{}\t{user}\t{state}{hold}", session.id)
}
