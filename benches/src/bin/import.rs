//! Import beside SQLite's.

fn main() {}
