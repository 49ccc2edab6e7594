//! Runs the first release's manual, changed only as the upgrade steps in CHANGELOG.md say.

use std::fs;
use std::path::Path;

use crate::controls::caught;
use crate::page::Page;
use crate::scripts::Scripts;
use crate::shell::Shell;
use crate::{root, run_pages, samples};

const MANUAL: &str = "fixtures/manual-0.1.0";
const HEADING: &str = "### Upgrading from 0.1.0\n";

/// What a reader who follows a step changes in a sample.
struct Edit {
    /// Words of the step.
    step: &'static str,
    page: &'static str,
    old: &'static str,
    new: &'static str,
    /// Words of the fault without this edit.
    fault: &'static str,
}

const REPLACE: &str = "Pass `--replace` where `restore`, `docs add`";

const EDITS: [Edit; 4] = [
    Edit {
        step: REPLACE,
        page: "backup.md",
        old: "restore clinic clinic.backup",
        new: "restore clinic clinic.backup --replace",
        fault: "--replace",
    },
    Edit {
        step: REPLACE,
        page: "documents.md",
        old: "docs add clinic",
        new: "docs add clinic --replace",
        fault: "--replace",
    },
    Edit {
        step: "expect `TEXT` where an import chose `VARCHAR(n)`",
        page: "import.md",
        old: "VARCHAR(16)",
        new: "TEXT",
        fault: "printed",
    },
    Edit {
        step: "run `SET counts = exact` before `EXPLAIN`",
        page: "operators.md",
        old: "EXPLAIN",
        new: "SET counts = exact; EXPLAIN",
        fault: "printed",
    },
];

fn upgraded() -> Vec<Page> {
    let mut pages = Page::all_in(Path::new(MANUAL));
    for Edit { page, old, new, .. } in EDITS {
        let blocks = &mut pages.iter_mut().find(|it| it.path.ends_with(page)).expect(page).blocks;
        let block = blocks.iter_mut().find(|block| block.text.contains(old)).expect(old);
        block.text = block.text.replacen(old, new, 1);
    }
    pages
}

fn shell() -> Shell {
    Shell::with_samples(&Path::new(MANUAL).join("docs/samples"))
}

#[test]
fn each_edit_follows_a_numbered_step_of_the_changelog() {
    let changelog = fs::read_to_string(root().join("CHANGELOG.md")).unwrap();
    let (_, section) = changelog.split_once(HEADING).unwrap();
    let list = section.trim_start().split("\n\n").next().unwrap();
    let list = Vec::from_iter(list.split_whitespace()).join(" ");
    for Edit { step, .. } in EDITS {
        assert!(list.contains(step), "no step says: {step}");
    }
}

#[test]
fn the_first_releases_samples_run_after_the_steps_and_not_before() {
    let mut start = shell();
    run_pages(&upgraded(), &mut start, false);
    let scripts = Scripts::of_repository();
    for Edit { page, fault, .. } in EDITS {
        let as_released = Page::read(&Path::new(MANUAL).join("docs").join(page));
        caught(samples::run(&as_released, &scripts, &mut start.copy()), fault);
    }
}

#[test]
#[ignore = "needs psql, Python, the runner and an image; .ci/manual runs it"]
fn the_first_releases_samples_with_other_tools_run_after_the_steps() {
    run_pages(&upgraded(), &mut shell(), true);
}
