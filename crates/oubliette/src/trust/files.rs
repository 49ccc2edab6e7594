//! Small private files that change atomically and durably.

use std::fs::{DirBuilder, File};
use std::io::{self, ErrorKind, Write};
use std::path::Path;
use std::time::{Duration, Instant};

use oubliette_protocol::message::Cells;
use oubliette_protocol::{Failure, Result, SqlState};
use oubliette_spool::read_up_to;
use tempfile::NamedTempFile;

use crate::error::file_failure;

/// Far more than any file of keys or collateral has.
const MOST_BYTES: usize = 16 << 20;
/// What starts a file of any version but the first, which has no mark. The version follows it.
const VERSION_MARK: &[u8] = b"oubliette home ";

/// The bytes of a file of the home folder, or `None` if there is no such file.
pub(super) fn read(path: &Path) -> Result<Option<Cells>> {
    match read_small(path) {
        Ok(bytes) => check_version(path, &bytes).map(|()| Some(bytes)),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        Err(error) => Err(file_failure(path, error)),
    }
}

/// Fails if a later version of the format wrote these `bytes`.
pub(super) fn check_version(path: &Path, bytes: &[u8]) -> Result<()> {
    if bytes.starts_with(VERSION_MARK) {
        return Err(file_failure(path, "the file is of a later version of the format")
            .with_help("use a newer Oubliette"));
    }
    Ok(())
}

/// The bytes of a file or a pipe. Fails if there are over [`MOST_BYTES`].
pub(crate) fn read_small(path: &Path) -> io::Result<Cells> {
    let mut bytes = Cells::default();
    read_up_to(&mut File::open(path)?, MOST_BYTES + 1, &mut bytes)?;
    if bytes.len() > MOST_BYTES {
        return Err(io::Error::other(format!("the file is over {} MiB long", MOST_BYTES >> 20)));
    }
    Ok(bytes)
}

/// Writes a file in place of any that is there.
pub(crate) fn replace(path: &Path, text: impl AsRef<[u8]>) -> Result<()> {
    write(path, text.as_ref(), |draft| draft.persist(path).map_err(|failed| failed.error))
}

/// Writes a file, unless one is there.
pub(super) fn create(path: &Path, text: &str) -> Result<()> {
    write(path, text.as_bytes(), |draft| {
        draft.persist_noclobber(path).map_err(|failed| failed.error)
    })
}

fn write(
    path: &Path,
    text: &[u8],
    place: impl FnOnce(NamedTempFile) -> io::Result<File>,
) -> Result<()> {
    let folder = path.parent().unwrap_or(path);
    let steps = || {
        create_folder(folder)?;
        // A temporary file is private to its owner from the start.
        let mut draft = NamedTempFile::new_in(folder)?;
        draft.write_all(text)?;
        draft.as_file().sync_all()?;
        place(draft)?;
        sync_folder(folder)
    };
    steps().map_err(|error| file_failure(path, error))
}

/// Makes a folder and its parents, private to the user, so that they survive a power cut.
pub(crate) fn create_folder(folder: &Path) -> io::Result<()> {
    let Some(parent) = folder.parent().filter(|_| !folder.is_dir()) else { return Ok(()) };
    create_folder(parent)?;
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(folder)?;
    sync_folder(parent)
}

pub(crate) fn sync_folder(folder: &Path) -> io::Result<()> {
    // Windows cannot open a folder as a file, and journals names by itself.
    if cfg!(unix) { File::open(folder)?.sync_all() } else { Ok(()) }
}

/// Repeats `attempt` while it gives `None`, as it does for a lock that another process holds.
pub(crate) fn wait_for<T>(
    patience: Duration,
    mut attempt: impl FnMut() -> Result<Option<T>>,
) -> Result<T> {
    let start = Instant::now();
    loop {
        if let Some(locked) = attempt()? {
            return Ok(locked);
        }
        if start.elapsed() >= patience {
            let message = "the store is in use by another process";
            return Err(Failure::new(SqlState::OBJECT_IN_USE, message)
                .with_help("try again when that process has finished"));
        }
        // Most holders of a pin need one sync, and many connections may be waiting for it.
        let pause = start.elapsed() / 2;
        std::thread::sleep(pause.clamp(Duration::from_micros(500), Duration::from_millis(10)));
    }
}
