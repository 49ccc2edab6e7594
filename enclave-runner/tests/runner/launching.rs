use std::net::TcpListener;
use std::time::Duration;
use std::{fs, thread};

use tempfile::tempdir;

use crate::harness::{Probe, assert_fails, image, outcome, runner, simulate};

#[test]
fn wrong_usage_has_status_two() {
    for line in
        ["", "image", "image directory", "--listen 127.0.0.1:0", "storage", "storage d", "exec"]
    {
        let (status, messages) = outcome(runner().args(line.split_whitespace()));
        assert_eq!(status, Some(2), "{line}: {messages}");
    }
}

#[test]
fn a_file_that_is_no_image_is_refused_before_anything_is_made() {
    let folder = tempdir().unwrap();
    let (path, directory) = (folder.path().join("image"), folder.path().join("directory"));
    assert_fails(&mut simulate(&path, &directory), "cannot read");
    for contents in [&[][..], &[7; 500]] {
        fs::write(&path, contents).unwrap();
        assert_fails(&mut simulate(&path, &directory), "is not an .sgxs image");
    }
    assert!(!directory.exists());
}

#[test]
fn an_address_that_is_taken_is_named() {
    let (folder, taken) = (tempdir().unwrap(), TcpListener::bind("127.0.0.1:0").unwrap());
    let address = taken.local_addr().unwrap().to_string();
    let mut command = runner();
    command.arg("storage").arg(folder.path()).args(["--listen", &address]);
    assert_fails(&mut command, &format!("cannot listen on {address}"));
}

#[test]
#[ignore = "needs an image"]
fn a_cut_image_or_a_forged_signature_is_refused() {
    let folder = tempdir().unwrap();
    let (directory, file) = (folder.path(), folder.path().join("file"));
    fs::write(&file, &fs::read(image()).unwrap()[..100_000]).unwrap();
    assert_fails(&mut simulate(&file, directory), "cannot load the enclave");
    assert_fails(simulate(&image(), directory).arg("--signature").arg(&file), "not a SIGSTRUCT");
    for byte in [0, 1] {
        fs::write(&file, [byte; 1808]).unwrap();
        assert_fails(simulate(&image(), directory).arg("--signature").arg(&file), "is not valid");
    }
}

#[test]
#[ignore = "needs an image"]
fn an_idle_runner_sleeps_and_sigterm_stops_it_cleanly() {
    let folder = tempdir().unwrap();
    let mut probe = Probe::shared(folder.path());
    probe.tell("write 0 kept");
    let before = probe.runner.ticks();
    thread::sleep(Duration::from_secs(1));
    assert!(probe.runner.ticks() - before <= 2);
    assert_eq!(probe.runner.terminate(), (Some(0), String::new()));
    assert_eq!(Probe::shared(folder.path()).ask("read 0 4"), "kept");
}

#[test]
#[ignore = "needs an image"]
fn all_the_images_threads_run_at_once_and_a_full_stack_is_reported() {
    let folder = tempdir().unwrap();
    let mut probe = Probe::shared(folder.path());
    probe.tell("threads");
    assert_eq!(probe.ask("overflow"), "");
    let (status, messages) = probe.runner.wait();
    assert!(status == Some(1) && messages.contains("overflowing a stack"), "{messages}");
}
