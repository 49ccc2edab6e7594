//! `LIKE` with a secret pattern.
//!
//! The rows are turned on their side, so that a word holds one bit of each of many rows. For each
//! byte of the pattern and each position in the text, some bitwise operations then tell of all
//! those rows at once whether the pattern so far can end there. Every byte goes through every rule.

use std::array::from_fn;
use std::ops::BitOr;

use oubliette_primitives::{Byte, Choice, Result, Secret, SecretBytes};
use oubliette_protocol::{ANY_CHARACTER, ANY_TEXT, Type};
use zeroize::{DefaultIsZeroes, Zeroizing};

use super::Kernel;
use super::bit_slices::{BITS, Rows, WORDS, transpose};
use crate::Vector;
use crate::plane::Plane;
use crate::scalar::{is_present, put};

/// The rows that are matched at once.
const ROWS: usize = WORDS * BITS;
/// The positions that are turned at once.
const SPAN: usize = size_of::<u64>();

impl Kernel<'_> {
    pub(super) fn like(self, text: &Vector, pattern: &Vector) -> Result<Vector> {
        let (cells, pattern, len) = (text.cells(), pattern.cells().at(0), self.live.len());
        let steps = Zeroizing::new(Vec::from_iter(pattern[1..].iter().copied().map(Step::new)));
        let (mut carries, mut matched) = (vec![Rows::default(); steps.len()], Rows::default());
        Vector::build(Type::Boolean, len, |row, cell| {
            if row % ROWS == 0 {
                matched = matches(cells, row..len.min(row + ROWS), &steps, &mut carries);
            }
            let present = is_present(cells.at(row)) & is_present(pattern);
            let matched = matched.0[row % ROWS / BITS].bit((row % BITS) as u32);
            put(cell, present, matched.to_word::<u8>());
        })
    }
}

/// Which of the `rows` match. Each step keeps in `carries` what it reached between two spans.
#[inline(never)]
fn matches(
    cells: Plane,
    rows: std::ops::Range<usize>,
    steps: &[Step],
    carries: &mut [Rows],
) -> Rows {
    let mut matched = Rows::default();
    carries.fill(Rows::default());
    // The last span reaches past the payload, so that every text is followed by a zero.
    for start in (0..cells.at(rows.start).len()).step_by(SPAN) {
        let span = Position::span(rows.clone().map(|row| &cells.at(row)[1 + start..]));
        let mut reached = [Rows::default(); SPAN + 1];
        reached[0] = Rows::all(Choice::new(start == 0));
        for (step, carry) in steps.iter().zip(&mut *carries) {
            step.take(&span, &mut reached, carry);
        }
        for (position, reached) in span.iter().zip(reached) {
            matched = matched | (reached & !(position.leads | position.continues));
        }
    }
    matched
}

/// One byte of each row's text.
struct Position {
    planes: [Rows; 8],
    /// Where it starts a character.
    leads: Rows,
    /// Where it is a later byte of one.
    continues: Rows,
}

impl Position {
    /// The first bytes of each text, or zeros past its end.
    #[inline(always)]
    fn span<'a>(texts: impl Iterator<Item = &'a [Byte]>) -> [Self; SPAN] {
        let mut square = [Rows::default(); BITS];
        for (row, text) in texts.enumerate() {
            square[row % BITS].0[row / BITS] = match text.len() {
                SPAN.. => text.load(0),
                _ => text.iter().rfold(Secret::new(0), |word, byte| (word << 8) | byte.cast()),
            };
        }
        transpose(&mut square);
        from_fn(|at| {
            let planes: [Rows; 8] = from_fn(|bit| square[8 * at + bit]);
            let text = planes.into_iter().fold(Rows::default(), Rows::bitor);
            let continues = planes[7] & !planes[6];
            Self { planes, leads: text & !continues, continues }
        })
    }
}

/// One byte of a pattern. Each field is the same for all rows.
#[derive(Clone, Copy, Default)]
struct Step {
    /// The opposite of each bit of the byte.
    unwanted: [Rows; 8],
    any_text: Rows,
    any_character: Rows,
    /// Whether it matches the empty text, as `%` and the pattern's padding do.
    optional: Rows,
}

impl DefaultIsZeroes for Step {}

impl Step {
    fn new(byte: Byte) -> Self {
        Self {
            unwanted: from_fn(|bit| Rows::all(!byte.bit(bit as u32))),
            any_text: Rows::all(byte.equals(ANY_TEXT)),
            any_character: Rows::all(byte.equals(ANY_CHARACTER)),
            optional: Rows::all(byte.equals(ANY_TEXT) | byte.is_zero()),
        }
    }

    /// A wild step also stops inside a character, and in the padding. That does no harm: nothing
    /// but `%` can go on from the first, and nothing but the end of the pattern from the second.
    #[inline(always)]
    fn take(&self, span: &[Position; SPAN], reached: &mut [Rows; SPAN + 1], carry: &mut Rows) {
        let mut before = reached[0];
        let mut now = *carry | (before & self.optional);
        reached[0] = now;
        for (position, reached) in span.iter().zip(&mut reached[1..]) {
            let mut equal = position.planes[0] ^ self.unwanted[0];
            for bit in 1..8 {
                equal = equal & (position.planes[bit] ^ self.unwanted[bit]);
            }
            let enters = before & (equal | (self.any_character & position.leads));
            let stays = now & (self.any_text | (self.any_character & position.continues));
            before = *reached;
            now = enters | stays | (before & self.optional);
            *reached = now;
        }
        *carry = now;
    }
}
