//! A cursor over a statement's tokens, for the statements that are read without the parser.

use oubliette_protocol::{Failure, Result};
use sqlparser::ast::Ident;
use sqlparser::tokenizer::{Location, Token, TokenWithSpan};

use crate::Text;
use crate::grammar::{Category, check_tokens};
use crate::names::{fold, located};
use crate::parse::syntax_error;
use crate::tokens::tokenize;

/// The tokens that are yet to be read, other than blanks and comments.
///
/// A *phrase* is keywords and signs, with a space between each two.
pub struct Words {
    rest: std::vec::IntoIter<TokenWithSpan>,
    end: Location,
    strictness: Strictness,
}

/// Whether to refuse what only PostgreSQL cannot read, such as a reserved word for a name.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Strictness {
    Lenient,
    Strict,
}

impl Words {
    /// Fails if the text is over the limits, or cannot be cut into tokens.
    pub fn new<'a>(text: impl Into<Text<'a>>) -> Result<Self> {
        Self::with(text.into(), Strictness::Lenient)
    }

    pub(crate) fn with(text: Text<'_>, strictness: Strictness) -> Result<Self> {
        let mut tokens = tokenize(text)?;
        if strictness == Strictness::Strict {
            check_tokens(&tokens)?;
        }
        let end = tokens.last().map_or(Location::empty(), |last| last.span.end);
        while tokens.pop_if(|last| last.token == Token::SemiColon).is_some() {}
        Ok(Self { rest: tokens.into_iter(), end, strictness })
    }

    pub(crate) fn is_strict(&self) -> bool {
        self.strictness == Strictness::Strict
    }

    /// All the tokens that are left.
    pub fn rest(&self) -> impl Iterator<Item = &Token> {
        self.rest.as_slice().iter().map(|each| &each.token)
    }

    /// The next token.
    pub fn peek(&self) -> Option<&Token> {
        self.rest().next()
    }

    /// Takes the next token, whatever it is.
    pub fn token(&mut self) -> Option<Token> {
        self.rest.next().map(|next| next.token)
    }

    /// Whether `phrase` comes next.
    pub fn sees(&self, phrase: &str) -> bool {
        let mut rest = self.rest();
        phrase.split(' ').all(|word| rest.next().is_some_and(|token| spells(token, word)))
    }

    /// Takes `phrase` if it comes next.
    pub fn take(&mut self, phrase: &str) -> bool {
        self.sees(phrase) && phrase.split(' ').all(|_| self.rest.next().is_some())
    }

    /// Takes `phrase`, or fails.
    pub(crate) fn expect(&mut self, phrase: &str) -> Result<()> {
        if self.take(phrase) { Ok(()) } else { Err(self.expected(&phrase.to_uppercase())) }
    }

    /// Refuses the feature whose phrase comes next.
    pub(crate) fn refuse(&self, features: &[(&str, &str)]) -> Result<()> {
        match features.iter().find(|(phrase, _)| self.sees(phrase)) {
            Some((_, feature)) => Err(located(Failure::unsupported(feature), self.location())),
            None => Ok(()),
        }
    }

    /// Takes a name, in lower case unless it is quoted.
    pub fn name(&mut self) -> Result<String> {
        if self.is_strict() && !self.category().names_columns() {
            return Err(self.expected("a name").with_help("put a reserved word in double quotes"));
        }
        self.label()
    }

    /// What the next token may name, if it is a word.
    fn category(&self) -> Category {
        match self.peek() {
            Some(Token::Word(word)) if word.quote_style.is_none() => {
                Category::of(&word.value.to_ascii_lowercase())
            }
            _ => Category::Unreserved,
        }
    }

    /// Takes a name that may be a reserved word.
    pub(crate) fn label(&mut self) -> Result<String> {
        let [TokenWithSpan { token: Token::Word(word), span }, ..] = self.rest.as_slice() else {
            return Err(self.expected("a name"));
        };
        let ident = Ident { value: word.value.clone(), quote_style: word.quote_style, span: *span };
        self.rest.next();
        Ok(fold(&ident)?.into())
    }

    /// Takes the name of a table, after that of its schema if it has one.
    pub(crate) fn qualified_name(&mut self) -> Result<Vec<String>> {
        if self.rest().nth(1) != Some(&Token::Period) {
            return Ok(vec![self.name()?]);
        }
        let schema = self.name()?;
        self.take(".");
        Ok(vec![schema, self.label()?])
    }

    /// The same, as [`SearchPath::find`](crate::SearchPath::find) takes it.
    pub(crate) fn table(&mut self) -> Result<String> {
        self.qualified_name().map(|parts| parts.join("."))
    }

    /// Takes a string literal.
    pub(crate) fn string(&mut self) -> Result<String> {
        let text = self.peek().and_then(string).ok_or_else(|| self.expected("a string"))?.into();
        self.token();
        Ok(text)
    }

    /// Takes the value of a setting or an option: a string, a number or a word.
    pub(crate) fn value(&mut self) -> Result<String> {
        let sign = ["+", "-"].into_iter().find(|sign| self.take(sign));
        let is_reserved = self.category() == Category::Reserved
            && !["on", "true", "false"].iter().any(|word| self.sees(word));
        let value = match self.peek() {
            Some(Token::Number(digits, _)) => {
                let number = format!("{}{digits}", sign.filter(|it| *it == "-").unwrap_or(""));
                Some(number.parse::<i32>().map_or(number, |integer| integer.to_string()))
            }
            _ if sign.is_some() || is_reserved && self.is_strict() => None,
            Some(Token::Word(_)) => return self.label(),
            other => other.and_then(string).map(String::from),
        };
        let value = value.ok_or_else(|| self.expected("a value"))?;
        self.token();
        Ok(value)
    }

    /// Takes one or more of what `item` reads, with commas between them.
    pub(crate) fn list<T>(
        &mut self,
        mut item: impl FnMut(&mut Self) -> Result<T>,
    ) -> Result<Vec<T>> {
        let mut items = vec![item(self)?];
        while self.take(",") {
            items.push(item(self)?);
        }
        Ok(items)
    }

    /// Fails if any token is left.
    pub(crate) fn finish(&self) -> Result<()> {
        self.peek().map_or(Ok(()), |_| Err(self.expected("the end of the statement")))
    }

    /// The syntax error of not finding `what` next.
    pub(crate) fn expected(&self, what: &str) -> Failure {
        let found = self.peek().map_or("the end of the statement".into(), Token::to_string);
        syntax_error(&format!("expected {what}, found {found}"), self.location())
    }

    /// Where the next token starts.
    pub(crate) fn location(&self) -> Location {
        self.rest.as_slice().first().map_or(self.end, |first| first.span.start)
    }
}

/// Whether `token` is this keyword, without quotes, or this sign.
pub fn spells(token: &Token, word: &str) -> bool {
    match token {
        Token::Word(it) => it.quote_style.is_none() && it.value.eq_ignore_ascii_case(word),
        sign => !word.starts_with(char::is_alphabetic) && sign.to_string() == word,
    }
}

/// The value of a string literal.
pub fn string(token: &Token) -> Option<&str> {
    match token {
        Token::SingleQuotedString(text)
        | Token::EscapedStringLiteral(text)
        | Token::UnicodeStringLiteral(text) => Some(text),
        Token::DollarQuotedString(text) => Some(&text.value),
        _ => None,
    }
}

/// What `token` adds to the depth of parentheses.
pub fn nesting(token: &Token) -> i32 {
    i32::from(*token == Token::LParen) - i32::from(*token == Token::RParen)
}

/// `name` in double quotes.
pub fn identifier(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

/// `name` in double quotes, unless it has only lower-case letters, digits and underscores.
pub(crate) fn bare_or_quoted(name: &str) -> String {
    let is_plain = name.chars().all(|c| matches!(c, 'a'..='z' | '0'..='9' | '_'));
    if is_plain { name.into() } else { identifier(name) }
}
