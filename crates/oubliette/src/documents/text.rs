//! From bytes to keywords.
//!
//! Text is split before it is normalised, so that `™` does not become letters of the word before.

use std::collections::HashMap;

use caseless::Caseless;
use encoding_rs::{CoderResult, Decoder, Encoding, UTF_8, WINDOWS_1252};
use oubliette_protocol::documents::KEYWORD_HASH;
use sha2::{Digest, Sha256};
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;
use zeroize::{Zeroize, Zeroizing};

pub(super) type Hash = [u8; KEYWORD_HASH];

/// The keyword that every document has, and that no text can spell.
pub(super) const EVERY_DOCUMENT: &str = "";

pub(super) fn hash(keyword: &str) -> Hash {
    let digest = Sha256::digest(keyword);
    std::array::from_fn(|i| digest[i])
}

/// Finds the runs of letters and digits, each with its accents, in text that comes in pieces.
#[derive(Default)]
pub(super) struct Splitter {
    run: Zeroizing<String>,
}

impl Splitter {
    pub fn split(&mut self, text: &str, each: &mut impl FnMut(&str)) {
        for c in text.chars() {
            if c.is_alphanumeric()
                || (!c.is_ascii() && !self.run.is_empty() && is_combining_mark(c))
            {
                self.run.push(c.to_ascii_lowercase());
            } else if !self.run.is_empty() {
                self.end(each);
            }
        }
    }

    /// Gives the run so far, in the form of Unicode's compatibility caseless match.
    pub fn end(&mut self, each: &mut impl FnMut(&str)) {
        if !self.run.is_ascii() {
            let folded = self.run.nfd().default_case_fold().nfkd().default_case_fold().nfkd();
            each(&Zeroizing::new(folded.collect::<String>()));
        } else if !self.run.is_empty() {
            each(&self.run);
        }
        self.run.clear();
    }
}

/// The distinct keywords of many documents.
#[derive(Default)]
pub(super) struct Vocabulary {
    /// Each keyword's place among the hashes, and the last document that had it.
    known: HashMap<Box<str>, (u32, u64)>,
    hashes: Vec<Hash>,
    document: u64,
}

impl Vocabulary {
    pub fn into_hashes(mut self) -> Zeroizing<Vec<Hash>> {
        std::mem::take(&mut self.hashes).into()
    }

    /// The place of `keyword`, unless the present document has had it.
    fn meet(&mut self, keyword: &str) -> Option<u32> {
        if let Some((place, last)) = self.known.get_mut(keyword) {
            return (std::mem::replace(last, self.document) != self.document).then_some(*place);
        }
        let place = self.hashes.len() as u32;
        self.hashes.push(hash(keyword));
        self.known.insert(keyword.into(), (place, self.document));
        Some(place)
    }
}

impl Drop for Vocabulary {
    fn drop(&mut self) {
        self.known.drain().for_each(|(mut keyword, _)| keyword.zeroize());
    }
}

/// Gathers the keywords of one document, a window of bytes at a time.
pub(super) struct Scanner<'a> {
    vocabulary: &'a mut Vocabulary,
    reading: Reading,
    splitter: Splitter,
    keywords: Vec<u32>,
}

enum Reading {
    Start,
    /// UTF-8 so far. These bytes began a character at the end of the last window.
    Utf8(Vec<u8>),
    Other(Box<Decoder>),
    Binary,
}

impl<'a> Scanner<'a> {
    pub fn new(vocabulary: &'a mut Vocabulary) -> Self {
        vocabulary.document += 1;
        let keywords = vocabulary.meet(EVERY_DOCUMENT).into_iter().collect();
        Self { vocabulary, reading: Reading::Start, splitter: Splitter::default(), keywords }
    }

    pub fn scan(&mut self, window: &[u8], last: bool) {
        self.reading = match std::mem::replace(&mut self.reading, Reading::Binary) {
            Reading::Start => match Encoding::for_bom(window) {
                // UTF-32 has a mark that starts like that of UTF-16.
                Some(_) if window.starts_with(b"\xff\xfe\0\0") => Reading::Binary,
                Some((encoding, _)) => {
                    self.decode(encoding.new_decoder_with_bom_removal(), window, last)
                }
                None => self.scan_utf8(window, last),
            },
            Reading::Utf8(begun) if begun.is_empty() => self.scan_utf8(window, last),
            Reading::Utf8(begun) => {
                self.scan_utf8(&Zeroizing::new([&begun, window].concat()), last)
            }
            Reading::Other(decoder) => self.decode(*decoder, window, last),
            Reading::Binary => Reading::Binary,
        };
    }

    /// The places in the vocabulary of the document's distinct keywords.
    pub fn finish(mut self) -> Vec<u32> {
        self.splitter.end(&mut |keyword| self.keywords.extend(self.vocabulary.meet(keyword)));
        self.keywords.shrink_to_fit();
        self.keywords
    }

    fn scan_utf8(&mut self, window: &[u8], last: bool) -> Reading {
        let valid = match str::from_utf8(window) {
            Ok(text) => text.len(),
            Err(cut) if cut.error_len().is_none() && !last => cut.valid_up_to(),
            Err(_) if window.contains(&0) => return Reading::Binary,
            Err(_) => {
                let decoder = likelier(window).new_decoder_without_bom_handling();
                return self.decode(decoder, window, last);
            }
        };
        self.split(str::from_utf8(&window[..valid]).unwrap_or_default());
        Reading::Utf8(window[valid..].into())
    }

    fn decode(&mut self, mut decoder: Decoder, mut bytes: &[u8], last: bool) -> Reading {
        let mut text = Zeroizing::new(String::with_capacity(16 << 10));
        loop {
            let (result, read, _) = decoder.decode_to_string(bytes, &mut text, last);
            self.split(&text);
            if result == CoderResult::InputEmpty {
                return Reading::Other(Box::new(decoder));
            }
            bytes = &bytes[read..];
            text.clear();
        }
    }

    fn split(&mut self, text: &str) {
        self.splitter
            .split(text, &mut |keyword| self.keywords.extend(self.vocabulary.meet(keyword)));
    }
}

/// The encoding of text that is not quite UTF-8. One stray byte must not spoil all its accents.
fn likelier(bytes: &[u8]) -> &'static Encoding {
    let (mut sound, mut stray) = (0, 0);
    for chunk in bytes.utf8_chunks() {
        sound += chunk.valid().chars().filter(|c| !c.is_ascii()).count();
        stray += chunk.invalid().len();
    }
    if sound >= stray { UTF_8 } else { WINDOWS_1252 }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn assert_keywords(windows: &[&[u8]], expected: &[&str]) {
        let mut vocabulary = Vocabulary::default();
        let mut scanner = Scanner::new(&mut vocabulary);
        for (i, window) in windows.iter().enumerate() {
            scanner.scan(window, i + 1 == windows.len());
        }
        let count = scanner.finish().len();
        let mut found: Vec<_> =
            vocabulary.known.iter().map(|(word, (at, _))| (at, &**word)).collect();
        found.sort();
        let found: Vec<_> = found.into_iter().skip(1).map(|(_, word)| word).collect();
        assert_eq!((&*found, count), (expected, expected.len() + 1));
    }

    #[test]
    fn spellings_of_one_word_are_one_keyword() {
        assert_keywords(&["Café CAFE\u{301} café".as_bytes()], &["cafe\u{301}"]);
        assert_keywords(&["Straße STRASSE ﬁn FIN ＦＩＮ".as_bytes()], &["strasse", "fin"]);
        assert_keywords(&["ΟΔΟΣ οδος".as_bytes()], &["οδοσ"]);
    }

    #[test]
    fn only_letters_digits_and_their_marks_make_keywords() {
        let text = "snake_case x86-64 Intel™ 内核，驱动 \u{301} हिन्दी";
        let expected = ["snake", "case", "x86", "64", "intel", "内核", "驱动", "हिन्दी"];
        assert_keywords(&[text.as_bytes()], &expected);
    }

    #[test]
    fn each_encoding_gives_the_same_keywords_wherever_a_window_ends() {
        let text = "\u{feff}the œuvre née";
        let utf16 = |order: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(order).collect();
        let texts: [Vec<u8>; 5] = [
            text.into(),
            text[3..].into(),
            utf16(u16::to_le_bytes),
            utf16(u16::to_be_bytes),
            b"the \x9cuvre n\xe9e".into(),
        ];
        for bytes in texts {
            for cut in 4..=bytes.len() {
                assert_keywords(&[&bytes[..cut], &bytes[cut..]], &["the", "œuvre", "ne\u{301}e"]);
            }
        }
    }

    #[test]
    fn a_stray_byte_spoils_no_other_word() {
        assert_keywords(&[&["да нет ".as_bytes(), b"\xff"].concat()], &["да", "нет"]);
        assert_keywords(&[b"n\xc3\xa9e \xff"], &["ne\u{301}e"]);
    }

    #[test]
    fn binary_bytes_have_no_keywords() {
        assert_keywords(&[b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR"], &[]);
        assert_keywords(&[b""], &[]);
    }
}
