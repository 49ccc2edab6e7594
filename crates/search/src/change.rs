//! The stages that change: check every name, retire the old documents, and install the new.
//! Nothing takes effect unless all the checks pass.

use oubliette_ods::List;
use oubliette_primitives::{Byte, Choice, Persistent, Result, Rows, Secret, SecretBytes};
use oubliette_protocol::documents::Action::{Add, Remove};
use oubliette_protocol::documents::{Existing, LENGTH_AT, NAME_AT, NAME_HASH, Verdict};

use crate::Upload;
use crate::chains::mark;
use crate::collection::Collection;
use crate::directory::hash_of;
use crate::forward::{Extent, extents, number_lines, starts_document};
use crate::grants::{may_write, theirs};
use crate::job::{Job, Ruling};
use crate::passes::{RowReader, append, blank, derive};
use crate::register::{Entry, RIGHTS};

impl<S: Persistent> Collection<S> {
    pub fn change(&mut self, job: &Job, upload: Upload<S>, ruling: &mut Ruling) -> Result<()> {
        let Upload { mut blocks, mut lines, mut names, .. } = upload;
        let (adds, removes) = (job.does(&[Add]), job.does(&[Remove]));
        let named = job.names.real.only_if(adds | removes);
        let mismatch = count_documents(&mut blocks, job.blocks.real)?.differs(named)
            | count_documents(&mut lines, job.lines.real)?.differs(named);
        let mut hashes = hash_names(&mut names, named)?;
        let mut numbers = {
            let mut hashes = RowReader::new(&mut hashes)?;
            derive(&mut names, 4, |i, name, number| {
                let own = hashes.next()?.load(1);
                let hash = if job.reindexes() { name.load(0) } else { own };
                number.store(0, self.directory.resolve(hash)?.only_if(named.greater(i)));
                Ok(())
            })?
        };
        ruling.refuse_if(adds & mismatch | has_repeats(hashes)?, Verdict::Malformed, 0);
        let mut places = self.register.places(&mut numbers)?;
        let mut arrivals = self.check(job, (&mut names, named), &mut places, ruling)?;

        let retires = ruling.is_done() & !job.adds_and(Existing::Skip);
        let mut rows = self.retire(retires, &mut numbers, &mut places)?;
        if job.may(&[Add]) {
            let adds = adds & ruling.is_done();
            let (last, first) = (self.register.last(), self.lines.len());
            let mut lines = number_lines(&mut lines, job.lines.real.only_if(adds), last)?;
            let mut extents = extents(&mut lines, first, (last, names.len()))?;
            append(&mut self.lines, &mut lines)?;
            drop(lines);
            mark_pieces(&mut blocks, job.blocks.real.only_if(adds))?;
            let mut bodies = self.bodies.append(&mut self.cx, blocks)?;

            let mut names = RowReader::new(&mut names)?;
            let (mut extents, mut bodies) =
                (RowReader::new(&mut extents)?, RowReader::new(&mut bodies)?);
            arrivals.update(|i, row| {
                let (name, body, old) =
                    (names.next()?, List::load(bodies.next()?), Entry::load(row));
                // A document that is skipped is as one that was removed at once.
                let real = adds & named.greater(i);
                let skipped = real & !retires & old.exists;
                ruling.skip(skipped);
                self.bodies.clear(skipped, body)?;
                let (exists, number) = (real & !skipped, (last + i + 1) as u32);
                self.directory.install(
                    exists,
                    number,
                    (&name[NAME_AT..], name.load(NAME_HASH)),
                    body,
                )?;
                let (extent, length) = (Extent::load(extents.next()?), name.load(LENGTH_AT));
                Entry { extent, blocks: body.len(), length, exists, ..old }.store(row);
                blank(row, !real);
                Ok(())
            })?;
            append(&mut rows, &mut arrivals)?;
        }
        self.register.replace(rows)
    }

    /// Refuses any of the first `real` names that the user may not write, or that the request may
    /// not take. Gives a row of the register for each: that of the document which has it now, with
    /// what the folders around it give.
    fn check(
        &mut self,
        job: &Job,
        (names, real): (&mut Rows<S>, Secret<u64>),
        places: &mut Rows<S>,
        ruling: &mut Ruling,
    ) -> Result<Rows<S>> {
        let (seat, mut folders) = (self.grants.seat_of(job.user), self.grants.folders()?);
        let only_new =
            job.does(&[Add]) & !job.adds_and(Existing::Replace) & !job.adds_and(Existing::Skip);
        let mut held = self.register.pick(places, names.len())?;
        let mut held = RowReader::new(&mut held)?;
        derive(names, RIGHTS + self.grants.seats.len(), |i, name, row| {
            row.copy_from_slice(&held.next()?[..row.len()]);
            folders.apply_to(&name[NAME_AT..], row)?;
            let (real, exists) = (real.greater(i), Entry::load(row).exists);
            let writable = seat[0] | may_write(theirs(&row[RIGHTS..], &seat[1..]));
            ruling.refuse_if(real & !writable, Verdict::Denied, i);
            ruling.refuse_if(real & exists & only_new, Verdict::Exists, i);
            ruling.refuse_if(real & !exists & job.does(&[Remove]), Verdict::Missing, i);
            Ok(())
        })
    }

    /// Takes the documents of these `numbers` and `places` out and frees their blocks, if `when`.
    /// Gives the rows of the register as they then are.
    fn retire(
        &mut self,
        when: Choice,
        numbers: &mut Rows<S>,
        places: &mut Rows<S>,
    ) -> Result<Rows<S>> {
        if !self.bodies.is_unused() {
            numbers.scan(|_, number| {
                let body = self.directory.retire(number.load::<u32>(0).only_if(when))?;
                self.bodies.clear(Choice::TRUE, body)
            })?;
        }
        let mut places = RowReader::new(places)?;
        self.register.revised(self.grants.seats.len(), |_, row| {
            let mut entry = Entry::load(row);
            entry.exists &= !(when & places.next()?.load::<u32>(0).is_nonzero());
            entry.store(row);
            Ok(())
        })
    }
}

/// How many documents the first `real` blocks or lines make.
fn count_documents<S: Persistent>(rows: &mut Rows<S>, real: Secret<u64>) -> Result<Secret<u64>> {
    let mut count = Secret::new(0);
    rows.scan(|i, row| {
        count += (real.greater(i) & starts_document(i, row)).to_word::<u64>();
        Ok(())
    })?;
    Ok(count)
}

/// Turns the first `real` blocks into pieces of lists, and the others into padding, which is
/// blank: a load stores it too.
fn mark_pieces<S: Persistent>(blocks: &mut Rows<S>, real: Secret<u64>) -> Result<()> {
    blocks.update(|i, block| {
        blank(block, !real.greater(i));
        block[0] = mark(real.greater(i), starts_document(i, block));
        Ok(())
    })
}

/// For each name, one if it is among the first `real`, and its hash. A client's word is not taken
/// for that, nor is anything kept after a name's end: either could pass one name off as another.
fn hash_names<S: Persistent>(names: &mut Rows<S>, real: Secret<u64>) -> Result<Rows<S>> {
    let mut hashes = Rows::scratch(names.space(), 1 + NAME_HASH, names.len())?;
    names.update(|i, row| {
        let mut goes_on = Choice::TRUE;
        for byte in &mut row[NAME_AT..] {
            goes_on &= byte.is_nonzero();
            *byte = byte.only_if(goes_on);
        }
        let mut hash = [real.greater(i).to_word(); 1 + NAME_HASH];
        hash.store(1, hash_of(&row[NAME_AT..]));
        hashes.write(i, &hash)
    })?;
    Ok(hashes)
}

/// Whether two real names are the same.
fn has_repeats<S: Persistent>(mut hashes: Rows<S>) -> Result<Choice> {
    hashes.sort_by_bytes(1 + NAME_HASH)?;
    let (mut previous, mut repeats) = ([Byte::new(0); 1 + NAME_HASH], Choice::FALSE);
    hashes.scan(|_, row| {
        repeats |= row[0].is_nonzero() & previous.equals(row);
        previous.copy_from_slice(row);
        Ok(())
    })?;
    Ok(repeats)
}
