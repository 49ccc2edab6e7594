//! One sweep of a circuit over packed rows.
//!
//! Rows are packed in groups of four: the first cell of a group holds the first word of each row,
//! and so on. The leading words decide how the switches are set, and the other words follow
//! through all layers of the circuit with one load and one store.

// Closures would be compiled without the caller's vector instructions, so the loops are plain.
#![allow(clippy::needless_range_loop)]

use core::marker::PhantomData;

use super::circuit::{Balanced, Butterfly, Circuit, Mirror, Narrowing, Rising, Turn, Widening};
use super::groups::{Columns, Facing, Grid, Groups, Visit};
use super::lanes::{Cell, Job, Lanes, Processor};
use super::threads::{SHARES, Threads};

/// Repeats `$body` for each layer of a circuit, with a number that the compiler knows.
macro_rules! each_layer {
    ($layer:ident of $circuit:ty, $body:block) => {
        each_layer!($layer of $circuit, $body, 0 1 2)
    };
    ($layer:ident of $circuit:ty, $body:block, $($number:literal)*) => {
        $(if const { $number < <$circuit>::LAYERS } {
            let $layer: usize = $number;
            $body
        })*
    };
}

/// The settings of a circuit's switches, layer by layer, with a spare layer at the end.
type Switches<V> = [[V; 4]; 4];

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
    /// As `Mirrored`, in each lane by itself. For keys.
    Folded,
    /// Each layer is as the first of `Folded`, which makes a balanced merger. For keys.
    Balanced,
    /// From near rows to distant ones. For tags.
    Widening,
}

/// Which rows meet.
#[derive(Clone, Copy, Debug)]
pub(super) enum Shape {
    /// Up to three layers, the nearest of which joins groups that are `gap` apart. The last block
    /// may be cut short only if there is one layer, and `Mirrored` takes no more.
    Butterfly { layers: u32, gap: usize, order: Order },
    /// The three layers among eight neighbours.
    Neighbours(Order),
    /// The [`Turn`] of that stage. For keys.
    Turn(u8),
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
    pub fn run(&self, cells: &mut [Cell], threads: Threads) {
        let (on, grid) = (Processor::best(), self.grid());
        if !threads.are_shared() {
            return self.run_on(on, Columns::all(cells, grid));
        }
        let block = grid.stripes * grid.gap * grid.words;
        let shares = SHARES.div_ceil(cells.len().div_ceil(block));
        let blocks = cells.chunks_mut(block).map(|block| Columns::all(block, grid));
        threads.each(blocks.flat_map(|block| block.split(shares)), |share| self.run_on(on, share));
    }

    fn grid(&self) -> Grid {
        let words = self.words;
        let Shape::Butterfly { layers, gap, order } = self.shape else {
            return Grid { words, gap: 1, stripes: 2, facing: Facing::Straight };
        };
        let facing = match order {
            Order::Narrowing | Order::Widening => Facing::Straight,
            Order::Balanced if layers > 1 => Facing::Alternating,
            _ => Facing::Mirrored,
        };
        Grid { words, gap, stripes: 1 << layers, facing }
    }

    fn run_on(&self, on: Processor, columns: Columns) {
        let (grid, shape) = (self.grid(), self.shape);
        match self.rule {
            // With no layers, any word may lead.
            _ if matches!(shape, Shape::Turn(0)) => {
                Sweep { columns, grid, steering: ShortKeys }.through::<2, Turn<0>>(on);
            }
            Rule::Keys(1) => merge(on, shape, Sweep { columns, grid, steering: ShortKeys }),
            Rule::Keys(2) => merge(on, shape, Sweep { columns, grid, steering: DoubleKeys }),
            Rule::Keys(n) => merge(on, shape, Sweep { columns, grid, steering: LongKeys(n) }),
            Rule::Tags(bits) => route(on, shape, Sweep { columns, grid, steering: Tags(bits) }),
        }
    }
}

fn merge(on: Processor, shape: Shape, sweep: Sweep<impl Steering>) {
    match shape {
        Shape::Turn(1) => sweep.through::<2, Turn<1>>(on),
        Shape::Turn(_) => sweep.through::<2, Turn<2>>(on),
        Shape::Butterfly { layers, order, .. } if order != Order::Narrowing => {
            match (order, layers) {
                (Order::Mirrored, _) => sweep.through::<2, Mirror>(on),
                (_, 1) => sweep.through::<2, Butterfly<true>>(on),
                (Order::Balanced, 2) => sweep.through::<4, Balanced>(on),
                (Order::Balanced, _) => sweep.through::<8, Balanced>(on),
                (_, 2) => sweep.through::<4, Butterfly<true>>(on),
                _ => sweep.through::<8, Butterfly<true>>(on),
            }
        }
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
    columns: Columns<'a>,
    grid: Grid,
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
        let Sweep { columns, grid, steering } = self.0;
        let gap = if C::NEIGHBOURS { 1 } else { grid.gap };
        let grid = Grid { gap, stripes: N, facing: C::FACING, ..grid };
        let column = Column::<S, V, C>(steering, PhantomData);
        // For the narrowest rows, the loop over words would cost as much as the words.
        match grid.words {
            1 if const { V::IS_QUICK && S::NARROW[0] } => {
                columns.each(Grid { words: 1, ..grid }, &column)
            }
            2 if const { V::IS_QUICK && S::NARROW[1] } => {
                columns.each(Grid { words: 2, ..grid }, &column)
            }
            _ => columns.each(grid, &column),
        }
    }
}

/// Sends one column through the circuit `C`.
struct Column<S, V, C>(S, PhantomData<(V, C)>);

impl<S: Steering, V: Lanes, const N: usize, C: Circuit<N>> Visit<N> for Column<S, V, C> {
    #[inline(always)]
    fn visit(&self, groups: &mut Groups<N>) {
        let mut switches = [[V::zero(); 4]; 4];
        for word in self.0.lead::<V, N, C>(groups, &mut switches)..groups.words() {
            let mut vectors = groups.load::<V>(word);
            each_layer!(layer of C, {
                vectors = follow(&switches[layer], C::wire(layer, vectors));
            });
            groups.store(word, C::wire(C::LAYERS, vectors));
        }
    }
}

/// A [`Rule`] that the compiler knows.
trait Steering: Copy {
    /// Whether rows of one word, and of two, are common.
    const NARROW: [bool; 2];

    /// Sends the leading words through the circuit, notes the switches, and counts the words.
    fn lead<V: Lanes, const N: usize, C: Circuit<N>>(
        self,
        groups: &mut Groups<N>,
        switches: &mut Switches<V>,
    ) -> usize;
}

/// Steering by a single word, which stays in registers throughout.
trait OneWord: Copy {
    /// Whether that word may be all of a row.
    const MAY_BE_ALONE: bool;

    fn crossed<V: Lanes>(self, layer: usize, early: V, late: V) -> V;
}

#[derive(Clone, Copy)]
struct ShortKeys;

impl OneWord for ShortKeys {
    const MAY_BE_ALONE: bool = true;

    #[inline(always)]
    fn crossed<V: Lanes>(self, _: usize, early: V, late: V) -> V {
        early.greater(late)
    }
}

#[derive(Clone, Copy)]
struct Tags([u32; 3]);

impl OneWord for Tags {
    const MAY_BE_ALONE: bool = false;

    #[inline(always)]
    fn crossed<V: Lanes>(self, layer: usize, early: V, late: V) -> V {
        let bit = V::splat(1 << self.0[layer]);
        early.or(late).and(bit).equals(bit)
    }
}

impl<S: OneWord> Steering for S {
    const NARROW: [bool; 2] = [S::MAY_BE_ALONE, true];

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

/// Keys of two words, which go through the circuit together.
#[derive(Clone, Copy)]
struct DoubleKeys;

impl Steering for DoubleKeys {
    const NARROW: [bool; 2] = [false, true];

    #[inline(always)]
    fn lead<V: Lanes, const N: usize, C: Circuit<N>>(
        self,
        groups: &mut Groups<N>,
        switches: &mut Switches<V>,
    ) -> usize {
        let (mut high, mut low) = (groups.load::<V>(0), groups.load::<V>(1));
        each_layer!(layer of C, {
            (high, low) = (C::wire(layer, high), C::wire(layer, low));
            for i in 0..N / 2 {
                switches[layer][i] = low[i].greater(low[N / 2 + i]);
            }
            compare(&mut switches[layer], &high);
            (high, low) = (switch(&switches[layer], high), follow(&switches[layer], low));
        });
        groups.store(0, C::wire(C::LAYERS, high));
        groups.store(1, C::wire(C::LAYERS, low));
        2
    }
}

/// Each layer must see all of a key before it moves any of it. So the words go through one layer
/// at a time, and are compared for the next on their way back to memory.
#[derive(Clone, Copy)]
struct LongKeys(usize);

impl Steering for LongKeys {
    const NARROW: [bool; 2] = [false; 2];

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
                vectors = C::wire(layer + 1, follow(&switches[layer], vectors));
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

/// Moves the words that the next layer waits for.
#[inline(always)]
fn switch<V: Lanes, const N: usize>(masks: &[V; 4], mut vectors: [V; N]) -> [V; N] {
    for i in 0..N / 2 {
        let (early, late) = (vectors[i], vectors[N / 2 + i]);
        vectors[i] = masks[i].select(late, early);
        vectors[N / 2 + i] = masks[i].select(early, late);
    }
    vectors
}

/// Moves any other words.
#[inline(always)]
fn follow<V: Lanes, const N: usize>(masks: &[V; 4], mut vectors: [V; N]) -> [V; N] {
    for i in 0..N / 2 {
        [vectors[i], vectors[N / 2 + i]] = masks[i].swap([vectors[i], vectors[N / 2 + i]]);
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
            let keys = [(1, 1), (2, 1), (2, 2), (4, 1), (4, 2), (4, 3)];
            let rules = keys.map(|(words, keys)| (words, Rule::Keys(keys)));
            for (words, rule) in rules.into_iter().chain([2, 4].map(|words| (words, Rule::Tags(bits)))) {
                let (mut shapes, orders) = match rule {
                    Rule::Keys(_) => {
                        let mirror = Shape::Butterfly { layers: 1, gap: 2, order: Order::Mirrored };
                        let shapes = Vec::from_iter((0..3).map(Shape::Turn).chain([mirror]));
                        (shapes, &[Order::Narrowing, Order::Folded, Order::Balanced][..])
                    }
                    Rule::Tags(_) => (Vec::new(), &[Order::Narrowing, Order::Widening][..]),
                };
                for &order in orders {
                    shapes.push(Shape::Neighbours(order));
                    shapes.extend((1..=3).map(|layers| Shape::Butterfly { layers, gap: 2, order }));
                }
                for shape in shapes {
                    let pass = Pass { words, rule, shape };
                    let (mut fast, mut portable) = (bytes.clone(), bytes.clone());
                    pass.run(fast.as_chunks_mut().0, Threads::of(&crate::Heap));
                    pass.run_on(Processor::Any, Columns::all(portable.as_chunks_mut().0, pass.grid()));
                    prop_assert!(fast == portable, "{pass:?}");
                }
            }
        }
    }
}
