//! The results of statements.

use std::fmt;
use std::marker::PhantomData;

use oubliette_protocol::message::{Cells, Reply, Request};
use oubliette_protocol::{ABSENT_ROW, Element, Type as SizedType};
use oubliette_sql::Planned;

use crate::link::{Fetched, Link, unexpected_reply};
use crate::pause::Backlog;
use crate::{Result, Store, Value};

/// What a statement gave.
#[derive(Debug)]
#[non_exhaustive]
pub enum Outcome<'a> {
    /// The result of a query.
    Rows(Rows<'a>),
    /// The number of rows that were changed: none for `CREATE` and `DROP`.
    Changed(u64),
}

/// The type of a column or parameter, apart from its size.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Type {
    /// `BOOLEAN`.
    Boolean,
    /// `SMALLINT`.
    SmallInt,
    /// `INT`.
    Int,
    /// `BIGINT`.
    BigInt,
    /// `NUMERIC(p,s)`.
    Numeric,
    /// `REAL`.
    Real,
    /// `DOUBLE PRECISION`.
    Double,
    /// `DATE`.
    Date,
    /// `TIMESTAMP`.
    Timestamp,
    /// `CHAR(n)`.
    Char,
    /// `VARCHAR(n)` or `TEXT`.
    Varchar,
    /// `TIMESTAMPTZ`.
    Timestamptz,
    /// `TIME`.
    Time,
    /// `INTERVAL`.
    Interval,
    /// `UUID`.
    Uuid,
    /// `BYTEA`.
    Bytea,
    /// `JSON`.
    Json,
    /// `JSONB`.
    Jsonb,
    /// An array of these, which only a parameter can be.
    Array(&'static Type),
}

#[rustfmt::skip]
static ELEMENTS: [Type; 18] = [
    Type::Boolean, Type::SmallInt, Type::Int, Type::BigInt, Type::Numeric, Type::Real, Type::Double,
    Type::Date, Type::Timestamp, Type::Char, Type::Varchar, Type::Timestamptz, Type::Time,
    Type::Interval, Type::Uuid, Type::Bytea, Type::Json, Type::Jsonb,
];

impl Type {
    pub(crate) fn of(ty: SizedType) -> Self {
        match ty {
            SizedType::Boolean => Self::Boolean,
            SizedType::SmallInt => Self::SmallInt,
            SizedType::Int => Self::Int,
            SizedType::BigInt => Self::BigInt,
            SizedType::Numeric { .. } | SizedType::AnyNumeric => Self::Numeric,
            SizedType::Real => Self::Real,
            SizedType::Double => Self::Double,
            SizedType::Date => Self::Date,
            SizedType::Timestamp => Self::Timestamp,
            SizedType::Char(_) | SizedType::Bpchar(_) => Self::Char,
            SizedType::Varchar(_) => Self::Varchar,
            SizedType::Timestamptz => Self::Timestamptz,
            SizedType::Time => Self::Time,
            SizedType::Interval => Self::Interval,
            SizedType::Uuid => Self::Uuid,
            SizedType::Bytea(_) => Self::Bytea,
            SizedType::Json(_) => Self::Json,
            SizedType::Jsonb(_) => Self::Jsonb,
            SizedType::Array(element) => {
                let element = Self::of(element.ty());
                Self::Array(ELEMENTS.iter().find(|it| **it == element).unwrap_or(&Self::Varchar))
            }
        }
    }

    /// The type at a size that means nothing.
    pub(crate) fn sized(self) -> SizedType {
        match self {
            Self::Boolean => SizedType::Boolean,
            Self::SmallInt => SizedType::SmallInt,
            Self::Int => SizedType::Int,
            Self::BigInt => SizedType::BigInt,
            Self::Numeric => SizedType::numeric(1, 0),
            Self::Real => SizedType::Real,
            Self::Double => SizedType::Double,
            Self::Date => SizedType::Date,
            Self::Timestamp => SizedType::Timestamp,
            Self::Char => SizedType::Char(1),
            Self::Varchar => SizedType::Varchar(1),
            Self::Timestamptz => SizedType::Timestamptz,
            Self::Time => SizedType::Time,
            Self::Interval => SizedType::Interval,
            Self::Uuid => SizedType::Uuid,
            Self::Bytea => SizedType::Bytea(1),
            Self::Json => SizedType::Json(1),
            Self::Jsonb => SizedType::Jsonb(1),
            Self::Array(element) => SizedType::Array(Element::of(element.sized())),
        }
    }
}

/// A column of a result or table.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Column {
    /// The column's name.
    pub name: String,
    /// Its type as SQL spells it, such as `VARCHAR(16)`.
    pub sql_type: String,
    /// Its type, for programs.
    pub ty: Type,
}

impl Column {
    pub(crate) fn all(columns: &[oubliette_protocol::Column]) -> Vec<Self> {
        let describe = |column: &oubliette_protocol::Column| Self {
            name: column.name.clone(),
            sql_type: column.declared(),
            ty: Type::of(column.ty),
        };
        columns.iter().map(describe).collect()
    }
}

/// The rows of a result, which has been fetched whole. A large one waits in an encrypted temporary
/// file. The iterator ends after an error.
///
/// # Leakage
/// Nothing, however many of the rows are read, and however slowly. But the host sees when the next
/// request comes, or the close: [`into_owned`](Self::into_owned) lets that go first.
pub struct Rows<'a> {
    store: PhantomData<&'a mut Store>,
    rows: Fetched,
    planned: Box<Planned>,
    width: usize,
    remaining: u64,
}

impl fmt::Debug for Rows<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Rows")
            .field("columns", &self.columns())
            .field("remaining", &self.remaining)
            .finish_non_exhaustive()
    }
}

impl<'a> Rows<'a> {
    /// Fetches the rest of `count` rows.
    pub(crate) fn fetch(
        link: &mut dyn Link,
        planned: Planned,
        count: u64,
        first: Cells,
    ) -> Result<Self> {
        let width: usize = planned.columns.iter().map(|column| column.ty.cell_width()).sum();
        let total = u128::from(count) * width as u128;
        let rows = Fetched::whole(total, first, || match link.call(Request::Fetch)? {
            Reply::Chunk(chunk) => Ok(chunk),
            _ => Err(unexpected_reply()),
        })?;
        Ok(Self { store: PhantomData, rows, planned: Box::new(planned), width, remaining: count })
    }

    /// The result's columns.
    pub fn columns(&self) -> Vec<Column> {
        Column::all(&self.planned.columns)
    }

    /// The same rows, which no longer keep the store from other work.
    pub fn into_owned(self) -> Rows<'static> {
        let Self { rows, planned, width, remaining, .. } = self;
        Rows { store: PhantomData, rows, planned, width, remaining }
    }

    /// The most rows still to come. A result may be padded with rows that the iterator skips.
    pub fn remaining(&self) -> u64 {
        self.remaining
    }

    pub(crate) fn backlog(&self, text: &str) -> Backlog {
        Backlog::new(self.remaining, self.planned.columns.len(), self.width, text.len())
    }

    /// The next row that was sent, unless it is padding.
    fn take_row(&mut self) -> Result<Option<Vec<Value>>> {
        let row = self.rows.row(self.width)?;
        let is_present = row.first() != Some(&ABSENT_ROW);
        Ok(is_present.then(|| self.planned.decode_row(row)).transpose()?)
    }
}

impl Iterator for Rows<'_> {
    type Item = Result<Vec<Value>>;

    fn next(&mut self) -> Option<Self::Item> {
        loop {
            self.remaining = self.remaining.checked_sub(1)?;
            if let Some(row) = self.take_row().inspect_err(|_| self.remaining = 0).transpose() {
                return Some(row);
            }
        }
    }
}
