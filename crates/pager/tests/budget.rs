//! The pager stays within its budget. Counting allocations needs a process of its own.

#![allow(clippy::unwrap_used)]

use std::alloc::System;

use cap::Cap;
use oubliette_device::FileDevice;
use oubliette_pager::{Key, Pager, StoreId};
use oubliette_primitives::{Buffer, Memory, Space};
use oubliette_testkit::{TEST, random};

const MIB: usize = 1 << 20;

#[global_allocator]
static ALLOCATOR: Cap<System> = Cap::new(System, usize::MAX);

/// Churns `len` bytes each of lasting and of scratch memory, beside a full share of plain scratch.
fn churn(budget: usize, len: u64) {
    let directory = tempfile::tempdir().unwrap();
    let device = FileDevice::create(directory.path().join("store")).unwrap();
    let (key, mut random) = (Key::from_bytes(&[1; 32]), random(0));
    let pager = Pager::create(device, StoreId([0; 32]), &key, budget, &mut random).unwrap();
    let mut working = Buffer::zeroed(pager.working_bytes()).unwrap();
    random.fill(&mut working);
    let mut memories = vec![pager.create_memory(len, 3000).unwrap(), pager.scratch(len).unwrap()];
    for round in 0..3 {
        for memory in &mut memories {
            for start in (0..memory.len()).step_by(working.len()) {
                memory
                    .write(start, &working[..working.len().min((memory.len() - start) as usize)])
                    .unwrap();
            }
        }
        for _ in 0..2000 {
            let start = random.below(len / 3000).declassify(TEST) * 3000;
            memories[0].lend(&[start], 3000, |_| ()).unwrap();
        }
        if round == 0 {
            memories.push(pager.scratch(budget as u64 / 2).unwrap());
        }
    }
    pager.commit().unwrap();
}

#[test]
fn the_pager_stays_within_its_budget() {
    let before = ALLOCATOR.allocated();
    // One share of working bytes is held, and two more must fit.
    let allowed = 4 * MIB - 2 * (4 * MIB / 16);
    churn(4 * MIB, 12 << 20);
    let used = ALLOCATOR.max_allocated() - before;
    assert!(used <= allowed, "{used}");

    churn(8 * MIB, 2 << 20);
    assert!(ALLOCATOR.max_allocated() - before > allowed, "the faulty control");
}
