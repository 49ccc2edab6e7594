//! The Linux kernel's documentation, beside a plain index.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use oubliette::Options;
use oubliette_client_testkit::plain::{Plain, below};
use oubliette_testkit::random;

fn files(root: &Path, folder: &Path, into: &mut Vec<(String, Vec<u8>)>) {
    for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        if path.is_dir() {
            files(root, &path, into);
        } else {
            let name = path.strip_prefix(root).unwrap().to_str().unwrap();
            into.push((name.into(), fs::read(&path).unwrap()));
        }
    }
}

#[test]
#[ignore = "needs the real data"]
fn queries_on_the_corpus_agree_with_a_plain_index_through_churn_and_a_restart() {
    let data = PathBuf::from(env::var_os("OUBLIETTE_TEST_DATA").expect("OUBLIETTE_TEST_DATA"));
    let (folder, mut corpus) = (tempfile::tempdir().unwrap(), Vec::new());
    let mut tar = Command::new("tar");
    tar.arg("-xzf").arg(data.join("corpus/linux-doc-6.1.tar.gz")).arg("-C").arg(folder.path());
    assert!(tar.status().unwrap().success());
    files(folder.path(), folder.path(), &mut corpus);
    corpus.sort();
    assert_eq!(corpus.len(), 3183);
    let bytes: usize = corpus.iter().map(|(_, bytes)| bytes.len()).sum();

    let (path, options) =
        (folder.path().join("store"), || Options::new().home(folder.path().join("home")));
    let (mut store, mut plain, random) =
        (options().create(&path).unwrap(), Plain::default(), &mut random(6));
    plain.add(&mut store, None, corpus.clone());
    assert!(store.status().unwrap().stored_bytes <= 15 * bytes as u64);
    let mut fruitful = plain.assert_agrees(&mut store, random, 70);

    // The large round sweeps the index, and those after it leave stale entries.
    for round in 0..60 {
        let count = if round == 30 { 100 } else { 1 };
        let mut names: Vec<_> = (0..count).map(|_| plain.some_name(random)).collect();
        names.sort();
        names.dedup();
        if round % 3 == 2 {
            plain.remove(&mut store, None, &names);
        } else {
            let other = |name| (name, corpus[below(random, corpus.len())].1.clone());
            plain.add(&mut store, None, names.into_iter().map(other).collect());
        }
    }
    fruitful += plain.assert_agrees(&mut store, random, 70);
    store.close().unwrap();

    let mut store = options().open(&path).unwrap();
    fruitful += plain.assert_agrees(&mut store, random, 70);
    assert!(fruitful > 120, "only {fruitful} queries had results");
}
