//! No branch or address in the primitives depends on a secret.

use std::hint::black_box;

use oubliette_primitives::{Buffer, Secret, SecretBytes};
use oubliette_testkit::leaks::{assert_leaks, assert_oblivious, smuggle};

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
