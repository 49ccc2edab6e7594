//! The mathematical functions, and where each is defined.

use oubliette_primitives::{Choice, Result, Secret, SecretBytes};
use oubliette_protocol::{Math, Type};

use super::arithmetic::OUT_OF_RANGE;
use super::calendar::Number;
use super::floats::{Double, truncated};
use super::{BigDecimal, Kernel, big_elementary, elementary};
use crate::context::Fault;
use crate::scalar::{Scalar, put};
use crate::{UNCHECKED, Vector};

impl Kernel<'_> {
    pub(super) fn math(self, function: Math, operands: &[Vector], ty: Type) -> Result<Vector> {
        match (operands, operands.first().map(Vector::ty)) {
            ([value, start, end, count], Some(Type::Double)) => {
                self.width_bucket([value, start, end, count], float_bucket)
            }
            ([value, start, end, count], _) => {
                self.width_bucket([value, start, end, count], big_elementary::bucket)
            }
            ([a], Some(Type::Double)) => self.float_math(function, [a, a]),
            ([a, b], Some(Type::Double)) => self.float_math(function, [a, b]),
            ([a, places], _) if function == Math::Trunc => {
                let cut = |a: BigDecimal, places: Secret<i32>| a.cut(places.cast());
                self.try_zip([a, places], ty, OUT_OF_RANGE, cut)
            }
            ([a], _) => self.exact_math(function, [a, a]),
            ([a, b], _) => self.exact_math(function, [a, b]),
            _ => Err(UNCHECKED),
        }
    }

    /// Checks the domain of a function of one operand, which is given twice, or of two.
    fn check_domain<T: Scalar>(
        self,
        function: Math,
        operands: [&Vector; 2],
        has_no_power: fn(T, T) -> Choice,
    ) -> Result<()> {
        let outside: fn(T, T) -> Choice = match function {
            Math::Sqrt | Math::SqrtAtScale => |a, _| a.less(T::default()),
            Math::Ln | Math::Log => |a, b| !(T::default().less(a) & T::default().less(b)),
            Math::Power => has_no_power,
            _ => return Ok(()),
        };
        self.forbid(operands, Fault::OutsideDomain, outside)
    }

    fn float_math(self, function: Math, operands: [&Vector; 2]) -> Result<Vector> {
        self.check_domain(function, operands, elementary::has_no_power)?;
        let apply: fn(Double) -> Double = match function {
            Math::Exp => {
                return self.try_map(operands[0], Type::Double, OUT_OF_RANGE, elementary::exp);
            }
            Math::Power => {
                return self.try_zip(operands, Type::Double, OUT_OF_RANGE, elementary::power);
            }
            Math::Sqrt => elementary::sqrt,
            Math::Ln => elementary::ln,
            Math::Log => elementary::log10,
            _ => truncated,
        };
        self.map(operands[0], Type::Double, apply)
    }

    fn exact_math(self, function: Math, operands: [&Vector; 2]) -> Result<Vector> {
        self.check_domain(function, operands, BigDecimal::has_no_power)?;
        let apply: fn(BigDecimal, BigDecimal) -> (BigDecimal, Choice) = match function {
            Math::Sqrt => |a, _| a.sqrt(false),
            Math::SqrtAtScale => |a, _| a.sqrt(true),
            Math::Exp => |a, _| a.exp(),
            Math::Ln => |a, _| a.ln(),
            Math::Log => {
                let one = BigDecimal::from_fixed(Secret::new(1), 0);
                self.forbid(operands, Fault::DivisionByZero, |base: BigDecimal, _| {
                    base.minus(one).is_zero()
                })?;
                |base, a| a.log(base)
            }
            _ => BigDecimal::power,
        };
        self.try_zip(operands, Type::AnyNumeric, OUT_OF_RANGE, apply)
    }

    /// `inside` gives how many buckets lie before a value between the ends, or tells that the
    /// operands make no sense.
    fn width_bucket<T: Scalar>(
        self,
        operands: [&Vector; 4],
        inside: fn([T; 3], Number) -> (Double, Choice),
    ) -> Result<Vector> {
        self.strict(
            operands,
            Type::Int,
            Some(Fault::OutsideDomain),
            |[value, start, end, count], present, cell| {
                let ([value, start, end], count) =
                    ([value, start, end].map(T::load), count.load::<i32>(0).cast());
                let (before, wrong) = inside([value, start, end], count);
                let precedes = |a: T, b: T| start.less(end).select(a.less(b), b.less(a));
                let bucket = precedes(value, end).select(before.to_integer().0, count) + 1;
                let (bucket, too_many) =
                    bucket.only_if(!precedes(value, start)).overflowing_cast::<i32>();
                put(cell, present, bucket);
                wrong | too_many | count.less(1) | !(start.less(end) | end.less(start))
            },
        )
    }
}

fn float_bucket([value, start, end]: [Double; 3], count: Number) -> (Double, Choice) {
    let (one, span) = (Secret::new(1.0), end - start);
    let before = truncated(Double::from_integer(count) * (value - start) / span + one) - one;
    (before, value.is_nan() | span.is_nan() | span.is_infinite())
}
