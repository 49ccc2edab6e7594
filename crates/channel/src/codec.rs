//! Messages as bytes.

use bincode::config::{self, Config};
use bincode::de::read::Reader;
use bincode::enc::write::SizeWriter;
use bincode::error::{DecodeError, EncodeError};
use oubliette_protocol::limits::MAX_PARAMETER_BYTES;
use oubliette_protocol::{Failure, Result, SqlState};
use serde::Serialize;
use serde::de::DeserializeOwned;
use zeroize::Zeroizing;

/// The longest message: the largest statement, with the most parameters.
pub const MAX_MESSAGE_BYTES: usize = MAX_PARAMETER_BYTES + (4 << 20);

/// Something that travels over a channel.
pub trait Message: Serialize + DeserializeOwned {
    /// The most numbers, tags and strings in one. A field of four bytes can take twenty times
    /// that once decoded, so the length alone would be a poor bound on memory.
    const MAX_FIELDS: usize;
}

/// A message in the clear, of at most [`MAX_MESSAGE_BYTES`]. It is wiped when dropped.
pub struct Encoded(pub(crate) Zeroizing<Vec<u8>>);

/// Integers have a fixed width, so that their values do not show in a message's length.
fn format() -> impl Config {
    config::standard().with_fixed_int_encoding().with_limit::<MAX_MESSAGE_BYTES>()
}

impl Encoded {
    /// Encodes `message`, or fails if it is too long.
    pub fn new(message: &impl Message) -> Result<Self> {
        let failed = |error: EncodeError| Failure::new(SqlState::INTERNAL_ERROR, error.to_string());
        // Measured first, since a buffer that grows leaves copies of secrets behind.
        let mut size = SizeWriter::default();
        bincode::serde::encode_into_writer(message, &mut size, format()).map_err(failed)?;
        if size.bytes_written > MAX_MESSAGE_BYTES {
            let message = format!("the message takes over {} MiB", MAX_MESSAGE_BYTES >> 20);
            return Err(Failure::new(SqlState::LIMIT_EXCEEDED, message));
        }
        let mut bytes = Zeroizing::new(vec![0; size.bytes_written]);
        bincode::serde::encode_into_slice(message, &mut bytes, format()).map_err(failed)?;
        Ok(Self(bytes))
    }

    /// The number of bytes.
    pub fn size(&self) -> usize {
        self.0.len()
    }

    /// The bytes, for a way that needs no encryption.
    pub fn bytes(&self) -> &[u8] {
        &self.0
    }

    /// Decodes the message, or fails if it is malformed or over a limit.
    pub fn decode<M: Message>(self) -> Result<M> {
        let mut fields = LimitedReader { rest: &self.0, allowed: M::MAX_FIELDS };
        let malformed = |cause: &dyn std::fmt::Display| {
            Failure::new(SqlState::PROTOCOL_VIOLATION, format!("malformed message: {cause}"))
        };
        match bincode::serde::decode_from_reader(&mut fields, format()) {
            Ok(message) if fields.rest.is_empty() => Ok(message),
            Ok(_) => Err(malformed(&"bytes are left over")),
            Err(_) if fields.allowed == 0 => Err(Failure::too_complex()),
            Err(error) => Err(malformed(&error)),
        }
    }
}

impl From<Vec<u8>> for Encoded {
    fn from(bytes: Vec<u8>) -> Self {
        Self(Zeroizing::new(bytes))
    }
}

/// Bytes that allow only so many reads. The decoder makes one for each field.
struct LimitedReader<'a> {
    rest: &'a [u8],
    allowed: usize,
}

impl Reader for LimitedReader<'_> {
    fn read(&mut self, into: &mut [u8]) -> Result<(), DecodeError> {
        self.allowed = self.allowed.checked_sub(1).ok_or(DecodeError::LimitExceeded)?;
        let additional = into.len().saturating_sub(self.rest.len());
        let field = self.rest.split_off(..into.len());
        into.copy_from_slice(field.ok_or(DecodeError::UnexpectedEnd { additional })?);
        Ok(())
    }
}
