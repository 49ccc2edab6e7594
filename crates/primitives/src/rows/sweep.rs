//! Passes over all the rows, from the first to the last.

use super::Rows;
use crate::{Buffer, Byte, Memory, Result, Space};

/// How many bytes a sweep handles at a time.
const SWEEP_BYTES: usize = 64 << 10;

impl<S: Space> Rows<S> {
    /// Shows `visit` each row in turn, with its number.
    ///
    /// ```
    /// # use oubliette_primitives::*;
    /// let mut rows = Rows::copy_of(&Heap, 2, as_secret(b"aabb"))?;
    /// let mut greatest = Byte::new(0);
    /// rows.scan(|_, row| Ok(greatest = greatest.max(row[0])))?;
    /// assert_eq!(greatest.declassify("an example"), b'b');
    /// # Ok::<(), Error>(())
    /// ```
    ///
    /// # Leakage
    /// Whatever `visit` leaks.
    ///
    /// # Errors
    /// The first that `visit` gives, which ends the sweep.
    pub fn scan(&mut self, mut visit: impl FnMut(u64, &[Byte]) -> Result<()>) -> Result<()> {
        self.each_row(false, |number, row| visit(number, row))
    }

    /// Lets `visit` change each row in turn.
    ///
    /// ```
    /// # use oubliette_primitives::*;
    /// let mut rows = Rows::copy_of(&Heap, 2, as_secret(b"aabb"))?;
    /// rows.update(|number, row| Ok(row[1] = Byte::new(b'0' + number as u8)))?;
    /// assert_eq!(rows.to_buffer()?.declassify("an example"), b"a0b1");
    /// # Ok::<(), Error>(())
    /// ```
    ///
    /// # Leakage
    /// Whatever `visit` leaks. Every row is written, changed or not.
    ///
    /// # Errors
    /// The first that `visit` gives, which ends the sweep. Earlier rows may have been changed.
    pub fn update(&mut self, visit: impl FnMut(u64, &mut [Byte]) -> Result<()>) -> Result<()> {
        self.each_row(true, visit)
    }

    fn each_row(
        &mut self,
        write: bool,
        mut visit: impl FnMut(u64, &mut [Byte]) -> Result<()>,
    ) -> Result<()> {
        let width = self.width;
        self.sweep(write, |first, rows| {
            (first..).zip(rows.chunks_exact_mut(width)).try_for_each(|(i, row)| visit(i, row))
        })
    }

    /// Shows `each` all the rows, many at a time, with the number of the first.
    #[doc(hidden)]
    pub fn sweep(
        &mut self,
        write: bool,
        mut each: impl FnMut(u64, &mut [Byte]) -> Result<()>,
    ) -> Result<()> {
        let width = self.width;
        if let Some(all) = self.memory.contiguous() {
            return each(0, all);
        }
        let step = (SWEEP_BYTES.min(self.space.working_bytes() / 4) / width).max(1);
        let mut buffer = Buffer::zeroed(self.len.min(step as u64) as usize * width)?;
        for first in (0..self.len).step_by(step) {
            let rows = &mut buffer[..(self.len - first).min(step as u64) as usize * width];
            self.read(first, rows)?;
            each(first, rows)?;
            if write {
                self.write(first, rows)?;
            }
        }
        Ok(())
    }
}
