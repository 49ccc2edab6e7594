//! Ctrl-C. Dying in the middle of a script would be an unclean stop, which costs each index that was
//! used a reshuffle. So the first one asks for a stop at the next row or statement, and the second
//! kills.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, LazyLock};

use signal_hook::consts::SIGINT;
use signal_hook::flag;

use crate::failure::{Failure, Result};

/// Whether the next Ctrl-C kills. It is false only in [`deferred`], until the first one.
static FATAL: LazyLock<Arc<AtomicBool>> = LazyLock::new(|| {
    let fatal = Arc::new(AtomicBool::new(true));
    // Without the handlers Ctrl-C just kills, which loses nothing.
    let _ = flag::register_conditional_default(SIGINT, fatal.clone())
        .and_then(|_| flag::register(SIGINT, fatal.clone()));
    fatal
});

/// Runs `work`, which is to call [`check`] wherever it can stop.
pub fn deferred(work: impl FnOnce() -> Result<()>) -> Result<()> {
    FATAL.store(false, SeqCst);
    let worked = work().and_then(|()| check());
    FATAL.store(true, SeqCst);
    worked
}

/// Within [`deferred`], fails if a stop has been asked for.
pub fn check() -> Result<()> {
    if FATAL.load(SeqCst) { Err(Failure::Interrupted) } else { Ok(()) }
}
