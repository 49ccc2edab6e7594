//! Roots, powers and logarithms of a `NUMERIC`. Each is worked out to over 64 digits, and rounded
//! to the scale that PostgreSQL 15 chooses. Each also tells whether it is out of range.

use std::f64::consts::{LN_10, LOG10_E};
use std::sync::LazyLock;

use oubliette_primitives::{Choice, Secret};

use super::arithmetic::Addend;
use super::big_decimal::{BigDecimal, Digits, MAX_SCALE};
use super::elementary;
use super::floats::{Double, to_double, truncated};
use crate::scalar::Scalar;

/// The least significant digits that PostgreSQL gives a result.
const LEAST_DIGITS: i64 = 16;
/// The significant digits that are sure to be right.
const SURE_DIGITS: i64 = 64;
/// The limbs of the natural logarithm of ten.
const LN_TEN: [i64; 11] = [
    67_735_248, 67_572_609, 33_279_009, 77_297_603, 1_488_628, 42_076_011, 45_468_436, 84_017_991,
    29_940_456, 30_258_509, 2,
];

/// One over each number from 1 on.
static RECIPROCALS: LazyLock<[BigDecimal; 28]> = LazyLock::new(|| {
    std::array::from_fn(|at| fixed(1, 0).truncated_quotient(fixed(at as i128 + 1, 0)).0)
});

fn fixed(units: impl Into<Secret<i128>>, scale: u8) -> BigDecimal {
    BigDecimal::from_fixed(units.into(), scale)
}

fn ln_ten() -> BigDecimal {
    let limbs = std::array::from_fn(|at| Secret::new(LN_TEN.get(at).copied().unwrap_or(0)));
    BigDecimal { limbs, scale: Digits::new(0) }
}

/// The whole part of the power of ten that is e to the `exponent`, for one within reach.
fn decades(exponent: BigDecimal) -> Digits {
    truncated(to_double(exponent, false) * Secret::new(LOG10_E)).to_integer().0
}

impl BigDecimal {
    pub(super) fn minus(self, other: Self) -> Self {
        self.plus(other.negate_if(Choice::TRUE)).0
    }

    fn by(self, other: Self) -> Self {
        self.times(other).0
    }

    /// This, which is near the true value, with `places` digits after the point or those of `least`.
    fn settled(self, places: Digits, least: &[Self]) -> (Self, Choice) {
        let places = least.iter().fold(places.max(0), |most, each| most.max(each.scale));
        // Rounding away what is not sure first makes a true half exact.
        let sure = (-self.magnitude().length() + (MAX_SCALE + SURE_DIGITS)).min(MAX_SCALE - 2);
        let (size, too_small) = Self { scale: places, ..self.magnitude() }.capped(sure - 2);
        let (value, failed) = self.round(sure).0.round(size.scale);
        let is_zero = least.iter().fold(Choice::FALSE, |any, it| any | it.is_zero());
        (value, failed | sure.less(2) | (too_small & !(is_zero & self.is_zero())))
    }

    /// e to this power, unrounded.
    fn raised(self) -> (Self, Choice) {
        let (least, most) = (fixed(-200, 0), fixed(90, 0));
        let exponent = self.less(least).select(least, self.less(most).select(self, most));
        let tens = to_double(exponent, false) / Secret::new(LN_10) - Secret::new(0.51);
        let tens = tens.to_integer().0;
        // What is left is above zero. A 256th of it takes few terms, and eight squarings undo that.
        let rest = exponent.minus(ln_ten().by(fixed(tens.cast(), 0))).by(fixed(390_625, 8));
        let times = |a: Self, b: Self| a.truncated_product(b).0;
        let one = fixed(1, 0);
        let term = |later, share: &Self| times(times(later, rest), *share).plus(one).0;
        let size = (0..8).fold(RECIPROCALS.iter().rfold(one, term), |size, _| times(size, size));
        size.truncated_product(Self::unit(tens + MAX_SCALE))
    }

    /// The natural logarithm of a number above zero, unrounded.
    fn logarithm(self) -> (Self, Choice) {
        let tens = self.length() - (MAX_SCALE + 1);
        let shifted = |number: Self, by: Digits| number.by(Self::unit(-by + MAX_SCALE));
        let fraction = shifted(shifted(self, tens >> 1), tens - (tens >> 1));
        let guess = elementary::ln(to_double(fraction, false)) * Secret::new(1e15);
        let guess = fixed(guess.to_integer().0.cast(), 15);
        // The guess is off by the logarithm of one plus this, which is tiny.
        let excess = fraction.by(guess.negate_if(Choice::TRUE).raised().0).minus(fixed(1, 0));
        let term = |later: Self, share: &Self| share.minus(later).by(excess);
        let error = RECIPROCALS[..6].iter().rfold(Self::default(), term);
        (guess.plus(error).0.plus(ln_ten().by(fixed(tens.cast(), 0))).0, tens.less(-76))
    }

    /// PostgreSQL's estimate of the power of ten at which the logarithm begins.
    fn logarithm_weight(self) -> Digits {
        let apart = self.minus(fixed(1, 0)).magnitude();
        let near_one = (apart.length() - (MAX_SCALE + 1)).only_if(!apart.is_zero());
        let first_groups = self.truncated_at((self.leading_group().0 - 1) * 4 + MAX_SCALE);
        let size = elementary::ln(to_double(first_groups, false)).abs();
        let reaches = |bound: f64| (!size.less(bound.into())).to_word::<i64>();
        let far = reaches(0.1) + reaches(10.0) + reaches(100.0) - 1;
        fixed(1, 1).less(apart).select(far, near_one)
    }

    /// Of a number that is not negative. It has this number's own scale if it `keeps_scale`.
    pub(super) fn sqrt(self, keeps_scale: bool) -> (Self, Choice) {
        let (logarithm, failed) = self.logarithm();
        let root = self.is_zero().select(self, logarithm.by(fixed(5, 1)).raised().0);
        let places =
            if keeps_scale { self.scale } else { -self.leading_group().0 * 2 + (LEAST_DIGITS - 1) };
        let (root, unsure) = root.settled(places, &[self]);
        (root, unsure | (failed & !self.is_zero()))
    }

    pub(super) fn exp(self) -> (Self, Choice) {
        let (power, too_large) = self.raised();
        let (power, unsure) = power.settled(-decades(self) + LEAST_DIGITS, &[self]);
        (power, too_large | unsure | self.less(fixed(-200, 0)))
    }

    /// Of a number above zero.
    pub(super) fn ln(self) -> (Self, Choice) {
        let (logarithm, failed) = self.logarithm();
        let (logarithm, unsure) =
            logarithm.settled(-self.logarithm_weight() + LEAST_DIGITS, &[self]);
        (logarithm, failed | unsure)
    }

    /// Of a number above zero, to a `base` that is too, and is not one.
    pub(super) fn log(self, base: Self) -> (Self, Choice) {
        let ((above, failed), (below, base_failed)) = (self.logarithm(), base.logarithm());
        let (size, too_large) = above.magnitude().truncated_quotient(below.magnitude());
        let places = base.logarithm_weight() - self.logarithm_weight() + LEAST_DIGITS;
        let ratio = size.negate_if(above.is_negative() ^ below.is_negative());
        let (ratio, unsure) = ratio.settled(places, &[self, base]);
        (ratio, failed | base_failed | too_large | unsure)
    }

    fn is_whole(self) -> Choice {
        self.magnitude().trimmed().scale.is_zero()
    }

    /// Whether this has no power of that `exponent` among the real numbers.
    pub(super) fn has_no_power(self, exponent: Self) -> Choice {
        (self.is_zero() & exponent.is_negative()) | (self.is_negative() & !exponent.is_whole())
    }

    pub(super) fn power(self, exponent: Self) -> (Self, Choice) {
        let (logarithm, failed) = self.magnitude().logarithm();
        let logarithm = self.is_zero().select(self, logarithm).by(exponent);
        let (size, too_large) = logarithm.raised();
        let size = (self.is_zero() & !exponent.is_zero()).select(self, size);
        let is_odd = exponent.magnitude().digits_from(Digits::new(MAX_SCALE)).bit(0);
        let is_plain = exponent.is_whole() | self.is_zero();
        let places = (-decades(logarithm) + LEAST_DIGITS).max(exponent.scale);
        let places = is_plain.select(LEAST_DIGITS.into(), places);
        let base = (self.is_zero() & !exponent.is_whole()).select(Self::default(), self);
        let (power, unsure) = size.negate_if(self.is_negative() & is_odd).settled(places, &[base]);
        let is_far = !exponent.magnitude().less(fixed(i128::from(i32::MAX), 0));
        (power, (failed & !self.is_zero()) | too_large | unsure | is_far)
    }

    /// The number with no digits beyond so many `places` after the point.
    pub(super) fn cut(self, places: Digits) -> (Self, Choice) {
        let size = self.magnitude().truncated_at((-places + MAX_SCALE).max(0));
        (
            Self { scale: places.max(0), ..size }.negate_if(self.is_negative()),
            places.greater(MAX_SCALE),
        )
    }
}

/// The bucket of `value` among `count` from `start` to `end`, as a float, and whether it is unknown.
pub(super) fn bucket([value, start, end]: [BigDecimal; 3], count: Digits) -> (Double, Choice) {
    let (reach, too_large) = value.minus(start).times(fixed(count.cast(), 0));
    let (share, failed) = reach.over(end.minus(start));
    (to_double(share.cut(Digits::new(0)).0, false), too_large | failed)
}
