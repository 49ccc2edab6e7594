//! Faulty pages, which the checks must catch.

use std::path::Path;

use crate::page::Page;
use crate::scripts::Scripts;
use crate::shell::Shell;
use crate::{Checked, mentions, samples};

#[track_caller]
pub fn caught(result: Checked, words: &str) {
    assert!(result.as_ref().is_err_and(|fault| fault.contains(words)), "{words:?}: {result:?}");
}

/// A page of these blocks, each a kind and a text.
fn page(blocks: &[(&str, &str)]) -> Page {
    let blocks = blocks.iter().map(|(kind, text)| format!("```{kind}\n{text}\n```\n"));
    Page::parse(Path::new("docs/control.md"), &String::from_iter(blocks))
}

fn run(page: &Page) -> Checked {
    samples::run(page, &Scripts::of_repository(), &mut Shell::new())
}

#[test]
fn a_wrong_sample_is_caught() {
    let init = ("sh", "oubliette init clinic");
    caught(run(&page(&[("sh", "oubliette init clinic --fast\ntrue")])), "control.md:1: error");
    caught(run(&page(&[("sh", "oubliette status nowhere | cat")])), "nowhere");
    caught(run(&page(&[init, ("sql", "SELECT 1;\nSELECT * FROM nothing;")])), "control.md:4:");
    caught(run(&page(&[("sh", "oubliette proxy nowhere --listen 127.0.0.1:1 &")])), "nowhere");
    caught(run(&page(&[("sh", "echo 127.0.0.1:1")])), "no server");
}

#[test]
fn wrong_output_is_caught() {
    let shown = |kind, text| {
        run(&page(&[("sh", "word=two"), ("sh", "echo one; echo $word !"), (kind, text)]))
    };
    assert_eq!(shown("text", "one\ntwo !"), Ok(()));
    assert_eq!(shown("text varies", "two ?"), Ok(()));
    caught(shown("text", "one\ntwo ?"), "printed");
    caught(shown("text", "one"), "printed");
    caught(shown("text varies", "two\none"), "printed");
}

#[test]
fn a_block_that_nothing_runs_is_caught() {
    for kind in ["", "toml", "text", "rust,no_run", "rust,ignore"] {
        caught(run(&page(&[(kind, "x")])), "nothing runs");
    }
    for markdown in ["    indented", "<pre>x</pre>", "- listed\n  ~~~c\n  x\n  ~~~"] {
        caught(run(&Page::parse(Path::new("docs/control.md"), markdown)), "nothing runs");
    }
    caught(run(&page(&[("sh", "echo x"), ("text", "x"), ("text", "y")])), "nothing runs");
    caught(run(&page(&[("rust", "fn main() {}")])), "no doctest");
    caught(run(&page(&[("sh", "cargo test --workspace --fast")])), "no script");
    caught(run(&page(&[("sh", "cargo run --bin oubliette -- --version")])), "no script");
}

#[test]
fn a_line_in_a_comment_or_in_a_step_that_is_left_out_does_not_count_as_run() {
    let script = "# a\nstep_x() {\n  b\n}\nstep_y() {\n  c\n}\n(($#)) || set -- x\nd";
    let run = |entry| {
        let scripts = Scripts::reached_from(&[entry], &|_| script.into());
        ["a", "b", "c", "d"].map(|line| scripts.run(line))
    };
    assert_eq!(run(".ci/control"), [false, true, false, true]);
    assert_eq!(run(".ci/control y"), [false, false, true, true]);
}

#[test]
fn a_wrong_mention_is_caught() {
    let scripts = Scripts::of_repository();
    for (span, words) in [
        ("oubliette sqll", "sqll"),
        ("oubliette sql STORE --pad ROWS --fast", "--fast"),
        ("oubliette sql STORE --format csv|xml", "xml"),
        ("oubliette volume read STORE VOLUME first", "first"),
        ("oubliette status STORE EXTRA", "EXTRA"),
        ("import --fast", "--fast"),
        ("cargo test --fast", "no script"),
        (".ci/run nonsense", "arguments"),
        ("crates/nothing", "no such file"),
    ] {
        caught(mentions::command(span, &scripts), words);
    }
    caught(mentions::link(&page(&[]), "nothing.md"), "no such file");
    caught(mentions::link(&page(&[]), "sql.md#nothing"), "no such heading");
}
