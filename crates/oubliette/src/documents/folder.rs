//! Files for fetched documents, whose names cannot be trusted to stay inside a folder.

use std::fs::{self, File};
use std::io::{self, BufWriter, ErrorKind};
use std::path::{Component, Path, PathBuf};

use crate::Result;
use crate::error::file_failure;

/// A folder for fetched documents, outside which nothing is written.
#[derive(Clone, Debug)]
pub struct DocumentFolder(PathBuf);

impl DocumentFolder {
    /// The folder at `path`, which is created if need be. Fails if that cannot be done.
    pub fn create(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        fs::create_dir_all(path).map_err(|error| file_failure(path, error))?;
        Ok(Self(path.into()))
    }

    /// A new file for the document `name`, in place of any file or link that stood there.
    ///
    /// Fails if the name is absolute, has a part that is empty, `.` or `..`, or leads through a link.
    pub fn file(&self, name: &str) -> io::Result<BufWriter<File>> {
        let is_plain =
            |part: &str| Path::new(part).components().eq([Component::Normal(part.as_ref())]);
        if !name.split('/').all(is_plain) {
            return Err(io::Error::other("its name is not a path inside the folder"));
        }
        let (mut parts, mut path) = (name.split('/'), self.0.clone());
        let file = parts.next_back().unwrap_or_default();
        for part in parts {
            path.push(part);
            tolerate(ErrorKind::AlreadyExists, fs::create_dir(&path))?;
            if !fs::symlink_metadata(&path)?.is_dir() {
                return Err(io::Error::other(format!("{} is a file or a link", path.display())));
            }
        }
        path.push(file);
        tolerate(ErrorKind::NotFound, fs::remove_file(&path))?;
        File::create_new(path).map(BufWriter::new)
    }
}

fn tolerate(kind: ErrorKind, result: io::Result<()>) -> io::Result<()> {
    result.or_else(|error| if error.kind() == kind { Ok(()) } else { Err(error) })
}
