//! SQL text to typed plans. Internal to Oubliette: depend on `oubliette` instead.
//!
//! [`split`] cuts a script into statements, and [`plan`] turns each into a public [`Statement`] and
//! its secret parameters. On the way, `query` and `expr` bind it into a `logical` plan, the `rules`
//! improve that, and it is lowered to the plan that travels.
//!
//! ```
//! use oubliette_protocol::{Column, TableSchema, Type};
//!
//! let tables = [TableSchema::new("visits", vec![Column::new("age", Type::Int)])];
//! let few = oubliette_sql::plan("SELECT * FROM visits WHERE age > 90", &tables, &[])?;
//! let none = oubliette_sql::plan("SELECT * FROM visits WHERE age > 5000000000", &tables, &[])?;
//! assert_eq!(few.statement, none.statement);
//! assert_ne!(few.parameters, none.parameters);
//! # Ok::<(), oubliette_protocol::Failure>(())
//! ```
//!
//! # Leakage
//! This crate runs at the user, and branches freely on the text. What it keeps from the host is in
//! the shape of its output: see [`plan`].

mod actions;
mod alter;
mod arguments;
mod assign;
mod change;
mod check;
mod command;
mod conflict;
mod constraint;
mod control;
mod copy;
mod define;
mod derive;
mod expr;
mod grammar;
mod index;
mod insert;
mod limits;
mod logical;
mod names;
mod parameters;
mod parse;
mod path;
mod planner;
mod query;
mod reader;
mod row;
mod rules;
mod script;
mod sequence;
mod session;
mod tokens;
mod types;
mod views;
mod words;

use oubliette_protocol::{
    Column, Decimal, Result, SqlState, Statement, Statistics, TableSchema, Type, Value,
};

use arguments::Arguments;
pub use control::{
    ClientStatement, Control, Isolation, Modes, Objects, TransactionControl, control,
};
pub use copy::{CopyDirection, CopyStatement, copy};
pub use grammar::{keywords, quote_ident};
pub use limits::MAX_STATEMENT_BYTES;
pub use path::SearchPath;
pub use script::{Statements, Text, is_complete, split};
pub use session::{Now, Session, Zone};
pub use views::with_views_as_tables;
pub use words::{Words, identifier, nesting, spells, string};

/// A statement that is ready for the engine.
#[non_exhaustive]
pub struct Planned {
    /// The public part.
    pub statement: Statement,
    /// The secret part: the cells of the statement's parameters. Whoever takes them wipes them.
    pub parameters: Vec<u8>,
    /// The columns of the result: none unless it returns rows.
    pub columns: Vec<Column>,
    /// Whether its transaction must hold the store from now on, as after `FOR UPDATE` or `LOCK`.
    pub locks: bool,
    types: Vec<Type>,
    shown_scales: Vec<u8>,
    zone: Zone,
}

impl Planned {
    /// Reads one row of the result, or fails if the bytes are no such row.
    ///
    /// The plan pads decimal literals to a fixed scale. This takes that padding off again, so
    /// that `1.5 * 2` prints as `3.0`.
    pub fn decode_row(&self, row: &[u8]) -> Result<Vec<Value>> {
        let mut values = oubliette_protocol::decode_row(&self.types, row)?;
        for ((value, ty), &shown) in values.iter_mut().zip(&self.types).zip(&self.shown_scales) {
            if let (Value::Numeric(number), Type::Numeric { .. }) = (value, ty) {
                let padded = |scale: u8| {
                    let factor = 10_i128.checked_pow((scale - number.scale()).into())?;
                    Decimal::new(number.units().checked_mul(factor)?, scale)
                };
                let widest = (number.scale()..=shown).rev().find_map(padded);
                *number = widest.unwrap_or(*number).trim(shown);
            }
        }
        for value in &mut values {
            if let Value::Timestamptz(time) = value {
                *time = self.zone.shown(*time);
            }
        }
        Ok(values)
    }
}

/// Plans one statement against `tables`, with `arguments` as the values of `$1`, `$2` and so on.
///
/// # Leakage
/// The [`Statement`] shows the kind of each literal and argument (NULL, integer, decimal, string
/// and so on), and the values of `LIMIT`, `OFFSET` and ordinals. One that is compared with a column
/// or inserted into one shows nothing more. Any other shows which of a few wide classes it fits.
/// Under `GROUP BY` and `DISTINCT`, the statement also shows which expressions are the same.
///
/// # Errors
/// Fails on a syntax error, an unknown name, a type error, a value that does not fit, a wrong count
/// of arguments, a statement over the limits, and any feature that is not supported.
pub fn plan<'a>(
    text: impl Into<Text<'a>>,
    tables: &[TableSchema],
    arguments: &[Value],
) -> Result<Planned> {
    plan_with_statistics(text, tables, &[], arguments)
}

/// As [`plan`], with the joins ordered by the `statistics` of each table.
///
/// # Errors
/// As [`plan`].
pub fn plan_with_statistics<'a>(
    text: impl Into<Text<'a>>,
    tables: &[TableSchema],
    statistics: &[Statistics],
    arguments: &[Value],
) -> Result<Planned> {
    let text = text.into();
    planner::plan(text, tables, statistics, &mut Arguments::given(arguments, text)?)
}

/// What can be told of a statement before it has its arguments.
#[non_exhaustive]
pub struct Description {
    /// The types of `$1`, `$2` and so on, whose sizes mean nothing. Pass them to [`Text::prepared`].
    pub parameters: Vec<Type>,
    /// The columns of the result. Their sizes may yet depend on the arguments.
    pub columns: Vec<Column>,
}

/// Gives each parameter that has no `declared` type that of what it meets, or else text.
///
/// # Errors
/// As [`plan`], but for what depends on the arguments. A statement that defines or drops something
/// is only parsed, since it may be meant for tables that do not exist yet.
pub fn describe<'a>(
    text: impl Into<Text<'a>>,
    tables: &[TableSchema],
    declared: &[Option<Type>],
) -> Result<Description> {
    let text = text.into();
    // A view may read another whose text is kept from this user.
    let describe_plan = |text, tables, declared| {
        describe_plan(text, tables, declared).or_else(|failure| {
            let is_denied = failure.state == SqlState::INSUFFICIENT_PRIVILEGE;
            let tables =
                is_denied.then(|| with_views_as_tables(tables)).flatten().ok_or(failure)?;
            describe_plan(text, &tables, declared)
        })
    };
    let Some(steering) = control(text)? else { return describe_plan(text, tables, declared) };
    let parameters = match steering {
        Control::Explain(text) => describe_plan(text, tables, declared)?.parameters,
        _ => Arguments::open(declared).types(),
    };
    Ok(Description { parameters, columns: Planned::of_texts(&steering.headings(), &[])?.0.columns })
}

fn describe_plan(
    text: Text<'_>,
    tables: &[TableSchema],
    declared: &[Option<Type>],
) -> Result<Description> {
    let mut open = Arguments::open(declared);
    if command::command(text)?.is_some()
        || !parse::with_statement(text, |statement| Ok(planner::takes_arguments(statement)))?
    {
        return Ok(Description { parameters: open.types(), columns: Vec::new() });
    }
    planner::plan(text, tables, &[], &mut open)?;
    // A parameter's first use may have come before the one that gave it its type.
    let parameters = open.types();
    let planned = plan(text.prepared(&parameters), tables, &vec![Value::Null; parameters.len()])?;
    Ok(Description { parameters, columns: planned.columns })
}
