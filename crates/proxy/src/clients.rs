//! Who is connected, for cancelling a statement and for stopping.

use std::collections::BTreeMap;
use std::io;
use std::net::Shutdown;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use socket2::Socket;

/// The most clients that are signed in at once.
pub const MOST_SESSIONS: usize = 100;
/// The most connections, with those that have yet to sign in.
pub const MOST_CONNECTIONS: usize = 2 * MOST_SESSIONS;

pub struct Client {
    pub stream: Socket,
    /// What a request to cancel must know.
    pub key: i32,
    pub cancelled: AtomicBool,
    signed_in: AtomicBool,
}

#[derive(Default)]
pub struct Clients(Mutex<BTreeMap<i32, Arc<Client>>>);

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
        let (cancelled, signed_in) = Default::default();
        let client = Client { stream, key: key.cast_signed(), cancelled, signed_in };
        let mut all = self.all();
        let free = (1..).take(MOST_CONNECTIONS).find(|number| !all.contains_key(number));
        let Some(number) = free else { return Ok(Err(client)) };
        let client = Arc::new(client);
        all.insert(number, client.clone());
        Ok(Ok(Seat { clients: self, client, number }))
    }

    pub fn cancel(&self, number: i32, key: i32) {
        if let Some(client) = self.all().get(&number).filter(|client| client.key == key) {
            client.cancelled.store(true, SeqCst);
        }
    }

    pub fn disconnect_all(&self) {
        for client in self.all().values() {
            client.cancelled.store(true, SeqCst);
            // This fails only where the client has gone already.
            let _ = client.stream.shutdown(Shutdown::Both);
        }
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
    pub fn sign_in(&self) -> bool {
        let all = self.clients.all();
        let room =
            all.values().filter(|other| other.signed_in.load(SeqCst)).count() < MOST_SESSIONS;
        self.client.signed_in.store(room, SeqCst);
        room
    }
}

impl Drop for Seat<'_> {
    fn drop(&mut self) {
        self.clients.all().remove(&self.number);
    }
}
