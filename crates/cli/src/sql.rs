//! The `sql` command.

use std::fs::File;
use std::io::{self, BufWriter, IsTerminal, Write};
use std::time::Instant;

use oubliette::{Outcome, Store, TransactionState};

use crate::arguments::Sql;
use crate::failure::{Failure, Result, tell};
use crate::output::{Format, counted};
use crate::script::Script;
use crate::{interrupt, shell};

/// Where the statements come from.
pub enum Input {
    Argument(String),
    Stream(Script),
    Terminal,
}

impl Input {
    pub fn open(sql: &Sql) -> Result<Self> {
        Ok(match (&sql.sql, &sql.file) {
            (Some(script), _) => Self::Argument(script.clone()),
            (None, Some(path)) => {
                let file = File::open(path).map_err(|error| Failure::file(path, error))?;
                Self::Stream(Script::new(file, path.clone()))
            }
            (None, None) if io::stdin().is_terminal() => Self::Terminal,
            (None, None) => Self::Stream(Script::new(io::stdin(), "standard input".into())),
        })
    }
}

pub fn run(store: &mut Store, input: Input, sql: &Sql) -> Result<()> {
    store.pad_results(sql.pad)?;
    let out = BufWriter::new(io::stdout().lock());
    let mut runner = Runner { store, out, format: sql.format, timing: sql.timing };
    let ran = match input {
        Input::Argument(script) => runner.script(&script, 1),
        Input::Stream(script) => runner.stream(script),
        Input::Terminal => shell::run(&mut runner),
    };
    let flushed = runner.flush();
    if runner.store.transaction_state() != TransactionState::Idle {
        tell("The transaction was not committed, and is rolled back.");
    }
    ran.and(flushed)
}

/// Runs statements and prints what they give.
pub struct Runner<'a, W: Write> {
    pub store: &'a mut Store,
    pub out: W,
    pub format: Format,
    pub timing: bool,
}

impl<W: Write> Runner<'_, W> {
    /// Runs a script that starts on `first_line` of its source, up to its first error.
    pub fn script(&mut self, script: &str, first_line: u64) -> Result<()> {
        interrupt::deferred(|| self.statements(script, first_line))
    }

    fn statements(&mut self, script: &str, first_line: u64) -> Result<()> {
        for statement in oubliette::statements(script).from_line(first_line) {
            interrupt::check()?;
            let start = Instant::now();
            match self.store.execute(statement, &[])? {
                Outcome::Rows(rows) => self.format.write(&mut self.out, rows)?,
                Outcome::Changed(count) if count > 0 && self.format == Format::Table => {
                    self.flush()?;
                    tell(format_args!("{} changed", counted(count, "row")));
                }
                _ => {}
            }
            if self.timing {
                let time = start.elapsed();
                self.flush()?;
                tell(format_args!("time: {:.3} ms", time.as_secs_f64() * 1e3));
            }
        }
        Ok(())
    }

    /// Runs statements as they arrive, so that a program can hold a dialogue over pipes.
    fn stream(&mut self, mut script: Script) -> Result<()> {
        while !script.has_ended() {
            let (due, first_line) = script.read()?;
            self.script(&due, first_line)?;
            if script.may_wait() {
                self.flush()?;
            }
        }
        Ok(())
    }

    pub fn flush(&mut self) -> Result<()> {
        Ok(self.out.flush()?)
    }
}
