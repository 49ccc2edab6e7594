//! No branch or address in the applications depends on their inputs.

#![allow(clippy::unwrap_used)]

use std::hint::black_box;

use oubliette_examples::{Number, SortedArray, distances, scrypt, stable_matching};
use oubliette_testkit::leaks::{assert_leaks, assert_oblivious, smuggle};
use oubliette_testkit::random;
use oubliette_toolkit::{Buffer, CircuitOram, Heap, Linear, PathOram, Scheme, SqrtOram};

fn run_all<O: Scheme<Heap>>() -> Buffer {
    let (rng, hide) = (&mut random(1), Number::classify);
    let pairs: Vec<_> = (0..120).map(|i| [hide(i / 2), hide(i * 7 % 60)]).collect();
    black_box(SortedArray::<O>::new(&pairs, rng).unwrap().search(hide(9)).unwrap());
    black_box(distances::<O>(60, &pairs, hide(3), rng).unwrap());
    let lists: Vec<Vec<_>> =
        (0..11).map(|i| (0..11).map(|j| hide((i + 3 * j) % 11)).collect()).collect();
    black_box(stable_matching::<O>(&lists, &lists, rng).unwrap());
    scrypt::<O>(&Buffer::classify(b"password").unwrap(), b"salt", (128, 1, 2), 64, rng).unwrap()
}

#[test]
#[ignore = "needs Valgrind"]
fn every_application_is_oblivious_under_every_scheme() {
    assert_oblivious(run_all::<Linear<Heap>>);
    assert_oblivious(run_all::<PathOram<Heap>>);
    assert_oblivious(run_all::<CircuitOram<Heap>>);
    assert_oblivious(run_all::<SqrtOram<Heap>>);
}

#[test]
#[ignore = "needs Valgrind"]
fn control_a_plain_table_indexed_by_a_derived_key_is_caught() {
    let key = smuggle(&run_all::<Linear<Heap>>());
    assert_leaks(|| black_box(&[0_u8; 256])[usize::from(key[0])]);
}
