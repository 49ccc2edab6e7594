//! The loops that apply a function to each row.

use oubliette_primitives::{Buffer, Byte, Choice, Result, Secret, SecretBytes, Word};
use oubliette_protocol::Type;

use crate::context::Fault;
use crate::plane::{NARROW, Plane};
use crate::scalar::{Scalar, put};
use crate::{Context, Vector};

/// The rows of a batch, with those among them that may fail the statement.
#[derive(Clone, Copy)]
pub(crate) struct Kernel<'a> {
    pub context: &'a Context,
    pub live: &'a [Choice],
}

impl<'a> Kernel<'a> {
    pub(crate) fn new(context: &'a Context, live: &'a [Choice]) -> Self {
        Self { context, live }
    }

    /// Applies a function that is NULL if any operand is. `apply` gets the payloads and whether all
    /// are present, writes the cell, and tells whether it met `fault`, if there is such a thing.
    #[inline(always)]
    pub(super) fn strict<const N: usize>(
        self,
        operands: [&Vector; N],
        ty: Type,
        fault: Option<Fault>,
        apply: impl FnMut([&[Byte]; N], Choice, &mut [Byte]) -> Choice,
    ) -> Result<Vector> {
        self.strict_over((operands, operands.map(Vector::payloads)), ty, fault, apply)
    }

    /// As [`strict`](Self::strict), where `apply` gets each row of `values`.
    #[inline(always)]
    fn strict_over<const N: usize>(
        self,
        (operands, values): ([&Vector; N], [Plane; N]),
        ty: Type,
        fault: Option<Fault>,
        mut apply: impl FnMut([&[Byte]; N], Choice, &mut [Byte]) -> Choice,
    ) -> Result<Vector> {
        let once = operands.iter().all(|operand| operand.is_repeated());
        let live =
            if once { &[fault.map_or(Choice::TRUE, |_| self.any_live())] } else { self.live };
        let (marks, mut failed) = (operands.map(Vector::marks), Choice::FALSE);
        let result = Vector::build(ty, live.len(), |row, cell| {
            let (mut payloads, mut mark) = ([&[][..]; N], Byte::new(1));
            for at in 0..N {
                mark &= marks[at].bytes[row * marks[at].stride];
                payloads[at] = values[at].at(row);
            }
            let present = mark.is_nonzero();
            failed |= apply(payloads, present, cell) & present & live[row];
        })?;
        if let Some(fault) = fault {
            self.context.raise(fault, failed);
        }
        Ok(if once { result.repeated() } else { result })
    }

    fn any_live(self) -> Choice {
        self.live.iter().fold(Choice::FALSE, |any, live| any | *live)
    }

    /// Applies a function of one number that cannot fail.
    pub(super) fn map<A: Scalar, R: Scalar>(
        self,
        a: &Vector,
        ty: Type,
        apply: impl Fn(A) -> R,
    ) -> Result<Vector> {
        self.try_map(a, ty, None, |a| (apply(a), Choice::FALSE))
    }

    /// As [`map`](Self::map), for a function that keeps zero, and so leaves a NULL as it is.
    #[inline(never)]
    pub(super) fn scale<A: Word>(
        self,
        a: &Vector,
        ty: Type,
        apply: impl Fn(Secret<A>) -> Secret<i64>,
    ) -> Result<Vector> {
        let len = if a.is_repeated() { 1 } else { self.live.len() };
        let mut values = Buffer::zeroed(len * NARROW)?;
        a.values().each_into(&mut values, NARROW, 0, [size_of::<A>(), NARROW], |from, to| {
            to.store(0, apply(from.load(0)));
        });
        let scaled = a.with_values(ty, len, values);
        Ok(if a.is_repeated() { scaled.repeated() } else { scaled })
    }

    /// Applies a function of one number that tells whether it failed.
    #[inline(never)]
    pub(super) fn try_map<A: Scalar, R: Scalar>(
        self,
        a: &Vector,
        ty: Type,
        fault: Option<Fault>,
        apply: impl Fn(A) -> (R, Choice),
    ) -> Result<Vector> {
        self.strict_over(([a], [a.values()]), ty, fault, |[a], present, cell| {
            let (value, failed) = apply(A::load(a));
            put(cell, present, value);
            failed
        })
    }

    /// Applies a function of two numbers that tells whether it failed.
    #[inline(never)]
    pub(super) fn try_zip<A: Scalar, B: Scalar, R: Scalar>(
        self,
        operands: [&Vector; 2],
        ty: Type,
        fault: Option<Fault>,
        apply: impl Fn(A, B) -> (R, Choice),
    ) -> Result<Vector> {
        self.strict_over(
            (operands, operands.map(Vector::values)),
            ty,
            fault,
            |[a, b], present, cell| {
                let (value, failed) = apply(A::load(a), B::load(b));
                put(cell, present, value);
                failed
            },
        )
    }

    /// Raises `fault` where two numbers are `wrong`.
    pub(super) fn forbid<T: Scalar>(
        self,
        operands: [&Vector; 2],
        fault: Fault,
        wrong: impl Fn(T, T) -> Choice,
    ) -> Result<()> {
        let check = |a, b| (Byte::new(0), wrong(a, b));
        self.try_zip(operands, Type::Boolean, Some(fault), check).map(drop)
    }
}
