//! How many rows a table has, and how much of that the host knows.

use oubliette_operators::LEAST_CLASS;
use oubliette_primitives::Secret;

/// A table is compacted once it is known to have more free slots than this, and than half its rows.
const FEW_FREE: u64 = 64;
/// A bound that padded inserts have raised is left alone until it has doubled and grown by this.
const LEAST_GROWTH: u64 = 1024;

#[derive(Clone, Copy)]
pub(crate) struct Size {
    /// The places for rows, in use or free.
    pub slots: u64,
    /// A public bound on the number of rows.
    pub bound: u64,
    /// Whether the bound is known to be that number.
    pub exact: bool,
    /// The bound when it was last exact, or was last tightened, less the classes deleted since.
    pub settled: u64,
    /// The greatest padding with which rows were added.
    pub widest: u64,
    /// The number of rows.
    pub count: Secret<u64>,
}

/// Rows that a statement adds or removes: at most `bound`, and that many if `exact`.
#[derive(Clone, Copy)]
pub(crate) struct Tally {
    pub bound: u64,
    pub exact: bool,
    /// Whether the bound is a padding, which hides even the size class.
    pub padded: bool,
    pub count: Secret<u64>,
}

impl Size {
    /// The size of a table without rows.
    pub(crate) fn empty(pad: Option<u64>) -> Self {
        let slots = pad.unwrap_or(0);
        let count = Secret::new(0);
        Self { slots, bound: slots, exact: pad.is_none(), settled: slots, widest: 0, count }
    }

    /// The slots that the host knows to be free.
    pub(crate) fn known_free(self) -> u64 {
        self.slots - self.bound
    }

    /// Whether any slot may be free.
    pub(crate) fn is_sparse(self) -> bool {
        !self.exact || self.known_free() > 0
    }

    pub(crate) fn is_worth_compacting(self) -> bool {
        self.known_free() > FEW_FREE.max(self.bound / 2)
    }

    /// The size once `added` have taken free slots.
    pub(crate) fn plus(self, added: Tally) -> Self {
        let (bound, exact) =
            ((self.bound + added.bound).min(self.slots), self.exact && added.exact);
        let settled = if exact { bound } else { self.settled };
        let widest = if added.padded { self.widest.max(added.bound) } else { self.widest };
        Self { bound, exact, settled, widest, count: self.count + added.count, ..self }
    }

    /// The size once `removed` have freed their slots.
    pub(crate) fn minus(self, removed: Tally) -> Self {
        let bound = if removed.exact { self.bound - removed.bound } else { self.bound };
        let class = if removed.exact || removed.padded { 0 } else { removed.bound };
        let settled = self.settled.saturating_sub(class).min(bound);
        let exact = self.exact && removed.exact;
        Self { bound, exact, settled, count: self.count - removed.count, ..self }
    }

    /// The size once the host has seen every row deleted.
    pub(crate) fn emptied(self) -> Self {
        Self { bound: 0, exact: true, settled: 0, ..self }
    }

    /// The size with `more` free slots.
    pub(crate) fn grown(self, more: u64) -> Self {
        Self { slots: self.slots + more, ..self }
    }

    pub(crate) fn with_no_known_free(self) -> Self {
        Self { bound: self.slots, exact: false, ..self }
    }

    /// Inserts raise the bound by their class or padding, and only exact deletes lower it. This
    /// brings a bound that has doubled, or may be half deleted, down to a power of two. One insert's
    /// padding is never enough for that, and the bound never falls below it. That of a padded table
    /// never moves.
    ///
    /// # Leakage
    /// The row count, rounded to its size class, or more finely with `exact_counts`. So it is only
    /// for a statement without padding.
    pub(crate) fn tightened(self, exact_counts: bool) -> Self {
        if self.bound <= 2 * (self.settled + self.widest) + LEAST_GROWTH {
            return self;
        }
        self.rounded(if exact_counts { LEAST_GROWTH } else { LEAST_CLASS })
    }

    /// The size as if no insert had been padded to more than `max_pad` rows, tightened at once.
    ///
    /// # Leakage
    /// The row count, rounded up to a power of two, and to the greatest padding that is left.
    pub(crate) fn within(self, max_pad: u64) -> Self {
        Self { widest: self.widest.min(max_pad), ..self }.rounded(LEAST_GROWTH)
    }

    /// Whether [`tightened`](Self::tightened) has made this of `before`, and changed anything.
    pub(crate) fn is_tighter_than(self, before: Self) -> bool {
        (self.bound, self.settled) != (before.bound, before.settled)
    }

    fn rounded(self, least: u64) -> Self {
        let least = self.widest.max(least).next_power_of_two();
        if self.exact || self.bound <= least {
            return self;
        }
        let mut rounded = Secret::new(self.bound);
        for power in (least.ilog2()..=self.bound.ilog2()).rev().map(|bit| 1 << bit) {
            self.count.at_most(power).assign(&mut rounded, Secret::new(power));
        }
        let bound = rounded.declassify("a table's row count, rounded up to a power of two");
        Self { bound, settled: bound, ..self }
    }
}
