//! Computing columns.

use oubliette_primitives::Result;
use oubliette_protocol::{Expr, Type};

use crate::expr::{Kernel, measure};
use crate::{Batch, BoxStream, Context, Deferred, Needed, Shape, Stream, Want};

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
        self.defer(first, len, want)?()
    }

    fn defer<'s>(&mut self, first: u64, len: usize, want: Want) -> Result<Deferred<'s>>
    where
        Self: 's,
    {
        let exprs = (0..).zip(&self.exprs).map(|(at, expr)| expr.filter(|_| want.includes(at)));
        let (context, exprs) = (self.context, Vec::from_iter(exprs));
        let read = || Needed::default().and_inputs(exprs.iter().flatten().copied());
        let input = match want {
            Want::All => self.input.defer(first, len, want)?,
            Want::Only(_) => self.input.defer(first, len, Want::Only(&read()))?,
            Want::Again(live, _) => self.input.defer(first, len, Want::Again(live, &read()))?,
        };
        Ok(Box::new(move || {
            let batch = input()?;
            let kernel = Kernel::new(context, &batch.live);
            let column = |expr: Option<_>| {
                expr.map(|it| kernel.evaluate_from(first, it, &batch)).transpose()
            };
            let columns = exprs.into_iter().map(column).collect::<Result<_>>()?;
            Ok(Batch { columns, live: batch.live })
        }))
    }
}
