//! The functions that search, cut and pad text.

use oubliette_protocol::limits::{DEFAULT_TEXT_WIDTH, MAX_TEXT_WIDTH};
use oubliette_protocol::{Comparison, Failure, Function, Result, Search, Type};

use super::functions::{is_count, no_function, take};
use super::literal::text_class;
use super::text::is_text;
use super::{Detail, Literal, Term, Typed};
use crate::planner::Planner;

#[rustfmt::skip]
pub(super) const FUNCTIONS: [&str; 9] = [
    "concat_ws", "left", "lpad", "replace", "right", "rpad", "split_part", "starts_with", "strpos",
];

impl Planner<'_> {
    /// One of [`FUNCTIONS`], or a trim of given characters.
    pub(super) fn search(&mut self, name: &str, mut terms: Vec<Term>) -> Result<Typed> {
        let failure = no_function(name, &terms);
        let (function, counts) = match (name, &mut terms[..]) {
            ("concat_ws", [separator, _, ..]) if is_text(separator) => {
                let separator = terms.remove(0);
                return self.separated(separator, terms);
            }
            ("lpad" | "rpad", [text, length, fill @ ..])
                if is_text(text)
                    && is_count(length)
                    && fill.len() < 2
                    && fill.iter().all(is_text) =>
            {
                let fill =
                    fill.first_mut().map_or_else(|| Literal::String(" ".into(), None).into(), take);
                return self.pad(name == "lpad", take(text), take(length), fill);
            }
            ("starts_with", [_, _]) => {
                let position = self.search("strpos", terms)?;
                return self.compare(
                    position.into(),
                    Comparison::Equal,
                    Literal::Integer("1".into()).into(),
                );
            }
            ("btrim", [text, unwanted]) => {
                let again = self.copy(unwanted)?;
                let trimmed = self.search("ltrim", vec![take(text), again])?;
                return self.search("rtrim", vec![trimmed.into(), take(unwanted)]);
            }
            ("ltrim", [_, _]) => (Search::TrimStart, 0),
            ("rtrim", [_, _]) => (Search::TrimEnd, 0),
            ("left", [_, _]) => (Search::Left, 1),
            ("right", [_, _]) => (Search::Right, 1),
            ("strpos", [_, _]) => (Search::Position, 0),
            ("replace", [_, _, _]) => (Search::Replace, 0),
            ("split_part", [_, _, _]) => (Search::SplitPart, 1),
            _ => return Err(failure),
        };
        let counts = terms.split_off(terms.len() - counts);
        if !terms.iter().all(is_text) || !counts.iter().all(is_count) {
            return Err(failure);
        }
        let mut operands =
            terms.into_iter().map(|term| self.text(term)).collect::<Result<Vec<_>>>()?;
        operands.extend(self.convert_all(counts, Type::Int)?);
        Typed::call(Function::Search(function), operands)
    }

    /// `CONCAT_WS`: each value that is not NULL after a separator, and then without the first of those.
    fn separated(&mut self, separator: Term, values: Vec<Term>) -> Result<Typed> {
        let mut all = Term::from(Literal::Text(Some(String::new())));
        for value in values {
            self.charge_step()?;
            let (separator, value) = (self.copy(&separator)?, self.shown(value)?);
            let part = self.concat(separator, value)?;
            let part = self.printed(part)?;
            all = self.concat(all, part)?;
        }
        let skipped = Typed::call(Function::Length, vec![self.text(separator)?])?;
        let start = Typed::call(Function::Add, vec![skipped, self.constant(1, Type::Int)?])?;
        Typed::call(
            Function::Substring,
            vec![self.text(all)?, self.convert(start.into(), Type::BigInt)?],
        )
    }

    /// The client repeats the fill, to more than the result holds. So too great a length fails.
    fn pad(&mut self, at_start: bool, text: Term, length: Term, fill: Term) -> Result<Typed> {
        let fill = fill
            .into_literal()
            .ok_or_else(|| Failure::unsupported("a fill that is not a literal"))?;
        let (fill, text) = (fill.to_text()?, self.text(text)?);
        let wanted = match &length {
            Term::Literal(length) => length.cast(Type::Int)?.as_i64().unwrap_or(0).max(0) as usize,
            Term::Computed(_) => DEFAULT_TEXT_WIDTH.into(),
        };
        let widest =
            fill.iter().flat_map(|fill| fill.chars()).map(char::len_utf8).max().unwrap_or(1);
        let room =
            text_class(wanted * widest)?.payload_width().min(usize::from(MAX_TEXT_WIDTH) - 4);
        let repeated = fill.map(|fill| {
            let mut repeated = fill.repeat(room / fill.len().max(1) + 1);
            repeated.truncate(repeated.ceil_char_boundary(room + 1));
            repeated
        });
        let repeated = self.constant(repeated, Type::Varchar(room as u16 + 4))?;

        let length = self.convert(length, Type::Int)?;
        let own = Typed::call(Function::Length, vec![text.clone()])?;
        self.charge(crate::logical::size(&own.expr) + 4 * crate::logical::size(&length.expr))?;
        let zero = self.constant(0, Type::Int)?;
        // Unlike a count for LEFT, a length below zero leaves nothing.
        let start = |text: Typed, count: Typed| {
            let is_short = Typed::call(
                Function::Compare(Comparison::Less),
                vec![length.clone(), count.clone()],
            )?;
            let lacking = Typed::call(Function::Subtract, vec![length.clone(), count])?;
            let count = Typed::call(Function::Case, vec![is_short, zero.clone(), lacking])?;
            Typed::call(Function::Search(Search::Left), vec![text, count])
        };
        let padding = self.convert(start(repeated, own)?.into(), Type::Varchar(room as u16))?;
        let mut parts = vec![start(text, zero.clone())?, padding];
        parts.rotate_left(at_start.into());
        Ok(Typed { detail: Detail::TEXT, ..Typed::call(Function::Concat, parts)? })
    }
}
