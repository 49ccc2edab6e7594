//! What the revealed positions show.

use oubliette_testkit::statistics::{look_independent, look_uniform};

use super::*;
use crate::circuit::constant;
use crate::shares::random_bits;
use crate::{Role, in_the_clear, session};

/// Its map's last block is part empty.
const LEN: usize = 90;
const PERIODS: usize = 1000;

#[derive(Clone, Copy, PartialEq)]
enum Fault {
    None,
    /// Both parties draw the same permutations for every shuffle.
    StaleRandomness,
    /// A block that is in the stash is looked up again.
    NoFakes,
}

/// For each period, the positions shown in the blocks and in the map.
fn shown(fault: Fault, index_at: fn(usize) -> usize) -> Result<Vec<[Vec<usize>; 2]>> {
    let period = || {
        if fault == Fault::StaleRandomness {
            session::with(|session| session.random = oubliette_testkit::random(1));
        }
        let mut oram = SquareRoot::load(LEN, 1, (0..LEN).map(|_| Ok(random_bits(1))))?;
        let mut periods = Vec::new();
        for _ in 0..2 {
            for turn in 0..oram.period() {
                let index = Vec::from_iter(constant(index_at(turn), index_bits(LEN)));
                if fault == Fault::NoFakes {
                    oram.blocks.fetch(&oram.map.locate(0, &index, Bit::FALSE)?)?;
                } else {
                    oram.access(&index, &mut |_| ())?;
                }
            }
            periods.push([oram.blocks.used.clone(), oram.map.levels[0].used.clone()]);
        }
        Ok(periods)
    };
    let periods = (0..PERIODS / 2).map(|_| period()).collect::<Result<Vec<_>>>();
    periods.map(|periods| periods.concat())
}

/// Whether each position is a uniform draw from those that its period has not shown, and the first
/// of a period is independent of the first of the one before.
fn look_fresh(periods: &[[Vec<usize>; 2]]) -> bool {
    [LEN, LEN.div_ceil(PACK as usize)].into_iter().enumerate().all(|(level, len)| {
        let ranks = |turn: usize| {
            let rank = |period: &[Vec<usize>; 2]| {
                let (earlier, position) = (&period[level][..turn], period[level][turn]);
                assert!(!earlier.contains(&position));
                (position - earlier.iter().filter(|&&other| other < position).count()) as u64
            };
            Vec::from_iter(periods.iter().map(rank))
        };
        let uniform = |turn| look_uniform(&ranks(turn), (len - turn) as u64);
        (0..periods[0][level].len()).all(uniform)
            && look_independent(&ranks(0), &ranks(0)[1..], len as u64)
    })
}

#[test]
fn positions_are_uniform_and_never_repeat_in_a_period_whatever_the_indexes() {
    let patterns: [fn(usize) -> usize; 4] = [|_| 7, |_| LEN - 1, |turn| turn, |turn| turn * 8];
    for index_at in patterns {
        assert!(look_fresh(&in_the_clear(|| shown(Fault::None, index_at)).unwrap()));
    }
}

#[test]
fn control_stale_permutations_and_repeated_positions_are_caught() {
    assert!(!look_fresh(&in_the_clear(|| shown(Fault::StaleRandomness, |_| 7)).unwrap()));
    assert_eq!(in_the_clear(|| shown(Fault::NoFakes, |_| 7)), Err(Error::Diverged));
}

#[test]
fn either_partys_randomness_alone_makes_the_order_uniform() {
    for steady in [Role::Garbler, Role::Evaluator] {
        let first_positions = || {
            let first = |_| {
                if steady.is_here() {
                    session::with(|session| session.random = oubliette_testkit::random(1));
                }
                let mut oram = SquareRoot::load(6, 1, (0..6).map(|_| Ok(vec![Bit::FALSE])))?;
                oram.access(&[Bit::FALSE; 3], &mut |_| ()).map(|()| oram.blocks.used[0] as u64)
            };
            (0..120).map(first).collect::<Result<Vec<_>>>()
        };
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let near = std::net::TcpStream::connect(listener.local_addr().unwrap()).unwrap();
        let play = |role: Role, stream| {
            let party =
                crate::Party::new(role).generator(&mut oubliette_testkit::random(role as u64));
            party.run(stream, "test", first_positions).unwrap()
        };
        let positions = std::thread::scope(|scope| {
            scope.spawn(|| play(Role::Garbler, listener.accept().unwrap().0));
            play(Role::Evaluator, near)
        });
        assert!(look_uniform(&positions, 6));
    }
}
