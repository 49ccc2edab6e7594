use std::io::{self, ErrorKind};
use std::net::TcpListener;
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::Duration;
use std::{future, thread};

use enclave_runner::stream_router::{AsyncListener, AsyncStream, OsStreamRouter, StreamRouter};
use oubliette_device::remote::Server;
use socket2::{SockRef, TcpKeepalive};

use super::enclave_log::EnclaveLog;
use super::hang_ups::HangUpWatch;
use super::sign_in::SignInTimeout;

/// The made-up address at which the enclave finds the server in this process.
pub const STORAGE: &str = "oubliette-storage:1";

/// The silence after which a client's machine is asked whether it is still there.
const KEEPALIVE: Duration = Duration::from_secs(60);

/// How long a client may take over its handshake, and again over signing in.
const SIGN_IN_PATIENCE: Duration = Duration::from_secs(30);

type Pending<'a, T> = Pin<Box<dyn Future<Output = io::Result<T>> + Send + 'a>>;

/// Gives the enclave one listener and its storage, and no other reach into the network.
pub struct Router {
    listener: TcpListener,
    server: Arc<Server>,
    /// A line for the log, once the enclave listens.
    note: Option<String>,
}

impl Router {
    pub fn new(listener: TcpListener, server: Arc<Server>, note: Option<String>) -> Self {
        Self { listener, server, note }
    }

    /// The server gets a thread, so that a sync or a quote holds up none of the enclave's other calls.
    fn connect(&self, address: &str) -> io::Result<Box<dyn AsyncStream>> {
        if address != STORAGE {
            return Err(ErrorKind::PermissionDenied.into());
        }
        let ((enclave, mut host), server) = (UnixStream::pair()?, self.server.clone());
        thread::Builder::new().name("storage".into()).spawn(move || server.serve(&mut host))?;
        enclave.set_nonblocking(true)?;
        Ok(Box::new(tokio::net::UnixStream::from_std(enclave)?))
    }

    fn bind(&self, local: Option<&mut String>) -> io::Result<Box<dyn AsyncListener>> {
        let listener = self.listener.try_clone()?;
        listener.set_nonblocking(true)?;
        describe(local, listener.local_addr()?);
        Ok(Box::new(Clients(tokio::net::TcpListener::from_std(listener)?)))
    }
}

impl StreamRouter for Router {
    fn basic_streams(&self) -> Vec<Box<dyn AsyncStream>> {
        let mut streams = OsStreamRouter::new().basic_streams();
        streams[2] = Box::new(EnclaveLog::new(self.note.clone()));
        streams
    }

    fn connect_stream<'a>(
        &'a self,
        address: &'a str,
        _local: Option<&'a mut String>,
        _peer: Option<&'a mut String>,
    ) -> Pending<'a, Box<dyn AsyncStream>> {
        Box::pin(future::ready(self.connect(address)))
    }

    fn bind_stream<'a>(
        &'a self,
        _address: &'a str,
        local: Option<&'a mut String>,
    ) -> Pending<'a, Box<dyn AsyncListener>> {
        Box::pin(future::ready(self.bind(local)))
    }
}

/// Sets the socket options that an enclave cannot.
struct Clients(tokio::net::TcpListener);

impl AsyncListener for Clients {
    fn poll_accept(
        self: Pin<&mut Self>,
        context: &mut Context,
        local: Option<&mut String>,
        peer: Option<&mut String>,
    ) -> Poll<io::Result<Box<dyn AsyncStream>>> {
        let (stream, address) = ready!(self.0.poll_accept(context))?;
        stream.set_nodelay(true)?;
        SockRef::from(&stream).set_tcp_keepalive(&TcpKeepalive::new().with_time(KEEPALIVE))?;
        describe(local, stream.local_addr()?);
        describe(peer, address);
        let watch = Some(HangUpWatch::new(stream.as_raw_fd()));
        Poll::Ready(Ok(Box::new(SignInTimeout::new(stream, SIGN_IN_PATIENCE, watch))))
    }
}

fn describe(into: Option<&mut String>, address: std::net::SocketAddr) {
    if let Some(into) = into {
        *into = address.to_string();
    }
}
