//! Numbers and times to text. Each is laid out at fixed places, and then what is idle is dropped.

use oubliette_primitives::arithmetic::Divisor;
use oubliette_primitives::{Byte, Choice, Result, Secret, Word};
use oubliette_protocol::Type;
use oubliette_protocol::limits::MAX_PRECISION;

use super::Kernel;
use super::calendar::{Civil, DAY, HOUR, MINUTE, Number, SECOND, div_rem};
use super::decimal::Decimal;
use super::text::{put_text, skip, spare_for};
use crate::Vector;
use crate::scalar::Scalar;

/// How a timestamp is written. A date is its start.
pub(super) const TIME_FORM: [u8; 26] = *b"0000-00-00 00:00:00.000000";
/// Where the year, month, day, hour, minute, second and microsecond lie in it.
pub(super) const TIME_FIELDS: [std::ops::Range<usize>; 7] =
    [0..4, 5..7, 8..10, 11..13, 14..16, 17..19, 20..26];

impl Kernel<'_> {
    /// `value` as text of type `ty`. A `NUMERIC` comes with the least `places` after its point.
    pub(super) fn print(self, value: &Vector, places: Option<&Vector>, ty: Type) -> Result<Vector> {
        let Some((whole, scale)) = value.ty().digits() else { return self.print_time(value, ty) };
        let value = &self.cast(value, Type::numeric(MAX_PRECISION, scale))?;
        let (width, point) = (ty.payload_width(), 1 + usize::from(whole.max(1)));
        let mut spare = spare_for(width)?;
        let operands = [value, places.unwrap_or(value)];
        self.strict(operands, ty, None, |[value, least], present, cell| {
            let value = <Decimal as Scalar>::load(value);
            let (before, after) = spare[..width].split_at_mut(point);
            let mut size = value.magnitude();
            if let [point, fraction @ ..] = after {
                *point = Byte::new(b'.');
                fraction.fill(Byte::new(b'0'));
                size = write_digits(&mut fraction[..scale.into()], size);
                drop_last_zeros(after, Scalar::load(least));
            }
            write_digits(before, size);
            let idle = sign_first_digit(before, value.is_negative());
            skip(&mut spare, width, idle, point);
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

/// Fills `digits` with the last digits of `number`, and gives what is left of it.
fn write_digits<T: Word>(digits: &mut [Byte], mut number: Secret<T>) -> Secret<T> {
    for digit in digits.iter_mut().rev() {
        let last;
        (number, last) = const { Divisor::new(10).unwrap() }.div_rem_euclid(number);
        *digit = last.cast::<u8>() + b'0';
    }
    number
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
