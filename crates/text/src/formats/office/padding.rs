//! The zeros that a cell's format puts before a number, as `00000` makes a postcode of 501.

use std::cmp::Ordering;

/// What a number format of Excel does to the digits of a code. Its other marks are left out.
#[derive(Default)]
pub struct Padding(Vec<Section>);

/// The part of a format between semicolons.
#[derive(Default)]
struct Section {
    /// As in `[<=99999]`: the signs, and the bound.
    condition: Option<(String, f64)>,
    /// The zeros that are written out before any digit.
    prefix: usize,
    /// The least digits before the point, and after it.
    digits: [usize; 2],
    has_digits: bool,
    has_point: bool,
    /// Whether it has thousands, a percentage, an exponent or a fraction.
    is_quantity: bool,
}

impl Padding {
    /// Reads the code of a format.
    pub fn of(format: &str) -> Self {
        let (mut sections, mut last) = (Vec::new(), Section::default());
        let mut chars = format.chars();
        while let Some(c) = chars.next() {
            let mut until = |end| String::from_iter(chars.by_ref().take_while(|&it| it != end));
            match c {
                ';' => sections.push(std::mem::take(&mut last)),
                '"' => last.literal(&until('"')),
                '[' => last.condition = last.condition.take().or(condition(&until(']'))),
                '\\' => last.literal(&String::from_iter(chars.next())),
                '_' | '*' => _ = chars.next(),
                '.' => last.has_point = true,
                '0' | '#' | '?' => {
                    let is_inside = !last.has_point && last.digits[0] > 0;
                    last.digits[usize::from(last.has_point)] += usize::from(c == '0' || is_inside);
                    last.has_digits = true;
                }
                ',' | '%' | 'E' | 'e' | '/' => last.is_quantity = true,
                _ => {}
            }
        }
        sections.push(last);
        // A sound format has at most four sections, and each cell looks through them.
        sections.truncate(4);
        Self(sections)
    }

    /// `number` with its zeros, if the format is one that adds any before it. It is never rounded.
    pub fn apply(&self, number: f64) -> Option<String> {
        self.padded(number, false)
    }

    /// The same, also if the format only adds zeros after it. `250.0` and `250.00` may be two codes.
    pub fn apply_all(&self, number: f64) -> Option<String> {
        self.padded(number, true)
    }

    fn padded(&self, number: f64, counts_decimals: bool) -> Option<String> {
        /// The characters that a sound format may have.
        const LONGEST: usize = 255;
        let section = self.0.iter().find(|section| section.takes(number))?;
        let [prefix, width, places] =
            [section.prefix, section.digits[0], section.digits[1]].map(|it| it.min(LONGEST));
        let adds_zeros = prefix > 0 || width > 1 || counts_decimals && places > 0;
        if section.is_quantity || !adds_zeros || !(0.0..1e15).contains(&number) {
            return None;
        }
        let text = number.abs().to_string();
        let (whole, fraction) = text.split_once('.').unwrap_or((&text, ""));
        let padded = format!("{}{whole:0>width$}.{fraction:0<places$}", "0".repeat(prefix));
        Some(padded.trim_end_matches('.').into())
    }
}

impl Section {
    fn literal(&mut self, text: &str) {
        if !self.has_digits && text.bytes().all(|byte| byte == b'0') {
            self.prefix += text.len();
        }
    }

    fn takes(&self, number: f64) -> bool {
        self.condition.as_ref().is_none_or(|(signs, bound)| {
            signs.contains(match number.total_cmp(bound) {
                Ordering::Less => '<',
                Ordering::Equal => '=',
                Ordering::Greater => '>',
            })
        })
    }
}

/// Reads what stands in brackets, which may also be a colour or a currency.
fn condition(text: &str) -> Option<(String, f64)> {
    let bound = text.trim_start_matches(['<', '=', '>']);
    let signs = text.strip_suffix(bound).filter(|signs| (1..=2).contains(&signs.len()))?;
    Some((signs.into(), bound.parse().ok()?))
}
