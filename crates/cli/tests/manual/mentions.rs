//! Checks the links, and the commands, options and paths that sentences and tables quote.

use std::collections::BTreeSet;
use std::fs;
use std::process::Command;
use std::sync::LazyLock;

use crate::page::Page;
use crate::scripts::Scripts;
use crate::shell::binaries;
use crate::{Checked, root};

const RUNNER: &str = "oubliette-runner";
const TWO_PARTY: &str = "oubliette-two-party";
/// The source tree's folders, written out so that a path in one that has gone is still checked.
const FOLDERS: [&str; 8] =
    [".ci/", "benches/", "crates/", "docs/", "enclave-runner/", "examples/", "fixtures/", "fuzz/"];

/// A value for each placeholder that is not valid as it stands.
const PLACEHOLDERS: [(&[&str], &str); 6] = [
    (&["N", "ROWS", "BLOCK", "BYTES", "ID"], "64"),
    (&["SIZE"], "96MiB"),
    (&["FIRST-LAST"], "0-9"),
    (&["HOST:PORT"], "127.0.0.1:0"),
    (&["SHELL"], "bash"),
    (&["HASH"], "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"),
];

static SUBCOMMANDS: LazyLock<Vec<String>> = LazyLock::new(|| {
    let help = print("oubliette", &["--help"]).unwrap();
    let lines = help.lines().skip_while(|line| *line != "Commands:").skip(1);
    lines.map_while(|line| line.split_whitespace().next().map(String::from)).collect()
});

pub fn link(page: &Page, target: &str) -> Checked {
    if target.starts_with("https://") {
        return Ok(());
    }
    let (file, anchor) = target.split_once('#').unwrap_or((target, ""));
    let path = if file.is_empty() { page.path.clone() } else { page.path.with_file_name(file) };
    require(root().join(&path).exists(), "there is no such file")?;
    let has_anchor = || Page::read(&path).anchors.iter().any(|it| it == anchor);
    require(anchor.is_empty() || has_anchor(), "there is no such heading")
}

/// Checks a span that is a command of `oubliette` or `cargo`, a path, or a script and its steps.
pub fn command(span: &str, scripts: &Scripts) -> Checked {
    let (first, rest) = span.split_once(' ').unwrap_or((span, ""));
    if FOLDERS.iter().any(|folder| first.starts_with(folder)) {
        require(root().join(first).exists(), "there is no such file")?;
        let script = fs::read_to_string(root().join(first)).unwrap_or_default();
        let known = |word: &str| is_placeholder(word) || words(&script).any(|it| it == word);
        require(words(rest).all(known), "the script does not know these arguments")
    } else if rest.is_empty() {
        Ok(())
    } else if first == "oubliette" {
        parses("oubliette", rest)
    } else if SUBCOMMANDS.iter().any(|name| name == first) {
        parses("oubliette", span)
    } else if first == "cargo" {
        require(scripts.lines().any(|line| line.contains(span)), "no script in .ci runs this")
    } else {
        Ok(())
    }
}

/// The options of the commands, the runner and the image's script, and those that CI uses.
pub fn options(scripts: &Scripts) -> BTreeSet<String> {
    let helps = [
        print("oubliette", &["completions", "bash"]).unwrap(),
        print(RUNNER, &["--help"]).unwrap(),
        ["search", "distances", "match", "scrypt"]
            .map(|name| print(TWO_PARTY, &[name, "--help"]).unwrap())
            .concat(),
        fs::read_to_string(root().join("enclave-runner/build-enclave.sh")).unwrap(),
        fs::read_to_string(root().join("crates/enclave/src/platform/mod.rs")).unwrap(),
    ];
    let all = helps.iter().map(String::as_str).chain(scripts.lines()).flat_map(words);
    all.filter(|word| word.starts_with("--")).map(String::from).collect()
}

/// Checks a span that is an option by itself, or a command of the runner or of two parties.
pub fn option_or_runner(span: &str, options: &BTreeSet<String>) -> Checked {
    match span.split_once(' ').unwrap_or((span, "")) {
        (program @ (RUNNER | TWO_PARTY), rest) => parses(program, rest),
        (option, _) if option.starts_with("--") => {
            require(options.contains(option), &format!("no program has the option {option}"))
        }
        _ => Ok(()),
    }
}

/// A program reads its arguments in order, so it gets to a last `--help` only if all are right.
/// `[a]` and `a...` stand for `a`, and `a|b` for each in turn.
fn parses(program: &str, arguments: &str) -> Checked {
    let arguments = arguments.replace(['[', ']'], "").replace("...", "");
    let words = shlex::split(&arguments).ok_or("a quote is not closed")?;
    require(!words.iter().any(|word| word == "--"), "what follows -- cannot be checked")?;
    let turns = words.iter().map(|word| word.split('|').count()).max().unwrap_or(1);
    (0..turns).try_for_each(|turn| {
        let chosen = words.iter().map(|word| value(word.split('|').cycle().nth(turn).unwrap()));
        print(program, &Vec::from_iter(chosen.chain(["--help"]))).map(drop)
    })
}

fn value(word: &str) -> &str {
    PLACEHOLDERS.iter().find(|(names, _)| names.contains(&word)).map_or(word, |(_, value)| value)
}

fn is_placeholder(word: &str) -> bool {
    word.chars().all(|c| c.is_ascii_uppercase())
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && c != '-').filter(|word| !word.is_empty())
}

fn print(program: &str, arguments: &[&str]) -> Checked<String> {
    let output = Command::new(binaries().join(program)).args(arguments).output().expect(program);
    require(output.status.success(), &String::from_utf8_lossy(&output.stderr))?;
    Ok(String::from_utf8(output.stdout).unwrap())
}

fn require(condition: bool, fault: &str) -> Checked {
    if condition { Ok(()) } else { Err(fault.to_owned()) }
}
