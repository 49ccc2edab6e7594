//! Gzip, Excel and Parquet files. Internal to Oubliette: depend on `oubliette` instead.
//!
//! [`unpack`] rewrites such a file as delimited text in an encrypted temporary file, with all its text
//! in quotes. The import then finds its header, matches its columns and reports its faults as usual.
//!
//! # Leakage
//! This crate runs at the user, and branches freely. Whoever sees the temporary folder learns about
//! how long the file is when unpacked, and each column of a large Parquet file.

mod lines;
mod parquet;
mod reader;
mod workbook;

use std::fmt::Display;
use std::sync::Arc;

use flate2::read::MultiGzDecoder;
use oubliette_import::{Format, Source};
use oubliette_protocol::{Failure, Result, SqlState};

pub use crate::parquet::ParquetWriter;
use crate::reader::Reader;

/// The most bytes of a file that are in memory at once: a page of Parquet, or a workbook's strings.
const MOST_HELD: u64 = 256 << 20;

/// A file that is ready to be surveyed.
pub struct Unpacked {
    /// Its text.
    pub source: Source,
    /// How to read that.
    pub format: Format,
    /// What the file is, in words, unless it is text.
    pub summary: Option<String>,
}

/// Unpacks `source` if it is compressed with gzip, a workbook or Parquet. Fails if it is damaged or
/// past a limit, or if `format` does not suit it.
pub fn unpack(mut source: Source, format: &Format) -> Result<Unpacked> {
    let name = source.name.clone();
    if source.block(0)?.starts_with(b"\x1F\x8B") {
        source = Source::spool(&name, &mut MultiGzDecoder::new(Reader::new(source.into())))?;
    }
    let start = source.block(0)?;
    let read = match start[..] {
        [b'P', b'K', 3, 4, ..] => workbook::read,
        _ if format.sheet.is_some() => {
            let failure = Failure::new(SqlState::INVALID_PARAMETER, "it is not an xlsx workbook");
            return Err(failure.with_help("leave out --sheet").at(name));
        }
        // A header such as `PAR1,PAR2` has no control character there.
        [b'P', b'A', b'R', b'1', 0x15 | 0x19, ..] => parquet::read,
        _ => return Ok(Unpacked { source, format: format.clone(), summary: None }),
    };
    oubliette_text::catch_quietly(|| read(Reader::new(Arc::new(source)), format))
        .unwrap_or_else(|_| Err(damaged("its reader failed")))
        .map_err(|failure| failure.at(name))
}

fn damaged(cause: impl Display) -> Failure {
    refused(
        format!("the file is damaged or cut short: {:.200}", cause.to_string()),
        "get it again, or save it as CSV",
    )
}

fn too_large(what: &str, help: &str) -> Failure {
    let message = format!("{what} over the limit of {} MiB", MOST_HELD >> 20);
    Failure::new(SqlState::LIMIT_EXCEEDED, message).with_help(help)
}

fn refused(message: impl Into<String>, help: impl Into<String>) -> Failure {
    Failure::new(SqlState::BAD_FILE_FORMAT, message).with_help(help)
}
