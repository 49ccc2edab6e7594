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
mod check;
mod checked;
mod clauses;
mod column;
mod constraint;
mod definition;
mod expr;
mod failure;
mod grant;
mod lineage;
mod plan;
mod relation;
mod schema;
mod settings;
mod statement;
mod statistics;
mod types;
mod value;
mod view;
mod window;

pub mod documents;
pub mod limits;
pub mod message;
pub mod upkeep;
pub mod volume;

pub use check::Check;
pub use checked::{Checked, CheckedChange, CheckedInsert, CheckedPlan};
pub use clauses::{Clauses, Conflict, SequenceCall, SequenceFunction};
pub use column::{Column, ColumnDefault, Hidden};
pub use constraint::{Constraint, Deferral, OnDelete, Reference, Rule};
pub use definition::{Alteration, Effects, Origin};
pub use expr::*;
pub use failure::{
    Failure, FailureKind, Halt, Result, SqlState, require, require_none, unexpected_reply,
};
pub use grant::{Grant, Privileges};
pub use limits::MAX_GRANT_NAMES;
pub use lineage::reads_target;
pub use plan::*;
pub use relation::{Kind, PUBLIC, Sequence};
pub use schema::*;
pub use settings::*;
pub use statement::*;
pub use statistics::Statistics;
pub use types::*;
pub use value::*;
pub use view::View;
pub use window::*;
