//! Keys, masks and limbs as columns of words, for work on whole vectors.

use std::hint::black_box;
use std::ops::{Deref, DerefMut};

use oubliette_primitives::{Byte, Choice, Secret, SecretBytes, Word};

/// The bytes in a word.
pub(crate) const WORD: usize = size_of::<u32>();

/// A word for each row, wiped when it is dropped.
#[derive(Clone)]
pub(crate) struct Words<T: Word = u32>(Vec<Secret<T>>);

impl<T: Word> Words<T> {
    pub(crate) fn zeroed(len: usize) -> Self {
        Self(vec![Secret::default(); len])
    }
}

impl Words {
    /// All ones for each choice that is true, and zero for the others.
    pub(crate) fn masks(choices: &[Choice]) -> Self {
        black_box(choices.iter().map(|choice| -choice.to_word::<u32>()).collect())
    }

    /// The big-endian word at `offset` in each of `rows`, which are `width` bytes wide.
    pub(crate) fn at(rows: &[Byte], width: usize, offset: usize) -> Self {
        rows.chunks_exact(width).map(|row| row.load_ordered(offset)).collect()
    }
}

impl<T: Word> FromIterator<Secret<T>> for Words<T> {
    #[inline(always)]
    fn from_iter<I: IntoIterator<Item = Secret<T>>>(words: I) -> Self {
        Self(words.into_iter().collect())
    }
}

impl<T: Word> Deref for Words<T> {
    type Target = [Secret<T>];

    #[inline(always)]
    fn deref(&self) -> &[Secret<T>] {
        &self.0
    }
}

impl<T: Word> DerefMut for Words<T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [Secret<T>] {
        &mut self.0
    }
}

impl<T: Word> Drop for Words<T> {
    fn drop(&mut self) {
        self.0.fill(Secret::default());
        zeroize::optimization_barrier(&self.0[..]);
    }
}
