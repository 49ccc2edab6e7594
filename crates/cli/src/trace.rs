//! The file that `--trace` writes.

use std::fs::File;
use std::io::{self, BufWriter, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use oubliette::HostAccess;

use crate::failure::{Failure, Result};

/// A trace file. Its first error waits for the end, since the store cannot be told of it.
#[derive(Clone)]
pub struct Trace {
    path: PathBuf,
    file: Arc<Mutex<io::Result<BufWriter<File>>>>,
}

impl Trace {
    pub fn create(path: &Path, store: &Path) -> Result<Self> {
        if let (Ok(path), Ok(store)) = (path.canonicalize(), store.canonicalize())
            && path.starts_with(store)
        {
            return Err(Failure::file(&path, "a trace must not overwrite a file of the store"));
        }
        let failed = |error| Failure::file(path, error);
        if !is_replaceable(path).map_err(failed)? {
            let cause = "a trace may overwrite only an earlier trace; choose another name";
            return Err(Failure::file(path, cause));
        }
        let file = File::create(path).map_err(failed)?;
        Ok(Self { path: path.to_owned(), file: Arc::new(Mutex::new(Ok(BufWriter::new(file)))) })
    }

    pub fn record(&self, access: HostAccess) {
        let mut file = self.file();
        if let Ok(Err(error)) = file.as_mut().map(|file| writeln!(file, "{access}")) {
            *file = Err(error);
        }
    }

    pub fn finish(&self) -> Result<()> {
        match &mut *self.file() {
            Ok(file) => file.flush().map_err(|error| Failure::file(&self.path, error)),
            Err(error) => Err(Failure::file(&self.path, error)),
        }
    }

    fn file(&self) -> MutexGuard<'_, io::Result<BufWriter<File>>> {
        self.file.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Whether there is no file to lose, or only a trace. A slip must not cost a key or a backup.
fn is_replaceable(path: &Path) -> io::Result<bool> {
    const LONGEST_LINE: u64 = 64;
    let mut start = Vec::new();
    if path.is_file() {
        File::open(path)?.take(LONGEST_LINE).read_to_end(&mut start)?;
    }
    let is_number = |word: &str| word.parse::<u64>().is_ok();
    Ok(String::from_utf8_lossy(&start).lines().next().is_none_or(|line| {
        match line.split(' ').collect::<Vec<_>>()[..] {
            ["sync"] => true,
            ["read" | "write", offset, length] => is_number(offset) && is_number(length),
            _ => false,
        }
    }))
}
