//! Times windows and a median on 1,000,000 rows beside PostgreSQL, and fails if an answer differs or
//! one takes longer. `--quick` runs them on 10,000.

use std::process::ExitCode;

use oubliette::{Import, Options, Value};
use oubliette_benches::process::ask_postgres;
use oubliette_benches::{Result, check, conclude, median, only_quick, timed, verdict};
use oubliette_testkit::postgres::Postgres;

const ROUNDS: usize = 5;
const TABLE: &str = "CREATE TABLE readings (id INT, patient INT, day DATE, value INT)";

/// Each gives a checksum, so that no time goes into sending rows.
const QUERIES: [(&str, &str); 3] = [
    (
        "`ROW_NUMBER` over partitions",
        "SELECT SUM(place * value) FROM (
           SELECT value, ROW_NUMBER() OVER (PARTITION BY patient ORDER BY day, id) AS place
           FROM readings) numbered",
    ),
    (
        "Running sum",
        "SELECT SUM(total) FROM (
           SELECT SUM(value) OVER (PARTITION BY patient ORDER BY day) AS total FROM readings) summed",
    ),
    (
        "Median for each group",
        "SELECT SUM(2 * median)::bigint FROM (
           SELECT PERCENTILE_CONT(0.5) WITHIN GROUP (ORDER BY value) AS median
           FROM readings GROUP BY patient) medians",
    ),
];

fn main() -> ExitCode {
    conclude(run)
}

fn run() -> Result<bool> {
    let (rows, rounds) = if only_quick()? { (10_000, 1) } else { (1_000_000, ROUNDS) };
    let (server, folder) = (Postgres::start_with(""), tempfile::tempdir()?);
    let file = folder.path().join("readings.csv");
    server.run(&format!(
        "{TABLE}; SELECT setseed(0); INSERT INTO readings
         SELECT id, random() * {rows} / 100, DATE '2015-01-01' + (random() * 3650)::int, random() * 1000
         FROM generate_series(1, {rows}) id"
    ));
    server.run(&format!("\\copy readings TO '{}' CSV HEADER", file.display()));
    server.run("VACUUM ANALYZE");
    let options = Options::new().home(folder.path().join("home"));
    let mut store = options.create(folder.path().join("store"))?;
    store.execute(TABLE, &[])?;
    store.import(Import::new(file))?;

    println!("| Query | Oubliette, ms | PostgreSQL | Ratio |\n|---|---|---|---|");
    let mut worst = 0.0_f64;
    for (name, sql) in QUERIES {
        let round = |_| {
            let (answer, own) = timed(|| Ok(store.query(sql, &[])?))?;
            let (expected, theirs) = ask_postgres(&server, sql)?;
            check(answer.concat().iter().map(Value::to_string).eq(expected), name)?;
            Ok((own.as_secs_f64(), theirs))
        };
        let (own, theirs) = (0..rounds).map(round).collect::<Result<_>>()?;
        let (own, theirs) = (median(own) * 1e3, median(theirs) * 1e3);
        println!("| {name} | {own:.0} | {theirs:.0} | {:.2} |", own / theirs);
        worst = worst.max(own / theirs);
    }
    println!("\nNone takes longer than in PostgreSQL: {}", verdict(worst <= 1.0));
    Ok(worst <= 1.0)
}
