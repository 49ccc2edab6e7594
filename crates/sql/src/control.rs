//! Statements that have no plan: those about transactions, privileges and settings.

use oubliette_protocol::{
    Action, Column, Failure, Plan, Privileges, Result, SqlState, Statement, Type, encode_text,
};
use sqlparser::tokenizer::Token;

use crate::{Planned, Text, Words};

const OPENERS: [&str; 12] = [
    "ABORT", "BEGIN", "COMMIT", "END", "EXPLAIN", "GRANT", "RESET", "REVOKE", "ROLLBACK", "SET",
    "SHOW", "START",
];

/// A statement that steers a session.
#[derive(Debug)]
pub enum Control<'a> {
    /// `BEGIN` or `START TRANSACTION`.
    Begin {
        /// Whether an isolation level above `READ COMMITTED` was asked for.
        exclusive: bool,
        /// Whether writes are to be refused.
        read_only: bool,
    },
    /// `COMMIT` or `END`.
    Commit,
    /// `ROLLBACK` or `ABORT`.
    Rollback,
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
    /// `RESET ALL`.
    ResetAll,
    /// `SHOW`, and a setting.
    Show(String),
    /// `EXPLAIN`, and the statement that follows it.
    Explain(Text<'a>),
}

/// What a grant is on.
#[derive(Debug, PartialEq, Eq)]
pub enum Objects {
    /// These tables.
    Tables(Vec<String>),
    /// Every table that there now is.
    AllTables,
    /// The schema, in which tables are created.
    Schema,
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
            columns: headings.iter().map(|name| Column::new(*name, ty)).collect(),
            types: vec![ty; headings.len()],
            shown_scales: Vec::new(),
        };
        Ok((planned, cells))
    }
}

/// Reads `text` if it is such a statement. Any other costs no more than a look at its first word.
///
/// # Errors
/// Fails on a syntax error, and on any option that is not supported.
pub fn control(text: Text<'_>) -> Result<Option<Control<'_>>> {
    let (first, rest) = text.first_word();
    let Some(opener) = OPENERS.into_iter().find(|word| word.eq_ignore_ascii_case(first)) else {
        return Ok(None);
    };
    if opener == "EXPLAIN" {
        return explain(rest).map(Some);
    }
    let mut words = Words::new(text)?;
    words.token();
    let control = match opener {
        "BEGIN" | "START" => words.begin(opener == "START"),
        "COMMIT" | "END" => words.end(Control::Commit),
        "ROLLBACK" | "ABORT" => words.end(Control::Rollback),
        "GRANT" | "REVOKE" => words.grant(opener == "GRANT"),
        "SET" => words.set(),
        "RESET" if words.take("ALL") => Ok(Control::ResetAll),
        "RESET" => words.name().map(|name| Control::Set(name, None)),
        _ => words.name().map(Control::Show),
    }?;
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

impl Words {
    fn begin(&mut self, spelled_out: bool) -> Result<Control<'static>> {
        if spelled_out {
            self.expect("TRANSACTION")?;
        } else {
            _ = self.take("TRANSACTION") || self.take("WORK");
        }
        let (mut exclusive, mut read_only) = (false, false);
        while self.peek().is_some() {
            if self.take("ISOLATION LEVEL") {
                exclusive = self.take("SERIALIZABLE") || self.take("REPEATABLE READ");
                if !(exclusive || self.take("READ COMMITTED") || self.take("READ UNCOMMITTED")) {
                    return Err(self.expected("an isolation level"));
                }
            } else if self.take("READ ONLY") {
                read_only = true;
            } else if self.take("READ WRITE") {
                read_only = false;
            } else if !(self.take(",") || self.take("DEFERRABLE") || self.take("NOT DEFERRABLE")) {
                break;
            }
        }
        Ok(Control::Begin { exclusive, read_only })
    }

    fn end(&mut self, how: Control<'static>) -> Result<Control<'static>> {
        _ = self.take("TRANSACTION") || self.take("WORK");
        self.refuse(&[("TO", "ROLLBACK TO SAVEPOINT"), ("AND CHAIN", "AND CHAIN")])?;
        self.refuse(&[("PREPARED", "a prepared transaction")])?;
        self.take("AND NO CHAIN");
        Ok(how)
    }

    fn grant(&mut self, gives: bool) -> Result<Control<'static>> {
        self.refuse(&[("GRANT OPTION", "GRANT OPTION")])?;
        let is_all = self.take("ALL PRIVILEGES") || self.take("ALL");
        let listed = if is_all { Vec::new() } else { self.list(Self::privilege)? };
        self.refuse(&[("(", "a privilege on columns")])?;
        self.expect("ON")?;
        self.refuse(&[("DATABASE", "a privilege on a database"), ("SEQUENCE", "a sequence")])?;
        let (objects, all) = if self.take("ALL TABLES IN SCHEMA") {
            self.schema().map(|()| (Objects::AllTables, Privileges::ALL))?
        } else if self.take("SCHEMA") {
            self.schema().map(|()| (Objects::Schema, Privileges::CREATE))?
        } else {
            self.take("TABLE");
            (Objects::Tables(self.list(Self::table)?), Privileges::ALL)
        };
        if let Some(wrong) = listed.iter().find(|&&each| each | all != all) {
            let kind = if objects == Objects::Schema { "schema" } else { "table" };
            let message = format!("{wrong} is no privilege on a {kind}");
            return Err(Failure::new(SqlState(*b"0LP01"), message));
        }
        self.expect(if gives { "TO" } else { "FROM" })?;
        let users = self.list(|words| {
            words.refuse(&[("PUBLIC", "a privilege of PUBLIC")]).and_then(|()| words.name())
        })?;
        self.refuse(&[("WITH GRANT OPTION", "WITH GRANT OPTION"), ("GRANTED BY", "GRANTED BY")])?;
        // No grant depends on another, so these mean the same.
        _ = !gives && (self.take("CASCADE") || self.take("RESTRICT"));
        let none = Privileges::default();
        let named =
            if is_all { all } else { listed.into_iter().fold(none, |all, each| all | each) };
        Ok(Control::Grant {
            change: if gives { [named, none] } else { [none, named] },
            objects,
            users,
        })
    }

    fn privilege(&mut self) -> Result<Privileges> {
        let name = self.name()?.to_uppercase();
        Privileges::named(&name)
            .ok_or_else(|| Failure::unsupported(format!("the privilege {name:.64}")))
    }

    fn schema(&mut self) -> Result<()> {
        match self.name()?.as_str() {
            "public" => Ok(()),
            other => {
                Err(Failure::new(SqlState(*b"3F000"), format!("schema {other:?} does not exist")))
            }
        }
    }

    fn table(&mut self) -> Result<String> {
        if self.rest().nth(1) == Some(&Token::Period) {
            self.schema()?;
            self.take(".");
        }
        self.name()
    }

    fn set(&mut self) -> Result<Control<'static>> {
        self.refuse(&[("LOCAL", "SET LOCAL"), ("TRANSACTION", "SET TRANSACTION")])?;
        self.take("SESSION");
        let name = self.name()?;
        if !self.take("TO") {
            self.expect("=")?;
        }
        if self.take("DEFAULT") {
            return Ok(Control::Set(name, None));
        }
        let value = match self.peek() {
            Some(Token::SingleQuotedString(text) | Token::Number(text, _)) => text.clone(),
            Some(Token::Word(word)) => word.value.clone(),
            _ => return Err(self.expected("a value")),
        };
        self.token();
        Ok(Control::Set(name, Some(value.to_lowercase())))
    }
}
