//! One sweep of a circuit over packed rows.
//!
//! Rows are packed in groups of four: the first cell of a group holds the first word of each row,
//! and so on. The leading words decide how the switches are set, and the other words follow
//! through all layers of the circuit with one load and one store.

// Closures would be compiled without the caller's vector instructions, so the loops are plain.
#![allow(clippy::needless_range_loop)]

use super::circuit::{Butterfly, Circuit, MAX_LAYERS, Narrowing, Sorter, Widening};
use super::lanes::{Cell, Lanes, Portable};

/// Repeats `$body` for each layer, with a number that the compiler knows.
macro_rules! each_layer {
    ($layer:ident < $count:expr, $body:block) => {
        each_layer!($layer < $count, $body, 0 1 2 3 4 5)
    };
    ($layer:ident < $count:expr, $body:block, $($number:literal)*) => {
        $(if $number < $count {
            let $layer: usize = $number;
            $body
        })*
    };
}

/// The settings of a circuit's switches, layer by layer.
type Switches<V> = [[V; 4]; MAX_LAYERS];

/// What sets the switches.
#[derive(Clone, Copy, Debug)]
pub(super) enum Rule {
    /// The lesser key goes first. Keys are so many words long. Equal keys stay put.
    Keys(usize),
    /// Rows trade places if either has a certain bit set in its first word: one bit for each layer.
    Tags([u32; 3]),
}

/// Which rows meet.
#[derive(Clone, Copy, Debug)]
pub(super) enum Shape {
    /// Up to three layers, the nearest of which joins groups that are `gap` apart.
    Butterfly { layers: u32, gap: usize, order: Order },
    /// The three layers among eight neighbours.
    Neighbours(Order),
    /// A whole sort of each eight neighbours.
    Sorter,
}

/// The order of a run of layers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Order {
    /// From distant rows to near ones.
    Narrowing,
    /// As `Narrowing`, but the first layer joins each block's first row with its last.
    Mirrored,
    /// From near rows to distant ones. Only with [`Rule::Tags`].
    Widening,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Pass {
    /// The cells in each group.
    pub words: usize,
    pub rule: Rule,
    pub shape: Shape,
}

impl Pass {
    /// Runs over an even number of groups. A switch that would reach past them is left out.
    pub fn run(&self, cells: &mut [Cell]) {
        #[cfg(target_arch = "x86_64")]
        if super::avx2::try_run(self, cells) {
            return;
        }
        self.run_with::<Portable>(cells);
    }

    #[inline(always)]
    pub fn run_with<V: Lanes>(&self, cells: &mut [Cell]) {
        match self.shape {
            Shape::Sorter => self.neighbours::<V, Sorter>(cells),
            Shape::Neighbours(Order::Widening) => self.neighbours::<V, Widening>(cells),
            Shape::Neighbours(_) => self.neighbours::<V, Narrowing>(cells),
            Shape::Butterfly { layers, gap, order } => match (layers, order == Order::Mirrored) {
                (1, false) => self.butterflies::<V, 2, false>(cells, gap, order),
                (2, false) => self.butterflies::<V, 4, false>(cells, gap, order),
                (_, false) => self.butterflies::<V, 8, false>(cells, gap, order),
                (1, true) => self.butterflies::<V, 2, true>(cells, gap, order),
                (2, true) => self.butterflies::<V, 4, true>(cells, gap, order),
                (_, true) => self.butterflies::<V, 8, true>(cells, gap, order),
            },
        }
    }

    #[inline(always)]
    fn neighbours<V: Lanes, C: Circuit<2>>(&self, cells: &mut [Cell]) {
        for pair in cells.chunks_exact_mut(2 * self.words) {
            self.apply::<V, 2, C>(pair, [0, self.words]);
        }
    }

    #[inline(always)]
    fn butterflies<V: Lanes, const N: usize, const MIRROR: bool>(
        &self,
        cells: &mut [Cell],
        gap: usize,
        order: Order,
    ) {
        let stride = gap * self.words;
        let mut bases = [0; N];
        for i in 0..N {
            let reversed = i.reverse_bits() >> (usize::BITS - N.ilog2());
            bases[i] = stride * if order == Order::Widening { reversed } else { i };
        }
        for block in cells.chunks_mut(N * stride) {
            for column in 0..gap {
                let mut at = bases;
                for i in 0..N {
                    let mirrored = MIRROR && i >= N / 2;
                    at[i] += self.words * if mirrored { gap - 1 - column } else { column };
                }
                if at[N - 1] < block.len() {
                    self.apply::<V, N, Butterfly<MIRROR>>(block, at);
                } else if N > 2 {
                    self.cut_short::<V, MIRROR>(block, &at);
                }
            }
        }
    }

    /// A butterfly that lacks some of its groups, one switch at a time.
    #[inline(always)]
    fn cut_short<V: Lanes, const MIRROR: bool>(&self, cells: &mut [Cell], at: &[usize]) {
        for layer in 0..at.len().ilog2() as usize {
            let (bit, mirror) = (at.len() >> (layer + 1), MIRROR && layer == 0);
            let mut single = *self;
            if let Rule::Tags(bits) = &mut single.rule {
                bits[0] = bits[layer];
            }
            for early in 0..at.len() {
                let pair = [at[early], at[early ^ if mirror { at.len() - 1 } else { bit }]];
                if early & bit != 0 || pair[1] >= cells.len() {
                    continue;
                }
                if mirror {
                    single.apply::<V, 2, Butterfly<true>>(cells, pair);
                } else {
                    single.apply::<V, 2, Butterfly<false>>(cells, pair);
                }
            }
        }
    }

    /// Sends the groups that start at the cells `at` through one circuit.
    #[inline(always)]
    fn apply<V: Lanes, const N: usize, C: Circuit<N>>(&self, cells: &mut [Cell], at: [usize; N]) {
        let mut switches = [[V::zero(); 4]; MAX_LAYERS];
        let leading = match self.rule {
            Rule::Keys(words @ 2..) => {
                lead_by_long_keys::<V, N, C>(cells, at, words, &mut switches);
                words
            }
            rule => {
                let mut vectors = load::<V, N>(cells, at, 0);
                each_layer!(layer < C::LAYERS, {
                    vectors = C::wire(layer, vectors);
                    for i in 0..N / 2 {
                        let (early, late) = (vectors[i], vectors[N / 2 + i]);
                        switches[layer][i] = match rule {
                            Rule::Keys(_) => early.greater(late),
                            Rule::Tags(bits) => early.or(late).shift_left(63 - bits[layer % 3]),
                        };
                    }
                    vectors = switch(&switches[layer], vectors);
                });
                store(cells, at, 0, C::wire(C::LAYERS, vectors));
                1
            }
        };
        for word in leading..self.words {
            let mut vectors = load::<V, N>(cells, at, word);
            each_layer!(layer < C::LAYERS, {
                vectors = switch(&switches[layer], C::wire(layer, vectors));
            });
            store(cells, at, word, C::wire(C::LAYERS, vectors));
        }
    }
}

/// Each layer must see all of a key before it moves any of it. So the words go through one layer
/// at a time, and are compared for the next on their way back to memory.
#[inline(always)]
fn lead_by_long_keys<V: Lanes, const N: usize, C: Circuit<N>>(
    cells: &mut [Cell],
    at: [usize; N],
    words: usize,
    switches: &mut Switches<V>,
) {
    for word in (0..words).rev() {
        compare(&mut switches[0], &C::wire(0, load::<V, N>(cells, at, word)));
    }
    each_layer!(layer < C::LAYERS, {
        for word in (0..words).rev() {
            let mut vectors = load::<V, N>(cells, at, word);
            if layer == 0 {
                vectors = C::wire(0, vectors);
            }
            vectors = C::wire(layer + 1, switch(&switches[layer], vectors));
            if layer + 1 < C::LAYERS {
                compare(&mut switches[(layer + 1) % MAX_LAYERS], &vectors);
            }
            store(cells, at, word, vectors);
        }
    });
}

/// Turns the verdicts on the later words of the keys into those on one more word.
#[inline(always)]
fn compare<V: Lanes, const N: usize>(verdicts: &mut [V; 4], vectors: &[V; N]) {
    for i in 0..N / 2 {
        let (early, late) = (vectors[i], vectors[N / 2 + i]);
        verdicts[i] = early.greater(late).or(early.equals(late).and(verdicts[i]));
    }
}

#[inline(always)]
fn switch<V: Lanes, const N: usize>(masks: &[V; 4], mut vectors: [V; N]) -> [V; N] {
    for i in 0..N / 2 {
        let (early, late) = (vectors[i], vectors[N / 2 + i]);
        vectors[i] = masks[i].select(late, early);
        vectors[N / 2 + i] = masks[i].select(early, late);
    }
    vectors
}

#[inline(always)]
fn load<V: Lanes, const N: usize>(cells: &[Cell], at: [usize; N], word: usize) -> [V; N] {
    let mut vectors = [V::zero(); N];
    for i in 0..N {
        vectors[i] = V::load(&cells[at[i] + word]);
    }
    vectors
}

#[inline(always)]
fn store<V: Lanes, const N: usize>(
    cells: &mut [Cell],
    at: [usize; N],
    word: usize,
    vectors: [V; N],
) {
    for i in 0..N {
        vectors[i].store(&mut cells[at[i] + word]);
    }
}
