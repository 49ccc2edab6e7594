//! The block protocol: a hostile host's replies at the enclave, and anyone's requests at the host.

use std::io::{self, Cursor, Read, Write};
use std::sync::{Arc, Mutex};

use oubliette_device::remote::{
    Connection, MAX_BLOB, MAX_TRANSFER, Region, RemoteDevice, Server, Services, Sharing, Window,
};
use oubliette_device::{Device, Result};
use serde::{Deserialize, Serialize};

use crate::disk::Disk;
use crate::script;

const MARK: &[u8] = b"oublk01";
const OPEN: u8 = 1;

/// What the rest of the input is.
#[derive(Serialize, Deserialize)]
enum Side {
    /// Requests, for a server that does or does not share memory.
    Requests(bool),
    /// Replies to calls for each of the host's services.
    Services,
    /// Replies to a claim of the device, and to these calls.
    Device(Vec<Call>),
}

#[derive(Serialize, Deserialize)]
enum Call {
    Read(Vec<(u64, u16)>),
    Write(Vec<(u64, u16)>),
    Sync,
    Truncate(u64),
}

/// Runs one input.
pub fn run(mut input: &[u8]) -> bool {
    let Some(side) = script::take(&mut input) else { return false };
    let stream = Stream::new(input);
    let (sent, mut connection) = (stream.sent.clone(), Connection::new(stream));
    let outcomes = match side {
        Side::Requests(shares) => return serve(input, shares),
        Side::Services => {
            let bounded = |blob: Vec<u8>| assert!(blob.len() <= MAX_BLOB);
            vec![
                connection.load_sealed().map(bounded),
                connection.keep_sealed(b"sealed"),
                connection.target_info(true).map(|info| bounded(info.unwrap_or_default())),
                connection.quote(b"report").map(bounded),
            ]
        }
        Side::Device(calls) => match RemoteDevice::open(connection, admit) {
            Ok(mut device) => calls.iter().take(16).map(|call| call.make(&mut device)).collect(),
            Err(error) => vec![Err(error)],
        },
    };
    for error in outcomes.iter().filter_map(|outcome| outcome.as_ref().err()) {
        assert!(!error.to_string().contains(char::is_control), "the host reaches a terminal");
    }
    assert!(serve(&sent.lock().unwrap(), true), "the host made the enclave break the protocol");
    outcomes.iter().all(Result::is_ok)
}

/// A sound exchange of each kind, with and without shared memory.
pub fn seeds() -> Vec<Vec<u8>> {
    let words = |words: &[u64]| Vec::from_iter(words.iter().flat_map(|word| word.to_le_bytes()));
    let message = |code: u8, value: u64, payload: &[u8]| {
        [MARK, &[code], &words(&[value, payload.len() as u64]), payload].concat()
    };
    let seed =
        |side: Side, messages: &[Vec<u8>]| [script::encode([side]), messages.concat()].concat();

    let (extents, done) = (words(&[0, 5, 16, 8]), message(0, 24, &[]));
    let mut requests = vec![message(OPEN, 0, &[]), message(3, 16, &[&[7; 16], &*extents].concat())];
    requests.extend([2, 4].map(|code| message(code, 0, &extents)));
    requests.extend((5..=10).map(|code| message(code, 1, b"blob")));
    let calls = || {
        let [read, write] = [Call::Read, Call::Write].map(|call| call(vec![(0, 5), (16, 8)]));
        Side::Device(vec![write, Call::Sync, Call::Truncate(24), read])
    };
    let regions = message(0, 0, &words(&[4096, 8, 1 << 30, MAX_TRANSFER as u64]));
    vec![
        seed(Side::Requests(false), &requests),
        seed(Side::Requests(true), &requests),
        seed(Side::Services, &[message(0, 0, b"blob").repeat(4)]),
        seed(calls(), &[done.repeat(4), message(0, 24, &[7; 16])]),
        seed(calls(), &[regions, done.repeat(3), message(0, 24, &[7; 8])]),
    ]
}

impl Call {
    fn make(&self, device: &mut RemoteDevice) -> Result<()> {
        let buffers = |extents: &[(u64, u16)]| -> Vec<_> {
            extents.iter().take(40).map(|&(at, len)| (at, vec![7; len.into()])).collect()
        };
        match self {
            Self::Read(extents) => device.read(&mut Vec::from_iter(
                buffers(extents).iter_mut().map(|(at, bytes)| (*at, &mut bytes[..])),
            )),
            Self::Write(extents) => device.write(&Vec::from_iter(
                buffers(extents).iter().map(|(at, bytes)| (*at, &bytes[..])),
            )),
            Self::Sync => device.sync(),
            Self::Truncate(size) => device.truncate(*size),
        }
    }
}

/// Whether a server takes all of `requests` as being in the protocol.
fn serve(requests: &[u8], shares: bool) -> bool {
    // A second claim waits for seconds, in case the first is about to end.
    let claim = [MARK, &[OPEN]].concat();
    let mut claims = (0..requests.len()).filter(|&at| requests[at..].starts_with(&claim));
    let end = claims.nth(1).unwrap_or(requests.len());
    let sharing = shares.then(|| Box::new(Host) as Box<dyn Sharing>);
    let server = Server::new(Box::new(Disk::default()), Box::new(Host), sharing);
    server.serve(&mut Stream::new(&requests[..end])).is_ok()
}

/// A peer that has said all that it will.
struct Stream {
    said: Cursor<Vec<u8>>,
    sent: Arc<Mutex<Vec<u8>>>,
}

impl Stream {
    fn new(said: &[u8]) -> Self {
        Self { said: Cursor::new(said.to_vec()), sent: Arc::default() }
    }
}

impl Read for Stream {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        self.said.read(into)
    }
}

impl Write for Stream {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.sent.lock().unwrap().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

struct Host;

impl Services for Host {
    fn load_sealed(&self) -> io::Result<Vec<u8>> {
        Ok(b"sealed".into())
    }

    fn keep_sealed(&self, _: &[u8]) -> io::Result<()> {
        Ok(())
    }

    fn target_info(&self, simulated: bool) -> io::Result<Option<Vec<u8>>> {
        simulated.then_some(None).ok_or_else(|| io::Error::other("there is no quoting enclave"))
    }

    fn quote(&self, report: &[u8]) -> io::Result<Vec<u8>> {
        Ok(report.into())
    }
}

impl Sharing for Host {
    fn store(&self) -> Region {
        Region { address: 4096, len: 4096 }
    }

    fn staging(&self) -> Region {
        Region { address: 1 << 30, len: MAX_TRANSFER as u64 }
    }

    fn staged(&self, len: usize) -> Vec<u8> {
        assert!(len <= MAX_TRANSFER, "a read passes the staging area");
        vec![0; len]
    }
}

/// Shared memory that has bounds, and no bytes.
struct Bounds(u64);

fn admit(region: Region) -> Option<Box<dyn Window>> {
    region.address.checked_add(region.len).map(|_| Box::new(Bounds(region.len)) as _)
}

impl Window for Bounds {
    fn read(&self, offset: u64, into: &mut [u8]) -> Option<()> {
        (offset.checked_add(into.len() as u64)? <= self.0).then_some(())
    }

    fn write(&mut self, offset: u64, from: &[u8]) -> Option<()> {
        let end = offset + from.len().next_multiple_of(8) as u64;
        assert!(offset.is_multiple_of(8) && end <= self.0, "a write strays from the staging area");
        Some(())
    }
}
