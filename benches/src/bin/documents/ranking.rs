//! The ten best documents for two keywords, beside FTS5 over the same generated documents.

use std::fmt::Write;
use std::fs;
use std::process::Command;

use oubliette_benches::process::printed;
use oubliette_benches::{Result, check, scramble, timed};
use tempfile::TempDir;

use crate::generated::{Generated, document, median_of};

const QUERIES: u64 = 100;

/// A database of FTS5.
pub struct Peer(TempDir);

impl Peer {
    pub fn new(count: usize) -> Result<Self> {
        let mut script = "CREATE VIRTUAL TABLE texts USING fts5(name, body); BEGIN;\n".to_owned();
        for number in 0..count {
            writeln!(
                script,
                "INSERT INTO texts VALUES ('{number}', '{}');",
                document(number).0.trim_end()
            )?;
        }
        let peer = Self(tempfile::tempdir()?);
        peer.run(&(script + "COMMIT; INSERT INTO texts (texts) VALUES ('optimize');"))?;
        Ok(peer)
    }

    /// What a script prints, and the seconds that its process takes.
    fn run(&self, script: &str) -> Result<(String, f64)> {
        fs::write(self.0.path().join("script"), script)?;
        let mut sqlite = Command::new("sqlite3");
        sqlite.current_dir(&self.0).args([
            "texts.db",
            "PRAGMA cache_size = -1000000",
            ".read script",
        ]);
        timed(|| printed(&mut sqlite)).map(|(text, time)| (text, time.as_secs_f64()))
    }

    /// The mean seconds of a search, for Oubliette and for FTS5 without the start of its process.
    /// Both keywords come from one document, among those of its keywords whose ranks are `eligible`.
    pub fn compare(
        &self,
        ours: &mut Generated,
        eligible: impl Fn(usize) -> bool,
    ) -> Result<[f64; 2]> {
        let query = |i: u64| {
            let ranks = document(scramble(i) as usize % ours.count).1;
            let ranks = Vec::from_iter(ranks.into_iter().filter(|rank| eligible(*rank)));
            let [a, b] = [1, 2].map(|j| ranks[scramble(j * QUERIES + i) as usize % ranks.len()]);
            format!("w{a} w{b}")
        };
        let queries = Vec::from_iter((0..QUERIES).map(query));
        let select = |query| format!("SELECT name FROM texts('{query}') ORDER BY rank LIMIT 10;\n");
        let script = String::from_iter(queries.iter().map(select));
        let expected = self.run(&script)?.0;
        let theirs = median_of(3, || Ok(self.run(&script)?.1 - self.run("")?.1))?;
        let ours = median_of(3, || {
            let mut documents = ours.store.documents().top(10);
            let (found, time) = timed(|| {
                queries.iter().map(|it| Ok(documents.search(it)?)).collect::<Result<Vec<_>>>()
            })?;
            check(expected.lines().eq(found.concat()), "the top ten").map(|()| time.as_secs_f64())
        })?;
        Ok([ours, theirs].map(|seconds| seconds / QUERIES as f64))
    }
}
