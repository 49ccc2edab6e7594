//! Two servers that differ only in their secrets.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::sync::Arc;
use std::time::{Duration, Instant};
use std::{env, thread};

use oubliette::{Options, Store};
use oubliette_stepping::{Comparison, Difference, Pager, Program, Stepped};
use tempfile::TempDir;

pub struct Pair {
    program: Arc<Program>,
    sides: [Side; 2],
    pub comparison: Comparison,
    /// For each request that was compared, how its traces differed.
    leaks: Vec<Option<String>>,
}

pub struct Side {
    /// Which of the two secrets it has: 0 or 1.
    pub secret: usize,
    pub address: String,
    /// The owner's comes first. None is closed, or the end of its thread would fall in a later trace.
    pub stores: Vec<Store>,
    measurement: String,
    process: Arc<Stepped>,
    storage: Option<Child>,
    folder: TempDir,
}

fn named(variable: &str) -> PathBuf {
    env::var_os(variable).unwrap_or_else(|| panic!("{variable} is not set; run .ci/enclave")).into()
}

/// Sends what `command` prints to `log`. The answer waits for the address that it listens on.
fn listening(command: &mut Command, log: PathBuf) -> impl FnOnce() -> String + use<> {
    command.args(["--listen", "127.0.0.1:0"]).stderr(File::create(&log).unwrap());
    move || {
        let start = Instant::now();
        loop {
            let text = fs::read_to_string(&log).unwrap();
            let rest = text.split_once("listening on ").and_then(|(_, rest)| rest.split_once('\n'));
            if let Some((address, _)) = rest {
                return address.to_owned();
            }
            assert!(start.elapsed() < Duration::from_secs(120), "it does not listen: {text}");
            thread::sleep(Duration::from_millis(10));
        }
    }
}

impl Side {
    fn start(path: &Path, program: Arc<Program>, pager: Pager, secret: usize) -> Self {
        let (folder, mut runner) =
            (tempfile::tempdir().unwrap(), Command::new(named("OUBLIETTE_RUNNER")));
        let inside = |name| folder.path().join(name);
        let (mut command, measurement, storage);
        if path.extension().is_some() {
            runner.arg("--simulate").arg(path).arg(inside("store"));
            runner.args(path.iter().any(|part| part == "avx512").then_some("--avx512"));
            let sum = Command::new("sha256sum").arg(path).output().unwrap().stdout;
            (command, measurement, storage) =
                (runner, String::from_utf8_lossy(&sum[..64]).into(), None);
        } else {
            let address =
                listening(runner.arg("storage").arg(inside("store")), inside("storage.log"));
            (command, measurement, storage) =
                (Command::new(path), "0".repeat(64), runner.spawn().ok());
            command.args(["--cores", "1", "--storage", &address()]);
        }
        let address = listening(&mut command, inside("log"));
        let process = Arc::new(Stepped::start(command, program, pager, secret));
        Self {
            secret,
            address: address(),
            stores: Vec::new(),
            measurement,
            process,
            storage,
            folder,
        }
    }

    pub fn url(&self) -> String {
        format!("oubliette://{}", self.address)
    }

    pub fn options(&self) -> Options {
        let options = Options::new().home(self.folder.path().join("home"));
        options.allow_simulated(true).enclave(self.measurement.parse().unwrap())
    }

    pub fn owner(&mut self) -> &mut Store {
        &mut self.stores[0]
    }

    /// `text`, with this side's half of each `{one|other}`.
    pub fn pick(&self, text: &str) -> String {
        let half =
            |choice: &str| choice.split_once('|').map(|(a, b)| [a, b][self.secret].to_owned());
        let piece = |(i, piece): (usize, &str)| {
            if i % 2 == 0 { piece.to_owned() } else { half(piece).unwrap() }
        };
        text.split(['{', '}']).enumerate().map(piece).collect()
    }

    /// Runs a statement of the owner's, and tells whether it succeeded.
    pub fn run(&mut self, statement: &str) -> Result<(), String> {
        let statement = self.pick(statement);
        self.owner()
            .query(statement.as_str(), &[])
            .map(drop)
            .map_err(|error| format!("{statement}: {error}"))
    }
}

impl Drop for Side {
    fn drop(&mut self) {
        if let Some(storage) = &mut self.storage {
            let _ = storage.kill().and_then(|()| storage.wait());
        }
    }
}

impl Pair {
    /// Starts the program that `variable` names, twice.
    pub fn start(variable: &str, pager: Pager) -> Self {
        let path = named(variable);
        let program = Arc::new(Program::at(&path));
        let sides = both([0, 1], |secret| Side::start(&path, program.clone(), pager, secret));
        Self { program, sides, comparison: Comparison::default(), leaks: Vec::new() }
    }

    /// Starts the server twice, each with a new store.
    pub fn of_stores(pager: Pager) -> Self {
        let mut pair = Self::start("OUBLIETTE_SERVER", pager);
        pair.prepare(|side| side.stores.push(side.options().create(side.url()).unwrap()));
        pair
    }

    /// Does `work` on both sides, and compares nothing.
    pub fn prepare(&mut self, work: impl Fn(&mut Side) + Sync) {
        both(self.sides.each_mut(), work);
    }

    /// Does `work` on both sides, and finds where the servers' traces part.
    pub fn difference(&mut self, work: impl Fn(&mut Side) + Sync) -> Option<Difference> {
        let before = self.comparison.instructions;
        let traces = both(self.sides.each_mut(), |side| side.process.clone().watch(|| work(side)));
        let difference = self.comparison.check(&self.program, traces).err();
        assert!(
            difference.is_some() || self.comparison.instructions > before,
            "nothing was stepped"
        );
        difference
    }

    /// Notes a leak if `work` leaves two traces.
    pub fn compare(&mut self, name: &str, work: impl Fn(&mut Side) + Sync) {
        let before = self.comparison.instructions;
        let leak = self.difference(work).map(|difference| format!("{name}\n{difference:?}"));
        let verdict = if leak.is_some() { "then a DIFFERENCE" } else { "alike" };
        println!("{:>11} instructions {verdict}: {name}", self.comparison.instructions - before);
        self.leaks.push(leak);
    }

    /// Compares each statement of `script`. One that starts with `!` must fail.
    pub fn compare_each(&mut self, script: &str) {
        for line in script.lines().filter(|line| !line.is_empty() && !line.starts_with("--")) {
            // The client keeps settings to itself.
            if line.starts_with("SET ") || line.starts_with("RESET ") {
                self.prepare(|side| side.run(line).unwrap());
                continue;
            }
            self.compare(line, |side| match line.strip_prefix('!') {
                Some(statement) => drop(side.run(statement).expect_err(statement)),
                None => side.run(line).unwrap(),
            });
        }
    }
}

/// Fails if a request of `scene` leaves two traces each time that it is played.
///
/// A vectorised loop first compares the addresses of its buffers, and which of them lies lower
/// depends on the timing of threads. That differs from run to run, where a leak does not.
pub fn assert_no_leak(scene: impl Fn() -> Pair) {
    const RUNS: usize = 8;
    let mut leaks = scene().leaks;
    for _ in 1..RUNS {
        if leaks.iter().any(Option::is_some) {
            leaks = leaks.into_iter().zip(scene().leaks).map(|(leak, now)| leak.and(now)).collect();
        }
    }
    let leaks = Vec::from_iter(leaks.into_iter().flatten());
    assert!(leaks.is_empty(), "{}", leaks.join("\n\n"));
}

fn both<T: Send, R: Send>(items: [T; 2], work: impl Fn(T) -> R + Sync) -> [R; 2] {
    thread::scope(|scope| {
        items.map(|item| scope.spawn(|| work(item))).map(|thread| thread.join().unwrap())
    })
}
