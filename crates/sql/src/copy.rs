//! The syntax of `COPY`, which only the proxy runs.

use oubliette_protocol::{Failure, Result};

use crate::words::Strictness;
use crate::{Text, Words, identifier, nesting, string};

/// `COPY FROM STDIN` or `COPY TO STDOUT`.
#[derive(Debug)]
pub struct CopyStatement {
    /// Which way the rows go.
    pub direction: CopyDirection,
    /// Each option's name in capitals, and its value.
    pub options: Vec<(String, Option<String>)>,
}

/// Where the rows of a `COPY` go, or where they come from.
#[derive(Debug)]
pub enum CopyDirection {
    /// From the client into a table.
    In {
        /// The table's name.
        table: String,
        /// The columns that the rows fill. With none named, all of them.
        columns: Vec<String>,
    },
    /// To the client, from the query with this text.
    Out(String),
}

/// Reads `text` if it is a `COPY`.
///
/// # Errors
/// Fails on a syntax error, and on any form that is not supported.
pub fn copy(text: Text<'_>) -> Result<Option<CopyStatement>> {
    read(text, Strictness::Lenient)
}

pub(crate) fn read(text: Text<'_>, strictness: Strictness) -> Result<Option<CopyStatement>> {
    let (first, rest) = text.first_word();
    if !first.eq_ignore_ascii_case("COPY") {
        return Ok(None);
    }
    let mut words = Words::with(rest, strictness)?;
    let direction = words.direction(rest)?;
    if words.sees("PROGRAM") || words.peek().and_then(string).is_some() {
        let failure = Failure::unsupported("COPY with a file or program of the server");
        return Err(failure.with_help("use STDIN or STDOUT, as psql's \\copy does"));
    } else if !words.take("STDIN") && !words.take("STDOUT") {
        return Err(words.expected("STDIN or STDOUT"));
    }
    let options = words.options()?;
    words.finish().map(|()| Some(CopyStatement { direction, options }))
}

impl Words {
    fn direction(&mut self, text: Text<'_>) -> Result<CopyDirection> {
        self.refuse(&[("BINARY", "COPY BINARY")])?;
        if self.take("(") {
            let query = self.up_to_partner(text)?.into();
            return self.expect("TO").map(|()| CopyDirection::Out(query));
        }
        let (table, mut columns) = (self.qualified_name()?, Vec::new());
        if self.take("(") {
            columns = self.list(Self::name)?;
            self.expect(")")?;
        }
        if !self.take("TO") {
            return self
                .expect("FROM")
                .map(|()| CopyDirection::In { table: table.join("."), columns });
        }
        let quoted = |names: &[String]| Vec::from_iter(names.iter().map(|name| identifier(name)));
        let list = if columns.is_empty() { "*".into() } else { quoted(&columns).join(", ") };
        Ok(CopyDirection::Out(format!("SELECT {list} FROM {}", quoted(&table).join("."))))
    }

    /// Takes all up to the partner of the `(` that was just taken, and gives the text between them.
    fn up_to_partner<'a>(&mut self, text: Text<'a>) -> Result<&'a str> {
        let (start, mut end, mut depth) = (self.location(), self.location(), 1);
        while depth > 0 {
            end = self.location();
            depth += nesting(&self.token().ok_or_else(|| self.expected(")"))?);
        }
        Ok(text.as_str().get(text.offset_of(start)..text.offset_of(end)).unwrap_or_default())
    }

    /// A list in parentheses, or the older run of keywords.
    fn options(&mut self) -> Result<Vec<(String, Option<String>)>> {
        self.refuse_options(&["USING DELIMITERS", "DELIMITERS"])?;
        self.take("WITH");
        let mut options = Vec::new();
        if self.take("(") {
            options = self.list(Self::listed_option)?;
            self.expect(")")?;
        } else {
            while self.peek().is_some() && !self.sees("WHERE") {
                options.push(self.keyword_option()?);
            }
        }
        self.refuse_options(&["WHERE"]).map(|()| options)
    }

    fn listed_option(&mut self) -> Result<(String, Option<String>)> {
        self.refuse_options(&["FORCE_QUOTE", "FORCE_NOT_NULL", "FORCE_NULL"])?;
        let name = self.label()?.to_ascii_uppercase();
        // A bare NULL would be read as the text `null`.
        let is_bare = self.sees(",") || self.sees(")") || self.sees("NULL");
        Ok((name, if is_bare { None } else { Some(self.value()?) }))
    }

    fn keyword_option(&mut self) -> Result<(String, Option<String>)> {
        self.refuse_options(&["FORCE", "FREEZE"])?;
        let mut take = |names: &[&'static str]| names.iter().copied().find(|it| self.take(it));
        if let Some(format) = take(&["csv", "binary"]) {
            return Ok(("FORMAT".into(), Some(format.into())));
        } else if let Some(name) = take(&["HEADER"]) {
            return Ok((name.into(), None));
        }
        let name = take(&["DELIMITER", "NULL", "QUOTE", "ESCAPE", "ENCODING"]);
        let name = name.ok_or_else(|| self.expected("an option of COPY"))?;
        _ = name != "ENCODING" && self.take("AS");
        Ok((name.into(), Some(self.string()?)))
    }

    fn refuse_options(&self, phrases: &[&str]) -> Result<()> {
        let refuse = |phrase: &&str| self.refuse(&[(phrase, &format!("COPY WITH {phrase}"))]);
        phrases.iter().try_for_each(refuse)
    }
}
