//! A client that checks nothing, and sends what it is told to.

use std::io::{Read, Write};
use std::net::TcpStream;

use oubliette::Store;
use oubliette_channel::{Answer, Call, Channel, Encoded, Initiator, Introduction};
use oubliette_protocol::message::Credentials;
use oubliette_protocol::upkeep::StoreKey;

pub fn key_of(store: &Store) -> StoreKey {
    let text = std::fs::read_to_string(store.key_file().unwrap()).unwrap();
    std::array::from_fn(|i| u8::from_str_radix(&text[2 * i..][..2], 16).unwrap()).into()
}

pub struct Bare {
    pub stream: TcpStream,
    pub channel: Channel,
}

impl Bare {
    pub fn connect(url: &str) -> Self {
        let mut stream = TcpStream::connect(url.strip_prefix("oubliette://").unwrap()).unwrap();
        let (mut greeting, mut response) = ([0; _], [0; _]);
        stream.read_exact(&mut greeting).unwrap();
        let (initiator, hello) = Initiator::new(&greeting).unwrap();
        stream.write_all(&hello).unwrap();
        stream.read_exact(&mut response).unwrap();
        let (mut channel, _) = initiator.finish(&response).unwrap();
        channel.receive(&mut stream).unwrap().decode::<Introduction>().unwrap();
        Self { stream, channel }
    }

    pub fn sign_in(&mut self, key: &StoreKey) -> Option<Answer> {
        let proof = self.channel.owner_proof(key);
        let credentials = Credentials { name: Default::default(), proof };
        self.call(&Call::SignIn { credentials, pin: Default::default() })
    }

    pub fn seal(&mut self, call: &Call) -> Vec<u8> {
        self.channel.seal(Encoded::new(call).unwrap()).unwrap()
    }

    /// The answer, or `None` if the connection has ended.
    pub fn call(&mut self, call: &Call) -> Option<Answer> {
        let sealed = self.seal(call);
        self.stream.write_all(&sealed).ok()?;
        self.answer()
    }

    pub fn answer(&mut self) -> Option<Answer> {
        Some(self.channel.receive(&mut self.stream).ok()?.decode().unwrap())
    }
}
