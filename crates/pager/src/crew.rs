//! The thread pool that helps with one request's work.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};
use std::thread::{self, JoinHandle};

use oubliette_primitives::tasks::Board;
use oubliette_primitives::{Error, Result, Task};

/// The most threads that a pager uses.
pub const MAX_THREADS: usize = 64;

/// How often an idle thread looks again before it gives up its core. Waking a thread is costly,
/// most of all in an enclave, so this outlasts the gaps within one access.
const SPINS: u32 = 20_000;
/// Meanwhile it offers its core this often. On a busy machine, the thread that it waits for may need it.
const SPINS_PER_OFFER: u32 = 256;

/// Fewer bytes than this are sealed or opened sooner than a helper can join in.
const WORTH_SHARING: usize = 48 << 10;

/// More than a task uses. The cipher leaves keys and plaintext there, and stacks are reused.
const TASK_STACK_BYTES: usize = 192 << 10;

/// The caller's thread, and its helpers. The default has none.
#[derive(Default)]
pub struct Crew {
    shared: Arc<Shared>,
    wanted: usize,
    /// Started when there is first work to share, which a short command never has.
    helpers: OnceLock<Vec<JoinHandle<()>>>,
}

#[derive(Default)]
struct Shared {
    board: Board,
    /// For the tasks whose poster is busy with other work, and so can wait.
    backlog: Board,
    dismissed: AtomicBool,
}

impl Crew {
    /// A crew of `threads` with the caller's, or of as many as can be had.
    pub fn new(threads: usize) -> Self {
        let wanted = threads.clamp(1, MAX_THREADS) - 1;
        Self { shared: Arc::default(), wanted, helpers: OnceLock::new() }
    }

    fn helpers(&self) -> &[JoinHandle<()>] {
        let hire = |_| {
            let shared = self.shared.clone();
            let work = move || {
                shared.help();
                zeroize::zeroize_stack::<TASK_STACK_BYTES>();
            };
            thread::Builder::new().spawn(work).ok()
        };
        self.helpers.get_or_init(|| (0..self.wanted).map_while(hire).collect())
    }

    pub fn threads(&self) -> usize {
        1 + self.wanted
    }

    /// Runs each task once. Within a task, it runs them all on that task's thread.
    pub fn spread(&self, tasks: &mut [Task]) {
        let wanted = tasks.len().saturating_sub(1);
        let wake =
            || self.helpers().iter().take(wanted).for_each(|helper| helper.thread().unpark());
        let mut spins = 0;
        self.shared.board.run(tasks, wake, || idle(&mut spins, thread::yield_now));
    }

    /// As [`spread`](Self::spread), but the caller joins in only after its `own` work.
    pub fn spread_beside(&self, tasks: &mut [Task], own: &mut dyn FnMut()) {
        let (wanted, mut own, mut spins) = (tasks.len(), Some(own), 0);
        let wake = || {
            self.helpers().iter().take(wanted).for_each(|helper| helper.thread().unpark());
            own.take().into_iter().for_each(|own| own());
        };
        self.shared.backlog.run(tasks, wake, || idle(&mut spins, thread::yield_now));
        own.into_iter().for_each(|own| own());
    }

    /// Runs `io`, if there is any, beside jobs that cover so many `bytes`.
    pub fn run(
        &self,
        io: Option<impl FnOnce() -> Result<()> + Send>,
        jobs: Vec<impl FnOnce() -> Result<()> + Send>,
        bytes: usize,
    ) -> Result<()> {
        if self.wanted == 0 || bytes < WORTH_SHARING {
            io.map_or(Ok(()), |io| io())?;
            return jobs.into_iter().try_for_each(|job| job());
        }
        let failure = OnceLock::new();
        let mut io = io.map(|io| once(io, &failure));
        let mut jobs: Vec<_> = jobs.into_iter().map(|job| once(job, &failure)).collect();
        let io = io.iter_mut().map(|io| io as Task);
        self.spread(&mut io.chain(jobs.iter_mut().map(|job| job as Task)).collect::<Vec<_>>());
        failure.get().cloned().map_or(Ok(()), Err)
    }
}

/// A task that runs `job`, and notes its failure unless another came first.
fn once(job: impl FnOnce() -> Result<()> + Send, failure: &OnceLock<Error>) -> impl FnMut() + Send {
    let mut job = Some(job);
    move || {
        if let Some(Err(error)) = job.take().map(|job| job()) {
            failure.get_or_init(|| error);
        }
    }
}

impl Shared {
    #[inline(never)]
    fn help(&self) {
        let mut spins = 0;
        while !self.dismissed.load(Relaxed) {
            if self.board.help() || self.backlog.help() {
                spins = 0;
            } else {
                idle(&mut spins, thread::park);
            }
        }
    }
}

fn idle(spins: &mut u32, rest: fn()) {
    if *spins == SPINS {
        return rest();
    }
    *spins += 1;
    if spins.is_multiple_of(SPINS_PER_OFFER) { thread::yield_now() } else { std::hint::spin_loop() }
}

impl Drop for Crew {
    fn drop(&mut self) {
        self.shared.dismissed.store(true, Relaxed);
        for helper in self.helpers.take().into_iter().flatten() {
            helper.thread().unpark();
            // A helper's panic has reached the thread that posted its task.
            let _ = helper.join();
        }
    }
}
