//! The server: a thread for each connection, and one store at which they take turns.
//!
//! A thread never touches its socket during its turn, so a client that stalls holds up no other's
//! turn. It does keep its slot, and its share of the room for long messages: an enclave can
//! neither time a socket out nor close one that a thread is reading, so that is the runner's job.
//!
//! # Leakage
//! When each call arrives, on which connection, its kind and size, and what the engine leaks.

mod connection;
mod guesses;
mod keeper;
mod limits;
mod service;

use std::collections::BTreeMap;
use std::io::Write;
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::Duration;

use oubliette_channel::{BUSY, ConnectionName, Interruption, Standing};
use oubliette_engine::{Patience, Queue, Seat, SessionId};
use oubliette_protocol::Result;

pub use limits::Limits;

use crate::platform::{Platform, log, wipe_stack};
use guesses::Guesses;
use limits::Pool;
use service::{IdentityCache, Service};

/// How long to wait after a failure to accept, so that one that lasts does not take a core.
const PAUSE: Duration = Duration::from_millis(100);

/// A store, and what its connections share.
pub struct Server {
    platform: Platform,
    service: Arc<Queue<Service>>,
    /// The name and the seat of each connection that has a session.
    seats: Mutex<BTreeMap<SessionId, (ConnectionName, Arc<Seat>)>>,
    identity_cache: IdentityCache,
    connections: Pool,
    long_calls: Pool,
    long_replies: Pool,
    guesses: Guesses,
}

impl Server {
    /// Opens the platform's store if its key is sealed there, and logs how things stand. Fails
    /// only if the platform has no randomness.
    pub fn start(platform: Platform, limits: Limits) -> Result<Self> {
        let mut service = Service::new(platform.clone(), &limits)?;
        match service.standing().0 {
            Standing::Unowned => log("there is no store yet; create one with `oubliette init`"),
            Standing::Locked(_) => {
                log("warning: the store is locked; its owner must run `oubliette unlock`")
            }
            Standing::Serving => log("the store is open"),
            Standing::Failed(failure) => {
                log(format_args!("error: the store does not open: {failure}"))
            }
        }
        let patience =
            Patience { idle: limits.idle_transaction, total: limits.longest_transaction };
        Ok(Self {
            platform,
            identity_cache: service.identity_cache.clone(),
            service: Arc::new(Queue::new(service, patience)),
            seats: Mutex::default(),
            connections: Pool::new(limits.connections),
            long_calls: Pool::new(limits.long_call_bytes),
            long_replies: Pool::new(limits.long_reply_bytes),
            guesses: Guesses::new(limits.free_guesses, limits.guess_interval),
        })
    }

    /// Serves the connections that come to `listener`.
    pub fn serve(&self, listener: &TcpListener) -> ! {
        // Starting may have opened the store.
        wipe_stack();
        thread::scope(|scope| {
            loop {
                let Ok((stream, _)) = listener.accept() else {
                    thread::sleep(PAUSE);
                    continue;
                };
                let Some(slot) = self.connections.take(1) else {
                    refuse(&stream);
                    continue;
                };
                // If no thread is to be had, the stream is dropped and so closed.
                let _ = connection::thread().spawn_scoped(scope, move || {
                    connection::run(self, &stream);
                    wipe_stack();
                    // First, so that a client that sees the close finds the slot free.
                    drop(slot);
                });
            }
        })
    }

    fn seats(&self) -> MutexGuard<'_, BTreeMap<SessionId, (ConnectionName, Arc<Seat>)>> {
        self.seats.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn interrupt(&self, Interruption { name, call }: Interruption) {
        for (_, seat) in self.seats().values().filter(|(known, _)| *known == name) {
            call.map_or_else(|| seat.end(), |call| seat.cancel(call));
        }
    }
}

/// A few bytes fit any new socket's buffer, so this does not block.
fn refuse(mut stream: &TcpStream) {
    let _ = stream.write_all(&BUSY);
}
