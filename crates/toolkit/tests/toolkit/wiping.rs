//! No key, generator state, tag or datum is left in memory that is freed.
//!
//! All data here is random, as keys and tags are. So no test needs to know a secret to find it:
//! the allocator looks for noise, which no length, counter or address resembles.

#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::hint::black_box;

use oubliette_testkit::{Recorder, TEST, random};
use oubliette_toolkit::{
    BTree, Buffer, Choice, CircuitOram, Heap, Linear, List, Lists, Map, PathOram, Pointer, Queue,
    Random, Rows, Scheme, Secret, SecretBytes, Space, SqrtOram, Stop, Stored, TaggedOram,
};

thread_local! {
    /// How many blocks this thread has freed with noise in them, while it is watched.
    static UNWIPED: Cell<Option<usize>> = const { Cell::new(None) };
}

struct Watcher;

#[global_allocator]
static WATCHER: Watcher = Watcher;

// SAFETY: every block comes from the system's allocator, and goes back to it. The trait's own
// `realloc` always moves, so growth is watched too.
unsafe impl GlobalAlloc for Watcher {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's duties are the same. Zeros keep one block's remains out of the next.
        unsafe { System.alloc_zeroed(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        if let Some(count) = UNWIPED.get() {
            // SAFETY: the word lies within the block, which is not yet freed.
            let word = |i| unsafe { block.cast::<[u8; 8]>().add(i).read_volatile() };
            // One such word may be a structure's padding.
            let noisy = (0..layout.size() / 8).map(word).filter(is_noise).nth(1).is_some();
            UNWIPED.set(Some(count + usize::from(noisy)));
        }
        // SAFETY: the caller's duties are the same.
        unsafe { System.dealloc(block, layout) }
    }
}

/// True of 19 random words in 20, and not of small numbers, addresses or text.
fn is_noise(word: &[u8; 8]) -> bool {
    !word.contains(&0) && !word.is_ascii() && word.windows(2).all(|pair| pair[0] != pair[1])
}

fn unwiped_blocks(work: impl FnOnce(&mut Random)) -> usize {
    UNWIPED.set(Some(0));
    work(&mut random(1));
    UNWIPED.take().unwrap()
}

fn noise(len: usize, random: &mut Random) -> Buffer {
    let mut bytes = Buffer::zeroed(len).unwrap();
    random.fill(&mut bytes);
    bytes
}

fn noisy_rows<S: Space>(space: &S, len: usize, random: &mut Random) -> Rows<S> {
    Rows::copy_of(space, 32, &noise(32 * len, random)).unwrap()
}

/// Recovers a structure, and then takes it apart.
fn recover<T: Stored<Recorder>>(space: &Recorder, mut structure: T, random: &mut Random) {
    let id = structure.save().unwrap();
    drop(structure);
    T::open(space, id, Stop::Unclean, random).unwrap().destroy().unwrap();
}

#[test]
fn buffers_and_rows_are_wiped_as_they_grow_shrink_and_go() {
    let unwiped = unwiped_blocks(|random| {
        let mut buffer = noise(1000, random);
        buffer.resize(5000).unwrap();
        buffer.resize(10).unwrap();

        let mut rows = noisy_rows(&Heap, 100, random);
        rows.push(&noise(32 * 1000, random)).unwrap();
        rows.sort_by_bytes(16).unwrap();
        rows.shuffle(random).unwrap();
        rows.compact(|row| row[0].bit(0)).unwrap();
        rows.resize(1).unwrap();
    });
    assert_eq!(unwiped, 0);
}

#[test]
fn a_generator_leaves_nothing_where_it_was_moved_from() {
    let unwiped = unwiped_blocks(|random| {
        let mut generators = Vec::new();
        (0..9).for_each(|_| generators.push(Random::new(random)));
        black_box(generators).into_iter().for_each(|mut generator| _ = generator.word());
    });
    assert_eq!(unwiped, 0);
}

#[test]
fn orams_leave_no_block_leaf_or_key() {
    fn life<O: Scheme<Recorder> + Stored<Recorder>>(random: &mut Random) {
        let space = Recorder::with_working_bytes(64 << 10);
        let mut oram = O::load(noisy_rows(&space, 4100, random), random).unwrap();
        (0..10).for_each(|index| oram.write(index.into(), &noise(32, random)).unwrap());
        recover(&space, oram, random);
    }
    let lives =
        [life::<Linear<_>>, life::<CircuitOram<_>>, life::<PathOram<_>>, life::<SqrtOram<_>>];
    assert_eq!(lives.map(unwiped_blocks), [0; 4]);
}

#[test]
fn structures_leave_no_entry_tag_or_key() {
    fn tagged(random: &mut Random) {
        let space = Recorder::default();
        let mut oram = Box::new(TaggedOram::<_>::new(&space, 10, 32, random).unwrap());
        oram.put(Choice::TRUE, Pointer::new(Secret::new(0), random.word()), &noise(32, random))
            .unwrap();
        oram.grow(1000).unwrap();
        recover(&space, *black_box(oram), random);
    }
    fn tree(random: &mut Random) {
        let space = Recorder::default();
        let mut tree = BTree::build(noisy_rows(&space, 5000, random), 16, random).unwrap();
        tree.insert(&noise(16, random), &noise(16, random)).unwrap();
        tree.remove(&noise(1, random)).unwrap();
        tree.find(&noise(1, random)).unwrap();
        recover(&space, tree, random);
    }
    fn map(random: &mut Random) {
        let space = Recorder::default();
        let mut map =
            Box::new(Map::build(noisy_rows(&space, 100, random), 200, 16, random).unwrap());
        map.upsert(&noise(16, random), &noise(16, random)).unwrap();
        recover(&space, *black_box(map), random);
    }
    fn lists_and_queue(random: &mut Random) {
        let space = Recorder::default();
        let mut lists = Lists::<_>::new(&space, 100, 32, random).unwrap();
        lists.push(Choice::TRUE, &mut List::default(), &noise(32, random)).unwrap();
        recover(&space, lists, random);
        let mut queue = Queue::new(&space, 100, 32, random).unwrap();
        queue.push(Choice::TRUE, &noise(32, random)).unwrap();
        recover(&space, queue, random);
    }
    assert_eq!([tagged, tree, map, lists_and_queue].map(unwiped_blocks), [0; 4]);
}

#[test]
fn control_a_vector_that_is_dropped_or_cleared_too_late_is_found() {
    let dropped = |random: &mut Random| drop(black_box(noise(32, random).declassify(TEST)));
    let grown_and_then_cleared = |random: &mut Random| {
        let mut key = black_box(noise(32, random).to_vec());
        key.reserve(100);
        key.fill(Secret::new(0));
        black_box(&key);
    };
    assert_eq!([unwiped_blocks(dropped), unwiped_blocks(grown_and_then_cleared)], [1, 1]);
}
