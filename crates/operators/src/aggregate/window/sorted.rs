//! The rows of a window in their order, and where their partitions and peers start.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};

use oubliette_primitives::{Buffer, Choice, Result, Rows, Secret, SecretBytes, Space};
use oubliette_protocol::{Expr, SortKey, Type};

use super::Windows;
use super::column::{Column, Fill};
use super::frames::{Edge, KnownEdges};
use crate::expr::Kernel;
use crate::scalar::put;
use crate::{Batch, Context, Layout, RowStream, Stream, UNCHECKED, Vector, Want};

pub(super) const COUNT: usize = Type::BigInt.cell_width();

pub(super) struct Sorted<'a, S: Space> {
    pub context: &'a Context,
    pub keys: &'a [SortKey],
    pub edges: KnownEdges<S>,
    rows: RefCell<RowStream<S>>,
    /// The bytes that it takes to compute the expressions of a call for one row.
    spare: usize,
    /// For some numbers of keys, whether each row differs in those from the one before.
    starts: BTreeMap<usize, Column<S>>,
}

impl<'a, S: Space> Sorted<'a, S> {
    pub(super) fn new(
        context: &'a Context,
        mut rows: Rows<S>,
        (layout, types): (Layout, &[Type]),
        Windows { keys, calls, .. }: Windows<'a>,
        (is_sparse, spare): (bool, usize),
    ) -> Result<Self> {
        let mut starts = BTreeMap::new();
        for level in BTreeSet::from_iter(calls.iter().flat_map(|call| [call.partition, call.peers]))
        {
            let prefix = keys[..level].iter().map(|key| types[key.column].cell_width()).sum();
            starts.insert(level, Column::new(mark_changes(&mut rows, prefix)?));
        }
        let rows = layout.stream(rows).sparse_if(is_sparse).into();
        Ok(Self { context, keys, edges: KnownEdges::default(), rows, spare, starts })
    }

    pub(super) fn into_stream(self) -> RowStream<S> {
        self.rows.into_inner()
    }

    /// Marks the first of each run of rows that are equal in so many keys.
    pub(super) fn starts(&self, keys: usize) -> Result<&Column<S>> {
        self.starts.get(&keys).ok_or(UNCHECKED)
    }

    /// Values of `width` bytes, which `write` fills from each batch of `exprs` and its first row.
    pub(super) fn map(
        &self,
        exprs: &[Expr],
        (width, from): (usize, Edge),
        write: Fill<'_, Batch>,
    ) -> Result<Column<S>> {
        let footprint = 2 * (self.rows.borrow().shape().footprint + self.spare + width);
        let any = self.starts.values().next().ok_or(UNCHECKED)?;
        any.beside((width, footprint), from, &mut |first, len, values| {
            let batch = self.rows.borrow_mut().read(first, len, Want::All)?;
            let kernel = Kernel::new(self.context, &batch.live);
            let columns = exprs.iter().map(|expr| kernel.evaluate(expr, &batch).map(Some));
            let columns = columns.collect::<Result<_>>()?;
            write(first, Batch { columns, live: batch.live }, values)
        })
    }

    /// The cells of `expr`, which is of type `ty`.
    pub(super) fn evaluate(&self, expr: &Expr, ty: Type) -> Result<Column<S>> {
        let width = ty.cell_width();
        self.map(std::slice::from_ref(expr), (width, Edge::Start), &mut |_, batch, cells| {
            batch.column(0).map(|values| values.scatter(cells, width, 0))
        })
    }

    /// The type of `expr`.
    pub(super) fn type_of(&self, expr: &Expr) -> Result<Type> {
        Ok(crate::expr::measure(self.context, self.rows.borrow().types(), expr)?.0)
    }

    /// The value of a `BIGINT` that reads no column, or zero for NULL. One that reaches past all
    /// rows is cut to a size at which no sum overflows.
    pub(super) fn constant(&self, expr: &Expr) -> Result<Secret<i64>> {
        let row = Batch::new(Vec::new(), 1);
        let value: Vector = Kernel::new(self.context, &row.live).evaluate(expr, &row)?;
        Ok(value.cells().at(0).load::<i64>(1).min(1_i64 << 33).max(-1_i64 << 33))
    }

    /// The number of each row in its `partition`, or that of its group of `peers`, as cells.
    pub(super) fn numbers(&self, partition: usize, peers: Option<usize>) -> Result<Column<S>> {
        let (always, mut number) = (Choice::new(peers.is_none()), Secret::new(0_i64));
        let starts = [self.starts(partition)?, self.starts(peers.unwrap_or(partition))?];
        Column::zip(starts, COUNT, |_, [restarts, steps], cell| {
            let step = always | steps[0].is_nonzero();
            number = number.only_if(restarts[0].is_zero()) + step.to_word();
            put(cell, Choice::TRUE, number);
        })
    }
}

/// A byte for each row: whether it is the first, the first dead one, or differs from the one before
/// in its first `prefix` bytes.
fn mark_changes<S: Space>(rows: &mut Rows<S>, prefix: usize) -> Result<Rows<S>> {
    const BATCH: usize = 4096;
    let (width, mut marks) = (rows.width(), Rows::scratch(rows.space(), 1, rows.len())?);
    let (mut held, mut batch) = (Buffer::zeroed(width)?, Buffer::zeroed(BATCH)?);
    rows.sweep(false, |first, rows| {
        for (first, rows) in (first..).step_by(BATCH).zip(rows.chunks(BATCH * width)) {
            let mut last = &held[..];
            for (row, mark) in rows.chunks_exact(width).zip(batch.iter_mut()) {
                *mark = match prefix {
                    0 => Layout::is_live(row) ^ Layout::is_live(last),
                    _ => !row[..prefix].equals(&last[..prefix]),
                }
                .to_word();
                last = row;
            }
            batch[0] |= u8::from(first == 0);
            held.copy_from_slice(&rows[rows.len() - width..]);
            marks.write(first, &batch[..rows.len() / width])?;
        }
        Ok(())
    })?;
    Ok(marks)
}
