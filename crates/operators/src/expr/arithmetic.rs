//! Arithmetic on integers, `NUMERIC`s and floats.

use oubliette_primitives::{Choice, Result, Secret, Word};
use oubliette_protocol::limits::MAX_PRECISION;
use oubliette_protocol::{Function, Type};

use super::decimal::{Decimal, power_of_ten, signed};
use super::{BigDecimal, Kernel};
use crate::context::Fault;
use crate::scalar::Scalar;
use crate::{UNCHECKED, Vector};

pub(super) const OUT_OF_RANGE: Option<Fault> = Some(Fault::NumberOutOfRange);

/// A number that `+` and `SUM` can add.
pub(crate) trait Addend: Scalar {
    /// The sum, and whether it is out of range.
    fn plus(self, other: Self) -> (Self, Choice);
}

macro_rules! integers {
    ($($integer:ty)*) => {$(
        impl Addend for Secret<$integer> {
            #[inline(always)]
            fn plus(self, other: Self) -> (Self, Choice) {
                self.overflowing_add(other)
            }
        }
    )*};
}
integers!(i16 i32 i64);

impl Addend for Decimal {
    #[inline(always)]
    fn plus(self, other: Self) -> (Self, Choice) {
        within_precision(self.overflowing_add(other))
    }
}

#[inline(always)]
fn within_precision((value, wrapped): (Decimal, Choice)) -> (Decimal, Choice) {
    (value, wrapped | value.magnitude().at_least(power_of_ten(MAX_PRECISION)))
}

// As in PostgreSQL, finite operands may not give an infinity, nor nonzero factors a zero.
macro_rules! floats {
    ($($float:ty, $binary:ident;)*) => {$(
        impl Addend for Secret<$float> {
            #[inline(always)]
            fn plus(self, other: Self) -> (Self, Choice) {
                let sum = self + other;
                (sum, sum.is_infinite() & !self.is_infinite() & !other.is_infinite())
            }
        }

        fn $binary(kernel: Kernel, function: Function, operands: [&Vector; 2]) -> Result<Vector> {
            type Float = Secret<$float>;
            let ty = operands[0].ty();
            match function {
                Function::Add => kernel.try_zip(operands, ty, OUT_OF_RANGE, Float::plus),
                Function::Subtract => {
                    kernel.try_zip(operands, ty, OUT_OF_RANGE, |a: Float, b: Float| a.plus(-b))
                }
                Function::Multiply => {
                    kernel.try_zip(operands, ty, OUT_OF_RANGE, |a: Float, b: Float| {
                        let product = a * b;
                        let over = product.is_infinite() & !a.is_infinite() & !b.is_infinite();
                        (product, over | (product.is_zero() & !a.is_zero() & !b.is_zero()))
                    })
                }
                Function::Divide => {
                    let by_zero = |a: Float, b: Float| b.is_zero() & !a.is_nan();
                    kernel.forbid(operands, Fault::DivisionByZero, by_zero)?;
                    kernel.try_zip(operands, ty, OUT_OF_RANGE, |a: Float, b: Float| {
                        let quotient = a / b;
                        let over = quotient.is_infinite() & !a.is_infinite();
                        (quotient, over | (quotient.is_zero() & !a.is_zero() & !b.is_infinite()))
                    })
                }
                _ => Err(UNCHECKED),
            }
        }
    )*};
}
floats! {
    f32, reals;
    f64, doubles;
}

impl Kernel<'_> {
    pub(super) fn unary_arithmetic(self, function: Function, a: &Vector) -> Result<Vector> {
        let ty = a.ty();
        match (function, ty) {
            (_, Type::SmallInt) => self.change_sign::<i16>(function, a),
            (_, Type::Int) => self.change_sign::<i32>(function, a),
            (_, Type::BigInt) => self.change_sign::<i64>(function, a),
            (_, Type::Numeric { .. }) => self.change_sign::<i128>(function, a),
            (Function::Negate, Type::AnyNumeric) => {
                self.map(a, ty, |a: BigDecimal| a.negate_if(Choice::TRUE))
            }
            (Function::Abs, Type::AnyNumeric) => self.map(a, ty, BigDecimal::magnitude),
            (Function::Negate, Type::Real) => self.map(a, ty, |a: Secret<f32>| -a),
            (Function::Negate, Type::Double) => self.map(a, ty, |a: Secret<f64>| -a),
            (Function::Abs, Type::Real) => self.map(a, ty, Secret::<f32>::abs),
            (Function::Abs, Type::Double) => self.map(a, ty, Secret::<f64>::abs),
            (Function::Round, Type::Double) => self.map(a, ty, Secret::<f64>::round_ties_even),
            _ => Err(UNCHECKED),
        }
    }

    fn change_sign<T: Word>(self, function: Function, a: &Vector) -> Result<Vector>
    where
        Secret<T>: Scalar,
    {
        let always = Choice::new(function == Function::Negate);
        let fault = OUT_OF_RANGE.filter(|_| a.ty().is_integer());
        self.try_map(a, a.ty(), fault, |a: Secret<T>| {
            let changed = a.negate_if(always | a.is_negative());
            (changed, a.is_negative() & changed.is_negative())
        })
    }

    pub(super) fn binary_arithmetic(
        self,
        function: Function,
        a: &Vector,
        b: &Vector,
        ty: Type,
    ) -> Result<Vector> {
        match ty {
            Type::SmallInt => self.integers::<i16>(function, [a, b]),
            Type::Int => self.integers::<i32>(function, [a, b]),
            Type::BigInt => self.integers::<i64>(function, [a, b]),
            Type::Numeric { precision, .. } => self.decimals(function, [a, b], ty, precision),
            Type::AnyNumeric => self.big_decimals(function, [a, b]),
            Type::Real => reals(self, function, [a, b]),
            Type::Double => doubles(self, function, [a, b]),
            _ => Err(UNCHECKED),
        }
    }

    fn integers<T: Word>(self, function: Function, operands: [&Vector; 2]) -> Result<Vector>
    where
        Secret<T>: Addend,
    {
        let ty = operands[0].ty();
        match function {
            Function::Add => self.try_zip(operands, ty, OUT_OF_RANGE, Secret::<T>::plus),
            Function::Subtract => {
                self.try_zip(operands, ty, OUT_OF_RANGE, |a: Secret<T>, b: Secret<T>| {
                    a.overflowing_sub(b)
                })
            }
            Function::Multiply => {
                self.try_zip(operands, ty, OUT_OF_RANGE, |a: Secret<T>, b: Secret<T>| {
                    a.overflowing_mul(b)
                })
            }
            Function::Divide => {
                self.forbid_zero::<T>(operands)?;
                self.try_zip(operands, ty, OUT_OF_RANGE, |a: Secret<T>, b: Secret<T>| {
                    let quotient = a.div_rem(b).0;
                    (quotient, a.is_negative() & b.is_negative() & quotient.is_negative())
                })
            }
            Function::Remainder => self.remainder::<T>(operands),
            _ => Err(UNCHECKED),
        }
    }

    fn forbid_zero<T: Word>(self, operands: [&Vector; 2]) -> Result<()>
    where
        Secret<T>: Scalar,
    {
        self.forbid(operands, Fault::DivisionByZero, |_, divisor: Secret<T>| divisor.is_zero())
    }

    fn remainder<T: Word>(self, operands: [&Vector; 2]) -> Result<Vector>
    where
        Secret<T>: Scalar,
    {
        let remainder = |a: Secret<T>, b: Secret<T>| (a.div_rem(b).1, b.is_zero());
        self.try_zip(operands, operands[0].ty(), Some(Fault::DivisionByZero), remainder)
    }

    fn decimals(
        self,
        function: Function,
        operands: [&Vector; 2],
        ty: Type,
        precision: u8,
    ) -> Result<Vector> {
        // Short of the greatest precision, a sum or product has a type that is wide enough.
        let fault = OUT_OF_RANGE.filter(|_| precision == MAX_PRECISION);
        match function {
            Function::Add if fault.is_none() => {
                self.try_zip(operands, ty, None, |a: Decimal, b: Decimal| (a + b, Choice::FALSE))
            }
            Function::Subtract if fault.is_none() => {
                self.try_zip(operands, ty, None, |a: Decimal, b: Decimal| (a - b, Choice::FALSE))
            }
            Function::Add => self.try_zip(operands, ty, fault, Decimal::plus),
            Function::Subtract => {
                self.try_zip(operands, ty, fault, |a: Decimal, b: Decimal| a.plus(-b))
            }
            Function::Multiply if fault.is_none() => {
                self.try_zip(operands, ty, None, |a: Decimal, b: Decimal| (a * b, Choice::FALSE))
            }
            Function::Multiply => self.try_zip(operands, ty, fault, |a: Decimal, b: Decimal| {
                within_precision(a.overflowing_mul(b))
            }),
            Function::Remainder => self.remainder::<i128>(operands),
            Function::Round => {
                self.forbid_zero::<i128>(operands)?;
                self.try_zip(operands, ty, OUT_OF_RANGE, |a: Decimal, step: Decimal| {
                    let (size, step) = (a.magnitude(), step.magnitude());
                    let rest = size.div_rem(step).1;
                    let rounded = size - rest + step.only_if(rest.at_least(step - rest));
                    signed(rounded, a.is_negative(), precision)
                })
            }
            _ => Err(UNCHECKED),
        }
    }

    fn big_decimals(self, function: Function, operands: [&Vector; 2]) -> Result<Vector> {
        let ty = Type::AnyNumeric;
        if matches!(function, Function::Divide | Function::Remainder) {
            self.forbid(operands, Fault::DivisionByZero, |_, divisor: BigDecimal| {
                divisor.is_zero()
            })?;
        }
        let apply: fn(BigDecimal, BigDecimal) -> (BigDecimal, Choice) = match function {
            Function::Add => BigDecimal::plus,
            Function::Subtract => |a, b| a.plus(b.negate_if(Choice::TRUE)),
            Function::Multiply => BigDecimal::times,
            Function::Divide => BigDecimal::over,
            Function::Remainder => BigDecimal::remainder,
            Function::Round => {
                let round = |a: BigDecimal, places: Secret<i32>| a.round(places.cast());
                return self.try_zip(operands, ty, OUT_OF_RANGE, round);
            }
            _ => return Err(UNCHECKED),
        };
        self.try_zip(operands, ty, OUT_OF_RANGE, apply)
    }
}
