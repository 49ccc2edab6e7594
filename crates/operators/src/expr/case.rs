//! `LOWER` and `UPPER`.
//!
//! No table can be indexed by a secret letter, so every letter beyond ASCII that has another case
//! is tried against every character. The characters are turned on their side for that, so that one
//! operation tries many. The other case may be longer or shorter, so each character is written with
//! room to spare, and the gaps are then closed.

use std::collections::BTreeMap;
use std::ops::BitOr;
use std::sync::LazyLock;

use oubliette_primitives::{Buffer, Byte, Choice, Result, Secret, SecretBytes};
use oubliette_protocol::{Type, simple_lower, simple_upper};
use zeroize::Zeroizing;

use super::Kernel;
use super::bit_slices::{BITS, BitSlice, WORDS, transpose};
use crate::Vector;
use crate::context::Fault;

/// The UTF-8 of one character, the first byte lowest, padded with zeros.
type Character = Secret<u32>;

const MAX_LEN: usize = size_of::<Character>();
/// The characters that are looked up at once.
const CHUNK: usize = WORDS * BITS;
/// No later character has a case.
const LAST_CASED: char = '\u{1FFFF}';

/// How to change each letter into one case.
pub(super) struct Mapping {
    /// The first of the 26 ASCII letters that change.
    first: u8,
    /// The other letters, by the bits that change in them, and then by all their bytes but the last.
    changes: BTreeMap<u32, BTreeMap<Vec<u8>, Vec<u8>>>,
}

pub(super) static LOWER: LazyLock<Mapping> = LazyLock::new(|| Mapping::new(b'A', simple_lower));
pub(super) static UPPER: LazyLock<Mapping> = LazyLock::new(|| Mapping::new(b'a', simple_upper));

impl Mapping {
    fn new(first: u8, map: fn(char) -> char) -> Self {
        let mut changes = BTreeMap::<_, BTreeMap<_, Vec<_>>>::new();
        for letter in ('\u{80}'..=LAST_CASED).filter(|&letter| map(letter) != letter) {
            let (mut from, mut to) = ([0; MAX_LEN], [0; MAX_LEN]);
            let last = letter.encode_utf8(&mut from).len() - 1;
            map(letter).encode_utf8(&mut to);
            let change = u32::from_le_bytes(from) ^ u32::from_le_bytes(to);
            let letters = changes.entry(change).or_default();
            letters.entry(from[..last].to_vec()).or_default().push(from[last]);
        }
        Self { first, changes }
    }

    /// Replaces each of a [`CHUNK`] of characters by the bits that change in it. `has` is room for
    /// which of them have each byte at each place.
    fn look_up(&self, characters: &mut [Byte], has: &mut [[BitSlice; 256]]) {
        let mut square = [BitSlice::default(); BITS];
        for (at, character) in characters.chunks_exact(MAX_LEN).enumerate() {
            square[at % BITS].0[at / BITS] = character.load::<u32>(0).cast();
        }
        transpose(&mut square);
        for (has, planes) in has.iter_mut().zip(square.chunks_exact(8)) {
            has[0] = BitSlice::all(Choice::TRUE);
            for (bit, &plane) in planes.iter().enumerate() {
                for byte in 0..1 << bit {
                    has[byte + (1 << bit)] = has[byte] & plane;
                    has[byte] = has[byte] & !plane;
                }
            }
        }
        square.fill(BitSlice::default());
        for (&change, letters) in &self.changes {
            let mut found = BitSlice::default();
            for (start, ends) in letters {
                let ends = ends.iter().map(|&end| has[start.len()][usize::from(end)]);
                let any = ends.fold(BitSlice::default(), BitSlice::bitor);
                let starts = start.iter().zip(&*has).map(|(&byte, has)| has[usize::from(byte)]);
                found = found | starts.fold(any, |all, one| all & one);
            }
            let mut bits = change;
            while bits != 0 {
                let plane = &mut square[bits.trailing_zeros() as usize];
                *plane = *plane | found;
                bits &= bits - 1;
            }
        }
        transpose(&mut square);
        for (at, character) in characters.chunks_exact_mut(MAX_LEN).enumerate() {
            character.store(0, square[at % BITS].0[at / BITS].cast::<u32>());
        }
    }
}

impl Kernel<'_> {
    pub(super) fn change_case(self, text: &Vector, mapping: &Mapping, ty: Type) -> Result<Vector> {
        let (width, cells) = (text.ty().payload_width(), text.cells());
        let rows = if text.is_repeated() { 1 } else { self.live.len() };
        // Of two bytes in a row, at most one starts a character beyond ASCII.
        let pairs = width.div_ceil(2);
        let mut changes = Buffer::zeroed((rows * pairs).next_multiple_of(CHUNK) * MAX_LEN)?;
        for (row, changes) in changes.chunks_exact_mut(pairs * MAX_LEN).take(rows).enumerate() {
            let text = &cells.at(row)[1..];
            for pair in 0..pairs {
                let [first, second] = [0, 1].map(|at| bytes_at(text, 2 * pair + at));
                changes.store(pair * MAX_LEN, text[2 * pair].at_least(0xC0).select(first, second));
            }
        }
        let mut has = Zeroizing::new(vec![BitSlice::default(); MAX_LEN * 256]);
        for chunk in changes.chunks_exact_mut(CHUNK * MAX_LEN) {
            mapping.look_up(chunk, has.as_chunks_mut().0);
        }

        let (wide, kept) = (width + width / 2, ty.payload_width());
        let mut spread = Buffer::zeroed(wide + MAX_LEN)?;
        let mut items = Zeroizing::new(vec![Secret::default(); wide]);
        let mut changes = changes.chunks_exact(pairs * MAX_LEN);
        let fault = (kept < wide).then_some(Fault::TextTooLong);
        self.strict([text], ty, fault, |[text], present, cell| {
            let changes = changes.next().unwrap_or_default();
            SecretBytes::clear(&mut spread[..]);
            for (at, &byte) in text.iter().enumerate() {
                let flip = (byte - mapping.first).less(26).to_word::<u32>() << 5;
                let change = byte.at_least(0xC0).select(changes.load(at / 2 * MAX_LEN), flip);
                let changed = character_at(text, at) ^ change;
                let to = at + at / 2;
                let both = spread.load::<u32>(to) | changed;
                spread.store(to, both);
            }
            close_gaps(&mut spread[..wide], &mut items);
            cell[0] = present.to_word();
            cell[1..].copy_from_slice(&spread[..kept]);
            spread[kept].is_nonzero()
        })
    }
}

/// The bytes from `at` on, or zeros past the end.
#[inline(always)]
fn bytes_at(text: &[Byte], at: usize) -> Character {
    match &text[at..] {
        rest if rest.len() >= MAX_LEN => rest.load(0),
        rest => rest.iter().rfold(Secret::new(0), |word, byte| (word << 8) | byte.cast()),
    }
}

/// The character that starts `at` this byte, or zero if none does.
#[inline(always)]
fn character_at(text: &[Byte], at: usize) -> Character {
    let masks = [(0x80, 0), (0xC0, 0xFFFF), (0xE0, 0xFF_FFFF), (0xF0, u32::MAX)];
    let longer = |mask, (least, its): (u8, u32)| text[at].at_least(least).select(its.into(), mask);
    bytes_at(text, at) & masks.into_iter().fold(Character::new(0xFF), longer)
}

/// Moves the bytes that are not zero to the front, in order. `items` is as much room.
fn close_gaps(bytes: &mut [Byte], items: &mut [Secret<u32>]) {
    // An item is a byte, under the distance that it must move.
    let mut gaps = Secret::new(0_u32);
    for (item, byte) in items.iter_mut().zip(&*bytes) {
        *item = (gaps << 8 | byte.cast()).only_if(byte.is_nonzero());
        gaps += byte.is_zero().to_word();
    }
    // Moving by the lowest bit of each distance first, no two items ever meet.
    for bit in 0..=items.len().ilog2() {
        for at in 1 << bit..items.len() {
            let moved = items[at].only_if(items[at].bit(8 + bit));
            items[at - (1 << bit)] |= moved;
            items[at] ^= moved;
        }
    }
    bytes.iter_mut().zip(&*items).for_each(|(byte, item)| *byte = item.cast());
}
