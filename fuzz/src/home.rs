//! The files of a home folder, damaged: the store opens with its rows, or there is a refusal.

use std::fs;
use std::path::{Path, PathBuf};

use oubliette::{Options, Result, Value};

use crate::edit::{Edit, edited};
use crate::script;

/// Which of the home's files is changed, and how. With no edit, it is removed.
type Damage = (u8, Option<Edit>);

/// Runs one input.
pub fn run(input: &[u8]) -> bool {
    let folder = tempfile::tempdir().unwrap();
    let (home, place) = (folder.path().join("home"), folder.path().join("store"));
    let options = || Options::new().home(&home);
    let mut store = options().create(&place).unwrap();
    store.execute("CREATE TABLE t (n INT)", &[]).unwrap();
    store.execute("INSERT INTO t VALUES (7)", &[]).unwrap();
    store.close().unwrap();

    let files = files_under(&home);
    for (file, edit) in script::steps::<Damage>(input) {
        let file = &files[usize::from(file) % files.len()];
        let bytes = fs::read(file).unwrap_or_default();
        match edit {
            Some(edit) => fs::write(file, edited(&bytes, &[edit], &[])).unwrap(),
            None => _ = fs::remove_file(file),
        }
    }
    let key = files.iter().find(|file| file.ends_with("key")).unwrap();
    let key_before = fs::read(key).ok();
    let steps = || -> Result<()> {
        let mut store = options().open(&place)?;
        store.execute("INSERT INTO t VALUES (8)", &[])?;
        store.close()
    };
    let opened = steps().is_ok();
    assert_eq!(fs::read(key).ok(), key_before, "the key was touched");
    if opened {
        let rows = options().open(&place).unwrap().query("SELECT sum(n) FROM t", &[]).unwrap();
        assert_eq!(rows, [[Value::from(15)]]);
    }
    opened
}

/// Edits at the start of each file, and in the slots of the pin.
pub fn seeds() -> Vec<Vec<u8>> {
    let seed =
        |file: u8, at| script::encode(Edit::harmless(at).into_iter().map(|e| (file, Some(e))));
    (0..5).flat_map(|file| [20, 70, 4100].map(|at| seed(file, at))).collect()
}

fn files_under(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let mut files: Vec<_> = paths
        .flat_map(|path| if path.is_dir() { files_under(&path) } else { vec![path] })
        .collect();
    files.sort();
    files
}
