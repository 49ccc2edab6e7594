//! Turns rows that lie back to back into groups of four that lie word by word, and back.
//!
//! A key word is turned so that signed comparison orders it like its bytes. It may take in bytes
//! past the key, which only settle ties. A row's last word overlaps the one before it, if need be,
//! and so do the halves of a row of less than a word.

// Closures would be compiled without the caller's vector instructions, so the loops are plain.
#![allow(clippy::needless_range_loop)]

use core::marker::PhantomData;

use super::lanes::{Cell, Job, Lanes, Processor, SIGN};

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
    /// For four rows of `W` words, in the order of the lanes unless `backwards`.
    fn copy_cells<V: Lanes, const W: usize>(rows: &mut [Cell; W], group: &mut [Cell], how: Packing);
    fn copy(word: &mut [u8; 8], lane: &mut [u8; 8], key: bool);
    /// For a row of less than a word.
    fn copy_short(row: &mut [u8], lane: &mut [u8; 8], key: bool);
}

struct Pack;

impl Copier for Pack {
    #[inline(always)]
    fn copy_cells<V: Lanes, const W: usize>(
        rows: &mut [Cell; W],
        group: &mut [Cell],
        how: Packing,
    ) {
        let pair = [V::load(&rows[0]), V::load(&rows[W - 1])];
        let pair = if W == 2 { V::trade_words(V::trade_halves(pair)) } else { pair };
        for word in 0..W {
            let lanes = if how.backwards { pair[word].reverse() } else { pair[word] };
            let turned =
                if word < how.keys { lanes.swap_bytes().xor(V::splat(SIGN)) } else { lanes };
            turned.store(&mut group[word]);
        }
    }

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
    fn copy_cells<V: Lanes, const W: usize>(
        rows: &mut [Cell; W],
        group: &mut [Cell],
        how: Packing,
    ) {
        let mut pair = [V::zero(); 2];
        for word in 0..W {
            let turned = V::load(&group[word]);
            let lanes =
                if word < how.keys { turned.xor(V::splat(SIGN)).swap_bytes() } else { turned };
            pair[word] = if how.backwards { lanes.reverse() } else { lanes };
        }
        let pair = if W == 2 { V::trade_halves(V::trade_words(pair)) } else { pair };
        for word in 0..W {
            pair[word].store(&mut rows[word]);
        }
    }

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

    fn copy<C: Copier>(self, mut rows: &mut [u8], mut cells: &mut [Cell]) {
        let groups = rows.len() / (4 * self.width);
        if matches!(self.width, 8 | 16)
            && let Some(rows) = self.next(&mut rows, groups * 4 * self.width)
            && let Some(cells) = cells.split_off_mut(..groups * self.words)
        {
            let rows = rows.as_chunks_mut().0;
            Processor::best().run(Narrow::<C> { packing: self, rows, cells, copier: PhantomData });
        }
        self.copy_groups::<C>(rows, cells);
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

/// Copies whole groups of rows of one or two words, a vector at a time.
struct Narrow<'a, C> {
    packing: Packing,
    rows: &'a mut [Cell],
    cells: &'a mut [Cell],
    copier: PhantomData<C>,
}

impl<C: Copier> Narrow<'_, C> {
    #[inline(always)]
    fn copy<V: Lanes, const W: usize>(self) {
        let (packing, fours) = (self.packing, self.rows.as_chunks_mut::<W>().0);
        for (number, group) in self.cells.chunks_exact_mut(packing.words).enumerate() {
            let four = if packing.backwards { fours.len() - 1 - number } else { number };
            C::copy_cells::<V, W>(&mut fours[four], &mut group[packing.first..][..W], packing);
        }
    }
}

impl<C: Copier> Job for Narrow<'_, C> {
    #[inline(always)]
    fn run<V: Lanes>(self) {
        if self.packing.width == 8 { self.copy::<V, 1>() } else { self.copy::<V, 2>() }
    }
}
