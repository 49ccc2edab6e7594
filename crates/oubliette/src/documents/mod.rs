//! Documents, and searching them.

mod add;
mod folder;
mod found;
mod layout;
mod paced;

use std::fmt;
use std::io::{self, Write};
use std::path::Path;

use oubliette_documents::{Incoming, Link as _, Outgoing, Query, check_name, no_such_document};
use oubliette_protocol::documents::{Action, Existing, MAX_PAD, MAX_TOP, Reply, Request};
use oubliette_protocol::message;
use oubliette_protocol::{Failure, SqlState};

pub use self::add::{Addition, Bundle, Reindexed, Unindexed};
pub use self::folder::DocumentFolder;
use self::folder::Draft;
pub use self::found::{Match, Matches, Snippet};
pub use self::layout::{DocumentLayout, DocumentStatus, OramScheme};
use crate::error::bad_argument;
use crate::link::{Link, unexpected_reply};
use crate::users::padded_name;
use crate::{Permission, Result, Store};

impl Store {
    /// The store's documents.
    ///
    /// ```
    /// # let folder = tempfile::tempdir()?;
    /// # let (keys, notes) = (folder.path().join("keys"), folder.path().join("notes"));
    /// # let mut store = oubliette::Options::new().home(keys).create(notes)?;
    /// let mut documents = store.documents();
    /// documents.add("monday.txt", "Fever, and a dry cough".as_bytes())?;
    /// documents.add("friday.txt", "No fever".as_bytes())?;
    /// assert_eq!(documents.search("fever NOT cough")?, ["friday.txt"]);
    /// assert_eq!(documents.get("friday.txt")?, b"No fever");
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn documents(&mut self) -> Documents<'_> {
        let (link, added) = (Wire(&mut *self.link), Added::default());
        Documents { link, pad: None, top: None, existing: Existing::Refuse, added }
    }
}

/// The documents of a [`Store`]: any bytes under a name, with the words of their text indexed.
///
/// Each change is all or nothing, and is durable once it returns. To a user, a document that they
/// may not read does not exist: no answer, rank or failure depends on it. Names that differ only in
/// Unicode normalisation are one name.
///
/// # Leakage
/// The kind of each request, and its totals of words, documents and their blocks, each rounded up
/// to a power of two. How full the store is, rounded, at each sweep. Not words, names or contents,
/// how common a word is, whether a request repeats, or, but for what a sweep shows, whether it was
/// refused.
pub struct Documents<'a> {
    link: Wire<'a>,
    pad: Option<u32>,
    top: Option<u32>,
    existing: Existing,
    added: Added,
}

/// What there is to tell of the last addition.
#[derive(Default)]
struct Added {
    skipped: u64,
    unindexed: Vec<Unindexed>,
    is_legacy: bool,
}

/// A link that carries requests about documents.
struct Wire<'a>(&'a mut dyn Link);

impl oubliette_documents::Link for Wire<'_> {
    fn call(&mut self, request: Request) -> Result<Reply, Failure> {
        match self.0.call(message::Request::Documents(request))? {
            message::Reply::Documents(reply) => Ok(reply),
            _ => Err(unexpected_reply()),
        }
    }
}

impl fmt::Debug for Documents<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Documents").field("pad", &self.pad).finish_non_exhaustive()
    }
}

impl Documents<'_> {
    /// Pads every search, read, addition and removal to `size`, from 1 to 65,536, or to none.
    ///
    /// The size bounds a request's documents, their blocks, their lines of 64 words, and a
    /// query's words, though 64 lines or words always fit. A request that outgrows it fails, and is
    /// never cut short.
    /// It is [denied](crate::ErrorKind::Denied) to a user who has no grant on any document, or who
    /// asks for more than the owner's [limit](Self::limit_padding).
    ///
    /// # Leakage
    /// Of such a request the host learns this size alone, and not its kind; or that the user may
    /// not pad so.
    #[must_use]
    pub fn pad(self, size: impl Into<Option<u32>>) -> Self {
        Self { pad: size.into(), ..self }
    }

    /// Lets each search give only the best `count` documents, from 1 to 65,536, best first; or all.
    ///
    /// They are ranked by BM25, over the documents that the user may read. Of two that rank alike,
    /// the one that was added first comes first.
    ///
    /// # Leakage
    /// This count, in place of the number of results. Queries of up to four words look alike.
    #[must_use]
    pub fn top(self, count: impl Into<Option<u32>>) -> Self {
        Self { top: count.into(), ..self }
    }

    /// Lets additions replace documents of the same names, whose readers can then read the new ones.
    /// Lets [`fetch_into`](Self::fetch_into) replace files too.
    ///
    /// # Leakage
    /// None.
    #[must_use]
    pub fn replace(self) -> Self {
        Self { existing: Existing::Replace, ..self }
    }

    /// Lets additions leave out documents whose names exist, and [`fetch_into`](Self::fetch_into)
    /// those whose files do.
    ///
    /// # Leakage
    /// None.
    #[must_use]
    pub fn skip_existing(self) -> Self {
        Self { existing: Existing::Skip, ..self }
    }

    /// How many documents the last addition through this value left out.
    pub fn skipped(&self) -> u64 {
        self.added.skipped
    }

    /// The text that the last addition through this value could not read.
    pub fn unindexed(&self) -> &[Unindexed] {
        &self.added.unindexed
    }

    /// Whether the last addition through this value went into an index of format 1, which wants to
    /// be [built anew](Self::reindex).
    pub fn needs_reindexing(&self) -> bool {
        self.added.is_legacy
    }

    /// Sets the largest [padding](Self::pad) that other users may ask for, from 0 to 65,536. It is
    /// 1,024 at first. Fails for all but the owner.
    ///
    /// # Leakage
    /// The limit.
    pub fn limit_padding(&mut self, size: u32) -> Result<()> {
        Ok(self.link.call(Request::LimitPadding(size)).map(drop)?)
    }

    /// Chooses how documents are kept. Fails for all but the owner, for block sizes out of bounds,
    /// and once a document has been added or a padded request made.
    ///
    /// # Leakage
    /// The layout.
    pub fn configure(&mut self, layout: DocumentLayout) -> Result<()> {
        Ok(self.link.call(Request::Configure(layout.in_transit())).map(drop)?)
    }

    /// Adds one document, as [`Addition::commit`] does. An [`Addition`] is far quicker for many.
    pub fn add(&mut self, name: &str, contents: impl io::Read) -> Result<()> {
        let mut addition = self.begin_addition()?;
        addition.add(name, contents)?;
        addition.commit()
    }

    /// Starts to add many documents at once.
    pub fn begin_addition(&mut self) -> Result<Addition<'_>> {
        Addition::new(self, Bundle::new())
    }

    /// Adds documents that were read beforehand, as [`Addition::commit`] does.
    pub fn add_bundle(&mut self, bundle: Bundle) -> Result<()> {
        Addition::new(self, bundle)?.commit()
    }

    /// Removes documents, and the grants on them. Fails, and removes none, if one does not exist or
    /// the user may not change it. Where a user may not write, these two are the same
    /// [denial](crate::ErrorKind::Denied).
    ///
    /// # Leakage
    /// The number of names, rounded.
    pub fn remove(&mut self, names: &[impl AsRef<str>]) -> Result<()> {
        let names = checked(names)?;
        if names.is_empty() && self.pad.is_none() {
            return Ok(());
        }
        self.request(|mut request| {
            let names = request.names(&names)?;
            Ok(request.run(Action::Remove)?.accepted(&names).map(drop)?)
        })
    }

    /// Sets what `user` may do with documents. A grant outlasts replacement. Fails, and changes
    /// nothing, for all but the owner; if the user or one of the documents does not exist; or if a
    /// [folder's grant](Self::grant_folder) would leave the user more than this.
    ///
    /// # Leakage
    /// That a grant was made, whether the user exists, and the number of names, rounded. Padding
    /// does not apply.
    pub fn grant(
        &mut self,
        user: &str,
        permission: Permission,
        names: &[impl AsRef<str>],
    ) -> Result<()> {
        let (names, grantee) = (checked(names)?, padded_name(user)?);
        if names.is_empty() {
            return Ok(());
        }
        self.link.request(None, |mut request| {
            let names = request.names(&names)?;
            granted(request.grant(grantee, permission.in_transit()), user, &names)
        })
    }

    /// Sets what `user` may do with every document whose name starts with `folder` and a slash, now
    /// or later. `/` is the folder of all documents. With [`Permission::Write`] they may also add
    /// names there. [`Permission::None`] takes back all their grants on and in the folder.
    ///
    /// Fails, and changes nothing, for all but the owner; if the user does not exist; or if the
    /// grant on a folder around this one would leave the user more than this.
    ///
    /// # Leakage
    /// That a grant on a folder was made, whether the user exists, and the number of folders that
    /// have grants, rounded.
    pub fn grant_folder(&mut self, user: &str, permission: Permission, folder: &str) -> Result<()> {
        let (grantee, request) = (padded_name(user)?, Outgoing::new(&mut self.link, None)?);
        granted(request.grant_folder(grantee, permission.in_transit(), folder), user, &[folder])
    }

    /// Reads every document again, and indexes it as an addition would. That gives the documents of
    /// a format 1 store all that searches can do. Grants stay as they are.
    ///
    /// Fails, and changes nothing, for all but the owner, or if another connection has changed the
    /// documents or sent a padded request meanwhile.
    ///
    /// # Leakage
    /// As a fetch and an addition of all the documents, and the time that reading them takes.
    /// Padding does not apply.
    pub fn reindex(&mut self) -> Result<Reindexed> {
        let done = oubliette_documents::reindex(&mut self.link)?;
        let unindexed = Unindexed::all(&done.gaps);
        Ok(Reindexed { count: done.count as u64, renamed: done.renamed, unindexed })
    }

    /// The sorted names of the documents in `folder` and the folders in it that the user may read.
    /// `/` and the empty name are the folder of all documents.
    ///
    /// # Leakage
    /// As a search that has those results.
    pub fn list(&mut self, folder: &str) -> Result<Vec<String>> {
        self.request(|request| Ok(request.list(folder)?))
    }

    /// The bytes of a document. Fails if there is none that the user may read.
    ///
    /// # Leakage
    /// The number of its blocks, rounded. A missing document looks like one of a single block.
    pub fn get(&mut self, name: &str) -> Result<Vec<u8>> {
        let mut contents = Vec::new();
        self.get_into(name, &mut contents).map(|()| contents)
    }

    /// As [`get`](Self::get), but writes the bytes to `out` as they come, and fails if that does.
    pub fn get_into(&mut self, name: &str, mut out: impl Write) -> Result<()> {
        check_name(name)?;
        self.request(|mut request| {
            request.names(&[name])?;
            let mut answer = request.run(Action::Get)?.accepted(&[name])?;
            let entry = answer.entries()?.pop().ok_or_else(|| no_such_document(name))?;
            Ok(answer.copy(&entry, &mut out)?.map_err(|error| unwritable(name, &error))?)
        })
    }

    /// The names of the documents that match `query` and that the user may read: sorted, or the
    /// [best](Self::top) first.
    ///
    /// A query is up to 256 words, alone or in `"phrases"`, with `NOT`, `AND` and `OR`, which bind in
    /// that order, and parentheses. Side by side means `AND`. Fails if it cannot be parsed, or is
    /// over 1 MiB long.
    ///
    /// # Leakage
    /// The numbers of its words and of results, rounded, and whether it has a phrase.
    pub fn search(&mut self, query: &str) -> Result<Vec<String>> {
        let names = |mut answer: Incoming| {
            Ok(answer.entries()?.into_iter().map(|entry| (entry.name, ())).collect())
        };
        Ok(self.ask(query, false, names)?.into_iter().map(|(name, ())| name).collect())
    }

    /// As [`search`](Self::search), and also fetches the documents, for their bytes or snippets.
    ///
    /// ```
    /// # let mut store = oubliette::Store::in_memory()?;
    /// let mut documents = store.documents().top(10);
    /// documents.add("monday.txt", "Fever, and a dry cough".as_bytes())?;
    /// for found in documents.find("\"dry cough\"")? {
    ///     assert_eq!(found?.snippet().to_string(), "Fever, and a [dry cough]");
    /// }
    /// # Ok::<(), oubliette::Error>(())
    /// ```
    ///
    /// # Leakage
    /// As `search`, and the total of the documents' blocks, rounded.
    pub fn find(&mut self, query: &str) -> Result<Matches> {
        let (query, top) = (Query::parse(query)?, self.top);
        self.request(|request| {
            let answer = request.search(&query, top, true)?;
            Matches::new(query, answer)
        })
    }

    /// As [`search`](Self::search), and also writes each document to what `open` gives for its
    /// name, in no particular order. If that fails for some, the others are still written, and then
    /// this fails. A name can hold anything: to write files, use [`fetch_into`](Self::fetch_into).
    ///
    /// # Leakage
    /// As `search`, and the total of the documents' blocks, rounded.
    pub fn fetch<W: Write>(
        &mut self,
        query: &str,
        open: impl FnMut(&str) -> io::Result<W>,
    ) -> Result<Vec<String>> {
        all_written(self.fetch_each(query, open, |_| Ok(()))?)
    }

    /// As [`fetch`](Self::fetch), into files under `folder`, which is created if need be.
    ///
    /// Nothing is written outside it, and no file is left half written. A file that exists is a
    /// failure, unless it is to be [replaced](Self::replace) or [skipped](Self::skip_existing).
    pub fn fetch_into(&mut self, query: &str, folder: impl AsRef<Path>) -> Result<Vec<String>> {
        Query::parse(query)?;
        let folder = DocumentFolder::create(folder)?.with(self.existing);
        all_written(self.fetch_to(query, &folder)?)
    }

    /// As [`fetch_into`](Self::fetch_into), but `folder` says what becomes of files that exist, and
    /// each name comes with the outcome of [writing](DocumentFolder::write) its document.
    pub fn fetch_to(
        &mut self,
        query: &str,
        folder: &DocumentFolder,
    ) -> Result<Vec<(String, io::Result<()>)>> {
        self.fetch_each(query, |name| folder.draft(name), Draft::keep)
    }

    /// As [`fetch`](Self::fetch), into memory: each name with its bytes, in the order of a search.
    pub fn fetch_all(&mut self, query: &str) -> Result<Vec<(String, Vec<u8>)>> {
        self.ask(query, true, |mut answer| {
            let mut documents = Vec::new();
            for entry in answer.entries()? {
                let mut bytes = Vec::new();
                answer
                    .copy(&entry, &mut bytes)?
                    .map_err(|error| unwritable(&entry.name, &error))?;
                documents.push((entry.name, bytes));
            }
            Ok(documents)
        })
    }

    /// Writes each document to what `open` gives, and hands that to `close` once it is whole.
    fn fetch_each<W: Write>(
        &mut self,
        query: &str,
        mut open: impl FnMut(&str) -> io::Result<W>,
        close: impl Fn(W) -> io::Result<()>,
    ) -> Result<Vec<(String, io::Result<()>)>> {
        self.ask(query, true, |mut answer| {
            let mut outcomes = Vec::new();
            for entry in answer.entries()? {
                let written = match open(&entry.name) {
                    Ok(mut out) => answer.copy(&entry, &mut out)?.and_then(|()| close(out)),
                    Err(error) => answer.copy(&entry, &mut io::sink())?.and(Err(error)),
                };
                outcomes.push((entry.name, written));
            }
            Ok(outcomes)
        })
    }

    /// Searches, and gives what `read` makes of each document: sorted by name, unless they are ranked.
    fn ask<T>(
        &mut self,
        query: &str,
        fetches: bool,
        read: impl FnOnce(Incoming) -> Result<Vec<(String, T)>>,
    ) -> Result<Vec<(String, T)>> {
        let (query, top) = (Query::parse(query)?, self.top);
        self.request(|request| {
            let mut results = read(request.search(&query, top, fetches)?)?;
            if top.is_none() {
                results.sort_unstable_by(|(a, _), (b, _)| a.cmp(b));
            }
            Ok(results)
        })
    }

    fn request<T>(&mut self, work: impl FnOnce(Outgoing) -> Result<T>) -> Result<T> {
        self.check_sizes()?;
        self.link.request(self.pad, work)
    }

    fn check_sizes(&self) -> Result<(), Failure> {
        for (what, size, most) in
            [("a padded size", self.pad, MAX_PAD), ("a count of best results", self.top, MAX_TOP)]
        {
            if size.is_some_and(|size| !(1..=most).contains(&size)) {
                return Err(bad_argument(format!("{what} is from 1 to {most}")));
            }
        }
        Ok(())
    }
}

/// The outcome of a grant to `user` on these `names`.
fn granted(answer: Result<Incoming, Failure>, user: &str, names: &[&str]) -> Result<()> {
    // The engine leaves the name out of its failures, whose length the host sees.
    let answer = answer.map_err(|failure| {
        let unknown = failure.state == SqlState::UNDEFINED_OBJECT;
        if unknown { failure.at(format_args!("user {user:?}")) } else { failure }
    })?;
    Ok(answer.accepted(names).map(drop)?)
}

/// The names of a fetch, unless one of its documents could not be written.
fn all_written(outcomes: Vec<(String, io::Result<()>)>) -> Result<Vec<String>> {
    let written = outcomes.iter().filter(|(_, outcome)| outcome.is_ok()).count();
    let help = format!("{written} of the {} documents were written", outcomes.len());
    let name = |(name, outcome): (String, io::Result<()>)| match outcome {
        Ok(()) => Ok(name),
        Err(error) => Err(unwritable(&name, &error).with_help(&help).into()),
    };
    outcomes.into_iter().map(name).collect()
}

/// The names, unless one is bad. That is found out before anything is sent.
fn checked(names: &[impl AsRef<str>]) -> Result<Vec<&str>, Failure> {
    names.iter().map(|name| check_name(name.as_ref()).map(|()| name.as_ref())).collect()
}

fn unwritable(name: &str, error: &io::Error) -> Failure {
    Failure::new(SqlState::IO_ERROR, format!("cannot write {name:?}: {error}"))
}
