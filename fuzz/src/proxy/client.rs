//! A client that sends all that it has, and then reads what the proxy says.

use std::io::{Read, Write};
use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use std::thread;

use oubliette::Store;
use oubliette_protocol::Failure;

use crate::script::contains;

pub const STARTUP: &[u8] = b"\0\x03\0\0user\0a\0\0";
pub const PASSWORD: &str = "sesame";
/// That of a client's thread in the proxy.
const STACK: usize = 8 << 20;

/// A body after its length.
pub fn framed(body: &[u8]) -> Vec<u8> {
    [&(body.len() as u32 + 4).to_be_bytes(), body].concat()
}

pub fn message(kind: u8, body: &[u8]) -> Vec<u8> {
    [vec![kind], framed(body)].concat()
}

pub fn query(sql: &str) -> Vec<u8> {
    message(b'Q', format!("{sql}\0").as_bytes())
}

/// Prepares the statement that has no name.
pub fn parse(sql: &str, types: &[u32]) -> Vec<u8> {
    let mut body = [format!("\0{sql}\0").as_bytes(), &[0, types.len() as u8]].concat();
    body.extend(types.iter().flat_map(|oid| oid.to_be_bytes()));
    message(b'P', &body)
}

/// Binds it to the portal that has no name, with one format for the values and one for the result.
pub fn bind(format: u8, values: &[&[u8]], result: u8) -> Vec<u8> {
    let mut body = vec![0, 0, 0, 1, 0, format, 0, values.len() as u8];
    for value in values {
        body.extend([&(value.len() as u32).to_be_bytes(), *value].concat());
    }
    message(b'B', &[body, vec![0, 1, 0, result]].concat())
}

/// What is heard for these `messages`, between a sign-in and a Sync that must be answered.
pub fn signed_in(messages: &[Vec<u8>]) -> Heard {
    let password = message(b'p', format!("{PASSWORD}\0").as_bytes());
    let end = [message(b'c', &[]), message(b'S', &[])].concat();
    let heard = Heard::after(&[framed(STARTUP), password, messages.concat(), end].concat());
    let has_left = messages.iter().any(|message| message[0] == b'X');
    // It may also be waiting for the data of one more COPY.
    let (kind, body) = heard.0.last().unwrap();
    assert!(has_left || b"ZG".contains(kind) || body.starts_with(b"SFATAL"), "dropped in silence");
    heard
}

/// The kind and the body of each reply.
pub struct Heard(Vec<(u8, Vec<u8>)>);

impl Heard {
    /// Sends so few bytes that the socket holds them, to a proxy before a new store.
    pub fn after(sent: &[u8]) -> Self {
        let (mut client, proxy) = UnixStream::pair().unwrap();
        client.write_all(sent).and_then(|()| client.shutdown(Shutdown::Write)).unwrap();
        let serve = || oubliette_proxy::serve_one(proxy, Box::new(sign_in)).unwrap();
        let (proxy, mut bytes) =
            (thread::Builder::new().stack_size(STACK).spawn(serve), Vec::new());
        // A proxy that leaves some bytes unread resets the connection.
        _ = client.read_to_end(&mut bytes);
        proxy.unwrap().join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));

        // A refusal to encrypt is one byte.
        let mut rest = &bytes[bytes.iter().take_while(|byte| **byte == b'N').count()..];
        let mut heard = Self(Vec::new());
        while let Some(&kind) = rest.split_off_first() {
            let len = u32::from_be_bytes(*rest.first_chunk().expect("a whole reply"));
            heard
                .0
                .push((kind, rest.split_off(..len as usize).expect("a whole reply")[4..].into()));
        }
        heard.check(contains(sent, PASSWORD.as_bytes()));
        heard
    }

    fn check(&self, knows_password: bool) {
        for error in self.bodies(b'E') {
            let fields = Vec::from_iter(error.split(|byte| *byte == 0));
            let shown = error.escape_ascii();
            let [_, _, [b'C', state @ ..], [b'M', ..], .., [], []] = fields[..] else {
                panic!("{shown}")
            };
            assert!(fields.len() <= 7 && !state.starts_with(b"XX"), "{shown}");
        }
        let is_for_strangers = |(kind, _): &(u8, _)| b"REv".contains(kind);
        assert!(knows_password || self.0.iter().all(is_for_strangers), "a stranger got in");
    }

    pub fn bodies(&self, wanted: u8) -> impl Iterator<Item = &[u8]> {
        self.0.iter().filter(move |(kind, _)| *kind == wanted).map(|(_, body)| &body[..])
    }

    /// Whether the client got in, and met no error.
    pub fn is_clean(&self) -> bool {
        self.bodies(b'Z').next().is_some() && self.bodies(b'E').next().is_none()
    }
}

fn sign_in(_: &str, password: &str) -> oubliette::Result<Store> {
    if password != PASSWORD {
        return Err(Failure::denied("wrong password").into());
    }
    let mut store = Store::in_memory()?;
    store.execute("SET statement_timeout = '30s'", &[])?;
    Ok(store)
}

#[test]
#[should_panic(expected = "CXX000")]
fn control_an_internal_error_is_caught() {
    Heard(vec![(b'E', b"SERROR\0VERROR\0CXX000\0Mit failed\0\0".into())]).check(true);
}

#[test]
#[should_panic(expected = "a stranger got in")]
fn control_a_session_without_the_password_is_caught() {
    signed_in(&[]).check(false);
}
