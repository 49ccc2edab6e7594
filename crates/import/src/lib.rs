//! CSV files to typed rows. Internal to Oubliette: depend on `oubliette` instead.
//!
//! A [`Source`] is read in streaming passes, each in bounded memory: [`Source::infer`] finds the
//! columns of a new table, and [`Source::rows`] encodes the rows for a table, new or old.
//!
//! # Leakage
//! This crate runs at the user, and branches freely on the file. The host later learns the row
//! count and the types, so inferred widths are rounded up.

mod chunks;
mod header;
mod infer;
mod records;

use std::fmt::Display;
use std::fs::File;
use std::path::{Path, PathBuf};

use oubliette_protocol::limits::MAX_NAME_LENGTH;
use oubliette_protocol::{Column, Failure, Result, SqlState};

pub use chunks::{Chunk, Chunks};
use records::Records;

/// A file of comma-separated UTF-8, whose first row names its columns.
#[derive(Debug)]
pub struct Source {
    path: PathBuf,
    size: u64,
}

/// What a whole file holds.
#[derive(Debug)]
#[non_exhaustive]
pub struct Inferred {
    /// Columns that hold every value in the file.
    pub columns: Vec<Column>,
    /// The count of rows, without the header.
    pub rows: u64,
}

impl Source {
    /// Opens the file. Fails if it cannot be read twice, or its header is malformed.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let metadata = path.metadata().map_err(|error| unreadable(path, error))?;
        if !metadata.is_file() {
            return Err(unreadable(path, "it is not a regular file"));
        }
        let source = Self { path: path.to_owned(), size: metadata.len() };
        source.records()?;
        Ok(source)
    }

    /// The bytes in the file, which is where progress ends.
    pub fn size(&self) -> u64 {
        self.size
    }

    /// Reads the whole file to find its columns, and tells `progress` the bytes read so far.
    ///
    /// Fails, with a line and column, if the file is malformed or a value is over the limits.
    pub fn infer(&self, progress: &mut dyn FnMut(u64)) -> Result<Inferred> {
        infer::infer(self.records()?, progress)
    }

    /// Starts to read the file as rows of `columns`, which it matches by name. A column that the
    /// file lacks takes its default.
    ///
    /// Fails if the file has a column that `columns` lacks. A chunk fails, with a line and column,
    /// if the file is malformed or a value does not fit.
    pub fn rows(&self, columns: &[Column]) -> Result<Chunks> {
        Chunks::new(self.records()?, columns)
    }

    fn records(&self) -> Result<Records> {
        let file = File::open(&self.path).map_err(|error| unreadable(&self.path, error))?;
        let mut records = Records::new(Box::new(file), &self.path)?;
        header::read(&mut records)?;
        Ok(records)
    }
}

/// The name of the table for a file: its stem in lower case, with `_` for all but letters and
/// digits. Fails if that is empty or too long.
pub fn table_name(path: &Path) -> Result<String> {
    let stem = path.file_stem().unwrap_or_default().to_string_lossy().to_lowercase();
    let name = stem.replace(|character: char| !character.is_alphanumeric(), "_");
    if (1..=MAX_NAME_LENGTH).contains(&name.len()) {
        return Ok(name);
    }
    let message = format!("a table's name must be 1 to {MAX_NAME_LENGTH} bytes long");
    Err(Failure::new(SqlState::INVALID_NAME, message)
        .at(path.display())
        .with_help("name the table with --table"))
}

fn unreadable(path: &Path, cause: impl Display) -> Failure {
    Failure::new(SqlState::IO_ERROR, format!("cannot read {}: {cause}", path.display()))
}

fn malformed(message: impl Into<String>) -> Failure {
    Failure::new(SqlState::BAD_FILE_FORMAT, message)
}
