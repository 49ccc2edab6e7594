//! Tells Valgrind's memcheck which bytes are secret.
//!
//! Secrets are marked as undefined memory, so memcheck reports each branch and address that depends
//! on one. Outside Valgrind a mark is a few instructions that do nothing. They are always compiled
//! in, so that the build that is checked is the build that ships.

#![allow(unsafe_code)]

const RUNNING_ON_VALGRIND: usize = 0x1001;
const COUNT_ERRORS: usize = 0x1201;
const MAKE_UNDEFINED: usize = 0x4d43_0001;
const MAKE_DEFINED: usize = 0x4d43_0002;

/// Marks `value` as secret. Call it where a secret enters trusted code.
#[inline]
pub fn classify<T: ?Sized>(value: &mut T) {
    mark(MAKE_UNDEFINED, value);
}

/// Marks `value` as public, for the given reason.
#[inline]
pub fn declassify<T: ?Sized>(value: &mut T, _reason: &'static str) {
    mark(MAKE_DEFINED, value);
}

/// How many errors memcheck has reported so far, or `None` outside Valgrind.
pub fn errors() -> Option<usize> {
    (request(RUNNING_ON_VALGRIND, 0, 0) != 0).then(|| request(COUNT_ERRORS, 0, 0))
}

#[inline(always)]
fn mark<T: ?Sized>(code: usize, value: &mut T) {
    let len = size_of_val(value);
    request(code, core::ptr::from_mut(value).expose_provenance(), len);
}

#[cfg(all(target_arch = "x86_64", target_os = "linux"))]
#[inline(always)]
fn request(code: usize, address: usize, len: usize) -> usize {
    let arguments = [code, address, len, 0, 0, 0];
    let mut answer = 0;
    // SAFETY: the rotations add up to two whole turns and the exchange is of a register with
    // itself, so only the flags change. Valgrind knows the sequence, and reads the six arguments.
    unsafe {
        core::arch::asm!("rol rdi, 3", "rol rdi, 13", "rol rdi, 61", "rol rdi, 51", "xchg rbx, rbx",
            in("rax") arguments.as_ptr(), inout("rdx") answer, options(nostack));
    }
    answer
}

#[cfg(not(all(target_arch = "x86_64", target_os = "linux")))]
#[inline(always)]
fn request(_code: usize, _address: usize, _len: usize) -> usize {
    0
}
