use std::io::{self, Read};

use oubliette::{Options, Store, VolumeProgress};
use tempfile::TempDir;

fn small_store() -> (TempDir, Store) {
    let folder = tempfile::tempdir().unwrap();
    let options = Options::new().home(folder.path().join("home")).memory(1 << 20);
    let store = options.create(folder.path().join("store")).unwrap();
    (folder, store)
}

#[test]
fn data_larger_than_the_budget_is_loaded_with_progress() {
    let (_folder, mut store) = small_store();
    let data: Vec<u8> = (0..500_001_u32).flat_map(u32::to_le_bytes).collect();
    let mut seen = Vec::new();
    store.load_volume("v", 1000, 5000, &data[..], |progress| seen.push(progress)).unwrap();
    assert!(matches!(seen[0], VolumeProgress::Reading { .. }));
    assert!(
        matches!(seen[seen.len() - 1], VolumeProgress::Placing { done, total, .. } if done == total)
    );

    let mut volume = store.volume("v").unwrap();
    for (block, expected) in (0..).zip(data.chunks(5000)).step_by(40) {
        let found = volume.read(block).unwrap();
        let (start, rest) = found.split_at(expected.len());
        assert!(start == expected && rest.iter().all(|byte| *byte == 0), "block {block}");
    }
}

#[test]
fn a_load_whose_data_fails_or_is_too_long_creates_nothing() {
    struct Failing;
    impl Read for Failing {
        fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
            Err(io::Error::other("a planted failure"))
        }
    }
    let (_folder, mut store) = small_store();
    let used = store.status().unwrap().live_bytes;
    let failing = io::repeat(1).take(1 << 20).chain(Failing);
    let error = store.load_volume("v", 300, 4096, failing, |_| ()).unwrap_err();
    assert!(error.to_string().contains("a planted failure"), "{error}");
    let error = store.load_volume("v", 300, 4096, io::repeat(1), |_| ()).unwrap_err();
    assert!(error.to_string().contains("larger than 300 blocks"), "{error}");

    assert_eq!((store.volumes().unwrap(), store.status().unwrap().live_bytes), (vec![], used));
    store.create_volume("v", 300, 4096).unwrap();
    assert_eq!(store.volume("v").unwrap().read(0).unwrap(), [0; 4096]);
}
