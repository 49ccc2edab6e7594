//! Statements that have no plan: those about transactions, privileges and settings.

pub(crate) mod client;
mod grant;
mod setting;
mod transaction;

use oubliette_protocol::{
    Action, Column, Failure, Plan, Privileges, Result, Statement, Type, encode_text,
};

pub use self::client::ClientStatement;
pub use self::grant::Objects;
pub use self::transaction::{Isolation, Modes, TransactionControl};
use crate::words::Strictness;
use crate::{Planned, Text, Words};

#[rustfmt::skip]
const OPENERS: [&str; 16] = [
    "ABORT", "BEGIN", "COMMIT", "DEALLOCATE", "DISCARD", "END", "EXPLAIN", "GRANT", "RELEASE",
    "RESET", "REVOKE", "ROLLBACK", "SAVEPOINT", "SET", "SHOW", "START",
];

/// A statement that steers a session.
#[derive(Debug)]
pub enum Control<'a> {
    /// `BEGIN`, `COMMIT`, `SAVEPOINT` and their like.
    Transaction(TransactionControl),
    /// `GRANT` or `REVOKE`.
    Grant {
        /// What is given, and what is taken away.
        change: [Privileges; 2],
        /// On what.
        objects: Objects,
        /// To or from whom.
        users: Vec<String>,
    },
    /// `SET` or `RESET`: a setting and its value, or `None` for its default.
    Set(String, Option<String>),
    /// `SET LOCAL`.
    SetLocal(String, Option<String>),
    /// `RESET ALL`.
    ResetAll,
    /// `DISCARD ALL`.
    DiscardAll,
    /// `DEALLOCATE`, and a prepared statement, or `None` for all.
    Deallocate(Option<String>),
    /// `SHOW`, and a setting.
    Show(String),
    /// `EXPLAIN`, and the statement that follows it.
    Explain(Text<'a>),
}

impl Control<'_> {
    /// The names of the columns of text that it returns.
    pub fn headings(&self) -> Vec<&str> {
        match self {
            Self::Show(name) => vec![name],
            Self::Explain(_) => vec!["plan", "the host learns"],
            _ => Vec::new(),
        }
    }
}

impl Planned {
    /// A result that the client makes itself: the means to read it, and its cells.
    pub fn of_texts(headings: &[&str], rows: &[Vec<String>]) -> Result<(Self, Vec<u8>)> {
        let widest = rows.iter().flatten().map(String::len).max().unwrap_or(0);
        let ty = Type::Varchar(u16::try_from(widest.max(1)).unwrap_or(u16::MAX));
        let mut cells = Vec::new();
        rows.iter().flatten().try_for_each(|text| encode_text(text, ty, &mut cells))?;
        let action = Action::Query { plan: Plan::OneRow };
        let planned = Self {
            statement: Statement::new(action),
            parameters: Vec::new(),
            locks: false,
            columns: headings.iter().map(|name| Column::new(*name, ty)).collect(),
            types: vec![ty; headings.len()],
            shown_scales: Vec::new(),
            zone: crate::Zone::default(),
        };
        Ok((planned, cells))
    }
}

/// Reads `text` if it is such a statement. Any other costs no more than a look at its first word.
///
/// # Errors
/// Fails on a syntax error, and on any option that is not supported.
pub fn control(text: Text<'_>) -> Result<Option<Control<'_>>> {
    read(text, Strictness::Lenient)
}

pub(crate) fn read(text: Text<'_>, strictness: Strictness) -> Result<Option<Control<'_>>> {
    let (first, rest) = text.first_word();
    let Some(opener) = OPENERS.into_iter().find(|word| word.eq_ignore_ascii_case(first)) else {
        return Ok(None);
    };
    if opener == "EXPLAIN" {
        return explain(rest).map(Some);
    } else if opener == "SET" && rest.first_word().0.eq_ignore_ascii_case("CONSTRAINTS") {
        return Ok(None);
    }
    let mut words = Words::with(text, strictness)?;
    words.token();
    let control = match opener {
        "GRANT" | "REVOKE" => words.grant(opener == "GRANT")?,
        "SET" if !words.sees("LOCAL SESSION") && words.take("LOCAL") => match words.set()? {
            Control::Set(name, value) => Control::SetLocal(name, value),
            other => other,
        },
        "SET" => words.set()?,
        "RESET" if words.take("ALL") => Control::ResetAll,
        "RESET" => Control::Set(words.existing_setting()?, None),
        "SHOW" => Control::Show(words.existing_setting()?),
        "DISCARD" if words.take("ALL") => Control::DiscardAll,
        "DISCARD" => return Err(Failure::unsupported("DISCARD of anything but ALL")),
        "DEALLOCATE" => {
            words.take("PREPARE");
            Control::Deallocate(if words.take("ALL") { None } else { Some(words.name()?) })
        }
        _ => Control::Transaction(words.transaction(opener)?),
    };
    words.finish().map(|()| Some(control))
}

fn explain(statement: Text<'_>) -> Result<Control<'_>> {
    const OPTIONS: [&str; 9] = [
        "ANALYSE", "ANALYZE", "BUFFERS", "COSTS", "FORMAT", "SETTINGS", "SUMMARY", "TIMING",
        "VERBOSE",
    ];
    let (first, rest) = statement.first_word();
    let word = if first == "(" { rest.first_word().0 } else { first };
    match OPTIONS.iter().chain(&OPENERS).find(|known| known.eq_ignore_ascii_case(word)) {
        Some(known) => Err(Failure::unsupported(format!("EXPLAIN {known}"))),
        None => Ok(Control::Explain(statement)),
    }
}
