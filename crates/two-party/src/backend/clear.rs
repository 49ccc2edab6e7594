//! Both parties in one, with nothing hidden.

use super::{Backend, Label, bit};
use crate::shares::{Permutation, Shares};
use crate::{Result, Role};

/// A wire's value is its lowest bit. The rest is noise, so that exactly those wires cancel to
/// constants that would in a garbled run, and the same gates are counted.
#[derive(Default)]
pub struct Clear(u64);

impl Clear {
    #[inline]
    fn wire(&mut self, value: bool) -> Label {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let noise = u128::from(self.0) * u128::from(self.0 ^ 0xe703_7ed1_a0b4_28db);
        noise << 1 | u128::from(value)
    }
}

impl Backend for Clear {
    fn role(&self) -> Option<Role> {
        None
    }

    fn truth(&self) -> Label {
        Label::MAX
    }

    fn and(&mut self, inputs: &[[Label; 2]], outputs: &mut [Label]) -> Result<()> {
        for ([a, b], output) in inputs.iter().zip(outputs) {
            *output = self.wire(a & b & 1 == 1);
        }
        Ok(())
    }

    fn garbler_input(&mut self, bits: &[u128], wires: &mut [Label]) {
        wires.iter_mut().enumerate().for_each(|(at, wire)| *wire = self.wire(bit(bits, at)));
    }

    fn join(&mut self, share: &[u128], wires: &mut [Label]) -> Result<()> {
        self.garbler_input(share, wires);
        Ok(())
    }

    fn open(&mut self, _: Role, wires: &[Label]) -> Result<Option<Vec<bool>>> {
        Ok(Some(wires.iter().map(|wire| wire & 1 == 1).collect()))
    }

    fn tell(&mut self, _: Role, _: &mut [u8]) -> Result<()> {
        Ok(())
    }

    fn permute(&mut self, by: Option<&Permutation>, rows: &mut Shares) -> Result<()> {
        let before = rows.clone();
        for (from, &to) in by.iter().flat_map(|by| &by.destinations).enumerate() {
            rows.row_mut(to).copy_from_slice(before.row(from));
        }
        Ok(())
    }

    fn flush(&mut self) -> Result<()> {
        Ok(())
    }

    fn traffic(&self) -> [u64; 2] {
        [0; 2]
    }
}
