//! The `sql` command.
//!
//! Printing takes as long as a result has real rows, and the host sees when the next request comes. So
//! results wait until the store is closed. Where they cannot, they are printed in a pause of public length.

use std::fs::File;
use std::io::{self, BufWriter, IsTerminal, Write};
use std::mem::take;
use std::time::Instant;

use oubliette::internal::{self, Backlog};
use oubliette::{Outcome, Rows, Statement, Store, TransactionState};

use crate::arguments::Sql;
use crate::connection::Connection;
use crate::failure::{Failure, Result, tell};
use crate::output::{Format, counted};
use crate::script::Script;
use crate::{interrupt, shell};

/// Where the statements come from.
enum Input {
    Argument(String),
    Stream(Script),
    Terminal,
}

impl Input {
    fn open(sql: &Sql) -> Result<Self> {
        Ok(match (&sql.sql, &sql.file) {
            (Some(script), _) => Self::Argument(script.clone()),
            (None, Some(path)) => {
                let file = File::open(path).map_err(|error| Failure::file(path, error))?;
                Self::Stream(Script::new(file, path.clone())?)
            }
            (None, None) if io::stdin().is_terminal() => Self::Terminal,
            (None, None) => Self::Stream(Script::new(io::stdin(), "standard input".into())?),
        })
    }
}

pub fn run(connection: &Connection, sql: &Sql) -> Result<()> {
    let input = Input::open(sql)?;
    let format = if sql.raw && sql.format == Format::Csv { Format::RawCsv } else { sql.format };
    let (mut out, mut unprinted) = (BufWriter::new(io::stdout().lock()), Vec::new());
    let ran = connection.open(|store| {
        store.pad_results(sql.pad)?;
        let mut runner = Runner::new(store, &mut out, format, sql.timing);
        let ran = runner.input(input);
        unprinted = runner.unprinted;
        ran
    });
    let printed = if unprinted.is_empty() { Ok(()) } else { print(&mut out, format, unprinted) };
    match (printed, ran) {
        (Err(first), Err(last)) => {
            first.report();
            Err(last)
        }
        (printed, ran) => printed.and(ran),
    }
}

/// What a statement has given.
enum Output {
    Rows(Rows<'static>),
    Changed(u64),
    Note(String),
}

/// Prints in order. What goes to standard error is told even once `out` has failed.
fn print(out: &mut impl Write, format: Format, outputs: Vec<Output>) -> Result<()> {
    let mut printed = Ok(());
    for output in outputs {
        let note = match output {
            Output::Rows(rows) => {
                printed = printed.and_then(|()| format.write(out, rows));
                continue;
            }
            Output::Changed(0) => continue,
            Output::Changed(count) => format!("{} changed", counted(count, "row")),
            Output::Note(note) => note,
        };
        printed = printed.and(out.flush().map_err(Failure::from));
        tell(note);
    }
    printed.and(out.flush().map_err(Failure::from))
}

/// Runs statements and prints what they give.
pub struct Runner<'a, W: Write> {
    pub store: &'a mut Store,
    pub out: W,
    format: Format,
    timing: bool,
    unprinted: Vec<Output>,
    backlog: Backlog,
    /// Whether results are among the unprinted. They must be printed before anything but a `SELECT`
    /// runs, since that may delete what they were meant to save.
    has_results: bool,
    /// Whether the reader of `out` has gone. No more statements are run then, for the same reason.
    is_unread: bool,
}

impl<'a, W: Write> Runner<'a, W> {
    pub fn new(store: &'a mut Store, out: W, format: Format, timing: bool) -> Self {
        let (unprinted, backlog, has_results, is_unread) = Default::default();
        Self { store, out, format, timing, unprinted, backlog, has_results, is_unread }
    }

    /// Runs a script that starts on `first_line` of its source, up to its first error, and prints it
    /// all. This is for a person, who then decides what comes next.
    pub fn script(&mut self, script: &str, first_line: u64) -> Result<()> {
        let ran = self.statements(script, first_line);
        self.print().and(ran)
    }

    /// Runs all of `input`. The last of what it gives may be left unprinted.
    fn input(&mut self, input: Input) -> Result<()> {
        let is_script = !matches!(input, Input::Terminal);
        if is_script {
            internal::peek_catalog(self.store)?;
        }
        let ran = match input {
            Input::Argument(script) => self.statements(&script, 1),
            Input::Stream(script) => self.stream(script),
            Input::Terminal => shell::run(self),
        };
        if self.store.transaction_state() != TransactionState::Idle {
            if is_script && ran.is_ok() {
                let message = "the script ended inside a transaction, which was rolled back; \
                    end it with COMMIT or ROLLBACK";
                return Err(Failure::Local(message.into()));
            }
            let note = "The transaction was not committed, and is rolled back.";
            self.unprinted.push(Output::Note(note.into()));
        }
        ran.and(if self.is_unread { Err(Failure::Unread) } else { Ok(()) })
    }

    /// Runs statements as they arrive, so that a program can hold a dialogue over pipes.
    fn stream(&mut self, mut script: Script) -> Result<()> {
        while !script.has_ended() {
            if script.would_wait() {
                self.print_in_a_pause()?;
            }
            let (due, first_line) = script.read()?;
            self.statements(&due, first_line)?;
        }
        Ok(())
    }

    fn statements(&mut self, script: &str, first_line: u64) -> Result<()> {
        for statement in oubliette::statements(script).from_line(first_line) {
            let start = statement.as_str().get(.."SELECT".len());
            let is_select = start.is_some_and(|it| it.eq_ignore_ascii_case("SELECT"));
            if self.backlog.is_full() || self.has_results && !is_select {
                self.print_in_a_pause()?;
            }
            interrupt::check()?;
            if self.is_unread {
                return Err(Failure::Local(format!(
                    "line {}, column {}: standard output was closed, so this statement and those \
                     after it were not run",
                    statement.line(),
                    statement.column()
                )));
            }
            self.statement(statement)?;
        }
        interrupt::check()
    }

    fn statement(&mut self, statement: Statement<'_>) -> Result<()> {
        let start = Instant::now();
        match self.store.execute(statement, &[])? {
            Outcome::Rows(rows) => {
                self.backlog += internal::backlog(&rows, statement.as_str());
                self.unprinted.push(Output::Rows(rows.into_owned()));
                self.has_results = true;
            }
            Outcome::Changed(count) if self.format == Format::Table => {
                self.backlog += Backlog::LINE;
                self.unprinted.push(Output::Changed(count));
            }
            _ => {}
        }
        if self.timing {
            let note = format!("time: {:.3} ms", start.elapsed().as_secs_f64() * 1e3);
            self.backlog += Backlog::LINE;
            self.unprinted.push(Output::Note(note));
            self.has_results = true;
        }
        Ok(())
    }

    fn print_in_a_pause(&mut self) -> Result<()> {
        if !self.unprinted.is_empty() {
            let pause = self.backlog.pause();
            self.print()?;
            pause.end();
        }
        Ok(())
    }

    fn print(&mut self) -> Result<()> {
        (self.backlog, self.has_results) = Default::default();
        match print(&mut self.out, self.format, take(&mut self.unprinted)) {
            Err(Failure::Unread) => self.is_unread = true,
            other => other?,
        }
        Ok(())
    }
}
