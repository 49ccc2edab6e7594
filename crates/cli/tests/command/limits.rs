//! The limits of `docs/limits.md`, under caps on memory, processor time and the size of files.
//! Those on connections are in `proxy/limits.rs`.

use std::fs::File;
use std::io::{self, Read};
use std::thread;

use oubliette_client_testkit::desk::{Desk, Ran};

const MEMORY_MIB: u64 = 256;
const MIB: usize = 1 << 20;
const HUGE: u64 = 10_000_000_000;
const SQL: [&str; 4] = ["sql", "store", "--format", "csv"];

fn run(desk: &Desk, arguments: &[&str], mut input: impl Read + Send) -> Ran {
    let mut child = desk.capped(MEMORY_MIB, arguments).spawn().unwrap();
    let mut pipe = child.stdin.take().unwrap();
    thread::scope(|scope| {
        // A refusal breaks the pipe.
        scope.spawn(move || io::copy(&mut input, &mut pipe));
        child.wait_with_output().unwrap().into()
    })
}

#[track_caller]
fn answers(desk: &Desk, sql: &str, rows: &str) {
    let ran = run(desk, &SQL, sql.as_bytes());
    assert_eq!((ran.status, ran.out.as_str()), (Some(0), rows), "{}", ran.err);
}

#[track_caller]
fn fails(desk: &Desk, arguments: &[&str], input: impl Read + Send, limit: &str) {
    let ran = run(desk, arguments, input);
    assert_eq!((ran.status, ran.out.as_str()), (Some(1), ""), "{}", ran.err);
    assert!(ran.err.contains(limit) && ran.err.len() < 1000, "{limit:?}: {:.2000}", ran.err);
}

/// Checks that the command fails, names the `limit`, and changes no byte of the store.
#[track_caller]
fn refuses(desk: &Desk, arguments: &[&str], input: impl Read + Send, limit: &str) {
    let before = desk.read("store/store");
    fails(desk, arguments, input, limit);
    assert!(desk.read("store/store") == before);
}

/// The same text for ever.
struct Endless(Vec<u8>, usize);

impl Read for Endless {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = (&self.0[self.1..]).read(buffer)?;
        self.1 = (self.1 + count) % self.0.len();
        Ok(count)
    }
}

fn endless(text: &str) -> Endless {
    Endless(text.repeat(4096).into(), 0)
}

fn sparse(desk: &Desk, name: &str, length: u64) {
    File::create(desk.path(name)).unwrap().set_len(length).unwrap();
}

fn nested(depth: usize, core: &str) -> String {
    ["(".repeat(depth), core.into(), ")".repeat(depth)].concat()
}

#[test]
fn the_caps_stop_a_command_that_needs_more() {
    let desk = Desk::new();
    let mut add = desk.capped(32, &["docs", "add", "store", "large", "--pad", "4096"]);
    sparse(&desk, "large", 64 << 20);
    let ran = Ran::from(add.output().unwrap());
    assert!(ran.status.is_none() && ran.err.contains("memory allocation"), "{ran:?}");
}

#[test]
fn a_statement_has_a_greatest_size() {
    let desk = Desk::new();
    let of_length = |length: usize| format!("SELECT /*{}*/ 1 AS n", "x".repeat(length - 18));
    answers(&desk, &of_length(MIB), "n\n1\n");
    refuses(&desk, &SQL, of_length(32 * MIB + 1).as_bytes(), "over 32 MiB");
    refuses(&desk, &SQL, io::repeat(0), "over 32 MiB");
    refuses(&desk, &SQL, endless("('a value; and more',\n 'of a long row'),\n"), "over 32 MiB");
    sparse(&desk, "huge", HUGE);
    refuses(&desk, &["sql", "store", "--file", "huge"], io::empty(), "over 32 MiB");
    let sum = format!("SELECT {}1", "1+".repeat(4 * MIB));
    refuses(&desk, &SQL, sum.as_bytes(), "over 1048576 tokens");
}

#[test]
fn a_statement_that_is_cut_short_is_never_run() {
    let desk = Desk::with_visits(3);
    let script = format!("SELECT 1 AS n; DELETE FROM visits -- {}", "x".repeat(33 * MIB));
    let ran = run(&desk, &SQL, script.as_bytes().chain(&b"\nWHERE id = 1;"[..]));
    assert_eq!((ran.status, ran.out.as_str()), (Some(1), "n\n1\n"), "{}", ran.err);
    assert_eq!(desk.csv("SELECT COUNT(*) FROM visits"), "count\n3\n");
}

#[test]
fn a_script_may_be_longer_than_any_statement_wherever_its_lines_end() {
    let desk = Desk::new();
    let filler = format!("/* {} */", "語".repeat(MIB / 3));
    for (gap, last_line) in [(" ", "line 1,"), ("\n", "line 41,")] {
        let script = format!("SELECT{gap}1 AS n; {filler}").repeat(40) + "SELECT nothing";
        let ran = run(&desk, &SQL, script.as_bytes());
        assert_eq!((ran.status, ran.out), (Some(1), "n\n1\n".repeat(40)), "{}", ran.err);
        assert!(ran.err.contains(last_line) && ran.err.contains("nothing"), "{}", ran.err);
    }
}

#[test]
fn nesting_has_a_greatest_depth() {
    let desk = Desk::new();
    answers(&desk, &format!("SELECT {} AS n", nested(90, "1")), "n\n1\n");
    for statement in [
        format!("SELECT {}", nested(101, "1")),
        format!("SELECT {}", nested(100_000, "1")),
        format!("SELECT {}true", "NOT ".repeat(10_000)),
        format!("SELECT {}1{}", "CASE WHEN true THEN ".repeat(1000), " END".repeat(1000)),
        format!("SELECT {}1", "1 - ".repeat(10_000)),
        format!("SELECT * FROM {}t{}", "(SELECT * FROM ".repeat(1000), ") t".repeat(1000)),
    ] {
        refuses(&desk, &SQL, statement.as_bytes(), "100 deep");
    }
    refuses(&desk, &SQL, format!("SELECT {}", nested(1_000_000, "1")).as_bytes(), "1048576 tokens");

    let search = |query| ["docs", "search", "store", query];
    let [within, past, far_past] = [256, 257, 60_000].map(|depth| nested(depth, "fever"));
    assert_eq!(run(&desk, &search(&within), io::empty()).status, Some(0));
    refuses(&desk, &search(&past), io::empty(), "256 deep");
    refuses(&desk, &search(&far_past), io::empty(), "256 deep");
}

#[test]
fn a_row_has_a_greatest_width() {
    let desk = Desk::new();
    let wide = |width| format!("CREATE TABLE wide (a CHAR(32768), b CHAR({width}));");
    let many = |count| {
        let columns: Vec<_> = (0..count).map(|n| format!("c{n} INT")).collect();
        format!("CREATE TABLE many ({})", columns.join(","))
    };
    refuses(&desk, &SQL, wide(32_767).as_bytes(), "limit of 65536");
    refuses(&desk, &SQL, wide(HUGE).as_bytes(), "32768");
    refuses(&desk, &SQL, many(1001).as_bytes(), "limit of 1000");
    refuses(&desk, &SQL, many(10_000).as_bytes(), "limit of 1000");
    answers(&desk, &(wide(32_766) + &many(1000)), "");

    let (a, b) = ("a".repeat(32_768), "b".repeat(32_766));
    answers(&desk, &format!("INSERT INTO wide VALUES ('{a}', '{b}')"), "");
    answers(&desk, "SELECT * FROM wide", &format!("a,b\n{a},{b}\n"));
    refuses(&desk, &SQL, &b"SELECT * FROM wide x, wide y"[..], "limit of 65536");
    let import = ["import", "store", "-", "--table", "rows"];
    refuses(&desk, &import, b"a,b\n1,".chain(endless("x")), "1 MiB");
}

#[test]
fn a_join_has_a_greatest_output() {
    let desk = Desk::with_visits(10_001);
    let within = "SELECT COUNT(*) FROM visits a, visits b WHERE a.id < 1000 AND b.id < 1000";
    answers(&desk, within, "count\n1000000\n");
    for query in [
        "SELECT COUNT(*) FROM visits a, visits b",
        "SELECT * FROM visits a, visits b, visits c",
        "SELECT MAX(a.id + b.id) FROM visits a JOIN visits b ON a.id * 0 = b.id * 0",
        "INSERT INTO visits SELECT a.* FROM visits a, visits b",
    ] {
        refuses(&desk, &SQL, query.as_bytes(), "limit of 100000000");
    }
    let wide = "SELECT * FROM visits a, visits b WHERE a.pulse < 105 AND b.pulse < 105";
    refuses(&desk, &SQL, wide.as_bytes(), "limit of 4 GiB");
}

#[test]
fn a_document_has_a_greatest_size() {
    let desk = Desk::new();
    desk.write("small", "fever");
    for length in [(1 << 30) + 1, HUGE] {
        sparse(&desk, "huge", length);
        let add = ["docs", "add", "store", "small", "huge", "--pad", "8"];
        refuses(&desk, &add[..5], io::empty(), "limit of 1 GiB");
        refuses(&desk, &add, io::empty(), "limit of 1 GiB");
    }
    // The host must not see that a padded request failed, so it commits all the same.
    fails(&desk, &["docs", "add", "store", "/dev/stdin", "--pad", "8"], io::repeat(0), "outgrow");

    sparse(&desk, "large", 2 << 20);
    assert_eq!(run(&desk, &["docs", "add", "store", "large"], io::empty()).status, Some(0));
    assert_eq!(desk.ok(&["docs", "search", "store", "NOT absent"]), "large\n");
}
