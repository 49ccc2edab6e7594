//! Secret numbers and bytes compute what plain ones do.

use oubliette_primitives::{
    Buffer, Choice, Error, Heap, Memory, Secret, SecretBytes, Space, as_secret,
};
use oubliette_testkit::{TEST, seeded};
use proptest::prelude::*;

macro_rules! agrees_with_plain {
    ($($name:ident $word:ty),*) => {proptest! {
        #![proptest_config(seeded(256))]
        $(#[test]
        fn $name(a: $word, other: $word, near in 0..3_u8, shift in 0..<$word>::BITS) {
            let b = [a, a ^ 1, other][usize::from(near)];
            let x = Secret::classify(a);
            let facts = [x.less(b), x.at_most(b), x.equals(b), x.differs(b), x.greater(b), x.at_least(b), x.bit(shift)];
            prop_assert_eq!(
                facts.map(|fact| fact.declassify(TEST)),
                [a < b, a <= b, a == b, a != b, a > b, a >= b, (a >> shift) & 1 == 1]
            );
            let values = [x + b, x - b, x * b, -x, x ^ b, x << shift, x >> shift, x.min(b), x.max(b), x.swap_bytes()];
            prop_assert_eq!(
                values.map(|value| value.declassify(TEST)),
                [a.wrapping_add(b), a.wrapping_sub(b), a.wrapping_mul(b), a.wrapping_neg(), a ^ b,
                    a << shift, a >> shift, a.min(b), a.max(b), a.swap_bytes()]
            );
            let mut bytes = Buffer::zeroed(1 + size_of::<$word>()).unwrap();
            bytes.store(1, x);
            prop_assert_eq!(bytes[1..].declassify(TEST), a.to_le_bytes());
            prop_assert_eq!(bytes.load::<$word>(1).declassify(TEST), a);
        })*
    }};
}
agrees_with_plain!(
    u8_agrees u8, u32_agrees u32, u64_agrees u64, u128_agrees u128,
    i16_agrees i16, i64_agrees i64, i128_agrees i128
);

proptest! {
    #![proptest_config(seeded(512))]

    #[test]
    fn bytes_compare_in_dictionary_order(
        a in prop::collection::vec(any::<u8>(), 1..40),
        changes in prop::collection::vec(any::<(prop::sample::Index, u8)>(), 0..3),
    ) {
        let mut b = a.clone();
        changes.iter().for_each(|(at, value)| *at.get_mut(&mut b) = *value);
        prop_assert_eq!(as_secret(&a).less(as_secret(&b)).declassify(TEST), a < b);
        prop_assert_eq!(as_secret(&a).equals(as_secret(&b)).declassify(TEST), a == b);
    }

    #[test]
    fn a_resized_buffer_is_aligned_and_grows_with_zeros(lens in prop::collection::vec(0..300_usize, 1..8)) {
        let (mut buffer, mut model) = (Buffer::default(), Vec::new());
        for len in lens {
            buffer.resize(len).unwrap();
            model.resize(len, 0);
            prop_assert_eq!(&buffer.declassify(TEST), &model);
            prop_assert!(len == 0 || buffer.as_ptr().addr() % 64 == 0);
            buffer.fill(Secret::new(9));
            model.fill(9);
        }
    }
}

#[test]
fn choices_convert_to_and_from_subtle() {
    for value in [false, true] {
        let theirs = subtle::Choice::from(Choice::new(value));
        assert_eq!(bool::from(theirs), value);
        assert_eq!(Choice::from(theirs).declassify(TEST), value);
    }
}

#[test]
fn bad_ranges_and_sizes_are_errors() {
    let mut memory = Heap.scratch(16).unwrap();
    assert_eq!(memory.write(15, as_secret(b"ab")), Err(Error::OutOfRange));
    assert_eq!(memory.write(u64::MAX, as_secret(b"ab")), Err(Error::OutOfRange));
    assert_eq!(memory.lend(&[0, 13], 4, |_| ()), Err(Error::OutOfRange));
    assert!(matches!(memory.lend(&[0, 3], 4, |_| ()), Err(Error::Invalid(_))));
    assert_eq!(Heap.scratch(u64::MAX).err(), Some(Error::OutOfMemory));
}
