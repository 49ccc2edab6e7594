//! A subquery as a value.

use oubliette_primitives::{Buffer, Result, Secret, SecretBytes, Space};

use crate::context::Fault;
use crate::{Context, Stream, Vector, for_each_batch};

/// Gives `parameter` the value in the one live row of `input`, which has one column of its type, or
/// NULL if there is no such row. Several fail the `context`.
///
/// # Leakage
/// The number of rows, and not whether any is live.
pub fn assign(
    space: &impl Space,
    context: &Context,
    parameter: usize,
    input: &mut dyn Stream,
) -> Result<()> {
    let ty = context.parameter(parameter)?.ty();
    let (mut cell, mut count) = (Buffer::zeroed(ty.cell_width())?, Secret::new(0));
    for_each_batch(space, input, &mut |_, batch| {
        let cells = batch.column(0)?.cells();
        (0..).zip(&batch.live).for_each(|(row, &live)| cell.assign_if(live, cells.at(row)));
        count += batch.count();
        Ok(())
    })?;
    if input.rows() > 1 {
        context.raise(Fault::SeveralRows, count.greater(1));
    }
    context.assign(parameter, Vector::new(ty, cell).repeated());
    Ok(())
}
