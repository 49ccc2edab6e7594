//! Which parts of the log are in use, and which are worth cleaning.

use crate::link::Link;

pub const SEGMENT: u64 = 1 << 20;

/// Whether a record belongs in commits.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Lifetime {
    Lasting,
    Scratch,
}

#[derive(Clone, Copy, Default)]
struct Segment {
    lasting: u32,
    scratch: u32,
    /// The last commit needs it, so it may not be overwritten even if nothing else does.
    pinned: bool,
    /// How many snapshots need it.
    holds: u32,
    /// The cleaner is emptying it.
    condemned: bool,
}

impl Segment {
    fn live(&self) -> u64 {
        u64::from(self.lasting) + u64::from(self.scratch)
    }

    fn is_free(&self) -> bool {
        self.live() == 0 && !self.pinned && self.holds == 0
    }

    fn count(&mut self, lifetime: Lifetime) -> &mut u32 {
        match lifetime {
            Lifetime::Lasting => &mut self.lasting,
            Lifetime::Scratch => &mut self.scratch,
        }
    }
}

/// The segments that a snapshot needs.
pub struct Hold(Vec<usize>);

/// The live bytes of each segment.
#[derive(Default)]
pub struct Segments {
    all: Vec<Segment>,
    /// No segment before this one is free.
    search_from: usize,
    /// How many segments were claimed since the cleaner last looked.
    claims: usize,
}

impl Segments {
    /// The state after a commit with these counts, which are stored at `table`.
    pub fn restore(counts: impl Iterator<Item = u32>, table: &[Link]) -> Self {
        let all = counts.map(|lasting| Segment { lasting, ..Segment::default() }).collect();
        let mut segments = Self { all, ..Self::default() };
        segments.committed(table);
        segments
    }

    /// The lasting bytes of each segment, up to the last that has any.
    pub fn counts(&self) -> Vec<u32> {
        let used = self.all.iter().rposition(|segment| segment.lasting > 0).map_or(0, |at| at + 1);
        self.all[..used].iter().map(|segment| segment.lasting).collect()
    }

    pub fn lasting_bytes(&self) -> u64 {
        self.all.iter().map(|segment| u64::from(segment.lasting)).sum()
    }

    pub fn add(&mut self, link: Link, lifetime: Lifetime) {
        *self.at(link.offset()).count(lifetime) += link.len() as u32;
    }

    pub fn release(&mut self, link: Link, lifetime: Lifetime) {
        let segment = self.at(link.offset());
        *segment.count(lifetime) -= link.len() as u32;
        if segment.is_free() {
            self.search_from = self.search_from.min(index(link.offset()));
        }
    }

    pub fn pin(&mut self, link: Link) {
        self.at(link.offset()).pinned = true;
    }

    /// Keeps the first `len` bytes of the log as they are until the next commit, and condemns them.
    pub fn leave_behind(&mut self, len: u64) {
        let count = self.all.len().max(len.div_ceil(SEGMENT) as usize);
        self.all.resize(count, Segment::default());
        self.all.iter_mut().for_each(|segment| (segment.pinned, segment.condemned) = (true, true));
    }

    /// Keeps what the last commit needs, until it is let go.
    pub fn hold(&mut self) -> Hold {
        let held: Vec<_> = (0..self.all.len()).filter(|at| self.all[*at].pinned).collect();
        held.iter().for_each(|at| self.all[*at].holds += 1);
        Hold(held)
    }

    pub fn let_go(&mut self, Hold(held): &Hold) {
        held.iter().for_each(|at| self.all[*at].holds -= 1);
        self.search_from = 0;
    }

    pub fn is_held(&self) -> bool {
        self.all.iter().any(|segment| segment.holds > 0)
    }

    /// Whether no commit and no snapshot needs the segment, and the cleaner is not emptying it.
    pub fn may_overwrite(&self, offset: u64) -> bool {
        let is_open =
            |segment: &Segment| !segment.pinned && segment.holds == 0 && !segment.condemned;
        self.all.get(index(offset)).is_some_and(is_open)
    }

    pub fn is_free(&self, offset: u64) -> bool {
        self.all.get(index(offset)).is_none_or(Segment::is_free)
    }

    /// The start of the first free segment, which the caller must put a record in.
    pub fn claim(&mut self) -> u64 {
        let free = self.all.iter().skip(self.search_from).position(Segment::is_free);
        self.claims += 1;
        self.search_from = free.map_or(self.all.len(), |at| self.search_from + at);
        let start = self.search_from as u64 * SEGMENT;
        *self.at(start) = Segment::default();
        start
    }

    /// Frees what only the commit before needed.
    pub fn committed(&mut self, table: &[Link]) {
        self.all.iter_mut().for_each(|segment| segment.pinned = segment.lasting > 0);
        table.iter().for_each(|link| self.pin(*link));
        self.search_from = 0;
    }

    /// The end of the last segment that is not free.
    pub fn end(&self) -> u64 {
        let last = self.all.iter().rposition(|segment| !segment.is_free());
        last.map_or(0, |last| (last as u64 + 1) * SEGMENT)
    }

    /// The end of the last segment that the last commit needs.
    pub fn pinned_end(&self) -> u64 {
        let last = self.all.iter().rposition(|segment| segment.pinned);
        last.map_or(0, |last| (last as u64 + 1) * SEGMENT)
    }

    pub fn cut(&mut self, end: u64) {
        self.all.truncate(index(end));
        self.search_from = self.search_from.min(self.all.len());
    }

    #[inline]
    pub fn is_due_for_cleaning(&self) -> bool {
        self.claims > self.all.len() / 128
    }

    pub fn is_condemned(&self, offset: u64) -> bool {
        self.all.get(index(offset)).is_some_and(|segment| segment.condemned)
    }

    /// Picks segments to empty, and says whether there are any. Between commits there is nothing to
    /// gain from a pinned one.
    pub fn condemn(&mut self, committing: bool) -> bool {
        self.claims = 0;
        self.all.iter_mut().for_each(|segment| segment.condemned = false);
        let live: u64 = self.all.iter().map(Segment::live).sum();
        // A round reads every node, so it must win back a fair share of the store.
        self.condemn_sparse(committing, 2 * SEGMENT + live / 16)
            | (committing && self.condemn_tail(live))
    }

    fn condemn_sparse(&mut self, committing: bool, slack: u64) -> bool {
        let eligible = |segment: &&mut Segment| {
            segment.live() > 0 && segment.holds == 0 && (committing || !segment.pinned)
        };
        let mut candidates: Vec<&mut Segment> = self.all.iter_mut().filter(eligible).collect();
        let live: u64 = candidates.iter().map(|segment| segment.live()).sum();
        let mut occupied = candidates.len() as u64 * SEGMENT;
        let enough = live + live * 3 / 4;
        if occupied <= enough + slack {
            return false;
        }
        candidates.sort_by_key(|segment| segment.live());
        for segment in candidates {
            if occupied + slack / 2 <= enough || segment.live() > SEGMENT * 2 / 3 {
                break;
            }
            segment.condemned = true;
            occupied -= SEGMENT - segment.live();
        }
        true
    }

    /// Lets a file that is mostly free shrink, if its front has room for its tail.
    fn condemn_tail(&mut self, live: u64) -> bool {
        let last = self.all.iter().rposition(|segment| segment.live() > 0).unwrap_or(0);
        if last <= index(3 * live) + 8 || self.is_held() {
            return false;
        }
        let (front, tail) = self.all.split_at_mut(index(2 * live) + 4);
        let room = front.iter().filter(|segment| segment.is_free()).count() as u64 * SEGMENT;
        let fits = tail.iter().map(Segment::live).sum::<u64>() * 4 / 3 < room;
        tail.iter_mut().for_each(|segment| segment.condemned |= fits);
        fits
    }

    /// Picks the segments that lie beyond where a compact store would end.
    pub fn condemn_outliers(&mut self) -> bool {
        let used = self.all.iter().filter(|segment| !segment.is_free()).count();
        let end = used + used / 16 + 1;
        self.all.iter_mut().zip(0..).for_each(|(segment, at)| segment.condemned = at >= end);
        self.all.iter().any(|segment| segment.condemned && !segment.is_free())
    }

    fn at(&mut self, offset: u64) -> &mut Segment {
        let index = index(offset);
        if index >= self.all.len() {
            self.all.resize(index + 1, Segment::default());
        }
        &mut self.all[index]
    }
}

fn index(offset: u64) -> usize {
    (offset / SEGMENT) as usize
}
