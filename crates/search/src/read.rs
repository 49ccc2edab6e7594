//! The stages that read: find the documents that match and that the user may read, and fetch them.
//! Until only those are left, no stage has a size but the public ones of the store.

use oubliette_primitives::{Persistent, Result, Rows, Secret, SecretBytes};
use oubliette_protocol::documents::Action::{Fetch, Get, Search};
use oubliette_protocol::documents::{ENTRY_NAME_AT, ENTRY_ROW, NAME_AT, Verdict};

use crate::bits::{self, WORD, shift_left};
use crate::collection::Collection;
use crate::directory::hash_of;
use crate::index::Form;
use crate::job::{Job, Ruling};
use crate::passes::{RowReader, derive};
use crate::rounding::rounded_total;
use crate::walk::Walk;
use crate::{Answer, Upload, query, rank};

impl<S: Persistent> Collection<S> {
    pub fn read(
        &mut self,
        job: &Job,
        upload: &mut Upload<S>,
        answer: &mut Answer<S>,
    ) -> Result<()> {
        let ruling = &mut answer.ruling;
        let mut results = self.results(job, upload, ruling)?;
        let (mut walk, wanted) =
            (Walk::new(&self.cx.space, results.len(), job.pad())?, job.does(&[Fetch, Get]));
        answer.entries = derive(&mut results, ENTRY_ROW, |_, number, entry| {
            let (head, name) = entry.split_at_mut(ENTRY_NAME_AT);
            let card = self.directory.visit(number.load(0), name, &mut |card, _| {
                let blocks = walk.include(&mut self.bodies, wanted, &mut card.body)?;
                head.store(4, blocks);
                Ok(())
            })?;
            head.store(0, card.exists().to_word::<u32>());
            head.store(8, card.size);
            Ok(())
        })?;
        if job.may(&[Fetch, Get]) {
            ruling.refuse_if(walk.cut, Verdict::TooManyBlocks, 0);
            let steps = job.pad().unwrap_or_else(|| rounded_total(walk.total.max(1)));
            let width = self.bodies.block_size();
            answer.blocks = walk
                .run(&mut self.bodies, steps, width, |_, block, row| row.copy_from_slice(block))?;
        }
        Ok(())
    }

    /// The numbers of the documents that the request asks for, among zeros.
    fn results(
        &mut self,
        job: &Job,
        upload: &mut Upload<S>,
        ruling: &mut Ruling,
    ) -> Result<Rows<S>> {
        let mut readable = self.register.readable(self.grants.seat_of(job.user))?;
        let terms =
            query::terms(&mut upload.terms, job.terms.real.only_if(job.does(&[Search, Fetch])))?;
        let (mut vectors, mut matches);
        if job.may(&[Search, Fetch]) {
            let form = if job.most_ranked().is_some() { Form::Frequency } else { Form::Presence };
            vectors = self.vectors(&terms, form, job.may_have_phrase())?;
            matches = query::matches(&terms, &mut vectors, &mut readable)?;
        } else {
            (vectors, matches) = (Vec::new(), Rows::scratch(&self.cx.space, WORD, readable.len())?);
        }
        if job.may(&[Get]) {
            let hash = hash_of(&RowReader::new(&mut upload.names)?.next()?[NAME_AT..]);
            // Number zero is in no group.
            let place = self.directory.resolve(hash)?.only_if(job.does(&[Get])) - 1;
            let (bit, mut readable) =
                (shift_left(Secret::new(1), place), RowReader::new(&mut readable)?);
            matches.update(|group, word| {
                let named = bit.only_if((place >> 6).equals(group as u32));
                word.store(0, word.load::<u64>(0) | named & readable.next()?.load::<u64>(0));
                Ok(())
            })?;
        }

        let count = bits::count(&mut matches)?;
        let Some(most) = job.most_ranked() else {
            return bits::numbers(&mut matches, rounded_total(count.max(1)));
        };
        let wanted = job.top.is_zero().select(count, count.min(job.top));
        ruling.refuse_if(wanted.greater(most), Verdict::TooManyResults, 0);
        let lengths = self.register.lengths();
        let places = rank::places((&terms, &mut vectors), lengths, &mut readable, &mut matches)?;
        let mut best = rank::best(places, most, wanted)?;
        best.resize(job.pad().unwrap_or(best.len())).map(|()| best)
    }
}
