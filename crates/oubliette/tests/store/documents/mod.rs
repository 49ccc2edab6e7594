//! Documents through the library, in a directory.

mod folders;
mod model;
mod names;
mod rights;
mod words;

use std::fs;
use std::io::{self, Read};

use oubliette::{DocumentLayout, Options, Store};
use tempfile::TempDir;

struct Shelf(TempDir);

impl Shelf {
    fn new() -> (Self, Store) {
        let shelf = Self(tempfile::tempdir().unwrap());
        let store = shelf.options().create(shelf.0.path().join("store")).unwrap();
        (shelf, store)
    }

    fn options(&self) -> Options {
        Options::new().home(self.0.path().join("home"))
    }

    fn open(&self, options: impl FnOnce(Options) -> Options) -> Store {
        options(self.options()).open(self.0.path().join("store")).unwrap()
    }
}

fn add(store: &mut Store, documents: &[(&str, &str)]) {
    let mut stored = store.documents().replace();
    let mut addition = stored.begin_addition().unwrap();
    documents.iter().for_each(|(name, text)| addition.add(name, text.as_bytes()).unwrap());
    addition.commit().unwrap();
}

#[track_caller]
fn assert_fails<T>(result: oubliette::Result<T>, words: &str) {
    let error = result.err().expect("it did not fail").to_string();
    assert!(error.contains(words), "{error}");
}

#[test]
fn any_bytes_come_back_exactly_within_a_small_budget() {
    let (shelf, store) = Shelf::new();
    drop(store);
    let mut store = shelf.open(|options| options.memory(4 << 20));
    let bytes = |len: usize| Vec::from_iter((0..len).map(|i| (i * 131 % 257) as u8));
    for len in [(5 << 20) + 1, 4 << 20, 0, 1, 3071, 3072, 3073] {
        store.documents().replace().add("bytes", &*bytes(len)).unwrap();
        assert!(store.documents().get("bytes").unwrap() == bytes(len), "{len} bytes");
    }
    assert_eq!(store.documents().search("NOT anything").unwrap(), ["bytes"]);
}

#[test]
#[ignore = "takes half a minute, and over a gigabyte of disk"]
fn a_document_of_100_mb_comes_back_exactly_within_96_mib() {
    let (shelf, store) = Shelf::new();
    drop(store);
    let mut store = shelf.open(|options| options.memory(96 << 20));
    let bytes = Vec::from_iter((0..25_000_000_u32).flat_map(u32::to_le_bytes));
    store.documents().add("large", &*bytes).unwrap();
    assert!(store.documents().get("large").unwrap() == bytes);
}

#[test]
fn a_bad_query_says_what_is_wrong() {
    let (_shelf, mut store) = Shelf::new();
    for (query, words) in [
        (" ", "it is empty"),
        ("a AND", "missing after AND"),
        ("NOT", "missing after NOT"),
        ("OR a", "missing before OR"),
        ("a ()", "missing before )"),
        ("(a", "never closed"),
        ("a) b", "has no ("),
        ("a + b", "+ has no letter"),
        ("a && b", "not supported"),
        ("\"a b", "never closed"),
        ("a \"\"", "phrase is empty"),
        ("paym?nt", "wildcards"),
        ("paym*", "wildcards"),
        ("“late paym?nt”", "wildcards"),
        ("\"a b\"~3", "not supported"),
        ("a NEAR/3 b", "NEAR is not"),
        ("filetype:pdf", "fields"),
        ("a -b", "not supported"),
        ("a –b", "not supported"),
        ("pay%", "wildcards"),
        ("pa[yi]ment", "not supported"),
        ("[2019 TO 2020]", "not supported"),
        ("a w/3 b", "NEAR is not"),
        ("a AROUND(3) b", "not supported"),
        ("a XOR b", "not supported"),
        (&"(".repeat(100_000), "nest at most"),
        (&"a".repeat((1 << 20) + 1), "at most 1 MiB long"),
        (&"a ".repeat(257), "at most 256 keywords"),
    ] {
        assert_fails(store.documents().search(query), words);
    }
    add(&mut store, &[("both", "e-mail and"), ("one", "mail")]);
    for query in
        ["E-Mail", "and", "NOT NOT(e)", &"e ".repeat(256), "'mail and'", "\"e://mail?and\""]
    {
        assert_eq!(store.documents().search(query).unwrap(), ["both"], "{query}");
    }
    assert!(store.documents().search("'and mail'").unwrap().is_empty());
}

#[test]
fn a_change_that_fails_changes_nothing() {
    let (_shelf, mut store) = Shelf::new();
    add(&mut store, &[("a", "old"), ("b", "old")]);
    let mut documents = store.documents();
    assert_fails(documents.remove(&["a", "c"]), "no document named \"c\"");
    for name in ["", "a\0", &"n".repeat(1025)] {
        assert_fails(documents.add(name, io::empty()), "1 to 1024 bytes");
    }
    let mut addition = documents.begin_addition().unwrap();
    addition.add("a", "new".as_bytes()).unwrap();
    assert_fails(addition.add("a", io::empty()), "two documents");
    let unreadable = io::repeat(0xff).take(1).chain(io::repeat(0).take(13 << 20));
    assert_fails(addition.add("b", unreadable.chain(fs::File::open(".").unwrap())), "cannot read");
    assert_fails(addition.commit(), "earlier document");

    let mut layout = DocumentLayout::default();
    layout.document_block = 64;
    assert_fails(documents.configure(layout), "fixed once");
    layout.index_block = 100;
    assert_fails(documents.configure(layout), "power of two");
    assert_eq!(documents.search("old NOT new").unwrap(), ["a", "b"]);
}

#[test]
fn what_outgrows_the_padding_fails_and_is_never_cut() {
    let (_shelf, mut store) = Shelf::new();
    let (long, names) = ("long ".repeat(1300), Vec::from_iter((0..300).map(|i| format!("n{i}"))));
    add(&mut store, &names.iter().map(|name| (&**name, "common")).collect::<Vec<_>>());
    add(&mut store, &[("a", "pair"), ("b", "pair"), ("long", &long)]);

    let mut two = store.documents().pad(2);
    assert_eq!(two.search("pair").unwrap(), ["a", "b"]);
    assert_eq!(two.search("long").unwrap(), ["long"]);
    assert_fails(two.search("pair OR long"), "results outgrow");
    assert!(two.search("common AND pair").unwrap().is_empty());
    assert_fails(two.search(&"pair ".repeat(65)), "words outgrow");
    assert_fails(two.get("long"), "blocks outgrow");
    assert_fails(two.fetch("long", |_| Ok(io::sink())), "blocks outgrow");
    assert_fails(two.add("c", long.as_bytes()), "blocks outgrow");
    let mut three = store.documents().pad(3);
    assert_fails(three.add("c", "a ".repeat(4096).as_bytes()), "words outgrow");
    let mut two = store.documents().pad(2);
    assert_fails(two.remove(&["a", "b", "long"]), "names outgrow");
    assert_fails(store.documents().pad(0).search("pair"), "from 1 to");

    assert_eq!(store.documents().pad(2).top(2).search("common").unwrap(), ["n0", "n1"]);
    assert_fails(store.documents().pad(2).top(3).search("common"), "results outgrow");
    assert_fails(store.documents().top(0).search("common"), "from 1 to");

    // The lists that were walked in part are still whole.
    assert_eq!(store.documents().search("common").unwrap().len(), 300);
    assert!(store.documents().pad(3).get("long").unwrap() == long.as_bytes());
}

#[test]
#[cfg(unix)]
fn a_fetch_writes_nothing_outside_its_folder() {
    let (shelf, mut store) = Shelf::new();
    let (outside, folder) = (shelf.0.path().join("outside"), shelf.0.path().join("folder"));
    [&outside, &folder].into_iter().for_each(|path| fs::create_dir(path).unwrap());
    fs::write(outside.join("kept"), "kept").unwrap();
    std::os::unix::fs::symlink(&outside, folder.join("way")).unwrap();
    std::os::unix::fs::symlink(outside.join("kept"), folder.join("link")).unwrap();
    fs::hard_link(outside.join("kept"), folder.join("twin")).unwrap();

    let absolute = outside.join("absolute");
    let refused = ["../outside/up", "a/../../outside/up", "way/in", "..", ".", "a//b", "a/"];
    let names = [&refused[..], &[absolute.to_str().unwrap(), "link", "twin", "a/b"]].concat();
    add(&mut store, &names.iter().map(|name| (*name, "word")).collect::<Vec<_>>());
    let error = store.documents().replace().fetch_into("word", &folder).unwrap_err();
    assert_eq!(error.help(), Some("3 of the 11 documents were written"));
    for name in ["link", "twin", "a/b"] {
        assert_eq!(fs::read(folder.join(name)).unwrap(), b"word");
    }
    assert_eq!(fs::read_dir(&outside).unwrap().count(), 1);
    assert_eq!(fs::read(outside.join("kept")).unwrap(), b"kept");
}
