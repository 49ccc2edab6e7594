//! The room that padding takes on the disk.

use std::fs;

use oubliette_client_testkit::desk::{Desk, Ran};

fn size(desk: &Desk) -> u64 {
    fs::metadata(desk.path("store/store")).unwrap().len()
}

fn with_a_note() -> Desk {
    let desk = Desk::new();
    desk.write("note", "fever");
    desk.ok(&["docs", "configure", "store", "--document-block", "1024"]);
    desk.ok(&["docs", "add", "store", "note"]);
    desk
}

#[test]
fn a_user_pads_only_with_a_grant_and_within_the_limit() {
    let desk = with_a_note();
    let with_password = |arguments: &[&str]| -> Ran {
        let mut command = desk.command(arguments);
        command
            .envs(["OUBLIETTE_NEW_PASSWORD", "OUBLIETTE_PASSWORD"].map(|v| (v, "a long secret")));
        command.output().unwrap().into()
    };
    let search =
        |pad| with_password(&["docs", "search", "store", "fever", "--user", "ada", "--pad", pad]);
    let assert_denied = |pad, cause| {
        let (before, ran) = (size(&desk), search(pad));
        assert!(ran.status == Some(4) && ran.err.contains(cause), "{ran:?}");
        assert!(size(&desk) <= before + (64 << 10), "{before} grew to {}", size(&desk));
    };
    with_password(&["user", "add", "store", "ada"]);
    assert_denied("16384", "beyond 1024");
    assert_denied("1024", "no grant");
    assert_denied("1", "no grant");

    desk.ok(&["docs", "grant", "store", "ada", "read", "note"]);
    assert_eq!(search("8").out, "note\n");
    assert_denied("1025", "--max-pad");
    desk.ok(&["docs", "configure", "store", "--max-pad", "4"]);
    assert_denied("8", "beyond 4");
    let status = desk.ok(&["status", "store"]);
    assert!(status.contains("may pad to 4") && status.contains("blocks of 1024"), "{status}");
}

#[test]
fn the_room_that_padding_took_is_given_back_to_the_disk() {
    let desk = with_a_note();
    desk.ok(&["docs", "search", "store", "x", "--pad", "8192"]);
    let padded = size(&desk);
    assert_eq!(desk.ok(&["docs", "search", "store", "fever"]), "note\n");
    assert!(padded > 50 << 20 && size(&desk) < 12 << 20, "{padded}, and then {}", size(&desk));
    assert_eq!(desk.ok(&["docs", "get", "store", "note"]), "fever");
}
