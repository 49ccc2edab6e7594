//! One client of the NBD protocol, in its fixed newstyle form with simple replies.
//!
//! The `nbd` crate will not do here. It cuts a write where the socket happens to, which would tell
//! the host writes from reads, and it takes the rest of a refused write for further requests.

use std::hint::black_box;
use std::io::{self, ErrorKind, Read, Write};
use std::panic::resume_unwind;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread;

use oubliette::Volume;
use zeroize::Zeroizing;

const GREETING: &[u8; 8] = b"NBDMAGIC";
const OPTION_MAGIC: &[u8; 8] = b"IHAVEOPT";
const OPTION_REPLY_MAGIC: u64 = 0x0003_e889_0455_65a9;
const REQUEST_MAGIC: u32 = 0x2560_9513;
const REPLY_MAGIC: u32 = 0x6744_6698;

const FIXED_NEWSTYLE: u16 = 1;
const NO_ZEROES: u16 = 2;
/// Flags, flush, forced unit access and several connections. Trimming and writing zeros are left
/// out, so that the host sees them as any other write.
const ABILITIES: u16 = 1 | 1 << 2 | 1 << 3 | 1 << 8;

const OPT_EXPORT_NAME: u32 = 1;
const OPT_ABORT: u32 = 2;
const OPT_LIST: u32 = 3;
const OPT_INFO: u32 = 6;
const OPT_GO: u32 = 7;

const REP_ACK: u32 = 1;
const REP_SERVER: u32 = 2;
const REP_INFO: u32 = 3;
const REP_ERR_UNSUP: u32 = 1 << 31 | 1;
const REP_ERR_UNKNOWN: u32 = 1 << 31 | 6;

const INFO_EXPORT: [u8; 2] = [0, 0];
const INFO_BLOCK_SIZE: [u8; 2] = [0, 3];

const CMD_READ: u16 = 0;
const CMD_WRITE: u16 = 1;
const CMD_DISC: u16 = 2;
const CMD_FLUSH: u16 = 3;

const EPERM: u32 = 1;
const EIO: u32 = 5;
const EINVAL: u32 = 22;
const ENOSPC: u32 = 28;

const MOST_OPTION_BYTES: u32 = 64 << 10;
const MOST_REQUEST_BYTES: u32 = 32 << 20;

/// A volume that several clients share.
pub(super) struct Disk<'v, 's> {
    name: &'v str,
    size: u64,
    preferred: u32,
    volume: Mutex<&'v mut Volume<'s>>,
}

/// The two directions of a client's socket. The first is gone once no more requests may come.
struct Ends<R, W> {
    requests: Mutex<Option<R>>,
    replies: Mutex<W>,
}

/// Why a connection ended before its client said so.
pub(super) enum Ended {
    Client(io::Error),
    Store(oubliette::Error),
}

impl From<io::Error> for Ended {
    fn from(error: io::Error) -> Self {
        Self::Client(error)
    }
}

impl<'v, 's> Disk<'v, 's> {
    pub fn new(name: &'v str, volume: &'v mut Volume<'s>) -> Self {
        let size = volume.blocks() * volume.block_size() as u64;
        let preferred = volume.block_size().next_power_of_two().max(512) as u32;
        Self { name, size, preferred, volume: Mutex::new(volume) }
    }

    /// While one thread has a request at the store, another takes in the next and a third sends the
    /// last reply. Between two requests to the store, those transfers would tell reads from writes.
    /// `stop_reading` must wake a thread that waits for a request.
    pub fn serve(
        &self,
        (mut requests, mut replies): (impl Read + Send, impl Write + Send),
        stop_reading: impl Fn() + Sync,
    ) -> Result<(), Ended> {
        if !self.negotiate(&mut requests, &mut replies)? {
            return Ok(());
        }
        let ends = Ends { requests: Mutex::new(Some(requests)), replies: Mutex::new(replies) };
        let work = || loop {
            match self.answer(&ends) {
                Ok(true) => {}
                Ok(false) => return None,
                Err(ended) => {
                    stop_reading();
                    lock(&ends.requests).take();
                    return Some(ended);
                }
            }
        };
        let workers =
            thread::scope(|scope| [(); 3].map(|()| scope.spawn(work)).map(|it| it.join()));
        let ended =
            workers.into_iter().filter_map(|it| it.unwrap_or_else(|panic| resume_unwind(panic)));
        ended.max_by_key(|ended| matches!(ended, Ended::Store(_))).map_or(Ok(()), Err)
    }

    /// Tells whether the client has chosen the volume, by its name or by none.
    fn negotiate(&self, client: &mut impl Read, out: &mut impl Write) -> io::Result<bool> {
        out.write_all(
            &[&GREETING[..], OPTION_MAGIC, &(FIXED_NEWSTYLE | NO_ZEROES).to_be_bytes()].concat(),
        )?;
        let wants_zeros = u32::from_be_bytes(take(client)?) & u32::from(NO_ZEROES) == 0;
        let export = [&self.size.to_be_bytes()[..], &ABILITIES.to_be_bytes()].concat();
        let is_ours = |name: &[u8]| name.is_empty() || name == self.name.as_bytes();
        loop {
            let (magic, option) = (take(client)?, u32::from_be_bytes(take(client)?));
            let len = u32::from_be_bytes(take(client)?);
            if magic != *OPTION_MAGIC || len > MOST_OPTION_BYTES {
                return Err(invalid("it sent no option of the NBD protocol"));
            }
            let mut data = vec![0; len as usize];
            client.read_exact(&mut data)?;
            let mut reply = |kind: u32, parts: &[&[u8]]| {
                let head = [option, kind, parts.concat().len() as u32].map(u32::to_be_bytes);
                out.write_all(
                    &[&OPTION_REPLY_MAGIC.to_be_bytes(), head.as_flattened(), &parts.concat()]
                        .concat(),
                )
            };
            match option {
                OPT_EXPORT_NAME if is_ours(&data) => {
                    let zeros = if wants_zeros { &[0; 124][..] } else { &[] };
                    return out.write_all(&[&export, zeros].concat()).map(|()| true);
                }
                OPT_EXPORT_NAME => return Err(invalid("it asked for another volume")),
                OPT_ABORT => return reply(REP_ACK, &[]).map(|()| false),
                OPT_LIST => {
                    reply(
                        REP_SERVER,
                        &[&(self.name.len() as u32).to_be_bytes(), self.name.as_bytes()],
                    )?;
                    reply(REP_ACK, &[])?;
                }
                OPT_INFO | OPT_GO if name_in(&data).is_some_and(is_ours) => {
                    let sizes = [1, self.preferred, MOST_REQUEST_BYTES].map(u32::to_be_bytes);
                    reply(REP_INFO, &[&INFO_EXPORT, &export])?;
                    reply(REP_INFO, &[&INFO_BLOCK_SIZE, sizes.as_flattened()])?;
                    reply(REP_ACK, &[])?;
                    if option == OPT_GO {
                        return Ok(true);
                    }
                }
                OPT_INFO | OPT_GO => reply(REP_ERR_UNKNOWN, &[])?,
                _ => reply(REP_ERR_UNSUP, &[])?,
            }
        }
    }

    /// Answers one request, and tells whether more may follow. The data of a write is taken whole
    /// before the store hears of it, and that of a read is sent afterwards.
    fn answer(&self, ends: &Ends<impl Read, impl Write>) -> Result<bool, Ended> {
        let mut requests = lock(&ends.requests);
        let Some(mut socket) = requests.take() else { return Ok(false) };
        let client = &mut socket;
        let (magic, _flags) = (u32::from_be_bytes(take(client)?), take::<2>(client)?);
        let (command, cookie) = (u16::from_be_bytes(take(client)?), take::<8>(client)?);
        let (offset, len) = (u64::from_be_bytes(take(client)?), u32::from_be_bytes(take(client)?));
        let has_data = matches!(command, CMD_READ | CMD_WRITE);
        if magic != REQUEST_MAGIC || has_data && len > MOST_REQUEST_BYTES {
            return Err(
                invalid("it sent no request of the NBD protocol, or one of over 32 MiB").into()
            );
        }
        let mut data = Zeroizing::new(vec![0; if has_data { len as usize } else { 0 }]);
        match command {
            CMD_DISC => return Ok(false),
            CMD_WRITE => client.read_exact(&mut data)?,
            // Or only a read would meet page faults on its way to the store.
            _ => black_box(&mut data).fill(0),
        }
        let fits = offset.checked_add(len.into()).is_some_and(|end| end <= self.size);
        // Taken before the next request can be read, which keeps them in order.
        let mut volume = lock(&self.volume);
        *requests = Some(socket);
        drop(requests);
        let outcome = match command {
            CMD_READ if fits => volume.read_at(offset, &mut data).map(|()| 0),
            CMD_WRITE if fits => volume.write_at(offset, &data).map(|()| 0),
            CMD_WRITE => Ok(ENOSPC),
            // Every write was durable before it was answered, so the host sees no flush.
            CMD_FLUSH => Ok(0),
            _ => Ok(EINVAL),
        };
        drop(volume);
        let (error, failure) = match outcome {
            Ok(error) => (error, None),
            Err(error) if error.kind() == oubliette::ErrorKind::Denied => (EPERM, None),
            Err(error) => (EIO, Some(error)),
        };
        let found = if command == CMD_READ && error == 0 { &data[..] } else { &[] };
        let head = [&REPLY_MAGIC.to_be_bytes()[..], &error.to_be_bytes(), &cookie].concat();
        let mut client = lock(&ends.replies);
        let sent = client.write_all(&head).and_then(|()| client.write_all(found));
        failure.map_or(sent.map(|()| true).map_err(Ended::Client), |error| Err(Ended::Store(error)))
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The name that an option to choose a volume starts with.
fn name_in(option: &[u8]) -> Option<&[u8]> {
    let (len, rest) = option.split_first_chunk()?;
    rest.get(..u32::from_be_bytes(*len) as usize)
}

fn take<const N: usize>(client: &mut impl Read) -> io::Result<[u8; N]> {
    let mut bytes = [0; N];
    client.read_exact(&mut bytes).map(|()| bytes)
}

fn invalid(cause: &str) -> io::Error {
    io::Error::new(ErrorKind::InvalidData, cause)
}
