//! The `volume nbd` command: a private socket, and a thread for each client.

use std::fs::{self, Permissions};
use std::io::{self, ErrorKind};
use std::net::Shutdown;
use std::os::unix::fs::{FileTypeExt, PermissionsExt};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use socket2::{Domain, SockAddr, Socket, Type};

use super::Named;
use super::nbd::{Disk, Ended};
use crate::failure::{Failure, Result, tell};
use crate::interrupt::stop_signal;

/// How often it looks for a new client, and for a reason to stop.
const TICK: Duration = Duration::from_millis(20);
/// Each may hold three requests of 32 MiB.
const MOST_CLIENTS: usize = 32;

/// Serves the volume until a signal comes, or the store fails.
pub(super) fn serve(named: &Named, path: &Path) -> Result<()> {
    let failed = |error| Failure::Local(format!("cannot listen on {}: {error}", path.display()));
    named.store.open(|store| {
        // Now, since a kernel gives up on a request that takes long.
        named.in_store(store, |volume| volume.refresh())?;
        let volume = &mut store.volume(&named.volume)?;
        let (stopping, listener) = (stop_signal(), listen(path).map_err(failed)?);
        tell(format_args!("listening on {}", path.display()));
        let failure = accept(&listener, &Disk::new(&named.volume, volume), &stopping);
        let _ = fs::remove_file(path);
        failure.map_or(Ok(()), |error| Err(Failure::Store(error)))
    })
}

/// Nobody can connect before `listen`, and by then the socket is this user's alone.
pub fn listen(path: &Path) -> io::Result<UnixListener> {
    if let Ok(found) = path.symlink_metadata() {
        let is_refused = |error: io::Error| error.kind() == ErrorKind::ConnectionRefused;
        if !(found.file_type().is_socket() && UnixStream::connect(path).is_err_and(is_refused)) {
            return Err(io::Error::other("it is in use, or is not a socket; choose another path"));
        }
        // A server that was killed has left it.
        fs::remove_file(path)?;
    }
    let socket = Socket::new(Domain::UNIX, Type::STREAM, None)?;
    socket.bind(&SockAddr::unix(path)?)?;
    fs::set_permissions(path, Permissions::from_mode(0o600))?;
    socket.listen(MOST_CLIENTS as i32)?;
    socket.set_nonblocking(true)?;
    Ok(std::os::fd::OwnedFd::from(socket).into())
}

/// Gives the failure of the store, if that is why it stopped.
fn accept(listener: &UnixListener, disk: &Disk, stopping: &AtomicBool) -> Option<oubliette::Error> {
    let (failure, mut clients) = (Mutex::new(None), Vec::new());
    let serve = |it: &UnixStream| disk.serve((it, it), || _ = it.shutdown(Shutdown::Read));
    let talk = |client: Arc<UnixStream>| match serve(&client) {
        Err(Ended::Store(error)) => {
            failure.lock().unwrap_or_else(|it| it.into_inner()).get_or_insert(error);
            stopping.store(true, Ordering::Relaxed);
        }
        Err(Ended::Client(error)) if error.kind() == ErrorKind::InvalidData => {
            tell(format_args!("warning: a client was dropped: {error}"));
        }
        _ => {}
    };
    thread::scope(|scope| {
        while !stopping.load(Ordering::Relaxed) {
            clients.retain(|client| std::sync::Weak::strong_count(client) > 0);
            match listener.accept() {
                Ok((client, _))
                    if clients.len() < MOST_CLIENTS && client.set_nonblocking(false).is_ok() =>
                {
                    let client = Arc::new(client);
                    clients.push(Arc::downgrade(&client));
                    scope.spawn(|| talk(client));
                }
                Ok(_) => tell(format_args!(
                    "warning: a client was dropped: {MOST_CLIENTS} are connected"
                )),
                Err(_) => thread::sleep(TICK),
            }
        }
        for client in clients.iter().filter_map(|client| client.upgrade()) {
            let _ = client.shutdown(Shutdown::Both);
        }
    });
    failure.into_inner().unwrap_or_else(|it| it.into_inner())
}
