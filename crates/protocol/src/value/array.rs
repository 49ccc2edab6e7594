//! The text of an array of one dimension, as in `{1,NULL,"a b"}`.

use super::{Value, quote};
use crate::{Failure, Result, SqlState};

/// The text of each element, or `None` for NULL.
pub fn array_elements(text: &str) -> Result<Vec<Option<String>>> {
    let malformed = || {
        Failure::new(SqlState::INVALID_TEXT, format!("{} is not a valid array", quote(text)))
            .with_help("write an array as '{1,2,3}'")
    };
    let inner = text.trim_ascii().strip_prefix('{').and_then(|rest| rest.strip_suffix('}'));
    let mut rest = inner.ok_or_else(malformed)?.trim_ascii_start();
    let mut elements = Vec::new();
    while !rest.is_empty() {
        if rest.starts_with('{') {
            return Err(Failure::unsupported("an array of several dimensions"));
        }
        let (element, later) = element(rest).ok_or_else(malformed)?;
        elements.push(element);
        rest = match later.trim_ascii_start().strip_prefix(',').map(str::trim_ascii_start) {
            Some(next) if !next.is_empty() => next,
            None if later.trim_ascii().is_empty() => "",
            _ => return Err(malformed()),
        };
    }
    Ok(elements)
}

/// The element at the start of `text`, and what follows it.
fn element(text: &str) -> Option<(Option<String>, &str)> {
    let is_quoted = text.starts_with('"');
    let (mut rest, mut element, mut kept) = (text[is_quoted.into()..].chars(), String::new(), 0);
    loop {
        let before = rest.as_str();
        match (rest.next(), is_quoted) {
            (Some('\\'), _) => {
                element.push(rest.next()?);
                kept = element.len();
            }
            (Some('"'), true) => return Some((Some(element), rest.as_str())),
            (None, true) | (Some('"' | '{' | '}'), false) => return None,
            (None | Some(','), false) => {
                element.truncate(element.trim_ascii_end().len().max(kept));
                let is_null = kept == 0 && element.eq_ignore_ascii_case("null");
                return (!element.is_empty()).then(|| ((!is_null).then_some(element), before));
            }
            (Some(other), _) => element.push(other),
        }
    }
}

/// A text, as it stands in the text of an array.
pub fn quote_element(text: &str) -> String {
    let is_special = |c: char| "{},\"\\".contains(c) || c.is_ascii_whitespace();
    if text.is_empty() || text.eq_ignore_ascii_case("null") || text.contains(is_special) {
        format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\""))
    } else {
        text.into()
    }
}

pub(super) fn array_text(elements: &[Value]) -> String {
    let element = |value: &Value| match value {
        Value::Null => "NULL".to_owned(),
        _ => quote_element(&value.to_string()),
    };
    format!("{{{}}}", Vec::from_iter(elements.iter().map(element)).join(","))
}
