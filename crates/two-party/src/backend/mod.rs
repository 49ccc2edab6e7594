//! What a run is carried out by: one party's half of the protocol, or both halves in the clear.

mod clear;
mod hash;
mod link;
#[cfg(target_arch = "x86_64")]
mod records;
mod transfer;
#[cfg(target_arch = "x86_64")]
mod vector;
mod yao;

pub use clear::Clear;
pub use link::Link;
pub use yao::Yao;

use crate::shares::{Permutation, Shares};
use crate::{Result, Role};

/// A wire. The garbler holds the label that means false, and the evaluator the one that is true to
/// the wire's value. Their lowest bits are XOR shares of that value.
pub type Label = u128;

/// The most AND gates in one call.
pub const BATCH: usize = 64;
/// The bytes that show a label to be one of a wire's two.
pub const TAG_BYTES: usize = size_of::<u64>();

const _: () = assert!(cfg!(target_endian = "little"), "labels are sent as they lie in memory");

/// Both parties make the same calls in the same order.
pub trait Backend {
    /// Which party this is, unless it is both.
    fn role(&self) -> Option<Role>;
    /// The wire that is publicly true. The one that is publicly false is zero.
    fn truth(&self) -> Label;
    /// Computes up to [`BATCH`] AND gates.
    fn and(&mut self, inputs: &[[Label; 2]], outputs: &mut [Label]) -> Result<()>;
    /// Makes wires of bits that the garbler knows.
    fn garbler_input(&mut self, bits: &[u128], wires: &mut [Label]);
    /// Makes wires of bits of which each party has an XOR share.
    fn join(&mut self, share: &[u128], wires: &mut [Label]) -> Result<()>;
    /// Gives the values of wires to one party.
    fn open(&mut self, to: Role, wires: &[Label]) -> Result<Option<Vec<bool>>>;
    /// Overwrites the other party's bytes with those of `from`.
    fn tell(&mut self, from: Role, bytes: &mut [u8]) -> Result<()>;
    /// Moves shared rows by a permutation that only one party has.
    fn permute(&mut self, by: Option<&Permutation>, rows: &mut Shares) -> Result<()>;
    /// Sends what is still held back.
    fn flush(&mut self) -> Result<()>;
    /// The bytes that were sent and received.
    fn traffic(&self) -> [u64; 2];
}

/// Bit `at` of a little-endian string.
#[inline]
pub fn bit(words: &[u128], at: usize) -> bool {
    (words[at / 128] >> (at % 128)) & 1 == 1
}

/// The point-and-permute bit, which is this party's XOR share of the wire's value.
#[inline(always)]
pub fn colour(label: Label) -> bool {
    label & 1 == 1
}

/// `label` or zero, without a branch.
#[inline(always)]
pub fn only_if(condition: bool, label: Label) -> Label {
    let mask = u128::from(u64::from(condition).wrapping_neg());
    label & (mask << 64 | mask)
}
