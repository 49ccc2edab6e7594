//! `NUMERIC` payloads, and their conversion to and from floats.
//!
//! A float and a power of ten are multiplied without error, as the sum of two floats (Dekker), so
//! that conversions round as they would by way of decimal text.

use oubliette_primitives::{Choice, Secret};
use oubliette_protocol::limits::MAX_PRECISION;

/// A number times the power of ten that its type gives.
pub(super) type Decimal = Secret<i128>;
type Double = Secret<f64>;

/// For an exponent of at most [`MAX_PRECISION`].
#[inline(always)]
pub(super) const fn power_of_ten(exponent: u8) -> u128 {
    const POWERS: [u128; MAX_PRECISION as usize + 1] = {
        let (mut powers, mut at) = ([1; _], 1);
        while at < powers.len() {
            powers[at] = 10 * powers[at - 1];
            at += 1;
        }
        powers
    };
    POWERS[exponent as usize]
}

/// The number of this size and sign, and whether it has more digits than `precision`.
#[inline(always)]
pub(super) fn signed(size: Secret<u128>, negative: Choice, precision: u8) -> (Decimal, Choice) {
    (size.cast().negate_if(negative), size.at_least(power_of_ten(precision)))
}

/// `a * b / divisor` with halves rounded up, or the greatest number if that does not fit.
pub(super) fn nearest_ratio(
    a: Secret<u128>,
    b: Secret<u128>,
    divisor: Secret<u128>,
) -> Secret<u128> {
    let (quotient, rest, too_large) = a.mul_div(b, divisor);
    let (rounded, carried) = quotient.overflowing_add(rest.at_least(divisor - rest).to_word());
    (too_large | carried).select(Secret::new(u128::MAX), rounded)
}

fn float_power_of_ten(exponent: i32) -> f64 {
    let places = exponent.unsigned_abs() as u8;
    let first = places.min(MAX_PRECISION);
    let power = power_of_ten(first) as f64 * power_of_ten(places - first) as f64;
    if exponent < 0 { 1.0 / power } else { power }
}

/// The rounded product, and what the rounding lost.
#[inline(always)]
fn exact_product(a: Double, b: Double) -> (Double, Double) {
    let halves = |number: Double| {
        let spread = number * Secret::new(f64::from((1 << 27) + 1));
        let high = spread - (spread - number);
        (high, number - high)
    };
    let ((a1, a0), (b1, b0), product) = (halves(a), halves(b), a * b);
    (product, a1 * b1 - product + a1 * b0 + a0 * b1 + a0 * b0)
}

/// The rounded sum, and what the rounding lost. `large` is zero, or at least `small`.
#[inline(always)]
fn exact_sum(large: Double, small: Double) -> (Double, Double) {
    let sum = large + small;
    (sum, small - (sum - large))
}

/// Converts numbers of one scale to the nearest float.
pub(super) fn to_double(scale: u8) -> impl Fn(Decimal) -> Double {
    const LIMB: u32 = 43;
    let unit = power_of_ten(scale) as f64;
    let unit_error = Secret::new((power_of_ten(scale) as i128 - unit as i128) as f64);
    let unit = Secret::new(unit);
    move |number| {
        let limb = |at: u32| {
            let bits = (number.magnitude() >> (at * LIMB)).cast::<i64>() & ((1 << LIMB) - 1);
            Double::from_integer(bits) * Secret::new((1_u128 << (at * LIMB)) as f64)
        };
        let (upper, upper_error) = exact_sum(limb(2), limb(1));
        let (size, size_error) = exact_sum(upper, limb(0));
        let estimate = size / unit;
        let (back, back_error) = exact_product(estimate, unit);
        let rest = size - back - back_error + (upper_error + size_error) - estimate * unit_error;
        let nearest = estimate + rest / unit;
        number.is_negative().select(-nearest, nearest)
    }
}

/// How the floats from one power of ten to the next become decimals.
struct Decade {
    least: Double,
    /// A factor and a divisor that bring the significant digits before the point.
    to_digits: [Double; 2],
    /// A factor and a divisor that take those digits to the scale.
    to_scale: (Secret<u128>, Secret<u64>),
}

/// Converts floats to `NUMERIC(precision, scale)` by way of their first `digits` significant
/// digits, and tells whether they do not fit.
pub(super) fn from_double(
    digits: i32,
    precision: u8,
    scale: u8,
) -> impl Fn(Double) -> (Decimal, Choice) {
    let (whole, scale) = (i32::from(precision - scale), i32::from(scale));
    let decade = move |before_point: i32| {
        let shift = digits - before_point;
        let exact = |exponent: i32| Secret::new(power_of_ten(exponent.max(0) as u8));
        Decade {
            least: Secret::new(float_power_of_ten(before_point - 1)),
            to_digits: [shift, -shift].map(|by| Secret::new(float_power_of_ten(by.max(0)))),
            to_scale: (exact(scale - shift), exact(shift - scale).cast()),
        }
    };
    let (lowest, higher) = (decade(-scale), (1 - scale..=whole).map(decade).collect::<Vec<_>>());
    let limit = Secret::new(float_power_of_ten(whole));
    move |number| {
        let size = number.abs();
        let (mut to_digits, mut to_scale) = (lowest.to_digits, lowest.to_scale);
        for decade in &higher {
            let reached = size.to_bits().at_least(decade.least.to_bits());
            reached.assign(&mut to_digits, decade.to_digits);
            reached.assign(&mut to_scale, decade.to_scale);
        }
        let (factor, divisor) = to_scale;
        let rounded = (nearest_integer(size, to_digits) + (divisor >> 1)).div_rem(divisor).0;
        let (value, too_long) =
            signed(rounded.cast() * factor, number.is_sign_negative(), precision);
        (value, too_long | !size.less(limit))
    }
}

/// The integer nearest to `size * factor / divisor`, where one of the two is 1.
fn nearest_integer(size: Double, [factor, divisor]: [Double; 2]) -> Secret<u64> {
    let (scaled, scaled_error) = exact_product(size, factor);
    let estimate = scaled / divisor;
    let (back, back_error) = exact_product(estimate, divisor);
    let error = scaled - back + (scaled_error - back_error);
    // Only an estimate that has been rounded onto a half can round the wrong way.
    let half = Secret::new(0.5);
    let false_tie = (estimate - estimate.round_ties_even()).abs().equals(half) & !error.is_zero();
    let settled = estimate + error.is_sign_negative().select(-half, half);
    false_tie.select(settled, estimate).to_integer().0.cast()
}
