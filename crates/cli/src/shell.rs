//! The interactive shell. Its history stays in memory, since statements hold secrets.

use std::io::Write;

use oubliette::{ErrorKind, TransactionState};
use rustyline::DefaultEditor;
use rustyline::error::ReadlineError;

use crate::failure::{Failure, Result, tell};
use crate::sql::Runner;
use crate::{interrupt, status};

pub fn run(runner: &mut Runner<'_, impl Write>) -> Result<()> {
    let broken = |error: ReadlineError| Failure::Local(format!("the terminal failed: {error}"));
    let mut editor = DefaultEditor::new().map_err(broken)?;
    let mut pending = String::new();
    tell("End each statement with a semicolon. \\d lists the tables; \\q or Ctrl-D leaves.");
    loop {
        let prompt = match runner.store.transaction_state() {
            _ if !pending.is_empty() => "...> ",
            TransactionState::Open => "sql*> ",
            TransactionState::Failed => "sql!> ",
            _ => "sql> ",
        };
        let line = match editor.readline(prompt) {
            Ok(line) => line,
            Err(ReadlineError::Interrupted) => {
                pending.clear();
                continue;
            }
            Err(ReadlineError::Eof) => return Ok(()),
            Err(error) => return Err(broken(error)),
        };
        let outcome = match line.trim() {
            "" if pending.is_empty() => continue,
            "\\q" | "quit" | "exit" if pending.is_empty() => return Ok(()),
            "\\d" if pending.is_empty() => status::print(runner.store),
            _ => {
                pending.extend([&line, "\n"]);
                if !oubliette::is_complete(&pending) {
                    continue;
                }
                editor.add_history_entry(pending.trim_end()).map_err(broken)?;
                runner.script(&std::mem::take(&mut pending), 1)
            }
        };
        match outcome.map_err(interrupt::explain) {
            Err(Failure::Store(error)) if error.kind() != ErrorKind::Untrusted => {
                Failure::Store(error).report();
            }
            Err(Failure::Interrupted) => {
                interrupt::resume(runner.store)?;
                Failure::Interrupted.report();
            }
            other => other?,
        }
    }
}
