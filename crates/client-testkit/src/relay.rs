//! A host's view of the wire: a relay on loopback that records all, and may change it.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::thread;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Sender {
    Client,
    Enclave,
}

/// Changes a burst of bytes. It is told how many bursts the client has sent on this connection,
/// which counts its messages while they are short.
pub type Change = fn(Sender, usize, &mut Vec<u8>);

/// The client's first request: after its hello, its sign-in and its call for the catalog.
const REQUEST: usize = 4;
/// The record that holds a message's length.
const HEAD: usize = 20;

/// Ways to tamper with a first request or its answer, and how often it then runs.
pub const ATTACKS: [(&str, Change, usize); 6] = [
    ("altered length", |from, n, bytes| bytes[0] ^= hit(Sender::Client, from, n) as u8, 0),
    (
        "altered request",
        |from, n, b| *b.last_mut().unwrap() ^= hit(Sender::Client, from, n) as u8,
        0,
    ),
    ("reordered", |from, n, b| b.rotate_left(HEAD * hit(Sender::Client, from, n) as usize), 0),
    ("replayed request", |from, n, b| *b = b.repeat(1 + hit(Sender::Client, from, n) as usize), 1),
    (
        "altered answer",
        |from, n, b| *b.last_mut().unwrap() ^= hit(Sender::Enclave, from, n) as u8,
        1,
    ),
    ("replayed answer", |from, n, b| *b = b.repeat(1 + hit(Sender::Enclave, from, n) as usize), 1),
];

fn hit(target: Sender, from: Sender, sent: usize) -> bool {
    from == target && sent == REQUEST
}

/// What one side sent before the other sent anything.
type Turn = (Sender, Vec<u8>);

pub struct Relay {
    pub url: String,
    seen: Arc<Mutex<Vec<Turn>>>,
}

impl Relay {
    pub fn watching(url: &str) -> Self {
        Self::new(url, |_, _, _| {})
    }

    pub fn new(url: &str, change: Change) -> Self {
        let target = url.strip_prefix("oubliette://").unwrap().to_owned();
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("oubliette://{}", listener.local_addr().unwrap());
        let seen = Arc::new(Mutex::new(Vec::new()));
        let relay = Self { url, seen: seen.clone() };
        thread::spawn(move || {
            for client in listener.incoming().map(Result::unwrap) {
                let enclave = TcpStream::connect(&target).unwrap();
                let sent = Arc::new(AtomicUsize::new(0));
                for (sender, from, to) in
                    [(Sender::Client, &client, &enclave), (Sender::Enclave, &enclave, &client)]
                {
                    let (mut from, mut to) = (from.try_clone().unwrap(), to.try_clone().unwrap());
                    let (seen, sent) = (seen.clone(), sent.clone());
                    to.set_nodelay(true).unwrap();
                    thread::spawn(move || {
                        let mut buffer = vec![0; 1 << 16];
                        while let Ok(len @ 1..) = from.read(&mut buffer) {
                            let mut burst = buffer[..len].to_vec();
                            sent.fetch_add((sender == Sender::Client).into(), SeqCst);
                            note(&mut seen.lock().unwrap(), sender, &burst);
                            change(sender, sent.load(SeqCst), &mut burst);
                            let _ = to.write_all(&burst);
                        }
                        let _ = to.shutdown(Shutdown::Write);
                    });
                }
            }
        });
        relay
    }

    /// What the client and the enclave have sent since the last call.
    pub fn take(&self) -> [Vec<u8>; 2] {
        let mut sent = [Vec::new(), Vec::new()];
        self.take_turns().into_iter().for_each(|(from, bytes)| sent[from as usize].extend(bytes));
        sent
    }

    /// The same, message by message.
    pub fn take_turns(&self) -> Vec<Turn> {
        std::mem::take(&mut *self.seen.lock().unwrap())
    }
}

fn note(turns: &mut Vec<Turn>, sender: Sender, burst: &[u8]) {
    match turns.last_mut() {
        Some((last, bytes)) if *last == sender => bytes.extend(burst),
        _ => turns.push((sender, burst.to_vec())),
    }
}

pub fn contains(bytes: &[u8], part: impl AsRef<[u8]>) -> bool {
    bytes.windows(part.as_ref().len()).any(|window| window == part.as_ref())
}
