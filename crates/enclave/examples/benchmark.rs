//! Times the same work natively and in the enclave, for `enclave-runner/benchmark.sh`.
//!
//! Natively, the argument is a file to make. Each line of output is a name, a tab, and the median
//! nanoseconds for one unit of work: a median, because other programs disturb only some rounds.

use std::error::Error;
use std::hint::black_box;
use std::time::Instant;

use oubliette_device::Device;
use oubliette_pager::{Key, Pager, StoreId};
use oubliette_primitives::{
    Buffer, Memory, Oram, Random, Rows, Scheme, Secret, SecretBytes, Space,
};
use oubliette_tree_oram::CircuitOram;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const BUDGET: usize = 96 << 20;
const MIB: usize = 1 << 20;

/// Twice the budget, so that a scan reads and decrypts its pages.
const SCANNED_MIB: u64 = 192;
const ROW: usize = 64;

fn main() -> Result<()> {
    let mut random = Random::from_seed([1; 32]);
    let key = Key::generate(&mut random);
    let pager = Pager::create(device()?, StoreId([0; 32]), &key, BUDGET, &mut random)?;
    write_and_scan(&pager, &mut random)?;
    access(&pager, &mut random)?;
    sort(&pager, &mut random)
}

#[cfg(target_env = "sgx")]
fn device() -> Result<Box<dyn Device>> {
    Ok(oubliette_enclave::platform::Platform::from_args()?.device()?)
}

#[cfg(not(target_env = "sgx"))]
fn device() -> Result<Box<dyn Device>> {
    let path = std::env::args_os().nth(1).ok_or("usage: benchmark NEW-FILE")?;
    Ok(Box::new(oubliette_device::FileDevice::create(path)?))
}

fn write_and_scan(pager: &Pager, random: &mut Random) -> Result<()> {
    // Long enough to take in a whole batch of evictions.
    const ROUND_MIB: u64 = 4;
    let mut memory = pager.create_memory(SCANNED_MIB << 20, 0)?;
    let mut chunk = Buffer::zeroed(MIB)?;
    random.fill(&mut chunk);
    let mut starts = (0..SCANNED_MIB).map(|index| index << 20).cycle();
    let mut write = || {
        let mut round = starts.by_ref().take(ROUND_MIB as usize);
        Ok(round.try_for_each(|start| memory.write(start, &chunk))?)
    };
    // Until the cache is full, a write costs only a copy.
    let rounds = SCANNED_MIB / ROUND_MIB / 2;
    (0..rounds).try_for_each(|_| write())?;
    time("Write, per MiB", rounds, ROUND_MIB, write)?;
    pager.commit()?;

    let (limit, mut sum) = (random.word(), Secret::new(0_u64));
    time("Scan, per MiB", 2 * SCANNED_MIB, 1, || {
        memory.read(starts.next().unwrap_or(0), &mut chunk)?;
        for row in chunk.chunks_exact(ROW) {
            sum += row.load::<u64>(8).only_if(row.load::<u64>(0).less(limit));
        }
        black_box(sum);
        Ok(())
    })?;
    Ok(pager.free(memory)?)
}

fn access(pager: &Pager, random: &mut Random) -> Result<()> {
    const BLOCKS: u64 = 1 << 15;
    let mut oram = CircuitOram::new(pager, BLOCKS, 256, random)?;
    let mut block = Buffer::zeroed(256)?;
    time("Circuit ORAM access", 50, 100, || {
        Ok((0..100).try_for_each(|_| oram.read(random.below(BLOCKS), &mut block))?)
    })
}

fn sort(pager: &Pager, random: &mut Random) -> Result<()> {
    const ROWS: usize = 1 << 14;
    let mut bytes = Buffer::zeroed(ROWS * ROW)?;
    random.fill(&mut bytes);
    let mut rows = Rows::copy_of(pager, ROW, &bytes)?;
    time("Sort of 16,384 rows", 15, 1, || Ok(rows.sort_by_bytes(8)?))
}

fn time(name: &str, rounds: u64, units: u64, mut round: impl FnMut() -> Result<()>) -> Result<()> {
    let mut times = Vec::new();
    for _ in 0..rounds {
        let start = Instant::now();
        round()?;
        times.push(start.elapsed());
    }
    times.sort();
    println!("{name}\t{}", times[times.len() / 2].as_nanos() / u128::from(units));
    Ok(())
}
