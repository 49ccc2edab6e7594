//! A channel over TCP.

use std::fmt;
use std::io::{self, BufReader, ErrorKind, Read, Write};
use std::net::{SocketAddr, TcpStream, ToSocketAddrs};
use std::path::Path;
use std::time::Duration;

use oubliette_channel::{
    Answer, Broken, Call, Channel, ConnectionName, Encoded, GREETING, Initiator, Interruption,
    Introduction, RESPONSE_LEN, connection_name,
};
use oubliette_protocol::{Failure, Result};

use crate::directory::is_bucket;
use crate::error::bad_argument;
use crate::link::Interrupter;
use crate::{Fingerprint, Identity};

const SCHEME: &str = "oubliette://";
/// How long to wait for a connection, and then for its greeting. All that follows waits its turn
/// at the engine, which may take any time.
const PATIENCE: Duration = Duration::from_secs(20);

/// Where an enclave listens. It displays as a URL.
#[derive(Clone, PartialEq)]
pub(crate) struct Address(String);

impl Address {
    /// The address that `location` is a URL for, or `None` if it names a directory or a bucket.
    pub fn of(location: &Path) -> Result<Option<Self>> {
        let is_served = |text: &&str| text.contains("://") && !is_bucket(location);
        let Some(url) = location.to_str().filter(is_served) else {
            return Ok(None);
        };
        let parts = url.strip_prefix(SCHEME).and_then(|rest| rest.rsplit_once(':'));
        match parts.map(|(host, port)| (host, port.trim_end_matches('/').parse::<u16>())) {
            Some((host, Ok(port))) if !host.is_empty() => {
                Ok(Some(Self(format!("{}:{port}", host.to_ascii_lowercase()))))
            }
            _ => Err(bad_argument(format!("{url} is not of the form {SCHEME}HOST:PORT"))),
        }
    }

    fn connect(&self) -> io::Result<TcpStream> {
        let mut stream = Err(ErrorKind::AddrNotAvailable.into());
        for address in self.0.to_socket_addrs()? {
            stream = stream.or_else(|_| TcpStream::connect_timeout(&address, PATIENCE));
        }
        stream
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{SCHEME}{}", self.0)
    }
}

pub(super) struct Connection {
    stream: BufReader<TcpStream>,
    pub channel: Channel,
    /// Those that the other end has proved, the present one last.
    pub identities: Vec<Identity>,
    /// Where it leads, what it is known by there, and how many calls it has made.
    peer: SocketAddr,
    name: ConnectionName,
    calls: u64,
}

impl Connection {
    /// Gives a connection to nobody known, what it says of itself, and the fingerprint it proved.
    pub fn dial(address: &Address) -> Result<(Self, Introduction, Fingerprint)> {
        let steps = || {
            let mut stream = address.connect()?;
            stream.set_nodelay(true)?;
            let (mut greeting, mut response) = ([0; GREETING.len()], [0; RESPONSE_LEN]);
            stream.set_read_timeout(Some(PATIENCE))?;
            stream.read_exact(&mut greeting).map_err(|error| match error.kind() {
                ErrorKind::WouldBlock => ErrorKind::TimedOut.into(),
                _ => error,
            })?;
            stream.set_read_timeout(None)?;

            let (initiator, hello) = Initiator::new(&greeting)?;
            stream.write_all(&hello)?;
            let mut stream = BufReader::new(stream);
            stream.read_exact(&mut response)?;
            let (mut channel, proved) = initiator.finish(&response)?;
            let introduction = channel.receive(&mut stream)?;
            let known = (stream.get_ref().peer_addr()?, connection_name(&hello));
            Ok((stream, channel, introduction, Fingerprint(proved), known))
        };
        let failed = |broken: Broken| Failure::from(broken).at(address);
        let (stream, channel, introduction, proved, (peer, name)) = steps().map_err(failed)?;
        let introduction: Introduction = introduction.decode()?;
        let check = |proof| channel.check_identity(proof).map(Identity).map_err(failed);
        let identities = introduction.identities.iter().map(check).collect::<Result<_>>()?;
        Ok((Self { stream, channel, identities, peer, name, calls: 0 }, introduction, proved))
    }

    /// What stops the next call, by a connection of its own. If that fails, the call just goes on.
    pub fn interrupter(&self) -> Interrupter {
        let (peer, bytes) = (self.peer, Interruption { name: self.name, call: Some(self.calls) });
        let send = move || {
            let mut stream = TcpStream::connect_timeout(&peer, PATIENCE)?;
            stream.set_read_timeout(Some(PATIENCE))?;
            stream.write_all(&bytes.encode())?;
            // The enclave hangs up once it has passed it on.
            io::copy(&mut stream.take(GREETING.len() as u64 + 1), &mut io::sink())
        };
        Box::new(move || drop(send()))
    }

    pub fn exchange(&mut self, call: Call) -> Result<Answer> {
        let sealed = self.channel.seal(Encoded::new(&call)?)?;
        self.calls += 1;
        // A write fails only once the other end has gone. The read then tells why, or fails too.
        let _ = self.stream.get_mut().write_all(&sealed);
        let answer = self.channel.receive(&mut self.stream).map_err(|broken| {
            Failure::from(broken).with_help("the request may or may not have been carried out")
        })?;
        answer.decode()
    }
}
