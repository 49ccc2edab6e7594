//! The encrypted channel between a client and an enclave. It opens no socket: it gives bytes to
//! send, and takes bytes that arrived. Internal to Oubliette: depend on `oubliette` instead.
//!
//! | From | Bytes | What |
//! |---|---|---|
//! | Enclave | 12 | [`GREETING`], or [`BUSY`] and nothing more |
//! | Client | 76 | The same greeting, and the first message of `Noise_NX_25519_AESGCM_SHA256`, with a challenge |
//! | Enclave | 96 | The second, whose static key is the store's first identity |
//! | Enclave | a message | The [`Introduction`], whose report holds the handshake's hash |
//! | Each in turn | messages | A [`Call`] and its [`Answer`] |
//!
//! # Leakage
//! The time and length of each message. Every number has a fixed width, so a length depends on the
//! kind of message, its plan or schema and its count of rows, and on no value.

mod codec;
mod exchange;
mod handshake;
#[cfg(test)]
mod tests;
mod transport;
mod wiping;

use std::fmt;
use std::io::{self, ErrorKind};

use oubliette_protocol::{Failure, SqlState};

pub use codec::{Encoded, MAX_MESSAGE_BYTES, Message};
pub use exchange::{Answer, Call, Evidence, IdentityProof, Introduction, Standing};
pub use handshake::{BUSY, GREETING, HELLO_LEN, Initiator, RESPONSE_LEN, respond};
pub use handshake::{ConnectionName, Interruption, connection_name};
pub use transport::{Announced, Channel};

/// Why a connection cannot go on.
#[derive(Debug)]
#[non_exhaustive]
pub enum Broken {
    /// The stream failed or ended.
    Io(io::Error),
    /// The peer does not speak this protocol.
    Foreign,
    /// The peer speaks this other version of it.
    Version(u16),
    /// The enclave has all the connections that it can take.
    Busy,
    /// A message was altered, replayed, reordered or left out.
    Tampered,
    /// The peer announced a message of more than [`MAX_MESSAGE_BYTES`].
    TooLong,
    /// The platform gave no random bytes, or the channel has run out of nonces.
    Exhausted,
    /// The channel broke before.
    Ended,
}

impl fmt::Display for Broken {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Io(error) if error.kind() == ErrorKind::UnexpectedEof => {
                f.write_str("the connection was closed")
            }
            Self::Io(error) => write!(f, "the connection failed: {error}"),
            Self::Foreign => f.write_str("this is not an Oubliette enclave"),
            Self::Version(other) => {
                let ours = handshake::VERSION;
                write!(f, "the enclave speaks protocol version {other}, and this program {ours}")
            }
            Self::Busy => f.write_str("the enclave has too many connections"),
            Self::Tampered => f.write_str("a message was altered, replayed or reordered"),
            Self::TooLong => f.write_str("the other end sent a message that is too long"),
            Self::Exhausted => f.write_str("the channel has no fresh keys or nonces"),
            Self::Ended => f.write_str("the connection ended at an earlier error"),
        }
    }
}

impl std::error::Error for Broken {}

impl From<io::Error> for Broken {
    fn from(error: io::Error) -> Self {
        Self::Io(error)
    }
}

impl From<Broken> for Failure {
    fn from(broken: Broken) -> Self {
        let failure = |state| Self::new(state, broken.to_string());
        match broken {
            Broken::Tampered => Self::untrusted(broken.to_string()),
            Broken::Busy => failure(SqlState(*b"53300")).with_help("try again later"),
            Broken::Version(_) => failure(SqlState::PROTOCOL_VIOLATION)
                .with_help("use the release of Oubliette that the enclave was built from"),
            Broken::Foreign | Broken::TooLong => failure(SqlState::PROTOCOL_VIOLATION),
            Broken::Io(_) | Broken::Exhausted | Broken::Ended => failure(SqlState(*b"08006")),
        }
    }
}
