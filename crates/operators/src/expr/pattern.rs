//! `LIKE` with a secret pattern.
//!
//! The state has a bit for each position in the text, which is set if the pattern so far can end
//! there. Each byte of the pattern moves all the bits at once, by every rule, and picks one result.

use oubliette_primitives::{Byte, Choice, Result, Secret, SecretBytes};
use oubliette_protocol::{ANY_CHARACTER, ANY_TEXT, Type};

use super::Kernel;
use crate::Vector;
use crate::scalar::put;

type Bits = Secret<u64>;

const POSITIONS: usize = u64::BITS as usize;

impl Kernel<'_> {
    pub(super) fn like(self, text: &Vector, pattern: &Vector) -> Result<Vector> {
        let steps: Vec<_> = pattern.cells().at(0)[1..].iter().copied().map(Step::new).collect();
        let mut spans = vec![Span::default(); text.ty().payload_width() / POSITIONS + 1];
        self.strict([text, pattern], Type::Boolean, None, |[text, _], present, cell| {
            let mut parts = text.chunks(POSITIONS);
            spans.fill_with(|| Span::new(parts.next().unwrap_or_default()));
            spans[0].reached = Secret::new(1);
            steps.iter().for_each(|step| step.take(&mut spans));
            let ends =
                spans.iter().fold(Bits::new(0), |any, span| any | (span.reached & !span.text));
            put(cell, present, ends.is_nonzero().to_word::<u8>());
            Choice::FALSE
        })
    }
}

/// Sixty-four positions of a text, a bit for each.
#[derive(Clone, Copy, Default)]
struct Span {
    /// Each bit of the bytes.
    planes: [Bits; 8],
    /// The bytes that are not padding.
    text: Bits,
    /// The bytes that continue a character.
    inner: Bits,
    reached: Bits,
}

impl Span {
    fn new(bytes: &[Byte]) -> Self {
        const LOW_BITS: u64 = 0x0101_0101_0101_0101;
        /// Multiplying by this gathers the low bits of a word's bytes into its top byte.
        const GATHER: u64 = 0x0102_0408_1020_4080;
        let mut padded = [Byte::new(0); POSITIONS];
        padded[..bytes.len()].copy_from_slice(bytes);
        let mut planes = [Bits::new(0); 8];
        for at in (0..bytes.len()).step_by(8) {
            let word = padded.load::<u64>(at);
            for (bit, plane) in (0..).zip(&mut planes) {
                *plane |= ((((word >> bit) & LOW_BITS) * GATHER) >> 56) << at as u32;
            }
        }
        let text = planes.iter().fold(Bits::new(0), |any, plane| any | *plane);
        Self { planes, text, inner: planes[7] & !planes[6], reached: Bits::new(0) }
    }
}

/// One byte of a pattern.
struct Step {
    /// For each bit of the byte, all ones or all zeros.
    planes: [Bits; 8],
    any_text: Choice,
    any_character: Choice,
    padding: Choice,
}

impl Step {
    fn new(byte: Byte) -> Self {
        Self {
            planes: std::array::from_fn(|bit| Bits::new(u64::MAX).only_if(byte.bit(bit as u32))),
            any_text: byte.equals(ANY_TEXT),
            any_character: byte.equals(ANY_CHARACTER),
            padding: byte.is_zero(),
        }
    }

    #[inline]
    fn take(&self, spans: &mut [Span]) {
        let (mut carry, mut started) = (Secret::new(0_u128), Choice::FALSE);
        for span in spans {
            let planes = span.planes.iter().zip(self.planes);
            let unlike = planes.fold(Bits::new(0), |any, (text, own)| any | (*text ^ own));
            let matched = span.reached & self.any_character.select(span.text, !unlike);
            // Added to the rest of its character, a bit is carried to the start of the next.
            let skipped = span.inner.only_if(self.any_character);
            let moved = (matched.cast::<u128>() << 1) + skipped.cast() + carry;
            carry = moved >> 64;

            let onwards = started.select(Bits::new(u64::MAX), span.reached | -span.reached);
            started |= span.reached.is_nonzero();

            let next = self.any_text.select(onwards & !span.inner, moved.cast() & !skipped);
            span.reached = self.padding.select(span.reached, next);
        }
    }
}
