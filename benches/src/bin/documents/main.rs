//! Documents beside SQLite FTS5 and the cipher.

fn main() {}
