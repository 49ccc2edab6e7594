//! Work on whole vectors of secret words, many at a time where the processor has AVX2.
//!
//! # Leakage
//! The lengths of the vectors.

#![allow(unsafe_code)]

use crate::{Buffer, Byte, Choice, Result, Secret, SecretBytes};

type Word = Secret<u32>;

/// Runs `work`, compiled for the widest vectors that the processor has if it is always inlined.
#[inline(always)]
pub fn vectorised<R>(work: impl FnOnce() -> R) -> R {
    #[cfg(target_arch = "x86_64")]
    if has_vectors() {
        // SAFETY: the processor has AVX2.
        return unsafe { avx2::run(work) };
    }
    work()
}

/// Whether the processor works on vectors. Without them a [`WordTable`] is far slower.
#[inline]
pub fn has_vectors() -> bool {
    #[cfg(target_arch = "x86_64")]
    return crate::arch::has_avx2();
    #[cfg(not(target_arch = "x86_64"))]
    false
}

/// Sets each of `masks` to all ones if the first of its pair is the lesser, and otherwise to zero.
/// `T` is unsigned.
#[inline(always)]
pub fn mark_below<T: crate::Word, M: crate::Word>(
    masks: &mut [Secret<M>],
    pairs: impl Iterator<Item = [Secret<T>; 2]>,
) {
    mark(masks, pairs.map(|[a, b]| (!a & b) | (!(a ^ b) & (a - b))));
}

/// As [`mark_below`], where the two are equal.
#[inline(always)]
pub fn mark_equal<T: crate::Word, M: crate::Word>(
    masks: &mut [Secret<M>],
    pairs: impl Iterator<Item = [Secret<T>; 2]>,
) {
    mark(masks, pairs.map(|[a, b]| ((a ^ b) - Secret::new(1_u8).cast::<T>()) & !(a ^ b)));
}

/// Spreads the top bit of each of `verdicts` over its mask.
#[inline(always)]
fn mark<T: crate::Word, M: crate::Word>(
    masks: &mut [Secret<M>],
    verdicts: impl Iterator<Item = Secret<T>>,
) {
    for (mask, verdict) in masks.iter_mut().zip(verdicts) {
        *mask = -(verdict >> (8 * size_of::<T>() as u32 - 1)).cast::<M>();
    }
    // Where the compiler sees both the making of a mask and its use, it makes a masked store.
    core::hint::black_box(masks);
}

/// Makes each of `choices` false unless its byte is one. Beside a true choice it must be zero or one.
pub fn retain(choices: &mut [Choice], bits: &[Byte]) {
    vectorised(
        #[inline(always)]
        || {
            // The compiler does not know the range of a byte, and so not that this is a mask.
            for (choice, bit) in choices.iter_mut().zip(bits) {
                choice.0 &= u64::from(bit.0).wrapping_neg();
            }
        },
    );
}

/// The greatest of `words`, of which only the bits count that are set in their `masks`.
pub fn greatest(words: &[Word], masks: &[Word]) -> Word {
    #[cfg(target_arch = "x86_64")]
    if has_vectors() {
        // SAFETY: the processor has AVX2.
        return unsafe { avx2::greatest(words, masks) };
    }
    greatest_in_turn(words, masks)
}

fn greatest_in_turn(words: &[Word], masks: &[Word]) -> Word {
    words.iter().zip(masks).fold(Word::default(), |most, (word, mask)| most.max(*word & *mask))
}

/// The entries that one shuffle picks from.
const SHUFFLED: usize = 16;
/// The bytes of so many entries, which lie by their significance.
const CHUNK: usize = SHUFFLED * size_of::<u32>();

/// The entries that AVX-512 picks from at a time.
const PERMUTED: usize = 128;

/// Words that are read at secret indexes, by a linear scan that serves 32 indexes at once.
pub struct WordTable {
    bytes: Buffer,
    /// Whether the words lie side by side, for AVX-512, in whole runs of [`PERMUTED`].
    is_plain: bool,
}

impl WordTable {
    /// The most words that indexes tell apart.
    pub const MOST: usize = 1 << 16;

    /// A table of up to [`MOST`](Self::MOST) `words`, or [`OutOfMemory`](crate::Error::OutOfMemory).
    pub fn new(words: impl ExactSizeIterator<Item = Word>) -> Result<Self> {
        #[cfg(target_arch = "x86_64")]
        return Self::laid_out(words, crate::arch::has_avx512());
        #[cfg(not(target_arch = "x86_64"))]
        Self::laid_out(words, false)
    }

    fn laid_out(words: impl ExactSizeIterator<Item = Word>, may_be_plain: bool) -> Result<Self> {
        let is_plain = may_be_plain && words.len() > SHUFFLED;
        let len = words.len().min(Self::MOST).next_multiple_of(if is_plain {
            PERMUTED
        } else {
            SHUFFLED
        });
        let mut table = Self { bytes: Buffer::zeroed(len * size_of::<u32>())?, is_plain };
        for (at, word) in words.take(Self::MOST).enumerate() {
            for place in 0..size_of::<u32>() {
                let offset = table.offset(at, place);
                table.bytes[offset] = (word >> (8 * place as u32)).cast();
            }
        }
        Ok(table)
    }

    fn offset(&self, entry: usize, place: usize) -> usize {
        if self.is_plain {
            return entry * size_of::<u32>() + place;
        }
        entry / SHUFFLED * CHUNK + place * SHUFFLED + entry % SHUFFLED
    }

    /// Sets each of `found` to the word at its index, or past the end to zero. Only the low 16 bits
    /// of an index count.
    pub fn gather(&self, indexes: &[Word], found: &mut [Word]) {
        #[cfg(target_arch = "x86_64")]
        if self.is_plain {
            // SAFETY: a table is plain only where the processor has AVX-512.
            return unsafe { avx512::gather(crate::bytes::raw(&self.bytes), indexes, found) };
        } else if has_vectors() {
            // SAFETY: the processor has AVX2.
            return unsafe { avx2::gather(crate::bytes::raw(&self.bytes), indexes, found) };
        }
        self.gather_in_turn(indexes, found);
    }

    fn gather_in_turn(&self, indexes: &[Word], found: &mut [Word]) {
        found.fill(Word::default());
        for at in 0..self.bytes.len() / size_of::<u32>() {
            let bytes: [Byte; 4] = core::array::from_fn(|place| self.bytes[self.offset(at, place)]);
            for (index, found) in indexes.iter().zip(&mut *found) {
                index.cast::<u16>().equals(at as u16).assign(found, bytes.load(0));
            }
        }
    }
}

#[cfg(target_arch = "x86_64")]
mod avx512;

#[cfg(target_arch = "x86_64")]
mod avx2 {
    use core::arch::x86_64::*;

    use super::{CHUNK, SHUFFLED, Word, greatest_in_turn};

    #[inline]
    #[target_feature(enable = "avx2")]
    pub(super) fn run<R>(work: impl FnOnce() -> R) -> R {
        work()
    }

    #[inline]
    #[target_feature(enable = "avx2")]
    fn load(words: &[Word; 8]) -> __m256i {
        // SAFETY: the reference covers all 32 bytes, and the load needs no alignment.
        unsafe { _mm256_loadu_si256(words.as_ptr().cast()) }
    }

    #[inline]
    #[target_feature(enable = "avx2")]
    fn store(words: &mut [Word; 8], value: __m256i) {
        // SAFETY: the reference covers all 32 bytes, and the store needs no alignment.
        unsafe { _mm256_storeu_si256(words.as_mut_ptr().cast(), value) }
    }

    #[target_feature(enable = "avx2")]
    pub(super) fn greatest(words: &[Word], masks: &[Word]) -> Word {
        let ((words, last), (masks, of_last)) = (words.as_chunks(), masks.as_chunks());
        let mut most = _mm256_setzero_si256();
        for (words, masks) in words.iter().zip(masks) {
            most = _mm256_max_epu32(most, _mm256_and_si256(load(words), load(masks)));
        }
        let mut lanes = [Word::default(); 8];
        store(&mut lanes, most);
        lanes.into_iter().fold(greatest_in_turn(last, of_last), Word::max)
    }

    #[target_feature(enable = "avx2")]
    pub(super) fn gather(table: &[u8], indexes: &[Word], found: &mut [Word]) {
        let ((indexes, last), (found, of_last)) = (indexes.as_chunks(), found.as_chunks_mut());
        for (indexes, found) in indexes.iter().zip(found) {
            gather_32(table, indexes, found);
        }
        if !last.is_empty() {
            let [mut indexes, mut found] = [[Word::default(); 32]; 2];
            indexes[..last.len()].copy_from_slice(last);
            gather_32(table, &indexes, &mut found);
            of_last.copy_from_slice(&found[..last.len()]);
        }
    }

    #[inline]
    #[target_feature(enable = "avx2")]
    fn gather_32(table: &[u8], indexes: &[Word; 32], found: &mut [Word; 32]) {
        let indexes = indexes.as_chunks().0;
        let half = |a: usize| {
            let [a, b] = [a, a + 1]
                .map(|at| _mm256_and_si256(load(&indexes[at]), _mm256_set1_epi32(0xFFFF)));
            _mm256_packus_epi32(a, b)
        };
        let (a, b, byte) = (half(0), half(2), _mm256_set1_epi16(0xFF));
        let low = _mm256_packus_epi16(_mm256_and_si256(a, byte), _mm256_and_si256(b, byte));
        let high = _mm256_packus_epi16(_mm256_srli_epi16::<8>(a), _mm256_srli_epi16::<8>(b));

        let mut places = [_mm256_setzero_si256(); 4];
        for (number, block) in table.chunks(SHUFFLED * CHUNK).enumerate() {
            // A shuffle gives zero where the top bit is set, as it is for the other chunks' indexes.
            let is_here = _mm256_cmpeq_epi8(high, _mm256_set1_epi8(number as i8));
            let elsewhere = _mm256_andnot_si256(is_here, _mm256_set1_epi8(-1));
            let (bias, mut rest) = (_mm256_or_si256(elsewhere, _mm256_set1_epi8(0x70)), low);
            for chunk in block.as_chunks::<CHUNK>().0 {
                let picks = _mm256_adds_epu8(rest, bias);
                rest = _mm256_sub_epi8(rest, _mm256_set1_epi8(SHUFFLED as i8));
                for (place, bytes) in places.iter_mut().zip(chunk.as_chunks::<SHUFFLED>().0) {
                    // SAFETY: the reference covers all 16 bytes, and the load needs no alignment.
                    let bytes = unsafe { _mm_loadu_si128(bytes.as_ptr().cast()) };
                    let picked = _mm256_shuffle_epi8(_mm256_broadcastsi128_si256(bytes), picks);
                    *place = _mm256_or_si256(*place, picked);
                }
            }
        }

        // Interleaving the bytes also undoes the order in which the indexes were packed.
        let [a, b, c, d] = places;
        let halves = [
            [_mm256_unpacklo_epi8(a, b), _mm256_unpacklo_epi8(c, d)],
            [_mm256_unpackhi_epi8(a, b), _mm256_unpackhi_epi8(c, d)],
        ];
        for ([low, high], found) in halves.into_iter().zip(found.as_chunks_mut().0.chunks_mut(2)) {
            store(&mut found[0], _mm256_unpacklo_epi16(low, high));
            store(&mut found[1], _mm256_unpackhi_epi16(low, high));
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use std::vec::Vec;

    use super::*;

    fn secret(words: &[u32]) -> Vec<Word> {
        words.iter().copied().map(Secret::new).collect()
    }

    proptest! {
        #![proptest_config(oubliette_testkit::seeded(64))]

        #[test]
        fn a_table_gives_the_word_at_each_index_or_zero(
            words in prop::collection::vec(any::<u32>(), 0..700),
            indexes in prop::collection::vec(0..800_u32, 0..100),
        ) {
            let best = WordTable::new(secret(&words).into_iter()).unwrap();
            let shuffled = WordTable::laid_out(secret(&words).into_iter(), false).unwrap();
            let expected = indexes.iter().map(|at| words.get(*at as usize).copied().unwrap_or(0));
            for gather in [WordTable::gather, WordTable::gather_in_turn] {
                for table in [&best, &shuffled] {
                    let mut found = secret(&indexes);
                    gather(table, &secret(&indexes), &mut found);
                    prop_assert!(found.iter().map(|word| word.0).eq(expected.clone()));
                }
            }
        }

        #[test]
        fn the_greatest_is_of_the_words_that_count(
            rows in prop::collection::vec(any::<(u32, bool)>(), 0..40),
        ) {
            let expected = rows.iter().filter(|row| row.1).map(|row| row.0).max().unwrap_or(0);
            let (words, masks): (Vec<_>, Vec<_>) =
                rows.iter().map(|&(word, counts)| (word, u32::from(counts).wrapping_neg())).unzip();
            for greatest in [greatest, greatest_in_turn] {
                prop_assert_eq!(greatest(&secret(&words), &secret(&masks)).0, expected);
            }
        }
    }
}
