//! Reads and writes of blocks. Both take one way through this file, so that the client's pauses
//! tell the host no more than its messages do.

use std::hint::black_box;
use std::io::{self, Read};
use std::ops::{Range, RangeInclusive};

use oubliette_protocol::message::{Cells, Reply, Request};
use oubliette_protocol::volume::{Access, Answer, Verdict, batch_len};
use oubliette_protocol::{Failure, SqlState};
use oubliette_spool::Spool;

use super::data::spool;
use super::{Volume, VolumeData};
use crate::Result;
use crate::link::unexpected_reply;
use crate::pause::{Pause, ample_time};

/// One of the requests of a [`Volume::batch`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum BlockRequest<'a> {
    /// Reads the block of this number.
    Read(u64),
    /// Replaces the block of this number with the data, padded with zeros.
    Write(u64, &'a [u8]),
}

/// The verdicts on some blocks.
#[derive(Default)]
struct Verdicts {
    allowed: u64,
    /// The first block that was not allowed, and why.
    refusal: Option<(u64, Verdict)>,
}

impl Verdicts {
    fn note(&mut self, block: u64, verdict: Verdict) {
        let is_allowed = verdict == Verdict::Allowed;
        self.allowed += u64::from(is_allowed);
        self.refusal = self.refusal.or((!is_allowed).then_some((block, verdict)));
    }
}

/// The bytes that a read fills, or that a write stores.
enum Bytes<'a> {
    Read(&'a mut [u8]),
    Write(&'a [u8]),
}

impl Bytes<'_> {
    fn all(&self) -> &[u8] {
        match self {
            Self::Read(bytes) => bytes,
            Self::Write(bytes) => bytes,
        }
    }

    fn is_write(&self) -> bool {
        matches!(self, Self::Write(_))
    }
}

impl Volume<'_> {
    /// The whole of a block.
    ///
    /// Fails if there is no such block, and as [`Denied`](crate::ErrorKind::Denied) if the user may
    /// not read it.
    pub fn read(&mut self, block: u64) -> Result<Vec<u8>> {
        self.batch(&[BlockRequest::Read(block)])?.remove(0)
    }

    /// Replaces a block with `data`, padded with zeros. The change is durable once this returns.
    ///
    /// Fails, and changes nothing, if `data` is larger than a block or there is no such block, and as
    /// [`Denied`](crate::ErrorKind::Denied) if the user may not write it.
    pub fn write(&mut self, block: u64, data: &[u8]) -> Result<()> {
        self.batch(&[BlockRequest::Write(block, data)])?.remove(0).map(drop)
    }

    /// Carries out `requests` in order, and gives the outcome of each as [`read`](Self::read) or
    /// [`write`](Self::write) would. That of a write has no bytes. Up to 256 KiB of blocks, and 512 of
    /// them, share a commit: a crash keeps all of those or none. All are durable once this returns.
    ///
    /// Fails, and changes nothing, if any data is larger than a block.
    pub fn batch(&mut self, requests: &[BlockRequest<'_>]) -> Result<Vec<Result<Vec<u8>>>> {
        let parts = requests.iter().map(|request| match *request {
            BlockRequest::Read(block) => (block, None),
            BlockRequest::Write(block, data) => (block, Some(data)),
        });
        let accesses = parts.clone().map(|(block, data)| Access::new(&self.shape, block, data));
        let (accesses, mut answers) = (accesses.collect::<Result<Vec<_>, _>>()?, Vec::new());
        for some in accesses.chunks(batch_len(self.shape.block_size)) {
            answers.extend(self.send(some)?);
        }
        let outcomes = parts.zip(answers).map(|((block, data), (verdict, found))| {
            // The zeros that a write or a refusal gets back are copied too.
            let (mut verdicts, found) = (Verdicts::default(), black_box(found.to_vec()));
            verdicts.note(block, verdict);
            self.check(verdicts, data.is_some())?;
            Ok(if data.is_some() { Vec::new() } else { found })
        });
        Ok(outcomes.collect())
    }

    /// The whole of `blocks`, which are read in [batches](Self::batch).
    ///
    /// Fails if the range is empty or passes the last block, and as
    /// [`Denied`](crate::ErrorKind::Denied) if the user may not read one of them.
    pub fn read_blocks(&mut self, blocks: RangeInclusive<u64>) -> Result<VolumeData> {
        self.exchange_blocks(blocks, io::empty(), false)
    }

    /// Replaces `blocks` with `data`, padded with zeros, in [batches](Self::batch).
    ///
    /// Fails, and changes nothing, if the range is empty or passes the last block, or if `data` cannot
    /// be read or does not fit. If the user may not write some of the blocks, the others are written
    /// and it fails as [`Denied`](crate::ErrorKind::Denied).
    pub fn write_blocks(&mut self, blocks: RangeInclusive<u64>, data: impl Read) -> Result<()> {
        self.exchange_blocks(blocks, data, true).map(drop)
    }

    /// Fills `bytes` from the volume, taken as one long file. It takes one access for each block
    /// that they touch, and fails as [`read_blocks`](Self::read_blocks) does.
    pub fn read_at(&mut self, offset: u64, bytes: &mut [u8]) -> Result<()> {
        self.exchange_at(offset, Bytes::Read(bytes))
    }

    /// Writes `bytes` to the volume, taken as one long file, and leaves the rest of each block as it
    /// is. To the host this is just like [`read_at`](Self::read_at). It fails as
    /// [`write_blocks`](Self::write_blocks) does.
    pub fn write_at(&mut self, offset: u64, bytes: &[u8]) -> Result<()> {
        self.exchange_at(offset, Bytes::Write(bytes))
    }

    /// A read sends zeros and a write keeps what it sent, each by way of the temporary folder. Only a
    /// write has data to take in first, and only a read that is allowed leaves something unwiped.
    fn exchange_blocks(
        &mut self,
        blocks: RangeInclusive<u64>,
        mut data: impl Read,
        write: bool,
    ) -> Result<VolumeData> {
        let (count, size) = (self.count(&blocks)?, self.shape.block_size);
        // A lone block is sent all the same, so that the host does not learn that it is out of range.
        if count > 1 && *blocks.end() >= self.shape.blocks {
            return Err(self.out_of_range(*blocks.end()).into());
        }
        let (len, step) = (count * size as u64, batch_len(size));
        let pause = Pause::new(ample_time(0, 2 * len));
        let (given, _) = spool(&mut (&mut data).chain(io::repeat(0)).take(len), step * size)?;
        if spool(&mut data.take(1), 1)?.1 > 0 {
            return Err(self.shape.too_long(count).into());
        }
        pause.end();
        let (mut found, mut verdicts) = (Spool::default(), Verdicts::default());
        for (first, chunk) in blocks.step_by(step).zip(given.chunks()) {
            let mut chunk = chunk?;
            let all = 0..chunk.len();
            let mut bytes =
                if write { Bytes::Write(&chunk) } else { Bytes::Read(chunk.with_room(0)) };
            self.exchange(first, 0, &mut bytes, all, &mut verdicts)?;
            found.push(chunk)?;
        }
        drop(given);
        let pause = Pause::new(ample_time(0, len / 2));
        if write {
            found = Spool::default();
        }
        let outcome = self.check(verdicts, write).map(|()| VolumeData::spooled(found, len));
        pause.end();
        outcome
    }

    fn exchange_at(&mut self, offset: u64, mut bytes: Bytes<'_>) -> Result<()> {
        let (size, step) = (self.shape.block_size, batch_len(self.shape.block_size));
        let (room, len) = (self.shape.blocks * size as u64, bytes.all().len());
        if offset.checked_add(len as u64).is_none_or(|end| end > room) {
            let message = format!("{len} bytes at {offset} pass its end, at {room}");
            return Err(self.shape.failure(SqlState::NUMBER_OUT_OF_RANGE, message).into());
        }
        let (mut first, mut start) = (offset / size as u64, (offset % size as u64) as usize);
        let (mut done, mut verdicts) = (0, Verdicts::default());
        while done < len {
            let end = len.min(done + step * size - start);
            self.exchange(first, start, &mut bytes, done..end, &mut verdicts)?;
            (first, start, done) = (first + step as u64, 0, end);
        }
        self.check(verdicts, bytes.is_write())
    }

    /// Sends `some` of the `bytes` as one batch, from byte `start` of block `first` on. A read and a
    /// write make the same copies. A refusal stops nothing, since the host would see that.
    fn exchange(
        &mut self,
        first: u64,
        start: usize,
        bytes: &mut Bytes<'_>,
        some: Range<usize>,
        verdicts: &mut Verdicts,
    ) -> Result<()> {
        let (size, end) = (self.shape.block_size, start + some.len());
        // Each block, the part of it that is meant, and where that lies in the bytes.
        let parts = (first..=u64::MAX).zip((0..end).step_by(size)).map(|(block, at)| {
            let part = start.saturating_sub(at)..size.min(end - at);
            let from = some.start + at + part.start - start;
            (block, part.clone(), from..from + part.len())
        });
        let accesses = Vec::from_iter(parts.clone().map(|(block, part, place)| {
            Access::of_part(&self.shape, block, bytes.is_write(), part, &bytes.all()[place])
        }));
        let mut spare = vec![0; size];
        for ((block, part, place), (verdict, found)) in parts.zip(self.send(&accesses)?) {
            let into = match bytes {
                Bytes::Read(bytes) => &mut bytes[place],
                Bytes::Write(_) => &mut spare[..part.len()],
            };
            black_box(into).copy_from_slice(&found[part]);
            verdicts.note(block, verdict);
        }
        Ok(())
    }

    /// The verdict and the block for each of one batch of accesses.
    fn send(&mut self, accesses: &[Access]) -> Result<Vec<(Verdict, Cells)>> {
        let answers = loop {
            match self.store.link.call(Request::Access(accesses.to_vec()))? {
                Reply::Answer(answers) if matches!(answers[..], [Answer::Stale, ..]) => {
                    self.refresh()?
                }
                Reply::Answer(answers) if answers.len() == accesses.len() => break answers,
                _ => return Err(unexpected_reply().into()),
            }
        };
        let served = answers.into_iter().map(|answer| match answer {
            Answer::Served { verdict, data } if data.len() == self.shape.block_size => {
                Some((Verdict::of(&verdict)?, data))
            }
            _ => None,
        });
        Ok(served.collect::<Option<_>>().ok_or_else(unexpected_reply)?)
    }

    fn check(&self, Verdicts { allowed, refusal }: Verdicts, write: bool) -> Result<()> {
        match refusal {
            None | Some((_, Verdict::Allowed)) => Ok(()),
            Some((block, Verdict::OutOfRange)) => Err(self.out_of_range(block).into()),
            Some((block, Verdict::Denied)) => {
                let (verb, name) = (if write { "write" } else { "read" }, &self.shape.name);
                let written = match allowed {
                    1 if write => "; 1 other block was written".into(),
                    2.. if write => format!("; {allowed} other blocks were written"),
                    _ => String::new(),
                };
                let message = format!(
                    "permission denied: you may not {verb} block {block} of {name:?}{written}"
                );
                let help = "the store's owner can allow it with `oubliette volume grant`";
                Err(Failure::denied(message).with_help(help).into())
            }
        }
    }
}
