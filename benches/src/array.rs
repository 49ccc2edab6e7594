//! Loading an ORAM in plain memory, and reading it at random.

use std::time::Duration;

use oubliette_primitives::linear::Linear;
use oubliette_primitives::rand_core::Rng;
use oubliette_primitives::{Buffer, Byte, Heap, Rows, Scheme, Secret, SecretBytes};
use oubliette_sqrt_oram::SqrtOram;
use oubliette_tree_oram::{CircuitOram, PathOram};

use crate::{GENERATED, Result, Workload, check, generator, scramble, timed};

/// How many blocks, of how many bytes: at least 8.
#[derive(Clone, Copy, Debug)]
pub struct Size {
    /// The number of blocks.
    pub capacity: u64,
    /// The bytes in each.
    pub block: usize,
}

impl Size {
    /// 2 to the power `log` blocks of `block` bytes.
    pub const fn power(log: u32, block: usize) -> Self {
        Self { capacity: 1 << log, block }
    }
}

/// An ORAM under test. Block `i` starts and ends with the word `scramble(i)`.
pub trait Array: Sized + 'static {
    /// Creates and fills it, in the quickest way that it has.
    fn load(size: Size) -> Result<Self>;

    /// Copies out a whole block, and gives its first and last words.
    fn read(&mut self, index: u64) -> Result<[u64; 2]>;
}

/// One of Oubliette's schemes.
pub struct Ours<O> {
    oram: O,
    block: Buffer,
}

impl<O: Scheme<Heap> + 'static> Array for Ours<O> {
    fn load(size: Size) -> Result<Self> {
        Ok(Self {
            oram: O::load(blocks(size)?, &mut generator(1))?,
            block: Buffer::zeroed(size.block)?,
        })
    }

    fn read(&mut self, index: u64) -> Result<[u64; 2]> {
        self.oram.read(Secret::new(index), &mut self.block)?;
        Ok(ends(&self.block))
    }
}

pub(crate) fn blocks(size: Size) -> Result<Rows<Heap>> {
    let mut rows = Rows::scratch(&Heap, size.block, size.capacity)?;
    rows.update(|index, block| {
        set_ends(block, scramble(index));
        Ok(())
    })?;
    Ok(rows)
}

pub(crate) fn set_ends(block: &mut [Byte], word: u64) {
    block.store(0, Secret::new(word));
    block.store(block.len() - 8, Secret::new(word));
}

pub(crate) fn ends(block: &[Byte]) -> [u64; 2] {
    [0, block.len() - 8].map(|offset| block.load::<u64>(offset).declassify(GENERATED))
}

/// One read of a uniformly random block.
pub fn access<A: Array>(size: Size) -> Workload {
    let mut random = generator(2);
    Workload::prepared(
        move || A::load(size),
        move |array, count| {
            let indexes = (0..count).map(|_| random.next_u64() % size.capacity);
            Ok(timed(|| read_each(array, indexes))?.1)
        },
    )
}

/// One load of every block, from nothing. Some are then read back, off the clock.
pub fn load<A: Array>(size: Size) -> Workload {
    Workload::new(move |count| {
        let mut total = Duration::ZERO;
        for _ in 0..count {
            let (mut array, time) = timed(|| A::load(size))?;
            read_each(&mut array, [0, size.capacity / 3, size.capacity - 1].into_iter())?;
            total += time;
        }
        Ok(total)
    })
}

fn read_each(array: &mut impl Array, mut indexes: impl Iterator<Item = u64>) -> Result<()> {
    indexes.try_for_each(|index| check(array.read(index)? == [scramble(index); 2], "an ORAM read"))
}

/// A scheme's workloads.
#[derive(Clone, Copy)]
pub struct Contender {
    /// What it is called.
    pub name: &'static str,
    /// Its [`access`].
    pub access: fn(Size) -> Workload,
    /// Its [`load`].
    pub load: fn(Size) -> Workload,
    /// The accesses over which its cost evens out, at some capacity.
    pub period: fn(u64) -> Result<u64>,
}

impl Contender {
    const fn of<O: Scheme<Heap> + 'static>(name: &'static str) -> Self {
        Self { name, access: access::<Ours<O>>, load: load::<Ours<O>>, period: |_| Ok(1) }
    }
}

/// Linear scan.
pub const LINEAR: Contender = Contender::of::<Linear<Heap>>("Linear");
/// Path ORAM.
pub const PATH: Contender = Contender::of::<PathOram<Heap>>("Path");
/// Circuit ORAM.
pub const CIRCUIT: Contender = Contender::of::<CircuitOram<Heap>>("Circuit");
/// Square-Root ORAM, which shuffles once in each period.
pub const SQUARE_ROOT: Contender = Contender {
    period: |capacity| Ok(SqrtOram::new(&Heap, capacity, 1, &mut generator(1))?.period()),
    ..Contender::of::<SqrtOram<Heap>>("Square-Root")
};
/// Every scheme.
pub const SCHEMES: [Contender; 4] = [LINEAR, PATH, CIRCUIT, SQUARE_ROOT];

#[cfg(test)]
mod tests {
    use super::*;

    struct Forgetful;

    impl Array for Forgetful {
        fn load(_: Size) -> Result<Self> {
            Ok(Self)
        }

        fn read(&mut self, index: u64) -> Result<[u64; 2]> {
            Ok([scramble(index), 0])
        }
    }

    #[test]
    fn control_an_oram_that_loses_half_a_block_gets_no_time() {
        assert!(access::<Forgetful>(Size::power(4, 64)).run(1).is_err());
        assert!(load::<Forgetful>(Size::power(4, 64)).run(1).is_err());
    }
}
