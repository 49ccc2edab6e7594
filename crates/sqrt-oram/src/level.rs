//! One level: shuffled blocks, and the stash of those that have been fetched.

use oubliette_primitives::{
    Buffer, Byte, Choice, Random, Result, Rows, Secret, SecretBytes, Space,
};

use crate::layout::WORD;

/// A place among a level's shuffled blocks, which the host has been shown.
#[derive(Clone, Copy)]
pub struct Position(pub u64);

/// Each row of a level is a block's index, then the block.
pub struct Level<S: Space> {
    pub shuffled: Rows<S>,
    pub stash: Rows<S>,
    /// The indexes in the stash, so that finding one need not read the blocks.
    stashed: Buffer,
    held: Buffer,
}

impl<S: Space> Level<S> {
    pub fn new(shuffled: Rows<S>, mut stash: Rows<S>) -> Result<Self> {
        let mut stashed = Buffer::zeroed(stash.len() as usize * WORD)?;
        stash.scan(|slot, row| {
            stashed.store(slot as usize * WORD, row.load::<u64>(0));
            Ok(())
        })?;
        Ok(Self { held: Buffer::zeroed(shuffled.width())?, shuffled, stash, stashed })
    }

    /// Whether the block of that index is in the stash.
    pub fn holds(&self, index: Secret<u64>) -> Choice {
        self.slot(index).less(self.stash.len())
    }

    /// Where in the stash the block of that index is, or else a slot past the end.
    fn slot(&self, index: Secret<u64>) -> Secret<u64> {
        let stashed = (0..).zip(self.stashed.chunks_exact(WORD));
        stashed.fold(Secret::new(u64::MAX), |found, (slot, other)| {
            index.equals(other.load(0)).select(Secret::new(slot), found)
        })
    }

    /// Moves the block at `position` to the stash, and shows `work` the block at `index`, which
    /// must be there by then. If `fake`, it shows the block that was fetched instead.
    pub fn access<R>(
        &mut self,
        position: Position,
        index: Secret<u64>,
        fake: Choice,
        work: impl FnOnce(&mut [Byte]) -> R,
    ) -> Result<R> {
        self.shuffled.read(position.0, &mut self.held)?;
        self.stash.push(&self.held)?;
        let (fetched, end) = (self.held.load::<u64>(0), self.stashed.len());
        self.stashed.resize(end + WORD)?;
        self.stashed.store(end, fetched);

        let slot = self.slot(fake.select(fetched, index));
        self.stash.select(slot, &mut self.held)?;
        let result = work(&mut self.held[WORD..]);
        self.stash.assign(slot, &self.held)?;
        Ok(result)
    }

    /// Forgets the stash and shuffles the blocks. Gives a row for each index, in order, whose second
    /// word is its position.
    pub fn shuffle(&mut self, random: &mut Random) -> Result<Rows<S>> {
        self.stash.resize(0)?;
        self.stashed.resize(0)?;
        self.shuffled.shuffle(random)?;
        let mut positions = Rows::scratch(self.shuffled.space(), 2 * WORD, self.shuffled.len())?;
        self.shuffled.scan(|position, row| {
            let mut pair = [Byte::new(0); 2 * WORD];
            pair.store(0, row.load::<u64>(0).swap_bytes());
            pair.store(WORD, Secret::new(position));
            positions.write(position, &pair)
        })?;
        positions.sort_by_bytes(WORD)?;
        Ok(positions)
    }

    pub fn free(self) -> Result<()> {
        self.shuffled.free()?;
        self.stash.free()
    }
}
