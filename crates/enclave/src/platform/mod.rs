//! What the enclave gets from the processor and the host: a socket, storage, sealing and quotes.
//!
//! The host is hostile, and so are the arguments that it passes. On any other target the same code
//! runs over a stand-in for the processor, which says that it is simulated and protects nothing.
//!
//! Inside an enclave, the standard library accepts and ignores a socket's timeouts, `shutdown` and
//! `set_nonblocking`, and its clock is the host's. Timed waits on locks and channels work.
//!
//! # Leakage
//! The host learns each call, the length of what is sealed, and the data of each report.

#[cfg_attr(target_env = "sgx", path = "sgx.rs")]
#[cfg_attr(not(target_env = "sgx"), path = "native.rs")]
mod processor;
#[doc(hidden)]
pub mod sealing;
#[cfg(not(target_env = "sgx"))]
mod stand_in;
#[cfg(all(test, not(target_env = "sgx")))]
mod tests;
#[cfg(any(target_env = "sgx", all(test, target_arch = "x86_64")))]
mod window;

use std::io::{self, Write};
use std::net::{TcpListener, TcpStream};

use oubliette_device::Device;
use oubliette_device::remote::{Connection, RemoteDevice, SIMULATED_CPUSVN};
use sgx_isa::{Report, Targetinfo};
use zeroize::Zeroizing;

/// The bytes in the image's heap, unless it was laid out with more. It cannot grow, and running out aborts the enclave.
pub const HEAP_BYTES: usize = 432 << 20;

/// The bytes in each of the image's stacks, whatever size a thread asks for.
pub const STACK_BYTES: usize = 256 << 10;

/// The most threads that the image can run at once, the main one included.
pub const THREADS: usize = 300;

/// The most threads that share the work of one request.
pub const MAX_CORES: usize = 32;

const DEFAULT_CORES: usize = 2;

/// How much the engine's budget gains from a heap of more than [`HEAP_BYTES`]. That is half of the
/// excess, since large buffers cannot use the gaps that the cache's pages leave.
pub fn added_budget() -> usize {
    processor::heap_bytes().saturating_sub(HEAP_BYTES) / 2
}

/// The result of a call on the platform.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call on the platform failed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The image's arguments are wrong.
    #[error("the enclave's arguments must be --listen HOST:PORT --storage HOST:PORT [--cores N]")]
    Usage,
    /// The host would not listen.
    #[error("cannot listen on {0}: {1}")]
    Listen(String, io::Error),
    /// The host's services cannot be reached.
    #[error("cannot reach `oubliette-runner storage` at {0}: {1}")]
    Connect(String, io::Error),
    /// The host failed, or broke the protocol.
    #[error(transparent)]
    Host(#[from] oubliette_device::Error),
    /// The processor gave no key, or no random bytes.
    #[error("the processor gave no sealing key")]
    NoKey,
}

/// What shows a client which code it is talking to.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Evidence {
    /// A DCAP quote as the host gave it, unchecked.
    Quote(Vec<u8>),
    /// The bytes of a bare [`Report`]. Anyone can forge one, so it proves nothing.
    Simulated(Vec<u8>),
}

/// The enclave's surroundings. Each call makes its own connection, so threads may share it.
#[derive(Clone, Debug)]
pub struct Platform {
    listen: String,
    storage: String,
    cores: usize,
}

impl Platform {
    /// The platform that the image's arguments name: `--listen HOST:PORT --storage HOST:PORT [--cores N]`.
    pub fn from_args() -> Result<Self> {
        let arguments = std::env::args_os().skip(1).map(|argument| argument.into_string().ok());
        Self::parse(arguments.take(7).collect::<Option<_>>().ok_or(Error::Usage)?)
    }

    fn parse(arguments: Vec<String>) -> Result<Self> {
        let (mut listen, mut storage, mut cores) = (None, None, None);
        for pair in arguments.chunks(2) {
            let (slot, value) = match pair {
                [name, value] if name == "--listen" => (&mut listen, value),
                [name, value] if name == "--storage" => (&mut storage, value),
                [name, value] if name == "--cores" => (&mut cores, value),
                _ => return Err(Error::Usage),
            };
            if slot.replace(value.clone()).is_some() {
                return Err(Error::Usage);
            }
        }
        let cores = cores.map_or(Some(DEFAULT_CORES), |cores| cores.parse().ok());
        match (listen, storage, cores) {
            (Some(listen), Some(storage), Some(cores @ 1..)) => Ok(Self { listen, storage, cores }),
            _ => Err(Error::Usage),
        }
    }

    /// How many threads are to share a request's work. An enclave can only take the host's word.
    pub fn cores(&self) -> usize {
        self.cores.min(MAX_CORES)
    }

    /// The socket to serve. Prints `listening on HOST:PORT`, so call it once, when all is ready.
    pub fn listen(&self) -> Result<TcpListener> {
        let failed = |cause| Error::Listen(self.listen.clone(), cause);
        let listener = TcpListener::bind(&self.listen).map_err(failed)?;
        log(format_args!("listening on {}", listener.local_addr().map_err(failed)?));
        Ok(listener)
    }

    /// The store, which is empty if there is none yet. It may be opened again once it is dropped.
    pub fn device(&self) -> Result<Box<dyn Device>> {
        Ok(Box::new(RemoteDevice::open(self.connect()?, processor::admit)?))
    }

    /// Has the host keep `secret`, in place of the last, where only this image on this processor
    /// can read it. The host may drop it, or later offer an earlier one.
    pub fn seal(&self, secret: &[u8]) -> Result<()> {
        let blob = sealing::seal(secret).ok_or(Error::NoKey)?;
        Ok(self.connect()?.keep_sealed(&blob)?)
    }

    /// Something that this image once sealed, or `None` if the host has no blob that opens.
    pub fn unseal(&self) -> Result<Option<Zeroizing<Vec<u8>>>> {
        Ok(sealing::open(&self.connect()?.load_sealed()?))
    }

    /// Binds `report_data` to this image's measurement. A quote may take the host many milliseconds.
    pub fn attest(&self, report_data: [u8; 64]) -> Result<Evidence> {
        let mut host = self.connect()?;
        let Some(target) = host.target_info(self.is_simulated())? else {
            let report = processor::report(&Targetinfo::default(), &report_data);
            return Ok(Evidence::Simulated(bytes(&report).to_vec()));
        };
        let target = Targetinfo::try_copy_from(&target).ok_or_else(|| {
            oubliette_device::Error::Io(io::Error::other("the host's target info is malformed"))
        })?;
        Ok(Evidence::Quote(host.quote(bytes(&processor::report(&target, &report_data)))?))
    }

    /// Intel's collateral for `quote` as the host gave it, unchecked, if it has any.
    pub fn collateral(&self, quote: &[u8]) -> Option<Vec<u8>> {
        self.connect().ok()?.collateral(quote).ok().filter(|bytes| !bytes.is_empty())
    }

    /// This image's MRENCLAVE. The stand-in's is all zeros.
    pub fn measurement(&self) -> [u8; 32] {
        own_report().mrenclave
    }

    /// Whether the processor admits to being simulated. For messages only: a simulator can lie.
    pub fn is_simulated(&self) -> bool {
        own_report().cpusvn == SIMULATED_CPUSVN
    }

    fn connect(&self) -> Result<Connection> {
        let failed = |cause| Error::Connect(self.storage.clone(), cause);
        let stream = TcpStream::connect(&self.storage).map_err(failed)?;
        stream.set_nodelay(true).map_err(failed)?;
        Ok(Connection::new(stream))
    }
}

/// Writes a line for the host's operator, in one piece. Unlike `eprintln!`, it cannot panic.
pub fn log(line: impl std::fmt::Display) {
    let mut stderr = io::stderr().lock();
    let _ = stderr.write_all(format!("{line}\n").as_bytes()).and_then(|()| stderr.flush());
}

/// Has each panic log its place alone, since its message could hold any value.
pub fn hush_panics() {
    std::panic::set_hook(Box::new(|panic| match panic.location() {
        Some(place) => log(format_args!("internal error at {place}")),
        None => log("internal error"),
    }));
}

/// Wipes what earlier calls left on this thread's stack, which a later thread will get as it is.
/// The caller must be near the top of it.
pub(crate) fn wipe_stack() {
    zeroize::zeroize_stack::<{ STACK_BYTES / 8 * 7 }>();
}

fn own_report() -> Report {
    processor::report(&Targetinfo::default(), &[0; 64])
}

fn bytes(report: &Report) -> &[u8] {
    report.as_ref()
}
