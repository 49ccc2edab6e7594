//! Text to numbers and times. Every byte goes through every rule.

use oubliette_primitives::{Byte, Choice, Result, Secret};
use oubliette_protocol::Type;
use oubliette_protocol::limits::MAX_PRECISION;

use super::big_decimal::MAX_SCALE;
use super::calendar::{DAY, HOUR, MINUTE, Number, SECOND, first_day};
use super::decimal::{power_of_ten, signed};
use super::print::{TIME_FIELDS, TIME_FORM};
use super::{BigDecimal, Kernel};
use crate::Vector;
use crate::context::Fault;
use crate::scalar::put;

const INVALID: Option<Fault> = Some(Fault::InvalidText);

impl Kernel<'_> {
    /// The `NUMERIC` `to`, or for an integer type one that holds all its values.
    pub(super) fn parse_number(self, text: &Vector, to: Type) -> Result<Vector> {
        let (text, takes_point) = (self.trim(text)?, Choice::new(!to.is_integer()));
        let Some((whole, scale)) = to.digits() else {
            return self.strict([&text], to, INVALID, |[text], present, cell| {
                let read = Numeral::read(text, takes_point, MAX_SCALE as u64);
                let units = read.digits.size.cast().negate_if(read.negative);
                let unit = BigDecimal::unit(-read.places.cast::<i64>() + MAX_SCALE);
                put(cell, present, BigDecimal::from_fixed(units, 0).times(unit).0);
                read.wrong | read.digits.too_long | read.places.greater(MAX_SCALE as u64)
            });
        };
        self.strict([&text], Type::numeric(whole, scale), INVALID, |[text], present, cell| {
            let Numeral { mut digits, negative, places, half, wrong } =
                Numeral::read(text, takes_point, scale.into());
            for place in 0..u64::from(scale) {
                digits.push_if(places.at_most(place), Byte::new(0));
            }
            let (value, too_long) = signed(digits.size + half.to_word(), negative, whole + scale);
            put(cell, present, value);
            wrong | digits.too_long | too_long
        })
    }

    /// A `TIMESTAMP`.
    pub(super) fn parse_time(self, text: &Vector) -> Result<Vector> {
        self.strict([&self.trim(text)?], Type::Timestamp, INVALID, |[text], present, cell| {
            let byte = |at: usize| text.get(at).copied().unwrap_or_default();
            let digits = |place: std::ops::Range<usize>| {
                place.fold(Number::new(0), |sum, at| sum * 10 + (byte(at) & 0x0F).cast())
            };
            let [year, month, day, hour, minute, second, micros] = TIME_FIELDS.map(digits);
            let start = |month: Number| first_day(year * 12 + month - 3);
            let date = start(month) + day - 1;
            let time = hour * HOUR as i64 + minute * MINUTE as i64 + second * SECOND as i64;
            put(cell, present, date * DAY as i64 + time + micros);
            let no_day = year.is_zero() | month.is_zero() | month.greater(12) | day.is_zero();
            let no_time = hour.greater(23) | minute.greater(59) | second.greater(59);
            !has_time_form(byte) | no_day | no_time | date.at_least(start(month + 1))
        })
    }

    fn trim(self, text: &Vector) -> Result<Vector> {
        self.trim_start(&self.trim_end(text)?)
    }
}

/// Whether the bytes follow [`TIME_FORM`] up to the end of the day, the minute, the second or any
/// digit after that.
fn has_time_form(byte: impl Fn(usize) -> Byte) -> Choice {
    let [_, _, day, _, minute, second, micros] = TIME_FIELDS;
    let (mut right, mut ended) = (byte(TIME_FORM.len()).is_zero(), Choice::FALSE);
    for (at, form) in TIME_FORM.into_iter().enumerate() {
        let may_end = [day.end, minute.end, second.end].contains(&at) || at > micros.start;
        ended |= byte(at).is_zero() & Choice::new(may_end);
        right &= ended
            | match form {
                b'0' => (byte(at) - b'0').less(10),
                b' ' => byte(at).equals(b' ') | byte(at).equals(b'T'),
                _ => byte(at).equals(form),
            };
    }
    right
}

/// Digits with an optional sign and point.
#[derive(Default)]
struct Numeral {
    digits: Digits,
    negative: Choice,
    /// How many digits follow the point, kept or not.
    places: Secret<u64>,
    /// Whether the digits that were not kept come to half a unit or more.
    half: Choice,
    wrong: Choice,
}

impl Numeral {
    /// Keeps at most `scale` digits after the point.
    fn read(text: &[Byte], takes_point: Choice, scale: u64) -> Self {
        let mut read = Self { negative: text[0].equals(b'-'), ..Self::default() };
        let mut may_be_sign = read.negative | text[0].equals(b'+');
        let (mut pointed, mut seen) = (Choice::FALSE, Choice::FALSE);
        for &byte in text {
            let (digit, is_digit) = (byte - b'0', (byte - b'0').less(10));
            let is_point = byte.equals(b'.') & takes_point & !pointed;
            read.wrong |= !(is_digit | is_point | may_be_sign | byte.is_zero());
            read.places += (is_digit & pointed).to_word();
            read.digits.push_if(is_digit & read.places.at_most(scale), digit);
            read.half |= is_digit & read.places.equals(scale + 1) & digit.at_least(5);
            (pointed, seen, may_be_sign) = (pointed | is_point, seen | is_digit, Choice::FALSE);
        }
        read.wrong |= !seen;
        read
    }
}

/// A number that is read a digit at a time.
#[derive(Default)]
struct Digits {
    size: Secret<u128>,
    too_long: Choice,
}

impl Digits {
    fn push_if(&mut self, wanted: Choice, digit: Byte) {
        self.too_long |= wanted & self.size.at_least(power_of_ten(MAX_PRECISION - 1));
        self.size = wanted.select(self.size * 10 + digit.cast(), self.size);
    }
}
