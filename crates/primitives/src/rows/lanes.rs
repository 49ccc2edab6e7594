//! Vectors of four words, each of another row.

use crate::arch;

/// The top bit of a lane.
pub(super) const SIGN: u64 = 1 << 63;

/// A vector as it lies in memory.
pub(super) type Cell = [u8; 32];

/// Work that is written once for any [`Lanes`].
///
/// All that `run` calls must be `#[inline(always)]` and no closure, or it would be compiled
/// without the vector instructions.
pub(super) trait Job {
    fn run<V: Lanes>(self);
}

/// The instructions that a [`Job`] may use.
#[derive(Clone, Copy)]
pub(super) enum Processor {
    Any,
    #[cfg(target_arch = "x86_64")]
    Avx2(super::avx2::Avx2),
}

impl Processor {
    pub fn best() -> Self {
        #[cfg(target_arch = "x86_64")]
        if let Some(avx2) = super::avx2::Avx2::detect() {
            return Self::Avx2(avx2);
        }
        Self::Any
    }

    pub fn run(self, job: impl Job) {
        match self {
            Self::Any => run_portably(job),
            #[cfg(target_arch = "x86_64")]
            Self::Avx2(avx2) => avx2.run(job),
        }
    }
}

#[inline(never)]
fn run_portably(job: impl Job) {
    job.run::<Portable>();
}

/// Four 64-bit lanes. In a mask, each lane is all ones or all zeros.
pub(super) trait Lanes: Copy {
    /// Whether it pays to compile a job once more for a common case.
    const IS_QUICK: bool;

    #[inline(always)]
    fn zero() -> Self {
        Self::splat(0)
    }
    fn splat(word: u64) -> Self;
    /// `word`, and one less in each further lane.
    #[inline(always)]
    fn counting_down_from(word: u64) -> Self {
        const STEPS: [[u8; 8]; 4] =
            [[0; 8], (-1_i64).to_le_bytes(), (-2_i64).to_le_bytes(), (-3_i64).to_le_bytes()];
        Self::load(&STEPS.as_flattened().as_chunks().0[0]).add(Self::splat(word))
    }
    fn load(cell: &Cell) -> Self;
    fn store(self, cell: &mut Cell);
    fn and(self, other: Self) -> Self;
    fn or(self, other: Self) -> Self;
    fn xor(self, other: Self) -> Self;
    fn add(self, other: Self) -> Self;
    fn multiply_low_halves(self, other: Self) -> Self;
    fn high_half(self) -> Self;
    fn shift_left(self, distance: u32) -> Self;
    /// Compares the lanes as signed numbers.
    fn greater(self, other: Self) -> Self;
    fn equals(self, other: Self) -> Self;
    /// The lanes of `yes` where this mask is true, and of `no` elsewhere.
    fn select(self, yes: Self, no: Self) -> Self;
    /// Swaps the lanes of `pair` where this mask is true. Beside [`select`](Self::select), it keeps
    /// other units of the processor busy.
    #[inline(always)]
    fn swap(self, [a, b]: [Self; 2]) -> [Self; 2] {
        [self.select(b, a), self.select(a, b)]
    }
    /// Reverses the bytes of each lane.
    fn swap_bytes(self) -> Self;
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
struct Portable([u64; 4]);

impl Portable {
    fn zip(self, other: Self, each: impl Fn(u64, u64) -> u64) -> Self {
        Self(core::array::from_fn(|lane| each(self.0[lane], other.0[lane])))
    }
}

impl Lanes for Portable {
    const IS_QUICK: bool = false;

    fn splat(word: u64) -> Self {
        Self([word; 4])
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

    fn xor(self, other: Self) -> Self {
        self.zip(other, |a, b| a ^ b)
    }

    fn add(self, other: Self) -> Self {
        self.zip(other, u64::wrapping_add)
    }

    fn multiply_low_halves(self, other: Self) -> Self {
        self.zip(other, |a, b| u64::from(a as u32).wrapping_mul(u64::from(b as u32)))
    }

    fn high_half(self) -> Self {
        Self(self.0.map(|word| word >> 32))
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
        Self(core::array::from_fn(|lane| arch::select(self.0[lane], yes.0[lane], no.0[lane])))
    }

    fn swap_bytes(self) -> Self {
        Self(self.0.map(u64::swap_bytes))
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
