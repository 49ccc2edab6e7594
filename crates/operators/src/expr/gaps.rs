//! Closing and opening gaps in a text. A byte goes its secret distance by one step, or none, of each
//! power of two, and no two bytes ever meet on the way.

use oubliette_primitives::{Byte, Secret};
use zeroize::Zeroizing;

/// For each place, a byte and above it how far that has to go, or zero.
#[derive(Default)]
pub(super) struct Gaps(Zeroizing<Vec<Secret<u32>>>);

impl Gaps {
    /// Moves the bytes that are not zero to the front.
    pub(super) fn close(&mut self, text: &mut [Byte]) {
        let mut zeros = Secret::new(0);
        self.load(text, |byte| {
            zeros += byte.is_zero().to_word();
            zeros
        });
        for bit in 0..=text.len().ilog2() {
            (1 << bit..text.len()).for_each(|at| self.step(at, at - (1 << bit), bit));
        }
        self.store(text);
    }

    /// Leaves so many zeros after each byte as its `gap` says. Bytes that have no room are lost.
    pub(super) fn open(&mut self, text: &mut [Byte], gap: impl Fn(Byte) -> Secret<u32>) {
        let mut zeros = Secret::new(0);
        self.load(text, |byte| {
            let before = zeros;
            zeros += gap(byte);
            before
        });
        for bit in (0..=text.len().ilog2()).rev() {
            (1 << bit..text.len()).rev().for_each(|at| self.step(at - (1 << bit), at, bit));
        }
        self.store(text);
    }

    fn load(&mut self, text: &[Byte], mut distance: impl FnMut(Byte) -> Secret<u32>) {
        let place = |&byte: &Byte| (distance(byte) << 8 | byte.cast()).only_if(byte.is_nonzero());
        // Growing in place would leave the old bytes behind, unwiped.
        if self.0.capacity() < text.len() {
            self.0 = Vec::with_capacity(text.len()).into();
        }
        self.0.clear();
        self.0.extend(text.iter().map(place));
    }

    #[inline(always)]
    fn step(&mut self, from: usize, to: usize, bit: u32) {
        let moved = self.0[from].only_if(self.0[from].bit(8 + bit));
        self.0[from] ^= moved;
        self.0[to] |= moved;
    }

    fn store(&self, text: &mut [Byte]) {
        text.iter_mut().zip(&*self.0).for_each(|(byte, place)| *byte = place.cast());
    }
}
