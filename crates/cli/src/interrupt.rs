//! SIGINT, SIGTERM and SIGHUP. Dying with a store open would be an unclean stop, which costs each
//! ORAM that was used a reshuffle. So the first signal cancels the store's request and stops cleanly.
//! A second SIGINT or SIGTERM kills, which loses nothing.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::mpsc::{self, RecvTimeoutError::Timeout};
use std::sync::{Arc, LazyLock};
use std::thread;
use std::time::Duration;

use oubliette::{Store, internal};
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::flag;

use crate::failure::{Failure, Result};

const TICK: Duration = Duration::from_millis(10);
/// The ticks without a request after which a command is taken to be stuck in a read of its input.
const GRACE: u32 = 50;

struct Signals {
    /// Whether a stop has been asked for. It also is while no store is open, so that a signal kills.
    asked: Arc<AtomicBool>,
    last: Arc<AtomicUsize>,
}

static SIGNALS: LazyLock<Signals> = LazyLock::new(|| {
    let signals = Signals { asked: Arc::new(AtomicBool::new(true)), last: Arc::default() };
    for signal in [SIGINT, SIGTERM].into_iter().chain(hang_up()) {
        // A terminal that closes may send two hang-ups.
        let kills = [SIGINT, SIGTERM].contains(&signal).then(|| signals.asked.clone());
        // Without the handlers a signal just kills.
        let _ = flag::register_conditional_default(signal, kills.unwrap_or(CLOSED.clone()))
            .and_then(|_| flag::register_usize(signal, signals.last.clone(), signal as usize))
            .and_then(|_| flag::register(signal, signals.asked.clone()));
    }
    signals
});
/// Whether no store is open.
static CLOSED: LazyLock<Arc<AtomicBool>> = LazyLock::new(|| Arc::new(AtomicBool::new(true)));
/// Whether the command is a server, which stops by itself.
static SERVES: AtomicBool = AtomicBool::new(false);

/// SIGHUP, unless it is ignored, as under `nohup`. Only Linux tells that without `unsafe`.
fn hang_up() -> Option<i32> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let ignored = status.lines().find_map(|line| line.strip_prefix("SigIgn:"))?;
    (u64::from_str_radix(ignored.trim(), 16).ok()? & 1 == 0).then_some(1)
}

/// Runs `work`, which opens a store and closes it again, with the first signal put off.
pub fn deferred<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    let flags = [&SIGNALS.asked, &*CLOSED];
    flags.iter().for_each(|flag| flag.store(false, SeqCst));
    let worked = work().map_err(explain);
    flags.iter().for_each(|flag| flag.store(true, SeqCst));
    worked
}

/// Runs `work`, and passes a signal on to `store` meanwhile.
pub fn watch<T>(store: &mut Store, work: impl FnOnce(&mut Store) -> Result<T>) -> Result<T> {
    check()?;
    let (canceller, steward) = (store.canceller(), internal::steward(store));
    let (working, finished) = mpsc::channel::<()>();
    let watch = move || {
        let mut idle = 0;
        while finished.recv_timeout(TICK) == Err(Timeout) && !SERVES.load(SeqCst) {
            if check().is_ok() {
                if std::mem::take(&mut idle) > 0 {
                    canceller.withdraw();
                }
                continue;
            }
            canceller.cancel();
            idle = if internal::is_busy(&canceller) { 1 } else { idle + 1 };
            if idle == GRACE {
                let halted = steward.as_ref().map_or(Ok(()), internal::Steward::halt);
                halted.map_or_else(Failure::Store, |()| Failure::Interrupted).report();
                std::process::exit(exit_status().into());
            }
        }
        if idle > 0 && SERVES.load(SeqCst) {
            canceller.withdraw();
        }
    };
    thread::scope(|scope| {
        // Without the thread, only `check` sees a signal.
        let _ = thread::Builder::new().stack_size(1 << 20).spawn_scoped(scope, watch);
        let _working = working;
        work(store)
    })
}

/// Fails if a stop has been asked for.
pub fn check() -> Result<()> {
    let is_asked = !CLOSED.load(SeqCst) && SIGNALS.asked.load(SeqCst);
    if is_asked { Err(Failure::Interrupted) } else { Ok(()) }
}

/// Puts the signal in the place of the cancellation that it caused.
pub fn explain(failure: Failure) -> Failure {
    match failure {
        Failure::Store(error) if error.code() == "57014" && check().is_err() => {
            Failure::Interrupted
        }
        other => other,
    }
}

/// Lets a shell go on after Ctrl-C, and fails after any other signal.
pub fn resume(store: &Store) -> Result<()> {
    if SIGNALS.last.load(SeqCst) == SIGINT as usize {
        SIGNALS.asked.store(false, SeqCst);
        store.canceller().withdraw();
    }
    check()
}

/// The flag on which a server stops, and then exits as if it were done.
pub fn stop_signal() -> Arc<AtomicBool> {
    SERVES.store(true, SeqCst);
    SIGNALS.asked.clone()
}

/// As a shell gives it for a process that the last signal has killed.
pub fn exit_status() -> u8 {
    128 + SIGNALS.last.load(SeqCst) as u8
}
