#![allow(unsafe_code)]

use alloc::vec::Vec;

use crate::{Choice, Secret, Word, arch, memcheck};

/// One secret byte. Slices of them have the methods of [`SecretBytes`].
///
/// # Leakage
/// None.
pub type Byte = Secret<u8>;

/// Views plain bytes as secret ones.
///
/// # Leakage
/// The length.
#[inline(always)]
pub fn as_secret(bytes: &[u8]) -> &[Byte] {
    // SAFETY: `Byte` is a transparent wrapper around `u8`.
    unsafe { core::slice::from_raw_parts(bytes.as_ptr().cast(), bytes.len()) }
}

/// Views plain bytes as secret ones that can be written, to hand secrets to a cipher or a hash.
///
/// # Leakage
/// Whatever the owner of the plain bytes then does with them, which no type checks. Memcheck still
/// takes them for secret. To make a secret public, use `declassify`.
#[inline(always)]
pub fn as_secret_mut(bytes: &mut [u8]) -> &mut [Byte] {
    // SAFETY: `Byte` is a transparent wrapper around `u8`.
    unsafe { core::slice::from_raw_parts_mut(bytes.as_mut_ptr().cast(), bytes.len()) }
}

#[inline(always)]
pub(crate) fn raw(bytes: &[Byte]) -> &[u8] {
    // SAFETY: `Byte` is a transparent wrapper around `u8`.
    unsafe { core::slice::from_raw_parts(bytes.as_ptr().cast(), bytes.len()) }
}

#[inline(always)]
pub(crate) fn raw_mut(bytes: &mut [Byte]) -> &mut [u8] {
    // SAFETY: `Byte` is a transparent wrapper around `u8`.
    unsafe { core::slice::from_raw_parts_mut(bytes.as_mut_ptr().cast(), bytes.len()) }
}

/// Oblivious operations on a slice of secret bytes. It is sealed.
///
/// ```
/// # use oubliette_primitives::{Buffer, SecretBytes, as_secret};
/// let mut best = Buffer::classify(b"pear")?;
/// let other = as_secret(b"plum");
/// let later = best.less(other);
/// best.assign_if(later, other);
/// assert_eq!(best.declassify("an example"), b"plum");
/// # Ok::<(), oubliette_primitives::Error>(())
/// ```
///
/// # Leakage
/// Lengths and offsets.
///
/// # Panics
/// As slices do: where an offset lies past the end, or two slices differ in length.
pub trait SecretBytes: sealed::Slice {
    /// The little-endian number at `offset`.
    ///
    /// # Leakage
    /// The offset.
    fn load<T: Word>(&self, offset: usize) -> Secret<T>;
    /// Writes a little-endian number at `offset`. For a key that is compared byte by byte, use
    /// [`store_ordered`](Self::store_ordered).
    ///
    /// # Leakage
    /// The offset.
    fn store<T: Word>(&mut self, offset: usize, value: Secret<T>);
    /// The number that [`store_ordered`](Self::store_ordered) wrote at `offset`.
    ///
    /// # Leakage
    /// The offset.
    fn load_ordered<T: Word>(&self, offset: usize) -> Secret<T>;
    /// Writes a number at `offset` so that the order of the bytes is that of the numbers: the highest
    /// byte first, and the sign inverted.
    ///
    /// ```
    /// # use oubliette_primitives::{Heap, Rows, Secret, SecretBytes};
    /// let mut rows = Rows::scratch(&Heap, 4, 4)?;
    /// rows.update(|at, row| Ok(row.store_ordered(0, Secret::new([300, 2, -256, 1][at as usize]))))?;
    /// rows.sort_by_bytes(4)?;
    /// assert_eq!(rows.to_buffer()?.load_ordered::<i32>(0).declassify("an example"), -256);
    /// # Ok::<(), oubliette_primitives::Error>(())
    /// ```
    ///
    /// # Leakage
    /// The offset.
    fn store_ordered<T: Word>(&mut self, offset: usize, value: Secret<T>);
    /// Becomes a copy of `other` if `choice` is true.
    ///
    /// # Leakage
    /// The length.
    fn assign_if(&mut self, choice: Choice, other: &Self);
    /// Trades contents with `other` if `choice` is true.
    ///
    /// # Leakage
    /// The length.
    fn swap_if(&mut self, choice: Choice, other: &mut Self);
    /// Whether the two hold the same bytes.
    ///
    /// # Leakage
    /// The length.
    fn equals(&self, other: &Self) -> Choice;
    /// Whether this comes before `other`, byte by byte.
    ///
    /// # Leakage
    /// The length.
    fn less(&self, other: &Self) -> Choice;
    /// Sets every byte to zero.
    ///
    /// # Leakage
    /// The length.
    fn clear(&mut self);
    /// A public copy of the bytes, which nothing wipes. `reason` says why the host may learn them.
    ///
    /// # Leakage
    /// The bytes.
    fn declassify(&self, reason: &'static str) -> Vec<u8>;
}

mod sealed {
    pub trait Slice {}
    impl Slice for [super::Byte] {}
}

impl SecretBytes for [Byte] {
    #[inline(always)]
    fn load<T: Word>(&self, offset: usize) -> Secret<T> {
        let mut wide = [0; 16];
        wide[..size_of::<T>()].copy_from_slice(&raw(self)[offset..][..size_of::<T>()]);
        Secret::new(u128::from_le_bytes(wide)).cast()
    }

    #[inline(always)]
    fn store<T: Word>(&mut self, offset: usize, value: Secret<T>) {
        let wide = value.cast::<u128>().0.to_le_bytes();
        raw_mut(self)[offset..][..size_of::<T>()].copy_from_slice(&wide[..size_of::<T>()]);
    }

    #[inline(always)]
    fn load_ordered<T: Word>(&self, offset: usize) -> Secret<T> {
        self.load::<T>(offset).swap_bytes() ^ sign_bit::<T>()
    }

    #[inline(always)]
    fn store_ordered<T: Word>(&mut self, offset: usize, value: Secret<T>) {
        self.store(offset, (value ^ sign_bit::<T>()).swap_bytes());
    }

    #[inline]
    fn assign_if(&mut self, choice: Choice, other: &Self) {
        assert_eq!(self.len(), other.len());
        arch::assign_block(choice.0, raw_mut(self), raw(other));
    }

    #[inline]
    fn swap_if(&mut self, choice: Choice, other: &mut Self) {
        assert_eq!(self.len(), other.len());
        arch::swap_blocks(choice.0, raw_mut(self), raw_mut(other));
    }

    #[inline]
    fn equals(&self, other: &Self) -> Choice {
        let difference = words(self, other).fold(0, |seen, (a, b)| seen | (a ^ b));
        Secret::new(difference).is_zero()
    }

    #[inline]
    fn less(&self, other: &Self) -> Choice {
        // The borrow of a long subtraction, with the verdict on the later words as the low word.
        Choice(words(self, other).rfold(0, |later, (a, b)| arch::below_wide([0, a], [later, b])))
    }

    #[inline]
    fn clear(&mut self) {
        raw_mut(self).fill(0);
    }

    fn declassify(&self, reason: &'static str) -> Vec<u8> {
        let mut public = raw(self).to_vec();
        memcheck::declassify(public.as_mut_slice(), reason);
        public
    }
}

/// Zero for a type that has no sign.
#[inline(always)]
fn sign_bit<T: Word>() -> T {
    T::narrow(u128::from(T::SIGNED) << (8 * size_of::<T>() - 1))
}

/// Pairs up the big-endian words of two slices; the last pair may be shorter.
#[inline(always)]
fn words<'a>(a: &'a [Byte], b: &'a [Byte]) -> impl DoubleEndedIterator<Item = (u64, u64)> + 'a {
    assert_eq!(a.len(), b.len());
    let (a, b) = (raw(a), raw(b));
    // The last word may overlap the one before, which changes no comparison.
    let last = |bytes: &[u8]| match bytes.last_chunk() {
        Some(word) => u64::from_be_bytes(*word),
        None => bytes.iter().fold(0, |word, byte| word << 8 | u64::from(*byte)),
    };
    let whole = a.as_chunks().0.iter().zip(b.as_chunks().0);
    let whole = whole.map(|(a, b)| (u64::from_be_bytes(*a), u64::from_be_bytes(*b)));
    whole.chain((!a.len().is_multiple_of(8)).then(|| (last(a), last(b))))
}
