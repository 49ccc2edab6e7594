//! The real trees with empty blocks, for measuring their stashes. Internal: no stability is promised.

use oubliette_primitives::path::{Label, Leaf};
use oubliette_primitives::{Heap, Result, Rows, Secret, SecretBytes};

use crate::Eviction;
use crate::shape::Shape;
use crate::tree::{Cargo, Tree, Visit};

/// A tree whose caller hands it the labels of its blocks.
pub struct Probe(Tree<Heap>);

impl Probe {
    /// A tree of the given capacity, bulk-loaded with a block for each of `leaves`.
    pub fn load<E: Eviction>(capacity: u64, leaves: &[Leaf]) -> Result<Self> {
        let mut rows = Rows::scratch(&Heap, size_of::<u32>(), leaves.len() as u64)?;
        rows.update(|id, row| {
            row.store(0, leaves[id as usize].0);
            Ok(())
        })?;
        let label =
            |id, row: &[_], _: &mut [_]| Ok(Label::new((id as u32).into(), Leaf(row.load(0))));
        Tree::load(Shape::new(E::RULES, capacity, 0)?, Cargo::pack(&mut rows, 0, label)?).map(Self)
    }

    /// Gives the block labelled `old` the label `new`.
    pub fn access(&mut self, old: Label, new: Label) -> Result<()> {
        self.0.visit(Visit::Access, old, Secret::new(0)).map(|()| self.0.hold(new))
    }

    /// Removes a block.
    pub fn take(&mut self, old: Label) -> Result<()> {
        self.0.visit(Visit::Take, old, Secret::new(0))
    }

    /// Adds a block. Path ORAM first evicts towards the uniform `decoy`.
    pub fn put(&mut self, new: Label, decoy: Secret<u32>) -> Result<()> {
        self.0.visit(Visit::Put, Label::default(), decoy).map(|()| self.0.hold(new))
    }

    /// Adds levels to a Circuit ORAM, to make room for `capacity` blocks.
    pub fn deepen(&mut self, capacity: u64) -> Result<()> {
        self.0.deepen(Shape::new(self.0.shape().rules, capacity, 0)?)
    }

    /// The slots that the stash has.
    pub fn slots(&self) -> usize {
        self.0.shape().stash_slots
    }

    /// The slots that it needs for the next call not to overflow.
    pub fn demand(&self) -> Secret<u32> {
        self.0.stash_demand()
    }
}
