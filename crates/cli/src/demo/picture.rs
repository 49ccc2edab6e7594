use std::io::{self, Write};
use std::ops::Range;

use crate::output::counted;

/// The characters in a strip, and in the longest bar.
const WIDTH: usize = 32;
const TITLES: [&str; 2] = ["An ordinary encrypted index", "Oubliette"];

/// What one look-up found, and where the host was asked to read for it.
pub struct Reads {
    pub key: u64,
    pub rows: usize,
    pub ranges: Vec<Range<u64>>,
}

impl Reads {
    fn offsets(&self) -> impl Iterator<Item = u64> {
        self.ranges.iter().map(|range| range.start)
    }

    fn bytes(&self) -> u64 {
        self.ranges.iter().map(|range| range.end - range.start).sum()
    }
}

/// Draws where each look-up read, for two stores side by side.
pub fn places(out: &mut impl Write, [left, right]: [&[Reads]; 2]) -> io::Result<()> {
    line(out, "", TITLES)?;
    let mut last_key = None;
    for ((reads, left), right) in left.iter().zip(strips(left)).zip(strips(right)) {
        if last_key.replace(reads.key).is_some_and(|last| last != reads.key) {
            writeln!(out)?;
        }
        line(out, &format!("id = {}", reads.key), [&left, &right])?;
    }
    Ok(())
}

/// Draws how much each key's look-ups read, for two stores side by side and to one scale.
pub fn amounts(out: &mut impl Write, sides: [&[Reads]; 2]) -> io::Result<()> {
    let [left, right] = sides.map(medians);
    let most = left.iter().chain(&right).map(|reads| reads.bytes()).fold(1, u64::max);
    let bar = |reads: &Reads| "█".repeat((reads.bytes() * WIDTH as u64).div_ceil(most) as usize);
    line(out, "", TITLES)?;
    for (left, right) in left.iter().zip(&right) {
        line(out, &counted(right.rows as u64, "row"), [&bar(left), &bar(right)])?;
    }
    let [left, right] = [left, right].map(|side| {
        Vec::from_iter(side.iter().map(|reads| (reads.bytes() >> 10).to_string())).join(" and ")
    });
    writeln!(out, "\nThat is {left} KiB on the left, and {right} KiB on the right.")
}

fn line(out: &mut impl Write, label: &str, [left, right]: [&str; 2]) -> io::Result<()> {
    writeln!(out, "{label:12}{left:WIDTH$}   {right}")
}

fn strips(look_ups: &[Reads]) -> impl Iterator<Item = String> {
    let end = look_ups.iter().flat_map(Reads::offsets).max().map_or(1, |last| last + 1);
    look_ups.iter().map(move |reads| {
        let mut strip = ['·'; WIDTH];
        reads.offsets().for_each(|offset| strip[(offset * WIDTH as u64 / end) as usize] = '█');
        strip.iter().collect()
    })
}

/// For each key, the look-up that read the median amount. A mean would count the cleaning of
/// the file, which falls on whichever look-up comes when it is due.
fn medians(look_ups: &[Reads]) -> Vec<&Reads> {
    let by_key = look_ups.chunk_by(|a, b| a.key == b.key).map(|repeats| {
        let mut sorted = Vec::from_iter(repeats);
        sorted.sort_by_key(|reads| reads.bytes());
        sorted[(sorted.len() - 1) / 2]
    });
    by_key.collect()
}
