//! Four algorithms that follow pointers through their data, made oblivious by an ORAM. They are the
//! applications of "Revisiting Square-Root ORAM" (Zahur et al., 2016).
//!
//! Each is generic over the scheme, and runs for a number of steps that its public sizes fix. A step
//! that has nothing to do makes its accesses all the same, and changes nothing.
//!
//! [`share_a_volume`] is of another kind: several users of one store, through an enclave.

mod binary_search;
mod breadth_first;
mod gale_shapley;
mod scrypt;
mod shared_volume;

pub use binary_search::SortedArray;
pub use breadth_first::{UNREACHED, distances};
pub use gale_shapley::stable_matching;
pub use scrypt::scrypt;
pub use shared_volume::share_a_volume;

use oubliette_toolkit::rand_core::CryptoRng;
use oubliette_toolkit::{Byte, Choice, Error, Heap, Result, Rows, Scheme, Secret, SecretBytes};

/// A number, such as an index, that the host must not learn.
pub type Number = Secret<u64>;

/// An ORAM whose blocks are these records of `N` numbers.
fn load<O: Scheme<Heap>, const N: usize>(
    records: &[[Number; N]],
    rng: &mut impl CryptoRng,
) -> Result<O> {
    let mut rows = Rows::scratch(&Heap, 8 * N, records.len() as u64)?;
    rows.update(|i, row| {
        write(row, records[i as usize]);
        Ok(())
    })?;
    O::load(rows, rng)
}

/// Refuses numbers that are not below `bound`, without showing which.
fn check_below<'a>(numbers: impl IntoIterator<Item = &'a Number>, bound: u64) -> Result<()> {
    let valid = numbers.into_iter().fold(Choice::TRUE, |all, number| all & number.less(bound));
    valid.declassify("whether a request failed").then_some(()).ok_or(Error::OutOfRange)
}

fn read<const N: usize>(block: &mut [Byte]) -> [Number; N] {
    std::array::from_fn(|i| block.load(8 * i))
}

fn write<const N: usize>(block: &mut [Byte], record: [Number; N]) {
    record.into_iter().enumerate().for_each(|(i, number)| block.store(8 * i, number));
}
