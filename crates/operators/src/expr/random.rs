//! Random values. A stream may be read many times, so each is a function of its row's number.

use oubliette_primitives::{Choice, Random, Result, Secret, SecretBytes, as_secret_mut};
use oubliette_protocol::Type;
use zeroize::Zeroizing;

use super::Kernel;
use super::floats::Double;
use crate::Vector;
use crate::scalar::put;

impl Kernel<'_> {
    /// A `UUID` or a `DOUBLE PRECISION` for each row, of which the first has this number.
    pub(super) fn random(self, seed: &Vector, first: u64, ty: Type) -> Result<Vector> {
        let (seeds, mut key) = (seed.cells(), Zeroizing::new([0; 32]));
        Vector::build(ty, self.live.len(), |row, cell| {
            as_secret_mut(&mut key[..16]).copy_from_slice(&seeds.at(row)[1..]);
            key[24..].copy_from_slice(&(first + row as u64).to_le_bytes());
            let mut random = Random::from_seed(*key);
            if ty == Type::Uuid {
                put(cell, Choice::TRUE, random.word().cast::<i64>());
                cell.store(9, random.word());
                // The version and the variant.
                (cell[7], cell[9]) = ((cell[7] & 0x0F) | 0x40, (cell[9] & 0x3F) | 0x80);
            } else {
                let steps = Double::from_integer((random.word() >> 12).cast());
                put(cell, Choice::TRUE, steps * Secret::new(f64::EPSILON));
            }
        })
    }
}
