//! The `docs` commands.

mod legacy;
mod names;
mod padding;

use oubliette_client_testkit::desk::Ran;
use oubliette_client_testkit::tour::{tour, with_notes};

#[test]
fn documents_are_added_searched_fetched_replaced_and_removed() {
    let desk = with_notes();
    desk.ok(&["docs", "configure", "store", "--oram", "path", "--document-block", "256"]);
    tour(&desk, &["store"]);
    assert!(
        desk.ok(&["status", "store"]).contains("documents: 4 in Path ORAM, with blocks of 256")
    );
}

#[test]
fn mistakes_with_documents_get_their_cause_and_status() {
    let desk = with_notes();
    assert_eq!(desk.ok(&["docs", "search", "store", "NOT fever"]), "");
    desk.ok(&["docs", "add", "store", "notes"]);
    desk.write("empty", "another");
    let refuses = |command, rest: &[&str], status, cause| {
        desk.refuses(&[&["docs", command, "store"], rest].concat(), status, cause);
    };
    refuses("add", &["nowhere"], 1, "nowhere");
    refuses("add", &["notes", "empty"], 1, "would also be named \"empty\"");
    refuses("get", &["absent"], 1, "no document named \"absent\"");
    refuses("remove", &["empty", "absent"], 1, "no document named \"absent\"");
    refuses("search", &["fever AND"], 1, "missing after AND");
    refuses("search", &["café", "--pad", "2"], 1, "results outgrow");
    refuses("search", &["café", "--pad", "0"], 2, "--pad");
    refuses("search", &["café", "--fetch", "empty"], 1, "empty");
    refuses("grant", &["eve", "read", "empty"], 1, "no such user");
    refuses("grant", &["eve", "read", "empty", "--folder", "ward 7"], 2, "--folder");
    refuses("search", &["caf?"], 1, "wildcards are not supported");
    refuses("search", &["café", "--top", "0"], 2, "--top");
    refuses("grant", &["eve", "all", "empty"], 2, "all");

    for folder in ["", "/root", "a/../.."] {
        refuses("add", &["empty", "--into", folder], 2, "relative path");
    }
    refuses("add", &["empty", "--replace", "--skip-existing"], 2, "--replace");
    refuses("search", &["café", "--replace"], 2, "--fetch");

    desk.write("ward 7", "a file in a folder's place");
    let ran = desk.run(&["docs", "search", "store", "café", "--fetch", "."]);
    assert_eq!((ran.status, ran.out.lines().count()), (Some(1), 3));
    assert_eq!(ran.err.matches("cannot write \"ward 7/").count(), 2, "{ran:?}");
    assert_eq!(desk.read("utf8.txt"), desk.read("notes/utf8.txt"));

    let with_password = |arguments: &[&str]| -> Ran {
        let mut command = desk.command(arguments);
        command
            .env("OUBLIETTE_NEW_PASSWORD", "a long secret")
            .env("OUBLIETTE_PASSWORD", "a long secret");
        command.output().unwrap().into()
    };
    with_password(&["user", "add", "store", "ada"]);
    desk.ok(&["docs", "grant", "store", "ada", "read", "empty"]);
    assert_eq!(
        with_password(&["docs", "search", "store", "NOT x", "--user", "ada"]).out,
        "empty\n"
    );
    assert_eq!(with_password(&["docs", "add", "store", "empty", "--user", "ada"]).status, Some(4));
    desk.ok(&["docs", "grant", "store", "ada", "write", "--folder", "in"]);
    with_password(&["docs", "add", "store", "empty", "--into", "in", "--user", "ada"]);
    assert_eq!(with_password(&["docs", "list", "store", "--user", "ada"]).out, "empty\nin/empty\n");
}

#[test]
fn an_addition_names_each_file_that_it_could_not_index() {
    let ran = with_notes().run(&["docs", "add", "store", "notes"]);
    let lines = Vec::from_iter(ran.err.lines());
    assert_eq!((ran.status, lines.len()), (Some(0), 2), "{ran:?}");
    assert!(lines[0].starts_with("Could not index scan.bin: "), "{ran:?}");
    assert_eq!(lines[1], "Added 5 documents. Text is missing from the index for 1 file.");
}

#[test]
fn the_text_of_a_pdf_and_of_office_files_is_found_and_shown() {
    let (desk, samples) =
        (with_notes(), concat!(env!("CARGO_MANIFEST_DIR"), "/../text/tests/samples"));
    let ran = desk.run(&["docs", "add", "store", samples]);
    assert!(ran.status == Some(0) && ran.err.contains("locked.pdf: it is encrypted"), "{ran:?}");
    let found = desk.ok(&["docs", "search", "store", "confidential", "--snippets"]);
    for name in ["letter.docx", "letter.odt", "letter.pdf"] {
        let line = found.lines().find(|line| line.starts_with(name));
        assert!(line.is_some_and(|line| line.contains("[confidential]")), "{found}");
    }
}
