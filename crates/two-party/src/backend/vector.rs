//! AES-128 and the gates' hash on the processor's vector AES, two blocks to an instruction. The
//! `aes` crate has those instructions too, but its set-up for each call costs more than a gate.

#![allow(unsafe_code)]

use std::arch::x86_64::{
    __m128i, __m256i, _mm_aeskeygenassist_si128, _mm256_add_epi64, _mm256_aesenc_epi128,
    _mm256_aesenclast_epi128, _mm256_xor_si256,
};

use bytemuck::cast;

/// The blocks that are in flight at once, as pairs.
const PAIRS: usize = 8;

/// The round keys, twice over. One exists only on a processor that has the instructions.
pub struct Keys([__m256i; 11]);

impl Keys {
    pub fn new(key: u128) -> Option<Self> {
        let able = is_x86_feature_detected!("aes")
            && is_x86_feature_detected!("avx2")
            && is_x86_feature_detected!("vaes");
        // SAFETY: the processor has AES, as was just checked.
        able.then(|| unsafe { Self::expand(key) })
    }

    #[target_feature(enable = "aes")]
    fn expand(mut key: u128) -> Self {
        let mut rounds = [cast([key; 2]); 11];
        for (round, constant) in rounds[1..].iter_mut().zip([1, 2, 4, 8, 16, 32, 64, 128, 27, 54]) {
            let assisted: __m128i = _mm_aeskeygenassist_si128::<0>(cast(key));
            key ^= (cast::<_, u128>(assisted) >> 96) ^ constant;
            key ^= key << 32;
            key ^= key << 64;
            *round = cast([key; 2]);
        }
        Self(rounds)
    }

    pub fn encrypt(&self, blocks: &mut [u128]) {
        // SAFETY: `new` found the instructions.
        unsafe { self.each::<false>(blocks, [0; 2], 0) }
    }

    /// As [`Hash::apply`](super::hash::Hash::apply), from this tweak on.
    #[inline]
    pub fn hash<const SHARING: usize>(&self, labels: &mut [u128], tweak: u64) {
        let sharing = SHARING as u64;
        // SAFETY: `new` found the instructions.
        unsafe { self.each::<true>(labels, [tweak, tweak + 1 / sharing], 2 / sharing) }
    }

    #[target_feature(enable = "avx2,vaes")]
    fn each<const HASH: bool>(&self, blocks: &mut [u128], first: [u64; 2], step: u64) {
        let (mut tweaks, step) = (cast([first[0], 0, first[1], 0]), cast([step, 0, step, 0]));
        let (groups, rest) = blocks.as_chunks_mut::<{ 2 * PAIRS }>();
        for group in groups {
            *group = cast(self.group::<HASH, PAIRS>(cast(*group), &mut tweaks, step));
        }
        let (pairs, odd) = rest.as_chunks_mut::<2>();
        for pair in pairs {
            *pair = cast(self.group::<HASH, 1>(cast(*pair), &mut tweaks, step));
        }
        if let [block] = odd {
            [*block, _] =
                cast::<_, [u128; 2]>(self.group::<HASH, 1>(cast([*block; 2]), &mut tweaks, step));
        }
    }

    #[inline]
    #[target_feature(enable = "avx2,vaes")]
    fn group<const HASH: bool, const N: usize>(
        &self,
        pairs: [__m256i; N],
        tweaks: &mut __m256i,
        step: __m256i,
    ) -> [__m256i; N] {
        let inner = self.permute(pairs);
        if !HASH {
            return inner;
        }
        let mut outer = inner;
        for pair in &mut outer {
            *pair = _mm256_xor_si256(*pair, *tweaks);
            *tweaks = _mm256_add_epi64(*tweaks, step);
        }
        outer = self.permute(outer);
        for at in 0..N {
            outer[at] = _mm256_xor_si256(outer[at], inner[at]);
        }
        outer
    }

    #[inline]
    #[target_feature(enable = "avx2,vaes")]
    fn permute<const N: usize>(&self, mut pairs: [__m256i; N]) -> [__m256i; N] {
        for pair in &mut pairs {
            *pair = _mm256_xor_si256(*pair, self.0[0]);
        }
        for &key in &self.0[1..10] {
            for pair in &mut pairs {
                *pair = _mm256_aesenc_epi128(*pair, key);
            }
        }
        for pair in &mut pairs {
            *pair = _mm256_aesenclast_epi128(*pair, self.0[10]);
        }
        pairs
    }
}
