//! One record of delimited text, cut into fields.
//!
//! The `csv` crate will not do here: it reads `""` and an empty field alike, where one is a string
//! and the other NULL, and it takes a quote that is never closed as a field.

use memchr::{memchr, memchr3};

use crate::fields::{Fields, Stop};
use crate::malformed;

/// How fields are set apart.
#[derive(Clone, Copy)]
pub(crate) struct Dialect {
    pub(crate) delimiter: u8,
    /// Whether spaces around a field are no part of it.
    pub(crate) trim: bool,
}

/// Twice the columns of a spreadsheet, which may write a delimiter for each.
const MOST_FIELDS: usize = 1 << 15;
const QUOTING: &str = "inside a quoted field, write each quote twice";

impl Dialect {
    /// Finds the fields of the record that `text` starts with, and gives its length. `is_all` says
    /// that the file ends where `text` does.
    pub(crate) fn cut(self, text: &str, is_all: bool, fields: &mut Fields) -> Result<usize, Stop> {
        let (bytes, mut at) = (text.as_bytes(), 0);
        fields.clear();
        loop {
            let field = fields.len();
            if field == MOST_FIELDS {
                let failure = malformed(format!("the row has over {MOST_FIELDS} fields"));
                return Err(Stop::wrong(at, field, failure));
            }
            if self.trim {
                at = self.after_spaces(bytes, at);
            }
            at = match bytes.get(at) {
                Some(b'"') => self.quoted(text, at, fields)?,
                _ => self.bare(text, at, fields),
            };
            match bytes[at..] {
                [byte, ..] if byte == self.delimiter => at += 1,
                [] | [b'\r'] if !is_all => {
                    return Err(Stop::unfinished(at, field, malformed("the row does not end")));
                }
                [] => return Ok(at),
                [b'\r', b'\n', ..] => return Ok(at + 2),
                [b'\r' | b'\n', ..] => return Ok(at + 1),
                _ => {
                    let failure = malformed("text follows a closing quote").with_help(QUOTING);
                    return Err(Stop::wrong(at, field, failure));
                }
            }
        }
    }

    fn bare(self, text: &str, start: usize, fields: &mut Fields) -> usize {
        let end = self.bare_end(text.as_bytes(), start);
        let length = match self.trim {
            true => text[start..end].trim_ascii_end().len(),
            false => end - start,
        };
        fields.push(start..start + length, false);
        end
    }

    fn bare_end(self, bytes: &[u8], start: usize) -> usize {
        memchr3(self.delimiter, b'\n', b'\r', &bytes[start..]).map_or(bytes.len(), |at| start + at)
    }

    fn quoted(self, text: &str, opening: usize, fields: &mut Fields) -> Result<usize, Stop> {
        let (bytes, start) = (text.as_bytes(), opening + 1);
        let (mut end, mut has_quotes) = (start, false);
        loop {
            end += memchr(b'"', &bytes[end..]).ok_or_else(|| {
                let failure = malformed("a quote is never closed").with_help(QUOTING);
                Stop::unfinished(opening, fields.len(), failure)
            })?;
            if bytes.get(end + 1) != Some(&b'"') {
                break;
            }
            (end, has_quotes) = (end + 2, true);
        }
        let next = self.after_spaces(bytes, end + 1);
        // Much that writes tabs knows no quoting, so `"No," she said` is just text there.
        if self.delimiter == b'\t' && self.bare_end(bytes, opening) > next {
            return Ok(self.bare(text, opening, fields));
        }
        fields.push(start..end, true);
        if has_quotes {
            fields.rewrite(fields.len() - 1, &text[start..end].replace("\"\"", "\""));
        }
        Ok(next)
    }

    fn after_spaces(self, bytes: &[u8], at: usize) -> usize {
        at + bytes[at..].iter().take_while(|&&byte| byte == b' ' && byte != self.delimiter).count()
    }
}
