//! The words that stand for a missing value.

use crate::Format;

/// Words that nobody means as text.
const CERTAIN: &str = "\\N #N/A";
/// Words that mean nothing else, though text may hold them.
const PLAIN: &str =
    "NaN N/A n/a N.A. n.a. <NA> NULL null (null) NaT #DIV/0! #VALUE! #REF! #NUM! #NULL!";
/// Words that are also codes, names, answers or punctuation.
const DOUBLE: &str = "NA na nan Null None nil - -- \u{2013} \u{2014} ? . ..";

/// Some of the words of a list, with a bit for each.
pub(crate) type Words = u64;

/// A list of such words.
pub(crate) struct Missing {
    words: Vec<String>,
    /// Whether some word starts with each byte.
    starts: [bool; 256],
    /// Whether the user gave the list.
    pub(crate) is_given: bool,
    pub(crate) certain: Words,
    pub(crate) plain: Words,
    /// The word that is a value in a column of floating-point numbers.
    pub(crate) not_a_number: Words,
}

impl Missing {
    pub(crate) fn new(format: &Format) -> Self {
        let usual = [CERTAIN, PLAIN, DOUBLE].into_iter().flat_map(|list| list.split(' '));
        let words = format.nulls.clone().unwrap_or_else(|| usual.map(String::from).collect());
        let mut starts = [false; 256];
        for byte in words.iter().filter_map(|word| word.bytes().next()) {
            starts[usize::from(byte)] = true;
        }
        let is_given = format.nulls.is_some();
        let bits = |list: &str| {
            let places = list.split(' ').filter_map(|it| words.iter().position(|word| word == it));
            places.map(|at| 1 << at).sum()
        };
        let [certain, plain, not_a_number] =
            if is_given { [Words::MAX, 0, 0] } else { [CERTAIN, PLAIN, "NaN"].map(bits) };
        Self { words, starts, is_given, certain, plain, not_a_number }
    }

    #[inline]
    pub(crate) fn find(&self, text: &str) -> Option<Words> {
        let first = text.bytes().next().filter(|byte| self.starts[usize::from(*byte)])?;
        let is_it = |word: &String| word.bytes().next() == Some(first) && word == text;
        self.words.iter().position(is_it).map(|at| 1 << at)
    }

    pub(crate) fn spell(&self, some: Words) -> impl Iterator<Item = &str> {
        let words = self.words.iter().enumerate();
        words.filter(move |(at, _)| some >> at & 1 == 1).map(|(_, word)| word.as_str())
    }
}
