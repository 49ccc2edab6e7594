//! Tells the enclave of clients that have gone. A thread that carries out a call does not read its
//! socket, and an enclave cannot poll one.

#![allow(unsafe_code)]

use std::collections::BTreeMap;
use std::io::{self, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::os::fd::RawFd;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::Duration;

use oubliette_channel::{GREETING, HELLO_LEN, Interruption, connection_name};

use super::metrics::{ACCEPTED, CONNECTIONS};

const TICK: Duration = Duration::from_millis(25);
const PATIENCE: Duration = Duration::from_secs(1);

#[derive(Default)]
struct Client {
    /// As much of its first step as the enclave has read.
    hello: Vec<u8>,
    /// At how many looks it had gone. An idle connection's thread notices before the second.
    absences: u32,
}

static CLIENTS: Mutex<BTreeMap<RawFd, Client>> = Mutex::new(BTreeMap::new());

fn clients() -> MutexGuard<'static, BTreeMap<RawFd, Client>> {
    CLIENTS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A socket that is looked at until this is dropped, which must be before it is closed.
pub struct HangUpWatch(RawFd);

impl HangUpWatch {
    pub fn new(socket: RawFd) -> Self {
        let mut all = clients();
        all.insert(socket, Client::default());
        ACCEPTED.add(1);
        CONNECTIONS.set(all.len() as u64);
        Self(socket)
    }

    /// Takes note of the first bytes that the client sent.
    pub fn overhear(&self, bytes: &[u8]) {
        if let Some(Client { hello, .. }) = clients().get_mut(&self.0) {
            hello.extend(bytes.iter().take(HELLO_LEN - hello.len()));
        }
    }
}

impl Drop for HangUpWatch {
    fn drop(&mut self) {
        let mut all = clients();
        all.remove(&self.0);
        CONNECTIONS.set(all.len() as u64);
    }
}

/// Starts the thread that looks, for the enclave at this address.
pub fn report_to(enclave: SocketAddr) -> io::Result<()> {
    let report = move || {
        loop {
            thread::sleep(TICK);
            // If this fails, the call just goes on.
            departed().into_iter().for_each(|gone| _ = send(enclave, gone));
        }
    };
    thread::Builder::new().name("hang-ups".into()).spawn(report).map(drop)
}

fn departed() -> Vec<Interruption> {
    let mut all = clients();
    let poll = |&fd| libc::pollfd { fd, events: libc::POLLRDHUP, revents: 0 };
    let mut polled = Vec::from_iter(all.keys().map(poll));
    // SAFETY: the pointer and the length are those of one vector.
    unsafe { libc::poll(polled.as_mut_ptr(), polled.len() as libc::nfds_t, 0) };
    let gone = all.values_mut().zip(polled).filter(|(_, polled)| polled.revents != 0);
    let newly_missed = gone.filter_map(|(client, _)| {
        client.absences = client.absences.saturating_add(1);
        let hello = client.hello.first_chunk().filter(|_| client.absences == 2)?;
        hello
            .starts_with(&GREETING)
            .then(|| Interruption { name: connection_name(hello), call: None })
    });
    newly_missed.collect()
}

fn send(enclave: SocketAddr, interruption: Interruption) -> io::Result<()> {
    let mut stream = TcpStream::connect_timeout(&enclave, PATIENCE)?;
    stream.set_read_timeout(Some(PATIENCE))?;
    stream.write_all(&interruption.encode())?;
    stream.read_exact(&mut [0; GREETING.len()])
}

#[cfg(test)]
mod tests {
    use std::net::TcpListener;
    use std::os::fd::AsRawFd;

    use super::*;

    #[test]
    fn a_client_that_has_gone_is_reported_once_by_its_name() {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let client = TcpStream::connect(listener.local_addr().unwrap()).unwrap();
        let (served, _) = listener.accept().unwrap();
        let watch = HangUpWatch::new(served.as_raw_fd());
        [&GREETING[..], &[7; 100]].into_iter().for_each(|bytes| watch.overhear(bytes));
        let names = || Vec::from_iter((0..4).flat_map(|_| departed()).map(|it| (it.name, it.call)));
        assert!(names().is_empty());
        drop(client);
        assert_eq!((&served).read(&mut [0]).unwrap(), 0);
        assert_eq!(names(), [([7; 32], None)]);
    }
}
