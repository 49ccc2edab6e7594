//! The open structures, the order of a request's stages, and the sweep.

use oubliette_primitives::{Persistent, Result, Rows};
use oubliette_protocol::documents::Action::{Add, Fetch, Get, Remove, Search};
use oubliette_protocol::documents::Layout;

use crate::bits::GROUP;
use crate::chains::Chains;
use crate::context::{Context, Saved};
use crate::directory::Directory;
use crate::forward::{self, LINE};
use crate::grants::Grants;
use crate::index::Index;
use crate::job::Job;
use crate::passes::rewrite;
use crate::record::Secrets;
use crate::register::{Census, RIGHTS, Register};
use crate::stored::Fill;
use crate::{Answer, Upload};

/// So many lines are always left to a scan, and beyond them one for so many that are indexed.
const LEAST_RECENT: u64 = 1 << 10;
const INDEXED_PER_RECENT: u64 = 16;

pub(crate) struct Collection<S: Persistent> {
    pub cx: Context<S>,
    pub bodies: Chains<S>,
    pub directory: Directory<S>,
    pub register: Register<S>,
    pub grants: Grants<S>,
    /// The forward index.
    pub lines: Rows<S>,
    pub index: Option<Index<S>>,
}

impl<S: Persistent> Collection<S> {
    pub fn new(mut cx: Context<S>) -> Result<Self> {
        let block_size = cx.layout.document_block as usize;
        Ok(Self {
            bodies: Chains::new(&mut cx, block_size)?,
            directory: Directory::new(&mut cx)?,
            register: Register::of(Rows::scratch(&cx.space, RIGHTS, 0)?)?,
            grants: Grants::new(&cx.space, Vec::new())?,
            lines: Rows::create(&cx.space, LINE, 0)?,
            index: None,
            cx,
        })
    }

    pub fn open(mut cx: Context<S>, mut saved: Saved, secrets: Secrets) -> Result<Self> {
        Ok(Self {
            bodies: Chains::open(&mut cx, &mut saved)?,
            directory: Directory::open(&mut cx, &mut saved, secrets.documents)?,
            register: Register::open(&cx.space, &mut saved, secrets.seats.len())?,
            grants: Grants::open(&cx.space, &mut saved, secrets.seats)?,
            lines: saved.rows(&cx.space, LINE)?,
            index: (!saved.numbers.is_empty())
                .then(|| Index::open(&mut cx, &mut saved))
                .transpose()?,
            cx,
        })
    }

    /// Gives the numbers to [open](Self::open) it by.
    pub fn save(&mut self) -> Result<Vec<u64>> {
        let mut numbers = Vec::new();
        self.bodies.save(&mut numbers)?;
        self.directory.save(&mut numbers)?;
        self.register.save(&mut numbers);
        self.grants.save(&mut numbers);
        numbers.push(self.lines.id().0);
        self.index.as_mut().map_or(Ok(()), |index| index.save(&mut numbers))?;
        Ok(numbers)
    }

    pub fn secrets(&self) -> Secrets {
        Secrets { documents: self.directory.documents, seats: self.grants.seats.clone() }
    }

    pub fn fill(&self) -> Fill {
        Fill {
            numbers: self.register.last(),
            blocks: self.bodies.bound(),
            block_capacity: self.bodies.capacity(),
            lines: self.lines.len(),
            line_capacity: self.line_capacity(),
        }
    }

    /// Changes the layout of a collection that has never had a document.
    pub fn configure(&mut self, layout: Layout) -> Result<()> {
        self.cx.layout = layout;
        let bodies = Chains::new(&mut self.cx, layout.document_block as usize)?;
        std::mem::replace(&mut self.bodies, bodies).destroy()?;
        std::mem::replace(&mut self.directory, Directory::new(&mut self.cx)?).destroy()
    }

    /// A padded request sweeps only before its stages, so that no sweep depends on what it is.
    /// Room is given back first if it `may_shrink`.
    pub fn run(&mut self, job: &Job, mut upload: Upload<S>, may_shrink: bool) -> Result<Answer<S>> {
        let (mut answer, more) = (Answer::empty(&self.cx)?, job.arrivals());
        let is_cramped = |it: &Self| it.register.last() + more > it.directory.last_number();
        answer.swept =
            self.sweep_if_needed(may_shrink, job.pad().is_some() && is_cramped(self), more)?;
        if is_cramped(self) {
            // The index is built once the new documents are in.
            let census = self.census()?;
            self.renumber(census, more, false)?;
        }
        if !self.bodies.has_room(job.blocks.shown) || !self.directory.names.has_room(more) {
            self.census()?;
        }
        self.bodies.reserve(&mut self.cx, job.blocks.shown)?;
        self.directory.names.reserve(&mut self.cx, more)?;

        if job.may(&[Search, Fetch, Get]) {
            self.read(job, &mut upload, &mut answer)?;
        }
        if job.may(&[Add, Remove]) {
            self.change(job, upload, &mut answer.ruling)?;
            if job.pad().is_none() {
                let may_shrink = job.may(&[Remove]) || job.reindexes() || self.is_due();
                answer.swept |= self.sweep_if_needed(may_shrink, false, 0)?;
            }
        }
        Ok(answer)
    }

    /// How many lines there may be before the index is built anew.
    fn line_capacity(&self) -> u64 {
        let indexed = self.index.as_ref().map_or(0, |index| index.lines);
        indexed + LEAST_RECENT.max(indexed / INDEXED_PER_RECENT)
    }

    fn is_due(&self) -> bool {
        self.lines.len() > self.line_capacity()
    }

    /// The bytes of documents and names that there is room for.
    pub fn room(&self) -> u64 {
        self.bodies.room() + self.directory.names.room()
    }

    /// Sweeps if that is due or `needed`, or if it `may_shrink` and half of the room, or of the
    /// lines, would come back. Tells whether it did.
    fn sweep_if_needed(&mut self, may_shrink: bool, needed: bool, more: u64) -> Result<bool> {
        let is_due = needed || self.is_due();
        if !is_due && !may_shrink {
            return Ok(false);
        }
        let census = self.census()?;
        let least = self.bodies.least_room() + self.directory.names.least_room();
        let shrinks = may_shrink
            && (least <= self.room() / 2 || (1..=self.lines.len() / 2).contains(&census.lines));
        if is_due || shrinks {
            self.sweep(census, more, shrinks)?;
        }
        Ok(is_due || shrinks)
    }

    /// Counts the documents, and tightens every bound by that.
    pub fn census(&mut self) -> Result<Census> {
        let mut census = self.register.census()?;
        census.documents = census.documents.min(self.register.last());
        census.lines = census.lines.min(self.lines.len());
        self.bodies.tighten(census.blocks);
        self.directory.names.tighten(census.documents);
        Ok(census)
    }

    /// Drops the lines of documents that are gone, and builds the index anew, with room for `more`
    /// documents. If it `repacks`, the blocks and names move into as little room as will do.
    pub fn sweep(&mut self, census: Census, more: u64, repacks: bool) -> Result<()> {
        self.renumber(census, more, repacks)?;
        let documents = self.register.last();
        if documents > 0 {
            self.index =
                Some(Index::build(&mut self.cx, &mut self.lines, documents, census.postings)?);
        }
        Ok(())
    }

    /// Numbers the documents afresh, in the same order, which leaves them without an index.
    fn renumber(&mut self, census: Census, more: u64, repacks: bool) -> Result<()> {
        self.index.take().map_or(Ok(()), Index::destroy)?;
        let (last, bound) = (self.register.last(), census.documents.next_multiple_of(GROUP as u64));
        let bodies = repacks.then_some(&mut self.bodies);
        self.directory.renumber(&mut self.cx, [last, bound, more], bodies)?;
        let lines =
            forward::renumber(&mut self.lines, self.register.renumber(bound)?, census.lines)?;
        rewrite(&mut self.lines, lines)
    }
}
