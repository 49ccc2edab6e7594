//! The `sql` command.

use std::fs::File;
use std::io::{self, BufWriter, IsTerminal, Write};
use std::time::Instant;

use oubliette::{Outcome, Statement, Store, TransactionState};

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
    let format = if sql.raw && sql.format == Format::Csv { Format::RawCsv } else { sql.format };
    let mut runner = Runner::new(store, out, format, sql.timing);
    let is_script = !matches!(input, Input::Terminal);
    let ran = match input {
        Input::Argument(script) => runner.script(&script, 1),
        Input::Stream(script) => runner.stream(script),
        Input::Terminal => shell::run(&mut runner),
    };
    let flushed = if runner.is_unread { Err(Failure::Unread) } else { runner.flush() };
    if runner.store.transaction_state() != TransactionState::Idle {
        if is_script && ran.is_ok() {
            let message = "the script ended inside a transaction, which was rolled back; \
                end it with COMMIT or ROLLBACK";
            return Err(Failure::Local(message.into()));
        }
        tell("The transaction was not committed, and is rolled back.");
    }
    ran.and(flushed)
}

/// Runs statements and prints what they give.
pub struct Runner<'a, W: Write> {
    pub store: &'a mut Store,
    pub out: W,
    format: Format,
    timing: bool,
    /// Whether the reader of `out` has gone. No more statements are run then, since one may delete
    /// what the lost output was meant to save.
    is_unread: bool,
}

impl<'a, W: Write> Runner<'a, W> {
    pub fn new(store: &'a mut Store, out: W, format: Format, timing: bool) -> Self {
        Self { store, out, format, timing, is_unread: false }
    }

    /// Runs a script that starts on `first_line` of its source, up to its first error.
    pub fn script(&mut self, script: &str, first_line: u64) -> Result<()> {
        self.statements(script, first_line).and_then(|()| interrupt::check())
    }

    fn statements(&mut self, script: &str, first_line: u64) -> Result<()> {
        for statement in oubliette::statements(script).from_line(first_line) {
            interrupt::check()?;
            if self.is_unread {
                return Err(Failure::Local(format!(
                    "line {}, column {}: standard output was closed, so this statement and those \
                     after it were not run",
                    statement.line(),
                    statement.column()
                )));
            }
            match self.statement(statement) {
                Err(Failure::Unread) => self.is_unread = true,
                other => other?,
            }
        }
        Ok(())
    }

    fn statement(&mut self, statement: Statement<'_>) -> Result<()> {
        let start = Instant::now();
        match self.store.execute(statement, &[])? {
            Outcome::Rows(rows) => self.format.write(&mut self.out, rows)?,
            Outcome::Changed(count) if count > 0 && self.format == Format::Table => {
                tell(format_args!("{} changed", counted(count, "row")));
            }
            _ => {}
        }
        let time = start.elapsed();
        self.flush()?;
        if self.timing {
            tell(format_args!("time: {:.3} ms", time.as_secs_f64() * 1e3));
        }
        Ok(())
    }

    /// Runs statements as they arrive, so that a program can hold a dialogue over pipes.
    fn stream(&mut self, mut script: Script) -> Result<()> {
        while !script.has_ended() {
            let (due, first_line) = script.read()?;
            self.script(&due, first_line)?;
        }
        Ok(())
    }

    pub fn flush(&mut self) -> Result<()> {
        Ok(self.out.flush()?)
    }
}
