//! Functions of zero-padded UTF-8.

use oubliette_primitives::{Buffer, Byte, Choice, Result, Secret, SecretBytes};
use oubliette_protocol::Type;

use super::Kernel;
use crate::Vector;
use crate::context::Fault;
use crate::scalar::{clear_unless, put, trimmed_backwards};

pub(super) const WORD: usize = size_of::<u64>();

/// Whether a byte is not the second, third or fourth of a character.
#[inline(always)]
pub(super) fn leads(byte: Byte) -> Choice {
    (byte & 0xC0).differs(0x80)
}

pub(super) fn characters(text: &[Byte]) -> Secret<i32> {
    text.iter().fold(Secret::new(0), |sum, &byte| sum + (leads(byte) & byte.is_nonzero()).to_word())
}

impl Kernel<'_> {
    pub(super) fn resize_text(self, text: &Vector, to: Type) -> Result<Vector> {
        if to.payload_width() == text.ty().payload_width() {
            return Ok(text.retyped(to));
        }
        let kept = to.payload_width().min(text.ty().payload_width());
        let fault = (kept < text.ty().payload_width()).then_some(Fault::TextTooLong);
        self.strict([text], to, fault, |[text], present, cell| {
            cell[0] = present.to_word();
            cell[1..][..kept].copy_from_slice(&text[..kept]);
            text[kept..].iter().fold(Byte::new(0), |seen, byte| seen | *byte).is_nonzero()
        })
    }

    pub(super) fn length(self, text: &Vector) -> Result<Vector> {
        self.strict([text], Type::Int, None, |[text], present, cell| {
            put(cell, present, characters(text));
            Choice::FALSE
        })
    }

    pub(super) fn concat(self, a: &Vector, b: &Vector, ty: Type) -> Result<Vector> {
        let (split, kept) = (a.ty().payload_width(), ty.payload_width());
        let width = split + b.ty().payload_width();
        let mut spare = spare_for(width)?;
        let fault = (kept < width).then_some(Fault::TextTooLong);
        self.strict([a, b], ty, fault, |[a, b], present, cell| {
            SecretBytes::clear(&mut spare[..split]);
            spare[split..width].copy_from_slice(b);
            let unused = a.iter().fold(Secret::new(0), |sum, byte| sum + byte.is_zero().to_word());
            skip(&mut spare, width, unused, split);
            spare.iter_mut().zip(a).for_each(|(to, &byte)| *to |= byte);
            put_text(cell, present, &spare);
            spare[kept].is_nonzero()
        })
    }

    pub(super) fn trim_start(self, text: &Vector) -> Result<Vector> {
        let width = text.ty().payload_width();
        let mut spare = spare_for(width)?;
        self.strict([text], text.ty(), None, |[text], present, cell| {
            let (mut blank, mut blanks) = (Choice::TRUE, Secret::new(0));
            for byte in text {
                blank &= byte.equals(b' ');
                blanks += blank.to_word();
            }
            spare[..width].copy_from_slice(text);
            skip(&mut spare, width, blanks, width);
            put_text(cell, present, &spare);
            Choice::FALSE
        })
    }

    pub(super) fn trim_end(self, text: &Vector) -> Result<Vector> {
        self.strict([text], text.ty(), None, |[text], present, cell| {
            cell[0] = present.to_word();
            cell.iter_mut().rev().zip(trimmed_backwards(text)).for_each(|(to, byte)| *to = byte);
            Choice::FALSE
        })
    }

    pub(super) fn substring(
        self,
        text: &Vector,
        start: &Vector,
        count: Option<&Vector>,
    ) -> Result<Vector> {
        let width = text.ty().payload_width();
        let clamp = |position: Secret<i128>| position.max(0).min(width as i128 + 1).cast::<u64>();
        let mut spare = spare_for(width)?;
        let (operands, bounded) = ([text, start, count.unwrap_or(start)], count.is_some());
        let fault = bounded.then_some(Fault::NegativeLength);
        self.strict(operands, text.ty(), fault, |[text, start, count], present, cell| {
            let (start, count) = (start.load::<i64>(0).cast::<i128>(), count.load::<i64>(0));
            let end = if bounded { start + count.cast() } else { Secret::new(i128::MAX) };
            cut(text, clamp(start), clamp(end).only_if(present), &mut spare);
            cell[0] = present.to_word();
            cell[1..].copy_from_slice(&spare[..width]);
            count.is_negative()
        })
    }
}

/// Leaves the characters from position `start` up to `end` at the front of `spare`, which is zeros
/// past the width of `text`.
pub(super) fn cut(text: &[Byte], start: Secret<u64>, end: Secret<u64>, spare: &mut [Byte]) {
    let (mut position, mut skipped) = (Secret::new(0_u64), Secret::new(0_u64));
    for (to, &byte) in spare.iter_mut().zip(text) {
        position += leads(byte).to_word();
        skipped += position.less(start).to_word();
        *to = byte.only_if(position.less(end));
    }
    skip(spare, text.len(), skipped, text.len());
}

/// Room for [`skip`] to work on `width` bytes.
pub(super) fn spare_for(width: usize) -> Result<Buffer> {
    Buffer::zeroed(2 * width + WORD)
}

/// Writes the front of `text` as a cell, or NULL.
pub(super) fn put_text(cell: &mut [Byte], present: Choice, text: &[Byte]) {
    let width = cell.len() - 1;
    cell[0] = present.to_word();
    cell[1..].copy_from_slice(&text[..width]);
    clear_unless(&mut cell[1..], present);
}

/// Drops the first `count` bytes, which are at `most` so many, of `spare`, which is zeros past `width`.
pub(super) fn skip(spare: &mut [Byte], width: usize, count: Secret<u64>, most: usize) {
    // A shift by a secret distance is a shift, or none, by each power of two.
    for bit in 0..=most.ilog2() {
        let moves = count.bit(bit);
        for at in (0..width).step_by(WORD) {
            spare.store(at, moves.select(spare.load::<u64>(at + (1 << bit)), spare.load(at)));
        }
    }
}
