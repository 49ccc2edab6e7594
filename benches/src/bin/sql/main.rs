//! Times SQL scripts under the `oubliette` and `sqlite3` commands, and fails if their answers differ
//! or a ratio misses its target. Arguments pick jobs by parts of their names.

mod databases;
mod jobs;

use std::collections::HashSet;
use std::process::ExitCode;
use std::rc::Rc;
use std::time::Duration;

use oubliette_benches::{Filters, Result, Workload, alternate, check, conclude, readable};

use databases::{Databases, Side};
use jobs::{JOBS, Job};

const ROUNDS: usize = 3;

fn main() -> ExitCode {
    conclude(compare)
}

fn compare() -> Result<bool> {
    let filters = Filters::among(&JOBS.iter().map(|job| job.name).collect::<Vec<_>>())?;
    let databases = Rc::new(Databases::create()?);
    let (mut imported, mut met) = (HashSet::new(), true);
    println!("{:<24} {:>10} {:>10} {:>6}  target", "", "oubliette", "sqlite3", "ratio");
    for job in JOBS.iter().filter(|job| filters.select(job.name)) {
        for table in job.tables.iter().filter(|table| imported.insert(table.name)) {
            let times = databases.import(table)?.map(|time| time.as_secs_f64());
            println!("{}", row(&format!("import {}", table.name), times, readable));
            print_sizes("size after import", &databases)?;
        }
        met &= time(job, &databases)?;
    }
    print_sizes("size at the end", &databases)?;
    Ok(met)
}

fn time(job: &'static Job, databases: &Rc<Databases>) -> Result<bool> {
    let script: Rc<str> = (job.script)().into();
    let expected: Rc<str> = databases.execute(Side::Sqlite, &script)?.0.into();
    check(!expected.is_empty(), "a script that must print rows")?;
    let [mut ours, mut theirs] = [Side::Oubliette, Side::Sqlite].map(|side| {
        let (databases, script, expected) = (databases.clone(), script.clone(), expected.clone());
        Workload::new(move |count| {
            let mut total = Duration::ZERO;
            for _ in 0..count {
                let (answers, time) = databases.execute(side, &script)?;
                check(answers.lines().eq(expected.lines()), &format!("{} in {side:?}", job.name))?;
                total += time;
            }
            Ok(total)
        })
    });
    let times = alternate(&mut [(&mut ours, 1), (&mut theirs, 1)], ROUNDS)?;
    let ratio = times[0] / times[1];
    let verdict =
        |most| format!("at most {most}: {}", if ratio <= most { "met" } else { "MISSED" });
    let goal = job.goal.map(|goal| format!(" (goal of {})", verdict(goal))).unwrap_or_default();
    println!("{}  {}{goal}", row(job.name, [times[0], times[1]], readable), verdict(job.target));
    Ok(ratio <= job.target)
}

fn print_sizes(name: &str, databases: &Databases) -> Result<()> {
    let mebibytes = databases.bytes()?.map(|bytes| bytes as f64 / f64::from(1 << 20));
    println!("{}", row(name, mebibytes, |size| format!("{size:.0} MiB")));
    Ok(())
}

fn row(name: &str, [ours, theirs]: [f64; 2], show: fn(f64) -> String) -> String {
    format!("{name:<24} {:>10} {:>10} {:>6.2}", show(ours), show(theirs), ours / theirs)
}
