//! What the runner counts, all of which the host sees anyway, and its check of the enclave's health.

use std::io::{Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::time::Duration;

use oubliette_channel::{Broken, GREETING, Initiator, Introduction, RESPONSE_LEN, Standing};
use oubliette_device::{Device, Operation, Traced};
use oubliette_monitor::{Metric, Watched};

/// How long the enclave may take over each step of a handshake.
const PATIENCE: Duration = Duration::from_secs(10);

pub static CONNECTIONS: Metric = Metric::new("connections", "Connections that are open.");
pub static ACCEPTED: Metric = Metric::new("connections_total", "Connections that were made.");
pub static QUOTES: Metric = Metric::new("quotes_total", "Quotes that AESM made.");
pub static QUOTE_FAILURES: Metric = Metric::new("quote_failures_total", "Failures of AESM.");
pub static COLLATERAL_TIME: Metric =
    Metric::new("collateral_fetched_timestamp_seconds", "When collateral was last fetched.");
pub static ERRORS: Metric = Metric::new("errors_total", "Errors that the enclave has logged.");
static WRITTEN: Metric = Metric::new("store_written_bytes_total", "Bytes written to the store.");
static SYNCS: Metric = Metric::new("store_syncs_total", "Syncs of the store.");
static SIZE: Metric = Metric::new("store_bytes", "The size of the store.");

/// A device whose use and size show in the metrics.
pub fn counted(mut device: Box<dyn Device>) -> oubliette_device::Result<Box<dyn Device>> {
    let mut size = device.size()?;
    SIZE.set(size);
    Ok(Box::new(Traced::new(device, move |operation| {
        match operation {
            Operation::Write { offset, len } => {
                WRITTEN.add(len);
                size = size.max(offset.saturating_add(len));
            }
            Operation::Truncate { size: new } => size = new,
            Operation::Sync => SYNCS.add(1),
            Operation::Read { .. } => return,
        }
        SIZE.set(size);
    })))
}

pub struct Runner {
    /// Where the enclave listens, if it is in this process.
    pub enclave: Option<SocketAddr>,
}

impl Watched for Runner {
    fn metrics(&self) -> Vec<&Metric> {
        let service =
            [&CONNECTIONS, &ACCEPTED, &ERRORS, &QUOTES, &QUOTE_FAILURES, &COLLATERAL_TIME];
        service.into_iter().chain([&WRITTEN, &SYNCS, &SIZE]).collect()
    }

    fn health(&self) -> Result<String, String> {
        match self.enclave.map_or(Ok(Standing::Serving), standing) {
            Ok(Standing::Serving) => Ok("serving".into()),
            Ok(Standing::Unowned) => Ok("unowned".into()),
            Ok(Standing::Locked(_)) => Err("locked".into()),
            Ok(Standing::Failed(failure)) => Err(format!("failed: {failure}")),
            Err(broken) => Err(format!("no answer: {broken}")),
        }
    }
}

/// What the enclave tells any stranger of its store.
fn standing(enclave: SocketAddr) -> Result<Standing, Broken> {
    let mut stream = TcpStream::connect_timeout(&enclave, PATIENCE)?;
    stream.set_read_timeout(Some(PATIENCE))?;
    let (mut greeting, mut response) = ([0; GREETING.len()], [0; RESPONSE_LEN]);
    stream.read_exact(&mut greeting)?;
    let (initiator, hello) = Initiator::new(&greeting)?;
    stream.write_all(&hello)?;
    stream.read_exact(&mut response)?;
    let introduction = initiator.finish(&response)?.0.receive(&mut stream)?.decode();
    introduction.map(|it: Introduction| it.standing).map_err(|_| Broken::Foreign)
}
