//! Tells a file's format, and hands it to the reader of that.

mod archive;
pub(crate) mod guard;
mod html;
mod mail;
mod markup;
pub(crate) mod office;
mod output;
mod pdf;

use memchr::memmem;

use self::output::Output;
use crate::{Gap, Reason, plain};

type Result<T = ()> = std::result::Result<T, Reason>;

/// More letters than a stamp or a caption on a scan has.
const STAMP: usize = 256;

#[derive(Clone, Copy)]
enum Format {
    Pdf,
    Zip,
    Gzip,
    Tar,
    Html,
    Mail,
    Mbox,
    /// The container of older Office files, and of newer ones that have a password.
    Compound,
    /// Not what its name says.
    Misnamed,
}

/// The text and the gaps of a file, unless it has no format.
pub(crate) fn read(name: &str, bytes: &[u8]) -> Option<(String, Vec<Gap>)> {
    let format = Format::of(name, bytes)?;
    let mut out = Output::for_size(bytes.len());
    out.within("", |out| format.read(name, bytes, out));
    Some(out.finish())
}

/// Reads a file that was found inside another.
fn read_inner(name: &str, bytes: &[u8], out: &mut Output) -> Result {
    match Format::of(name, bytes) {
        Some(format) => format.read(name, bytes, out),
        None => read_plain(bytes, out),
    }
}

fn read_plain(bytes: &[u8], out: &mut Output) -> Result {
    let (text, reason) = plain::read(bytes);
    out.line(&text)?;
    reason.map_or(Ok(()), Err)
}

fn extension(name: &str) -> String {
    name.rsplit_once('.').map_or("", |it| it.1).to_ascii_lowercase()
}

impl Format {
    fn of(name: &str, bytes: &[u8]) -> Option<Self> {
        let head = &bytes[..bytes.len().min(1024)];
        Some(match (bytes, &*extension(name)) {
            ([b'P', b'K', 3, 4, ..] | [b'P', b'K', 5, 6, ..], _) => Self::Zip,
            ([0x1f, 0x8b, ..], _) => Self::Gzip,
            ([0xd0, 0xcf, 0x11, 0xe0, ..], _) => Self::Compound,
            _ if head.get(257..262) == Some(b"ustar") && head.contains(&0) => Self::Tar,
            ([b'%', b'P', b'D', b'F', b'-', ..], _) => Self::Pdf,
            (_, "pdf") if memmem::find(head, b"%PDF-").is_some() => Self::Pdf,
            _ if mail::is_mbox(bytes) => Self::Mbox,
            (_, "eml" | "mht" | "mhtml") if mail::starts_with_header(bytes) => Self::Mail,
            _ if mail::is_mail(bytes) => Self::Mail,
            (_, "html" | "htm" | "xhtml") => Self::Html,
            _ if html::is_html(head) => Self::Html,
            (_, "pdf" | "docx" | "xlsx" | "pptx" | "odt" | "ods" | "odp" | "zip" | "gz") => {
                Self::Misnamed
            }
            _ => return None,
        })
    }

    fn read(self, name: &str, bytes: &[u8], out: &mut Output) -> Result {
        match self {
            Self::Pdf => pdf::read(bytes, out),
            Self::Zip => archive::read_zip(bytes, out),
            Self::Gzip => archive::read_gzip(name, bytes, out),
            Self::Tar => archive::read_tar(bytes, out),
            Self::Html => match plain::read(bytes) {
                (text, None) => html::read(&text, out),
                (_, Some(_)) => read_plain(bytes, out),
            },
            Self::Mail => mail::read(bytes, out),
            Self::Mbox => mail::read_mbox(bytes, out),
            Self::Compound => {
                let mark = Vec::from_iter("EncryptedPackage".bytes().flat_map(|it| [it, 0]));
                Err(memmem::find(bytes, &mark).map_or(Reason::Unsupported, |_| Reason::Encrypted))
            }
            Self::Misnamed => out.line(&plain::read(bytes).0).and(Err(Reason::Damaged)),
        }
    }
}
