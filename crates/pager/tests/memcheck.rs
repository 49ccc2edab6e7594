//! No branch or address in the pager depends on what it stores, or on a pin.

#![allow(clippy::unwrap_used)]

use oubliette_device::{FileDevice, MemoryDevice};
use oubliette_pager::{Key, MIN_BUDGET, Pager, Restore, RestoreKeys, StoreId};
use oubliette_primitives::{Buffer, Memory, Persistent, Space, as_secret};
use oubliette_testkit::leaks::{assert_leaks, assert_oblivious, smuggle};
use oubliette_testkit::{TEST, random};

const ID: StoreId = StoreId([0; 32]);

#[test]
#[ignore = "needs Valgrind"]
fn secrets_pass_through_a_file_unseen() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("store");
    let (key, mut random) = (Key::from_bytes(&[1; 32]), random(0));
    let mut secret = Buffer::classify(&vec![5; 900_000]).unwrap();
    assert_oblivious(|| {
        let device = FileDevice::create(&path).unwrap();
        let pager = Pager::create(device, ID, &key, MIN_BUDGET, &mut random).unwrap();
        let mut memory = pager.create_memory(900_000, 1000).unwrap();
        let mut scratch = pager.scratch(900_000).unwrap();
        scratch.write(0, &secret).unwrap();
        // Each round leaves a segment sparse, until the cleaner runs.
        for _ in 0..6 {
            pager.create_memory(10, 0).unwrap().write(0, &secret[..10]).unwrap();
            memory.write(0, &secret).unwrap();
            pager.commit().unwrap();
        }
        scratch.read(0, &mut secret).unwrap();
        let (name, pin) = (pager.id(&memory), pager.position());
        drop((memory, scratch, pager));

        let device = FileDevice::open(&path).unwrap();
        let pager = Pager::open(device, &key, MIN_BUDGET, &mut random).unwrap();
        let mut memory = pager.open_memory(name).unwrap();
        for starts in [[0, 500_000], [3500, 9000]] {
            memory.lend(&starts, 1000, |windows| windows[0].reverse()).unwrap();
        }
        memory.resize(70_001).unwrap();
        pager.commit().unwrap();
        pager.verify().unwrap();

        let new = Key::from_bytes(&[2; 32]);
        let keys = RestoreKeys { backup: &key, new: &key, former: &[] };
        let mut restore =
            Restore::begin(MemoryDevice::new(), ID, keys, MIN_BUDGET, &mut random).unwrap();
        let (mut backup, mut finished) = (pager.begin_backup().unwrap(), false);
        while !finished {
            let step = backup.advance().unwrap();
            restore.push(&step.bytes).unwrap();
            finished = step.finished;
        }
        let pager = restore.finish().unwrap();
        pager.rekey(&new).unwrap();
        assert!(pager.descends_from(&pin).unwrap().declassify(TEST));
    });
}

#[test]
#[ignore = "needs Valgrind"]
#[cfg(target_arch = "x86_64")]
fn the_cipher_that_is_checked_is_the_fast_one() {
    assert_eq!(graviola::util::is_cpu_supported(), is_x86_feature_detected!("avx2"));
}

#[test]
#[ignore = "needs Valgrind"]
fn what_is_read_back_is_marked_secret() {
    let (device, key) = (MemoryDevice::new(), Key::from_bytes(&[1; 32]));
    let pager = Pager::create(device.clone(), ID, &key, MIN_BUDGET, &mut random(0)).unwrap();
    let mut memory = pager.create_memory(1, 0).unwrap();
    memory.write(0, as_secret(&[3])).unwrap();
    pager.commit().unwrap();
    let reopened = Pager::open(device, &key, MIN_BUDGET, &mut random(1)).unwrap();
    let mut byte = Buffer::zeroed(1).unwrap();
    reopened.open_memory(pager.id(&memory)).unwrap().read(0, &mut byte).unwrap();
    assert_leaks(|| std::hint::black_box([1; 256])[usize::from(smuggle(&byte)[0])]);
}
