//! Generated queries and writes agree with PostgreSQL, whatever the storage, operators and padding.
//!
//! `OUBLIETTE_SEEDS=100..200` runs other seeds.

use std::ops::Range;

use oubliette_testkit::postgres::Postgres;

use crate::compare::{Step, Tally};
use crate::generate::session;
use crate::new_store;

const SEEDS: Range<u64> = 0..12;
const STATEMENTS: usize = 180;

fn run(server: &Postgres, seeds: Range<u64>, alter: impl Fn(Step) -> Step) -> Tally {
    let mut tally = Tally::default();
    for seed in seeds {
        server.run("DROP SCHEMA public CASCADE; CREATE SCHEMA public");
        let (_folder, mut store) = new_store();
        let steps: Vec<_> = session(seed, STATEMENTS).into_iter().map(&alter).collect();
        tally.compare(&mut store, server, &steps, &format!("seed {seed}"));
    }
    tally
}

fn verdict(tally: &Tally) -> Result<(), String> {
    let Tally { agreed, with_rows, unchecked, differences } = tally;
    let counts = format!("{agreed} agreed, {with_rows} with rows, {} unchecked", unchecked.len());
    println!("{counts}, {} differed", differences.len());
    if !differences.is_empty() {
        Err(differences.join("\n\n"))
    } else if unchecked.len() * 20 > *agreed || with_rows * 2 < *agreed {
        Err(format!("too little was checked: {counts}\n\n{}", unchecked.join("\n\n")))
    } else {
        Ok(())
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn generated_statements_agree_with_postgresql() {
    let seeds = std::env::var("OUBLIETTE_SEEDS").map_or(SEEDS, |seeds| {
        let (first, end) = seeds.split_once("..").expect("seeds are written as 100..200");
        first.parse().unwrap()..end.parse().unwrap()
    });
    let tally = run(&Postgres::start(), seeds, |step| step);
    tally.unchecked.iter().for_each(|statement| println!("{statement}\n"));
    verdict(&tally).unwrap_or_else(|fault| panic!("{fault}"));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn control_wrong_answers_and_many_refusals_are_caught() {
    let server = Postgres::start();
    let with = |from: &'static str, to: &'static str| {
        let tally = run(&server, 0..3, |step| Step { ours: step.ours.replace(from, to), ..step });
        verdict(&tally).unwrap_err()
    };
    assert!(with("MAX(", "MIN(").contains(", and row "));
    assert!(with("ROLLBACK", "COMMIT").contains("gave "));
    assert!(with("COUNT(", "BIT_XOR(").starts_with("too little was checked"));
}
