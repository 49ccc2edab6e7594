//! A message is a header of three little-endian words, then a payload: the protocol's mark and
//! version with a code in the last byte, a value, and the payload's length. Every version must
//! start with that mark.

use std::io::{self, ErrorKind, Read, Write};

use crate::Error;

const MARK: [u8; 5] = *b"oublk";
const VERSION: [u8; 2] = *b"01";
const HEADER: usize = 24;

/// The most bytes of a host's explanation.
pub const MAX_REASON: usize = 400;

/// What the enclave asks for. Each reply about the device has the device's size as its value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Request {
    /// Claims the device. The reply holds two regions, the store and the staging area, or nothing.
    Open = 1,
    /// The payload lists extents, and the reply holds their bytes.
    Read,
    /// The payload holds the bytes, as many as the value says, and then lists their extents.
    Write,
    /// As `Write`, with the bytes in the staging area.
    WriteStaged,
    Sync,
    /// The value is the new size.
    Truncate,
    LoadSealed,
    KeepSealed,
    /// The value is 1 from a simulated enclave. An empty reply means that there are no quotes.
    TargetInfo,
    Quote,
    /// The payload is a quote. An empty reply means that the host has no collateral for it.
    Collateral,
    /// The payload lists the starts and ends of ranges.
    ExpectScratch,
    DropCache,
}

impl Request {
    pub fn from_code(code: u8) -> Option<Self> {
        use Request::*;
        [Open, Read, Write, WriteStaged, Sync, Truncate, LoadSealed, KeepSealed, TargetInfo, Quote]
            .into_iter()
            .chain([Collateral, ExpectScratch, DropCache])
            .find(|&request| request as u8 == code)
    }
}

/// The code of a reply that reports no error.
pub const DONE: u8 = 0;
const IN_USE: u8 = 1;
const FULL: u8 = 2;
const PAST_END: u8 = 3;
/// The code of a reply whose payload says what went wrong.
pub const FAILED: u8 = 4;
const DAMAGED: u8 = 5;

/// The code and the payload that report `error`.
pub fn encode_error(error: &Error) -> (u8, Vec<u8>) {
    match error {
        Error::InUse => (IN_USE, Vec::new()),
        Error::Full => (FULL, Vec::new()),
        Error::PastEnd => (PAST_END, Vec::new()),
        Error::Damaged(how) => (DAMAGED, how.bytes().take(MAX_REASON).collect()),
        other => (FAILED, other.to_string().bytes().take(MAX_REASON).collect()),
    }
}

pub fn decode_error(code: u8, reason: &[u8]) -> Error {
    match code {
        IN_USE => Error::InUse,
        FULL => Error::Full,
        PAST_END => Error::PastEnd,
        _ => {
            // The words may reach a user's terminal.
            let printable = reason.iter().filter(|byte| matches!(byte, b' '..=b'~'));
            let reason: String = printable.take(MAX_REASON).map(|&byte| char::from(byte)).collect();
            let report = format!("the host reports: {reason}");
            if code == DAMAGED {
                Error::Damaged(report)
            } else {
                Error::Io(io::Error::other(report))
            }
        }
    }
}

pub struct Message {
    pub code: u8,
    pub value: u64,
    pub payload: Vec<u8>,
}

/// Sends a message in one write, since each write leaves the enclave.
pub fn send(stream: &mut dyn Write, code: u8, value: u64, parts: &[&[u8]]) -> io::Result<()> {
    let len: usize = parts.iter().map(|part| part.len()).sum();
    let mut bytes = Vec::with_capacity(HEADER + len);
    bytes.extend(MARK);
    bytes.extend(VERSION);
    bytes.push(code);
    bytes.extend(value.to_le_bytes());
    bytes.extend((len as u64).to_le_bytes());
    parts.iter().for_each(|part| bytes.extend_from_slice(part));
    stream.write_all(&bytes)
}

/// Receives a message whose payload has at most `limit` bytes. One of another version gives
/// [`ErrorKind::Unsupported`].
pub fn receive(stream: &mut dyn Read, limit: usize) -> io::Result<Message> {
    let mut header = [[0; 8]; 3];
    stream.read_exact(header.as_flattened_mut())?;
    let [[mark @ .., tens, ones, code], value, len] = header;
    let len = u64::from_le_bytes(len);
    if mark == MARK && [tens, ones] != VERSION {
        return Err(other_version([tens, ones]));
    }
    if mark != MARK || len > limit as u64 {
        return Err(malformed());
    }
    let mut payload = vec![0; len as usize];
    stream.read_exact(&mut payload)?;
    Ok(Message { code, value: u64::from_le_bytes(value), payload })
}

pub fn encode_pairs(pairs: impl Iterator<Item = (u64, u64)>) -> Vec<u8> {
    pairs.flat_map(|(first, second)| [first, second]).flat_map(u64::to_le_bytes).collect()
}

pub fn decode_pairs(bytes: &[u8]) -> io::Result<impl Iterator<Item = (u64, u64)>> {
    if !bytes.len().is_multiple_of(16) {
        return Err(malformed());
    }
    let (pairs, _) = bytes.as_chunks::<8>().0.as_chunks::<2>();
    Ok(pairs.iter().map(|pair| pair.map(u64::from_le_bytes).into()))
}

pub fn malformed() -> io::Error {
    io::Error::new(ErrorKind::InvalidData, "a message is not in the block protocol")
}

fn other_version(theirs: [u8; 2]) -> io::Error {
    let (theirs, ours) = (theirs.escape_ascii(), VERSION.escape_ascii());
    let message = format!(
        "the other end speaks version {theirs} of the block protocol, and this one {ours}; \
         use a runner and an image of the same release"
    );
    io::Error::new(ErrorKind::Unsupported, message)
}
