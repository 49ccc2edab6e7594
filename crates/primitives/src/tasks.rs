//! Borrowed tasks, which threads that are already running may share.
//!
//! # Leakage
//! How many tasks there are, and which thread runs each.

#![allow(unsafe_code)]

use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicBool, AtomicPtr, AtomicUsize};

/// A piece of work that any thread may run, once.
pub type Task<'a> = &'a mut (dyn FnMut() + Send);

/// Where one thread posts tasks, and others help with them.
///
/// The poster runs every task that no helper has claimed, so a helper that is asleep delays nothing.
#[derive(Default)]
pub struct Board {
    in_use: AtomicBool,
    /// Just past the last task.
    end: AtomicPtr<()>,
    unclaimed: AtomicUsize,
    unfinished: AtomicUsize,
    panicked: AtomicBool,
}

impl Board {
    /// Runs all of `tasks`. It calls `wake` once helpers can claim them, and `wait` again and again
    /// while helpers finish theirs. If the board is in use, as it is within a task, this thread
    /// runs them all.
    ///
    /// # Panics
    /// If a task does, on any thread. `wait` must not, or the process aborts.
    pub fn run(&self, tasks: &mut [Task], wake: impl FnOnce(), mut wait: impl FnMut()) {
        if tasks.len() < 2 || self.in_use.swap(true, Acquire) {
            return tasks.iter_mut().for_each(|task| task());
        }
        let count = tasks.len();
        self.end.store(tasks.as_mut_ptr_range().end.cast(), Relaxed);
        self.unfinished.store(count, Relaxed);
        let mut panicked = false;
        {
            let _take_down = OnDrop(|| {
                let abort_on_unwind = OnDrop(|| panic!("helpers may still hold borrowed tasks"));
                self.unfinished.fetch_sub(self.unclaimed.swap(0, Relaxed), Relaxed);
                while self.unfinished.load(Acquire) != 0 {
                    wait();
                }
                core::mem::forget(abort_on_unwind);
                panicked = self.panicked.swap(false, Relaxed);
                self.in_use.store(false, Release);
            });
            self.unclaimed.store(count, Release);
            wake();
            while self.help() {}
        }
        assert!(!panicked, "a task panicked on another thread");
    }

    /// Runs the first unclaimed task, and tells whether there was one.
    pub fn help(&self) -> bool {
        let Ok(left) = self.unclaimed.fetch_update(Acquire, Relaxed, |left| left.checked_sub(1))
        else {
            return false;
        };
        let _finish = OnDrop(|| _ = self.unfinished.fetch_sub(1, Release));
        let report = OnDrop(|| self.panicked.store(true, Relaxed));
        // SAFETY: the claim came after `run` posted its tasks, and `run` neither returns nor
        // unwinds while one is unfinished, so `end` and the borrows behind it are valid. Each value
        // of `left` is claimed once, so no other thread has this task, which is `Send`.
        let task = unsafe { &mut *self.end.load(Relaxed).cast::<Task>().sub(left) };
        task();
        core::mem::forget(report);
        true
    }
}

struct OnDrop<F: FnMut()>(F);

impl<F: FnMut()> Drop for OnDrop<F> {
    fn drop(&mut self) {
        (self.0)();
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Barrier;
    use std::thread;

    use super::*;

    /// Runs two tasks that each wait for the other, so that a helper must take one.
    fn run_with_a_helper(board: &Board, on_helper: impl Fn() + Sync) {
        let (both, poster) = (Barrier::new(2), thread::current().id());
        let mut task = || {
            both.wait();
            if thread::current().id() != poster {
                on_helper();
            }
        };
        let mut twin = task;
        thread::scope(|scope| {
            let wake = || _ = scope.spawn(|| board.help());
            board.run(&mut [&mut task, &mut twin], wake, thread::yield_now);
        });
    }

    #[test]
    fn a_helper_shares_the_tasks_and_may_post_its_own() {
        let (board, runs) = (Board::default(), AtomicUsize::new(0));
        run_with_a_helper(&board, || {
            let mut count = || _ = runs.fetch_add(1, Relaxed);
            let mut twin = count;
            board.run(&mut [&mut count, &mut twin], || (), || ());
        });
        assert_eq!(runs.into_inner(), 2);
        assert!(!board.help());
    }

    #[test]
    #[should_panic = "a task panicked on another thread"]
    fn a_panic_on_a_helper_reaches_the_poster() {
        run_with_a_helper(&Board::default(), || panic!("a planted panic"));
    }
}
