//! Passes over rows that the bulk algorithms are made of.

use oubliette_primitives::{Buffer, Byte, Choice, Result, Rows, SecretBytes, Space};

const BATCH_BYTES: usize = 32 << 10;

/// Gives the rows in turn, and then rows of zeros.
pub(crate) struct Reader<'a, S: Space> {
    rows: &'a mut Rows<S>,
    fetched: u64,
    batch: Buffer,
    end: usize,
}

impl<'a, S: Space> Reader<'a, S> {
    pub fn new(rows: &'a mut Rows<S>) -> Result<Self> {
        let count = ((BATCH_BYTES / rows.width()) as u64).min(rows.len()).max(1);
        let batch = Buffer::zeroed(count as usize * rows.width())?;
        Ok(Self { rows, fetched: 0, end: batch.len(), batch })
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
    let mut reader = Reader::new(rows)?;
    generate(&space, width, len, |i, row| fill(i, reader.next()?, row))
}

/// As [`derive()`], from the last of `rows` to the first.
pub(crate) fn reversed<S: Space>(
    rows: &mut Rows<S>,
    width: usize,
    mut fill: impl FnMut(&[Byte], &mut [Byte]),
) -> Result<Rows<S>> {
    let (space, len, mut from) = (rows.space().clone(), rows.len(), Buffer::zeroed(rows.width())?);
    generate(&space, width, len, |i, row| {
        rows.read(len - 1 - i, &mut from).map(|()| fill(&from, row))
    })
}

/// The rows of both, in no particular order.
pub(crate) fn unite<S: Space>(a: Rows<S>, b: Rows<S>) -> Result<Rows<S>> {
    let (mut long, mut short) = if a.len() < b.len() { (b, a) } else { (a, b) };
    let (start, step) = (long.len(), (BATCH_BYTES / long.width()).max(1));
    long.resize(start + short.len())?;
    let mut batch = Buffer::zeroed(step * long.width())?;
    for first in (0..short.len()).step_by(step) {
        let batch = &mut batch[..(short.len() - first).min(step as u64) as usize * long.width()];
        short.read(first, batch)?;
        long.write(start + first, batch)?;
    }
    Ok(long)
}

/// Whether a row holds something, by the custom that its last four bytes are then not zero.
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

/// Matches questions with facts. Each row starts with a big-endian key of `key_len` bytes, whose
/// lowest bit is set in questions. `visit` gets whether the row is a question with a fact of the
/// same key, the latest fact, and the row.
pub(crate) fn join<S: Space>(
    rows: &mut Rows<S>,
    key_len: usize,
    mut visit: impl FnMut(Choice, &[Byte], &mut [Byte]),
) -> Result<()> {
    rows.sort_by_bytes(key_len)?;
    let mut fact = Buffer::zeroed(rows.width())?;
    rows.update(|_, row| {
        let asks = row[key_len - 1].bit(0);
        row[key_len - 1] &= !1;
        fact.assign_if(!asks, row);
        visit(asks & fact[..key_len].equals(&row[..key_len]), &fact, row);
        Ok(())
    })
}
