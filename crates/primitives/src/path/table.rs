use super::Leaf;
use super::vector::{LANES, Vector};
use crate::bytes::raw_mut;
use crate::{Byte, Secret};

/// Replaces entry `index` of a table of leaves, which is whole vectors long, and gives the old one.
#[inline]
pub fn swap_leaf(table: &mut [Byte], index: Secret<u32>, new: Leaf) -> Leaf {
    let table = raw_mut(table);
    dispatch!(swap(table: &mut [u8], index: Secret<u32>, new: Leaf) -> Leaf)
}

#[inline(always)]
pub(super) fn swap<V: Vector>(table: &mut [u8], index: Secret<u32>, new: Leaf) -> Leaf {
    let (mut ahead, new, mut old) = (V::splat(index.0), V::splat(new.0.0), V::zero());
    for entries in table.as_chunks_mut().0 {
        let (here, leaves) = (ahead.equals(V::counting()), V::load(entries));
        old = old.or(here.keep(leaves));
        here.select(new, leaves).store(entries);
        ahead = ahead.minus(V::splat(LANES as u32));
    }
    Leaf(Secret::new(old.union()))
}
