//! How work is timed.

use std::time::{Duration, Instant};

use crate::Result;

/// Some operation that can be repeated and timed. It costs nothing until it is first run.
pub struct Workload(Box<dyn FnMut(u64) -> Result<Duration>>);

impl Workload {
    /// `run` repeats the operation so many times, and says how long the part that counts took.
    pub fn new(run: impl FnMut(u64) -> Result<Duration> + 'static) -> Self {
        Self(Box::new(run))
    }

    /// The same, over a state that `prepare` makes on the first run, off the clock.
    pub fn prepared<T: 'static>(
        prepare: impl Fn() -> Result<T> + 'static,
        mut run: impl FnMut(&mut T, u64) -> Result<Duration> + 'static,
    ) -> Self {
        let mut state = None;
        Self::new(move |count| match &mut state {
            Some(state) => run(state, count),
            None => run(state.insert(prepare()?), count),
        })
    }

    /// The time of `count` operations. A count of zero only prepares.
    pub fn run(&mut self, count: u64) -> Result<Duration> {
        self.0(count)
    }

    /// A multiple of `step` operations that takes at least about `least`.
    pub fn calibrate(&mut self, step: u64, least: Duration) -> Result<u64> {
        let mut count = step;
        while self.run(count)? < least {
            count *= 2;
        }
        Ok(count)
    }
}

/// What `work` gives, and how long it took on the wall clock.
pub fn timed<T>(work: impl FnOnce() -> Result<T>) -> Result<(T, Duration)> {
    let start = Instant::now();
    let value = work()?;
    Ok((value, start.elapsed()))
}

/// The median seconds per operation of each workload, over `rounds` runs of its count.
///
/// They take turns, so that a change in the machine's load falls on all alike.
pub fn alternate(sides: &mut [(&mut Workload, u64)], rounds: usize) -> Result<Vec<f64>> {
    for (workload, _) in sides.iter_mut() {
        workload.run(0)?;
    }
    let mut samples = vec![Vec::new(); sides.len()];
    for _ in 0..rounds {
        for ((workload, count), samples) in sides.iter_mut().zip(&mut samples) {
            samples.push(workload.run(*count)?.as_secs_f64() / *count as f64);
        }
    }
    Ok(samples.into_iter().map(median).collect())
}

/// The middle one of some samples.
pub fn median(mut samples: Vec<f64>) -> f64 {
    samples.sort_by(f64::total_cmp);
    samples[samples.len() / 2]
}

#[cfg(test)]
mod tests {
    use std::{cell::RefCell, rc::Rc};

    use super::*;

    #[test]
    fn sides_take_turns_and_an_outlier_is_ignored() {
        let order = Rc::new(RefCell::new(String::new()));
        let side = |name, seconds: [u64; 4]| {
            let (order, mut seconds) = (order.clone(), seconds.into_iter());
            Workload::new(move |_| {
                order.borrow_mut().push(name);
                Ok(Duration::from_secs(seconds.next().unwrap()))
            })
        };
        let (mut a, mut b) = (side('a', [0, 2, 90, 4]), side('b', [0, 5, 7, 6]));
        assert_eq!(alternate(&mut [(&mut a, 2), (&mut b, 1)], 3).unwrap(), [2.0, 6.0]);
        assert_eq!(*order.borrow(), "abababab");
    }
}
