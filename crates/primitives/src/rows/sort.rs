use super::Rows;
use super::network::{Network, Plan};
use super::pass::Order;
use super::recoding::{Recoding, Towards};
use super::threads::Threads;
use super::tile::{Layers, Lead, NEAR_LAYERS, Tile, Transfer, depth};
use crate::{Error, Memory, Result, Space};

/// From so many rows on, it pays to round up their number so as to sort them in place.
pub(super) const MANY: u64 = 4096;

impl<S: Space> Rows<S> {
    /// Sorts the rows by their first `key_len` bytes, compared as `memcmp` does, with a sorting
    /// network. Rows with equal keys may end up in any order.
    ///
    /// That is the order of text, and not of the numbers that [`store`](crate::SecretBytes::store)
    /// writes. Write those with [`store_ordered`](crate::SecretBytes::store_ordered), or sort them in
    /// the toolkit's `typed::Items`.
    ///
    /// ```
    /// # use oubliette_primitives::{Heap, Rows, SecretBytes, as_secret};
    /// let mut rows = Rows::copy_of(&Heap, 2, as_secret(b"c1a2b3"))?;
    /// rows.sort_by_bytes(1)?;
    /// assert_eq!(rows.to_buffer()?.declassify("an example"), b"a2b3c1");
    /// # Ok::<(), oubliette_primitives::Error>(())
    /// ```
    ///
    /// # Leakage
    /// The number and width of the rows, and `key_len`.
    ///
    /// # Errors
    /// [`Error::Invalid`] if the key is longer than a row.
    pub fn sort_by_bytes(&mut self, key_len: usize) -> Result<()> {
        self.sort_as(key_len, None)
    }

    /// As [`sort_by_bytes`](Self::sort_by_bytes), by the bytes that the rows have in their sortable
    /// form if there is a `recoding`.
    #[doc(hidden)]
    pub fn sort_as(&mut self, key_len: usize, recoding: Option<&dyn Recoding>) -> Result<()> {
        if key_len > self.width {
            return Err(Error::Invalid("the key is longer than a row"));
        }
        if key_len == 0 || self.len < 2 {
            return Ok(());
        }
        if self.in_place(key_len, recoding, |tile, threads| tile.sort(threads))? {
            return Ok(());
        }
        let len = self.len;
        recoding.map_or(Ok(()), |it| self.recode(Towards::Sortable, it))?;
        let sorted = self.network(key_len).and_then(|mut network| network.sort(0..len));
        // Also after a failure, or a lack of memory would leave other values in the rows.
        sorted.and(recoding.map_or(Ok(()), |it| self.recode(Towards::Plain, it)))
    }

    /// As [`sort_by_bytes`](Self::sort_by_bytes), in `n log n / 2` swaps, for rows that are two
    /// sorted runs. The first run's length must be the greatest power of two below their number.
    ///
    /// ```
    /// # use oubliette_primitives::{Heap, Rows, SecretBytes, as_secret};
    /// let mut rows = Rows::copy_of(&Heap, 1, as_secret(b"acegikmobdn"))?;
    /// rows.merge(1)?;
    /// assert_eq!(rows.to_buffer()?.declassify("an example"), b"abcdegikmno");
    /// # Ok::<(), oubliette_primitives::Error>(())
    /// ```
    ///
    /// # Leakage
    /// The number and width of the rows, and `key_len`.
    ///
    /// # Errors
    /// [`Error::Invalid`] if the key is longer than a row.
    #[doc(hidden)]
    pub fn merge(&mut self, key_len: usize) -> Result<()> {
        if self.len <= 1 << NEAR_LAYERS || !(1..=self.width).contains(&key_len) {
            return self.sort_by_bytes(key_len);
        }
        let (len, layers) = (self.len, Layers::new(0..depth(self.len), Order::Mirrored));
        if self.in_place(key_len, None, |tile, threads| tile.run(0..tile.len(), layers, threads))? {
            return Ok(());
        }
        self.network(key_len)?.merge(0..len)
    }

    fn network(&mut self, key_len: usize) -> Result<Network<'_>> {
        let plan = Plan::new(Lead::Key(key_len), self.width, self.len, self.space.working_bytes());
        Network::new(plan, &mut self.memory, Threads::of(&self.space))
    }

    /// Shows `work` a tile in the rows' own bytes, if they can be one, and tells whether it did. That
    /// needs no budget, and spares a copy whose fresh pages would take a good part of a sort's time.
    fn in_place(
        &mut self,
        key_len: usize,
        recoding: Option<&dyn Recoding>,
        work: impl FnOnce(&mut Tile, Threads),
    ) -> Result<bool> {
        let (len, width, room) = (self.len, self.width, super::room(self.width, self.len));
        if !Tile::fits_in_place(width) || room % 8 != 0 || self.memory.contiguous().is_none() {
            return Ok(false);
        }
        if room > len {
            self.resize(room)?;
        }
        let threads = Threads::of(&self.space);
        let done = self.memory.contiguous().map(|bytes| {
            let mut tile = Tile::new(bytes, Lead::Key(key_len), width, len as usize);
            tile.repack(Transfer::In, recoding, threads);
            tile.fill_up();
            work(&mut tile, threads);
            tile.repack(Transfer::Out, recoding, threads);
        });
        if room > len {
            self.resize(len)?;
        }
        Ok(done.is_some())
    }
}
