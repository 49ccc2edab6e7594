//! The enclave's server, run natively on the simulated machine.
//!
//! It draws its own randomness and its own keys, and the host cannot watch its paths.

use std::io;
use std::net::TcpListener;

use oubliette::Measurement;
use oubliette_device::Device;
use oubliette_device::remote::Services;
use oubliette_enclave::platform::Platform;
use oubliette_enclave::server::{Limits, Server};

use crate::host::Host;

/// A server cannot be stopped. Once this is dropped it reaches nothing, which is as good as dead,
/// but its threads stay until the tests end.
pub struct Enclave {
    pub url: String,
    host: Host,
}

impl Enclave {
    pub fn start(host: &Host) -> Self {
        let host = host.for_new_enclave();
        let platform = Platform::stand_in_with(host.clone(), host.clone()).unwrap();
        let server = Server::start(platform, Limits::default()).unwrap();
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("oubliette://{}", listener.local_addr().unwrap());
        std::thread::spawn(move || server.serve(&listener));
        Self { url, host }
    }

    /// That of the stand-in for the processor.
    pub fn measurement() -> Measurement {
        "0".repeat(64).parse().unwrap()
    }
}

impl Drop for Enclave {
    fn drop(&mut self) {
        self.host.state().enclaves_ended += 1;
    }
}

/// The sealed key is replaced atomically, and never after a crash.
impl Services for Host {
    fn load_sealed(&self) -> io::Result<Vec<u8>> {
        self.call(|state| Ok(state.sealed.clone())).map_err(io::Error::other)
    }

    fn keep_sealed(&self, blob: &[u8]) -> io::Result<()> {
        let kept = self.call(|state| state.disk.size().map(|_| state.sealed = blob.to_vec()));
        kept.map_err(io::Error::other)
    }

    fn target_info(&self, _simulated: bool) -> io::Result<Option<Vec<u8>>> {
        Ok(None)
    }

    fn quote(&self, _report: &[u8]) -> io::Result<Vec<u8>> {
        Err(io::Error::other("a stand-in has no quoting enclave"))
    }
}
