//! The instructions that everything else is made of, for each processor.
//!
//! A mask is a word of all ones or all zeros. The compiler must never learn that a word is one, or
//! it may turn arithmetic on it into a branch, so masks are made and used only in here.

#[cfg_attr(target_arch = "x86_64", allow(dead_code))]
pub(crate) mod portable;
#[cfg(target_arch = "x86_64")]
mod x86_64;

#[cfg(not(target_arch = "x86_64"))]
pub(crate) use portable::*;
#[cfg(target_arch = "x86_64")]
pub(crate) use x86_64::*;

/// The instructions that move blocks on this processor: `AVX-512`, `AVX2` or `portable`.
///
/// # Leakage
/// None.
pub fn vector_path() -> &'static str {
    #[cfg(target_arch = "x86_64")]
    if has_avx512() {
        return "AVX-512";
    } else if has_avx2() {
        return "AVX2";
    }
    "portable"
}

#[cfg(test)]
mod tests {
    use super::portable;
    use proptest::prelude::*;
    use std::vec::Vec;

    fn near_edges() -> impl Strategy<Value = u64> {
        prop_oneof![any::<u64>(), 0..3_u64, u64::MAX - 2..]
    }

    proptest! {
        #![proptest_config(oubliette_testkit::seeded(512))]

        #[test]
        fn words_agree_with_the_portable_path(words in [near_edges(), near_edges(), near_edges(), near_edges()]) {
            let [a, b, c, d] = words;
            let mask = |yes| if yes { u64::MAX } else { 0 };
            prop_assert_eq!([super::below(a, b), portable::below(a, b)], [mask(a < b); 2]);
            prop_assert_eq!(
                [super::below_wide([a, b], [c, d]), portable::below_wide([a, b], [c, d])],
                [mask((b, a) < (d, c)); 2]
            );
            for (mask, expected) in [(u64::MAX, a), (0, b)] {
                prop_assert_eq!([super::select(mask, a, b), portable::select(mask, a, b)], [expected; 2]);
            }
        }

        #[test]
        fn blocks_agree_with_the_portable_path(
            pairs in prop::collection::vec(any::<(u8, u8)>(), 0..300),
            chosen: bool,
        ) {
            let (a, b): (Vec<u8>, Vec<u8>) = pairs.into_iter().unzip();
            let mask = if chosen { u64::MAX } else { 0 };
            let expected = if chosen { (&b, &a) } else { (&a, &b) };
            for swap in [super::swap_blocks, portable::swap_blocks] {
                let (mut x, mut y) = (a.clone(), b.clone());
                swap(mask, &mut x, &mut y);
                prop_assert_eq!((&x, &y), expected);
            }
            for assign in [super::assign_block, portable::assign_block] {
                let mut x = a.clone();
                assign(mask, &mut x, &b);
                prop_assert_eq!(&x, expected.0);
            }
        }
    }
}
