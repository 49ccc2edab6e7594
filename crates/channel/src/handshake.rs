//! The greeting and the Noise handshake. Each step has a fixed length.

use oubliette_protocol::upkeep::fingerprint;
use snow::{Builder, HandshakeState};
use zeroize::Zeroizing;

use crate::wiping::Wiping;
use crate::{Broken, Channel};

pub(crate) const VERSION: u16 = 2;
const MAGIC: &[u8; 9] = b"oubliette";
const PATTERN: &str = "Noise_NX_25519_AESGCM_SHA256";
const KEY_LEN: usize = 32;
pub(crate) const TAG_LEN: usize = 16;

/// What an enclave says first, on a connection that it will serve.
pub const GREETING: [u8; 12] = greeting(false);
/// What it says on one that it has no room for.
pub const BUSY: [u8; 12] = greeting(true);
/// The length of the client's step: a greeting, an ephemeral key and a challenge.
pub const HELLO_LEN: usize = GREETING.len() + 2 * KEY_LEN;
/// The length of the enclave's step: an ephemeral key, an encrypted static key and a tag.
pub const RESPONSE_LEN: usize = 2 * (KEY_LEN + TAG_LEN);

const fn greeting(busy: bool) -> [u8; 12] {
    let ([a, b, c, d, e, f, g, h, i], [high, low]) = (*MAGIC, VERSION.to_be_bytes());
    [a, b, c, d, e, f, g, h, i, high, low, busy as u8]
}

fn check_greeting(greeting: &[u8]) -> Result<(), Broken> {
    match greeting.strip_prefix(MAGIC) {
        _ if greeting == GREETING => Ok(()),
        _ if greeting == BUSY => Err(Broken::Busy),
        Some(&[high, low, _]) if [high, low] != VERSION.to_be_bytes() => {
            Err(Broken::Version(u16::from_be_bytes([high, low])))
        }
        _ => Err(Broken::Foreign),
    }
}

/// What a client's step is known by: its ephemeral key.
pub type ConnectionName = [u8; KEY_LEN];

/// Asks that a call of another connection be stopped. It is sent in place of a client's step, and in
/// the clear: whoever sees a connection's name can break that connection anyway.
#[derive(Clone, Copy)]
pub struct Interruption {
    /// The connection.
    pub name: ConnectionName,
    /// The number of the call, from zero, or `None` if the client has gone.
    pub call: Option<u64>,
}

const INTERRUPTION: &[u8; GREETING.len()] = b"oubliette\0\0!";

/// The name of the connection whose client sent `hello`.
pub fn connection_name(hello: &[u8; HELLO_LEN]) -> ConnectionName {
    std::array::from_fn(|i| hello[GREETING.len() + i])
}

impl Interruption {
    /// The bytes to send.
    pub fn encode(&self) -> [u8; HELLO_LEN] {
        let call = self.call.unwrap_or(u64::MAX).to_le_bytes();
        let mut bytes = INTERRUPTION.iter().chain(&self.name).chain(&call);
        std::array::from_fn(|_| bytes.next().copied().unwrap_or(0))
    }

    /// The interruption that came in place of a client's step, if one did.
    pub fn decode(hello: &[u8; HELLO_LEN]) -> Option<Self> {
        let call = hello.strip_prefix(INTERRUPTION)?[KEY_LEN..].first_chunk()?;
        let call = Some(u64::from_le_bytes(*call)).filter(|call| *call != u64::MAX);
        Some(Self { name: connection_name(hello), call })
    }
}

fn builder<'a>() -> Result<Builder<'a>, snow::Error> {
    Builder::with_resolver(PATTERN.parse()?, Box::new(Wiping)).prologue(&GREETING)
}

/// A client that is waiting for the enclave's step.
pub struct Initiator {
    noise: HandshakeState,
    /// The private half.
    challenge: Zeroizing<[u8; KEY_LEN]>,
}

impl Initiator {
    /// Checks the enclave's greeting, and gives the client's step.
    pub fn new(greeting: &[u8; GREETING.len()]) -> Result<(Self, [u8; HELLO_LEN]), Broken> {
        check_greeting(greeting)?;
        let steps = || {
            let mut noise = builder()?.build_initiator()?;
            // Noise wants room for a tag even where it writes none.
            let mut hello = [0; HELLO_LEN + TAG_LEN];
            hello[..GREETING.len()].copy_from_slice(&GREETING);
            let pair = builder()?.generate_keypair()?;
            let private = Zeroizing::new(pair.private);
            let challenge = Zeroizing::new(std::array::from_fn(|i| private[i]));
            noise.write_message(&pair.public, &mut hello[GREETING.len()..])?;
            Ok((Self { noise, challenge }, std::array::from_fn(|i| hello[i])))
        };
        steps().map_err(|_: snow::Error| Broken::Exhausted)
    }

    /// Gives the channel, and the fingerprint whose private key the other end has proved to hold.
    /// Nothing is yet known of the code there.
    pub fn finish(mut self, response: &[u8; RESPONSE_LEN]) -> Result<(Channel, [u8; 32]), Broken> {
        self.noise.read_message(response, &mut []).map_err(|_| Broken::Tampered)?;
        let proved = fingerprint(self.noise.get_remote_static().ok_or(Broken::Tampered)?);
        Ok((Channel::new(self.noise, self.challenge)?, proved))
    }
}

/// Answers a client's step, proving the store's private `identity`. An enclave that has no open
/// store passes `None`, and proves a throwaway key.
pub fn respond(
    hello: &[u8; HELLO_LEN],
    identity: Option<&[u8; KEY_LEN]>,
) -> Result<(Channel, [u8; RESPONSE_LEN]), Broken> {
    let (greeting, first) = hello.split_at(GREETING.len());
    check_greeting(greeting)?;
    let (mut response, mut challenge) = ([0; RESPONSE_LEN], [0; KEY_LEN]);
    let mut steps = || {
        let throwaway;
        let key = match identity {
            Some(identity) => &identity[..],
            None => {
                throwaway = builder()?.generate_keypair()?;
                &throwaway.private
            }
        };
        let mut noise = builder()?.local_private_key(key)?.build_responder()?;
        noise.read_message(first, &mut challenge)?;
        noise.write_message(&[], &mut response)?;
        Ok(noise)
    };
    let noise = steps().map_err(|_: snow::Error| Broken::Exhausted)?;
    Ok((Channel::new(noise, challenge.into())?, response))
}
