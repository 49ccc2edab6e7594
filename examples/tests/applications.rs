//! Each application agrees with a plain version, under every scheme.

#![allow(clippy::unwrap_used)]

use std::collections::VecDeque;
use std::net::TcpListener;

use oubliette::Options;
use oubliette_device::MemoryDevice;
use oubliette_enclave::platform::Platform;
use oubliette_enclave::server::{Limits, Server};
use oubliette_examples::{
    Number, SortedArray, UNREACHED, distances, scrypt, share_a_volume, stable_matching,
};
use oubliette_testkit::{TEST, random, seeded};
use oubliette_toolkit::{CircuitOram, Heap, Linear, PathOram, SecretBytes, SqrtOram, as_secret};
use proptest::collection::{btree_map, vec};
use proptest::prelude::*;

macro_rules! under_each_scheme {
    ($oram:ident => $check:block) => {
        under_each_scheme!($oram => $check; Linear PathOram CircuitOram SqrtOram)
    };
    ($oram:ident => $check:block; $($scheme:ident)*) => {$({
        type $oram = $scheme<Heap>;
        $check
    })*};
}

fn shown(numbers: Vec<Number>) -> Vec<u64> {
    numbers.into_iter().map(|number| number.declassify(TEST)).collect()
}

fn plain_distances(vertices: u64, edges: &[[u64; 2]], source: u64) -> Vec<u64> {
    let (mut found, mut queue) =
        (vec![UNREACHED; vertices as usize], VecDeque::from([(source, 0)]));
    while let Some((vertex, distance)) = queue.pop_front() {
        if found[vertex as usize] == UNREACHED {
            found[vertex as usize] = distance;
            queue.extend(edges.iter().filter(|e| e[0] == vertex).map(|e| (e[1], distance + 1)));
        }
    }
    found
}

fn plain_matching(proposers: &[Vec<u64>], reviewers: &[Vec<u64>]) -> Vec<u64> {
    let mut lists: Vec<_> = proposers.iter().map(|list| list.iter()).collect();
    let mut held = vec![None; lists.len()];
    let mut free: VecDeque<u64> = (0..lists.len() as u64).collect();
    while let Some(proposer) = free.pop_front() {
        let reviewer = *lists[proposer as usize].next().unwrap() as usize;
        let rivals = [held[reviewer], Some(proposer)];
        held[reviewer] = reviewers[reviewer].iter().copied().find(|p| rivals.contains(&Some(*p)));
        free.extend(rivals.into_iter().filter(|rival| *rival != held[reviewer]).flatten());
    }
    held.into_iter().flatten().collect()
}

fn rankings(n: u64) -> impl Strategy<Value = Vec<Vec<u64>>> {
    vec(Just(Vec::from_iter(0..n)).prop_shuffle(), n as usize)
}

proptest! {
    #![proptest_config(seeded(12))]

    #[test]
    fn binary_search_finds_exactly_the_keys_that_are_there(pairs in btree_map(0..150_u64, any::<u64>(), 0..100)) {
        let hidden: Vec<_> = pairs.iter().map(|(key, value)| [(*key).into(), (*value).into()]).collect();
        under_each_scheme!(O => {
            let mut array = SortedArray::<O>::new(&hidden, &mut random(1)).unwrap();
            for key in 0..150 {
                let (found, value) = array.search(key.into()).unwrap();
                prop_assert_eq!(found.declassify(TEST).then_some(&value.declassify(TEST)).copied(), pairs.get(&key).copied());
            }
        });
    }

    #[test]
    fn breadth_first_search_finds_shortest_paths(
        (n, edges, source) in (1..60_u64).prop_flat_map(|n| (Just(n), vec([0..n, 0..n], 0..120), 0..n)),
    ) {
        let hidden: Vec<_> = edges.iter().map(|edge| edge.map(Number::new)).collect();
        under_each_scheme!(O => {
            let found = distances::<O>(n, &hidden, source.into(), &mut random(1)).unwrap();
            prop_assert_eq!(shown(found), plain_distances(n, &edges, source));
        });
    }

    #[test]
    fn gale_shapley_finds_the_proposers_best_matching(
        (proposers, reviewers) in (0..12_u64).prop_flat_map(|n| (rankings(n), rankings(n))),
    ) {
        let hide = |lists: &[Vec<u64>]| Vec::from_iter(lists.iter().map(|l| l.iter().map(|n| Number::new(*n)).collect()));
        under_each_scheme!(O => {
            let found = stable_matching::<O>(&hide(&proposers), &hide(&reviewers), &mut random(1));
            prop_assert_eq!(shown(found.unwrap()), plain_matching(&proposers, &reviewers));
        });
    }
}

#[test]
fn a_number_that_names_nobody_is_refused_wherever_it_stands() {
    let numbers = |list: [u64; 2]| list.map(Number::new);
    let unreachable = [numbers([1, 2])];
    assert!(distances::<Linear<Heap>>(2, &unreachable, 0.into(), &mut random(1)).is_err());
    let lists = |first| [numbers(first).to_vec(), numbers([0, 1]).to_vec()];
    let matching = stable_matching::<Linear<Heap>>(&lists([0, 1]), &lists([0, 2]), &mut random(1));
    assert!(matching.is_err());
}

#[test]
fn scrypt_refuses_a_key_that_no_memory_holds() {
    let key = scrypt::<Linear<Heap>>(&[], b"", (2, 1, 1), usize::MAX, &mut random(1));
    assert_eq!(key.err(), Some(oubliette_toolkit::Error::OutOfMemory));
}

/// The first three vectors of RFC 7914.
#[test]
fn scrypt_gives_the_published_keys() {
    under_each_scheme!(O => {
        let key = scrypt::<O>(&[], b"", (16, 1, 1), 64, &mut random(1)).unwrap();
        assert_eq!(
            hex::encode(key.declassify(TEST)),
            "77d6576238657b203b19ca42c18a0497f16b4844e3074ae8dfdffa3fede21442\
             fcd0069ded0948f8326a753a0fc81f17e8d3e0fb2e0d3628cf35e20c38d18906"
        );
    });
    let derive = |password: &[u8], salt: &[u8], costs| {
        let key = scrypt::<CircuitOram<Heap>>(as_secret(password), salt, costs, 64, &mut random(1));
        hex::encode(key.unwrap().declassify(TEST))
    };
    assert_eq!(
        derive(b"password", b"NaCl", (1024, 8, 16)),
        "fdbabe1c9d3472007856e7190d01e9fe7c6ad7cbc8237830e77376634b373162\
         2eaf30d92e22a3886ff109279d9830dac727afb94a83ee6d8360cbdfa2cc0640"
    );
    assert_eq!(
        derive(b"pleaseletmein", b"SodiumChloride", (16384, 8, 1)),
        "7023bdcb3afd7348461c06cd81fd38ebfda8fbba904f8e3ea9b543f6545da1f2\
         d5432955613f0fcf62d49705242a9af9e61e85dc0d651e40dfcf017b45575887"
    );
}

#[test]
fn the_embedding_example_prints_what_it_stored() {
    let output = std::process::Command::new(env!("CARGO_BIN_EXE_embedding")).output().unwrap();
    assert_eq!(output.stdout, b"52000\n");
}

#[test]
fn each_user_of_the_shared_volume_can_do_just_what_was_granted() {
    let platform = Platform::stand_in(MemoryDevice::new()).unwrap();
    let server = Server::start(platform, Limits::default()).unwrap();
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("oubliette://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || server.serve(&listener));

    let (homes, stand_in) = (tempfile::tempdir().unwrap(), "0".repeat(64).parse().unwrap());
    let options = |name: &str| {
        Options::new().home(homes.path().join(name)).enclave(stand_in).allow_simulated(true)
    };
    let expected = [
        "the doctor writes: done",
        "the nurse writes: denied",
        "the visitor writes: denied",
        "the doctor reads: seen by the doctor",
        "the nurse reads: seen by the doctor",
        "the visitor reads: denied",
        "the nurse reads after a revocation: denied",
    ];
    assert_eq!(share_a_volume(&url, options).unwrap(), expected);
}
