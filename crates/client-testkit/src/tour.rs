//! The `docs` commands that are tried both in a directory and in the enclave.

use std::fs;

use crate::desk::Desk;

/// A desk with the folder `notes`, whose texts are in three encodings.
pub fn with_notes() -> Desk {
    let desk = Desk::new();
    fs::create_dir_all(desk.path("notes/ward 7")).unwrap();
    let utf16: Vec<u8> =
        "\u{feff}CAFÉ, no fever".encode_utf16().flat_map(u16::to_le_bytes).collect();
    let files: [(&str, &[u8]); 5] = [
        ("utf8.txt", "cafe\u{301} and a cough".as_bytes()),
        ("ward 7/utf16.txt", &utf16),
        ("ward 7/windows.txt", b"caf\xe9: fever, cough"),
        ("scan.bin", b"\xff\0\xfefever\n"),
        ("empty", b""),
    ];
    files.iter().for_each(|(name, bytes)| fs::write(desk.path("notes").join(name), bytes).unwrap());
    desk
}

/// Adds the notes to `store`, and searches, fetches, replaces and removes them.
pub fn tour(desk: &Desk, store: &[&str]) {
    let docs = |command, rest: &[&str]| desk.ok(&[&["docs", command], store, rest].concat());
    docs("add", &["notes"]);
    assert_eq!(docs("search", &["café"]), "utf8.txt\nward 7/utf16.txt\nward 7/windows.txt\n");
    assert_eq!(
        docs("search", &["fever (NOT no OR nothing)", "--pad", "8"]),
        "ward 7/windows.txt\n"
    );
    assert_eq!(docs("list", &["ward 7"]), "ward 7/utf16.txt\nward 7/windows.txt\n");
    assert_eq!(
        docs("search", &["“no fever” OR cough", "--top", "2", "--snippets"]),
        "ward 7/utf16.txt\tCAFÉ, [no fever]\nutf8.txt\tcafe\u{301} and a [cough]\n"
    );
    for name in docs("search", &["NOT cough", "--fetch", "out", "--pad", "4"]).lines() {
        assert_eq!(desk.read(&format!("out/{name}")), desk.read(&format!("notes/{name}")));
    }
    assert_eq!(fs::read_dir(desk.path("out")).unwrap().count(), 3);
    let got = desk.command(&[&["docs", "get"], store, &["scan.bin"]].concat()).output().unwrap();
    assert_eq!(got.stdout, desk.read("notes/scan.bin"));

    desk.write("notes/utf8.txt", "recovered");
    docs("add", &["notes/utf8.txt", "notes/ward 7/windows.txt", "--pad", "8", "--replace"]);
    docs("remove", &["ward 7/windows.txt", "empty"]);
    assert_eq!(docs("search", &["cough OR recovered"]), "utf8.txt\nwindows.txt\n");
    assert_eq!(docs("get", &["utf8.txt", "--pad", "1"]), "recovered");
}
