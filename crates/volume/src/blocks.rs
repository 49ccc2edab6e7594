//! The blocks of a volume, and their position map: a recursive Circuit ORAM.
//!
//! A block exists from its first access, be that a read or a denied write. So the number of accesses
//! bounds the number of blocks, and the tree is no larger than that needs.

use oubliette_primitives::{Byte, MemoryId, Persistent, Random, Result, Rows, Secret, Task};
use oubliette_tree_oram::Pointer;
use oubliette_tree_oram::wide::{Relocation, WideOram};

use crate::Export;
use crate::trie::{Trie, fresh_tag};

pub(crate) struct Blocks<S: Persistent> {
    data: WideOram<S>,
    positions: Trie<S>,
    relocation: Option<Relocation<S>>,
    random: Random,
}

/// Where a block is, and where the position map now says that it will be.
#[must_use = "the block is lost unless it is accessed next"]
pub struct Position {
    at: Pointer,
    new_tag: Secret<u64>,
}

impl<S: Persistent> Blocks<S> {
    /// `count` blocks, of which the first lie in `data` under `tags`, and the rest are zeros.
    pub fn new(data: WideOram<S>, tags: Rows<S>, count: u64, random: &mut Random) -> Result<Self> {
        let positions = Trie::load(tags, count, random)?;
        Ok(Self { data, positions, relocation: None, random: Random::new(random) })
    }

    /// Finds a `block` that the volume has.
    pub fn locate(&mut self, block: Secret<u64>) -> Result<Position> {
        let new = Pointer::new(block.cast(), fresh_tag(&mut self.random));
        let mut at = new;
        self.positions.insert(block, &mut self.random, &mut |node| {
            if node.shift == 0 {
                at.tag = node.pointer().tag;
                node.set_pointer(new);
            }
        })?;
        self.data.grow(self.positions.most_used())?;
        Ok(Position { at, new_tag: new.tag })
    }

    /// Lets `work` change the block that was just located. `meanwhile` may run on another thread.
    pub fn access(
        &mut self,
        Position { at, new_tag }: Position,
        meanwhile: Task,
        work: &mut dyn FnMut(&mut [Byte]),
    ) -> Result<()> {
        self.data.access(at.tag.is_nonzero(), at, new_tag, meanwhile, work)
    }

    /// A snapshot of the blocks, which are `block_size` long. Their positions need not be fresh.
    pub fn export(&mut self, block_size: usize) -> Result<Export<S>> {
        let count = self.positions.most_used();
        Ok(Export::new(self.data.start_unloading(count)?, block_size, count))
    }

    /// Whether a refresh has begun, and not ended.
    pub fn is_refreshing(&self) -> bool {
        self.relocation.is_some()
    }

    /// Takes a step towards fresh positions for all. Unless it was the last, this gives the steps
    /// that have been taken and the steps in all.
    pub fn refresh(&mut self) -> Result<Option<(u64, u64)>> {
        self.relocation = match (self.relocation.take(), self.positions.most_used()) {
            (Some(relocation), _) => self.data.relocate(relocation)?,
            (None, 0) => None,
            (None, most_live) => {
                self.positions.refresh()?;
                Some(self.data.start_relocation(most_live)?)
            }
        };
        Ok(self.relocation.as_ref().map(Relocation::progress))
    }

    /// As [`WideOram::blank_empty_slots`]. A volume that was never used has none to blank.
    pub fn blank_empty_slots(&mut self) -> Result<()> {
        if self.positions.most_used() == 0 { Ok(()) } else { self.data.blank_empty_slots() }
    }

    /// The names of the data, of the position map, and of what an unfinished refresh has written.
    pub fn save(&mut self) -> Result<[u64; 3]> {
        let unfinished = self.relocation.as_ref().and_then(Relocation::unfinished);
        Ok([self.data.save()?.0, self.positions.save()?.0, unfinished.map_or(0, |id| id.0)])
    }

    /// Frees what an unfinished refresh left, so the blocks must be saved before the next commit.
    pub fn open(
        space: &S,
        [data, positions, unfinished]: [u64; 3],
        random: &mut Random,
    ) -> Result<Self> {
        if unfinished != 0 {
            space.free(space.open(MemoryId(unfinished))?)?;
        }
        Ok(Self {
            data: WideOram::open(space, MemoryId(data), random)?,
            positions: Trie::open(space, MemoryId(positions), random)?,
            relocation: None,
            random: Random::new(random),
        })
    }

    pub fn destroy(self, space: &S) -> Result<()> {
        if let Some(unfinished) = self.relocation.as_ref().and_then(Relocation::unfinished) {
            space.free(space.open(unfinished)?)?;
        }
        self.data.destroy()?;
        self.positions.destroy()
    }
}
