//! Measures how many stash slots each scheme needs at full load, and extrapolates the tail.
//!
//! `cargo run --release -p oubliette-tree-oram --example stash_tail [ACCESSES [WORK]]`
//!
//! docs/stash.md explains the method and holds the results.

use std::error::Error;

use oubliette_primitives::Random;
use oubliette_primitives::path::{Label, Leaf};
use oubliette_tree_oram::probe::Probe;
use oubliette_tree_oram::{Circuit, Eviction, Path};

type Outcome<T = ()> = Result<T, Box<dyn Error>>;

const SHOWN: &str = "an example";
/// The fit leaves out the head of the distribution, and points that rest on few accesses.
const FIT_BELOW: f64 = 1.0 / 256.0;
const FIT_AT_LEAST: u64 = 300;
const SMALLEST_TREE: usize = 128;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Work {
    /// Every block in turn: the order that keeps each block in the tree for longest.
    InTurn,
    AtRandom,
    /// As `InTurn`, taking two blocks out and then putting both back.
    TakeAndPut,
    /// As `InTurn`, with a new bulk load after each round.
    AfterLoad,
    /// From empty to full by `put` alone, again and again.
    Filling,
    /// As `Filling`, from 128 blocks, adding a level each time that the tree is full.
    Growing,
}

trait Subject: Sized {
    fn load(capacity: usize, leaves: &[Leaf]) -> Outcome<Self>;
    fn access(&mut self, old: Label, new: Label) -> Outcome;
    fn take(&mut self, old: Label) -> Outcome;
    fn put(&mut self, new: Label, decoy: Leaf) -> Outcome;
    fn demand(&self) -> usize;
    fn deepen(&mut self, _capacity: usize) -> Outcome {
        Err("only Circuit ORAM grows by adding levels".into())
    }
}

struct Real<E>(Probe, std::marker::PhantomData<E>);

impl<E: Eviction> Subject for Real<E> {
    fn load(capacity: usize, leaves: &[Leaf]) -> Outcome<Self> {
        Ok(Self(Probe::load::<E>(capacity as u64, leaves)?, Default::default()))
    }
    fn access(&mut self, old: Label, new: Label) -> Outcome {
        Ok(self.0.access(old, new)?)
    }
    fn take(&mut self, old: Label) -> Outcome {
        Ok(self.0.take(old)?)
    }
    fn put(&mut self, new: Label, decoy: Leaf) -> Outcome {
        Ok(self.0.put(new, decoy.0)?)
    }
    fn demand(&self) -> usize {
        self.0.demand().declassify(SHOWN) as usize
    }
    fn deepen(&mut self, capacity: usize) -> Outcome {
        Ok(self.0.deepen(capacity as u64)?)
    }
}

/// Path ORAM without the oblivious sort, which takes nearly all of its time. Blocks are their id
/// and leaf. `main` checks that its counts are exactly those of the real one.
struct PlainPath {
    levels: u32,
    buckets: Vec<(usize, [(u32, u32); 4])>,
    stash: Vec<(u32, u32)>,
}

fn plain(label: Label) -> (u32, u32) {
    (label.id().declassify(SHOWN), label.leaf().0.declassify(SHOWN))
}

fn bucket(depth: u32, leaf: u32) -> usize {
    (1 << depth | leaf & ((1 << depth) - 1)) as usize
}

impl PlainPath {
    fn refill(&mut self, leaf: u32, without: Option<(u32, u32)>) {
        for depth in 1..=self.levels {
            let (len, blocks) = &mut self.buckets[bucket(depth, leaf)];
            self.stash.extend(&blocks[..std::mem::take(len)]);
        }
        let mut pool = std::mem::take(&mut self.stash);
        pool.retain(|block| Some(*block) != without && !self.place(*block, leaf));
        self.stash = pool;
    }

    fn place(&mut self, block: (u32, u32), path: u32) -> bool {
        for depth in (1..=self.levels.min((block.1 ^ path).trailing_zeros())).rev() {
            let (len, blocks) = &mut self.buckets[bucket(depth, path)];
            if let Some(slot) = blocks.get_mut(*len) {
                (*slot, *len) = (block, *len + 1);
                return true;
            }
        }
        false
    }
}

impl Subject for PlainPath {
    fn load(capacity: usize, leaves: &[Leaf]) -> Outcome<Self> {
        let buckets = vec![Default::default(); capacity];
        let mut tree = Self { levels: capacity.ilog2() - 1, buckets, stash: Vec::new() };
        let blocks = (0..).zip(leaves.iter().map(|leaf| leaf.0.declassify(SHOWN)));
        tree.stash = blocks.filter(|block| !tree.place(*block, block.1)).collect();
        Ok(tree)
    }
    fn access(&mut self, old: Label, new: Label) -> Outcome {
        self.take(old).map(|()| self.stash.push(plain(new)))
    }
    fn take(&mut self, old: Label) -> Outcome {
        self.refill(plain(old).1, Some(plain(old)));
        Ok(())
    }
    fn put(&mut self, new: Label, decoy: Leaf) -> Outcome {
        self.refill(decoy.0.declassify(SHOWN), None);
        self.stash.push(plain(new));
        Ok(())
    }
    fn demand(&self) -> usize {
        self.stash.len()
    }
}

/// For each number of slots, how many accesses needed more than that.
fn measure<T: Subject>(work: Work, blocks: usize, accesses: usize) -> Outcome<Vec<u64>> {
    let mut seed = [work as u8; 32];
    seed[0] = blocks.ilog2() as u8;
    let mut random = Random::from_seed(seed);
    let mut order = Random::new(&mut random);
    let mut draw = || Leaf::new(random.word().cast());
    let mut leaves: Vec<Leaf> = (0..blocks).map(|_| draw()).collect();
    let mut tree = T::load(blocks, &leaves)?;
    let mut counts = vec![0_u64; 128];
    for step in 0..accesses {
        let id = match work {
            Work::AtRandom => order.below(blocks as u64).declassify(SHOWN) as usize,
            _ => step % blocks,
        };
        match work {
            Work::AfterLoad if id == 0 => tree = T::load(blocks, &leaves)?,
            Work::Filling if id == 0 => tree = T::load(blocks, &[])?,
            Work::Growing if id == 0 => tree = T::load(SMALLEST_TREE, &[])?,
            Work::Growing if id >= SMALLEST_TREE && id.is_power_of_two() => tree.deepen(2 * id)?,
            _ => {}
        }
        let label = |id: usize, leaf| Label::new((id as u32).into(), leaf);
        if work == Work::TakeAndPut && id % 2 == 0 {
            tree.take(label(id, leaves[id]))?;
            tree.take(label(id + 1, leaves[id + 1]))?;
        }
        let old = std::mem::replace(&mut leaves[id], draw());
        match work {
            Work::TakeAndPut | Work::Filling | Work::Growing => {
                tree.put(label(id, leaves[id]), draw())?
            }
            _ => tree.access(label(id, old), label(id, leaves[id]))?,
        }
        counts[tree.demand()] += 1;
    }
    let above = (1..counts.len()).map(|slots| counts[slots..].iter().sum());
    Ok(above.take_while(|count| *count > 0).collect())
}

/// The least-squares line through the tail: bits of probability at no slots, and for each slot.
fn fit(above: &[u64], accesses: usize) -> Option<(f64, f64)> {
    let points = above.iter().enumerate().filter(|(_, count)| **count >= FIT_AT_LEAST);
    let points = points.map(|(slots, count)| (slots as f64, *count as f64 / accesses as f64));
    let (xs, ys): (Vec<f64>, Vec<f64>) =
        points.filter(|point| point.1 < FIT_BELOW).map(|(x, p)| (x, -p.log2())).unzip();
    let mean = |values: &[f64]| values.iter().sum::<f64>() / values.len() as f64;
    let (x0, y0) = (mean(&xs), mean(&ys));
    let covariance: f64 = xs.iter().zip(&ys).map(|(x, y)| (x - x0) * (y - y0)).sum();
    let slope = covariance / xs.iter().map(|x| (x - x0).powi(2)).sum::<f64>();
    (xs.len() >= 3).then_some((y0 - slope * x0, slope))
}

fn report<T: Subject, E: Eviction>(scheme: &str, accesses: usize) -> Outcome {
    let slots = Probe::load::<E>(1 << 10, &[])?.slots();
    for (work, log_blocks, accesses) in [
        (Work::InTurn, 16, accesses),
        (Work::InTurn, 10, accesses / 10),
        (Work::InTurn, 20, accesses / 10),
        (Work::AtRandom, 16, accesses / 10),
        (Work::TakeAndPut, 16, accesses),
        (Work::AfterLoad, 16, accesses / 10),
        (Work::Filling, 16, accesses / 10),
        (Work::Growing, 16, accesses / 10),
    ] {
        let unasked = std::env::args().nth(2).is_some_and(|only| only != format!("{work:?}"));
        if unasked || (work == Work::Growing && scheme != "Circuit") {
            continue;
        }
        let above = measure::<T>(work, 1 << log_blocks, accesses)?;
        println!("{scheme}, {work:?}, 2^{log_blocks} blocks, {accesses} accesses");
        println!("  needing more than 0, 1, ... slots: {above:?}");
        match fit(&above, accesses) {
            Some((base, slope)) => println!(
                "  most {}; {slope:.2} bits a slot; 2^-64 at {:.1} slots; 2^-{:.0} at {slots}",
                above.len(),
                (64.0 - base) / slope,
                base + slope * slots as f64
            ),
            None => println!("  most {}; too few points for a fit", above.len()),
        }
    }
    Ok(())
}

fn main() -> Outcome {
    let accesses = std::env::args().nth(1).map_or(Ok(100_000_000), |count| count.parse())?;
    for work in [Work::InTurn, Work::AtRandom, Work::TakeAndPut, Work::AfterLoad, Work::Filling] {
        let (blocks, accesses) = (1 << 10, accesses / 500);
        if measure::<PlainPath>(work, blocks, accesses)?
            != measure::<Real<Path>>(work, blocks, accesses)?
        {
            return Err(format!("{work:?}: the plain Path ORAM differs from the real one").into());
        }
    }
    report::<Real<Circuit>, Circuit>("Circuit", accesses)?;
    report::<PlainPath, Path>("Path", accesses)
}
