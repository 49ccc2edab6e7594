//! Times scripts whose answers are checked, and prints the rows of the report.

use std::rc::Rc;
use std::time::Duration;

use oubliette_benches::{Result, Workload, alternate, check, readable, verdict};

use crate::databases::{Answer, Databases, Side};

const ROUNDS: usize = 3;

/// A script that changes nothing, with what SQLite prints for it.
#[derive(Clone)]
pub struct Job {
    pub databases: Rc<Databases>,
    pub script: Rc<str>,
    expected: Rc<str>,
}

impl Job {
    pub fn new(databases: &Rc<Databases>, script: &str) -> Result<Self> {
        let expected = databases.execute(Side::Sqlite, script)?.0;
        check(!expected.is_empty(), "a script that must print rows")?;
        Ok(Self { databases: databases.clone(), script: script.into(), expected: expected.into() })
    }

    /// The same job, for Oubliette alone, after some `settings`.
    pub fn after(&self, settings: &str) -> Self {
        Self { script: format!("{settings}\n{}", self.script).into(), ..self.clone() }
    }

    /// Fails unless `printed` has the expected lines: in order, if the script asks for one.
    pub fn check(&self, printed: &str) -> Result<()> {
        let lines = |text| {
            let mut lines: Vec<_> = str::lines(text).collect();
            if !self.script.contains("ORDER BY") {
                lines.sort_unstable();
            }
            lines
        };
        let (ours, theirs) = (lines(printed), lines(&self.expected));
        let same = ours.len() == theirs.len() && ours.iter().zip(theirs).all(|(a, b)| alike(a, b));
        check(same, &format!("{:.80}", self.script))
    }

    pub fn on(&self, side: Side) -> Workload {
        self.run_by(move |databases, script| databases.execute(side, script))
    }

    pub fn run_by(&self, run: impl Fn(&Databases, &str) -> Result<Answer> + 'static) -> Workload {
        let job = self.clone();
        let once = move |_| {
            let (printed, time) = run(&job.databases, &job.script)?;
            job.check(&printed).map(|()| time)
        };
        Workload::new(move |count| (0..count).map(&once).sum::<Result<Duration>>())
    }
}

/// Whether two lines differ at most in quoting, and in the last digits of floats.
fn alike(ours: &str, theirs: &str) -> bool {
    let near = |(a, b): (&str, &str)| match (a.parse::<f64>(), b.parse::<f64>()) {
        (Ok(x), Ok(y)) if b.contains('.') => (x - y).abs() <= 1e-12 * y.abs(),
        _ => a == b.trim_matches('"'),
    };
    let (a, b) = (ours.split(','), theirs.split(','));
    ours == theirs || (a.clone().count() == b.clone().count() && a.zip(b).all(near))
}

/// The median seconds of each, as they take turns.
pub fn race(mut first: Workload, mut second: Workload) -> Result<[f64; 2]> {
    let times = alternate(&mut [(&mut first, 1), (&mut second, 1)], ROUNDS)?;
    Ok([times[0], times[1]])
}

pub fn print_heading(title: &str, [first, second]: [&str; 2]) {
    println!("\n{title:<52} {first:>10} {second:>10} {:>7}", "ratio");
}

pub fn row(name: &str, [first, second]: [f64; 2], show: fn(f64) -> String) -> String {
    format!("{name:<52} {:>10} {:>10} {:>7.2}", show(first), show(second), first / second)
}

/// Prints two times, and tells whether the first is at `most` so many times the second.
pub fn judge(name: &str, times: [f64; 2], most: f64) -> bool {
    let met = times[0] <= most * times[1];
    println!("{}  at most {most}: {}", row(name, times, readable), verdict(met));
    met
}
