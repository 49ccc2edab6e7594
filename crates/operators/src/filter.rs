//! Marking rows as dead.

use std::sync::Arc;

use oubliette_primitives::vectors::retain;
use oubliette_primitives::{Result, Secret};
use oubliette_protocol::Expr;

use crate::expr::{Kernel, measure};
use crate::{Batch, BoxStream, Context, Deferred, Shape, Stream, Want};

/// The rows of `input`, dead unless every condition is true. Later conditions can fail only on
/// rows that the earlier ones leave alive.
///
/// # Leakage
/// None: how many rows are left shows only if they are [selected](crate::select()).
pub fn filter<'a>(
    context: &'a Context,
    input: BoxStream<'a>,
    conditions: Vec<&'a Expr>,
) -> Result<BoxStream<'a>> {
    if conditions.is_empty() {
        return Ok(input);
    }
    let (types, mut footprint) = (input.types(), 0);
    for condition in &conditions {
        footprint = footprint.max(measure(context, types, condition)?.1);
    }
    Ok(Box::new(Filter { context, input, conditions: conditions.into(), footprint }))
}

struct Filter<'a> {
    context: &'a Context,
    input: BoxStream<'a>,
    conditions: Arc<[&'a Expr]>,
    footprint: usize,
}

impl Stream for Filter<'_> {
    fn shape(&self) -> Shape<'_> {
        let input = self.input.shape();
        Shape { is_sparse: true, footprint: input.footprint + self.footprint, ..input }
    }

    fn read(&mut self, first: u64, len: usize, want: Want) -> Result<Batch> {
        self.defer(first, len, want)?()
    }

    fn defer<'s>(&mut self, first: u64, len: usize, want: Want) -> Result<Deferred<'s>>
    where
        Self: 's,
    {
        let input = match want {
            Want::All => self.input.defer(first, len, want)?,
            Want::Only(needed) => {
                let needed = needed.clone().and_inputs(self.conditions.iter().copied());
                self.input.defer(first, len, Want::Only(&needed))?
            }
            Want::Again(live, _) => {
                let (input, live) = (self.input.defer(first, len, want)?, live.to_vec());
                return Ok(Box::new(|| Ok(Batch { live, ..input()? })));
            }
        };
        let (context, conditions) = (self.context, self.conditions.clone());
        Ok(Box::new(move || {
            let mut batch = input()?;
            for condition in &*conditions {
                let verdicts = Kernel::new(context, &batch.live).evaluate(condition, &batch)?;
                let truths = verdicts.values().dense(len)?;
                retain(&mut batch.live, &truths);
            }
            Ok(batch)
        }))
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
    fn shape(&self) -> Shape<'_> {
        Shape { is_sparse: true, ..self.input.shape() }
    }

    fn read(&mut self, first: u64, len: usize, want: Want) -> Result<Batch> {
        let mut batch = self.input.read(first, len, want)?;
        (first..).zip(&mut batch.live).for_each(|(row, live)| *live = self.count.greater(row));
        Ok(batch)
    }
}
