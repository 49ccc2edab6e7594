//! Ranges of a device, each with the place of its bytes.

use std::collections::BTreeMap;
use std::ops::Range;

use serde::{Deserialize, Serialize};

/// Where a range's first byte lies.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Place {
    pub pack: u64,
    pub offset: u64,
}

impl Place {
    fn after(self, bytes: u64) -> Self {
        Self { offset: self.offset + bytes, ..self }
    }
}

/// Ranges that do not overlap.
#[derive(Default)]
pub(crate) struct Extents {
    /// The end and the place of each, by its start.
    by_start: BTreeMap<u64, (u64, Place)>,
}

impl Extents {
    pub fn len(&self) -> usize {
        self.by_start.len()
    }

    /// The parts that lie in `range`, in order.
    pub fn within(&self, range: Range<u64>) -> impl Iterator<Item = (Range<u64>, Place)> {
        let first = self.by_start.range(..=range.start).next_back().map_or(0, |(start, _)| *start);
        self.by_start.range(first..range.end).filter_map(move |(&start, &(end, place))| {
            let part = start.max(range.start)..end.min(range.end);
            (!part.is_empty()).then(|| (part.clone(), place.after(part.start - start)))
        })
    }

    /// Takes out the parts that lie in `range`, and gives them.
    pub fn remove(&mut self, range: Range<u64>) -> Vec<(Range<u64>, Place)> {
        self.split(range.start);
        self.split(range.end);
        let parts = self.by_start.extract_if(range, |_, _| true);
        parts.map(|(start, (end, place))| (start..end, place)).collect()
    }

    fn split(&mut self, at: u64) {
        if let Some((&start, (end, place))) = self.by_start.range_mut(..at).next_back()
            && *end > at
        {
            let rest = (std::mem::replace(end, at), place.after(at - start));
            self.by_start.insert(at, rest);
        }
    }

    /// Adds a range that is vacant.
    pub fn insert(&mut self, range: Range<u64>, place: Place) {
        match self.by_start.range_mut(..range.start).next_back() {
            Some((&start, (end, before)))
                if *end == range.start && before.after(*end - start) == place =>
            {
                *end = range.end;
            }
            _ => _ = self.by_start.insert(range.start, (range.end, place)),
        }
    }
}
