//! The `proxy` command.

use std::fmt::Display;
use std::io;
use std::net::{SocketAddr, TcpListener};
use std::path::{Path, PathBuf};

use clap::Subcommand;
use oubliette::Store;
use oubliette_monitor::log;
use socket2::Socket;

use crate::connection::Connection;
use crate::failure::{Failure, Result};

/// PostgreSQL's clients look in a folder for this name and the port.
const SOCKET_NAME: &str = ".s.PGSQL.";
const USUAL_PORT: u16 = 5432;

#[derive(Subcommand)]
pub enum Command {
    /// Serve psql and other PostgreSQL clients on this machine, who sign in as the store's users
    #[command(after_help = "Example:\n  oubliette proxy clinic --listen 127.0.0.1:5433")]
    Proxy {
        #[command(flatten)]
        store: Connection,
        /// A loopback address; port 0 picks a free one
        #[arg(long, value_name = "HOST:PORT", value_parser = loopback)]
        #[arg(required_unless_present = "socket")]
        listen: Option<SocketAddr>,
        /// A folder of yours in which to make a Unix socket, which only you may use
        #[arg(long, value_name = "FOLDER")]
        socket: Option<PathBuf>,
        /// Answer /metrics and /health at this address
        #[arg(long, value_name = "HOST:PORT")]
        metrics: Option<String>,
    },
}

fn loopback(text: &str) -> std::result::Result<SocketAddr, &'static str> {
    let text = text.strip_prefix("localhost:").map_or(text.into(), |at| format!("127.0.0.1:{at}"));
    text.parse().ok().filter(|address: &SocketAddr| address.ip().is_loopback()).ok_or(
        "expected a loopback address such as 127.0.0.1:5433, since the proxy does not encrypt",
    )
}

pub fn run(Command::Proxy { store, listen, socket, metrics }: Command) -> Result<()> {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    share_one_heap();
    store.open(|store| listen_on(listen, socket.as_deref(), metrics.as_deref(), store))
}

/// With a heap for each thread, every client would keep what its largest statement took.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
#[expect(unsafe_code, reason = "the C library has the setting")]
fn share_one_heap() {
    // SAFETY: it takes two numbers, and locks what it changes.
    unsafe { libc::mallopt(libc::M_ARENA_MAX, 1) };
}

fn listen_on(
    wanted: Option<SocketAddr>,
    folder: Option<&Path>,
    metrics: Option<&str>,
    store: &mut Store,
) -> Result<()> {
    let cannot =
        |place: &dyn Display, error| Failure::Local(format!("cannot listen on {place}: {error}"));
    let (mut listeners, mut places, mut port) = (Vec::new(), Vec::new(), USUAL_PORT);
    if let Some(wanted) = wanted {
        let listener = TcpListener::bind(wanted).map_err(|error| cannot(&wanted, error))?;
        let address = listener.local_addr().map_err(|error| cannot(&wanted, error))?;
        port = address.port();
        places.push(address.to_string());
        listeners.push(Socket::from(listener));
    }
    let path = folder.map(|folder| match folder.file_name().and_then(|name| name.to_str()) {
        Some(name) if name.starts_with(SOCKET_NAME) => folder.to_owned(),
        _ => folder.join(format!("{SOCKET_NAME}{port}")),
    });
    if let Some(path) = &path {
        listeners.push(private_socket(path).map_err(|error| cannot(&path.display(), error))?);
        places.push(path.display().to_string());
    }
    let failed = |error| cannot(&places.join(" or "), error);
    let stopping = crate::interrupt::stop_signal();
    let no_users = store.users().is_ok_and(|users| users.is_empty());
    crate::serving::announce(store, &places, metrics)?;
    if no_users {
        log(
            "warning",
            "nobody can sign in, since the store has no users; see `oubliette user add`",
        );
    }

    let warn = |error| log("warning", format_args!("cannot accept a client: {error}"));
    let served = oubliette_proxy::serve(listeners, store, &stopping, warn).map_err(failed);
    let _ = path.map(std::fs::remove_file);
    served
}

/// Whoever may write in the folder could put a socket of their own there, and be sent passwords.
#[cfg(unix)]
fn private_socket(path: &Path) -> io::Result<Socket> {
    use std::os::unix::fs::{DirBuilderExt, MetadataExt};
    let path = &std::path::absolute(path)?;
    let folder = path.parent().unwrap_or(path);
    std::fs::DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
    let found = folder.metadata()?;
    if found.mode() & 0o022 != 0 || found.uid() != tempfile::tempfile()?.metadata()?.uid() {
        return Err(io::Error::other(
            "others may write in its folder; choose one that is yours alone",
        ));
    }
    let socket = Socket::from(std::os::fd::OwnedFd::from(crate::volume::socket::listen(path)?));
    socket.set_nonblocking(false).map(|()| socket)
}

#[cfg(not(unix))]
fn private_socket(_: &Path) -> io::Result<Socket> {
    Err(io::Error::other("this system has no Unix sockets; use --listen"))
}
