//! Passes over rows that the bulk algorithms are made of.

use oubliette_primitives::{Buffer, Byte, Choice, Result, Rows, SecretBytes, Space};

const BATCH_BYTES: usize = 32 << 10;

/// Gives the rows in turn, and then rows of zeros.
pub(crate) struct RowReader<'a, S: Space> {
    rows: &'a mut Rows<S>,
    fetched: u64,
    batch: Buffer,
    end: usize,
}

impl<'a, S: Space> RowReader<'a, S> {
    pub fn new(rows: &'a mut Rows<S>) -> Result<Self> {
        Self::starting(rows, 0)
    }

    /// One that leaves out the rows before `first`.
    pub fn starting(rows: &'a mut Rows<S>, first: u64) -> Result<Self> {
        let count = ((BATCH_BYTES / rows.width()) as u64).min(rows.len() - first).max(1);
        let batch = Buffer::zeroed(count as usize * rows.width())?;
        Ok(Self { rows, fetched: first, end: batch.len(), batch })
    }

    #[inline]
    pub fn next(&mut self) -> Result<&[Byte]> {
        if self.end == self.batch.len() {
            self.refill()?;
        }
        self.end += self.rows.width();
        Ok(self.latest())
    }

    /// What [`next`](Self::next) last gave.
    #[inline]
    pub fn latest(&self) -> &[Byte] {
        &self.batch[self.end - self.rows.width()..self.end]
    }

    fn refill(&mut self) -> Result<()> {
        let width = self.rows.width();
        let count = ((self.batch.len() / width) as u64).min(self.rows.len() - self.fetched);
        let (filled, rest) = self.batch.split_at_mut(count as usize * width);
        self.rows.read(self.fetched, filled)?;
        rest.clear();
        (self.fetched, self.end) = (self.fetched + count, 0);
        Ok(())
    }
}

/// `len` rows, which start as zeros and which `fill` fills in.
pub(crate) fn generate<S: Space>(
    space: &S,
    width: usize,
    len: u64,
    fill: impl FnMut(u64, &mut [Byte]) -> Result<()>,
) -> Result<Rows<S>> {
    let mut rows = Rows::scratch(space, width, len)?;
    rows.update(fill)?;
    Ok(rows)
}

/// A new row of `width` bytes for each of `rows`.
pub(crate) fn derive<S: Space>(
    rows: &mut Rows<S>,
    width: usize,
    mut fill: impl FnMut(u64, &[Byte], &mut [Byte]) -> Result<()>,
) -> Result<Rows<S>> {
    let (space, len) = (rows.space().clone(), rows.len());
    let mut reader = RowReader::new(rows)?;
    generate(&space, width, len, |i, row| fill(i, reader.next()?, row))
}

/// As [`derive()`], from the last of `rows` to the first.
pub(crate) fn reversed<S: Space>(
    rows: &mut Rows<S>,
    width: usize,
    mut fill: impl FnMut(&[Byte], &mut [Byte]),
) -> Result<Rows<S>> {
    let (space, len, from) = (rows.space().clone(), rows.len(), rows.width());
    let step = ((BATCH_BYTES / from) as u64).clamp(1, len.max(1));
    let (mut batch, mut left) = (Buffer::zeroed(step as usize * from)?, 0);
    generate(&space, width, len, |i, row| {
        if left == 0 {
            left = step.min(len - i) as usize;
            rows.read(len - i - left as u64, &mut batch[..left * from])?;
        }
        left -= 1;
        fill(&batch[left * from..][..from], row);
        Ok(())
    })
}

/// Adds the rows of `more` at the end of `rows`.
pub(crate) fn append<S: Space>(rows: &mut Rows<S>, more: &mut Rows<S>) -> Result<()> {
    let start = rows.len();
    rows.resize(start + more.len())?;
    more.sweep(false, |first, batch| rows.write(start + first, batch))
}

/// Frees the lasting `rows`, and puts a lasting copy of `new` in their place.
pub(crate) fn rewrite<S: Space>(rows: &mut Rows<S>, mut new: Rows<S>) -> Result<()> {
    std::mem::replace(rows, Rows::create(new.space(), new.width(), 0)?).free()?;
    append(rows, &mut new)
}

/// The same bytes as rows of another width.
pub(crate) fn reshape<S: Space>(rows: Rows<S>, width: usize) -> Result<Rows<S>> {
    Rows::over(&rows.space().clone(), rows.into_memory(), width)
}

/// Zeroes `row` if `when` is true, in constant time.
#[inline]
pub(crate) fn blank(row: &mut [Byte], when: Choice) {
    const ZEROS: [Byte; 512] = [Byte::new(0); 512];
    row.chunks_mut(ZEROS.len()).for_each(|part| part.assign_if(when, &ZEROS[..part.len()]));
}

/// Whether a row holds something, and is no dummy row, whose last four bytes are zero.
#[inline]
pub(crate) fn is_real(row: &[Byte]) -> Choice {
    row.load::<u32>(row.len() - 4).is_nonzero()
}

/// The [real](is_real) rows, in order, followed by others up to `len`. The caller knows that they fit.
pub(crate) fn gather<S: Space>(mut rows: Rows<S>, len: u64) -> Result<Rows<S>> {
    rows.compact(is_real)?;
    rows.resize(len)?;
    Ok(rows)
}

/// `len` rows, with each [real](is_real) one at the place that it starts with (`u32`). Places must rise.
pub(crate) fn scatter<S: Space>(rows: Rows<S>, len: u64) -> Result<Rows<S>> {
    let mut rows = gather(rows, len)?;
    rows.expand(|row| (is_real(row), row.load::<u32>(0).cast()))?;
    Ok(rows)
}

/// `len` rows of what each [real](is_real) row has after its place, as [`scatter`] puts them.
pub(crate) fn spread<S: Space>(rows: Rows<S>, len: u64) -> Result<Rows<S>> {
    let width = rows.width() - 4;
    derive(&mut scatter(rows, len)?, width, |_, row, value| {
        value.copy_from_slice(&row[4..]);
        Ok(())
    })
}
