//! A Circuit ORAM in an encrypted file, and the least that its cipher could cost.

use std::collections::HashMap;
use std::thread::available_parallelism;

use aes_gcm::{AeadInOut, Aes256Gcm, KeyInit};
use oubliette_device::FileDevice;
use oubliette_pager::{Key, MAX_THREADS, Pager, PagerMemory, StoreId};
use oubliette_primitives::rand_core::Rng;
use oubliette_primitives::{Buffer, Memory, Oram, Scheme, Secret, Space};
use oubliette_tree_oram::CircuitOram;

use crate::array::{Size, ends, set_ends};
use crate::{Workload, check, generator, scramble, timed};

/// A pager that writes every page of each new memory.
///
/// A page that was never written needs neither a read nor decryption, which would flatter a new
/// ORAM. Here it costs what a full one does, and is ready far sooner than by loading.
#[derive(Clone)]
struct Written(Pager);

impl Space for Written {
    type Memory = PagerMemory;

    fn create(&self, len: u64, unit: usize) -> oubliette_primitives::Result<PagerMemory> {
        let (mut memory, zeros) = (self.0.create_memory(len, unit)?, Buffer::zeroed(1 << 20)?);
        for start in (0..len).step_by(zeros.len()) {
            memory.write(start, &zeros[..(len - start).min(zeros.len() as u64) as usize])?;
        }
        Ok(memory)
    }

    fn scratch(&self, len: u64) -> oubliette_primitives::Result<PagerMemory> {
        self.0.scratch(len)
    }

    fn free(&self, memory: PagerMemory) -> oubliette_primitives::Result<()> {
        self.0.free(memory)
    }

    fn working_bytes(&self) -> usize {
        self.0.working_bytes()
    }
}

/// One access that reads and changes a random block, within `budget` bytes of memory. The store
/// lies in the system's temporary folder. Evicted pages are written, but nothing is committed.
/// As in any store, each core has a thread.
pub fn access(size: Size, budget: usize) -> Workload {
    let prepare = move || {
        let (folder, random) = (tempfile::tempdir()?, &mut generator(1));
        let device = FileDevice::create(folder.path().join("store"))?;
        let pager =
            Pager::create(device, StoreId([0; 32]), &Key::generate(random), budget, random)?;
        pager.set_threads(available_parallelism()?.get().min(MAX_THREADS))?;
        let oram = CircuitOram::new(&Written(pager.clone()), size.capacity, size.block, random)?;
        pager.commit()?;
        Ok((oram, folder))
    };
    let (mut random, mut model) = (generator(2), HashMap::new());
    Workload::prepared(prepare, move |(oram, _), count| {
        let mut access = |number| {
            let index = random.next_u64() % size.capacity;
            let held = oram.access(Secret::new(index), |block| {
                let held = ends(block);
                set_ends(block, scramble(number));
                held
            })?;
            let expected = model.insert(index, scramble(number)).unwrap_or(0);
            check(held == [expected; 2], "a stored access")
        };
        Ok(timed(|| (0..count).try_for_each(&mut access))?.1)
    })
}

/// The cipher floor of one [`access`]: encrypting and decrypting three paths of two blocks a
/// bucket, over the levels that the budget cannot hold.
pub fn cipher_floor(size: Size, budget: usize) -> Workload {
    let mut bucket = vec![0; 2 * size.block];
    // A tree with a leaf for every two blocks, less the whole levels that fit.
    let levels = size.capacity.next_power_of_two().ilog2();
    let held = (budget / bucket.len() + 1).ilog2();
    let buckets = 3 * u64::from(levels.saturating_sub(held));
    let (cipher, nonce) = (Aes256Gcm::new(&[1; 32].into()), [0; 12].into());
    Workload::new(move |count| {
        let mut round_trip = || {
            let tag = cipher.encrypt_inout_detached(&nonce, &[], bucket.as_mut_slice().into())?;
            cipher.decrypt_inout_detached(&nonce, &[], bucket.as_mut_slice().into(), &tag)
        };
        Ok(timed(|| check((0..count * buckets).all(|_| round_trip().is_ok()), "the cipher"))?.1)
    })
}
