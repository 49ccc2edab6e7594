//! Finds where statements end, without parsing them.

use oubliette_protocol::{Failure, Result, SqlState, Type};
use sqlparser::ast;
use sqlparser::tokenizer::Location;

/// The text of a statement, and where it starts in its script.
#[derive(Clone, Copy, Debug)]
pub struct Text<'a> {
    text: &'a str,
    line: u64,
    column: u64,
    /// The types of the parameters, if the statement was prepared.
    pub(crate) types: &'a [Type],
    /// Which of them are `TEXT`, whose last spaces count even beside a `CHAR`.
    pub(crate) texts: &'a [bool],
    /// Where its names are looked for, if a session has said.
    pub(crate) path: Option<&'a crate::SearchPath>,
    pub(crate) session: Option<&'a crate::Session>,
}

impl<'a> Text<'a> {
    /// The text itself.
    pub fn as_str(self) -> &'a str {
        self.text
    }

    /// The line on which it starts, from 1.
    pub fn line(self) -> u64 {
        self.line
    }

    /// The character of that line at which it starts, from 1.
    pub fn column(self) -> u64 {
        self.column
    }

    /// The first word or symbol outside comments, and the text that follows it.
    pub(crate) fn first_word(mut self) -> (&'a str, Self) {
        let mut pieces = pieces(self.text).skip_while(|(_, piece)| *piece == Piece::Blank);
        let [start, end] = [(); 2].map(|()| pieces.next().map_or(self.text.len(), |(at, _)| at));
        (&self.take(end).text[start..], self)
    }

    /// The offset in bytes of what is at this location in its script.
    pub(crate) fn offset_of(self, Location { line, column }: Location) -> usize {
        let lines = (line - self.line) as usize;
        let start = self.text.split_inclusive('\n').take(lines).map(str::len).sum();
        let characters = column - if lines == 0 { self.column } else { 1 };
        let before = self.text[start..].chars().take(characters as usize);
        start + before.map(char::len_utf8).sum::<usize>()
    }

    /// Whether it has over `most` words, numbers, strings, signs, comments and spaces.
    pub(crate) fn has_more_tokens_than(self, most: usize) -> bool {
        pieces(self.text).nth(most).is_some()
    }

    /// The place of the first space that PostgreSQL does not take for one, outside quotes and
    /// comments.
    pub(crate) fn foreign_space(mut self) -> Option<Location> {
        let is_foreign = |c: char| c.is_whitespace() && !c.is_ascii_whitespace();
        let ends = pieces(self.text).skip(1).map(|(at, _)| at).chain([self.text.len()]);
        let at = pieces(self.text).zip(ends).find_map(|((start, kind), end)| {
            let piece = &self.text[start..end];
            let is_bare =
                kind == Piece::Code && !piece.starts_with('$') && !piece.contains(['\'', '"']);
            piece.find(is_foreign).filter(|_| is_bare).map(|within| start + within)
        })?;
        self.take(at);
        Some(Location::new(self.line, self.column))
    }

    /// Parses it as a query, and lends the tree to `then` on a stack that is deep enough for it.
    ///
    /// # Errors
    /// Fails on a syntax error, on any other kind of statement, and as `then` does.
    pub fn with_query<T>(self, then: impl FnOnce(&ast::Query) -> Result<T>) -> Result<T> {
        crate::parse::with_statement(self, |statement| match statement {
            ast::Statement::Query(query) => then(query),
            _ => Err(Failure::new(SqlState::SYNTAX_ERROR, "syntax error: expected a query")),
        })
    }

    /// The same text, with the types that [`describe`](crate::describe) gave its parameters.
    #[must_use]
    pub fn prepared(self, types: &'a [Type]) -> Self {
        Self { types, ..self }
    }

    /// The same text, some of whose parameters were declared as `TEXT`.
    #[must_use]
    pub fn with_texts(self, texts: &'a [bool]) -> Self {
        Self { texts, ..self }
    }

    /// The same text, whose names are looked for along `path`.
    #[must_use]
    pub fn searching(self, path: &'a crate::SearchPath) -> Self {
        Self { path: Some(path), ..self }
    }

    /// The same text, to be planned with the zone and the time of `session`, and not in UTC and now.
    #[must_use]
    pub fn in_session(self, session: &'a crate::Session) -> Self {
        Self { session: Some(session), ..self }
    }

    /// Takes the first `length` bytes off the front.
    fn take(&mut self, length: usize) -> Self {
        let (text, rest) = self.text.split_at(length);
        let front = Self { text, ..*self };
        let last_line = text.rsplit('\n').next().unwrap_or(text);
        if last_line.len() < text.len() {
            self.line += text.bytes().filter(|&byte| byte == b'\n').count() as u64;
            self.column = 1;
        }
        self.column += last_line.chars().count() as u64;
        self.text = rest;
        front
    }
}

impl<'a> From<&'a str> for Text<'a> {
    fn from(text: &'a str) -> Self {
        Self { text, line: 1, column: 1, types: &[], texts: &[], path: None, session: None }
    }
}

impl<'a> From<&'a String> for Text<'a> {
    fn from(text: &'a String) -> Self {
        text.as_str().into()
    }
}

/// The statements of a script. See [`split`].
#[derive(Clone, Debug)]
pub struct Statements<'a> {
    rest: Text<'a>,
}

/// Cuts `script` at each semicolon outside quotes and comments, and skips what is empty.
///
/// It reads only as far as it is asked to, and never fails: a quote or comment that is left open
/// makes the rest of the script one statement, which [`plan`](crate::plan) refuses.
pub fn split(script: &str) -> Statements<'_> {
    Statements { rest: script.strip_prefix('\u{FEFF}').unwrap_or(script).into() }
}

impl Statements<'_> {
    /// Counts lines from `line`, for a script that is a piece of a longer one.
    #[must_use]
    pub fn from_line(self, line: u64) -> Self {
        Self { rest: Text { line: line.max(1), ..self.rest } }
    }
}

impl<'a> Iterator for Statements<'a> {
    type Item = Text<'a>;

    fn next(&mut self) -> Option<Text<'a>> {
        let (start, _) = pieces(self.rest.text).find(|(_, piece)| *piece == Piece::Code)?;
        self.rest.take(start);
        let end = pieces(self.rest.text).find(|(_, piece)| *piece == Piece::Semicolon);
        Some(self.rest.take(end.map_or(self.rest.text.len(), |(end, _)| end)))
    }
}

/// Whether a shell should run `text` now: all its statements end in a semicolon, and no quote or
/// comment is open. That holds of blank text too.
pub fn is_complete(text: &str) -> bool {
    let last = pieces(text).filter(|(_, piece)| *piece != Piece::Blank).last();
    last.is_none_or(|(_, piece)| piece == Piece::Semicolon)
}

#[derive(Clone, Copy, PartialEq)]
enum Piece {
    /// White space, or a closed comment.
    Blank,
    Semicolon,
    Code,
}

/// The pieces of `text`, each with its offset.
fn pieces(text: &str) -> impl Iterator<Item = (usize, Piece)> {
    let mut at = 0;
    std::iter::from_fn(move || {
        let (start, rest) = (at, &text[at..]);
        let (piece, length) = match rest.as_bytes() {
            [] => return None,
            [b';', ..] => (Piece::Semicolon, Some(1)),
            [b'-', b'-', ..] => (Piece::Blank, rest.find(['\n', '\r'])),
            [b'/', b'*', ..] => match comment_length(rest.as_bytes()) {
                None => (Piece::Code, None),
                closed => (Piece::Blank, closed),
            },
            [b'\'', ..] => (Piece::Code, rest[1..].find('\'').map(|end| end + 2)),
            [b'"', ..] => (Piece::Code, rest[1..].find('"').map(|end| end + 2)),
            [b'e' | b'E', b'\'', ..] => (Piece::Code, escaped_length(rest.as_bytes())),
            [b'$', ..] => (Piece::Code, dollar_length(rest)),
            [first, ..] if first.is_ascii_whitespace() => (Piece::Blank, Some(1)),
            [b'0'..=b'9', ..] => {
                (Piece::Code, rest.bytes().position(|byte| !byte.is_ascii_digit()))
            }
            [first, ..] if in_word(*first) => {
                (Piece::Code, rest.bytes().position(|byte| !in_word(byte) && byte != b'$'))
            }
            _ => (Piece::Code, Some(1)),
        };
        at += length.unwrap_or(rest.len());
        Some((start, piece))
    })
}

fn in_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_' || !byte.is_ascii()
}

/// The length of the `/* */` comment that `text` starts with. Such comments nest.
fn comment_length(text: &[u8]) -> Option<usize> {
    let (mut at, mut depth) = (2, 1_usize);
    while depth > 0 {
        match text.get(at..at + 2)? {
            b"/*" => (at, depth) = (at + 2, depth + 1),
            b"*/" => (at, depth) = (at + 2, depth - 1),
            _ => at += 1,
        }
    }
    Some(at)
}

/// The length of the `E'...'` string that `text` starts with.
fn escaped_length(text: &[u8]) -> Option<usize> {
    let mut at = 2;
    loop {
        match text.get(at..)? {
            [b'\\', ..] | [b'\'', b'\'', ..] => at += 2,
            [b'\'', ..] => return Some(at + 1),
            _ => at += 1,
        }
    }
}

/// The length of the `$tag$...$tag$` string that `text` starts with, or 1 if the `$` opens none.
fn dollar_length(text: &str) -> Option<usize> {
    let tag_end = 1 + text.bytes().skip(1).take_while(|&byte| in_word(byte)).count();
    if !text[tag_end..].starts_with('$') || text[1..].starts_with(|c: char| c.is_ascii_digit()) {
        return Some(1);
    }
    let (tag, body) = text.split_at(tag_end + 1);
    body.find(tag).map(|end| end + 2 * tag.len())
}
