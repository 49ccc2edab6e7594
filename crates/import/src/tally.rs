//! What the values of one column have been so far.

use std::collections::BTreeMap;

use oubliette_protocol::quote;

use crate::Format;
use crate::spelling::{
    Interpretations, MARKS, NumberShape, Spelling, TimeHints, Words, amount_by, pattern,
};

/// After so many words, a column in which they are the most is text, and is no longer looked into.
const ENOUGH_WORDS: u64 = 32;
/// More of an example than a message shows.
const KEPT_BYTES: usize = 80;
/// How many numbers of a file have their spelling kept. Its columns share them equally.
const SPELLINGS: usize = 1 << 15;

#[derive(Default)]
pub(crate) struct Tally {
    /// The length in bytes of the longest value.
    pub(crate) longest: usize,
    pub(crate) booleans: Seen,
    pub(crate) numbers: Seen,
    pub(crate) times: Seen,
    pub(crate) words: Seen,
    /// The sum of the numbers, and that of the current row, to tell a row of totals by.
    pub(crate) sum: f64,
    pub(crate) last: Option<f64>,
    pub(crate) number: Evidence<NumberShape>,
    /// By decimal mark.
    pub(crate) spellings: [Spellings; 2],
    pub(crate) time: Evidence<TimeHints>,
    /// Whether a truth value other than `f` was seen, which might be just a letter.
    pub(crate) has_clear_boolean: bool,
    /// The words for a missing value that were seen without quotes, and in quotes.
    pub(crate) missing: [Words; 2],
    /// Likewise, whether a field was empty.
    pub(crate) has_empty: [bool; 2],
    /// Whether some value is the same as the name of the column, and whether some is not.
    pub(crate) repeats_name: bool,
    pub(crate) has_other_value: bool,
    /// Whether some word starts with a small letter.
    pub(crate) has_small_start: bool,
    /// Whether some text without quotes had spaces around it.
    pub(crate) has_padding: bool,
    /// Whether a value that looks like no text was seen without quotes that say that it is.
    pub(crate) has_bare_value: bool,
}

/// Finds one number in two spellings, as codes have them.
#[derive(Default)]
pub(crate) struct Spellings {
    /// The pattern of each number while there is room, and that of each size and count of digits.
    patterns: [BTreeMap<(u64, usize), u64>; 2],
    /// By each of those, the first number that broke its pattern.
    broken: [Option<Example>; 2],
    is_full: bool,
}

/// How many values of a category were seen, and the first.
#[derive(Default)]
pub(crate) struct Seen {
    pub(crate) count: u64,
    pub(crate) first: Option<Example>,
}

/// A value and its place, for a message.
pub(crate) struct Example {
    pub(crate) text: String,
    pub(crate) line: u64,
}

/// What the values say for and against each of two conventions.
#[derive(Default)]
pub(crate) struct Evidence<T> {
    /// All that each could read, joined.
    pub(crate) by: [Option<T>; 2],
    /// The first value that each could not read.
    pub(crate) against: [Option<Example>; 2],
    /// The first value that they read differently.
    pub(crate) open: Option<Example>,
}

impl Tally {
    pub(crate) fn is_surely_text(&self) -> bool {
        self.words.count >= ENOUGH_WORDS && self.words.count > self.typed()
    }

    pub(crate) fn typed(&self) -> u64 {
        self.booleans.count + self.numbers.count + self.times.count
    }

    #[inline]
    pub(crate) fn admit(&mut self, text: &str, spelling: Spelling, example: &dyn Fn() -> Example) {
        let seen = match spelling {
            Spelling::Boolean => {
                self.has_clear_boolean |= text != "f";
                &mut self.booleans
            }
            Spelling::Number(readings) => {
                self.number.admit(readings, NumberShape::join, example);
                &mut self.numbers
            }
            Spelling::Time(readings) => {
                self.time.admit(readings, TimeHints::join, example);
                &mut self.times
            }
            Spelling::Other => {
                self.has_small_start |= text.starts_with(char::is_lowercase);
                &mut self.words
            }
        };
        seen.count += 1;
        seen.first.get_or_insert_with(example);
    }

    /// Adds up the number `text`, and notes how it is spelled, in one of so many `columns`.
    pub(crate) fn add(
        &mut self,
        text: &str,
        format: &Format,
        columns: usize,
        example: &dyn Fn() -> Example,
    ) {
        let (digits, pattern) = pattern(text);
        for (way, seen) in self.spellings.iter_mut().enumerate() {
            let Some(amount) = amount_by(text, format, MARKS[way]) else { continue };
            self.last.get_or_insert(amount);
            seen.is_full |= seen.patterns[0].len() > SPELLINGS / columns;
            let size =
                amount.abs().log10().floor().to_bits() ^ u64::from(amount.is_sign_negative());
            for (at, key) in [amount.to_bits(), size].into_iter().enumerate() {
                if (at == 1 || !seen.is_full)
                    && *seen.patterns[at].entry((key, digits)).or_insert(pattern) != pattern
                {
                    seen.broken[at].get_or_insert_with(example);
                }
            }
        }
        self.sum += self.last.unwrap_or(0.0);
    }
}

impl Spellings {
    /// A number that was spelled in another way before. Of too many numbers, one that may have been.
    pub(crate) fn respelled(&self) -> Option<&Example> {
        self.broken[usize::from(self.is_full)].as_ref()
    }
}

impl<T: Copy> Evidence<T> {
    #[inline]
    fn admit(
        &mut self,
        read: Interpretations<T>,
        join: impl Fn(T, T) -> T,
        example: &dyn Fn() -> Example,
    ) {
        for way in 0..2 {
            match read.by[way] {
                _ if self.against[way].is_some() => {}
                Some(new) => self.by[way] = Some(self.by[way].map_or(new, |old| join(old, new))),
                None => self.against[way] = Some(example()),
            }
        }
        if read.differ {
            self.open.get_or_insert_with(example);
        }
    }

    /// The one convention that reads every value, if just one does.
    pub(crate) fn only_way(&self) -> Option<usize> {
        match &self.against {
            [None, Some(_)] => Some(0),
            [Some(_), None] => Some(1),
            _ => None,
        }
    }

    /// Two values that no convention reads both of.
    pub(crate) fn conflict(&self) -> Option<[&Example; 2]> {
        Some([self.against[0].as_ref()?, self.against[1].as_ref()?])
    }
}

impl Example {
    pub(crate) fn new(text: &str, line: u64) -> Self {
        Self { text: text[..text.floor_char_boundary(KEPT_BYTES)].to_owned(), line }
    }
}

impl std::fmt::Display for Example {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} on line {}", quote(&self.text), self.line)
    }
}
