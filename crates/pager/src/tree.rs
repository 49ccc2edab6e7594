//! One memory: a radix tree of links, with pages as leaves. Each link has its record's tag, which
//! makes it a Merkle tree. The cached part hangs from the root, so a cached frame's parent is always
//! cached, and a dirty frame's parent is always dirty.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use oubliette_primitives::{Error, Result};

use crate::cache::Standing;
use crate::link::{Fields, Link};
use crate::log::{Change, Log};
use crate::page::Page;
use crate::segments::Lifetime;

const DIGIT_BITS: u32 = 6;
const FAN_OUT: usize = 1 << DIGIT_BITS;
pub const NODE_LEN: usize = FAN_OUT * Link::LEN;
const MAX_LEN: u64 = 1 << 60;

const SWEEP_PAGE: usize = 32 << 10;
const SMALL_PAGE: usize = 4 << 10;
/// Holds four of the largest blocks with their metadata, and fits a segment three times.
pub const MAX_PAGE: usize = 272 << 10;

/// What a commit keeps of a memory.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Descriptor {
    pub len: u64,
    pub page_size: u32,
    pub height: u32,
    pub root: Link,
}

impl Descriptor {
    pub const LEN: usize = 16 + Link::LEN;

    /// A memory of zeros, in which no aligned run of `unit` bytes crosses a page.
    pub fn new(len: u64, unit: usize) -> Result<Self> {
        let page_size = match unit {
            1..=MAX_PAGE => unit * (SMALL_PAGE / unit).max(1),
            _ => SWEEP_PAGE,
        } as u32;
        Ok(Self {
            len,
            page_size,
            height: height_for(len, page_size.into())?,
            root: Link::default(),
        })
    }

    pub fn encode(&self, out: &mut Vec<u8>) {
        out.extend(self.len.to_le_bytes());
        out.extend(self.page_size.to_le_bytes());
        out.extend(self.height.to_le_bytes());
        self.root.encode(out);
    }

    pub fn decode(fields: &mut Fields) -> Self {
        let (len, page_size, height) = (fields.u64(), fields.u32(), fields.u32());
        Self { len, page_size, height, root: Link::decode(fields) }
    }
}

/// The fewest levels of nodes that reach `len` bytes.
pub fn height_for(len: u64, page_size: u64) -> Result<u32> {
    if len > MAX_LEN {
        return Err(Error::Invalid("a memory holds at most 2^60 bytes"));
    }
    let last = len.saturating_sub(1) / page_size;
    Ok((u64::BITS - last.leading_zeros()).div_ceil(DIGIT_BITS))
}

/// A page, at level 0, or a node, by its place among those of its level.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Address {
    pub level: u32,
    pub index: u64,
}

impl Address {
    /// The page itself, or its ancestor at `level`.
    #[inline]
    pub fn above(page: u64, level: u32) -> Self {
        Self { level, index: page >> (DIGIT_BITS * level) }
    }

    pub fn parent(self) -> Self {
        Self { level: self.level + 1, index: self.index >> DIGIT_BITS }
    }

    pub fn child(self, digit: usize) -> Self {
        Self { level: self.level - 1, index: self.index << DIGIT_BITS | digit as u64 }
    }

    /// Its place among its siblings.
    #[inline]
    pub fn digit(self) -> usize {
        self.index as usize % FAN_OUT
    }
}

/// A page or node as it was last written, and as it is now if it is cached.
#[derive(Default)]
pub struct Slot {
    pub link: Link,
    pub frame: Option<Box<Frame>>,
}

/// A cached page, which has no children, or a cached node, which has no page.
#[derive(Default)]
pub struct Frame {
    pub page: Page,
    pub children: Box<[Slot]>,
    pub dirty: bool,
    pub standing: Standing,
}

impl Frame {
    /// The node with the given contents. Missing links are holes.
    pub fn node(plain: &[u8]) -> Box<Self> {
        let mut fields = Fields(plain);
        let slots = (0..FAN_OUT).map(|_| Slot { link: Link::decode(&mut fields), frame: None });
        Box::new(Self { children: slots.collect(), ..Self::default() })
    }

    pub fn leaf(page: Page) -> Box<Self> {
        Box::new(Self { page, ..Self::default() })
    }

    /// Whether it is a page on loan, or a node that something cached hangs from.
    pub fn is_held(&self) -> bool {
        if self.children.is_empty() {
            self.page.is_absent()
        } else {
            self.children.iter().any(|child| child.frame.is_some())
        }
    }

    /// Writes a node, without the holes at its end.
    pub fn write_node(&self, link: &mut Link, lifetime: Lifetime, log: &mut Log) -> Result<()> {
        let used = self.children.iter().rposition(|child| !child.link.is_hole());
        let mut plain = Vec::with_capacity(NODE_LEN);
        for child in &self.children[..used.map_or(0, |last| last + 1)] {
            child.link.encode(&mut plain);
        }
        log.replace(link, &plain, lifetime)
    }
}

/// What is needed to turn a tree's pages into records and back.
#[derive(Clone, Copy)]
pub struct Shape {
    pub len: u64,
    pub page_size: u64,
    pub lifetime: Lifetime,
}

impl Shape {
    pub fn is_for_sweeps(&self) -> bool {
        self.page_size == SWEEP_PAGE as u64
    }

    pub fn pages(&self) -> u64 {
        self.len.div_ceil(self.page_size)
    }

    /// The page of a byte, and its offset there.
    #[inline]
    pub fn locate(&self, position: u64) -> (u64, usize) {
        (position / self.page_size, (position % self.page_size) as usize)
    }

    /// How much of a page lies within the memory.
    #[inline]
    pub fn used(&self, page: u64) -> usize {
        (self.len - page * self.page_size).min(self.page_size) as usize
    }

    /// The size of a page in the cache: a short one has room to grow.
    pub fn room(&self, page: u64) -> usize {
        self.used(page).next_power_of_two().min(self.page_size as usize)
    }
}

impl Slot {
    /// Visits the children, if there are any, without caching them.
    pub fn with_children(
        &mut self,
        level: u32,
        log: &mut Log,
        visit: impl FnOnce(&mut [Slot], &mut Log) -> Result<()>,
    ) -> Result<()> {
        match &mut self.frame {
            _ if level == 0 => Ok(()),
            Some(frame) => visit(&mut frame.children, log),
            None if self.link.is_hole() => Ok(()),
            None => visit(&mut Frame::node(&log.read(self.link)?).children, log),
        }
    }

    /// Writes whatever is dirty here and below.
    pub fn flush(&mut self, at: Address, shape: Shape, log: &mut Log) -> Result<()> {
        let Some(frame) = self.frame.as_mut().filter(|frame| frame.dirty) else { return Ok(()) };
        frame.dirty = false;
        if at.level == 0 {
            let plain = &frame.page[..shape.used(at.index)];
            return log.replace(&mut self.link, plain, shape.lifetime);
        }
        let mut changes = Vec::new();
        for (digit, child) in frame.children.iter_mut().enumerate() {
            if at.level > 1 {
                child.flush(at.child(digit), shape, log)?;
            } else if let Some(leaf) = child.frame.as_mut().filter(|leaf| leaf.dirty) {
                leaf.dirty = false;
                let plain = &leaf.page[..shape.used(at.child(digit).index)];
                changes.push(Change { link: &mut child.link, plain, lifetime: shape.lifetime });
            }
        }
        log.replace_all(&mut changes)?;
        frame.write_node(&mut self.link, shape.lifetime, log)
    }
}

pub struct Tree {
    pub shape: Shape,
    pub height: u32,
    pub root: Slot,
    /// The length, for handles to read without the lock. It also tells this tree from a later one
    /// in its place.
    pub shared_len: Arc<AtomicU64>,
    /// Whether its pages hold secrets, as all but the pager's own do.
    pub secret: bool,
    pub lent: bool,
    /// The page that a sweep would miss next.
    pub sweep_next: Option<u64>,
    /// No sweep has yet gone past this page.
    pub swept: u64,
}

impl Tree {
    pub fn new(descriptor: Descriptor, lifetime: Lifetime, secret: bool) -> Self {
        let Descriptor { len, page_size, height, root } = descriptor;
        Self {
            shape: Shape { len, page_size: page_size.into(), lifetime },
            height,
            root: Slot { link: root, frame: None },
            shared_len: Arc::new(len.into()),
            secret,
            lent: false,
            sweep_next: None,
            swept: 0,
        }
    }

    pub fn set_len(&mut self, len: u64) {
        self.shape.len = len;
        self.shared_len.store(len, Relaxed);
    }

    /// Writes whatever is dirty, and describes the result.
    pub fn flush(&mut self, log: &mut Log) -> Result<Descriptor> {
        self.root.flush(Address { level: self.height, index: 0 }, self.shape, log)?;
        let Shape { len, page_size, .. } = self.shape;
        Ok(Descriptor {
            len,
            page_size: page_size as u32,
            height: self.height,
            root: self.root.link,
        })
    }

    /// The slot at an address, if its parent is cached.
    #[inline]
    pub fn slot(&mut self, at: Address) -> Option<&mut Slot> {
        let mut slot = &mut self.root;
        for distance in (0..self.height.checked_sub(at.level)?).rev() {
            let digit = Address::above(at.index, distance).digit();
            slot = slot.frame.as_mut()?.children.get_mut(digit)?;
        }
        Some(slot)
    }

    /// The frame at an address, if it is cached.
    #[inline]
    pub fn frame(&mut self, at: Address) -> Option<&mut Frame> {
        self.slot(at)?.frame.as_deref_mut()
    }

    #[inline]
    pub fn page(&mut self, page: u64) -> Option<&mut Frame> {
        self.frame(Address::above(page, 0))
    }

    #[inline]
    pub fn peek(&self, page: u64) -> Option<&Frame> {
        (0..self.height).rev().try_fold(self.root.frame.as_deref()?, |node, level| {
            node.children.get(Address::above(page, level).digit())?.frame.as_deref()
        })
    }

    /// As [`page`](Self::page), but marks it and its ancestors dirty. The caller must go on to
    /// load a page that is missing.
    #[inline]
    pub fn page_to_change(&mut self, page: u64) -> Option<&mut Frame> {
        let mut frame = self.root.frame.as_deref_mut()?;
        for level in (0..self.height).rev() {
            frame.dirty = true;
            let slot = frame.children.get_mut(Address::above(page, level).digit())?;
            frame = slot.frame.as_deref_mut()?;
        }
        frame.dirty = true;
        Some(frame)
    }
}
