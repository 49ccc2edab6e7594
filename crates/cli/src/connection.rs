//! The options that every command on a store takes, and opening and closing that store.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use bytesize::ByteSize;
use clap::Args;
use oubliette::{HostAccess, Options, Store};

use crate::failure::{Failure, Result};

#[derive(Args)]
pub struct Connection {
    /// The store's directory
    store: PathBuf,
    /// The budget of trusted memory, such as 96MiB [default: 1GiB]
    #[arg(long, value_name = "SIZE", help_heading = "Store options", value_parser = size)]
    memory: Option<u64>,
    /// Write the host's view to this file: one line for each read, write and sync
    #[arg(long, value_name = "FILE", help_heading = "Store options")]
    trace: Option<PathBuf>,
}

fn size(text: &str) -> std::result::Result<u64, &'static str> {
    text.parse().map(|ByteSize(bytes)| bytes).map_err(|_| "expected a size such as 96MiB or 2GiB")
}

impl Connection {
    pub fn create(&self, work: impl FnOnce(&mut Store) -> Result<()>) -> Result<()> {
        self.with(|options| options.create(&self.store), work)
    }

    pub fn open(&self, work: impl FnOnce(&mut Store) -> Result<()>) -> Result<()> {
        self.with(|options| options.open(&self.store), work)
    }

    /// Closes the store even if `work` fails, so that a mistyped statement is still a clean stop.
    fn with(
        &self,
        connect: impl FnOnce(Options) -> oubliette::Result<Store>,
        work: impl FnOnce(&mut Store) -> Result<()>,
    ) -> Result<()> {
        let mut options = Options::new();
        if let Some(bytes) = self.memory {
            options = options.memory(bytes);
        }
        let trace =
            self.trace.as_deref().map(|path| Trace::create(path, &self.store)).transpose()?;
        if let Some(trace) = trace.clone() {
            options = options.trace(move |access| trace.record(access));
        }
        let mut store = connect(options)?;
        let worked = work(&mut store);
        let closed = store.close();
        worked?;
        closed?;
        trace.map_or(Ok(()), |trace| trace.finish())
    }
}

/// A trace file. Its first error waits for the end, since the store cannot be told of it.
#[derive(Clone)]
struct Trace {
    path: PathBuf,
    file: Arc<Mutex<io::Result<BufWriter<File>>>>,
}

impl Trace {
    fn create(path: &Path, store: &Path) -> Result<Self> {
        if let (Ok(path), Ok(store)) = (path.canonicalize(), store.canonicalize())
            && path.starts_with(store)
        {
            return Err(Failure::file(&path, "a trace must not overwrite a file of the store"));
        }
        let file = File::create(path).map_err(|error| Failure::file(path, error))?;
        Ok(Self { path: path.to_owned(), file: Arc::new(Mutex::new(Ok(BufWriter::new(file)))) })
    }

    fn record(&self, access: HostAccess) {
        let mut file = self.file();
        if let Ok(Err(error)) = file.as_mut().map(|file| writeln!(file, "{access}")) {
            *file = Err(error);
        }
    }

    fn finish(&self) -> Result<()> {
        match &mut *self.file() {
            Ok(file) => file.flush().map_err(|error| Failure::file(&self.path, error)),
            Err(error) => Err(Failure::file(&self.path, error)),
        }
    }

    fn file(&self) -> MutexGuard<'_, io::Result<BufWriter<File>>> {
        self.file.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
