//! Linked lists, with a public bound on their blocks, under either scheme.

use oubliette_ods::{Cursor, List, Lists, Piece};
use oubliette_primitives::{Byte, Choice, Persistent, Result, Rows, Secret, SecretBytes, Stored};
use oubliette_tree_oram::{Circuit, Path};

use crate::context::{ByScheme, Context, Saved, either, under};
use crate::passes::{RowReader, derive, generate, reversed};
use crate::rounding::capacity_for;
use crate::walk::Walk;

pub(crate) struct Chains<S: Persistent> {
    lists: ByScheme<Lists<S, Circuit>, Lists<S, Path>>,
    /// Requests raise it by their shown sizes, so the host can tell when it will reach the capacity.
    bound: u64,
    /// Whether the host knows that they are empty.
    unused: bool,
}

impl<S: Persistent> Chains<S> {
    pub fn new(cx: &mut Context<S>, block_size: usize) -> Result<Self> {
        Self::empty(cx, block_size, 0)
    }

    fn empty(cx: &mut Context<S>, size: usize, bound: u64) -> Result<Self> {
        let capacity = capacity_for(bound);
        let lists = under!(cx.layout, Lists::new(&cx.space, capacity, size, &mut cx.random)?);
        Ok(Self { lists, bound, unused: true })
    }

    /// The lists that [`append`](Self::append) would make of `pieces`, and its result.
    fn load(&self, cx: &mut Context<S>, pieces: Rows<S>) -> Result<(Self, Rows<S>)> {
        let handles;
        let lists = under!(cx.layout, {
            let lists;
            (lists, handles) = Lists::load(pieces, self.capacity(), &mut cx.random)?;
            lists
        });
        Ok((Self { lists, bound: self.bound, unused: false }, finished(handles)?))
    }

    pub fn open(cx: &mut Context<S>, saved: &mut Saved) -> Result<Self> {
        let (lists, bound) = (under!(cx.layout, saved.open(cx)?), saved.number()?);
        Ok(Self { lists, bound, unused: bound == 0 })
    }

    pub fn save(&mut self, numbers: &mut Vec<u64>) -> Result<()> {
        numbers.extend([either!(&mut self.lists, lists => lists.save())?.0, self.bound]);
        Ok(())
    }

    pub fn destroy(self) -> Result<()> {
        either!(self.lists, lists => lists.destroy())
    }

    pub fn is_unused(&self) -> bool {
        self.unused
    }

    pub fn bound(&self) -> u64 {
        self.bound
    }

    pub fn capacity(&self) -> u64 {
        either!(&self.lists, lists => lists.capacity())
    }

    pub fn block_size(&self) -> usize {
        either!(&self.lists, lists => lists.block_size())
    }

    /// The bytes that there is room for.
    pub fn room(&self) -> u64 {
        self.capacity() * self.block_size() as u64
    }

    /// The [`room`](Self::room) that they would have after a [`repack`](Self::repack).
    pub fn least_room(&self) -> u64 {
        capacity_for(self.bound) * self.block_size() as u64
    }

    /// Takes note that at most so many blocks are in use.
    pub fn tighten(&mut self, used: u64) {
        self.bound = self.bound.min(used);
    }

    /// Whether so many more blocks are sure to fit.
    pub fn has_room(&self, more: u64) -> bool {
        self.bound + more <= self.capacity()
    }

    /// Makes room for so many more blocks.
    pub fn reserve(&mut self, cx: &mut Context<S>, more: u64) -> Result<()> {
        let fits = self.has_room(more);
        self.bound += more;
        if fits {
            Ok(())
        } else if self.unused {
            let larger = Self::empty(cx, self.block_size(), self.bound)?;
            std::mem::replace(self, larger).destroy()
        } else {
            either!(&mut self.lists, lists => lists.grow(capacity_for(self.bound)))
        }
    }

    /// Copies every list into as little room as will do, and leaves the freed blocks behind. The
    /// handles stand at `at` in `holders`, from the second row on and with the empty ones last.
    pub fn repack(&mut self, cx: &mut Context<S>, holders: &mut Rows<S>, at: usize) -> Result<()> {
        const LIST: usize = size_of::<u32>();
        let (size, bound) = (self.block_size(), self.bound);
        // A walk starts at a list's last piece, so the pieces are read from its end.
        let mut walk = Walk::new(&cx.space, holders.len(), None)?;
        reversed(holders, List::SIZE, |holder, handle| List::load(&holder[at..]).store(handle))?
            .scan(|_, handle| {
                walk.include(self, Choice::TRUE, &mut List::load(handle)).map(drop)
            })?;
        let (total, mut steps) = (walk.total, 0);
        let mut walked = walk.run(self, bound, LIST + size, |list, block, row| {
            row.store(0, (list + 1).only_if(total.greater(steps)));
            row[LIST..].copy_from_slice(block);
            steps += 1;
        })?;
        let mut latest = Secret::new(0);
        let pieces = reversed(&mut walked, 1 + size, |row, piece| {
            let list = row.load::<u32>(0);
            piece[0] = mark(list.is_nonzero(), list.differs(latest));
            piece[1..].copy_from_slice(&row[LIST..]);
            latest = list;
        })?;
        drop(walked);

        std::mem::replace(self, Self::empty(cx, size, bound)?).destroy()?;
        let mut handles = self.append(cx, pieces)?;
        let mut handles = RowReader::new(&mut handles)?;
        holders.update(|i, holder| {
            if i > 0 {
                List::load(handles.next()?).store(&mut holder[at..]);
            }
            Ok(())
        })
    }

    /// Makes lists of `pieces`, as [`Lists::load`] reads them, in room that has been reserved.
    /// Gives the handle of each list in order, and then empty ones.
    pub fn append(&mut self, cx: &mut Context<S>, mut pieces: Rows<S>) -> Result<Rows<S>> {
        // A load costs as much as pushing a good part of the capacity.
        if self.unused && (self.capacity() / 4..=self.capacity()).contains(&pieces.len()) {
            let (loaded, handles) = self.load(cx, pieces)?;
            return std::mem::replace(self, loaded).destroy().map(|()| handles);
        }
        let mut list = List::default();
        finished(derive(&mut pieces, List::SIZE, |_, piece, handle| {
            (!piece[0].equals(Piece::More as u8)).assign(&mut list, List::default());
            self.push(piece[0].differs(Piece::Padding as u8), &mut list, &piece[1..])?;
            list.store(handle);
            Ok(())
        })?)
    }

    pub fn push(&mut self, when: Choice, list: &mut List, block: &[Byte]) -> Result<()> {
        self.unused = false;
        either!(&mut self.lists, lists => lists.push(when, list, block))
    }

    pub fn clear(&mut self, when: Choice, mut list: List) -> Result<()> {
        either!(&mut self.lists, lists => lists.clear(when, &mut list))
    }

    pub fn start(&mut self, list: &mut List, blocks: Secret<u32>) -> Cursor {
        either!(&mut self.lists, lists => lists.start(list, blocks))
    }

    pub fn step(&mut self, cursor: &mut Cursor, work: &mut dyn FnMut(&mut [Byte])) -> Result<()> {
        either!(&mut self.lists, lists => lists.step(cursor, |_, block| work(block)))
    }

    /// As [`Lists::slots`].
    pub fn slots(&mut self) -> Result<Rows<S>> {
        either!(&mut self.lists, lists => lists.slots())
    }
}

/// The [`Piece`] that a row is, unless it is only padding.
pub(crate) fn mark(real: Choice, starts_list: Choice) -> Byte {
    let [padding, new, more] =
        [Piece::Padding, Piece::New, Piece::More].map(|piece| Byte::new(piece as u8));
    real.select(starts_list.select(new, more), padding)
}

/// Of the handles that each list had after each of its pieces, the last.
fn finished<S: Persistent>(mut handles: Rows<S>) -> Result<Rows<S>> {
    let (space, len) = (handles.space().clone(), handles.len());
    let mut reader = RowReader::new(&mut handles)?;
    let mut following = List::load(reader.next()?);
    let mut last = generate(&space, List::SIZE, len, |_, row| {
        let list = std::mem::replace(&mut following, List::load(reader.next()?));
        following.len().greater(1).select(List::default(), list).store(row);
        Ok(())
    })?;
    last.compact(|row| !List::load(row).is_empty())?;
    Ok(last)
}
