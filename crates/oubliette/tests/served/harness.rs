use std::net::{TcpListener, TcpStream};
use std::path::PathBuf;

use oubliette::{ErrorKind, Options, Store, Value};
use oubliette_device::simulation::SimulatedDevice;
use oubliette_enclave::platform::Platform;
use oubliette_enclave::server::{Limits, Server};
use tempfile::TempDir;

/// A server on a disk of its own. It runs until the tests end.
pub struct Host {
    pub url: String,
    pub disk: SimulatedDevice,
}

impl Host {
    pub fn new() -> Self {
        Self::with(Vec::new(), Limits::default())
    }

    /// A machine that has no sealed key, and these bytes on its disk.
    pub fn over(bytes: Vec<u8>) -> Self {
        Self::with(bytes, Limits::default())
    }

    pub fn with(bytes: Vec<u8>, limits: Limits) -> Self {
        let disk = SimulatedDevice::new(1);
        disk.tamper(|image| *image = bytes);
        Self::start(Platform::stand_in(disk.clone()).unwrap(), disk, limits)
    }

    /// Starts an enclave on a machine that has this disk, and may have run one before.
    pub fn start(platform: Platform, disk: SimulatedDevice, limits: Limits) -> Self {
        let server = Server::start(platform, limits).unwrap();
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("oubliette://{}", listener.local_addr().unwrap());
        std::thread::spawn(move || server.serve(&listener));
        Self { url, disk }
    }

    pub fn socket(&self) -> TcpStream {
        TcpStream::connect(self.url.strip_prefix("oubliette://").unwrap()).unwrap()
    }
}

/// Someone with a home folder.
pub struct Person(TempDir);

impl Person {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// Options that name no enclave, and accept no simulation.
    pub fn wary(&self) -> Options {
        Options::new().home(self.path("home"))
    }

    /// Options that accept the stand-in, whose measurement is all zeros.
    pub fn options(&self) -> Options {
        self.wary().allow_simulated(true).enclave(hash(0))
    }

    /// A new store with the table `t (n BIGINT, word VARCHAR(16))`, indexed on `n`.
    pub fn create(&self, host: &Host) -> Store {
        let mut store = self.options().create(&host.url).unwrap();
        store.query("CREATE TABLE t (n BIGINT, word VARCHAR(16))", &[]).unwrap();
        store.query("CREATE INDEX ON t (n)", &[]).unwrap();
        store
    }

    pub fn open(&self, host: &Host) -> Store {
        self.options().open(&host.url).unwrap()
    }
}

pub fn hash<T: std::str::FromStr<Err = oubliette::Error>>(digit: u8) -> T {
    digit.to_string().repeat(64).parse().unwrap()
}

pub fn insert(store: &mut Store, n: i64) -> oubliette::Result<()> {
    store.query("INSERT INTO t VALUES ($1, 'nightingale')", &[n.into()]).map(drop)
}

#[track_caller]
pub fn assert_count(store: &mut Store, count: usize) {
    assert_eq!(store.query("SELECT COUNT(*) FROM t", &[]).unwrap(), [[Value::from(count as i64)]]);
}

#[track_caller]
pub fn assert_refused<T>(result: oubliette::Result<T>, kind: ErrorKind, words: &str) {
    let error = result.err().expect("it was not refused");
    assert!(error.kind() == kind && error.to_string().contains(words), "{error:?}");
}
