use std::fs;

use tempfile::tempdir;

use crate::harness::{Probe, image, other_image, simulate};

#[test]
#[ignore = "needs an image"]
fn the_last_secret_outlives_the_runner_and_is_not_plain_on_the_disk() {
    let folder = tempdir().unwrap();
    let mut probe = Probe::shared(folder.path());
    assert_eq!(probe.ask("unseal"), "nothing");
    probe.tell("seal an-earlier-and-longer-secret");
    probe.tell("seal swordfish");
    drop(probe);

    let sealed = folder.path().join("sealed");
    let mut blob = fs::read(&sealed).unwrap();
    assert!(!blob.windows(9).any(|bytes| bytes == b"swordfish"));
    let mut probe = Probe::stock(folder.path());
    assert_eq!(probe.ask("unseal"), "swordfish");

    *blob.last_mut().unwrap() ^= 1;
    for damaged in [blob, vec![0; 1 << 20]] {
        fs::write(&sealed, damaged).unwrap();
        assert_eq!(probe.ask("unseal"), "nothing");
    }
}

#[test]
#[ignore = "needs an image"]
fn neither_another_image_nor_a_debug_launch_can_unseal() {
    let folder = tempdir().unwrap();
    let directory = folder.path();
    Probe::shared(directory).tell("seal swordfish");
    let unseal = |command: &mut _| Probe::start(command).ask("unseal");
    assert_eq!(unseal(&mut simulate(&other_image(directory), directory)), "nothing");
    assert_eq!(unseal(simulate(&image(), directory).arg("--debug")), "nothing");
    assert_eq!(unseal(&mut simulate(&image(), directory)), "swordfish");
}
