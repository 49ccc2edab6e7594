//! One sweep of a circuit over packed rows.
//!
//! Rows are packed in groups of four: the first cell of a group holds the first word of each row,
//! and so on. The leading words decide how the switches are set, and the other words follow
//! through all layers of the circuit with one load and one store.

// Closures would be compiled without the caller's vector instructions, so the loops are plain.
#![allow(clippy::needless_range_loop)]

use core::marker::PhantomData;

use super::circuit::{Butterfly, Circuit, Narrowing, Rising, Sorter, Widening};
use super::groups::Groups;
use super::lanes::{Cell, Job, Lanes, Processor};

/// Repeats `$body` for each layer of a circuit, with a number that the compiler knows.
macro_rules! each_layer {
    ($layer:ident of $circuit:ty, $body:block) => {
        each_layer!($layer of $circuit, $body, 0 1 2 3 4 5)
    };
    ($layer:ident of $circuit:ty, $body:block, $($number:literal)*) => {
        $(if const { $number < <$circuit>::LAYERS } {
            let $layer: usize = $number;
            $body
        })*
    };
}

/// The settings of a circuit's switches, layer by layer, with a spare layer at the end.
type Switches<V> = [[V; 4]; 7];

/// What sets the switches.
#[derive(Clone, Copy, Debug)]
pub(super) enum Rule {
    /// The lesser key goes first. Keys are so many words long. Equal keys stay put.
    Keys(usize),
    /// Rows trade places if either has a certain bit set in its first word: one bit for each layer.
    Tags([u32; 3]),
}

/// The order of a run of layers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Order {
    /// From distant rows to near ones.
    Narrowing,
    /// As `Narrowing`, but the first layer joins each block's first row with its last. For keys.
    Mirrored,
    /// From near rows to distant ones. For tags.
    Widening,
}

/// Which rows meet.
#[derive(Clone, Copy, Debug)]
pub(super) enum Shape {
    /// Up to three layers, the nearest of which joins groups that are `gap` apart. The last block
    /// may be cut short only if there is one layer.
    Butterfly { layers: u32, gap: usize, order: Order },
    /// The three layers among eight neighbours.
    Neighbours(Order),
    /// A whole sort of each eight neighbours. For keys.
    Sorter,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Pass {
    /// The cells in each group.
    pub words: usize,
    pub rule: Rule,
    pub shape: Shape,
}

impl Pass {
    /// Runs over an even number of groups, with the best instructions at hand.
    pub fn run(&self, cells: &mut [Cell]) {
        self.run_on(Processor::best(), cells);
    }

    fn run_on(&self, on: Processor, cells: &mut [Cell]) {
        let (words, shape) = (self.words, self.shape);
        let gap = if let Shape::Butterfly { gap, .. } = shape { gap } else { 1 };
        match self.rule {
            Rule::Keys(1) => merge(on, shape, Sweep { cells, words, gap, steering: ShortKeys }),
            Rule::Keys(n) => merge(on, shape, Sweep { cells, words, gap, steering: LongKeys(n) }),
            Rule::Tags(bits) => route(on, shape, Sweep { cells, words, gap, steering: Tags(bits) }),
        }
    }
}

fn merge(on: Processor, shape: Shape, sweep: Sweep<impl Steering>) {
    match shape {
        Shape::Sorter => sweep.through::<2, Sorter>(on),
        Shape::Butterfly { layers, order: Order::Mirrored, .. } => match layers {
            1 => sweep.through::<2, Butterfly<true>>(on),
            2 => sweep.through::<4, Butterfly<true>>(on),
            _ => sweep.through::<8, Butterfly<true>>(on),
        },
        _ => narrow(on, shape, sweep),
    }
}

fn route(on: Processor, shape: Shape, sweep: Sweep<Tags>) {
    match shape {
        Shape::Neighbours(Order::Widening) => sweep.through::<2, Widening>(on),
        Shape::Butterfly { layers: 2, order: Order::Widening, .. } => {
            sweep.through::<4, Rising>(on)
        }
        Shape::Butterfly { layers: 3, order: Order::Widening, .. } => {
            sweep.through::<8, Rising>(on)
        }
        _ => narrow(on, shape, sweep),
    }
}

fn narrow(on: Processor, shape: Shape, sweep: Sweep<impl Steering>) {
    match shape {
        Shape::Butterfly { layers: 1, .. } => sweep.through::<2, Butterfly<false>>(on),
        Shape::Butterfly { layers: 2, .. } => sweep.through::<4, Butterfly<false>>(on),
        Shape::Butterfly { .. } => sweep.through::<8, Butterfly<false>>(on),
        _ => sweep.through::<2, Narrowing>(on),
    }
}

struct Sweep<'a, S> {
    cells: &'a mut [Cell],
    words: usize,
    gap: usize,
    steering: S,
}

impl<S: Steering> Sweep<'_, S> {
    fn through<const N: usize, C: Circuit<N>>(self, on: Processor) {
        on.run(Through::<S, N, C>(self, PhantomData));
    }
}

struct Through<'a, S, const N: usize, C>(Sweep<'a, S>, PhantomData<C>);

impl<S: Steering, const N: usize, C: Circuit<N>> Job for Through<'_, S, N, C> {
    #[inline(always)]
    fn run<V: Lanes>(self) {
        let Sweep { cells, words, gap, steering } = self.0;
        let (stride, len) = (gap * words, cells.len());
        let (mut block, mut column) = (0, 0);
        while block < len {
            let facing = if C::MIRRORED { stride - words - column } else { column };
            let halves = [block + column, block + N / 2 * stride + facing];
            if N > 2 || halves[1] < len {
                let groups = &mut Groups::<N>::new(cells, halves, stride, words);
                let mut switches = [[V::zero(); 4]; 7];
                for word in steering.lead::<V, N, C>(groups, &mut switches)..groups.words() {
                    let mut vectors = groups.load::<V>(word);
                    each_layer!(layer of C, {
                        vectors = switch(&switches[layer], C::wire(layer, vectors));
                    });
                    groups.store(word, C::wire(C::LAYERS, vectors));
                }
            }
            column += words;
            if column == stride {
                (block, column) = (block + N * stride, 0);
            }
        }
    }
}

/// A [`Rule`] that the compiler knows.
trait Steering: Copy {
    /// Sends the leading words through the circuit, notes the switches, and counts the words.
    fn lead<V: Lanes, const N: usize, C: Circuit<N>>(
        self,
        groups: &mut Groups<N>,
        switches: &mut Switches<V>,
    ) -> usize;
}

/// Steering by a single word, which stays in registers throughout.
trait OneWord: Copy {
    fn crossed<V: Lanes>(self, layer: usize, early: V, late: V) -> V;
}

#[derive(Clone, Copy)]
struct ShortKeys;

impl OneWord for ShortKeys {
    #[inline(always)]
    fn crossed<V: Lanes>(self, _: usize, early: V, late: V) -> V {
        early.greater(late)
    }
}

#[derive(Clone, Copy)]
struct Tags([u32; 3]);

impl OneWord for Tags {
    #[inline(always)]
    fn crossed<V: Lanes>(self, layer: usize, early: V, late: V) -> V {
        early.or(late).shift_left(63 - self.0[layer])
    }
}

impl<S: OneWord> Steering for S {
    #[inline(always)]
    fn lead<V: Lanes, const N: usize, C: Circuit<N>>(
        self,
        groups: &mut Groups<N>,
        switches: &mut Switches<V>,
    ) -> usize {
        let mut vectors = groups.load::<V>(0);
        each_layer!(layer of C, {
            vectors = C::wire(layer, vectors);
            for i in 0..N / 2 {
                switches[layer][i] = self.crossed(layer, vectors[i], vectors[N / 2 + i]);
            }
            vectors = switch(&switches[layer], vectors);
        });
        groups.store(0, C::wire(C::LAYERS, vectors));
        1
    }
}

/// Each layer must see all of a key before it moves any of it. So the words go through one layer
/// at a time, and are compared for the next on their way back to memory.
#[derive(Clone, Copy)]
struct LongKeys(usize);

impl Steering for LongKeys {
    #[inline(always)]
    fn lead<V: Lanes, const N: usize, C: Circuit<N>>(
        self,
        groups: &mut Groups<N>,
        switches: &mut Switches<V>,
    ) -> usize {
        let words = self.0.min(groups.words());
        for word in (0..words).rev() {
            compare(&mut switches[0], &C::wire(0, groups.load::<V>(word)));
        }
        each_layer!(layer of C, {
            for word in (0..words).rev() {
                let mut vectors = groups.load::<V>(word);
                if layer == 0 {
                    vectors = C::wire(0, vectors);
                }
                vectors = C::wire(layer + 1, switch(&switches[layer], vectors));
                if layer + 1 < C::LAYERS {
                    compare(&mut switches[layer + 1], &vectors);
                }
                groups.store(word, vectors);
            }
        });
        words
    }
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

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use std::vec::Vec;

    proptest! {
        #![proptest_config(oubliette_testkit::seeded(16))]

        #[test]
        fn every_pass_agrees_with_the_portable_path(
            words in prop::collection::vec(prop_oneof![any::<u64>(), 0..2_u64], 32 * 4 * 4),
            bits in [0..64_u32, 0..64_u32, 0..64_u32],
        ) {
            let bytes: Vec<u8> = words.into_iter().flat_map(u64::to_le_bytes).collect();
            for rule in [Rule::Keys(1), Rule::Keys(3), Rule::Tags(bits)] {
                let mut shapes = std::vec![Shape::Sorter];
                for order in [Order::Narrowing, Order::Mirrored, Order::Widening] {
                    shapes.push(Shape::Neighbours(order));
                    shapes.extend((1..=3).map(|layers| Shape::Butterfly { layers, gap: 2, order }));
                }
                for shape in shapes {
                    let pass = Pass { words: 4, rule, shape };
                    let (mut fast, mut portable) = (bytes.clone(), bytes.clone());
                    pass.run(fast.as_chunks_mut().0);
                    pass.run_on(Processor::Any, portable.as_chunks_mut().0);
                    prop_assert!(fast == portable, "{pass:?}");
                }
            }
        }
    }
}
