//! A volume on its way in. Until its last step it lies in scratch memory, and leaves nothing behind.

use oubliette_primitives::{Byte, Memory, Persistent, Random, Result, Rows, SecretBytes};
use oubliette_protocol::volume::Shape;
use oubliette_protocol::{Halt, SqlState};
use oubliette_tree_oram::wide::{Relocation, WideOram};

use crate::Volume;
use crate::blocks::Blocks;
use crate::trie::{TAG, fresh_tag};

/// A new volume, and the blocks that it has been given so far.
///
/// # Leakage
/// Its shape, and the number of those blocks.
pub struct Load<S: Persistent> {
    shape: Shape,
    blocks: S::Memory,
    /// A row for each block, once the first step has been taken.
    tags: Rows<S>,
    relocation: Option<Relocation<S>>,
}

impl<S: Persistent> Load<S> {
    /// Starts a volume of zeros. Refuses a shape that no volume can have.
    pub fn new(space: &S, shape: Shape) -> Result<Self, Halt> {
        shape.check()?;
        let (blocks, tags) = (space.scratch(0)?, Rows::scratch(space, TAG, 0)?);
        Ok(Self { shape, blocks, tags, relocation: None })
    }

    /// The shape that the volume will have.
    pub fn shape(&self) -> &Shape {
        &self.shape
    }

    /// Fills the next blocks. Refuses part of a block, more than the volume has, and any that come
    /// after a [`step`](Self::step).
    pub fn push(&mut self, blocks: &[Byte]) -> Result<(), Halt> {
        if self.relocation.is_some() || !blocks.len().is_multiple_of(self.shape.block_size) {
            let message = "these are not whole blocks, or they come too late";
            return Err(self.shape.failure(SqlState::PROTOCOL_VIOLATION, message).into());
        }
        let start = self.blocks.len();
        let end = start + blocks.len() as u64;
        if end > self.shape.blocks * self.shape.block_size as u64 {
            return Err(self.shape.overfull().into());
        }
        self.blocks.resize(end)?;
        Ok(self.blocks.write(start, blocks)?)
    }

    /// Takes a short step, and gives the steps that have been taken and the steps in all. Gives
    /// `None` if only [`finish`](Self::finish) can go on.
    pub fn step(&mut self, random: &mut Random) -> Result<Option<(u64, u64)>> {
        if self.relocation.is_none() && !self.blocks.is_empty() {
            self.tags.resize(self.blocks.len() / self.shape.block_size as u64)?;
            self.tags.update(|_, tag| {
                tag.store(0, fresh_tag(random));
                Ok(())
            })?;
            let size = self.shape.block_size;
            self.relocation = Some(Relocation::start_load(&mut self.tags, size, random)?);
        }
        let Some(relocation) = &mut self.relocation else { return Ok(None) };
        relocation.continue_load(&mut self.blocks)
    }

    /// Takes all the steps that are left.
    pub fn finish(mut self, random: &mut Random) -> Result<Volume<S>> {
        while self.step(random)?.is_some() {}
        let space = self.tags.space().clone();
        // The blocks have been cut into strips, so their first copy can make room.
        self.blocks.resize(0)?;
        let data = match self.relocation {
            Some(relocation) => relocation.finish_load(&mut self.blocks, random)?,
            None => WideOram::new(&space, self.shape.block_size, random)?,
        };
        let blocks = Blocks::new(data, self.tags, self.shape.blocks, random)?;
        Volume::new(&space, self.shape, blocks, random)
    }
}
