//! Files for fetched documents, whose names cannot be trusted to stay inside a folder.

use std::fs::{self, File};
use std::io::{self, BufWriter, ErrorKind, Write};
use std::path::{Component, Path, PathBuf};

use oubliette_protocol::documents::Existing;
use tempfile::{Builder, NamedTempFile};

use crate::Result;
use crate::directory::holds_store;
use crate::error::file_failure;

/// A folder for fetched documents, outside which nothing is written.
#[derive(Clone, Debug)]
pub struct DocumentFolder {
    path: PathBuf,
    existing: Existing,
}

/// A document on its way to its file, of which nothing stays unless it is [kept](Self::keep).
pub(super) struct Draft {
    /// None if the document is skipped.
    file: Option<BufWriter<NamedTempFile>>,
    path: PathBuf,
    replaces: bool,
}

impl DocumentFolder {
    /// The folder at `path`, which is created if need be. Fails if that cannot be done.
    pub fn create(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        fs::create_dir_all(path).map_err(|error| file_failure(path, error))?;
        Ok(Self { path: path.into(), existing: Existing::Refuse })
    }

    /// Lets a document take the place of a file or a link that has its name.
    #[must_use]
    pub fn replace(self) -> Self {
        self.with(Existing::Replace)
    }

    /// Lets [`write`](Self::write) do nothing where something has the document's name.
    #[must_use]
    pub fn skip_existing(self) -> Self {
        self.with(Existing::Skip)
    }

    /// Makes the file of the document `name`, whole or not at all. Fails as [`file`](Self::file) does.
    pub fn write(&self, name: &str, contents: &[u8]) -> io::Result<()> {
        let mut draft = self.draft(name)?;
        draft.write_all(contents)?;
        draft.keep()
    }

    /// A new file for the document `name`.
    ///
    /// Fails if the name is absolute, has a part that is empty, `.` or `..`, or leads through a link
    /// or a store's directory; and with [`ErrorKind::AlreadyExists`] if it is taken, and not to be [replaced](Self::replace).
    pub fn file(&self, name: &str) -> io::Result<BufWriter<File>> {
        let path = self.place(name)?;
        if self.existing == Existing::Replace {
            tolerate(ErrorKind::NotFound, fs::remove_file(&path))?;
        }
        File::create_new(path).map(BufWriter::new)
    }

    pub(super) fn with(self, existing: Existing) -> Self {
        Self { existing, ..self }
    }

    pub(super) fn draft(&self, name: &str) -> io::Result<Draft> {
        let path = self.place(name)?;
        let replaces = match (fs::symlink_metadata(&path), self.existing) {
            (Err(_), _) => false,
            (Ok(_), Existing::Replace) => true,
            (Ok(_), Existing::Skip) => return Ok(Draft { file: None, path, replaces: false }),
            (Ok(_), Existing::Refuse) => {
                let cause = format!("{} exists", path.display());
                return Err(io::Error::new(ErrorKind::AlreadyExists, cause));
            }
        };
        // Unlike a temporary file, it gets the permissions of any new file.
        let file = Builder::new()
            .prefix("fetch-")
            .suffix(".partial")
            .make_in(path.parent().unwrap_or(&self.path), |path| File::create_new(path))?;
        Ok(Draft { file: Some(BufWriter::new(file)), path, replaces })
    }

    /// The path of the document `name`, whose folders are created.
    fn place(&self, name: &str) -> io::Result<PathBuf> {
        let is_plain =
            |part: &str| Path::new(part).components().eq([Component::Normal(part.as_ref())]);
        if !name.split('/').all(is_plain) {
            return Err(io::Error::other("its name is not a path inside the folder"));
        }
        let (mut parts, mut path) = (name.split('/'), self.path.clone());
        let file = parts.next_back().unwrap_or_default();
        let is_no_store = |folder: &Path| match holds_store(folder) {
            true => Err(io::Error::other(format!("{} holds a store", folder.display()))),
            false => Ok(()),
        };
        for part in parts {
            is_no_store(&path)?;
            path.push(part);
            tolerate(ErrorKind::AlreadyExists, fs::create_dir(&path))?;
            if !fs::symlink_metadata(&path)?.is_dir() {
                return Err(io::Error::other(format!("{} is a file or a link", path.display())));
            }
        }
        is_no_store(&path).map(|()| path.join(file))
    }
}

impl Draft {
    pub fn keep(self) -> io::Result<()> {
        let Some(file) = self.file else { return Ok(()) };
        let file = file.into_inner()?;
        if self.replaces {
            // Or a power cut could leave neither the old file nor the new one.
            file.as_file().sync_all()?;
            file.persist(self.path)?;
        } else {
            file.persist_noclobber(self.path)?;
        }
        Ok(())
    }
}

impl Write for Draft {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file.as_mut().map_or(Ok(bytes.len()), |file| file.write(bytes))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.as_mut().map_or(Ok(()), Write::flush)
    }
}

fn tolerate(kind: ErrorKind, result: io::Result<()>) -> io::Result<()> {
    result.or_else(|error| if error.kind() == kind { Ok(()) } else { Err(error) })
}
