//! The open structures, the order of a request's stages, and the sweep.

use oubliette_primitives::{Persistent, Result, Rows};
use oubliette_protocol::documents::Action::{Add, Fetch, Get, Remove, Search};

use crate::chains::Chains;
use crate::context::{Context, Saved};
use crate::directory::{Counts, Directory};
use crate::grants::Grants;
use crate::index::Index;
use crate::job::Job;
use crate::{Answer, Upload};

/// How many numbers a collection saves.
pub(crate) const NUMBERS: usize = 16;

pub(crate) struct Collection<S: Persistent> {
    pub cx: Context<S>,
    pub bodies: Chains<S>,
    pub directory: Directory<S>,
    pub index: Index<S>,
    pub grants: Grants<S>,
}

impl<S: Persistent> Collection<S> {
    pub fn new(mut cx: Context<S>) -> Result<Self> {
        let block_size = cx.layout.document_block as usize;
        Ok(Self {
            bodies: Chains::new(&mut cx, block_size)?,
            directory: Directory::new(&mut cx)?,
            index: Index::new(&mut cx)?,
            grants: Grants::new(&mut cx)?,
            cx,
        })
    }

    pub fn open(mut cx: Context<S>, mut saved: Saved, counts: Counts) -> Result<Self> {
        Ok(Self {
            bodies: Chains::open(&mut cx, &mut saved)?,
            directory: Directory::open(&mut cx, &mut saved, counts)?,
            index: Index::open(&mut cx, &mut saved)?,
            grants: Grants::open(&mut cx, &mut saved)?,
            cx,
        })
    }

    pub fn save(&mut self, numbers: &mut Vec<u64>) -> Result<()> {
        self.bodies.save(numbers)?;
        self.directory.save(numbers)?;
        self.index.save(numbers)?;
        self.grants.save(numbers)
    }

    pub fn destroy(self) -> Result<()> {
        self.bodies.destroy()?;
        self.directory.destroy()?;
        self.index.destroy()?;
        self.grants.destroy()
    }

    pub fn run(&mut self, job: &Job, mut upload: Upload<S>) -> Result<Answer<S>> {
        if job.pad().is_some() {
            self.make_room_for_padded(job)?;
        }
        let mut answer = Answer::empty(&self.cx)?;
        if job.may(&[Search, Fetch, Get]) {
            self.read(job, &mut upload, &mut answer)?;
        }
        if job.may(&[Add, Remove]) {
            self.change(job, upload, &mut answer.ruling)?;
        }
        Ok(answer)
    }

    /// Makes room first, so that neither growth nor a sweep depends on what this request is.
    fn make_room_for_padded(&mut self, job: &Job) -> Result<()> {
        let [blocks, keywords, names] = job.shown();
        self.bodies.reserve(&mut self.cx, blocks)?;
        self.directory.names.reserve(&mut self.cx, names)?;
        if self.is_due() || !self.reserve(names, keywords)? {
            let postings = self.sweep(names)?;
            self.rebuild_index(postings, keywords)?;
        }
        Ok(())
    }

    pub fn is_due(&self) -> bool {
        self.directory.is_due() || self.index.is_due()
    }

    /// Makes room for new numbers and postings, or tells that it takes a sweep.
    pub fn reserve(&mut self, numbers: u64, postings: u64) -> Result<bool> {
        Ok(self.directory.reserve(numbers) && self.index.reserve(&mut self.cx, postings)?)
    }

    /// Numbers the documents afresh, with room for `more`, and gives the postings that are not
    /// stale. The index must then be [rebuilt](Self::rebuild_index).
    pub fn sweep(&mut self, more: u64) -> Result<Rows<S>> {
        let mut successors = self.directory.renumber(&mut self.cx, more, None)?;
        self.index.postings(&mut successors)
    }

    /// The bytes of documents and names that there is room for.
    pub fn room(&self) -> u64 {
        self.bodies.room() + self.directory.names.room()
    }

    /// Whether a [`repack`](Self::repack) would give back half of the room.
    pub fn is_mostly_empty(&self) -> bool {
        self.bodies.least_room() + self.directory.names.least_room() <= self.room() / 2
    }

    /// Builds all but the grants anew from the documents that exist, in as little room as will do.
    pub fn repack(&mut self) -> Result<()> {
        let mut successors = self.directory.renumber(&mut self.cx, 0, Some(&mut self.bodies))?;
        let postings = self.index.postings(&mut successors)?;
        self.rebuild_index(postings, 0)
    }

    pub fn rebuild_index(&mut self, postings: Rows<S>, spare: u64) -> Result<()> {
        let index = Index::build(&mut self.cx, postings, spare)?;
        std::mem::replace(&mut self.index, index).destroy()
    }
}
