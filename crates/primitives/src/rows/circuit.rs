//! The pieces of a network that fit in registers.

// Closures would be compiled without the caller's vector instructions, so the loops are plain.
#![allow(clippy::needless_range_loop)]

use super::groups::Facing;
use super::lanes::Lanes;

/// A few layers of switches over `N` vectors. In each layer, vector `i` of the first half faces
/// vector `i` of the second, and holds the earlier rows.
pub(super) trait Circuit<const N: usize> {
    /// At most three.
    const LAYERS: usize;
    /// Where the groups of the second half are taken from.
    const FACING: Facing = Facing::Straight;
    /// Whether it joins two groups that lie side by side.
    const NEIGHBOURS: bool = false;

    /// Moves the rows from where the last layer left them to where `layer` needs them. For layer
    /// `LAYERS`, that is back in memory order.
    fn wire<V: Lanes>(layer: usize, vectors: [V; N]) -> [V; N];
}

/// Joins vectors `N / 2` apart, then `N / 4` apart, and so on. If `FOLD`, the first layer joins
/// the first vector with the last instead, as a merge of two ascending runs in each lane begins.
pub(super) struct Butterfly<const FOLD: bool>;

impl<const N: usize, const FOLD: bool> Circuit<N> for Butterfly<FOLD> {
    const LAYERS: usize = N.ilog2() as usize;
    const FACING: Facing = if FOLD { Facing::Mirrored } else { Facing::Straight };

    #[inline(always)]
    fn wire<V: Lanes>(layer: usize, mut vectors: [V; N]) -> [V; N] {
        let before = vectors;
        for i in 0..N / 2 {
            let opposite = if FOLD && layer <= 1 { N - 1 - i } else { N / 2 + i };
            if layer > 0 {
                (vectors[2 * i], vectors[2 * i + 1]) = (before[i], before[opposite]);
            } else {
                vectors[N / 2 + i] = before[opposite];
            }
        }
        vectors
    }
}

/// Joins the first row with the last, as a merge of two ascending runs begins.
pub(super) struct Mirror;

impl Circuit<2> for Mirror {
    const LAYERS: usize = 1;
    const FACING: Facing = Facing::Mirrored;

    #[inline(always)]
    fn wire<V: Lanes>(_: usize, [early, late]: [V; 2]) -> [V; 2] {
        [early, late.reverse()]
    }
}

/// Joins the first vector with the last, then does so in each half, and so on.
pub(super) struct Balanced;

impl Balanced {
    /// The stripe whose vector is at `place` for `layer`. In memory the even stripes come first.
    #[inline(always)]
    const fn stripe<const N: usize>(layer: Option<usize>, place: usize) -> usize {
        let (is_late, i) = (place / (N / 2), place % (N / 2));
        match layer {
            Some(layer) if N >> layer > 1 => {
                let half = N >> layer >> 1;
                (i + i / half * half) ^ (is_late * (2 * half - 1))
            }
            _ => 2 * i + is_late,
        }
    }
}

impl<const N: usize> Circuit<N> for Balanced {
    const LAYERS: usize = N.ilog2() as usize;
    const FACING: Facing = Facing::Alternating;

    #[inline(always)]
    fn wire<V: Lanes>(layer: usize, mut vectors: [V; N]) -> [V; N] {
        let mut stripes = vectors;
        for place in 0..N {
            stripes[Self::stripe::<N>(layer.checked_sub(1), place)] = vectors[place];
        }
        for place in 0..N {
            vectors[place] = stripes[Self::stripe::<N>(Some(layer), place)];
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
    const NEIGHBOURS: bool = true;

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
    const NEIGHBOURS: bool = true;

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

/// What follows the layers between groups, in each of the last three stages of a sort.
///
/// A balanced merger joins row `i` with the row whose number differs from `i` in all bits up to
/// that of the layer. So of two groups that meet, one is odd, and if the odd groups have their
/// lanes turned beforehand, only the layers within a group need a shuffle.
pub(super) struct Turn<const STAGE: u8>;

impl<const STAGE: u8> Circuit<2> for Turn<STAGE> {
    const LAYERS: usize = STAGE as usize;
    const NEIGHBOURS: bool = true;

    #[inline(always)]
    fn wire<V: Lanes>(layer: usize, pair: [V; 2]) -> [V; 2] {
        let [even, odd] = pair;
        match (STAGE, layer) {
            // The first merger leaves out the lowest bit, so its odd groups are `cdab`.
            (0, _) => [even, odd.reverse().reverse_pairs()],
            (1, 0) => V::trade_halves([even, odd.reverse().reverse_pairs()]),
            // Those of the second are `dcba`.
            (1, _) => {
                let [even, odd] = V::trade_halves(pair);
                [even, odd.reverse()]
            }
            (_, 0) => {
                let [early, late] = V::trade_halves([even, odd.reverse()]);
                [early, late.reverse_pairs()]
            }
            (_, 1) => V::trade_words([even, odd.reverse_pairs()]),
            _ => V::trade_halves(V::trade_words(pair)),
        }
    }
}
