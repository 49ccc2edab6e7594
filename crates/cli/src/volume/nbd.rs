//! One client of the NBD protocol, in its fixed newstyle form with simple replies.
//!
//! The `nbd` crate will not do here. It cuts a write where the socket happens to, which would tell
//! the host writes from reads, and it takes the rest of a refused write for further requests.

use std::io::{self, ErrorKind, Read, Write};
use std::sync::Mutex;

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

    pub fn serve(&self, mut client: impl Read + Write) -> Result<(), Ended> {
        if self.negotiate(&mut client)? {
            while self.answer(&mut client)? {}
        }
        Ok(())
    }

    /// Tells whether the client has chosen the volume, by its name or by none.
    fn negotiate(&self, client: &mut (impl Read + Write)) -> io::Result<bool> {
        client.write_all(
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
                client.write_all(
                    &[&OPTION_REPLY_MAGIC.to_be_bytes(), head.as_flattened(), &parts.concat()]
                        .concat(),
                )
            };
            match option {
                OPT_EXPORT_NAME if is_ours(&data) => {
                    let zeros = if wants_zeros { &[0; 124][..] } else { &[] };
                    return client.write_all(&[&export, zeros].concat()).map(|()| true);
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
    fn answer(&self, client: &mut (impl Read + Write)) -> Result<bool, Ended> {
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
        if command == CMD_WRITE {
            client.read_exact(&mut data)?;
        }
        let fits = offset.checked_add(len.into()).is_some_and(|end| end <= self.size);
        let volume = || self.volume.lock().unwrap_or_else(|it| it.into_inner());
        let outcome = match command {
            CMD_DISC => return Ok(false),
            CMD_READ if fits => volume().read_at(offset, &mut data).map(|()| 0),
            CMD_WRITE if fits => volume().write_at(offset, &data).map(|()| 0),
            CMD_WRITE => Ok(ENOSPC),
            // Every write was durable before it was answered, so the host sees no flush.
            CMD_FLUSH => Ok(0),
            _ => Ok(EINVAL),
        };
        let (error, failure) = match outcome {
            Ok(error) => (error, None),
            Err(error) if error.kind() == oubliette::ErrorKind::Denied => (EPERM, None),
            Err(error) => (EIO, Some(error)),
        };
        let found = if command == CMD_READ && error == 0 { &data[..] } else { &[] };
        let head = [&REPLY_MAGIC.to_be_bytes()[..], &error.to_be_bytes(), &cookie].concat();
        let sent = client.write_all(&head).and_then(|()| client.write_all(found));
        failure.map_or(sent.map(|()| true).map_err(Ended::Client), |error| Err(Ended::Store(error)))
    }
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
