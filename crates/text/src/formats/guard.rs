//! Keeps a panic in a reader from ending the program, and from printing.

use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;

use super::Result;
use crate::Reason;

thread_local! {
    static IS_GUARDED: Cell<bool> = const { Cell::new(false) };
}

pub(super) fn guard<T>(read: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_quietly(read)
        .unwrap_or_else(|payload| Err(*payload.downcast_ref().unwrap_or(&Reason::ReaderFailed)))
}

/// Runs a reader of users' files, and catches any panic in it before that is printed.
pub fn catch_quietly<T>(read: impl FnOnce() -> T) -> std::thread::Result<T> {
    static HOOK: Once = Once::new();
    // The hook would print the panic's message, which may quote the document.
    HOOK.call_once(|| {
        let hook = panic::take_hook();
        panic::set_hook(Box::new(move |info| {
            if !IS_GUARDED.get() {
                hook(info);
            }
        }));
    });
    let was_guarded = IS_GUARDED.replace(true);
    let result = panic::catch_unwind(AssertUnwindSafe(read));
    IS_GUARDED.set(was_guarded);
    result
}

/// Leaves the nearest [`guard`] with `reason`, from a callback that cannot return an error.
pub(super) fn leave(reason: Reason) -> ! {
    panic::resume_unwind(Box::new(reason))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_becomes_a_reason_and_later_ones_are_heard() {
        assert_eq!(guard::<()>(|| panic!("secret")), Err(Reason::ReaderFailed));
        assert_eq!(guard::<()>(|| leave(Reason::TooLarge)), Err(Reason::TooLarge));
        assert!(!IS_GUARDED.get());
    }
}
