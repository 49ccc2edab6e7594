//! `~`, `~*` and `SIMILAR TO`. The client compiles the pattern, and the plan shows only the size
//! classes of its automaton.

mod automaton;
mod dialect;

use oubliette_protocol::limits::MAX_PATTERN_WIDTH;
use oubliette_protocol::{Failure, Function, Result, Search, SqlState, quote};

use super::operators::no_operator;
use super::text::is_text;
use super::{Term, Typed};
use crate::planner::Planner;

/// How a pattern is read.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Syntax {
    Regex,
    AnyCase,
    /// With its escape character.
    Similar(Option<char>),
}

impl Planner<'_> {
    pub(super) fn matches(&mut self, text: Term, pattern: Term, syntax: Syntax) -> Result<Typed> {
        if !is_text(&text) || !is_text(&pattern) {
            return Err(no_operator("~", &[text, pattern]));
        }
        let pattern = pattern.into_literal();
        let pattern = pattern
            .ok_or_else(|| Failure::unsupported("a pattern that is not a literal"))?
            .to_text()?;
        let written = pattern.as_deref().unwrap_or_default();
        if written.len() > MAX_PATTERN_WIDTH {
            let message = format!("a pattern is over the limit of {MAX_PATTERN_WIDTH} bytes");
            return Err(Failure::new(SqlState::LIMIT_EXCEEDED, message).with_help("shorten it"));
        }
        self.spend(written.len() << 10)?;
        let compiled = dialect::translate(written, syntax).and_then(|rust| {
            let hir = regex_syntax::parse(&rust).map_err(|_| invalid())?;
            automaton::compile(&hir)
        });
        let (alphabet, states) = compiled
            .map_err(|failure| failure.at(format_args!("the pattern {}", quote(written))))?;
        let mut operands = vec![self.filled_text(text)?];
        for bytes in [alphabet, states] {
            operands.push(self.bytes_parameter(pattern.as_ref().map(|_| &bytes[..]), bytes.len())?);
        }
        Typed::call(Function::Search(Search::Matches), operands)
    }
}

fn invalid() -> Failure {
    Failure::new(SqlState::INVALID_REGEX, "it is not a valid regular expression")
}
