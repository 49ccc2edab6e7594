//! The Naive select, which is the baseline: the result is an ORAM, and each row makes one access.

use oubliette_primitives::{
    Buffer, Oram, Random, Result, Rows, Scheme, Secret, SecretBytes, Space,
};
use oubliette_tree_oram::CircuitOram;

use crate::{Layout, Stream};

pub(super) fn select<S: Space>(
    space: &S,
    random: &mut Random,
    stream: &mut dyn Stream,
    layout: &Layout,
    kept: u64,
) -> Result<Rows<S>> {
    let (width, mut rank) = (layout.width(), Secret::new(0_u64));
    let mut oram = CircuitOram::new(&Fleeting(space.clone()), kept, width, random)?;
    layout.each_packed(space, stream, &mut |_, rows| {
        rows.chunks_exact(width).try_for_each(|row| {
            let (wanted, place) = (Layout::is_live(row) & rank.less(kept), rank.min(kept - 1));
            rank += wanted.to_word::<u64>();
            oram.access(place, |block| block.assign_if(wanted, row))
        })
    })?;
    let (mut selected, mut row) = (Rows::scratch(space, width, kept)?, Buffer::zeroed(width)?);
    for place in 0..kept {
        oram.read(Secret::new(place), &mut row)?;
        Layout::mark(&mut row, rank.greater(place));
        selected.write(place, &row)?;
    }
    Ok(selected)
}

/// A space whose memories are all scratch, so that the ORAM never becomes part of the store.
#[derive(Clone)]
struct Fleeting<S>(S);

impl<S: Space> Space for Fleeting<S> {
    type Memory = S::Memory;

    fn create(&self, len: u64, _unit: usize) -> Result<S::Memory> {
        self.0.scratch(len)
    }

    fn scratch(&self, len: u64) -> Result<S::Memory> {
        self.0.scratch(len)
    }

    fn free(&self, _memory: S::Memory) -> Result<()> {
        Ok(())
    }

    fn working_bytes(&self) -> usize {
        self.0.working_bytes()
    }
}
