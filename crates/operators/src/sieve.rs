//! Keeping a few rows of many, in a buffer that is not much larger than those few.

use oubliette_primitives::{Byte, Result, Rows, Space};

/// How many times the rows that it keeps a sieve holds. More makes fewer rounds, but longer ones.
const SLACK: u64 = 4;

/// The size of a [`Sieve`].
#[derive(Clone, Copy)]
pub(crate) struct Mesh {
    /// The rows that are left after each round.
    pub kept: u64,
    /// The rows in the buffer, which are more.
    pub capacity: u64,
}

impl Mesh {
    /// A buffer that keeps as many of `wanted` rows as `working` bytes allow, and that holds at
    /// least `least` rows if they fit.
    pub(crate) fn new(wanted: u64, least: u64, width: usize, working: usize) -> Self {
        // Rearranging the buffer takes as much room again.
        let room = 1 << (working / 4 / width).max(2).ilog2();
        let capacity = wanted.saturating_mul(SLACK).max(least).min(room).next_power_of_two();
        Self { kept: wanted.min(capacity / 2), capacity }
    }
}

/// Fills a buffer with rows, brings the best of them to its front, and refills the rest of it.
///
/// # Leakage
/// The mesh, and the number of rows poured.
pub(crate) struct Sieve<'a, S: Space> {
    mesh: Mesh,
    buffer: Rows<S>,
    filled: u64,
    arrange: &'a dyn Fn(&mut Rows<S>) -> Result<()>,
}

impl<'a, S: Space> Sieve<'a, S> {
    pub(crate) fn new(
        space: &S,
        mesh: Mesh,
        width: usize,
        arrange: &'a dyn Fn(&mut Rows<S>) -> Result<()>,
    ) -> Result<Self> {
        Ok(Self { mesh, buffer: Rows::scratch(space, width, mesh.capacity)?, filled: 0, arrange })
    }

    pub(crate) fn pour(&mut self, mut rows: &[Byte]) -> Result<()> {
        let width = self.buffer.width();
        while !rows.is_empty() {
            if self.filled == self.mesh.capacity {
                (self.arrange)(&mut self.buffer)?;
                self.filled = self.mesh.kept;
            }
            let room = (self.mesh.capacity - self.filled) as usize * width;
            let (now, later) = rows.split_at(room.min(rows.len()));
            self.buffer.write(self.filled, now)?;
            self.filled += (now.len() / width) as u64;
            rows = later;
        }
        Ok(())
    }

    /// The rows that `arrange` would bring to the front of all that were poured.
    pub(crate) fn finish(mut self) -> Result<Rows<S>> {
        if self.filled < self.mesh.capacity {
            self.buffer.resize(self.filled)?;
        }
        (self.arrange)(&mut self.buffer)?;
        self.buffer.resize(self.mesh.kept.min(self.filled))?;
        Ok(self.buffer)
    }
}
