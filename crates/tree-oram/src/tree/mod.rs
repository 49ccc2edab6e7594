//! A tree of buckets and its stash: all of a tree ORAM but the knowledge of where each block is.

mod load;
mod moves;
mod refill;
mod stored;

use oubliette_primitives::path::{self, Label, MAX_LEVELS, Stash};
use oubliette_primitives::{Byte, Choice, Error, Memory, Result, Secret, Space};

use crate::eviction::Method;
use crate::shape::Shape;
pub(crate) use load::{Cargo, NOWHERE};
pub(crate) use moves::{Moves, Slots};
use refill::Refill;
use stored::Saved;

/// The levels of up to about this many bytes stay in the processor's caches by themselves.
const CACHED_BYTES: usize = 128 << 10;

pub(crate) struct Tree<S: Space> {
    space: S,
    shape: Shape,
    buckets: S::Memory,
    stash: Stash,
    /// Path ORAM's room for sorting. Circuit ORAM needs none.
    refill: Option<Refill>,
    /// The first of the two leaves towards which Circuit ORAM evicts next.
    schedule: u32,
    failure: Option<Error>,
    saved: Saved<S>,
}

/// What one visit to the tree is for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Visit {
    /// A block comes into the hand, and one may then be [held](Tree::hold).
    Access,
    /// A block comes into the hand, for good.
    Take,
    /// The hand is cleared, so that a block may be held.
    Put,
}

impl<S: Space> Tree<S> {
    pub fn new(space: &S, shape: Shape) -> Result<Self> {
        Self::over(space, shape, || space.create(shape.bytes(), shape.page_bytes()))
    }

    fn over(space: &S, shape: Shape, buckets: impl FnOnce() -> Result<S::Memory>) -> Result<Self> {
        let sorts = shape.rules.method == Method::Path && shape.levels > 0;
        Ok(Self {
            space: space.clone(),
            shape,
            stash: Stash::new(shape.stash_slots, shape.block_size)?,
            refill: sorts.then(|| Refill::new(shape)).transpose()?,
            schedule: 0,
            failure: None,
            saved: Saved::default(),
            // Last, so that no other failure leaves a lasting memory behind.
            buckets: buckets()?,
        })
    }

    pub fn space(&self) -> &S {
        &self.space
    }

    pub fn shape(&self) -> &Shape {
        &self.shape
    }

    /// Refuses if an earlier failure has left the tree in doubt.
    #[inline]
    pub fn check(&self) -> Result<()> {
        self.failure.clone().map_or(Ok(()), Err)
    }

    /// Puts away the block that was held, and brings the one labelled `wanted`, or zeros, into the
    /// hand. If the label is not live, the path to the fresh, uniform `decoy` is shown instead.
    pub fn visit(&mut self, visit: Visit, wanted: Label, decoy: Secret<u32>) -> Result<()> {
        let leaf = self.begin_visit(wanted, decoy)?;
        let outcome = match (self.shape.rules.method, visit) {
            _ if self.shape.levels == 0 => self.sweep(wanted, None),
            (Method::Path, _) => self.search_and_refill(wanted, leaf),
            (Method::Circuit, Visit::Access) => self.evict_and_search(wanted, leaf),
            (Method::Circuit, Visit::Take) => self.only_search(wanted, leaf),
            (Method::Circuit, Visit::Put) => self.only_evict(),
        };
        outcome.inspect_err(|error| self.fail(error))
    }

    /// Makes every later call give `error`.
    pub fn fail(&mut self, error: &Error) {
        self.failure = Some(error.clone());
    }

    /// Whether [`deepen`](Self::deepen) applies.
    pub fn can_deepen(&self) -> bool {
        self.shape.rules.method == Method::Circuit && self.shape.levels > 0
    }

    /// Adds empty levels, to make a tree of the larger `shape`. A label has more random bits than
    /// any tree has levels, and those that no path has shown yet now pick its new buckets.
    pub fn deepen(&mut self, shape: Shape) -> Result<()> {
        self.check()?;
        self.buckets.resize(shape.bytes())?;
        (self.shape, self.saved.current) = (shape, false);
        Ok(())
    }

    /// The block that the last visit found.
    #[inline]
    pub fn hand(&mut self) -> &mut [Byte] {
        &mut self.stash.hand()[..self.shape.block_size]
    }

    /// Keeps the hand under `label`, if that is live. The last visit must not be a `Take`.
    #[inline]
    pub fn hold(&mut self, label: Label) {
        self.stash.held = label;
    }

    /// The blocks in the stash and the hand.
    pub fn stash_demand(&self) -> Secret<u32> {
        self.stash.blocks_held()
    }

    /// Frees the buckets and the saved record.
    pub fn free(self) -> Result<()> {
        self.saved.free(&self.space)?;
        self.space.free(self.buckets)
    }

    /// The leaf whose path a visit shows.
    #[inline]
    fn begin_visit(&mut self, wanted: Label, decoy: Secret<u32>) -> Result<u32> {
        self.check()?;
        self.saved.current = false;
        let leaf = wanted.leaf().is_live().select(wanted.leaf().0, decoy);
        if self.shape.levels > 0 {
            self.space.witness(wanted.id(), leaf);
        }
        Ok((leaf & self.shape.leaf_mask()).declassify("uniformly random, and shown only once"))
    }

    fn evict_and_search(&mut self, wanted: Label, leaf: u32) -> Result<()> {
        let mut room = [[0; MAX_LEVELS]; 3];
        let paths = self.shape.paths([leaf, self.schedule, self.schedule + 1], &mut room);
        self.prefetch(paths)?;
        // Evictions keep the block on its path, and give that path time to arrive.
        let (path, scheduled) = paths.split_at(self.shape.levels);
        self.sweep_and_evict(wanted, scheduled)?;
        self.search(wanted, path)
    }

    fn only_search(&mut self, wanted: Label, leaf: u32) -> Result<()> {
        let mut room = [[0; MAX_LEVELS]];
        let path = self.shape.paths([leaf], &mut room);
        self.prefetch(path)?;
        self.sweep(wanted, None)?;
        self.search(wanted, path)
    }

    fn only_evict(&mut self) -> Result<()> {
        let mut room = [[0; MAX_LEVELS]; 2];
        let scheduled = self.shape.paths([self.schedule, self.schedule + 1], &mut room);
        self.prefetch(scheduled)?;
        self.sweep_and_evict(Label::default(), scheduled)
    }

    fn search_and_refill(&mut self, wanted: Label, leaf: u32) -> Result<()> {
        let mut room = [[0; MAX_LEVELS]];
        let path = self.shape.paths([leaf], &mut room);
        self.prefetch(path)?;
        self.sweep(wanted, None)?;
        self.buckets.lend(path, self.shape.bucket_bytes, |path| {
            self.stash.search(path, wanted);
            self.refill.as_mut().map_or(Ok(()), |refill| refill.run(&mut self.stash, path, leaf))
        })?
    }

    fn sweep_and_evict(&mut self, wanted: Label, scheduled: &[u64]) -> Result<()> {
        self.sweep(wanted, Some((self.schedule, self.shape.levels)))?;
        for (leaf, path) in (self.schedule..).zip(scheduled.chunks(self.shape.levels)) {
            self.buckets
                .lend(path, self.shape.bucket_bytes, |path| self.stash.evict(path, leaf))?;
        }
        self.schedule = (self.schedule + 2) & self.shape.leaf_mask();
        Ok(())
    }

    fn sweep(&mut self, wanted: Label, evictions: Option<(u32, usize)>) -> Result<()> {
        check_overflow(self.stash.sweep(wanted, evictions))
    }

    fn search(&mut self, wanted: Label, path: &[u64]) -> Result<()> {
        self.buckets.lend(path, self.shape.bucket_bytes, |path| self.stash.search(path, wanted))
    }

    fn prefetch(&mut self, paths: &[u64]) -> Result<()> {
        let Shape { levels, bucket_bytes, block_size, .. } = self.shape;
        let Some(all) = self.buckets.contiguous() else {
            return self.buckets.prefetch(paths, bucket_bytes);
        };
        let cached =
            (CACHED_BYTES.ilog2().saturating_sub(bucket_bytes.ilog2() + 1) as usize).min(levels);
        for starts in paths.chunks(levels) {
            path::prefetch(all, &starts[cached..], bucket_bytes, block_size);
        }
        Ok(())
    }
}

#[inline]
pub(crate) fn check_overflow(overflowed: Choice) -> Result<()> {
    if overflowed.declassify("whether a request failed") { Err(Error::Overflow) } else { Ok(()) }
}
