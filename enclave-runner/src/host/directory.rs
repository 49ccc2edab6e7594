use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use oubliette_device::remote::{MAX_BLOB, Services};
use oubliette_device::{Error, FileDevice};

use super::aesm::Quoting;
use super::collateral::Collateral;

/// The files that the host keeps for an enclave. The store's lock covers them all.
pub struct Directory {
    path: PathBuf,
    quoting: Quoting,
    collateral: Option<Collateral>,
    /// Held while the sealed blob's draft is in use.
    draft: Mutex<()>,
}

impl Directory {
    pub fn new(path: &Path, quoting: Quoting, collateral: Option<Collateral>) -> Self {
        Self { path: path.into(), quoting, collateral, draft: Mutex::new(()) }
    }

    pub fn store(&self) -> PathBuf {
        self.path.join("store")
    }

    /// Locks the store, which is made empty if it is missing.
    pub fn open_store(&self) -> oubliette_device::Result<FileDevice> {
        create_durably(&std::path::absolute(&self.path)?)?;
        match FileDevice::create(self.store()) {
            Err(Error::Io(error)) if error.kind() == ErrorKind::AlreadyExists => {
                FileDevice::open(self.store())
            }
            other => other,
        }
    }
}

/// Makes a directory and its parents, so that their names survive a power cut.
fn create_durably(path: &Path) -> io::Result<()> {
    match path.parent() {
        Some(parent) if !path.exists() => {
            create_durably(parent)?;
            fs::create_dir_all(path)?;
            File::open(parent)?.sync_all()
        }
        _ => Ok(()),
    }
}

impl Services for Directory {
    fn load_sealed(&self) -> io::Result<Vec<u8>> {
        let mut blob = Vec::new();
        match File::open(self.path.join("sealed")) {
            Ok(file) => file.take(MAX_BLOB as u64).read_to_end(&mut blob).map(|_| blob),
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(blob),
            Err(error) => Err(error),
        }
    }

    fn keep_sealed(&self, blob: &[u8]) -> io::Result<()> {
        let _held = self.draft.lock().unwrap_or_else(PoisonError::into_inner);
        let draft = self.path.join("sealed.new");
        let mut options = File::options();
        let mut file = options.write(true).create(true).truncate(true).mode(0o600).open(&draft)?;
        file.write_all(blob)?;
        file.sync_all()?;
        fs::rename(draft, self.path.join("sealed"))?;
        File::open(&self.path)?.sync_all()
    }

    fn target_info(&self, simulated: bool) -> io::Result<Option<Vec<u8>>> {
        self.quoting.target_info(simulated)
    }

    fn quote(&self, report: &[u8]) -> io::Result<Vec<u8>> {
        self.quoting.quote(report)
    }

    fn collateral(&self, quote: &[u8]) -> Vec<u8> {
        self.collateral.as_ref().map(|held| held.for_quote(quote)).unwrap_or_default()
    }
}
