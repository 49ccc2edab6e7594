//! Times TPC-H at scale 1 beside PostgreSQL, and fails if an answer differs or a target is missed.
//! `--quick` runs it at scale 0.01.

mod sides;

use std::process::ExitCode;

use oubliette_benches::process::ask_postgres;
use oubliette_benches::{Result, check, conclude, mebibytes, median, only_quick, verdict};
use oubliette_testkit::tpch::{queries, write_tables};

use sides::{DuckDb, Oubliette, postgres};

const ROUNDS: usize = 3;
/// Against PostgreSQL's time: the most for the geometric mean, and for any query.
const MOST_MEAN: f64 = 1.0;
const MOST_EACH: f64 = 5.0;
const BUDGET: &str = "96MiB";
const MOST_RESIDENT: u64 = 250 << 20;

fn main() -> ExitCode {
    conclude(run)
}

fn run() -> Result<bool> {
    let (scale, rounds) = if only_quick()? { (0.01, 1) } else { (1.0, ROUNDS) };
    let folder = tempfile::tempdir()?;
    let files = write_tables(scale, folder.path());
    let ours = Oubliette::in_directory(folder.path(), &files)?;
    let enclave = Oubliette::in_enclave(folder.path(), &files)?;
    let (server, duckdb) = (postgres(&files), DuckDb::holding(folder.path(), &files)?);

    println!(
        "| Query | Oubliette, ms | PostgreSQL | Ratio | DuckDB | In {BUDGET} | In the enclave |"
    );
    println!("|---|---|---|---|---|---|---|");
    let (mut lines, mut peak) = (Vec::new(), 0);
    for (number, sql) in (1..).zip(queries(scale)) {
        let (expected, name) = (sorted(ask_postgres(&server, &sql)?.0), format!("query {number}"));
        let checked = |(rows, time)| check(sorted(rows) == expected, &name).map(|()| time);
        let round = |_| Ok((checked(ours.query(&sql)?)?, ask_postgres(&server, &sql)?.1));
        let (own, theirs) = (0..rounds).map(round).collect::<Result<_>>()?;
        let (within_budget, resident) = ours.query_in(BUDGET, &sql)?;
        peak = peak.max(resident);
        let times = [
            Some(median(own)),
            Some(median(theirs)),
            duckdb.as_ref().map(|it| it.time(&sql)).transpose()?,
            Some(checked(within_budget)?),
            enclave.as_ref().map(|it| checked(it.query(&sql)?)).transpose()?,
        ];
        lines.push(print(&number.to_string(), times.map(|time| time.unwrap_or(f64::NAN))));
    }
    let mean = |at: usize| lines.iter().map(|it| it[at].ln()).sum::<f64>() / lines.len() as f64;
    let means = print("Geometric mean", std::array::from_fn(|at| mean(at).exp()));
    let worst = lines.iter().map(|times| times[0] / times[1]).fold(0.0, f64::max);
    let met = [means[0] <= MOST_MEAN * means[1], worst <= MOST_EACH, peak < MOST_RESIDENT];
    println!("\nThe mean is at most {MOST_MEAN} times PostgreSQL's: {}", verdict(met[0]));
    println!("No query is over {MOST_EACH} times: {}", verdict(met[1]));
    let [peak, most] = [peak, MOST_RESIDENT].map(|bytes| mebibytes(bytes as f64));
    println!("The peak of {peak} in {BUDGET} is under {most}: {}", verdict(met[2]));
    Ok(!met.contains(&false))
}

/// At scale 1 some rows tie, and may come in any order.
fn sorted(mut rows: Vec<String>) -> Vec<String> {
    rows.sort();
    rows
}

/// Prints a line of the table, and gives back its seconds. One that was not measured is NaN.
fn print(name: &str, times: [f64; 5]) -> [f64; 5] {
    let [ours, theirs, duckdb, budget, enclave] =
        times.map(|time| if time.is_nan() { String::new() } else { format!("{:.0}", time * 1e3) });
    let ratio = times[0] / times[1];
    println!("| {name} | {ours} | {theirs} | {ratio:.2} | {duckdb} | {budget} | {enclave} |");
    times
}
