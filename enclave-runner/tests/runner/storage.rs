use std::fs;
use std::net::TcpStream;
use std::process::Command;

use oubliette_device::remote::{Connection, RemoteDevice};
use oubliette_device::{Device, Error, FileDevice};
use tempfile::tempdir;

use crate::harness::{Probe, Process, assert_fails, image, simulate, storage};

#[test]
fn storage_serves_the_directorys_file_under_its_lock() {
    let folder = tempdir().unwrap();
    let directory = folder.path().join("made/here");
    let mut server = Process::start(&mut storage(&directory));
    let connection = Connection::new(TcpStream::connect(&server.address).unwrap());
    let mut device = RemoteDevice::open(connection, |_| panic!("memory is on offer")).unwrap();
    device.write(&[(2, b"abc")]).unwrap();
    assert_eq!(fs::read(directory.join("store")).unwrap(), b"\0\0abc");

    assert!(matches!(FileDevice::open(directory.join("store")), Err(Error::InUse)));
    assert_fails(&mut storage(&directory), "in use by another process");
    assert_eq!(server.terminate(), (Some(0), String::new()));
    assert!(device.sync().is_err());
    assert!(FileDevice::open(directory.join("store")).is_ok());
}

#[test]
#[ignore = "needs an image"]
fn what_one_way_of_running_wrote_the_other_reads_after_a_kill() {
    for [first, second] in [[Probe::shared, Probe::stock], [Probe::stock, Probe::shared]] {
        let folder = tempdir().unwrap();
        let mut probe = first(folder.path());
        assert_eq!(probe.ask("size"), "0");
        probe.tell("write-pages 1500");
        probe.tell("write 6144003 unaligned");
        assert_eq!(probe.ask("read 6144005 5"), "align");
        probe.tell("sync");
        drop(probe);

        let mut probe = second(folder.path());
        probe.tell("check-pages 1500");
        assert_eq!(probe.ask("read 6144003 9"), "unaligned");
        probe.tell("truncate 4096");
        assert_eq!(probe.ask("read 4096 1"), "error: a read passed the end of the store");
        assert_eq!(fs::metadata(folder.path().join("store")).unwrap().len(), 4096);
    }
}

#[test]
#[ignore = "needs an image"]
fn shared_memory_takes_no_exit_for_each_page() {
    let sleeps = |start: fn(&std::path::Path) -> Probe| {
        let folder = tempdir().unwrap();
        let mut probe = start(folder.path());
        let before = probe.runner.sleeps();
        probe.tell("write-pages 2000");
        probe.tell("check-pages 2000");
        probe.runner.sleeps() - before
    };
    let (shared, control) = (sleeps(Probe::shared), sleeps(Probe::stock));
    assert!(shared < 400 && control > 2000, "{shared} and {control}");
}

#[test]
#[ignore = "needs an image"]
fn a_full_disk_is_an_error_that_loses_nothing() {
    let folder = tempdir().unwrap();
    let runner = simulate(&image(), folder.path());
    let mut limited = Command::new("bash");
    limited.args(["-c", r#"ulimit -f 1024 && exec "$@""#, "bash"]).arg(runner.get_program());
    let mut probe = Probe::start(limited.args(runner.get_args()));
    probe.tell("write-pages 100");
    assert_eq!(probe.ask("write-pages 300"), "error: the disk is full");
    probe.tell("check-pages 100");
    probe.tell("write-pages 200");
    probe.tell("sync");
}

#[test]
#[ignore = "needs an image"]
fn a_file_that_is_cut_behind_the_runner_stops_it_with_a_message() {
    let folder = tempdir().unwrap();
    let mut probe = Probe::shared(folder.path());
    probe.tell("write-pages 4");
    fs::write(folder.path().join("store"), []).unwrap();
    assert_eq!(probe.ask("check-pages 4"), "");
    let (status, messages) = probe.runner.wait();
    assert!(status == Some(1) && messages.contains("cannot read the store"), "{messages}");
}

#[test]
#[ignore = "needs an image"]
fn the_enclave_outlives_its_storage() {
    let folder = tempdir().unwrap();
    let mut probe = Probe::stock(folder.path());
    probe.storage = None;
    assert!(probe.ask("sync").starts_with("error: lost the host's storage"));
    assert!(probe.ask("sync").starts_with("error: lost the host's storage"));
}
