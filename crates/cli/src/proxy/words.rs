//! A statement's tokens, for the statements that the proxy answers itself.

use oubliette_protocol::{SqlState, quote};
use sqlparser::dialect::PostgreSqlDialect;
use sqlparser::tokenizer::{Location, Token, TokenWithSpan, Tokenizer};

use super::fault::{Fault, Result};

/// Stands for all the text from where it cannot be cut into tokens.
const UNREADABLE: Token = Token::Char(char::REPLACEMENT_CHARACTER);

/// A cursor over the tokens other than blanks and comments.
pub struct Words<'a> {
    text: &'a str,
    tokens: Vec<TokenWithSpan>,
    at: usize,
}

impl<'a> Words<'a> {
    pub fn new(text: &'a str) -> Self {
        let mut tokens = Vec::new();
        let mut tokenizer = Tokenizer::new(&PostgreSqlDialect {}, text);
        if tokenizer.tokenize_with_location_into_buf(&mut tokens).is_err() {
            tokens.push(TokenWithSpan::wrap(UNREADABLE));
        }
        tokens.retain(|each| !matches!(each.token, Token::Whitespace(_)));
        Self { text, tokens, at: 0 }
    }

    pub fn rest(&self) -> impl Iterator<Item = &Token> {
        self.tokens.iter().skip(self.at).map(|each| &each.token)
    }

    pub fn peek(&self) -> Option<&Token> {
        self.tokens.get(self.at).map(|each| &each.token)
    }

    pub fn take(&mut self) -> Option<Token> {
        let token = self.peek()?.clone();
        self.at += 1;
        Some(token)
    }

    /// Whether these keywords and signs, which spaces separate, come next.
    pub fn sees(&self, expected: &str) -> bool {
        let mut rest = self.rest();
        expected.split(' ').all(|word| rest.next().is_some_and(|token| is(token, word)))
    }

    /// Moves past `expected` if it [`sees`](Self::sees) that.
    pub fn eat(&mut self, expected: &str) -> bool {
        let found = self.sees(expected);
        self.at += if found { expected.split(' ').count() } else { 0 };
        found
    }

    pub fn expect(&mut self, expected: &str) -> Result<()> {
        if self.eat(expected) { Ok(()) } else { Err(self.expected(&expected.to_uppercase())) }
    }

    /// A name, folded to lower case unless it is quoted.
    pub fn name(&mut self) -> Result<String> {
        let name = match self.peek() {
            Some(Token::Word(word)) if word.quote_style.is_some() => word.value.clone(),
            Some(Token::Word(word)) => word.value.to_ascii_lowercase(),
            _ => return Err(self.expected("a name")),
        };
        self.at += 1;
        Ok(name)
    }

    /// A string, a number or a name.
    pub fn value(&mut self) -> Result<String> {
        let sign = if self.eat("-") { "-" } else { "" };
        let value = match self.peek() {
            Some(Token::Word(_)) => return self.name(),
            Some(Token::Number(digits, _)) => Some(digits.as_str()),
            other => other.and_then(string),
        };
        let value = format!("{sign}{}", value.ok_or_else(|| self.expected("a value"))?);
        self.at += 1;
        Ok(value)
    }

    /// One or more of what `item` reads, with commas between them.
    pub fn list(&mut self, item: fn(&mut Self) -> Result<String>) -> Result<Vec<String>> {
        let mut items = vec![item(self)?];
        while self.eat(",") {
            items.push(item(self)?);
        }
        Ok(items)
    }

    /// Moves past the next `(` and its partner, and gives the text between them.
    pub fn parenthesised(&mut self) -> Result<&'a str> {
        self.expect("(")?;
        let (first, mut depth) = (self.at, 1);
        while depth > 0 {
            depth += nesting(&self.take().ok_or_else(|| self.expected(")"))?);
        }
        let [start, end] = [first, self.at - 1].map(|at| self.offset(self.tokens[at].span.start));
        Ok(self.text.get(start..end).unwrap_or_default())
    }

    fn offset(&self, Location { line, column }: Location) -> usize {
        let lines = self.text.split_inclusive('\n').take(line.saturating_sub(1) as usize);
        let start = lines.map(str::len).sum();
        let before = self.text[start..].chars().take(column.saturating_sub(1) as usize);
        start + before.map(char::len_utf8).sum::<usize>()
    }

    pub fn finish(&self) -> Result<()> {
        self.peek().map_or(Ok(()), |_| Err(self.expected("the end of the statement")))
    }

    pub fn expected(&self, what: &str) -> Fault {
        let found = self.peek().map_or("nothing".into(), |token| quote(&token.to_string()));
        Fault::new(SqlState::SYNTAX_ERROR, format!("syntax error: expected {what}, found {found}"))
    }
}

/// Whether `token` is this keyword or sign.
pub fn is(token: &Token, expected: &str) -> bool {
    match token {
        Token::Word(word) => {
            word.quote_style.is_none() && word.value.eq_ignore_ascii_case(expected)
        }
        sign => !expected.starts_with(char::is_alphabetic) && sign.to_string() == expected,
    }
}

/// What `token` adds to the depth of parentheses.
pub fn nesting(token: &Token) -> i32 {
    i32::from(*token == Token::LParen) - i32::from(*token == Token::RParen)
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
