//! Names that are taken, in the store and on the disk.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;

use oubliette_client_testkit::desk::Desk;

/// A desk whose store has Monday's notes, beside a folder with Tuesday's and a letter.
fn after_monday() -> Desk {
    let desk = Desk::new();
    for day in ["mon", "tue"] {
        fs::create_dir(desk.path(day)).unwrap();
        desk.write(&format!("{day}/notes.txt"), day);
    }
    desk.write("tue/letter.txt", "tue");
    desk.ok(&["docs", "add", "store", "mon"]);
    desk
}

#[test]
fn a_second_file_of_one_name_never_takes_the_place_of_the_first_unasked() {
    let desk = after_monday();
    let search = |query| desk.ok(&["docs", "search", "store", query]);
    desk.refuses(&["docs", "add", "store", "tue"], 1, "already a document named \"notes.txt\"");
    desk.refuses(&["docs", "add", "store", "tue", "--pad", "2"], 1, "--skip-existing");
    desk.refuses(&["docs", "add", "store", "mon", "tue", "--replace"], 1, "would also be named");
    assert_eq!([search("mon"), search("tue")], ["notes.txt\n", ""]);

    let ran = desk.run(&["docs", "add", "store", "tue", "--skip-existing"]);
    assert_eq!(ran.err, "Added 1 document, and skipped 1 that existed.\n");
    desk.ok(&["docs", "add", "store", "tue", "--into", "./week 1//tue/"]);
    desk.ok(&["docs", "add", "store", "mon/notes.txt", "--into", "week 1"]);
    assert_eq!(search("mon"), "notes.txt\nweek 1/notes.txt\n");
    assert_eq!(search("tue"), "letter.txt\nweek 1/tue/letter.txt\nweek 1/tue/notes.txt\n");

    desk.ok(&["docs", "add", "store", "tue", "--replace"]);
    assert_eq!(desk.ok(&["docs", "get", "store", "notes.txt"]), "tue");
}

#[test]
fn a_fetch_never_overwrites_a_file_unasked() {
    let desk = after_monday();
    for pad in [&[][..], &["--pad", "2"]] {
        desk.write("tue/notes.txt", "tue");
        let fetch = |flags: &[&str]| {
            let search = ["docs", "search", "store", "mon", "--fetch", "tue"];
            let ran = desk.run(&[&search, pad, flags].concat());
            assert_eq!(ran.status == Some(1), ran.err.contains("--replace"), "{ran:?}");
            (ran.status, String::from_utf8(desk.read("tue/notes.txt")).unwrap())
        };
        assert_eq!(fetch(&[]), (Some(1), "tue".into()));
        assert_eq!(fetch(&["--skip-existing"]), (Some(0), "tue".into()));
        assert_eq!(fetch(&["--replace"]), (Some(0), "mon".into()));
    }
}

#[test]
fn a_name_that_is_not_utf_8_is_spelled_out_and_stops_nothing() {
    let desk = after_monday();
    fs::write(desk.path("tue").join(OsStr::from_bytes(b"caf\xE9.txt")), "tue").unwrap();
    desk.ok(&["docs", "add", "store", "tue", "--skip-existing"]);
    assert_eq!(desk.ok(&["docs", "search", "store", "tue"]), "caf%E9.txt\nletter.txt\n");
}
