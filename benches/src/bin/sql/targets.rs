//! The reads that have a target.

use std::rc::Rc;

use oubliette_benches::{Result, generator, mebibytes, readable, verdict};

use crate::databases::{Databases, Side};
use crate::measure::{Job, judge, race, row};
use crate::tables::{self, RANKINGS, Scale, Table, VISITS};

/// The first three queries of the Big Data Benchmark, as the ObliDB paper runs them.
pub const Q1: &str = "SELECT pageurl, pagerank FROM rankings WHERE pagerank > 1000;";
pub const Q2: &str = "SELECT SUBSTR(sourceip, 1, 8) AS prefix, SUM(adrevenue) AS revenue
    FROM uservisits GROUP BY SUBSTR(sourceip, 1, 8);";
pub const Q3: &str = "SELECT sourceip, revenue, rank FROM (
      SELECT sourceip, AVG(pagerank) AS rank, SUM(adrevenue) AS revenue
      FROM rankings AS r, uservisits AS v
      WHERE r.pageurl = v.desturl AND v.visitdate BETWEEN '1980-01-01' AND '1980-04-01'
      GROUP BY v.sourceip
    ) AS totals ORDER BY revenue DESC LIMIT 1;";

const POINT_ROWS: u64 = 1_000_000;
const POINT_QUERIES: u64 = 50_000;
const BUDGET: &str = "96MiB";
const MOST_RESIDENT: u64 = 200 << 20;

/// The Big Data Benchmark's tables, at `times` the paper's sizes.
pub fn big_data(scale: Scale, times: u64) -> [Table; 2] {
    let pages = scale.of(RANKINGS * times);
    [tables::rankings(pages), tables::uservisits(scale.of(VISITS * times), pages)]
}

pub fn q1(scale: Scale) -> Result<bool> {
    beside_sqlite("Q1 with no index, against SQLite", &big_data(scale, 1)[..1], Q1, 1.0)
}

pub fn q2(scale: Scale) -> Result<bool> {
    beside_sqlite("Q2, against SQLite", &big_data(scale, 1)[1..], Q2, 0.3)
}

pub fn q3(scale: Scale) -> Result<bool> {
    beside_sqlite("Q3, against SQLite", &big_data(scale, 1), Q3, 0.2)
}

fn beside_sqlite(name: &str, tables: &[Table], script: &str, most: f64) -> Result<bool> {
    let job = Job::new(&Rc::new(Databases::holding(tables)?), script)?;
    Ok(judge(name, race(job.on(Side::Oubliette), job.on(Side::Sqlite))?, most))
}

/// Point queries beside SQLite's, and beside those on a tenth of the rows.
pub fn points(scale: Scale) -> Result<bool> {
    let job = |table: Table| {
        let rows = table.rows;
        let mut random = generator(2);
        let query = |_| {
            let key = tables::point_key(tables::below(rows, &mut random));
            format!("SELECT label FROM points WHERE id = {key};\n")
        };
        let script: String = (0..scale.of(POINT_QUERIES)).map(query).collect();
        Job::new(&Rc::new(Databases::holding(&[table])?), &script)
    };
    let rows = scale.of(POINT_ROWS);
    let columns = &["id BIGINT PRIMARY KEY", "label VARCHAR(48)"];
    let keyed = job(Table { columns, indexed: &[], ..tables::points(rows) })?;
    let by_key = race(keyed.on(Side::Oubliette), keyed.on(Side::Sqlite))?;
    let met = judge("Point queries by a primary key, against SQLite", by_key, 2.5);
    let (large, small) = (job(tables::points(rows))?, job(tables::points(rows / 10))?);
    let sizes = large.databases.bytes()?.map(|bytes| bytes as f64);
    let beside = race(large.on(Side::Oubliette), large.on(Side::Sqlite))?;
    let grown = race(large.on(Side::Oubliette), small.on(Side::Oubliette))?;
    let met = met & judge("Point queries by an index, against SQLite", beside, 2.5);
    println!("{}", row("  the size of their table and index", sizes, mebibytes));
    Ok(met & judge("Point queries, against a tenth of the rows", grown, 2.0))
}

/// A sort and a join, beside the same on a tenth of the rows.
pub fn growth(scale: Scale) -> Result<bool> {
    let load = |rows| Databases::holding(&[tables::links(scale.of(rows))]).map(Rc::new);
    let (large, small, mut met) = (load(POINT_ROWS)?, load(POINT_ROWS / 10)?, true);
    for (name, script) in [
        ("A sort", "SELECT id FROM links ORDER BY target, id;"),
        (
            "A join",
            "SELECT COUNT(*) AS pairs, SUM(a.weight * b.weight) AS total
             FROM links a JOIN links b ON a.target = b.id;",
        ),
    ] {
        let [large, small] = [&large, &small].map(|databases| Job::new(databases, script));
        let times = race(large?.on(Side::Oubliette), small?.on(Side::Oubliette))?;
        met &= judge(&format!("{name}, against a tenth of the rows"), times, 16.0);
    }
    Ok(met)
}

/// Q1 to Q3 on ten times the rows, within an enclave's budget.
pub fn memory(scale: Scale) -> Result<bool> {
    let (databases, mut all_met) = (Rc::new(Databases::holding(&big_data(scale, 10))?), true);
    for (name, script) in [("Q1", Q1), ("Q2", Q2), ("Q3", Q3)] {
        let ((printed, time), peak) = databases.execute_in(BUDGET, script)?;
        Job::new(&databases, script)?.check(&printed)?;
        let time = readable(time.as_secs_f64());
        let name = format!("{name} on ten times the rows in {BUDGET} ({time}): peak");
        let (sizes, met) = ([peak, MOST_RESIDENT].map(|bytes| bytes as f64), peak < MOST_RESIDENT);
        println!("{}  under 1: {}", row(&name, sizes, mebibytes), verdict(met));
        all_met &= met;
    }
    Ok(all_met)
}

/// The size of a table of short texts with four indexes.
pub fn texts(scale: Scale) -> Result<bool> {
    const MOST_BYTES: f64 = 45e6;
    let columns = &["id INT", "given TEXT", "family TEXT", "town TEXT", "email TEXT"];
    let table = Table::new("people", columns, scale.of(20_000), |id, _| {
        let text = |at: u64, least: u64| tables::letters((least + id % 7) as usize, 4 * id + at);
        format!("{id},{},{},{},{}@example.org", text(0, 4), text(1, 6), text(2, 6), text(3, 10))
    });
    let table = Table { indexed: &["given", "family", "town", "email"], ..table };
    let bytes = Databases::holding(&[table])?.bytes()?[0] as f64;
    let line = row("Short texts with four indexes: the store", [bytes, MOST_BYTES], mebibytes);
    println!("{line}  at most 1: {}", verdict(bytes <= MOST_BYTES));
    Ok(bytes <= MOST_BYTES)
}
