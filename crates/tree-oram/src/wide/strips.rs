//! Blocks cut into narrow strips, each of which can be rearranged in trusted memory.
//!
//! A network over whole blocks would pass over storage dozens of times, since few of them fit the
//! budget. Cutting, rearranging and joining take one pass each.
//!
//! The pieces of a tile lie side by side, so that its room can be given back once it is joined.

use core::ops::Range;

use oubliette_primitives::{Buffer, Byte, Memory, Result, Space};

/// The most bytes of whole blocks that are cut or joined at a time.
const TILE_BYTES: usize = 8 << 20;
/// A tile gives each strip at least so many bytes: whole pages of scratch memory.
const PIECE_BYTES: usize = 32 << 10;
/// Each row of a strip is routed with a key, which must stay a small part of it.
const LEAST_WIDTH: usize = 128;
/// The bytes that a strip aims for.
const STRIP_BYTES: u64 = 16 << 20;

pub(super) struct Strips<S: Space> {
    memory: S::Memory,
    block_size: usize,
    /// The bytes of each block that one strip holds.
    pub width: usize,
    /// The blocks in a tile.
    tile: u64,
}

impl<S: Space> Strips<S> {
    pub fn new(space: &S, block_size: usize, rows: u64) -> Result<Self> {
        let tile = 1 << (space.working_bytes().min(TILE_BYTES) / block_size).max(1).ilog2();
        let least = (PIECE_BYTES / tile).max(LEAST_WIDTH);
        let fitting = (STRIP_BYTES.min(4 * space.working_bytes() as u64) / rows) as usize;
        // The last strip is padded, which wastes little if there are at least four.
        let width = if block_size <= fitting || block_size < 4 * least {
            block_size
        } else {
            1 << fitting.clamp(least, block_size / 4).ilog2()
        };
        let tile = rows.min(tile as u64);
        let rows = rows.next_multiple_of(tile);
        let memory = space.scratch(rows * block_size.next_multiple_of(width) as u64)?;
        Ok(Self { memory, block_size, width, tile })
    }

    pub fn count(&self) -> u64 {
        self.block_size.div_ceil(self.width) as u64
    }

    /// How many tiles so many `blocks` make.
    pub fn tiles(&self, blocks: u64) -> u64 {
        blocks.div_ceil(self.tile)
    }

    /// The rows of one of those tiles.
    pub fn tile(&self, number: u64, blocks: u64) -> Range<u64> {
        number * self.tile..blocks.min((number + 1) * self.tile)
    }

    /// Cuts up the blocks of `rows`. Row zero is block `first` of `from`.
    pub fn cut(&mut self, rows: Range<u64>, from: &mut S::Memory, first: u64) -> Result<()> {
        let (mut blocks, mut piece) = self.buffers(&rows)?;
        from.read((first + rows.start) * self.block_size as u64, &mut blocks)?;
        for strip in 0..self.count() {
            let part = self.part(strip);
            for (block, row) in blocks.chunks(self.block_size).zip(piece.chunks_mut(self.width)) {
                row[..part.len()].copy_from_slice(&block[part.clone()]);
            }
            self.write(strip, rows.start, &piece)?;
        }
        Ok(())
    }

    /// Puts the blocks of `rows` together again. Row zero is block `first` of `into`.
    /// Their tile and all later ones are gone afterwards.
    pub fn join(&mut self, rows: Range<u64>, into: &mut S::Memory, first: u64) -> Result<()> {
        let (mut blocks, mut piece) = self.buffers(&rows)?;
        for strip in 0..self.count() {
            let part = self.part(strip);
            self.read(strip, rows.start, &mut piece)?;
            for (block, row) in blocks.chunks_mut(self.block_size).zip(piece.chunks(self.width)) {
                block[part.clone()].copy_from_slice(&row[..part.len()]);
            }
        }
        self.memory.resize(rows.start * self.count() * self.width as u64)?;
        into.write((first + rows.start) * self.block_size as u64, &blocks)
    }

    pub fn read(&mut self, strip: u64, row: u64, into: &mut [Byte]) -> Result<()> {
        let mut pieces = self.pieces(strip, row, into.len());
        pieces.try_for_each(|(start, part)| self.memory.read(start, &mut into[part]))
    }

    pub fn write(&mut self, strip: u64, row: u64, from: &[Byte]) -> Result<()> {
        let mut pieces = self.pieces(strip, row, from.len());
        pieces.try_for_each(|(start, part)| self.memory.write(start, &from[part]))
    }

    /// For `len` bytes of a strip from `row` on: where each tile's share lies, and which bytes it is.
    fn pieces(
        &self,
        strip: u64,
        row: u64,
        len: usize,
    ) -> impl Iterator<Item = (u64, Range<usize>)> + use<S> {
        let (tile, width, count) = (self.tile, self.width as u64, self.count());
        let end = row + len as u64 / width;
        (row / tile..end.div_ceil(tile)).map(move |number| {
            let (first, after) = (row.max(number * tile), end.min((number + 1) * tile));
            let start = ((number * count + strip) * tile + first % tile) * width;
            (start, ((first - row) * width) as usize..((after - row) * width) as usize)
        })
    }

    fn part(&self, strip: u64) -> Range<usize> {
        let start = strip as usize * self.width;
        start..self.block_size.min(start + self.width)
    }

    fn buffers(&self, rows: &Range<u64>) -> Result<(Buffer, Buffer)> {
        let count = (rows.end - rows.start) as usize;
        Ok((Buffer::zeroed(count * self.block_size)?, Buffer::zeroed(count * self.width)?))
    }
}
