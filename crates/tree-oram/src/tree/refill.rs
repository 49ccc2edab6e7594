//! Path ORAM's eviction, made oblivious: give each slot of the stash and the path a level, then sort.

use oubliette_primitives::path::{Label, Stash};
use oubliette_primitives::{Byte, Heap, Result, Rows, Secret, SecretBytes};

use super::check_overflow;
use super::load::{BLOCK, LABEL};
use crate::occupancy::Occupancy;
use crate::shape::Shape;

pub(super) struct Refill {
    shape: Shape,
    /// The stash's slots and then the path's, each behind the level that it is bound for.
    pool: Rows<Heap>,
}

impl Refill {
    pub fn new(shape: Shape) -> Result<Self> {
        let slots = shape.stash_slots + shape.levels * shape.bucket_slots();
        Ok(Self { shape, pool: Rows::scratch(&Heap, BLOCK + shape.block_size, slots as u64)? })
    }

    /// Moves every block of `stash` and `path` as far towards `leaf` as it can go.
    pub fn run(&mut self, stash: &mut Stash, path: &mut [&mut [Byte]], leaf: u32) -> Result<()> {
        let Self { shape, pool } = self;
        let on_path = |row: u64| {
            let slot = (row as usize).checked_sub(shape.stash_slots)?;
            Some((slot / shape.bucket_slots(), slot % shape.bucket_slots()))
        };
        let mut occupancy = Occupancy::new(shape.bucket_slots());
        let mut left_over = Secret::new(0_u32);
        pool.update(|number, row| {
            let label = if let Some((level, slot)) = on_path(number) {
                let block = &path[level][shape.block_offset(slot)..][..shape.block_size];
                row[BLOCK..].copy_from_slice(block);
                Label::load(&path[level][slot * Label::SIZE..])
            } else {
                // An empty slot of the stash may end up on the path.
                let label = stash.label(number as usize);
                stash.read(number as usize, &mut row[BLOCK..]);
                label.blank_if_empty(&mut row[BLOCK..]);
                label
            };
            let live = label.leaf().is_live();
            let reach = label.leaf().shared_levels(leaf.into()) & shape.leaf_mask();
            let (level, _) = occupancy.claim(reach.only_if(live));
            left_over += (live & level.is_zero()).to_word::<u32>();
            row.store(0, level.swap_bytes());
            label.store(&mut row[LABEL..]);
            Ok(())
        })?;
        check_overflow(left_over.greater(shape.stash_slots as u32))?;

        // Empty slots make up the buckets' numbers, so that the sort ends each level in its place.
        pool.update(|_, row| {
            let empty = !Label::load(&row[LABEL..]).leaf().is_live();
            let (level, _) = occupancy.claim(Secret::new(shape.leaf_mask()).only_if(empty));
            row.store(0, row.load::<u32>(0) | level.swap_bytes());
            Ok(())
        })?;
        pool.sort_by_bytes(size_of::<u32>())?;

        pool.scan(|number, row| {
            let (label, block) = (Label::load(&row[LABEL..]), &row[BLOCK..]);
            if let Some((level, slot)) = on_path(number) {
                label.store(&mut path[level][slot * Label::SIZE..]);
                path[level][shape.block_offset(slot)..][..block.len()].copy_from_slice(block);
            } else {
                stash.write(number as usize, label, block);
            }
            Ok(())
        })
    }
}
