//! Text to tokens, mended where the tokenizer and parser read them otherwise than PostgreSQL.

use oubliette_protocol::{Failure, Result};
use sqlparser::dialect::PostgreSqlDialect;
use sqlparser::keywords::Keyword;
use sqlparser::tokenizer::{Location, Span, Token, TokenWithSpan, Tokenizer, Word};

use crate::limits::check_length;
use crate::names::located;
use crate::parse::syntax_error;
use crate::{Text, spells};

/// The tokens other than blanks and comments, placed within the whole script.
pub(crate) fn tokenize(text: Text<'_>) -> Result<Vec<TokenWithSpan>> {
    check_length(text)?;
    let shift = |at: Location| Location {
        line: at.line + text.line() - 1,
        column: if at.line == 1 { at.column + text.column() - 1 } else { at.column },
    };
    let mut raw = Vec::with_capacity(32);
    Tokenizer::new(&PostgreSqlDialect {}, text.as_str())
        .tokenize_with_location_into_buf(&mut raw)
        .map_err(|error| syntax_error(&error.message, shift(error.location)))?;

    let mut tokens = Vec::with_capacity(raw.len());
    let mut rest =
        raw.into_iter().filter(|raw| !matches!(raw.token, Token::Whitespace(_))).peekable();
    while let Some(TokenWithSpan { token, span }) = rest.next() {
        let span = Span::new(shift(span.start), shift(span.end));
        match token {
            Token::Word(word) => {
                if matches!(word.keyword, Keyword::ANY | Keyword::ALL) {
                    unwrap_equals(&mut tokens);
                }
                push_word(word, span, rest.peek().map(|next| &next.token), &mut tokens)?
            }
            Token::CustomBinaryOperator(symbol) => push_operator(symbol, span, &mut tokens),
            token => tokens.push(TokenWithSpan { token, span }),
        }
    }
    Ok(tokens)
}

fn push_word(
    mut word: Word,
    span: Span,
    next: Option<&Token>,
    tokens: &mut Vec<TokenWithSpan>,
) -> Result<()> {
    let is_label = match tokens.last() {
        Some(TokenWithSpan { token: Token::Number(..), span: before })
            if before.end == span.start && word.quote_style.is_none() =>
        {
            return Err(syntax_error("letters follow a number", span.start));
        }
        Some(TokenWithSpan { token: Token::Word(before), .. }) => before.keyword == Keyword::AS,
        before => before.is_some_and(|before| before.token == Token::Period),
    };
    // The parser would take `x ISNULL` for `x AS isnull`.
    if !is_label && word.quote_style.is_none() && word.value.eq_ignore_ascii_case("isnull") {
        tokens
            .extend(["IS", "NULL"].map(|word| TokenWithSpan::new(Token::make_keyword(word), span)));
        return Ok(());
    }
    // The parser knows neither word, and would take it for a column or a function.
    let is_between = |before: &TokenWithSpan| matches!(&before.token, Token::Word(it) if it.keyword == Keyword::BETWEEN);
    if word.quote_style.is_none() && tokens.last().is_some_and(is_between) {
        if word.value.eq_ignore_ascii_case("symmetric") {
            let failure = Failure::unsupported("BETWEEN SYMMETRIC")
                .with_help("write BETWEEN LEAST(a, b) AND GREATEST(a, b)");
            return Err(located(failure, span.start));
        }
        let is_repeated = next.is_some_and(|next| spells(next, "asymmetric"));
        if word.value.eq_ignore_ascii_case("asymmetric") && !is_repeated {
            return Ok(());
        }
    }
    // These two may name a column.
    let starts_interval = matches!(next, Some(Token::SingleQuotedString(_) | Token::LParen))
        || tokens.last().is_some_and(|before| before.token == Token::DoubleColon);
    if word.keyword == Keyword::TOP || (word.keyword == Keyword::INTERVAL && !starts_interval) {
        word.keyword = Keyword::NoKeyword;
    }
    tokens.push(TokenWithSpan::new(Token::Word(word), span));
    Ok(())
}

/// `pg_dump -t` writes `OPERATOR(pg_catalog.=) ANY`, of which the parser knows only the plain form.
fn unwrap_equals(tokens: &mut Vec<TokenWithSpan>) {
    const SPELLING: [&str; 6] = ["OPERATOR", "(", "pg_catalog", ".", "=", ")"];
    if let Some(last) = tokens.last_chunk::<6>()
        && last.iter().zip(SPELLING).all(|(found, word)| spells(&found.token, word))
    {
        let equals = last[4].clone();
        tokens.splice(tokens.len() - SPELLING.len().., [equals]);
    }
}

/// Splits the sign off a comparison, as in `x>-1`.
fn push_operator(symbol: String, span: Span, tokens: &mut Vec<TokenWithSpan>) {
    let sign = if symbol.ends_with('-') { Token::Minus } else { Token::Plus };
    let comparison = match symbol.strip_suffix(['+', '-']) {
        Some(">") => Token::Gt,
        Some(">=") => Token::GtEq,
        Some("<>") => Token::Neq,
        _ => return tokens.push(TokenWithSpan::new(Token::CustomBinaryOperator(symbol), span)),
    };
    tokens.extend([comparison, sign].map(|token| TokenWithSpan { token, span }));
}
