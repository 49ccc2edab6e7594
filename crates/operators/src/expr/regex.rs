//! Regular expressions, as automata that are secret parameters. Every character goes through every
//! class and every state.

use std::array::from_fn;

use oubliette_primitives::{Byte, Choice, Result, Secret, SecretBytes};
use oubliette_protocol::{REGEX_STATES, Type, regex_bytes};

use super::Kernel;
use super::search::code_points;
use crate::scalar::put;
use crate::{UNCHECKED, Vector};

const BITS: usize = u64::BITS as usize;

impl Kernel<'_> {
    pub(super) fn matches(self, operands: [&Vector; 3]) -> Result<Vector> {
        let sizes = [
            accepts::<{ REGEX_STATES[0] / BITS }>,
            accepts::<{ REGEX_STATES[1] / BITS }>,
            accepts::<{ REGEX_STATES[2] / BITS }>,
        ];
        let size =
            REGEX_STATES.iter().position(|&it| regex_bytes(it) == operands[2].ty().payload_width());
        let accepts = sizes[size.ok_or(UNCHECKED)?];
        self.strict(operands, Type::Boolean, None, |payloads, present, cell| {
            put(cell, present, accepts(payloads).to_word::<u8>());
            Choice::FALSE
        })
    }
}

fn accepts<const WORDS: usize>([text, alphabet, automaton]: [&[Byte]; 3]) -> Choice {
    let set = |at: usize| -> [Secret<u64>; WORDS] {
        from_fn(|word| automaton.load(8 * (at * WORDS + word)))
    };
    let (states, none) = (WORDS * BITS, [Secret::new(0_u64); WORDS]);
    let mut active: [_; WORDS] = from_fn(|word| Secret::new(u64::from(word == 0)));
    for (point, ends) in code_points(text) {
        let (last, entries) =
            (point << 8 | 0xFF, alphabet.as_chunks::<4>().0.iter().map(|it| it.load(0)));
        let class =
            entries.fold(Secret::new(0), |found, entry| last.at_least(entry).select(entry, found));
        let (mut next, mut entered) = (none, none);
        for state in 0..states {
            let follow =
                active[state / BITS].bit((state % BITS) as u32).select(set(1 + state), none);
            next = from_fn(|word| next[word] | follow[word]);
            class.cast::<u8>().equals(state as u8).assign(&mut entered, set(1 + states + state));
        }
        ends.assign(&mut active, from_fn(|word| next[word] & entered[word]));
    }
    active
        .into_iter()
        .zip(set(0))
        .fold(Choice::FALSE, |any, (active, last)| any | (active & last).is_nonzero())
}
