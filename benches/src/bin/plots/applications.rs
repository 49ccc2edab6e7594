//! The four applications in `examples/`, under each scheme, on generated input.

use std::collections::VecDeque;
use std::time::Duration;

use oubliette_benches::array::SCHEMES;
use oubliette_benches::{
    GENERATED, Result, Workload, alternate, check, generator, is_quick, readable, timed,
};
use oubliette_examples::{Number, SortedArray, UNREACHED, distances, scrypt, stable_matching};
use oubliette_primitives::linear::Linear;
use oubliette_primitives::rand_core::Rng;
use oubliette_primitives::{Heap, Scheme, SecretBytes, as_secret};
use oubliette_sqrt_oram::SqrtOram;
use oubliette_tree_oram::{CircuitOram, PathOram};

pub fn print() -> Result<()> {
    println!("\n| Application | {} |", SCHEMES.map(|scheme| scheme.name).join(" | "));
    println!("|---|{}", "---|".repeat(SCHEMES.len()));
    // In the order of `SCHEMES`.
    let mut columns = [
        rows::<Linear<Heap>>(),
        rows::<PathOram<Heap>>(),
        rows::<CircuitOram<Heap>>(),
        rows::<SqrtOram<Heap>>(),
    ];
    for row in 0..if is_quick() { 1 } else { columns[0].len() } {
        let name = columns[0][row].0;
        let mut sides = columns.each_mut().map(|column| (&mut column[row].1, 1));
        let cells: Vec<_> = alternate(&mut sides, 3)?.into_iter().map(readable).collect();
        println!("| {name} | {} |", cells.join(" | "));
    }
    Ok(())
}

fn rows<O: Scheme<Heap> + 'static>() -> [(&'static str, Workload); 7] {
    [
        ("Binary search: load 2^8 pairs, search 256 times", repeat(|| search::<O>(1 << 8))),
        ("Binary search: load 2^15 pairs, search 256 times", repeat(|| search::<O>(1 << 15))),
        ("Breadth-first search: 32 vertices, 256 edges", repeat(|| breadth_first::<O>(32))),
        ("Breadth-first search: 1,024 vertices, 8,192 edges", repeat(|| breadth_first::<O>(1024))),
        ("Gale-Shapley: 8 pairs", repeat(|| matching::<O>(8))),
        ("Gale-Shapley: 128 pairs", repeat(|| matching::<O>(128))),
        ("scrypt: N = 1,024, r = 8, p = 16", repeat(derive_key::<O>)),
    ]
}

fn repeat(once: fn() -> Result<Duration>) -> Workload {
    Workload::new(move |count| (0..count).map(|_| once()).sum())
}

fn reveal(numbers: Vec<Number>) -> Vec<u64> {
    numbers.into_iter().map(|number| number.declassify(GENERATED)).collect()
}

fn search<O: Scheme<Heap>>(len: u64) -> Result<Duration> {
    let pairs: Vec<_> = (0..len).map(|i| [3 * i, i].map(Number::new)).collect();
    let random = &mut generator(1);
    let wanted: Vec<_> = (0..256).map(|_| random.next_u64() % len).collect();
    let (found, time) = timed(|| {
        let mut array = SortedArray::<O>::new(&pairs, random)?;
        wanted.iter().map(|i| Ok(array.search(Number::new(3 * i))?.1)).collect()
    })?;
    check(reveal(found) == wanted, "binary search")?;
    Ok(time)
}

fn breadth_first<O: Scheme<Heap>>(vertices: u64) -> Result<Duration> {
    let random = &mut generator(1);
    let edges: Vec<_> =
        (0..8 * vertices).map(|_| [(); 2].map(|()| random.next_u64() % vertices)).collect();
    let secret: Vec<_> = edges.iter().map(|edge| edge.map(Number::new)).collect();
    let (found, time) = timed(|| Ok(distances::<O>(vertices, &secret, Number::new(0), random)?))?;

    let mut expected = vec![UNREACHED; vertices as usize];
    let mut queue = VecDeque::from([(0, 0)]);
    while let Some((vertex, distance)) = queue.pop_front() {
        if expected[vertex as usize] == UNREACHED {
            expected[vertex as usize] = distance;
            queue.extend(edges.iter().filter(|e| e[0] == vertex).map(|e| (e[1], distance + 1)));
        }
    }
    check(reveal(found) == expected, "breadth-first search")?;
    Ok(time)
}

/// Everyone on a side has the same list, so the best proposer gets the best reviewer, and so on.
/// The time does not depend on the lists.
fn matching<O: Scheme<Heap>>(pairs: u64) -> Result<Duration> {
    let proposers = vec![(0..pairs).map(Number::new).collect(); pairs as usize];
    let reviewers = vec![(0..pairs).rev().map(Number::new).collect(); pairs as usize];
    let (found, time) =
        timed(|| Ok(stable_matching::<O>(&proposers, &reviewers, &mut generator(1))?))?;
    check(reveal(found).into_iter().eq((0..pairs).rev()), "Gale-Shapley")?;
    Ok(time)
}

/// The second test vector of RFC 7914.
fn derive_key<O: Scheme<Heap>>() -> Result<Duration> {
    let (password, random) = (as_secret(b"password"), &mut generator(1));
    let (key, time) = timed(|| Ok(scrypt::<O>(password, b"NaCl", (1024, 8, 16), 8, random)?))?;
    check(key.declassify(GENERATED) == 0xfdba_be1c_9d34_7200_u64.to_be_bytes(), "scrypt")?;
    Ok(time)
}
