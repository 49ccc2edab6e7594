//! `UNION ALL`.

use oubliette_primitives::{Buffer, Result, Rows, Space};

use crate::collect::dense;
use crate::{BoxStream, Layout, Needed, UNCHECKED, for_each_batch};

/// The live rows of each of `inputs` in turn. There is at least one, and all have the same types.
///
/// # Leakage
/// The number of rows of each, and how many of them are live.
pub fn union<'a, S: Space + 'a>(
    space: &S,
    inputs: &mut dyn Iterator<Item = Result<BoxStream<'a>>>,
    needed: &Needed,
) -> Result<BoxStream<'a>> {
    let first = inputs.next().ok_or(UNCHECKED)??;
    let layout = Layout::plain(first.types(), needed);
    let (mut rows, mut packed) = (Rows::scratch(space, layout.width(), 0)?, Buffer::default());
    for input in std::iter::once(Ok(first)).chain(inputs) {
        let (mut input, start) = (dense(space, input?, needed)?, rows.len());
        rows.resize(start + input.rows())?;
        for_each_batch(space, &mut *input, &mut |first, batch| {
            layout.pack_batch(&batch, 0, &mut packed)?;
            rows.write(start + first, &packed)
        })?;
    }
    Ok(Box::new(layout.stream(rows)))
}
