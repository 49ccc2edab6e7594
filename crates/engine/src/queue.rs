//! The order in which sessions get the engine.

mod roster;

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use oubliette_protocol::Result;
use oubliette_protocol::message::Request;

use crate::long::Lanes;
use crate::{Seat, SessionId};

/// How long a transaction that holds the store may keep another session waiting.
#[derive(Clone, Copy, Debug)]
pub struct Patience {
    /// While it sits idle.
    pub idle: Duration,
    /// In all, busy or not.
    pub total: Duration,
}

impl Patience {
    /// What servers and directory stores have.
    pub const DEFAULT: Self =
        Self { idle: Duration::from_secs(15), total: Duration::from_secs(30) };
}

/// Something that a session can hold between its turns.
pub trait Held {
    /// The session that holds it.
    fn holder(&self) -> Option<SessionId>;

    /// Takes it from its holder.
    fn evict(&mut self);

    /// Whether a part of it is on loan.
    fn has_lent(&self) -> bool {
        false
    }
}

/// A lock that threads get in the order in which they ask for it, unless a session holds its value.
///
/// Work runs on the asking thread, since each hand-over to another costs enclave exits.
pub struct Queue<T> {
    line: Mutex<Line>,
    value: Mutex<T>,
    patience: Patience,
    seats: Mutex<Vec<Weak<Seat>>>,
    pub(crate) lanes: Lanes,
}

#[derive(Default)]
struct Line {
    /// Each with its session, or with none if it does not mind a holder.
    waiting: VecDeque<(Thread, Option<SessionId>)>,
    busy: bool,
    /// Whose turn it is, unless it is one aside.
    running: Option<Arc<Seat>>,
    /// How many turns have begun.
    turns: u64,
    held: Option<Tenure>,
    /// Whether a part is on loan, and the waiters that mind that.
    lent: bool,
    after_loan: Vec<thread::ThreadId>,
}

/// How long a session has held the value.
#[derive(Clone, Copy)]
struct Tenure {
    holder: SessionId,
    /// When its last turn ended.
    idle_since: Instant,
    /// Since when it has kept others waiting without a break.
    in_the_way_since: Option<Instant>,
    /// Whether it gets no more turns before it is evicted.
    overdue: bool,
}

impl Line {
    fn is_blocked(&self, session: Option<SessionId>) -> bool {
        session.zip(self.held).is_some_and(|(session, held)| session != held.holder)
    }

    /// The first waiter that a holder stands in the way of. It keeps the time.
    fn first_blocked(&self) -> Option<usize> {
        self.waiting.iter().position(|(_, session)| self.is_blocked(*session))
    }

    /// The waiter whose turn comes next, unless all wait for a holder that still has time.
    fn next(&self) -> Option<usize> {
        let overdue = self.held.is_some_and(|held| held.overdue);
        let evicter = self.first_blocked().filter(|_| overdue);
        let is_free = |(thread, session): &(Thread, _)| {
            !(self.is_blocked(*session) || self.lent && self.after_loan.contains(&thread.id()))
        };
        evicter.or_else(|| self.waiting.iter().position(is_free))
    }

    /// How long the holder may go on. Once that is zero, it is overdue.
    fn time_left(&mut self, patience: Patience) -> Option<Duration> {
        let held = self.held.as_mut().filter(|held| !held.overdue)?;
        let (now, running) = (Instant::now(), self.running.as_ref());
        let running = running.filter(|seat| seat.id == held.holder);
        let waited = now.saturating_duration_since(*held.in_the_way_since.get_or_insert(now));
        let idle =
            running.map_or(now.saturating_duration_since(held.idle_since), |_| Duration::ZERO);
        let left = patience.total.saturating_sub(waited).min(patience.idle.saturating_sub(idle));
        held.overdue = left.is_zero();
        running.filter(|_| held.overdue).inspect(|seat| seat.evict());
        Some(left)
    }

    /// How long a statement that holds nothing but its turn may go on, for a waiter who has `watched`
    /// some turn since some time. Once that has passed, it is told to stop.
    fn turn_left(&self, watched: &mut Option<(u64, Instant)>, total: Duration) -> Duration {
        let (running, now) = (self.running.as_ref(), Instant::now());
        watched.take_if(|(turn, _)| *turn != self.turns);
        let (_, since) = *watched.get_or_insert((self.turns, now));
        let left = total.checked_sub(now.saturating_duration_since(since));
        running.filter(|_| left.is_none()).inspect(|seat| seat.evict_statement());
        left.unwrap_or(total)
    }

    /// Wakes whoever may go now, and whoever keeps the time.
    fn wake(&mut self) {
        let blocked = self.first_blocked();
        if let Some(held) = self.held.as_mut().filter(|_| blocked.is_none()) {
            (held.in_the_way_since, held.overdue) = (None, false);
        }
        let next = self.next().filter(|_| !self.busy);
        next.into_iter().chain(blocked).for_each(|place| self.waiting[place].0.unpark());
    }
}

/// The value, which goes to the next in line when this is dropped.
struct Turn<'a, T: Held> {
    line: &'a Mutex<Line>,
    value: MutexGuard<'a, T>,
}

/// Whether a request only begins or ends its session's own transaction or transfer. It is never
/// cancelled, and waits for no other transaction.
pub fn is_housekeeping(request: &Request) -> bool {
    use Request::{Begin, Cancel, Commit, PeekCatalog, Rollback};
    matches!(request, Begin { exclusive: false } | Cancel | Commit | PeekCatalog(_) | Rollback)
}

impl<T: Held> Queue<T> {
    /// A queue whose holders are evicted once they have been in the way for too long.
    pub fn new(value: T, patience: Patience) -> Self {
        let (line, seats, lanes) = Default::default();
        Self { line, value: Mutex::new(value), patience, seats, lanes }
    }

    /// Runs `work` once all who came earlier are done, and no other session holds the value. If the
    /// seat's request is stopped before then, it never runs.
    pub fn in_turn<R>(&self, seat: &Arc<Seat>, work: impl FnOnce(&mut T) -> R) -> Result<R> {
        let mut turn = self.wait(Some(seat), true)?;
        // Again, since an eviction may have taken long.
        seat.check().map(|()| work(&mut turn.value))
    }

    /// Like [`in_turn`](Self::in_turn), and only once nothing is on loan.
    pub fn after_loan<R>(&self, seat: &Arc<Seat>, work: impl FnOnce(&mut T) -> R) -> Result<R> {
        let me = thread::current().id();
        lock(&self.line).after_loan.push(me);
        let turn = self.wait(Some(seat), true);
        lock(&self.line).after_loan.retain(|other| *other != me);
        let mut turn = turn?;
        seat.check().map(|()| work(&mut turn.value))
    }

    /// Like [`in_turn`](Self::in_turn), for work that may come between a holder's turns.
    pub fn aside<R>(&self, work: impl FnOnce(&mut T) -> R) -> R {
        work(&mut self.wait(None, true).expect("only a seat is stopped").value)
    }

    /// Like [`aside`](Self::aside), for work on whose account no statement is ever stopped.
    pub fn patiently<R>(&self, work: impl FnOnce(&mut T) -> R) -> R {
        work(&mut self.wait(None, false).expect("only a seat is stopped").value)
    }

    /// Whether some turn is under way.
    pub fn is_busy(&self) -> bool {
        lock(&self.line).busy
    }

    fn wait(&self, seat: Option<&Arc<Seat>>, is_urgent: bool) -> Result<Turn<'_, T>> {
        let (me, session) = (thread::current(), seat.map(|seat| seat.id));
        let mut line = lock(&self.line);
        line.waiting.push_back((me.clone(), session));
        line.running.iter().for_each(|running| running.hurry());
        let mut watched = None;
        loop {
            let place = line.waiting.iter().position(|(thread, _)| thread.id() == me.id());
            let place = place.expect("a waiter leaves only by itself");
            if let Some(Err(stopped)) = seat.map(|seat| seat.check()) {
                line.waiting.remove(place);
                line.wake();
                return Err(stopped);
            }
            let keeps_time = line.held.is_some() && line.first_blocked() == Some(place);
            let left = if keeps_time { line.time_left(self.patience) } else { None };
            if !line.busy && line.next() == Some(place) {
                line.waiting.remove(place);
                break;
            }
            let total = self.patience.total;
            let left = left.or_else(|| is_urgent.then(|| line.turn_left(&mut watched, total)));
            drop(line);
            left.map_or_else(thread::park, thread::park_timeout);
            line = lock(&self.line);
        }
        let evicts = line.is_blocked(session);
        (line.busy, line.running, line.turns) = (true, seat.cloned(), line.turns + 1);
        seat.inspect(|seat| seat.take_turn(!line.waiting.is_empty()));
        drop(line);
        let mut turn = Turn { line: &self.line, value: lock(&self.value) };
        if evicts {
            turn.value.evict();
        }
        Ok(turn)
    }
}

impl<T: Held> Drop for Turn<'_, T> {
    fn drop(&mut self) {
        let mut line = lock(self.line);
        let ran = line.running.take().map(|seat| seat.id);
        (line.busy, line.lent) = (false, self.value.has_lent());
        line.held = self.value.holder().map(|holder| match line.held {
            Some(held) if held.holder == holder && ran != Some(holder) => held,
            Some(held) if held.holder == holder => Tenure { idle_since: Instant::now(), ..held },
            _ => Tenure {
                holder,
                idle_since: Instant::now(),
                in_the_way_since: None,
                overdue: false,
            },
        });
        line.wake();
    }
}

pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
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

    const ENDLESS: Patience = Patience { idle: Duration::MAX, total: Duration::MAX };
    const MOMENT: Duration = Duration::from_millis(5);

    fn seat() -> Arc<Seat> {
        crate::Session::owner().seat().clone()
    }

    fn note(queue: &Queue<Log>, seat: &Arc<Seat>, number: usize) -> Result<()> {
        queue.in_turn(seat, |log| log.order.push(number))
    }

    fn held(patience: Patience) -> (Queue<Log>, Arc<Seat>) {
        let (queue, holder) = (Queue::new(Log::default(), patience), seat());
        queue.in_turn(&holder, |log| log.holder = Some(holder.id)).unwrap();
        (queue, holder)
    }

    #[test]
    fn turns_come_in_order_of_arrival_even_after_a_panic() {
        let queue = &Queue::new(Log::default(), ENDLESS);
        thread::scope(|scope| {
            let threads = queue.aside(|_| {
                let join = |number: usize| {
                    let thread = scope.spawn(move || {
                        queue.in_turn(&seat(), |log| {
                            log.order.push(number);
                            assert_ne!(number, 3, "a planted panic");
                        })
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
        let (queue, holder) = &held(ENDLESS);
        thread::scope(|scope| {
            for number in 2..5 {
                scope.spawn(move || note(queue, &seat(), number));
                await_waiters(queue, number - 1);
            }
            queue.aside(|log| log.order.push(0));
            note(queue, holder, 1).unwrap();
            queue.in_turn(holder, |log| log.holder = None).unwrap();
        });
        assert_eq!(queue.aside(|log| log.order.clone()), [0, 1, 2, 3, 4]);
    }

    #[test]
    fn an_idle_holder_is_evicted_only_for_someone_who_waits() {
        let (queue, holder) = held(Patience { idle: MOMENT, ..ENDLESS });
        thread::sleep(2 * MOMENT);
        queue.aside(|log| log.order.push(0));
        note(&queue, &holder, 1).unwrap();
        note(&queue, &seat(), 2).unwrap();
        assert_eq!(queue.aside(|log| log.order.clone()), [0, 1, EVICTED, 2]);
    }
}
