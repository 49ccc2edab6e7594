//! `LIKE` with a secret pattern, as a [chain of states](oubliette_primitives::shift_and): one for
//! each of the pattern's bytes but `%`, which lets the state before it stay.

use std::array::from_fn;

use oubliette_primitives::shift_and::{Group, LANES, accepted};
use oubliette_primitives::{Buffer, Byte, Choice, Result, Secret};
use oubliette_protocol::{ANY_CHARACTER, ANY_TEXT, Type};
use zeroize::Zeroizing;

use super::Kernel;
use super::gaps::Gaps;
use crate::Vector;
use crate::scalar::{is_present, put};

impl Kernel<'_> {
    pub(super) fn like(self, text: &Vector, pattern: &Vector) -> Result<Vector> {
        let (cells, pattern, len) = (text.cells(), pattern.cells().at(0), self.live.len());
        let (chain, mut matched) =
            (chain(&pattern[1..], text.ty().payload_width())?, [Byte::new(0); LANES]);
        Vector::build(Type::Boolean, len, |row, cell| {
            if row % LANES == 0 {
                matched =
                    accepted(&chain, from_fn(|lane| &cells.at((row + lane).min(len - 1))[1..]));
            }
            let present = is_present(cells.at(row)) & is_present(pattern);
            put(cell, present, matched[row % LANES].is_nonzero().to_word::<u8>());
        })
    }
}

/// The states of `pattern` that a text of this `width` can reach.
fn chain(pattern: &[Byte], width: usize) -> Result<Zeroizing<Vec<Group>>> {
    // What leads to each state, and 2 if it stays or else 1. Nothing leads to the first.
    let (mut bytes, mut stays) =
        (Buffer::zeroed(pattern.len() + 2)?, Buffer::zeroed(pattern.len() + 2)?);
    bytes[1..=pattern.len()].copy_from_slice(pattern);
    for at in 0..=pattern.len() {
        let is_state =
            Choice::new(at == 0) | (bytes[at].is_nonzero() & bytes[at].differs(ANY_TEXT));
        stays[at] = (bytes[at + 1].equals(ANY_TEXT).to_word::<u8>() + 1).only_if(is_state);
        bytes[at] = bytes[at].only_if(is_state);
    }
    let mut gaps = Gaps::default();
    gaps.close(&mut bytes[1..]);
    gaps.close(&mut stays);
    let states = 1 + pattern.len().min(width);
    let mut groups = Zeroizing::new(vec![Group::default(); states.div_ceil(8)]);
    for state in 0..states {
        let (group, byte) = (&mut groups[state / 8], bytes[state]);
        let bit = |is_set: Choice| {
            Secret::new(1 << (state % 8)).only_if(is_set & stays[state].is_nonzero())
        };
        let is_wild = byte.equals(ANY_CHARACTER);
        for (half, (low, high)) in (0..).zip(group.low.iter_mut().zip(&mut group.high)) {
            *low |= bit(is_wild | (byte & 0x0F).equals(half));
            *high |=
                bit(is_wild.select(Choice::new(half & 0x0C != 0x08), (byte >> 4).equals(half)));
        }
        group.stays |= bit(stays[state].equals(2));
        group.accepts |= bit(stays[state + 1].is_zero());
    }
    Ok(groups)
}
