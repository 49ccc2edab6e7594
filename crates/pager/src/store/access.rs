//! Reading, writing and lending the bytes of a memory.

use arrayvec::ArrayVec;
use oubliette_primitives::{Byte, MAX_WINDOWS, Result, as_secret, as_secret_mut, check_windows};

use super::{Handle, ON_LOAN, Store, TreeId};
use crate::cache::Cache;
use crate::page::Page;
use crate::segments::Lifetime;
use crate::tree::{Frame, Tree};

/// Pages taken out of the cache, so that they can be changed while the lock is free.
#[derive(Default)]
pub struct Loan {
    pages: ArrayVec<Borrowed, MAX_WINDOWS>,
    offsets: ArrayVec<u32, MAX_WINDOWS>,
}

struct Borrowed {
    index: u64,
    page: Page,
    windows: usize,
}

impl Loan {
    pub fn is_empty(&self) -> bool {
        self.pages.is_empty()
    }

    /// Gives `work` the windows that the loan was made for.
    #[inline]
    pub fn show(&mut self, len: usize, work: &mut dyn FnMut(&mut [&mut [Byte]])) {
        let mut windows = ArrayVec::<&mut [Byte], MAX_WINDOWS>::new();
        let mut offsets = self.offsets.iter().map(|offset| *offset as usize);
        for borrowed in &mut self.pages {
            let (mut rest, mut passed) = (as_secret_mut(&mut borrowed.page), 0);
            for offset in offsets.by_ref().take(borrowed.windows) {
                let (window, after) = rest[offset - passed..].split_at_mut(len);
                windows.push(window);
                (rest, passed) = (after, offset + len);
            }
        }
        work(&mut windows);
    }
}

impl Store {
    pub fn read(&mut self, id: TreeId, start: u64, into: &mut [Byte]) -> Result<()> {
        let mut done = 0;
        self.read_pieces(id, start, into.len(), |piece| {
            into[done..][..piece.len()].copy_from_slice(piece);
            done += piece.len();
            Ok(())
        })
    }

    /// Shows `visit` the `left` bytes at `start`, a page at a time.
    #[inline]
    pub fn read_pieces(
        &mut self,
        id: TreeId,
        mut start: u64,
        mut left: usize,
        mut visit: impl FnMut(&[Byte]) -> Result<()>,
    ) -> Result<()> {
        let shape = self.trees[id].shape;
        check_windows(shape.len, &[start], left)?;
        while left > 0 {
            let (page, offset) = shape.locate(start);
            let Some(frame) = self.trees[id].page(page) else {
                self.load_run(id, page, ((offset + left) as u64).div_ceil(shape.page_size))?;
                continue;
            };
            self.cache.touch(frame);
            let len = left.min(shape.page_size as usize - offset);
            visit(as_secret(frame.page.get(offset..offset + len).ok_or(ON_LOAN)?))?;
            (start, left) = (start + len as u64, left - len);
        }
        Ok(())
    }

    pub fn write(&mut self, id: TreeId, mut start: u64, mut from: &[Byte]) -> Result<()> {
        let shape = self.trees[id].shape;
        check_windows(shape.len, &[start], from.len())?;
        if self.trees[id].lent {
            return Err(ON_LOAN);
        }
        while !from.is_empty() {
            self.changed |= shape.lifetime == Lifetime::Lasting;
            let (page, offset) = shape.locate(start);
            let len = from.len().min(shape.page_size as usize - offset);
            let Some(frame) = self.trees[id].page_to_change(page) else {
                if len == shape.used(page) {
                    self.load_blank(id, page)?;
                } else {
                    self.load(id, &[page])?;
                }
                continue;
            };
            self.cache.touch(frame);
            let piece;
            (piece, from) = from.split_at(len);
            as_secret_mut(&mut frame.page[offset..offset + len]).copy_from_slice(piece);
            start += len as u64;
        }
        Ok(())
    }

    pub fn prefetch(&mut self, id: TreeId, starts: &[u64], len: usize) -> Result<()> {
        let tree = &self.trees[id];
        let last_start = starts.iter().max().map(std::slice::from_ref);
        check_windows(tree.shape.len, last_start.unwrap_or_default(), len)?;
        if starts.chunks(MAX_WINDOWS).all(|starts| warm(tree, starts, len)) {
            return Ok(());
        }
        let page_size = tree.shape.page_size;
        // More than this would be evicted before it was used.
        let most = Cache::probation_share(self.budget.cache()) / Cache::cost_of(1, page_size);
        let pages = |start: &u64| start / page_size..(start + len as u64).div_ceil(page_size);
        let missing = starts.iter().flat_map(pages).filter(|page| tree.peek(*page).is_none());
        let mut missing: Vec<u64> = missing.take(most).collect();
        missing.sort_unstable();
        missing.dedup();
        self.load(id, &missing)
    }

    /// Fills `loan` with the pages of the windows. It stays empty unless each lies within a page.
    pub fn lend(&mut self, id: TreeId, starts: &[u64], len: usize, loan: &mut Loan) -> Result<()> {
        let tree = &mut self.trees[id];
        check_windows(tree.shape.len, starts, len)?;
        if tree.lent {
            return Err(ON_LOAN);
        }
        for &start in starts {
            let (index, offset) = tree.shape.locate(start);
            if len == 0 || offset + len > tree.shape.page_size as usize {
                loan.pages.clear();
                return Ok(());
            }
            loan.offsets.push(offset as u32);
            match loan.pages.last_mut() {
                Some(last) if last.index == index => last.windows += 1,
                _ => loan.pages.push(Borrowed { index, page: Page::default(), windows: 1 }),
            }
        }
        if loan.is_empty() {
            return Ok(());
        }
        tree.lent = true;
        self.changed |= tree.shape.lifetime == Lifetime::Lasting;
        if !self.take_cached(id, loan) {
            self.load_missing(id, loan)?;
            self.take_cached(id, loan);
        }
        Ok(())
    }

    /// Whether the loan is now complete.
    #[inline]
    fn take_cached(&mut self, id: TreeId, loan: &mut Loan) -> bool {
        let tree = &mut self.trees[id];
        let mut complete = true;
        for borrowed in loan.pages.iter_mut().filter(|borrowed| borrowed.page.is_absent()) {
            let index = borrowed.index;
            match tree.page_to_change(index) {
                Some(frame) => {
                    self.cache.touch(frame);
                    std::mem::swap(&mut frame.page, &mut borrowed.page);
                }
                None => complete = false,
            }
        }
        complete
    }

    fn load_missing(&mut self, id: TreeId, loan: &Loan) -> Result<()> {
        let missing = loan.pages.iter().filter(|borrowed| borrowed.page.is_absent());
        let missing: ArrayVec<u64, MAX_WINDOWS> = missing.map(|borrowed| borrowed.index).collect();
        match missing[..] {
            [page] if self.trees[id].shape.is_for_sweeps() => self.load_run(id, page, 1),
            _ => self.load(id, &missing),
        }
    }

    /// Puts the pages back. It cannot fail: a tree with a loan is neither resized nor freed.
    pub fn take_back(&mut self, handle: &Handle, loan: &mut Loan) {
        let tree = &mut self.trees[handle.tree];
        tree.lent = false;
        for borrowed in &mut loan.pages {
            if let Some(frame) = tree.page(borrowed.index) {
                std::mem::swap(&mut frame.page, &mut borrowed.page);
            }
        }
    }
}

/// Whether each window lies within a cached page. If so, they are drawn into the processor's cache,
/// in short loops, whose misses overlap.
#[inline]
fn warm(tree: &Tree, starts: &[u64], len: usize) -> bool {
    let mut found = ArrayVec::<(&Frame, usize), MAX_WINDOWS>::new();
    for &start in starts {
        let (page, offset) = tree.shape.locate(start);
        match tree.peek(page) {
            Some(frame) if offset + len <= tree.shape.page_size as usize => {
                found.push((frame, offset))
            }
            _ => return false,
        }
    }
    let first_bytes = found.iter().filter_map(|(frame, offset)| frame.page.get(*offset));
    std::hint::black_box(first_bytes.fold(0, |all, byte| all ^ byte));
    true
}
