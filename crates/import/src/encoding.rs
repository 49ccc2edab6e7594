//! The encoding of text that does not come with its name.

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{Encoding, MACINTOSH, UTF_8, WINDOWS_1250, WINDOWS_1252};
use zeroize::Zeroizing;

/// The bytes that the detector is shown. It is slow, and sure long before.
const SAMPLE: usize = 2 << 10;
/// The different words from which its answer is trusted. From a few it reads `£5` as `Ł5`.
const ENOUGH_WORDS: usize = 32;

/// The encodings that `bytes` could be in, which are the same unless the detector's answer is in
/// doubt. A decoder lets a byte order mark overrule both.
pub fn encodings_of(bytes: impl Iterator<Item = u8>) -> [&'static Encoding; 2] {
    // It is shown each word that is not ASCII once, since a repeat would count as more evidence.
    let mut sample = Zeroizing::new(Vec::with_capacity(SAMPLE));
    let (mut start, mut words, mut in_utf8) = (0, 0, 0);
    for byte in bytes.chain([b'\n']) {
        sample.push(byte);
        if sample.len() == SAMPLE {
            break;
        } else if byte < b'@' {
            let (seen, word) = sample[..sample.len() - 1].split_at(start);
            if !word.is_ascii() && memchr::memmem::find(seen, word).is_none() {
                in_utf8 += usize::from(str::from_utf8(word).is_ok());
                (start, words) = (sample.len(), words + 1);
            }
            sample.truncate(start);
        }
    }
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    detector.feed(&sample, false);
    // Its answer is doubted for UTF-8 with stray bytes, and if a western origin would change it.
    let origin = (words < ENOUGH_WORDS).then_some(&b"uk"[..]);
    let [other, answer] = [origin, None].map(|it| detector.guess(it, Utf8Detection::Allow));
    let rival = match answer == WINDOWS_1252 {
        true if sample.windows(3).any(is_sign_in_a_word) => MACINTOSH,
        true if is_unwestern(&sample) => WINDOWS_1250,
        _ => answer,
    };
    [if 2 * in_utf8 >= words.max(1) { UTF_8 } else { other }, rival]
}

/// Whether Windows-1252 has a sign or a capital inside a word, as in `J„ger` and `MŸller`. The detector
/// knows neither the Mac's old encoding nor those of DOS, which have their letters there.
fn is_sign_in_a_word(bytes: &[u8]) -> bool {
    matches!(
        bytes,
        [
            b'A'..=b'Z' | b'a'..=b'z',
            0x80..=0x84 | 0x86..=0x90 | 0x93 | 0x94 | 0x9D | 0x9F,
            b'a'..=b'z',
        ]
    )
}

/// Whether Windows-1252 rests on a few letters that are rare in it. The detector tells no
/// confidence, and prefers `Gyõr` to `Győr` and `Gdañsk` to `Gdańsk`.
fn is_unwestern(sample: &[u8]) -> bool {
    let (mut rare, mut usual) = (0, 0);
    // Only letters that Windows-1250 reads otherwise count, each in its small form.
    for pair in sample.windows(2) {
        match [pair[0], pair[1]].map(|byte| char::from(byte | 0x20)) {
            ['õ', 'e'] => {}
            ['ñ', next] if "aeiouáéíóú".contains(next) => usual += 1,
            ['õ' | 'û' | 'ð' | 'þ' | 'ñ', _] => rare += 1,
            [letter, _] => usual += usize::from("àãåæèêìïòøù".contains(letter)),
        }
    }
    usual < rare && rare < ENOUGH_WORDS
}
