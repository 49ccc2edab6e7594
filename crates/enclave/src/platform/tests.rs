use oubliette_device::MemoryDevice;

use super::*;

#[test]
fn the_limits_are_those_of_the_image() {
    let setting = |name: &str| {
        let mut lines = include_str!("../../Cargo.toml").lines();
        let value = lines.find_map(|line| line.strip_prefix(name)).unwrap().replace('_', "");
        value
            .strip_prefix("0x")
            .map_or(value.parse(), |hex| usize::from_str_radix(hex, 16))
            .unwrap()
    };
    let settings = ["heap-size = ", "stack-size = ", "threads = "].map(setting);
    assert_eq!(settings, [HEAP_BYTES, STACK_BYTES, THREADS]);
}

#[test]
fn arguments_name_both_addresses_and_at_most_the_cores() {
    let parse = |line: &str| Platform::parse(line.split(' ').map(String::from).collect());
    let platform = parse("--storage a:1 --listen b:2").unwrap();
    assert_eq!((&*platform.storage, &*platform.listen), ("a:1", "b:2"));
    for line in ["", "--listen b:2", "--listen b:2 --listen a:1", "--listen b:2 --storage a:1 x"] {
        assert!(matches!(parse(line), Err(Error::Usage)), "{line}");
    }
    let cores = |count| parse(&format!("--storage a:1 --cores {count} --listen b:2")).ok();
    let counts = ["5", "999", "0", "x"].map(|count| cores(count).map(|it| it.cores()));
    assert_eq!(counts, [Some(5), Some(MAX_CORES), None, None]);
}

#[test]
fn a_changed_or_cut_blob_does_not_open() {
    let blob = sealing::seal(b"a secret").unwrap();
    assert_eq!(*sealing::open(&blob).unwrap(), b"a secret");
    assert_ne!(sealing::seal(b"a secret").unwrap(), blob);
    for index in 0..blob.len() {
        let mut changed = blob.clone();
        changed[index] ^= 1;
        assert!(sealing::open(&changed).is_none() && sealing::open(&blob[..index]).is_none());
    }
}

#[test]
fn the_stand_in_stores_seals_and_says_that_it_is_simulated() {
    let disk = MemoryDevice::new();
    let platform = Platform::stand_in(disk.clone()).unwrap();
    platform.device().unwrap().write(&[(1, b"ab")]).unwrap();
    assert_eq!(platform.device().unwrap().size().unwrap(), 3);
    assert_eq!(disk.to_vec(), b"\0ab");

    assert!(platform.unseal().unwrap().is_none());
    platform.seal(b"a key").unwrap();
    assert_eq!(*platform.unseal().unwrap().unwrap(), b"a key");

    assert!(platform.is_simulated());
    let Evidence::Simulated(report) = platform.attest([7; 64]).unwrap() else { panic!() };
    assert_eq!(Report::try_copy_from(&report).unwrap().reportdata, [7; 64]);
}
