//! Chi-squared tests on the leaves that the host is shown.

/// How many standard deviations from chance count as a failure.
const TOLERANCE: f64 = 5.0;
/// The fewest samples that a cell must expect.
const PER_CELL: usize = 10;

/// Whether `leaves`, each below `range`, look uniform, and each independent of the next four.
pub fn look_random(leaves: &[u64], range: u64) -> bool {
    look_uniform(leaves, range)
        && (1..=4).all(|lag| look_independent(leaves, &leaves[lag..], range))
}

/// Whether `values`, each below `range`, look uniform, in their high digits and in their low ones.
pub fn look_uniform(values: &[u64], range: u64) -> bool {
    let cells = cells(range, values.len() / PER_CELL);
    fits(values.iter().map(|value| value / (range / cells)), cells)
        && fits(values.iter().map(|value| value % cells), cells)
}

/// Whether the pairs of `a` and `b`, each below `range`, look uniform.
pub fn look_independent(a: &[u64], b: &[u64], range: u64) -> bool {
    let cells = cells(range, (a.len().min(b.len()) / PER_CELL).isqrt());
    let pairs = |digit: &dyn Fn(u64) -> u64| {
        fits(a.iter().zip(b).map(|(a, b)| digit(*a) * cells + digit(*b)), cells * cells)
    };
    pairs(&|value| value / (range / cells)) && pairs(&|value| value % cells)
}

/// The most cells, up to `most`, that divide `range` evenly.
fn cells(range: u64, most: usize) -> u64 {
    let cells = (2..=range.min(most as u64)).rev().find(|cells| range.is_multiple_of(*cells));
    cells.expect("too few samples, or too small a range, to tell anything")
}

fn fits(samples: impl Iterator<Item = u64>, cells: u64) -> bool {
    let mut counts = vec![0.0; cells as usize];
    samples.for_each(|cell| counts[cell as usize] += 1.0);
    let expected = counts.iter().sum::<f64>() / cells as f64;
    let chi: f64 = counts.iter().map(|count| (count - expected).powi(2) / expected).sum();
    // The cube root of a chi-squared value is close to normal (Wilson and Hilferty). Both tails
    // count: a counter is too even to be random. With few cells, an exact fit is no surprise.
    let freedom = (cells - 1) as f64;
    let variance = 2.0 / (9.0 * freedom);
    let deviations = ((chi / freedom).cbrt() - (1.0 - variance)) / variance.sqrt();
    deviations < TOLERANCE && (cells < 32 || deviations > -TOLERANCE)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_random_leaves_pass() {
        let mut random = crate::random(1);
        let fresh: Vec<u64> =
            (0..10_000).map(|_| random.below(512).declassify(crate::TEST)).collect();
        assert!(look_random(&fresh, 512));

        let doubled: Vec<u64> = fresh.iter().flat_map(|leaf| [*leaf; 2]).collect();
        let even: Vec<u64> = fresh.iter().map(|leaf| leaf & !1).collect();
        let counter: Vec<u64> = (0..10_000).map(|i| i % 512).collect();
        for faulty in [vec![7; 10_000], doubled, even, counter] {
            assert!(!look_random(&faulty, 512));
        }
    }
}
