//! Files to typed rows, and rows to CSV. Internal to Oubliette: depend on `oubliette` instead.
//!
//! A [`Source`] is read twice, each time in bounded memory. [`Source::survey`] finds how the file
//! is written and what each column holds, and [`Source::encode`] encodes the rows by that [`Plan`].
//! A [`Writer`] writes CSV that reads back as it was.
//!
//! # Leakage
//! This crate runs at the user, and branches freely on the file. The host later learns the row
//! count and the types, so inferred widths are rounded up.

mod chunks;
mod delimited;
mod encoding;
mod fields;
mod format;
mod json;
mod layout;
mod names;
mod notes;
mod plan;
mod records;
mod spelling;
mod survey;
mod tally;
mod totals;
mod window;
mod writer;

use std::fmt::Display;
use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::Path;

use encoding_rs::Encoding;
use oubliette_protocol::limits::MAX_NAME_LENGTH;
use oubliette_protocol::message::Cells;
use oubliette_protocol::{Column, Failure, Result, SqlState, Type, quote};
use oubliette_spool::{Spool, read_up_to};

pub use encoding::encodings_of;
pub use format::{DateOrder, DecimalMark, Format};
pub use plan::Plan;
pub use writer::{Writer, is_formula};

/// The bytes read at a time. A stream's temporary file shows its length only to the block.
pub const BLOCK: usize = 256 << 10;
/// More bytes than a row takes in any encoding.
const ENDLESS: usize = 4 * window::MAX_RECORD;
/// How other files start.
const NOT_TEXT: [(&[u8], &str); 10] = [
    (b"PK\x03\x04", "an xlsx or ods workbook, or a zip archive"),
    (b"\xD0\xCF\x11\xE0", "an xls workbook, or one with a password"),
    (b"PAR1\x15", "in the Parquet format"),
    (b"ARROW1\0", "in the Arrow format"),
    (b"SQLite format 3\0", "an SQLite database"),
    (b"%PDF-", "a PDF document"),
    (b"\x1F\x8B", "compressed with gzip"),
    (b"BZh91AY", "compressed with bzip2"),
    (b"\x28\xB5\x2F\xFD", "compressed with zstd"),
    (b"\xFD7z", "compressed with xz"),
];

/// Delimited text or JSON objects, in a form that can be read more than once.
pub struct Source {
    /// What messages call it.
    pub name: String,
    /// Whether it was made of typed cells, so that quotes mean text, and any types of its columns.
    pub types: Option<Vec<Type>>,
    bytes: Bytes,
    size: u64,
}

enum Bytes {
    File(File),
    Spool(Spool),
}

impl Source {
    /// Opens a file. A pipe or a device is read to its end, as by [`Source::spool`].
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let name = path.as_ref().display().to_string();
        let mut file = File::open(path).map_err(|error| unreadable(&name, error))?;
        match file.metadata().map_err(|error| unreadable(&name, error))? {
            metadata if metadata.is_file() => {
                Ok(Self { name, types: None, bytes: Bytes::File(file), size: metadata.len() })
            }
            _ => Self::spool(&name, &mut file),
        }
    }

    /// Reads `stream` to its end, and keeps it encrypted under a key that only this value has.
    ///
    /// Fails if the stream does, a row of it never ends, or the temporary folder has no room.
    pub fn spool(name: &str, stream: &mut dyn Read) -> Result<Self> {
        let (mut spool, mut size, mut unended) = (Spool::holding(BLOCK), 0, 0);
        loop {
            let mut block = Cells::default();
            read_up_to(stream, BLOCK, &mut block).map_err(|error| unreadable(name, error))?;
            let read = block.len();
            // A stream that is no table must not fill the disk before it is refused.
            let has_end = memchr::memchr3(b'\n', b'\r', b'}', &block).is_some();
            unended = if has_end { 0 } else { unended + read };
            if unended >= ENDLESS {
                return Err(window::overlong(malformed("a row does not end")).at(name));
            }
            size += read as u64;
            spool.push(block).map_err(|failure| failure.at(name))?;
            if read < BLOCK {
                return Ok(Self {
                    name: name.into(),
                    types: None,
                    size,
                    bytes: Bytes::Spool(spool),
                });
            }
        }
    }

    /// The bytes in the file, which is where progress ends.
    pub fn size(&self) -> u64 {
        self.size
    }

    /// Reads the whole file, and works out how to make it rows of `table`, or of a new table.
    /// Tells `progress` the bytes read so far.
    ///
    /// Fails, with a line and column, if the file is malformed or ambiguous, a value is over the
    /// limits, or the file has a column that `table` lacks.
    pub fn survey(
        &self,
        format: &Format,
        table: Option<&[Column]>,
        progress: &mut dyn FnMut(u64),
    ) -> Result<Plan> {
        format.check()?;
        self.fit(Plan::new(survey::Survey::take(self, format, progress)?, table)?)
    }

    /// The encodings that the file could be in. Fails for well-known files that are no text.
    fn encodings(&self, format: &Format) -> Result<[&'static Encoding; 2]> {
        let start = self.block(0)?;
        if let Some((_, what)) = NOT_TEXT.iter().find(|(mark, _)| start.starts_with(mark)) {
            let help = "unpack it into a pipe and give - as the file, or save the table as CSV";
            return Err(malformed(format!("the file is {what}")).with_help(help).at(&self.name));
        }
        // A block that cannot be read fails again when its rows are.
        let blocks = (0..=self.size / BLOCK as u64).map_while(|at| self.block(at).ok());
        let bytes =
            blocks.filter(|it| !it.is_ascii()).flat_map(|it| (0..it.len()).map(move |at| it[at]));
        Ok(format.named_encoding().map_or_else(|| encodings_of(bytes), |named| [named; 2]))
    }

    /// The block at this position. The last is not full.
    pub fn block(&self, at: u64) -> Result<Cells> {
        let (mut file, mut block) = match &self.bytes {
            Bytes::File(file) => (file, Cells::default()),
            Bytes::Spool(all) => return all.get(at as usize).map(Option::unwrap_or_default),
        };
        let start = file.seek(SeekFrom::Start(at * BLOCK as u64));
        block.with_room(BLOCK.min(self.size as usize) + 1);
        let read = start.and_then(|_| read_up_to(&mut file, BLOCK, &mut block));
        read.map(|()| block).map_err(|error| unreadable(&self.name, error))
    }
}

/// The name of the table for a file: its stem in lower case, with `_` for all but letters and
/// digits. Fails if that is empty or too long.
pub fn table_name(path: &Path) -> Result<String> {
    let file = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    let stem = Path::new(file.trim_end_matches(".gz"))
        .file_stem()
        .unwrap_or_default()
        .display()
        .to_string();
    let name = stem.replace(|character: char| !character.is_alphanumeric(), "_");
    if (1..=MAX_NAME_LENGTH).contains(&name.len()) {
        return Ok(name);
    }
    let message = format!("a table's name must be 1 to {MAX_NAME_LENGTH} bytes long");
    Err(Failure::new(SqlState::INVALID_NAME, message)
        .at(path.display())
        .with_help("name the table with --table"))
}

fn unreadable(name: &str, cause: impl Display) -> Failure {
    Failure::new(SqlState::IO_ERROR, format!("cannot read {name}: {cause}"))
}

/// Refuses a value that could be either of two `readings`. The `help` names the flag for each.
fn ambiguous(text: &str, readings: &str, help: &str) -> Failure {
    malformed(format!("{} is ambiguous: it could be {readings}", quote(text))).with_help(help)
}

fn malformed(message: impl Into<String>) -> Failure {
    Failure::new(SqlState::BAD_FILE_FORMAT, message)
}
