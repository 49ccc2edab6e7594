use oubliette_testkit::random;
use oubliette_two_party::Role::{Evaluator, Garbler};
use oubliette_two_party::{
    Bit, Circuit, Cost, Error, Garbled, Linear, MAX_BLOCKS, Oram, Result, Scheme, SquareRoot, cost,
    in_the_clear,
};

use crate::{at, below, garbled};

/// Makes seeded accesses beside a plain array. Blocks are wider than one word of a share.
fn follow_an_array<S: Scheme>(len: usize, accesses: usize, seed: u64) -> Result<Cost> {
    let rng = &mut random(seed);
    let mut plain = Vec::from_iter((0..len).map(|_| below(rng, 1 << 31)));
    let block = |value| (Garbled::<u128>::from(7), Garbled::input(Garbler, at(Garbler, value)));
    let mut oram = Oram::<_, S>::load(plain.iter().map(|&value| block(value)))?;
    // Some seeds keep to the last few blocks, so that most look-ups are fakes.
    let spread = if seed.is_multiple_of(2) { len } else { len.min(2) };
    for _ in 0..accesses {
        let (index, new) = (len as u32 - 1 - below(rng, spread), below(rng, 1 << 31));
        let hidden = Garbled::input(Evaluator, at(Evaluator, index));
        let (fixed, old) = oram.access(hidden, |held| std::mem::replace(held, block(new)))?;
        let expected = std::mem::replace(&mut plain[index as usize], new);
        let right =
            (old.equals(Garbled::input(Garbler, Some(expected))) & fixed.equals(7)).reveal();
        assert!(right?, "{} of {len}, at {index}", S::NAME);
    }
    Ok(cost())
}

fn agrees<S: Scheme>(lens: impl IntoIterator<Item = usize>, accesses: usize) {
    for len in lens {
        for seed in [0, 1] {
            in_the_clear(|| follow_an_array::<S>(len, accesses, 2 * len as u64 + seed)).unwrap();
        }
    }
}

#[test]
fn square_root_oram_agrees_with_an_array_at_any_capacity() {
    agrees::<SquareRoot>((1..=140).chain([255, 256, 257]), 40);
    agrees::<SquareRoot>([1001, 4097, 9999], 200);
}

#[test]
fn linear_scan_agrees_with_an_array_at_any_capacity() {
    agrees::<Linear>((1..=40).chain([127, 129]), 40);
}

#[test]
fn circuit_oram_agrees_with_an_array_at_any_capacity() {
    agrees::<Circuit>((1..=20).chain([33, 100]), 60);
}

#[test]
fn circuit_oram_agrees_with_an_array_when_its_position_map_is_a_tree() {
    let run = || {
        let mut oram = Oram::<_, Circuit>::load((0..2041).map(|at| Bit::from(at % 3 == 0)))?;
        for index in (0..2041).rev().step_by(40) {
            assert_eq!(oram.read(index)?.reveal()?, index % 3 == 0);
        }
        Ok(())
    };
    in_the_clear(run).unwrap();
}

/// Other seeds give other blocks, indexes and permutations.
fn has_one_size<S: Scheme>(len: usize, accesses: usize) {
    let run =
        |seed| garbled(seed, || follow_an_array::<S>(len, accesses, seed)).map(Result::unwrap);
    let costs = run(0);
    assert_eq!(run(1), costs);
    let counted = in_the_clear(|| follow_an_array::<S>(len, accesses, 2)).unwrap();
    let counts = |cost: Cost| (cost.and_gates, cost.switches, cost.bytes);
    assert_eq!(costs.map(counts), [counts(counted); 2]);
    // The rest is the handshake, the first transfers, and 18 bytes a record.
    let rest = costs[0].sent + costs[0].received - counted.bytes;
    assert!((6000..7000 + 200 * accesses as u64 + counted.bytes / 1000).contains(&rest), "{rest}");
}

#[test]
fn what_each_party_receives_has_one_size_which_a_run_in_the_clear_counts() {
    has_one_size::<SquareRoot>(1, 3);
    has_one_size::<SquareRoot>(203, 30);
    has_one_size::<Linear>(11, 10);
    has_one_size::<Circuit>(11, 10);
}

#[test]
fn a_shuffle_of_several_rounds_keeps_every_block() {
    let outcomes = garbled(5, || follow_an_array::<SquareRoot>(6001, 20, 0).map(drop));
    assert_eq!(outcomes, [Ok(()), Ok(())]);
}

#[test]
fn square_root_oram_sends_less_than_a_scan_from_eight_blocks() {
    fn bytes<S: Scheme>() -> Result<u64> {
        let mut oram = Oram::<_, S>::load(
            (0..8).map(|_| [0; 2].map(|it| Garbled::<u128>::input(Garbler, Some(it)))),
        )?;
        (0..60).try_for_each(|_| oram.read(Garbled::input(Evaluator, Some(3))).map(drop))?;
        Ok(cost().bytes)
    }
    assert!(in_the_clear(bytes::<SquareRoot>).unwrap() < in_the_clear(bytes::<Linear>).unwrap());
}

#[test]
fn an_index_past_the_end_fails_the_run_and_gives_no_answer() {
    fn read<S: Scheme>(index: u32) -> Result<u8> {
        let mut oram = Oram::<_, S>::load([Garbled::from(1); 5])?;
        oram.read(Garbled::input(Evaluator, Some(index)))?.reveal()
    }
    for read in [read::<SquareRoot>, read::<Linear>, read::<Circuit>] {
        assert_eq!(in_the_clear(|| read(4)), Ok(1));
        for index in [5, 8, u32::MAX] {
            let past = Error::Failed("an ORAM was given an index past its end");
            assert_eq!(in_the_clear(|| read(index)), Err(past));
        }
    }
}

#[test]
fn too_few_too_many_or_unequal_blocks_are_refused() {
    let block = |len| vec![Bit::default(); len];
    let refused =
        |program: &dyn Fn() -> Result<()>| matches!(in_the_clear(program), Err(Error::Invalid(_)));
    assert!(refused(&|| Oram::new((0..0).map(block)).map(drop)));
    assert!(refused(&|| Oram::new([0].map(block)).map(drop)));
    assert!(refused(&|| Oram::new([2, 3].map(block)).map(drop)));
    assert!(refused(&|| Oram::new((0..MAX_BLOCKS + 1).map(|_| block(1))).map(drop)));
    assert!(refused(&|| Oram::<_, Linear>::load((0..1 << 20).map(|_| block(129))).map(drop)));
    assert!(refused(&|| Oram::new([2, 2].map(block))?.write(0, block(3))));
}
