//! The Square-Root column of the paper's Table I, on inputs whose answers are known. What a run
//! costs does not depend on its inputs.

use oubliette_two_party::applications::{self, ScryptParameters};
use oubliette_two_party::{Error, Result, Role, SquareRoot};

use crate::Program;

/// A cell, and its seconds in the paper.
type Cell = (&'static str, f64, Program);

/// Those of up to 300 s. The keys' first bytes are from OpenSSL.
pub const RUN: [Cell; 9] = [
    ("Binary search, 1 search", 10.41, || search(1)),
    ("Binary search, 2^5 searches", 26.25, || search(1 << 5)),
    ("Breadth-first search, 2^2 vertices", 0.34, || distances(1 << 2)),
    ("Breadth-first search, 2^5 vertices", 4.08, || distances(1 << 5)),
    ("Gale-Shapley, 2^3 pairs", 0.51, || matching(1 << 3)),
    ("Gale-Shapley, 2^6 pairs", 145.13, || matching(1 << 6)),
    ("scrypt, N = 2^5", 3.43, || scrypt(1 << 5, 8, "0795cb53efaa1473")),
    ("scrypt, N = 2^10", 293.79, || scrypt(1 << 10, 8, "27b418c674c769d1")),
    ("scrypt, Litecoin", 40.29, || scrypt(1 << 10, 1, "8bb740a753619bbb")),
];

pub const COUNTED: [Cell; 4] = [
    ("Binary search, 2^10 searches", 824.81, || search(1 << 10)),
    ("Breadth-first search, 2^10 vertices", 679.63, || distances(1 << 10)),
    ("scrypt, N = 2^14", 1919.92, || scrypt(1 << 14, 8, "a8430d7e581f9ca0")),
    ("Gale-Shapley, 2^9 pairs", 119_405.0, || matching(1 << 9)),
];

pub fn expect(right: bool) -> Result<()> {
    if right { Ok(()) } else { Err(Error::Failed("a wrong answer")) }
}

/// In 2^15 blocks of 16 bytes.
fn search(searches: u64) -> Result<()> {
    let table = Vec::from_iter((0..1_u64 << 15).map(|at| [2 * at, !at]));
    let keys = Vec::from_iter((0..searches).map(|turn| turn * 61));
    let values = applications::search::<SquareRoot, _>(Some(&table), Some(&keys))?;
    let expected = keys.iter().map(|key| (key % 2 == 0).then_some(!(key / 2)));
    expect(!Role::Evaluator.is_here() || expected.eq(values))
}

/// Each vertex has an edge to each of the next eight, around a ring.
fn distances(vertices: u32) -> Result<()> {
    let edge = |at: u32| [at / 8, (at / 8 + at % 8 + 1) % vertices];
    let edges = Vec::from_iter((0..8 * vertices).map(edge));
    let (garblers, evaluators) = edges.split_at(edges.len() / 2);
    let found =
        applications::distances::<SquareRoot>(vertices, 0, Some(garblers), Some(evaluators))?;
    expect((0..vertices).map(|vertex| Some(vertex.div_ceil(8))).eq(found))
}

/// All proposers want the first reviewer most, and all reviewers the last proposer.
fn matching(pairs: u32) -> Result<()> {
    let proposers = vec![Vec::from_iter(0..pairs); pairs as usize];
    let reviewers = vec![Vec::from_iter((0..pairs).rev()); pairs as usize];
    let found = applications::stable_matching::<SquareRoot>(Some(&proposers), Some(&reviewers))?;
    expect((0..pairs).rev().eq(found))
}

fn scrypt(n: u32, r: u32, start: &str) -> Result<()> {
    let parameters = ScryptParameters { n, r, p: 1, key_len: 64 };
    let key = applications::scrypt::<SquareRoot>(parameters, Some(b"NaCl"), Some(b"password"))?;
    expect(!Role::Evaluator.is_here() || hex::encode(key).starts_with(start))
}
