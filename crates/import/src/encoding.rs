//! The encoding of text that does not come with its name.

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{Encoding, UTF_8};
use zeroize::Zeroizing;

/// The bytes that the detector is shown. It is slow, and sure long before.
const SAMPLE: usize = 2 << 10;
/// The different words from which its answer is trusted. From a few it reads `£5` as `Ł5`.
const ENOUGH_WORDS: usize = 16;

/// The encodings that `bytes` could be in. The second is the detector's answer, and the first is
/// the same unless that is in doubt. A decoder lets a byte order mark overrule both.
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
    [if 2 * in_utf8 >= words.max(1) { UTF_8 } else { other }, answer]
}
