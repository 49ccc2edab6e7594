//! Many users, grants, revocations and restarts, beside plain maps.

use std::collections::HashMap;

use oubliette_device::MemoryDevice;
use oubliette_pager::Pager;
use oubliette_primitives::rand_core::Rng;
use oubliette_primitives::{Random, Stop};
use oubliette_protocol::volume::{MAX_BLOCK_SIZE, MAX_BLOCKS, Permission, Verdict};
use oubliette_testkit::{random, seeded};
use proptest::prelude::*;

use crate::support::{OWNER, Rig, new_pager, pattern, shape};

struct Model {
    blocks: u64,
    block_size: usize,
    loaded: u64,
    /// The number of the pattern that each written block holds.
    written: HashMap<u64, u64>,
    /// Every grant so far, of which the last that applies counts.
    grants: Vec<(u64, [u64; 2], Permission)>,
    /// Users are numbered below this.
    users: u64,
    random: Random,
    /// A faulty control: revocations do not reach the volume.
    drops_revocations: bool,
}

impl Model {
    fn new(blocks: u64, block_size: usize, loaded: u64, seed: u64) -> Self {
        let (written, grants, random) = (HashMap::new(), Vec::new(), random(seed));
        Self {
            blocks,
            block_size,
            loaded,
            written,
            grants,
            users: 3,
            random,
            drops_revocations: false,
        }
    }

    fn below(&mut self, bound: u64) -> u64 {
        self.random.next_u64() % bound
    }

    /// A user and a block, mostly in or just beside an earlier grant.
    fn pick(&mut self) -> (u64, u64) {
        let fresh = (self.below(self.users), self.below(self.blocks));
        let earlier = self.below(self.grants.len().max(1) as u64) as usize;
        let (user, [first, last], _) =
            self.grants.get(earlier).copied().unwrap_or((1, [0, 0], Permission::None));
        match self.below(10) {
            0 | 1 => fresh,
            2 => (OWNER, fresh.1),
            3 => (OWNER, first),
            4 => (user + 1, first),
            5 | 6 => (user, first + self.below(last - first + 1)),
            _ => (user, [first.wrapping_sub(1), first, last, last + 1][self.below(4) as usize]),
        }
    }

    fn contents(&self, block: u64) -> Vec<u8> {
        let number = self.written.get(&block).copied().or((block < self.loaded).then_some(block));
        number.map_or(vec![0; self.block_size], |number| pattern(number, self.block_size))
    }

    fn expect(&mut self, user: u64, block: u64, write: Option<u64>) -> (Verdict, Vec<u8>) {
        let applies = |(to, [first, last], _): &&(u64, [u64; 2], Permission)| {
            *to == user && (*first..=*last).contains(&block)
        };
        let held = self.grants.iter().rfind(applies).map_or(Permission::None, |grant| grant.2);
        let needed = if write.is_some() { Permission::Write } else { Permission::Read };
        let zeros = vec![0; self.block_size];
        match write {
            _ if block >= self.blocks => (Verdict::OutOfRange, zeros),
            _ if user != OWNER && held < needed => (Verdict::Denied, zeros),
            None => (Verdict::Allowed, self.contents(block)),
            Some(number) => {
                self.written.insert(block, number);
                (Verdict::Allowed, zeros)
            }
        }
    }

    fn batch(&mut self, rig: &mut Rig<Pager>) {
        let (mut calls, mut expected) = (Vec::new(), Vec::new());
        for _ in 0..=self.below(12) {
            let (user, block) = self.pick();
            let write = (self.below(2) == 0).then(|| self.below(1 << 40));
            let data = write.map(|number| pattern(number, self.block_size));
            calls.push(rig.call(user, block, data.as_deref()));
            expected.push(self.expect(user, block, write));
        }
        assert!(rig.serve(&calls).unwrap() == expected, "an answer differs from the model's");
    }

    fn grant(&mut self, rig: &mut Rig<Pager>) {
        let (user, first) = self.pick();
        let (user, first) = (user.clamp(1, self.users - 1), first.min(self.blocks - 1));
        let reach = 1 << self.below(31);
        let range = [first, (first + self.below(reach)).min(self.blocks - 1)];
        let permission =
            [Permission::None, Permission::Read, Permission::Write][self.below(3) as usize];
        if permission != Permission::None || !self.drops_revocations {
            rig.grant([user, self.users], permission, range).unwrap();
        }
        self.grants.push((user, range, permission));
    }

    fn run(mut self, steps: u64, threads: usize) {
        let (device, seed) = (MemoryDevice::new(), self.below(1 << 32));
        let shape = shape(self.blocks, self.block_size);
        let mut rig = Rig::create(&new_pager(device.clone()), shape, self.loaded, seed);
        rig.space.set_threads(threads).unwrap();
        rig.commit().unwrap();
        for step in 1..=steps {
            match self.below(40) {
                0..22 => self.batch(&mut rig),
                22..34 => self.grant(&mut rig),
                34..37 => self.users = (self.users + self.below(8 * self.users)).min(70_000),
                37 => rig = rig.restart(device.clone(), Stop::Clean, seed + step, || ()),
                38 => {
                    let lost = rig.call(OWNER, self.below(self.blocks), Some(&[7]));
                    rig.serve(&[lost]).unwrap();
                    rig = rig.restart(device.clone(), Stop::Unclean, seed + step, || ());
                }
                _ => {
                    rig = rig.restart(device.clone(), Stop::Unclean, seed + step, || ());
                    (0..self.below(12)).for_each(|_| _ = rig.step().unwrap());
                }
            }
            if rig.space.threads() != threads {
                rig.space.set_threads(threads).unwrap();
            }
            rig.commit().unwrap();
        }
        let blocks: Vec<u64> =
            self.written.keys().copied().chain(0..self.loaded.min(300)).collect();
        for block in blocks {
            assert!(
                rig.access(OWNER, block, None).1 == self.contents(block),
                "block {block} differs"
            );
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig { max_shrink_iters: 0, ..seeded(10) })]

    #[test]
    fn volumes_agree_with_the_model(
        blocks in prop_oneof![1..40_u64, 40..3000_u64, 3000..=MAX_BLOCKS],
        block_size in 1..300_usize,
        loaded in prop_oneof![Just(0), 0..1500_u64],
        seed: u64,
    ) {
        Model::new(blocks, block_size, loaded.min(blocks), seed).run(120, 1);
    }
}

#[test]
fn the_least_and_the_greatest_shapes_agree_with_the_model() {
    Model::new(1, 1, 1, 1).run(60, 1);
    Model::new(1024, 8, 1024, 2).run(60, 1);
    Model::new(MAX_BLOCKS, 8, 0, 3).run(120, 1);
    Model::new(MAX_BLOCKS, MAX_BLOCK_SIZE, 3, 4).run(3, 1);
}

#[test]
fn blocks_of_several_strips_and_columns_agree_with_the_model_on_two_threads() {
    Model::new(200, 9001, 130, 5).run(30, 2);
}

#[test]
#[should_panic = "an answer differs from the model's"]
fn control_the_model_notices_a_revocation_that_is_dropped() {
    Model { drops_revocations: true, ..Model::new(50, 4, 0, 6) }.run(300, 1);
}

#[test]
fn denied_write_changes_no_block() {
    let mut rig = Rig::create(&new_pager(MemoryDevice::new()), shape(40, 16), 40, 7);
    rig.grant([1, 3], Permission::Read, [0, 39]).unwrap();
    for block in 0..40 {
        for user in [1, 2] {
            assert_eq!(rig.access(user, block, Some(b"forged")), (Verdict::Denied, vec![0; 16]));
        }
        assert_eq!(rig.access(2, block, None), (Verdict::Denied, vec![0; 16]));
    }
    for block in [40, 1 << 32, u64::MAX] {
        assert_eq!(rig.access(OWNER, block, Some(b"astray")), (Verdict::OutOfRange, vec![0; 16]));
        assert_eq!(rig.access(OWNER, block, None), (Verdict::OutOfRange, vec![0; 16]));
    }
    for block in 0..40 {
        assert_eq!(rig.access(1, block, None), (Verdict::Allowed, pattern(block, 16)));
    }
}
