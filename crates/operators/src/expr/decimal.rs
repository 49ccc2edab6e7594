//! The payloads of a `NUMERIC(p,s)`.

use oubliette_primitives::{Choice, Secret};
use oubliette_protocol::limits::MAX_PRECISION;

/// A number times the power of ten that its type gives.
pub(super) type Decimal = Secret<i128>;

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
