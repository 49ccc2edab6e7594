use oubliette_primitives::rand_core::CryptoRng;

use crate::{
    Byte, CircuitOram, Error, Linear, MemoryId, Oram, Persistent, Result, Rows, Scheme, Secret,
    Space, Stop, Stored,
};

/// The scheme whose accesses are quickest at its size: [`Linear`] while the blocks are few, and
/// [`CircuitOram`] from there on. It is used through [`Scheme`], [`Oram`] and [`Stored`].
///
/// ```
/// use oubliette_toolkit::{AutoOram, Heap, Random, Scheme};
///
/// # let mut rng = Random::from_seed([7; 32]);
/// assert_eq!(AutoOram::new(&Heap, 16, 64, &mut rng)?.scheme(), "linear scan");
/// assert_eq!(AutoOram::new(&Heap, 1 << 16, 64, &mut rng)?.scheme(), "Circuit ORAM");
/// # Ok::<(), oubliette_toolkit::Error>(())
/// ```
///
/// # Leakage
/// That of any [`Oram`]. The choice follows from the capacity and the block size.
pub struct AutoOram<S: Space>(Chosen<S>);

enum Chosen<S: Space> {
    Linear(Linear<S>),
    Circuit(CircuitOram<S>),
}

macro_rules! on_chosen {
    ($chosen:expr, $oram:ident => $work:expr) => {
        match $chosen {
            Chosen::Linear($oram) => $work,
            Chosen::Circuit($oram) => $work,
        }
    };
}

/// For blocks of up to so many bytes, the most blocks at which a scan is still the quickest.
/// `docs/performance.md` has the measurements.
const CROSSOVERS: [(usize, u64); 4] = [(8, 192), (16, 96), (32, 192), (usize::MAX, 96)];

fn scan_is_quicker(capacity: u64, block_size: usize) -> bool {
    let crossover = CROSSOVERS.iter().find(|(size, _)| block_size <= *size);
    crossover.is_some_and(|(_, most)| capacity <= *most)
}

impl<S: Space> AutoOram<S> {
    /// The name of the scheme that was chosen.
    ///
    /// # Leakage
    /// None: it follows from the capacity and the block size.
    pub fn scheme(&self) -> &'static str {
        match self.0 {
            Chosen::Linear(_) => "linear scan",
            Chosen::Circuit(_) => "Circuit ORAM",
        }
    }
}

impl<S: Space> Oram for AutoOram<S> {
    fn capacity(&self) -> u64 {
        on_chosen!(&self.0, oram => oram.capacity())
    }

    fn block_size(&self) -> usize {
        on_chosen!(&self.0, oram => oram.block_size())
    }

    fn access<R>(&mut self, index: Secret<u64>, work: impl FnOnce(&mut [Byte]) -> R) -> Result<R> {
        on_chosen!(&mut self.0, oram => oram.access(index, work))
    }
}

impl<S: Space> Scheme<S> for AutoOram<S> {
    fn new(space: &S, capacity: u64, block_size: usize, rng: &mut impl CryptoRng) -> Result<Self> {
        Ok(Self(if scan_is_quicker(capacity, block_size) {
            Chosen::Linear(Linear::new(space, capacity, block_size, rng)?)
        } else {
            Chosen::Circuit(CircuitOram::new(space, capacity, block_size, rng)?)
        }))
    }

    fn load(blocks: Rows<S>, rng: &mut impl CryptoRng) -> Result<Self> {
        Ok(Self(if scan_is_quicker(blocks.len(), blocks.width()) {
            Chosen::Linear(Linear::load(blocks, rng)?)
        } else {
            Chosen::Circuit(CircuitOram::load(blocks, rng)?)
        }))
    }
}

impl<S: Persistent> Stored<S> for AutoOram<S> {
    fn save(&mut self) -> Result<MemoryId> {
        on_chosen!(&mut self.0, oram => oram.save())
    }

    // By what was saved, not by size: the crossovers may have moved since.
    fn open(space: &S, id: MemoryId, stop: Stop, rng: &mut impl CryptoRng) -> Result<Self> {
        Ok(Self(match Linear::open(space, id, stop, rng) {
            Err(Error::Invalid(_)) => Chosen::Circuit(CircuitOram::open(space, id, stop, rng)?),
            opened => Chosen::Linear(opened?),
        }))
    }

    fn destroy(self) -> Result<()> {
        on_chosen!(self.0, oram => oram.destroy())
    }
}
