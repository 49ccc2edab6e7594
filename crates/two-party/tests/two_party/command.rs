//! The command, as two processes.

use std::io::{BufRead, BufReader, Read};
use std::process::{Command, Stdio};

use tempfile::TempDir;

use crate::applications::EMPTY_PASSWORDS_KEY;

/// The exit status, standard output and standard error.
type Outcome = (i32, String, String);

struct Folder(TempDir);

impl Folder {
    fn with(files: &[(&str, &str)]) -> Self {
        let folder = tempfile::tempdir().unwrap();
        files
            .iter()
            .for_each(|(name, text)| std::fs::write(folder.path().join(name), text).unwrap());
        Self(folder)
    }

    fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_oubliette-two-party"));
        command.args(line.split(' ')).current_dir(self.0.path());
        command.stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    /// The second is absent if the first never listened.
    fn run(&self, listening: &str, connecting: &str) -> (Outcome, Option<Outcome>) {
        let text = |bytes| String::from_utf8(bytes).unwrap();
        let mut first = self.command(&format!("{listening} --listen 127.0.0.1:0")).spawn().unwrap();
        let (mut log, mut said) = (BufReader::new(first.stderr.take().unwrap()), String::new());
        log.read_line(&mut said).unwrap();
        let second = said.trim().strip_prefix("listening on ").map(|address| {
            let second =
                self.command(&format!("{connecting} --connect {address}")).output().unwrap();
            (second.status.code().unwrap(), text(second.stdout), text(second.stderr))
        });
        log.read_to_string(&mut said).unwrap();
        let first = first.wait_with_output().unwrap();
        ((first.status.code().unwrap(), text(first.stdout), said), second)
    }

    fn printed(&self, listening: &str, connecting: &str) -> [String; 2] {
        let (first, second) = self.run(listening, connecting);
        assert_eq!((first.0, second.as_ref().map(|it| it.0)), (0, Some(0)), "{first:?} {second:?}");
        [first.1, second.unwrap().1]
    }
}

#[test]
fn each_application_runs_between_two_processes() {
    let folder = Folder::with(&[
        ("table", "0,9\n7,0\n4294967295,4294967295\n"),
        ("ours", "0,1\n2,3\n"),
        ("theirs", "1,2\n"),
        ("proposers", "0,1\n0,1\n"),
        ("reviewers", "1,0\n0,1\n"),
        ("empty", ""),
    ]);
    for scheme in ["square-root", "linear", "circuit"] {
        let search = format!("search --scheme {scheme}");
        let printed =
            folder.printed(&format!("{search} table"), &format!("{search} 7 8 4294967295 0"));
        assert_eq!(printed, ["", "0\nnone\n4294967295\n9\n"]);
    }
    assert_eq!(folder.printed("search empty", "search 1"), ["", "none\n"]);
    let printed = folder.printed("distances --vertices 5 ours", "distances --vertices 5 theirs");
    assert_eq!(printed, ["0\n1\n2\n3\nnone\n"; 2]);
    assert_eq!(folder.printed("match proposers", "match reviewers"), ["0,1\n1,0\n"; 2]);
    let scrypt = "scrypt -N 16 -r 1 -p 1 --length 64 empty";
    assert_eq!(folder.printed(scrypt, scrypt), [String::new(), format!("{EMPTY_PASSWORDS_KEY}\n")]);
}

#[test]
fn a_table_as_people_save_it_gives_the_same_answers() {
    for table in ["\u{feff}key,value\r\n\"2\", 20\r\n\r\n1,10\r\n,\r\n", "1;10\r2\t20"] {
        let printed = Folder::with(&[("table", table)]).printed("search table", "search 1 2");
        assert_eq!(printed[1], "10\n20\n");
    }
}

#[test]
fn a_bad_file_is_refused_with_its_line_before_listening() {
    for (command, text, message) in [
        ("search", "1,2\n3\n", "file, line 2: expected two numbers"),
        ("search", "1,2\n\n3,4294967296", "line 3: \"4294967296\" is not a whole number"),
        ("search", "x,2\n", "line 1: \"x\" is not"),
        ("search", "5,2\n1,1\n5,3\n", "line 3: the key 5 is also on line 1"),
        ("search", "1\x00,\x002\x00", "not UTF-8"),
        ("distances --vertices 3", "0,3", "line 1: 3 is not from 0 to 2"),
        ("match", "0,1\n1,1", "line 2: expected each number from 0 to 1 once"),
        ("match", "", "holds no lists"),
        ("search --secret-file file", "1,2", "at least 32 bytes"),
    ] {
        let (first, second) = Folder::with(&[("file", text)]).run(&format!("{command} file"), "");
        assert!(first.0 == 1 && first.2.contains(message) && second.is_none(), "{first:?}");
    }
}

#[test]
fn both_parties_say_how_they_differ() {
    let folder = Folder::with(&[("file", "0,1\n"), ("secret", &"0123456789abcdef".repeat(2))]);
    for (listening, connecting, status, message) in [
        ("search file", "scrypt file", 1, "differ in the program"),
        ("search file", "search --scheme linear 1", 1, "differ in the ORAM's scheme"),
        ("scrypt -N 4 file", "scrypt -N 8 file", 1, "differ in scrypt's N"),
        ("search --secret-file secret file", "search 1", 4, "same shared secret"),
    ] {
        let (first, second) = folder.run(listening, connecting);
        for outcome in [first, second.unwrap()] {
            assert_eq!((outcome.0, &*outcome.1), (status, ""));
            assert!(outcome.2.contains(message), "{outcome:?}");
        }
    }
}

#[test]
fn wrong_usage_gives_status_two() {
    let folder = Folder::with(&[]);
    for line in
        ["search 1", "search --connect 127.0.0.1:0 seven", "search --listen 127.0.0.1:0 a b"]
    {
        assert_eq!(folder.command(line).output().unwrap().status.code(), Some(2), "{line}");
    }
}
