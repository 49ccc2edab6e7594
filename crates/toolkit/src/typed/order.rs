//! Rewrites elements so that the order of their bytes is the order of a key, and back.

use alloc::vec;
use alloc::vec::Vec;
use core::cmp::Reverse;
use core::marker::PhantomData;

use oubliette_primitives::{Recoding, Towards};

use super::Element;
use crate::{Byte, Secret, SecretBytes, Word};

/// Stands for one number of an element, in the closure of
/// [`sort_by_key`](super::Items::sort_by_key).
///
/// # Leakage
/// None. It holds no value.
#[derive(Clone, Copy)]
pub struct Field {
    offset: usize,
    size: usize,
    /// The bits to flip so that it sorts as an unsigned number.
    flips: u128,
    /// A float sorts as its rank does.
    is_float: bool,
}

impl Field {
    pub(super) fn unsigned(offset: usize, size: usize) -> Self {
        Self { offset, size, flips: 0, is_float: false }
    }

    pub(super) fn signed(offset: usize, size: usize) -> Self {
        Self { flips: 1 << (8 * size - 1), ..Self::unsigned(offset, size) }
    }

    pub(super) fn float(offset: usize, size: usize) -> Self {
        Self { is_float: true, ..Self::unsigned(offset, size) }
    }

    /// A number that tells apart the sizes, signs and directions, and floats from integers.
    pub(super) fn kind(self) -> u64 {
        let [lowest, highest] = [0, 8 * self.size - 1].map(|at| (self.flips >> at) as u64 & 1);
        u64::from(self.is_float) << 7 | (self.size as u64) << 2 | highest << 1 | lowest
    }
}

/// What elements are sorted by: a [`Field`], a tuple or array of keys, all the fields of a struct,
/// or the [`Reverse`] of a key. Only this crate and its macro implement it.
///
/// # Leakage
/// Which fields it has.
pub trait Key: Copy {
    #[doc(hidden)]
    fn each_field(self, visit: &mut dyn FnMut(Field));
}

impl Key for Field {
    fn each_field(self, visit: &mut dyn FnMut(Field)) {
        visit(self);
    }
}

impl<K: Key> Key for Reverse<K> {
    fn each_field(self, visit: &mut dyn FnMut(Field)) {
        self.0.each_field(&mut |field| visit(Field { flips: !field.flips, ..field }));
    }
}

impl<K: Key, const N: usize> Key for [K; N] {
    fn each_field(self, visit: &mut dyn FnMut(Field)) {
        self.into_iter().for_each(|key| key.each_field(visit));
    }
}

/// In its sortable form an element has its key first, as big-endian unsigned numbers, and then its
/// other bytes. It is no wider, since a sort costs in proportion to the width. Floats of the
/// key that are equal have one sortable form, so a zero loses its sign there and a NaN its payload.
pub(super) struct Order<T> {
    key_len: usize,
    /// Each part that moves or changes, with its offset in the sortable form.
    parts: Vec<(Field, usize)>,
    element: PhantomData<fn() -> T>,
}

impl<T: Element> Order<T> {
    pub fn new(key: impl Key) -> Self {
        let width = T::SIZE;
        let (mut parts, mut placed, mut end) = (Vec::new(), vec![false; width], 0);
        key.each_field(&mut |field| {
            // A field that comes again can break no tie.
            if !placed[field.offset] {
                placed[field.offset..][..field.size].fill(true);
                parts.push((field, end));
                end += field.size;
            }
        });
        // The other bytes stay where they are, but for those in the key's way, which take its room.
        let key_len = end;
        let in_the_way = (0..key_len).filter(|&at| !placed[at]);
        let moves = Vec::from_iter(in_the_way.zip((key_len..width).filter(|&at| placed[at])));
        for mut run in moves.chunk_by(|a, b| (a.0 + 1, a.1 + 1) == *b) {
            while let [(offset, place), ..] = *run {
                let size = 1 << run.len().min(size_of::<u128>()).ilog2();
                parts.push((Field::unsigned(offset, size), place));
                run = &run[size..];
            }
        }
        Self { key_len, parts, element: PhantomData }
    }

    pub fn key_len(&self) -> usize {
        self.key_len
    }

    /// Whether every element comes back from its sortable form with the bits that it had.
    pub fn is_lossless(&self) -> bool {
        !self.parts.iter().any(|(field, _)| field.is_float)
    }
}

impl<T: Element> Recoding for Order<T> {
    fn recode(&self, towards: Towards, old: &[Byte], new: &mut [Byte]) {
        for &(field, place) in &self.parts {
            let copy = match field.size {
                4 if field.is_float => copy_f32::<T>,
                8 if field.is_float => copy_f64::<T>,
                1 => copy::<T, u8>,
                2 => copy::<T, u16>,
                4 => copy::<T, u32>,
                8 => copy::<T, u64>,
                _ => copy::<T, u128>,
            };
            copy(field, place, place < self.key_len, towards, old, new);
        }
    }
}

/// Copies one part of each row between its two places.
fn copy<T: Element, W: Word>(
    field: Field,
    place: usize,
    is_key: bool,
    towards: Towards,
    old: &[Byte],
    new: &mut [Byte],
) {
    let flips = Secret::new(field.flips).cast::<W>();
    let (offsets, flips) = match towards {
        Towards::Sortable => ([field.offset, place], flips.swap_bytes()),
        Towards::Plain => ([place, field.offset], flips),
    };
    match (is_key, field.flips) {
        (false, _) => each_row::<T, W>(old, new, offsets, |part| part),
        (true, 0) => each_row::<T, W>(old, new, offsets, Secret::swap_bytes),
        (true, _) => each_row::<T, W>(old, new, offsets, |part| part.swap_bytes() ^ flips),
    }
}

macro_rules! floats {
    ($($name:ident $float:ident $bits:ident),*) => {$(
        /// As [`copy`], for a float. Only a part of the key is taken for one.
        fn $name<T: Element>(
            field: Field,
            place: usize,
            _: bool,
            towards: Towards,
            old: &[Byte],
            new: &mut [Byte],
        ) {
            let flips = field.flips as $bits;
            match towards {
                Towards::Sortable => each_row::<T, $bits>(old, new, [field.offset, place], |bits| {
                    (Secret::<$float>::from_bits(bits).rank() ^ flips).swap_bytes()
                }),
                Towards::Plain => each_row::<T, $bits>(old, new, [place, field.offset], |rank| {
                    Secret::<$float>::from_rank(rank.swap_bytes() ^ flips).to_bits()
                }),
            }
        }
    )*};
}
floats!(copy_f32 f32 u32, copy_f64 f64 u64);

#[inline(always)]
fn each_row<T: Element, W: Word>(
    old: &[Byte],
    new: &mut [Byte],
    offsets: [usize; 2],
    change: impl Fn(Secret<W>) -> Secret<W>,
) {
    // Stated here, the bound is not checked again for each row.
    let [from, to] = offsets.map(|offset| offset.min(T::SIZE.saturating_sub(size_of::<W>())));
    for (old, new) in old.chunks_exact(T::SIZE).zip(new.chunks_exact_mut(T::SIZE)) {
        new.store(to, change(old.load(from)));
    }
}
