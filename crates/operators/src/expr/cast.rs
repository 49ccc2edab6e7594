//! Conversions between types. Numbers go by way of the widest type of their kind.

use oubliette_primitives::arithmetic::Divisor;
use oubliette_primitives::{Byte, Choice, Result, Secret};
use oubliette_protocol::Type;
use oubliette_protocol::limits::MAX_PRECISION;

use super::arithmetic::OUT_OF_RANGE;
use super::calendar::{DAY, div_rem};
use super::decimal::{Decimal, power_of_ten, signed};
use super::floats::{Converted, fixed_to_double, from_double, to_double};
use super::{BigDecimal, Interval, Kernel};
use crate::{UNCHECKED, Vector};

impl Kernel<'_> {
    pub(crate) fn cast(self, value: &Vector, to: Type) -> Result<Vector> {
        let mut value = value.clone();
        while value.ty() != to {
            value = self.cast_towards(&value, to)?;
        }
        Ok(value)
    }

    fn cast_towards(self, value: &Vector, to: Type) -> Result<Vector> {
        use Type::{
            AnyNumeric, BigInt, Boolean, Bpchar, Char, Date, Double, Int, Numeric, Real, SmallInt,
            Timestamp, Varchar,
        };
        match (value.ty(), to) {
            (Varchar(_), Char(_)) | (Bpchar(_), Varchar(_) | Char(_)) => {
                self.resize_text(&self.trim_end(value)?, to)
            }
            (Type::Jsonb(width), Type::Json(_)) => self.print_jsonb(value, Type::Json(width)),
            (from, _) if from.width().and(to.width()).is_some() => self.resize_text(value, to),
            (Varchar(_), Date | Timestamp) => self.parse_time(value, Timestamp),
            (Varchar(_), Type::Time) => self.parse_time(value, to),
            (Varchar(_), Type::Interval) => self.parse_interval(value),
            (Varchar(_), Real | Double) => self.parse_float(value, to),
            (Varchar(_), Type::Uuid) => self.parse_uuid(value),
            (Timestamp, Type::Time) => self.map(value, to, |time| div_rem::<DAY>(time).1),
            (Type::Interval, _) => self.map(value, to, |it: Interval| div_rem::<DAY>(it.micros).1),
            (Type::Time, _) => self.map(value, to, Interval::of_micros),
            (Varchar(_), _) => self.parse_number(value, to),
            (Date, Timestamp) => self.midnight(value),
            (Timestamp, Date) => self.day(value),
            (Boolean, Int) => self.map(value, to, Byte::cast::<i32>),
            (Int, Boolean) => self.map(value, to, |n: Secret<i32>| n.is_nonzero().to_word::<u8>()),

            (SmallInt, Int) => self.map(value, to, Secret::<i16>::cast::<i32>),
            (SmallInt, _) => self.scale(value, BigInt, Secret::<i16>::cast),
            (Int, _) => self.scale(value, BigInt, Secret::<i32>::cast),
            (BigInt, SmallInt) => {
                self.try_map(value, to, OUT_OF_RANGE, Secret::<i64>::overflowing_cast::<i16>)
            }
            (BigInt, Int) => {
                self.try_map(value, to, OUT_OF_RANGE, Secret::<i64>::overflowing_cast::<i32>)
            }
            (BigInt, Numeric { .. } | AnyNumeric) => {
                self.scale(value, Type::numeric(19, 0), Secret::<i64>::cast)
            }
            (BigInt, Real) => self.map(value, to, Secret::<f32>::from_integer),
            (BigInt, Double) => self.map(value, to, Secret::<f64>::from_integer),

            (Numeric { .. }, Numeric { .. }) => self.rescale(value, to),
            (Numeric { scale, .. }, AnyNumeric) => {
                self.map(value, to, |units| BigDecimal::from_fixed(units, scale))
            }
            (Numeric { scale, .. }, Real | Double) => {
                self.map(value, Double, fixed_to_double(scale, to == Real))
            }
            (Numeric { scale: 0, .. }, _) => {
                self.try_map(value, BigInt, OUT_OF_RANGE, Decimal::overflowing_cast::<i64>)
            }
            (Numeric { .. }, _) => self.rescale(value, Type::numeric(MAX_PRECISION, 0)),

            (AnyNumeric, Numeric { precision, scale }) => {
                self.try_map(value, to, OUT_OF_RANGE, |n: BigDecimal| n.to_fixed(precision, scale))
            }
            (AnyNumeric, Real | Double) => self.map(value, Double, |n| to_double(n, to == Real)),
            (AnyNumeric, _) => self.cast(value, Type::numeric(MAX_PRECISION, 0)),

            (Real | Double, Numeric { .. } | AnyNumeric) => self.float_to_decimal(value, to),
            (Real, _) => self.map(value, Double, Secret::<f32>::to_f64),
            (Double, Real) => self.try_map(value, to, OUT_OF_RANGE, |double: Secret<f64>| {
                let real = double.to_f32();
                (
                    real,
                    (real.is_infinite() ^ double.is_infinite())
                        | (real.is_zero() ^ double.is_zero()),
                )
            }),
            (Double, _) => self.try_map(value, BigInt, OUT_OF_RANGE, Secret::<f64>::to_integer),
            _ => Err(UNCHECKED),
        }
    }

    /// A [`Type::AnyNumeric`], on the way `to` any `NUMERIC`.
    fn float_to_decimal(self, value: &Vector, to: Type) -> Result<Vector> {
        let convert = from_double(if value.ty() == Type::Real { f32::DIGITS } else { f64::DIGITS });
        // Digits that are lost so near zero would be rounded away at any stated scale.
        let keeps_all = Choice::new(to == Type::AnyNumeric);
        self.try_map(&self.cast(value, Type::Double)?, Type::AnyNumeric, OUT_OF_RANGE, |number| {
            let Converted { value, too_large, too_small } = convert(number);
            (value, too_large | (too_small & keeps_all))
        })
    }

    fn rescale(self, value: &Vector, to: Type) -> Result<Vector> {
        let ((had_whole, had_scale), (whole, scale)) =
            value.ty().digits().zip(to.digits()).ok_or(UNCHECKED)?;
        if scale < had_scale {
            let unit = Divisor::new(power_of_ten(had_scale - scale)).ok_or(UNCHECKED)?;
            // Rounding up may add a digit.
            let fault = OUT_OF_RANGE.filter(|_| whole <= had_whole);
            return self.try_map(value, to, fault, |n: Decimal| {
                let rounded = unit.div_rem_euclid(n.magnitude() + unit.get() / 2).0;
                signed(rounded, n.is_negative(), whole + scale)
            });
        }
        let fault = OUT_OF_RANGE.filter(|_| whole < had_whole);
        if scale == had_scale && fault.is_none() {
            return Ok(value.retyped(to));
        }
        let (factor, limit) = (power_of_ten(scale - had_scale), power_of_ten(whole + had_scale));
        self.try_map(value, to, fault, |n: Decimal| {
            (n * factor as i128, n.magnitude().at_least(limit))
        })
    }
}
