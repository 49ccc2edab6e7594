//! A secret chain of states, run on many zero-padded texts of UTF-8 at once (Baeza-Yates and Gonnet).
//!
//! At first only state 0 is active. A byte leads from each active state to the next, if that takes
//! it. A state stays active over the later bytes of a character and over the padding, and otherwise
//! only if it is one that [stays](Group::stays).

#![allow(unsafe_code)]

use alloc::vec;
use core::array::from_fn;

use zeroize::{DefaultIsZeroes, Zeroizing};

use crate::Byte;
use crate::bytes::raw;

/// The texts that are matched at once.
pub const LANES: usize = 32;
/// The bytes of each text that are turned on their side at once.
const SPAN: usize = 16;

/// Eight states in a row, with a bit for each in every byte.
///
/// # Leakage
/// None.
#[derive(Clone, Copy, Default)]
pub struct Group {
    /// For each value of a byte's low four bits, the states that take it.
    pub low: [Byte; 16],
    /// Likewise for its high four bits. A state takes a byte if it takes both its halves.
    pub high: [Byte; 16],
    /// The states that stay active for good.
    pub stays: Byte,
    /// The states in which a text may end.
    pub accepts: Byte,
}

impl DefaultIsZeroes for Group {}

/// For each of `texts`, which are equally long, a byte that is zero unless the `chain` accepts it.
///
/// # Leakage
/// The lengths of the chain and of the texts, padding included.
pub fn accepted(chain: &[Group], texts: [&[Byte]; LANES]) -> [Byte; LANES] {
    #[cfg(target_arch = "x86_64")]
    if crate::arch::has_avx2() {
        // SAFETY: the processor has AVX2.
        return unsafe { avx2::run(chain, texts) };
    }
    run::<Words>(chain, texts)
}

/// A byte of each text. No operation branches on them, or takes an address from them.
trait Lanes: Copy {
    fn of(halves: [&[u8; SPAN]; 2]) -> Self;
    fn bytes(self) -> [u8; LANES];
    fn splat(byte: u8) -> Self;
    fn and(self, other: Self) -> Self;
    fn or(self, other: Self) -> Self;
    /// Each byte shifted up by one, with the top bit of that of `below` coming in.
    fn shifted(self, below: Self) -> Self;
    /// The byte at each position of `table`, or zero where the position has its top bit set.
    fn look_up(self, table: &[u8; SPAN]) -> Self;
    /// The positions for [`look_up`](Self::look_up) of each byte's low and high half, which find
    /// nothing for a zero, and all ones where the byte is a zero or continues a character.
    fn classify(self) -> [Self; 3];
    /// In each half, the bytes of the two in turn.
    fn interleave(self, other: Self) -> [Self; 2];
}

#[inline(always)]
fn run<L: Lanes>(chain: &[Group], texts: [&[Byte]; LANES]) -> [Byte; LANES] {
    let (width, zero) = (texts[0].len(), L::splat(0));
    let mut states = Zeroizing::new(vec![[[0; SPAN]; 2]; chain.len()]);
    states.iter_mut().take(1).for_each(|first| *first = [[1; SPAN]; 2]);
    for start in (0..width).step_by(SPAN) {
        let mut columns = [zero; SPAN];
        for (lane, column) in columns.iter_mut().enumerate() {
            *column = L::of([&span(texts[lane], start), &span(texts[SPAN + lane], start)]);
        }
        for _ in 0..SPAN.ilog2() {
            let rows = columns;
            for at in 0..SPAN / 2 {
                [columns[2 * at], columns[2 * at + 1]] = rows[at].interleave(rows[SPAN / 2 + at]);
            }
        }
        // Beside what each byte is, the states of the group before, as they were before that byte.
        let mut steps = [([zero; 3], zero); SPAN];
        for (step, column) in steps.iter_mut().zip(columns) {
            step.0 = column.classify();
        }
        // No text has reached a later group yet.
        for (group, kept) in chain.iter().zip(states.iter_mut()).take((start + SPAN) / 8 + 1) {
            let (lows, highs) = (span(&group.low, 0), span(&group.high, 0));
            let (mut active, stays) = (L::of([&kept[0], &kept[1]]), L::splat(group.stays.0));
            for ([low, high, waits], below) in &mut steps {
                let taken = low.look_up(&lows).and(high.look_up(&highs));
                let next = active.shifted(*below).and(taken).or(active.and(stays.or(*waits)));
                (*below, active) = (active, next);
            }
            kept.as_flattened_mut().copy_from_slice(&active.bytes());
        }
    }
    let mut found = zero;
    for (group, kept) in chain.iter().zip(&*states) {
        found = found.or(L::of([&kept[0], &kept[1]]).and(L::splat(group.accepts.0)));
    }
    found.bytes().map(Byte::new)
}

/// The bytes from `start` on, and zeros past the end.
#[inline(always)]
fn span(text: &[Byte], start: usize) -> [u8; SPAN] {
    let rest = &raw(text)[start..];
    rest.first_chunk().copied().unwrap_or_else(|| {
        let mut padded = [0; SPAN];
        padded[..rest.len()].copy_from_slice(rest);
        padded
    })
}

/// Eight lanes to a word.
#[derive(Clone, Copy)]
struct Words([u64; LANES / 8]);

const ONES: u64 = u64::MAX / 0xFF;

/// All ones in each byte that has this `bit` set.
#[inline(always)]
fn spread(word: u64, bit: usize) -> u64 {
    (word >> bit & ONES) * 0xFF
}

impl Words {
    fn from_bytes(bytes: [u8; LANES]) -> Self {
        Self(from_fn(|at| u64::from_le_bytes(bytes.as_chunks().0[at])))
    }
}

impl Lanes for Words {
    fn of(halves: [&[u8; SPAN]; 2]) -> Self {
        Self::from_bytes(from_fn(|at| halves[at / SPAN][at % SPAN]))
    }

    fn bytes(self) -> [u8; LANES] {
        from_fn(|at| self.0[at / 8].to_le_bytes()[at % 8])
    }

    fn splat(byte: u8) -> Self {
        Self([u64::from(byte) * ONES; _])
    }

    fn and(self, other: Self) -> Self {
        Self(from_fn(|at| self.0[at] & other.0[at]))
    }

    fn or(self, other: Self) -> Self {
        Self(from_fn(|at| self.0[at] | other.0[at]))
    }

    fn shifted(self, below: Self) -> Self {
        Self(from_fn(|at| (self.0[at] << 1 & !ONES) | (below.0[at] >> 7 & ONES)))
    }

    fn look_up(self, table: &[u8; SPAN]) -> Self {
        Self(self.0.map(|positions| {
            let mut left = table.map(|byte| u64::from(byte) * ONES);
            for bit in 0..4 {
                for at in 0..8 >> bit {
                    left[at] =
                        left[2 * at] ^ ((left[2 * at] ^ left[2 * at + 1]) & spread(positions, bit));
                }
            }
            left[0] & !spread(positions, 7)
        }))
    }

    fn classify(self) -> [Self; 3] {
        let zeros = |word: u64| !spread(((word & (0x7F * ONES)) + 0x7F * ONES) | word, 7);
        let low = self.0.map(|word| word & (0x0F * ONES) | zeros(word));
        let waits = self.0.map(|word| spread(word & !(word << 1), 7) | zeros(word));
        [low, self.0.map(|word| word >> 4 & (0x0F * ONES)), waits].map(Self)
    }

    fn interleave(self, other: Self) -> [Self; 2] {
        let both = [self.bytes(), other.bytes()];
        [0, SPAN / 2].map(|from| {
            Self::from_bytes(from_fn(|at| both[at % 2][at / SPAN * SPAN + from + at % SPAN / 2]))
        })
    }
}

#[cfg(target_arch = "x86_64")]
mod avx2 {
    #![allow(
        clippy::undocumented_unsafe_blocks,
        reason = "all have the argument given at `Vector`"
    )]

    use core::arch::x86_64::*;

    use super::{Byte, Group, LANES, Lanes, SPAN};

    #[target_feature(enable = "avx2")]
    pub(super) fn run(chain: &[Group], texts: [&[Byte]; LANES]) -> [Byte; LANES] {
        super::run::<Vector>(chain, texts)
    }

    /// SAFETY: only [`run`] names this type, so the processor has AVX2. Each load and store covers
    /// just the array that it is given, and needs no alignment.
    #[derive(Clone, Copy)]
    struct Vector(__m256i);

    impl Lanes for Vector {
        #[inline(always)]
        fn of([low, high]: [&[u8; SPAN]; 2]) -> Self {
            Self(unsafe { _mm256_loadu2_m128i(high.as_ptr().cast(), low.as_ptr().cast()) })
        }

        #[inline(always)]
        fn bytes(self) -> [u8; LANES] {
            let mut bytes = [0; LANES];
            unsafe { crate::arch::store(&mut bytes, self.0) };
            bytes
        }

        #[inline(always)]
        fn splat(byte: u8) -> Self {
            Self(unsafe { _mm256_set1_epi8(byte.cast_signed()) })
        }

        #[inline(always)]
        fn and(self, other: Self) -> Self {
            Self(unsafe { _mm256_and_si256(self.0, other.0) })
        }

        #[inline(always)]
        fn or(self, other: Self) -> Self {
            Self(unsafe { _mm256_or_si256(self.0, other.0) })
        }

        #[inline(always)]
        fn shifted(self, below: Self) -> Self {
            let carried = unsafe { _mm256_cmpgt_epi8(_mm256_setzero_si256(), below.0) };
            Self(unsafe { _mm256_sub_epi8(_mm256_add_epi8(self.0, self.0), carried) })
        }

        #[inline(always)]
        fn look_up(self, table: &[u8; SPAN]) -> Self {
            Self(unsafe { _mm256_shuffle_epi8(Self::of([table; 2]).0, self.0) })
        }

        #[inline(always)]
        fn classify(self) -> [Self; 3] {
            let zeros = Self(unsafe { _mm256_cmpeq_epi8(self.0, _mm256_setzero_si256()) });
            let continues = Self(unsafe { _mm256_cmpgt_epi8(Self::splat(0xC0).0, self.0) });
            let (high, half) = (Self(unsafe { _mm256_srli_epi16::<4>(self.0) }), Self::splat(0x0F));
            [self.and(half).or(zeros), high.and(half), continues.or(zeros)]
        }

        #[inline(always)]
        fn interleave(self, other: Self) -> [Self; 2] {
            unsafe {
                [
                    Self(_mm256_unpacklo_epi8(self.0, other.0)),
                    Self(_mm256_unpackhi_epi8(self.0, other.0)),
                ]
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;
    use crate::as_secret;

    proptest! {
        #![proptest_config(oubliette_testkit::seeded(64))]

        #[test]
        fn vectors_agree_with_the_portable_path(tables in vec(any::<u8>(), 34 * 3), texts in vec(any::<u8>(), 37 * LANES)) {
            let group = |bytes: &[Byte]| Group {
                low: from_fn(|at| bytes[at] | bytes[at + 1]),
                high: from_fn(|at| bytes[16 + at] | bytes[at + 2]),
                stays: bytes[32],
                accepts: bytes[33],
            };
            let chain = std::vec::Vec::from_iter(as_secret(&tables).chunks(34).map(group));
            let texts = from_fn(|lane| &as_secret(&texts)[37 * lane..][..37]);
            let [ours, portable] = [accepted, run::<Words>].map(|path| path(&chain, texts).map(|byte| byte.0));
            prop_assert_eq!(ours, portable);
        }
    }
}
