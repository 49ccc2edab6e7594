//! What a tagged ORAM should hold, and random calls that are checked against it.

use std::collections::BTreeMap;

use oubliette_primitives::{Buffer, Choice, Random, Rows, Secret, SecretBytes, Space, as_secret};
use oubliette_testkit::{TEST, random};
use oubliette_tree_oram::{Eviction, Pointer, TaggedOram};

pub struct Model {
    blocks: BTreeMap<u32, (Secret<u64>, Vec<u8>)>,
    size: usize,
    random: Random,
}

impl Model {
    pub fn new(size: usize, seed: u64) -> Self {
        Self { blocks: BTreeMap::new(), size, random: random(seed) }
    }

    pub fn load<S: Space, E: Eviction>(
        &mut self,
        space: &S,
        len: u32,
        room: u64,
    ) -> TaggedOram<S, E> {
        let mut rows = Vec::new();
        for id in 0..len {
            let (tag, block) = (self.random.word(), self.block());
            rows.extend(tag.declassify(TEST).to_le_bytes().iter().chain(&block));
            self.blocks.insert(id, (tag, block));
        }
        let rows = Rows::copy_of(space, 8 + self.size, &Buffer::classify(&rows).unwrap()).unwrap();
        TaggedOram::load(rows, room, &mut self.random).unwrap()
    }

    fn below(&mut self, bound: u64) -> u64 {
        self.random.below(bound).declassify(TEST)
    }

    fn block(&mut self) -> Vec<u8> {
        let mut block = Buffer::zeroed(self.size).unwrap();
        self.random.fill(&mut block);
        block.declassify(TEST)
    }

    /// Forgets a block, and gives how to ask for it and what to expect.
    fn remove(&mut self, id: u32) -> (Choice, Pointer, Vec<u8>) {
        let old = self.blocks.remove(&id);
        let present = Secret::classify(u8::from(old.is_some())).is_nonzero();
        let (tag, block) = old.unwrap_or((Secret::new(0), vec![0; self.size]));
        (present, Pointer::new(Secret::classify(id), tag), block)
    }

    /// Notes a new block, most of the time, and gives whether it did.
    fn insert(&mut self, id: u32, tag: Secret<u64>) -> (Choice, Buffer) {
        let (keep, block) = (self.below(8) > 0, self.block());
        let secret = Buffer::classify(&block).unwrap();
        self.blocks.extend(keep.then_some((id, (tag, block))));
        (Secret::classify(u8::from(keep)).is_nonzero(), secret)
    }

    pub fn access<S: Space, E: Eviction>(&mut self, oram: &mut TaggedOram<S, E>, id: u32) {
        let ((present, at, expected), tag) = (self.remove(id), oram.fresh_tag());
        let (keep, new) = self.insert(id, tag);
        let old = oram.access(present, at, tag, |block| {
            let old = block.declassify(TEST);
            block.copy_from_slice(&new);
            (keep, old)
        });
        assert_eq!(old.unwrap(), expected);
    }

    /// Takes out all of `ids`, and then puts most of them back.
    pub fn take_and_put<S: Space, E: Eviction>(
        &mut self,
        oram: &mut TaggedOram<S, E>,
        ids: &[u32],
    ) {
        let mut block = Buffer::zeroed(self.size).unwrap();
        for &id in ids {
            let (present, at, expected) = self.remove(id);
            oram.take(present, at, &mut block).unwrap();
            assert_eq!(block.declassify(TEST), expected);
        }
        for &id in ids {
            let at = Pointer::new(Secret::classify(id), oram.fresh_tag());
            let (keep, block) = self.insert(id, at.tag);
            oram.put(keep, at, &block).unwrap();
        }
    }

    /// Random calls, in an order that depends only on the capacity.
    pub fn exercise<S: Space, E: Eviction>(&mut self, oram: &mut TaggedOram<S, E>, rounds: u64) {
        let capacity = oram.capacity();
        for round in 0..rounds {
            let first = self.below(capacity);
            self.access(oram, first as u32);
            let ids = (1..=capacity.min(round % 4)).map(|i| ((first + i) % capacity) as u32);
            self.take_and_put(oram, &ids.collect::<Vec<_>>());
        }
    }

    pub fn verify<S: Space, E: Eviction>(&self, oram: TaggedOram<S, E>) {
        let mut rows = oram.drain().unwrap();
        let all = rows.to_buffer().unwrap().declassify(TEST);
        let used = all.chunks(rows.width()).filter(|row| row.iter().any(|byte| *byte != 0));
        let mut found: Vec<&[u8]> = used.collect();
        found.sort_by_key(|row| Pointer::load(as_secret(&row[1..])).id.declassify(TEST));
        let expected = self.blocks.iter().map(|(id, (tag, block))| {
            [&[1][..], &id.to_le_bytes(), &tag.declassify(TEST).to_le_bytes(), block].concat()
        });
        assert!(
            found == expected.collect::<Vec<_>>(),
            "the ORAM holds other blocks than the model"
        );
    }
}
