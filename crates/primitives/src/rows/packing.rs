//! Turns rows that lie back to back into groups of four that lie word by word, and back.
//!
//! A key word is turned so that signed comparison orders it like its bytes. It may take in bytes
//! past the key, which only settle ties. A row's last word overlaps the one before it, if need be,
//! and so do the halves of a row of less than a word.

use super::lanes::{Cell, SIGN};

/// Where rows lie in their groups.
#[derive(Clone, Copy)]
pub(super) struct Packing {
    /// The bytes in a row.
    pub width: usize,
    /// The cell of a group that holds the rows' first words.
    pub first: usize,
    /// How many of the rows' words are keys.
    pub keys: usize,
    /// The cells in a group.
    pub words: usize,
    /// Whether the last row goes in the first lane.
    pub backwards: bool,
}

/// Copies words between the two forms, in one direction.
trait Copier {
    fn copy(word: &mut [u8; 8], lane: &mut [u8; 8], key: bool);
    /// For a row of less than a word.
    fn copy_short(row: &mut [u8], lane: &mut [u8; 8], key: bool);
}

struct Pack;

impl Copier for Pack {
    #[inline(always)]
    fn copy(word: &mut [u8; 8], lane: &mut [u8; 8], key: bool) {
        *lane = if key { (u64::from_be_bytes(*word) ^ SIGN).to_le_bytes() } else { *word };
    }

    #[inline(always)]
    fn copy_short(row: &mut [u8], lane: &mut [u8; 8], key: bool) {
        let word = match (row.first_chunk(), row.last_chunk()) {
            (Some(first), Some(last)) => {
                let [first, last] = [*first, *last].map(|half| u64::from(u32::from_le_bytes(half)));
                first | last << 32
            }
            _ => row.iter().rfold(0, |word, byte| word << 8 | u64::from(*byte)),
        };
        Self::copy(&mut word.to_le_bytes(), lane, key);
    }
}

struct Unpack;

impl Copier for Unpack {
    #[inline(always)]
    fn copy(word: &mut [u8; 8], lane: &mut [u8; 8], key: bool) {
        *word = if key { (u64::from_le_bytes(*lane) ^ SIGN).to_be_bytes() } else { *lane };
    }

    #[inline(always)]
    fn copy_short(row: &mut [u8], lane: &mut [u8; 8], key: bool) {
        let (mut word, len) = ([0; 8], row.len());
        Self::copy(&mut word, lane, key);
        if len >= 4 {
            row[len - 4..].copy_from_slice(&word[4..]);
            row[..4].copy_from_slice(&word[..4]);
        } else if len > 0 {
            [row[0], row[len / 2], row[len - 1]] = [word[0], word[len / 2], word[len - 1]];
        }
    }
}

impl Packing {
    /// Fills the first groups of `cells` with `rows`.
    pub fn pack(self, rows: &mut [u8], cells: &mut [Cell]) {
        self.copy::<Pack>(rows, cells);
    }

    /// Fills `rows` from the first groups of `cells`.
    pub fn unpack(self, rows: &mut [u8], cells: &mut [Cell]) {
        self.copy::<Unpack>(rows, cells);
    }

    fn copy<C: Copier>(self, rows: &mut [u8], cells: &mut [Cell]) {
        // For the narrowest rows, the loop over words would cost more than the words.
        match (self.width, self.keys) {
            (8, 0) => Self { width: 8, keys: 0, ..self }.copy_groups::<C>(rows, cells),
            (16, 0) => Self { width: 16, keys: 0, ..self }.copy_groups::<C>(rows, cells),
            (16, 1) => Self { width: 16, keys: 1, ..self }.copy_groups::<C>(rows, cells),
            _ => self.copy_groups::<C>(rows, cells),
        }
    }

    #[inline(always)]
    fn copy_groups<C: Copier>(self, mut rows: &mut [u8], cells: &mut [Cell]) {
        let width = self.width;
        for group in cells.chunks_exact_mut(self.words) {
            let group = &mut group[self.first..][..width.div_ceil(8)];
            if rows.len() < 4 * width || width < 8 {
                for lane in 0..4 {
                    let Some(row) = self.next(&mut rows, width) else { return };
                    self.copy_row::<C>(row, group, lane);
                }
            } else if let Some(four) = self.next(&mut rows, 4 * width) {
                let (front, back) = four.split_at_mut(2 * width);
                let ((a, b), (c, d)) = (front.split_at_mut(width), back.split_at_mut(width));
                let four = if self.backwards { [d, c, b, a] } else { [a, b, c, d] };
                self.copy_four::<C>(four, group);
            }
        }
    }

    #[inline(always)]
    fn next<'a>(self, rows: &mut &'a mut [u8], len: usize) -> Option<&'a mut [u8]> {
        if self.backwards {
            rows.split_off_mut(rows.len().checked_sub(len)?..)
        } else {
            rows.split_off_mut(..len)
        }
    }

    #[inline(always)]
    fn copy_four<C: Copier>(self, mut rows: [&mut [u8]; 4], group: &mut [Cell]) {
        for (word, cell) in group.iter_mut().enumerate() {
            let start = (8 * word).min(self.width - 8);
            for (row, lane) in rows.iter_mut().zip(cell.as_chunks_mut().0) {
                if let Some(bytes) = row[..self.width][start..].first_chunk_mut() {
                    C::copy(bytes, lane, word < self.keys);
                }
            }
        }
    }

    #[inline(always)]
    fn copy_row<C: Copier>(self, row: &mut [u8], group: &mut [Cell], lane: usize) {
        for (word, cell) in group.iter_mut().enumerate() {
            let (lane, key) = (&mut cell.as_chunks_mut().0[lane], word < self.keys);
            let start = (8 * word).min(self.width.saturating_sub(8));
            if let Some(bytes) = row[start..].first_chunk_mut() {
                C::copy(bytes, lane, key);
            } else {
                C::copy_short(row, lane, key);
            }
        }
    }
}
