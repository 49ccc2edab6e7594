//! The structures against plain models, and what they show the host.
#![allow(clippy::unwrap_used)]

mod lists;
mod map;
mod queue;
mod trace;

use oubliette_primitives::{Error, Result, Stop, Stored};
use oubliette_testkit::{Recorder, random};

/// Saves `structure`, and opens it in what a restart would find of `space`.
fn restart<T: Stored<Recorder>>(structure: &mut T, space: &mut Recorder, seed: u64) {
    let id = structure.save().unwrap();
    *space = space.snapshot();
    let stop = if seed.is_multiple_of(2) { Stop::Unclean } else { Stop::Clean };
    *structure = T::open(space, id, stop, &mut random(seed)).unwrap();
}

fn is_invalid<T>(result: Result<T>) -> bool {
    matches!(result, Err(Error::Invalid(_)))
}

fn panics<T>(work: impl FnOnce() -> T) -> bool {
    std::panic::catch_unwind(std::panic::AssertUnwindSafe(work)).is_err()
}
