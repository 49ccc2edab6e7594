//! From bytes to characters.

use std::borrow::Cow;

use oubliette_import::encodings_of;

use crate::Reason;

/// The text of a file that has no format, and the reason if that may not be all of it.
pub(crate) fn read(bytes: &[u8]) -> (Cow<'_, str>, Option<Reason>) {
    // UTF-32 has a mark that starts like that of UTF-16.
    if bytes.starts_with(b"\xff\xfe\0\0") || bytes.starts_with(b"\0\0\xfe\xff") {
        return ("".into(), Some(Reason::Unsupported));
    }
    let has_zero = bytes.contains(&0);
    let is_utf8 = str::from_utf8(bytes).err().is_none_or(|error| error.error_len().is_none());
    if has_zero && !is_utf8 && encoding_rs::Encoding::for_bom(bytes).is_none() {
        return ("".into(), Some(Reason::Binary));
    }
    let text = readings(bytes);
    let reason = if text.starts_with("{\\rtf") || text.starts_with("%PDF-") {
        Some(Reason::Unsupported)
    } else {
        // Such as UTF-16 without its mark, whose words fall apart.
        (has_zero && text.matches('\0').count() > text.len() / 4).then_some(Reason::Binary)
    };
    (text, reason)
}

/// `bytes` as text. If their encoding is in doubt, the other reading follows, so that a search finds
/// the words of the right one.
pub(crate) fn readings(bytes: &[u8]) -> Cow<'_, str> {
    let [one, other] = encodings_of(bytes.iter().copied());
    let text = one.decode(bytes).0;
    match (other != one).then(|| other.decode(bytes).0) {
        Some(second) if second != text => format!("{text}\n{second}").into(),
        _ => text,
    }
}

/// The first reading alone, for a name or for markup that is parsed.
#[cfg(feature = "formats")]
pub(crate) fn decode(bytes: &[u8]) -> Cow<'_, str> {
    encodings_of(bytes.iter().copied())[0].decode(bytes).0
}
