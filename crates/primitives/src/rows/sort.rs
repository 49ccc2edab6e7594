use super::Rows;
use super::network::{Network, Plan};
use super::tile::Lead;
use crate::{Error, Result, Space};

impl<S: Space> Rows<S> {
    /// Sorts the rows by their first `key_len` bytes, compared as `memcmp` does, with a bitonic
    /// network. Rows with equal keys may end up in any order.
    ///
    /// ```
    /// use oubliette_primitives::{Heap, Rows, SecretBytes, as_secret};
    ///
    /// let mut rows = Rows::copy_of(&Heap, 2, as_secret(b"c1a2b3"))?;
    /// rows.sort(1)?;
    /// assert_eq!(rows.to_buffer()?.declassify("an example"), b"a2b3c1");
    /// # Ok::<(), oubliette_primitives::Error>(())
    /// ```
    ///
    /// # Leakage
    /// The number and width of the rows, and `key_len`.
    ///
    /// # Errors
    /// [`Error::Invalid`] if the key is longer than a row.
    pub fn sort(&mut self, key_len: usize) -> Result<()> {
        if key_len > self.width {
            return Err(Error::Invalid("the key is longer than a row"));
        }
        if key_len == 0 || self.len < 2 {
            return Ok(());
        }
        let plan = Plan::new(Lead::Key(key_len), self.width, self.len, self.space.working_bytes());
        Network::new(plan, &mut self.memory)?.sort(0..self.len)
    }
}
