//! Who is connected, for cancelling a statement and for stopping.

use std::collections::BTreeMap;
use std::io;
use std::mem::MaybeUninit;
use std::net::Shutdown;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use oubliette::Canceller;

use super::metrics::{ACCEPTED, CONNECTIONS, REFUSED};

use socket2::Socket;

/// The most clients that are signed in at once.
pub const MOST_SESSIONS: usize = 100;
/// The most connections, with those that have yet to sign in.
pub const MOST_CONNECTIONS: usize = 2 * MOST_SESSIONS;

/// What a client sends last, if it hangs up in good order.
const TERMINATE: &[u8] = b"X\0\0\0\x04";

pub struct Client {
    pub stream: Socket,
    /// What a request to cancel must know.
    pub key: i32,
    /// That of its store, once it has signed in.
    canceller: OnceLock<Canceller>,
    /// Whether it had hung up when that was last looked at.
    had_left: AtomicBool,
}

#[derive(Default)]
pub struct Clients(Mutex<BTreeMap<i32, Arc<Client>>>);

impl Client {
    /// Whether it has asked to cancel its statement, and has not yet been told of that.
    pub fn take_cancel(&self) -> bool {
        self.canceller.get().is_some_and(Canceller::withdraw)
    }

    fn cancel(&self) {
        self.canceller.get().inspect(|canceller| canceller.cancel());
    }

    /// Whether the connection has ended, and no request is left to read.
    fn has_left(&self) -> bool {
        use io::ErrorKind::{Interrupted, WouldBlock};
        match self.peek() {
            Ok(unread) => unread.is_empty() || unread == TERMINATE,
            Err(error) => !matches!(error.kind(), WouldBlock | Interrupted),
        }
    }

    /// Whether it has sent something that has yet to be read, or has hung up.
    pub fn has_sent_more(&self) -> bool {
        self.peek().is_ok()
    }

    /// The first few bytes that have yet to be read.
    #[cfg(unix)]
    #[expect(unsafe_code, reason = "no safe call peeks without waiting")]
    fn peek(&self) -> io::Result<Vec<u8>> {
        let mut bytes = [MaybeUninit::new(0); TERMINATE.len() + 1];
        let len = self.stream.recv_with_flags(&mut bytes, libc::MSG_PEEK | libc::MSG_DONTWAIT)?;
        // SAFETY: each byte was initialised above, and the call writes only initialised ones.
        Ok(bytes[..len].iter().map(|byte| unsafe { byte.assume_init() }).collect())
    }

    #[cfg(not(unix))]
    fn peek(&self) -> io::Result<Vec<u8>> {
        Err(io::ErrorKind::WouldBlock.into())
    }
}

/// A client's place among the [`Clients`], which is given up on drop.
pub struct Seat<'a> {
    clients: &'a Clients,
    client: Arc<Client>,
    pub number: i32,
}

impl Clients {
    /// Seats a new client, or gives it back if there is no room.
    pub fn admit(&self, stream: Socket) -> io::Result<Result<Seat<'_>, Client>> {
        if stream.local_addr()?.as_socket().is_some() {
            stream.set_tcp_nodelay(true)?;
        }
        let key = getrandom::u32().map_err(|error| io::Error::other(error.to_string()))?;
        let (canceller, had_left) = Default::default();
        let client = Client { stream, key: key.cast_signed(), canceller, had_left };
        let mut all = self.all();
        let free = (1..).take(MOST_CONNECTIONS).find(|number| !all.contains_key(number));
        ACCEPTED.add(1);
        REFUSED.add(free.is_none().into());
        let Some(number) = free else { return Ok(Err(client)) };
        let client = Arc::new(client);
        all.insert(number, client.clone());
        CONNECTIONS.set(all.len() as u64);
        Ok(Ok(Seat { clients: self, client, number }))
    }

    pub fn cancel(&self, number: i32, key: i32) {
        let client = self.all().get(&number).filter(|client| client.key == key).cloned();
        client.inspect(|client| client.cancel());
    }

    /// Cancels the statements of those who had hung up at the last call too. A quick statement that
    /// came just before the hang-up is thus carried out.
    pub fn cancel_abandoned(&self) {
        for client in self.each().iter().filter(|client| client.canceller.get().is_some()) {
            if client.had_left.swap(client.has_left(), SeqCst) {
                client.cancel();
            }
        }
    }

    /// Ends every connection, and tells whether there was any.
    pub fn disconnect_all(&self, how: Shutdown) -> bool {
        let all = self.each();
        for client in &all {
            // This fails only where the client has gone already.
            let _ = client.stream.shutdown(how);
            client.cancel();
        }
        !all.is_empty()
    }

    /// A copy of the list, since cancelling may wait for an enclave.
    fn each(&self) -> Vec<Arc<Client>> {
        self.all().values().cloned().collect()
    }

    fn all(&self) -> MutexGuard<'_, BTreeMap<i32, Arc<Client>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Seat<'_> {
    pub fn client(&self) -> &Client {
        &self.client
    }

    /// Counts the client as signed in, unless too many are.
    pub fn sign_in(&self, canceller: Canceller) -> bool {
        let all = self.clients.all();
        signed_in(&all) < MOST_SESSIONS && self.client.canceller.set(canceller).is_ok()
    }
}

fn signed_in(all: &BTreeMap<i32, Arc<Client>>) -> usize {
    all.values().filter(|client| client.canceller.get().is_some()).count()
}

impl Drop for Seat<'_> {
    fn drop(&mut self) {
        let mut all = self.clients.all();
        all.remove(&self.number);
        CONNECTIONS.set(all.len() as u64);
    }
}
