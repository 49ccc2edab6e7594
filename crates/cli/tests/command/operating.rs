//! What an operator does: signals, sessions, saved connections, pipes and read-only copies.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::os::unix::process::CommandExt;
use std::process::Child;
use std::time::{Duration, Instant};
use std::{fs, thread};

use oubliette_client_testkit::desk::{Desk, Ran};

const LOOK_UP: &str = "SELECT id FROM visits WHERE id = 7";
const ENDLESS: &str = "SELECT COUNT(*) FROM visits a JOIN (SELECT id FROM visits LIMIT 7000) b \
    ON a.id < b.id AND a.id::text || b.id::text LIKE '%7%7%'";

fn signal(desk: &Desk, child: &Child, name: &str) {
    desk.program("sh").args(["-c", &format!("kill -{name} {}", child.id())]).output().unwrap();
}

#[track_caller]
fn assert_stopped_cleanly(desk: &Desk) {
    let read = |line: &String| line.strip_prefix("read ")?.split(' ').nth(1)?.parse::<u64>().ok();
    let bytes: u64 = desk.trace(LOOK_UP).iter().filter_map(read).sum();
    assert!(bytes < 500_000, "the index was reshuffled: {bytes} bytes were read");
}

#[test]
fn each_signal_is_a_clean_stop_during_a_statement_and_while_waiting_for_input() {
    let desk = Desk::with_visits(14_000);
    for (name, status, rest) in
        [("INT", 130, ENDLESS), ("TERM", 143, ENDLESS), ("HUP", 129, "BEGIN; DELETE FROM visits")]
    {
        let mut command = desk.program("env");
        command.args(["--default-signal", env!("CARGO_BIN_EXE_oubliette"), "sql", "store"]);
        let mut child = command.spawn().unwrap();
        let mut input = child.stdin.take().unwrap();
        writeln!(input, "{LOOK_UP};").unwrap();
        let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
        lines.next().unwrap().unwrap();
        writeln!(input, "{rest};").unwrap();
        thread::sleep(Duration::from_millis(200));
        signal(&desk, &child, name);
        assert_eq!(child.wait().unwrap().code(), Some(status));
        assert_stopped_cleanly(&desk);
    }
    assert_eq!(desk.csv("SELECT COUNT(*) FROM visits"), "count\n14000\n");
}

fn get(address: &str, path: &str) -> String {
    let (mut stream, mut reply) = (TcpStream::connect(address).unwrap(), String::new());
    write!(stream, "GET {path} HTTP/1.1\r\nHost: localhost\r\n\r\n").unwrap();
    stream.read_to_string(&mut reply).map(|_| reply).unwrap()
}

#[test]
fn the_owner_and_the_operator_look_after_a_proxy_while_it_runs() {
    let desk = Desk::with_visits(14_000);
    let password = desk.ok(&["user", "add", "store", "ada", "--generate"]);
    let arguments = ["proxy", "store", "--listen", "127.0.0.1:0", "--metrics", "127.0.0.1:0"];
    let mut proxy = desk.command(&arguments).spawn().unwrap();
    let mut log = BufReader::new(proxy.stderr.take().unwrap()).lines().map(Result::unwrap);
    let (listening, note) = (log.next().unwrap(), log.next().unwrap());
    let (time, metrics) = note.split_once(" info: metrics are at http://").unwrap();
    assert!(time.starts_with("20") && time.ends_with('Z'), "{note}");
    let metrics = metrics.strip_suffix("/metrics").unwrap();
    desk.csv("GRANT SELECT ON visits TO ada");

    let frame = |kind: &str, body: &str| {
        [kind.as_bytes(), &(body.len() as u32 + 4).to_be_bytes(), body.as_bytes()].concat()
    };
    let await_ada = |wanted: &str| {
        let began = Instant::now();
        loop {
            let list = desk.ok(&["session", "list", "store"]);
            let (id, state) =
                list.lines().find_map(|it| it.split_once("\tada\t")).unwrap_or_default();
            if state == wanted {
                return id.to_owned();
            }
            assert!(began.elapsed() < Duration::from_secs(30), "{list}");
        }
    };
    for hangs_up in [true, false] {
        let mut client = TcpStream::connect(&listening["listening on ".len()..]).unwrap();
        let messages = [
            frame("", "\0\x03\0\0user\0ada\0\0"),
            frame("p", &format!("{}\0", password.trim())),
            frame("Q", &format!("{LOOK_UP}; {ENDLESS}\0")),
        ];
        client.write_all(&messages.concat()).unwrap();
        let id = await_ada("running");
        assert!(get(metrics, "/health").starts_with("HTTP/1.1 200"));
        assert!(get(metrics, "/metrics").contains("\noubliette_connections 1\n"));
        if !hangs_up {
            desk.ok(&["session", "end", "store", &id]);
            let mut heard = Vec::new();
            client.read_to_end(&mut heard).unwrap();
            assert!(String::from_utf8_lossy(&heard).contains("57P01"));
        }
        drop(client);
        await_ada("");
    }
    desk.ok(&["user", "remove", "store", "ada"]);
    signal(&desk, &proxy, "TERM");
    assert_eq!(proxy.wait().unwrap().code(), Some(0));
    assert_stopped_cleanly(&desk);
}

#[test]
fn a_saved_connection_stands_for_its_store_and_options() {
    let desk = Desk::with_visits(3);
    let password = desk.ok(&["user", "add", "store", "ada", "--generate"]);
    desk.ok(&["user", "add", "store", "bob", "--generate"]);
    desk.csv("GRANT SELECT ON visits TO ada");
    desk.ok(&["connection", "add", "work", "store", "--user", "ada", "--memory", "1MiB"]);
    let run = |more: &[&str]| {
        let mut command = desk.command(&[&["sql", "@work", "--format", "csv"], more].concat());
        command.current_dir("/").env("OUBLIETTE_PASSWORD", password.trim());
        Ran::from(command.output().unwrap())
    };
    assert_eq!(run(&["--", "SELECT COUNT(*) FROM visits"]).out, "count\n3\n");
    assert_eq!(run(&["DELETE FROM visits"]).status, Some(4));
    assert!(run(&["SELECT 1", "--user", "bob"]).err.contains("wrong user name or password"));
    assert!(desk.ok(&["connection", "list"]).starts_with("work\t/"));
    desk.ok(&["connection", "remove", "work"]);
    desk.refuses(&["status", "@work"], 2, "no saved connection");
    desk.refuses(&["connection", "add", "../key", "store"], 2, "no name");

    assert_eq!(desk.ok(&["user", "grants", "store"]), "ada\ttable visits\tSELECT\n");
    let status = desk.ok(&["status", "store", "--format", "json"]);
    let status: serde_json::Value = serde_json::from_str(&status).unwrap();
    assert_eq!((&status["tables"][0]["rows"], &status["users"][1]), (&3.into(), &"bob".into()));
}

#[test]
fn a_store_that_cannot_be_written_is_checked_exported_and_backed_up_to_a_pipe() {
    const NOBODY: u32 = 65_534;
    let desk = Desk::with_visits(3000);
    desk.csv("DELETE FROM visits WHERE id = 7");
    // A catalog of so many tables is refreshed by its changes, as it is after a mistake.
    desk.csv(&Vec::from_iter((0..16).map(|n| format!("CREATE TABLE t{n} (n INT)"))).join(";"));
    // Nothing is read-only to root, and nobody else may reach the build's folder.
    let is_root = desk.path("store").metadata().unwrap().uid() == 0;
    desk.program("cp").args([env!("CARGO_BIN_EXE_oubliette"), "oubliette"]).status().unwrap();
    let mode = |mode| desk.program("chmod").args(["-R", mode, "store", "home"]).status().unwrap();
    fs::set_permissions(desk.path(""), fs::Permissions::from_mode(0o755)).unwrap();
    assert!(mode("a+rX,a-w").success());
    let run = |arguments: &[&str]| {
        let mut command = desk.program("sh");
        command.args(["-c", "exec ./oubliette \"$@\"", "sh"]).args(arguments);
        if is_root { command.uid(NOBODY).gid(NOBODY) } else { &mut command }.output().unwrap()
    };
    assert!(run(&["verify", "store"]).status.success());
    assert_eq!(Ran::from(run(&["export", "store", "visits"])).out.lines().count(), 3000);
    let refused = Ran::from(run(&["sql", "store", "DELETE FROM visits"]));
    assert!(refused.err.contains("cannot be written"), "{refused:?}");
    let mistyped = Ran::from(run(&["sql", "store", "SELECT puls FROM visits"]));
    assert!(mistyped.err.contains("puls"), "{mistyped:?}");
    let backup = run(&["backup", "store", "-"]).stdout;

    assert!(mode("u+w").success());
    fs::write(desk.path("backup"), backup).unwrap();
    assert_stopped_cleanly(&desk);
    desk.ok(&["restore", "store", "backup", "--replace"]);
    assert_eq!(desk.csv("SELECT COUNT(*) FROM visits"), "count\n2999\n");
}
