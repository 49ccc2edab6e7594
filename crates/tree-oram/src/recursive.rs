//! A tree ORAM that finds its own blocks: their leaves lie in a smaller tree, whose leaves lie in
//! a smaller one still, down to a table that is short enough to scan.

use alloc::vec::Vec;
use core::marker::PhantomData;

use oubliette_primitives::path::{Label, Leaf, stride, swap_leaf};
use oubliette_primitives::rand_core::CryptoRng;
use oubliette_primitives::{
    Buffer, Byte, Choice, Error, MemoryId, Oram, Persistent, Random, Result, Rows, Scheme, Secret,
    SecretBytes, Space, Stop, Stored, Wiped, check_block_size, check_index,
};

use crate::appender::Appender;
use crate::eviction::Rules;
use crate::shape::Shape;
use crate::tree::{Cargo, Tree, Visit};
use crate::{Circuit, Eviction, Path};

const DATA_KIND: &[u8; 8] = b"treeorm1";
const MAP_KIND: &[u8; 8] = b"treemap1";

const LEAF_BYTES: usize = size_of::<u32>();
/// A block of the position map holds 2^5 leaves.
const FAN_OUT_BITS: u32 = 5;
const FAN_OUT: u64 = 1 << FAN_OUT_BITS;
const MAP_BLOCK_BYTES: usize = LEAF_BYTES << FAN_OUT_BITS;
/// A scan of this many leaves costs about as much as an access to one more tree.
const TABLE_LEAVES: u64 = 1 << 12;

/// Circuit ORAM: the fastest scheme for all but small arrays. See [`TreeOram`].
///
/// # Leakage
/// That of any [`Oram`].
pub type CircuitOram<S> = TreeOram<S, Circuit>;

/// Path ORAM: touches fewer buckets than Circuit ORAM, and computes far more. See [`TreeOram`].
///
/// # Leakage
/// That of any [`Oram`].
pub type PathOram<S> = TreeOram<S, Path>;

/// An array of up to [`MAX_CAPACITY`](crate::MAX_CAPACITY) blocks in a tree, with a recursive
/// position map. It is used through [`Scheme`], [`Oram`] and [`Stored`].
///
/// ```
/// # use oubliette_primitives::{Heap, Oram, Random, Rows, Scheme, Secret, as_secret};
/// # use oubliette_tree_oram::PathOram;
/// # let mut rng = Random::from_seed([7; 32]);
/// let mut oram = PathOram::load(Rows::copy_of(&Heap, 1, as_secret(b"oubliette"))?, &mut rng)?;
/// let letter = oram.access(Secret::new(2), |block| block[0])?;
/// assert_eq!(letter.declassify("an example"), b'b');
/// # Ok::<(), oubliette_primitives::Error>(())
/// ```
///
/// # Leakage
/// The capacity, the block size, the number of accesses, and whether an index was out of range.
///
/// # Errors
/// After [`Error::Overflow`], or a failure of the space during an access, every access and save
/// gives that error again: reopen what was last saved, with [`Stop::Unclean`].
pub struct TreeOram<S: Space, E: Eviction> {
    /// The data, and then the position map of each tree before. A leaf of zero marks a block that
    /// has never been used, which is in no tree and reads as zeros.
    trees: Vec<Wiped<Tree<S>>>,
    /// The leaves of the last tree.
    table: Buffer,
    random: Random,
    eviction: PhantomData<E>,
}

/// The shape of the tree that holds the leaves of another, unless the table can.
fn map_shape(of: &Shape) -> Result<Option<Shape>> {
    let blocks = of.capacity.div_ceil(FAN_OUT);
    (of.capacity > TABLE_LEAVES).then(|| Shape::new(of.rules, blocks, MAP_BLOCK_BYTES)).transpose()
}

fn table_bytes(of: &Shape) -> usize {
    stride(of.capacity as usize * LEAF_BYTES)
}

fn data_shape(rules: Rules, capacity: u64, block_size: usize) -> Result<Shape> {
    check_block_size(block_size)?;
    Shape::new(rules, capacity, block_size)
}

impl<S: Space, E: Eviction> TreeOram<S, E> {
    /// The ORAM that `add_trees` makes. If that fails, the trees that it added are freed.
    fn build(random: Random, add_trees: impl FnOnce(&mut Self) -> Result<()>) -> Result<Self> {
        let mut oram =
            Self { trees: Vec::new(), table: Buffer::default(), random, eviction: PhantomData };
        match add_trees(&mut oram) {
            Ok(()) => Ok(oram),
            Err(error) => oram.free().and(Err(error)),
        }
    }

    fn add_empty(&mut self, space: &S, shape: Shape) -> Result<()> {
        self.trees.push(Wiped::new(Tree::new(space, shape)?));
        match map_shape(&shape)? {
            Some(map) => self.add_empty(space, map),
            None => Buffer::zeroed(table_bytes(&shape)).map(|table| self.table = table),
        }
    }

    fn add_loaded(&mut self, shape: Shape, blocks: Rows<S>) -> Result<()> {
        let (cargo, leaves) = blocks.consume(|blocks| {
            let mut leaves = Appender::new(blocks.space(), LEAF_BYTES, shape.capacity)?;
            let cargo = Cargo::pack(blocks, shape.block_size, |id, row, block| {
                let leaf = Leaf::new(self.random.word().cast());
                leaves.next()?.store(0, leaf.0);
                block.copy_from_slice(row);
                Ok(Label::new(Secret::new(id as u32), leaf))
            })?;
            Ok((cargo, leaves))
        })?;
        self.trees.push(Wiped::new(Tree::load(shape, cargo)?));
        self.add_map(&shape, leaves.finish()?)
    }

    /// Adds the position map of the last tree, given the leaf of each of its blocks.
    fn add_map(&mut self, of: &Shape, mut leaves: Rows<S>) -> Result<()> {
        let Some(map) = map_shape(of)? else {
            self.table = leaves.to_buffer()?;
            return self.table.resize(table_bytes(of));
        };
        leaves.resize(map.capacity * FAN_OUT)?;
        let space = leaves.space().clone();
        self.add_loaded(map, Rows::over(&space, leaves.into_memory(), MAP_BLOCK_BYTES)?)
    }

    /// Adds the blocks of `old` under fresh leaves. Only the leaves are sorted by index.
    fn add_moved(&mut self, old: &mut Tree<S>) -> Result<()> {
        let (space, shape) = (old.space().clone(), *old.shape());
        let mut cargo = old.unload()?;
        let mut entries = Appender::new(&space, 8, shape.capacity)?;
        cargo.relabel(|old, _| {
            let (live, leaf) = (old.leaf().is_live(), Leaf::new(self.random.word().cast()));
            let entry = entries.next()?;
            entry.store(0, live.select(old.id(), Secret::new(u32::MAX)).swap_bytes());
            entry.store(4, leaf.0.only_if(live));
            Ok(Label::new(old.id(), leaf))
        })?;
        self.trees.push(Wiped::new(Tree::load(shape, cargo)?));

        let mut entries = entries.finish()?;
        entries.sort_by_bytes(size_of::<u32>())?;
        entries
            .expand(|row| (Leaf(row.load(4)).is_live(), row.load::<u32>(0).swap_bytes().cast()))?;
        let mut leaves = Appender::new(&space, LEAF_BYTES, shape.capacity)?;
        entries.scan(|_, entry| leaves.next().map(|leaf| leaf.copy_from_slice(&entry[4..])))?;
        drop(entries);
        self.add_map(&shape, leaves.finish()?)
    }

    /// Brings a block into the hand of the data tree, and gives it a new leaf.
    fn fetch(&mut self, index: Secret<u64>) -> Result<&mut [Byte]> {
        check_index(index, self.capacity())?;
        let (mut leaves, mut entry_mask) = (&mut *self.table, u32::MAX);
        for (depth, tree) in self.trees.iter_mut().enumerate().rev() {
            let id = index.cast::<u32>() >> (depth as u32 * FAN_OUT_BITS);
            let random = self.random.word();
            let (new, decoy) = (Leaf::new(random.cast()), (random >> 32).cast());
            let old = swap_leaf(leaves, id & entry_mask, new);
            tree.visit(Visit::Access, Label::new(id, old), decoy)?;
            tree.hold(Label::new(id, new));
            (leaves, entry_mask) = (tree.hand(), FAN_OUT as u32 - 1);
        }
        Ok(leaves)
    }

    fn check(&self) -> Result<()> {
        self.trees.iter().try_for_each(|tree| tree.check())
    }

    /// Shows `visit` every slot: whether it is in use, and its block, which may be stale if not. No
    /// block moves. The order tells where the blocks lie, so it must stay secret.
    ///
    /// # Leakage
    /// That it was called, and whatever `visit` leaks.
    #[doc(hidden)]
    pub fn scan_slots(&mut self, mut visit: impl FnMut(Choice, &[Byte])) -> Result<()> {
        self.trees[0].scan(|label, block| {
            visit(label.leaf().is_live(), block);
            Ok(())
        })
    }

    /// Frees all that the ORAM holds, in a space of any kind.
    ///
    /// ```
    /// # use oubliette_primitives::*;
    /// # let mut rng = Random::from_seed([7; 32]);
    /// # use oubliette_tree_oram::CircuitOram;
    /// CircuitOram::new(&Heap, 100, 8, &mut rng)?.free()?;
    /// # Ok::<(), Error>(())
    /// ```
    ///
    /// # Leakage
    /// That it was called.
    ///
    /// # Errors
    /// Only those of the space.
    pub fn free(self) -> Result<()> {
        self.trees.into_iter().map(Wiped::into_inner).try_for_each(Tree::free)
    }
}

impl<S: Space, E: Eviction> Oram for TreeOram<S, E> {
    fn capacity(&self) -> u64 {
        self.trees[0].shape().capacity
    }

    fn block_size(&self) -> usize {
        self.trees[0].shape().block_size
    }

    #[inline]
    fn access<R>(&mut self, index: Secret<u64>, work: impl FnOnce(&mut [Byte]) -> R) -> Result<R> {
        self.check()?;
        self.fetch(index).map(work)
    }
}

impl<S: Space, E: Eviction> Scheme<S> for TreeOram<S, E> {
    fn new(space: &S, capacity: u64, block_size: usize, rng: &mut impl CryptoRng) -> Result<Self> {
        let shape = data_shape(E::RULES, capacity, block_size)?;
        Self::build(Random::new(rng), |oram| oram.add_empty(space, shape))
    }

    fn load(blocks: Rows<S>, rng: &mut impl CryptoRng) -> Result<Self> {
        match data_shape(E::RULES, blocks.len(), blocks.width()) {
            Ok(shape) => Self::build(Random::new(rng), |oram| oram.add_loaded(shape, blocks)),
            Err(error) => blocks.free().and(Err(error)),
        }
    }
}

/// The name that [`save`](Stored::save) gives stays the same, through recovery too.
impl<S: Persistent, E: Eviction> Stored<S> for TreeOram<S, E> {
    fn save(&mut self) -> Result<MemoryId> {
        self.check()?;
        let (mut next, mut table) = (MemoryId(0), &*self.table);
        for (depth, tree) in self.trees.iter_mut().enumerate().rev() {
            let kind = if depth == 0 { DATA_KIND } else { MAP_KIND };
            next = tree.save(kind, next, core::mem::take(&mut table))?;
        }
        Ok(next)
    }

    fn open(space: &S, id: MemoryId, stop: Stop, rng: &mut impl CryptoRng) -> Result<Self> {
        const MISMATCH: Error = Error::Invalid("the saved position map does not fit its ORAM");
        let (data, mut next, mut table) = Tree::open(space, id, DATA_KIND, E::RULES)?;
        let mut shape = *data.shape();
        let mut trees = alloc::vec![Wiped::new(data)];
        while let Some(expected) = map_shape(&shape)? {
            let map;
            (map, next, table) = Tree::open(space, next, MAP_KIND, E::RULES)?;
            shape = *map.shape();
            if (shape.capacity, shape.block_size) != (expected.capacity, expected.block_size) {
                return Err(MISMATCH);
            }
            trees.push(Wiped::new(map));
        }
        if table.len() != table_bytes(&shape) {
            return Err(MISMATCH);
        }
        let mut oram = Self { trees, table, random: Random::new(rng), eviction: PhantomData };
        if stop != Stop::Clean {
            let moved = Self::build(Random::new(rng), |new| new.add_moved(&mut oram.trees[0]))?;
            oram.table = moved.table;
            let successors = moved.trees.into_iter().map(Wiped::into_inner);
            oram.trees.iter_mut().zip(successors).try_for_each(|(old, new)| old.replace(new))?;
            // Otherwise the records would name buckets that have been freed.
            oram.save()?;
        }
        Ok(oram)
    }

    fn destroy(self) -> Result<()> {
        self.free()
    }
}
