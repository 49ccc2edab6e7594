//! Circuits over slices of wires. Numbers have their lowest bit first, and rows lie back to back.

use std::cell::Cell;

use crate::Bit;
use crate::bit::and_each;

pub fn and_all(pairs: impl Iterator<Item = [Bit; 2]>) -> Vec<Bit> {
    let mut products = Vec::with_capacity(pairs.size_hint().0);
    and_each(pairs, |product| products.push(product));
    products
}

/// The bits if `keep` is true, and else zeros.
pub fn only_if(keep: Bit, bits: &[Bit]) -> Vec<Bit> {
    and_all(bits.iter().map(|&bit| [keep, bit]))
}

/// Whether any is set, of bits among which at most one is. It is free.
pub fn one_of(bits: &[Bit]) -> Bit {
    bits.iter().fold(Bit::FALSE, |sum, &bit| sum ^ bit)
}

pub fn any(bits: impl IntoIterator<Item = Bit>) -> Bit {
    bits.into_iter().fold(Bit::FALSE, |any, bit| any | bit)
}

pub fn constant(number: usize, width: usize) -> impl Iterator<Item = Bit> {
    (0..width).map(move |at| Bit::from((number >> at) & 1 == 1))
}

#[inline]
pub fn majority(a: Bit, b: Bit, c: Bit) -> Bit {
    ((a ^ c) & (b ^ c)) ^ c
}

/// Adds `other` and `carry` to `sum`, wrapping.
pub fn add(sum: &mut [Bit], other: impl IntoIterator<Item = Bit>, mut carry: Bit) {
    let last = sum.len() - 1;
    for (at, (bit, other)) in sum.iter_mut().zip(other).enumerate() {
        let next = if at < last { majority(*bit, other, carry) } else { carry };
        *bit ^= other ^ carry;
        carry = next;
    }
}

/// `a < b`, without signs.
pub fn less(a: &[Bit], b: &[Bit]) -> Bit {
    a.iter().zip(b).fold(Bit::FALSE, |borrow, (&a, &b)| majority(!a, b, borrow))
}

/// Turns `number` into the quotient, and gives the remainder, without signs.
pub fn divide(number: &mut [Bit], divisor: &[Bit]) -> Vec<Bit> {
    let mut remainder = vec![Bit::FALSE; number.len()];
    for bit in number.iter_mut().rev() {
        // It has taken fewer bits than it has room for, so none is lost at the top.
        remainder.rotate_right(1);
        remainder[0] = *bit;
        *bit = !less(&remainder, divisor);
        let taken = only_if(*bit, divisor);
        add(&mut remainder, taken.into_iter().map(|bit| !bit), true.into());
    }
    remainder
}

/// For each row, whether it starts with `key`.
pub fn matches(rows: &[Bit], width: usize, key: &[Bit]) -> Vec<Bit> {
    let all = vec![Bit::from(true); rows.len() / width];
    key.iter().enumerate().fold(all, |so_far, (at, &bit)| {
        let flipped = !bit;
        and_all(rows.chunks_exact(width).zip(so_far).map(|(row, same)| [same, row[at] ^ flipped]))
    })
}

/// `len` bits, of which the one at `index` is `enable` and the others are false. The index must be
/// below `len`.
pub fn one_hot(index: &[Bit], len: usize, enable: Bit) -> Vec<Bit> {
    let mut hot = vec![enable];
    for &bit in index {
        let upper = only_if(bit, &hot[..hot.len().min(len - hot.len())]);
        hot.iter_mut().zip(&upper).for_each(|(lower, &upper)| *lower ^= upper);
        hot.extend(upper);
    }
    hot
}

/// Keeps only the first set bit, and that only if `enable` is true.
pub fn first_set(bits: impl Iterator<Item = Bit>, mut enable: Bit) -> Vec<Bit> {
    let first = |bit| {
        let is_first = enable & bit;
        enable ^= is_first;
        is_first
    };
    bits.map(first).collect()
}

/// The one row that is chosen, or zeros.
pub fn pick<'a>(choices: &[Bit], rows: impl Iterator<Item = &'a [Bit]>, width: usize) -> Vec<Bit> {
    let pairs = rows.zip(choices).flat_map(|(row, &on)| row.iter().map(move |&bit| [on, bit]));
    let mut picked = vec![Bit::FALSE; width];
    add_products(pairs, &mut picked);
    picked
}

/// XORs the AND of each pair into `sum`, row after row.
pub fn add_products(pairs: impl Iterator<Item = [Bit; 2]>, sum: &mut [Bit]) {
    let mut column = 0;
    and_each(pairs, |bit| {
        sum[column] ^= bit;
        column = if column + 1 == sum.len() { 0 } else { column + 1 };
    });
}

/// Exchanges `held` with the one row that is chosen, if any is.
pub fn exchange(choices: &[Bit], rows: &mut [Bit], held: &mut [Bit]) {
    let (rows, before) = (Cell::from_mut(rows).as_slice_of_cells(), held.to_vec());
    let pairs = rows.chunks_exact(before.len().max(1)).zip(choices).flat_map(|(row, &on)| {
        row.iter().zip(&before).map(move |(bit, &held)| [on, bit.get() ^ held])
    });
    let (mut at, mut column) = (0, 0);
    and_each(pairs, |difference| {
        rows[at].set(rows[at].get() ^ difference);
        held[column] ^= difference;
        at += 1;
        column = if column + 1 == held.len() { 0 } else { column + 1 };
    });
}

/// The number that opened bits spell.
pub fn number(bits: &[bool]) -> u128 {
    bits.iter().rfold(0, |number, &bit| number << 1 | u128::from(bit))
}
