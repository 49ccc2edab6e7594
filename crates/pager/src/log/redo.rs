//! The chain of redo records since the last checkpoint.

use oubliette_primitives::Result;

use super::Log;
use crate::header::{Extent, Header};
use crate::link::{Fields, Link};
use crate::page::Page;
use crate::segments::SEGMENT;

/// The chain may lie in one segment for so many that are live, and in at most so many. A checkpoint
/// writes up to all that is live, and an opening reads the whole chain.
const LIVE_PER_REDO: u64 = 4;
const MOST_SEGMENTS: u64 = 64;

impl Log {
    pub fn is_due_for_checkpoint(&mut self) -> Result<bool> {
        let live = self.segments()?.lasting_bytes() / SEGMENT;
        Ok(self.redo.len() as u64 > (live / LIVE_PER_REDO).clamp(1, MOST_SEGMENTS))
    }

    /// Makes a record durable, and `header`, which it completes. One sync serves both, since a
    /// header whose record did not reach the disk is passed over.
    pub fn commit_redo(&mut self, record: &[u8], header: &mut Header) -> Result<()> {
        let link = self.append(record)?;
        self.segments()?.pin(link);
        self.note_redo(link);
        self.write_all()?;
        let len = header.extent.len.max(link.offset() + link.len() as u64);
        (header.redo, header.extent) = (link, Extent { cursor: self.cursor, len, ..header.extent });
        // If this fails, either commit may be the last, and nothing may be cut off on closing.
        self.write_header(header).inspect_err(|_| self.segments = None)
    }

    /// The chain that ends at `link`, oldest first. It must come before any write.
    pub fn find_redo(&mut self, mut link: Link, page: &mut Page) -> Result<Vec<Link>> {
        let mut chain = Vec::new();
        while !link.is_hole() {
            chain.push(link);
            self.note_redo(link);
            let record = page.at_least(link.plain_len());
            self.read_into(link, record)?;
            link = Link::decode(&mut Fields(record));
        }
        chain.reverse();
        Ok(chain)
    }

    pub fn read_into(&mut self, link: Link, plain: &mut [u8]) -> Result<()> {
        self.fetch(&[link], &mut |log, _, record| log.open(link, record, plain))
    }

    fn note_redo(&mut self, link: Link) {
        if self.redo.last().is_none_or(|last| last.offset() / SEGMENT != link.offset() / SEGMENT) {
            self.redo.push(link);
        }
    }
}
