//! Running counts, sums and extremes.

use oubliette_primitives::{Buffer, Byte, Choice, Result, Secret, SecretBytes};
use oubliette_protocol::{AggregateFunction, Type};

use crate::context::Fault;
use crate::expr::{Addend, BigDecimal, Kernel};
use crate::scalar::{Order, Scalar, clear_unless, in_order_of, is_present, put};
use crate::{Batch, Context, UNCHECKED, Vector};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Rule {
    Count,
    Sum,
    Least,
    Greatest,
}

impl Rule {
    pub(super) fn of(function: AggregateFunction) -> Self {
        match function {
            AggregateFunction::Count => Self::Count,
            AggregateFunction::Sum => Self::Sum,
            AggregateFunction::Min => Self::Least,
            AggregateFunction::Max => Self::Greatest,
        }
    }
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

impl Fold {
    /// What the fold takes from each row of `batch`. Only those that are `counted` can fail.
    pub(super) fn input(
        self,
        context: &Context,
        batch: &Batch,
        counted: &[Choice],
    ) -> Result<Option<Vector>> {
        let Some(column) = self.column else { return Ok(None) };
        let values = batch.column(column)?;
        match self.rule {
            Rule::Sum => Kernel::new(context, counted).cast(values, self.ty).map(Some),
            _ => Ok(Some(values.clone())),
        }
    }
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
    /// Each of `folds`, before any row.
    pub(super) fn of(folds: &[Fold]) -> Result<Vec<Self>> {
        let start = |&fold: &Fold| {
            let mut cell = Buffer::zeroed(fold.ty.cell_width())?;
            cell[0] = Byte::new(u8::from(fold.rule == Rule::Count));
            Ok(Self { fold, cell })
        };
        folds.iter().map(start).collect()
    }

    /// Takes in a batch's [`input`](Fold::input).
    pub(super) fn absorb(
        &mut self,
        context: &Context,
        input: Option<&Vector>,
        marks: Marks,
    ) -> Result<()> {
        self.take(context, input, marks, &mut [])
    }

    /// As [`absorb`](Self::absorb), and gives the value after each row.
    pub(super) fn scan(
        &mut self,
        context: &Context,
        input: Option<&Vector>,
        marks: Marks,
    ) -> Result<Vector> {
        let mut trail = Buffer::zeroed(marks.counted.len() * self.cell.len())?;
        self.take(context, input, marks, &mut trail)?;
        Ok(Vector::new(self.fold.ty, trail))
    }

    /// `trail` has a cell for each row, or none at all.
    fn take(
        &mut self,
        context: &Context,
        input: Option<&Vector>,
        marks: Marks,
        trail: &mut [Byte],
    ) -> Result<()> {
        let (Fold { rule, ty, .. }, state) = (self.fold, &mut *self.cell);
        match (rule, input) {
            (Rule::Count, _) => count(state, input, marks, trail),
            (Rule::Sum, Some(input)) => {
                let sum = match ty {
                    Type::BigInt => sum::<Secret<i64>>,
                    Type::Numeric { .. } => sum::<Secret<i128>>,
                    Type::AnyNumeric => sum::<BigDecimal>,
                    Type::Interval => sum::<crate::expr::Interval>,
                    Type::Real => sum::<Secret<f32>>,
                    Type::Double => sum::<Secret<f64>>,
                    _ => return Err(UNCHECKED),
                };
                context.raise(Fault::NumberOutOfRange, sum(state, input, marks, trail));
            }
            (_, Some(input)) => {
                in_order_of!(ty, extreme(rule == Rule::Least, state, input, marks, trail));
            }
            (_, None) => return Err(UNCHECKED),
        }
        Ok(())
    }

    pub(super) fn cell(&self) -> &[Byte] {
        &self.cell
    }

    pub(super) fn finish(self) -> Vector {
        Vector::new(self.fold.ty, self.cell)
    }
}

fn count(state: &mut [Byte], input: Option<&Vector>, marks: Marks, trail: &mut [Byte]) {
    let (cells, mut count) = (input.map(Vector::marks), Secret::<i64>::load(&state[1..]));
    let mut trail = trail.chunks_exact_mut(Type::BigInt.cell_width());
    for (row, (&counted, &starts)) in marks.counted.iter().zip(marks.starts).enumerate() {
        let present = cells.map_or(Choice::TRUE, |cells| is_present(cells.at(row)));
        count = count.only_if(!starts) + (present & counted).to_word();
        if let Some(cell) = trail.next() {
            cell[0] = Byte::new(1);
            count.store(&mut cell[1..]);
        }
    }
    count.store(&mut state[1..]);
}

/// Tells whether a sum went out of range.
#[inline(never)]
fn sum<T: Addend>(state: &mut [Byte], input: &Vector, marks: Marks, trail: &mut [Byte]) -> Choice {
    let (present, values, mut failed) = (input.marks(), input.values(), Choice::FALSE);
    let (mut any, mut total) = (is_present(state), T::load(&state[1..]));
    let mut trail = trail.chunks_exact_mut(state.len());
    for (row, (&counted, &starts)) in marks.counted.iter().zip(marks.starts).enumerate() {
        let (counted, value) = (counted & is_present(present.at(row)), T::load(values.at(row)));
        let (larger, out_of_range) = total.plus(value);
        any &= !starts;
        failed |= any & counted & out_of_range;
        total = counted.select(any.select(larger, value), total);
        any |= counted;
        if let Some(cell) = trail.next() {
            put(cell, any, total);
        }
    }
    put(state, any, total);
    failed
}

#[inline(never)]
fn extreme<O: Order>(
    least: bool,
    state: &mut [Byte],
    input: &Vector,
    marks: Marks,
    trail: &mut [Byte],
) {
    let fold = (least, marks);
    match state.len() - 1 {
        4 if O::OF_INTEGERS => return extreme_of(fold, state, input, trail, Secret::<i32>::less),
        8 if O::OF_INTEGERS => return extreme_of(fold, state, input, trail, Secret::<i64>::less),
        16 if O::OF_BYTES => {
            let rank = |bytes: Secret<i128>| bytes.cast::<u128>().swap_bytes();
            return extreme_of(fold, state, input, trail, |a, b| rank(a).less(rank(b)));
        }
        _ => {}
    }
    let (cells, mut trail) = (input.cells(), trail.chunks_exact_mut(state.len()));
    for (row, (&counted, &starts)) in marks.counted.iter().zip(marks.starts).enumerate() {
        let value = cells.at(row);
        clear_unless(state, !starts);
        let (low, high) = if least { (value, &*state) } else { (&*state, value) };
        let better = !is_present(state) | !O::less(&high[1..], &low[1..]);
        state.assign_if(counted & is_present(value) & better, value);
        if let Some(cell) = trail.next() {
            cell.copy_from_slice(state);
        }
    }
}

/// As [`extreme`], with the value in a register.
#[inline(never)]
fn extreme_of<T: Scalar>(
    (least, marks): (bool, Marks),
    state: &mut [Byte],
    input: &Vector,
    trail: &mut [Byte],
    less: impl Fn(T, T) -> Choice,
) {
    let (present, values) = (input.marks(), input.values());
    let (mut any, mut best) = (is_present(state), T::load(&state[1..]));
    let mut trail = trail.chunks_exact_mut(state.len());
    for (row, (&counted, &starts)) in marks.counted.iter().zip(marks.starts).enumerate() {
        let (counted, value) = (counted & is_present(present.at(row)), T::load(values.at(row)));
        any &= !starts;
        let is_better = if least { less(value, best) } else { less(best, value) };
        best = (counted & (is_better | !any)).select(value, best);
        any |= counted;
        if let Some(cell) = trail.next() {
            put(cell, any, best);
        }
    }
    put(state, any, best);
}
