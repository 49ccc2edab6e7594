use super::Scheme;
use super::sealed::Blocks;
use crate::bit::and_each;
use crate::circuit::{add_products, one_hot};
use crate::{Bit, Result, session};

/// Touches every block at each access. A bit costs one gate to read, and one more if it may change.
pub struct Linear {
    width: usize,
    blocks: Vec<Bit>,
}

impl Scheme for Linear {
    const NAME: &str = "linear scan";
    const MAX_BITS: u64 = 1 << 27;
}

impl Blocks for Linear {
    fn load(
        len: usize,
        width: usize,
        mut blocks: impl Iterator<Item = Result<Vec<Bit>>>,
    ) -> Result<Self> {
        let mut all = Vec::with_capacity(len * width);
        blocks.try_for_each(|block| block.map(|block| all.extend(block)))?;
        Ok(Self { width, blocks: all })
    }

    fn access(&mut self, index: &[Bit], work: &mut dyn FnMut(&mut [Bit])) -> Result<()> {
        let choices = one_hot(index, self.blocks.len() / self.width, true.into());
        // The first block, corrected by its difference from the chosen one, costs no gates itself.
        let (first, others) = self.blocks.split_at(self.width);
        let pairs = others.chunks(self.width).zip(&choices[1..]).flat_map(|(block, &on)| {
            block.iter().zip(first).map(move |(&bit, &first)| [on, bit ^ first])
        });
        let mut old = first.to_vec();
        add_products(pairs, &mut old);
        let mut new = old.clone();
        work(&mut new);
        // A bit that `work` left alone cancels to a constant here.
        let changes = Vec::from_iter(old.into_iter().zip(new).map(|(old, new)| old ^ new));
        if changes.iter().any(|change| change.public() != Some(false)) {
            let pairs = choices.iter().flat_map(|&on| changes.iter().map(move |&bit| [on, bit]));
            let mut at = 0;
            and_each(pairs, |change| {
                self.blocks[at] ^= change;
                at += 1;
            });
        }
        session::with(|session| session.status())
    }
}
