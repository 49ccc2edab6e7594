use oubliette_primitives::rand_core::CryptoRng;
use oubliette_primitives::state::Record;
use oubliette_primitives::{Buffer, Error, Random, Result, Rows, Secret, SecretBytes, Space};
use oubliette_tree_oram::{Eviction, Pointer, TaggedOram};

use super::{LINK, List, Lists, Pool, linked_size};
use crate::{check_linked_size, check_whole, refuse_if};

const TAG: usize = size_of::<u64>();

/// The first byte of a row for [`Lists::load`]: what becomes of its block.
///
/// # Leakage
/// None, since a load takes it as a secret byte.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[repr(u8)]
pub enum Piece {
    /// Nothing: the row only hides how many real ones there are.
    Padding = 0,
    /// It is pushed onto a new list.
    New = 1,
    /// It is pushed onto the latest list.
    More = 2,
}

impl<S: Space, E: Eviction> Lists<S, E> {
    /// Makes many lists at once, far quicker than by pushing. Each row is a [`Piece`] and then a
    /// block. Also gives, for each row, the [`List`] as it stood after that row. Keep the one from
    /// the last row of each list, and drop the others. The rows are freed.
    ///
    /// ```
    /// # use oubliette_ods::{List, Lists};
    /// # use oubliette_primitives::*;
    /// # let mut rng = Random::from_seed([7; 32]);
    ///
    /// let rows = Rows::copy_of(&Heap, 2, as_secret(b"\x01a\x02b\x01c\x00."))?;
    /// let (mut lists, mut handles) = Lists::<_>::load(rows, 10, &mut rng)?;
    /// let mut first = List::load(&handles.to_buffer()?[List::SIZE..]);
    /// let mut seen = Vec::new();
    /// lists.for_each(&mut first, 2, |_, block| seen.extend_from_slice(block))?;
    /// assert_eq!(seen.declassify("an example"), b"ba");
    /// # Ok::<(), Error>(())
    /// ```
    ///
    /// # Leakage
    /// The number of rows, the block size, the capacity, and whether it failed.
    ///
    /// # Errors
    /// As [`new`](Self::new); [`Error::Invalid`] for a row that starts with no [`Piece`]; and
    /// [`Error::Full`] for more rows than `capacity`.
    pub fn load(rows: Rows<S>, capacity: u64, rng: &mut impl CryptoRng) -> Result<(Self, Rows<S>)> {
        let (space, block_size) = (rows.space().clone(), rows.width() - 1);
        let (blocks, handles, pool) =
            rows.consume(|rows| link(rows, capacity, Random::new(rng)))?;
        let (oram, record) = (TaggedOram::load(blocks, capacity, rng)?, Record::default());
        Ok((Self { space, oram, capacity, block_size, pool, record, interrupted: false }, handles))
    }

    /// A row for each slot of the ORAM, which number a few times the capacity: a copy of its block,
    /// or zeros. Freed blocks are among them. Their order tells where the blocks lie, so it must
    /// stay secret.
    ///
    /// ```
    /// # use oubliette_primitives::*;
    /// let rows = Rows::copy_of(&Heap, 2, as_secret(b"\x01a\x02b"))?;
    /// # use oubliette_ods::Lists;
    /// let (mut lists, _) = Lists::<_>::load(rows, 10, &mut Random::from_seed([7; 32]))?;
    /// assert_eq!(lists.slots()?.compact(|block| block[0].is_nonzero())?.declassify("an example"), 2);
    /// # Ok::<(), Error>(())
    /// ```
    ///
    /// # Leakage
    /// That it was called.
    #[doc(hidden)]
    pub fn slots(&mut self) -> Result<Rows<S>> {
        check_whole(self.interrupted)?;
        self.oram.copy_slots(self.block_size, |used, linked, row| {
            row.clear();
            row.assign_if(used, &linked[LINK..][..row.len()]);
        })
    }
}

/// The tagged block and the handle for each of `rows`, and the pool that holds the padding.
fn link<S: Space>(
    rows: &mut Rows<S>,
    capacity: u64,
    mut random: Random,
) -> Result<(Rows<S>, Rows<S>, Pool)> {
    let (space, block_size) = (rows.space().clone(), rows.width() - 1);
    check_linked_size(block_size)?;
    if rows.len() > capacity {
        return Err(Error::Full);
    }
    let mut tagged = Buffer::zeroed(TAG + linked_size(block_size))?;
    let mut blocks = Rows::scratch(&space, tagged.len(), rows.len())?;
    let mut handles = Rows::scratch(&space, List::SIZE, rows.len())?;
    let mut handle = Buffer::zeroed(List::SIZE)?;

    let (mut latest, mut padding, mut worst) = (List::default(), List::default(), Secret::new(0));
    rows.scan(|id, row| {
        let pads = row[0].equals(Piece::Padding as u8);
        worst = worst.max(row[0]);
        row[0].equals(Piece::New as u8).assign(&mut latest, List::default());
        let behind = pads.select(padding, latest);
        let head = Pointer::new(Secret::new(id as u32), random.word());
        let list = List { head, len: behind.len + 1 };
        pads.assign(&mut padding, list);
        (!pads).assign(&mut latest, list);

        tagged.store(0, head.tag);
        behind.head.store(&mut tagged[TAG..][..LINK]);
        tagged[TAG + LINK..][..block_size].copy_from_slice(&row[1..]);
        blocks.write(id, &tagged)?;
        pads.select(List::default(), list).store(&mut handle);
        handles.write(id, &handle)
    })?;
    let unknown = Error::Invalid("a row must start with 0 (padding), 1 (new list) or 2 (more)");
    refuse_if(worst.greater(Piece::More as u8), unknown)?;

    let untouched = Secret::new(rows.len() as u32);
    let pool =
        Pool { open: padding, pile: List::default(), untouched, used: untouched - padding.len };
    Ok((blocks, handles, pool))
}
