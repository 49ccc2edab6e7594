//! The security page lists every place where a secret is made public.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

/// A reason, and the crate that gives it.
type Use = (String, String);

/// The reasons given in `source`, outside comments and its closing test module. A reason that is
/// no literal comes back as the code that stands in its place.
fn reasons(source: &str) -> Vec<String> {
    let source = source.split("#[cfg(test)]\nmod tests {").next().unwrap();
    let code: Vec<&str> = source.lines().map(str::trim).filter(|l| !l.starts_with("//")).collect();
    let code = code.join(" ");
    let is_call = |at: &usize| !code[..*at].ends_with("fn ");
    let reason = |at: usize| {
        let arguments = arguments(code[at..].trim_start_matches(char::is_alphabetic));
        arguments.split('"').nth(1).unwrap_or(arguments).to_owned()
    };
    code.match_indices("declassify").map(|(at, _)| at).filter(is_call).map(reason).collect()
}

/// What stands in the parentheses that `code` starts with, or else a little of `code`.
fn arguments(code: &str) -> &str {
    let mut depth = 0;
    let closes = |c| {
        depth += i32::from(c == '(') - i32::from(c == ')');
        depth <= 0
    };
    let end = code.find(closes).filter(|end| *end > 0).unwrap_or(code.floor_char_boundary(40));
    code[..end].strip_prefix('(').unwrap_or(&code[..end])
}

/// Whether the parent of this module compiles it for tests alone.
fn is_only_for_tests(module: &Path) -> bool {
    let declaration = format!("#[cfg(test)]\nmod {};", module.file_stem().unwrap().display());
    let folder = module.parent().unwrap();
    [folder.join("lib.rs"), folder.join("mod.rs"), folder.with_extension("rs")]
        .iter()
        .any(|parent| fs::read_to_string(parent).is_ok_and(|text| text.contains(&declaration)))
}

fn collect(folder: &Path, name: &str, found: &mut BTreeSet<Use>) {
    for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        if is_only_for_tests(&path) {
            continue;
        }
        if path.is_dir() {
            collect(&path, name, found);
        } else if path.extension().is_some_and(|e| e == "rs") {
            let source = fs::read_to_string(&path).unwrap();
            // The three methods that hand their caller's reason on to memcheck.
            let hands_on = |reason: &String| name == "primitives" && reason.ends_with(", reason");
            found.extend(
                reasons(&source).into_iter().filter(|r| !hands_on(r)).map(|r| (r, name.into())),
            );
        }
    }
}

#[test]
fn the_security_page_lists_each_reason_and_no_other() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let mut used = BTreeSet::new();
    for entry in fs::read_dir(root.join("crates")).unwrap().map(Result::unwrap) {
        let name = entry.file_name().into_string().unwrap();
        if !name.ends_with("testkit") {
            collect(&entry.path().join("src"), &name, &mut used);
        }
    }

    let page = fs::read_to_string(root.join("docs/security.md")).unwrap();
    let table = page.split("\n## ").find(|part| part.starts_with("What is declassified")).unwrap();
    let mut listed = BTreeSet::new();
    for row in table.lines().filter(|line| line.starts_with("| `")) {
        let cells: Vec<&str> = row.split('|').map(|cell| cell.trim().trim_matches('`')).collect();
        listed.extend(cells[2].split(", ").map(|name| (cells[1].to_owned(), name.to_owned())));
    }
    let differences: Vec<_> = used.symmetric_difference(&listed).collect();
    assert!(differences.is_empty(), "used but not listed, or the reverse: {differences:#?}");
}

#[test]
fn control_no_form_of_call_goes_unnoticed() {
    let source = r#"
        /// x.declassify("a comment")
        fn declassify(self) {}
        a.declassify("plain"); memcheck::declassify(&mut f(x),
            "split");
        b.declassify(HIDDEN); c.map(Secret::declassify);"#;
    assert_eq!(reasons(source), ["plain", "split", "HIDDEN", ");"]);
}
