//! Computing columns.

use oubliette_primitives::Result;
use oubliette_protocol::{Expr, Type};

use crate::expr::{Kernel, measure};
use crate::{Batch, BoxStream, Context, Needed, Shape, Stream, Want};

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
    let given = input.types();
    let (mut types, mut exprs, mut footprint) = (Vec::new(), Vec::new(), 0);
    for (at, expr) in columns.into_iter().enumerate() {
        let (ty, bytes) = measure(context, given, expr)?;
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
    fn shape(&self) -> Shape<'_> {
        let input = self.input.shape();
        Shape { types: &self.types, footprint: input.footprint + self.footprint, ..input }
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
