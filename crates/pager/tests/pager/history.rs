use oubliette_device::MemoryDevice;
use oubliette_pager::{Pager, Position};
use oubliette_testkit::TEST;

use crate::support::*;

fn descends(pager: &Pager, position: &Position) -> bool {
    pager.descends_from(position).unwrap().declassify(TEST)
}

/// The positions of two commits in each of several openings.
fn run_forward(device: &MemoryDevice, openings: usize) -> Vec<Position> {
    let two_commits = |_| {
        let pager = open(device, MIB).unwrap();
        [b"a", b"b"].map(|bytes| store(&pager, bytes).map(|()| pager.position()).unwrap())
    };
    (0..openings).flat_map(two_commits).collect()
}

#[test]
fn a_store_descends_from_each_of_its_commits() {
    let device = MemoryDevice::new();
    let mut pins = vec![create(&device, MIB).position()];
    pins.extend(run_forward(&device, 150));
    let pager = open(&device, MIB).unwrap();
    assert_eq!(pins.last(), Some(&pager.position()));
    assert!((0..).zip(&pins).all(|(count, pin)| pin.generation() == count));
    assert!(pins[1].shares_writer(&pins[2]) && !pins[2].shares_writer(&pins[3]));
    assert!(pins.iter().all(|pin| descends(&pager, &Position::from_bytes(pin.to_bytes()))));
    assert!(!descends(&pager, &create(&MemoryDevice::new(), MIB).position()));
}

#[test]
fn an_older_copy_is_refused_however_far_it_is_run_forward() {
    let device = MemoryDevice::new();
    let pager = create(&device, MIB);
    store(&pager, b"shared").unwrap();
    let (shared, fork) = (pager.position(), MemoryDevice::from(device.to_vec()));
    store(&pager, b"seen").unwrap();
    let mut pins = vec![pager.position()];
    pins.extend(run_forward(&device, 1));

    for _ in 0..3 {
        let forked = open(&fork, MIB).unwrap();
        assert!(descends(&forked, &shared));
        assert!(!pins.iter().any(|pin| descends(&forked, pin)));
        let original = open(&device, MIB).unwrap();
        assert!(!run_forward(&fork, 2).iter().any(|pin| descends(&original, pin)));
    }
    // The faulty control: a counter would have been satisfied.
    assert!(open(&fork, MIB).unwrap().position().generation() > pins[2].generation());
}
