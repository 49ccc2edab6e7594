//! The recursive position map.
//!
//! A block is fetched only after the block of the next level that holds its position. So a block
//! that has just been fetched holds only positions that were never shown, and a fake look-up may
//! answer with any of them.

use alloc::vec::Vec;

use oubliette_primitives::{Byte, Choice, Random, Result, Rows, Secret, SecretBytes, Space};

use crate::layout::{PACK, WORD};
use crate::level::{Level, Position};

/// Marks a position in the base that has been shown.
const SHOWN: u32 = 63;

pub struct PositionMap<S: Space> {
    /// Each holds the positions of the blocks in the one before; the first, those of the data.
    pub levels: Vec<Level<S>>,
    /// The positions of the blocks in the last level, which are scanned.
    pub base: Rows<S>,
}

impl<S: Space> PositionMap<S> {
    /// The position of the block at `index`, which must not have been fetched; or, if `fake`, that
    /// of some block that has not.
    pub fn look_up(&mut self, index: Secret<u64>, fake: Choice) -> Result<Position> {
        look_up(&mut self.levels, &mut self.base, index, fake)
    }

    /// Starts a period with the `positions` that [`Level::shuffle`] gave.
    pub fn rebuild(&mut self, mut positions: Rows<S>, random: &mut Random) -> Result<()> {
        for level in &mut self.levels {
            let (len, mut row) = (positions.len(), [Byte::new(0); (1 + PACK as usize) * WORD]);
            positions.scan(|index, pair| {
                row.store((1 + (index % PACK) as usize) * WORD, pair.load::<u64>(WORD));
                if index % PACK + 1 < PACK && index + 1 < len {
                    return Ok(());
                }
                row.store(0, Secret::new(index / PACK));
                level.shuffled.write(index / PACK, &row)
            })?;
            positions = level.shuffle(random)?;
        }
        positions.scan(|index, pair| self.base.write(index, &pair[WORD..]))
    }
}

fn look_up<S: Space>(
    levels: &mut [Level<S>],
    base: &mut Rows<S>,
    index: Secret<u64>,
    fake: Choice,
) -> Result<Position> {
    let position = match levels.split_first_mut() {
        None => look_up_in_base(base, index, fake)?,
        Some((level, deeper)) => {
            let block = index >> PACK.ilog2();
            // Only the first slot of every block is sure to be filled.
            let slot = (index & (PACK - 1)).only_if(!fake);
            let fetch = look_up(deeper, base, block, fake | level.holds(block))?;
            level.access(fetch, block, fake, |positions| {
                (0..).zip(positions.chunks_exact(WORD)).fold(Secret::new(0), |found, (i, word)| {
                    slot.equals(i).select(word.load(0), found)
                })
            })?
        }
    };
    Ok(Position(position.declassify("uniformly random, and shown only once")))
}

fn look_up_in_base<S: Space>(
    base: &mut Rows<S>,
    index: Secret<u64>,
    fake: Choice,
) -> Result<Secret<u64>> {
    let (mut position, mut seeking) = (Secret::new(0), fake);
    base.update(|number, row| {
        let entry = row.load::<u64>(0);
        let shown = entry.bit(SHOWN);
        let taken = (!fake & index.equals(number)) | (seeking & !shown);
        seeking &= shown;
        taken.assign(&mut position, entry);
        row.store(0, entry | taken.to_word::<u64>() << SHOWN);
        Ok(())
    })?;
    Ok(position)
}
