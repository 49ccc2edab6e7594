//! The pieces of a network that fit in registers.

use super::lanes::Lanes;

/// A few layers of switches over `N` vectors. In each layer, vector `i` of the first half faces
/// vector `i` of the second, and holds the earlier rows.
pub(super) trait Circuit<const N: usize> {
    /// At most six.
    const LAYERS: usize;
    /// Whether the groups of the second half are taken from the far end of their runs.
    const MIRRORED: bool = false;

    /// Moves the rows from where the last layer left them to where `layer` needs them. For layer
    /// `LAYERS`, that is back in memory order.
    fn wire<V: Lanes>(layer: usize, vectors: [V; N]) -> [V; N];
}

/// Joins vectors `N / 2` apart, then `N / 4` apart, and so on. If `MIRROR`, the first layer joins
/// the first row with the last instead, as a merge of two ascending runs begins.
pub(super) struct Butterfly<const MIRROR: bool>;

impl<const N: usize, const MIRROR: bool> Circuit<N> for Butterfly<MIRROR> {
    const LAYERS: usize = N.ilog2() as usize;
    const MIRRORED: bool = MIRROR;

    #[inline(always)]
    fn wire<V: Lanes>(layer: usize, mut vectors: [V; N]) -> [V; N] {
        let before = vectors;
        for i in 0..N / 2 {
            // Lanes stay reversed to the end, since later layers keep within one half.
            let opposite = if MIRROR && layer <= 1 { N - 1 - i } else { N / 2 + i };
            if layer > 0 {
                (vectors[2 * i], vectors[2 * i + 1]) = (before[i], before[opposite]);
            } else if MIRROR {
                vectors[N / 2 + i] = before[opposite].reverse();
            }
        }
        if MIRROR && layer == N.ilog2() as usize {
            for vector in &mut vectors[N / 2..] {
                *vector = vector.reverse();
            }
        }
        vectors
    }
}

/// Joins vectors 1 apart, then 2 apart, and so on.
pub(super) struct Rising;

impl<const N: usize> Circuit<N> for Rising {
    const LAYERS: usize = N.ilog2() as usize;

    #[inline(always)]
    fn wire<V: Lanes>(layer: usize, mut vectors: [V; N]) -> [V; N] {
        let before = vectors;
        if layer < N.ilog2() as usize {
            for i in 0..N / 2 {
                (vectors[i], vectors[N / 2 + i]) = (before[2 * i], before[2 * i + 1]);
            }
        }
        vectors
    }
}

/// Joins rows 4, 2 and 1 apart, among eight neighbours.
pub(super) struct Narrowing;

impl Circuit<2> for Narrowing {
    const LAYERS: usize = 3;

    #[inline(always)]
    fn wire<V: Lanes>(layer: usize, pair: [V; 2]) -> [V; 2] {
        match layer {
            0 => pair,
            1 => V::trade_halves(pair),
            2 => V::trade_words(pair),
            _ => V::trade_halves(V::trade_words(pair)),
        }
    }
}

/// Joins rows 1, 2 and 4 apart, among eight neighbours.
pub(super) struct Widening;

impl Circuit<2> for Widening {
    const LAYERS: usize = 3;

    #[inline(always)]
    fn wire<V: Lanes>(layer: usize, pair: [V; 2]) -> [V; 2] {
        match layer {
            0 => V::trade_words(V::trade_halves(pair)),
            1 => V::trade_words(pair),
            2 => V::trade_halves(pair),
            _ => pair,
        }
    }
}

/// The bitonic sorter of eight neighbours.
pub(super) struct Sorter;

impl Circuit<2> for Sorter {
    const LAYERS: usize = 6;

    #[inline(always)]
    fn wire<V: Lanes>(layer: usize, pair: [V; 2]) -> [V; 2] {
        let [early, late] = pair;
        match layer {
            0 => V::trade_words(V::trade_halves(pair)),
            1 => {
                let [early, late] = V::trade_words(pair);
                [early, late.reverse_pairs()]
            }
            2 => V::trade_words([early, late.reverse_pairs()]),
            3 => {
                let [early, late] = V::trade_halves(V::trade_words(pair));
                [early, late.reverse()]
            }
            4 => V::trade_halves([early, late.reverse()]),
            5 => V::trade_words(pair),
            _ => V::trade_halves(V::trade_words(pair)),
        }
    }
}
