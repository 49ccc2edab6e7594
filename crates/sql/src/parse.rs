//! Text to a syntax tree.

use oubliette_protocol::{Failure, Result, SqlState};
use sqlparser::ast;
use sqlparser::dialect::PostgreSqlDialect;
use sqlparser::keywords::Keyword;
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::{Location, Token, TokenWithSpan};

use crate::Text;
use crate::limits::{MAX_PARSED_DEPTH, stack_for};
use crate::names::located;
use crate::tokens::tokenize;

/// The statements whose grammar the parser lacks, so that its errors say nothing about their syntax.
const UNPARSED_OPENERS: &str = "ANALYSE CHECKPOINT CLUSTER COMMENT DO IMPORT LOAD MOVE REASSIGN \
    REFRESH REINDEX SECURITY TABLE VACUUM";
/// The same for what follows `CREATE`, `ALTER` or `DROP`.
const UNPARSED_OBJECTS: &str = "ACCESS AGGREGATE CAST CONVERSION DATABASE DEFAULT DOMAIN EVENT \
    EXTENSION FOREIGN GROUP LANGUAGE LARGE OWNED PUBLICATION ROUTINE RULE SEQUENCE SERVER \
    STATISTICS SUBSCRIPTION SYSTEM TABLESPACE TEXT TRANSFORM";

pub(crate) fn is_among(word: &str, list: &str) -> bool {
    list.split(' ').any(|known| known.eq_ignore_ascii_case(word))
}

/// Parses one statement, and lends its tree to `then` on a stack that is deep enough for it.
pub(crate) fn with_statement<T>(
    text: Text<'_>,
    then: impl FnOnce(&ast::Statement) -> Result<T>,
) -> Result<T> {
    let tokens = tokenize(text)?;
    let stack = stack_for(&tokens)?;
    stacker::maybe_grow(stack, stack, || then(&parse(tokens)?))
}

fn parse(mut tokens: Vec<TokenWithSpan>) -> Result<ast::Statement> {
    while tokens.pop_if(|last| last.token == Token::SemiColon).is_some() {}
    let Some(end) = tokens.last().map(|last| last.span.end) else {
        return Err(Failure::new(SqlState::SYNTAX_ERROR, "there is no statement"));
    };
    crate::derive::type_column_names(&mut tokens);
    simplify_locks(&mut tokens);
    let other_kind = other_kind(&tokens);
    if let Some(kind) = other_kind.as_ref().filter(|_| is_unparsed(&tokens)) {
        return Err(Failure::unsupported(kind));
    }
    let mut parser = Parser::new(&PostgreSqlDialect {})
        .with_recursion_limit(MAX_PARSED_DEPTH)
        .with_tokens_with_locations(tokens);
    let statement = parser.parse_statement().map_err(|error| parser_error(error, end))?;
    let next = parser.peek_token_ref();
    match (&next.token, other_kind) {
        (Token::EOF, None) => Ok(statement),
        (Token::EOF, Some(kind)) => Err(Failure::unsupported(kind)),
        (Token::SemiColon, _) => Err(syntax_error("expected only one statement", next.span.start)),
        (found, _) => {
            let message = format!("expected the end of the statement, found {found}");
            Err(syntax_error(&message, next.span.start))
        }
    }
}

/// Every lock holds the whole store, so this drops what the parser cannot read of a locking clause:
/// `NO KEY`, `KEY`, and all tables but the first.
fn simplify_locks(tokens: &mut Vec<TokenWithSpan>) {
    let mut at = 0;
    while at < tokens.len() {
        let sees = |tokens: &[TokenWithSpan], at: usize, phrase: &str| {
            let mut words = (at..).zip(phrase.split(' '));
            words.all(|(at, word)| tokens.get(at).is_some_and(|it| crate::spells(&it.token, word)))
        };
        if sees(tokens, at, "FOR") {
            let clauses = ["KEY SHARE", "NO KEY UPDATE"];
            let extra =
                clauses.iter().position(|it| sees(tokens, at + 1, it)).map_or(0, |it| it + 1);
            tokens.drain(at + 1..at + 1 + extra);
            if ["UPDATE OF", "SHARE OF"].iter().any(|it| sees(tokens, at + 1, it)) {
                let more = (at + 4..tokens.len().saturating_sub(1)).step_by(2);
                let more = more.take_while(|at| sees(tokens, *at, ",")).count();
                tokens.drain((at + 4).min(tokens.len())..(at + 4 + 2 * more).min(tokens.len()));
            }
        }
        at += 1;
    }
}

/// The failure for an error of the parser, in a statement that ends at `end`.
pub(crate) fn parser_error(error: ParserError, end: Location) -> Failure {
    match error {
        ParserError::RecursionLimitExceeded => Failure::too_complex(),
        ParserError::ParserError(message) | ParserError::TokenizerError(message) => {
            let (message, at) = split_location(&message).unwrap_or((&message, end));
            syntax_error(message, at)
        }
    }
}

fn is_unparsed(tokens: &[TokenWithSpan]) -> bool {
    let is = |at: usize, list| match tokens.get(at).map(|token| &token.token) {
        Some(Token::Word(word)) => word.quote_style.is_none() && is_among(&word.value, list),
        _ => false,
    };
    is(0, UNPARSED_OPENERS) || is(0, "CREATE ALTER DROP") && is(1, UNPARSED_OBJECTS)
}

/// Names a statement by its opening keywords, unless it may be of a kind that can be planned.
fn other_kind(tokens: &[TokenWithSpan]) -> Option<String> {
    use Keyword::{ALTER, CREATE, DELETE, DROP, INDEX, INSERT, NoKeyword, OR, SELECT, TABLE};
    use Keyword::{UNIQUE, UPDATE, VALUES, WITH};
    let keyword = |at: usize| match tokens.get(at).map(|token| &token.token) {
        Some(Token::Word(word)) => Some(word.keyword),
        _ => None,
    };
    let words = match (keyword(0)?, keyword(1).unwrap_or(NoKeyword)) {
        (SELECT | VALUES | WITH | INSERT | UPDATE | DELETE, _)
        | (CREATE | DROP, TABLE | INDEX)
        | (CREATE, UNIQUE)
        | (ALTER, TABLE) => return None,
        (CREATE, Keyword::TEMP | Keyword::TEMPORARY | Keyword::UNLOGGED | Keyword::LOCAL) => {
            return None;
        }
        (CREATE, OR) => 4,
        (CREATE, _) if matches!(keyword(2), Some(TABLE | INDEX | Keyword::VIEW)) => 3,
        (CREATE | DROP | ALTER, _) => 2,
        _ => 1,
    };
    let words: Vec<_> = tokens.iter().take(words).map(|token| token.token.to_string()).collect();
    Some(words.join(" ").to_uppercase())
}

/// The parser gives the place of an error only at the end of its message.
fn split_location(message: &str) -> Option<(&str, Location)> {
    let (message, at) = message.rsplit_once(" at Line: ")?;
    let (line, column) = at.split_once(", Column: ")?;
    Some((message, Location::new(line.parse().ok()?, column.parse().ok()?)))
}

pub(crate) fn syntax_error(message: &str, at: Location) -> Failure {
    let message = message
        .replacen("Expected:", "expected", 1)
        .replacen("found: EOF", "found the end of the statement", 1)
        .replacen("found:", "found", 1)
        .replacen("Unterminated", "unterminated", 1);
    located(Failure::new(SqlState::SYNTAX_ERROR, format!("syntax error: {message:.200}")), at)
}
