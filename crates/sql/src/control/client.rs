//! Statements that only the proxy runs: those of cursors and prepared statements, and a few that
//! drivers and dumps send.

use oubliette_protocol::{Failure, Result};
use sqlparser::tokenizer::Token;

use crate::words::Strictness;
use crate::{Text, Words, identifier, spells, string};

const OPENERS: [&str; 9] =
    ["ALTER", "CLOSE", "DECLARE", "EXECUTE", "FETCH", "LOCK", "MOVE", "PREPARE", "UNLISTEN"];

/// A statement about what the proxy keeps for its client.
#[derive(Debug)]
pub enum ClientStatement {
    /// `DECLARE`.
    Declare {
        /// The cursor's name.
        name: String,
        /// Whether it outlasts its transaction.
        holds: bool,
        /// The text of its query.
        query: String,
    },
    /// `FETCH` or `MOVE`.
    Fetch {
        /// The cursor's name.
        name: String,
        /// The number of the first row to take, from 1.
        first: u64,
        /// Whether that is counted from the start, and not from the cursor's place.
        is_absolute: bool,
        /// How many rows to take.
        count: u64,
    },
    /// `CLOSE`, and a cursor, or `None` for all.
    Close(Option<String>),
    /// `PREPARE`.
    Prepare {
        /// The name to give it.
        name: String,
        /// The types of its first parameters, as they are spelt.
        types: Vec<String>,
        /// Its text.
        statement: String,
    },
    /// `EXECUTE`, a prepared statement, and the text of each argument that is not NULL.
    Execute(String, Vec<Option<String>>),
    /// `UNLISTEN`.
    Unlisten,
    /// `ALTER ... OWNER TO`.
    Owner {
        /// Whether the object is a schema, and not a relation.
        is_schema: bool,
        /// Its name as SQL, unless it need not exist.
        name: Option<String>,
        /// The new owner, unless that is the session's user.
        role: Option<String>,
    },
    /// `LOCK ... IN ACCESS SHARE MODE`, and the name of each table as SQL.
    Share(Vec<String>),
}

impl ClientStatement {
    /// Reads `text` if it is such a statement.
    ///
    /// # Errors
    /// Fails on a syntax error, and on any form that is not supported.
    pub fn read(text: Text<'_>) -> Result<Option<Self>> {
        read(text, Strictness::Lenient)
    }
}

pub(crate) fn read(text: Text<'_>, strictness: Strictness) -> Result<Option<ClientStatement>> {
    let (first, _) = text.first_word();
    let Some(opener) = OPENERS.into_iter().find(|word| word.eq_ignore_ascii_case(first)) else {
        return Ok(None);
    };
    let mut words = Words::with(text, strictness)?;
    words.token();
    let rest = |words: &Words| text.as_str()[text.offset_of(words.location())..].to_owned();
    let statement = match opener {
        "DECLARE" => {
            let (name, holds) = (words.name()?, words.cursor_options()?);
            return Ok(Some(ClientStatement::Declare { name, holds, query: rest(&words) }));
        }
        "PREPARE" => {
            words.refuse(&[("TRANSACTION", "a prepared transaction")])?;
            let (name, types) = (words.name()?, words.parenthesised(Words::type_name)?);
            words.expect("AS")?;
            return Ok(Some(ClientStatement::Prepare { name, types, statement: rest(&words) }));
        }
        "EXECUTE" => ClientStatement::Execute(words.name()?, words.parenthesised(Words::constant)?),
        "FETCH" | "MOVE" => words.fetch()?,
        "CLOSE" if words.take("ALL") => ClientStatement::Close(None),
        "CLOSE" => ClientStatement::Close(Some(words.name()?)),
        "UNLISTEN" if words.take("*") => ClientStatement::Unlisten,
        "UNLISTEN" => words.name().map(|_| ClientStatement::Unlisten)?,
        _ => return Ok(if opener == "LOCK" { words.share() } else { words.owner() }),
    };
    words.finish().map(|()| Some(statement))
}

impl Words {
    /// Reads up to the query, and tells whether the cursor is held.
    fn cursor_options(&mut self) -> Result<bool> {
        while self.take("NO SCROLL") || self.take("INSENSITIVE") {}
        self.refuse(&[("SCROLL", "a cursor that scrolls"), ("BINARY", "a binary cursor")])?;
        self.expect("CURSOR")?;
        let holds = !self.take("WITHOUT HOLD") && self.take("WITH HOLD");
        self.expect("FOR").map(|()| holds)
    }

    fn fetch(&mut self) -> Result<ClientStatement> {
        let back = ["PRIOR", "LAST", "BACKWARD", "-", "FORWARD -", "ABSOLUTE -", "RELATIVE -"];
        self.refuse(&back.map(|phrase| (phrase, "moving a cursor backwards")))?;
        let is_absolute = self.sees("ABSOLUTE") || self.sees("FIRST");
        let (first, count) = if self.take("ABSOLUTE") || self.take("RELATIVE") {
            (self.count().ok_or_else(|| self.expected("a number"))?, 1)
        } else if self.take("NEXT") || self.take("FIRST") {
            (1, 1)
        } else {
            self.take("FORWARD");
            (1, if self.take("ALL") { u64::MAX } else { self.count().unwrap_or(1) })
        };
        _ = self.take("FROM") || self.take("IN");
        Ok(ClientStatement::Fetch { name: self.name()?, first, is_absolute, count })
    }

    fn count(&mut self) -> Option<u64> {
        let Some(Token::Number(digits, _)) = self.peek() else { return None };
        let count = digits.parse::<i32>().ok()?.unsigned_abs().into();
        self.token().map(|_| count)
    }

    /// A list in parentheses, or nothing.
    fn parenthesised<T>(&mut self, item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        if !self.take("(") {
            return Ok(Vec::new());
        }
        let items = self.list(item)?;
        self.expect(")").map(|()| items)
    }

    /// The name of a type, without its sizes.
    fn type_name(&mut self) -> Result<String> {
        self.take("pg_catalog .");
        let long = [
            "double precision",
            "character varying",
            "timestamp with time zone",
            "timestamp without time zone",
        ];
        let name = match long.into_iter().find(|phrase| self.take(phrase)) {
            Some(phrase) => phrase.into(),
            None => self.name()?,
        };
        if ["varchar", "character varying", "numeric"].contains(&&*name) && self.take("(") {
            self.count().ok_or_else(|| self.expected("a size"))?;
            if name == "numeric" && self.take(",") {
                self.count().ok_or_else(|| self.expected("a scale"))?;
            }
            self.expect(")")?;
        }
        Ok(if self.take("[ ]") { name + "[]" } else { name })
    }

    fn constant(&mut self) -> Result<Option<String>> {
        let is_constant = match self.peek() {
            Some(Token::Number(..) | Token::Minus | Token::Plus) => true,
            Some(next) => string(next).is_some() || spells(next, "true") || spells(next, "false"),
            None => return Err(self.expected("a value")),
        };
        let value = if is_constant { Some(self.value()?) } else { None };
        if (is_constant || self.take("NULL")) && (self.sees(",") || self.sees(")")) {
            return Ok(value);
        }
        Err(Failure::unsupported("an argument of EXECUTE that is not a constant"))
    }

    /// A name that may follow that of its schema, as SQL.
    fn spelt_name(&mut self) -> Result<String> {
        let first = identifier(&self.name()?);
        Ok(if self.take(".") { format!("{first}.{}", identifier(&self.label()?)) } else { first })
    }

    fn share(&mut self) -> Option<ClientStatement> {
        self.take("TABLE");
        let tables = self.list(Self::spelt_name).ok()?;
        self.take("IN ACCESS SHARE MODE").then(|| self.take("NOWAIT"))?;
        self.finish().ok().map(|()| ClientStatement::Share(tables))
    }

    fn owner(&mut self) -> Option<ClientStatement> {
        let kind = ["TABLE", "VIEW", "SEQUENCE", "INDEX", "SCHEMA"]
            .into_iter()
            .find(|it| self.take(it))?;
        let is_schema = kind == "SCHEMA";
        let must_exist = is_schema || !self.take("IF EXISTS");
        _ = kind == "TABLE" && self.take("ONLY");
        let name =
            if is_schema { identifier(&self.name().ok()?) } else { self.spelt_name().ok()? };
        self.take("OWNER TO").then_some(())?;
        let is_own = self.take("CURRENT_USER") || self.take("SESSION_USER");
        let role = if is_own { None } else { Some(self.name().ok().filter(|it| it != "none")?) };
        self.finish().ok()?;
        Some(ClientStatement::Owner { is_schema, name: must_exist.then_some(name), role })
    }
}
