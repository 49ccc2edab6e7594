//! Rows that are many enough to be shared among threads.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread;

use oubliette_primitives::{
    Buffer, Choice, Heap, Result, Rows, Secret, SecretBytes, Space, Task, as_secret,
};
use oubliette_testkit::{Recorder, TEST, random};

/// A space that runs half of the tasks on another thread, last first, and counts them all.
#[derive(Clone)]
struct Threaded<S>(S, Arc<AtomicUsize>);

impl<S: Space> Space for Threaded<S> {
    type Memory = S::Memory;

    fn create(&self, len: u64, unit: usize) -> Result<S::Memory> {
        self.0.create(len, unit)
    }

    fn scratch(&self, len: u64) -> Result<S::Memory> {
        self.0.scratch(len)
    }

    fn free(&self, memory: S::Memory) -> Result<()> {
        self.0.free(memory)
    }

    fn working_bytes(&self) -> usize {
        self.0.working_bytes()
    }

    fn spread(&self, tasks: &mut [Task]) {
        self.1.fetch_add(tasks.len(), Relaxed);
        let (ours, theirs) = tasks.split_at_mut(tasks.len() / 2);
        thread::scope(|scope| {
            scope.spawn(|| theirs.iter_mut().rev().for_each(|task| task()));
            ours.iter_mut().for_each(|task| task());
        });
    }
}

/// Checks each rearrangement of random rows against a plain model, and calls `done` after it.
fn rearrange<S: Space>(space: &S, (len, width, key): (usize, usize, usize), done: impl Fn()) {
    let mut bytes = Buffer::zeroed(len * width).unwrap();
    random(len as u64).fill(&mut bytes);
    let mut plain = bytes.declassify(TEST);
    // Some have the greatest key, as the rows that fill up a tile do.
    plain.chunks_mut(width).step_by(97).for_each(|row| row[..key].fill(255));
    let fresh = || Rows::copy_of(space, width, as_secret(&plain)).unwrap();
    let all = |rows: &mut Rows<S>| rows.to_buffer().unwrap().declassify(TEST);
    let sorted = |bytes: &[u8]| {
        let mut rows = Vec::from_iter(bytes.chunks(width));
        rows.sort_unstable();
        rows.concat()
    };
    let expected = sorted(&plain);
    let is_sorted = |bytes: Vec<u8>| {
        bytes.chunks(width).is_sorted_by_key(|row| &row[..key]) && sorted(&bytes) == expected
    };

    let mut rows = fresh();
    rows.sort_by_bytes(key).unwrap();
    assert!(is_sorted(all(&mut rows)), "a sort of {len} by {width}");
    done();

    let (front, back) = plain.split_at(len.next_power_of_two() / 2 * width);
    rows.write(0, as_secret(&[sorted(front), sorted(back)].concat())).unwrap();
    rows.merge(key).unwrap();
    assert!(is_sorted(all(&mut rows)), "a merge of {len} by {width}");
    done();

    let mut rows = fresh();
    let marked = Vec::from_iter((0..).zip(plain.chunks(width)).filter(|(_, row)| row[1] < 99));
    let kept = rows.compact(|row| row[1].less(99)).unwrap().declassify(TEST);
    let compacted = all(&mut rows);
    assert!(marked.iter().map(|(_, row)| *row).eq(compacted.chunks(width).take(kept as usize)));
    assert!(sorted(&compacted) == expected, "a compaction of {len} by {width}");
    done();

    let mut places = marked.iter().map(|(place, _)| (Choice::TRUE, Secret::new(*place)));
    rows.expand(|_| places.next().unwrap_or_default()).unwrap();
    let expanded = all(&mut rows);
    assert!(marked.iter().all(|(place, row)| expanded[*place as usize * width..].starts_with(row)));
    done();
}

#[test]
fn each_rearrangement_is_shared_and_right() {
    let space = Threaded(Heap, Arc::default());
    for shape in [
        (1 << 15, 16, 8),
        (70_001, 8, 4),
        (49_158, 16, 12),
        (20_485, 13, 5),
        (16_391, 40, 20),
        (1027, 1024, 8),
        (19, 40_000, 3),
        // More than is shared at once.
        (150_003, 64, 8),
    ] {
        rearrange(&space, shape, || assert!(space.1.swap(0, Relaxed) > 1, "{shape:?}"));
    }
}

#[test]
fn storage_sees_the_same_with_threads_as_without() {
    let [alone, shared] = [(); 2].map(|()| Recorder::with_working_bytes(1 << 20));
    let (threaded, shape) = (Threaded(shared.clone(), Arc::default()), (100_003, 16, 8));
    rearrange(&alone, shape, || ());
    rearrange(&threaded, shape, || assert!(threaded.1.swap(0, Relaxed) > 1));
    assert!(alone.take() == shared.take());
}

#[test]
fn every_short_length_of_whole_words_is_rearranged() {
    for (len, width) in (2..300).flat_map(|len| [(len, 8), (len, 16), (len, 24)]) {
        rearrange(&Heap, (len, width, 8), || ());
    }
}
