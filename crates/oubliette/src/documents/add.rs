//! Adding documents.

use std::fmt;
use std::io::Read;

use oubliette_documents::Gap;
use oubliette_protocol::documents::Existing;

use super::{Added, Documents, Wire};
use crate::Result;

/// Documents on their way in, as in a [`Bundle`]. Nothing is sent until [`commit`](Self::commit).
///
/// # Leakage
/// The totals of documents, of their blocks and of their words, rounded.
#[must_use = "nothing is added until it is committed"]
pub struct Addition<'a> {
    bundle: Bundle,
    link: Wire<'a>,
    pad: Option<u32>,
    existing: Existing,
    added: &'a mut Added,
}

impl fmt::Debug for Addition<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Addition")
            .field("documents", &self.bundle.0.count())
            .finish_non_exhaustive()
    }
}

impl<'a> Addition<'a> {
    pub(super) fn new(documents: &'a mut Documents<'_>, bundle: Bundle) -> Result<Self> {
        documents.check_sizes()?;
        let Documents { link, pad, existing, added, .. } = documents;
        *added = Added::default();
        Ok(Self { bundle, link: Wire(link.0), pad: *pad, existing: *existing, added })
    }

    /// Reads `contents` to its end, as the document `name`. Text that cannot be read is no failure:
    /// the bytes are kept all the same, and it is [reported](Documents::unindexed). Without the
    /// feature `formats`, only plain text can be read.
    ///
    /// Fails for a name that is empty, is over 1,024 bytes, has a zero byte or came before. After
    /// any other failure, such as one to read or a document of over 1 GiB, the whole addition is void.
    pub fn add(&mut self, name: &str, contents: impl Read) -> Result<()> {
        self.bundle.add(name, contents)
    }

    /// Adds all the documents, or none. Fails if a name exists, unless the documents were told to
    /// [replace](Documents::replace) or to [skip](Documents::skip_existing) it. Fails as
    /// [denied](crate::ErrorKind::Denied) unless the user is the owner, or for each name may write
    /// its document or a folder around it.
    pub fn commit(mut self) -> Result<()> {
        let bundle = self.bundle.0;
        bundle.check_whole()?;
        if bundle.count() == 0 && self.pad.is_none() {
            return Ok(());
        }
        *self.added = self.link.request(self.pad, |request| {
            let (unindexed, is_legacy) = (Unindexed::all(bundle.gaps()), request.is_legacy());
            Ok(Added { skipped: bundle.send(request, self.existing)?, unindexed, is_legacy })
        })?;
        Ok(())
    }
}

/// Documents that have been read, for [`Documents::add_bundle`]. Filled before a store is opened, it
/// keeps the time that reading takes from the host.
///
/// One document at a time is held whole. Beyond a few megabytes, the others wait in an encrypted
/// temporary file.
#[derive(Default)]
pub struct Bundle(oubliette_documents::Bundle);

impl fmt::Debug for Bundle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Bundle").field("documents", &self.0.count()).finish_non_exhaustive()
    }
}

impl Bundle {
    /// A bundle of no documents.
    pub fn new() -> Self {
        Self::default()
    }

    /// As [`Addition::add`].
    pub fn add(&mut self, name: &str, mut contents: impl Read) -> Result<()> {
        Ok(self.0.read(name, &mut contents)?)
    }
}

/// Text that is missing from the index. Its document is stored whole, and is found by its name and
/// by whatever else of it could be read.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Unindexed {
    /// The document's name.
    pub name: String,
    /// The way to the part whose text is missing, such as an attachment. Empty for the document itself.
    pub part: String,
    /// Why, in words that may change.
    pub reason: String,
}

impl Unindexed {
    pub(super) fn all(gaps: &[(String, Gap)]) -> Vec<Self> {
        let each = |(name, gap): &(String, Gap)| Self {
            name: name.clone(),
            part: gap.part.clone(),
            reason: gap.reason.to_string(),
        };
        gaps.iter().map(each).collect()
    }
}

/// What [`Documents::reindex`] did.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Reindexed {
    /// The number of documents.
    pub count: u64,
    /// The former and the new name of each document that had to get another, since two names
    /// differed only in Unicode normalisation.
    pub renamed: Vec<(String, String)>,
    /// The text that could not be read.
    pub unindexed: Vec<Unindexed>,
}
