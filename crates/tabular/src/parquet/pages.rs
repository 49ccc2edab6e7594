//! The pages of a column, unpacked within a bound.
//!
//! The `parquet` crate would unpack a page to any size, and needs a C compiler for zstd. So it is
//! told that no page is compressed, and each codec's own crate is called here.

use std::io::{self, Read};
use std::sync::Arc;

use bytes::Bytes;
use flate2::read::MultiGzDecoder;
use oubliette_protocol::Result;
use parquet::basic::Compression;
use parquet::column::page::{Page, PageMetadata, PageReader};
use parquet::column::reader::{ColumnReader, get_column_reader};
use parquet::errors::{ParquetError, Result as Parsed};
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::reader::{ChunkReader, Length};
use parquet::file::serialized_reader::SerializedPageReader;
use ruzstd::decoding::StreamingDecoder;

use crate::reader::Reader;
use crate::{MOST_HELD, damaged, refused, too_large};

/// The bytes of memory that a value of a dictionary takes, beside its text.
const ENTRY: u64 = 32;

pub(super) fn open(file: &Reader, column: &ColumnChunkMetaData) -> Result<ColumnReader> {
    let unpack: Option<Unpack> = match column.compression() {
        Compression::UNCOMPRESSED => None,
        Compression::SNAPPY => Some(|packed| {
            check_size(snap::raw::decompress_len(packed)? as u64)?;
            Ok(snap::raw::Decoder::new().decompress_vec(packed)?)
        }),
        Compression::GZIP(_) => Some(|packed| read_all(MultiGzDecoder::new(packed))),
        Compression::ZSTD(_) => {
            Some(|packed| read_all(StreamingDecoder::new(packed).map_err(io::Error::other)?))
        }
        _ => {
            let message = format!("the file is compressed with {:?}", column.compression_codec());
            return Err(refused(message, "write it with Snappy, gzip or zstd"));
        }
    };
    let plain = column.clone().into_builder().set_compression(Compression::UNCOMPRESSED).build();
    let packed =
        plain.and_then(|it| SerializedPageReader::new(Arc::new(file.clone()), &it, 0, None));
    let pages = Pages { packed: packed.map_err(damaged)?, unpack };
    Ok(get_column_reader(column.column_descr_ptr(), Box::new(pages)))
}

type Unpack = fn(&[u8]) -> Parsed<Vec<u8>>;

fn read_all(from: impl Read) -> Parsed<Vec<u8>> {
    let mut bytes = Vec::new();
    check_size(from.take(MOST_HELD + 1).read_to_end(&mut bytes)? as u64).map(|()| bytes)
}

fn check_size(bytes: u64) -> Parsed<()> {
    let failure = || ParquetError::External(too_large("a page is", "write smaller pages").into());
    if bytes > MOST_HELD { Err(failure()) } else { Ok(()) }
}

struct Pages {
    packed: SerializedPageReader<Reader>,
    unpack: Option<Unpack>,
}

impl PageReader for Pages {
    fn get_next_page(&mut self) -> Parsed<Option<Page>> {
        let Some(mut page) = self.packed.get_next_page()? else { return Ok(None) };
        let (buf, plain) = match &mut page {
            Page::DictionaryPage { buf, num_values, .. } => {
                check_size(u64::from(*num_values) * ENTRY)?;
                (buf, 0)
            }
            Page::DataPage { buf, .. } => (buf, 0),
            Page::DataPageV2 { is_compressed: false, .. } => return Ok(Some(page)),
            Page::DataPageV2 { buf, def_levels_byte_len, rep_levels_byte_len, .. } => {
                (buf, *def_levels_byte_len as usize + *rep_levels_byte_len as usize)
            }
        };
        if let Some(unpack) = self.unpack.filter(|_| buf.len() > plain) {
            let mut bytes = unpack(&buf[plain..])?;
            bytes.splice(..0, buf[..plain].iter().copied());
            *buf = bytes.into();
        }
        Ok(Some(page))
    }

    fn peek_next_page(&mut self) -> Parsed<Option<PageMetadata>> {
        self.packed.peek_next_page()
    }

    fn skip_next_page(&mut self) -> Parsed<()> {
        self.packed.skip_next_page()
    }
}

impl Iterator for Pages {
    type Item = Parsed<Page>;

    fn next(&mut self) -> Option<Self::Item> {
        self.get_next_page().transpose()
    }
}

impl Length for Reader {
    fn len(&self) -> u64 {
        self.source.size()
    }
}

impl ChunkReader for Reader {
    type T = Self;

    fn get_read(&self, start: u64) -> Parsed<Self> {
        let mut reader = self.clone();
        reader.at = start;
        Ok(reader)
    }

    fn get_bytes(&self, start: u64, length: usize) -> Parsed<Bytes> {
        check_size(length as u64)?;
        let mut bytes = vec![0; length];
        self.get_read(start)?.read_exact(&mut bytes)?;
        Ok(bytes.into())
    }
}
