use std::io::{self, Cursor, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use super::wire::{self, Request};
use super::*;
use crate::{Device, Error, MemoryDevice};

struct NoServices;

impl Services for NoServices {
    fn load_sealed(&self) -> io::Result<Vec<u8>> {
        Err(io::Error::other("no \x1b[31mblob\n"))
    }

    fn keep_sealed(&self, _: &[u8]) -> io::Result<()> {
        Err(io::ErrorKind::StorageFull.into())
    }

    fn target_info(&self, _: bool) -> io::Result<Option<Vec<u8>>> {
        Ok(None)
    }

    fn quote(&self, _: &[u8]) -> io::Result<Vec<u8>> {
        Ok(vec![0; MAX_BLOB + 1])
    }
}

/// Shares a staging area, and only the start of the store.
#[derive(Clone)]
struct Shared(MemoryDevice, Arc<Mutex<Vec<u8>>>);

const MAPPED: u64 = 1 << 20;

impl Sharing for Shared {
    fn store(&self) -> Region {
        Region { address: 1, len: MAPPED }
    }

    fn staging(&self) -> Region {
        Region { address: 2, len: MAX_TRANSFER as u64 }
    }

    fn staged(&self, len: usize) -> Vec<u8> {
        self.1.lock().unwrap()[..len].to_vec()
    }
}

impl Window for Shared {
    fn read(&self, offset: u64, into: &mut [u8]) -> Option<()> {
        let inside = offset + into.len() as u64 <= MAPPED;
        inside.then(|| self.0.clone().read(&mut [(offset, into)]).unwrap())
    }

    fn write(&mut self, offset: u64, from: &[u8]) -> Option<()> {
        assert_eq!(offset % 8, 0);
        self.1.lock().unwrap()[offset as usize..][..from.len()].copy_from_slice(from);
        Some(())
    }
}

fn server() -> (Server, Shared) {
    let shared = Shared(MemoryDevice::new(), Arc::new(Mutex::new(vec![0; MAX_TRANSFER])));
    let (device, sharing) = (Box::new(shared.0.clone()), Box::new(shared.clone()));
    (Server::new(device, Box::new(NoServices), Some(sharing)), shared)
}

fn start() -> (SocketAddr, Shared) {
    let (listener, (server, shared)) = (TcpListener::bind("127.0.0.1:0").unwrap(), server());
    let address = listener.local_addr().unwrap();
    std::thread::spawn(move || server.listen(&listener));
    (address, shared)
}

fn connect(address: SocketAddr) -> Connection {
    Connection::new(TcpStream::connect(address).unwrap())
}

/// A peer that sends fixed bytes, whatever it is told.
struct Script(Cursor<Vec<u8>>, Vec<u8>);

impl Script {
    fn new(messages: &[(u8, u64, &[u8])]) -> Self {
        let mut bytes = Vec::new();
        for &(code, value, payload) in messages {
            wire::send(&mut bytes, code, value, &[payload]).unwrap();
        }
        Self(Cursor::new(bytes), Vec::new())
    }
}

impl Read for Script {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        self.0.read(into)
    }
}

impl Write for Script {
    fn write(&mut self, from: &[u8]) -> io::Result<usize> {
        self.1.write(from)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[test]
fn batches_of_any_shape_act_as_on_a_local_device() {
    let bytes: Vec<u8> = (0..2 * MAX_TRANSFER + 13).map(|index| (index % 251) as u8).collect();
    let many: Vec<_> = (0..5000).map(|index| (index * 9, index as usize % 17)).collect();
    let shapes = [&[(3, bytes.len())], &[(8, 8), (16, 5), (21, 8), (10, 3)][..], &many];
    for share in [false, true] {
        let ((address, shared), mut model) = (start(), MemoryDevice::new());
        let admit = |_| share.then(|| Box::new(shared.clone()) as Box<dyn Window>);
        let mut device = RemoteDevice::open(connect(address), admit).unwrap();
        assert_eq!(device.is_shared(), share);
        for shape in shapes {
            let batch: Vec<_> =
                shape.iter().map(|&(at, len)| (at, &bytes[bytes.len() - len..])).collect();
            device.write(&batch).unwrap();
            model.write(&batch).unwrap();
            let expected = model.to_vec();
            assert!(shared.0.to_vec() == expected);
            assert_eq!(device.size().unwrap(), expected.len() as u64);

            let mut buffers: Vec<_> = shape.iter().map(|&(at, len)| (at, vec![0; len])).collect();
            let mut batch: Vec<_> = buffers.iter_mut().map(|(at, b)| (*at, &mut b[..])).collect();
            device.read(&mut batch).unwrap();
            assert!(buffers.iter().all(|(at, read)| expected[*at as usize..].starts_with(read)));
        }
        device.truncate(10).unwrap();
        device.sync().unwrap();
        assert!(matches!(device.read(&mut [(8, &mut [0; 3])]), Err(Error::PastEnd)));
        assert!(matches!(device.write(&[(u64::MAX, &[0; 3])]), Err(Error::Full)));
    }
}

#[test]
fn one_enclave_holds_the_store_at_a_time() {
    let (address, _) = start();
    let first = RemoteDevice::open(connect(address), |_| None).unwrap();
    assert!(matches!(RemoteDevice::open(connect(address), |_| None), Err(Error::InUse)));
    drop(first);
    assert!(RemoteDevice::open(connect(address), |_| None).is_ok());
}

#[test]
fn a_hosts_errors_arrive_typed_and_printable() {
    let mut connection = connect(start().0);
    assert!(matches!(connection.keep_sealed(b"blob"), Err(Error::Full)));
    assert_eq!(connection.load_sealed().unwrap_err().to_string(), "the host reports: no [31mblob");
    assert_eq!(connection.target_info(true).unwrap(), None);
}

#[test]
fn an_oversized_reply_ends_the_connection() {
    let mut connection = connect(start().0);
    assert!(connection.quote(b"report").is_err());
    assert!(connection.target_info(true).is_err());
}

#[test]
fn a_reply_of_the_wrong_length_fails_the_read() {
    for reply in [&[0; 7][..], &[0; 4096]] {
        let host = Script::new(&[(wire::DONE, 64, &[]), (wire::DONE, 64, reply)]);
        let mut device = RemoteDevice::open(Connection::new(host), |_| None).unwrap();
        assert!(matches!(device.read(&mut [(0, &mut [0; 8])]), Err(Error::Io(_))));
    }
}

#[test]
fn malformed_requests_change_nothing() {
    let list = |len| wire::encode_pairs([(0, len)].into_iter());
    let requests = [
        (Request::Truncate as u8, 9, &[][..]),
        (Request::Open as u8, 0, &[]),
        (Request::Read as u8, 0, &list(u64::MAX)),
        (Request::Write as u8, u64::MAX, &list(8)),
        (Request::Write as u8, 0, &list(8)),
        (Request::WriteStaged as u8, 0, &list(MAX_TRANSFER as u64 + 1)),
        (Request::WriteStaged as u8, 0, &[0; 15]),
        (200, 0, &[]),
    ];
    let ((server, shared), mut enclave) = (server(), Script::new(&requests));
    assert!(server.serve(&mut enclave).is_err());
    let mut replies = &enclave.1[..];
    let done = std::iter::from_fn(|| wire::receive(&mut replies, MAX_BLOB).ok())
        .map(|reply| reply.code == wire::DONE);
    assert!(done.eq([false, true, false, false, false, false, false]));
    assert_eq!(shared.0.to_vec(), []);
}

#[test]
fn each_end_tells_a_later_version_from_nonsense() {
    let marked = |mark: &[u8; 7]| {
        let mut script = Script::new(&[(Request::Open as u8, 0, &[])]);
        script.0.get_mut()[..7].copy_from_slice(mark);
        script
    };
    let refusal = |mark| Connection::new(marked(mark)).load_sealed().unwrap_err().to_string();
    assert!(refusal(b"oublk02").contains("version 02 of the block protocol, and this one 01"));
    assert!(refusal(b"HTTP/1.").contains("not in the block protocol"));

    let mut enclave = marked(b"oublk02");
    assert_eq!(server().0.serve(&mut enclave).unwrap_err().kind(), io::ErrorKind::Unsupported);
    assert!(enclave.1.starts_with(b"oublk01\x04"));
}
