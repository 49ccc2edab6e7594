//! Times a volume of 24 KiB blocks beside the cipher floor and the disk, and fails if an answer is
//! wrong or a ratio misses its target. `--quick` runs a 64th of the size, to try the program.

mod direct;
mod export;
mod served;

use std::cell::RefCell;
use std::process::ExitCode;
use std::rc::Rc;
use std::time::Duration;

use oubliette_benches::array::Size;
use oubliette_benches::stored::cipher_floor;
use oubliette_benches::{Result, Workload, alternate, conclude, only_quick, readable, verdict};
use oubliette_primitives::Stop;

use Target::{AtLeast, AtMost};
use direct::{BLOCK_SIZE, Direct};

const ROUNDS: usize = 5;
/// The requests in each round, and in each line of a report.
const REQUESTS: u64 = 256;
/// The requests that wait together when throughput is measured.
const BATCH: u64 = 16;
const BUCKET_BYTES: usize = 2 * BLOCK_SIZE;

#[derive(Clone, Copy)]
struct Scale {
    bytes: u64,
    budget: usize,
    /// How long the clients work.
    time: Duration,
}

const FULL: Scale = Scale { bytes: 2 << 30, budget: 96 << 20, time: Duration::from_secs(10) };
const QUICK: Scale = Scale { bytes: 32 << 20, budget: 24 << 20, time: Duration::from_millis(500) };

impl Scale {
    fn blocks(self) -> u64 {
        self.bytes.div_ceil(BLOCK_SIZE as u64)
    }

    /// The levels of the tree with its root, and how many of them the budget could hold.
    fn levels(self) -> (u32, u32) {
        let levels = self.blocks().next_power_of_two().ilog2();
        (levels, (self.budget / BUCKET_BYTES + 1).ilog2().min(levels))
    }

    /// Fills the cache: each bucket that it can hold is evicted along once.
    fn warm(self, volume: &mut Direct) -> Result<()> {
        volume.serve(1 << self.levels().1.saturating_sub(2), 1, 1).map(drop)
    }
}

fn main() -> ExitCode {
    conclude(run)
}

fn run() -> Result<bool> {
    let scale = if only_quick()? { QUICK } else { FULL };
    println!(
        "{} in blocks of 24 KiB, with a budget of {}\n",
        mib(scale.bytes),
        mib(scale.budget as u64)
    );
    // First, and kept to the end: freeing a file can slow the disk for a while.
    let probe = tempfile::tempfile()?;
    let bandwidth = served::disk_bandwidth(&probe, scale.bytes / 2)?;

    println!("{:<40} {:>10} {:>10} {:>6}  target", "", "measured", "beside", "ratio");
    let rate = |rate: f64| format!("{rate:.0}/s");
    let (volume, load) = Direct::load(scale.blocks(), scale.budget)?;
    let mut volume = volume.reopen(scale.budget, Stop::Unclean)?;
    let [refresh, longest_step] = volume.refresh()?.map(|time| time.as_secs_f64());
    let load = load.as_secs_f64();
    let mut met = row("Fresh positions; the bulk load", [refresh, load], readable, AtMost(2.0));

    scale.warm(&mut volume)?;
    let (mut volume, [request, floor, one_thread, two_threads]) = time_requests(volume, scale)?;
    met &= row("One request; the cipher floor", [request, floor], readable, AtMost(3.0));
    met &= row("Two threads; one", [1.0 / two_threads, 1.0 / one_thread], rate, AtLeast(1.3));
    // These take seconds, and then the volume can make room for the server's.
    let breakdown = volume.breakdown(REQUESTS)?;
    let by_levels = against_levels(volume, scale)?;

    let (levels, cached) = scale.levels();
    // The least that a request must write: its two evictions, below the cached levels.
    let by_disk = bandwidth / (2 * (levels - cached) as usize * BUCKET_BYTES) as f64;
    let allowed = by_disk.min(1.0 / request);
    let clients = served::throughput(scale.blocks(), scale.budget, scale.time)?;
    met &= row("256 clients; one caller or the disk", [clients, allowed], rate, AtLeast(0.6));
    let half = Scale { bytes: scale.bytes / 2, ..scale };
    let name = format!("Export of {}; its bulk load", mib(half.bytes));
    met &= row(&name, export::beside_load(half.blocks(), half.budget)?, readable, AtMost(2.0));

    println!("\nOne caller with no commits gets {}.", rate(1.0 / request));
    println!("The disk writes {:.0} MB/s, which allows {}.", bandwidth / 1e6, rate(by_disk));
    println!("The longest wait for a report of progress was {}.", readable(longest_step));

    println!("\n{:>10} {:>13} {:>10}", "budget", "levels held", "request");
    for (scale, request) in by_levels {
        let (budget, (levels, held)) = (mib(scale.budget as u64), scale.levels());
        println!("{budget:>10} {:>13} {:>10}", format!("{held} of {levels}"), readable(request));
    }
    against_size(scale, breakdown)?;
    Ok(met)
}

/// The seconds of a lone request, of the cipher floor, and of a request in a batch on one thread and
/// on two.
fn time_requests(volume: Direct, scale: Scale) -> Result<(Direct, [f64; 4])> {
    let volume = Rc::new(RefCell::new(volume));
    let requests = |batch, threads| {
        let volume = volume.clone();
        Workload::new(move |count| volume.borrow_mut().serve(count, batch, threads))
    };
    let floor = cipher_floor(Size { capacity: scale.blocks(), block: BLOCK_SIZE }, scale.budget);
    let mut sides = [requests(1, 1), floor, requests(BATCH, 1), requests(BATCH, 2)];
    let times = alternate(&mut sides.each_mut().map(|side| (side, REQUESTS)), ROUNDS)?;
    drop(sides);
    let volume = Rc::into_inner(volume).ok_or("the volume is still in use")?;
    Ok((volume.into_inner(), [times[0], times[1], times[2], times[3]]))
}

/// The seconds of a request, under budgets that hold more and more of the tree.
fn against_levels(mut volume: Direct, scale: Scale) -> Result<Vec<(Scale, f64)>> {
    let mut lines = Vec::new();
    for budget in [scale.budget / 8, scale.budget / 2, scale.budget, scale.budget * 4] {
        let scale = Scale { budget, ..scale };
        volume = volume.reopen(budget, Stop::Clean)?;
        scale.warm(&mut volume)?;
        lines.push((scale, volume.serve(REQUESTS, 1, 1)?.as_secs_f64() / REQUESTS as f64));
    }
    Ok(lines)
}

/// Prints the parts of a request, for smaller volumes and for the `largest`.
fn against_size(scale: Scale, largest: [f64; 3]) -> Result<()> {
    println!(
        "\n{:>10} {:>13} {:>13} {:>10} {:>10}",
        "data", "permission", "position map", "block", "request"
    );
    let print = |bytes, parts: [f64; 3]| {
        let ([permission, position, block], all) =
            (parts.map(readable), readable(parts.iter().sum()));
        println!("{:>10} {permission:>13} {position:>13} {block:>10} {all:>10}", mib(bytes));
    };
    for smaller in [128, 32, 8].map(|share| Scale { bytes: scale.bytes / share, ..scale }) {
        let (mut volume, _) = Direct::load(smaller.blocks(), smaller.budget)?;
        smaller.warm(&mut volume)?;
        print(smaller.bytes, volume.breakdown(REQUESTS)?);
    }
    print(scale.bytes, largest);
    Ok(())
}

enum Target {
    AtMost(f64),
    AtLeast(f64),
}

/// Prints a line of the table, and tells whether its ratio meets the target.
fn row(name: &str, [ours, beside]: [f64; 2], show: impl Fn(f64) -> String, target: Target) -> bool {
    let ratio = ours / beside;
    let (target, met) = match target {
        AtMost(most) => (format!("at most {most}"), ratio <= most),
        AtLeast(least) => (format!("at least {least}"), ratio >= least),
    };
    let verdict = verdict(met);
    println!(
        "{name:<40} {:>10} {:>10} {ratio:>6.2}  {target}: {verdict}",
        show(ours),
        show(beside)
    );
    met
}

fn mib(bytes: u64) -> String {
    format!("{} MiB", bytes as f64 / f64::from(1 << 20))
}
