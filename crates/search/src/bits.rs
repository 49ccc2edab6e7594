//! Sets of documents as bitmaps, in rows of one word. Bit `i` stands for the number `i + 1`.

use oubliette_primitives::{Result, Rows, Secret, SecretBytes, Space};

use crate::passes::{derive, gather, reshape};

/// The bytes in a word.
pub(crate) const WORD: usize = size_of::<u64>();
/// The documents in a word.
pub(crate) const GROUP: usize = 64;

const EACH_BYTE: u64 = u64::MAX / 0xff;

/// `value` shifted left by the low six bits of `distance`.
#[inline]
pub(crate) fn shift_left(value: Secret<u64>, distance: Secret<u32>) -> Secret<u64> {
    (0..6).fold(value, |value, bit| distance.bit(bit).select(value << (1 << bit), value))
}

/// A one in each byte of `bytes` that is not zero.
#[inline]
pub(crate) fn nonzero_marks(bytes: Secret<u64>) -> Secret<u64> {
    let low = 0x7f * EACH_BYTE;
    ((((bytes & low) + low) | bytes) >> 7) & EACH_BYTE
}

/// A bit for each byte of `bytes`, which is set unless the byte is zero.
#[inline]
pub(crate) fn nonzero_bytes(bytes: Secret<u64>) -> Secret<u64> {
    (nonzero_marks(bytes) * 0x0102_0408_1020_4080) >> 56
}

/// The sum of the bytes, which must be below 256.
#[inline]
pub(crate) fn sum_of_bytes(bytes: Secret<u64>) -> Secret<u64> {
    (bytes * EACH_BYTE) >> 56
}

/// The number of bits that are set.
#[inline]
pub(crate) fn count_ones(word: Secret<u64>) -> Secret<u64> {
    let pairs = word - ((word >> 1) & (0x55 * EACH_BYTE));
    let nibbles = (pairs & (0x33 * EACH_BYTE)) + ((pairs >> 2) & (0x33 * EACH_BYTE));
    sum_of_bytes((nibbles + (nibbles >> 4)) & (0x0f * EACH_BYTE))
}

/// The number of documents in `set`.
pub(crate) fn count<S: Space>(set: &mut Rows<S>) -> Result<Secret<u64>> {
    let mut count = Secret::new(0);
    set.scan(|_, word| {
        count += count_ones(word.load(0));
        Ok(())
    })?;
    Ok(count)
}

/// The numbers (`u32`) in `set`, and then zeros up to `len`. The caller knows that they fit.
pub(crate) fn numbers<S: Space>(set: &mut Rows<S>, len: u64) -> Result<Rows<S>> {
    let words = derive(set, WORD + 4, |i, word, row| {
        let word = word.load::<u64>(0);
        row.store(0, word);
        row.store(WORD, Secret::new((i * GROUP as u64) as u32 + 1).only_if(word.is_nonzero()));
        Ok(())
    })?;
    let numbers = derive(&mut gather(words, len.min(set.len()))?, 4 * GROUP, |_, row, numbers| {
        let (word, first) = (row.load::<u64>(0), row.load::<u32>(WORD));
        for (bit, number) in (0..).zip(numbers.chunks_exact_mut(4)) {
            number.store(0, (first + bit).only_if(word.bit(bit)));
        }
        Ok(())
    })?;
    gather(reshape(numbers, 4)?, len)
}
