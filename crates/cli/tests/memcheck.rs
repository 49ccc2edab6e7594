//! The command as it ships, under memcheck: from the text of a statement to its printed result,
//! through the cipher and the disk.

#![allow(clippy::unwrap_used)]

use std::path::Path;

use oubliette::Options;
use oubliette::toolkit::{Buffer, Linear, Oram, Scheme, Vault};
use oubliette_client_testkit::desk::{Desk, Ran, visits};
use oubliette_testkit::leaks::{assert_leaks, smuggle};

#[track_caller]
fn checked(desk: &Desk, arguments: &[&str], status: i32) -> String {
    let mut valgrind = desk.program("valgrind");
    valgrind.args(["--quiet", "--error-exitcode=99", "--px-default=allregs-at-each-insn"]);
    valgrind.arg("--default-suppressions=no").arg(env!("CARGO_BIN_EXE_oubliette"));
    let ran = Ran::from(valgrind.args(arguments).output().unwrap());
    assert_eq!(ran.status, Some(status), "{arguments:?}\n{}", ran.err);
    ran.out
}

#[test]
#[ignore = "needs Valgrind"]
fn whole_statements_are_oblivious() {
    let desk = Desk::new();
    desk.write("visits.csv", &visits(5000));
    checked(&desk, &["import", "store", "visits.csv", "--index", "id"], 0);
    let script = "
        INSERT INTO visits VALUES (42, 'surgery', 0.5, '2024-01-01');
        SELECT ward FROM visits WHERE id = 4242;
        SELECT SUM(pulse) FROM visits WHERE id BETWEEN 41 AND 43;
        SELECT ward, COUNT(*), AVG(pulse) FROM visits WHERE admitted >= '2024-03-28' OR pulse < 1
            GROUP BY ward ORDER BY ward;";
    let answer = checked(&desk, &["sql", "store", script, "--format", "csv"], 0);
    assert!(
        answer.starts_with("ward\nneurology\nsum\n308\nward,count,avg\noncology,178,"),
        "{answer}"
    );
    checked(&desk, &["sql", "store", "SELECT 1 / id FROM visits"], 1);
}

#[test]
#[ignore = "needs Valgrind"]
fn spilling_and_recovery_are_oblivious() {
    let desk = Desk::with_visits(30_000);
    for pin in std::fs::read_dir(desk.path("home/stores")).unwrap() {
        std::fs::remove_file(pin.unwrap().path().join("pin")).unwrap();
    }
    let sql = "SELECT ward FROM visits WHERE id = 4242";
    let arguments = ["sql", "store", sql, "--format=csv", "--memory=4MiB", "--accept-unpinned"];
    let answer = checked(&desk, &arguments, 0);
    assert_eq!(answer, "ward\nneurology\n");
}

#[test]
#[ignore = "needs Valgrind"]
fn converting_the_first_releases_document_index_is_oblivious() {
    let fixtures = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../fixtures/format-1");
    let desk = Desk::copy_of(&fixtures, &["store", "home"]);
    // The first opening converts the index and the grants, and `reindex` the words.
    let names = checked(&desk, &["docs", "list", "store"], 0);
    assert!(names.starts_with("binary\nempty\nletter\nround1\n"), "{names}");
    let search = |query| checked(&desk, &["docs", "search", "store", query], 0);
    assert_eq!(search("fever"), "letter\nward/unicode\n");
    checked(&desk, &["docs", "reindex", "store"], 0);
    assert_eq!(search("\"the fever\""), "letter\n");
}

#[test]
#[ignore = "needs Valgrind"]
fn control_a_branch_on_a_byte_from_the_disk_is_caught() {
    let desk = Desk::new();
    let (path, options) = (desk.path("vault"), || Options::new().home(desk.path("home")));
    let mut vault =
        Vault::create(&path, options(), |pages, rng| Linear::new(pages, 4, 1, rng)).unwrap();
    vault.write(0.into(), &[3.into()]).unwrap();
    vault.close().unwrap();

    let mut block = Buffer::zeroed(1).unwrap();
    Vault::<Linear<_>>::open(&path, options()).unwrap().read(0.into(), &mut block).unwrap();
    assert_leaks(|| (0..smuggle(&block)[0]).for_each(|i| _ = std::hint::black_box(i)));
}
