//! Running counts, sums and extremes.

use oubliette_primitives::{Buffer, Byte, Choice, Result, Secret, SecretBytes};
use oubliette_protocol::Type;

use crate::context::Fault;
use crate::expr::{Addend, Kernel};
use crate::scalar::{Order, Scalar, clear_unless, in_order_of, is_present, put};
use crate::{Batch, Context, UNCHECKED, Vector};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Rule {
    Count,
    Sum,
    Least,
    Greatest,
}

/// One value that is kept up over the rows of a group.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Fold {
    pub rule: Rule,
    /// What is folded. Without a column, every row counts.
    pub column: Option<usize>,
    pub distinct: bool,
    pub ty: Type,
}

/// For each row of a batch, whether it counts, and whether it starts a group.
#[derive(Clone, Copy)]
pub(super) struct Marks<'a> {
    pub counted: &'a [Choice],
    pub starts: &'a [Choice],
}

/// A fold, with its value after the rows so far.
pub(super) struct Running {
    pub fold: Fold,
    cell: Buffer,
}

impl Running {
    pub(super) fn new(fold: Fold) -> Result<Self> {
        let mut cell = Buffer::zeroed(fold.ty.cell_width())?;
        cell[0] = Byte::new(u8::from(fold.rule == Rule::Count));
        Ok(Self { fold, cell })
    }

    /// Takes in a batch, and gives the value after each of its rows.
    pub(super) fn scan(
        &mut self,
        context: &Context,
        batch: &Batch,
        marks: Marks,
    ) -> Result<Vector> {
        let Fold { rule, column, ty, .. } = self.fold;
        let input = column.map(|column| batch.column(column)).transpose()?;
        let state = &mut *self.cell;
        match (rule, input) {
            (Rule::Count, _) => count(state, input, marks),
            (Rule::Sum, Some(input)) => {
                let input = &Kernel::new(context, marks.counted).cast(input, ty)?;
                match ty {
                    Type::BigInt => sum::<Secret<i64>>(context, state, input, marks),
                    Type::Numeric { .. } => sum::<Secret<i128>>(context, state, input, marks),
                    Type::Real => sum::<Secret<f32>>(context, state, input, marks),
                    Type::Double => sum::<Secret<f64>>(context, state, input, marks),
                    _ => Err(UNCHECKED),
                }
            }
            (_, Some(input)) => in_order_of!(ty, extreme(rule == Rule::Least, state, input, marks)),
            (_, None) => Err(UNCHECKED),
        }
    }

    pub(super) fn finish(self) -> Vector {
        Vector::new(self.fold.ty, self.cell)
    }
}

fn count(state: &mut [Byte], input: Option<&Vector>, marks: Marks) -> Result<Vector> {
    let (cells, mut count) = (input.map(Vector::cells), Secret::<i64>::load(&state[1..]));
    let counts = Vector::build(Type::BigInt, marks.counted.len(), |row, cell| {
        let present = cells.map_or(Choice::TRUE, |cells| is_present(cells.at(row)));
        count = count.only_if(!marks.starts[row]) + (present & marks.counted[row]).to_word();
        cell[0] = Byte::new(1);
        count.store(&mut cell[1..]);
    });
    count.store(&mut state[1..]);
    counts
}

#[inline(never)]
fn sum<T: Addend>(
    context: &Context,
    state: &mut [Byte],
    input: &Vector,
    marks: Marks,
) -> Result<Vector> {
    let (cells, mut failed) = (input.cells(), Choice::FALSE);
    let (mut any, mut total) = (is_present(state), T::load(&state[1..]));
    let totals = Vector::build(input.ty(), marks.counted.len(), |row, cell| {
        let (counted, value) = (marks.counted[row] & is_present(cells.at(row)), cells.at(row));
        let value = T::load(&value[1..]);
        let (larger, out_of_range) = total.plus(value);
        any &= !marks.starts[row];
        failed |= any & counted & out_of_range;
        total = counted.select(any.select(larger, value), total);
        any |= counted;
        put(cell, any, total);
    });
    put(state, any, total);
    context.raise(Fault::NumberOutOfRange, failed);
    totals
}

#[inline(never)]
fn extreme<O: Order>(
    least: bool,
    state: &mut [Byte],
    input: &Vector,
    marks: Marks,
) -> Result<Vector> {
    let cells = input.cells();
    Vector::build(input.ty(), marks.counted.len(), |row, cell| {
        let value = cells.at(row);
        clear_unless(state, !marks.starts[row]);
        let (low, high) = if least { (value, &*state) } else { (&*state, value) };
        let better = !is_present(state) | !O::less(&high[1..], &low[1..]);
        state.assign_if(marks.counted[row] & is_present(value) & better, value);
        cell.copy_from_slice(state);
    })
}
