use std::fs;
use std::path::Path;
use std::sync::mpsc;
use std::time::Duration;

use oubliette::{ErrorKind, HostAccess, Import, Options, Store, Value};
use tempfile::TempDir;

const ROWS: i64 = 20_000;

/// A store named `store`, whose keys are in `home`, with an index on `t.id`.
struct Folder(TempDir);

impl Folder {
    fn new(rows: i64) -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        let csv: String = (0..rows).map(|id| format!("{id},{}\n", -id)).collect();
        fs::write(folder.path("t.csv"), format!("id,value\n{csv}")).unwrap();
        let mut store = folder.options("home").create(folder.path("store")).unwrap();
        store.import(Import::new(folder.path("t.csv")).index("id")).unwrap();
        folder
    }

    fn path(&self, name: &str) -> std::path::PathBuf {
        self.0.path().join(name)
    }

    fn options(&self, home: &str) -> Options {
        Options::new().home(self.path(home)).wait(Duration::ZERO)
    }

    fn open(&self, home: &str, store: &str) -> oubliette::Result<Store> {
        self.options(home).open(self.path(store))
    }

    fn copy(&self, from: &str, to: &str) {
        copy_tree(&self.path(from), &self.path(to));
    }

    /// Looks up one key, and gives the store with the reads that the host saw for it.
    fn look_up(&self, home: &str, store: &str) -> (Store, Vec<HostAccess>) {
        let (sender, seen) = mpsc::channel();
        let options = self.options(home).trace(move |access| _ = sender.send(access));
        let mut store = options.open(self.path(store)).unwrap();
        // One descent, all of whose paths follow from what is stored.
        store.execute("SET counts = exact", &[]).unwrap();
        seen.try_iter().for_each(drop);
        let rows = store.query("SELECT value FROM t WHERE id = 77", &[]).unwrap();
        assert_eq!(rows, [[Value::from(-77)]]);
        (
            store,
            seen.try_iter().filter(|access| matches!(access, HostAccess::Read { .. })).collect(),
        )
    }

    /// Whether a look-up reads at least all the rows' bytes, as a move of every block does.
    fn reshuffles(&self, home: &str, store: &str) -> bool {
        let len = |access| if let HostAccess::Read { len, .. } = access { len } else { 0 };
        self.look_up(home, store).1.into_iter().map(len).sum::<u64>() > 16 * ROWS as u64
    }
}

fn copy_tree(from: &Path, to: &Path) {
    fs::create_dir_all(to).unwrap();
    for entry in fs::read_dir(from).unwrap().map(Result::unwrap) {
        match entry.path() {
            folder if folder.is_dir() => copy_tree(&folder, &to.join(entry.file_name())),
            file => _ = fs::copy(file, to.join(entry.file_name())).unwrap(),
        }
    }
}

#[test]
fn an_index_gets_fresh_positions_after_a_crash_that_the_host_hides() {
    let folder = Folder::new(ROWS);
    folder.copy("store", "as the host kept it");
    folder.copy("home", "home before");
    let (store, shown) = folder.look_up("home", "store");
    folder.copy("home", "home at the crash");
    drop(store);

    // The control: a pin that missed the look-up lets the host see the same reads again.
    folder.copy("as the host kept it", "replayed");
    assert_eq!(folder.look_up("home before", "replayed").1, shown);

    // A process that stops cleanly without using the index does not vouch for it.
    let mut store = folder.open("home at the crash", "as the host kept it").unwrap();
    store.execute("CREATE TABLE other (n INT)", &[]).unwrap();
    store.close().unwrap();
    assert!(folder.reshuffles("home at the crash", "as the host kept it"));
    assert!(!folder.reshuffles("home at the crash", "as the host kept it"));
}

#[test]
fn a_store_that_another_client_has_used_is_accepted_but_not_vouched_for() {
    let folder = Folder::new(ROWS);
    folder.copy("home", "second home");
    assert!(!folder.reshuffles("second home", "store"));
    assert!(folder.reshuffles("home", "store"));
}

#[test]
fn a_failed_statement_never_takes_an_index_backwards() {
    let folder = Folder::new(ROWS);
    folder.copy("store", "before");
    let mut store = folder.open("home", "store").unwrap();
    assert!(store.query("SELECT 1 / (value + 77) FROM t WHERE id = 77", &[]).is_err());
    store.close().unwrap();
    assert_eq!(folder.open("home", "before").err().unwrap().kind(), ErrorKind::Untrusted);
    assert!(!folder.reshuffles("home", "store"));
}

#[test]
fn a_fork_is_refused_however_far_it_is_run() {
    let folder = Folder::new(3);
    folder.copy("home", "second home");
    folder.copy("store", "fork");
    let insert = |home, store| {
        folder.open(home, store).unwrap().execute("INSERT INTO t VALUES (5, 5)", &[]).map(drop)
    };
    insert("home", "store").unwrap();
    for _ in 0..3 {
        insert("second home", "fork").unwrap();
        assert_eq!(folder.open("home", "fork").err().unwrap().kind(), ErrorKind::Untrusted);
    }
}

#[test]
fn a_store_in_use_is_refused_and_so_is_a_copy_of_it() {
    let folder = Folder::new(3);
    folder.copy("store", "copy");
    let store = folder.open("home", "store").unwrap();
    for name in ["store", "copy"] {
        assert!(folder.open("home", name).err().unwrap().to_string().contains("in use"));
    }
    drop(store);
    folder.open("home", "copy").unwrap();
}
