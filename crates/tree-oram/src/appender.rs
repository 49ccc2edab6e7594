use oubliette_primitives::{Buffer, Byte, Result, Rows, Space};

const BATCH_BYTES: usize = 64 << 10;

/// Fills scratch rows from the first to the last, a batch at a time.
pub(crate) struct Appender<S: Space> {
    rows: Rows<S>,
    written: u64,
    batch: Buffer,
    filled: usize,
}

impl<S: Space> Appender<S> {
    pub fn new(space: &S, width: usize, len: u64) -> Result<Self> {
        let rows = Rows::scratch(space, width, len)?;
        let batch =
            Buffer::zeroed(((BATCH_BYTES / width) as u64).min(len).max(1) as usize * width)?;
        Ok(Self { rows, written: 0, batch, filled: 0 })
    }

    /// The next row, which may hold the bytes of an earlier one.
    #[inline]
    pub fn next(&mut self) -> Result<&mut [Byte]> {
        if self.filled == self.batch.len() {
            self.flush()?;
        }
        let start = self.filled;
        self.filled += self.rows.width();
        Ok(&mut self.batch[start..self.filled])
    }

    pub fn finish(mut self) -> Result<Rows<S>> {
        self.flush()?;
        Ok(self.rows)
    }

    fn flush(&mut self) -> Result<()> {
        self.rows.write(self.written, &self.batch[..self.filled])?;
        self.written += (core::mem::take(&mut self.filled) / self.rows.width()) as u64;
        Ok(())
    }
}
