//! The `volume` commands on a directory.

#[cfg(unix)]
mod nbd;

use std::fs;
use std::io::Write;

use oubliette_client_testkit::desk::{Desk, Ran};

/// Runs the words of `line`, with the one password that all users have.
fn run(desk: &Desk, line: &str, input: &str) -> Ran {
    let mut command = desk.command(&line.split(' ').collect::<Vec<_>>());
    command.env("OUBLIETTE_PASSWORD", "open, sesame").env("OUBLIETTE_NEW_PASSWORD", "open, sesame");
    let mut child = command.spawn().unwrap();
    // A command that is refused may not read its input.
    let _ = child.stdin.take().unwrap().write_all(input.as_bytes());
    child.wait_with_output().unwrap().into()
}

#[track_caller]
fn ok(desk: &Desk, line: &str, input: &str) -> String {
    let ran = run(desk, line, input);
    assert_eq!(ran.status, Some(0), "{line}: {ran:?}");
    ran.out
}

#[track_caller]
fn refuses(desk: &Desk, line: &str, input: &str, status: i32, cause: &str) {
    let ran = run(desk, line, input);
    assert_eq!((ran.status, ran.out.as_str()), (Some(status), ""), "{line}: {ran:?}");
    assert!(ran.err.contains(cause), "{line} does not say {cause:?}: {ran:?}");
}

/// A desk whose store has the volume `v`: `aaaa`, `bbbb`, `cc`, and then zeros.
fn with_volume() -> Desk {
    let desk = Desk::new();
    desk.write("data", "aaaabbbbcc");
    ok(&desk, "volume create store v --blocks 100 --block-size 4 --from data", "");
    desk
}

fn read(desk: &Desk, block: u64) -> String {
    ok(desk, &format!("volume read store v {block}"), "")
}

#[test]
fn blocks_are_loaded_written_listed_and_removed() {
    let desk = with_volume();
    ok(&desk, "volume write store v 0", "x");
    assert_eq!(
        [0, 1, 2, 99].map(|block| read(&desk, block)),
        ["x\0\0\0", "bbbb", "cc\0\0", "\0\0\0\0"]
    );

    ok(&desk, "volume create store piped --blocks 536870912 --block-size 1KiB --from -", "hello");
    assert_eq!(ok(&desk, "volume read store piped 0", ""), format!("hello{}", "\0".repeat(1019)));
    assert!(ok(&desk, "status store", "").contains("volume v: 100 blocks of 4 bytes"));
    ok(&desk, "volume remove store v", "");
    assert_eq!(
        ok(&desk, "volume list store", ""),
        "piped: 536870912 blocks of 1024 bytes (512.0 GiB)\n"
    );
}

#[test]
fn a_file_or_a_pipe_gets_as_many_blocks_as_it_needs_and_comes_back_whole() {
    let desk = with_volume();
    ok(&desk, "volume create store file --block-size 4 --from data", "");
    assert_eq!(ok(&desk, "volume export store file", ""), "aaaabbbbcc\0\0");

    let mut export = desk.command(&["volume", "export", "store", "v"]).spawn().unwrap();
    let mut create = desk.command(&["volume", "create", "store", "copy", "--from", "-"]);
    let ran = Ran::from(create.stdin(export.stdout.take().unwrap()).output().unwrap());
    assert!(export.wait().unwrap().success() && ran.err.contains("1 block of 4096"), "{ran:?}");
    assert_eq!(ok(&desk, "volume export store copy", ""), format!("{:\0<4096}", "aaaabbbbcc"));
}

#[test]
fn a_range_is_read_and_written_under_the_users_own_permissions() {
    let desk = with_volume();
    ok(&desk, "volume write store v 1-3", "12345");
    assert_eq!(ok(&desk, "volume read store v 0-3", ""), "aaaa12345\0\0\0\0\0\0\0");
    ok(&desk, "user add store ann", "");
    ok(&desk, "volume grant store v ann write --blocks 1-99", "");
    refuses(&desk, "volume read store v 0-1 --user ann", "", 4, "may not read block 0");
    refuses(&desk, "volume export store v --user ann", "", 4, "may not read block 0");
    let partly = "may not write block 0 of \"v\"; 1 other block was written";
    refuses(&desk, "volume write store v 0-1 --user ann", "xxxxyyyy", 4, partly);
    refuses(&desk, "volume write store v 0 --user ann", "x", 4, "block 0 of \"v\"\n");
    ok(&desk, "volume grant store v ann read --blocks 0", "");
    assert_eq!(
        ok(&desk, "volume export store v --user ann", ""),
        format!("{:\0<400}", "aaaayyyy5")
    );
}

#[test]
fn the_blocks_of_a_batch_share_one_commit() {
    let desk = with_volume();
    let syncs = |blocks: &str| {
        ok(&desk, &format!("volume write store v {blocks} --trace trace"), "");
        fs::read_to_string(desk.path("trace")).unwrap().matches("sync").count()
    };
    assert!(syncs("7") > 0 && syncs("0-99") == syncs("7"));
}

#[test]
fn a_mistake_gets_a_clear_error_and_changes_nothing() {
    let desk = with_volume();
    ok(&desk, "user add store ann", "");
    for (line, input, status, cause) in [
        ("write store v 1", "12345", 1, "larger than a block of 4 bytes"),
        ("write store v 0-1", "123456789", 1, "larger than 2 blocks of 4 bytes"),
        ("write store v 0-100", "x", 1, "block 100 is out of range"),
        ("read store v 0-18446744073709551615", "", 1, "out of range"),
        ("export store w", "", 1, "there is no volume \"w\""),
        ("create store w", "", 2, "--blocks"),
        ("create store w --from -", "", 1, "blocks, not 0"),
        ("write store v 100", "x", 1, "block 100 is out of range"),
        ("read store v 18446744073709551615", "", 1, "its blocks are 0 to 99"),
        ("read store v one", "", 2, "invalid value"),
        ("read store w 0", "", 1, "there is no volume \"w\""),
        ("create store v --blocks 1 --block-size 1", "", 1, "already exists"),
        ("create store w --blocks 0 --block-size 1", "", 1, "blocks, not 0"),
        ("create store w --blocks 1 --block-size 65537", "", 1, "64 KiB"),
        ("create store w --blocks 1 --block-size 0 --from data", "", 1, "64 KiB"),
        ("create store w --blocks 2 --block-size 4 --from data", "", 1, "--blocks 3 or more"),
        (
            "create store w --blocks 2 --block-size 4 --from -",
            "123456789",
            1,
            "larger than 2 blocks",
        ),
        ("create store w --blocks 2 --block-size 4 --from missing", "", 1, "missing"),
        ("grant store v bob read --blocks 0-1", "", 1, "no such user"),
        ("grant store v ann read --blocks 0-100", "", 1, "block 100 is out of range"),
        ("grant store v ann read --blocks 5-4", "", 2, "must not come after"),
        ("grant store v ann all --blocks 0-1", "", 2, "read, write, none"),
        ("grant store v ann write --blocks 0-1 --user ann", "", 4, "only the store's owner"),
        ("create store w --blocks 1 --block-size 1 --user ann", "", 4, "only the store's owner"),
        ("remove store v --user ann", "", 4, "only the store's owner"),
        ("read store v 1 --user ann", "", 4, "may not read block 1"),
    ] {
        refuses(&desk, &format!("volume {line}"), input, status, cause);
    }
    assert_eq!([0, 1].map(|block| read(&desk, block)), ["aaaa", "bbbb"]);
    assert_eq!(ok(&desk, "volume list store", "").lines().count(), 1);
}

#[test]
fn a_removed_users_permissions_never_pass_to_a_new_one() {
    let desk = with_volume();
    ok(&desk, "user add store ann", "");
    ok(&desk, "volume grant store v ann write --blocks 0-99", "");
    ok(&desk, "user passwd store ann", "");
    ok(&desk, "volume write store v 1 --user ann", "ann");
    ok(&desk, "user remove store ann", "");
    ok(&desk, "user add store ann", "");
    refuses(&desk, "volume read store v 1 --user ann", "", 4, "permission denied");
    assert_eq!(read(&desk, 1), "ann\0");
}

#[test]
fn the_disk_sees_the_same_for_every_user_block_operation_and_verdict() {
    let desk = with_volume();
    ok(&desk, "user add store ann", "");
    ok(&desk, "volume grant store v ann read --blocks 0-9", "");
    let view = |request: &str| {
        let twin = Desk::new();
        twin.copy(desk.path("store").to_str().unwrap(), "copy");
        copy_tree(&desk.path("home"), &twin.path("home"));
        run(&twin, &format!("volume {request} --trace trace"), "new");
        // Which pages a random path crosses decides the lengths of reads and writes, but no more.
        let trace = fs::read_to_string(twin.path("trace")).unwrap();
        let mut kinds: Vec<String> = trace.lines().map(|line| line[..4].into()).collect();
        kinds.dedup();
        kinds
    };
    let first = view("read copy v 0");
    assert!(first.contains(&"sync".into()));
    for request in [
        "write copy v 50",
        "write copy v 100",
        "read copy v 1 --user ann",
        "write copy v 1 --user ann",
    ] {
        assert_eq!(view(request), first, "{request}");
    }
}

#[test]
fn fresh_positions_are_given_with_progress_after_an_unclean_stop_only() {
    let desk = with_volume();
    assert_eq!(run(&desk, "volume read store v 1", "").err, "");
    // A pin that is behind the store vouches for nothing.
    copy_tree(&desk.path("home"), &desk.path("older home"));
    ok(&desk, "volume write store v 1", "kept");
    copy_tree(&desk.path("older home"), &desk.path("home"));
    let ran = run(&desk, "volume read store v 1", "");
    assert!(ran.out == "kept" && ran.err.contains("fresh positions: 50%"), "{ran:?}");
    assert_eq!(run(&desk, "volume read store v 1", "").err, "");
}

fn copy_tree(from: &std::path::Path, to: &std::path::Path) {
    fs::create_dir_all(to).unwrap();
    for entry in fs::read_dir(from).unwrap().map(Result::unwrap) {
        match entry.path() {
            folder if folder.is_dir() => copy_tree(&folder, &to.join(entry.file_name())),
            file => _ = fs::copy(file, to.join(entry.file_name())).unwrap(),
        }
    }
}
