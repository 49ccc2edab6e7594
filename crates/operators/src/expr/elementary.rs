//! Roots, powers and logarithms of floats. The system's library branches on its arguments, so these
//! are sums of a fixed number of terms, in pairs of floats, and are rounded once at the end.

use std::f64::consts::{LN_2, LOG10_E, SQRT_2};

use oubliette_primitives::{Choice, Secret};

use super::calendar::Number;
use super::floats::{Double, Pair, exact_product, exact_sum, quotient, truncated};

const FRACTION_BITS: u32 = f64::MANTISSA_DIGITS - 1;
const BIAS: i64 = 1023;
const ZERO: Double = Secret::new(0.0);
const ONE: Double = Secret::new(1.0);
const INFINITY: Double = Secret::new(f64::INFINITY);
const LN_TWO: Pair = (Secret::new(LN_2), Secret::new(2.319_046_813_846_299_6e-17));

fn sum(a: Pair, b: Pair) -> Pair {
    let total = a.0 + b.0;
    let share = total - a.0;
    exact_sum(total, (a.0 - (total - share)) + (b.0 - share) + a.1 + b.1)
}

fn product(a: Pair, b: Pair) -> Pair {
    let (product, error) = exact_product(a.0, b.0);
    exact_sum(product, error + a.0 * b.1 + a.1 * b.0)
}

fn exactly(number: impl Into<Double>) -> Pair {
    (number.into(), ZERO)
}

fn clamped(number: Double, most: f64) -> Double {
    let size = number.abs().less(most.into()).select(number.abs(), most.into());
    number.is_sign_negative().select(-size, size)
}

fn power_of_two(exponent: Number) -> Double {
    Double::from_bits((exponent + BIAS).cast::<u64>() << FRACTION_BITS)
}

/// The size of a finite number other than zero, as one from 1 up to 2 and a power of two.
fn split(number: Double) -> (Double, Number) {
    let is_tiny = number.abs().less(f64::MIN_POSITIVE.into());
    let raised = Number::new(64).only_if(is_tiny);
    let bits = (number.abs() * power_of_two(raised)).to_bits();
    let fraction = Double::from_bits(bits & ((1 << FRACTION_BITS) - 1) | ONE.to_bits());
    (fraction, (bits >> FRACTION_BITS).cast::<i64>() - BIAS - raised)
}

fn is_finite(number: Double) -> Choice {
    number.abs().less(INFINITY)
}

/// The root of a number that is not negative, a bit at a time.
pub(super) fn sqrt(number: Double) -> Double {
    let (fraction, exponent) = split(number);
    let whole = fraction.to_bits() & ((1 << FRACTION_BITS) - 1) | 1 << FRACTION_BITS;
    let (mut rest, mut root) = (exponent.bit(0).select(whole << 2, whole << 1), Secret::new(0_u64));
    for bit in (0..=FRACTION_BITS + 1).rev() {
        let trial = (root << 1) + (1 << bit);
        let fits = rest.at_least(trial);
        (rest, root) =
            ((rest - trial.only_if(fits)) << 1, root | Secret::new(1 << bit).only_if(fits));
    }
    // No root lies halfway between two floats.
    let bits = ((exponent >> 1) + (BIAS - 1)).cast::<u64>() << FRACTION_BITS;
    (is_finite(number) & !number.is_zero())
        .select(Double::from_bits(bits + ((root + 1) >> 1)), number)
}

fn exp_of(exponent: Pair) -> Double {
    const FAR: f64 = 800.0;
    let exponent =
        exponent.0.abs().less(FAR.into()).select(exponent, exactly(clamped(exponent.0, FAR)));
    let twos = (exponent.0 / LN_TWO.0).round_ties_even();
    let rest = sum(exponent, product(exactly(-twos), LN_TWO));
    let term =
        |later, at: u8| sum(exactly(ONE), quotient(product(later, rest), exactly(f64::from(at))));
    let (size, twos) = ((1..=18).rev().fold(exactly(ONE), term).0, twos.to_integer().0);
    size * power_of_two(twos >> 1) * power_of_two(twos - (twos >> 1))
}

fn ln_of(number: Double) -> Pair {
    let (fraction, exponent) = split(number);
    let halves = Double::new(SQRT_2).less(fraction);
    let fraction = halves.select(fraction * Secret::new(0.5), fraction);
    let ratio = quotient(exactly(fraction - ONE), sum(exactly(fraction), exactly(ONE)));
    let square = product(ratio, ratio);
    let weight = |at: u8| quotient(exactly(2.0), exactly(f64::from(2 * at + 1)));
    let series =
        (0..18).rev().fold(exactly(ZERO), |later, at| sum(weight(at), product(later, square)));
    let twos = Double::from_integer(exponent + halves.to_word());
    sum(product(exactly(twos), LN_TWO), product(series, ratio))
}

/// Also whether it is out of range.
pub(super) fn exp(number: Double) -> (Double, Choice) {
    let power = number.is_nan().select(number, exp_of(exactly(number)));
    (power, is_finite(number) & (power.is_zero() | power.is_infinite()))
}

/// Of a number above zero.
pub(super) fn ln(number: Double) -> Double {
    is_finite(number).select(ln_of(number).0, number)
}

/// Of a number above zero. It rounds at the steps at which C libraries do.
pub(super) fn log10(number: Double) -> Double {
    const OF_TWO: [u64; 2] = [0x3FD3_4413_509F_6000, 0x3D59_FEF3_11F1_2B36];
    let [high, low] = OF_TWO.map(|bits| Double::from_bits(bits.into()));
    let (fraction, exponent) = split(number);
    let fraction = exponent.is_negative().select(fraction * Secret::new(0.5), fraction);
    let twos = Double::from_integer(exponent + exponent.is_negative().to_word());
    is_finite(number).select(twos * low + Secret::new(LOG10_E) * ln(fraction) + twos * high, number)
}

/// Whether `base` has no power of this `exponent` among the real numbers.
pub(super) fn has_no_power(base: Double, exponent: Double) -> Choice {
    let is_whole = truncated(exponent).equals(exponent);
    (base.is_zero() & exponent.less(ZERO)) | (base.less(ZERO) & !is_whole)
}

/// Also whether it is out of range.
pub(super) fn power(base: Double, exponent: Double) -> (Double, Choice) {
    // These stand in for the logarithms of zero and infinity, and for exponents that are too large.
    const FAR: f64 = 1e100;
    let is_plain = is_finite(base) & !base.is_zero();
    let grows = base.is_zero() ^ !exponent.is_sign_negative();
    let size = exp_of(product(ln_of(base), exactly(clamped(exponent, FAR))));
    let size = exponent.equals(Secret::new(0.5)).select(sqrt(base.abs()), size);
    let size = is_plain.select(size, grows.select(INFINITY, ZERO));
    let half = exponent * Secret::new(0.5);
    let is_odd = (half - truncated(half)).abs().equals(Secret::new(0.5));
    let power = (base.is_sign_negative() & is_odd).select(-size, size);
    let power = (base.is_nan() | exponent.is_nan()).select(Secret::new(f64::NAN), power);
    let power = (exponent.is_zero() | base.equals(ONE)).select(ONE, power);
    (power, is_plain & is_finite(exponent) & (power.is_zero() | power.is_infinite()))
}
