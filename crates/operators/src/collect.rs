//! Holding the live rows of a stream. Each way to select rows is one arm of [`collect`].

use oubliette_primitives::{Byte, Choice, Result, Rows, Secret, Space};
use oubliette_protocol::Type;

use crate::sieve::Sieve;
use crate::stream::batches;
use crate::{Batch, BoxStream, Layout, Needed, Stream, Want};

/// Rows that take fewer bytes than this are compacted without being counted first.
const WORTH_COUNTING: u64 = 64 << 10;
/// The fewest rows that a sieve compacts at a time.
const LEAST_SIEVE: u64 = 512;

/// The live rows of `stream`, in order, packed into scratch memory.
///
/// The rows are counted first. If few are live, they are sifted out in one pass, and the others are
/// never held; or else all are held and compacted.
///
/// # Leakage
/// The number of rows, and how many of them are live.
pub fn collect<S: Space>(space: &S, stream: &mut dyn Stream, layout: &Layout) -> Result<Rows<S>> {
    let bytes = stream.rows().saturating_mul(layout.width() as u64);
    if !stream.is_sparse() || bytes < WORTH_COUNTING.min(space.working_bytes() as u64 / 4) {
        return compact(space, stream, layout);
    }
    let mut counted = Counted::new(space, stream)?;
    let live = counted.live.declassify("the row count of a result");
    match Sieve::new(space, layout, counted.rows(), live, LEAST_SIEVE) {
        Some(sieve) => sieve.run(&mut counted, |rows| rows.compact(Layout::is_live).map(drop)),
        None => compact(space, &mut counted, layout),
    }
}

/// The live rows of `input`, in order, which are collected only if some may be dead.
pub(crate) fn dense<'a, S: Space + 'a>(
    space: &S,
    mut input: BoxStream<'a>,
    needed: &Needed,
) -> Result<BoxStream<'a>> {
    if !input.is_sparse() {
        return Ok(input);
    }
    let layout = Layout::plain(input.types(), needed);
    let rows = collect(space, &mut *input, &layout)?;
    Ok(Box::new(layout.stream(rows)))
}

/// As [`collect`], but reads `stream` only once, and in order.
pub(crate) fn compact<S: Space>(
    space: &S,
    stream: &mut dyn Stream,
    layout: &Layout,
) -> Result<Rows<S>> {
    let mut rows = layout.pack(space, stream, 0)?;
    if stream.is_sparse() {
        drop_dead(&mut rows)?;
    }
    Ok(rows)
}

pub(crate) fn drop_dead<S: Space>(rows: &mut Rows<S>) -> Result<()> {
    let live = rows.compact(Layout::is_live)?;
    rows.resize(live.declassify("the row count of a result"))
}

/// A stream whose conditions have been tested, and need not be again.
struct Counted<'a, S: Space> {
    input: &'a mut dyn Stream,
    /// A byte for each row, which says whether it is live.
    marks: Rows<S>,
    live: Secret<u64>,
}

impl<'a, S: Space> Counted<'a, S> {
    fn new(space: &S, input: &'a mut dyn Stream) -> Result<Self> {
        let (mut marks, mut live) = (Rows::scratch(space, 1, input.rows())?, Secret::new(0));
        for (first, len) in batches(space, input) {
            let batch = input.read(first, len, Want::Only(&Needed::default()))?;
            live += batch.count();
            marks.write(first, &Vec::from_iter(batch.live.into_iter().map(Choice::to_word)))?;
        }
        Ok(Self { input, marks, live })
    }
}

impl<S: Space> Stream for Counted<'_, S> {
    fn types(&self) -> &[Type] {
        self.input.types()
    }

    fn rows(&self) -> u64 {
        self.input.rows()
    }

    fn is_sparse(&self) -> bool {
        true
    }

    fn footprint(&self) -> usize {
        self.input.footprint()
    }

    fn read(&mut self, first: u64, len: usize, _: Want) -> Result<Batch> {
        let mut marks = vec![Byte::new(0); len];
        self.marks.read(first, &mut marks)?;
        let live = Vec::from_iter(marks.into_iter().map(Byte::is_nonzero));
        self.input.read(first, len, Want::Again(&live))
    }
}
