//! Operators on text, and values as text. What is done to literals alone is done here and now.

use oubliette_protocol::limits::MAX_TEXT_WIDTH;
use oubliette_protocol::{ANY_CHARACTER, ANY_TEXT, Expr, Failure, Function, Result};
use oubliette_protocol::{
    Search, SqlState, Temporal, Type, Value, ValueExt, simple_lower, simple_upper,
};

use super::literal::{Literal, text_class};
use super::operators::no_operator;
use super::{Detail, Term, Typed};
use crate::planner::Planner;

/// A pattern that matches nothing, since UTF-8 never holds this byte.
const NO_MATCH: [u8; 1] = [0xFD];

/// Whether `term` is text, or can be taken for it.
pub(super) fn is_text(term: &Term) -> bool {
    term.kind().is_none_or(Type::is_text)
}

impl Planner<'_> {
    /// Any value as a `VARCHAR`.
    pub(crate) fn text(&mut self, term: Term) -> Result<Typed> {
        let value = match term {
            Term::Literal(literal) => {
                return self.settle(Literal::text(literal.to_text()?)?.into());
            }
            Term::Computed(value) => value,
        };
        match value.ty {
            Type::Varchar(_) => Ok(value),
            Type::Char(width) | Type::Bpchar(width) => {
                Typed::call(Function::Cast(Type::Varchar(width)), vec![value])
            }
            Type::Timestamptz => self.by_zone(Temporal::FormatInZone, vec![value], None),
            Type::Boolean => self.either(value, ["true", "false"]),
            Type::Numeric { .. } => {
                Typed::call(Function::Format, vec![self.convert(value.into(), Type::AnyNumeric)?])
            }
            _ => Typed::call(Function::Format, vec![value]),
        }
    }

    /// One word for true and one for false.
    fn either(&mut self, test: Typed, [yes, no]: [&str; 2]) -> Result<Typed> {
        let ty = Type::Varchar(yes.len().max(no.len()) as u16);
        let opposite = self.copy(&test.clone().into())?;
        let opposite = self.settle(opposite)?.negated_if(true)?;
        let (yes, no) = (self.constant(yes, ty)?, self.constant(no, ty)?);
        let null = self.null(ty)?;
        Typed::call(Function::Case, vec![test, yes, opposite, no, null])
    }

    /// As [`text`](Self::text), but a `CHAR` keeps the spaces that fill it.
    pub(super) fn filled_text(&mut self, term: Term) -> Result<Typed> {
        let width = match term.kind() {
            Some(Type::Char(width)) => width,
            Some(Type::Bpchar(_)) => {
                return Typed::call(Function::Format, vec![self.settle(term)?]);
            }
            _ => return self.text(term),
        };
        let text = self.settle(term)?;
        self.fill_with_spaces(text, width)
    }

    /// The first `length` characters of `text` and the spaces after it, as a `VARCHAR`.
    pub(crate) fn fill_with_spaces(&mut self, text: Typed, length: u16) -> Result<Typed> {
        let spaces = self.constant(" ".repeat(length.into()), Type::Varchar(length))?;
        let long = Typed::call(Function::Concat, vec![self.text(text.into())?, spaces])?;
        let first = self.constant(1, Type::BigInt)?;
        let count = self.constant(i32::from(length), Type::BigInt)?;
        Typed::call(Function::Substring, vec![long, first, count])
    }

    /// A cast to `ty`, which is a `VARCHAR` or a `CHAR` of this `length` in characters.
    pub(super) fn cut(&mut self, term: Term, ty: Type, length: u16) -> Result<Term> {
        let widest = length.saturating_mul(char::MAX_LEN_UTF8 as u16).min(MAX_TEXT_WIDTH);
        let spaces = " ".repeat(if ty.is_char() { length.into() } else { 0 });
        let wide = if ty.is_char() { Type::Bpchar(widest) } else { Type::Varchar(widest) };
        let mut text = match term {
            Term::Literal(literal) => {
                let cut =
                    |text: String| String::from_iter((text + &spaces).chars().take(length.into()));
                let text = Value::from(literal.to_text()?.map(cut));
                let ty = if text.cast(ty).is_ok() { ty } else { wide };
                return Ok(Literal::Constant(text.cast(ty)?, ty).into());
            }
            Term::Computed(value) if value.ty == ty => {
                return Ok(Typed { detail: Detail::of(ty), ..value }.into());
            }
            term => self.text(term)?,
        };
        let width = text.ty.payload_width() as u16;
        if width <= length {
            let fitted = if ty.is_char() { self.convert(text.into(), ty)? } else { text };
            return Ok(Typed { detail: Detail::of(ty), ..fitted }.into());
        } else if ty.is_char() {
            text = Typed::call(
                Function::Concat,
                vec![text, self.constant(spaces, Type::Varchar(length))?],
            )?;
        }
        let count = self.constant(i32::from(length), Type::Int)?;
        let text = Typed::call(Function::Search(Search::Left), vec![text, count])?;
        let ty = wide.with_width(widest.min(text.ty.payload_width() as u16));
        Ok(Typed { detail: Detail::of(ty), ..self.convert(text.into(), ty)? }.into())
    }

    /// `left || right`.
    pub(super) fn concat(&mut self, left: Term, right: Term) -> Result<Term> {
        match [left, right] {
            // PostgreSQL would read the string as a value of the other's type.
            terms
                if terms.iter().any(|it| {
                    matches!(it.kind(), Some(Type::Bytea(_) | Type::Jsonb(_) | Type::Array(_)))
                }) =>
            {
                Err(Failure::unsupported("|| of BYTEA, JSONB or arrays"))
            }
            terms if !terms.iter().any(is_text) => Err(no_operator("||", &terms)),
            [Term::Literal(left), Term::Literal(right)] => {
                let both = left.to_text()?.zip(right.to_text()?);
                Literal::text(both.map(|(left, right)| left + &right)).map(Term::from)
            }
            [left, right] => {
                let operands = vec![self.text(left)?, self.text(right)?];
                Typed::call(Function::Concat, operands).map(Term::from)
            }
        }
    }

    /// Any value as it is printed, which for a `BOOLEAN` or a `CHAR` is not as it is cast.
    pub(super) fn shown(&mut self, term: Term) -> Result<Term> {
        match (term.kind(), term) {
            (Some(Type::Boolean), term) => {
                let test = self.settle(term)?;
                self.either(test, ["t", "f"]).map(Term::from)
            }
            (None | Some(Type::Varchar(_)), literal @ Term::Literal(_)) => Ok(literal),
            (_, term) => self.filled_text(term).map(Term::from),
        }
    }

    /// An argument of `CONCAT`: as it is printed, and NULL as nothing.
    pub(super) fn printed(&mut self, term: Term) -> Result<Term> {
        let text = match self.shown(term)? {
            Term::Literal(literal) => {
                return Literal::text(literal.to_text()?.or(Some(String::new()))).map(Term::from);
            }
            Term::Computed(text) => text,
        };
        let nothing = self.constant("", text.ty)?;
        let printed = Typed::call(Function::Coalesce, vec![text, nothing])?;
        Ok(Typed { detail: Detail::TEXT, ..printed }.into())
    }

    /// Changes the case of some text, or trims it, by each of `functions` in turn.
    pub(super) fn edit(&mut self, text: Term, functions: &[Function]) -> Result<Term> {
        if let Term::Literal(literal) = text {
            let edit = |text: String, function: &Function| match function {
                Function::Lower => text.chars().map(simple_lower).collect(),
                Function::Upper => text.chars().map(simple_upper).collect(),
                Function::TrimStart => text.trim_start_matches(' ').to_owned(),
                _ => text.trim_end_matches(' ').to_owned(),
            };
            let edited = literal.to_text()?.map(|text| functions.iter().fold(text, edit));
            return Literal::text(edited).map(Term::from);
        }
        let call = |text, function: &Function| Typed::call(*function, vec![text]);
        functions.iter().try_fold(self.text(text)?, call).map(Term::from)
    }

    /// `text LIKE pattern`, or `ILIKE` if `any_case`.
    pub(super) fn like(
        &mut self,
        text: Term,
        pattern: Term,
        escape: Option<char>,
        any_case: bool,
    ) -> Result<Typed> {
        if !is_text(&text) || !is_text(&pattern) {
            return Err(no_operator("LIKE", &[text, pattern]));
        }
        let Some(pattern) = pattern.into_literal() else {
            return Err(Failure::unsupported("a LIKE pattern that is not a literal"));
        };
        let translate = |pattern: String| translate_pattern(&pattern, escape, any_case);
        let pattern = pattern.to_text()?.map(translate).transpose()?;
        let mut text = self.filled_text(text)?;
        if any_case {
            text = Typed::call(Function::Lower, vec![text])?;
        }
        // A longer pattern than this needs more bytes than the text has.
        let longest = 2 * text.ty.payload_width() + 1;
        let class = text_class(pattern.as_ref().map_or(0, Vec::len).min(longest))?;
        let ty = Type::Varchar(class.payload_width().min(longest) as u16);
        let at = match pattern {
            Some(pattern) if pattern.len() <= longest => {
                self.parameters.push_payload(&pattern, ty)?
            }
            Some(_) => self.parameters.push_payload(&NO_MATCH, ty)?,
            None => self.parameters.push(&Value::Null, ty)?,
        };
        Typed::call(Function::Like, vec![text, Typed::new(Expr::Parameter(at), ty)])
    }
}

/// Puts a pattern into the form that [`Function::Like`] takes.
fn translate_pattern(pattern: &str, escape: Option<char>, any_case: bool) -> Result<Vec<u8>> {
    let (mut bytes, mut characters) = (Vec::new(), pattern.chars());
    while let Some(mut character) = characters.next() {
        match character {
            _ if Some(character) == escape => {
                character = characters.next().ok_or_else(|| {
                    let message = "a LIKE pattern must not end with its escape character";
                    Failure::new(SqlState::INVALID_ESCAPE, message)
                })?;
            }
            '%' | '_' => {
                let wild = if character == '%' { ANY_TEXT } else { ANY_CHARACTER };
                if wild != ANY_TEXT || bytes.last() != Some(&ANY_TEXT) {
                    bytes.push(wild);
                }
                continue;
            }
            _ => {}
        }
        let character = if any_case { simple_lower(character) } else { character };
        bytes.extend(character.encode_utf8(&mut [0; 4]).bytes());
    }
    Ok(bytes)
}
