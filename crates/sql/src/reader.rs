//! The parser a piece at a time, for the statements that it lacks and the texts that the store keeps.

use std::fmt::Display;

use oubliette_protocol::{Failure, Result};
use sqlparser::ast::{self, Ident, ObjectName};
use sqlparser::dialect::PostgreSqlDialect;
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::{Location, Token};

use crate::limits::{MAX_PARSED_DEPTH, stack_for};
use crate::names::unsupported;
use crate::parse::{parser_error, syntax_error};
use crate::tokens::tokenize;
use crate::{Text, spells};

/// The tokens that are yet to be read. A *phrase* is keywords and signs, with a space between each two.
pub(crate) struct Reader {
    parser: Parser<'static>,
    end: Location,
}

impl Reader {
    /// Lends the tokens of `text` to `then`, on a stack that is deep enough for their tree.
    pub(crate) fn over<T>(text: Text<'_>, then: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let mut tokens = tokenize(text)?;
        let stack = stack_for(&tokens)?;
        while tokens.pop_if(|last| last.token == Token::SemiColon).is_some() {}
        let end = tokens.last().map_or(Location::empty(), |last| last.span.end);
        let parser = Parser::new(&PostgreSqlDialect {}).with_recursion_limit(MAX_PARSED_DEPTH);
        let mut reader = Self { parser: parser.with_tokens_with_locations(tokens), end };
        stacker::maybe_grow(stack, stack, || then(&mut reader))
    }

    /// Whether `phrase` comes next.
    pub(crate) fn sees(&self, phrase: &str) -> bool {
        let mut words = phrase.split(' ').enumerate();
        words.all(|(at, word)| spells(&self.parser.peek_nth_token_ref(at).token, word))
    }

    /// Takes `phrase` if it comes next.
    pub(crate) fn take(&mut self, phrase: &str) -> bool {
        let is_next = self.sees(phrase);
        phrase.split(' ').filter(|_| is_next).for_each(|_| self.parser.advance_token());
        is_next
    }

    pub(crate) fn expect(&mut self, phrase: &str) -> Result<()> {
        if self.take(phrase) { Ok(()) } else { Err(self.expected(phrase)) }
    }

    pub(crate) fn is_at_end(&self) -> bool {
        self.parser.peek_token_ref().token == Token::EOF
    }

    pub(crate) fn finish(&self) -> Result<()> {
        if self.is_at_end() { Ok(()) } else { Err(self.expected("the end of the statement")) }
    }

    /// Takes all that is left.
    pub(crate) fn skip(&mut self) -> Result<()> {
        while !self.is_at_end() {
            self.parser.advance_token();
        }
        Ok(())
    }

    /// The syntax error of not finding `what` next.
    pub(crate) fn expected(&self, what: &str) -> Failure {
        let next = self.parser.peek_token_ref();
        let at = if self.is_at_end() { self.end } else { next.span.start };
        syntax_error(&format!("expected {what}, found: {}", next.token), at)
    }

    /// Refuses what comes next, as a form of `what`.
    pub(crate) fn unsupported(&self, what: &str) -> Failure {
        let next = (0..3).map(|at| &self.parser.peek_nth_token_ref(at).token);
        let words = Vec::from_iter(next.filter(|it| **it != Token::EOF).map(Token::to_string));
        if words.is_empty() { self.expected("more") } else { unsupported(what, &words.join(" ")) }
    }

    /// Takes what the parser makes of the next tokens.
    pub(crate) fn read<T>(
        &mut self,
        part: impl FnOnce(&mut Parser<'static>) -> Result<T, ParserError>,
    ) -> Result<T> {
        part(&mut self.parser).map_err(|error| parser_error(error, self.end))
    }

    pub(crate) fn ident(&mut self) -> Result<Ident> {
        self.read(Parser::parse_identifier)
    }

    pub(crate) fn name(&mut self) -> Result<ObjectName> {
        self.read(|parser| parser.parse_object_name(false))
    }

    pub(crate) fn expr(&mut self) -> Result<ast::Expr> {
        self.read(Parser::parse_expr)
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

    /// Takes `CASCADE` or `RESTRICT` if either comes next, and tells whether it was the first.
    pub(crate) fn cascades(&mut self) -> bool {
        !self.take("RESTRICT") && self.take("CASCADE")
    }

    /// Fails if the rest has a parameter, or unless that `may_query`, a subquery. A text that is kept
    /// is later planned for other users, whose rights it must not use.
    pub(crate) fn check_kept(&self, what: &str, may_query: bool) -> Result<()> {
        let rest = (0..).map(|at| self.parser.token_at(self.parser.index() + at));
        for token in rest.map(|next| &next.token).take_while(|it| **it != Token::EOF) {
            if matches!(token, Token::Placeholder(_)) {
                return Err(Failure::unsupported(format!("a parameter in {what}")));
            } else if !may_query && ["SELECT", "VALUES", "TABLE"].iter().any(|it| spells(token, it))
            {
                return Err(Failure::unsupported(format!("a subquery in {what}")));
            }
        }
        Ok(())
    }
}

/// The text under which `syntax` is kept. Fails unless `read` gets the same back from it.
pub(crate) fn kept<T: Display + PartialEq>(
    syntax: &T,
    read: impl FnOnce(&mut Reader) -> Result<T>,
) -> Result<String> {
    let text = syntax.to_string();
    match Reader::over(text.as_str().into(), |reader| {
        Ok(read(reader)? == *syntax && reader.is_at_end())
    }) {
        Ok(true) if !text.contains('\0') => Ok(text),
        _ => Err(unsupported("keeping the text", &text).with_help("write its strings as $$text$$")),
    }
}

/// Lends `then` the expression that was [`kept`] as `text`, in a clause of this name.
pub(crate) fn with_kept<T>(
    text: &str,
    clause: &str,
    then: impl FnOnce(&ast::Expr) -> Result<T>,
) -> Result<T> {
    if text.is_empty() {
        return Err(Failure::denied("permission denied: this needs a privilege on the table"));
    }
    Reader::over(text.into(), |reader| {
        reader.check_kept(clause, false)?;
        then(&reader.expr()?)
    })
}
