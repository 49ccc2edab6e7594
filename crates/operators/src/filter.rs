//! Marking rows and computing columns.

use oubliette_primitives::{Result, Secret};
use oubliette_protocol::{Expr, Type};

use crate::expr::{Kernel, measure};
use crate::scalar::is_true;
use crate::{Batch, BoxStream, Context, Needed, Stream, Want};

/// The rows of `input`, dead unless every condition is true. Later conditions can fail only on
/// rows that the earlier ones leave alive.
///
/// # Leakage
/// None: how many rows are left shows only if they are [selected](crate::select).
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

    fn read(&mut self, first: u64, len: usize, want: Want) -> Result<Batch> {
        let mut batch = match want {
            Want::All => self.input.read(first, len, want)?,
            Want::Only(needed) => {
                let needed = needed.clone().and_inputs(self.conditions.iter().copied());
                self.input.read(first, len, Want::Only(&needed))?
            }
            Want::Again(live) => {
                return Ok(Batch { live: live.to_vec(), ..self.input.read(first, len, want)? });
            }
        };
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

    fn read(&mut self, first: u64, len: usize, want: Want) -> Result<Batch> {
        let exprs = (0..).zip(&self.exprs).map(|(at, expr)| expr.filter(|_| want.includes(at)));
        let batch = if let Want::Only(_) = want {
            let needed = Needed::default().and_inputs(exprs.clone().flatten());
            self.input.read(first, len, Want::Only(&needed))?
        } else {
            self.input.read(first, len, want)?
        };
        let kernel = Kernel::new(self.context, &batch.live);
        let columns = exprs.map(|expr| expr.map(|expr| kernel.evaluate(expr, &batch)).transpose());
        Ok(Batch { columns: columns.collect::<Result<_>>()?, live: batch.live })
    }
}

/// The rows of `input`, which has no dead ones, of which only the first `count` are live.
///
/// # Leakage
/// None.
pub fn first_live(input: BoxStream<'_>, count: Secret<u64>) -> BoxStream<'_> {
    Box::new(FirstLive { input, count })
}

struct FirstLive<'a> {
    input: BoxStream<'a>,
    count: Secret<u64>,
}

impl Stream for FirstLive<'_> {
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
        self.input.footprint()
    }

    fn read(&mut self, first: u64, len: usize, want: Want) -> Result<Batch> {
        let mut batch = self.input.read(first, len, want)?;
        (first..).zip(&mut batch.live).for_each(|(row, live)| *live = self.count.greater(row));
        Ok(batch)
    }
}
