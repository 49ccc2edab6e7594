//! Which frames stay in memory.
//!
//! A new page waits in a short queue, on probation. It joins the main queue only if it is used again
//! there, or soon after it left. So a scan, or the leaves of random paths, cannot push out the top of
//! an ORAM. The main queue is a clock: each use buys one more lap, up to a few.

use std::collections::VecDeque;

use crate::page::Page;
use crate::store::TreeId;
use crate::tree::{Address, Frame, Slot};

/// A frame itself, its ticket, its ghost, and the allocator's share.
const FRAME_OVERHEAD: usize = 256;
const MAX_HEAT: u8 = 3;
const HEAT_TO_STAY: u8 = 2;
/// Uses within so many admissions of each other are one use: a sweep reads a page bit by bit.
const BURST: u32 = 32;

/// How a frame has been used. Time is counted in admissions, and never zero.
#[derive(Default)]
pub struct Standing {
    admitted: u32,
    used: u32,
    heat: u8,
    on_probation: bool,
}

/// A frame's place in a queue. It is stale if the frame at that address was admitted at another time.
#[derive(Clone, Copy)]
pub struct Ticket {
    pub tree: TreeId,
    pub at: Address,
    admitted: u32,
}

impl Ticket {
    pub fn is_for(&self, frame: &Frame) -> bool {
        self.admitted == frame.standing.admitted
    }
}

#[derive(Default)]
pub struct Cache {
    now: u32,
    frames: usize,
    bytes: usize,
    probation_bytes: usize,
    probation: VecDeque<Ticket>,
    main: VecDeque<Ticket>,
    /// Fingerprints of pages that lately failed probation. Each overwrites an older one.
    ghosts: Vec<u32>,
    /// Evicted pages, whose reuse saves a wipe and an allocation.
    spare: VecDeque<Page>,
    spare_bytes: usize,
    spare_limit: usize,
}

impl Cache {
    pub fn new(spare_limit: usize) -> Self {
        Self { spare_limit, ..Self::default() }
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub fn tickets(&self) -> usize {
        self.probation.len() + self.main.len()
    }

    /// What caching so many pages takes, at most, if their nodes are cached.
    pub fn cost_of(pages: usize, page_size: u64) -> usize {
        pages * (page_size as usize + FRAME_OVERHEAD)
    }

    /// How much of a cache of `limit` bytes is for pages on probation: enough for a few paths.
    pub fn probation_share(limit: usize) -> usize {
        (limit / 16).max((limit / 2).min(4 << 20))
    }

    /// A page with any contents.
    pub fn allocate(&mut self, len: usize) -> Page {
        let found = self.spare.iter().rposition(|page| page.len() == len);
        let spare = found.and_then(|at| self.spare.remove(at));
        spare.inspect(|_| self.spare_bytes -= len).unwrap_or_else(|| Page::zeroed(len))
    }

    pub fn admit(&mut self, tree: TreeId, at: Address, frame: &mut Frame) {
        self.now = self.now.checked_add(1).unwrap_or(1);
        let on_probation = at.level == 0 && !self.is_ghost(tree, at);
        frame.standing = Standing { admitted: self.now, used: 0, heat: 0, on_probation };
        self.count(frame);
        let queue = if on_probation { &mut self.probation } else { &mut self.main };
        queue.push_back(Ticket { tree, at, admitted: self.now });
    }

    #[inline]
    pub fn touch(&self, frame: &mut Frame) {
        let standing = &mut frame.standing;
        if standing.used == 0 {
            standing.used = self.now;
        } else if self.now.wrapping_sub(standing.used) > BURST {
            standing.used = self.now;
            standing.heat = MAX_HEAT.min(standing.heat + 1);
        }
    }

    /// Notes that a node saved a read. Nodes are small, so each such use counts for much.
    pub fn reward(frame: &mut Frame) {
        frame.standing.heat = MAX_HEAT;
    }

    /// The next frame to judge. After `spared` verdicts in a row that freed nothing, one queue may
    /// hold only frames that cannot go, and at last both.
    pub fn next(&mut self, limit: usize, spared: usize) -> Option<Ticket> {
        let laps = spared / self.tickets().max(1) / usize::from(MAX_HEAT + 1);
        let from_probation = match laps {
            0 => self.probation_bytes > Self::probation_share(limit),
            1..4 => spared.is_multiple_of(2),
            _ => return None,
        };
        let queues = (&mut self.probation, &mut self.main);
        let (first, second) = if from_probation { queues } else { (queues.1, queues.0) };
        first.pop_front().or_else(|| second.pop_front())
    }

    /// Whether the frame stays, in which case its ticket is queued again.
    pub fn spares(&mut self, ticket: Ticket, frame: &mut Frame) -> bool {
        let Standing { heat, on_probation, .. } = frame.standing;
        if on_probation && heat >= HEAT_TO_STAY && !frame.is_held() {
            frame.standing.on_probation = false;
            self.probation_bytes -= cost(frame);
            self.main.push_back(ticket);
        } else if on_probation && frame.is_held() {
            self.probation.push_back(ticket);
        } else if on_probation {
            self.add_ghost(ticket.tree, ticket.at);
            return false;
        } else if heat > 0 || frame.is_held() {
            frame.standing.heat = heat.saturating_sub(1);
            self.main.push_back(ticket);
        } else {
            return false;
        }
        true
    }

    /// Forgets a frame that has left its tree.
    pub fn remove(&mut self, frame: Box<Frame>) {
        let page = self.extract(frame);
        self.recycle(page);
    }

    /// As [`remove`](Self::remove), but gives the frame's page.
    pub fn extract(&mut self, frame: Box<Frame>) -> Page {
        self.discount(&frame);
        frame.page
    }

    pub fn recycle(&mut self, page: Page) {
        if !page.is_absent() {
            self.spare_bytes += page.len();
            self.spare.push_back(page);
        }
        while self.spare_bytes > self.spare_limit {
            self.spare_bytes -= self.spare.pop_front().map_or(0, |page| page.len());
        }
    }

    /// Extends a cached page with zeros.
    pub fn enlarge(&mut self, frame: &mut Frame, len: usize) {
        let mut larger = Page::zeroed(len);
        larger[..frame.page.len()].copy_from_slice(&frame.page);
        self.discount(frame);
        frame.page = larger;
        self.count(frame);
    }

    /// Drops stale tickets once they are many: a cache that never fills would not.
    pub fn purge(&mut self, mut is_valid: impl FnMut(&Ticket) -> bool) {
        if self.tickets() > 2 * self.frames + 64 {
            self.probation.retain(&mut is_valid);
            self.main.retain(is_valid);
        }
    }

    fn count(&mut self, frame: &Frame) {
        self.frames += 1;
        self.bytes += cost(frame);
        self.probation_bytes += if frame.standing.on_probation { cost(frame) } else { 0 };
    }

    fn discount(&mut self, frame: &Frame) {
        self.frames -= 1;
        self.bytes -= cost(frame);
        self.probation_bytes -= if frame.standing.on_probation { cost(frame) } else { 0 };
    }

    fn add_ghost(&mut self, tree: TreeId, at: Address) {
        if self.ghosts.len() <= self.frames / 4 {
            self.ghosts = vec![0; self.frames / 2 + 1];
        }
        let (place, fingerprint) = self.ghost(tree, at);
        self.ghosts[place] = fingerprint;
    }

    fn is_ghost(&self, tree: TreeId, at: Address) -> bool {
        let (place, fingerprint) = self.ghost(tree, at);
        self.ghosts.get(place) == Some(&fingerprint)
    }

    /// A fixed hash, so that the same accesses always give the same trace.
    fn ghost(&self, tree: TreeId, at: Address) -> (usize, u32) {
        let mix = |word: u64| (word ^ word >> 32).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let hash = mix(mix(at.index ^ u64::from(tree.0) << 40));
        ((((hash >> 32) * self.ghosts.len() as u64) >> 32) as usize, hash as u32 | 1)
    }
}

fn cost(frame: &Frame) -> usize {
    FRAME_OVERHEAD + frame.page.len() + frame.children.len() * size_of::<Slot>()
}
