//! The payload of a [`Type::AnyNumeric`](crate::Type::AnyNumeric).
//!
//! It is a fixed-point number in base 10^8, and then one byte: how many digits after the point
//! are printed. The limbs are `i32`s, the least significant first. All lie from 0 up to the base
//! but the last, which carries the sign, so that numbers compare limb by limb.

use super::{Decimal, Numeral, quote};
use crate::limits::MAX_PRECISION;
use crate::{Failure, Result, SqlState};

/// The decimal digits in a limb.
pub const LIMB_DIGITS: usize = 8;
/// The base of the limbs.
pub const BASE: i64 = 10_i64.pow(LIMB_DIGITS as u32);
/// The number of limbs.
pub const LIMBS: usize = 15;
/// How many of them follow the point.
pub const FRACTION_LIMBS: usize = 10;
/// The most digits after the point.
pub const MAX_SCALE: usize = FRACTION_LIMBS * LIMB_DIGITS;
/// The bytes in a payload.
pub const WIDTH: usize = LIMBS * size_of::<i32>() + 1;
/// The bytes in the longest printed number, with its sign and point.
pub const PRINTED_WIDTH: usize = LIMBS * LIMB_DIGITS + 2;

/// A result that is rounded to fit a [`Decimal`] keeps at least so many digits.
const LEAST_SIGNIFICANT: u32 = 16;

type Limbs = [i64; LIMBS];

pub(super) fn encode(number: Decimal) -> Vec<u8> {
    let shift = MAX_SCALE - usize::from(number.scale());
    let (mut limbs, mut units) = ([0; LIMBS], number.units().unsigned_abs());
    for limb in &mut limbs[shift / LIMB_DIGITS..] {
        *limb = (units % BASE as u128) as i64 * 10_i64.pow((shift % LIMB_DIGITS) as u32);
        units /= BASE as u128;
    }
    let limbs = times(limbs, number.units().signum() as i64);
    limbs.iter().flat_map(|&limb| (limb as i32).to_le_bytes()).chain([number.scale()]).collect()
}

/// Fails if the number needs more room than a [`Decimal`] has, even when rounded.
pub(super) fn decode(payload: &[u8]) -> Result<Decimal> {
    let (limbs, scale) = payload.as_chunks();
    let limbs: Limbs = std::array::from_fn(|at| i32::from_le_bytes(limbs[at]).into());
    let sign = if limbs[LIMBS - 1] < 0 { -1 } else { 1 };
    let digits = times(limbs, sign).map(|limb| format!("{limb:0LIMB_DIGITS$}"));
    let digits: String = digits.into_iter().rev().collect();
    let (whole, fraction) = digits.split_at(digits.len() - MAX_SCALE);
    let text = format!("{}.{fraction}", whole.trim_start_matches('0'));
    let rounded = |scale: u8| {
        let units = Numeral::parse(&text)?.at_scale(scale);
        let is_enough =
            units.floor == units.ceiling || units.nearest >= 10_i128.pow(LEAST_SIGNIFICANT - 1);
        Decimal::new(units.nearest * i128::from(sign), scale).filter(|_| is_enough)
    };
    (0..=scale[0].min(MAX_PRECISION)).rev().find_map(rounded).ok_or_else(|| {
        let text = quote(text.trim_end_matches('0'));
        let message = format!("{text} does not fit the {MAX_PRECISION} digits of a NUMERIC result");
        Failure::new(SqlState::NUMBER_OUT_OF_RANGE, message)
            .with_help("round it, or cast it to DOUBLE PRECISION or TEXT")
    })
}

/// The limbs times `sign`, brought into their ranges.
fn times(mut limbs: Limbs, sign: i64) -> Limbs {
    limbs = limbs.map(|limb| limb * sign);
    for at in 1..LIMBS {
        limbs[at] += limbs[at - 1].div_euclid(BASE);
        limbs[at - 1] = limbs[at - 1].rem_euclid(BASE);
    }
    limbs
}
