//! The inverted index, in which every word costs the same to look up, however common it is.
//!
//! A posting is a word and a document that has it. All postings lie in sorted order, in arrays
//! that are ORAMs, so a word's postings are one run. A B-tree of the keys tells where the run is.
//! The postings themselves are there twice, as cells of four bytes: once for each [`Form`].
//!
//! A look-up reads as many cells as make a vector, with an element for every document. A run that
//! is shorter than that is a list of its documents. A longer one starts with the vector itself.
//! So the index has no size but the number of postings, which in no way depends on whether one
//! document's words are in another.
//!
//! It never changes. The documents that came since it was built are found by a scan.

mod build;

use oubliette_primitives::{
    Buffer, Byte, Oram, Persistent, Result, Rows, Secret, SecretBytes, Stored,
};

use crate::bits::shift_left;
use crate::context::{Blocks, Context, Saved, either, under};
use crate::passes::{RowReader, generate, reshape, spread};

/// A cell of a list is a document's number less one, above a byte with the word's frequency.
const CELL: usize = size_of::<u32>();
/// The bytes of a key in the B-tree.
const KEY: usize = size_of::<u64>();

/// The most documents that a cell can tell apart.
pub(crate) const MAX_DOCUMENTS: u64 = 1 << 24;

/// What a vector says of each document.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Form {
    /// In a bit, whether it has the word.
    Presence,
    /// In a byte, how often.
    Frequency,
}

impl Form {
    fn bits(self) -> u32 {
        if self == Self::Presence { 1 } else { 8 }
    }

    /// The cells of a vector of so many documents.
    fn cells(self, documents: u64) -> u64 {
        documents * u64::from(self.bits()) / 32
    }

    /// Which cell of a vector stands for the cell of a list, and with what bits.
    #[inline]
    fn place(self, listed: Secret<u32>) -> (Secret<u32>, Secret<u32>) {
        let frequency = (listed & 0xff).cast::<u64>();
        let element = if self == Self::Presence { frequency.min(1) } else { frequency };
        let bit = (listed >> 8) * self.bits();
        (bit >> 5, shift_left(element, bit & 31).cast())
    }
}

pub(crate) struct Index<S: Persistent> {
    /// The documents that it covers, a multiple of 64, and their lines.
    pub documents: u64,
    pub lines: u64,
    /// The key of each posting, which are the B-tree's leaves; the levels above, from the lowest,
    /// each with the last key of every block below it; and the cells of each form.
    arrays: [Blocks<S>; 4],
}

const LEAVES: usize = 0;
const BRANCHES: usize = 1;
const CELLS: usize = 2;

impl<S: Persistent> Index<S> {
    pub fn open(cx: &mut Context<S>, saved: &mut Saved) -> Result<Self> {
        let (documents, lines) = (saved.number()?, saved.number()?);
        let mut array = || -> Result<_> { Ok(under!(cx.layout, saved.open(cx)?)) };
        Ok(Self { documents, lines, arrays: [array()?, array()?, array()?, array()?] })
    }

    pub fn save(&mut self, numbers: &mut Vec<u64>) -> Result<()> {
        numbers.extend([self.documents, self.lines]);
        for array in &mut self.arrays {
            numbers.push(either!(array, array => array.save())?.0);
        }
        Ok(())
    }

    pub fn destroy(self) -> Result<()> {
        self.arrays.into_iter().try_for_each(|array| either!(array, array => array.destroy()))
    }

    /// The vector of the word with this key, in cells.
    pub fn vector(&mut self, space: &S, key: Secret<u64>, form: Form) -> Result<Rows<S>> {
        let start = self.rank(key)?;
        let (run, len) = (self.rank(key + 1)? - start, form.cells(self.documents));
        let (mut cells, is_list) = (self.cells(space, form, start, len)?, run.less(len));
        let mut vector = {
            let mut cells = RowReader::new(&mut cells)?;
            pack(space, len, len, |i| {
                Ok(form.place(cells.next()?.load::<u32>(0).only_if(is_list & run.greater(i))))
            })?
        };
        let mut cells = RowReader::new(&mut cells)?;
        vector.update(|_, cell| {
            cell.store(0, is_list.select(cell.load::<u32>(0), cells.next()?.load(0)));
            Ok(())
        })?;
        Ok(vector)
    }

    /// How many postings have a smaller key.
    fn rank(&mut self, key: Secret<u64>) -> Result<Secret<u64>> {
        let (leaves, size) = self.dimensions(LEAVES);
        let (fan_out, mut block) = ((size / KEY) as u64, Secret::new(0));
        let levels = Vec::from_iter(levels(leaves, fan_out));
        let mut descend = |array, start: u64, block: Secret<u64>| -> Result<Secret<u64>> {
            let mut rank = block * fan_out;
            self.read(array, block + start, &mut |keys| {
                for stored in keys.chunks_exact(KEY) {
                    rank += stored.load::<u64>(0).less(key).to_word::<u64>();
                }
            })?;
            Ok(rank)
        };
        let mut start = levels[1..].iter().sum::<u64>();
        for pair in levels.windows(2).rev() {
            start -= pair[1];
            block = descend(BRANCHES, start, block)?.min(pair[0] - 1);
        }
        descend(LEAVES, 0, block)
    }

    /// `len` cells from `start` on. Those past the last hold anything.
    fn cells(&mut self, space: &S, form: Form, start: Secret<u64>, len: u64) -> Result<Rows<S>> {
        let array = CELLS + form as usize;
        let (blocks, size) = self.dimensions(array);
        let bits = (size / CELL).ilog2();
        let mut read = |i: u64, into: &mut [Byte]| {
            let block = ((start >> bits) + i).min(blocks - 1);
            self.read(array, block, &mut |cells| into.copy_from_slice(cells))
        };
        let [mut latest, mut window, mut moved] =
            [Buffer::zeroed(size)?, Buffer::zeroed(2 * size)?, Buffer::zeroed(2 * size)?];
        read(0, &mut latest)?;
        let shifted = generate(space, size, len.div_ceil(1 << bits), |i, row| {
            window[..size].copy_from_slice(&latest);
            read(i + 1, &mut latest)?;
            window[size..].copy_from_slice(&latest);
            for bit in 0..bits {
                moved[..2 * size - (CELL << bit)].copy_from_slice(&window[CELL << bit..]);
                window.assign_if(start.bit(bit), &moved);
            }
            row.copy_from_slice(&window[..size]);
            Ok(())
        })?;
        let mut cells = reshape(shifted, CELL)?;
        cells.resize(len).map(|()| cells)
    }

    /// The number and the size of an array's blocks.
    fn dimensions(&self, array: usize) -> (u64, usize) {
        either!(&self.arrays[array], array => (array.capacity(), array.block_size()))
    }

    fn read(
        &mut self,
        array: usize,
        block: Secret<u64>,
        look: &mut dyn FnMut(&[Byte]),
    ) -> Result<()> {
        either!(&mut self.arrays[array], array => array.access(block, |block| look(block)))
    }
}

/// The blocks in each level of a B-tree, from the leaves to the root.
fn levels(leaves: u64, fan_out: u64) -> impl Iterator<Item = u64> {
    std::iter::successors(Some(leaves), move |below| (*below > 1).then(|| below.div_ceil(fan_out)))
}

/// `len` cells, with the bits that `next` gives for a place, `count` times. Places must not fall,
/// but where there are no bits.
fn pack<S: Persistent>(
    space: &S,
    count: u64,
    len: u64,
    mut next: impl FnMut(u64) -> Result<(Secret<u32>, Secret<u32>)>,
) -> Result<Rows<S>> {
    let (mut at, mut cell) = (Secret::new(0), Secret::new(0));
    // A cell is written once the next has begun.
    let cells = generate(space, 2 * CELL, count + 1, |i, row| {
        let (place, bits) =
            if i < count { next(i)? } else { (Secret::new(u32::MAX), Secret::new(1)) };
        let begins = bits.is_nonzero() & place.differs(at);
        row.store(0, at);
        row.store(CELL, cell.only_if(begins));
        (at, cell) = (begins.select(place, at), cell.only_if(!begins) | bits);
        Ok(())
    })?;
    spread(cells, len)
}
