//! Exact numbers, and the numerals that spell them.

use std::fmt;
use std::str::FromStr;

use super::{ParseValueError, quote};
use crate::limits::MAX_PRECISION;
use crate::{Failure, Result, SqlState};

/// An exact number of up to 38 digits, and how many of them follow the point.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Decimal {
    units: i128,
    scale: u8,
}

impl Decimal {
    /// `units` divided by 10^`scale`, or `None` if either needs more than 38 digits.
    pub fn new(units: i128, scale: u8) -> Option<Self> {
        let decimal = Self { units, scale };
        (scale <= MAX_PRECISION && decimal.fits(MAX_PRECISION)).then_some(decimal)
    }

    /// The number times 10^[`scale`](Self::scale).
    pub fn units(self) -> i128 {
        self.units
    }

    /// The count of digits after the point.
    pub fn scale(self) -> u8 {
        self.scale
    }

    /// The same number with no zeros at its end beyond the first `least` digits after the point.
    #[must_use]
    pub fn trim(mut self, least: u8) -> Self {
        while self.scale > least && self.units % 10 == 0 {
            self = Self { units: self.units / 10, scale: self.scale - 1 };
        }
        self
    }

    pub(super) fn fits(self, precision: u8) -> bool {
        10_u128.checked_pow(precision.into()).is_none_or(|end| self.units.unsigned_abs() < end)
    }
}

impl FromStr for Decimal {
    type Err = ParseValueError;

    fn from_str(text: &str) -> Result<Self, ParseValueError> {
        let numeral = Numeral::parse(text).ok_or_else(|| {
            let message = format!("{} is not a number", quote(text));
            ParseValueError(Failure::new(SqlState::INVALID_TEXT, message))
        })?;
        let scale = u8::try_from(numeral.scale()).unwrap_or(u8::MAX);
        Self::new(numeral.at_scale(scale).nearest, scale).ok_or_else(|| {
            let text = quote(text);
            let message = format!("{text} has more than {MAX_PRECISION} digits");
            ParseValueError(Failure::new(SqlState::NUMBER_OUT_OF_RANGE, message))
        })
    }
}

impl fmt::Display for Decimal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let scale = usize::from(self.scale);
        let mut digits = format!("{:01$}", self.units.unsigned_abs(), scale + 1);
        if scale > 0 {
            digits.insert(digits.len() - scale, '.');
        }
        f.pad_integral(self.units >= 0, "", &digits)
    }
}

/// A number as written, such as `-12.50e3`, of any length.
#[derive(Clone, Copy, Debug)]
pub struct Numeral<'a> {
    negative: bool,
    whole: &'a str,
    fraction: &'a str,
    exponent: i32,
}

/// The integers around a number. Beyond 38 digits, all three stop just past that range.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rounded {
    /// The greatest that is no more than the number.
    pub floor: i128,
    /// The least that is no less than the number.
    pub ceiling: i128,
    /// The nearest, with halves away from zero.
    pub nearest: i128,
}

impl<'a> Numeral<'a> {
    /// Reads an optional sign, digits with an optional point, and an optional exponent.
    pub fn parse(text: &'a str) -> Option<Self> {
        let negative = text.starts_with('-');
        let text = text.strip_prefix(['+', '-']).unwrap_or(text);
        let digits =
            |text: &'a str| text.split_at(text.bytes().take_while(u8::is_ascii_digit).count());
        let (whole, rest) = digits(text);
        let (fraction, rest) = rest.strip_prefix('.').map_or(("", rest), digits);
        let exponent = match rest {
            "" => 0,
            _ => rest.strip_prefix(['e', 'E'])?.parse().ok()?,
        };
        (whole.len() + fraction.len() > 0).then_some(Self { negative, whole, fraction, exponent })
    }

    /// The count of digits before the point, zeros included, once the exponent is applied.
    pub fn whole_digits(self) -> u64 {
        (self.whole.len() as u64).saturating_add_signed(self.exponent.into())
    }

    /// The count of digits after the point, once the exponent is applied.
    pub fn scale(self) -> u64 {
        (self.fraction.len() as u64).saturating_add_signed(-i64::from(self.exponent))
    }

    /// The number without an exponent, as PostgreSQL prints it, unless that takes over `most` digits.
    pub(super) fn written_out(self, most: u64) -> Option<String> {
        (self.whole_digits() + self.scale() <= most).then_some(())?;
        let digits = format!("{}{}", self.whole, self.fraction);
        let (scale, zeros) = (self.scale() as usize, self.whole_digits() as usize);
        let digits = format!("{digits:0<zeros$}");
        let digits = digits.trim_start_matches('0');
        let sign = if self.negative && !digits.is_empty() { "-" } else { "" };
        let digits = format!("{digits:0>0$}", scale + 1);
        let (whole, fraction) = digits.split_at(digits.len() - scale);
        Some(format!("{sign}{whole}{}{fraction}", if scale > 0 { "." } else { "" }))
    }

    /// The integers around the number times 10^`scale`.
    pub fn at_scale(self, scale: u8) -> Rounded {
        const PAST_RANGE: i128 = 10_i128.pow(MAX_PRECISION as u32);
        let append = |units: i128, digit: u8| match units < PAST_RANGE / 10 {
            true => units * 10 + i128::from(digit),
            false => PAST_RANGE,
        };
        let mut wanted = self.whole.len() as i64 + i64::from(self.exponent) + i64::from(scale);
        let (mut units, mut inexact, mut half) = (0, false, false);
        for digit in self.whole.bytes().chain(self.fraction.bytes()).map(|byte| byte - b'0') {
            if wanted > 0 {
                units = append(units, digit);
            } else {
                inexact |= digit != 0;
                half |= wanted == 0 && digit >= 5;
            }
            wanted -= 1;
        }
        for _ in 0..wanted.min(MAX_PRECISION.into()) {
            units = append(units, 0);
        }
        let (above, nearest) = (units + i128::from(inexact), units + i128::from(half));
        match self.negative {
            true => Rounded { floor: -above, ceiling: -units, nearest: -nearest },
            false => Rounded { floor: units, ceiling: above, nearest },
        }
    }
}
