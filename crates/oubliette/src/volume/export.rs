//! All the bytes of a volume.

use oubliette_protocol::Failure;
use oubliette_protocol::message::{self, CHUNK_BYTES, Cells};
use oubliette_protocol::volume::{EXPORT_HEAD, Reply, Request, Shape};

use super::{Volume, VolumeData, VolumeProgress};
use crate::link::{Fetched, unexpected_reply};
use crate::{ErrorKind, Result};

impl Volume<'_> {
    /// All the bytes of the volume. The owner gets those of one moment, in about the time that
    /// loading them took. Anyone else must be allowed to read every block, and gets them as slowly as
    /// from [`read_blocks`](Self::read_blocks).
    ///
    /// # Leakage
    /// That the volume was exported, and whether by the owner. Not which blocks were ever used.
    pub fn export(&mut self) -> Result<VolumeData> {
        match self.store.volume_request(Request::Export(self.shape.name.clone())) {
            Ok(_) => {}
            Err(error) if error.kind() == ErrorKind::Denied => {
                return self.read_blocks(0..=self.shape.blocks - 1);
            }
            Err(error) => return Err(error),
        }
        let (count, first) = loop {
            match self.store.volume_request(Request::Fetch)? {
                Reply::Working { done, total } => {
                    (self.progress)(VolumeProgress::Sorting { done, total })
                }
                Reply::Blocks { count, rows } if count <= self.shape.blocks => break (count, rows),
                _ => return Err(unexpected_reply().into()),
            }
        };
        let total = u128::from(count) * (EXPORT_HEAD + self.shape.block_size) as u128;
        let rows = Fetched::whole(total, first, || {
            match self.store.link.call(message::Request::Volume(Request::Fetch))? {
                message::Reply::Volume(Reply::Blocks { rows, .. }) => Ok(rows),
                _ => Err(unexpected_reply()),
            }
        })?;
        let mut blocks = Blocks { rows, count, held: None, shape: self.shape.clone(), next: 0 };
        let size = self.shape.blocks * self.shape.block_size as u64;
        Ok(VolumeData::new(std::iter::from_fn(move || blocks.chunk().transpose()), size))
    }
}

/// The blocks that came, with zeros for those between them that were never used.
struct Blocks {
    rows: Fetched,
    /// How many rows are left.
    count: u64,
    /// A block that came before its turn, and its number.
    held: Option<(u64, Cells)>,
    shape: Shape,
    /// The first block of the next chunk.
    next: u64,
}

impl Blocks {
    fn chunk(&mut self) -> Result<Option<Cells>, Failure> {
        let (first, size) = (self.next, self.shape.block_size);
        self.next = self.shape.blocks.min(first + (CHUNK_BYTES / size) as u64);
        let mut chunk = Cells::from(vec![0; (self.next - first) as usize * size]);
        while let Some((number, block)) = self.block()? {
            if number >= self.next {
                self.held = Some((number, block));
                break;
            }
            let at = number.checked_sub(first).ok_or_else(unexpected_reply)? as usize;
            chunk.with_room(0)[at * size..][..size].copy_from_slice(&block);
        }
        Ok((first < self.next).then_some(chunk))
    }

    /// The next block that came. Padding has a number past the last, so it is held for ever.
    fn block(&mut self) -> Result<Option<(u64, Cells)>, Failure> {
        if self.held.is_some() || self.count == 0 {
            return Ok(self.held.take());
        }
        self.count -= 1;
        let row = self.rows.row(EXPORT_HEAD + self.shape.block_size)?;
        let (number, block) = row.split_first_chunk().ok_or_else(unexpected_reply)?;
        Ok(Some((u32::from_be_bytes(*number).into(), block.to_vec().into())))
    }
}
