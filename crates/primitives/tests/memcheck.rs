//! No branch or address in the primitives depends on a secret.

#![allow(clippy::unwrap_used)]

use std::hint::black_box;

use oubliette_primitives::linear::Linear;
use oubliette_primitives::waksman::Permutation;
use oubliette_primitives::{Buffer, Heap, Rows, Secret, SecretBytes, Space};
use oubliette_testkit::faulty;
use oubliette_testkit::leaks::{assert_leaks, assert_oblivious, smuggle};
use oubliette_testkit::{Recorder, oram, oram_memcheck_tests, random};

#[test]
#[ignore = "needs Valgrind"]
fn words_and_blocks_are_oblivious() {
    assert_oblivious(|| {
        let (a, b) = (Secret::classify(5_i128), Secret::classify(-3_i128));
        let chosen = (a * b).less(a.max(b) >> 3) ^ a.cast::<u16>().equals(b.cast::<u16>());
        for len in [1, 8, 31, 32, 100, 4096] {
            let mut x = Buffer::classify(&vec![1; len]).unwrap();
            let mut y = Buffer::classify(&vec![2; len]).unwrap();
            x.swap_if(chosen, &mut y);
            let order = x.less(&y) | x.equals(&y);
            x.assign_if(order, &y);
            black_box(x);
        }
    });
}

#[test]
#[ignore = "needs Valgrind"]
fn control_a_secret_branch_and_a_secret_index_are_caught() {
    let mut bytes = Buffer::zeroed(64).unwrap();
    let ones = Buffer::copy_of(&[Secret::new(1); 64]).unwrap();
    // Only the choice is secret, so this also shows that a blend carries the mark on.
    bytes.assign_if(Secret::classify(1_u8).is_nonzero(), &ones);
    let secret = smuggle(&bytes)[0];
    assert_leaks(|| (0..secret).for_each(|i| _ = black_box(i)));
    assert_leaks(|| black_box(&[0_u8; 256])[usize::from(secret)]);
}

fn rearrange<S: Space>(space: &S) {
    let random = &mut random(1);
    for (len, width, key_len) in [
        (3, 1, 1),
        (100, 5, 5),
        (1100, 16, 8),
        (296, 24, 13),
        (299, 8, 8),
        (304, 16, 12),
        (333, 43, 20),
        (70, 600, 9),
        (8195, 32, 8),
    ] {
        let mut bytes = Buffer::zeroed(len * width).unwrap();
        random.fill(&mut bytes);
        let mut rows = Rows::copy_of(space, width, &bytes).unwrap();
        rows.sort_by_bytes(key_len).unwrap();
        rows.shuffle(random).unwrap();
        Permutation::new(&(0..len).rev().collect::<Vec<_>>()).unwrap().apply(&mut rows).unwrap();
        let kept = rows.compact(|row| row[0].less(100)).unwrap();
        rows.select(kept, &mut bytes[..width]).unwrap();
        rows.assign(kept + 1, &bytes[..width]).unwrap();
        let mut number = Secret::new(0);
        let spread = rows.expand(|_| {
            number += 1;
            (number.at_most(kept), number + (len as u64 - 1) - kept)
        });
        spread.unwrap();
    }
}

#[test]
#[ignore = "needs Valgrind"]
fn rows_are_rearranged_obliviously() {
    assert_oblivious(|| rearrange(&Heap));
    assert_oblivious(|| rearrange(&Recorder::with_working_bytes(8000)));
}

#[test]
#[ignore = "needs Valgrind"]
fn control_the_order_after_a_shuffle_is_still_secret() {
    let mut rows = Rows::copy_of(&Heap, 1, &[0, 1, 2, 3, 4].map(Secret::new)).unwrap();
    rows.shuffle(&mut random(1)).unwrap();
    let first = smuggle(&rows.to_buffer().unwrap())[0];
    assert_leaks(|| black_box(&[0_u8; 256])[usize::from(first)]);
}

oram_memcheck_tests!(linear, Linear);

#[test]
#[ignore = "needs Valgrind"]
#[should_panic = "depends on a secret"]
fn control_an_oram_with_plain_addresses_is_caught() {
    oram::is_oblivious_when_stored::<faulty::Faulty<{ faulty::NEVER_MOVES_BLOCKS }>>();
}
