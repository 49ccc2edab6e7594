//! What the tokenizer and the parser may be given, and the stack that they then need.

use oubliette_protocol::limits::MAX_DEPTH;
use oubliette_protocol::{Failure, Result, SqlState};
use sqlparser::keywords::Keyword;
use sqlparser::tokenizer::{Token, TokenWithSpan};

use crate::Text;

/// The most bytes in the text of a statement.
pub const MAX_STATEMENT_BYTES: usize = 32 << 20;
/// The most tokens, blanks included. Each takes some hundreds of bytes by the time it is parsed.
const MAX_TOKENS: usize = 1 << 20;
/// The rows of an `INSERT` are no parts of its plan, so it can be that much longer.
const MAX_INSERT_TOKENS: usize = 4 * MAX_TOKENS;
/// The most joins and subqueries in a statement.
pub(crate) const MAX_STEPS: usize = 256;
/// A few levels more than can be planned, for the statement and the query around an expression.
pub(crate) const MAX_PARSED_DEPTH: usize = MAX_DEPTH + 8;

/// The stack for planning a tree of [`MAX_DEPTH`] levels, in an unoptimised build.
const BASE_STACK: usize = 1 << 20;
/// The parser reads `a + b + c + ...` in a loop, into a tree as deep as the chain is long, and
/// dropping that tree recurses. Each link takes at least one operator or keyword.
const STACK_PER_LINK: usize = 256;
const MAX_LINKS: usize = 1 << 20;
/// Parts of a definition are also copied and compared, which takes far more for each link.
const STACK_PER_COPIED_LINK: usize = 16 << 10;
const MAX_COPIED_LINKS: usize = 1 << 15;
/// In places the parser recurses, or prints by recursion, with no look at the depth or the stack:
/// into some parentheses, and along joins, pivots and the brackets of an array's type. So many
/// levels of that fit the margin that it keeps elsewhere.
const FREE_LEVELS: usize = 4;
/// The stack for as many levels as there may be, on top of the deepest tree.
const DEEP_STACK: usize = 32 << 20;

/// Refuses a statement that is too long to be cut into tokens.
pub(crate) fn check_length(text: Text<'_>) -> Result<()> {
    let bytes = text.as_str().len();
    if bytes <= MAX_TOKENS {
        return Ok(());
    }
    let inserts = text.first_word().0.eq_ignore_ascii_case("INSERT");
    let most = if inserts { MAX_INSERT_TOKENS } else { MAX_TOKENS };
    let fault = if bytes > MAX_STATEMENT_BYTES {
        format!("is over {} MiB long", MAX_STATEMENT_BYTES >> 20)
    } else if text.has_more_tokens_than(most) {
        format!("has over {most} tokens")
    } else {
        return Ok(());
    };
    Err(Failure::new(SqlState::LIMIT_EXCEEDED, format!("the statement {fault}"))
        .with_help("split it into smaller statements, or import its rows from a file"))
}

/// The stack on which `tokens` can be parsed, planned and dropped. Fails if they nest too deeply.
pub(crate) fn stack_for(tokens: &[TokenWithSpan]) -> Result<usize> {
    let (mut depth, mut deepest, mut steps, mut links) = (0_usize, 0, 0, 0);
    let (mut names, mut defines) = (0, false);
    for (before, token) in with_previous(tokens) {
        match token {
            // The sign of a value in a list joins nothing.
            Token::Minus | Token::Plus if matches!(before, Token::LParen | Token::Comma) => {}
            Token::LParen => (depth, deepest) = (depth + 1, deepest.max(depth + 1)),
            Token::RParen => depth = depth.saturating_sub(1),
            Token::Comma | Token::Number(..) | Token::SingleQuotedString(_) => {}
            Token::LBracket => steps += 1,
            Token::Word(word) => match word.keyword {
                Keyword::NULL | Keyword::TRUE | Keyword::FALSE => {}
                Keyword::JOIN | Keyword::PIVOT | Keyword::UNPIVOT => steps += 1,
                Keyword::NoKeyword => names += 1,
                keyword => {
                    links += 1;
                    defines |= matches!(keyword, Keyword::CREATE | Keyword::ALTER)
                        || keyword == Keyword::INTO && !crate::spells(before, "INSERT");
                }
            },
            Token::Period => names += 1,
            _ => links += 1,
        }
    }
    if deepest > MAX_DEPTH || steps > MAX_STEPS || words_nest_too_deeply(tokens) {
        return Err(Failure::too_complex());
    }
    let (links, most, each, what) = match defines {
        true => (links, MAX_COPIED_LINKS, STACK_PER_COPIED_LINK, ["definition", "keywords"]),
        false => (links + names, MAX_LINKS, STACK_PER_LINK, ["statement", "words"]),
    };
    if links > most {
        let help = format!("a {} may have {most} operators and {}", what[0], what[1]);
        return Err(Failure::too_complex().with_help(help));
    }
    let base = if deepest + steps > FREE_LEVELS { DEEP_STACK } else { BASE_STACK };
    Ok(base + links * each)
}

/// Past its own limit, the parser would take `CASE` or `NOT` for a name, and find a syntax error.
fn words_nest_too_deeply(tokens: &[TokenWithSpan]) -> bool {
    let (mut cases, mut nots) = (0_usize, 0);
    with_previous(tokens).any(|(before, token)| {
        let keyword = match token {
            Token::Word(word) if *before != Token::Period => word.keyword,
            _ => Keyword::NoKeyword,
        };
        (cases, nots) = match keyword {
            Keyword::CASE => (cases + 1, 0),
            Keyword::END => (cases.saturating_sub(1), 0),
            Keyword::NOT => (cases, nots + 1),
            _ => (cases, 0),
        };
        cases + nots > MAX_DEPTH
    })
}

/// Each token, after the one before it.
fn with_previous(tokens: &[TokenWithSpan]) -> impl Iterator<Item = (&Token, &Token)> {
    let tokens = tokens.iter().map(|spanned| &spanned.token);
    [&Token::EOF].into_iter().chain(tokens.clone()).zip(tokens)
}
