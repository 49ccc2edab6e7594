//! The functions and operators that a query of the catalog may use.

mod general;
mod system;

use std::ops::RangeInclusive;

use super::datum::Datum;
use super::plan::Expr;
use super::run::Runner;
use super::types::{ANY, INT4, Ty};
use crate::fault::Result;

/// The fields of the records that `_pg_expandarray` gives.
pub const EXPANDED: &[(&str, Ty)] = &[("x", INT4), ("n", INT4)];
/// These are called without parentheses.
const KEYWORDS: [&str; 6] =
    ["current_user", "session_user", "current_role", "user", "current_catalog", "current_schema"];

pub struct Function {
    /// With a space between each two.
    names: &'static str,
    /// The last is repeated.
    parameters: &'static [Ty],
    pub counts: RangeInclusive<usize>,
    /// `ANY` is the common type of its arguments.
    pub gives: Ty,
    /// Whether it gives rows, as the elements of an array.
    pub gives_set: bool,
    /// Those of each row, if it is a record.
    pub fields: &'static [(&'static str, Ty)],
    /// Whether it gives NULL for any argument that is.
    pub is_strict: bool,
    pub needs_model: bool,
    pub run: Body,
}

type Body = fn(&mut Call<'_, '_>) -> Result<Datum>;

pub struct Call<'c, 'a> {
    pub runner: &'c mut Runner<'a>,
    pub values: &'c [Datum],
    pub expr: &'c Expr,
}

const fn function(
    names: &'static str,
    parameters: &'static [Ty],
    gives: Ty,
    run: Body,
) -> Function {
    let counts = parameters.len()..=parameters.len();
    let (gives_set, is_strict, needs_model) = (false, true, false);
    Function {
        names,
        parameters,
        counts,
        gives,
        gives_set,
        fields: &[],
        is_strict,
        needs_model,
        run,
    }
}

impl Function {
    const fn counting(self, least: usize, most: usize) -> Self {
        Self { counts: least..=most, ..self }
    }

    const fn taking_nulls(self) -> Self {
        Self { is_strict: false, ..self }
    }

    const fn giving_set(self, fields: &'static [(&'static str, Ty)]) -> Self {
        Self { gives_set: true, fields, ..self }
    }

    const fn of_model(self) -> Self {
        Self { needs_model: true, ..self }
    }

    pub fn takes(&self, at: usize) -> Ty {
        *self.parameters.get(at).or(self.parameters.last()).unwrap_or(&ANY)
    }

    fn is_named(&self, name: &str) -> bool {
        self.names.split(' ').any(|known| known == name)
    }
}

impl PartialEq for Function {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}

pub fn named(name: &str) -> impl Iterator<Item = &'static Function> {
    general::FUNCTIONS.iter().chain(system::FUNCTIONS).filter(move |it| it.is_named(name))
}

pub fn is_keyword(name: &str) -> bool {
    KEYWORDS.contains(&name)
}

/// Whether it tells of the catalog or the session, which the store knows nothing of.
pub fn is_system(name: &str) -> bool {
    system::FUNCTIONS.iter().any(|it| it.is_named(name))
}

impl<'c> Call<'c, '_> {
    fn text(&self, at: usize) -> &'c str {
        self.values.get(at).map_or("", Datum::as_str)
    }

    fn integer(&self, at: usize) -> i64 {
        self.values.get(at).and_then(Datum::integer).unwrap_or(0)
    }

    fn oid(&self) -> u32 {
        self.integer(0) as u32
    }

    fn is_true(&self, at: usize) -> bool {
        self.values.get(at).is_some_and(Datum::is_true)
    }

    /// An argument of any type, as text. NULL is empty.
    fn printed(&self, at: usize) -> String {
        match &self.values[at] {
            Datum::Null => String::new(),
            value => value.print(self.expr.arguments[at].ty, self.runner.model),
        }
    }
}
