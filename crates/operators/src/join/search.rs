//! The one-pass join, for a small parent. That alone is sorted, and each child finds its partner by
//! a binary search in which every step scans a whole level of the tree, for 32 children at once.

use std::sync::Arc;

use oubliette_primitives::vectors::{WordTable, has_vectors, mark_below, mark_equal, vectorised};
use oubliette_primitives::{Buffer, Byte, Choice, Result, Rows, Secret, SecretBytes, Space};
use oubliette_protocol::{Expr, Type};

use super::merge::{Census, Input, encode_keys, is_known};
use super::partner::{Found, Joiner};
use crate::key::Key;
use crate::words::{WORD, Words};
use crate::{Batch, BoxStream, Context, Deferred, Needed, Shape, Stream, Want};

/// The most parents that are searched on a processor without vectors.
const MOST_IN_TURN: u64 = 64;

/// Keys whose payloads start at whole words, each after a word that ends in its marker.
struct Keys {
    keys: Vec<Key>,
    /// The offset of each word of the payloads.
    words: Vec<usize>,
    len: usize,
}

impl Keys {
    fn new(types: &[Type]) -> Self {
        let mut all = Self { keys: Vec::new(), words: Vec::new(), len: 0 };
        for &ty in types {
            let start = all.len + WORD;
            all.keys.push(Key::ascending(ty, start - 1));
            all.len = start + ty.payload_width().next_multiple_of(WORD);
            all.words.extend((start..all.len).step_by(WORD));
        }
        all
    }
}

/// Whether the `parent` fits in trusted memory, and the processor can search it quickly.
pub(super) fn suits(space: &impl Space, context: &Context, parent: &Input) -> Result<bool> {
    let (keys, rows) = (Keys::new(&parent.measure_keys(context)?.0), parent.rows.rows());
    // A table has room for 16 words or more.
    let bytes = (keys.len + parent.cells.width) as u64 * (rows + 256);
    Ok(bytes <= space.working_bytes() as u64 / 4 && (has_vectors() || rows <= MOST_IN_TURN))
}

/// A row for each child, in their order, with those of its columns that are `needed`.
pub(super) fn join<'a, S: Space + 'a>(
    space: &S,
    [child, mut parent]: [Input<'a>; 2],
    needed: &Needed,
    mut joiner: Joiner<'a>,
) -> Result<BoxStream<'a>> {
    let context = joiner.context;
    let ((types, spare), of_parent) = (child.measure_keys(context)?, parent.measure_keys(context)?);
    let (keys, exprs) = (Keys::new(&types), std::mem::take(&mut parent.keys));
    let width = keys.len + parent.cells.width.next_multiple_of(WORD);
    let (mut rows, mut count) = (Rows::scratch(space, width, parent.rows.rows())?, Secret::new(0));
    let fill = |batch: Batch, packed: &mut [Byte]| {
        encode_keys(context, (&keys.keys, &exprs), &batch, (packed, width)).map(|_| batch.live)
    };
    let mut finish = |live: Vec<Choice>, packed: &mut [Byte]| {
        for (row, live) in packed.chunks_exact_mut(width).zip(live) {
            // A row that can have no partner sorts last, and has the greatest key.
            let counts = Census::count(&mut joiner.census, live, is_known(&keys.keys, row));
            let ones = counts.to_word::<u8>() - 1;
            row[..keys.len].iter_mut().for_each(|byte| *byte |= ones);
            count += counts.to_word::<u32>();
        }
    };
    parent.write((&mut rows, 0), (keys.len, of_parent.1), &fill, &mut finish)?;
    rows.sort_by_bytes(keys.len)?;
    let tree = Tree::new(&rows.to_buffer()?, width, &keys, count)?;
    let footprint = spare + 2 * keys.len + 4 * WORD + joiner.footprint;
    let shared = Arc::new(Searcher { joiner, tree, keys, exprs: child.keys });
    Ok(Box::new(Searched { child: child.rows, needed: needed.clone(), footprint, shared }))
}

/// The sorted parents, as a search tree.
struct Tree {
    /// From the leaves up, each word of the keys of a level. Its bits are turned over, so that a
    /// node past the end has the greatest key.
    levels: Vec<Vec<WordTable>>,
    /// Each word of the cells.
    cells: Vec<WordTable>,
    /// How many of the first parents can have partners.
    count: Secret<u32>,
}

impl Tree {
    fn new(rows: &[Byte], width: usize, keys: &Keys, count: Secret<u32>) -> Result<Self> {
        let rows = rows.chunks_exact(width);
        let level = |height: u32| {
            let nodes = rows.clone().skip((1 << height) - 1).step_by(2 << height);
            let table =
                |at: &usize| WordTable::new(nodes.clone().map(|row| !row.load_ordered(*at)));
            keys.words.iter().map(table).collect()
        };
        let levels = (0..usize::BITS - rows.len().leading_zeros()).map(level);
        let cells = (keys.len..width).step_by(WORD);
        let cells = cells.map(|at| WordTable::new(rows.clone().map(|row| row.load(at))));
        Ok(Self {
            levels: levels.collect::<Result<_>>()?,
            cells: cells.collect::<Result<_>>()?,
            count,
        })
    }

    /// For each of `len` keys, the number of parents whose keys are less, and all ones if the next
    /// has that key.
    fn search(&self, keys: &[Words], len: usize) -> [Words; 2] {
        let [mut paths, mut found, mut nodes, mut less, mut equal, mut masks] =
            [(); 6].map(|()| Words::zeroed(len));
        vectorised(
            #[inline(always)]
            || {
                for level in self.levels.iter().rev() {
                    less.fill(Secret::new(0));
                    equal.fill(Secret::new(u32::MAX));
                    for (table, keys) in level.iter().zip(keys) {
                        table.gather(&paths, &mut nodes);
                        let pairs = nodes.iter().zip(&**keys).map(|(node, key)| [!*node, *key]);
                        mark_below(&mut masks, pairs.clone());
                        let verdicts = less.iter_mut().zip(equal.iter().zip(&*masks));
                        verdicts.for_each(|(less, (equal, mask))| *less |= *equal & *mask);
                        mark_equal(&mut masks, pairs);
                        equal.iter_mut().zip(&*masks).for_each(|(equal, mask)| *equal &= *mask);
                    }
                    paths.iter_mut().zip(&*less).for_each(|(path, less)| *path += *path - *less);
                    found.iter_mut().zip(&*equal).for_each(|(found, equal)| *found |= *equal);
                }
            },
        );
        [paths, found]
    }

    /// The cells of the parents at these `places`, back to back.
    fn cells(&self, places: &[Secret<u32>]) -> Result<(Buffer, (usize, usize))> {
        let width = self.cells.len() * WORD;
        let (mut rows, mut words) =
            (Buffer::zeroed(places.len() * width)?, Words::zeroed(places.len()));
        for (at, table) in self.cells.iter().enumerate() {
            table.gather(places, &mut words);
            let pairs = rows.chunks_exact_mut(width).zip(&*words);
            pairs.for_each(|(row, word)| row.store(at * WORD, *word));
        }
        Ok((rows, (0, width)))
    }
}

struct Searched<'a> {
    child: BoxStream<'a>,
    needed: Needed,
    footprint: usize,
    shared: Arc<Searcher<'a>>,
}

struct Searcher<'a> {
    joiner: Joiner<'a>,
    tree: Tree,
    keys: Keys,
    exprs: Vec<&'a Expr>,
}

impl Stream for Searched<'_> {
    fn shape(&self) -> Shape<'_> {
        let Shape { rows, footprint, .. } = self.child.shape();
        let (types, footprint) = (&self.shared.joiner.types, footprint + self.footprint);
        Shape { types, rows, is_sparse: true, footprint }
    }

    fn read(&mut self, first: u64, len: usize, want: Want) -> Result<Batch> {
        self.defer(first, len, want)?()
    }

    fn defer<'s>(&mut self, first: u64, len: usize, want: Want) -> Result<Deferred<'s>>
    where
        Self: 's,
    {
        let (shared, wanted) = (self.shared.clone(), self.shared.joiner.wanted(want));
        let passed = (0..self.child.types().len()).filter(|at| wanted[0].contains(*at));
        let read = Needed::default().and_columns(passed.filter(|at| self.needed.contains(*at)));
        let read = read.and_inputs(shared.exprs.iter().copied());
        let (child, is_settled) = match want {
            Want::Again(live, _) => {
                (self.child.defer(first, len, Want::Again(live, &read))?, Some(live.to_vec()))
            }
            _ => (self.child.defer(first, len, Want::Only(&read))?, None),
        };
        Ok(Box::new(move || {
            let (Searcher { joiner, tree, keys, exprs }, mut batch) = (&*shared, child()?);
            let has_cells = joiner.cells[1].holds_any(|at| wanted[1].contains(at));
            let is_done = is_settled.is_some() && joiner.is_inner() && !has_cells;
            batch.live = is_settled.unwrap_or(batch.live);
            let (mut packed, mut matched) = (Buffer::zeroed(len * keys.len)?, Buffer::zeroed(len)?);
            let values =
                encode_keys(joiner.context, (&keys.keys, exprs), &batch, (&mut packed, keys.len))?;
            let mut partners = None;
            matched.fill(Byte::new(1));
            if !is_done {
                let words = keys.words.iter().map(|at| Words::at(&packed, keys.len, *at));
                let [places, found] = tree.search(&Vec::from_iter(words), len);
                mark_below(&mut matched, places.iter().map(|place| [*place, tree.count]));
                matched.iter_mut().zip(&*found).for_each(|(it, found)| *it &= found.cast::<u8>());
                for marks in values.iter().map(|values| values.marks()) {
                    marks.each_into(&mut matched, 1, 0, [1; 2], |mark, it| it[0] &= mark[0]);
                }
                partners = has_cells.then(|| tree.cells(&places)).transpose()?;
            }
            let keys = values.into_iter().map(Some).collect();
            joiner.finish(Found { batch, keys, matched, partners }, &wanted)
        }))
    }
}
