//! Sealed bytes on their way to the device.

use std::ops::Range;

use oubliette_device::Device;
use oubliette_primitives::Result;

use super::grown;
use crate::failure::from_device;
use crate::header::{LOG_START, SECTOR};

pub struct Outbox {
    bytes: Vec<u8>,
    /// Places in the log, in the order of their bytes.
    runs: Vec<Range<u64>>,
    /// Which of the bytes are scratch, in order.
    scratch: Vec<Range<usize>>,
    len: usize,
    limit: usize,
}

impl Outbox {
    pub fn new(limit: usize) -> Self {
        Self { bytes: Vec::new(), runs: Vec::new(), scratch: Vec::new(), len: 0, limit }
    }

    /// Whether a record fits, with the padding that may come before it.
    pub fn has_room(&self, len: usize) -> bool {
        self.len + len + SECTOR <= self.limit
    }

    /// Whether there is enough for a long write.
    pub fn is_worth_sending(&self) -> bool {
        self.len >= self.limit / 4
    }

    pub fn overlaps(&self, place: &Range<u64>) -> bool {
        self.runs.iter().any(|run| run.start < place.end && place.start < run.end)
    }

    /// Makes room for the bytes at `offset`, and says where it is.
    pub fn push(&mut self, offset: u64, len: usize) -> Range<usize> {
        match self.runs.last_mut() {
            Some(run) if run.end == offset => run.end += len as u64,
            _ => self.runs.push(offset..offset + len as u64),
        }
        self.len += len;
        grown(&mut self.bytes, self.len, self.limit);
        self.len - len..self.len
    }

    /// Notes that the bytes which were pushed last need not outlast the process.
    pub fn mark_scratch(&mut self, bytes: Range<usize>) {
        match self.scratch.last_mut() {
            Some(last) if last.end == bytes.start => last.end = bytes.end,
            _ => self.scratch.push(bytes),
        }
    }

    pub fn bytes(&mut self) -> &mut [u8] {
        &mut self.bytes
    }

    /// Writes all but a partial sector before `cursor`, which the host would have to read first.
    /// Gives the furthest place that was written.
    pub fn send(&mut self, device: &mut dyn Device, cursor: u64) -> Result<u64> {
        let tail = self.runs.last_mut().filter(|run| run.end == cursor).map_or(cursor, |run| {
            run.end = run.start.max(cursor - cursor % SECTOR as u64);
            run.end
        });
        self.runs.retain(|run| !run.is_empty());
        let (mut batch, mut sent, mut end) = (Vec::with_capacity(self.runs.len()), 0, 0);
        let mut scratch = Vec::new();
        for run in self.runs.drain(..) {
            let len = (run.end - run.start) as usize;
            let place =
                |at: usize| LOG_START + run.start + (at.clamp(sent, sent + len) - sent) as u64;
            let marks = self.scratch.iter().map(|bytes| place(bytes.start)..place(bytes.end));
            scratch.extend(marks.filter(|range| !range.is_empty()));
            batch.push((LOG_START + run.start, &self.bytes[sent..][..len]));
            (sent, end) = (sent + len, end.max(run.end));
        }
        if !scratch.is_empty() {
            device.expect_scratch(&scratch).map_err(from_device)?;
        }
        self.scratch.retain_mut(|bytes| {
            *bytes = bytes.start.saturating_sub(sent)..bytes.end.saturating_sub(sent);
            bytes.end > 0
        });
        if !batch.is_empty() {
            device.write(&batch).map_err(from_device)?;
        }
        self.bytes.copy_within(sent..self.len, 0);
        self.len -= sent;
        self.runs.extend(Some(tail..cursor).filter(|tail| !tail.is_empty()));
        Ok(end)
    }
}
