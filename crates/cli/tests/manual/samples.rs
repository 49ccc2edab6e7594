//! Decides what runs each block of a page, and compares the output that the page shows.

use std::fs;

use crate::page::{Block, Page};
use crate::scripts::{self, Scripts};
use crate::shell::Shell;
use crate::{Checked, root};

/// Commands that work on the source tree, and so have no place in a scratch folder.
const IN_THE_CHECKOUT: [&str; 3] = ["cargo ", ".ci/", "enclave-runner/"];
/// Builds the command and runs it. A sample gets the binary under test in its place.
const CARGO_RUN: &str = "cargo run --bin oubliette --";
/// What `cargo test` alone does not provide.
const TOOLS: [&str; 5] = ["psql", "python3", "oubliette-runner", "oubliette-two-party", "target/"];
/// The files whose doctests are the manual's Rust.
const DOCTESTS: [&str; 2] = ["crates/oubliette/src/lib.rs", "crates/two-party/src/lib.rs"];

/// A block to run, and the block that shows its output.
pub struct Sample<'a> {
    line: usize,
    steps: Vec<Step>,
    shown: Option<&'a Block>,
}

enum Step {
    /// Lines of shell, which run to their end.
    Script(String),
    /// A line that ends in `&`, without that.
    Server(String),
}

/// Fails on a block that nothing would run.
pub fn plan<'a>(page: &'a Page, scripts: &Scripts) -> Checked<Vec<Sample<'a>>> {
    let mut samples: Vec<Sample> = Vec::new();
    for block in &page.blocks {
        let fed_to = |program| format!("{program} <<'SAMPLE'\n{}SAMPLE\n", block.text);
        let steps = match (block.kind.as_str(), samples.last_mut()) {
            ("sh", _) => shell_steps(&block.text, scripts),
            ("sql", _) => Ok(vec![Step::Script(fed_to("oubliette sql clinic"))]),
            ("python", _) => Ok(vec![Step::Script(fed_to("python3 -"))]),
            ("rust", _) => doctest(page),
            ("text" | "text varies", Some(Sample { shown: shown @ None, steps, .. }))
                if !steps.is_empty() =>
            {
                *shown = Some(block);
                continue;
            }
            (kind, _) => Err(format!("nothing runs this block, of the kind {kind:?}")),
        };
        let steps = steps.map_err(|fault| page.at(block.line, &fault))?;
        samples.push(Sample { line: block.line, steps, shown: None });
    }
    Ok(samples)
}

fn shell_steps(text: &str, scripts: &Scripts) -> Checked<Vec<Step>> {
    let mut steps = Vec::new();
    for line in text.replace("\\\n", "").lines() {
        let line = match (scripts.run(line), line.strip_prefix(CARGO_RUN)) {
            (true, Some(arguments)) => format!("oubliette{arguments}"),
            (true, None) => continue,
            (false, _) => line.to_owned(),
        };
        let command = scripts::command(&line);
        if IN_THE_CHECKOUT.iter().any(|start| command.contains(start)) {
            return Err(format!("no script in .ci runs this very line: {command}"));
        }
        match (command.strip_suffix(" &"), steps.last_mut()) {
            (Some(server), _) => steps.push(Step::Server(server.to_owned())),
            (None, Some(Step::Script(script))) => *script += &format!("\n{line}"),
            (None, _) => steps.push(Step::Script(line)),
        }
    }
    Ok(steps)
}

fn doctest(page: &Page) -> Checked<Vec<Step>> {
    let attribute = format!("#[doc = include_str!(\"../{}\")]", page.path.display());
    let files = DOCTESTS.map(|path| fs::read_to_string(root().join(path)).unwrap());
    match files.iter().flat_map(|file| file.lines()).any(|line| line == attribute) {
        true => Ok(Vec::new()),
        false => Err(format!("this is no doctest until {} has {attribute}", DOCTESTS[0])),
    }
}

pub fn need_tools(page: &Page, scripts: &Scripts) -> bool {
    let mut steps = plan(page, scripts).into_iter().flatten().flat_map(|sample| sample.steps);
    steps.any(|(Step::Script(text) | Step::Server(text))| TOOLS.iter().any(|it| text.contains(it)))
}

/// Runs the page's samples in order, up to the first that fails.
pub fn run(page: &Page, scripts: &Scripts, shell: &mut Shell) -> Checked {
    for Sample { line, steps, shown } in plan(page, scripts)? {
        let mut printed = String::new();
        for step in steps {
            match step {
                Step::Script(script) => shell.run(&script).map(|out| printed += &out),
                Step::Server(command) => shell.serve(&command),
            }
            .map_err(|fault| page.at(line, &fault))?;
        }
        if let Some(shown) = shown.filter(|shown| !shows(shown, &printed)) {
            return Err(page.at(shown.line, &format!("the sample printed this:\n{printed}")));
        }
    }
    Ok(())
}

fn shows(shown: &Block, printed: &str) -> bool {
    if shown.kind == "text varies" {
        let mut printed = printed.lines().map(words);
        shown.text.lines().map(words).all(|line| printed.any(|printed| printed == line))
    } else {
        shown.text.lines().eq(printed.trim_end().lines().map(str::trim_end))
    }
}

fn words(line: &str) -> Vec<&str> {
    line.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).collect()
}
