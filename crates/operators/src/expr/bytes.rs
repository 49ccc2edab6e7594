//! `UUID`, `BYTEA` and `JSONB`, to text and back.

use oubliette_primitives::{Buffer, Byte, Choice, Result, Secret};
use oubliette_protocol::{BYTEA_ESCAPE, JSONB_MARK, Type};

use super::Kernel;
use super::gaps::Gaps;
use super::parse::INVALID;
use super::text::{put_text, skip, spare_for};
use crate::Vector;
use crate::context::Fault;
use crate::scalar::put;

const UUID_FORM: [u8; 36] = *b"00000000-0000-0000-0000-000000000000";

fn uuid_digits() -> impl Iterator<Item = usize> {
    (0..UUID_FORM.len()).filter(|&at| UUID_FORM[at] == b'0')
}

fn hex(byte: Byte) -> [Byte; 2] {
    [byte >> 4, byte & 0x0F].map(|digit| digit.less(10).select(digit + b'0', digit + (b'a' - 10)))
}

impl Kernel<'_> {
    pub(super) fn print_uuid(self, value: &Vector, ty: Type) -> Result<Vector> {
        self.strict([value], ty, None, |[value], present, cell| {
            let mut text = UUID_FORM.map(Byte::new);
            uuid_digits()
                .zip(value.iter().copied().flat_map(hex))
                .for_each(|(at, it)| text[at] = it);
            put_text(cell, present, &text);
            Choice::FALSE
        })
    }

    pub(super) fn parse_uuid(self, text: &Vector) -> Result<Vector> {
        self.strict([text], Type::Uuid, INVALID, |[text], present, cell| {
            let byte = |at: usize| text.get(at).copied().unwrap_or_default();
            let (mut number, mut wrong) = (Secret::new(0_i128), byte(UUID_FORM.len()).is_nonzero());
            for (at, form) in UUID_FORM.into_iter().enumerate() {
                if form == b'0' {
                    let (digit, letter) = (byte(at) - b'0', (byte(at) | 0x20) - b'a');
                    wrong |= digit.at_least(10) & letter.at_least(6);
                    number = number << 4 | digit.less(10).select(digit, letter + 10).cast();
                } else {
                    wrong |= byte(at).differs(form);
                }
            }
            put(cell, present, number.swap_bytes());
            wrong
        })
    }

    pub(super) fn count_bytes(self, value: &Vector) -> Result<Vector> {
        self.strict([value], Type::Int, None, |[value], present, cell| {
            let ones = unescaped(value).map(|(_, counts)| counts.to_word::<i32>());
            put(cell, present, ones.fold(Secret::new(0), |sum, one| sum + one));
            Choice::FALSE
        })
    }

    pub(super) fn print_bytes(self, value: &Vector, ty: Type) -> Result<Vector> {
        let (width, kept) = (2 + 2 * value.ty().payload_width(), ty.payload_width());
        let (mut text, mut gaps) = (Buffer::zeroed(width + 1)?, Gaps::default());
        let fault = (kept < width).then_some(Fault::TextTooLong);
        self.strict([value], ty, fault, |[value], present, cell| {
            let digits = unescaped(value).flat_map(|(byte, is)| hex(byte).map(|it| it.only_if(is)));
            let all = b"\\x".map(Byte::new).into_iter().chain(digits);
            text.iter_mut().zip(all).for_each(|(to, byte)| *to = byte);
            gaps.close(&mut text);
            put_text(cell, present, &text);
            text[kept].is_nonzero()
        })
    }

    /// The normal form, as a type of the same width.
    pub(super) fn print_jsonb(self, value: &Vector, ty: Type) -> Result<Vector> {
        let width = ty.payload_width();
        let mut spare = spare_for(width)?;
        self.strict([value], ty, None, |[value], present, cell| {
            let mut start = Secret::new(0);
            for (end, byte) in (1_u64..).zip(value) {
                (byte.equals(JSONB_MARK) & start.is_zero()).assign(&mut start, end.into());
            }
            spare[..width].copy_from_slice(value);
            skip(&mut spare, width, start, width);
            put_text(cell, present, &spare);
            Choice::FALSE
        })
    }
}

/// For each byte of a `BYTEA`'s payload, the byte that ends there, and whether one does.
fn unescaped(payload: &[Byte]) -> impl Iterator<Item = (Byte, Choice)> {
    let mut escaped = Choice::FALSE;
    payload.iter().map(move |&byte| {
        let value = byte - escaped.to_word();
        escaped = byte.equals(BYTEA_ESCAPE) & !escaped;
        (value, byte.is_nonzero() & !escaped)
    })
}
