//! PostgreSQL's wire protocol and catalog in front of a store. Internal to Oubliette: run
//! `oubliette proxy` instead.
//!
//! Each client has a thread, and a session of its own with the store. `pgwire` reads and writes the
//! messages. All of this runs at the user, and branches freely on what clients send.

mod catalog;
mod clients;
mod command;
mod copy;
mod cursor;
mod database;
mod extended;
mod fault;
mod metrics;
mod named;
mod results;
mod room;
mod session;
mod settings;
mod startup;
mod statements;
mod transaction;
mod values;
mod wire;

use std::io;
use std::net::Shutdown;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::thread::{self, Scope};
use std::time::{Duration, Instant};

use oubliette::Store;
use oubliette_protocol::{Failure, SqlState};
use socket2::{Socket, Type};

use clients::{Clients, MOST_CONNECTIONS};
use fault::{Fault, TOO_MANY_CLIENTS};
pub use metrics::METRICS;
use wire::Wire;

/// How often `stopping` is looked at, and the pause after a failure to accept.
const TICK: Duration = Duration::from_millis(50);
/// How long a client that does not read may hold up a stop.
const FAREWELL: Duration = Duration::from_secs(5);
/// A directory store's engine runs on its client's thread, so that gets the main thread's stack.
const STACK: usize = 8 << 20;

/// Gives the session for a user's name and password.
type SignIn<'a> = Box<dyn FnMut(&str, &str) -> oubliette::Result<Store> + Send + 'a>;

/// What the clients' threads share.
struct Proxy<'a> {
    /// Locked for each sign-in, so that one password at a time is being stretched.
    sign_in: Mutex<SignIn<'a>>,
    clients: Clients,
    stopping: &'a AtomicBool,
}

/// Serves clients, who sign in as users of `store`, until `stopping` is set. Then it disconnects
/// them, and rolls back what they left open. `warn` hears of each that could not be accepted.
///
/// # Leakage
/// Nothing between a client and the proxy is encrypted, so each of the `listeners` must be a Unix
/// socket, or on a loopback address.
pub fn serve(
    listeners: impl IntoIterator<Item = impl Into<Socket>>,
    store: &mut Store,
    stopping: &AtomicBool,
    warn: impl Fn(io::Error) + Sync,
) -> io::Result<()> {
    let listeners: Vec<Socket> = listeners.into_iter().map(Into::into).collect();
    let addresses = listeners.iter().map(Socket::local_addr).collect::<io::Result<Vec<_>>>()?;
    let sign_in: SignIn = Box::new(move |user, password| store.sign_in(user, password));
    let proxy = Proxy { sign_in: Mutex::new(sign_in), clients: Clients::default(), stopping };
    thread::scope(|scope| {
        let (proxy, warn) = (&proxy, &warn);
        let accept = |listener| scope.spawn(move || proxy.accept(listener, scope, warn));
        let acceptors: Vec<_> = listeners.iter().map(accept).collect();
        while !proxy.stopping.load(SeqCst) {
            thread::sleep(TICK);
            proxy.clients.cancel_abandoned();
        }
        for ((acceptor, listener), address) in acceptors.iter().zip(&listeners).zip(&addresses) {
            while !acceptor.is_finished() {
                // A connection wakes a thread that waits for one. A Unix socket may have lost its name.
                let waker = Socket::new(address.domain(), Type::STREAM, None);
                if waker.and_then(|waker| waker.connect_timeout(address, TICK)).is_err() {
                    let _ = listener.shutdown(Shutdown::Both);
                }
                thread::sleep(TICK);
            }
        }
        // At first they can still be told why.
        let start = Instant::now();
        let how = || if start.elapsed() < FAREWELL { Shutdown::Read } else { Shutdown::Both };
        while proxy.clients.disconnect_all(how()) {
            thread::sleep(TICK);
        }
    });
    Ok(())
}

/// Serves one client on this thread. It is for the fuzzer, which cannot wait for Argon2.
pub fn serve_one(client: impl Into<Socket>, sign_in: SignIn<'_>) -> io::Result<()> {
    let stopping = &AtomicBool::new(false);
    let proxy = Proxy { sign_in: Mutex::new(sign_in), clients: Clients::default(), stopping };
    proxy.clients.admit(client.into())?.iter().for_each(|seat| proxy.serve(seat));
    Ok(())
}

impl Proxy<'_> {
    fn accept<'scope>(
        &'scope self,
        listener: &Socket,
        scope: &'scope Scope<'scope, '_>,
        warn: impl Fn(io::Error),
    ) {
        let incoming = std::iter::repeat_with(|| listener.accept().map(|(stream, _)| stream));
        for stream in incoming.take_while(|_| !self.stopping.load(SeqCst)) {
            let started = stream.and_then(|stream| match self.clients.admit(stream)? {
                Ok(seat) => {
                    let thread = thread::Builder::new().stack_size(STACK);
                    thread.spawn_scoped(scope, move || self.serve(&seat)).map(drop)
                }
                Err(client) => {
                    let message = format!("the proxy already has {MOST_CONNECTIONS} connections");
                    let failure = Failure::new(TOO_MANY_CLIENTS, message);
                    Wire::new(&client).dismiss(&failure);
                    Ok(())
                }
            });
            if let Err(error) = started {
                warn(error);
                thread::sleep(TICK);
            }
        }
    }

    fn serve(&self, seat: &clients::Seat<'_>) {
        let mut wire = Wire::new(seat.client());
        let served = startup::greet(&mut wire, seat, self).and_then(|session| session.serve());
        if let Err(Fault::Refused(failure) | Fault::Fatal(failure)) = served {
            wire.dismiss(&failure);
        } else if self.stopping.load(SeqCst) {
            wire.dismiss(&Failure::new(SqlState::SESSION_ENDED, "the proxy is stopping"));
        }
    }
}
