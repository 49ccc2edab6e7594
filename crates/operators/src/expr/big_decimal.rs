//! Arithmetic on the [payloads](any_numeric) of a `NUMERIC` of no stated precision. Each result is
//! PostgreSQL's, digit for digit, or is out of range.
//!
//! The point is fixed, so numbers add and compare as integers do. A *position* counts digits from
//! the least significant one that a payload can hold.

use std::array::from_fn;

use oubliette_primitives::arithmetic::Divisor;
use oubliette_primitives::{Byte, Choice, Secret, SecretBytes, Select};
use oubliette_protocol::any_numeric::{self, BASE, FRACTION_LIMBS, LIMB_DIGITS, LIMBS};
use oubliette_protocol::limits::MAX_PRECISION;

use super::arithmetic::Addend;
use super::decimal::{Decimal, power_of_ten, signed};
use crate::scalar::Scalar;

pub(super) type Limb = Secret<i64>;
/// A count of digits, or a position.
pub(super) type Digits = Secret<i64>;

/// The least significant digits of a number that has lost some at its end.
const KEPT_DIGITS: i64 = 44;
pub(super) const MAX_SCALE: i64 = any_numeric::MAX_SCALE as i64;
const TOP: usize = LIMBS - 1;
/// The bound on the top limb. It leaves room to round any number up.
const TOP_LIMIT: i64 = BASE / 10;
/// The least significant digits that PostgreSQL gives a quotient.
const QUOTIENT_DIGITS: i64 = 16;

/// Each power of ten up to the base.
const POWERS: [Divisor; LIMB_DIGITS + 1] = {
    let (mut powers, mut at) = ([Divisor::new(1).unwrap(); _], 1);
    while at < powers.len() {
        powers[at] = Divisor::new(power_of_ten(at as u8)).unwrap();
        at += 1;
    }
    powers
};

#[derive(Clone, Copy, Default)]
pub(crate) struct BigDecimal {
    pub(super) limbs: [Limb; LIMBS],
    /// The digits after the point that are printed. All later ones are zero.
    pub(super) scale: Digits,
}

impl Select for BigDecimal {
    #[inline]
    fn select(choice: Choice, yes: Self, no: Self) -> Self {
        let (limbs, scale) = choice.select((yes.limbs, yes.scale), (no.limbs, no.scale));
        Self { limbs, scale }
    }
}

impl Scalar for BigDecimal {
    fn load(payload: &[Byte]) -> Self {
        let limbs = from_fn(|at| payload.load::<i32>(at * size_of::<i32>()).cast());
        Self { limbs, scale: payload[any_numeric::WIDTH - 1].cast() }
    }

    fn store(self, payload: &mut [Byte]) {
        for (at, limb) in self.limbs.into_iter().enumerate() {
            payload.store(at * size_of::<i32>(), limb.cast::<i32>());
        }
        payload[any_numeric::WIDTH - 1] = self.scale.cast();
    }

    fn less(self, other: Self) -> Choice {
        is_below(&self.limbs, &other.limbs)
    }
}

impl Addend for BigDecimal {
    fn plus(mut self, other: Self) -> (Self, Choice) {
        add(&mut self.limbs, other.limbs, Choice::FALSE);
        self.scale = self.scale.max(other.scale);
        (self, self.is_out_of_range())
    }
}

/// Each operation that can fail also tells whether it did.
impl BigDecimal {
    /// `units` over 10^`scale`.
    pub(super) fn from_fixed(mut units: Decimal, scale: u8) -> Self {
        const MOST_LIMBS: usize = LIMBS - FRACTION_LIMBS;
        let shift = MAX_SCALE as usize - usize::from(scale);
        let (mut limbs, first) = ([Limb::default(); LIMBS], shift / LIMB_DIGITS);
        for limb in &mut limbs[first..][..MOST_LIMBS - 1] {
            let low;
            (units, low) = POWERS[LIMB_DIGITS].div_rem_euclid(units);
            *limb = low.cast();
        }
        limbs[first + MOST_LIMBS - 1] = units.cast();
        limbs = limbs.map(|limb| limb * POWERS[shift % LIMB_DIGITS].get() as i64);
        carry(&mut limbs[first..]);
        Self { limbs, scale: Digits::new(scale.into()) }
    }

    /// The units of a `NUMERIC(precision, scale)`, with halves rounded away from zero.
    pub(super) fn to_fixed(self, precision: u8, scale: u8) -> (Decimal, Choice) {
        let shift = MAX_SCALE as usize - usize::from(scale);
        let size = self.magnitude().rounded_at(Digits::new(shift as i64));
        let (mut units, mut too_long) = (Secret::<u128>::new(0), Choice::FALSE);
        for at in (shift / LIMB_DIGITS..LIMBS).rev() {
            let dropped = shift.saturating_sub(at * LIMB_DIGITS);
            let taken = (LIMB_DIGITS - dropped) as u8;
            too_long |= units.at_least(power_of_ten(precision.saturating_sub(taken)));
            units = units * power_of_ten(taken)
                + POWERS[dropped].div_rem_euclid(size.limbs[at]).0.cast();
        }
        let (value, too_large) = signed(units, self.is_negative(), precision);
        (value, too_long | too_large)
    }

    /// One, at `position`, or zero if there is no such position.
    pub(super) fn unit(position: Digits) -> Self {
        let (index, place) = limb_and_place(position);
        let power = pick(place, POWERS.map(|power| Limb::new(power.get() as i64)));
        let limbs = from_fn(|at| power.only_if(index.equals(at as i64)));
        Self { limbs, scale: (-position + MAX_SCALE).max(0) }
    }

    /// Whether any bytes make a number that a column may hold, which every client can decode.
    pub(crate) fn is_storable(self) -> Choice {
        let in_range = self.limbs[..TOP].iter().map(|limb| limb.cast::<u64>().less(BASE as u64));
        let is_normal = in_range.fold(!self.is_out_of_range(), |all, each| all & each);
        is_normal & self.magnitude().trimmed().scale.at_most(self.scale) & self.fits_a_result()
    }

    /// Whether a client can decode this number.
    pub(crate) fn fits_a_result(self) -> Choice {
        let (size, digits) = (self.magnitude(), i64::from(MAX_PRECISION));
        let needed = size.trimmed().scale;
        let most = Self::from_fixed(Secret::new(power_of_ten(MAX_PRECISION) as i128 - 1), 0);
        // A longer fraction is rounded in a result, which must leave enough of it.
        let is_long = size.length().at_least(MAX_SCALE - digits + QUOTIENT_DIGITS);
        !most.less(size) & (needed.at_most(digits) | is_long)
    }

    pub(super) fn is_negative(self) -> Choice {
        self.limbs[TOP].is_negative()
    }

    pub(super) fn is_zero(self) -> Choice {
        are_zero(&self.limbs)
    }

    fn is_out_of_range(self) -> Choice {
        self.limbs[TOP].at_least(TOP_LIMIT)
            | self.limbs[TOP].less(-TOP_LIMIT)
            | self.scale.greater(MAX_SCALE)
    }

    pub(super) fn negate_if(mut self, choice: Choice) -> Self {
        for (at, limb) in self.limbs.iter_mut().enumerate() {
            let complement = !*limb + if at == TOP { 0 } else { BASE };
            choice.assign(limb, complement);
        }
        add(&mut self.limbs, [], choice);
        self
    }

    pub(super) fn magnitude(self) -> Self {
        self.negate_if(self.is_negative())
    }

    pub(super) fn times(self, other: Self) -> (Self, Choice) {
        let (size, too_large) = self.magnitude().truncated_product(other.magnitude());
        let is_exact = self.is_zero() | other.is_zero();
        let (size, too_small) = size.capped(MAX_SCALE.into());
        (
            size.negate_if(self.is_negative() ^ other.is_negative()),
            too_large | (too_small & !is_exact),
        )
    }

    /// This size, which is right to so many `places`, with no greater scale than that. It fails if that
    /// leaves it no more digits than a result shows.
    pub(super) fn capped(self, places: Digits) -> (Self, Choice) {
        let is_short = (self.length() + places - MAX_SCALE).less(KEPT_DIGITS);
        (Self { scale: self.scale.min(places), ..self }, self.scale.greater(places) & is_short)
    }

    /// The product of two numbers that are not negative, cut after [`MAX_SCALE`] digits. It fails
    /// only if it is too large.
    pub(super) fn truncated_product(self, other: Self) -> (Self, Choice) {
        let mut wide = [Limb::default(); 2 * LIMBS];
        for (at, a) in self.limbs.into_iter().enumerate() {
            wide[at..].iter_mut().zip(other.limbs).for_each(|(sum, b)| *sum += a * b);
        }
        carry(&mut wide);
        let limbs: [Limb; LIMBS] = from_fn(|at| wide[FRACTION_LIMBS + at]);
        let too_large = !are_zero(&wide[FRACTION_LIMBS + LIMBS..]) | limbs[TOP].at_least(TOP_LIMIT);
        (Self { limbs, scale: self.scale + other.scale }, too_large)
    }

    /// As [`truncated_product`](Self::truncated_product), the quotient by a number that is not zero.
    pub(super) fn truncated_quotient(self, other: Self) -> (Self, Choice) {
        let (limbs, too_large) = divide(self.limbs, other.limbs);
        (Self { limbs, scale: MAX_SCALE.into() }, too_large)
    }

    /// The quotient by a number that is not zero.
    pub(super) fn over(self, other: Self) -> (Self, Choice) {
        let (a, b) = (self.magnitude(), other.magnitude());
        let ((a_weight, a_first), (b_weight, b_first)) = (a.leading_group(), b.leading_group());
        let weight = a_weight - b_weight - a_first.at_most(b_first).to_word();
        let scale = (-weight * 4 + QUOTIENT_DIGITS).max(a.scale).max(b.scale);
        let (limbs, too_large) = divide(a.limbs, b.limbs);
        // Rounding needs one digit more than it keeps.
        let (size, too_small) = Self { limbs, scale }.capped((MAX_SCALE - 1).into());
        let (size, failed) = size.round(size.scale);
        let failed = failed | too_large | (too_small & !self.is_zero());
        (size.negate_if(self.is_negative() ^ other.is_negative()), failed)
    }

    /// The remainder by a number that is not zero.
    pub(super) fn remainder(self, other: Self) -> (Self, Choice) {
        let (a, b) = (self.magnitude(), other.magnitude());
        let (mut limbs, too_large) = divide(a.limbs, b.limbs);
        limbs[..FRACTION_LIMBS].fill(Limb::default());
        let multiple = Self { limbs, scale: Digits::new(0) }.truncated_product(b).0;
        (a.plus(multiple.negate_if(Choice::TRUE)).0.negate_if(self.is_negative()), too_large)
    }

    /// The number with so many `places` after the point, halves away from zero.
    pub(super) fn round(self, places: Digits) -> (Self, Choice) {
        let position = (-places + MAX_SCALE).max(0).min((LIMBS * LIMB_DIGITS) as i64);
        let size = Self { scale: places.max(0), ..self.magnitude().rounded_at(position) };
        (size.negate_if(self.is_negative()), size.is_out_of_range())
    }

    /// This, which is not negative, without the digits before `position`, and with halves rounded up.
    pub(super) fn rounded_at(mut self, position: Digits) -> Self {
        let half = Self::unit(position - 1).limbs.map(|limb| limb * 5);
        add(&mut self.limbs, half, Choice::FALSE);
        self.truncated_at(position)
    }

    /// This, which is not negative, without the digits before `position`.
    pub(super) fn truncated_at(mut self, position: Digits) -> Self {
        let (index, kept) = (limb_and_place(position).0, self.digits_from(position));
        for ((at, limb), unit) in (0..).zip(&mut self.limbs).zip(Self::unit(position).limbs) {
            *limb = index.less(at).select(*limb, kept * unit);
        }
        self
    }

    /// The digits from `position` up to the end of its limb.
    pub(super) fn digits_from(self, position: Digits) -> Limb {
        let (index, place) = limb_and_place(position);
        let limb = pick(index, self.limbs);
        pick(place, POWERS.map(|power| power.div_rem_euclid(limb).0))
    }

    /// The position after the most significant digit of a number that is not negative.
    pub(super) fn length(self) -> Digits {
        let (index, limb) = last_nonzero((0..).zip(self.limbs));
        let reached = POWERS.map(|power| limb.at_least(power.get() as i64));
        reached.into_iter().fold(index * LIMB_DIGITS as i64, |sum, one| sum + one.to_word())
    }

    /// The same number, printed with no zeros at the end of its fraction.
    pub(crate) fn trimmed(self) -> Self {
        let (index, limb) = last_nonzero((0..LIMBS).map(|at| (at as i64, self.limbs[at])).rev());
        let zeros = POWERS[1..].iter().map(|power| power.div_rem_euclid(limb).1.is_zero());
        let position = zeros.fold(index * LIMB_DIGITS as i64, |sum, one| sum + one.to_word());
        Self { scale: (-position + MAX_SCALE).max(0).only_if(limb.is_nonzero()), ..self }
    }

    /// The power and the value of the first digit in base 10,000, from which PostgreSQL takes the
    /// scale of a quotient. Both are zero for zero.
    pub(super) fn leading_group(self) -> (Digits, Limb) {
        let (index, limb) = last_nonzero((0..).zip(self.limbs));
        let upper = POWERS[4].div_rem_euclid(limb).0;
        let weight = (index - FRACTION_LIMBS as i64) * 2 + upper.is_nonzero().to_word();
        (weight.only_if(limb.is_nonzero()), upper.is_nonzero().select(upper, limb))
    }
}

fn limb_and_place(position: Digits) -> (Digits, Digits) {
    (position >> LIMB_DIGITS.ilog2(), position & (LIMB_DIGITS as i64 - 1))
}

/// The item at `index`, or zero if there is none.
fn pick<const N: usize>(index: Digits, items: [Limb; N]) -> Limb {
    (0..).zip(items).fold(Limb::default(), |found, (at, item)| index.equals(at).select(item, found))
}

/// The last of the numbered limbs that is not zero, or two zeros.
fn last_nonzero(limbs: impl Iterator<Item = (i64, Limb)>) -> (Digits, Limb) {
    limbs.fold(Default::default(), |found, (at, limb)| {
        limb.is_nonzero().select((Digits::new(at), limb), found)
    })
}

fn are_zero(limbs: &[Limb]) -> Choice {
    limbs.iter().fold(Limb::default(), |seen, limb| seen | *limb).is_zero()
}

fn is_below(a: &[Limb], b: &[Limb]) -> Choice {
    a.iter().zip(b).fold(Choice::FALSE, |borrow, (a, b)| (*a - borrow.to_word()).less(*b))
}

/// Brings all the limbs but the last into their range.
fn carry(limbs: &mut [Limb]) {
    for at in 1..limbs.len() {
        let (high, low) = POWERS[LIMB_DIGITS].div_rem_euclid(limbs[at - 1]);
        limbs[at - 1] = low;
        limbs[at] += high;
    }
}

/// Adds limbs that are in their range, and one more if `carried`.
fn add<const N: usize>(limbs: &mut [Limb], others: [Limb; N], mut carried: Choice) {
    let last = limbs.len() - 1;
    for (at, limb) in limbs.iter_mut().enumerate() {
        *limb += others.get(at).copied().unwrap_or_default() + carried.to_word();
        if at < last {
            carried = limb.at_least(BASE);
            *limb -= Limb::new(BASE).only_if(carried);
        }
    }
}

/// Long division of numbers that are not negative. It tells whether the quotient is too large.
fn divide(dividend: [Limb; LIMBS], mut divisor: [Limb; LIMBS]) -> ([Limb; LIMBS], Choice) {
    let mut rest = [Limb::default(); 2 * LIMBS];
    rest[FRACTION_LIMBS..][..LIMBS].copy_from_slice(&dividend);
    // Both move up until the divisor's top limb is in use, so that a float can guess each limb.
    let mut too_large = Choice::FALSE;
    for step in [8, 4, 2, 1] {
        let moves = are_zero(&divisor[LIMBS - step..]);
        too_large |= moves & !are_zero(&rest[2 * LIMBS - step..]);
        for limbs in [&mut divisor[..], &mut rest[..]] {
            for at in (0..limbs.len()).rev() {
                let lower = at.checked_sub(step).map_or(Limb::default(), |from| limbs[from]);
                moves.assign(&mut limbs[at], lower);
            }
        }
    }
    too_large |= !is_below(&rest[LIMBS..], &divisor);
    let leading = |limbs: &[Limb]| {
        let shifted = |sum: Secret<f64>, limb: &Limb| {
            sum * Secret::new(BASE as f64) + Secret::<f64>::from_integer(*limb)
        };
        limbs[LIMBS - 3..].iter().rfold(Secret::new(0.0), shifted)
    };
    let (mut quotient, unit) = ([Limb::default(); LIMBS], leading(&divisor));
    for (at, limb) in quotient.iter_mut().enumerate().rev() {
        let window = &mut rest[at..][..=LIMBS];
        // The ratio is off by far less than a half, so its nearest integer is right or one over.
        let guess = (leading(window) / unit).to_integer().0;
        window.iter_mut().zip(divisor).for_each(|(rest, divisor)| *rest -= guess * divisor);
        carry(window);
        let over = window[LIMBS].is_negative();
        add(window, divisor.map(|divisor| divisor.only_if(over)), Choice::FALSE);
        *limb = guess - over.to_word();
    }
    (quotient, too_large)
}
