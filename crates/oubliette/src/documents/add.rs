//! Reading documents, and adding them.

use std::collections::HashSet;
use std::fmt;
use std::io::Read;

use oubliette_protocol::documents::{Action, Existing, KEYWORD_HASH, KEYWORD_ROW};
use oubliette_protocol::message::Cells;
use oubliette_protocol::{Failure, SqlState};

use super::send::Outgoing;
use super::text::{Scanner, Vocabulary};
use super::{Documents, check_name};
use crate::Result;
use crate::error::bad_argument;
use crate::link::Link;
use crate::reading::read_up_to;

/// The most bytes in a document.
pub const MAX_DOCUMENT_BYTES: u64 = 1 << 30;
/// About how much of a document is read at a time. Its encoding is judged by as much.
const WINDOW: usize = 4 << 20;
/// What the largest padded request holds, in the largest blocks.
const MOST_HELD: u64 = 2 << 30;

/// Documents on their way in. None is added until [`commit`](Self::commit).
///
/// Text in UTF-8, in UTF-16 with a byte order mark or in Windows-1252 is indexed. Other bytes are
/// only kept. Without padding, contents are sent as they are read, and only the names and the
/// keywords wait in memory. With it, nothing is sent before the commit.
///
/// # Leakage
/// The totals of documents, of their blocks and of each one's distinct keywords, rounded.
#[must_use = "nothing is added until it is committed"]
pub struct Addition<'a> {
    bundle: Bundle,
    way: Way<'a>,
    existing: Existing,
    skipped: &'a mut u64,
}

enum Way<'a> {
    Streamed(Box<Outgoing<'a>>),
    Held(&'a mut dyn Link, u32),
}

impl fmt::Debug for Addition<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Addition")
            .field("documents", &self.bundle.documents.len())
            .finish_non_exhaustive()
    }
}

impl<'a> Addition<'a> {
    pub(super) fn new(documents: &'a mut Documents<'_>, bundle: Bundle) -> Result<Self> {
        documents.check_pad()?;
        let Documents { link, pad, existing, skipped } = documents;
        let way = match *pad {
            None => Way::Streamed(Box::new(Outgoing::new(*link, None, true)?)),
            Some(pad) => Way::Held(*link, pad),
        };
        *skipped = 0;
        Ok(Self { bundle, way, existing: *existing, skipped })
    }

    /// Reads `contents` to its end, as the document `name`.
    ///
    /// Fails for a name that is empty, is over 1,024 bytes, has a zero byte or came before. After
    /// any other failure, such as one to read or a document of over 1 GiB, the whole addition is void.
    pub fn add(&mut self, name: &str, mut contents: impl Read) -> Result<()> {
        let request =
            if let Way::Streamed(request) = &mut self.way { Some(&mut **request) } else { None };
        Ok(self.bundle.read(name, &mut contents, request)?)
    }

    /// Adds all the documents, or none. Fails if a name exists, unless the documents were told to
    /// [replace](Documents::replace) or to [skip](Documents::skip_existing) it. Fails as
    /// [denied](crate::ErrorKind::Denied) unless the user is the owner, or may write a document of
    /// each name.
    pub fn commit(self) -> Result<()> {
        let request = match self.way {
            Way::Streamed(request) => *request,
            Way::Held(link, pad) => Outgoing::new(link, Some(pad), true)?,
        };
        self.bundle.send(request, self.existing).map(|skipped| *self.skipped = skipped)
    }
}

/// Documents that have been read into memory, for [`Documents::add_bundle`]. Filled before a store
/// is opened, it keeps the time that reading takes from the host.
#[derive(Default)]
pub struct Bundle {
    documents: Vec<Document>,
    names: HashSet<String>,
    vocabulary: Vocabulary,
    window: Cells,
    held: u64,
    /// Whether a document failed halfway.
    void: bool,
}

struct Document {
    name: String,
    size: u64,
    /// Places in the vocabulary.
    keywords: Vec<u32>,
    /// Its bytes, unless they have been sent.
    contents: Option<Cells>,
}

impl fmt::Debug for Bundle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Bundle").field("documents", &self.documents.len()).finish_non_exhaustive()
    }
}

impl Bundle {
    /// A bundle of no documents.
    pub fn new() -> Self {
        Self::default()
    }

    /// As [`Addition::add`]. It also fails once the bundle holds over 2 GiB.
    pub fn add(&mut self, name: &str, mut contents: impl Read) -> Result<()> {
        Ok(self.read(name, &mut contents, None)?)
    }

    /// Gives the number of documents that were skipped.
    fn send(self, mut request: Outgoing, existing: Existing) -> Result<u64> {
        self.check_whole()?;
        let Self { documents, vocabulary, .. } = self;
        if documents.is_empty() && request.is_plain() {
            return Ok(0);
        }
        for contents in documents.iter().flat_map(|document| &document.contents) {
            send_blocks(&mut request, true, contents)?;
        }
        let hashes = &vocabulary.into_hashes();
        request.keywords((0_u32..).zip(&documents).flat_map(|(place, document)| {
            document.keywords.iter().map(move |keyword| {
                let mut row = [0; KEYWORD_ROW];
                row[..KEYWORD_HASH].copy_from_slice(&hashes[*keyword as usize]);
                row[KEYWORD_HASH..].copy_from_slice(&place.to_le_bytes());
                row
            })
        }))?;
        request.names(documents.iter().map(|document| (&*document.name, document.size)))?;
        let names: Vec<_> = documents.into_iter().map(|document| document.name).collect();
        let names: Vec<_> = names.iter().map(String::as_str).collect();
        Ok(request.run_with(Action::Add, existing)?.accepted(&names)?.skipped())
    }

    /// Sends the bytes as they come if there is a `request`, and else holds them.
    fn read(
        &mut self,
        name: &str,
        contents: &mut dyn Read,
        mut request: Option<&mut Outgoing>,
    ) -> Result<(), Failure> {
        self.check_whole()?;
        check_name(name)?;
        if !self.names.insert(name.into()) {
            return Err(bad_argument(format!("two documents are named {name:?}")));
        }
        self.void = true;
        let full =
            WINDOW.next_multiple_of(request.as_ref().map_or(1, |request| request.block_size()));
        let (mut scanner, mut size, mut held) =
            (Scanner::new(&mut self.vocabulary), 0, Cells::default());
        loop {
            read_up_to(contents, full, &mut self.window).map_err(|error| {
                Failure::new(SqlState::IO_ERROR, format!("cannot read {name:?}: {error}"))
            })?;
            let first = size == 0;
            size += self.window.len() as u64;
            check_size(name, size, self.held)?;
            match &mut request {
                Some(request) => send_blocks(request, first, &self.window)?,
                None => held.with_room(self.window.len()).extend_from_slice(&self.window),
            }
            let last = self.window.len() < full;
            scanner.scan(&self.window, last);
            if last {
                break;
            }
        }
        self.held += held.len() as u64;
        let (keywords, contents) = (scanner.finish(), request.is_none().then_some(held));
        self.documents.push(Document { name: name.into(), size, keywords, contents });
        self.void = false;
        Ok(())
    }

    fn check_whole(&self) -> Result<(), Failure> {
        if self.void {
            let failure = bad_argument("an earlier document of this addition failed");
            return Err(failure.with_help("nothing was added"));
        }
        Ok(())
    }
}

/// Fails for a document of this `size`, beside so many bytes that are `held`.
fn check_size(name: &str, size: u64, held: u64) -> Result<(), Failure> {
    let message = if size > MAX_DOCUMENT_BYTES {
        format!("{name:?} is over the limit of {} GiB for a document", MAX_DOCUMENT_BYTES >> 30)
    } else if held + size > MOST_HELD {
        format!("over {} GiB of documents cannot be held, or padded", MOST_HELD >> 30)
    } else {
        return Ok(());
    };
    Err(Failure::new(SqlState::LIMIT_EXCEEDED, message).with_help("nothing was added"))
}

/// Sends `bytes`, which are the `first` of their document or follow whole blocks of it. An empty
/// document takes one block.
fn send_blocks(request: &mut Outgoing, first: bool, bytes: &[u8]) -> Result<(), Failure> {
    if first && bytes.is_empty() {
        return request.block(true, &[]);
    }
    let mut blocks = bytes.chunks(request.block_size()).enumerate();
    blocks.try_for_each(|(i, block)| request.block(first && i == 0, block))
}
