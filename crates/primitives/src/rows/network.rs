//! Runs a network over rows that need not fit in trusted memory, a tile at a time.
//!
//! One pass over memory runs all the layers that join near rows, on tiles of neighbours. Another
//! runs many of the far layers at once, on tiles that are gathered from evenly spaced runs.

use core::ops::Range;

use super::pass::Order;
use super::threads::Threads;
use super::tile::{Layers, Lead, NEAR_LAYERS, Part, TAG, Tile, Transfer, depth};
use crate::{Buffer, Byte, Error, Memory, Result};

/// How many new tags are written at a time.
pub(super) const BATCH: usize = 256;
/// The most bytes that one read or write moves.
const STAGE_BYTES: usize = 256 << 10;
/// The budget that each run of a tile must have behind it. A short run shares its pages, and those
/// of its tags, with the next tiles: they must stay in the memory's cache until then.
const BUDGET_PER_RUN: usize = 16 << 10;
/// The fewest rows in a tile: two runs of two groups.
const MIN_TILE: usize = 2 << NEAR_LAYERS;
/// The most rows in a tile, so that a slot fits half a lane.
const MAX_TILE: usize = 1 << 30;

/// A [`Memory`] behind a pointer, so that the networks are compiled once.
pub(super) trait AnyMemory {
    fn read(&mut self, start: u64, into: &mut [Byte]) -> Result<()>;
    fn write(&mut self, start: u64, from: &[Byte]) -> Result<()>;
    fn contiguous(&mut self) -> Option<&mut [Byte]>;
}

impl<M: Memory> AnyMemory for M {
    fn read(&mut self, start: u64, into: &mut [Byte]) -> Result<()> {
        Memory::read(self, start, into)
    }

    fn write(&mut self, start: u64, from: &[Byte]) -> Result<()> {
        Memory::write(self, start, from)
    }

    fn contiguous(&mut self) -> Option<&mut [Byte]> {
        Memory::contiguous(self)
    }
}

/// How a job divides its share of trusted memory.
#[derive(Clone, Copy)]
pub(super) struct Plan {
    lead: Lead,
    width: usize,
    /// The rows in a tile: all of them, or else a power of two.
    pub tile: usize,
    /// The rows in one read or write: whole groups.
    stage: usize,
    /// The most far layers in one pass.
    spread: u32,
}

impl Plan {
    pub fn new(lead: Lead, width: usize, len: u64, budget: usize) -> Self {
        let stage = (STAGE_BYTES.min(budget / 8) / width.max(TAG) / 4 * 4).max(4);
        // Rows that fit in one tile have their tags in trusted memory too.
        let tag = if matches!(lead, Lead::Tag) { TAG } else { 0 };
        let packed = lead.words(width).saturating_mul(8).saturating_add(tag);
        let fit = ((budget - budget / 4) / packed / 8 * 8).clamp(MIN_TILE, MAX_TILE);
        let tile = if len <= fit as u64 { len as usize } else { 1 << fit.ilog2() };
        let most = depth(tile as u64).saturating_sub(NEAR_LAYERS).max(1);
        let spread = (budget / BUDGET_PER_RUN).max(2).ilog2().min(most);
        Self { lead, width, tile, stage, spread }
    }
}

/// The row from which a network counts its places.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Counting {
    FromFirst,
    FromLast,
}

/// The rows that a network covers.
#[derive(Clone, Copy)]
pub(super) struct Span {
    pub first: u64,
    pub len: u64,
    pub counting: Counting,
}

impl Span {
    pub fn forwards(rows: Range<u64>) -> Self {
        Self { first: rows.start, len: rows.end - rows.start, counting: Counting::FromFirst }
    }
}

pub(super) struct Network<'a> {
    plan: Plan,
    rows: &'a mut dyn AnyMemory,
    threads: Threads<'a>,
    tile: Buffer,
    stage: Buffer,
}

/// The tags of all rows, if they have any, in the order of the rows.
type Tags<'a, 'b> = Option<&'a mut (dyn AnyMemory + 'b)>;

impl<'a> Network<'a> {
    pub fn new(plan: Plan, rows: &'a mut dyn AnyMemory, threads: Threads<'a>) -> Result<Self> {
        let size = Tile::size(plan.lead, plan.width, plan.tile).ok_or(Error::OutOfMemory)?;
        Ok(Self { plan, rows, threads, tile: Buffer::zeroed(size)?, stage: Buffer::default() })
    }

    /// The bitonic sort. It goes depth first, so that a part which fits the cache of the memory
    /// is finished there.
    pub fn sort(&mut self, rows: Range<u64>) -> Result<()> {
        let span = Span::forwards(rows.clone());
        if span.len <= self.plan.tile as u64 {
            let threads = self.threads;
            return self.each_tile(span, |tile| tile.sort(threads));
        }
        halves(rows.clone()).into_iter().try_for_each(|half| self.sort(half))?;
        self.merge(rows)
    }

    /// The last stage of the sort, for more than eight rows whose [`halves`] are each in order.
    pub fn merge(&mut self, rows: Range<u64>) -> Result<()> {
        let span = Span::forwards(rows);
        self.run(span, None, depth(span.len), Order::Mirrored)
    }

    /// Sends each tagged row to its place. The tags are spent.
    pub fn route(&mut self, span: Span, tags: &mut dyn AnyMemory, order: Order) -> Result<()> {
        self.run(span, Some(tags), depth(span.len), order)
    }

    /// Lets `work` rearrange each tile of neighbours.
    pub fn each_tile(&mut self, span: Span, mut work: impl FnMut(&mut Tile)) -> Result<()> {
        self.pass(span, None, false, self.near()..self.near(), false, &mut work)
    }

    /// How many layers stay within a tile of neighbours.
    fn near(&self) -> u32 {
        depth(self.plan.tile as u64)
    }

    /// Runs the layers below `end`, in as few passes as the plan allows.
    fn run(&mut self, span: Span, mut tags: Tags, end: u32, order: Order) -> Result<()> {
        let near = self.near();
        let far = end.saturating_sub(near);
        let far_passes = far.div_ceil(self.plan.spread);
        let boundary = |pass: u32| near + (far * pass).checked_div(far_passes).unwrap_or(0);
        for step in 0..=far_passes {
            let pass = if order == Order::Widening { step } else { far_passes - step };
            let order = if order == Order::Mirrored && step > 0 { Order::Narrowing } else { order };
            let spread = boundary(pass.saturating_sub(1))..boundary(pass);
            let first = if pass == 0 { 0 } else { near - spread.len() as u32 };
            let layers = Layers::new(first..near, order).shifted(spread.end - near);
            let threads = self.threads;
            let mut work = |tile: &mut Tile| tile.run(0..tile.len(), layers, threads);
            let (keep_tags, mirror) = (step < far_passes, order == Order::Mirrored);
            self.pass(span, tags.as_deref_mut(), keep_tags, spread, mirror, &mut work)?;
        }
        Ok(())
    }

    /// Shows `work` each tile of runs whose places differ only in the bits `spread`.
    fn pass(
        &mut self,
        span: Span,
        mut tags: Tags,
        keep_tags: bool,
        spread: Range<u32>,
        mirror: bool,
        work: &mut dyn FnMut(&mut Tile),
    ) -> Result<()> {
        let count = 1_u64 << spread.len();
        let (run, gap) = ((1 << self.near()) / count, 1_u64 << spread.start);
        for corner in (0..span.len.div_ceil(gap * count)).map(|block| block * gap * count) {
            for column in (0..gap / run).map(|column| column * run) {
                let runs = (0..count).map(|i| {
                    let column = if mirror && 2 * i >= count { gap - run - column } else { column };
                    let start = corner + i * gap + column;
                    ((i * run) as usize, start..span.len.min(start + run))
                });
                let runs = runs.take_while(|(_, places)| !places.is_empty());
                let len: u64 = runs.clone().map(|(_, places)| places.end - places.start).sum();
                if count > 1 && len <= run {
                    continue;
                }
                let Self { plan, rows, threads, tile, stage } = self;
                let mut tile = Tile::new(tile, plan.lead, plan.width, len as usize);
                let mut mover = Mover { plan, span, rows: *rows, threads: *threads, stage };
                tile.fill_up();
                for run in runs.clone() {
                    mover.transfer(Transfer::In, &mut tile, tags.as_deref_mut(), run)?;
                }
                work(&mut tile);
                for run in runs {
                    let tags = tags.as_deref_mut().filter(|_| keep_tags);
                    mover.transfer(Transfer::Out, &mut tile, tags, run)?;
                }
            }
        }
        Ok(())
    }
}

/// Moves the rows of a span between their memory and a tile.
struct Mover<'a> {
    plan: &'a Plan,
    span: Span,
    rows: &'a mut dyn AnyMemory,
    threads: Threads<'a>,
    stage: &'a mut Buffer,
}

impl Mover<'_> {
    /// Moves the rows at `places` from or to the slots from `slot` on.
    fn transfer(
        &mut self,
        way: Transfer,
        tile: &mut Tile,
        mut tags: Tags,
        (slot, places): (usize, Range<u64>),
    ) -> Result<()> {
        let Self { plan, span, rows, threads, stage } = self;
        let backwards = span.counting == Counting::FromLast;
        let is_plain = rows.contiguous().is_some()
            && tags.as_deref_mut().is_none_or(|tags| tags.contiguous().is_some());
        let step = if is_plain { plan.tile } else { plan.stage };
        for start in places.clone().step_by(step) {
            let end = places.end.min(start + step as u64);
            let first = span.first + if backwards { span.len - end } else { start };
            let (slot, count) = (slot + (start - places.start) as usize, (end - start) as usize);
            window(*rows, stage, way, first, count, plan.width, |bytes| {
                tile.copy(way, Part::Rows, slot, bytes, backwards, *threads);
            })?;
            let Some(tags) = tags.as_deref_mut() else { continue };
            window(tags, stage, way, first, count, TAG, |bytes| {
                tile.copy(way, Part::Tags, slot, bytes, backwards, *threads);
            })?;
        }
        Ok(())
    }
}

/// Cuts two or more rows where the widest layer of their network does.
pub(super) fn halves(rows: Range<u64>) -> [Range<u64>; 2] {
    let middle = rows.start + (1 << (depth(rows.end - rows.start) - 1));
    [rows.start..middle, middle..rows.end]
}

/// Lets `work` read or overwrite `count` items of `size` bytes: in place, or else in `stage`.
fn window(
    memory: &mut dyn AnyMemory,
    stage: &mut Buffer,
    way: Transfer,
    first: u64,
    count: usize,
    size: usize,
    work: impl FnOnce(&mut [Byte]),
) -> Result<()> {
    let (start, len) = (first * size as u64, count * size);
    if let Some(all) = memory.contiguous() {
        work(&mut all[start as usize..][..len]);
        return Ok(());
    }
    if stage.len() < len {
        *stage = Buffer::default();
        *stage = Buffer::zeroed(len)?;
    }
    let bytes = &mut stage[..len];
    if way == Transfer::In {
        memory.read(start, bytes)?;
    }
    work(bytes);
    if way == Transfer::Out { memory.write(start, bytes) } else { Ok(()) }
}
