//! The whole index out as postings, and a new one from postings: the sweep and the bulk build.

use oubliette_ods::{List, Map, Piece};
use oubliette_primitives::{Byte, Choice, Error, Persistent, Result, Rows, Secret, SecretBytes};

use super::{ENTRY, FIRST, Index, KEY, LIST, NUMBER, POSTING, SHORT, write_posting};
use crate::chains::Chains;
use crate::context::Context;
use crate::gauge::{Gauge, rounded_occupancy};
use crate::passes::{Reader, derive, gather, generate, is_real, join, scatter};

/// Where an entry starts in a slot of the map, after its flag and its key.
const VALUE: usize = 1 + KEY;

impl<S: Persistent> Index<S> {
    /// Every posting, with its document's number changed to the one in that row of `numbers`.
    /// Where that is zero, the posting is stale and becomes padding.
    pub fn postings(&mut self, numbers: &mut Rows<S>) -> Result<Rows<S>> {
        let bound = self.swept + self.written;
        if bound == 0 {
            return Rows::scratch(numbers.space(), POSTING, 0);
        }
        let mut entries = self.entries.slots()?;
        entries.compact(|slot| slot[0].is_nonzero())?;
        entries.resize(entries.len().min(self.gauge.bound))?;
        let mut blocks = self.chains.slots()?;
        blocks.compact(|block| block.load::<u32>(KEY).is_nonzero())?;
        blocks.resize(blocks.len().min(self.chains.bound()))?;

        // A row is now a number doubled, high byte first, and then a new number or a keyword.
        let per_block = u64::from(self.per_block());
        let (facts, short) = (numbers.len(), entries.len() * u64::from(SHORT));
        let (space, len) = (numbers.space().clone(), facts + short + blocks.len() * per_block);
        let mut rows = {
            let mut numbers = Reader::new(numbers)?;
            let (mut entries, mut blocks) = (Reader::new(&mut entries)?, Reader::new(&mut blocks)?);
            generate(&space, POSTING, len, |i, row| {
                if i < facts {
                    row.store(0, Secret::new((i as u32) << 1).swap_bytes());
                    row[NUMBER..][..NUMBER].copy_from_slice(numbers.next()?);
                } else if i < facts + short {
                    let place = (i - facts) % u64::from(SHORT);
                    let slot = if place == 0 { entries.next()? } else { entries.latest() };
                    ask(row, &slot[1..VALUE], &slot[VALUE + FIRST..], place);
                } else {
                    let place = (i - facts - short) & (per_block - 1);
                    let block = if place == 0 { blocks.next()? } else { blocks.latest() };
                    ask(row, &block[..KEY], &block[KEY..], place);
                }
                Ok(())
            })?
        };
        drop((entries, blocks));
        rows.compact(|row| row.load::<u32>(0).swap_bytes().greater(1))?;
        rows.resize(len.min(facts + bound))?;
        join(&mut rows, NUMBER, |found, fact, row| {
            let number = fact.load::<u32>(NUMBER);
            row.copy_within(NUMBER.., 0);
            write_posting(row, found & number.is_nonzero(), number);
        })?;
        Ok(rows)
    }

    /// An index of `postings`, with room to insert `spare` more.
    pub fn build(cx: &mut Context<S>, mut postings: Rows<S>, spare: u64) -> Result<Self> {
        let swept = rounded_occupancy(postings.compact(is_real)?);
        postings.resize(postings.len().min(swept))?;
        postings.sort_by_bytes(POSTING)?;

        let per_block = cx.layout.index_block / NUMBER as u32;
        let mut place = Place::new(per_block);
        postings.scan(|_, posting| {
            place.advance(posting);
            Ok(())
        })?;
        let (gauge, capacity) = Gauge::UNKNOWN.measure(place.keywords.cast(), spare);
        let room = Gauge::UNKNOWN.measure(place.blocks.cast(), spare);
        if (room.1 * u64::from(per_block)).max(capacity * u64::from(SHORT)).max(swept) >> 32 != 0 {
            return Err(Error::Invalid("the index would pass four billion entries"));
        }

        let pieces = blocks(&mut postings, per_block, room.0.bound)?;
        let (chains, mut lists) = Chains::load(cx, pieces, room)?;
        let mut slots = entries(&mut postings, per_block, gauge.bound)?;
        drop(postings);
        // This brings the keywords that have lists to the front, in the order of their lists.
        slots.compact(|slot| slot.load::<u32>(VALUE).greater(SHORT))?;
        let mut lists = Reader::new(&mut lists)?;
        slots.update(|_, slot| {
            slot[VALUE + LIST..][..List::SIZE].copy_from_slice(lists.next()?);
            Ok(())
        })?;
        let entries = Map::load(slots, capacity, KEY, &mut cx.random)?;
        Ok(Self { entries, gauge, chains, swept, written: 0 })
    }
}

/// Writes the question for a [`join`] that asks what became of the number at `place`.
fn ask(row: &mut [Byte], key: &[Byte], numbers: &[Byte], place: u64) {
    row.store(0, (numbers.load::<u32>(place as usize * NUMBER) << 1 | 1).swap_bytes());
    row[NUMBER..].copy_from_slice(key);
}

/// Where the latest of the sorted postings belongs. Padding sorts first.
#[derive(Default)]
struct Place {
    per_block: u32,
    key: [Byte; KEY],
    real: Choice,
    /// The earlier postings of the same keyword.
    rank: Secret<u32>,
    /// The keywords and the blocks so far, this posting's included.
    keywords: Secret<u32>,
    blocks: Secret<u32>,
}

impl Place {
    fn new(per_block: u32) -> Self {
        Self { per_block, ..Self::default() }
    }

    #[inline]
    fn advance(&mut self, posting: &[Byte]) {
        self.rank = (self.rank + 1).only_if(self.real & self.key.equals(&posting[..KEY]));
        self.real = is_real(posting);
        self.key.copy_from_slice(&posting[..KEY]);
        self.keywords += self.starts_keyword().to_word::<u32>();
        self.blocks += self.starts_block().to_word::<u32>();
    }

    #[inline]
    fn starts_keyword(&self) -> Choice {
        self.real & self.rank.is_zero()
    }

    #[inline]
    fn is_in_block(&self) -> Choice {
        self.rank.at_least(SHORT)
    }

    #[inline]
    fn offset_in_block(&self) -> Secret<u32> {
        (self.rank - SHORT) & (self.per_block - 1)
    }

    #[inline]
    fn starts_block(&self) -> Choice {
        self.is_in_block() & self.offset_in_block().is_zero()
    }
}

/// A row of `width` bytes for each posting, filled in from its place.
fn by_place<S: Persistent>(
    postings: &mut Rows<S>,
    per_block: u32,
    width: usize,
    fill: impl Fn(u64, &Place, &[Byte], &mut [Byte]),
) -> Result<Rows<S>> {
    let mut place = Place::new(per_block);
    derive(postings, width, |i, posting, row| {
        place.advance(posting);
        fill(i, &place, posting, row);
        Ok(())
    })
}

/// `len` pieces for [`Chains::load`]. Only the narrow numbers are routed, and then packed.
fn blocks<S: Persistent>(postings: &mut Rows<S>, per_block: u32, len: u64) -> Result<Rows<S>> {
    let heads = by_place(postings, per_block, POSTING, |_, place, posting, head| {
        let first = place.rank.equals(SHORT);
        let piece = first.select(Secret::new(Piece::New as u32), Secret::new(Piece::More as u32));
        head.copy_from_slice(posting);
        write_posting(head, place.starts_block(), piece);
    })?;
    let mut heads = gather(heads, len)?;
    let numbers = by_place(postings, per_block, 2 * NUMBER, |_, place, posting, row| {
        row.store(0, (place.blocks - 1) * per_block + place.offset_in_block());
        row.store(NUMBER, posting.load::<u32>(KEY).only_if(place.is_in_block()));
    })?;
    let mut numbers = scatter(numbers, len * u64::from(per_block))?;
    let mut numbers = Reader::new(&mut numbers)?;
    derive(&mut heads, 1 + KEY + per_block as usize * NUMBER, |_, head, piece| {
        piece[0] = head[KEY];
        piece[1..][..KEY].copy_from_slice(&head[..KEY]);
        pack(&mut numbers, &mut piece[1 + KEY..])
    })
}

/// `len` slots for [`Map::load`], whose entries still lack their lists.
fn entries<S: Persistent>(postings: &mut Rows<S>, per_block: u32, len: u64) -> Result<Rows<S>> {
    // Each head has the count of the postings from its own to the last.
    let total = postings.len();
    let heads = by_place(postings, per_block, POSTING, |i, place, posting, head| {
        head.copy_from_slice(posting);
        write_posting(head, place.starts_keyword(), Secret::new((total - i) as u32));
    })?;
    let mut heads = gather(heads, len)?;
    let numbers = by_place(postings, per_block, 2 * NUMBER, |_, place, posting, row| {
        row.store(0, (place.keywords - 1) * SHORT + place.rank);
        row.store(NUMBER, posting.load::<u32>(KEY).only_if(!place.is_in_block()));
    })?;
    let mut numbers = scatter(numbers, len * u64::from(SHORT))?;
    let (mut heads, mut numbers) = (Reader::new(&mut heads)?, Reader::new(&mut numbers)?);
    heads.next()?;
    generate(postings.space(), VALUE + ENTRY, len, |_, slot| {
        let remaining = heads.latest().load::<u32>(KEY);
        slot[0] = remaining.is_nonzero().to_word();
        slot[1..VALUE].copy_from_slice(&heads.latest()[..KEY]);
        slot.store(VALUE, remaining - heads.next()?.load::<u32>(KEY));
        pack(&mut numbers, &mut slot[VALUE + FIRST..])
    })
}

/// Fills `into` with the next of the scattered `numbers`.
fn pack<S: Persistent>(numbers: &mut Reader<S>, into: &mut [Byte]) -> Result<()> {
    for slot in into.chunks_exact_mut(NUMBER) {
        slot.store(0, numbers.next()?.load::<u32>(NUMBER));
    }
    Ok(())
}
