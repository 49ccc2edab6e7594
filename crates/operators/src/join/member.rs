//! Whether each row has a partner on its keys alone, which takes one sort and one scan.

use std::sync::Arc;

use oubliette_primitives::{Buffer, Choice, Result, Rows, Space};
use oubliette_protocol::{Expr, JoinMethod, Type};

use super::merge::{Cells, Input, Merged, Side, Step, is_live_left};
use crate::scalar::put;
use crate::{Batch, BoxStream, Context, Needed, Shape, Stream, Vector, Want};

/// The live rows of `input`, in some order, each with one more column: whether its one key is
/// among the live rows of `set`, which has one column. That is NULL if the key is, or if it is not
/// found and the set holds a NULL; but it is always false for an empty set.
///
/// # Leakage
/// The number of rows of each, dead ones included.
#[inline(never)]
pub fn member<'a, S: Space + 'a>(
    space: &S,
    context: &'a Context,
    input: Side<'a>,
    set: BoxStream<'a>,
) -> Result<BoxStream<'a>> {
    static MEMBER: Expr = Expr::Column(0);
    let set = Side { rows: set, keys: vec![&MEMBER], needed: Needed::default() };
    mark(space, context, [input, set].map(Input::new), JoinMethod::Flat, Choice::FALSE)
}

/// As [`member`], on one or more keys. If the verdict `is_certain`, it is false in place of NULL.
pub(super) fn mark<'a, S: Space + 'a>(
    space: &S,
    context: &Context,
    sides: [Input; 2],
    method: JoinMethod,
    is_certain: Choice,
) -> Result<BoxStream<'a>> {
    let cells = sides[0].cells.clone();
    let Merged { mut rows, mut groups, any_right } = Merged::new(space, context, sides, method)?;
    let (mut found, mut holds_null) = (Choice::FALSE, Choice::FALSE);
    // Every member that bears on a row comes before it. The verdict takes the place of the key.
    rows.update(|_, row| {
        let Step { is_right, known, continues, .. } = groups.step(row);
        holds_null |= is_right & !known;
        found = (found & continues) | (is_right & known);
        let settled = is_certain | !any_right | found | (known & !holds_null);
        put(&mut row[..Type::Boolean.cell_width()], settled, found.to_word::<u8>());
        Ok(())
    })?;
    let types = [&cells.types[..], &[Type::Boolean]].concat();
    Ok(Box::new(Tested { rows, start: groups.cells_start(), cells, types }))
}

/// Merged rows with their verdicts. The members of the set stay among them, as dead rows.
struct Tested<S: Space> {
    rows: Rows<S>,
    start: usize,
    cells: Cells,
    types: Vec<Type>,
}

impl<S: Space> Stream for Tested<S> {
    fn shape(&self) -> Shape<'_> {
        let (rows, footprint) = (self.rows.len(), self.rows.width());
        Shape { types: &self.types, rows, is_sparse: true, footprint }
    }

    fn read(&mut self, first: u64, len: usize, _: Want) -> Result<Batch> {
        let width = self.rows.width();
        let mut rows = Buffer::zeroed(len * width)?;
        self.rows.read(first, &mut rows)?;
        let live = rows.chunks_exact(width).map(|row| is_live_left(row[self.start - 1])).collect();
        let rows = Arc::new(rows);
        let mut columns = self.cells.columns(&rows, self.start, width);
        columns.push(Some(Vector::spaced(Type::Boolean, rows, 0, width)));
        Ok(Batch { columns, live })
    }
}
