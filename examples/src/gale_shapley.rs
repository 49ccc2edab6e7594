use oubliette_toolkit::rand_core::CryptoRng;
use oubliette_toolkit::{Error, Heap, Result, Scheme};

use crate::{Number, check_below, load, read, write};

/// The proposer that each reviewer ends with, in the stable matching that is best for proposers.
///
/// Each side gives, for each of its members, a list of all the other side's, the favourite first.
/// A list that names someone twice gives a meaningless matching.
///
/// # Leakage
/// The number of pairs, and whether a list names someone who does not exist.
pub fn stable_matching<O: Scheme<Heap>>(
    proposers: &[Vec<Number>],
    reviewers: &[Vec<Number>],
    rng: &mut impl CryptoRng,
) -> Result<Vec<Number>> {
    let pairs = proposers.len();
    if reviewers.len() != pairs || proposers.iter().chain(reviewers).any(|l| l.len() != pairs) {
        return Err(Error::Invalid("each list must rank the whole of the other side"));
    }
    let n = pairs as u64;
    check_below(proposers.iter().chain(reviewers).flatten(), n)?;
    let mut choices: O = load::<_, 1>(proposers.concat().as_chunks().0, rng)?;
    // How much each reviewer likes each proposer, from 1 to n.
    let mut scores = O::new(&Heap, n * n, 8, rng)?;
    for (reviewer, list) in (0..n).zip(reviewers) {
        for (place, &proposer) in (0..n).zip(list) {
            scores.access(proposer + reviewer * n, |score| write(score, [(n - place).into()]))?;
        }
    }
    // Whom each reviewer holds: their score (zero for nobody), who, and how many they have asked.
    let mut held = O::new(&Heap, n, 24, rng)?;

    // Whoever is turned away proposes next, so nobody waits in a queue.
    let (mut proposer, mut asked, mut newcomer) = (Number::new(0), Number::new(0), Number::new(1));
    for _ in 0..n * n {
        let active = proposer.less(n) & asked.less(n);
        let [reviewer] = choices.access((proposer * n + asked).only_if(active), read)?;
        let [score] = scores.access((reviewer * n + proposer).only_if(active), read)?;
        let [loser_score, loser, loser_asked] = held.access(reviewer, |block| {
            let (mut holder, mut suitor) = (read(block), [score, proposer, asked + 1]);
            (active & score.greater(holder[0])).swap(&mut holder, &mut suitor);
            write(block, holder);
            suitor
        })?;
        let nobody = loser_score.is_zero();
        (proposer, asked) = nobody.select((newcomer, Number::new(0)), (loser, loser_asked));
        newcomer += nobody.to_word::<u64>();
    }
    (0..n).map(|reviewer| held.access(reviewer.into(), |block| read::<3>(block)[1])).collect()
}
