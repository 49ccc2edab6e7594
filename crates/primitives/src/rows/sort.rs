use super::Rows;
use super::network::{Network, Plan};
use super::tile::{Lead, NEAR_LAYERS, Tile, Transfer};
use crate::{Buffer, Byte, Error, Memory, Result, Space};

/// About how many bytes are repacked at a time, in a sort in place.
const STAGE_BYTES: usize = 4 << 10;

impl<S: Space> Rows<S> {
    /// Sorts the rows by their first `key_len` bytes, compared as `memcmp` does, with a bitonic
    /// network. Rows with equal keys may end up in any order.
    ///
    /// That is the order of text, and not of the numbers that [`store`](crate::SecretBytes::store)
    /// writes. The toolkit's `typed::Items` sorts by numbers.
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
        if key_len > self.width {
            return Err(Error::Invalid("the key is longer than a row"));
        }
        if key_len == 0 || self.len < 2 {
            return Ok(());
        }
        let plan = Plan::new(Lead::Key(key_len), self.width, self.len, self.space.working_bytes());
        if plan.tile as u64 == self.len
            && let Some(all) = self.memory.contiguous()
            && let Some(tile) = Tile::over(&mut all[..plan.tile * self.width], key_len, self.width)
        {
            return sort_in_place(tile, self.width);
        }
        Network::new(plan, &mut self.memory)?.sort(0..self.len)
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
        let plan = Plan::new(Lead::Key(key_len), self.width, self.len, self.space.working_bytes());
        Network::new(plan, &mut self.memory)?.merge(0..self.len)
    }
}

/// Spares a second copy of the rows, whose fresh pages take a good part of a sort's time.
fn sort_in_place(mut tile: Tile<&mut [Byte]>, width: usize) -> Result<()> {
    let staged = STAGE_BYTES.div_ceil(width).next_multiple_of(4).min(tile.len());
    let mut stage = Buffer::zeroed(staged * width)?;
    tile.repack(Transfer::In, &mut stage);
    tile.sort();
    tile.repack(Transfer::Out, &mut stage);
    Ok(())
}
