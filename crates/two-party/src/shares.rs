//! Rows of which each party holds an XOR share, and the networks that move them.
//!
//! A share of a bit is a bit, where its label is 128. So an ORAM's blocks rest and are shuffled as
//! shares, and only those that are fetched become wires.

use bytemuck::cast_slice_mut;
use oubliette_primitives::rand_core::Rng;
use oubliette_primitives::waksman;

use crate::backend::{bit, colour};
use crate::{Bit, Error, Result, Role, session};

/// The bits that tell `len` things apart, and at least one.
pub fn index_bits(len: usize) -> usize {
    len.next_power_of_two().ilog2().max(1) as usize
}

/// This party's share. Each row takes whole words, whose bits past the width are noise.
#[derive(Clone)]
pub struct Shares {
    width: usize,
    words: Vec<u128>,
}

impl Shares {
    pub fn zeros(width: usize, len: usize) -> Self {
        Self { width, words: vec![0; len * width.div_ceil(128)] }
    }

    /// The bits in a row.
    pub fn width(&self) -> usize {
        self.width
    }

    /// The bytes in a row.
    pub fn bytes(&self) -> usize {
        self.width.div_ceil(8)
    }

    /// The words in a row.
    pub fn words(&self) -> usize {
        self.width.div_ceil(128)
    }

    pub fn len(&self) -> usize {
        self.words.len() / self.words()
    }

    pub fn row(&self, at: usize) -> &[u128] {
        &self.words[at * self.words()..][..self.words()]
    }

    pub fn row_mut(&mut self, at: usize) -> &mut [u128] {
        let words = self.words();
        &mut self.words[at * words..][..words]
    }

    /// This party's share of each bit of a row.
    pub fn bits(&self, at: usize) -> impl Iterator<Item = bool> {
        let row = self.row(at);
        (0..self.width).map(|column| bit(row, column))
    }

    /// Sets a row from this party's share of each bit.
    pub fn set(&mut self, at: usize, bits: impl Iterator<Item = bool>) {
        let row = self.row_mut(at);
        row.fill(0);
        bits.enumerate().for_each(|(at, bit)| row[at / 128] |= u128::from(bit) << (at % 128));
    }

    /// Makes wires of a row, by one transfer for each bit.
    pub fn wires(&self, at: usize) -> Vec<Bit> {
        session::with(|session| session.join(self.row(at), self.width))
    }

    /// Adds `change(word, low ^ high)` to each word of the two rows.
    #[inline]
    pub fn switch(&mut self, places: [usize; 2], mut change: impl FnMut(usize, u128) -> u128) {
        let words = self.words();
        for word in 0..words {
            let (low, high) = (places[0] * words + word, places[1] * words + word);
            let change = change(word, self.words[low] ^ self.words[high]);
            self.words[low] ^= change;
            self.words[high] ^= change;
        }
    }

    /// Shuffles rows that each start with a different index below their number, and gives the
    /// position of each index. Neither party learns the order.
    pub fn shuffle(&mut self) -> Result<Self> {
        let (len, width) = (self.len(), index_bits(self.len()));
        // Each is routed before any is used, so that the parties route at the same time.
        let draw = |owner: Role| owner.is_here().then(|| Permutation::random(len)).transpose();
        let (first, second) = (draw(Role::Garbler)?, draw(Role::Evaluator)?);
        let mask = draw(Role::Evaluator)?;
        self.permute(first.as_ref())?;
        self.permute(second.as_ref())?;

        // The inversion of Damgård and others, from section IV of the paper. The evaluator permutes
        // the indexes again, so the garbler may see them. The evaluator knows where each came from,
        // and the garbler's network takes that to the index's own row.
        let low_bits = |row: &[u128]| row[0] & ((1 << width) - 1);
        let indexes = self.words.chunks(self.words()).map(low_bits);
        let mut indexes = Self { width, words: indexes.collect() };
        indexes.permute(mask.as_ref())?;
        let masked = indexes.open_to_garbler()?.map(Permutation::new).transpose()?;
        let mut positions = Self::zeros(width, len);
        for (position, &at) in mask.iter().flat_map(|mask| &mask.destinations).enumerate() {
            positions.words[at] = position as u128;
        }
        positions.permute(masked.as_ref())?;
        Ok(positions)
    }

    fn permute(&mut self, by: Option<&Permutation>) -> Result<()> {
        session::with(|session| session.permute(by, self))
    }

    /// For rows of up to 32 bits.
    fn open_to_garbler(&self) -> Result<Option<Vec<usize>>> {
        let mask = u32::MAX >> (32 - self.width);
        let own = || self.words.iter().map(|&word| word as u32 & mask);
        let mut rows = Vec::from_iter(own());
        let role = session::with(|session| {
            session.tell(Role::Evaluator, cast_slice_mut(&mut rows)).map(|()| session.role())
        })?;
        if role == Some(Role::Garbler) {
            rows.iter_mut().zip(own()).for_each(|(row, own)| *row ^= own);
        }
        Ok(Role::Garbler.is_here().then(|| rows.into_iter().map(|row| row as usize).collect()))
    }
}

/// This party's share of each wire's value. The wires are checked before the next output.
pub fn share(wires: &[Bit]) -> impl Iterator<Item = bool> {
    session::with(|session| session.shared.add(wires));
    wires.iter().copied().map(Bit::label).map(colour)
}

/// This party's share of each bit of a number that the parties cannot differ in.
pub fn share_of_constant(number: usize, width: usize) -> impl Iterator<Item = bool> {
    crate::circuit::constant(number, width).map(Bit::label).map(colour)
}

/// Up to 64 uniform bits that neither party knows.
pub fn random_bits(width: usize) -> Vec<Bit> {
    session::with(|session| {
        let share = session.random.next_u64();
        session.join(&[share.into()], width)
    })
}

/// A permutation that this party knows.
pub struct Permutation {
    pub destinations: Vec<usize>,
    /// Its Waksman network, which a run in the clear does without.
    pub settings: Vec<bool>,
}

impl Permutation {
    fn new(destinations: Vec<usize>) -> Result<Self> {
        let mut settings = Vec::new();
        if session::with(|session| session.role().is_some()) {
            let mut routed = waksman::settings(&destinations).map_err(|_| Error::Diverged)?;
            settings = std::mem::take(&mut *routed);
        }
        Ok(Self { destinations, settings })
    }

    /// Drawn and then routed, since random switches would not be uniform.
    fn random(len: usize) -> Result<Self> {
        let mut destinations = Vec::from_iter(0..len);
        session::with(|session| {
            for last in 1..len {
                let (high, low) = (session.random.next_u64(), session.random.next_u64());
                let drawn = (u128::from(high) << 64 | u128::from(low)) % (last as u128 + 1);
                destinations.swap(last, drawn as usize);
            }
        });
        Self::new(destinations)
    }
}
