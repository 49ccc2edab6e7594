//! Numbers, with either decimal mark and with separators between thousands.

use std::borrow::Cow;
use std::num::NonZeroU16;

use oubliette_protocol::Numeral;

use crate::DecimalMark;

const SIGNS: [char; 3] = ['-', '+', '\u{2212}'];
/// What separates thousands, besides the mark that is not the decimal one.
const SPACES: [char; 6] = [' ', '\u{A0}', '\u{2009}', '\u{202F}', '\'', '\u{2019}'];

/// What decides the type of a number, or of all in a column.
#[derive(Clone, Copy, Default)]
pub(crate) struct NumberShape {
    /// Whether a `BIGINT` cannot hold it, and whether a double would round it.
    pub(crate) is_no_integer: bool,
    pub(crate) is_no_double: bool,
    /// The most and the fewest digits before the point, and after it.
    pub(crate) whole: u16,
    pub(crate) least_whole: u16,
    pub(crate) scale: u16,
    pub(crate) least_scale: u16,
    /// The fewest digits after the point, where there is one.
    pub(crate) least_places: Option<NonZeroU16>,
    /// The most digits after the point, where the last is a zero.
    pub(crate) padded_scale: u16,
    /// The most digits after the point, without the zeros that end them.
    pub(crate) needed_scale: u16,
    pub(crate) has_exponent: bool,
    /// Whether it has an `E` among mere digits, like `12E3`, as many codes do.
    pub(crate) has_bare_exponent: bool,
    pub(crate) is_infinite: bool,
    /// Whether it starts as no quantity does, like `007` or `+4420`.
    pub(crate) is_code: bool,
    /// Whether something other than a comma separates thousands.
    pub(crate) has_gaps: bool,
    /// Whether commas do, and whether it is still no list, as `1,000` and `1,234.5` are not.
    pub(crate) has_commas: bool,
    pub(crate) is_no_list: bool,
}

impl NumberShape {
    #[inline]
    pub(crate) fn of_short_integer(text: &str) -> Option<Self> {
        let digits = text.strip_prefix('-').unwrap_or(text).as_bytes();
        let is_plain = text == "0" || matches!(digits, [b'1'..=b'9', ..]);
        let whole = digits.len() as u16;
        (is_plain && digits.len() <= f64::DIGITS as usize && digits.iter().all(u8::is_ascii_digit))
            .then(|| Self { whole, least_whole: whole, ..Self::default() })
    }

    pub(crate) fn of(text: &str, mark: DecimalMark) -> Option<Self> {
        let plain = &*respell(text, mark)?;
        let unsigned = plain.strip_prefix(SIGNS).unwrap_or(plain);
        let Some(numeral) = Numeral::parse(plain) else {
            let is_infinite =
                ["inf", "infinity"].iter().any(|it| unsigned.eq_ignore_ascii_case(it));
            return is_infinite.then(|| Self {
                is_infinite,
                least_scale: u16::MAX,
                ..Self::default()
            });
        };
        let (first, rest) = digits(unsigned);
        let exponent = rest.strip_prefix('.').map_or(rest, |it| digits(it).1);
        let (is_integer, has_exponent) = (rest.is_empty(), !exponent.is_empty());
        let is_short = unsigned.len() <= f64::DIGITS as usize && !has_exponent;
        let is_grouped = text.trim_start_matches(SIGNS).len() > unsigned.len();
        let has_commas = is_grouped && text.contains(',');
        let mantissa = &unsigned[..unsigned.len() - exponent.len()];
        let zeros = mantissa.bytes().rev().take_while(|digit| *digit == b'0').count();
        let [whole, scale] =
            [numeral.whole_digits(), numeral.scale()].map(|it| it.min(u16::MAX.into()) as u16);
        Some(Self {
            is_no_integer: plain == "-0" || plain.parse::<i64>().is_err(),
            is_no_double: !is_short && (is_integer || !survives_as_double(unsigned)),
            whole: if first == "0" && !has_exponent { 0 } else { whole },
            scale,
            least_whole: whole,
            least_scale: if has_exponent { u16::MAX } else { scale },
            least_places: NonZeroU16::new(scale).filter(|_| !has_exponent),
            padded_scale: if !has_exponent && text.ends_with('0') { scale } else { 0 },
            needed_scale: scale.saturating_sub(zeros.try_into().unwrap_or(u16::MAX)),
            has_exponent,
            has_bare_exponent: matches!(rest.as_bytes(), [b'e' | b'E', b'0'..=b'9', ..]),
            is_infinite: false,
            is_code: matches!(first.as_bytes(), [b'0', _, ..])
                || is_integer && text.starts_with('+'),
            has_gaps: is_grouped && !has_commas,
            has_commas,
            is_no_list: !is_integer || has_commas && text.contains(",0"),
        })
    }

    /// The shape that holds the numbers of both.
    #[inline]
    pub(crate) fn join(self, other: Self) -> Self {
        Self {
            is_no_integer: self.is_no_integer | other.is_no_integer,
            is_no_double: self.is_no_double | other.is_no_double,
            whole: self.whole.max(other.whole),
            least_whole: self.least_whole.min(other.least_whole),
            scale: self.scale.max(other.scale),
            least_scale: self.least_scale.min(other.least_scale),
            least_places: self.least_places.into_iter().chain(other.least_places).min(),
            padded_scale: self.padded_scale.max(other.padded_scale),
            needed_scale: self.needed_scale.max(other.needed_scale),
            has_exponent: self.has_exponent | other.has_exponent,
            has_bare_exponent: self.has_bare_exponent | other.has_bare_exponent,
            is_infinite: self.is_infinite | other.is_infinite,
            is_code: self.is_code | other.is_code,
            has_gaps: self.has_gaps | other.has_gaps,
            has_commas: self.has_commas | other.has_commas,
            is_no_list: self.is_no_list | other.is_no_list,
        }
    }
}

/// `text` with the sign and the decimal mark of SQL and no separators, unless its marks do not fit
/// `mark`. Whether that is a number is left to SQL's own parser.
pub(crate) fn respell(text: &str, mark: DecimalMark) -> Option<Cow<'_, str>> {
    let (point, thousands) = match mark {
        DecimalMark::Point => ('.', ','),
        DecimalMark::Comma => (',', '.'),
    };
    let unsigned = text.strip_prefix(SIGNS).unwrap_or(text);
    let (first, mut rest) = digits(unsigned);
    match rest.chars().next() {
        Some(c) if c == thousands || SPACES.contains(&c) => rest = after_groups(first, rest, c)?,
        // Dates are turned down here, since they are so many.
        Some('-' | '/') => return None,
        next if next != Some(',') && !text.starts_with('\u{2212}') => return Some(text.into()),
        _ => {}
    }
    let mut plain = String::with_capacity(text.len());
    plain.extend(text.starts_with(['-', '\u{2212}']).then_some('-'));
    plain.extend(unsigned[..unsigned.len() - rest.len()].chars().filter(char::is_ascii_digit));
    plain.extend(rest.chars().map(|c| if c == point { '.' } else { c }));
    (!rest.starts_with(thousands) && rest != ",").then_some(plain.into())
}

/// The count of a number's significant digits, and a hash of all else in its text. So `1,200` and
/// `3,400` are alike, and two spellings of one number never are.
pub(crate) fn pattern(text: &str) -> (usize, u64) {
    let mantissa = text.split(['e', 'E']).next().unwrap_or_default();
    let is_figure = |c| matches!(c, '1'..='9');
    let figures = mantissa.find(is_figure).unwrap_or(1)..=mantissa.rfind(is_figure).unwrap_or(0);
    text.bytes().enumerate().fold((0, 0), |(digits, hash): (usize, u64), (at, byte)| {
        let is_masked = figures.contains(&at) && byte.is_ascii_digit();
        let byte = if is_masked { b'#' } else { byte };
        (digits + usize::from(is_masked), hash.wrapping_mul(257).wrapping_add(byte.into()))
    })
}

#[inline]
fn digits(text: &str) -> (&str, &str) {
    text.split_at(text.bytes().take_while(u8::is_ascii_digit).count())
}

/// What follows the groups of digits that come after `first`. They have three digits, but in India
/// all before the last have two.
fn after_groups<'a>(first: &str, mut rest: &'a str, separator: char) -> Option<&'a str> {
    if !(1..=3).contains(&first.len()) || first.starts_with('0') {
        return None;
    }
    let (mut threes, mut twos) = (0, 0);
    while let Some((group, after)) = rest.strip_prefix(separator).map(digits) {
        match group.len() {
            3 => threes += 1,
            2 if threes == 0 && separator == ',' && first.len() < 3 => twos += 1,
            _ => return None,
        }
        rest = after;
    }
    (threes == 1 || threes > 1 && twos == 0).then_some(rest)
}

/// Whether the nearest double gives the digits of `numeral` back when it is printed.
fn survives_as_double(numeral: &str) -> bool {
    const MOST_DIGITS: usize = 17;
    fn significant(text: &str) -> impl Iterator<Item = u8> {
        let mantissa = text.split(['e', 'E']).next().unwrap_or_default();
        mantissa.trim_matches(['0', '.']).bytes().filter(u8::is_ascii_digit)
    }
    let gives_back = |printed: String| significant(&printed).eq(significant(numeral));
    match (significant(numeral).count(), numeral.parse::<f64>()) {
        (0, _) => true,
        (count, Ok(value)) if count <= f64::DIGITS as usize && value.is_normal() => true,
        (count @ 1..=MOST_DIGITS, Ok(value)) => {
            gives_back(format!("{value:e}")) || gives_back(format!("{value:.*e}", count - 1))
        }
        _ => false,
    }
}
