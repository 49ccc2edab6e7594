//! The text of files, and the words that they are found by. All of this runs on the client.
//!
//! [`extract`] turns a file into text, and [`words`] turns text into words. Documents, names,
//! queries and snippets all go through [`words`], so they agree on what a word is.
//!
//! ```
//! use oubliette_text::{extract, words};
//!
//! let file = extract("note.txt", b"Jos\xe9 visited the CAF\xc9");
//! assert!(file.gaps().is_empty());
//! let found: Vec<String> = words(file.text()).map(|word| word.text().into()).collect();
//! assert_eq!(found, ["jose", "visited", "the", "cafe"]);
//! ```
//!
//! The feature `formats` adds the readers of everything but plain text.

mod extract;
mod fold;
#[cfg(feature = "formats")]
mod formats;
mod gap;
mod plain;
mod words;

use std::borrow::Cow;

use unicode_normalization::{UnicodeNormalization, is_nfc};

pub use extract::{Extracted, extract};
#[cfg(feature = "formats")]
pub use formats::guard::catch_quietly;
#[cfg(feature = "formats")]
pub use formats::office::padding::Padding;
pub use gap::{Gap, Reason};
pub use words::{Word, Words, words};

/// `name` in Unicode's composed form (NFC), so that `é` is one name however a file system spells
/// it. Case, accents and compatibility forms still tell names apart.
pub fn normal_name(name: &str) -> Cow<'_, str> {
    if is_nfc(name) { name.into() } else { Cow::Owned(name.nfc().collect()) }
}
