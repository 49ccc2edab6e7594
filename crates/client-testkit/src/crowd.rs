//! Many clients at once on a few blocks, and a check that their history is linearizable.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::thread;
use std::time::Duration;

use oubliette::{ErrorKind, Permission, Store};

pub const USERS: [&str; 2] = ["ann", "bob"];
pub const PASSWORD: &str = "open, sesame";
const VOLUME: &str = "shared";
const BLOCKS: u64 = 16;
const BLOCK_SIZE: usize = 1024;
/// The users may only read this one.
const READ_ONLY: u64 = 0;
/// When a write ends whose answer never came.
const NEVER: u64 = u64::MAX;

/// A read or a write. Each write has a value of its own, and blocks start with zero.
#[derive(Clone, Copy, Debug)]
pub struct Event {
    pub block: u64,
    pub write: bool,
    pub value: u64,
    pub start: u64,
    pub end: u64,
}

static CLOCK: AtomicU64 = AtomicU64::new(1);

fn now() -> u64 {
    CLOCK.fetch_add(1, SeqCst)
}

/// Creates the volume and its users.
pub fn prepare(owner: &mut Store) {
    owner.create_volume(VOLUME, BLOCKS, BLOCK_SIZE).unwrap();
    for user in USERS {
        owner.add_user(user, PASSWORD).unwrap();
        let mut volume = owner.volume(VOLUME).unwrap();
        volume.grant(user, Permission::Write, 0..=BLOCKS - 1).unwrap();
        volume.grant(user, Permission::Read, READ_ONLY..=READ_ONLY).unwrap();
    }
}

/// Lets every client work for `time`, and until each has been served. Then calls `end`, which may
/// kill the server. Gives each client's history.
pub fn run(clients: &mut [Store], time: Duration, end: impl FnOnce()) -> Vec<Vec<Event>> {
    let (ending, served, count) = (AtomicBool::new(false), AtomicU64::new(0), clients.len() as u64);
    let volumes: Vec<_> = clients.iter_mut().map(|store| store.volume(VOLUME).unwrap()).collect();
    let work = |mut volume: oubliette::Volume, client: u64| {
        let mut history = Vec::new();
        for turn in (0..).take_while(|_| !ending.load(SeqCst)) {
            let value = (client + 1) << 32 | turn;
            let mixed = value.wrapping_mul(0x9e37_79b9_7f4a_7c15);
            let (block, write, start) = ((mixed >> 40) % BLOCKS, mixed >> 63 == 0, now());
            let outcome = match write {
                true => {
                    volume.write(block, &value.to_le_bytes().repeat(BLOCK_SIZE / 8)).map(|()| value)
                }
                false => volume.read(block).map(|data| value_of(&data)),
            };
            let forbidden = write && block == READ_ONLY;
            match outcome {
                Ok(_) if forbidden => panic!("a write passed without permission"),
                Ok(value) => history.push(Event { block, write, value, start, end: now() }),
                Err(error) if forbidden && error.kind() == ErrorKind::Denied => {}
                Err(error) if !ending.load(SeqCst) => panic!("{error}"),
                Err(_) if write && !forbidden => {
                    history.push(Event { block, write, value, start, end: NEVER })
                }
                Err(_) => {}
            }
            served.fetch_add(u64::from(turn == 2), SeqCst);
        }
        history
    };
    thread::scope(|scope| {
        let threads: Vec<_> = (volumes.into_iter().zip(0..))
            .map(|(volume, client)| scope.spawn(move || work(volume, client)))
            .collect();
        thread::sleep(time);
        let waiting = |_: &u32| served.load(SeqCst) < count;
        (0..600).take_while(waiting).for_each(|_| thread::sleep(Duration::from_millis(100)));
        ending.store(true, SeqCst);
        end();
        threads.into_iter().map(|thread| thread.join().unwrap()).collect()
    })
}

/// Checks `histories`, with a last read of every block that would show a lost write.
pub fn check(histories: Vec<Vec<Event>>, store: &mut Store) {
    let turns = || histories.iter().map(Vec::len);
    let (least, mean) = (turns().min().unwrap(), turns().sum::<usize>() / histories.len());
    assert!(least > 0 && 5 * least >= mean, "a client had {least} turns, and the mean is {mean}");

    let (mut history, mut volume) = (histories.concat(), store.volume(VOLUME).unwrap());
    for block in 0..BLOCKS {
        let (start, value) = (now(), value_of(&volume.read(block).unwrap()));
        history.push(Event { block, write: false, value, start, end: now() });
    }
    for block in 0..BLOCKS {
        let events: Vec<_> = history.iter().copied().filter(|event| event.block == block).collect();
        assert!(is_linearizable(&events), "block {block}: {events:?}");
    }
}

fn value_of(block: &[u8]) -> u64 {
    let (words, _) = block.as_chunks();
    assert!(words.iter().all(|word| *word == words[0]), "a block is torn");
    u64::from_le_bytes(words[0])
}

/// The test of Gibbons and Korach, for one block. A value must be the block's from the first end
/// among its write and reads to their last start, and no other value may need that time.
pub fn is_linearizable(events: &[Event]) -> bool {
    let writes = events.iter().filter(|event| event.write);
    let first = Event { block: 0, write: true, value: 0, start: 0, end: 0 };
    let mut values: HashMap<u64, (Event, u64, u64)> = writes
        .chain([&first])
        .map(|write| (write.value, (*write, write.end, write.start)))
        .collect();
    for read in events.iter().filter(|event| !event.write) {
        match values.get_mut(&read.value) {
            Some((write, first_end, last_start)) if write.start < read.end => {
                (*first_end, *last_start) = (read.end.min(*first_end), read.start.max(*last_start));
            }
            _ => return false,
        }
    }
    let clash = |(a, a_end, a_start): &(Event, u64, u64),
                 (b, b_end, b_start): &(Event, u64, u64)| {
        a.value != b.value && a_end < b_start && b_end < a_start
    };
    values.values().all(|a| values.values().all(|b| !clash(a, b)))
}
