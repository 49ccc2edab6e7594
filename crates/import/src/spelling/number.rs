//! Numbers, with either decimal mark and with separators between thousands.

use oubliette_protocol::Numeral;

use crate::DecimalMark;

/// What separates thousands, besides the mark that is not the decimal one.
const SPACES: [char; 6] = [' ', '\u{A0}', '\u{2009}', '\u{202F}', '\'', '\u{2019}'];

/// The types that can hold a number.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Kind {
    /// An integer that a double holds too.
    #[default]
    ShortInteger,
    /// An integer that a double would round.
    LongInteger,
    Double,
    /// A number that neither a `BIGINT` nor a double holds.
    Exact,
}

/// What decides the type of a number, or of all in a column.
#[derive(Clone, Copy, Default)]
pub(crate) struct Shape {
    pub(crate) kind: Kind,
    /// The most and the fewest digits before the point, and after it.
    pub(crate) whole: u16,
    pub(crate) least_whole: u16,
    pub(crate) scale: u16,
    pub(crate) least_scale: u16,
    /// The most digits after the point, where the last is a zero.
    pub(crate) padded_scale: u16,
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

impl Shape {
    #[inline]
    pub(crate) fn of_short_integer(text: &str) -> Option<Self> {
        let digits = text.strip_prefix('-').unwrap_or(text).as_bytes();
        let is_plain = text == "0" || matches!(digits, [b'1'..=b'9', ..]);
        let whole = digits.len() as u16;
        (is_plain && digits.len() <= f64::DIGITS as usize && digits.iter().all(u8::is_ascii_digit))
            .then(|| Self { whole, least_whole: whole, ..Self::default() })
    }

    pub(crate) fn of(text: &str, mark: DecimalMark, scratch: &mut String) -> Option<Self> {
        let parts = Parts::read(text, mark)?;
        if parts.whole.starts_with(['i', 'I']) {
            return Some(Self { kind: Kind::Double, is_infinite: true, ..Self::default() });
        }
        let plain = parts.plain(text, scratch);
        let (numeral, unsigned) = (Numeral::parse(plain)?, plain.trim_start_matches(['-', '+']));
        let is_integer = parts.fraction.is_none() && parts.exponent.is_empty();
        let is_short = unsigned.len() <= f64::DIGITS as usize;
        let kind = match is_integer {
            true if plain == "-0" => Kind::Double,
            true if is_short => Kind::ShortInteger,
            true if plain.parse::<i64>().is_ok() => Kind::LongInteger,
            false if is_short && parts.exponent.is_empty() => Kind::Double,
            false if survives_as_double(unsigned) => Kind::Double,
            _ => Kind::Exact,
        };
        let [whole, scale] =
            [numeral.whole_digits(), numeral.scale()].map(|it| it.min(u16::MAX.into()) as u16);
        let is_padded =
            parts.fraction.is_some() && parts.exponent.is_empty() && text.ends_with('0');
        Some(Self {
            kind,
            whole: if parts.whole == "0" && parts.exponent.is_empty() { 0 } else { whole },
            scale,
            least_whole: whole,
            least_scale: scale,
            padded_scale: if is_padded { scale } else { 0 },
            has_exponent: !parts.exponent.is_empty(),
            has_bare_exponent: parts.fraction.is_none()
                && matches!(parts.exponent.as_bytes(), [_, b'0'..=b'9', ..]),
            is_infinite: false,
            is_code: matches!(parts.whole.as_bytes(), [b'0', _, ..])
                || is_integer && parts.sign == "+",
            has_gaps: parts.separator.is_some_and(|separator| separator != ','),
            has_commas: parts.separator == Some(','),
            is_no_list: !is_integer || parts.separator.is_some() && text.contains(",0"),
        })
    }

    /// The shape that holds the numbers of both.
    #[inline]
    pub(crate) fn join(self, other: Self) -> Self {
        Self {
            kind: match (self.kind.min(other.kind), self.kind.max(other.kind)) {
                (Kind::LongInteger, Kind::Double) => Kind::Exact,
                (_, wider) => wider,
            },
            whole: self.whole.max(other.whole),
            least_whole: self.least_whole.min(other.least_whole),
            scale: self.scale.max(other.scale),
            least_scale: self.least_scale.min(other.least_scale),
            padded_scale: self.padded_scale.max(other.padded_scale),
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

/// The number that `text` is under `mark`, as SQL writes it.
pub(crate) fn respell<'a>(
    text: &'a str,
    mark: DecimalMark,
    scratch: &'a mut String,
) -> Option<&'a str> {
    Parts::read(text, mark).map(|parts| parts.plain(text, scratch))
}

#[derive(Default)]
struct Parts<'a> {
    sign: &'a str,
    /// With its separators, or else the word for infinity.
    whole: &'a str,
    separator: Option<char>,
    fraction: Option<&'a str>,
    /// With its `e`.
    exponent: &'a str,
    /// Whether SQL would write it just so.
    is_plain: bool,
}

impl<'a> Parts<'a> {
    fn read(text: &'a str, mark: DecimalMark) -> Option<Self> {
        let (point, thousands) = match mark {
            DecimalMark::Point => ('.', ','),
            DecimalMark::Comma => (',', '.'),
        };
        let unsigned = text.strip_prefix(['-', '+', '\u{2212}']).unwrap_or(text);
        let sign = &text[..text.len() - unsigned.len()];
        let (first, mut rest) = digits(unsigned);
        if first.is_empty() && !rest.starts_with(point) {
            let is_infinite = ["inf", "infinity"].iter().any(|it| rest.eq_ignore_ascii_case(it));
            return is_infinite.then(|| Self { sign, whole: rest, ..Self::default() });
        }
        let separator = rest.chars().next().filter(|c| *c == thousands || SPACES.contains(c));
        if let Some(separator) = separator {
            rest = after_groups(first, rest, separator)?;
        }
        let whole = &unsigned[..unsigned.len() - rest.len()];
        let (fraction, exponent) = match rest.strip_prefix(point).map(digits) {
            Some((fraction, rest)) => (Some(fraction), rest),
            None => (None, rest),
        };
        let is_exponent = |power: &str| power.parse::<i32>().is_ok();
        let is_number = (exponent.is_empty()
            || exponent.strip_prefix(['e', 'E']).is_some_and(is_exponent))
            && (fraction != Some("") || !whole.is_empty() && point == '.');
        let is_plain =
            sign.is_ascii() && separator.is_none() && (point == '.' || fraction.is_none());
        is_number.then_some(Self { sign, whole, separator, fraction, exponent, is_plain })
    }

    fn plain(&self, text: &'a str, scratch: &'a mut String) -> &'a str {
        if self.is_plain {
            return text;
        }
        scratch.clear();
        scratch.push_str(if matches!(self.sign, "" | "+") { "" } else { "-" });
        scratch.extend(self.whole.chars().filter(char::is_ascii_alphanumeric));
        scratch.extend(self.fraction.iter().flat_map(|fraction| [".", fraction]));
        scratch.push_str(self.exponent);
        scratch
    }
}

#[inline]
fn digits(text: &str) -> (&str, &str) {
    text.split_at(text.bytes().take_while(u8::is_ascii_digit).count())
}

/// What follows the groups of digits that come after `first`. They have three digits, but in India
/// all before the last have two.
fn after_groups<'a>(first: &str, mut rest: &'a str, separator: char) -> Option<&'a str> {
    if first.len() > 3 || first.starts_with('0') {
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
