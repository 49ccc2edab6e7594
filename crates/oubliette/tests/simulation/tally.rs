use std::collections::BTreeMap;
use std::fmt;

/// How often each thing happened.
#[derive(Default)]
pub struct Tally(BTreeMap<String, u64>);

impl Tally {
    /// The one that is displayed somewhere in `text`.
    pub fn read(text: &str) -> Self {
        let lines = text.lines().filter_map(|line| line.trim_start().split_once(' '));
        Self(lines.filter_map(|(times, what)| Some((what.into(), times.parse().ok()?))).collect())
    }

    pub fn count(&mut self, what: &str) {
        self.add(what, 1);
    }

    pub fn add(&mut self, what: &str, times: u64) {
        *self.0.entry(what.into()).or_default() += times;
    }

    pub fn absorb(&mut self, other: &Self) {
        other.0.iter().for_each(|(what, times)| self.add(what, *times));
    }

    pub fn of(&self, what: &str) -> u64 {
        self.0.get(what).copied().unwrap_or(0)
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|(what, times)| write!(f, "\n{times:>10} {what}"))
    }
}
