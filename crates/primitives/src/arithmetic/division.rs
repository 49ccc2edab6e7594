use core::num::NonZeroU128;

use crate::{Secret, Word};

impl<T: Word> Secret<T> {
    /// The quotient, cut towards zero, and the remainder, as `wrapping_div` and `wrapping_rem` give
    /// them. A divisor of zero gives numbers that mean nothing.
    ///
    /// ```
    /// # use oubliette_primitives::Secret;
    /// let (quotient, remainder) = Secret::new(-7_i32).div_rem(Secret::new(2));
    /// assert_eq!([quotient, remainder].map(|part| part.declassify("an example")), [-3, -1]);
    /// ```
    ///
    /// # Leakage
    /// None.
    #[inline]
    pub fn div_rem(self, divisor: Self) -> (Self, Self) {
        let bits = 8 * size_of::<T>() as u32;
        let (a, b) = (self.magnitude(), divisor.magnitude());
        let (quotient, remainder) = if bits > 64 {
            long_division(a, b, bits)
        } else {
            let low = a.cast::<u64>() << (64 - bits);
            let (quotient, remainder) = long_division(low, b.cast(), bits);
            (quotient.cast(), remainder.cast())
        };
        let negative = self.is_negative();
        (
            quotient.cast().negate_if(negative ^ divisor.is_negative()),
            remainder.cast().negate_if(negative),
        )
    }
}

/// Brings down the top `steps` bits of `low`, one by one. The quotient takes their place.
fn long_division<T: Word>(
    mut low: Secret<T>,
    divisor: Secret<T>,
    steps: u32,
) -> (Secret<T>, Secret<T>) {
    let top = 8 * size_of::<T>() as u32 - 1;
    let mut remainder = Secret::new(0_u8).cast::<T>();
    for _ in 0..steps {
        let carry = remainder.bit(top);
        remainder = remainder << 1 | low >> top;
        let fits = carry | remainder.at_least(divisor);
        remainder = fits.select(remainder - divisor, remainder);
        low = low << 1 | fits.to_word();
    }
    (low, remainder)
}

/// A public divisor, which divides secrets by multiplying: far quicker than
/// [`div_rem`](Secret::div_rem).
///
/// ```
/// # use oubliette_primitives::{Secret, arithmetic::Divisor};
/// const WEEK: Divisor = Divisor::new(7).unwrap();
/// let (weeks, days) = WEEK.div_rem_euclid(Secret::new(-1_i32));
/// assert_eq!([weeks, days].map(|part| part.declassify("an example")), [-1, 6]);
/// ```
///
/// # Leakage
/// The divisor.
#[derive(Clone, Copy, Debug)]
pub struct Divisor {
    divisor: NonZeroU128,
    reciprocal: u128,
}

impl Divisor {
    /// Prepares `divisor`, unless it is zero.
    ///
    /// # Leakage
    /// The divisor.
    pub const fn new(divisor: u128) -> Option<Self> {
        match NonZeroU128::new(divisor) {
            Some(divisor) => Some(Self { divisor, reciprocal: u128::MAX / divisor.get() }),
            None => None,
        }
    }

    /// The divisor.
    ///
    /// # Leakage
    /// The divisor.
    pub const fn get(self) -> u128 {
        self.divisor.get()
    }

    /// The quotient, rounded down, and the remainder, which is never negative. The remainder wraps
    /// if the divisor is beyond the range of `T`.
    ///
    /// # Leakage
    /// The divisor.
    #[inline(always)]
    pub fn div_rem_euclid<T: Word>(self, dividend: Secret<T>) -> (Secret<T>, Secret<T>) {
        // The complement of a negative number's quotient is the quotient of its complement.
        let negative = dividend.is_negative();
        let natural = negative.select(!dividend, dividend).cast::<u128>();
        // The reciprocal is rounded down, so that the estimate is right or one short.
        let estimate = if size_of::<T>() > 8 {
            natural.widening_mul(Secret::new(self.reciprocal)).1
        } else {
            (natural.cast::<u64>().cast::<u128>() * (self.reciprocal >> 64)) >> 64
        };
        let short = (natural - estimate * self.get()).at_least(self.get());
        let quotient = estimate.cast::<T>() + short.to_word();
        let quotient = negative.select(!quotient, quotient);
        (quotient, dividend - quotient * Secret::new(self.get()).cast())
    }
}
