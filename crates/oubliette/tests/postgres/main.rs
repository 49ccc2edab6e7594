//! Answers agree with those of a PostgreSQL that each test starts.

#![allow(clippy::unwrap_used)]

mod analytics;
mod chinook;
mod clinic;
mod compare;
mod differential;
mod functions;
mod generate;
mod grammar;
mod oblidb;
mod tpch;
mod types;
mod writes;

use oubliette::{Options, Store};
use tempfile::TempDir;

fn new_store() -> (TempDir, Store) {
    let folder = tempfile::tempdir().unwrap();
    let options = Options::new().home(folder.path().join("home"));
    let store = options.create(folder.path().join("store")).unwrap();
    (folder, store)
}
