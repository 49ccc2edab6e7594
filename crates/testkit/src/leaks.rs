//! Assertions for tests that run under Valgrind's memcheck, one at a time.

use oubliette_primitives::memcheck;

fn errors_in<R>(work: impl FnOnce() -> R) -> (usize, R) {
    let errors = || memcheck::errors().expect("this test must run under .ci/memcheck");
    let before = errors();
    let result = std::hint::black_box(work());
    (errors() - before, result)
}

/// Fails if a branch or an address in `work` depends on a secret.
#[track_caller]
pub fn assert_oblivious<R>(work: impl FnOnce() -> R) -> R {
    let (errors, result) = errors_in(work);
    assert_eq!(errors, 0, "a branch or an address depends on a secret");
    result
}

/// Fails unless a branch or an address in `work` depends on a secret: for faulty controls.
#[track_caller]
pub fn assert_leaks<R>(work: impl FnOnce() -> R) {
    assert_ne!(errors_in(work).0, 0, "memcheck missed a planted leak");
}

/// The bytes, out of their secret type but still marked: what a faulty control leaks.
pub fn smuggle(bytes: &[oubliette_primitives::Byte]) -> Vec<u8> {
    let mut plain = vec![0; bytes.len()];
    oubliette_primitives::as_secret_mut(&mut plain).copy_from_slice(bytes);
    plain
}
