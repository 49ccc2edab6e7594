//! The options of `COPY`.

use oubliette::Value;
use oubliette_protocol::{Failure, SqlState, Type, ValueExt, quote};

use crate::fault::{Fault, Result};

/// What binary data starts with, before a word of flags and the length of an extension.
pub const SIGNATURE: &[u8] = b"PGCOPY\n\xff\r\n\0";
/// The line that ends text or CSV early.
pub const END_MARK: &[u8] = b"\\.";
/// The letter after a backslash, and the byte that it stands for.
pub const ESCAPES: [(u8, u8); 6] =
    [(b'b', 8), (b'f', 12), (b'n', b'\n'), (b'r', b'\r'), (b't', b'\t'), (b'v', 11)];

#[derive(Clone, Copy, PartialEq)]
pub enum Layout {
    Text,
    Csv,
    Binary,
}

#[derive(Clone)]
pub struct Style {
    pub layout: Layout,
    pub header: bool,
    pub delimiter: u8,
    pub null: String,
    pub quote: u8,
    pub escape: u8,
}

impl Style {
    pub fn new(options: &[(String, Option<String>)]) -> Result<Self> {
        let (mut layout, mut header, mut null) = (Layout::Text, false, None);
        let (mut delimiter, mut quote_mark, mut escape) = (None, None, None);
        for (at, (name, value)) in options.iter().enumerate() {
            let invalid =
                |fault| Fault::new(SqlState::INVALID_PARAMETER, format!("{name} {fault}"));
            if options[..at].iter().any(|(earlier, _)| earlier == name) {
                return Err(invalid("is given twice"));
            }
            let text = || value.as_deref().ok_or_else(|| invalid("needs a value"));
            let byte = || match text()?.as_bytes() {
                [byte] if !b"\r\n".contains(byte) => Ok(Some(*byte)),
                _ => Err(invalid("must be one ASCII character, and not a line end")),
            };
            match name.as_str() {
                "FORMAT" => {
                    layout = match &*text()?.to_ascii_lowercase() {
                        "text" => Layout::Text,
                        "csv" => Layout::Csv,
                        "binary" => Layout::Binary,
                        _ => return Err(invalid("must be text, csv or binary")),
                    }
                }
                "HEADER" => match value.as_deref().unwrap_or("true") {
                    "match" => Err(Failure::unsupported("HEADER MATCH"))?,
                    truth => header = Value::parse(truth, Type::Boolean)? == true.into(),
                },
                // Rows are never rewritten for others to see them.
                "FREEZE" => drop(Value::parse(value.as_deref().unwrap_or("true"), Type::Boolean)?),
                "DELIMITER" => delimiter = byte()?,
                "QUOTE" => quote_mark = byte()?,
                "ESCAPE" => escape = byte()?,
                "NULL" => null = Some(text()?.to_owned()),
                "ENCODING" if text()?.replace('-', "").eq_ignore_ascii_case("utf8") => {}
                "ENCODING" => {
                    let failure = Failure::unsupported(format!("ENCODING {}", quote(text()?)));
                    return Err(failure.with_help("use `oubliette import`").into());
                }
                other => Err(Failure::unsupported(format!("COPY with {}", quote(other))))?,
            }
        }

        let csv = layout == Layout::Csv;
        let (quoting, plain) =
            (quote_mark.or(escape).is_some(), delimiter.is_some() || null.is_some());
        let delimiter = delimiter.unwrap_or(if csv { b',' } else { b'\t' });
        let null = null.unwrap_or(if csv { "" } else { "\\N" }.into());
        let quote = quote_mark.unwrap_or(b'"');
        let special = |byte| [delimiter, b'\r', b'\n'].contains(&byte) || csv && byte == quote;
        let clash = if quoting && !csv || layout == Layout::Binary && (plain || header) {
            "an option of COPY does not go with its format"
        } else if csv && delimiter == quote || null.bytes().any(special) {
            "the DELIMITER, QUOTE and NULL of COPY must have no character in common"
        } else if !csv && (delimiter.is_ascii_alphanumeric() || END_MARK.contains(&delimiter)) {
            "the DELIMITER of text cannot be a letter, a digit, a point or a backslash"
        } else {
            let escape = escape.unwrap_or(quote);
            return Ok(Self { layout, header, delimiter, null, quote, escape });
        };
        Err(Fault::new(SqlState::INVALID_PARAMETER, clash))
    }
}
