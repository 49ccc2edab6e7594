//! The register: a row for each number that has been given out, with all that is asked of many
//! documents at once. It is only ever read from end to end, so it needs no ORAM.
//!
//! A row is an [`Entry`], and then the [rights](crate::grants) of each seat. An addition takes as
//! many numbers as the host saw names, so row `i` is that of number `i + 1`.

use oubliette_primitives::{Byte, Choice, Persistent, Result, Rows, Secret, SecretBytes};

use crate::bits::{GROUP, WORD};
use crate::context::Saved;
use crate::forward::Extent;
use crate::grants::{WRITE, may_read};
use crate::passes::{RowReader, blank, derive, generate, is_real, reshape, rewrite, spread};
use crate::rounding::{
    LEAST_CAPACITY, next_power_of_two, rounded_fill, rounded_occupancy, three_quarters,
};

/// Where the rights start in a row.
pub(crate) const RIGHTS: usize = Extent::SIZE + 13;

/// The default is that of a number which no document has had.
#[derive(Clone, Copy, Default)]
pub(crate) struct Entry {
    /// It stays when the document goes, since the lines do.
    pub extent: Extent,
    pub blocks: Secret<u32>,
    /// Its words, for ranking.
    pub length: Secret<u32>,
    /// The innermost folder around it that someone was granted to write, or zero.
    pub folder: Secret<u32>,
    pub exists: Choice,
}

impl Entry {
    pub fn load(row: &[Byte]) -> Self {
        let (extent, rest) = (Extent::load(row), &row[Extent::SIZE..]);
        let [blocks, length, folder] = [0, 4, 8].map(|at| rest.load(at));
        Self { extent, blocks, length, folder, exists: rest[12].is_nonzero() }
    }

    pub fn store(self, row: &mut [Byte]) {
        self.extent.store(row);
        let rest = &mut row[Extent::SIZE..];
        rest.store(0, self.blocks);
        rest.store(4, self.length);
        rest.store(8, self.folder);
        rest[12] = self.exists.to_word();
    }
}

/// Public bounds on what the documents take.
#[derive(Clone, Copy)]
pub(crate) struct Census {
    pub documents: u64,
    pub blocks: u64,
    pub lines: u64,
    pub postings: u64,
}

pub(crate) struct Register<S: Persistent> {
    rows: Rows<S>,
    /// What searches need of the rows, for each group of documents: which exist, and which each
    /// seat may read; and their lengths.
    readers: Rows<S>,
    lengths: Rows<S>,
}

impl<S: Persistent> Register<S> {
    /// The register of these rows.
    pub fn of(rows: Rows<S>) -> Result<Self> {
        let empty = || Rows::create(rows.space(), 1, 0);
        let mut register = Self { rows: empty()?, readers: empty()?, lengths: empty()? };
        register.replace(rows).map(|()| register)
    }

    pub fn open(space: &S, saved: &mut Saved, seats: usize) -> Result<Self> {
        Ok(Self {
            rows: saved.rows(space, RIGHTS + seats)?,
            readers: saved.rows(space, (1 + seats) * WORD)?,
            lengths: saved.rows(space, 4 * GROUP)?,
        })
    }

    pub fn save(&self, numbers: &mut Vec<u64>) {
        numbers.extend([&self.rows, &self.readers, &self.lengths].map(|rows| rows.id().0));
    }

    /// The last number that was given out.
    pub fn last(&self) -> u64 {
        self.rows.len()
    }

    pub fn groups(&self) -> u64 {
        self.readers.len()
    }

    /// The words (`u32`) of each document, in a row for each group.
    pub fn lengths(&mut self) -> &mut Rows<S> {
        &mut self.lengths
    }

    /// The set of documents that a user may read. `seat` says whether that is the owner, and then
    /// whether each seat is theirs.
    pub fn readable(&mut self, seat: Vec<Choice>) -> Result<Rows<S>> {
        derive(&mut self.readers, WORD, |_, sets, word| {
            let sets = sets.chunks_exact(WORD).zip(&seat);
            word.store(
                0,
                sets.fold(Secret::<u64>::new(0), |word, (set, own)| {
                    word | set.load::<u64>(0).only_if(*own)
                }),
            );
            Ok(())
        })
    }

    /// For each row, one more than the place (`u32`) of its number among `numbers`, or zero. Of a
    /// number that comes twice, it is one of the places.
    pub fn places(&self, numbers: &mut Rows<S>) -> Result<Rows<S>> {
        let mut places = derive(numbers, 8, |place, number, row| {
            row.store(0, number.load_ordered::<u32>(0));
            row.store(4, Secret::new(place as u32 + 1));
            Ok(())
        })?;
        places.sort_by_bytes(4)?;
        let mut latest = Secret::<u32>::new(0);
        places.update(|_, row| {
            let number = row.load_ordered::<u32>(0);
            row.store(0, number - 1);
            blank(row, number.equals(std::mem::replace(&mut latest, number)));
            Ok(())
        })?;
        spread(places, self.last())
    }

    /// The rows in the order of their [`places`](Self::places), of which there are `len`. Four
    /// more bytes follow each.
    pub fn pick(&mut self, places: &mut Rows<S>, len: u64) -> Result<Rows<S>> {
        let (width, mut places) = (self.rows.width(), RowReader::new(places)?);
        let mut picked = derive(&mut self.rows, 4 + width + 4, |_, row, picked| {
            let place = places.next()?.load::<u32>(0);
            picked.store_ordered(0, place - 1);
            picked[4..][..width].copy_from_slice(row);
            picked.store(4 + width, place);
            Ok(())
        })?;
        picked.compact(is_real)?;
        picked.resize(len.min(picked.len()))?;
        picked.sort_by_bytes(4)?;
        picked.update(|_, row| {
            row.store(0, row.load_ordered::<u32>(0));
            blank(row, !is_real(row));
            Ok(())
        })?;
        spread(picked, len)
    }

    /// A copy of the rows with so many `seats`, as `change` leaves each, to [`replace`](Self::replace) them.
    pub fn revised(
        &mut self,
        seats: usize,
        mut change: impl FnMut(u64, &mut [Byte]) -> Result<()>,
    ) -> Result<Rows<S>> {
        derive(&mut self.rows, RIGHTS + seats, |i, row, revised| {
            revised[..row.len()].copy_from_slice(row);
            change(i, revised)
        })
    }

    pub fn replace(&mut self, mut rows: Rows<S>) -> Result<()> {
        let (space, seats) = (rows.space().clone(), rows.width() - RIGHTS);
        let groups = rows.len().div_ceil(GROUP as u64).max(1);
        let mut lengths = derive(&mut rows, 4, |_, row, length| {
            length.store(0, Entry::load(row).length);
            Ok(())
        })?;
        lengths.resize(groups * GROUP as u64)?;
        let mut each = RowReader::new(&mut rows)?;
        let readers = generate(&space, (1 + seats) * WORD, groups, |_, sets| {
            for bit in 0..GROUP {
                let row = each.next()?;
                let exists = Entry::load(row).exists;
                let reads = row[RIGHTS..].iter().map(|rights| may_read(*rights).only_if(exists));
                for (set, reads) in
                    sets.chunks_exact_mut(WORD).zip([exists.to_word()].into_iter().chain(reads))
                {
                    set[bit / 8] |= reads << (bit % 8) as u32;
                }
            }
            Ok(())
        })?;
        rewrite(&mut self.readers, readers)?;
        rewrite(&mut self.lengths, reshape(lengths, 4 * GROUP)?)?;
        rewrite(&mut self.rows, rows)
    }

    /// Keeps only the documents that exist, in `len` rows. Gives the moves that their lines must
    /// [follow](crate::forward::renumber).
    pub fn renumber(&mut self, len: u64) -> Result<Rows<S>> {
        let (mut number, mut line) = (Secret::<u32>::new(0), Secret::new(0));
        let moves = derive(&mut self.rows, 12, |_, row, moved| {
            let Entry { extent, exists, .. } = Entry::load(row);
            number += exists.to_word::<u32>();
            moved.store(0, extent.first);
            moved.store(4, number.only_if(exists));
            moved.store(8, extent.lines);
            Ok(())
        })?;
        let mut rows = self.revised(self.rows.width() - RIGHTS, |_, row| {
            let mut entry = Entry::load(row);
            entry.extent.first = line;
            line += entry.extent.lines.only_if(entry.exists);
            entry.store(row);
            blank(row, !entry.exists);
            Ok(())
        })?;
        rows.compact(|row| Entry::load(row).exists)?;
        rows.resize(len)?;
        self.replace(rows).map(|()| moves)
    }

    /// Counts what the documents take.
    ///
    /// A user who may write could add to a sum until its rounding changed, and so learn the rest of
    /// it exactly. So each *share* is rounded alone. A document's share is that of the innermost
    /// grant to write that covers it, or the owner's. Whoever can change a share can read all of it.
    pub fn census(&mut self) -> Result<Census> {
        let mut shares = derive(&mut self.rows, 4 + 4 * 4, |i, row, share| {
            let Entry { extent, blocks, folder, exists, .. } = Entry::load(row);
            let granted = row[RIGHTS..].iter().fold(Byte::new(0), |all, rights| all | *rights);
            let own = Secret::new(!(i as u32));
            share.store(0, (granted & WRITE).equals(WRITE).select(own, folder));
            for (at, count) in
                (4..).step_by(4).zip([Secret::new(1), blocks, extent.lines, extent.postings])
            {
                share.store(at, count.only_if(exists));
            }
            Ok(())
        })?;
        // Without seats there is only the owner's share.
        if self.rows.width() > RIGHTS {
            shares.sort_by_bytes(4)?;
        }
        let roundings = [three_quarters, three_quarters, three_quarters, next_power_of_two];
        let (len, mut shares) = (shares.len(), RowReader::new(&mut shares)?);
        let [mut sums, mut totals] = [[Secret::<u64>::new(0); 4]; 2];
        shares.next()?;
        for i in 1..=len {
            let share = shares.latest().load::<u32>(0);
            for (at, sum) in (4..).step_by(4).zip(&mut sums) {
                *sum += shares.latest().load::<u32>(at).cast::<u64>();
            }
            let ends = shares.next()?.load::<u32>(0).differs(share) | Choice::new(i == len);
            for ((sum, total), round) in sums.iter_mut().zip(&mut totals).zip(roundings) {
                *total += round(*sum).only_if(ends);
                *sum = sum.only_if(!ends);
            }
        }
        let [documents, blocks, lines, postings] = totals;
        Ok(Census {
            documents: rounded_fill(documents),
            blocks: rounded_fill(blocks),
            lines: rounded_fill(lines),
            postings: rounded_occupancy(postings.max(LEAST_CAPACITY)),
        })
    }
}
