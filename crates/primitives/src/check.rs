//! The checks of arguments that every ORAM and structure makes.

use crate::{Byte, Error, MAX_BLOCK_SIZE, Result, Secret};

/// Gives [`Error::Invalid`] unless a public condition `holds`.
#[inline]
pub fn require(holds: bool, otherwise: &'static str) -> Result<()> {
    if holds { Ok(()) } else { Err(Error::Invalid(otherwise)) }
}

/// Refuses a size that no ORAM's blocks can have.
pub fn check_block_size(size: usize) -> Result<()> {
    require((1..=MAX_BLOCK_SIZE).contains(&size), "a block must hold from 1 byte to 64 KiB")
}

/// Refuses a buffer that is not one block of `size` bytes.
#[inline]
pub fn check_block(buffer: &[Byte], size: usize) -> Result<()> {
    require(buffer.len() == size, "the buffer is not one block long")
}

/// Refuses an index that is not below `capacity`.
///
/// ```
/// # use oubliette_primitives::*;
/// check_index(Secret::classify(9), 10)?;
/// assert_eq!(check_index(Secret::classify(10), 10), Err(Error::OutOfRange));
/// # Ok::<(), Error>(())
/// ```
///
/// # Leakage
/// Whether it is refused. A caller that must hide that too clamps the index first.
#[inline]
pub fn check_index(index: Secret<u64>, capacity: u64) -> Result<()> {
    let valid = index.less(capacity).declassify("whether a request failed");
    if valid { Ok(()) } else { Err(Error::OutOfRange) }
}
