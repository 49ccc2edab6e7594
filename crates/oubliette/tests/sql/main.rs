//! SQL from end to end, with no other database at hand.

#![allow(clippy::unwrap_used)]

mod answers;
mod golden;
mod prepared;
mod spellings;
mod types;

use oubliette::{Options, Store};
use tempfile::TempDir;

fn new_store() -> (TempDir, Store) {
    let folder = tempfile::tempdir().unwrap();
    let options = Options::new().home(folder.path().join("home"));
    let store = options.create(folder.path().join("store")).unwrap();
    (folder, store)
}
