//! Prints each of the toolkit's ratios beside its target, and fails if one falls short.
//! Arguments pick rows by parts of their names.

use std::alloc::System;
use std::env;
use std::process::{ExitCode, exit};

use oubliette_benches::array::{Array, Ours, Size};
use oubliette_benches::cases::{self, Case};
use oubliette_benches::items::Rearrangement::{Compact, Shuffle, Sort};
use oubliette_benches::{
    Filters, Result, alternate, cargo, conclude, is_quick, mebibytes, readable, verdict,
};
use oubliette_primitives::Heap;
use oubliette_tree_oram::CircuitOram;
use stats_alloc::{INSTRUMENTED_SYSTEM, Region, StatsAlloc};

#[global_allocator]
static ALLOCATOR: &StatsAlloc<System> = &INSTRUMENTED_SYSTEM;

/// Set for the build that measures.
const NATIVE: &str = "OUBLIETTE_COMPARE_NATIVE";
const MEMORY: &str = "memory/2^20x64B";

#[derive(Clone, Copy)]
enum Target {
    TimesAsFast(f64),
    AtMost(f64),
}

struct Row {
    case: Case,
    target: Target,
    /// The operations in each run, and the runs of each side.
    runs: (u64, usize),
}

fn rows() -> Vec<Row> {
    let faster = |case, ratio, runs| Row { case, target: Target::TimesAsFast(ratio), runs };
    let [get, insert] = cases::map();
    let [beside_std, beside_one] = cases::shared_sort();
    vec![
        faster(cases::access::<8>(16), 3.5, (10_000, 21)),
        faster(cases::access::<8>(20), 3.5, (10_000, 21)),
        faster(cases::access::<128>(16), 2.0, (4000, 21)),
        faster(cases::access::<512>(16), 2.0, (1000, 21)),
        faster(cases::load::<8>(20), 4.0, (1, 3)),
        faster(get, 1.5, (4000, 15)),
        faster(insert, 1.5, (4000, 15)),
        faster(cases::rearrange(Sort), 2.5, (1, 7)),
        Row { case: beside_std, target: Target::AtMost(0.6), runs: (1, 11) },
        faster(beside_one, 1.6, (1, 11)),
        faster(cases::rearrange(Shuffle), 2.0, (1, 7)),
        faster(cases::rearrange(Compact), 1.0, (1, 11)),
        Row { case: cases::stored(), target: Target::AtMost(3.0), runs: (1000, 11) },
    ]
}

fn main() -> ExitCode {
    conclude(compare)
}

fn compare() -> Result<bool> {
    let rows = rows();
    let names: Vec<_> = rows.iter().map(|row| row.case.name.as_str()).chain([MEMORY]).collect();
    let filters = Filters::among(&names)?;
    if is_quick() {
        return Err("there is no quick form of this program; name fewer rows instead".into());
    }
    if env::var_os(NATIVE).is_none() {
        exit(run_native_build()?);
    }
    if cfg!(all(target_arch = "x86_64", not(target_feature = "avx2"))) {
        return Err("this build has no AVX2, and the targets are set for one that does".into());
    }

    println!("{:<18} {:>10} {:>10} {:<15} {:>6}  target", "", "oubliette", "other", "", "ratio");
    let mut met = true;
    for row in rows.into_iter().filter(|row| filters.select(&row.case.name)) {
        met &= time(row)?;
    }
    if filters.select(MEMORY) {
        met &= weigh()?;
    }
    Ok(met)
}

/// `rostl` picks its instructions when it is compiled, so the measuring is left to a second build,
/// made for this very processor. It has a folder of its own, so as not to displace the first.
fn run_native_build() -> Result<i32> {
    let program = env::current_exe()?;
    let target = program.ancestors().nth(2).ok_or("this program is not in a target folder")?;
    eprintln!("building both sides for this processor");
    let status = cargo()
        .args(
            "run --quiet --release -p oubliette-benches --features peers --bin compare".split(' '),
        )
        .arg("--target-dir")
        .arg(target.join("native"))
        .arg("--")
        .args(env::args_os().skip(1))
        .env("CARGO_ENCODED_RUSTFLAGS", "-Ctarget-cpu=native")
        .env("CARGO_PROFILE_RELEASE_CODEGEN_UNITS", "1")
        .env(NATIVE, "1")
        .status()?;
    Ok(status.code().unwrap_or(2))
}

/// Holds Oubliette against the quickest of its rivals.
fn time(Row { mut case, target, runs: (count, rounds) }: Row) -> Result<bool> {
    let mut sides = vec![(&mut case.ours, count)];
    sides.extend(case.rivals.iter_mut().map(|(_, workload)| (workload, count)));
    let times = alternate(&mut sides, rounds).map_err(|error| format!("{}: {error}", case.name))?;
    let rivals = case.rivals.iter().map(|(name, _)| name).zip(&times[1..]);
    let (rival, &best) = rivals.min_by(|a, b| a.1.total_cmp(b.1)).ok_or("a row has no rival")?;
    Ok(report(&case.name, rival, [times[0], best], readable, target))
}

/// Counts the bytes that a loaded ORAM has from the allocator, whether it has touched them or not.
fn weigh() -> Result<bool> {
    let size = Size::power(20, 64);
    let region = Region::new(ALLOCATOR);
    let _oram = Ours::<CircuitOram<Heap>>::load(size)?;
    let change = region.change();
    let held = (change.bytes_allocated - change.bytes_deallocated) as f64;
    let payload = size.capacity as f64 * size.block as f64;
    Ok(report(MEMORY, "payload", [held, payload], mebibytes, Target::AtMost(3.0)))
}

fn report(
    name: &str,
    rival: &str,
    costs: [f64; 2],
    show: fn(f64) -> String,
    target: Target,
) -> bool {
    let [ours, other] = costs;
    let (ratio, met, goal) = match target {
        Target::TimesAsFast(least) => {
            (other / ours, other / ours >= least, format!("at least {least} times as fast"))
        }
        Target::AtMost(most) => {
            (ours / other, ours / other <= most, format!("at most {most} times as much"))
        }
    };
    let ([ours, other], verdict) = (costs.map(show), verdict(met));
    println!("{name:<18} {ours:>10} {other:>10} {rival:<15} {ratio:>6.2}  {goal:<27} {verdict}");
    met
}
