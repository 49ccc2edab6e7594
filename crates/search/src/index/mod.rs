//! The inverted index. A posting is a keyword's hash and then a document's number, or all zeros.

mod query;
mod rebuild;

use oubliette_ods::{List, Map};
use oubliette_primitives::{
    Buffer, Byte, Choice, Persistent, Result, Rows, Secret, SecretBytes, Stored,
};
use oubliette_protocol::documents::{KEYWORD_HASH as KEY, KEYWORD_ROW as POSTING};

use crate::chains::Chains;
use crate::context::{Context, Saved};
use crate::gauge::{Gauge, LEAST_CAPACITY};

const NUMBER: usize = size_of::<u32>();
/// The documents that a keyword's entry in the map has room for. In English text that is enough
/// for nine keywords in ten.
const SHORT: u32 = 8;

// An entry is the count of the keyword's documents, the list of blocks that hold all but the first
// few, and those few. A block is the keyword's hash, by which a sweep knows it, and then numbers.
const LIST: usize = 4;
const FIRST: usize = LIST + List::SIZE;
const ENTRY: usize = FIRST + SHORT as usize * NUMBER;

/// A sweep is never due before so many postings have been written.
const LEAST_PERIOD: u64 = 1 << 15;

pub(crate) struct Index<S: Persistent> {
    entries: Map<S>,
    gauge: Gauge,
    chains: Chains<S>,
    /// A bound on the postings that the last sweep left.
    swept: u64,
    /// A bound on those that have been written since.
    written: u64,
}

impl<S: Persistent> Index<S> {
    pub fn new(cx: &mut Context<S>) -> Result<Self> {
        let entries = Map::new(&cx.space, 4 * LEAST_CAPACITY, KEY, ENTRY, &mut cx.random)?;
        let chains = Chains::new(cx, KEY + cx.layout.index_block as usize)?;
        Ok(Self { entries, gauge: Gauge::default(), chains, swept: 0, written: 0 })
    }

    pub fn open(cx: &mut Context<S>, saved: &mut Saved) -> Result<Self> {
        Ok(Self {
            entries: saved.open(cx)?,
            gauge: Gauge { bound: saved.number()? },
            swept: saved.number()?,
            written: saved.number()?,
            chains: Chains::open(cx, saved)?,
        })
    }

    pub fn save(&mut self, numbers: &mut Vec<u64>) -> Result<()> {
        numbers.extend([self.entries.save()?.0, self.gauge.bound, self.swept, self.written]);
        self.chains.save(numbers)
    }

    pub fn destroy(self) -> Result<()> {
        self.entries.destroy()?;
        self.chains.destroy()
    }

    /// The public bound on the distinct keywords, and how many fit.
    pub fn fill(&self) -> [u64; 2] {
        [self.gauge.bound, self.entries.capacity()]
    }

    /// Whether enough has been written that a good part of the index may be stale.
    pub fn is_due(&self) -> bool {
        self.written >= (self.swept / 2).max(LEAST_PERIOD)
    }

    /// Whether so many postings are better sorted in than inserted one by one.
    pub fn is_bulk(&self, postings: u64) -> bool {
        postings > self.chains.capacity() / 2
    }

    /// Makes room to [`insert`](Self::insert) so many postings, or tells that it takes a rebuild.
    pub fn reserve(&mut self, cx: &mut Context<S>, postings: u64) -> Result<bool> {
        if self.gauge.take(postings, self.entries.len(), self.entries.capacity()).is_some() {
            return Ok(false);
        }
        self.chains.reserve(cx, postings).map(|()| true)
    }

    pub fn insert(&mut self, postings: &mut Rows<S>) -> Result<()> {
        self.written += postings.len();
        let last = self.per_block() - 1;
        let Self { entries, chains, .. } = self;
        let mut empty = Buffer::zeroed(chains.block_size())?;
        postings.scan(|_, posting| {
            let (key, number) = (&posting[..KEY], posting.load::<u32>(KEY));
            let real = number.is_nonzero();
            empty[..KEY].copy_from_slice(key);
            entries.access(key, |found, entry| {
                let count = entry.load::<u32>(0);
                entry.store(0, count + real.to_word::<u32>());
                put(&mut entry[FIRST..], count, number);

                let (long, place) = (real & count.at_least(SHORT), (count - SHORT) & last);
                let mut list = List::load(&entry[LIST..]);
                let written =
                    chains.push(long & place.is_zero(), &mut list, &empty).and_then(|()| {
                        let mut head = chains.start(&mut list, long.to_word());
                        chains.step(&mut head, &mut |block| put(&mut block[KEY..], place, number))
                    });
                list.store(&mut entry[LIST..]);
                (found | real, written)
            })?
        })
    }

    /// The numbers in a block: a power of two, so that no secret is divided.
    fn per_block(&self) -> u32 {
        ((self.chains.block_size() - KEY) / NUMBER) as u32
    }
}

/// Writes `number` at the free `place` among `numbers`, if there is such a place.
fn put(numbers: &mut [Byte], place: Secret<u32>, number: Secret<u32>) {
    for (i, slot) in (0..).zip(numbers.chunks_exact_mut(NUMBER)) {
        slot.store(0, slot.load::<u32>(0) | number.only_if(place.equals(i)));
    }
}

/// Writes a posting, or zeros unless it is `real`.
pub(crate) fn write_posting(row: &mut [Byte], real: Choice, number: Secret<u32>) {
    row.store(KEY, number);
    row.assign_if(!real, &[Byte::new(0); POSTING]);
}
