//! Numbers and times to text. Each is laid out at fixed places, and then what is idle is dropped.

use oubliette_primitives::arithmetic::Divisor;
use oubliette_primitives::{Byte, Choice, Result, Secret, Word};
use oubliette_protocol::Type;
use oubliette_protocol::any_numeric::{FRACTION_LIMBS, LIMB_DIGITS, MAX_SCALE};

use super::calendar::{Civil, DAY, HOUR, MINUTE, Number, SECOND, div_rem};
use super::text::{put_text, skip, spare_for};
use super::{BigDecimal, Kernel};
use crate::Vector;
use crate::scalar::Scalar;

/// How a timestamp is written. A date is its start.
pub(super) const TIME_FORM: [u8; 26] = *b"0000-00-00 00:00:00.000000";
/// Where the year, month, day, hour, minute, second and microsecond lie in it.
pub(super) const TIME_FIELDS: [std::ops::Range<usize>; 7] =
    [0..4, 5..7, 8..10, 11..13, 14..16, 17..19, 20..26];

impl Kernel<'_> {
    /// `value` as text of type `ty`.
    pub(super) fn print(self, value: &Vector, ty: Type) -> Result<Vector> {
        match value.ty() {
            Type::Bpchar(_) => Ok(value.retyped(ty)),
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
        self.strict([&self.cast(value, Type::Timestamp)?], ty, None, |[value], present, cell| {
            let (day, time) = div_rem::<DAY>(<Number as Scalar>::load(value));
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
            put_text(cell, present, &text);
            Choice::FALSE
        })
    }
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
fn write_digits<T: Word>(digits: &mut [Byte], mut number: Secret<T>) {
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
