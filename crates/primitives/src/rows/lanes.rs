//! Vectors of four words, each of another row.

use crate::arch;

/// The top bit of a lane.
pub(super) const SIGN: u64 = 1 << 63;

/// A vector as it lies in memory.
pub(super) type Cell = [u8; 32];

/// Four 64-bit lanes. As a mask, a lane is true if its top bit is set.
pub(super) trait Lanes: Copy {
    fn zero() -> Self;
    fn load(cell: &Cell) -> Self;
    fn store(self, cell: &mut Cell);
    fn and(self, other: Self) -> Self;
    fn or(self, other: Self) -> Self;
    fn shift_left(self, distance: u32) -> Self;
    /// Compares the lanes as signed numbers.
    fn greater(self, other: Self) -> Self;
    fn equals(self, other: Self) -> Self;
    /// The lanes of `yes` where this mask is true, and of `no` elsewhere.
    fn select(self, yes: Self, no: Self) -> Self;
    /// `abcd` becomes `dcba`.
    fn reverse(self) -> Self;
    /// `abcd` becomes `badc`.
    fn reverse_pairs(self) -> Self;
    /// `abcd, efgh` becomes `abef, cdgh`.
    fn trade_halves(pair: [Self; 2]) -> [Self; 2];
    /// `abcd, efgh` becomes `aecg, bfdh`.
    fn trade_words(pair: [Self; 2]) -> [Self; 2];
}

/// Lanes for any processor.
#[derive(Clone, Copy)]
pub(super) struct Portable([u64; 4]);

impl Portable {
    fn zip(self, other: Self, each: impl Fn(u64, u64) -> u64) -> Self {
        Self(core::array::from_fn(|lane| each(self.0[lane], other.0[lane])))
    }
}

impl Lanes for Portable {
    fn zero() -> Self {
        Self([0; 4])
    }

    fn load(cell: &Cell) -> Self {
        Self(core::array::from_fn(|lane| u64::from_le_bytes(cell.as_chunks().0[lane])))
    }

    fn store(self, cell: &mut Cell) {
        cell.copy_from_slice(self.0.map(u64::to_le_bytes).as_flattened());
    }

    fn and(self, other: Self) -> Self {
        self.zip(other, |a, b| a & b)
    }

    fn or(self, other: Self) -> Self {
        self.zip(other, |a, b| a | b)
    }

    fn shift_left(self, distance: u32) -> Self {
        Self(self.0.map(|word| word << distance))
    }

    fn greater(self, other: Self) -> Self {
        self.zip(other, |a, b| arch::below(b ^ SIGN, a ^ SIGN))
    }

    fn equals(self, other: Self) -> Self {
        self.zip(other, |a, b| arch::below(a ^ b, 1))
    }

    fn select(self, yes: Self, no: Self) -> Self {
        Self(core::array::from_fn(|lane| {
            arch::select(arch::below(!SIGN, self.0[lane]), yes.0[lane], no.0[lane])
        }))
    }

    fn reverse(self) -> Self {
        let [a, b, c, d] = self.0;
        Self([d, c, b, a])
    }

    fn reverse_pairs(self) -> Self {
        let [a, b, c, d] = self.0;
        Self([b, a, d, c])
    }

    fn trade_halves([Self([a, b, c, d]), Self([e, f, g, h])]: [Self; 2]) -> [Self; 2] {
        [Self([a, b, e, f]), Self([c, d, g, h])]
    }

    fn trade_words([Self([a, b, c, d]), Self([e, f, g, h])]: [Self; 2]) -> [Self; 2] {
        [Self([a, e, c, g]), Self([b, f, d, h])]
    }
}
