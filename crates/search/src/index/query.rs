//! Boolean queries: fetch every keyword's documents, sort them together, and try each document.

use oubliette_ods::List;
use oubliette_primitives::{Byte, Choice, Persistent, Result, Rows, Secret, SecretBytes};
use oubliette_protocol::documents::{ACCEPT, MAX_TERMS};

use super::{FIRST, Index, KEY, LIST, NUMBER, SHORT};
use crate::gauge::rounded_total;
use crate::passes::{Reader, generate, unite};
use crate::walk::Walk;

/// A hit is a document's number, and the place in the query of a keyword that it has.
const HIT: usize = 2 * NUMBER;

/// A keyword of a query, during the trial of one document.
struct Term {
    if_present: Secret<u16>,
    if_absent: Secret<u16>,
    present: Choice,
}

impl<S: Persistent> Index<S> {
    /// The numbers, stale or not, that the first `real` of `keywords` accept, among zeros. Also
    /// tells whether they would have taken more than `pad` blocks.
    pub fn query(
        &mut self,
        keywords: &mut Rows<S>,
        real: Secret<u64>,
        pad: Option<u64>,
    ) -> Result<(Rows<S>, Choice)> {
        let (space, count) = (keywords.space().clone(), keywords.len().min(MAX_TERMS as u64));
        let per_block = self.per_block();
        let (mut keywords, mut terms) = (Reader::new(keywords)?, Vec::new());
        let (mut walk, mut blocks) = (Walk::new(&space, count, pad)?, Secret::<u64>::new(0));
        let first = generate(&space, SHORT as usize * HIT, count, |i, hits| {
            let (keyword, wanted) = (keywords.next()?, real.greater(i));
            let (if_present, if_absent) = (keyword.load(KEY), keyword.load(KEY + 2));
            terms.push(Term { if_present, if_absent, present: Choice::FALSE });
            self.entries.access(&keyword[..KEY], |found, entry| {
                // As if the blocks held the first few too: then the rounded count of one keyword's
                // blocks follows from that of its documents.
                let documents = entry.load::<u32>(0).only_if(wanted);
                let spanned = (documents + (per_block - 1)) >> per_block.ilog2();
                blocks += spanned.only_if(documents.greater(SHORT)).cast::<u64>();

                write_hits(hits, &entry[FIRST..], wanted, Secret::new(i as u32));
                let mut list = List::load(&entry[LIST..]);
                let included = walk.include(&mut self.chains, wanted, &mut list);
                list.store(&mut entry[LIST..]);
                (found, included.map(drop))
            })?
        })?;

        let (cut, steps) = (walk.cut, pad.unwrap_or_else(|| rounded_total(blocks)));
        let rest =
            walk.run(&mut self.chains, steps, per_block as usize * HIT, |term, block, hits| {
                write_hits(hits, &block[KEY..], Choice::TRUE, term);
            })?;
        let singly = |groups: Rows<S>| Rows::over(&space, groups.into_memory(), HIT);
        let mut hits = unite(singly(first)?, singly(rest)?)?;
        hits.sort_by_bytes(NUMBER)?;
        Ok((try_documents(&mut hits, &mut terms)?, cut))
    }
}

fn write_hits(hits: &mut [Byte], numbers: &[Byte], wanted: Choice, term: Secret<u32>) {
    for (hit, number) in hits.chunks_exact_mut(HIT).zip(numbers.chunks_exact(NUMBER)) {
        hit.store(0, number.load::<u32>(0).only_if(wanted));
        hit.store(NUMBER, term);
    }
}

/// For each of the sorted `hits`, its number if it is the last of an accepted document, else zero.
fn try_documents<S: Persistent>(hits: &mut Rows<S>, terms: &mut [Term]) -> Result<Rows<S>> {
    let (space, len) = (hits.space().clone(), hits.len());
    let mut hits = Reader::new(hits)?;
    hits.next()?;
    generate(&space, NUMBER, len, |_, row| {
        let (number, hit) = (hits.latest().load::<u32>(0), hits.latest().load::<u32>(NUMBER));
        let last = hits.next()?.load::<u32>(0).differs(number);
        // The trial only ever skips forward, so one pass over the terms completes it.
        let mut at = Secret::<u16>::new(0);
        for (i, term) in (0_u16..).zip(&mut *terms) {
            let present = term.present | hit.equals(u32::from(i));
            at.equals(i).assign(&mut at, present.select(term.if_present, term.if_absent));
            term.present = present & !last;
        }
        row.store(0, number.only_if(last & at.equals(ACCEPT)));
        Ok(())
    })
}
