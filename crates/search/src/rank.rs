//! Ranking by Okapi BM25, with the constants and the weights of SQLite's FTS5. Every statistic is
//! taken over the documents that the user may read, so no other can sway a rank.

use oubliette_primitives::{Byte, Persistent, Result, Rows, Secret, SecretBytes};

use crate::bits::{GROUP, WORD, count, count_ones};
use crate::index::MAX_DOCUMENTS;
use crate::passes::{RowReader, derive, reshape, reversed};
use crate::query::{Term, presence};

type Real = Secret<f64>;

const K1: Real = Secret::new(1.2);
const B: Real = Secret::new(0.75);
/// The weight of a term that half of the documents have, or more.
const LEAST_WEIGHT: Real = Secret::new(1e-6);
const ONE: Real = Secret::new(1.0);

// A place sorts the best first, and no two are equal. From the top bit down, it has whether the
// document does not match, the top of its score's bits inverted, and its number less one.
const UNMATCHED: u64 = 1 << 63;
const DOCUMENT: u64 = MAX_DOCUMENTS - 1;
const SCORE: u64 = !UNMATCHED & !DOCUMENT;

/// The place of each document, in a row for each group. The `vectors` have frequencies, and
/// `lengths` the words (`u32`) of each document.
pub(crate) fn places<S: Persistent>(
    (terms, vectors): (&[Term], &mut [Rows<S>]),
    lengths: &mut Rows<S>,
    readable: &mut Rows<S>,
    matches: &mut Rows<S>,
) -> Result<Rows<S>> {
    let (documents, mut weights) = (count(readable)?, Vec::new());
    for (term, vector) in terms.iter().zip(&mut *vectors) {
        let holders =
            sum_over(readable, vector, |readable, row| count_ones(readable & presence(row)))?;
        weights
            .push(term.is_scored.select(weight(holders, documents) * (K1 + ONE), Real::default()));
    }
    let words = sum_over(readable, lengths, |readable, row| {
        let lengths = (0..).zip(row.chunks_exact(4));
        lengths.fold(Secret::new(0), |sum, (i, length)| {
            sum + length.load::<u32>(0).cast::<u64>() * ((readable >> i) & 1)
        })
    })?;
    let per_word = K1 * B * real(documents) / real(words.max(1));

    let mut vectors = vectors.iter_mut().map(RowReader::new).collect::<Result<Vec<_>>>()?;
    let mut matches = RowReader::new(matches)?;
    derive(lengths, GROUP * WORD, |group, lengths, places| {
        let damping: [Real; GROUP] = std::array::from_fn(|i| {
            K1 * (ONE - B) + per_word * real(lengths.load::<u32>(4 * i).cast())
        });
        let mut scores = [Real::default(); GROUP];
        for (weight, vector) in weights.iter().zip(&mut vectors) {
            for ((score, frequency), damping) in scores.iter_mut().zip(vector.next()?).zip(damping)
            {
                let frequency = real(frequency.cast());
                *score = *score + *weight * frequency / (frequency + damping);
            }
        }
        let unmatched = !matches.next()?.load::<u64>(0);
        for (i, score) in (0..).zip(scores) {
            let place = (unmatched >> i) << 63 | !score.to_bits() & SCORE;
            places.store(
                i as usize * WORD,
                (place | (group * GROUP as u64 + u64::from(i))).swap_bytes(),
            );
        }
        Ok(())
    })
}

/// At most `len` numbers (`u32`): zeros, and then those of the best matches, up to `wanted`, with the very
/// best last.
pub(crate) fn best<S: Persistent>(
    mut places: Rows<S>,
    len: u64,
    wanted: Secret<u64>,
) -> Result<Rows<S>> {
    if len < places.len() {
        // The best documents are all in the groups whose own best are best.
        let mut leaders = derive(&mut places, WORD, |_, group, leader| {
            leader.store_ordered(0, least(group));
            Ok(())
        })?;
        leaders.sort_by_bytes(WORD)?;
        let bar = RowReader::starting(&mut leaders, len)?.next()?.load_ordered::<u64>(0);
        places.compact(|group| least(group).less(bar))?;
        places.resize(len)?;
    }
    let mut places = reshape(places, WORD)?;
    places.sort_by_bytes(WORD)?;
    let mut rank = len.min(places.len());
    places.resize(rank)?;
    reversed(&mut places, 4, |place, number| {
        let place = place.load_ordered::<u64>(0);
        rank -= 1;
        number.store(
            0,
            ((place & DOCUMENT) + 1)
                .cast::<u32>()
                .only_if(place.less(UNMATCHED) & wanted.greater(rank)),
        );
    })
}

fn least(places: &[Byte]) -> Secret<u64> {
    let places = places.chunks_exact(WORD).map(|place| place.load_ordered::<u64>(0));
    places.fold(Secret::new(u64::MAX), Secret::min)
}

/// The sum of `each` over the words of `readable` and the rows that go with them.
fn sum_over<S: Persistent>(
    readable: &mut Rows<S>,
    rows: &mut Rows<S>,
    each: impl Fn(Secret<u64>, &[Byte]) -> Secret<u64>,
) -> Result<Secret<u64>> {
    let (mut readable, mut sum) = (RowReader::new(readable)?, Secret::new(0));
    rows.scan(|_, row| readable.next().map(|word| sum += each(word.load(0), row)))?;
    Ok(sum)
}

#[inline]
fn real(count: Secret<u64>) -> Real {
    Real::from_integer(count.cast())
}

/// The inverse document frequency of a term that so many of the documents hold.
fn weight(holders: Secret<u64>, documents: Secret<u64>) -> Real {
    let (without, with) = ((documents - holders) * 2 + 1, holders * 2 + 1);
    without.greater(with).select(logarithm(real(without) / real(with)), LEAST_WEIGHT)
}

/// The natural logarithm of a positive number. The library's looks its argument up in a table.
fn logarithm(number: Real) -> Real {
    const FRACTION: u64 = (1 << 52) - 1;
    let exponent = Real::from_integer((number.to_bits() >> 52).cast::<i64>() - 1023);
    let mantissa = Real::from_bits(number.to_bits() & FRACTION | ONE.to_bits());
    // Twice the series of the inverse hyperbolic tangent, of at most a third.
    let ratio = (mantissa - ONE) / (mantissa + ONE);
    let series = (0..17).rfold(Real::default(), |sum, i| {
        sum * ratio * ratio + Secret::new(2.0 / f64::from(2 * i + 1))
    });
    exponent * Secret::new(std::f64::consts::LN_2) + ratio * series
}

#[cfg(test)]
mod tests {
    use oubliette_testkit::TEST;

    use super::*;

    #[test]
    fn logarithms_are_those_of_the_library() {
        for number in [1.0, 1.000_000_1, 1.5, 1.999_999, 2.0, 7.25, 3e7_f64] {
            let found = logarithm(Secret::new(number)).declassify(TEST);
            assert!((found - number.ln()).abs() <= 1e-14 * number.ln(), "{number}");
        }
    }
}
