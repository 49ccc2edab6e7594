//! Zip, gzip and tar.

use std::io::Cursor;

use flate2::bufread::{DeflateDecoder, MultiGzDecoder};
use rawzip::{CompressionMethod, ZipArchive, ZipFileHeaderRecord, ZipSliceArchive};

use super::{Output, Result, office, read_inner};
use crate::{Reason, plain};

pub(super) struct Zip<'a>(ZipSliceArchive<&'a [u8]>);

pub(super) struct Member<'a> {
    pub name: String,
    zip: &'a Zip<'a>,
    record: ZipFileHeaderRecord<'a>,
}

impl Zip<'_> {
    /// The files, up to the first that is listed wrongly.
    fn members(&self, out: &mut Output) -> Result<Vec<Member<'_>>> {
        let mut members = Vec::new();
        for record in self.0.entries() {
            let Ok(record) = record else {
                out.gap(Reason::Damaged);
                break;
            };
            let name = plain::decode(record.file_path().as_bytes()).into_owned();
            if !record.is_dir() && !is_finder_data(&name) {
                out.spend(size_of::<Member>() + name.len())?;
                members.push(Member { name, zip: self, record });
            }
        }
        Ok(members)
    }
}

impl Member<'_> {
    /// The bytes that it says it unpacks to.
    pub fn size(&self) -> u64 {
        self.record.uncompressed_size_hint()
    }

    pub fn unpack(&self, out: &mut Output) -> Result<Vec<u8>> {
        if self.record.flags().is_encrypted() {
            return Err(Reason::Encrypted);
        }
        let entry = self.zip.0.get_entry(self.record.wayfinder()).map_err(|_| Reason::Damaged)?;
        match self.record.compression_method() {
            CompressionMethod::STORE => out.unpack(entry.verifying_reader(entry.data())),
            CompressionMethod::DEFLATE => {
                let bytes =
                    out.unpack(entry.verifying_reader(DeflateDecoder::new(entry.data())))?;
                // Many members may share one long stream that unpacks to nothing.
                out.spend(entry.data().len().saturating_sub(bytes.len()))?;
                Ok(bytes)
            }
            _ => Err(Reason::Unsupported),
        }
    }
}

/// Whether macOS made this member, to hold the attributes of another.
fn is_finder_data(name: &str) -> bool {
    name.starts_with("__MACOSX/") && name.contains("/._")
}

pub(super) fn read_zip(bytes: &[u8], out: &mut Output) -> Result {
    let zip = Zip(ZipArchive::from_slice(bytes).map_err(|_| Reason::Damaged)?);
    let members = zip.members(out)?;
    if let Some(kind) = office::Kind::of(&members) {
        return kind.read(&members, out);
    }
    members.iter().try_for_each(|member| out.file(&member.name, |out| member.unpack(out)))
}

pub(super) fn read_gzip(name: &str, bytes: &[u8], out: &mut Output) -> Result {
    let bytes = out.unpack(MultiGzDecoder::new(bytes))?;
    let name = name.rsplit_once('.').map_or(name, |it| it.0);
    out.part("", |out| read_inner(name, &bytes, out))
}

pub(super) fn read_tar(bytes: &[u8], out: &mut Output) -> Result {
    let mut tar = tar::Archive::new(Cursor::new(bytes));
    for entry in tar.entries_with_seek().map_err(|_| Reason::Damaged)? {
        let entry = entry.map_err(|_| Reason::Damaged)?;
        let name = entry.path_bytes();
        let name = plain::decode(&name);
        let kind = entry.header().entry_type();
        if kind.is_gnu_sparse() {
            out.part(&name, |_| Err(Reason::Unsupported))?;
        } else if kind.is_file() {
            let rest = bytes.get(entry.raw_file_position() as usize..).unwrap_or_default();
            out.file(&name, |out| {
                Ok(rest.get(..entry.size() as usize).unwrap_or_else(|| {
                    out.gap(Reason::Damaged);
                    rest
                }))
            })?;
        }
    }
    Ok(())
}
