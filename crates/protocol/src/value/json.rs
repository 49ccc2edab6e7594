//! `JSON`, which is only checked, and `JSONB`, which is put into PostgreSQL's normal form.

use std::collections::BTreeMap;

use jiter::{Jiter, JiterError, Peek};

use super::{Numeral, quote};
use crate::limits::MAX_TEXT_WIDTH;
use crate::{Failure, Result, SqlState};

/// The payload of a `JSONB` starts with its normal form, without the zeros that end its fractions.
/// If it had any, this byte and the whole normal form follow, and count in no comparison.
pub const JSONB_MARK: u8 = 1;

/// The most arrays and objects around a value in a `JSONB`.
const MAX_DEPTH: usize = 100;

pub(super) fn check(text: &str) -> Result<()> {
    let mut json = Jiter::new(text.as_bytes());
    json.next_skip().and_then(|()| json.finish()).map_err(|error| invalid(text, &error))
}

/// The text as PostgreSQL prints it back as a `JSONB`.
pub(super) fn normalised(text: &str) -> Result<String> {
    // Each level copies what lies within it, and only spaces make a text much longer than its value.
    if text.len() > 32 * usize::from(MAX_TEXT_WIDTH) {
        return Err(too_large());
    }
    check(text)?;
    Writer::new(text, true).value(0)
}

/// The payload of a `JSONB` that is [`normalised`].
pub(super) fn payload(normal: &str) -> Vec<u8> {
    match Writer::new(normal, false).value(0) {
        Ok(short) if short != normal => [short.as_bytes(), normal.as_bytes()].join(&JSONB_MARK),
        _ => normal.into(),
    }
}

struct Writer<'a> {
    text: &'a str,
    json: Jiter<'a>,
    keeps_zeros: bool,
    /// The digits written so far, which exponents could make many.
    digits: usize,
}

impl<'a> Writer<'a> {
    fn new(text: &'a str, keeps_zeros: bool) -> Self {
        Self { text, json: Jiter::new(text.as_bytes()), keeps_zeros, digits: 0 }
    }

    fn value(&mut self, depth: usize) -> Result<String> {
        let text = self.text;
        let invalid = |error| invalid(text, &error);
        if depth > MAX_DEPTH || self.digits > MAX_TEXT_WIDTH.into() {
            return Err(too_large());
        }
        Ok(match self.json.peek().map_err(invalid)? {
            Peek::Object => {
                let mut members = BTreeMap::new();
                let mut key = self.json.known_object().map_err(invalid)?.map(str::to_owned);
                while let Some(name) = key {
                    let member = format!("{}: {}", string(&name)?, self.value(depth + 1)?);
                    members.insert((name.len(), name), member);
                    key = self.json.next_key().map_err(invalid)?.map(str::to_owned);
                }
                format!("{{{}}}", Vec::from_iter(members.into_values()).join(", "))
            }
            Peek::Array => {
                let (mut items, mut next) = (Vec::new(), self.json.known_array().map_err(invalid)?);
                while next.is_some() {
                    items.push(self.value(depth + 1)?);
                    next = self.json.array_step().map_err(invalid)?;
                }
                format!("[{}]", items.join(", "))
            }
            Peek::String => string(self.json.known_str().map_err(invalid)?)?,
            Peek::Null => self.json.known_null().map(|()| "null".into()).map_err(invalid)?,
            truth @ (Peek::True | Peek::False) => {
                self.json.known_bool(truth).map_err(invalid)?.to_string()
            }
            _ => {
                let written =
                    String::from_utf8_lossy(self.json.next_number_bytes().map_err(invalid)?);
                let number =
                    Numeral::parse(&written).and_then(|it| it.written_out(MAX_TEXT_WIDTH.into()));
                let number = number.ok_or_else(too_large)?;
                self.digits += number.len();
                match !self.keeps_zeros && number.contains('.') {
                    true => number.trim_end_matches('0').trim_end_matches('.').into(),
                    false => number,
                }
            }
        })
    }
}

fn string(text: &str) -> Result<String> {
    let mut out = String::from('"');
    for sign in text.chars() {
        match sign {
            '\0' => {
                return Err(Failure::new(SqlState::INVALID_CHARACTER, "JSONB cannot hold \\u0000"));
            }
            _ if let Some(at) = "\"\\\x08\x0C\n\r\t".find(sign) => {
                out.extend(['\\', b"\"\\bfnrt"[at].into()])
            }
            ..' ' => out += &format!("\\u{:04x}", u32::from(sign)),
            _ => out.push(sign),
        }
    }
    Ok(out + "\"")
}

fn invalid(text: &str, error: &JiterError) -> Failure {
    Failure::new(SqlState::INVALID_TEXT, format!("{} is not valid JSON: {error}", quote(text)))
}

fn too_large() -> Failure {
    let limits = format!("{MAX_TEXT_WIDTH} bytes and {MAX_DEPTH} levels");
    Failure::new(SqlState::LIMIT_EXCEEDED, format!("a JSONB is over the limits of {limits}"))
}
