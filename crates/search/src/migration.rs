//! The structures of format 1 made into those of today. The documents and their names stay where
//! they are. The old index gives each document's distinct keywords, in no order, as its lines.
//!
//! # Leakage
//! The old structures' sizes, the rounded number of users with a grant, and what a sweep shows.

use oubliette_ods::Map;
use oubliette_primitives::rand_core::CryptoRng;
use oubliette_primitives::state::Record;
use oubliette_primitives::{
    Buffer, Byte, Error, MemoryId, Persistent, Random, Result, Rows, Secret, SecretBytes, Stop,
    Stored,
};
use oubliette_protocol::documents::{KEY, LINE_TOKENS, MAX_NAME, TOKEN};

use crate::chains::Chains;
use crate::collection::Collection;
use crate::context::{Context, Saved};
use crate::directory::{Directory, hash_of};
use crate::forward::{Extent, LINE, extents};
use crate::grants::{Grants, rights_of};
use crate::index::MAX_DOCUMENTS;
use crate::passes::{RowReader, append, blank, derive, gather, reshape, spread};
use crate::register::{Entry, RIGHTS, Register};
use crate::rounding::rounded_occupancy;
use crate::stored;

/// The bytes of a keyword's hash, which a key is the start of.
const HASH: usize = 12;
/// A slot of the map of keywords is a flag, a hash, a count, a list, and the first documents.
const FIRST_DOCUMENTS: usize = 1 + HASH + 4 + 16;
/// A posting is a document's number, high byte first; a token; and the number again.
const POSTING: usize = 4 + TOKEN + 4;

/// Migrates the structures that saved these `numbers`, which hold so many `documents`, and saves
/// them in `record`. `fields` has all that is known without them.
pub fn migrate<S: Persistent>(
    (space, record): (&S, &mut Record),
    mut fields: stored::Documents,
    (numbers, documents): ([u64; 16], Secret<u64>),
    stop: Stop,
    rng: &mut impl CryptoRng,
) -> Result<MemoryId> {
    let cx = Context { space: space.clone(), layout: fields.layout(), random: Random::new(rng) };
    let mut collection = collection(cx, numbers, documents, stop)?;
    (fields.numbers, fields.fill) = (collection.save()?, collection.fill());
    fields.write(space, record, &collection.secrets())
}

fn collection<S: Persistent>(
    mut cx: Context<S>,
    numbers: [u64; 16],
    documents: Secret<u64>,
    stop: Stop,
) -> Result<Collection<S>> {
    let [bodies, blocks, by_name, cards, given_out, _, names, named, rest @ ..] = numbers;
    let [keywords, _, swept, written, lists, listed, grants, _] = rest;
    let numbers = &[bodies, blocks, by_name, cards, names, named, keywords, lists, listed, grants];
    let saved = &mut Saved { numbers, stop };
    let bodies = Chains::open(&mut cx, saved)?;
    let mut directory = Directory::open(&mut cx, saved, documents)?;
    let (keywords, lists) = (saved.open(&mut cx)?, Chains::open(&mut cx, saved)?);
    let mut grants: Map<S> = saved.open(&mut cx)?;

    let last = (given_out - 1).min(directory.last_number());
    if last > MAX_DOCUMENTS {
        return Err(Error::Invalid("the store has more documents than this version can index"));
    }
    let mut lines = Rows::create(&cx.space, LINE, 0)?;
    append(&mut lines, &mut lines_of(postings(keywords, lists, swept + written)?, last)?)?;

    let (seats, mut name) = (seats(&mut grants)?, Buffer::zeroed(MAX_NAME)?);
    let rows =
        derive(&mut extents(&mut lines, 0, (0, last))?, RIGHTS + seats.len(), |i, extent, row| {
            // The client made the old hashes, of names without their padding.
            let card =
                directory.visit(Secret::new(i as u32 + 1), &mut name, &mut |card, name| {
                    card.name_hash = hash_of(name).only_if(card.exists());
                    Ok(())
                })?;
            let (extent, blocks, exists) = (Extent::load(extent), card.body.len(), card.exists());
            Entry { extent, blocks, exists, ..Entry::default() }.store(row);
            for (user, rights) in seats.iter().zip(&mut row[RIGHTS..]) {
                let mut key = [Byte::new(0); 16];
                key.store(0, *user);
                key.store(8, card.serial);
                *rights = rights_of(grants.access(&key, |found, held| (found, held[0]))?);
            }
            Ok(())
        })?;
    grants.destroy()?;

    let (register, grants) = (Register::of(rows)?, Grants::new(&cx.space, seats)?);
    let mut collection = Collection { cx, bodies, directory, register, grants, lines, index: None };
    let census = collection.census()?;
    collection.sweep(census, 0, false).map(|()| collection)
}

/// Every posting, stale or not, among zeros. There are at most `bound`.
fn postings<S: Persistent>(
    mut keywords: Map<S>,
    mut lists: Chains<S>,
    bound: u64,
) -> Result<Rows<S>> {
    let mut postings = postings_in(&mut keywords.slots()?, 1, FIRST_DOCUMENTS)?;
    let mut blocks = lists.slots()?;
    blocks.compact(|block| block.load::<u32>(HASH).is_nonzero())?;
    blocks.resize(blocks.len().min(lists.bound()))?;
    append(&mut postings, &mut postings_in(&mut blocks, 0, HASH)?)?;
    keywords.destroy()?;
    lists.destroy()?;
    let len = postings.len().min(bound);
    gather(postings, len)
}

/// The postings of rows that have a keyword's hash at `hash`, and from `numbers` on its documents.
fn postings_in<S: Persistent>(rows: &mut Rows<S>, hash: usize, numbers: usize) -> Result<Rows<S>> {
    let count = (rows.width() - numbers) / 4;
    let postings = derive(rows, count * POSTING, |_, row, postings| {
        for (number, posting) in
            row[numbers..].chunks_exact(4).zip(postings.chunks_exact_mut(POSTING))
        {
            let number = number.load::<u32>(0);
            posting.store_ordered(0, number);
            posting[4..][..KEY].copy_from_slice(&row[hash..][..KEY]);
            posting[4 + KEY] = Byte::new(1);
            posting.store(4 + TOKEN, number);
            blank(posting, number.is_zero());
        }
        Ok(())
    })?;
    reshape(postings, POSTING)
}

/// The lines of the documents up to number `last`.
fn lines_of<S: Persistent>(mut postings: Rows<S>, last: u64) -> Result<Rows<S>> {
    const LAST: u32 = LINE_TOKENS as u32 - 1;
    postings.sort_by_bytes(4)?;
    let (mut latest, mut free) = (Secret::<u32>::new(0), Secret::<u32>::new(0));
    postings.update(|_, posting| {
        let number = posting.load::<u32>(4 + TOKEN);
        free = number.differs(latest).select((free + LAST) & !LAST, free);
        posting.store(0, free);
        (latest, free) = (number, free + number.is_nonzero().to_word::<u32>());
        Ok(())
    })?;
    let lines = last + postings.len() / LINE_TOKENS as u64;
    let tokens = spread(postings, lines * LINE_TOKENS as u64)?;
    derive(&mut reshape(tokens, LINE_TOKENS * (TOKEN + 4))?, LINE, |_, tokens, line| {
        for (to, from) in line.chunks_exact_mut(TOKEN).zip(tokens.chunks_exact(TOKEN + 4)) {
            to.copy_from_slice(&from[..TOKEN]);
        }
        line.store(LINE_TOKENS * TOKEN, tokens.load::<u32>(TOKEN));
        Ok(())
    })
}

/// The users who have a grant, among zeros. A key of `grants` starts with its user's number.
fn seats<S: Persistent>(grants: &mut Map<S>) -> Result<Vec<Secret<u64>>> {
    let mut users = derive(&mut grants.slots()?, 8, |_, slot, user| {
        user.store(0, slot.load::<u64>(1).only_if(slot[0].is_nonzero()));
        Ok(())
    })?;
    users.sort_by_bytes(8)?;
    let mut latest = Secret::<u64>::new(0);
    let count =
        users.compact(|user| std::mem::replace(&mut latest, user.load(0)).differs(latest))?;
    let mut users = RowReader::new(&mut users)?;
    (0..rounded_occupancy(count))
        .map(|i| Ok(users.next()?.load::<u64>(0).only_if(count.greater(i))))
        .collect()
}
