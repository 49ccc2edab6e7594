//! The cost of an access and of a load, against capacity.

use std::fs;
use std::time::Duration;

use oubliette_benches::array::{Contender, SCHEMES, Size};
use oubliette_benches::cases::bytes;
use oubliette_benches::{Result, Workload, alternate, is_quick, readable, workspace};

use crate::svg::{Plot, Series};

/// Each block size, with its greatest capacity as a power of two. That bounds the run time.
const BLOCKS: [(usize, u32); 2] = [(64, 20), (4096, 14)];
const RUN: Duration = Duration::from_millis(5);

/// A scheme's workload at some size, and the operations over which its cost evens out.
type Measure = fn(Contender, Size) -> Result<(Workload, u64)>;

pub fn access() -> Result<()> {
    draw("access", "One random access", |scheme, size| {
        Ok(((scheme.access)(size), (scheme.period)(size.capacity)?))
    })
}

pub fn load() -> Result<()> {
    draw("load", "Loading every block", |scheme, size| Ok(((scheme.load)(size), 1)))
}

fn draw(name: &str, title: &str, measure: Measure) -> Result<()> {
    let folder = workspace().join("docs/plots");
    for (block, top) in BLOCKS {
        let title = format!("{title}, blocks of {block} bytes");
        let mut series = SCHEMES.map(|scheme| Series { name: scheme.name, points: Vec::new() });
        println!("\n| {title} | {} |", SCHEMES.map(|scheme| scheme.name).join(" | "));
        println!("|---|{}", "---|".repeat(SCHEMES.len()));
        for log in (4..=if is_quick() { 6 } else { top }).step_by(2) {
            let times = times(Size::power(log, block), measure)?;
            let cells: Vec<_> = times.iter().copied().map(readable).collect();
            println!("| 2^{log} | {} |", cells.join(" | "));
            series.iter_mut().zip(times).for_each(|(series, time)| series.points.push((log, time)));
        }
        if !is_quick() {
            fs::create_dir_all(&folder)?;
            let path = folder.join(format!("{name}-{}.svg", bytes(block)));
            fs::write(path, Plot { title: &title, series: &series }.to_string())?;
        }
    }
    Ok(())
}

fn times(size: Size, measure: Measure) -> Result<Vec<f64>> {
    let measured = SCHEMES.into_iter().map(|scheme| measure(scheme, size));
    let mut workloads = measured.collect::<Result<Vec<_>>>()?;
    let mut sides = Vec::new();
    for (workload, step) in &mut workloads {
        let count = workload.calibrate(*step, RUN)?;
        sides.push((workload, count));
    }
    let is_large = size.capacity * size.block as u64 >= 16 << 20;
    alternate(&mut sides, if is_large { 3 } else { 7 })
}
