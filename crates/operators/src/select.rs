//! Choosing rows and columns.

use oubliette_primitives::{Result, Rows, Space};
use oubliette_protocol::{Expr, Type};

use crate::expr::{Kernel, measure};
use crate::scalar::is_true;
use crate::{Batch, BoxStream, Context, Layout, Needed, Stream};

/// The rows of `input`, dead unless every condition is true. Later conditions can fail only on
/// rows that the earlier ones leave alive.
///
/// # Leakage
/// None: how many rows are left shows only if they are [collected](collect).
pub fn filter<'a>(
    context: &'a Context,
    input: BoxStream<'a>,
    conditions: Vec<&'a Expr>,
) -> Result<BoxStream<'a>> {
    if conditions.is_empty() {
        return Ok(input);
    }
    let mut footprint = 0;
    for condition in &conditions {
        footprint = footprint.max(measure(context, input.types(), condition)?.1);
    }
    Ok(Box::new(Filter { context, input, conditions, footprint }))
}

struct Filter<'a> {
    context: &'a Context,
    input: BoxStream<'a>,
    conditions: Vec<&'a Expr>,
    footprint: usize,
}

impl Stream for Filter<'_> {
    fn types(&self) -> &[Type] {
        self.input.types()
    }

    fn rows(&self) -> u64 {
        self.input.rows()
    }

    fn is_sparse(&self) -> bool {
        true
    }

    fn footprint(&self) -> usize {
        self.input.footprint() + self.footprint
    }

    fn read(&mut self, first: u64, len: usize) -> Result<Batch> {
        let mut batch = self.input.read(first, len)?;
        for condition in &self.conditions {
            let verdicts = Kernel::new(self.context, &batch.live).evaluate(condition, &batch)?;
            let verdicts = verdicts.cells();
            for (row, live) in batch.live.iter_mut().enumerate() {
                *live &= is_true(verdicts.at(row));
            }
        }
        Ok(batch)
    }
}

/// The needed ones of `columns`, computed from each row of `input`.
///
/// # Leakage
/// None.
pub fn project<'a>(
    context: &'a Context,
    input: BoxStream<'a>,
    columns: impl IntoIterator<Item = &'a Expr>,
    needed: &Needed,
) -> Result<BoxStream<'a>> {
    let (mut types, mut exprs, mut footprint) = (Vec::new(), Vec::new(), 0);
    for (at, expr) in columns.into_iter().enumerate() {
        let (ty, bytes) = measure(context, input.types(), expr)?;
        types.push(ty);
        exprs.push(needed.contains(at).then_some(expr));
        // A column that is only passed on takes room once it is packed.
        footprint += if needed.contains(at) { bytes.max(ty.cell_width()) } else { 0 };
    }
    Ok(Box::new(Project { context, input, types, exprs, footprint }))
}

struct Project<'a> {
    context: &'a Context,
    input: BoxStream<'a>,
    types: Vec<Type>,
    exprs: Vec<Option<&'a Expr>>,
    footprint: usize,
}

impl Stream for Project<'_> {
    fn types(&self) -> &[Type] {
        &self.types
    }

    fn rows(&self) -> u64 {
        self.input.rows()
    }

    fn is_sparse(&self) -> bool {
        self.input.is_sparse()
    }

    fn footprint(&self) -> usize {
        self.input.footprint() + self.footprint
    }

    fn read(&mut self, first: u64, len: usize) -> Result<Batch> {
        let batch = self.input.read(first, len)?;
        let kernel = Kernel::new(self.context, &batch.live);
        let compute = |expr: &Option<_>| expr.map(|e| kernel.evaluate(e, &batch)).transpose();
        let columns = self.exprs.iter().map(compute).collect::<Result<_>>()?;
        Ok(Batch { columns, live: batch.live })
    }
}

/// The live rows of `stream`, in order, packed into scratch memory.
///
/// # Leakage
/// The number of rows, and how many of them are live.
pub fn collect<S: Space>(space: &S, stream: &mut dyn Stream, layout: &Layout) -> Result<Rows<S>> {
    let mut rows = layout.pack(space, stream, 0)?;
    if stream.is_sparse() {
        let live = rows.compact(Layout::is_live)?;
        rows.resize(live.declassify("the row count of a result"))?;
    }
    Ok(rows)
}
