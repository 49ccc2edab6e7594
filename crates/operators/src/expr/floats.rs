//! Conversions between `NUMERIC`s and floats, which round as they would by way of decimal text.

use oubliette_primitives::{Choice, Secret};
use oubliette_protocol::any_numeric::{BASE, FRACTION_LIMBS};

use super::arithmetic::Addend;
use super::big_decimal::{BigDecimal, Digits, MAX_SCALE};
use super::decimal::{Decimal, power_of_ten};

pub(super) type Double = Secret<f64>;
/// A number as the sum of a float and of what its rounding lost (Dekker).
pub(super) type Pair = (Double, Double);

/// The bits of an exponent of two that a [`BigDecimal`] can tell from zero and from overflow.
const EXPONENT_BITS: usize = 8;
/// A float that reaches this far into a [`BigDecimal`] keeps all its digits there, with many to spare.
const LEAST_LENGTH: i64 = 32;

/// The whole number next to `number` on the side of zero.
pub(super) fn truncated(number: Double) -> Double {
    let nearest = number.abs().round_ties_even();
    let size = number.abs().less(nearest).select(nearest - Secret::new(1.0), nearest);
    number.is_sign_negative().select(-size, size)
}

#[inline(always)]
pub(super) fn exact_product(a: Double, b: Double) -> Pair {
    let halves = |number: Double| {
        let spread = number * Secret::new(f64::from((1 << 27) + 1));
        let high = spread - (spread - number);
        (high, number - high)
    };
    let ((a1, a0), (b1, b0), product) = (halves(a), halves(b), a * b);
    (product, a1 * b1 - product + a1 * b0 + a0 * b1 + a0 * b0)
}

/// `large` is zero, or at least `small`.
#[inline(always)]
pub(super) fn exact_sum(large: Double, small: Double) -> Pair {
    let sum = large + small;
    (sum, small - (sum - large))
}

#[inline(always)]
pub(super) fn quotient((size, size_error): Pair, (unit, unit_error): Pair) -> Pair {
    let estimate = size / unit;
    let (back, back_error) = exact_product(estimate, unit);
    exact_sum(estimate, (size - back - back_error + size_error - estimate * unit_error) / unit)
}

/// The float nearest to a size. If it is `for_real`, it is nudged so that narrowing it cannot meet
/// a false tie: a double that is not exact then ends in an odd bit.
#[inline(always)]
fn finish((size, error): Pair, negative: Choice, for_real: bool) -> Double {
    let mut bits = size.to_bits();
    if for_real {
        let inexact = !error.is_zero();
        bits = (bits - (inexact & error.is_sign_negative()).to_word()) | inexact.to_word();
    }
    let size = Double::from_bits(bits);
    negative.select(-size, size)
}

/// Converts numbers of one scale.
pub(super) fn fixed_to_double(scale: u8, for_real: bool) -> impl Fn(Decimal) -> Double {
    const LIMB: u32 = 43;
    let unit = power_of_ten(scale) as f64;
    let unit_error = (power_of_ten(scale) as i128 - unit as i128) as f64;
    move |number| {
        let limb = |at: u32| {
            let bits = (number.magnitude() >> (at * LIMB)).cast::<i64>() & ((1 << LIMB) - 1);
            Double::from_integer(bits) * Secret::new((1_u128 << (at * LIMB)) as f64)
        };
        let (upper, upper_error) = exact_sum(limb(2), limb(1));
        let (size, error) = exact_sum(upper, limb(0));
        let size =
            quotient((size, upper_error + error), (Secret::new(unit), Secret::new(unit_error)));
        finish(size, number.is_negative(), for_real)
    }
}

pub(super) fn to_double(number: BigDecimal, for_real: bool) -> Double {
    let (base, zero) = (Secret::new(BASE as f64), Secret::new(0.0));
    let limbs = number.magnitude().limbs.map(Double::from_integer);
    let (fraction, whole) = limbs.split_at(FRACTION_LIMBS);
    // The two parts are summed apart, so that a number that lies between two floats stays exact.
    let fraction = fraction.iter().fold((zero, zero), |(size, error): Pair, &limb| {
        let (sum, sum_error) = exact_sum(limb, size);
        quotient((sum, sum_error + error), (base, zero))
    });
    let whole = whole.iter().rfold((zero, zero), |(size, error): Pair, &limb| {
        let (product, product_error) = exact_product(size, base);
        let (sum, sum_error) = exact_sum(product, limb);
        exact_sum(sum, error * base + product_error + sum_error)
    });
    let (sum, error) = exact_sum(whole.0, fraction.0);
    finish(exact_sum(sum, error + whole.1 + fraction.1), number.is_negative(), for_real)
}

/// A float as a decimal.
pub(super) struct Converted {
    pub value: BigDecimal,
    /// Whether it is infinite, NaN, or beyond the greatest decimal.
    pub too_large: Choice,
    /// Whether it is so near zero that it may have lost digits.
    pub too_small: Choice,
}

/// Converts floats by way of their first `digits` significant digits, with halves rounded to even.
pub(super) fn from_double(digits: u32) -> impl Fn(Double) -> Converted {
    const FRACTION_BITS: u32 = f64::MANTISSA_DIGITS - 1;
    let squares = |units: i128, scale: u8| {
        let mut power = BigDecimal::from_fixed(Secret::new(units), scale);
        [(); EXPONENT_BITS].map(|()| {
            let square = power.truncated_product(power).0;
            std::mem::replace(&mut power, square)
        })
    };
    let (doubles, halves) = (squares(2, 0), squares(5, 1));
    move |number| {
        let bits = number.abs().to_bits();
        let mantissa = (bits & ((1 << FRACTION_BITS) - 1)) | (1 << FRACTION_BITS);
        let exponent = (bits >> FRACTION_BITS).cast::<i64>() - 1023 - i64::from(FRACTION_BITS);
        let (down, steps) = (exponent.is_negative(), exponent.magnitude());
        let beyond = steps.at_least(1 << EXPONENT_BITS);
        let mut size = BigDecimal::from_fixed(mantissa.only_if(!beyond).cast(), 0);
        let mut too_large = beyond & !down;
        for bit in 0..EXPONENT_BITS {
            let (product, failed) = size.truncated_product(down.select(halves[bit], doubles[bit]));
            steps.bit(bit as u32).assign(&mut size, product);
            too_large |= steps.bit(bit as u32) & failed;
        }
        let length = size.length();
        let position = (length - i64::from(digits)).max(0);
        // Just below a half, rounding halves up keeps an even digit.
        let lowered = !size.digits_from(position).bit(0) & position.is_nonzero();
        let least = BigDecimal::unit(Digits::new(0)).negate_if(Choice::TRUE);
        let size = lowered.select(size.plus(least).0, size);
        let (size, rounded_out) = size.round(-position + MAX_SCALE);
        Converted {
            value: size.trimmed().negate_if(number.is_sign_negative()),
            too_large: too_large | rounded_out,
            too_small: length.less(LEAST_LENGTH) & !number.is_zero(),
        }
    }
}
