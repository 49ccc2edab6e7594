//! What every device promises, and the faults that the simulated one makes.

#![allow(clippy::unwrap_used)]

use std::collections::BTreeSet;

use oubliette_device::simulation::SimulatedDevice;
use oubliette_device::{Device, Error, FileDevice, MemoryDevice, Traced};

fn behaves_as_an_array(mut device: impl Device) {
    device.write(&[(4, b"abcd"), (6, b"xyz")]).unwrap();
    device.sync().unwrap();
    assert_eq!(device.size().unwrap(), 9);
    let (mut head, mut tail) = ([1; 5], [1; 4]);
    device.read(&mut [(5, &mut tail), (0, &mut head)]).unwrap();
    assert_eq!((&head, &tail), (b"\0\0\0\0a", b"bxyz"));
    device.truncate(8).unwrap();
    for offset in [5, u64::MAX] {
        assert!(matches!(device.read(&mut [(offset, &mut tail)]), Err(Error::PastEnd)));
    }
}

#[test]
fn every_device_behaves_as_an_array() {
    let directory = tempfile::tempdir().unwrap();
    behaves_as_an_array(FileDevice::create(directory.path().join("data")).unwrap());
    behaves_as_an_array(MemoryDevice::new());
    behaves_as_an_array(SimulatedDevice::new(0));
}

#[test]
fn a_file_has_one_opener_and_is_never_created_twice() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("data");
    let first = FileDevice::create(&path).unwrap();
    assert!(matches!(FileDevice::open(&path), Err(Error::InUse)));
    drop(first);
    assert!(matches!(FileDevice::create(&path), Err(Error::Io(_))));
    FileDevice::open(&path).unwrap();
}

#[test]
fn a_trace_names_each_operation() {
    let mut lines = Vec::new();
    let mut device = Traced::new(MemoryDevice::new(), |step| lines.push(step.to_string()));
    device.write(&[(2, b"abc")]).unwrap();
    device.read(&mut [(1, &mut [0; 2])]).unwrap();
    device.sync().unwrap();
    device.truncate(1).unwrap();
    assert_eq!(lines, ["write 2 3", "read 1 2", "sync", "truncate 1"]);
}

#[test]
fn a_power_cut_harms_only_unsynced_sectors() {
    let cut = |seed| {
        let mut device = SimulatedDevice::new(seed);
        device.write(&[(0, &[1; 8192])]).unwrap();
        device.sync().unwrap();
        device.crash_after(2);
        device.write(&[(4096, &[2; 4]), (4096, &[3; 4])]).unwrap();
        assert!(device.sync().is_err() && device.size().is_err());
        device.power_cut();
        let bytes = device.snapshot();
        assert_eq!(bytes[..4096], [1; 4096]);
        bytes[4096..4100].to_vec()
    };
    let outcomes: BTreeSet<_> = (0..40).map(cut).collect();
    assert!((1..=3).all(|byte| outcomes.contains(&vec![byte; 4])) && outcomes.len() > 3);
    assert_eq!(cut(7), cut(7));
}

#[test]
fn a_full_disk_takes_writes_again_once_there_is_room() {
    let mut device = SimulatedDevice::new(0);
    device.set_capacity(Some(4));
    assert!(matches!(device.write(&[(0, b"abcdef")]), Err(Error::Full)));
    device.set_capacity(None);
    device.write(&[(4, b"EF")]).unwrap();
    assert_eq!(device.snapshot(), b"abcdEF");
}
