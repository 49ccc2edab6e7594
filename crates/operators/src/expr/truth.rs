//! Comparisons and three-valued logic, on whole vectors. A truth is a byte that is zero or one.

use oubliette_primitives::vectors::{mark_below, vectorised};
use oubliette_primitives::{Buffer, Byte, Choice, Result, Secret, SecretBytes, Word};
use oubliette_protocol::{Comparison, Expr, Function, Range, Type};

use super::Kernel;
use crate::plane::Plane;
use crate::scalar::{Order, Scalar, in_order_of, is_present};
use crate::vector::View;
use crate::{Batch, Vector};

const WORD: usize = size_of::<u64>();

impl Kernel<'_> {
    pub(super) fn compare(self, comparison: Comparison, a: &Vector, b: &Vector) -> Result<Vector> {
        let holds = match comparison {
            Comparison::Less => [1, 0, 0],
            Comparison::LessOrEqual => [1, 1, 0],
            Comparison::Equal => [0, 1, 0],
            Comparison::NotEqual => [1, 0, 1],
            Comparison::GreaterOrEqual => [0, 1, 1],
            Comparison::Greater => [0, 0, 1],
        };
        let len = self.rows_of([a, b]);
        let mut marks = a.marks().to_buffer(len)?;
        zip(&mut marks, &b.marks().dense(len)?, |a, b| a & b);
        let (mut truths, values) = (Buffer::copy_of(&marks)?, [a.values(), b.values()]);
        in_order_of!(a.ty(), compare(holds, values, &mut truths))?;
        Ok(self.booleans(marks, truths))
    }

    #[inline(never)]
    pub(super) fn within(self, value: &Vector, ranges: &[Range]) -> Result<Vector> {
        let (len, mut all_bounded) = (self.rows_of([value]), Choice::TRUE);
        let mut intervals = Vec::with_capacity(ranges.len());
        for range in ranges {
            let [low, high] = [range.low, range.high].map(|at| self.context.parameter(at));
            let (low, high) = (low?.cells().at(0), high?.cells().at(0));
            let is_bounded = is_present(low) & is_present(high);
            let is_point = range.single && value.ty().is_canonical();
            intervals.push(RangeEnds { low: &low[1..], high: &high[1..], is_bounded, is_point });
            all_bounded &= is_bounded;
        }
        let mut truths = Buffer::zeroed(len)?;
        in_order_of!(value.ty(), between(value, &intervals, &mut truths))?;
        let mut marks = value.marks().to_buffer(len)?;
        let all_bounded = all_bounded.to_word::<u8>();
        zip(&mut truths, &marks, |truth, mark| truth & mark);
        zip(&mut marks, &truths, |mark, truth| (mark & all_bounded) | truth);
        Ok(self.booleans(marks, truths))
    }

    pub(super) fn not(self, a: &Vector) -> Result<Vector> {
        let len = self.rows_of([a]);
        let marks = a.marks().to_buffer(len)?;
        let mut truths = Buffer::copy_of(&marks)?;
        zip(&mut truths, &a.values().dense(len)?, |mark, truth| mark & !truth);
        Ok(self.booleans(marks, truths))
    }

    /// AND, which an operand that is false settles, or OR, which one that is true does.
    pub(super) fn connect(self, settler: bool, operands: &[Expr], batch: &Batch) -> Result<Vector> {
        let (len, turn) = (self.live.len(), u8::from(!settler));
        let (mut settled, mut met_null) = (Buffer::zeroed(len)?, Buffer::zeroed(len)?);
        for operand in operands {
            let operand = match can_fail(operand) {
                true => self.evaluate_where(settled.iter().map(|it| it.is_zero()), operand, batch),
                false => self.evaluate(operand, batch),
            }?;
            let marks = operand.marks().dense(len)?;
            let mut settles = Buffer::copy_of(&marks)?;
            zip(&mut settles, &operand.values().dense(len)?, |mark, truth| mark & (truth ^ turn));
            zip(&mut settled, &settles, |earlier, now| earlier | now);
            zip(&mut met_null, &marks, |earlier, mark| earlier | (mark ^ 1));
        }
        let (mut marks, mut truths) = (met_null, settled);
        zip(&mut marks, &truths, |met_null, settled| settled | (met_null ^ 1));
        zip(&mut truths, &marks, |settled, mark| mark & (settled ^ turn));
        Ok(self.booleans(marks, truths))
    }

    /// The rows to compute: one, if that stands for all.
    fn rows_of<const N: usize>(self, operands: [&Vector; N]) -> usize {
        if operands.iter().all(|operand| operand.is_repeated()) { 1 } else { self.live.len() }
    }

    fn booleans(self, marks: Buffer, truths: Buffer) -> Vector {
        let len = marks.len();
        let vector =
            Vector::apart(Type::Boolean, len, View::dense(marks, 1), View::dense(truths, 1));
        if len == self.live.len() { vector } else { vector.repeated() }
    }
}

/// Whether it may matter to `expr` which rows are live.
fn can_fail(expr: &Expr) -> bool {
    use Function::{And, Compare, IsNull, Not, Or};
    match expr {
        Expr::Column(_) | Expr::Parameter(_) => false,
        Expr::Within { value, .. } => can_fail(value),
        Expr::Call(And | Or | Not | IsNull | Compare(_), operands) => operands.iter().any(can_fail),
        Expr::Call(..) => true,
    }
}

#[inline(always)]
fn zip(own: &mut [Byte], other: &[Byte], apply: impl Fn(Byte, Byte) -> Byte) {
    own.iter_mut().zip(other).for_each(|(own, other)| *own = apply(*own, *other));
}

/// Clears the truths of the rows whose values do not compare so. `holds` is for less, equal and greater.
#[inline(never)]
fn compare<O: Order>(holds: [u8; 3], [a, b]: [Plane; 2], truths: &mut [Byte]) -> Result<()> {
    let verdict = |less: Byte, greater: Byte| {
        (less & holds[0]) | (greater & holds[2]) | (!(less | greater) & holds[1])
    };
    match (a.width, b.width) {
        (_, 4 | 8) if O::OF_INTEGERS && a.stride == 0 && b.stride > 0 => {
            return compare::<O>([holds[2], holds[1], holds[0]], [b, a], truths);
        }
        (4, _) if O::OF_INTEGERS && b.stride == 0 => compare_to::<u32>(holds, a, b.at(0), truths)?,
        (8, _) if O::OF_INTEGERS && b.stride == 0 => compare_to::<u64>(holds, a, b.at(0), truths)?,
        (4, 4) if O::OF_INTEGERS => compare_integers::<u32>([a, b], truths, verdict)?,
        (8, 8) if O::OF_INTEGERS => compare_integers::<u64>([a, b], truths, verdict)?,
        _ => {
            for (row, truth) in truths.iter_mut().enumerate() {
                let (a, b) = (a.at(row), b.at(row));
                *truth &= verdict(O::less(a, b).to_word(), O::less(b, a).to_word());
            }
        }
    }
    Ok(())
}

/// `T` is the unsigned type of their width.
fn compare_integers<T: Word>(
    [a, b]: [Plane; 2],
    truths: &mut [Byte],
    verdict: impl Fn(Byte, Byte) -> Byte,
) -> Result<()> {
    let (a, b) = (a.dense(truths.len())?, b.dense(truths.len())?);
    let sign = Secret::new(1_u8).cast::<T>() << (8 * size_of::<T>() as u32 - 1);
    let (mut less, mut greater) = (Buffer::zeroed(truths.len())?, Buffer::zeroed(truths.len())?);
    vectorised(
        #[inline(always)]
        || {
            let pairs = a.chunks_exact(size_of::<T>()).zip(b.chunks_exact(size_of::<T>()));
            let pairs = pairs.map(|(a, b)| [a.load::<T>(0) ^ sign, b.load::<T>(0) ^ sign]);
            mark_below(&mut less, pairs.clone());
            mark_below(&mut greater, pairs.map(|[a, b]| [b, a]));
        },
    );
    zip(&mut less, &greater, verdict);
    zip(truths, &less, |truth, holds| truth & holds);
    Ok(())
}

/// As [`compare`], with one value for all rows. Those that compare so are an interval, or all but one.
fn compare_to<T: Word>(
    holds: [u8; 3],
    values: Plane,
    constant: &[Byte],
    truths: &mut [Byte],
) -> Result<()> {
    let turn = holds[0] & holds[2];
    let [less, equal, greater] = holds.map(|holds| holds != turn);
    let (constant, step) = (widened(constant), i128::from(!equal));
    let low = if less { Secret::new(i128::MIN) } else { constant + step };
    let high = if greater { Secret::new(i128::MAX) } else { constant - step };
    let (values, mut outside) = (values.dense(truths.len())?, Buffer::zeroed(truths.len())?);
    let counts = mark_outside::<T>(&values, [low, high], &mut outside).to_word::<u8>();
    zip(truths, &outside, |truth, outside| truth & ((counts & !outside) ^ turn));
    Ok(())
}

/// The payloads of a [`Range`].
struct RangeEnds<'a> {
    low: &'a [Byte],
    high: &'a [Byte],
    /// Whether neither is NULL.
    is_bounded: Choice,
    /// Whether it holds at most one payload.
    is_point: bool,
}

/// Sets the truths of the rows whose values lie in any of the `intervals`.
#[inline(never)]
fn between<O: Order>(value: &Vector, intervals: &[RangeEnds], truths: &mut [Byte]) -> Result<()> {
    match value.values() {
        values @ Plane { width: 4, .. } if O::OF_INTEGERS => {
            return integers_between::<u32>(values, intervals, truths);
        }
        values @ Plane { width: 8, .. } if O::OF_INTEGERS => {
            return integers_between::<u64>(values, intervals, truths);
        }
        _ => {}
    }
    let values = value.payloads();
    for &RangeEnds { low, high, is_bounded, is_point } in intervals {
        if is_point {
            let counts = is_bounded & low.equals(high);
            match values.width {
                WORD..=16 => words_equal_to::<2>(values, low, counts, truths),
                17..=32 => words_equal_to::<4>(values, low, counts, truths),
                _ => equal_to(values, low, counts, truths),
            }
            continue;
        }
        for (row, truth) in truths.iter_mut().enumerate() {
            let is_outside = O::less(values.at(row), low) | O::less(high, values.at(row));
            *truth |= (is_bounded & !is_outside).to_word();
        }
    }
    Ok(())
}

/// As [`equal_to`], for values that so many words cover. The last ones may overlap.
#[inline(never)]
fn words_equal_to<const WORDS: usize>(
    values: Plane,
    point: &[Byte],
    counts: Choice,
    truths: &mut [Byte],
) {
    let starts: [usize; WORDS] = std::array::from_fn(|at| (at * WORD).min(values.width - WORD));
    let point = starts.map(|start| point.load::<u64>(start));
    let never = (!counts).to_word::<u64>();
    values.each_into(truths, 1, 0, [values.width, 1], |value, truth| {
        let words = (0..WORDS).map(|at| value.load::<u64>(starts[at]) ^ point[at]);
        truth[0] |= words.fold(never, |any, word| any | word).is_zero().to_word();
    });
}

#[inline(always)]
fn equal_to(values: Plane, point: &[Byte], counts: Choice, truths: &mut [Byte]) {
    values.each_into(truths, 1, 0, [point.len(), 1], |value, truth| {
        truth[0] |= (counts & value.equals(point)).to_word();
    });
}

/// `T` is the unsigned type of their width. The bounds of a narrow `NUMERIC` are wider.
fn integers_between<T: Word>(
    values: Plane,
    intervals: &[RangeEnds],
    truths: &mut [Byte],
) -> Result<()> {
    let (values, mut outside) = (values.dense(truths.len())?, Buffer::zeroed(truths.len())?);
    for interval in intervals {
        let bounds = [interval.low, interval.high].map(widened);
        let counts = mark_outside::<T>(&values, bounds, &mut outside) & interval.is_bounded;
        let counts = counts.to_word::<u8>();
        zip(truths, &outside, |truth, outside| truth | (counts & !outside));
    }
    Ok(())
}

fn widened(integer: &[Byte]) -> Secret<i128> {
    match integer.len() {
        4 => integer.load::<i32>(0).cast(),
        _ => Secret::<i128>::load(integer),
    }
}

/// Marks the `values` that lie outside these bounds, and tells whether any of their type could lie
/// inside. If none could, the marks mean nothing.
fn mark_outside<T: Word>(
    values: &[Byte],
    [low, high]: [Secret<i128>; 2],
    outside: &mut [Byte],
) -> Choice {
    let most = i128::MAX >> (128 - 8 * size_of::<T>());
    let (low, high) = (low.max(!most), high.min(most));
    let (least, span) = (low.cast::<T>(), (high - low).cast::<T>());
    vectorised(
        #[inline(always)]
        || {
            let values = values.chunks_exact(size_of::<T>());
            mark_below(outside, values.map(|value| [span, value.load::<T>(0) - least]));
        },
    );
    low.at_most(high)
}
