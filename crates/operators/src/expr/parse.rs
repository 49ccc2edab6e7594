//! Text to numbers and times. Every byte goes through every rule.

use oubliette_primitives::{Buffer, Byte, Choice, Result, Secret, as_secret};
use oubliette_protocol::limits::MAX_PRECISION;
use oubliette_protocol::{INTERVAL_UNITS, Type};

use super::big_decimal::MAX_SCALE;
use super::calendar::{DAY, HOUR, MINUTE, Number, SECOND, date_of};
use super::decimal::{power_of_ten, signed};
use super::floats::{Double, truncated};
use super::print::{TIME_FIELDS, TIME_FORM, joined};
use super::{BigDecimal, Interval, Kernel};
use crate::Vector;
use crate::context::Fault;
use crate::scalar::put;

pub(super) const INVALID: Option<Fault> = Some(Fault::InvalidText);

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

    /// A `TIMESTAMP`, or a `TIME`, which is read as one on the first day of 1970.
    pub(super) fn parse_time(self, text: &Vector, ty: Type) -> Result<Vector> {
        let start = if ty == Type::Time { as_secret(b"1970-01-01 ") } else { &[] };
        self.strict([&self.trim(text)?], ty, INVALID, |[text], present, cell| {
            let text = in_full(joined(&[start, text]));
            let byte = |at: usize| text[at];
            let digits = |place: std::ops::Range<usize>| {
                place.fold(Number::new(0), |sum, at| sum * 10 + (byte(at) & 0x0F).cast())
            };
            let [year, month, day, hour, minute, second, micros] = TIME_FIELDS.map(digits);
            let (date, no_day) = date_of([year, month, day]);
            let time = hour * HOUR as i64 + minute * MINUTE as i64 + second * SECOND as i64;
            put(cell, present, date * DAY as i64 + time + micros);
            let no_time = hour.greater(23) | minute.greater(59) | second.greater(59);
            !has_time_form(byte) | no_day | no_time
        })
    }

    /// One number and its unit, as `n || ' days'` gives them.
    pub(super) fn parse_interval(self, text: &Vector) -> Result<Vector> {
        const PLACES: u64 = 15;
        let mut count = Buffer::zeroed(text.ty().payload_width())?;
        self.strict([&self.trim(text)?], Type::Interval, INVALID, |[text], present, cell| {
            let (mut name, mut ended) = (Secret::new(0_u128), Choice::FALSE);
            for (to, &byte) in count.iter_mut().zip(text) {
                ended |= byte.equals(b' ') | byte.greater(b'9');
                *to = byte.only_if(!ended);
                let is_gap = byte.is_zero() | (byte.equals(b' ') & name.is_zero());
                name = (ended & !is_gap).select(name << 8 | (byte | 0x20).cast(), name);
            }
            let Numeral { digits, negative, places, wrong, .. } =
                Numeral::read(&count, Choice::TRUE, PLACES);
            let one = (0..PLACES)
                .fold(Secret::new(1), |one, at| places.greater(at).select(one * 10, one));
            let (whole, rest) = digits.size.div_rem(one);
            let fraction = Double::from_integer(rest.cast().negate_if(negative))
                / Double::from_integer(one.cast());
            let (unit, known) = unit_named(name);
            let (value, failed) = counted(unit, whole.cast().negate_if(negative), fraction);
            put(cell, present, value);
            wrong
                | digits.too_long
                | places.greater(PLACES)
                | whole.greater(1 << 48)
                | !known
                | failed
        })
    }

    pub(super) fn trim(self, text: &Vector) -> Result<Vector> {
        self.trim_start(&self.trim_end(text)?)
    }
}

/// The unit of an interval whose letters `name` holds, and whether there is one.
fn unit_named(name: Secret<u128>) -> (Interval, Choice) {
    let mut found = (Interval::default(), Choice::FALSE);
    for (names, unit) in INTERVAL_UNITS {
        let [months, days, micros] =
            [unit.months.into(), unit.days.into(), unit.micros].map(Number::new);
        for known in names {
            let letters = known.bytes().fold(0, |all, byte| all << 8 | u128::from(byte));
            name.equals(letters)
                .assign(&mut found, (Interval { months, days, micros }, Choice::TRUE));
        }
    }
    found
}

/// So many of `unit`, as the client reads them, and whether that is out of range.
fn counted(unit: Interval, whole: Number, fraction: Double) -> (Interval, Choice) {
    let share = |count: Number| fraction * Double::from_integer(count);
    let is_years = unit.months.at_least(12);
    let days = share((unit.months * 30 + unit.days).only_if(!is_years));
    let micros = (days - truncated(days)) * Secret::new(DAY as f64) + share(unit.micros);
    let is_half = (micros - truncated(micros)).abs().equals(Secret::new(0.5));
    let (long, wrapped) = unit.micros.overflowing_mul(whole);
    let months = unit.months * whole + share(unit.months.only_if(is_years)).to_integer().0;
    let days = unit.days * whole + truncated(days).to_integer().0;
    let (micros, over) =
        long.overflowing_add(is_half.select(truncated(micros), micros).to_integer().0);
    Interval { months, days, micros }.or(wrapped | over)
}

/// A time whose date may be `YYYYMMDD`, or have one digit for its month or day, in [`TIME_FORM`].
fn in_full(mut text: [Byte; TIME_FORM.len() + 1]) -> [Byte; TIME_FORM.len() + 1] {
    let is_digit = |byte: Byte| (byte - b'0').less(10);
    let is_packed = text[..8].iter().fold(Choice::TRUE, |all, byte| all & is_digit(*byte));
    for (at, filler) in [(4, b'-'), (5, b'0'), (7, b'-'), (8, b'0')] {
        let is_lacking =
            if filler == b'-' { is_packed } else { !is_digit(text[at + 1]) & !is_packed };
        let moved = joined(&[&text[..at], &[Byte::new(filler)], &text[at..]]);
        // A text that is too long stays so.
        (is_lacking & text[TIME_FORM.len()].is_zero()).assign(&mut text, moved);
    }
    text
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
