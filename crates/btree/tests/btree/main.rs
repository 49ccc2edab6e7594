//! The B+ tree against a plain model, and what it shows the host.
#![allow(clippy::unwrap_used)]

mod model;
mod refusals;
mod trace;

use oubliette_btree::BTree;
use oubliette_primitives::{Rows, SecretBytes, Space, as_secret};
use oubliette_testkit::{TEST, random};

fn build<S: Space>(space: &S, key_len: usize, width: usize, entries: &[Vec<u8>]) -> BTree<S> {
    let mut rows = Rows::scratch(space, width, 0).unwrap();
    rows.push(as_secret(&entries.concat())).unwrap();
    BTree::build(rows, key_len, &mut random(1)).unwrap()
}

fn plain<S: Space>(mut rows: Rows<S>) -> Vec<Vec<u8>> {
    let mut all = Vec::new();
    rows.scan(|_, row| {
        all.push(row.declassify(TEST));
        Ok(())
    })
    .unwrap();
    all
}

/// `number` in two big-endian bytes, then zeros up to `len`.
fn padded(number: u16, len: usize) -> Vec<u8> {
    number.to_be_bytes().into_iter().chain(std::iter::repeat(0)).take(len).collect()
}
