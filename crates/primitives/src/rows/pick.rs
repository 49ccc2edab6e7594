//! Reading and writing one row at a secret index, by touching them all.

use super::Rows;
use super::lanes::{Job, Lanes, Processor};
use crate::bytes::{raw, raw_mut};
use crate::{Byte, Error, Result, Secret, SecretBytes, Space, Word};

/// Narrow rows are swept a column at a time, in batches that stay in the first-level cache.
const BATCH_BYTES: usize = 8 << 10;

impl<S: Space> Rows<S> {
    /// Copies out the row at a secret `index`. An index past the end leaves `into` as it is.
    ///
    /// ```
    /// # use oubliette_primitives::{Buffer, Heap, Rows, Secret, SecretBytes, as_secret};
    /// let mut rows = Rows::copy_of(&Heap, 2, as_secret(b"aabbcc"))?;
    /// let mut row = Buffer::zeroed(2)?;
    /// rows.select(Secret::classify(1), &mut row)?;
    /// assert_eq!(row.declassify("an example"), b"bb");
    /// # Ok::<(), oubliette_primitives::Error>(())
    /// ```
    ///
    /// # Leakage
    /// The number and width of the rows. All are read.
    ///
    /// # Errors
    /// [`Error::Invalid`] if the buffer is not one row long.
    pub fn select(&mut self, index: Secret<u64>, into: &mut [Byte]) -> Result<()> {
        self.check_row(into)?;
        self.sweep(false, |first, rows| {
            pick(rows, index - first, One::Read(into));
            Ok(())
        })
    }

    /// Overwrites the row at a secret `index`. An index past the end changes nothing.
    ///
    /// ```
    /// # use oubliette_primitives::{Heap, Rows, Secret, SecretBytes, as_secret};
    /// let mut rows = Rows::copy_of(&Heap, 2, as_secret(b"aabbcc"))?;
    /// rows.assign(Secret::classify(1), as_secret(b"xy"))?;
    /// assert_eq!(rows.to_buffer()?.declassify("an example"), b"aaxycc");
    /// # Ok::<(), oubliette_primitives::Error>(())
    /// ```
    ///
    /// # Leakage
    /// The number and width of the rows. All are written.
    ///
    /// # Errors
    /// [`Error::Invalid`] if the buffer is not one row long.
    pub fn assign(&mut self, index: Secret<u64>, from: &[Byte]) -> Result<()> {
        self.check_row(from)?;
        self.sweep(true, |first, rows| {
            pick(rows, index - first, One::Write(from));
            Ok(())
        })
    }

    fn check_row(&self, row: &[Byte]) -> Result<()> {
        if row.len() == self.width {
            Ok(())
        } else {
            Err(Error::Invalid("the buffer is not one row long"))
        }
    }
}

/// The row that the caller holds.
enum One<'a> {
    Read(&'a mut [Byte]),
    Write(&'a [Byte]),
}

fn pick(rows: &mut [Byte], index: Secret<u64>, one: One) {
    Processor::best().run(Pick { rows, index, one });
}

struct Pick<'a> {
    rows: &'a mut [Byte],
    index: Secret<u64>,
    one: One<'a>,
}

impl Job for Pick<'_> {
    #[inline(always)]
    fn run<V: Lanes>(self) {
        let width = match &self.one {
            One::Read(row) => row.len(),
            One::Write(row) => row.len(),
        };
        match width {
            128.. => self.rows::<V>(width),
            32.. => self.columns::<Vector<V>>(width),
            8.. => self.columns::<Secret<u64>>(width),
            4.. => self.columns::<Secret<u32>>(width),
            _ => self.columns::<Secret<u8>>(width),
        }
    }
}

// The last column may overlap the one before: copying a byte twice does no harm.
impl Pick<'_> {
    #[inline(always)]
    fn rows<V: Lanes>(mut self, width: usize) {
        for (number, row) in (0..).zip(self.rows.chunks_exact_mut(width)) {
            let here = V::splat(self.index.equals(number).0);
            let (to, from) = match &mut self.one {
                One::Read(into) => (raw_mut(into), raw(row)),
                One::Write(from) => (raw_mut(row), raw(from)),
            };
            for (to, from) in to.as_chunks_mut().0.iter_mut().zip(from.as_chunks().0) {
                here.select(V::load(from), V::load(to)).store(to);
            }
            if let (1.., Some(to), Some(from)) =
                (width % 32, to.last_chunk_mut(), from.last_chunk())
            {
                here.select(V::load(from), V::load(to)).store(to);
            }
        }
    }

    #[inline(always)]
    fn columns<C: Column>(mut self, width: usize) {
        let batch_rows = BATCH_BYTES / width;
        for batch in self.rows.chunks_mut(batch_rows * width) {
            for column in 0..width.div_ceil(C::SIZE) {
                let start = (column * C::SIZE).min(width - C::SIZE);
                let (mut at, mut ahead) = (start, C::counter(self.index));
                let last = batch.len() - C::SIZE;
                match &mut self.one {
                    One::Read(into) => {
                        let mut found = C::load(&into[start..]);
                        while at <= last {
                            found = C::step(&mut ahead, C::load(&batch[at..]), found);
                            at += width;
                        }
                        found.store(&mut into[start..]);
                    }
                    One::Write(from) => {
                        let new = C::load(&from[start..]);
                        while at <= last {
                            C::step(&mut ahead, new, C::load(&batch[at..])).store(&mut batch[at..]);
                            at += width;
                        }
                    }
                }
            }
            self.index -= batch_rows as u64;
        }
    }
}

/// As many bytes of a row as one register takes.
trait Column: Copy {
    const SIZE: usize;
    /// How many rows ahead the wanted one lies.
    type Counter;

    fn counter(ahead: Secret<u64>) -> Self::Counter;
    fn load(bytes: &[Byte]) -> Self;
    fn store(self, bytes: &mut [Byte]);
    /// `yes` if this row is the wanted one, and else `no`. Moves on by a row.
    fn step(ahead: &mut Self::Counter, yes: Self, no: Self) -> Self;
}

impl<T: Word> Column for Secret<T> {
    const SIZE: usize = size_of::<T>();
    type Counter = Secret<u64>;

    #[inline(always)]
    fn counter(ahead: Secret<u64>) -> Secret<u64> {
        ahead
    }

    #[inline(always)]
    fn load(bytes: &[Byte]) -> Self {
        bytes.load(0)
    }

    #[inline(always)]
    fn store(self, bytes: &mut [Byte]) {
        bytes.store(0, self);
    }

    #[inline(always)]
    fn step(ahead: &mut Secret<u64>, yes: Self, no: Self) -> Self {
        let here = ahead.is_zero();
        *ahead -= 1;
        here.select(yes, no)
    }
}

#[derive(Clone, Copy)]
struct Vector<V>(V);

impl<V: Lanes> Column for Vector<V> {
    const SIZE: usize = 32;
    type Counter = V;

    #[inline(always)]
    fn counter(ahead: Secret<u64>) -> V {
        V::splat(ahead.0)
    }

    #[inline(always)]
    fn load(bytes: &[Byte]) -> Self {
        Self(V::load(&raw(bytes).as_chunks().0[0]))
    }

    #[inline(always)]
    fn store(self, bytes: &mut [Byte]) {
        self.0.store(&mut raw_mut(bytes).as_chunks_mut().0[0]);
    }

    #[inline(always)]
    fn step(ahead: &mut V, yes: Self, no: Self) -> Self {
        let here = ahead.equals(V::zero());
        *ahead = ahead.add(V::splat(u64::MAX));
        Self(here.select(yes.0, no.0))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Buffer;

    #[test]
    fn picks_agree_with_the_portable_path() {
        for width in [32, 45, 128, 131] {
            let [fast, portable] = [Processor::best(), Processor::Any].map(|processor| {
                let mut bytes = Buffer::zeroed(100 * width).unwrap();
                crate::Random::from_seed([1; 32]).fill(&mut bytes);
                let (row, rows) = bytes.split_at_mut(width);
                processor.run(Pick { rows, index: Secret::new(80), one: One::Read(row) });
                processor.run(Pick { rows, index: Secret::new(3), one: One::Write(row) });
                raw(&bytes).to_vec()
            });
            assert!(fast == portable);
        }
    }
}
