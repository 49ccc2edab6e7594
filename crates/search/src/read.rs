//! The stages that read: find candidates, keep those that the user may see, and fetch them.

use oubliette_primitives::{Persistent, Result, Rows, SecretBytes};
use oubliette_protocol::documents::Action::{Fetch, Get, Search};
use oubliette_protocol::documents::{ENTRY_NAME_AT, ENTRY_ROW, Verdict};

use crate::collection::Collection;
use crate::gauge::rounded_total;
use crate::job::{Job, Ruling};
use crate::passes::{Reader, derive, gather, generate, is_real, unite};
use crate::walk::Walk;
use crate::{Answer, Upload};

const NUMBER: usize = size_of::<u32>();

impl<S: Persistent> Collection<S> {
    pub fn read(
        &mut self,
        job: &Job,
        upload: &mut Upload<S>,
        answer: &mut Answer<S>,
    ) -> Result<()> {
        let ruling = &mut answer.ruling;
        let mut results = self.candidates(job, upload, ruling)?;
        // Every row is looked up: how many are stale or forbidden is no business of the host's.
        results.update(|_, row| {
            let rights = self.grants.rights(job.user, self.directory.card(row.load(0))?)?;
            row.store(0, row.load::<u32>(0).only_if(rights.read));
            Ok(())
        })?;
        let count = results.compact(is_real)?;
        let shown = job.pad().unwrap_or_else(|| rounded_total(count.max(1)));
        ruling.refuse_if(count.greater(shown), Verdict::TooManyResults, 0);
        results.resize(shown)?;

        let (mut walk, wanted) =
            (Walk::new(&self.cx.space, shown, job.pad())?, job.does(&[Fetch, Get]));
        answer.entries = derive(&mut results, ENTRY_ROW, |_, number, entry| {
            let (head, name) = entry.split_at_mut(ENTRY_NAME_AT);
            let card = self.directory.visit(number.load(0), name, &mut |body| {
                walk.include(&mut self.bodies, wanted, body).map(|blocks| head.store(4, blocks))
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

    /// The numbers that match the query, or that of the name, among zeros.
    fn candidates(
        &mut self,
        job: &Job,
        upload: &mut Upload<S>,
        ruling: &mut Ruling,
    ) -> Result<Rows<S>> {
        let mut names = Reader::new(&mut upload.names)?;
        let named = generate(&self.cx.space, NUMBER, job.may(&[Get]).into(), |_, row| {
            row.store(0, self.directory.resolve(names.next()?)?.only_if(job.does(&[Get])));
            Ok(())
        })?;
        if !job.may(&[Search, Fetch]) {
            return Ok(named);
        }
        let terms = job.keywords.real.only_if(job.does(&[Search, Fetch]));
        let (matches, cut) = self.index.query(&mut upload.keywords, terms, job.pad())?;
        ruling.refuse_if(cut, Verdict::TooManyIndexBlocks, 0);
        let most = matches.len().min(self.directory.bound());
        unite(gather(matches, most)?, named)
    }
}
