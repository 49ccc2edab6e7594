//! JSON objects as records: one a line, or all in one array.

use std::collections::HashMap;

use jiter::{Jiter, JiterError, JiterErrorType, JsonErrorType, Peek};
use oubliette_protocol::quote;

use crate::fields::{Fields, ParseError};
use crate::malformed;
use crate::names::Names;

/// Whether `text` starts like an object, or an array.
pub(crate) fn starts_like_json(text: &str) -> bool {
    let mut marks = text.bytes().filter(|byte| !byte.is_ascii_whitespace());
    matches!(
        (marks.next(), marks.next()),
        (Some(b'{'), Some(b'"' | b'}')) | (Some(b'['), Some(b'{' | b']' | b'[' | b'"'))
    )
}

/// What the objects so far have shown.
#[derive(Default)]
pub(crate) struct Objects {
    /// The field of each key.
    keys: HashMap<String, usize>,
    in_array: bool,
}

impl Objects {
    /// Finds the fields of the next object in `text`, and gives the offset of its end, or `None` if
    /// the file has no more. A string counts as quoted, and any other value is its JSON text.
    pub(crate) fn parse(
        &mut self,
        text: &str,
        is_all: bool,
        fields: &mut Fields,
        names: &mut Names,
    ) -> Result<Option<usize>, ParseError> {
        let mut in_array = self.in_array;
        let rest = text.trim_start_matches(|c: char| {
            let is_bracket = c == if in_array { ']' } else { '[' };
            in_array ^= is_bracket;
            is_bracket || c == ',' || c.is_ascii_whitespace()
        });
        if rest.is_empty() && is_all && !in_array {
            return Ok(None);
        }
        let start = text.len() - rest.len();
        let located = |field, JiterError { error_type, index }| {
            let at = text.floor_char_boundary(start + index);
            let found = text[at..].lines().next().map_or("the end of the file".into(), quote);
            let failure = malformed(format!("{error_type}, at {found}"))
                .with_help("rows must be JSON objects, one on each line or all in one array");
            ParseError {
                is_unfinished: at + 1 >= text.len(),
                ..ParseError::wrong(at, field, failure)
            }
        };
        fields.clear();
        let mut json = Jiter::new(rest.as_bytes()).with_allow_inf_nan();
        let mut next = json.next_object();
        let length = loop {
            let key = match next {
                Ok(Some(key)) => key,
                Ok(None) => break json.current_index(),
                Err(JiterError {
                    error_type: JiterErrorType::JsonError(JsonErrorType::TrailingComma),
                    index,
                }) => break index + 1,
                Err(error) => return Err(located(ParseError::NO_FIELD, error)),
            };
            let field = self.keys.get(key).copied().unwrap_or(names.len());
            if field == names.len() {
                names
                    .push(key)
                    .map_err(|failure| ParseError::wrong(start, ParseError::NO_FIELD, failure))?;
                self.keys.insert(key.to_owned(), field);
            } else if fields.written(field).start > 0 {
                return Err(ParseError::wrong(
                    start,
                    field,
                    malformed("the object has this key twice"),
                ));
            }
            let peek = json.peek().map_err(|error| located(field, error))?;
            let from = start + json.current_index();
            let string = match peek {
                Peek::String => json.known_str().map(|it| Some(it.to_owned())),
                _ => json.known_skip(peek).map(|()| None),
            };
            let to = if peek == Peek::Null { from } else { start + json.current_index() };
            fields.set(field, from..to, string.map_err(|error| located(field, error))?);
            next = json.next_key();
        };
        self.in_array = in_array;
        Ok(Some(start + length))
    }
}
