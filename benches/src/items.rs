//! Sorting, shuffling and compacting items of 16 bytes.

use std::time::Duration;

use oubliette_device::MemoryDevice;
use oubliette_pager::{DEFAULT_BUDGET, Key, Pager, StoreId};
use oubliette_primitives::rand_core::Rng;
use oubliette_primitives::{Heap, Random, Rows, Secret, SecretBytes, Space};

use crate::{GENERATED, Result, Workload, check, generator, timed};

/// A key and a value.
pub type Item = [u64; 2];

/// A way to rearrange items.
#[derive(Clone, Copy, Debug)]
pub enum Rearrangement {
    /// By key.
    Sort,
    /// Uniformly.
    Shuffle,
    /// Those with odd values to the front, in order.
    Compact,
}

/// Items in the form that a library works on.
pub trait Items: Sized + 'static {
    /// Takes them in.
    fn pack(items: &[Item]) -> Result<Self>;

    /// The work that is timed.
    fn rearrange(&mut self, how: Rearrangement, random: &mut Random) -> Result<()>;

    /// Gives them back.
    fn unpack(self) -> Result<Vec<Item>>;
}

/// Where our rows lie.
pub trait Place: 'static {
    /// Its kind of space.
    type Space: Space;

    /// A new one.
    fn space() -> Result<Self::Space>;
}

impl Place for Heap {
    type Space = Self;

    fn space() -> Result<Self> {
        Ok(Self)
    }
}

/// The scratch memory of a store that has so many threads.
pub struct Threads<const COUNT: usize>;

impl<const COUNT: usize> Place for Threads<COUNT> {
    type Space = Pager;

    fn space() -> Result<Pager> {
        let (id, key) = (StoreId([0; 32]), Key::from_bytes(&[0; 32]));
        let pager =
            Pager::create(MemoryDevice::new(), id, &key, DEFAULT_BUDGET, &mut generator(1))?;
        pager.set_threads(COUNT)?;
        Ok(pager)
    }
}

/// Items as our rows.
pub struct Ours<P: Place>(Rows<P::Space>);

// Rows sort as byte strings, so keys are kept big-endian.
impl<P: Place> Items for Ours<P> {
    fn pack(items: &[Item]) -> Result<Self> {
        let mut rows = Rows::scratch(&P::space()?, 16, items.len() as u64)?;
        rows.update(|index, row| {
            let [key, value] = items[index as usize];
            row.store(0, Secret::new(key.swap_bytes()));
            row.store(8, Secret::new(value));
            Ok(())
        })?;
        Ok(Self(rows))
    }

    fn rearrange(&mut self, how: Rearrangement, random: &mut Random) -> Result<()> {
        match how {
            Rearrangement::Sort => self.0.sort_by_bytes(8)?,
            Rearrangement::Shuffle => self.0.shuffle(random)?,
            Rearrangement::Compact => _ = self.0.compact(|row| row[8].bit(0))?,
        }
        Ok(())
    }

    fn unpack(mut self) -> Result<Vec<Item>> {
        let mut items = Vec::new();
        self.0.scan(|_, row| {
            let [key, value] = [0, 8].map(|offset| row.load::<u64>(offset).declassify(GENERATED));
            items.push([key.swap_bytes(), value]);
            Ok(())
        })?;
        Ok(items)
    }
}

/// The standard library's sort, which is not oblivious.
impl Items for Vec<Item> {
    fn pack(items: &[Item]) -> Result<Self> {
        Ok(items.to_vec())
    }

    fn rearrange(&mut self, how: Rearrangement, _: &mut Random) -> Result<()> {
        let Rearrangement::Sort = how else { return Err("a vector is only sorted".into()) };
        self.sort_unstable_by_key(|[key, _]| *key);
        Ok(())
    }

    fn unpack(self) -> Result<Vec<Item>> {
        Ok(self)
    }
}

/// One rearrangement of `len` uniformly random items.
pub fn rearrange<I: Items>(how: Rearrangement, len: usize) -> Workload {
    let mut random = generator(3);
    Workload::new(move |count| {
        let mut total = Duration::ZERO;
        for _ in 0..count {
            let before: Vec<_> = (0..len).map(|_| [random.next_u64(), random.next_u64()]).collect();
            let mut items = I::pack(&before)?;
            total += timed(|| items.rearrange(how, &mut random))?.1;
            check(is_rearranged(how, before, items.unpack()?), &format!("{how:?}"))?;
        }
        Ok(total)
    })
}

fn is_rearranged(how: Rearrangement, mut before: Vec<Item>, mut after: Vec<Item>) -> bool {
    match how {
        Rearrangement::Sort => {
            before.sort_unstable();
            after == before
        }
        Rearrangement::Shuffle => {
            let stayed = before.iter().zip(&after).filter(|(a, b)| a == b).count();
            before.sort_unstable();
            after.sort_unstable();
            after == before && stayed < 20
        }
        Rearrangement::Compact => {
            before.retain(|[_, value]| value % 2 == 1);
            after.starts_with(&before)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn control_doing_nothing_passes_for_no_rearrangement() {
        let items: Vec<Item> = (0..100).map(|number| [100 - number, number]).collect();
        for how in [Rearrangement::Sort, Rearrangement::Shuffle, Rearrangement::Compact] {
            assert!(!is_rearranged(how, items.clone(), items.clone()));
        }
    }
}
