//! The stages that change: check every name, retire the old documents, and install the new.
//! Nothing takes effect unless all the checks pass.

use oubliette_ods::List;
use oubliette_primitives::{Buffer, Byte, Choice, Persistent, Result, Rows, Secret, SecretBytes};
use oubliette_protocol::documents::Action::{Add, Remove};
use oubliette_protocol::documents::{Existing, KEYWORD_HASH, NAME_HASH, Verdict};

use crate::Upload;
use crate::chains::mark;
use crate::collection::Collection;
use crate::directory::Card;
use crate::gauge::Need;
use crate::index::write_posting;
use crate::job::{Job, Ruling};
use crate::passes::{Reader, derive, unite};

// A target is the card that a name now has, and its number. Both are zeros for a new name.
const NUMBER: usize = Card::SIZE;
const TARGET: usize = NUMBER + size_of::<u32>();

impl<S: Persistent> Collection<S> {
    pub fn change(&mut self, job: &Job, upload: Upload<S>, ruling: &mut Ruling) -> Result<()> {
        let Upload { mut blocks, mut keywords, mut names } = upload;
        let (adds, removes) = (job.does(&[Add]), job.does(&[Remove]));
        let named = job.names.real.only_if(adds | removes);
        let mismatch = adds & count_documents(&mut blocks, job.blocks.real)?.differs(named);
        ruling.refuse_if(mismatch | has_repeats(&mut names, named)?, Verdict::Malformed, 0);
        let (replaces, skips) = (job.adds_and(Existing::Replace), job.adds_and(Existing::Skip));
        let only_new = adds & !replaces & !skips;
        let mut targets = self.check(job.user, (&mut names, named), [adds, only_new], ruling)?;

        self.retire(&mut targets, ruling.is_done() & !skips, removes)?;
        if job.may(&[Remove]) {
            // Counting all of a padded request's names would bring a sweep on every few searches.
            self.directory.removed += if job.pad().is_some() { 1 } else { names.len() };
        }
        let adds = adds & ruling.is_done();
        let arriving = |need: Need| Need {
            shown: if job.may(&[Add]) { need.shown } else { 0 },
            real: need.real.only_if(adds),
        };
        let [new_blocks, new_postings, documents] =
            [job.blocks, job.keywords, job.names].map(arriving);

        let mut survivors = None;
        if job.pad().is_none() {
            self.bodies.reserve(&mut self.cx, new_blocks.shown)?;
            self.directory.names.reserve(&mut self.cx, documents.shown)?;
            if self.is_due()
                || self.index.is_bulk(new_postings.shown)
                || !self.reserve(documents.shown, new_postings.shown)?
            {
                survivors = Some(self.sweep(documents.shown)?);
            }
        }
        let first = self.directory.counts.number + 1;
        number_postings(&mut keywords, new_postings.real, first, documents.real)?;
        match survivors {
            Some(survivors) => self.rebuild_index(unite(survivors, keywords)?, 0)?,
            None => self.index.insert(&mut keywords)?,
        }
        if !job.may(&[Add]) {
            return Ok(());
        }

        mark_pieces(&mut blocks, new_blocks.real)?;
        let mut bodies = self.bodies.append(&mut self.cx, blocks)?;
        let (mut bodies, mut targets) = (Reader::new(&mut bodies)?, Reader::new(&mut targets)?);
        names.scan(|i, name| {
            let (old, body) = (Card::load(targets.next()?), List::load(bodies.next()?));
            // A document that is skipped is as one that was removed at once: its blocks are freed,
            // and its postings have a number with no card.
            let real = documents.real.greater(i);
            let skipped = real & skips & old.exists();
            ruling.skip(skipped);
            self.bodies.clear(skipped, body)?;
            self.directory.counts.number += skipped.to_word::<u32>();
            self.directory.install(real & !skipped, name, old, body)
        })
    }

    /// Gives `grantee` the permission `level` on the first of `names`, if they all exist.
    pub fn grant(
        &mut self,
        (grantee, level): (Secret<u64>, Byte),
        (names, need): (&mut Rows<S>, Need),
        users: &[Secret<u64>],
        ruling: &mut Ruling,
    ) -> Result<()> {
        let mut targets =
            self.check(Secret::new(0), (names, need.real), [Choice::FALSE; 2], ruling)?;
        // As if all were new: occupancy must not tell a grant from a revocation.
        if !self.grants.reserve(need.shown) {
            self.grants.sweep(&mut self.cx, need.shown, &mut self.directory, users)?;
        }
        targets.scan(|_, target| {
            let card = Card::load(target);
            self.grants.set(card.exists() & ruling.is_done(), grantee, card, level)
        })
    }

    /// The target of each of the first `real` names. Refuses one that `user` may not write, unless
    /// the owner `adds` it; and one that they may write, if names must be `only_new`.
    fn check(
        &mut self,
        user: Secret<u64>,
        (names, real): (&mut Rows<S>, Secret<u64>),
        [adds, only_new]: [Choice; 2],
        ruling: &mut Ruling,
    ) -> Result<Rows<S>> {
        let owner = user.is_zero();
        derive(names, TARGET, |i, name, target| {
            let number = self.directory.resolve(name)?.only_if(real.greater(i));
            let card = self.directory.card(number)?;
            let writable = self.grants.rights(user, card)?.write;
            let refused = real.greater(i) & !writable;
            ruling.refuse_if(writable & only_new, Verdict::Exists, i);
            ruling.refuse_if(refused & owner & !adds, Verdict::Missing, i);
            ruling.refuse_if(refused & !owner, Verdict::Denied, i);
            card.store(target);
            target.store(NUMBER, number);
            Ok(())
        })
    }

    /// Takes the targets out and frees their blocks, if `when`.
    fn retire(&mut self, targets: &mut Rows<S>, when: Choice, for_good: Choice) -> Result<()> {
        if !self.bodies.is_unused() {
            targets.scan(|_, target| {
                self.directory.retire(target.load::<u32>(NUMBER).only_if(when), for_good)?;
                self.bodies.clear(when, Card::load(target).body)
            })?;
        }
        Ok(())
    }
}

fn starts_document(i: u64, block: &[Byte]) -> Choice {
    Choice::new(i == 0) | block[0].is_nonzero()
}

/// How many documents the first `real` blocks make.
fn count_documents<S: Persistent>(blocks: &mut Rows<S>, real: Secret<u64>) -> Result<Secret<u64>> {
    let mut count = Secret::new(0);
    blocks.scan(|i, block| {
        count += (real.greater(i) & starts_document(i, block)).to_word::<u64>();
        Ok(())
    })?;
    Ok(count)
}

/// Turns the first `real` blocks into pieces of lists, and the others into padding, which is
/// blank: a load stores it too.
fn mark_pieces<S: Persistent>(blocks: &mut Rows<S>, real: Secret<u64>) -> Result<()> {
    let blank = Buffer::zeroed(blocks.width())?;
    blocks.update(|i, block| {
        block.assign_if(!real.greater(i), &blank);
        block[0] = mark(real.greater(i), starts_document(i, block));
        Ok(())
    })
}

/// Whether two of the first `real` names are the same.
fn has_repeats<S: Persistent>(names: &mut Rows<S>, real: Secret<u64>) -> Result<Choice> {
    let mut hashes = derive(names, 1 + NAME_HASH, |i, name, row| {
        row[0] = real.greater(i).to_word();
        row[1..].copy_from_slice(&name[..NAME_HASH]);
        Ok(())
    })?;
    hashes.sort_by_bytes(1 + NAME_HASH)?;
    let (mut previous, mut repeats) = ([Byte::new(0); 1 + NAME_HASH], Choice::FALSE);
    hashes.scan(|_, row| {
        repeats |= row[0].is_nonzero() & previous.equals(row);
        previous.copy_from_slice(row);
        Ok(())
    })?;
    Ok(repeats)
}

/// Turns the first `real` keywords into postings, for `documents` that are numbered from `first`.
fn number_postings<S: Persistent>(
    keywords: &mut Rows<S>,
    real: Secret<u64>,
    first: Secret<u32>,
    documents: Secret<u64>,
) -> Result<()> {
    keywords.update(|i, row| {
        let place = row.load::<u32>(KEYWORD_HASH);
        write_posting(row, real.greater(i) & documents.greater(place.cast::<u64>()), first + place);
        Ok(())
    })
}
