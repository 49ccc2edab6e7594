//! The lines that the scripts in `.ci` run.

use std::collections::BTreeSet;
use std::fs;

use crate::root;

/// CI, and the commands that are too long for it, which run before a release.
const ENTRIES: [&str; 2] = [".ci/run", ".ci/run long"];

#[derive(Default)]
pub struct Scripts(BTreeSet<String>);

impl Scripts {
    pub fn of_repository() -> Self {
        Self::reached_from(&ENTRIES, &|path| fs::read_to_string(root().join(path)).unwrap())
    }

    pub fn reached_from(entries: &[&str], read: &dyn Fn(&str) -> String) -> Self {
        let mut scripts = Self::default();
        entries.iter().for_each(|entry| scripts.add(entry, read));
        scripts
    }

    /// Adds a line and, if it starts a script, the lines outside the steps that it leaves out.
    fn add(&mut self, line: &str, read: &dyn Fn(&str) -> String) {
        if !self.0.insert(line.to_owned()) || !line.starts_with(".ci/") {
            return;
        }
        let (path, named) = line.split_once(' ').unwrap_or((line, ""));
        let script = read(path);
        let usual = script.lines().find_map(|line| line.strip_prefix("(($#)) || set -- "));
        let steps = if named.is_empty() { usual.unwrap_or_default() } else { named };
        let mut runs = true;
        for line in script.lines() {
            match line.strip_prefix("step_").and_then(|rest| rest.split_once("()")) {
                Some((step, _)) => runs = steps.split(' ').any(|name| name == step),
                None if line == "}" => runs = true,
                None if runs && !command(line).is_empty() => self.add(command(line), read),
                None => {}
            }
        }
    }

    /// Whether this very line is run.
    pub fn run(&self, line: &str) -> bool {
        self.0.contains(command(line))
    }

    pub fn lines(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(String::as_str)
    }
}

/// A line without its indentation and its comment.
pub fn command(line: &str) -> &str {
    let line = line.trim();
    if line.starts_with('#') { "" } else { line.split(" # ").next().unwrap().trim_end() }
}
