//! The small protocols: an NBD client's requests, a scraper's, the replies of AESM and of a PCCS,
//! and the sealed blob that a host keeps.

mod attestation;
mod disk;
mod sealed;

use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpStream};
use std::sync::LazyLock;

use oubliette_monitor::{Metric, Watched};
use serde::{Deserialize, Serialize};

use crate::edit::Edit;
use crate::script;

/// Without edits, the rest of the input is what was sent.
#[derive(Serialize, Deserialize)]
enum Service {
    Nbd,
    Metrics,
    Pccs,
    Aesm(Vec<Edit>),
    Sealed(Vec<Edit>),
}

/// Runs one input.
pub fn run(mut input: &[u8]) -> bool {
    match script::take(&mut input) {
        None => false,
        Some(Service::Nbd) => disk::serve(input),
        Some(Service::Metrics) => scrape(input),
        Some(Service::Pccs) => attestation::read_body(input),
        Some(Service::Aesm(edits)) => attestation::ask_aesm(&edits),
        Some(Service::Sealed(edits)) => sealed::open(&edits),
    }
}

/// A sound exchange with each, and edits at the start of each part of those that are long.
pub fn seeds() -> Vec<Vec<u8>> {
    let sent = |service, bytes: &[u8]| [&script::encode([service]), bytes].concat();
    let mut seeds = vec![
        sent(Service::Metrics, b"GET /metrics?a HTTP/1.1\r\nHost: a\r\n\r\n"),
        sent(Service::Metrics, b"HEAD /health HTTP/1.0\n\n"),
        sent(Service::Pccs, br#"{"tcbInfo":{"id":"SGX","a":[1,"\u00e9"]},"signature":"00fF"}"#),
    ];
    seeds.extend(disk::seeds().iter().map(|client| sent(Service::Nbd, client)));
    seeds.extend(attestation::places().map(|at| sent(Service::Aesm(Edit::harmless(at)), &[])));
    seeds.extend([0, 24, 60].map(|at| sent(Service::Sealed(Edit::harmless(at)), &[])));
    seeds
}

/// What one side reads, and where it writes.
struct Duplex<R, W>(R, W);

impl<R: Read, W> Read for Duplex<R, W> {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        self.0.read(into)
    }
}

impl<R, W: Write> Write for Duplex<R, W> {
    fn write(&mut self, from: &[u8]) -> io::Result<usize> {
        self.1.write(from)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

struct Healthy;

impl Watched for Healthy {
    fn metrics(&self) -> Vec<&Metric> {
        Vec::new()
    }

    fn health(&self) -> Result<String, String> {
        Ok("well".into())
    }
}

/// A reply is whole, and has nothing of the request.
fn scrape(request: &[u8]) -> bool {
    static ADDRESS: LazyLock<String> = LazyLock::new(|| {
        let note = oubliette_monitor::serve("127.0.0.1:0", Healthy).unwrap();
        note.split('/').nth(2).unwrap().into()
    });
    // A long run can use up the ports for a while.
    let Ok(mut stream) = TcpStream::connect(&*ADDRESS) else { return false };
    let mut reply = String::new();
    _ = stream.write_all(request).and_then(|()| stream.shutdown(Shutdown::Write));
    _ = stream.read_to_string(&mut reply);
    let Some((head, body)) = reply.split_once("\r\n\r\n") else { return false };
    assert!(["", "well\n", "GET /metrics or /health\n"].contains(&body), "{reply}");
    let is_whole = head.contains(&format!("Content-Length: {}\r\n", body.len()));
    assert!(is_whole || request.starts_with(b"HEAD"), "{reply}");
    head.starts_with("HTTP/1.1 200")
}
