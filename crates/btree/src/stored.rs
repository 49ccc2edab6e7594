//! Saving and reopening. The record's secret part is the number of entries, then the root.

use alloc::vec::Vec;

use oubliette_primitives::rand_core::CryptoRng;
use oubliette_primitives::state::Record;
use oubliette_primitives::{
    Buffer, Byte, MemoryId, Persistent, Random, Result, SecretBytes, Stop, Stored, require,
};
use oubliette_tree_oram::TaggedOram;

use crate::BTree;
use crate::node::Format;
use crate::plan::{MAX_HEIGHT, Plan, check_lengths};

const KIND: &[u8; 8] = b"btree 01";
/// Five counts, then a width and a name for each level; a width of zero ends them.
const NUMBERS: usize = 5 + 2 * MAX_HEIGHT;
const LEN: usize = size_of::<u32>();

impl<S: Persistent> Stored<S> for BTree<S> {
    fn save(&mut self) -> Result<MemoryId> {
        self.guarded(|tree| {
            let Plan { built, inserts, removes, .. } = tree.plan;
            let (key_len, value_len) = (tree.key_len() as u64, tree.value_len() as u64);
            let mut numbers = Vec::from([key_len, value_len, built, inserts, removes]);
            for (oram, format) in tree.levels.iter_mut().zip(&tree.plan.formats) {
                numbers.extend([format.width as u64, oram.save()?.0]);
            }
            numbers.resize(NUMBERS, 0);
            let mut len = [Byte::new(0); LEN];
            len.store(0, tree.len);
            tree.record.save(&tree.space, KIND, &numbers, &[&len, &tree.root])
        })
    }

    fn open(space: &S, id: MemoryId, stop: Stop, rng: &mut impl CryptoRng) -> Result<Self> {
        const DAMAGED: &str = "the record of the tree is damaged";
        let (record, numbers, secret) = Record::open::<S, NUMBERS>(space, id, KIND)?;
        let [key_len, value_len, built, inserts, removes, saved @ ..] = numbers;
        let (key_len, value_len) = (key_len as usize, value_len as usize);
        check_lengths(key_len, value_len)?;
        require([built, inserts, removes].iter().all(|count| *count <= u32::MAX.into()), DAMAGED)?;

        let mut plan = Plan { formats: Vec::new(), built, inserts, removes };
        let (mut levels, mut format) = (Vec::new(), Format::leaf(key_len, value_len));
        for &[width, id] in saved.as_chunks().0.iter().take_while(|[width, _]| *width > 0) {
            plan.formats.push(format.with_width(width as usize));
            levels.push(TaggedOram::open(space, MemoryId(id), stop, rng)?);
            format = Format::inner(key_len);
        }
        require(!levels.is_empty() && secret.len() == LEN + plan.root().block_size(), DAMAGED)?;

        let (len, root) = (secret.load(0), Buffer::copy_of(&secret[LEN..])?);
        let (space, random) = (space.clone(), Random::new(rng));
        Ok(Self { space, plan, levels, root, len, random, record, failure: None })
    }

    fn destroy(self) -> Result<()> {
        self.levels.into_iter().try_for_each(TaggedOram::destroy)?;
        self.record.destroy(&self.space)
    }
}
