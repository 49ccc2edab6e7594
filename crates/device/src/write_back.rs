//! Keeping the disk busy while a commit is still being written, so that its sync has little left.
//!
//! This only adds syncs. Each that a caller asks for is still made, after all its writes.

use std::fs::File;
use std::io;
use std::sync::mpsc::{self, SyncSender};
use std::thread::{self, JoinHandle};

/// Another early sync is due after so many bytes.
const STEP: u64 = 4 << 20;
/// A larger commit is bulk work, which says nothing about what comes next.
const LARGEST_USUAL_COMMIT: u64 = 512 << 20;

/// Syncs early only after a large commit, and for twice as many bytes as that had. Other writes may
/// be scratch, which need never reach the disk.
#[derive(Debug, Default)]
pub struct WriteBack {
    unsynced: u64,
    /// How many more bytes are expected to be part of a commit.
    expected: u64,
    worker: Option<Worker>,
}

#[derive(Debug)]
struct Worker {
    wake: SyncSender<()>,
    thread: JoinHandle<io::Result<()>>,
}

impl WriteBack {
    /// Notes that so many `bytes` have been written to `file`.
    pub fn wrote(&mut self, file: &File, bytes: u64) {
        let before = self.unsynced;
        self.unsynced += bytes;
        self.expected = self.expected.saturating_sub(bytes);
        if self.expected > 0 && before / STEP < self.unsynced / STEP {
            // Without a worker, the caller's sync does all the work.
            self.worker = self.worker.take().or_else(|| Worker::start(file).ok());
            // This fails if it is awake already, or has stopped at an error that `finish` reports.
            self.worker.iter().for_each(|worker| _ = worker.wake.try_send(()));
        }
    }

    /// Must come before each sync. The system reports a lost write only once, and may have done so
    /// to the worker.
    pub fn finish(&mut self) -> io::Result<()> {
        let unsynced = std::mem::take(&mut self.unsynced);
        if (2 * STEP..=LARGEST_USUAL_COMMIT).contains(&unsynced) {
            // Large and small commits take turns where many clients share them.
            self.expected = self.expected.max(2 * unsynced);
        }
        let Some(Worker { wake, thread }) = self.worker.take() else { return Ok(()) };
        drop(wake);
        thread.join().unwrap_or_else(|_| Err(io::Error::other("an early sync broke down")))
    }
}

impl Worker {
    fn start(file: &File) -> io::Result<Self> {
        let (file, (wake, woken)) = (file.try_clone()?, mpsc::sync_channel(1));
        let work = move || woken.iter().try_for_each(|()| file.sync_data());
        Ok(Self { wake, thread: thread::Builder::new().spawn(work)? })
    }
}

impl Drop for WriteBack {
    fn drop(&mut self) {
        // The worker's handle shares the file's lock. No caller was told that its writes are durable.
        let _ = self.finish();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn after_a_commit_of(bytes: u64, file: &File) -> WriteBack {
        let mut write_back = WriteBack::default();
        write_back.wrote(file, bytes);
        assert!(write_back.worker.is_none());
        write_back.finish().unwrap();
        write_back
    }

    #[test]
    fn only_writes_that_follow_a_large_commit_are_synced_early() {
        let file = tempfile::tempfile().unwrap();
        for (commit, next, early) in [
            (STEP, STEP, false),
            (2 * STEP, STEP - 1, false),
            (2 * STEP, STEP, true),
            (2 * STEP, 4 * STEP, false),
            (LARGEST_USUAL_COMMIT + 1, STEP, false),
        ] {
            let mut write_back = after_a_commit_of(commit, &file);
            write_back.wrote(&file, next);
            assert_eq!(write_back.worker.is_some(), early, "{commit}, then {next}");
            write_back.finish().unwrap();
        }
    }

    #[test]
    fn early_syncs_outlast_a_smaller_commit_between_two_large_ones() {
        let file = tempfile::tempfile().unwrap();
        let mut write_back = after_a_commit_of(20 * STEP, &file);
        write_back.wrote(&file, 2 * STEP);
        write_back.finish().unwrap();
        write_back.wrote(&file, 20 * STEP);
        assert!(write_back.worker.is_some());
    }

    #[test]
    #[cfg(target_os = "linux")]
    fn a_failed_early_sync_fails_the_next_one() {
        // A pipe cannot be synced.
        let pipe = File::from(std::os::fd::OwnedFd::from(io::pipe().unwrap().1));
        let mut write_back = after_a_commit_of(2 * STEP, &pipe);
        write_back.wrote(&pipe, STEP);
        assert!(write_back.finish().is_err());
    }
}
