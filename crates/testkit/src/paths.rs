//! Reading the leaves of ORAM paths out of a trace.

use crate::statistics::{look_independent, look_random};
use crate::{Access, Kind, Recorder};

/// The path at one place in an operation, over many repeats of that operation.
#[derive(Clone, PartialEq)]
pub struct Series {
    range: u64,
    leaves: Vec<u64>,
}

/// Repeats `operation`, and gives a series for each path that it touches.
pub fn record(space: &Recorder, repeats: usize, mut operation: impl FnMut()) -> Vec<Series> {
    let mut all = Vec::new();
    space.take();
    for _ in 0..repeats {
        operation();
        let paths = space.take().into_iter().filter(|access| access.kind == Kind::Lend);
        for (place, Access { starts, len, .. }) in paths.enumerate() {
            let range = 1 << starts.len();
            if place == all.len() {
                all.push(Series { range, leaves: Vec::new() });
            }
            all[place].leaves.push(starts.last().unwrap() / len % range);
        }
    }
    all
}

/// Whether every path either follows a schedule, and so is the same in a run with other secrets
/// and another seed, or is uniform and independent of the others. `expected` are of that last kind.
pub fn are_fresh(run: &[Series], other: &[Series], expected: usize) -> bool {
    let drawn: Vec<_> = run.iter().zip(other).filter(|(a, b)| a != b).map(|(a, _)| a).collect();
    let unrelated = |pair: &[&Series]| {
        let range = pair[0].range.min(pair[1].range);
        let [a, b] = [0, 1].map(|i| Vec::from_iter(pair[i].leaves.iter().map(|leaf| leaf % range)));
        look_independent(&a, &b, range)
    };
    drawn.len() == expected
        && drawn.iter().all(|series| look_random(&series.leaves, series.range))
        && drawn.windows(2).all(unrelated)
}

/// All of a trace but its addresses.
pub fn shape(trace: &[Access]) -> Vec<impl PartialEq + use<>> {
    trace.iter().map(Access::shape).collect()
}
