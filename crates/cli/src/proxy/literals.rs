//! Strings, numbers and names, read from a statement's tokens and written into SQL.

use oubliette_protocol::Result;
use oubliette_sql::Words;
use sqlparser::tokenizer::Token;

/// Takes a string, a number or a name.
pub fn value(words: &mut Words) -> Result<String> {
    let sign = if words.take("-") { "-" } else { "" };
    let value = match words.peek() {
        Some(Token::Word(_)) => return words.name(),
        Some(Token::Number(digits, _)) => Some(digits.as_str()),
        other => other.and_then(string),
    };
    let value = format!("{sign}{}", value.ok_or_else(|| words.expected("a value"))?);
    words.token();
    Ok(value)
}

/// The value of a string literal.
pub fn string(token: &Token) -> Option<&str> {
    match token {
        Token::SingleQuotedString(text) | Token::EscapedStringLiteral(text) => Some(text),
        Token::DollarQuotedString(text) => Some(&text.value),
        _ => None,
    }
}

/// `text` as a string literal.
pub fn literal(text: &str) -> String {
    format!("'{}'", text.replace('\'', "''"))
}

/// `name` in double quotes.
pub fn identifier(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}
