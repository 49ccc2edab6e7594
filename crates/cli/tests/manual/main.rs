//! Runs the manual: README.md and the pages in docs/. docs/contributing.md states the rules.
//!
//! `.ci/manual` runs the ignored tests, which need psql, Python, the runner, the release build and
//! an enclave image, whose path is in `OUBLIETTE_IMAGE`.

#![cfg(unix)]
#![allow(clippy::unwrap_used)]

mod controls;
mod mentions;
mod page;
mod samples;
mod scripts;
mod shell;
mod upgrade;

use std::path::Path;

use page::Page;
use scripts::Scripts;
use shell::Shell;

/// What is wrong with a page, for the person who must mend it.
type Checked<T = ()> = Result<T, String>;

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).unwrap()
}

#[track_caller]
fn assert_all(results: impl IntoIterator<Item = Checked>) {
    let results = Vec::from_iter(results);
    assert!(!results.is_empty(), "nothing was checked");
    let faults = Vec::from_iter(results.into_iter().filter_map(Result::err));
    assert!(faults.is_empty(), "\n{}\n", faults.join("\n\n"));
}

/// Runs the README in `start`, and then each page on a copy of what the README left.
fn run_pages(pages: &[Page], start: &mut Shell, with_tools: bool) {
    let scripts = Scripts::of_repository();
    let (readme, pages) = pages.split_first().unwrap();
    assert_all([samples::run(readme, &scripts, start)]);
    let pages = pages.iter().filter(|page| samples::need_tools(page, &scripts) == with_tools);
    assert_all(pages.map(|page| samples::run(page, &scripts, &mut start.copy())));
}

#[test]
fn every_block_has_something_that_runs_it() {
    let scripts = Scripts::of_repository();
    assert_all(Page::all().iter().map(|page| samples::plan(page, &scripts).map(drop)));
}

#[test]
fn samples_run_as_written() {
    run_pages(&Page::all(), &mut Shell::new(), false);
}

#[test]
#[ignore = "needs psql, Python, the runner and an image; .ci/manual runs it"]
fn samples_with_other_tools_run_as_written() {
    run_pages(&Page::all(), &mut Shell::new(), true);
}

#[test]
fn links_lead_somewhere() {
    assert_all(Page::all().iter().flat_map(|page| page.check(&page.links, mentions::link)));
}

#[test]
fn quoted_commands_parse_and_quoted_paths_exist() {
    let scripts = Scripts::of_repository();
    let check = |_: &Page, span: &str| mentions::command(span, &scripts);
    assert_all(Page::all().iter().flat_map(|page| page.check(&page.spans, check)));
}

#[test]
#[ignore = "needs the runner; .ci/manual runs it"]
fn quoted_options_exist_and_quoted_runner_commands_parse() {
    let options = mentions::options(&Scripts::of_repository());
    let check = |_: &Page, span: &str| mentions::option_or_runner(span, &options);
    assert_all(Page::all().iter().flat_map(|page| page.check(&page.spans, check)));
    controls::caught(mentions::option_or_runner("--fast N", &options), "--fast");
    controls::caught(mentions::option_or_runner("oubliette-runner --fast", &options), "--fast");
}
