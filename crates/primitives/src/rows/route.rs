//! Compaction and its inverse.
//!
//! ORCompact (Sasy, Johnson and Goldberg) is a butterfly whose layer `k` gives each marked row bit
//! `k` of its rank, from the lowest bit up. Ranks are consecutive, so two marked rows never want
//! the same side of a switch. Places are counted from the last row: then no row passes through a
//! place that a length short of a power of two lacks.

use super::Rows;
use super::network::{AnyMemory, BATCH, Counting, Network, Plan, Span};
use super::pass::Order;
use super::ranks::Ranks;
use super::threads::Threads;
use super::tile::{Lead, TAG};
use crate::{Byte, Choice, Error, Heap, Result, Secret, SecretBytes, Space};

/// In plain memory a second pass costs less than a tile that outgrows the processor's caches.
const PLAIN_BUDGET: usize = 4 << 20;

impl<S: Space> Rows<S> {
    /// Moves the rows that `keep` marks to the front, in order, and counts them. The others end up
    /// behind them in some order. `keep` is called once for each row, from the first to the last.
    ///
    /// ```
    /// # use oubliette_primitives::{Heap, Rows, SecretBytes, as_secret};
    /// let mut rows = Rows::copy_of(&Heap, 1, as_secret(b".a..bc."))?;
    /// let kept = rows.compact(|row| row[0].differs(b'.'))?;
    /// assert_eq!(kept.declassify("an example"), 3);
    /// assert_eq!(rows.to_buffer()?.declassify("an example"), b"abc....");
    /// # Ok::<(), oubliette_primitives::Error>(())
    /// ```
    ///
    /// # Leakage
    /// The number and width of the rows, and whatever `keep` leaks.
    ///
    /// # Errors
    /// Only those of the memory.
    pub fn compact(&mut self, mut keep: impl FnMut(&[Byte]) -> Choice) -> Result<Secret<u64>> {
        if self.width.is_multiple_of(8)
            && Ranks::size(self.len) <= self.space.working_bytes() as u64
            && let Some(rows) = AnyMemory::contiguous(&mut self.memory)
        {
            let (ranks, kept) = Ranks::count(rows, self.width, keep)?;
            ranks.compact(rows, Threads::of(&self.space));
            return Ok(kept);
        }
        let (len, mut kept) = (self.len, Secret::new(0));
        self.route(Order::Widening, Counting::FromLast, |number, row| {
            let (marked, rank) = (keep(row), kept);
            kept += marked.to_word::<u64>();
            Ok(tag(len, number, rank).only_if(marked))
        })?;
        Ok(kept)
    }

    /// Spreads out the real rows, and fills the gaps with the others. `place` is called once for
    /// each row, from the first to the last, and says whether it is real and where it goes.
    ///
    /// ```
    /// # use oubliette_primitives::{Heap, Rows, SecretBytes, as_secret};
    /// let mut rows = Rows::copy_of(&Heap, 1, as_secret(b"145...."))?;
    /// rows.expand(|row| (row[0].differs(b'.'), (row[0] - b'0').cast()))?;
    /// assert_eq!(rows.to_buffer()?.declassify("an example"), b".1..45.");
    /// # Ok::<(), oubliette_primitives::Error>(())
    /// ```
    ///
    /// # Leakage
    /// The number and width of the rows, whether it failed, and whatever `place` leaks.
    ///
    /// # Errors
    /// [`Error::Invalid`] unless the real rows stand at the front, with destinations that strictly
    /// increase and lie below the number of rows. Nothing is changed then.
    pub fn expand(
        &mut self,
        mut place: impl FnMut(&[Byte]) -> (Choice, Secret<u64>),
    ) -> Result<()> {
        let (len, mut least) = (self.len, Secret::new(0));
        let (mut all_real, mut valid) = (Choice::TRUE, Choice::TRUE);
        self.route(Order::Narrowing, Counting::FromLast, |number, row| {
            let (real, destination) = place(row);
            valid &= !real | (all_real & destination.at_least(least) & destination.less(len));
            (all_real, least) = (all_real & real, destination + 1);
            if number + 1 == len && !valid.declassify("whether a request failed") {
                return Err(Error::Invalid(
                    "real rows must come first, with rising destinations below the number of rows",
                ));
            }
            Ok(tag(len, number, destination).only_if(real))
        })
    }

    /// Sends the rows through a butterfly: each crosses at the layers whose bits are set in its
    /// tag. No row moves until `tag` has answered for all.
    pub(crate) fn route(
        &mut self,
        order: Order,
        counting: Counting,
        mut tag: impl FnMut(u64, &[Byte]) -> Result<Secret<u64>>,
    ) -> Result<()> {
        let mut budget = self.space.working_bytes();
        if AnyMemory::contiguous(&mut self.memory).is_some() {
            budget = budget.min(PLAIN_BUDGET.max(self.width.saturating_mul(1 << 10)));
        }
        let (len, plan) = (self.len, Plan::new(Lead::Tag, self.width, self.len, budget));
        let size = super::size(TAG, len)?;
        let tags: &mut dyn AnyMemory = if plan.tile as u64 == len {
            &mut Heap.scratch(size)?
        } else {
            &mut self.space.scratch(size)?
        };

        let mut batch = [Byte::new(0); BATCH * TAG];
        self.scan(|number, row| {
            let held = (number % BATCH as u64) as usize;
            batch.store(held * TAG, tag(number, row)?);
            if held + 1 < BATCH && number + 1 < len {
                return Ok(());
            }
            tags.write((number - held as u64) * TAG as u64, &batch[..(held + 1) * TAG])
        })?;
        let mut network = Network::new(plan, &mut self.memory, Threads::of(&self.space))?;
        network.route(Span { first: 0, len, counting }, tags, order)
    }
}

/// The tag that takes row `from` to row `to`, among `len` rows counted from the last.
#[inline(always)]
fn tag(len: u64, from: u64, to: Secret<u64>) -> Secret<u64> {
    (Secret::new(len - 1) - to) ^ (len - 1 - from)
}
