#![allow(unsafe_code)]

use alloc::boxed::Box;
use core::mem::{ManuallyDrop, MaybeUninit};
use core::ops::{Deref, DerefMut};

/// A box whose every byte is wiped when it is dropped.
///
/// A value that wipes itself still leaves a copy wherever it is moved from, as when a vector grows
/// or is taken apart. In here it stays put. So each key, generator and stash lives in one of these,
/// and bytes of any length in a [`Buffer`](crate::Buffer).
pub struct Wiped<T>(Room<T>);

/// Wipes its memory, and leaves what lies there to its owner to drop.
struct Room<T>(Box<MaybeUninit<T>>);

impl<T> Wiped<T> {
    /// Moves `value` to the heap.
    pub fn new(value: T) -> Self {
        Self(Room(Box::new(MaybeUninit::new(value))))
    }

    /// Moves the value out again, and wipes its place.
    pub fn into_inner(this: Self) -> T {
        let this = ManuallyDrop::new(this);
        // SAFETY: `this` is never dropped, so the room and its value are each moved out once.
        unsafe { core::ptr::read(&this.0).0.assume_init_read() }
    }
}

impl<T> Drop for Wiped<T> {
    fn drop(&mut self) {
        // SAFETY: the room has held a value since `new`, and nothing reads it after this.
        unsafe { self.0.0.assume_init_drop() }
    }
}

impl<T> Drop for Room<T> {
    fn drop(&mut self) {
        // SAFETY: the box has room for one `T`, and `MaybeUninit` may hold any bytes.
        unsafe { self.0.as_mut_ptr().write_bytes(0, 1) }
        zeroize::optimization_barrier(&*self.0);
    }
}

impl<T> Deref for Wiped<T> {
    type Target = T;
    #[inline(always)]
    fn deref(&self) -> &T {
        // SAFETY: the room holds a value for as long as `self` lives.
        unsafe { self.0.0.assume_init_ref() }
    }
}

impl<T> DerefMut for Wiped<T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: the room holds a value for as long as `self` lives.
        unsafe { self.0.0.assume_init_mut() }
    }
}

#[cfg(test)]
mod tests {
    use alloc::rc::Rc;

    use super::*;

    #[test]
    fn the_value_is_dropped_once_whichever_way_it_leaves() {
        let shared = Rc::new(());
        drop(Wiped::new(shared.clone()));
        assert_eq!(Rc::strong_count(&shared), 1);
        let taken = Wiped::into_inner(Wiped::new(shared.clone()));
        assert_eq!(Rc::strong_count(&taken), 2);
    }
}
