use std::collections::VecDeque;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread::{self, Thread};

/// A lock that threads get in the order in which they ask for it.
///
/// Work runs on the asking thread, since each hand-over to another costs enclave exits.
pub(super) struct Queue<T> {
    line: Mutex<VecDeque<Thread>>,
    value: Mutex<T>,
}

/// The front of the line, which is left when this is dropped.
struct Turn<'a>(&'a Mutex<VecDeque<Thread>>);

impl<T> Queue<T> {
    pub fn new(value: T) -> Self {
        Self { line: Mutex::default(), value: Mutex::new(value) }
    }

    /// Runs `work` once all who came earlier are done.
    pub fn in_turn<R>(&self, work: impl FnOnce(&mut T) -> R) -> R {
        let me = thread::current();
        lock(&self.line).push_back(me.clone());
        while lock(&self.line).front().is_some_and(|first| first.id() != me.id()) {
            thread::park();
        }
        let _turn = Turn(&self.line);
        work(&mut lock(&self.value))
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        let mut line = lock(self.0);
        line.pop_front();
        line.front().inspect(|next| next.unpark());
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn turns_come_in_order_of_arrival_even_after_a_panic() {
        let queue = &Queue::new(Vec::new());
        thread::scope(|scope| {
            let threads = queue.in_turn(|_| {
                let join = |number: usize| {
                    let thread = scope.spawn(move || {
                        queue.in_turn(|order| {
                            order.push(number);
                            assert_ne!(number, 3, "a planted panic");
                        });
                    });
                    while lock(&queue.line).len() < number + 2 {
                        thread::yield_now();
                    }
                    thread
                };
                (0..12).map(join).collect::<Vec<_>>()
            });
            assert_eq!(threads.into_iter().filter_map(|thread| thread.join().err()).count(), 1);
        });
        assert_eq!(queue.in_turn(|order| order.clone()), (0..12).collect::<Vec<_>>());
    }
}
