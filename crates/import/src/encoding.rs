//! The encoding of text that does not come with its name.

use std::io::Read;

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{Encoding, UTF_8, WINDOWS_1250, WINDOWS_1252};
use oubliette_protocol::Result;
use zeroize::Zeroizing;

use crate::{Format, Source, ambiguous, malformed, unreadable};

/// The bytes that the detector is shown. It is slow, and sure long before.
const SAMPLE: usize = 64 << 10;
const UNPACK: &str = "unpack it into a pipe, and give - as the file";
const SAVE: &str = "save the table as CSV";

/// The encoding of text that starts with `bytes`, or that is just those if `is_all`.
pub fn encoding_of(bytes: &[u8], is_all: bool) -> &'static Encoding {
    if let Some((marked, _)) = Encoding::for_bom(bytes) {
        return marked;
    }
    // The detector gives UTF-8 up at one damaged character, which would garble all the others.
    let sound = bytes.utf8_chunks().flat_map(|it| it.valid().matches(|c: char| !c.is_ascii()));
    let damaged = bytes.utf8_chunks().filter(|it| !it.invalid().is_empty());
    if sound.count() >= damaged.count().max(1) {
        return UTF_8;
    }
    let end = bytes.len().min(Encoding::ascii_valid_up_to(bytes) + SAMPLE);
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    detector.feed(&bytes[..end], is_all && end == bytes.len());
    let guess = detector.guess(None, Utf8Detection::Allow);
    // A few signs show no language: it would take `£5` for `Ł5`, and `µg` for Chinese.
    let signs = (0x80..=0xFF).filter(|sign| bytes[..end].contains(sign)).count();
    if signs < 4 && guess != UTF_8 { WINDOWS_1252 } else { guess }
}

/// The encoding of a file, from its first line and those that are not ASCII. Fails for well-known
/// files that are no text, and where the guess garbles a word.
pub(crate) fn encoding_of_file(source: &Source, format: &Format) -> Result<&'static Encoding> {
    let [mut block, mut sample] = [1, 2].map(|n| Zeroizing::new(Vec::with_capacity(n * SAMPLE)));
    let (mut input, ends) = (source.reader()?, |byte: &u8| matches!(byte, b'\n' | b'\r'));
    while sample.len() < SAMPLE {
        block.clear();
        let read = input.by_ref().take(SAMPLE as u64).read_to_end(&mut block);
        if read.map_err(|error| unreadable(&source.name, error))? == 0 {
            break;
        }
        for line in block.split_inclusive(ends) {
            if !line.is_ascii() || !sample.last().is_some_and(ends) {
                sample.extend_from_slice(line);
            }
        }
    }
    let (what, help) = match sample[..] {
        [b'P', b'K', 3, 4, ..] => ("an xlsx or ods workbook, or a zip archive", SAVE),
        [0xD0, 0xCF, 0x11, 0xE0, ..] => ("an xls workbook", SAVE),
        [b'P', b'A', b'R', b'1', 0x15, ..] => ("in the Parquet format", SAVE),
        _ if sample.starts_with(b"ARROW1\0") => ("in the Arrow format", SAVE),
        _ if sample.starts_with(b"SQLite format 3\0") => ("an SQLite database", SAVE),
        _ if sample.starts_with(b"%PDF-") => ("a PDF document", SAVE),
        [0x1F, 0x8B, ..] => ("compressed with gzip", UNPACK),
        [b'B', b'Z', b'h', _, b'1', b'A', b'Y', ..] => ("compressed with bzip2", UNPACK),
        [0x28, 0xB5, 0x2F, 0xFD, ..] => ("compressed with zstd", UNPACK),
        [0xFD, b'7', b'z', ..] => ("compressed with xz", UNPACK),
        _ => {
            let named = format.named_encoding();
            return named.map_or_else(|| guess(&sample), Ok).map_err(|it| it.at(&source.name));
        }
    };
    Err(malformed(format!("the file is {what}")).with_help(help).at(&source.name))
}

fn guess(sample: &[u8]) -> Result<&'static Encoding> {
    let encoding = encoding_of(sample, sample.len() < SAMPLE);
    if ![WINDOWS_1250, WINDOWS_1252].contains(&encoding) {
        return Ok(encoding);
    }
    let text = Zeroizing::new(encoding.decode(sample).0.into_owned());
    let ends_word =
        |c: char| c.is_ascii() && !c.is_ascii_alphabetic() || "’‘´–—…·•°\u{A0}\u{AD}".contains(c);
    let Some(word) = text.split(ends_word).find(|it| is_garbled(it)) else { return Ok(encoding) };
    let help = "name the encoding with --encoding, such as windows-1252, windows-1250 or \
                macintosh, or save the file as UTF-8";
    Err(ambiguous(word, &format!("{} or another encoding", encoding.name()), help))
}

/// Whether `word` has a control character, a sign or a stray capital, as `£ukasz` and `MŸller` do.
fn is_garbled(word: &str) -> bool {
    let word = word.trim_start_matches(['“', '„', '«', '»', '¿', '¡', '©', '×']);
    let word = word.trim_end_matches(['“', '”', '«', '»', '®', '™', '©', '²', '€', '×']);
    // Shorter ones are units, such as `mm³` and `£k`.
    let is_long = word.matches(char::is_alphabetic).count() > 2;
    word.char_indices().filter(|(_, c)| !c.is_ascii()).any(|(at, c)| {
        let is_stray =
            at > 0 && c.is_uppercase() && word.contains(|it: char| it.is_ascii_lowercase());
        c.is_control() || is_stray || is_long && !c.is_alphabetic()
    })
}
