use std::fs::{File, OpenOptions, TryLockError};
use std::io::{self, ErrorKind};
use std::path::Path;

use crate::write_back::WriteBack;
use crate::{Device, Error, Result};

/// One file, locked against other openers until it is dropped.
#[derive(Debug)]
pub struct FileDevice {
    file: File,
    write_back: WriteBack,
}

impl FileDevice {
    /// Makes an empty file whose name survives a power cut. Fails if there is one already.
    pub fn create(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let device = Self::lock(options().create_new(true).open(path)?)?;
        device.file.sync_all()?;
        // Windows cannot open a directory as a file, and journals names by itself.
        if cfg!(unix) {
            let parent = path.parent().filter(|parent| !parent.as_os_str().is_empty());
            File::open(parent.unwrap_or(Path::new(".")))?.sync_all()?;
        }
        Ok(device)
    }

    /// Opens a file, or gives [`Error::InUse`] if another device has it open.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        Self::lock(options().open(path)?)
    }

    fn lock(file: File) -> Result<Self> {
        match file.try_lock() {
            Ok(()) => Ok(Self { file, write_back: WriteBack::default() }),
            Err(TryLockError::WouldBlock) => Err(Error::InUse),
            Err(TryLockError::Error(error)) => Err(error.into()),
        }
    }
}

fn options() -> OpenOptions {
    let mut options = OpenOptions::new();
    options.read(true).write(true);
    options
}

impl Device for FileDevice {
    fn read(&mut self, batch: &mut [(u64, &mut [u8])]) -> Result<()> {
        batch.iter_mut().try_for_each(|(offset, into)| {
            read_at(&self.file, *offset, into).map_err(|error| match error.kind() {
                ErrorKind::UnexpectedEof | ErrorKind::InvalidInput => Error::PastEnd,
                _ => error.into(),
            })
        })
    }

    fn write(&mut self, batch: &[(u64, &[u8])]) -> Result<()> {
        batch.iter().try_for_each(|(offset, from)| write_at(&self.file, *offset, from))?;
        self.write_back.wrote(&self.file, batch.iter().map(|(_, from)| from.len() as u64).sum());
        Ok(())
    }

    fn sync(&mut self) -> Result<()> {
        self.write_back.finish()?;
        Ok(self.file.sync_data()?)
    }

    fn size(&mut self) -> Result<u64> {
        Ok(self.file.metadata()?.len())
    }

    fn truncate(&mut self, size: u64) -> Result<()> {
        Ok(self.file.set_len(size)?)
    }
}

/// Fills `into` from a file at `offset`.
#[cfg(unix)]
pub fn read_at(file: &File, offset: u64, into: &mut [u8]) -> io::Result<()> {
    std::os::unix::fs::FileExt::read_exact_at(file, into, offset)
}

/// Writes `from` to a file at `offset`.
#[cfg(unix)]
pub fn write_at(file: &File, offset: u64, from: &[u8]) -> io::Result<()> {
    std::os::unix::fs::FileExt::write_all_at(file, from, offset)
}

/// Fills `into` from a file at `offset`.
#[cfg(windows)]
pub fn read_at(mut file: &File, offset: u64, into: &mut [u8]) -> io::Result<()> {
    io::Seek::seek(&mut file, io::SeekFrom::Start(offset))?;
    io::Read::read_exact(&mut file, into)
}

/// Writes `from` to a file at `offset`.
#[cfg(windows)]
pub fn write_at(mut file: &File, offset: u64, from: &[u8]) -> io::Result<()> {
    io::Seek::seek(&mut file, io::SeekFrom::Start(offset))?;
    io::Write::write_all(&mut file, from)
}
