use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::{Context, Result};
use oubliette_device::remote::{MAX_BLOB, Services};
use oubliette_device::{Device, Error, FileDevice};
use oubliette_object_store::{Location, Objects, Put, Settings};

use super::aesm::Quoting;
use super::arguments::Serve;
use super::collateral::Collateral;

const STORE: &str = "store";
const SEALED: &str = "sealed";

/// What the host does for an enclave: it keeps the sealed blob, and fetches quotes and collateral.
pub struct HostServices {
    site: Site,
    quoting: Quoting,
    collateral: Option<Collateral>,
}

enum Site {
    /// The store's lock covers all its files. The mutex is held while the sealed blob's draft is in use.
    Folder(PathBuf, Mutex<()>),
    Bucket(Arc<dyn Objects>),
}

impl HostServices {
    /// Also gives the store, which is created empty if it is missing. Its file is locked.
    pub fn open(serve: &Serve, quoting: Quoting) -> Result<(Self, Box<dyn Device>)> {
        let (site, device) = match serve.directory.to_str().filter(|it| it.contains("://")) {
            Some(url) => open_bucket(url, serve).with_context(|| format!("cannot open {url}"))?,
            None => open_folder(&serve.directory).with_context(|| {
                format!("cannot open {}", serve.directory.join(STORE).display())
            })?,
        };
        Ok((Self { site, quoting, collateral: serve.pccs.as_deref().map(Collateral::new) }, device))
    }

    /// The store's file, unless it is in a bucket.
    pub fn store(&self) -> Option<PathBuf> {
        match &self.site {
            Site::Folder(path, _) => Some(path.join(STORE)),
            Site::Bucket(_) => None,
        }
    }
}

fn open_folder(path: &Path) -> Result<(Site, Box<dyn Device>), Error> {
    create_durably(&std::path::absolute(path)?)?;
    let device = match FileDevice::create(path.join(STORE)) {
        Err(Error::Io(error)) if error.kind() == ErrorKind::AlreadyExists => {
            FileDevice::open(path.join(STORE))
        }
        other => other,
    }?;
    Ok((Site::Folder(path.into(), Mutex::default()), Box::new(device)))
}

fn open_bucket(url: &str, serve: &Serve) -> Result<(Site, Box<dyn Device>), Error> {
    let settings = Settings {
        cache: serve.cache.clone(),
        cache_size: serve.cache_size.map(|size| size.0),
        instance_credentials: serve.instance_credentials,
    };
    let bucket = Location::parse(url)?.open(&settings)?;
    Ok((Site::Bucket(bucket.objects()), Box::new(bucket)))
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

impl Services for HostServices {
    fn load_sealed(&self) -> io::Result<Vec<u8>> {
        let mut blob = Vec::new();
        match &self.site {
            Site::Bucket(objects) => {
                let found = objects.get(SEALED, MAX_BLOB as u64).map_err(io::Error::other)?;
                Ok(found.map_or(blob, Vec::from))
            }
            Site::Folder(path, _) => match File::open(path.join(SEALED)) {
                Ok(file) => file.take(MAX_BLOB as u64).read_to_end(&mut blob).map(|_| blob),
                Err(error) if error.kind() == ErrorKind::NotFound => Ok(blob),
                Err(error) => Err(error),
            },
        }
    }

    fn keep_sealed(&self, blob: &[u8]) -> io::Result<()> {
        match &self.site {
            Site::Bucket(objects) => {
                let put = objects.put(SEALED, blob.to_vec().into(), Put::Always);
                put.map(drop).map_err(io::Error::other)
            }
            Site::Folder(path, in_use) => {
                let _held = in_use.lock().unwrap_or_else(PoisonError::into_inner);
                let (draft, mut options) = (path.join("sealed.new"), File::options());
                options.write(true).create(true).truncate(true).mode(0o600);
                let mut file = options.open(&draft)?;
                file.write_all(blob)?;
                file.sync_all()?;
                fs::rename(draft, path.join(SEALED))?;
                File::open(path)?.sync_all()
            }
        }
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
