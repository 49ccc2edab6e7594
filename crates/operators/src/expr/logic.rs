//! Comparisons, three-valued logic, and choices among values.

use oubliette_primitives::{Buffer, Byte, Choice, Result, Secret, SecretBytes};
use oubliette_protocol::{Comparison, Expr, Range, Type};

use super::Kernel;
use crate::context::Fault;
use crate::scalar::{Order, in_order_of, is_present, is_true, put};
use crate::{Batch, UNCHECKED, Vector};

impl Kernel<'_> {
    pub(super) fn compare(self, comparison: Comparison, a: &Vector, b: &Vector) -> Result<Vector> {
        let holds = match comparison {
            Comparison::Less => [true, false, false],
            Comparison::LessOrEqual => [true, true, false],
            Comparison::Equal => [false, true, false],
            Comparison::NotEqual => [true, false, true],
            Comparison::GreaterOrEqual => [false, true, true],
            Comparison::Greater => [false, false, true],
        };
        in_order_of!(a.ty(), compare(self, holds.map(Choice::new), a, b))
    }

    #[inline(never)]
    pub(super) fn within(self, value: &Vector, ranges: &[Range]) -> Result<Vector> {
        let mut verdicts = Verdicts::new(true, self.live.len());
        for range in ranges {
            let bounds = [self.context.parameter(range.low)?, self.context.parameter(range.high)?];
            in_order_of!(value.ty(), between(value, bounds, &mut verdicts));
        }
        verdicts.finish()
    }

    pub(super) fn not(self, a: &Vector) -> Result<Vector> {
        self.map(a, Type::Boolean, |a: Byte| a ^ 1)
    }

    pub(super) fn is_null(self, a: &Vector) -> Result<Vector> {
        let cells = a.cells();
        Vector::build(Type::Boolean, self.live.len(), |row, cell| {
            put(cell, Choice::TRUE, cells.at(row)[0] ^ 1);
        })
    }

    pub(super) fn sign_bit(self, float: &Vector) -> Result<Vector> {
        let (cells, last) = (float.cells(), float.ty().payload_width());
        Vector::build(Type::Boolean, self.live.len(), |row, cell| {
            put(cell, is_present(cells.at(row)), cells.at(row)[last] >> 7);
        })
    }

    pub(super) fn single(self, value: &Vector, rows: &Vector) -> Result<Vector> {
        let several = |rows: Secret<i64>| (Byte::new(0), rows.greater(1));
        self.try_map(rows, Type::Boolean, Some(Fault::SeveralRows), several)?;
        Ok(value.clone())
    }

    /// AND, which an operand that is false settles, or OR, which one that is true does.
    pub(super) fn connect(self, settler: bool, operands: &[Expr], batch: &Batch) -> Result<Vector> {
        let mut verdicts = Verdicts::new(settler, self.live.len());
        for operand in operands {
            let unsettled = verdicts.rows.iter().map(|verdict| !verdict.settled);
            let operand = self.evaluate_where(unsettled, operand, batch)?;
            let cells = operand.cells();
            verdicts.add(|row| (is_present(cells.at(row)), is_true(cells.at(row))));
        }
        verdicts.finish()
    }

    pub(super) fn case(self, operands: &[Expr], batch: &Batch) -> Result<Vector> {
        let mut picks = Picks::new(self.live.len());
        for arm in operands.chunks(2) {
            let mut taken = picks.open.clone();
            if let [condition, _] = arm {
                let condition = self.evaluate_where(taken.iter().copied(), condition, batch)?;
                let cells = condition.cells();
                (0..).zip(&mut taken).for_each(|(row, taken)| *taken &= is_true(cells.at(row)));
            }
            let result = self.evaluate_where(taken.iter().copied(), &arm[arm.len() - 1], batch)?;
            picks.take(&result, |row, _| taken[row])?;
        }
        picks.finish()
    }

    pub(super) fn coalesce(self, operands: &[Expr], batch: &Batch) -> Result<Vector> {
        let mut picks = Picks::new(self.live.len());
        for operand in operands {
            let value = self.evaluate_where(picks.open.iter().copied(), operand, batch)?;
            picks.take(&value, |_, cell| is_present(cell))?;
        }
        picks.finish()
    }

    /// Evaluates `expr` in every row, but lets it fail only where it is `wanted`.
    fn evaluate_where(
        self,
        wanted: impl Iterator<Item = Choice>,
        expr: &Expr,
        batch: &Batch,
    ) -> Result<Vector> {
        let live: Vec<_> = self.live.iter().zip(wanted).map(|(a, b)| *a & b).collect();
        Kernel::new(self.context, &live).evaluate(expr, batch)
    }
}

#[inline(never)]
fn compare<O: Order>(kernel: Kernel, holds: [Choice; 3], a: &Vector, b: &Vector) -> Result<Vector> {
    let [if_less, if_equal, if_greater] = holds;
    kernel.strict([a, b], Type::Boolean, None, |[a, b], present, cell| {
        let holds = O::less(a, b).select(if_less, O::less(b, a).select(if_greater, if_equal));
        put(cell, present, holds.to_word::<u8>());
        Choice::FALSE
    })
}

#[inline(never)]
fn between<O: Order>(value: &Vector, bounds: [&Vector; 2], verdicts: &mut Verdicts) {
    let (cells, [low, high]) = (value.cells(), bounds.map(|bound| bound.cells().at(0)));
    let bounded = is_present(low) & is_present(high);
    let (low, high) = (&low[1..], &high[1..]);
    verdicts.add(|row| {
        let cell = cells.at(row);
        (bounded & is_present(cell), !(O::less(&cell[1..], low) | O::less(high, &cell[1..])))
    });
}

/// An AND or an OR in each row, over the operands so far.
struct Verdicts {
    settler: Choice,
    rows: Vec<Verdict>,
}

#[derive(Clone, Copy, Default)]
struct Verdict {
    settled: Choice,
    met_null: Choice,
}

impl Verdicts {
    fn new(settler: bool, len: usize) -> Self {
        Self { settler: Choice::new(settler), rows: vec![Verdict::default(); len] }
    }

    /// `operand` tells of a row whether it is present, and whether it is true.
    #[inline(always)]
    fn add(&mut self, operand: impl Fn(usize) -> (Choice, Choice)) {
        for (row, verdict) in self.rows.iter_mut().enumerate() {
            let (present, truth) = operand(row);
            verdict.settled |= present & !(truth ^ self.settler);
            verdict.met_null |= !present;
        }
    }

    fn finish(self) -> Result<Vector> {
        Vector::build(Type::Boolean, self.rows.len(), |row, cell| {
            let Verdict { settled, met_null } = self.rows[row];
            put(cell, settled | !met_null, (!settled ^ self.settler).to_word::<u8>());
        })
    }
}

/// The first value that each row has taken, among those offered so far.
struct Picks {
    open: Vec<Choice>,
    ty: Option<Type>,
    cells: Buffer,
}

impl Picks {
    fn new(len: usize) -> Self {
        Self { open: vec![Choice::TRUE; len], ty: None, cells: Buffer::default() }
    }

    fn take(&mut self, value: &Vector, wanted: impl Fn(usize, &[Byte]) -> Choice) -> Result<()> {
        let (width, offered) = (self.ty.insert(value.ty()).cell_width(), value.cells());
        self.cells.resize(self.open.len() * width)?;
        for (row, (cell, open)) in
            self.cells.chunks_exact_mut(width).zip(&mut self.open).enumerate()
        {
            let taken = *open & wanted(row, offered.at(row));
            cell.assign_if(taken, offered.at(row));
            *open &= !taken;
        }
        Ok(())
    }

    fn finish(self) -> Result<Vector> {
        Ok(Vector::new(self.ty.ok_or(UNCHECKED)?, self.cells))
    }
}
