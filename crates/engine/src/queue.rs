//! The order in which sessions get the engine.

use std::collections::VecDeque;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use crate::SessionId;

/// How long a transaction may sit idle while it holds the store, if another session waits.
pub const IDLE_TRANSACTION: Duration = Duration::from_secs(15);

/// Something that a session can hold between its turns.
pub trait Held {
    /// The session that holds it.
    fn holder(&self) -> Option<SessionId>;

    /// Takes it from its holder.
    fn evict(&mut self);
}

/// A lock that threads get in the order in which they ask for it, unless a session holds its value.
///
/// Work runs on the asking thread, since each hand-over to another costs enclave exits.
pub struct Queue<T> {
    line: Mutex<Line>,
    value: Mutex<T>,
    patience: Duration,
}

#[derive(Default)]
struct Line {
    /// Each with its session, or with none if it does not mind a holder.
    waiting: VecDeque<(Thread, Option<SessionId>)>,
    busy: bool,
    /// The holder, and when its last turn ended.
    held: Option<(SessionId, Instant)>,
}

impl Line {
    /// The first waiter that no holder stands in the way of.
    fn first_free(&self) -> Option<usize> {
        self.waiting.iter().position(|(_, session)| {
            session.zip(self.held).is_none_or(|(session, (holder, _))| session == holder)
        })
    }
}

/// The value, which goes to the next in line when this is dropped.
struct Turn<'a, T: Held> {
    line: &'a Mutex<Line>,
    value: MutexGuard<'a, T>,
    session: Option<SessionId>,
}

impl<T: Held> Queue<T> {
    /// A queue whose holders are evicted once they are in the way and idle for `patience`.
    pub fn new(value: T, patience: Duration) -> Self {
        Self { line: Mutex::default(), value: Mutex::new(value), patience }
    }

    /// Runs `work` once all who came earlier are done, and no other session holds the value.
    pub fn in_turn<R>(&self, session: SessionId, work: impl FnOnce(&mut T) -> R) -> R {
        work(&mut self.wait(Some(session)).value)
    }

    /// Like [`in_turn`](Self::in_turn), for work that may come between a holder's turns.
    pub fn aside<R>(&self, work: impl FnOnce(&mut T) -> R) -> R {
        work(&mut self.wait(None).value)
    }

    fn wait(&self, session: Option<SessionId>) -> Turn<'_, T> {
        let me = thread::current();
        let mut line = lock(&self.line);
        line.waiting.push_back((me.clone(), session));
        let (place, evicts) = loop {
            let free = line.first_free();
            let place = free.unwrap_or(0);
            let is_next = !line.busy && line.waiting[place].0.id() == me.id();
            let left = match line.held {
                _ if !is_next => None,
                Some((_, since)) if free.is_none() => {
                    Some(self.patience.saturating_sub(since.elapsed()))
                }
                _ => break (place, false),
            };
            if left == Some(Duration::ZERO) {
                break (place, true);
            }
            drop(line);
            left.map_or_else(thread::park, thread::park_timeout);
            line = lock(&self.line);
        };
        line.waiting.remove(place);
        line.busy = true;
        drop(line);
        let mut turn = Turn { line: &self.line, value: lock(&self.value), session };
        if evicts {
            turn.value.evict();
        }
        turn
    }
}

impl<T: Held> Drop for Turn<'_, T> {
    fn drop(&mut self) {
        let mut line = lock(self.line);
        line.busy = false;
        line.held = self.value.holder().map(|holder| match line.held {
            Some((same, since)) if same == holder && self.session != Some(holder) => (same, since),
            _ => (holder, Instant::now()),
        });
        let next = line.first_free().unwrap_or(0);
        line.waiting.get(next).inspect(|(thread, _)| thread.unpark());
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[derive(Default)]
    struct Log {
        order: Vec<usize>,
        holder: Option<SessionId>,
    }

    const EVICTED: usize = 99;

    impl Held for Log {
        fn holder(&self) -> Option<SessionId> {
            self.holder
        }

        fn evict(&mut self) {
            self.holder = None;
            self.order.push(EVICTED);
        }
    }

    fn await_waiters(queue: &Queue<Log>, count: usize) {
        while lock(&queue.line).waiting.len() < count {
            thread::yield_now();
        }
    }

    #[test]
    fn turns_come_in_order_of_arrival_even_after_a_panic() {
        let queue = &Queue::new(Log::default(), IDLE_TRANSACTION);
        thread::scope(|scope| {
            let threads = queue.aside(|_| {
                let join = |number: usize| {
                    let thread = scope.spawn(move || {
                        queue.in_turn(SessionId::fresh(), |log| {
                            log.order.push(number);
                            assert_ne!(number, 3, "a planted panic");
                        });
                    });
                    await_waiters(queue, number + 1);
                    thread
                };
                (0..12).map(join).collect::<Vec<_>>()
            });
            assert_eq!(threads.into_iter().filter_map(|thread| thread.join().err()).count(), 1);
        });
        assert_eq!(queue.aside(|log| log.order.clone()), (0..12).collect::<Vec<_>>());
    }

    #[test]
    fn others_keep_their_places_while_a_holder_goes_on() {
        let (queue, holder) = (&Queue::new(Log::default(), Duration::MAX), SessionId::fresh());
        queue.in_turn(holder, |log| log.holder = Some(holder));
        thread::scope(|scope| {
            for number in 2..5 {
                scope
                    .spawn(move || queue.in_turn(SessionId::fresh(), |log| log.order.push(number)));
                await_waiters(queue, number - 1);
            }
            queue.aside(|log| log.order.push(0));
            queue.in_turn(holder, |log| log.order.push(1));
            queue.in_turn(holder, |log| log.holder = None);
        });
        assert_eq!(queue.aside(|log| log.order.clone()), [0, 1, 2, 3, 4]);
    }

    #[test]
    fn an_idle_holder_is_evicted_only_for_someone_who_waits() {
        let (queue, holder) =
            (Queue::new(Log::default(), Duration::from_millis(5)), SessionId::fresh());
        queue.in_turn(holder, |log| log.holder = Some(holder));
        thread::sleep(Duration::from_millis(10));
        queue.aside(|log| log.order.push(0));
        queue.in_turn(holder, |log| log.order.push(1));
        queue.in_turn(SessionId::fresh(), |log| log.order.push(2));
        assert_eq!(queue.aside(|log| log.order.clone()), [0, 1, EVICTED, 2]);
    }
}
