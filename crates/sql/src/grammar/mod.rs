//! Whether PostgreSQL's parser would accept a statement.
//!
//! PostgreSQL runs none of a message that has a syntax error anywhere. Our parser cannot say where
//! those are: it also reads other dialects, and takes almost any word for a name. So this check
//! fails closed. It passes only what is in a listed part of PostgreSQL's grammar.

mod keywords;
mod lexemes;
mod rules;

use oubliette_protocol::{Failure, Result};
use peg::error::ParseError;
use sqlparser::tokenizer::{Location, TokenWithSpan};

pub(crate) use self::keywords::Category;
pub use self::keywords::{keywords, quote_ident};
use self::lexemes::{Lexeme, Lexemes};
use crate::parse::{syntax_error, with_statement};
use crate::reader::Reader;
use crate::tokens::tokenize;
use crate::words::Strictness::Strict;
use crate::{ClientStatement, Control, CopyDirection, Text, Words, control, copy, spells};

/// What each of PostgreSQL's statements starts with. The parser also knows other databases' words.
const OPENERS: &str = "( ABORT ALTER ANALYSE ANALYZE BEGIN CALL CHECKPOINT CLOSE CLUSTER COMMENT \
    COMMIT COPY CREATE DEALLOCATE DECLARE DELETE DISCARD DO DROP END EXECUTE EXPLAIN FETCH GRANT \
    IMPORT INSERT LISTEN LOAD LOCK MERGE MOVE NOTIFY PREPARE REASSIGN REFRESH REINDEX RELEASE RESET \
    REVOKE ROLLBACK SAVEPOINT SECURITY SELECT SET SHOW START TABLE TRUNCATE UNLISTEN UPDATE VACUUM \
    VALUES WITH";

const MOST_CASES: usize = 2_000;
const STACK_PER_CASE: usize = 16 << 10;
const STACK_OF_RULES: usize = 4 << 20;

impl Text<'_> {
    /// Passes only a statement that PostgreSQL 15 parses, or that would be one if the names of the
    /// store's settings were not reserved. Names and types are left for [`plan`](crate::plan).
    ///
    /// # Errors
    /// Fails on a syntax error, and on a kind of statement or a clause that is not supported.
    pub fn check_grammar(self) -> Result<()> {
        if let Some(at) = self.foreign_space() {
            return Err(syntax_error("this is not an ordinary space", at));
        } else if let Some(copy) = copy::read(self, Strict)? {
            let CopyDirection::Out(query) = &copy.direction else { return Ok(()) };
            return check(query.into(), rules::query_alone);
        }
        match control::client::read(self, Strict)? {
            Some(ClientStatement::Declare { query, .. }) => {
                return check((&query).into(), rules::query_alone);
            }
            Some(ClientStatement::Prepare { statement, .. }) => {
                return check((&statement).into(), rules::plannable);
            }
            Some(_) => return Ok(()),
            None => {}
        }
        match control::read(self, Strict)? {
            Some(Control::Explain(statement)) => check(statement, rules::plannable),
            Some(_) => Ok(()),
            None => check(self, rules::statement),
        }
    }
}

fn check(text: Text<'_>, rule: fn(&Lexemes) -> Result<(), ParseError<usize>>) -> Result<()> {
    let (first, _) = text.first_word();
    if !crate::parse::is_among(first, OPENERS) {
        let message = format!("expected a statement, found {first}");
        return Err(syntax_error(&message, Location::new(text.line(), text.column())));
    }
    let follows_rules = || {
        let tokens = tokenize(text)?;
        let lexemes = Lexemes(tokens.iter().map(|each| Lexeme::of(&each.token)).collect());
        rule(&lexemes).map_err(|error| unexpected(&tokens, error.location))
    };
    if crate::command::command(text)?.is_none() {
        // The parser bounds the depth, and names the kinds of statement that are not supported.
        return with_statement(text, |_| follows_rules());
    }
    // The reader bounds every depth but that of `CASE`, whose end only parsing finds for sure.
    let cases = Words::new(text)?.rest().filter(|token| spells(token, "case")).count();
    if cases > MOST_CASES {
        return Err(Failure::too_complex());
    }
    let stack = cases * STACK_PER_CASE + STACK_OF_RULES;
    Reader::over(text, |_| stacker::maybe_grow(stack, stack, follows_rules))
}

/// Fails on a token that PostgreSQL would not read as one.
pub(crate) fn check_tokens(tokens: &[TokenWithSpan]) -> Result<()> {
    let is_foreign = |each: &TokenWithSpan| matches!(Lexeme::of(&each.token), Lexeme::Foreign);
    tokens.iter().position(is_foreign).map_or(Ok(()), |at| Err(unexpected(tokens, at)))
}

fn unexpected(tokens: &[TokenWithSpan], at: usize) -> Failure {
    let (found, place) = match tokens.get(at) {
        Some(next) => (next.token.to_string(), next.span.start),
        None => {
            let end = tokens.last().map_or(Location::empty(), |last| last.span.end);
            ("the end of the statement".into(), end)
        }
    };
    syntax_error(&format!("{found:.64} is out of place, or is not supported there"), place)
}
