//! The options of `COPY`.

use oubliette::Value;
use oubliette_protocol::{Failure, SqlState, Type, ValueExt, quote};
use oubliette_sql::Words;

use crate::proxy::fault::{Fault, Result};
use crate::proxy::literals::value;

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

pub struct Style {
    pub layout: Layout,
    pub header: bool,
    pub delimiter: u8,
    pub null: String,
    pub quote: u8,
    pub escape: u8,
}

impl Style {
    /// Reads the rest of the statement: a list in parentheses, or the older run of keywords.
    pub fn read(words: &mut Words) -> Result<Self> {
        let (mut layout, mut header, mut null) = (Layout::Text, false, None);
        let (mut delimiter, mut quote_mark, mut escape) = (None, None, None);
        words.take("with");
        let listed = words.take("(");
        while words.peek().is_some() && !words.sees(")") {
            let mut option = words.name()?;
            words.take("as");
            if option == "format" {
                option = value(words)?.to_ascii_lowercase();
            }
            match option.as_str() {
                "text" => layout = Layout::Text,
                "csv" => layout = Layout::Csv,
                "binary" => layout = Layout::Binary,
                "header" if !listed || words.sees(",") || words.sees(")") => header = true,
                "header" if words.sees("match") => Err(Failure::unsupported("HEADER MATCH"))?,
                "header" => header = Value::parse(&value(words)?, Type::Boolean)? == true.into(),
                "delimiter" => delimiter = Some(byte(words, "DELIMITER")?),
                "quote" => quote_mark = Some(byte(words, "QUOTE")?),
                "escape" => escape = Some(byte(words, "ESCAPE")?),
                "null" => null = Some(value(words)?),
                "encoding" => {
                    let encoding = value(words)?;
                    if !encoding.replace('-', "").eq_ignore_ascii_case("utf8") {
                        let failure =
                            Failure::unsupported(format!("ENCODING {}", quote(&encoding)));
                        return Err(failure.with_help("use `oubliette import`").into());
                    }
                }
                other => Err(Failure::unsupported(format!("COPY with {}", quote(other))))?,
            }
            words.take(",");
        }
        if listed {
            words.expect(")")?;
        }
        words.finish()?;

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

fn byte(words: &mut Words, option: &str) -> Result<u8> {
    match value(words)?.as_bytes() {
        [byte] if !b"\r\n".contains(byte) => Ok(*byte),
        _ => {
            let message = format!("{option} must be one ASCII character, and not a line end");
            Err(Fault::new(SqlState::INVALID_PARAMETER, message))
        }
    }
}
