//! Keeping a few rows of many, in a buffer that is not much larger than those few.

use oubliette_primitives::{Buffer, Heap, Result, Rows, Space};

use crate::{Layout, Stream, for_each_batch};

/// How many times the rows that it keeps a sieve holds. More makes fewer rounds, but longer ones.
const SLACK: u64 = 4;

/// Fills a buffer with rows, brings the best of them to its front, and refills the rest of it.
pub(crate) struct Sieve<'a, S> {
    space: &'a S,
    layout: &'a Layout,
    kept: u64,
    capacity: u64,
}

impl<'a, S: Space> Sieve<'a, S> {
    /// A sieve of at least `least` rows that keeps `kept` of `rows`, unless that would be no gain
    /// or need too much memory.
    pub(crate) fn new(
        space: &'a S,
        layout: &'a Layout,
        rows: u64,
        kept: u64,
        least: u64,
    ) -> Option<Self> {
        // Rearranging the buffer takes as much room again.
        let room = (space.working_bytes() / 4 / layout.width()) as u64;
        let capacity = kept.checked_mul(SLACK)?.max(least).checked_next_power_of_two()?.min(room);
        (kept < capacity / 2 && capacity <= rows / 2).then_some(Self {
            space,
            layout,
            kept,
            capacity,
        })
    }

    /// The rows that `arrange` would bring to the front of all of `stream`.
    ///
    /// # Leakage
    /// The number of rows, and the number kept.
    pub(crate) fn run(
        self,
        stream: &mut dyn Stream,
        mut arrange: impl FnMut(&mut Rows<Heap>) -> Result<()>,
    ) -> Result<Rows<S>> {
        let width = self.layout.width();
        let (mut buffer, mut filled) = (Rows::scratch(&Heap, width, self.capacity)?, 0);
        let mut packed = Buffer::default();
        for_each_batch(self.space, stream, &mut |first, batch| {
            self.layout.pack_batch(&batch, first, &mut packed)?;
            let mut rest = &*packed;
            while !rest.is_empty() {
                if filled == self.capacity {
                    arrange(&mut buffer)?;
                    filled = self.kept;
                }
                let room = (self.capacity - filled) as usize * width;
                let (now, later) = rest.split_at(room.min(rest.len()));
                buffer.write(filled, now)?;
                filled += (now.len() / width) as u64;
                rest = later;
            }
            Ok(())
        })?;
        buffer.resize(filled)?;
        arrange(&mut buffer)?;
        buffer.resize(self.kept)?;
        Rows::copy_of(self.space, width, &buffer.to_buffer()?)
    }
}
