//! Rows that are read by name and type.

mod deserialize;

use std::marker::PhantomData;
use std::sync::Arc;

use oubliette_protocol::{Failure, SqlState, quote};
use serde::de::DeserializeOwned;

use self::deserialize::{Cell, Whole};
use crate::{Column, Error, Outcome, Result, Rows, Statement, Store, Value};

/// The parameters of a statement, from values and references of the usual types.
///
/// ```
/// let (ward, pulse) = (String::from("oncology"), None::<i32>);
/// assert_eq!(oubliette::params![17, &ward, pulse], &[17.into(), "oncology".into(), pulse.into()]);
/// ```
#[macro_export]
macro_rules! params {
    ($($value:expr),* $(,)?) => { &[$($crate::Value::from($value.to_owned())),*] };
}

/// A row of a result, which knows its columns.
#[derive(Clone, Debug, PartialEq)]
pub struct Row {
    columns: Arc<[Column]>,
    values: Vec<Value>,
}

impl Row {
    /// The result's columns.
    pub fn columns(&self) -> &[Column] {
        &self.columns
    }

    /// Its values, in the order of the columns.
    pub fn values(&self) -> &[Value] {
        &self.values
    }

    /// The value of the column of this name, as any type that serde can read from it. One that may
    /// be NULL needs an [`Option`]. A date or the like can also be read as its text, which is how
    /// the types of other crates get it.
    ///
    /// # Errors
    /// If no column or several have the name, or the type cannot hold the value.
    pub fn get<T: DeserializeOwned>(&self, name: &str) -> Result<T> {
        let mut named = self.cells().filter(|cell| cell.column.name == name);
        let (state, fault) = match (named.next(), named.next()) {
            (Some(cell), None) => return cell.read(PhantomData).map_err(mismatch),
            (None, _) => (SqlState::UNDEFINED_COLUMN, "no"),
            _ => (SqlState::AMBIGUOUS_COLUMN, "more than one"),
        };
        Err(Failure::new(state, format!("the result has {fault} column {}", quote(name))).into())
    }

    /// The whole row: as a struct or a map by the columns' names, as a tuple by their order, or as
    /// the value of its only column.
    ///
    /// # Errors
    /// If a field has no column, or its type cannot hold the value.
    pub fn deserialize<T: DeserializeOwned>(&self) -> Result<T> {
        T::deserialize(Whole(self)).map_err(mismatch)
    }

    fn cells(&self) -> impl ExactSizeIterator<Item = Cell<'_>> {
        self.columns.iter().zip(&self.values).map(|(column, value)| Cell { column, value })
    }
}

fn mismatch(error: serde::de::value::Error) -> Error {
    Failure::new(SqlState::TYPE_MISMATCH, error.to_string()).into()
}

impl<'a> Rows<'a> {
    /// The same rows, each with the names of its columns.
    pub fn named(self) -> impl Iterator<Item = Result<Row>> + 'a {
        let columns: Arc<[Column]> = self.columns().into();
        self.map(move |values| Ok(Row { columns: columns.clone(), values: values? }))
    }
}

impl Store {
    /// Like [`query`](Self::query), but the rows are read by name and type.
    ///
    /// ```
    /// let mut store = oubliette::Store::in_memory()?;
    /// let rows = store.query_rows("SELECT $1 + 1 AS id", oubliette::params![16])?;
    /// assert_eq!(rows[0].get::<i64>("id")?, 17);
    /// # Ok::<(), oubliette::Error>(())
    /// ```
    pub fn query_rows<'a>(
        &mut self,
        statement: impl Into<Statement<'a>>,
        parameters: &[Value],
    ) -> Result<Vec<Row>> {
        match self.execute(statement, parameters)? {
            Outcome::Rows(rows) => rows.named().collect(),
            Outcome::Changed(_) => Ok(Vec::new()),
        }
    }

    /// Like [`query`](Self::query), but each row is [deserialized](Row::deserialize).
    pub fn query_as<'a, T: DeserializeOwned>(
        &mut self,
        statement: impl Into<Statement<'a>>,
        parameters: &[Value],
    ) -> Result<Vec<T>> {
        self.query_rows(statement, parameters)?.iter().map(Row::deserialize).collect()
    }
}
