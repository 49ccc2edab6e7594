//! The documents of a store: opened on first use, and saved with each commit.

use oubliette_primitives::rand_core::CryptoRng;
use oubliette_primitives::state::Record;
use oubliette_primitives::{Byte, Custody, DOCUMENT_ORAMS, MemoryId, Persistent, Random, Secret};
use oubliette_protocol::documents::{Action, Layout, OramScheme, Order, Shape, Status};
use oubliette_protocol::{Failure, Result, SqlState};

use crate::collection::{Collection, NUMBERS};
use crate::context::{Context, DAMAGED, Saved};
use crate::directory::Counts;
use crate::job::{Job, malformed};
use crate::{Answer, Upload};

const KIND: &[u8; 8] = b"docs  01";
/// The record starts with the layout and the fill, which can then be told without opening an ORAM.
const SUMMARY: usize = 7;

/// All the documents in a space.
///
/// # Leakage
/// As the [crate] says, for every method.
///
/// # Errors
/// A request whose public part is wrong fails and changes nothing. Any other refusal is a secret
/// verdict in its [`Answer`]. If the space fails, the documents are [broken](Self::is_broken).
pub struct Documents<S: Persistent> {
    space: S,
    random: Random,
    record: Record,
    saved: Option<Snapshot>,
    open: Option<Collection<S>>,
    unsaved: bool,
    broken: bool,
}

/// What the record holds.
struct Snapshot {
    id: MemoryId,
    numbers: [u64; SUMMARY + NUMBERS],
    counts: Counts,
}

impl<S: Persistent> Documents<S> {
    /// Those that were saved under `id`, or none. No ORAM is opened before it is used.
    pub fn open(space: &S, id: Option<MemoryId>, rng: &mut impl CryptoRng) -> Result<Self> {
        let (mut record, mut saved) = (Record::default(), None);
        if let Some(id) = id {
            let (numbers, counts);
            (record, numbers, counts) = Record::open(space, id, KIND)?;
            let counts = Counts::load(counts.get(..Counts::SIZE).ok_or(DAMAGED)?);
            saved = Some(Snapshot { id, numbers, counts });
        }
        let (space, random) = (space.clone(), Random::new(rng));
        Ok(Self { space, random, record, saved, open: None, unsaved: false, broken: false })
    }

    /// The name to open them by. Writes nothing if they have not been used.
    pub fn save(&mut self) -> Result<Option<MemoryId>> {
        self.check_whole()?;
        let mut numbers = self.summary().map_or(Vec::new(), |(summary, _)| summary.into());
        if let Some(collection) = self.open.as_mut().filter(|_| self.unsaved) {
            collection.save(&mut numbers)?;
            let (counts, mut secret) = (collection.directory.counts, [Byte::new(0); Counts::SIZE]);
            counts.store(&mut secret);
            let id = self.record.save(&self.space, KIND, &numbers, &[&secret])?;
            let numbers = numbers.try_into().map_err(|_| DAMAGED)?;
            (self.saved, self.unsaved) = (Some(Snapshot { id, numbers, counts }), false);
        }
        Ok(self.saved.as_ref().map(|saved| saved.id))
    }

    /// Whether a failure has left things half done, so that the store must be opened again.
    pub fn is_broken(&self) -> bool {
        self.broken
    }

    /// How documents are kept, or will be.
    pub fn layout(&self) -> Layout {
        let mut layout = Layout::default();
        if let Some(([is_path, index_block, document_block, ..], _)) = self.summary() {
            layout.scheme = if is_path == 1 { OramScheme::Path } else { OramScheme::Circuit };
            (layout.index_block, layout.document_block) =
                (index_block as u32, document_block as u32);
        }
        layout
    }

    /// The sizes, for the owner, unless no request has been made yet.
    pub fn status(&self) -> Option<Status> {
        let ([.., blocks, block_capacity, keywords, keyword_capacity], counts) = self.summary()?;
        let count = counts.documents.declassify("a result, on its way to the user who asked");
        let (layout, count) = (self.layout(), count.to_le_bytes().into());
        Some(Status { layout, count, blocks, block_capacity, keywords, keyword_capacity })
    }

    /// Chooses the layout. Fails if it is out of bounds, or a document may have been added.
    pub fn configure(&mut self, layout: Layout, custody: &mut dyn Custody) -> Result<()> {
        if layout.check()? == self.layout() {
            return Ok(());
        }
        if self.summary().is_some_and(|([_, _, _, blocks, ..], _)| blocks > 0) {
            let message = "the layout is fixed once documents have been added";
            return Err(Failure::new(SqlState::OBJECT_IN_USE, message).with_help(
                "choose it first, in a new store; a padded search counts as an addition",
            ));
        }
        self.with(custody, |collection| {
            let Context { space, random, .. } = &mut collection.cx;
            let cx = Context { space: space.clone(), layout, random: Random::new(random) };
            std::mem::replace(collection, Collection::new(cx)?).destroy()
        })
    }

    /// A place for the rows of a request.
    pub fn upload(&self) -> Result<Upload<S>> {
        Upload::new(&self.space, self.layout())
    }

    /// Carries out a request of `user`, who is zero for the owner.
    pub fn run(
        &mut self,
        user: Secret<u64>,
        shape: Shape,
        order: &Order,
        upload: Upload<S>,
        custody: &mut dyn Custody,
    ) -> Result<Answer<S>> {
        let job = Job::new(shape, order, upload.lens(), user)?;
        if upload.blocks.width() != 1 + self.layout().document_block as usize {
            return Err(malformed());
        }
        self.with(custody, |collection| collection.run(&job, upload))
    }

    /// Gives a user a permission on the uploaded names, for the owner. `users` are the numbers of
    /// all the store's users.
    pub fn grant(
        &mut self,
        grant: (Secret<u64>, Byte),
        order: &Order,
        mut upload: Upload<S>,
        users: &[Secret<u64>],
        custody: &mut dyn Custody,
    ) -> Result<Answer<S>> {
        // Its rows are those of a removal.
        let job = Job::new(Shape::Plain(Action::Remove), order, upload.lens(), Secret::new(0))?;
        self.with(custody, |collection| {
            let mut answer = Answer::empty(&collection.cx)?;
            collection.grant(grant, (&mut upload.names, job.names), users, &mut answer.ruling)?;
            Ok(answer)
        })
    }

    fn with<R>(
        &mut self,
        custody: &mut dyn Custody,
        work: impl FnOnce(&mut Collection<S>) -> oubliette_primitives::Result<R>,
    ) -> Result<R> {
        self.check_whole()?;
        let collection = match self.open.take() {
            Some(collection) => collection,
            None => self.check_out(custody)?,
        };
        (self.broken, self.unsaved) = (true, true);
        let result = work(self.open.insert(collection))?;
        self.broken = false;
        Ok(result)
    }

    fn check_out(&mut self, custody: &mut dyn Custody) -> Result<Collection<S>> {
        let (layout, stop) = (self.layout(), custody.check_out(DOCUMENT_ORAMS)?);
        let cx =
            Context { space: self.space.clone(), layout, random: Random::new(&mut self.random) };
        self.broken = true;
        Ok(match &self.saved {
            Some(Snapshot { numbers, counts, .. }) => {
                Collection::open(cx, Saved { numbers: &numbers[SUMMARY..], stop }, *counts)?
            }
            None => Collection::new(cx)?,
        })
    }

    fn check_whole(&self) -> Result<()> {
        if self.broken {
            return Err(Failure::new(
                SqlState::IO_ERROR,
                "the documents stopped at an earlier error",
            ));
        }
        Ok(())
    }

    fn summary(&self) -> Option<([u64; SUMMARY], Counts)> {
        let Some(Collection { cx, bodies, index, directory, .. }) = &self.open else {
            let saved = self.saved.as_ref()?;
            return Some((*saved.numbers.first_chunk()?, saved.counts));
        };
        let [keywords, keyword_capacity] = index.fill();
        let summary = [
            (cx.layout.scheme == OramScheme::Path).into(),
            cx.layout.index_block.into(),
            cx.layout.document_block.into(),
            bodies.bound(),
            bodies.capacity(),
            keywords,
            keyword_capacity,
        ];
        Some((summary, directory.counts))
    }
}
