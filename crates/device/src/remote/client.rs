use std::io::{self, BufReader, Read, Write};
use std::mem;
use std::ops::Range;

use super::extents::{Extents, MAX_EXTENTS};
use super::wire::{self, Message, Request};
use super::{MAX_BLOB, MAX_TRANSFER, Region};
use crate::{Device, Error, Result};

trait Stream: Read + Write + Send {}

impl<S: Read + Write + Send> Stream for S {}

/// The enclave's end of a stream to the host. Nothing that it returns is to be believed.
pub struct Connection {
    /// Gone after a broken exchange, when it is unknown where the next message starts.
    stream: Option<BufReader<Box<dyn Stream>>>,
}

impl Connection {
    /// Speaks the protocol over `stream`.
    pub fn new(stream: impl Read + Write + Send + 'static) -> Self {
        Self { stream: Some(BufReader::with_capacity(MAX_BLOB, Box::new(stream))) }
    }

    /// The blob that the host keeps, which is empty if there is none.
    pub fn load_sealed(&mut self) -> Result<Vec<u8>> {
        self.service(Request::LoadSealed, 0, &[])
    }

    /// Has the host replace its blob, atomically and durably.
    pub fn keep_sealed(&mut self, blob: &[u8]) -> Result<()> {
        self.service(Request::KeepSealed, 0, blob).map(drop)
    }

    /// The quoting enclave's target info, or `None` if the host says that it simulates.
    pub fn target_info(&mut self, simulated: bool) -> Result<Option<Vec<u8>>> {
        let info = self.service(Request::TargetInfo, simulated.into(), &[])?;
        Ok(Some(info).filter(|info| !info.is_empty()))
    }

    /// A quote of a report that was made for the quoting enclave.
    pub fn quote(&mut self, report: &[u8]) -> Result<Vec<u8>> {
        self.service(Request::Quote, 0, report)
    }

    /// Intel's collateral for the platform that made `quote`, or nothing.
    pub fn collateral(&mut self, quote: &[u8]) -> Result<Vec<u8>> {
        self.service(Request::Collateral, 0, quote)
    }

    fn service(&mut self, request: Request, value: u64, payload: &[u8]) -> Result<Vec<u8>> {
        if payload.len() > MAX_BLOB {
            return Err(io::Error::other("a blob is too large for the host to take").into());
        }
        outcome(self.exchange(request, value, &[payload], MAX_BLOB)?)
    }

    fn exchange(
        &mut self,
        request: Request,
        value: u64,
        parts: &[&[u8]],
        limit: usize,
    ) -> Result<Message> {
        let lost = |cause: io::Error| {
            Error::Io(io::Error::new(cause.kind(), format!("lost the host's storage: {cause}")))
        };
        let mut stream =
            self.stream.take().ok_or_else(|| lost(io::ErrorKind::BrokenPipe.into()))?;
        wire::send(stream.get_mut(), request as u8, value, parts).map_err(lost)?;
        let reply = wire::receive(&mut stream, limit.max(wire::MAX_REASON)).map_err(lost)?;
        self.stream = Some(stream);
        Ok(reply)
    }
}

fn outcome(reply: Message) -> Result<Vec<u8>> {
    match reply.code {
        wire::DONE => Ok(reply.payload),
        code => Err(wire::decode_error(code, &reply.payload)),
    }
}

/// The enclave's view of a shared [`Region`]. Both copies give `None` for a range that passes its end.
pub trait Window: Send {
    /// Copies in the bytes at `offset`.
    fn read(&self, offset: u64, into: &mut [u8]) -> Option<()>;

    /// Copies out to `offset`, a multiple of 8, and fills the last word with zeros.
    fn write(&mut self, offset: u64, from: &[u8]) -> Option<()>;
}

/// The host's device. Nobody else can open it until this is dropped.
pub struct RemoteDevice {
    connection: Connection,
    size: u64,
    store: Option<Box<dyn Window>>,
    staging: Option<Box<dyn Window>>,
}

impl RemoteDevice {
    /// Claims the device, or gives [`Error::InUse`].
    ///
    /// `admit` checks each region that the host offers. Where it refuses one, the stream is used.
    pub fn open(
        connection: Connection,
        admit: impl Fn(Region) -> Option<Box<dyn Window>>,
    ) -> Result<Self> {
        let mut device = Self { connection, size: 0, store: None, staging: None };
        let offer = device.call(Request::Open, 0, &[], 0)?;
        let mut regions = wire::decode_pairs(&offer)?.map(|(address, len)| Region { address, len });
        device.store = regions.next().and_then(&admit);
        device.staging =
            regions.next().filter(|region| region.len >= MAX_TRANSFER as u64).and_then(&admit);
        Ok(device)
    }

    /// Whether the store's bytes pass through shared memory.
    pub fn is_shared(&self) -> bool {
        self.store.is_some() && self.staging.is_some()
    }

    fn call(
        &mut self,
        request: Request,
        value: u64,
        parts: &[&[u8]],
        limit: usize,
    ) -> Result<Vec<u8>> {
        let reply = self.connection.exchange(request, value, parts, limit)?;
        // A write that fails may still have grown the device.
        self.size = reply.value;
        outcome(reply)
    }

    fn fetch(&mut self, extents: Extents, places: Vec<(usize, &mut [u8])>) -> Result<()> {
        if extents.is_empty() {
            return Ok(());
        }
        let bytes = self.call(Request::Read, 0, &[&extents.encode()], extents.bytes())?;
        for (place, into) in places {
            let from = bytes.get(place..place + into.len()).ok_or_else(wire::malformed)?;
            into.copy_from_slice(from);
        }
        Ok(())
    }

    fn flush(&mut self, extents: Extents, inline: Vec<u8>) -> Result<()> {
        if extents.is_empty() {
            return Ok(());
        }
        let request = if self.staging.is_some() { Request::WriteStaged } else { Request::Write };
        self.call(request, extents.bytes() as u64, &[&inline, &extents.encode()], 0).map(drop)
    }
}

impl Device for RemoteDevice {
    fn read(&mut self, batch: &mut [(u64, &mut [u8])]) -> Result<()> {
        let (mut extents, mut places) = (Extents::default(), Vec::new());
        for (offset, into) in batch {
            if offset.checked_add(into.len() as u64).is_none_or(|end| end > self.size) {
                return Err(Error::PastEnd);
            }
            if self.store.as_ref().and_then(|store| store.read(*offset, into)).is_some() {
                continue;
            }
            for (index, piece) in into.chunks_mut(MAX_TRANSFER).enumerate() {
                if !extents.has_room(piece.len()) {
                    self.fetch(mem::take(&mut extents), mem::take(&mut places))?;
                }
                let place = extents.push(*offset + (index * MAX_TRANSFER) as u64, piece.len());
                places.push((place, piece));
            }
        }
        self.fetch(extents, places)
    }

    fn write(&mut self, batch: &[(u64, &[u8])]) -> Result<()> {
        let (mut extents, mut inline) = (Extents::default(), Vec::new());
        for (offset, from) in batch {
            offset.checked_add(from.len() as u64).ok_or(Error::Full)?;
            for (index, piece) in from.chunks(MAX_TRANSFER).enumerate() {
                if !extents.has_room(piece.len()) {
                    self.flush(mem::take(&mut extents), mem::take(&mut inline))?;
                }
                let place = extents.push(offset + (index * MAX_TRANSFER) as u64, piece.len());
                if let Some(staging) = &mut self.staging {
                    staging.write(place as u64, piece).ok_or_else(wire::malformed)?;
                } else {
                    inline.extend_from_slice(piece);
                    inline.resize(extents.bytes(), 0);
                }
            }
        }
        self.flush(extents, inline)
    }

    fn expect_scratch(&mut self, ranges: &[Range<u64>]) -> Result<()> {
        ranges.chunks(MAX_EXTENTS).try_for_each(|ranges| {
            let list = wire::encode_pairs(ranges.iter().map(|range| (range.start, range.end)));
            self.call(Request::ExpectScratch, 0, &[&list], 0).map(drop)
        })
    }

    fn drop_cache(&mut self) -> Result<()> {
        self.call(Request::DropCache, 0, &[], 0).map(drop)
    }

    fn sync(&mut self) -> Result<()> {
        self.call(Request::Sync, 0, &[], 0).map(drop)
    }

    fn size(&mut self) -> Result<u64> {
        Ok(self.size)
    }

    fn truncate(&mut self, size: u64) -> Result<()> {
        self.call(Request::Truncate, size, &[], 0).map(drop)
    }
}
