//! The test helpers that need the client. They lie apart from `oubliette-testkit`, so that the tests
//! of the lower crates do not build it. Internal, and never published.

#![allow(missing_docs, clippy::unwrap_used)]

pub mod bare;
pub mod crowd;
pub mod desk;
pub mod patients;
pub mod plain;
pub mod relay;
pub mod tour;

use std::fs;
use std::path::Path;

/// Copies a file, or a folder with all that it holds.
pub fn copy_all(from: &Path, to: &Path) {
    if !from.is_dir() {
        return fs::copy(from, to).map(drop).unwrap();
    }
    fs::create_dir_all(to).unwrap();
    for name in fs::read_dir(from).unwrap().map(|entry| entry.unwrap().file_name()) {
        copy_all(&from.join(&name), &to.join(&name));
    }
}
