use oubliette_protocol::ABSENT_ROW;
use oubliette_protocol::message::{Cells, Reply, Request};
use oubliette_sql::Planned;

use crate::link::{Link, unexpected_reply};
use crate::{Result, Value};

/// What a statement gave.
#[non_exhaustive]
pub enum Outcome<'a> {
    /// The result of a query.
    Rows(Rows<'a>),
    /// The number of rows that were changed: none for `CREATE` and `DROP`.
    Changed(u64),
}

/// A column of a result or table.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Column {
    /// The column's name.
    pub name: String,
    /// Its type as SQL spells it, such as `VARCHAR(16)`.
    pub sql_type: String,
}

impl Column {
    pub(crate) fn all(columns: &[oubliette_protocol::Column]) -> Vec<Self> {
        columns.iter().map(|c| Self { name: c.name.clone(), sql_type: c.ty.to_string() }).collect()
    }
}

/// The rows of a result, fetched a chunk at a time. The iterator ends after an error.
///
/// # Leakage
/// How many chunks are fetched.
pub struct Rows<'a> {
    link: &'a mut dyn Link,
    planned: Box<Planned>,
    width: usize,
    remaining: u64,
    chunk: Cells,
    offset: usize,
}

impl<'a> Rows<'a> {
    pub(crate) fn new(link: &'a mut dyn Link, planned: Planned, count: u64, first: Cells) -> Self {
        let width = planned.columns.iter().map(|column| column.ty.cell_width()).sum();
        let remaining = if first.first() == Some(&ABSENT_ROW) { 0 } else { count };
        Self { link, planned: Box::new(planned), width, remaining, chunk: first, offset: 0 }
    }

    /// The result's columns.
    pub fn columns(&self) -> Vec<Column> {
        Column::all(&self.planned.columns)
    }

    /// The number of rows still to come.
    pub fn remaining(&self) -> u64 {
        self.remaining
    }

    fn take_row(&mut self) -> Result<Vec<Value>> {
        if self.offset == self.chunk.len() {
            let Reply::Chunk(chunk) = self.link.call(Request::Fetch)? else {
                return Err(unexpected_reply().into());
            };
            (self.chunk, self.offset) = (chunk, 0);
        }
        let row = self.chunk[self.offset..].get(..self.width).ok_or_else(unexpected_reply)?;
        self.offset += self.width;
        Ok(self.planned.decode_row(row)?)
    }
}

impl Iterator for Rows<'_> {
    type Item = Result<Vec<Value>>;

    fn next(&mut self) -> Option<Self::Item> {
        self.remaining = self.remaining.checked_sub(1)?;
        Some(self.take_row().inspect_err(|_| self.remaining = 0))
    }
}
