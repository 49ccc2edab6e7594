//! The `proxy` command: PostgreSQL's wire protocol in front of a store.
//!
//! Each client has a thread, and a session of its own with the store. `pgwire` reads and writes the
//! messages. All of this runs at the user, and branches freely on what clients send.

mod batch;
mod catalog;
mod clients;
mod command;
mod copy;
mod database;
mod extended;
mod fault;
mod literals;
mod results;
mod session;
mod settings;
mod startup;
mod transaction;
mod values;
mod wire;
mod zoned;

use std::io;
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::thread::{self, Scope};
use std::time::Duration;

use clap::Subcommand;
use oubliette::Store;
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::flag;

use crate::connection::Connection;
use crate::failure::{Failure, Result, tell};
use clients::{Clients, MOST_CONNECTIONS};
use fault::{Fault, TOO_MANY_CLIENTS};
use wire::Wire;

/// How often the main thread looks for a signal, and the pause after a failure to accept.
const TICK: Duration = Duration::from_millis(50);
/// A directory store's engine runs on its client's thread, so that gets the main thread's stack.
const STACK: usize = 8 << 20;

#[derive(Subcommand)]
pub enum Command {
    /// Serve psql and other PostgreSQL clients on this machine, who sign in as the store's users
    #[command(after_help = "Example:\n  oubliette proxy clinic --listen 127.0.0.1:5433")]
    Proxy {
        #[command(flatten)]
        store: Connection,
        /// A loopback address; port 0 picks a free one
        #[arg(long, value_name = "HOST:PORT", value_parser = loopback)]
        listen: SocketAddr,
    },
}

fn loopback(text: &str) -> std::result::Result<SocketAddr, &'static str> {
    let text = text.strip_prefix("localhost:").map_or(text.into(), |at| format!("127.0.0.1:{at}"));
    text.parse().ok().filter(|address: &SocketAddr| address.ip().is_loopback()).ok_or(
        "expected a loopback address such as 127.0.0.1:5433, since the proxy does not encrypt",
    )
}

/// What the clients' threads share.
struct Proxy<'a> {
    /// Locked for each sign-in, so that one password at a time is being stretched.
    store: Mutex<&'a mut Store>,
    clients: Clients,
    stopping: Arc<AtomicBool>,
}

pub fn run(Command::Proxy { store, listen }: Command) -> Result<()> {
    store.open(|store| listen_on(listen, store))
}

fn listen_on(wanted: SocketAddr, store: &mut Store) -> Result<()> {
    let failed = |error| Failure::Local(format!("cannot listen on {wanted}: {error}"));
    let listener = TcpListener::bind(wanted).map_err(failed)?;
    let address = listener.local_addr().map_err(failed)?;
    let stopping = stop_signal().map_err(failed)?;
    let no_users = store.users().is_ok_and(|users| users.is_empty());
    tell(format_args!("listening on {address}"));
    if no_users {
        tell("warning: nobody can sign in, since the store has no users; see `oubliette user add`");
    }

    let proxy = Proxy { store: Mutex::new(store), clients: Clients::default(), stopping };
    thread::scope(|scope| {
        let acceptor = scope.spawn(|| proxy.accept(&listener, scope));
        while !proxy.stopping.load(SeqCst) {
            thread::sleep(TICK);
        }
        while !acceptor.is_finished() {
            // Only a connection wakes a thread that waits for one.
            let _ = TcpStream::connect_timeout(&address, TICK);
            thread::sleep(TICK);
        }
        proxy.clients.disconnect_all();
    });
    Ok(())
}

/// A flag that the first SIGINT or SIGTERM sets. The second kills, which loses nothing.
fn stop_signal() -> io::Result<Arc<AtomicBool>> {
    let stopping = Arc::new(AtomicBool::new(false));
    for signal in [SIGINT, SIGTERM] {
        flag::register_conditional_default(signal, stopping.clone())?;
        flag::register(signal, stopping.clone())?;
    }
    Ok(stopping)
}

impl Proxy<'_> {
    fn accept<'scope>(&'scope self, listener: &TcpListener, scope: &'scope Scope<'scope, '_>) {
        for stream in listener.incoming().take_while(|_| !self.stopping.load(SeqCst)) {
            let started = stream.and_then(|stream| match self.clients.admit(stream)? {
                Ok(seat) => {
                    let thread = thread::Builder::new().stack_size(STACK);
                    thread.spawn_scoped(scope, move || self.serve(&seat)).map(drop)
                }
                Err(client) => {
                    let message = format!("the proxy already has {MOST_CONNECTIONS} connections");
                    let failure = oubliette_protocol::Failure::new(TOO_MANY_CLIENTS, message);
                    Wire::new(&client).dismiss(&failure);
                    Ok(())
                }
            });
            if let Err(error) = started {
                tell(format_args!("warning: cannot accept a client: {error}"));
                thread::sleep(TICK);
            }
        }
    }

    fn serve(&self, seat: &clients::Seat<'_>) {
        let mut wire = Wire::new(seat.client());
        let served = startup::greet(&mut wire, seat, self).and_then(|session| session.serve());
        if let Err(Fault::Refused(failure) | Fault::Fatal(failure)) = served {
            wire.dismiss(&failure);
        }
    }
}
