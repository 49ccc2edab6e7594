//! `UNION ALL`.

use oubliette_primitives::{Result, Rows, Space};

use crate::{BoxStream, Context, Layout, Needed, UNCHECKED};

/// The rows of each of `inputs` in turn. There is at least one, and all have the same types.
///
/// # Leakage
/// The number of rows of each, dead ones included.
pub fn union<'a, S: Space + 'a>(
    space: &S,
    context: &Context,
    inputs: &mut dyn Iterator<Item = Result<BoxStream<'a>>>,
    needed: &Needed,
) -> Result<BoxStream<'a>> {
    let first = inputs.next().ok_or(UNCHECKED)??;
    let layout = Layout::plain(first.types(), needed);
    let (mut rows, mut is_sparse) = (Rows::scratch(space, layout.width(), 0)?, false);
    for input in std::iter::once(Ok(first)).chain(inputs) {
        let (mut input, start) = (input?, rows.len());
        is_sparse |= input.is_sparse();
        context.admit("a union", start + input.rows(), layout.width())?;
        rows.resize(start + input.rows())?;
        layout.each_packed(space, &mut *input, &mut |first, run| rows.write(start + first, run))?;
    }
    Ok(Box::new(layout.stream(rows).sparse_if(is_sparse)))
}
