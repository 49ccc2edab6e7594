//! A store in a simulated bucket.

#![allow(clippy::unwrap_used)]

mod faults;
mod service;

use std::fs;
use std::path::Path;
use std::sync::Arc;

use oubliette_device::{Device, Error};
use oubliette_object_store::Bucket;
use oubliette_pager::{Key, Pager, StoreId};
use oubliette_primitives::rand_core::Rng;
use oubliette_primitives::{Memory, Persistent, Space, as_secret};
use oubliette_testkit::random;
use service::Service;
use tempfile::TempDir;

const MIB: usize = 1 << 20;

fn noise(seed: u64, len: usize) -> Vec<u8> {
    let mut bytes = vec![0; len];
    random(seed).fill_bytes(&mut bytes);
    bytes
}

/// A machine with a cache of its own.
fn open(service: &Arc<Service>, cache_size: usize) -> (Bucket, TempDir) {
    let cache = tempfile::tempdir().unwrap();
    (Bucket::open(service.clone(), cache.path(), cache_size as u64).unwrap(), cache)
}

fn read(device: &mut Bucket, start: usize, len: usize) -> Result<Vec<u8>, Error> {
    let mut bytes = vec![0xee; len];
    device.read(&mut [(start as u64, &mut bytes)]).map(|()| bytes)
}

fn commit(device: &mut Bucket, start: usize, bytes: &[u8]) -> Result<(), Error> {
    device.write(&[(start as u64, bytes)]).and_then(|()| device.sync())
}

fn size_of_folder(path: &Path) -> u64 {
    fs::read_dir(path).unwrap().flatten().flat_map(|it| it.metadata()).map(|it| it.len()).sum()
}

#[test]
fn a_small_commit_takes_two_requests_and_all_that_is_synced_lasts() {
    let service = Service::new();
    let (mut device, _cache) = open(&service, 64 * MIB);
    let mut expected = noise(1, 5 * MIB);
    commit(&mut device, 0, &expected).unwrap();
    commit(&mut device, 7, &expected[7..9]).unwrap();
    drop(device);

    let (mut device, _cache) = open(&service, 64 * MIB);
    device.sync().unwrap();
    let before = service.requests();
    expected[100..4196].copy_from_slice(&noise(2, 4096));
    commit(&mut device, 100, &expected[100..4196]).unwrap();
    assert_eq!(service.requests() - before, 2);
    device.write(&[(0, &noise(3, 3 * MIB))]).unwrap();
    drop(device);
    assert!(read(&mut open(&service, 0).0, 0, 5 * MIB).unwrap() == expected);
}

#[test]
fn a_stalled_writer_acknowledges_nothing_even_once_its_next_manifest_was_collected() {
    for later_commits in [0, 100] {
        let service = Service::new();
        let (mut first, _cache) = open(&service, 0);
        commit(&mut first, 0, b"first").unwrap();
        let (mut second, _cache) = open(&service, 0);
        commit(&mut first, 5, b"still").unwrap();
        second.sync().unwrap();
        (0..later_commits).for_each(|_| commit(&mut second, 10, b"!").unwrap());
        commit(&mut second, 0, b"other").unwrap();
        drop(second);

        for _ in 0..2 {
            let error = commit(&mut first, 0, b"stale").unwrap_err();
            assert!(error.to_string().contains("taken the store over"), "{error}");
        }
        assert_eq!(read(&mut open(&service, 0).0, 0, 10).unwrap(), b"otherstill");
    }
}

#[test]
fn of_two_who_create_a_store_one_fails() {
    let service = Service::new();
    let [(mut first, _one), (mut second, _other)] = [(); 2].map(|()| open(&service, 0));
    commit(&mut first, 0, b"first").unwrap();
    commit(&mut second, 0, b"other").unwrap_err();
    assert_eq!(read(&mut open(&service, 0).0, 0, 5).unwrap(), b"first");
}

#[test]
fn a_service_that_ignores_conditions_is_refused() {
    let service = Service::new();
    service.state().ignores_conditions = true;
    let error = commit(&mut open(&service, 0).0, 0, b"first").unwrap_err();
    assert!(error.to_string().contains("ignores conditional writes"), "{error}");
}

#[test]
fn a_store_under_churn_stops_growing() {
    let (service, mut dice) = (Service::new(), random(1));
    let (mut device, _cache) = open(&service, 64 * MIB);
    let mut expected = noise(1, 8 * MIB);
    commit(&mut device, 0, &expected).unwrap();
    for round in 0..1000 {
        let (start, bytes) = (dice.next_u32() as usize % (7 * MIB), noise(round, MIB / 8));
        expected[start..][..bytes.len()].copy_from_slice(&bytes);
        commit(&mut device, start, &bytes).unwrap();
    }
    drop(device);
    assert!(service.bytes() < 30 * MIB && service.state().objects.len() < 60);
    assert!(read(&mut open(&service, 64 * MIB).0, 0, 8 * MIB).unwrap() == expected);
}

#[test]
fn a_small_cache_keeps_its_size_and_may_be_damaged_or_lost() {
    let (service, expected) = (Service::new(), noise(1, 50 * MIB));
    let (mut device, cache) = open(&service, 5 * MIB);
    commit(&mut device, 0, &expected).unwrap();
    for round in 0..3 {
        for start in (0..50 * MIB).step_by(MIB).rev().chain([0]) {
            assert!(read(&mut device, start, MIB).unwrap() == expected[start..][..MIB]);
            assert!(size_of_folder(cache.path()) <= 5 * MIB as u64);
        }
        for file in fs::read_dir(cache.path()).unwrap().flatten() {
            fs::write(file.path(), noise(round, round as usize * MIB)).unwrap();
        }
        assert!(read(&mut device, MIB, 3 * MIB).unwrap() == expected[MIB..][..3 * MIB]);
    }
    fs::remove_dir_all(cache.path()).unwrap();
    assert!(read(&mut device, 0, 50 * MIB).unwrap() == expected);
}

#[test]
fn a_scan_fetches_each_pack_once_and_a_warm_cache_none() {
    let (service, expected) = (Service::new(), noise(1, 40 * MIB));
    commit(&mut open(&service, 0).0, 0, &expected).unwrap();
    let cache = tempfile::tempdir().unwrap();
    for packs in [20, 0] {
        let mut device = Bucket::open(service.clone(), cache.path(), 1 << 30).unwrap();
        service.state().packs_read = 0;
        for start in (0..40 * MIB).step_by(MIB / 4) {
            assert!(read(&mut device, start, MIB / 4).unwrap() == expected[start..][..MIB / 4]);
        }
        assert_eq!(service.state().packs_read, packs);
    }
}

fn pager(service: &Arc<Service>) -> (Pager, TempDir) {
    let ((device, cache), key) = (open(service, 0), Key::from_bytes(&[9; 32]));
    (Pager::create(device, StoreId([7; 32]), &key, MIB, &mut random(1)).unwrap(), cache)
}

#[test]
fn scratch_never_leaves_the_machine() {
    let service = Service::new();
    let (pager, _cache) = pager(&service);
    let (mut lasting, mut scratch) =
        (pager.create_memory(0, 4096).unwrap(), pager.scratch(0).unwrap());
    let bytes = noise(1, MIB);
    for round in 1..=20 {
        scratch.resize((round * MIB) as u64).unwrap();
        scratch.write(((round - 1) * MIB) as u64, as_secret(&bytes)).unwrap();
        lasting.resize(round as u64 * 10_000).unwrap();
        lasting.write((round as u64 - 1) * 10_000, as_secret(&bytes[..10_000])).unwrap();
        pager.set_root(pager.id(&lasting)).unwrap();
        pager.commit().unwrap();
    }
    assert!(faults::contents(&mut scratch).unwrap() == bytes.repeat(20));
    assert!(service.state().bytes_written < 2 * MIB);
    pager.verify().unwrap();
}

#[test]
fn a_new_key_leaves_nothing_of_the_old_ones_ciphertext() {
    let service = Service::new();
    let (pager, _cache) = pager(&service);
    faults::store(&pager, &noise(1, 3 * MIB)).unwrap();
    let (mut before, _cache) = open(&service, 0);
    let samples = [20_000, MIB, 3 * MIB].map(|start| read(&mut before, start, 16).unwrap());
    assert!(samples.iter().any(|sample| service.holds(sample)));
    pager.rekey(&Key::from_bytes(&[8; 32])).unwrap();
    assert!(!samples.iter().any(|sample| service.holds(sample)));
    pager.verify().unwrap();
}

#[test]
fn verify_reads_the_bucket_and_not_the_cache() {
    for folder in ["packs", "manifests"] {
        let service = Service::new();
        let ((device, _cache), key) = (open(&service, 64 * MIB), Key::from_bytes(&[9; 32]));
        let pager = Pager::create(device, StoreId([7; 32]), &key, MIB, &mut random(1)).unwrap();
        faults::store(&pager, &noise(1, 5 * MIB)).unwrap();
        pager.verify().unwrap();
        service.state().objects.retain(|name, _| !name.starts_with(folder));
        assert!(pager.verify().is_err(), "{folder}");
    }
}
