use std::io::{self, ErrorKind, Read, Write};
use std::net::TcpListener;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::Duration;

use super::extents::{Extents, MAX_LIST};
use super::wire::{self, Message, Request};
use super::{MAX_BLOB, MAX_TRANSFER, Region};
use crate::{Device, Error, Result};

/// How long a claim waits for the last holder, whose stream may have closed only just now.
const HANDOVER: Duration = Duration::from_secs(2);

/// More than an enclave has threads.
const MAX_CONNECTIONS: usize = 512;

/// What a host does for the enclave, beside storing blocks.
pub trait Services: Send + Sync {
    /// The last blob that was kept, or an empty one.
    fn load_sealed(&self) -> io::Result<Vec<u8>>;

    /// Replaces the blob, atomically and durably.
    fn keep_sealed(&self, blob: &[u8]) -> io::Result<()>;

    /// The quoting enclave's target info, or `None` in a simulation that has none.
    /// `simulated` is what the enclave says of itself.
    fn target_info(&self, simulated: bool) -> io::Result<Option<Vec<u8>>>;

    /// A quote of `report`.
    fn quote(&self, report: &[u8]) -> io::Result<Vec<u8>>;

    /// Intel's collateral for the platform that made `quote`, or nothing.
    fn collateral(&self, _quote: &[u8]) -> Vec<u8> {
        Vec::new()
    }
}

/// Memory that a host shares with an enclave in its own process.
pub trait Sharing: Send + Sync {
    /// Where the device's bytes can be read. Those past the region's end go by the stream.
    fn store(&self) -> Region;

    /// Where the enclave may put [`MAX_TRANSFER`] bytes.
    fn staging(&self) -> Region;

    /// The first `len` bytes of the staging area, at most [`MAX_TRANSFER`].
    fn staged(&self, len: usize) -> Vec<u8>;
}

/// The host's end of the protocol.
pub struct Server {
    /// Gone once the server has stopped.
    device: Mutex<Option<Box<dyn Device>>>,
    claimed: Mutex<bool>,
    released: Condvar,
    services: Box<dyn Services>,
    sharing: Option<Box<dyn Sharing>>,
}

/// One stream's hold on the device: two enclaves that wrote to one store would ruin it.
struct Claim<'a>(&'a Server);

impl Drop for Claim<'_> {
    fn drop(&mut self) {
        *lock(&self.0.claimed) = false;
        self.0.released.notify_one();
    }
}

impl Server {
    /// A server of `device` and `services`.
    pub fn new(
        device: Box<dyn Device>,
        services: Box<dyn Services>,
        sharing: Option<Box<dyn Sharing>>,
    ) -> Self {
        let device = Mutex::new(Some(device));
        Self { device, claimed: Mutex::new(false), released: Condvar::new(), services, sharing }
    }

    /// Serves each connection on a thread of its own, for ever.
    pub fn listen(&self, listener: &TcpListener) -> ! {
        let open = &AtomicUsize::new(0);
        thread::scope(|scope| {
            loop {
                let Ok((mut stream, _)) = listener.accept() else {
                    // Out of descriptors, most likely: trying again at once would spin.
                    thread::sleep(Duration::from_millis(100));
                    continue;
                };
                let serve = move || {
                    // The peer sees the stream close, and there is nobody else to tell.
                    let _ = stream.set_nodelay(true).and_then(|()| self.serve(&mut stream));
                    open.fetch_sub(1, Ordering::Relaxed);
                };
                if open.fetch_add(1, Ordering::Relaxed) >= MAX_CONNECTIONS
                    || thread::Builder::new().spawn_scoped(scope, serve).is_err()
                {
                    open.fetch_sub(1, Ordering::Relaxed);
                }
            }
        })
    }

    /// Answers requests until the stream ends. Fails on one that is not in the protocol.
    pub fn serve(&self, stream: &mut (impl Read + Write)) -> io::Result<()> {
        let mut claim = None;
        loop {
            let limit = if claim.is_some() { MAX_TRANSFER + MAX_LIST } else { MAX_BLOB };
            let message = match wire::receive(stream, limit) {
                Err(error) if error.kind() == ErrorKind::UnexpectedEof => return Ok(()),
                Err(error) if error.kind() == ErrorKind::Unsupported => {
                    // The header of any reply tells the enclave which version this is.
                    return wire::send(stream, wire::FAILED, 0, &[]).and(Err(error));
                }
                other => other?,
            };
            let request = Request::from_code(message.code).ok_or_else(wire::malformed)?;
            let outcome = self.answer(request, message, &mut claim);
            let size = if claim.is_some() { self.with_device(|d| d.size()) } else { Ok(0) };
            let value = size.as_ref().map_or(0, |&size| size);
            let (code, payload) = match outcome.and_then(|payload| size.map(|_| payload)) {
                Ok(payload) => (wire::DONE, payload),
                Err(error) => wire::encode_error(&error),
            };
            wire::send(stream, code, value, &[&payload])?;
        }
    }

    /// Waits for the device's work in hand, and closes it. Later requests for it fail. Whatever was
    /// acknowledged has been synced.
    pub fn stop(&self) {
        drop(lock(&self.device).take());
    }

    fn answer<'a>(
        &'a self,
        request: Request,
        Message { value, payload, .. }: Message,
        claim: &mut Option<Claim<'a>>,
    ) -> Result<Vec<u8>> {
        let nothing = |()| Vec::new();
        match request {
            Request::LoadSealed => Ok(self.services.load_sealed()?),
            Request::KeepSealed => Ok(self.services.keep_sealed(&payload).map(nothing)?),
            Request::TargetInfo => Ok(self.services.target_info(value != 0)?.unwrap_or_default()),
            Request::Quote => Ok(self.services.quote(&payload)?),
            Request::Collateral => Ok(self.services.collateral(&payload)),
            Request::Open => {
                *claim = Some(self.claim()?);
                let regions = self.sharing.iter().flat_map(|with| [with.store(), with.staging()]);
                Ok(wire::encode_pairs(regions.map(|region| (region.address, region.len))))
            }
            _ if claim.is_none() => Err(io::Error::other("the store was not opened").into()),
            Request::Read => self.read(&payload),
            Request::Write => self.write_inline(value, payload).map(nothing),
            Request::WriteStaged => self.write_staged(&payload).map(nothing),
            Request::ExpectScratch => {
                let ranges =
                    Vec::from_iter(wire::decode_pairs(&payload)?.map(|(from, to)| from..to));
                self.with_device(|device| device.expect_scratch(&ranges)).map(nothing)
            }
            Request::DropCache => self.with_device(|device| device.drop_cache()).map(nothing),
            Request::Sync => self.with_device(|device| device.sync()).map(nothing),
            Request::Truncate => self.with_device(|device| device.truncate(value)).map(nothing),
        }
    }

    fn claim(&self) -> Result<Claim<'_>> {
        let wait = self.released.wait_timeout_while(lock(&self.claimed), HANDOVER, |held| *held);
        let (mut held, _) = wait.unwrap_or_else(PoisonError::into_inner);
        if std::mem::replace(&mut *held, true) { Err(Error::InUse) } else { Ok(Claim(self)) }
    }

    fn read(&self, list: &[u8]) -> Result<Vec<u8>> {
        let extents = Extents::decode(list)?;
        let mut bytes = vec![0; extents.bytes()];
        let mut batch = extents.split(&mut bytes)?;
        self.with_device(|device| device.read(&mut batch))?;
        Ok(bytes)
    }

    fn write_inline(&self, len: u64, mut payload: Vec<u8>) -> Result<()> {
        let parts = usize::try_from(len).ok().and_then(|len| payload.split_at_mut_checked(len));
        let (bytes, list) = parts.ok_or_else(wire::malformed)?;
        self.write(&Extents::decode(list)?, bytes)
    }

    fn write_staged(&self, list: &[u8]) -> Result<()> {
        let extents = Extents::decode(list)?;
        let sharing = self.sharing.as_ref().ok_or_else(wire::malformed)?;
        self.write(&extents, &mut sharing.staged(extents.bytes()))
    }

    fn write(&self, extents: &Extents, bytes: &mut [u8]) -> Result<()> {
        let parts = extents.split(bytes)?;
        let batch: Vec<_> = parts.iter().map(|(offset, part)| (*offset, &**part)).collect();
        self.with_device(|device| device.write(&batch))
    }

    fn with_device<R>(&self, work: impl FnOnce(&mut dyn Device) -> Result<R>) -> Result<R> {
        match lock(&self.device).as_deref_mut() {
            Some(device) => work(device),
            None => Err(io::Error::other("it is stopping").into()),
        }
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
