use crate::error::check;
use crate::shares::index_bits;
use crate::{Bit, Garbled, Oram, Result, Role, Scheme, agree};

type Number = Garbled<u32>;

/// The most pairs in a matching.
pub const MAX_PAIRS: usize = 1 << 11;

/// The reviewer that each proposer ends with, in the stable matching that is best for proposers.
/// Both parties get it.
///
/// The garbler speaks for the proposers, and the evaluator for the reviewers. Each gives, for each
/// of its members, a list of all the other side's, the favourite first.
///
/// # Leakage
/// The matching.
///
/// # Errors
/// [`Error::Invalid`](crate::Error::Invalid) unless there are 1 to [`MAX_PAIRS`] lists, and each
/// names everybody once.
pub fn stable_matching<S: Scheme>(
    proposers: Option<&[Vec<u32>]>,
    reviewers: Option<&[Vec<u32>]>,
) -> Result<Vec<u32>> {
    let pairs = proposers.or(reviewers).map_or(0, <[_]>::len);
    agree("the number of pairs", pairs)?;
    check((1..=MAX_PAIRS).contains(&pairs), &format!("there must be 1 to {MAX_PAIRS} pairs"))?;
    proposers.map(|lists| scores(lists, pairs)).transpose()?;
    let scores = reviewers.map(|lists| scores(lists, pairs)).transpose()?;

    // Blocks hold just the bits that this size needs.
    let (n, width) = (pairs as u32, index_bits(pairs + 1));
    let table = |owner, numbers: Option<Vec<u32>>| {
        let number = |at: usize| numbers.as_ref().map(|numbers| numbers[at].into());
        Oram::<_, S>::load((0..pairs * pairs).map(|at| crate::bit::input(owner, number(at), width)))
    };
    let mut choices = table(Role::Garbler, proposers.map(<[_]>::concat))?;
    let mut scores = table(Role::Evaluator, scores)?;
    // Whom each reviewer holds: their score (zero for nobody), who, and how many they have asked.
    let nobody = [(); 3].map(|()| vec![Bit::from(false); width]);
    let mut held = Oram::<_, S>::load(vec![nobody; pairs])?;

    // Whoever is turned away proposes next, so nobody waits in a queue.
    let zero = Number::default();
    let (mut proposer, mut asked, mut newcomer) = (zero, zero, Number::from(1));
    for _ in 0..n * n {
        let active = proposer.less(n);
        let reviewer = Number::from_bits(choices.read((proposer * n + asked).only_if(active))?);
        let score = Number::from_bits(scores.read((reviewer * n + proposer).only_if(active))?);
        let mut suitor = [score, proposer, asked + 1].map(|it| it.bits()[..width].to_vec());
        held.access(reviewer, |holder| {
            let wins = active & score.greater(Number::from_bits(holder[0].clone()));
            wins.swap(holder, &mut suitor);
        })?;
        let [loser_score, loser, loser_asked] = suitor.map(Number::from_bits);
        let nobody = loser_score.is_zero();
        (proposer, asked) = nobody.select((newcomer, zero), (loser, loser_asked));
        newcomer += nobody.to_word::<u32>();
    }

    let mut matching = vec![0; pairs];
    for reviewer in 0..n {
        let [_, proposer, _] = held.read(reviewer)?.map(Number::from_bits);
        *matching.get_mut(proposer.reveal()? as usize).ok_or(crate::Error::Diverged)? = reviewer;
    }
    Ok(matching)
}

/// How much each member likes each of the other side, from 1 to `pairs`.
fn scores(lists: &[Vec<u32>], pairs: usize) -> Result<Vec<u32>> {
    let mut scores = vec![0; pairs * pairs];
    for (list, scores) in lists.iter().zip(scores.chunks_mut(pairs)) {
        for (&other, score) in list.iter().zip((1..=pairs as u32).rev()) {
            scores.get_mut(other as usize).into_iter().for_each(|slot| *slot = score);
        }
    }
    let whole = lists.len() == pairs && lists.iter().all(|list| list.len() == pairs);
    check(whole && !scores.contains(&0), "each list must name each of the other side once")?;
    Ok(scores)
}
