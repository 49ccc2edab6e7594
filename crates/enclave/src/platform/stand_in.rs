use std::io;
use std::net::TcpListener;
use std::sync::{Mutex, PoisonError};

use oubliette_device::Device;
use oubliette_device::remote::{Server, Services};

use super::Platform;

impl Platform {
    /// A platform for tests, whose host is a thread that serves `device` and keeps the sealed blob
    /// in memory. It listens on a free local port. A clone is the same machine after a restart.
    pub fn stand_in(device: impl Device + 'static) -> io::Result<Self> {
        Self::stand_in_with(device, InMemory::default())
    }

    /// Like [`stand_in`](Self::stand_in), with other `services` in place of that memory.
    pub fn stand_in_with(
        device: impl Device + 'static,
        services: impl Services + 'static,
    ) -> io::Result<Self> {
        let listener = TcpListener::bind("127.0.0.1:0")?;
        let storage = listener.local_addr()?.to_string();
        let server = Server::new(Box::new(device), Box::new(services), None);
        std::thread::Builder::new().spawn(move || server.listen(&listener))?;
        Ok(Self { listen: "127.0.0.1:0".into(), storage, cores: super::DEFAULT_CORES })
    }

    /// The address of the host's storage, for an enclave in another process.
    pub fn storage(&self) -> &str {
        &self.storage
    }
}

#[derive(Default)]
struct InMemory(Mutex<Vec<u8>>);

impl Services for InMemory {
    fn load_sealed(&self) -> io::Result<Vec<u8>> {
        Ok(self.0.lock().unwrap_or_else(PoisonError::into_inner).clone())
    }

    fn keep_sealed(&self, blob: &[u8]) -> io::Result<()> {
        *self.0.lock().unwrap_or_else(PoisonError::into_inner) = blob.to_vec();
        Ok(())
    }

    fn target_info(&self, _simulated: bool) -> io::Result<Option<Vec<u8>>> {
        Ok(None)
    }

    fn quote(&self, _report: &[u8]) -> io::Result<Vec<u8>> {
        Err(io::Error::other("a stand-in has no quoting enclave"))
    }
}
