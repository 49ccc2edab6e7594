//! The generated tables, and the scripts that are timed on them. To measure more, add to [`JOBS`].

use oubliette_benches::{generator, scramble};
use oubliette_primitives::Random;
use oubliette_primitives::rand_core::Rng;

/// A table, made once for all the jobs that name it.
pub struct Table {
    pub name: &'static str,
    /// Each column's name and type.
    pub columns: &'static [(&'static str, &'static str)],
    pub indexed: &'static [&'static str],
    pub rows: u64,
    /// The row of some number, as a line of CSV.
    pub row: fn(u64, &mut Random) -> String,
}

/// A script whose output is the same from both databases, however often it is run.
pub struct Job {
    pub name: &'static str,
    pub tables: &'static [&'static Table],
    pub script: fn() -> String,
    /// The most times as long as SQLite that it may take.
    pub target: f64,
    /// A ratio that is reported on, but not required.
    pub goal: Option<f64>,
}

pub const JOBS: &[Job] = &[Job {
    name: "point-queries",
    tables: &[&POINTS],
    script: point_queries,
    target: 10.0,
    goal: Some(5.0),
}];

const POINTS: Table = Table {
    name: "points",
    columns: &[("id", "BIGINT"), ("label", "VARCHAR(48)")],
    indexed: &["id"],
    rows: 1_000_000,
    row: |number, random| format!("{},{}", point_key(number), letters(48, random)),
};

fn point_key(number: u64) -> u64 {
    scramble(number) >> 1
}

fn point_queries() -> String {
    let mut random = generator(2);
    let keys = (0..50_000).map(|_| point_key(random.next_u64() % POINTS.rows));
    keys.map(|key| format!("SELECT label FROM points WHERE id = {key};\n")).collect()
}

fn letters(count: usize, random: &mut Random) -> String {
    (0..count).map(|_| char::from(b'a' + (random.next_u32() % 26) as u8)).collect()
}
