//! One record of delimited text, cut into fields.
//!
//! The `csv` crate will not do here: it reads `""` and an empty field alike, where one is a string
//! and the other NULL, and it takes a quote that is never closed as a field.

use memchr::{memchr, memchr2, memchr3};

use crate::fields::{Fields, ParseError};
use crate::malformed;

/// How fields are set apart. By the default, each line is one field.
#[derive(Clone, Copy, Default)]
pub(crate) struct Dialect {
    pub(crate) delimiter: u8,
    /// Whether spaces around a field are no part of it.
    pub(crate) trim: bool,
    pub(crate) quotes: bool,
    pub(crate) escape: Option<u8>,
    pub(crate) comment: Option<char>,
}

/// Twice the columns of a spreadsheet, which may write a delimiter for each.
const MOST_FIELDS: usize = 1 << 15;
pub(crate) const QUOTING: &str = "pass --quote none if quotes are just text, or --escape '\\' if \
    they are written \\\"; otherwise write each quote twice inside a quoted field";

impl Dialect {
    /// Finds the fields of the record that `text` starts with, and gives its length. `is_all` says
    /// that the file ends where `text` does. A comment has no fields.
    pub(crate) fn parse(
        self,
        text: &str,
        is_all: bool,
        fields: &mut Fields,
    ) -> Result<usize, ParseError> {
        let (bytes, mut at) = (text.as_bytes(), 0);
        fields.clear();
        loop {
            let field = fields.len();
            if field == MOST_FIELDS {
                let failure = malformed(format!("the row has over {MOST_FIELDS} fields"));
                return Err(ParseError::wrong(at, field, failure));
            }
            if self.trim {
                at = self.after_spaces(bytes, at);
            }
            at = match bytes.get(at) {
                _ if field == 0 && self.comment.is_some_and(|it| text.starts_with(it)) => {
                    memchr2(b'\n', b'\r', bytes).unwrap_or(bytes.len())
                }
                Some(b'"') if self.quotes => self.quoted(text, at, fields)?,
                _ => self.bare(text, at, fields),
            };
            match bytes[at..] {
                [byte, ..] if byte == self.delimiter => at += 1,
                [] | [b'\r'] if !is_all => {
                    return Err(ParseError::unfinished(
                        at,
                        field,
                        malformed("the row does not end"),
                    ));
                }
                [] => return Ok(at),
                [b'\r', b'\n', ..] => return Ok(at + 2),
                [b'\r' | b'\n', ..] => return Ok(at + 1),
                _ => {
                    let failure = malformed("text follows a closing quote").with_help(QUOTING);
                    return Err(ParseError::wrong(at, field, failure));
                }
            }
        }
    }

    /// Whether a value in quotes could as well be rows between two stray quotes: it has a line end,
    /// and a quarter of its lines have a delimiter that is no punctuation, since no space follows.
    /// Or it has three lines or more, and each would be a whole row, with this as field `at`.
    pub(crate) fn could_be_rows(self, value: &[u8], at: usize, columns: usize) -> bool {
        let separates = |pair: &[u8]| pair[0] == self.delimiter && (self.trim || pair[1] != b' ');
        let lines = || value.split(|it| matches!(it, b'\n' | b'\r')).filter(|it| !it.is_empty());
        let rows = || lines().filter(|line| line.windows(2).any(separates)).count();
        let widths = || lines().map(|line| line.split(|&it| it == self.delimiter).count());
        let whole = |inner| {
            [columns.saturating_sub(at)].into_iter().chain(vec![columns; inner]).chain([at + 1])
        };
        memchr2(b'\n', b'\r', value).is_some()
            && (value.ends_with(&[self.delimiter])
                || 4 * rows() >= lines().count().max(1)
                || lines().count() > 2 && widths().eq(whole(lines().count() - 2))
                || columns == 1 && lines().count() > 1)
    }

    fn bare(self, text: &str, start: usize, fields: &mut Fields) -> usize {
        let find = |rest: &[u8]| memchr3(self.delimiter, b'\n', b'\r', rest);
        let end = self.unescaped(text.as_bytes(), start, find).unwrap_or(text.len());
        let written = if self.trim { text[start..end].trim_ascii_end() } else { &text[start..end] };
        let value = self.escape.map(|_| self.unescape(written, false));
        fields.push(start..start + written.len(), false, value);
        end
    }

    fn quoted(self, text: &str, opening: usize, fields: &mut Fields) -> Result<usize, ParseError> {
        let (bytes, start) = (text.as_bytes(), opening + 1);
        let (mut end, mut has_quotes) = (start, false);
        loop {
            end = self.unescaped(bytes, end, |rest| memchr(b'"', rest)).ok_or_else(|| {
                let failure = malformed("a quote is never closed").with_help(QUOTING);
                ParseError::unfinished(opening, fields.len(), failure)
            })?;
            if bytes.get(end + 1) != Some(&b'"') {
                break;
            }
            (end, has_quotes) = (end + 2, true);
        }
        let is_escaped = has_quotes || self.escape.is_some();
        let value = is_escaped.then(|| self.unescape(&text[start..end], true));
        fields.push(start..end, true, value);
        Ok(self.after_spaces(bytes, end + 1))
    }

    /// The first byte from `start` on that `find` finds, and that is not escaped.
    #[inline]
    fn unescaped(
        self,
        bytes: &[u8],
        mut start: usize,
        find: impl Fn(&[u8]) -> Option<usize>,
    ) -> Option<usize> {
        loop {
            let at = start + find(&bytes[start..])?;
            let escapes = bytes[start..at].iter().rev().take_while(|it| Some(**it) == self.escape);
            if escapes.count() % 2 == 0 {
                return Some(at);
            }
            start = at + 1;
        }
    }

    /// A field's value. Before a letter, as in `\N`, the escape character stays.
    fn unescape(self, written: &str, is_quoted: bool) -> String {
        let (mut value, mut rest) = (String::new(), written.chars().peekable());
        let (escape, delimiter) = (self.escape.map(char::from), char::from(self.delimiter));
        while let Some(c) = rest.next() {
            let escapes = Some(c) == escape || is_quoted && c == '"';
            let next =
                rest.next_if(|next| escapes && [c, delimiter, '"', '\n', '\r'].contains(next));
            value.push(next.unwrap_or(c));
        }
        value
    }

    fn after_spaces(self, bytes: &[u8], at: usize) -> usize {
        at + bytes[at..].iter().take_while(|&&byte| byte == b' ' && byte != self.delimiter).count()
    }
}
