//! Rewrites elements so that the order of their bytes is the order of a key, and back.

use alloc::vec;
use alloc::vec::Vec;
use core::cmp::Reverse;
use core::marker::PhantomData;

use super::Element;
use crate::{Buffer, Byte, Result, Rows, Secret, SecretBytes, Space, Word};

/// About how many bytes are rewritten at a time, which the processor's first cache holds.
const STAGE_BYTES: usize = 8 << 10;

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
}

impl Field {
    pub(super) fn new(offset: usize, size: usize, signed: bool) -> Self {
        Self { offset, size, flips: u128::from(signed) << (8 * size - 1) }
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

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Towards {
    Sortable,
    Plain,
}

/// In its sortable form an element has its key first, as big-endian unsigned numbers, and then its
/// other bytes. It is no wider, since a sort costs in proportion to the width.
pub(super) struct Order<T> {
    key_len: usize,
    /// Each part that moves or changes, with its offset in the sortable form.
    parts: Vec<(Field, usize)>,
    stage: Buffer,
    element: PhantomData<T>,
}

impl<T: Element> Order<T> {
    pub fn new(key: impl Key) -> Result<Self> {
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
        let (key_len, mut offset) = (end, 0);
        while offset < width {
            let free = placed[offset..].iter().take(8).take_while(|placed| !**placed).count();
            if free > 0 {
                let size = 1 << free.ilog2();
                parts.extend((offset != end).then_some((Field::new(offset, size, false), end)));
                end += size;
            }
            offset += 1 << free.max(1).ilog2();
        }
        let stage = Buffer::zeroed(STAGE_BYTES.next_multiple_of(width.max(1)))?;
        Ok(Self { key_len, parts, stage, element: PhantomData })
    }

    pub fn key_len(&self) -> usize {
        self.key_len
    }

    pub fn rewrite_rows<S: Space>(&mut self, rows: &mut Rows<S>, towards: Towards) -> Result<()> {
        rows.sweep(true, |_, rows| {
            self.rewrite(rows, towards);
            Ok(())
        })
    }

    /// Rewrites whole elements.
    pub fn rewrite(&mut self, rows: &mut [Byte], towards: Towards) {
        for rows in rows.chunks_mut(self.stage.len()) {
            let old = &mut self.stage[..rows.len()];
            old.copy_from_slice(rows);
            for &(field, place) in &self.parts {
                let copy = match field.size {
                    1 => copy::<T, u8>,
                    2 => copy::<T, u16>,
                    4 => copy::<T, u32>,
                    8 => copy::<T, u64>,
                    _ => copy::<T, u128>,
                };
                let (offsets, flips) = match towards {
                    Towards::Sortable => ([field.offset, place], [field.flips, 0]),
                    Towards::Plain => ([place, field.offset], [0, field.flips]),
                };
                copy(old, rows, offsets, flips);
            }
        }
    }
}

/// Copies one number of each row with its bytes reversed, and flips bits before and after.
fn copy<T: Element, W: Word>(
    old: &[Byte],
    new: &mut [Byte],
    offsets: [usize; 2],
    flips: [u128; 2],
) {
    let [before, after] = flips.map(|flips| Secret::new(flips).cast::<W>());
    // Stated here, the bound is not checked again for each row.
    let [from, to] = offsets.map(|offset| offset.min(T::SIZE.saturating_sub(size_of::<W>())));
    for (old, new) in old.chunks_exact(T::SIZE).zip(new.chunks_exact_mut(T::SIZE)) {
        new.store(to, (old.load::<W>(from) ^ before).swap_bytes() ^ after);
    }
}
