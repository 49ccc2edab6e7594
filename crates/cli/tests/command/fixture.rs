//! The stores of each format, which every later release must open. See `fixtures/README.md`.

mod format_2;
mod large;
mod programs;
mod vaults;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use oubliette_client_testkit::desk::{Desk, Ran};

const SAMPLES: &str = "\
id,truth,small,big,exact,single,twice,day,moment,word,code,prose
-2147483648,f,-32768,-9223372036854775808,-9999999999999999999999999999.9999999999,\
-Infinity,NaN,0001-01-01,0001-01-01 00:00:00,\"\",a   ,\"say \"\"a, b\"\"\"
0,,,,,,,,,,,
2147483647,t,32767,9223372036854775807,0.0000000001,\
1.5,-2.25e+300,9999-12-31,2024-02-29 23:59:59.999999,naïve 世界,abcd,plain
";
const LETTER: &str = "Dear Ada, the fever has gone, and this letter fills several blocks.";
const ROUNDS: &str = "round1\nround2\nround3\nround4\nround5\nround6\nround7\nround8\nround9\n";

fn folder(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../fixtures").join(name)
}

/// Copies these parts of the first release's fixture.
fn copy(names: &[&str]) -> Desk {
    Desk::copy_of(&folder("format-1"), names)
}

fn run_as(desk: &Desk, user: &str, arguments: &[&str]) -> Ran {
    let mut command = desk.command(arguments);
    command.args(["--user", user]).env("OUBLIETTE_PASSWORD", format!("{user}'s password"));
    command.output().unwrap().into()
}

fn block(text: &str) -> String {
    format!("{text:\0<16}")
}

fn assert_tables(desk: &Desk) {
    // The look-ups come first, since a scan has the columns catch up.
    for (query, rows) in [
        ("SELECT * FROM visits WHERE id = 2", "id,ward,bed\n2,east,9\n"),
        ("SELECT id FROM visits WHERE bed = 1", "id\n3\n"),
        ("SELECT beds FROM wards WHERE name = 'west'", "beds\n20\n"),
        ("SELECT dose FROM trials WHERE id = 2", "dose\n2.5\n"),
        ("SELECT * FROM samples ORDER BY id", SAMPLES),
        ("SELECT * FROM wards ORDER BY name", "name,beds\neast,3\nnorth,12\nwest,20\n"),
        ("SELECT * FROM visits ORDER BY id", "id,ward,bed\n2,east,9\n3,west,1\n4,,\n"),
        ("SELECT * FROM trials ORDER BY id", "id,dose\n1,10.0\n2,2.5\n"),
        ("SELECT * FROM bobs", "n\n7\n"),
    ] {
        assert_eq!(desk.csv(query), rows, "{query}");
    }
    for (statement, cause) in [
        ("INSERT INTO samples (id) VALUES (0)", "samples_pkey"),
        ("INSERT INTO wards VALUES ('east', 1)", "wards_pkey"),
        ("INSERT INTO wards VALUES ('south', NULL)", "beds"),
        ("INSERT INTO visits VALUES (5, 'west', 1)", "visits_ward_bed_key"),
        ("INSERT INTO visits VALUES (5, 'south', 1)", "visits_ward_fkey"),
        ("DELETE FROM wards WHERE name = 'west'", "visits_ward_fkey"),
        ("INSERT INTO trials VALUES (1)", "trials_id_key"),
        ("INSERT INTO trials VALUES (3), (4), (5)", "pad"),
    ] {
        desk.refuses(&["sql", "store", statement], 1, cause);
    }
    let status = desk.ok(&["status", "store"]);
    for line in ["storage: flat", "storage: indexed", "padded to 4 rows", "index by_bed on bed"] {
        assert!(status.contains(line), "{line}: {status}");
    }
}

fn assert_documents_and_blocks(desk: &Desk) {
    let search = |query| desk.ok(&["docs", "search", "store", query]);
    assert_eq!(search("round"), ROUNDS);
    assert_eq!(search("fever"), "letter\nward/unicode\n");
    assert_eq!(search("STRASSE café"), "ward/unicode\n");
    assert_eq!(search("struck"), "");
    let all = desk.ok(&["docs", "search", "store", "NOT absent", "--fetch", "found"]);
    assert_eq!(all, format!("binary\nempty\nletter\n{ROUNDS}ward/unicode\n"));
    assert_eq!(desk.read("found/binary"), b"\xff\x00\x01");
    assert_eq!(desk.read("found/empty"), b"");
    assert_eq!(desk.read("found/ward/unicode"), "Straße, café and fever.\r\n".as_bytes());
    for n in 1..=9 {
        assert_eq!(desk.read(&format!("found/round{n}")), format!("round {n}\n").as_bytes());
    }
    assert_eq!(desk.ok(&["docs", "get", "store", "letter"]), LETTER);

    for (at, text) in
        [("0", "the first block."), ("1", "and the second"), ("2", ""), ("39", "the last")]
    {
        assert_eq!(desk.ok(&["volume", "read", "store", "disk", at]), block(text));
    }
}

/// It changes some of what it may, so it comes after the other checks.
fn assert_permissions(desk: &Desk) {
    assert_eq!(desk.ok(&["user", "list", "store"]), "ada\nbob\n");
    desk.write("empty", "");
    desk.write("letter", "forged");
    let sql = |statement| vec!["sql", "store", statement];
    let volume = |verb, at| vec!["volume", verb, "store", "disk", at];
    let add = |name| vec!["docs", "add", "store", name, "--replace"];
    for (arguments, allowed) in [
        (sql("SELECT * FROM samples; SELECT * FROM wards"), "ada"),
        (sql("INSERT INTO visits (id) VALUES (20)"), "ada"),
        (sql("UPDATE visits SET bed = NULL"), "ada"),
        (sql("SELECT * FROM visits"), "nobody"),
        (sql("DELETE FROM trials"), "bob"),
        (sql("CREATE TABLE rounds (ward VARCHAR(8) REFERENCES wards)"), "bob"),
        (sql("SELECT * FROM bobs; DROP TABLE bobs"), "bob"),
        (add("empty"), "ada"),
        (add("letter"), "nobody"),
        (volume("read", "35"), "ada"),
        (volume("write", "2"), "ada"),
        (volume("write", "0"), "nobody"),
        (volume("read", "3"), "nobody"),
        (volume("read", "36"), "nobody"),
    ] {
        for user in ["ada", "bob"] {
            let ran = run_as(desk, user, &arguments);
            let due = if user == allowed { 0 } else { 4 };
            assert_eq!(ran.status, Some(due), "{user}, {arguments:?}: {ran:?}");
        }
    }
    for (user, found) in [("ada", "empty\nletter\n"), ("bob", "")] {
        let ran = run_as(desk, user, &["docs", "search", "store", "NOT absent"]);
        assert_eq!((ran.status, ran.out.as_str()), (Some(0), found));
    }
    assert_eq!(run_as(desk, "gone", &sql("SELECT 1")).status, Some(4));
}

fn assert_takes_writes(desk: &Desk) {
    desk.csv("INSERT INTO wards (name) VALUES ('south'); INSERT INTO visits (id) VALUES (30)");
    desk.csv("INSERT INTO trials (id) VALUES (30); DELETE FROM samples WHERE id < 1");
    desk.write("later", "another round");
    desk.ok(&["docs", "add", "store", "later"]);
    assert_eq!(desk.feed(&["volume", "write", "store", "disk", "7"], "later").status, Some(0));

    let rows = desk.csv(
        "SELECT beds FROM wards WHERE name = 'south'; SELECT ward FROM visits WHERE id = 30;
         SELECT dose FROM trials WHERE id = 30; SELECT id FROM samples",
    );
    assert_eq!(rows, "beds\n12\nward\nnorth\ndose\n2.5\nid\n2147483647\n");
    assert_eq!(desk.ok(&["docs", "search", "store", "round"]), format!("later\n{ROUNDS}"));
    assert_eq!(desk.ok(&["volume", "read", "store", "disk", "7"]), block("later"));
}

fn assert_whole(desk: &Desk) {
    desk.ok(&["verify", "store"]);
    assert_tables(desk);
    assert_documents_and_blocks(desk);
    assert_permissions(desk);
    assert_takes_writes(desk);
    desk.ok(&["verify", "store"]);
}

#[test]
fn the_first_releases_store_opens_whole_and_takes_writes() {
    assert_whole(&copy(&["store", "home"]));
}

#[test]
fn the_store_of_format_2_opens_whole_and_takes_writes() {
    let desk = Desk::copy_of(&folder("format-2"), &["store", "home"]);
    assert_eq!(desk.read("store/store")[16..20], 2_u32.to_le_bytes());
    format_2::assert_additions(&desk);
    assert_whole(&desk);
}

#[test]
fn the_first_releases_backup_restores_whole_and_takes_writes() {
    let desk = copy(&["backup", "home"]);
    desk.ok(&["verify", "--backup", "backup"]);
    desk.ok(&["restore", "store", "backup", "--replace"]);
    assert_whole(&desk);
}

#[test]
fn the_first_releases_store_takes_a_new_key_before_it_was_ever_opened() {
    let desk = copy(&["store", "home"]);
    desk.ok(&["rekey", "store"]);
    assert_whole(&desk);
}

#[test]
fn a_backup_of_a_migrated_store_is_of_format_2_and_restores_whole() {
    let desk = copy(&["store", "home"]);
    desk.ok(&["backup", "store", "later"]);
    assert_eq!(desk.read("later")[16..20], 2_u32.to_le_bytes());
    desk.ok(&["restore", "store", "later"]);
    assert_whole(&desk);
}

/// Every file under `path`, with its bytes.
fn files(path: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    match fs::read_dir(path) {
        Ok(entries) => entries.flat_map(|entry| files(&entry.unwrap().path())).collect(),
        Err(_) => [(path.into(), fs::read(path).unwrap())].into(),
    }
}

#[test]
fn checking_the_first_releases_backup_migrates_nothing() {
    let desk = copy(&["store", "backup", "home"]);
    let before = files(&desk.path(""));
    desk.ok(&["verify", "--backup", "backup"]);
    assert!(files(&desk.path("")) == before);
    assert!(desk.ok(&["status", "store"]).contains("format version: 2\n"));
    assert!(files(&desk.path("")) != before, "the control");
}

#[test]
fn the_pin_moves_to_the_migration_even_if_the_command_fails() {
    let desk = copy(&["store", "home"]);
    desk.copy("store", "old");
    assert_eq!(run_as(&desk, "gone", &["sql", "store", "SELECT 1"]).status, Some(4));
    desk.copy("old", "store");
    desk.refuses(&["status", "store"], 3, "lacks changes");
    assert!(desk.read("store/store") == desk.read("old/store"), "a refused store is not migrated");
}

#[test]
fn the_first_releases_pin_still_refuses_an_older_commit() {
    let desk = copy(&["store", "home"]);
    let sound = desk.read("store/store");
    // With the latest of the two headers damaged, the commit before it opens.
    let statuses = [4096, 8192].map(|header| {
        let mut store = sound.clone();
        store[header + 32] ^= 1;
        let desk = copy(&["store", "home"]);
        fs::write(desk.path("store/store"), store).unwrap();
        desk.run(&["status", "store"]).status
    });
    assert!(matches!(statuses, [Some(0), Some(3)] | [Some(3), Some(0)]), "{statuses:?}");
}
