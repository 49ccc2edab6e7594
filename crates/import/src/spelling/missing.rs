//! The words that stand for a missing value.

use std::ops::{BitAnd, BitOr, BitOrAssign, Sub};

use crate::Format;

const NOT_A_NUMBER: &str = "NaN";
/// Words that nobody means as text.
const CERTAIN: [&str; 2] = ["\\N", "#N/A"];
/// Too common in text ever to be taken for NULL there.
const MARKS: [&str; 7] = ["-", "--", "\u{2013}", "\u{2014}", "?", ".", ".."];
/// Also the codes of a country, a language and more.
const CODES: [&str; 3] = ["NA", "na", "nan"];
const OTHERS: [&str; 17] = [
    "N/A", "n/a", "N.A.", "n.a.", "<NA>", "NULL", "null", "Null", "(null)", "None", "nil", "NaT",
    "#DIV/0!", "#VALUE!", "#REF!", "#NUM!", "#NULL!",
];

/// A list of such words.
pub(crate) struct Missing {
    words: Vec<String>,
    /// Whether some word starts with each byte.
    starts: [bool; 256],
    /// Whether the user gave the list.
    pub(crate) is_given: bool,
}

/// Some of the words of a list.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Words(u64);

impl Missing {
    pub(crate) const MOST: usize = u64::BITS as usize;

    pub(crate) fn new(format: &Format) -> Self {
        let usual = [&[NOT_A_NUMBER][..], &CERTAIN, &MARKS, &CODES, &OTHERS].concat();
        let usual = || usual.into_iter().map(String::from).collect();
        let words = format.nulls.clone().unwrap_or_else(usual);
        let mut starts = [false; 256];
        words.iter().filter_map(|word| word.bytes().next()).for_each(|byte| {
            starts[usize::from(byte)] = true;
        });
        Self { words, starts, is_given: format.nulls.is_some() }
    }

    #[inline]
    pub(crate) fn find(&self, text: &str) -> Option<Words> {
        let first = text.bytes().next().filter(|byte| self.starts[usize::from(*byte)])?;
        let is_it = |word: &String| word.bytes().next() == Some(first) && word == text;
        self.words.iter().position(is_it).map(|at| Words(1 << at))
    }

    /// The word that is a value in a column of floating-point numbers.
    pub(crate) fn not_a_number(&self) -> Words {
        self.usual(&[NOT_A_NUMBER])
    }

    /// The words that mean NULL even among text.
    pub(crate) fn certain(&self) -> Words {
        if self.is_given { Words(u64::MAX) } else { self.usual(&CERTAIN) }
    }

    /// The words that are mere punctuation.
    pub(crate) fn marks(&self) -> Words {
        self.usual(&MARKS)
    }

    /// The words that are also well-known codes.
    pub(crate) fn codes(&self) -> Words {
        self.usual(&CODES)
    }

    fn usual(&self, words: &[&str]) -> Words {
        let found = words.iter().filter(|_| !self.is_given).filter_map(|word| self.find(word));
        found.fold(Words::NONE, Words::bitor)
    }

    pub(crate) fn spell(&self, some: Words) -> impl Iterator<Item = &str> {
        let words = self.words.iter().enumerate();
        words.filter(move |(at, _)| some.0 >> at & 1 == 1).map(|(_, word)| word.as_str())
    }
}

impl Words {
    pub(crate) const NONE: Self = Self(0);

    pub(crate) fn meets(self, other: Self) -> bool {
        self & other != Self::NONE
    }
}

impl BitOr for Words {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl BitOrAssign for Words {
    fn bitor_assign(&mut self, other: Self) {
        *self = *self | other;
    }
}

impl BitAnd for Words {
    type Output = Self;

    fn bitand(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}

impl Sub for Words {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }
}
