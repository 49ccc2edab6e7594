//! Numbers and times to text. Each is laid out at fixed places, and then what is idle is dropped.

use oubliette_primitives::arithmetic::Divisor;
use oubliette_primitives::{Byte, Choice, Result, Secret, SecretBytes, Word, as_secret};
use oubliette_protocol::Type;
use oubliette_protocol::any_numeric::{FRACTION_LIMBS, LIMB_DIGITS, MAX_SCALE};

use super::calendar::{Civil, DAY, HOUR, MINUTE, Number, SECOND, cut_div_rem, div_rem};
use super::gaps::Gaps;
use super::text::{put_text, skip, spare_for};
use super::{BigDecimal, Interval, Kernel, zone};
use crate::Vector;
use crate::scalar::{Scalar, clear_unless};

/// How a timestamp is written. A date is its start.
pub(super) const TIME_FORM: [u8; 26] = *b"0000-00-00 00:00:00.000000";
/// Where the year, month, day, hour, minute, second and microsecond lie in it.
pub(super) const TIME_FIELDS: [std::ops::Range<usize>; 7] =
    [0..4, 5..7, 8..10, 11..13, 14..16, 17..19, 20..26];

impl Kernel<'_> {
    /// `value` as text of type `ty`.
    pub(super) fn print(self, value: &Vector, ty: Type) -> Result<Vector> {
        match value.ty() {
            Type::Bpchar(_) | Type::Json(_) => Ok(value.retyped(ty)),
            Type::Jsonb(_) => self.print_jsonb(value, ty),
            Type::Bytea(_) => self.print_bytes(value, ty),
            Type::Real | Type::Double => self.print_float(value, ty),
            Type::Uuid => self.print_uuid(value, ty),
            Type::Time => self.print_with_gaps([value], ty, |[time]| clock(time.load(0))),
            Type::Interval => {
                self.print_with_gaps([value], ty, |[it]| interval(Interval::load(it)))
            }
            Type::Date | Type::Timestamp => self.print_time(value, ty),
            Type::AnyNumeric => self.print_number(value, ty, 1 + MAX_SCALE, write_decimal),
            _ => self.print_number(
                &self.cast(value, Type::BigInt)?,
                ty,
                0,
                |text, number: Number| {
                    write_digits(text, number.negate_if(number.is_negative()).cast::<u64>());
                    number.is_negative()
                },
            ),
        }
    }

    /// `write` lays out the digits, with so many bytes for the `fraction` and its point, and tells
    /// whether the number is negative.
    fn print_number<T: Scalar>(
        self,
        value: &Vector,
        ty: Type,
        fraction: usize,
        write: impl Fn(&mut [Byte], T) -> Choice,
    ) -> Result<Vector> {
        let width = ty.payload_width();
        let mut spare = spare_for(width)?;
        self.strict([value], ty, None, |[value], present, cell| {
            let negative = write(&mut spare[..width], T::load(value));
            let idle = sign_first_digit(&mut spare[..width - fraction], negative);
            skip(&mut spare, width, idle, width - fraction);
            put_text(cell, present, &spare);
            Choice::FALSE
        })
    }

    fn print_time(self, value: &Vector, ty: Type) -> Result<Vector> {
        self.strict([&self.as_timestamp(value)?], ty, None, |[value], present, cell| {
            put_text(cell, present, &timestamp(value.load(0)));
            Choice::FALSE
        })
    }

    pub(super) fn print_in_zone(self, operands: [&Vector; 2], ty: Type) -> Result<Vector> {
        // Converting finds a time that the zone takes out of the calendar.
        self.rezone(operands, Type::Timestamp)?;
        self.print_with_gaps(operands, ty, |[time, rules]| {
            let (time, shown) = (time.load::<i64>(0), zone::local(rules, time.load(0)));
            let (mut offset, size) = (clock(shown - time), (shown - time).magnitude().cast());
            let is_whole = [div_rem::<MINUTE>, div_rem::<HOUR>].map(|by| by(size).1.is_zero());
            for (start, is_whole) in [SECONDS_AT, SECONDS_AT - 3].into_iter().zip(is_whole) {
                clear_unless(&mut offset[start..], !is_whole);
            }
            let sign = shown.less(time).select(Byte::new(b'-'), Byte::new(b'+'));
            joined::<52>(&[&timestamp(shown), &[sign], &offset])
        })
    }

    /// `write` lays out the text with zeros where it is idle.
    pub(super) fn print_with_gaps<const N: usize, const LEN: usize>(
        self,
        operands: [&Vector; N],
        ty: Type,
        write: impl Fn([&[Byte]; N]) -> [Byte; LEN],
    ) -> Result<Vector> {
        let mut gaps = Gaps::default();
        self.strict(operands, ty, None, |payloads, present, cell| {
            let mut text = write(payloads);
            gaps.close(&mut text);
            put_text(cell, present, &text);
            Choice::FALSE
        })
    }
}

/// The parts one after another, and then zeros.
pub(super) fn joined<const LEN: usize>(parts: &[&[Byte]]) -> [Byte; LEN] {
    let mut bytes = parts.iter().copied().flatten().copied();
    std::array::from_fn(|_| bytes.next().unwrap_or_default())
}

fn timestamp(value: Number) -> [Byte; TIME_FORM.len()] {
    let (day, time) = div_rem::<DAY>(value);
    let Civil { year, month, day, .. } = Civil::new(day);
    let (hour, time) = div_rem::<HOUR>(time);
    let (minute, time) = div_rem::<MINUTE>(time);
    let (second, micros) = div_rem::<SECOND>(time);
    let mut text = TIME_FORM.map(Byte::new);
    let fields = [year, month, day, hour, minute, second, micros];
    for (place, field) in TIME_FIELDS.into_iter().zip(fields) {
        write_digits(&mut text[place], field);
    }
    drop_last_zeros(&mut text[TIME_FIELDS[5].end..], Secret::new(0));
    text
}

/// Where the colon before the seconds lies in a [`clock`].
const SECONDS_AT: usize = 13;

/// The size of `micros` as `HH:MM:SS[.F]`, with gaps.
fn clock(micros: Number) -> [Byte; 23] {
    let (hours, rest) = cut_div_rem::<HOUR>(micros);
    let text = timestamp(rest.magnitude().cast());
    joined(&[&count::<10>(hours, Number::new(2)), &text[TIME_FIELDS[3].end..]])
}

/// The size of `number`, with gaps for the leading zeros beyond its `least` digits.
pub(super) fn count<const LEN: usize>(number: Number, least: Number) -> [Byte; LEN] {
    let (mut digits, mut kept) = ([Byte::new(0); LEN], Choice::FALSE);
    write_digits(&mut digits, number.magnitude().cast::<u64>());
    for (at, digit) in digits.iter_mut().enumerate() {
        kept |= digit.differs(b'0') | least.at_least((LEN - at) as i64);
        *digit = digit.only_if(kept);
    }
    digits
}

fn interval(value: Interval) -> [Byte; 3 * 18 + 25] {
    let (mut begun, mut after_minus) = (Choice::FALSE, Choice::FALSE);
    let mut lead = |number: Number, shown: Choice| {
        let sign =
            number.is_negative().select(Byte::new(b'-'), Byte::new(b'+').only_if(after_minus));
        let lead = [Byte::new(b' ').only_if(begun), sign];
        shown.assign(&mut after_minus, number.is_negative());
        begun |= shown;
        lead
    };
    let (years, months) = cut_div_rem::<12>(value.months);
    let parts = [(years, " year"), (months, " mon"), (value.days, " day")].map(|(number, unit)| {
        let (shown, digits) = (number.is_nonzero(), count::<10>(number, Number::new(1)));
        let plural = Byte::new(b's').only_if(number.differs(1));
        let part =
            joined::<18>(&[&lead(number, shown), &digits, as_secret(unit.as_bytes()), &[plural]]);
        part.map(|byte| byte.only_if(shown))
    });
    let shown = value.micros.is_nonzero() | (value.months | value.days).is_zero();
    let time = joined::<25>(&[&lead(value.micros, shown), &clock(value.micros)]);
    joined(&[parts.as_flattened(), &time.map(|byte| byte.only_if(shown))])
}

fn write_decimal(text: &mut [Byte], number: BigDecimal) -> Choice {
    let (whole, fraction) = text.split_at_mut(text.len() - MAX_SCALE - 1);
    let limbs = number.magnitude().limbs;
    // The first byte is room for the sign.
    whole[0] = Byte::new(b'0');
    fraction[0] = Byte::new(b'.');
    let (low, high) = limbs.split_at(FRACTION_LIMBS);
    for (digits, limbs) in [(&mut whole[1..], high), (&mut fraction[1..], low)] {
        let places = digits.rchunks_exact_mut(LIMB_DIGITS);
        places.zip(limbs).for_each(|(digits, &limb)| write_digits(digits, limb));
    }
    drop_last_zeros(fraction, number.scale.cast());
    number.is_negative()
}

/// Fills `digits` with the last digits of `number`.
pub(super) fn write_digits<T: Word>(digits: &mut [Byte], mut number: Secret<T>) {
    for digit in digits.iter_mut().rev() {
        let last;
        (number, last) = const { Divisor::new(10).unwrap() }.div_rem_euclid(number);
        *digit = last.cast::<u8>() + b'0';
    }
}

/// Of a point and its digits, drops the last zeros beyond `least` places, and a point left bare.
fn drop_last_zeros(fraction: &mut [Byte], least: Secret<i32>) {
    let mut kept = Choice::FALSE;
    for (place, digit) in fraction.iter_mut().enumerate().skip(1).rev() {
        kept |= digit.differs(b'0') | least.at_least(place as i32);
        *digit = digit.only_if(kept);
    }
    fraction[0] = fraction[0].only_if(kept);
}

/// Turns the leading zeros into minus signs, and counts those that are not wanted.
fn sign_first_digit(digits: &mut [Byte], negative: Choice) -> Secret<u64> {
    let (mut leading, mut zeros) = (Choice::TRUE, Secret::new(0_u64));
    let last = digits.len() - 1;
    for digit in &mut digits[..last] {
        leading &= digit.equals(b'0');
        zeros += leading.to_word();
        leading.assign(digit, Byte::new(b'-'));
    }
    zeros - negative.to_word()
}
