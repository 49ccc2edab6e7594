//! Durable changes by key beside SQLite, and ObliDB's mixed workloads on each storage method.

use std::fmt::Write;
use std::rc::Rc;

use oubliette_benches::{Result, Workload, check, generator, readable};
use oubliette_primitives::Random;

use self::Operation::{Delete, Insert, LargeRead, PointRead, SmallRead};
use crate::databases::{Databases, Side};
use crate::measure::{Job, judge, race};
use crate::tables::{Scale, Table, below, letters, point_key, points};

const DURABLE_ROWS: u64 = 1_000_000;
/// The statements that one process runs, each in a commit of its own.
const COMMITS: u64 = 200;
const KEYED: &[&str] = &["id BIGINT PRIMARY KEY", "label VARCHAR(48)"];

/// The statement of some number, on a table that began with so many rows. No two have one key.
type Change = fn(u64, u64) -> String;

const CHANGES: [(&str, Change); 3] = [
    ("insert", |at, rows| {
        format!("INSERT INTO points VALUES ({}, '{}')", point_key(rows + at), letters(48, at))
    }),
    ("update", |at, _| {
        format!("UPDATE points SET label = '{}' WHERE id = {}", letters(48, at), point_key(2 * at))
    }),
    ("delete", |at, _| format!("DELETE FROM points WHERE id = {}", point_key(2 * at + 1))),
];

pub fn durable(scale: Scale) -> Result<bool> {
    let (rows, commits, mut met) = (scale.of(DURABLE_ROWS), scale.of(COMMITS), true);
    let keyed = |options: &str| Table {
        columns: KEYED,
        indexed: &[],
        options: options.into(),
        ..points(rows)
    };
    for (kind, table) in [
        ("primary key", keyed("")),
        ("import --index", points(rows)),
        ("storage = 'indexed'", keyed("WITH (storage = 'indexed')")),
    ] {
        let databases = Rc::new(Databases::holding(&[table])?);
        for (name, change) in CHANGES {
            let [ours, theirs] = [Side::Oubliette, Side::Sqlite].map(|side| {
                let (databases, mut numbers) = (databases.clone(), 0..);
                Workload::new(move |count| {
                    let numbers = numbers.by_ref().take((count * commits) as usize);
                    let script = String::from_iter(numbers.map(|at| change(at, rows) + ";\n"));
                    Ok(databases.execute(side, &script)?.1 / commits as u32)
                })
            });
            met &= judge(&format!("Durable {name}, {kind}"), race(ours, theirs)?, 10.0);
        }
        let summary = "SELECT COUNT(*) AS n, SUM(id % 1000) AS s,
            SUM(CASE WHEN label < 'n' THEN id % 1000 END) AS t FROM points;";
        Job::new(&databases, summary)?.on(Side::Oubliette).run(1)?;
    }
    Ok(met)
}

const MIXED_ROWS: u64 = 100_000;
const METHODS: [&str; 3] = ["flat", "indexed", "both"];

#[derive(Clone, Copy)]
enum Operation {
    PointRead,
    /// Of 50 rows.
    SmallRead,
    /// Of a twentieth of the table.
    LargeRead,
    Insert,
    Delete,
}

/// How many of each workload's hundred statements are of each kind, as in ObliDB's Figure 9.
const MIXES: [(&str, &[(Operation, usize)]); 5] = [
    ("L1", &[(PointRead, 5), (LargeRead, 5), (Insert, 90)]),
    ("L2", &[(SmallRead, 90), (Insert, 9), (Delete, 1)]),
    ("L3", &[(PointRead, 50), (LargeRead, 50)]),
    ("L4", &[(PointRead, 45), (LargeRead, 45), (Insert, 5), (Delete, 5)]),
    ("L5", &[(LargeRead, 90), (Insert, 5), (Delete, 5)]),
];

pub fn workloads(scale: Scale) -> Result<bool> {
    let rows = scale.of(MIXED_ROWS);
    let mut stores = Vec::new();
    for method in METHODS {
        let row = |id, _: &mut Random| format!("{id},{}", letters(48, id));
        let table = Table::new("mixed", &["id BIGINT", "label VARCHAR(48)"], rows, row);
        let options = format!("WITH (storage = '{method}')");
        stores.push(Databases::holding(&[Table { options, ..table }])?);
    }
    let [flat, indexed, both] = METHODS;
    println!("\n{:<52} {flat:>10} {indexed:>10} {both:>10}", "Mixed workloads, time per statement");
    let (mut random, mut unused) = (generator(3), rows);
    for (name, mix) in MIXES {
        let mut left = Vec::from_iter(mix.iter().flat_map(|&(kind, count)| vec![kind; count]));
        let (statements, mut script) = (left.len() as f64, String::new());
        while !left.is_empty() {
            let operation = left.swap_remove(below(left.len() as u64, &mut random) as usize);
            unused += 1;
            writeln!(script, "{};", statement(operation, rows, unused, &mut random))?;
        }
        let expected = stores[0].execute(Side::Sqlite, &script)?.0;
        print!("{name:<52}");
        for store in &stores {
            let (printed, time) = store.execute(Side::Oubliette, &script)?;
            check(sorted(&printed) == sorted(&expected), name)?;
            print!(" {:>10}", readable(time.as_secs_f64() / statements));
        }
        println!();
    }
    Ok(true)
}

/// Only odd keys are deleted and only even ones looked up, as SQLite prints no empty result.
fn statement(operation: Operation, rows: u64, unused: u64, random: &mut Random) -> String {
    let mut range = |len: u64| {
        let low = below(rows - len, random);
        format!("SELECT * FROM mixed WHERE id BETWEEN {low} AND {}", low + len - 1)
    };
    match operation {
        SmallRead => range(50),
        LargeRead => range(rows / 20),
        PointRead => format!("SELECT * FROM mixed WHERE id = {}", below(rows, random) & !1),
        Insert => format!("INSERT INTO mixed VALUES ({unused}, '{}')", letters(48, unused)),
        Delete => format!("DELETE FROM mixed WHERE id = {}", below(rows, random) | 1),
    }
}

fn sorted(text: &str) -> Vec<&str> {
    let mut lines = Vec::from_iter(text.lines());
    lines.sort_unstable();
    lines
}
