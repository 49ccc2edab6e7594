//! Reaching a directory store through the process that has it open, such as a proxy.
//!
//! The socket lies in a private part of the home folder, so whoever reaches it could read the key
//! too. Each message is its length and then its encoding, and the host sees none of them.

use std::io::{self, Read, Write};
use std::net::Shutdown;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, mpsc};
use std::thread::{self, JoinHandle};

use oubliette_channel::{Encoded, MAX_MESSAGE_BYTES, Message};
use oubliette_engine::Session;
use oubliette_protocol::message::{Credentials, Reply, Request};
use oubliette_protocol::{Failure, Result, SqlState};
use serde::{Deserialize, Serialize};

use super::{Local, Opened};
use crate::directory::Directory;
use crate::error::{bad_argument, file_failure};
use crate::link::{Interrupter, Link};
use crate::trust::{Home, create_folder};
use crate::users::Login;
use crate::{Fingerprint, Identity, Options, Protection};

/// The engine runs on its client's thread, so that gets the main thread's stack.
const STACK: usize = 8 << 20;

#[derive(Serialize, Deserialize)]
enum RelayRequest {
    /// Comes first. The owner has no credentials.
    SignIn(Option<Credentials>),
    Call(Request),
    /// Stops the call of this number, and has no answer.
    Cancel(u64),
}

/// A reply, with the store's identity.
#[derive(Serialize, Deserialize)]
struct RelayReply(Result<Reply>, [u8; 32]);

impl Message for RelayRequest {
    const MAX_FIELDS: usize = usize::MAX;
}

impl Message for RelayReply {
    const MAX_FIELDS: usize = usize::MAX;
}

fn lost(error: io::Error) -> Failure {
    let message = format!("the connection to the process that has the store open failed: {error}");
    Failure::new(SqlState(*b"08006"), message)
        .with_help("the request may or may not have been carried out")
}

fn send(mut stream: &UnixStream, message: &impl Message) -> Result<()> {
    let encoded = Encoded::new(message)?;
    stream.write_all(&(encoded.size() as u32).to_le_bytes()).map_err(lost)?;
    stream.write_all(encoded.bytes()).map_err(lost)
}

fn receive<M: Message>(mut stream: &UnixStream) -> Result<M> {
    let mut len = [0; 4];
    stream.read_exact(&mut len).map_err(lost)?;
    let mut bytes = vec![0; MAX_MESSAGE_BYTES.min(u32::from_le_bytes(len) as usize)];
    stream.read_exact(&mut bytes).map_err(lost)?;
    Encoded::from(bytes).decode()
}

/// Serves other processes until it is dropped, which ends their sessions.
pub(super) struct Listener {
    socket: PathBuf,
    stopping: Arc<AtomicBool>,
    thread: Option<JoinHandle<()>>,
}

impl Listener {
    pub fn start(socket: PathBuf, store: Opened) -> Result<Self> {
        let failed = |error| file_failure(&socket, error);
        create_folder(socket.parent().unwrap_or(&socket)).map_err(failed)?;
        // This process has the store's pin, so any socket there was left by one that died.
        let _ = std::fs::remove_file(&socket);
        let (listener, stopping) = (UnixListener::bind(&socket).map_err(failed)?, Arc::default());
        let flag = Arc::clone(&stopping);
        let thread = thread::Builder::new().spawn(move || accept(&listener, &store, &flag));
        Ok(Self { thread: Some(thread.map_err(failed)?), socket, stopping })
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        self.stopping.store(true, SeqCst);
        // Only a connection wakes a thread that waits for one.
        if UnixStream::connect(&self.socket).is_ok() {
            self.thread.take().map(JoinHandle::join);
        }
        let _ = std::fs::remove_file(&self.socket);
    }
}

fn accept(listener: &UnixListener, store: &Opened, stopping: &AtomicBool) {
    thread::scope(|scope| {
        let mut streams = Vec::new();
        for stream in listener.incoming().take_while(|_| !stopping.load(SeqCst)).flatten() {
            let stream = Arc::new(stream);
            streams.retain(|other: &std::sync::Weak<_>| other.strong_count() > 0);
            streams.push(Arc::downgrade(&stream));
            // If no thread is to be had, the stream is dropped and so closed.
            let thread = thread::Builder::new().stack_size(STACK);
            let _ = thread.spawn_scoped(scope, move || serve(&stream, store));
        }
        for stream in streams.iter().filter_map(std::sync::Weak::upgrade) {
            let _ = stream.shutdown(Shutdown::Both);
        }
    });
}

fn serve(stream: &UnixStream, store: &Opened) -> Result<()> {
    let tell = |reply| send(stream, &RelayReply(reply, store.identity.0));
    let signed_in = match receive(stream)? {
        RelayRequest::SignIn(Some(credentials)) => store.sign_in(&credentials),
        RelayRequest::SignIn(None) => Ok(store.start(Session::owner())),
        _ => return Ok(()),
    };
    let mut link = match signed_in {
        Ok(link) => link,
        Err(refusal) => return tell(Err(refusal)),
    };
    let served = tell(Ok(Reply::Done)).and_then(|()| relay(stream, &mut link, tell));
    link.close().and(served)
}

/// A second thread reads, so that it hears of a cancellation or a hang-up during a call.
fn relay(
    stream: &UnixStream,
    link: &mut Local,
    tell: impl Fn(Result<Reply>) -> Result<()>,
) -> Result<()> {
    let Some(seat) = link.session.as_ref().map(|it| it.seat().clone()) else { return Ok(()) };
    let (sender, requests) = mpsc::channel();
    thread::scope(|scope| {
        let read = move || {
            loop {
                match receive(stream) {
                    Ok(RelayRequest::Call(request)) => drop(sender.send(request)),
                    Ok(RelayRequest::Cancel(call)) => seat.cancel(call),
                    _ => return seat.end(),
                }
            }
        };
        thread::Builder::new().stack_size(STACK).spawn_scoped(scope, read).map_err(lost)?;
        let served = requests.into_iter().try_for_each(|request| tell(link.call(request)));
        let _ = stream.shutdown(Shutdown::Both);
        served
    })
}

/// The link to an engine in another process of the same home folder.
pub(super) struct Relayed {
    stream: Arc<UnixStream>,
    /// Held while a message is written.
    writing: Arc<std::sync::Mutex<()>>,
    calls: u64,
    home: Home,
    fingerprint: Fingerprint,
    identity: Identity,
}

impl Relayed {
    /// A link to the store at `path`, if a process that has it open lets others in.
    pub fn reach(path: &Path, options: &Options) -> Result<Option<Self>> {
        let home = Home::find(options.home.clone())?;
        let Some(store) = Directory::in_use(path, &home)? else { return Ok(None) };
        let Ok(stream) = UnixStream::connect(home.socket(store)) else { return Ok(None) };
        Directory::check_place(path, store, &home, options)?;
        if options.observer.is_some() {
            return Err(bad_argument("a store that a proxy has open cannot be traced")
                .with_help("pass --trace to the proxy"));
        }
        let keys = home.keys(store)?;
        keys.check_identity(keys.newest()?, options.identity)?;
        Self::join(stream, home, store, options.user.as_ref()).map(Some)
    }

    fn join(
        stream: UnixStream,
        home: Home,
        store: Fingerprint,
        user: Option<&Login>,
    ) -> Result<Self> {
        send(
            &stream,
            &RelayRequest::SignIn(user.map(|login| login.credentials(store)).transpose()?),
        )?;
        let RelayReply(signed_in, identity) = receive(&stream)?;
        let (stream, writing, identity) = (Arc::new(stream), Arc::default(), Identity(identity));
        signed_in.map(|_| Self { stream, writing, calls: 0, home, fingerprint: store, identity })
    }
}

impl Link for Relayed {
    fn call(&mut self, request: Request) -> Result<Reply> {
        let writing = self.writing.lock();
        send(&self.stream, &RelayRequest::Call(request))?;
        drop(writing);
        self.calls += 1;
        receive::<RelayReply>(&self.stream)?.0
    }

    fn interrupter(&self) -> Option<Interrupter> {
        let (stream, writing, call) = (self.stream.clone(), self.writing.clone(), self.calls);
        Some(Box::new(move || {
            let _writing = writing.lock();
            // If this fails, so does the call.
            let _ = send(&stream, &RelayRequest::Cancel(call));
        }))
    }

    fn sign_in(&self, login: Login) -> Result<Box<dyn Link>> {
        let stream = UnixStream::connect(self.home.socket(self.fingerprint)).map_err(lost)?;
        Ok(Box::new(Self::join(stream, self.home.clone(), self.fingerprint, Some(&login))?))
    }

    /// The process that has the store open makes its clean stop.
    fn close(&mut self) -> Result<()> {
        let _ = self.stream.shutdown(Shutdown::Both);
        Ok(())
    }

    fn fingerprint(&self) -> Fingerprint {
        self.fingerprint
    }

    fn identity(&self) -> Identity {
        self.identity
    }

    fn protection(&self) -> Protection {
        Protection::Directory
    }

    fn key_file(&self) -> Option<PathBuf> {
        self.home.keys(self.fingerprint).ok().map(|keys| keys.file())
    }
}
