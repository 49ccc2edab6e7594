//! A hundred clients of every kind at once.

use std::sync::Barrier;
use std::sync::atomic::{AtomicI64, Ordering::SeqCst};

use oubliette::internal::Load;

use super::*;

const CLIENTS: i64 = 100;
const ROUNDS: i64 = 4;

/// The additions to a counter that have been sent, and those that have been acknowledged.
#[derive(Default)]
struct Counter {
    sent: AtomicI64,
    done: AtomicI64,
    /// The most that any finished read has seen.
    seen: AtomicI64,
}

impl Counter {
    fn add(&self, count: i64, write: impl FnOnce()) {
        self.sent.fetch_add(count, SeqCst);
        write();
        self.done.fetch_add(count, SeqCst);
    }

    /// Whether a read took effect at one moment between its call and its return.
    fn is_linearizable(&self, read: impl FnOnce() -> i64) -> bool {
        let least = self.done.load(SeqCst).max(self.seen.load(SeqCst));
        let value = read();
        self.seen.fetch_max(value, SeqCst);
        (least..=self.sent.load(SeqCst)).contains(&value)
    }
}

#[test]
fn control_a_stale_read_is_caught() {
    let counter = Counter::default();
    counter.add(1, || ());
    assert!(counter.is_linearizable(|| 1) && !counter.is_linearizable(|| 0));
}

fn act(store: &mut Store, client: i64, [moves, rows]: &[Counter; 2]) {
    let moved = format!(
        "BEGIN; UPDATE big SET v = v + 1 WHERE n = 0; UPDATE big SET v = v - 1 WHERE n = {client} + 1"
    );
    let long = "SELECT (SELECT SUM(v) FROM big) + COUNT(*) * 0 \
        FROM big a JOIN (SELECT n FROM big LIMIT 30) b ON a.n < b.n";
    match client % 10 {
        0 => moves.add(1, || run(store, &format!("{moved}; COMMIT"))),
        1 => run(store, &format!("{moved}; ROLLBACK")),
        2 => rows.add(1, || run(store, "INSERT INTO small VALUES (1)")),
        3 | 4 => rows.add(50, || {
            let mut load = Load::begin(store, "small", &[]).unwrap();
            (0..50).for_each(|n| load.push(&[n.into()]).unwrap());
            load.finish().unwrap();
        }),
        5 => assert_eq!(number(store, long), 0),
        6 => {
            run(store, "SET statement_timeout = 20");
            let late = store.query(&format!("SELECT COUNT(*) {ENDLESS}"), &[]);
            assert_eq!(late.unwrap_err().code(), "57014");
        }
        7 => assert!(rows.is_linearizable(|| number(store, "SELECT COUNT(*) FROM small"))),
        _ => assert!(moves.is_linearizable(|| number(store, "SELECT v FROM big WHERE n = 0"))),
    }
}

#[test]
fn a_hundred_mixed_clients_are_linearizable_and_all_finish() {
    let (host, person) = (Host::new(), Person::new());
    let mut owner = furnish(person.options().create(&host.url).unwrap());
    let (counters, ready) = (&<[Counter; 2]>::default(), &Barrier::new(CLIENTS as usize));
    let users = Vec::from_iter((0..CLIENTS).map(|_| ada(&owner)));
    thread::scope(|scope| {
        for (mut user, client) in users.into_iter().zip(0..) {
            scope.spawn(move || {
                ready.wait();
                (0..ROUNDS).for_each(|_| act(&mut user, client, counters));
            });
        }
    });
    assert_eq!(number(&mut owner, "SELECT v FROM big WHERE n = 0"), 10 * ROUNDS);
    assert_eq!(number(&mut owner, "SELECT COUNT(*) FROM small"), 1010 * ROUNDS);
    owner.verify().unwrap();
}
