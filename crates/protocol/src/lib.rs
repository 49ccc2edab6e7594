//! What a client and the engine exchange. Internal to Oubliette: depend on `oubliette` instead.
//!
//! A [`Statement`] is public: it holds a [`Plan`] and the types of its parameters, and no value.
//! Values travel apart from it, as fixed-width cells (see [`Type`]), and are secret in the engine.
//! [`Statement::check`] is the one type checker, for the planner and the engine alike.
//!
//! # Leakage
//! Everything here is ordinary code that branches on its input. The engine calls it on types,
//! schemas and plans only, never on cells.

mod bounded;
mod constraint;
mod expr;
mod failure;
mod plan;
mod schema;
mod statement;
mod types;
mod value;

pub mod channel;
pub mod limits;
pub mod message;

pub use constraint::{Constraint, Reference, Rule};
pub use expr::{ANY_CHARACTER, ANY_TEXT, Comparison, Expr, Field, Function, Range, Scope};
pub use failure::{Failure, FailureKind, Result, SqlState};
pub use plan::{Aggregate, AggregateFunction, JoinKind, Plan, SortKey};
pub use schema::{Column, Index, TableSchema, find_table, table_of_index};
pub use statement::{ABSENT_ROW, Action, DEFAULT_CELL, Source, Statement};
pub use types::{Type, row_width};
pub use value::{
    Date, Decimal, Numeral, Rounded, Timestamp, Value, decode_row, encode_text, quote,
};
