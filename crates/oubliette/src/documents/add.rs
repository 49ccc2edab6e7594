use std::collections::HashSet;
use std::io::Read;

use oubliette_protocol::documents::{Action, KEYWORD_HASH, KEYWORD_ROW};
use oubliette_protocol::{Failure, SqlState};

use super::check_name;
use super::send::Outgoing;
use super::text::{Scanner, Vocabulary};
use crate::Result;
use crate::error::bad_argument;

/// About how much of a document is read at a time. Its encoding is judged by as much.
const WINDOW: usize = 4 << 20;

/// Documents on their way in. None is added or replaced until [`commit`](Self::commit).
///
/// Text in UTF-8, in UTF-16 with a byte order mark or in Windows-1252 is indexed. Other bytes are
/// only kept. Contents are sent as they are read; the names and the keywords wait in memory.
///
/// # Leakage
/// The totals of documents, of their blocks and of each one's distinct keywords, rounded.
#[must_use = "nothing is added until it is committed"]
pub struct Addition<'a> {
    /// Gone after a failure in the middle of a document.
    request: Option<Outgoing<'a>>,
    documents: Vec<Document>,
    names: HashSet<String>,
    vocabulary: Vocabulary,
    window: Vec<u8>,
}

struct Document {
    name: String,
    size: u64,
    /// Places in the vocabulary.
    keywords: Vec<u32>,
}

impl<'a> Addition<'a> {
    pub(super) fn new(request: Outgoing<'a>) -> Self {
        let (documents, names, vocabulary, window) = Default::default();
        Self { request: Some(request), documents, names, vocabulary, window }
    }

    /// Reads `contents` to its end, as the document `name`.
    ///
    /// Fails for a name that is empty, is over 1,024 bytes, has a zero byte or came before. After
    /// any other failure, such as one to read, the whole addition is void.
    pub fn add(&mut self, name: &str, mut contents: impl Read) -> Result<()> {
        Ok(self.read(name, &mut contents)?)
    }

    /// Adds all the documents, or none. Fails as [denied](crate::ErrorKind::Denied) unless the user
    /// is the owner, or may write a document of each name.
    pub fn commit(self) -> Result<()> {
        let Self { request, documents, vocabulary, .. } = self;
        let mut request = request.ok_or_else(void)?;
        if documents.is_empty() && request.is_plain() {
            return Ok(());
        }
        let hashes = vocabulary.into_hashes();
        request.keywords((0_u32..).zip(&documents).flat_map(|(place, document)| {
            let hashes = &hashes;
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
        Ok(request.run(Action::Add)?.accepted(&names).map(drop)?)
    }

    fn read(&mut self, name: &str, contents: &mut dyn Read) -> Result<(), Failure> {
        check_name(name)?;
        if !self.names.insert(name.into()) {
            return Err(bad_argument(format!("two documents are named {name:?}")));
        }
        let mut request = self.request.take().ok_or_else(void)?;
        let (block_size, mut size) = (request.block_size(), 0);
        let full = WINDOW.next_multiple_of(block_size);
        let mut scanner = Scanner::new(&mut self.vocabulary);
        loop {
            self.window.clear();
            contents.take(full as u64).read_to_end(&mut self.window).map_err(|error| {
                Failure::new(SqlState::IO_ERROR, format!("cannot read {name:?}: {error}"))
            })?;
            for block in self.window.chunks(block_size) {
                request.block(size == 0, block)?;
                size += block.len() as u64;
            }
            let last = self.window.len() < full;
            scanner.scan(&self.window, last);
            if last {
                break;
            }
        }
        if size == 0 {
            request.block(true, &[])?;
        }
        self.documents.push(Document { name: name.into(), size, keywords: scanner.finish() });
        self.request = Some(request);
        Ok(())
    }
}

fn void() -> Failure {
    bad_argument("an earlier document of this addition failed").with_help("nothing was added")
}
