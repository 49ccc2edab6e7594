//! Tests for NULL, and choices among values.

use oubliette_primitives::{Buffer, Byte, Choice, Result, Secret, SecretBytes};
use oubliette_protocol::{Expr, Type};

use super::Kernel;
use crate::context::Fault;
use crate::scalar::{is_present, is_true, put};
use crate::{Batch, UNCHECKED, Vector};

impl Kernel<'_> {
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
    pub(super) fn evaluate_where(
        self,
        wanted: impl Iterator<Item = Choice>,
        expr: &Expr,
        batch: &Batch,
    ) -> Result<Vector> {
        let live: Vec<_> = self.live.iter().zip(wanted).map(|(a, b)| *a & b).collect();
        Kernel::new(self.context, &live).evaluate(expr, batch)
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
