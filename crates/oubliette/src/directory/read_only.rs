//! Opening a store on a read-only file system. What the engine writes goes to a temporary file, as
//! ciphertext like any other, and is gone with the process. The home folder is only read.

use std::collections::BTreeSet;
use std::fs::{File, TryLockError};
use std::io::{self, ErrorKind, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use oubliette_device::{self as device, Device};
use oubliette_engine::check_pin;
use oubliette_pager::{Pager, StoreId};
use oubliette_primitives::Random;
use oubliette_protocol::{Failure, Result};

use super::{Directory, FILE, budget, fitting_key, traced};
use crate::error::file_failure;
use crate::trust::{Home, wait_for};
use crate::{Fingerprint, Identity, Options};

const CHUNK: u64 = 64 << 10;

impl Directory {
    /// Whether the system refuses to write the store at `path`, or its pin.
    pub fn is_read_only(path: &Path, options: &Options) -> bool {
        let home = Home::find(options.home.clone()).ok();
        let lock = home.zip(Self::label(path)).map(|(home, store)| home.lock_file(store));
        [path.join(FILE)].into_iter().chain(lock).filter(|file| file.is_file()).any(|file| {
            let refusal = File::options().write(true).open(file).err().map(|error| error.kind());
            matches!(refusal, Some(ErrorKind::ReadOnlyFilesystem | ErrorKind::PermissionDenied))
        })
    }

    /// The pages, checked as [`open`](Self::open) does, with the store's names and its key file.
    pub fn read(
        path: &Path,
        mut options: Options,
        random: &mut Random,
    ) -> Result<(Pager, Fingerprint, Identity, PathBuf)> {
        let (home, failed) = (Home::find(options.home.take())?, |error| file_failure(path, error));
        let file = File::open(path.join(FILE)).map_err(failed)?;
        wait_for(options.wait, || match file.try_lock_shared() {
            Ok(()) => Ok(Some(())),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(failed(error)),
        })?;
        let mut device = traced(Box::new(Overlay::new(file).map_err(failed)?), &mut options);
        let StoreId(id) = oubliette_pager::identify(&mut *device)?;
        let store = Fingerprint(id);
        Self::check_place(path, store, &home, &options)?;
        let keys = home.keys(store)?;
        let key = fitting_key(&keys, &mut *device, StoreId(id), options.accept_unpinned)?;
        keys.check_identity(&key, options.identity)?;
        let pager = Pager::open(device, &key, budget(&options), random)?;
        pager.set_threads(options.threads)?;
        match home.pinned(store)? {
            Some(pinned) => check_pin(&pager, &pinned.to_bytes().into())
                .map_err(|failure| home.explain_pin(store, failure))?,
            None if options.accept_unpinned => {}
            None => {
                let message = "there is no pin, so a rollback of the store would go unnoticed";
                return Err(Failure::untrusted(message)
                    .with_help("to trust the store as it is found, pass --accept-unpinned"));
            }
        }
        Ok((pager, store, Identity::under(&key), keys.file()))
    }
}

/// A file that is only read, under the chunks that have been written since.
struct Overlay {
    base: File,
    /// How much of it has not been cut off.
    base_len: u64,
    len: u64,
    /// Made at the first write, with each chunk in its own place.
    upper: Option<File>,
    written: BTreeSet<u64>,
}

impl Overlay {
    fn new(base: File) -> io::Result<Self> {
        let len = base.metadata()?.len();
        Ok(Self { base, base_len: len, len, upper: None, written: BTreeSet::new() })
    }

    /// Reads bytes that lie within one chunk.
    fn read_piece(&self, start: u64, into: &mut [u8]) -> io::Result<()> {
        let (mut file, present) = match &self.upper {
            Some(upper) if self.written.contains(&(start / CHUNK)) => (upper, into.len()),
            _ => (&self.base, self.base_len.saturating_sub(start).min(into.len() as u64) as usize),
        };
        into[present..].fill(0);
        file.seek(SeekFrom::Start(start))?;
        file.read_exact(&mut into[..present])
    }

    fn write_upper(&mut self, start: u64, from: &[u8]) -> io::Result<()> {
        let upper = self.upper.take().map_or_else(tempfile::tempfile, Ok)?;
        let upper = self.upper.insert(upper);
        upper.seek(SeekFrom::Start(start))?;
        upper.write_all(from)
    }
}

impl Device for Overlay {
    fn read(&mut self, batch: &mut [(u64, &mut [u8])]) -> device::Result<()> {
        for (offset, into) in batch {
            let (mut start, mut rest) = (*offset, &mut **into);
            if start.checked_add(rest.len() as u64).is_none_or(|end| end > self.len) {
                return Err(device::Error::PastEnd);
            }
            while !rest.is_empty() {
                let piece;
                (piece, rest) = rest.split_at_mut(rest.len().min((CHUNK - start % CHUNK) as usize));
                self.read_piece(start, piece)?;
                start += piece.len() as u64;
            }
        }
        Ok(())
    }

    fn write(&mut self, batch: &[(u64, &[u8])]) -> device::Result<()> {
        for &(offset, from) in batch {
            let end = offset + from.len() as u64;
            for chunk in offset / CHUNK..end.div_ceil(CHUNK) {
                if !self.written.contains(&chunk) {
                    let mut bytes = vec![0; CHUNK as usize];
                    self.read_piece(chunk * CHUNK, &mut bytes)?;
                    self.write_upper(chunk * CHUNK, &bytes)?;
                    self.written.insert(chunk);
                }
            }
            self.write_upper(offset, from)?;
            self.len = self.len.max(end);
        }
        Ok(())
    }

    fn sync(&mut self) -> device::Result<()> {
        Ok(())
    }

    fn size(&mut self) -> device::Result<u64> {
        Ok(self.len)
    }

    fn truncate(&mut self, size: u64) -> device::Result<()> {
        self.written.split_off(&size.div_ceil(CHUNK));
        if self.written.contains(&(size / CHUNK)) {
            self.write_upper(size, &vec![0; (CHUNK - size % CHUNK) as usize])?;
        }
        (self.base_len, self.len) = (self.base_len.min(size), size);
        Ok(())
    }
}
