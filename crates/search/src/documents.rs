//! The documents of a store: opened on first use, and saved with each commit.

use oubliette_primitives::rand_core::CryptoRng;
use oubliette_primitives::state::Record;
use oubliette_primitives::{
    Byte, Choice, Custody, DOCUMENT_ORAMS, MemoryId, Persistent, Random, Secret,
};
use oubliette_protocol::documents::{Action, Layout, MAX_PAD, OramScheme, Order, Shape, Status};
use oubliette_protocol::{Failure, Result, SqlState, require};

use crate::collection::Collection;
use crate::context::{Context, Saved};
use crate::directory::Counts;
use crate::job::{Job, malformed};
use crate::record::{Ledger, SUMMARY, Snapshot};
use crate::{Answer, Upload};

/// All the documents in a space.
///
/// # Leakage
/// As the [crate] says, for every method.
///
/// # Errors
/// A request whose public part is wrong, or too large for its user, fails and changes nothing. Any
/// other refusal is a secret verdict in its [`Answer`]. If the space fails, the documents are
/// [broken](Self::is_broken).
pub struct Documents<S: Persistent> {
    space: S,
    random: Random,
    record: Record,
    saved: Option<Snapshot>,
    ledger: Ledger,
    open: Option<Collection<S>>,
    unsaved: bool,
    /// Whether to save once more. One commit frees the room that was given back, and only the next
    /// can move the rest into it, so that the file shrinks.
    save_again: bool,
    broken: bool,
}

impl<S: Persistent> Documents<S> {
    /// Those that were saved under `id`, or none. No ORAM is opened before it is used.
    pub fn open(space: &S, id: Option<MemoryId>, rng: &mut impl CryptoRng) -> Result<Self> {
        let (record, saved, ledger) = match id.map(|id| Snapshot::open(space, id)).transpose()? {
            Some((record, saved, ledger)) => (record, Some(saved), ledger),
            None => Default::default(),
        };
        let (space, random) = (space.clone(), Random::new(rng));
        Ok(Self {
            space,
            random,
            record,
            saved,
            ledger,
            open: None,
            unsaved: false,
            save_again: false,
            broken: false,
        })
    }

    /// The name to open them by. Writes nothing if they have not been used.
    pub fn save(&mut self) -> Result<Option<MemoryId>> {
        self.check_whole()?;
        let mut numbers = self.summary().map_or(Vec::new(), |(summary, _)| summary.into());
        if let Some(collection) = self.open.as_mut().filter(|_| self.unsaved) {
            collection.save(&mut numbers)?;
            let state = (&*numbers, collection.directory.counts);
            self.saved = Some(Snapshot::save(&self.space, &mut self.record, state, self.ledger)?);
            self.unsaved = std::mem::take(&mut self.save_again);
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
        let pad_limit = self.ledger.pad_limit;
        Some(Status {
            layout,
            count,
            blocks,
            block_capacity,
            keywords,
            keyword_capacity,
            pad_limit,
        })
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

    /// Sets the largest padded size that others than the owner may ask for. Fails past [`MAX_PAD`].
    pub fn limit_padding(&mut self, limit: u32, custody: &mut dyn Custody) -> Result<()> {
        if limit > MAX_PAD {
            let rule = format!("a limit on padding is from 0 to {MAX_PAD}");
            return Err(Failure::new(SqlState::INVALID_PARAMETER, rule));
        }
        // Only an open collection is saved.
        self.with(custody, |_| Ok(())).map(|()| self.ledger.pad_limit = limit)
    }

    /// Fails if `pad` is over the limit, unless `user` is the owner.
    ///
    /// # Leakage
    /// Whether it failed.
    pub fn permit_padding(&self, user: Secret<u64>, pad: u32) -> Result<()> {
        let limit = self.ledger.pad_limit;
        require(user.is_zero() | Choice::new(pad <= limit), || {
            Failure::denied(format!("permission denied: only the owner may pad beyond {limit}"))
                .with_help("the owner can raise that with `oubliette docs configure --max-pad N`")
        })
    }

    /// Fails unless `user` is the owner or has a grant, and so may make the store find room for a
    /// padded or a long request.
    ///
    /// # Leakage
    /// Whether it failed.
    pub fn permit_large(&mut self, user: Secret<u64>, custody: &mut dyn Custody) -> Result<()> {
        let known = match self.summary() {
            Some(_) => self.with(custody, |collection| collection.grants.knows(user))?,
            None => user.is_zero(),
        };
        require(known, || {
            Failure::denied("permission denied: you have no grant on any document")
                .with_help("only the owner and users with a grant may pad, or send large requests")
        })
    }

    /// Sees to it that nothing is left of a document that was removed or replaced, from the next
    /// commit on, and gives its room back. `users` are the numbers of all the store's users.
    ///
    /// That takes about as long as adding every document anew, unless no request since the last
    /// purge could have removed one. Tells whether there was anything to do.
    pub fn purge(&mut self, users: &[Secret<u64>], custody: &mut dyn Custody) -> Result<bool> {
        let is_due = self.ledger.has_remains;
        if is_due {
            self.with(custody, |collection| {
                collection.repack()?;
                collection.grants.sweep(&mut collection.cx, 0, &mut collection.directory, users)
            })?;
            (self.ledger.has_remains, self.ledger.reserved) = (false, 0);
        }
        Ok(is_due)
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
        if let Shape::Padded(pad) = shape {
            self.permit_padding(user, pad)?;
            self.permit_large(user, custody)?;
        }
        // Room is kept for as long as requests come that are padded to about its size. It is not
        // given back at the end of one, since how much is left would tell a search from an update.
        let unwanted = self.ledger.reserved > 4 * job.pad().unwrap_or(0);
        let (answer, grew, was_used) = self.with(custody, |collection| {
            let gave_room_back = unwanted && collection.is_mostly_empty();
            if gave_room_back {
                collection.repack()?;
            }
            let (room, was_used) = (collection.room(), !collection.bodies.is_unused());
            let answer = Answer { gave_room_back, ..collection.run(&job, upload)? };
            Ok((answer, collection.room() > room, was_used))
        })?;
        let ([blocks, _, names], ledger) = (job.shown(), &mut self.ledger);
        let kept = if unwanted { 0 } else { ledger.reserved };
        ledger.reserved = if grew { kept.max(blocks).max(names) } else { kept };
        ledger.has_remains |= was_used && job.may(&[Action::Add, Action::Remove]);
        self.save_again |= answer.gave_room_back;
        Ok(answer)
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
