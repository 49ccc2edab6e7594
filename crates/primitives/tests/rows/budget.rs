//! Counts what each thread allocates, to show that the budget holds.

#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use oubliette_primitives::{Byte, Choice, Heap, HeapMemory, Memory, Result, Rows, Secret, Space};
use oubliette_testkit::random;

thread_local! {
    /// The bytes that are held now, and the most that ever were.
    static HELD: Cell<(isize, isize)> = const { Cell::new((0, 0)) };
}

fn count(bytes: isize) {
    let (now, most) = HELD.get();
    HELD.set((now + bytes, most.max(now + bytes)));
}

fn uncounted<R>(work: impl FnOnce() -> R) -> R {
    let before = HELD.get();
    let result = work();
    HELD.set(before);
    result
}

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

// SAFETY: each call is passed on unchanged to the system's allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        count(layout.size() as isize);
        // SAFETY: the caller keeps the same contract.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        count(-(layout.size() as isize));
        // SAFETY: the caller keeps the same contract.
        unsafe { System.dealloc(pointer, layout) }
    }
}

const BUDGET: usize = 128 << 10;

/// A space whose memories count as being outside trusted memory.
#[derive(Clone)]
struct Outside;

struct Far(HeapMemory);

impl Space for Outside {
    type Memory = Far;

    fn create(&self, len: u64, _: usize) -> Result<Far> {
        self.scratch(len)
    }

    fn scratch(&self, len: u64) -> Result<Far> {
        uncounted(|| Heap.scratch(len).map(Far))
    }

    fn free(&self, _: Far) -> Result<()> {
        Ok(())
    }

    fn working_bytes(&self) -> usize {
        BUDGET
    }
}

impl Memory for Far {
    fn len(&self) -> u64 {
        self.0.len()
    }

    fn resize(&mut self, len: u64) -> Result<()> {
        uncounted(|| self.0.resize(len))
    }

    fn read(&mut self, start: u64, into: &mut [Byte]) -> Result<()> {
        self.0.read(start, into)
    }

    fn write(&mut self, start: u64, from: &[Byte]) -> Result<()> {
        self.0.write(start, from)
    }

    fn lend<R>(
        &mut self,
        starts: &[u64],
        len: usize,
        work: impl FnOnce(&mut [&mut [Byte]]) -> R,
    ) -> Result<R> {
        self.0.lend(starts, len, work)
    }

    fn prefetch(&mut self, starts: &[u64], len: usize) -> Result<()> {
        self.0.prefetch(starts, len)
    }
}

fn most_held<R>(work: impl FnOnce() -> Result<R>) -> usize {
    HELD.set((0, 0));
    work().unwrap();
    HELD.get().1 as usize
}

#[test]
fn rearranging_stays_within_the_budget() {
    for width in [3, 16, 100, 4096] {
        for bytes in [BUDGET / 8, BUDGET / 2, BUDGET * 3 / 4, 10 * BUDGET] {
            let mut rows = Rows::scratch(&Outside, width, (bytes / width.max(8)) as u64).unwrap();
            let held = [
                most_held(|| rows.sort_by_bytes(3)),
                most_held(|| rows.shuffle(&mut random(1))),
                most_held(|| rows.compact(|row| row[0].is_zero())),
                most_held(|| rows.expand(|_| (Choice::FALSE, Secret::new(0)))),
            ];
            assert!(held.iter().all(|held| *held <= BUDGET), "{width}, {bytes}: {held:?}");
        }
    }
}

#[test]
fn control_a_copy_of_all_rows_is_caught() {
    let mut rows = Rows::scratch(&Outside, 16, BUDGET as u64 / 8).unwrap();
    assert!(most_held(|| rows.to_buffer()) > BUDGET);
}
