//! DCAP quotes from AESM, the service that runs Intel's quoting enclave.

mod exchanges;

use std::io;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use oubliette_device::remote::SIMULATED_CPUSVN;
use oubliette_monitor::log;
use sgx_isa::Report;

use super::metrics::{QUOTE_FAILURES, QUOTES};
use exchanges::{Aesm, QuotingInfo, failure};

const DEFAULT_SOCKET: &str = "/var/run/aesmd/aesm.socket";

/// The first quote may wait for certificates from the network.
const PATIENCE: Duration = Duration::from_secs(30);

/// Where quotes come from.
pub struct Quoting {
    socket: Option<PathBuf>,
    simulated: bool,
    /// Locked for each use of AESM, so that a crowd takes one descriptor.
    known: Mutex<Option<QuotingInfo>>,
}

impl Quoting {
    pub fn new(socket: Option<PathBuf>, simulated: bool) -> Self {
        Self { socket, simulated, known: Mutex::new(None) }
    }

    pub fn target_info(&self, simulated: bool) -> io::Result<Option<Vec<u8>>> {
        let ask = |socket| self.with_aesm(socket, |_, known| Ok(known.target_info.clone()));
        self.socket(simulated).map(ask).transpose()
    }

    pub fn quote(&self, report: &[u8]) -> io::Result<Vec<u8>> {
        let report =
            Report::try_copy_from(report).ok_or_else(|| failure("that is not a report"))?;
        let socket = self.socket(report.cpusvn == SIMULATED_CPUSVN);
        let socket = socket.ok_or_else(|| failure("there are no quotes in simulation"))?;
        self.with_aesm(socket, |aesm, known| aesm.quote(known, &report)).inspect(|_| QUOTES.add(1))
    }

    /// After a failure it asks all anew, once: AESM may have been restarted.
    fn with_aesm<T>(
        &self,
        socket: &Path,
        work: impl Fn(&Aesm<UnixStream>, &QuotingInfo) -> io::Result<T>,
    ) -> io::Result<T> {
        let aesm = Aesm(&|| connect(socket));
        let mut known = self.known.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(Ok(done)) = known.as_ref().map(|known| work(&aesm, known)) {
            return Ok(done);
        }
        *known = None;
        explain(socket, aesm.prepare().and_then(|fresh| work(&aesm, known.insert(fresh))))
    }

    /// The machine's own service has nothing to say of a simulation, and is never asked.
    fn socket(&self, simulated: bool) -> Option<&Path> {
        let real = !(simulated || self.simulated);
        self.socket.as_deref().or(real.then_some(Path::new(DEFAULT_SOCKET)))
    }
}

fn connect(socket: &Path) -> io::Result<UnixStream> {
    let stream = UnixStream::connect(socket)?;
    stream.set_read_timeout(Some(PATIENCE))?;
    stream.set_write_timeout(Some(PATIENCE))?;
    Ok(stream)
}

fn explain<T>(socket: &Path, outcome: io::Result<T>) -> io::Result<T> {
    outcome.map_err(|cause| {
        let error = failure(format!("no quote from AESM at {}: {cause}", socket.display()));
        QUOTE_FAILURES.add(1);
        log("warning", &error);
        error
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_simulation_never_chooses_the_machines_own_service() {
        assert_eq!(Quoting::new(None, true).socket(false), None);
        assert_eq!(Quoting::new(None, false).socket(true), None);
        assert_eq!(Quoting::new(None, false).socket(false), Some(Path::new(DEFAULT_SOCKET)));
        assert_eq!(Quoting::new(Some("mock".into()), true).socket(true), Some(Path::new("mock")));
    }
}
