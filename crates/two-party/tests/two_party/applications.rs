use std::collections::{BTreeMap, VecDeque};

use oubliette_primitives::Random;
use oubliette_testkit::random;
use oubliette_two_party::Role::{Evaluator, Garbler};
use oubliette_two_party::applications::{
    ScryptParameters, distances, scrypt, search, stable_matching,
};
use oubliette_two_party::{Circuit, Error, Linear, Result, Scheme, SquareRoot, cost, in_the_clear};

use crate::{at, below, garbled};

/// The first vector of RFC 7914.
pub const EMPTY_PASSWORDS_KEY: &str = "77d6576238657b203b19ca42c18a0497f16b4844e3074ae8dfdffa3fede21442\
    fcd0069ded0948f8326a753a0fc81f17e8d3e0fb2e0d3628cf35e20c38d18906";

fn check_search<S: Scheme>(len: usize, rng: &mut Random) -> Result<()> {
    let mut plain = BTreeMap::new();
    while plain.len() < len {
        plain.insert(below(rng, 2 * len) as i32 - 5, below(rng, 3) as i32);
    }
    let table = Vec::from_iter(plain.iter().map(|(&key, &value)| [key, value]));
    let keys = Vec::from_iter((-6..2 * len as i32 - 4).chain([i32::MIN, i32::MAX]));
    let values = search::<S, _>(at(Garbler, &table[..]), at(Evaluator, &keys[..]))?;
    let expected = Vec::from_iter(keys.iter().map(|key| plain.get(key).copied()));
    assert_eq!(values, at(Evaluator, expected).unwrap_or_default());
    Ok(())
}

fn check_distances<S: Scheme>(vertices: usize, rng: &mut Random) -> Result<()> {
    let edges =
        Vec::from_iter((0..vertices * 3 / 2).map(|_| [(); 2].map(|()| below(rng, vertices))));
    let source = below(rng, vertices);
    let (mut expected, mut queue) = (vec![None; vertices], VecDeque::from([(source, 0)]));
    while let Some((vertex, distance)) = queue.pop_front() {
        if expected[vertex as usize].is_none() {
            expected[vertex as usize] = Some(distance);
            let out = edges.iter().filter(|edge| edge[0] == vertex);
            queue.extend(out.map(|edge| (edge[1], distance + 1)));
        }
    }
    let (ours, theirs) = edges.split_at(vertices / 2);
    assert_eq!(
        distances::<S>(vertices as u32, source, at(Garbler, ours), at(Evaluator, theirs))?,
        expected
    );
    Ok(())
}

fn check_matching<S: Scheme>(pairs: usize, rng: &mut Random) -> Result<()> {
    let mut list = |_| {
        let mut list = Vec::from_iter(0..pairs as u32);
        (0..pairs).for_each(|last| list.swap(last, below(rng, last + 1) as usize));
        list
    };
    let [proposers, reviewers] = [(); 2].map(|()| Vec::from_iter((0..pairs).map(&mut list)));
    let (mut asked, mut held) = (vec![0; pairs], vec![None; pairs]);
    let mut free = Vec::from_iter(0..pairs);
    while let Some(proposer) = free.pop() {
        let reviewer = proposers[proposer][asked[proposer]] as usize;
        let place = reviewers[reviewer].iter().position(|&it| it as usize == proposer);
        let mut suitors = [held[reviewer], Some((place, proposer))];
        suitors.sort_by_key(|suitor| (suitor.is_none(), *suitor));
        held[reviewer] = suitors[0];
        if let Some((_, loser)) = suitors[1] {
            asked[loser] += 1;
            free.push(loser);
        }
    }
    let expected = Vec::from_iter(proposers.iter().zip(asked).map(|(list, asked)| list[asked]));
    assert_eq!(
        stable_matching::<S>(at(Garbler, &proposers[..]), at(Evaluator, &reviewers[..]))?,
        expected
    );
    Ok(())
}

fn check_all<S: Scheme>(size: usize, seed: u64) -> Result<()> {
    let rng = &mut random(seed);
    check_search::<S>(size - 1, rng)?;
    check_distances::<S>(size, rng)?;
    check_matching::<S>(size, rng)
}

#[test]
fn the_applications_give_what_the_plain_algorithms_do() {
    for size in 1..=17 {
        (0..3).for_each(|seed| in_the_clear(|| check_all::<SquareRoot>(size, seed)).unwrap());
    }
    in_the_clear(|| check_all::<Linear>(7, 1)).unwrap();
    in_the_clear(|| check_all::<Circuit>(7, 1)).unwrap();
}

#[test]
fn a_path_through_every_vertex_is_followed_to_its_end() {
    for vertices in 1..10 {
        let edges = Vec::from_iter((1..vertices).map(|to| [to - 1, to]));
        let found = in_the_clear(|| distances::<SquareRoot>(vertices, 0, Some(&edges), Some(&[])));
        assert_eq!(found, Ok(Vec::from_iter((0..vertices).map(Some))));
    }
}

#[test]
fn what_the_applications_send_has_one_size_whatever_the_inputs() {
    let run = |seed| {
        let program = || {
            check_all::<SquareRoot>(6, seed)?;
            Ok(cost())
        };
        garbled(seed, program).map(Result::unwrap)
    };
    assert_eq!(run(1), run(2));
}

#[test]
fn scrypt_gives_the_keys_of_the_standard_and_hides_the_passwords_length() {
    let derive = |(n, r, p, key_len), salt: &[u8], password: &[u8]| {
        let parameters = ScryptParameters { n, r, p, key_len };
        let program =
            || Ok((scrypt::<SquareRoot>(parameters, Some(salt), Some(password))?, cost()));
        in_the_clear(program).map(|(key, cost)| (hex::encode(key), cost)).unwrap()
    };
    assert_eq!(derive((16, 1, 1, 64), b"", b"").0, EMPTY_PASSWORDS_KEY);
    // From OpenSSL. The salt leaves no room for SHA-256's padding in its block.
    let (short, short_cost) = derive((4, 2, 2, 20), &[b's'; 52], b"password");
    let (long, long_cost) = derive((4, 2, 2, 20), &[b's'; 52], &[b'p'; 65]);
    assert_eq!(
        [short, long],
        ["246437aa83d10c63b77f10ab8b5b0d006783d1c2", "92f1c07e797199309a1b32f89017e9433905dd5c"]
    );
    assert_eq!(short_cost, long_cost);
}

#[test]
fn inputs_that_would_give_a_wrong_answer_are_refused() {
    let refused =
        |program: &dyn Fn() -> Result<()>| matches!(in_the_clear(program), Err(Error::Invalid(_)));
    assert!(refused(&|| search::<Linear, u8>(Some(&[[2, 0], [1, 0]]), Some(&[1])).map(drop)));
    assert!(refused(&|| distances::<Linear>(2, 0, Some(&[[0, 2]]), Some(&[])).map(drop)));
    assert!(refused(&|| distances::<Linear>(2, 2, Some(&[]), Some(&[])).map(drop)));
    let (good, twice) = ([vec![0, 1], vec![1, 0]], [vec![0, 1], vec![1, 1]]);
    assert!(refused(&|| stable_matching::<Linear>(Some(&twice), Some(&good)).map(drop)));
    assert!(refused(&|| stable_matching::<Linear>(Some(&good), Some(&good[..1])).map(drop)));
    for (n, r) in [(3, 1), (2, 0), (2, u32::MAX), (1 << 31, 1)] {
        let parameters = ScryptParameters { n, r, p: 1, key_len: 1 };
        assert!(refused(&|| scrypt::<SquareRoot>(parameters, Some(b""), Some(b"")).map(drop)));
    }
}
