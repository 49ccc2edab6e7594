//! Word, Excel, PowerPoint and OpenDocument files, which are zip archives of XML.
//!
//! The XML is read as a stream and no grid is built, so a sheet costs only the cells that it stores.

mod ooxml;
mod open_document;
pub(crate) mod padding;
mod sheet;
mod xml;

use super::archive::Member;
use super::{Output, Result, STAMP, extension, read_inner};
use crate::{Reason, plain};

/// The bytes of a small scan. Most logos have fewer.
const LEAST_SCAN: u64 = 32 << 10;

pub(super) enum Kind {
    Ooxml,
    OpenDocument,
}

impl Kind {
    pub fn of(members: &[Member]) -> Option<Self> {
        let has = |name: &str| members.iter().any(|it| it.name == name);
        let has_main = members.iter().any(|it| ooxml::is_main(&it.name));
        if has("[Content_Types].xml") && has_main {
            Some(Self::Ooxml)
        } else {
            let has_content = has("content.xml") || has("encrypted-package");
            (has("mimetype") && has_content).then_some(Self::OpenDocument)
        }
    }

    pub fn read(self, members: &[Member], out: &mut Output) -> Result {
        let start = out.written();
        let (read_body, read_rest): (Reader, Reader) = match self {
            Self::Ooxml => (ooxml::read_body, ooxml::read_rest),
            Self::OpenDocument => (open_document::read_body, open_document::read_rest),
        };
        read_body(members, out)?;
        let is_picture =
            |it: &Member| it.name.contains("/media/") || it.name.starts_with("Pictures/");
        let letters = out.letters_after(start);
        let may_be_scan = |it: &Member| letters == 0 || letters < STAMP && it.size() >= LEAST_SCAN;
        if members.iter().any(|it| is_picture(it) && may_be_scan(it)) {
            out.gap(Reason::NoText);
        }
        read_rest(members, out)
    }
}

type Reader = fn(&[Member], &mut Output) -> Result;

/// Hands `member` to `read` as text. What goes wrong is reported for the whole document.
fn with_xml(
    member: &Member,
    out: &mut Output,
    read: impl FnOnce(&str, &mut Output) -> Result,
) -> Result {
    out.part("", |out| read(&plain::decode(&member.unpack(out)?), out))
}

/// Reads a file that is embedded in a document.
fn embedded(member: &Member, out: &mut Output) -> Result {
    out.part(&member.name, |out| read_inner(&member.name, &member.unpack(out)?, out))
}

fn is_xml(member: &Member) -> bool {
    matches!(&*extension(&member.name), "xml" | "rels")
}
