//! A cursor over a statement's tokens, for the statements that are read without the parser.

use oubliette_protocol::{Failure, Result};
use sqlparser::ast::Ident;
use sqlparser::tokenizer::{Location, Token, TokenWithSpan};

use crate::Text;
use crate::names::{fold, place};
use crate::parse::syntax_error;
use crate::tokens::tokenize;

/// The tokens that are yet to be read, other than blanks and comments.
///
/// A *phrase* is keywords and signs, with a space between each two.
pub struct Words {
    rest: std::vec::IntoIter<TokenWithSpan>,
    end: Location,
}

impl Words {
    /// Fails if the text is over the limits, or cannot be cut into tokens.
    pub fn new<'a>(text: impl Into<Text<'a>>) -> Result<Self> {
        let mut tokens = tokenize(text.into())?;
        let end = tokens.last().map_or(Location::empty(), |last| last.span.end);
        while tokens.pop_if(|last| last.token == Token::SemiColon).is_some() {}
        Ok(Self { rest: tokens.into_iter(), end })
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
    pub fn expect(&mut self, phrase: &str) -> Result<()> {
        if self.take(phrase) { Ok(()) } else { Err(self.expected(&phrase.to_uppercase())) }
    }

    /// Refuses the feature whose phrase comes next.
    pub(crate) fn refuse(&self, features: &[(&str, &str)]) -> Result<()> {
        match features.iter().find(|(phrase, _)| self.sees(phrase)) {
            Some((_, feature)) => Err(place(Failure::unsupported(feature), self.place())),
            None => Ok(()),
        }
    }

    /// Takes a name, in lower case unless it is quoted.
    pub fn name(&mut self) -> Result<String> {
        let [TokenWithSpan { token: Token::Word(word), span }, ..] = self.rest.as_slice() else {
            return Err(self.expected("a name"));
        };
        let ident = Ident { value: word.value.clone(), quote_style: word.quote_style, span: *span };
        self.rest.next();
        Ok(fold(&ident)?.into())
    }

    /// Takes one or more of what `item` reads, with commas between them.
    pub fn list<T>(&mut self, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut items = vec![item(self)?];
        while self.take(",") {
            items.push(item(self)?);
        }
        Ok(items)
    }

    /// Fails if any token is left.
    pub fn finish(&self) -> Result<()> {
        self.peek().map_or(Ok(()), |_| Err(self.expected("the end of the statement")))
    }

    /// The syntax error of not finding `what` next.
    pub fn expected(&self, what: &str) -> Failure {
        let found = self.peek().map_or("the end of the statement".into(), Token::to_string);
        syntax_error(&format!("expected {what}, found {found}"), self.place())
    }

    /// Where the next token starts.
    pub fn place(&self) -> Location {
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
