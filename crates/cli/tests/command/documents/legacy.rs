//! The documents of a format 1 store, before and after they are indexed anew.

use std::path::Path;

use oubliette_client_testkit::desk::{Desk, Ran};

#[test]
fn old_documents_are_found_as_before_until_one_command_indexes_them_anew() {
    let fixture = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../fixtures/format-1");
    let desk = Desk::copy_of(&fixture, &["home", "store"]);
    let search = |query| desk.ok(&["docs", "search", "store", query]);
    let as_ada = |arguments: &[&str]| -> Ran {
        let mut command = desk.command(&[&["docs"], arguments, &["--user", "ada"]].concat());
        command.env("OUBLIETTE_PASSWORD", "ada's password").output().unwrap().into()
    };
    // Format 1 takes these for two names.
    for (folder, text) in [("e\u{301}", "内核 decomposed"), ("\u{e9}", "内核驱动 composed")] {
        desk.write("a.txt", text);
        let ran = desk.run(&["docs", "add", "store", "a.txt", "--into", folder]);
        assert!(ran.status == Some(0) && ran.err.contains("docs reindex"), "{ran:?}");
    }
    desk.ok(&["docs", "grant", "store", "ada", "read", "e\u{301}/a.txt"]);
    assert_eq!(
        ["café", "cafe", "unicode", "内核"].map(search),
        ["ward/unicode\n", "", "", "e\u{301}/a.txt\n"]
    );
    assert_eq!(desk.ok(&["docs", "list", "store", "ward"]), "ward/unicode\n");
    desk.refuses(&["docs", "search", "store", "\"the fever\""], 1, "docs reindex");
    desk.refuses(&["docs", "search", "store", "fever", "--top", "1"], 1, "docs reindex");
    assert_eq!(as_ada(&["reindex", "store"]).status, Some(4));

    let ran = desk.run(&["docs", "reindex", "store"]);
    for told in ["Could not index binary", "to \"\u{e9}/a (2).txt\"", "Indexed 15 documents anew."]
    {
        assert!(ran.err.contains(told), "{ran:?}");
    }
    assert_eq!(
        ["cafe", "unicode", "\"the fever\""].map(search),
        ["ward/unicode\n", "ward/unicode\n", "letter\n"]
    );
    assert_eq!(search("内核"), "\u{e9}/a (2).txt\n\u{e9}/a.txt\n");
    assert_eq!(desk.ok(&["docs", "search", "store", "fever", "--top", "1"]), "ward/unicode\n");
    assert_eq!(desk.ok(&["docs", "get", "store", "e\u{301}/a.txt"]), "内核驱动 composed");
    assert_eq!(desk.ok(&["docs", "list", "store"]).lines().count(), 15);
    assert_eq!(as_ada(&["list", "store"]).out, "empty\nletter\n\u{e9}/a (2).txt\n");
    assert_eq!(as_ada(&["remove", "store", "empty"]).status, Some(0));
}
