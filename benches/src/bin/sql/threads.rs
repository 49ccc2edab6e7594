//! Scans, sorts and joins of a million rows, and what a second thread gains them.

use std::rc::Rc;

use oubliette_benches::{Result, readable, verdict};

use crate::databases::{Databases, Side};
use crate::measure::{Job, race, row};
use crate::tables::{Scale, Table, below, letters};

const ROWS: u64 = 1 << 20;
const LEAST_GAIN: f64 = 1.6;
const JOIN: &str = "SELECT COUNT(*) AS pairs, MAX(a.v) AS a, MAX(b.v) AS b
    FROM parents a JOIN children b ON a.k = b.k;";

/// Rows with unique keys, and as many whose keys are drawn from those.
fn family(rows: u64) -> Result<Rc<Databases>> {
    let parents = Table::new("parents", &["k INT PRIMARY KEY", "v VARCHAR(13)"], rows, |at, _| {
        format!("{},{}", (at as i32).wrapping_mul(0x3779_79b1), letters(13, at))
    });
    let children = Table::new("children", &["k INT", "v VARCHAR(13)"], rows, move |at, random| {
        format!("{},{}", (below(rows, random) as i32).wrapping_mul(0x3779_79b1), letters(13, !at))
    });
    Databases::holding(&[parents, children]).map(Rc::new)
}

pub fn foreign_key(scale: Scale) -> Result<bool> {
    let job = Job::new(&family(scale.of(ROWS))?, JOIN)?;
    let times = race(job.on(Side::Oubliette), job.on(Side::Sqlite))?;
    println!("{}", row("A foreign-key join, against SQLite", times, readable));
    Ok(true)
}

pub fn gains(scale: Scale) -> Result<bool> {
    let (databases, mut all_met) = (family(scale.of(4 * ROWS))?, true);
    for (name, script) in [
        ("A scan", "SELECT COUNT(*) AS found FROM children WHERE v LIKE '%ab%' AND k % 7 = 3;"),
        ("A sort", "SELECT k, v FROM children ORDER BY k, v LIMIT 5 OFFSET 100000;"),
        ("A join", JOIN),
    ] {
        let job = Job::new(&databases, script)?;
        let on = |threads| job.run_by(move |databases, sql| databases.execute_on(threads, sql));
        let times = race(on("1"), on("2"))?;
        let (name, met) =
            (format!("{name} on one thread, against two"), times[0] >= LEAST_GAIN * times[1]);
        println!("{}  at least {LEAST_GAIN}: {}", row(&name, times, readable), verdict(met));
        all_met &= met;
    }
    Ok(all_met)
}
