//! Text to a syntax tree.

use oubliette_protocol::{Failure, Result, SqlState};
use sqlparser::ast;
use sqlparser::dialect::PostgreSqlDialect;
use sqlparser::keywords::Keyword;
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::{Location, Token, TokenWithSpan};

use crate::limits::{MAX_PARSED_DEPTH, stack_for};
use crate::names::place;
use crate::tokens::tokenize;
use crate::{Text, Words, control, spells};

/// What each of PostgreSQL's statements starts with. The parser also knows other databases' words.
const OPENERS: &str = "( ABORT ALTER ANALYSE ANALYZE BEGIN CALL CHECKPOINT CLOSE CLUSTER COMMENT \
    COMMIT COPY CREATE DEALLOCATE DECLARE DELETE DISCARD DO DROP END EXECUTE EXPLAIN FETCH GRANT \
    IMPORT INSERT LISTEN LOAD LOCK MERGE MOVE NOTIFY PREPARE REASSIGN REFRESH REINDEX RELEASE RESET \
    REVOKE ROLLBACK SAVEPOINT SECURITY SELECT SET SHOW START TABLE TRUNCATE UNLISTEN UPDATE VACUUM \
    VALUES WITH";
/// Those whose grammar the parser lacks, so that its errors say nothing about their syntax.
const UNPARSED_OPENERS: &str = "ANALYSE CHECKPOINT CLUSTER COMMENT DO IMPORT LOAD MOVE REASSIGN \
    REFRESH REINDEX SECURITY TABLE VACUUM";
/// The same for what follows `CREATE`, `ALTER` or `DROP`.
const UNPARSED_OBJECTS: &str = "ACCESS AGGREGATE CAST CONVERSION DATABASE DEFAULT DOMAIN EVENT \
    EXTENSION FOREIGN GROUP LANGUAGE LARGE OWNED PUBLICATION ROUTINE RULE SEQUENCE SERVER \
    STATISTICS SUBSCRIPTION SYSTEM TABLESPACE TEXT TRANSFORM";

impl Text<'_> {
    /// Fails on a syntax error, and on nothing else: names, types, limits and features that are
    /// not supported are left for [`plan`](crate::plan) to refuse.
    pub fn check_syntax(self) -> Result<()> {
        let text = self.past_explain();
        let (first, _) = text.first_word();
        if !is_among(first, OPENERS) {
            let message = format!("expected a statement, found {first}");
            return Err(syntax_error(&message, Location::new(text.line(), text.column())));
        }
        let checked = match control(text) {
            Ok(Some(_)) => Ok(()),
            Err(refused) if !is_syntax_error(&refused) => Ok(()),
            _ => with_statement(text, |statement| check_dialect(text, statement)),
        };
        checked.or_else(|failure| if is_syntax_error(&failure) { Err(failure) } else { Ok(()) })
    }

    /// The statement without any `EXPLAIN` and its options.
    fn past_explain(mut self) -> Self {
        loop {
            let (word, mut rest) = self.first_word();
            if !is_among(word, "EXPLAIN") {
                return self;
            }
            if let ("(", inside) = rest.first_word()
                && !is_among(inside.first_word().0, "( SELECT TABLE VALUES WITH")
            {
                while !["", ")"].contains(&rest.first_word().0) {
                    rest = rest.first_word().1;
                }
                rest = rest.first_word().1;
            }
            while is_among(rest.first_word().0, "ANALYSE ANALYZE VERBOSE") {
                rest = rest.first_word().1;
            }
            self = rest;
        }
    }
}

fn is_syntax_error(failure: &Failure) -> bool {
    failure.state == SqlState::SYNTAX_ERROR
}

fn is_among(word: &str, list: &str) -> bool {
    list.split(' ').any(|known| known.eq_ignore_ascii_case(word))
}

/// Refuses the forms of other databases that the parser lets through.
fn check_dialect(text: Text<'_>, statement: &ast::Statement) -> Result<()> {
    let mut words = Words::new(text)?;
    let start = words.place();
    let is_limited = match statement {
        ast::Statement::Delete(delete) => delete.limit.is_some() || !delete.order_by.is_empty(),
        ast::Statement::Update(update) => update.limit.is_some(),
        _ => false,
    };
    if is_limited {
        return Err(syntax_error("only a query takes ORDER BY or LIMIT", start));
    } else if words.take("insert") {
        words.expect("into")?;
    } else if words.take("delete") {
        words.expect("from")?;
    }
    let mut unmet_joins = 0_i64;
    for (before, token) in words.rest().zip(words.rest().skip(1)) {
        let Token::Word(word) = token else { continue };
        match word.keyword {
            _ if word.quote_style == Some('`') => {
                return Err(syntax_error("a name is quoted with double quotes", start));
            }
            Keyword::JOIN if *before != Token::Period && !spells(before, "as") => unmet_joins += 1,
            Keyword::ON | Keyword::USING | Keyword::CROSS | Keyword::NATURAL => unmet_joins -= 1,
            _ => {}
        }
    }
    if unmet_joins > 0 { Err(syntax_error("JOIN needs ON or USING", start)) } else { Ok(()) }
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
    let other_kind = other_kind(&tokens);
    if let Some(kind) = other_kind.as_ref().filter(|_| is_unparsed(&tokens)) {
        return Err(Failure::unsupported(kind));
    }
    let mut parser = Parser::new(&PostgreSqlDialect {})
        .with_recursion_limit(MAX_PARSED_DEPTH)
        .with_tokens_with_locations(tokens);
    let statement = parser.parse_statement().map_err(|error| match error {
        ParserError::RecursionLimitExceeded => Failure::too_complex(),
        ParserError::ParserError(message) | ParserError::TokenizerError(message) => {
            let (message, at) = split_location(&message).unwrap_or((&message, end));
            syntax_error(message, at)
        }
    })?;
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
    place(Failure::new(SqlState::SYNTAX_ERROR, format!("syntax error: {message:.200}")), at)
}
