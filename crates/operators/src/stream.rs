//! How rows pass from one operator to the next.

use oubliette_primitives::{Choice, Result, Secret, Space, Task};
use oubliette_protocol::{Expr, Type, row_width};

use crate::{UNCHECKED, Vector};

/// The most bytes in a batch, so that it stays in the processor's cache.
const BATCH_BYTES: usize = 256 << 10;
/// The most rows in a batch: more would save no more overhead.
pub(crate) const BATCH_ROWS: usize = 4096;
/// The most batches that threads share at a time.
const ROUND_BATCHES: usize = 16;
/// As few as keep two threads busy, where one row is more than a batch.
const LEAST_SHARED: usize = 4;

/// A run of rows, by columns.
pub struct Batch {
    /// Each column, or `None` for one that is not [`Needed`].
    pub columns: Vec<Option<Vector>>,
    /// For each row, whether it counts. A dead row is computed like any other, and never fails.
    pub live: Vec<Choice>,
}

impl Batch {
    /// `len` live rows.
    pub(crate) fn new(columns: Vec<Option<Vector>>, len: usize) -> Self {
        Self { columns, live: vec![Choice::TRUE; len] }
    }

    /// The number of live rows.
    pub(crate) fn count(&self) -> Secret<u64> {
        self.live.iter().fold(Secret::new(0), |count, live| count + live.to_word())
    }

    /// The column at this position.
    ///
    /// # Errors
    /// If there is none, or it was not needed.
    pub fn column(&self, at: usize) -> Result<&Vector> {
        self.columns.get(at).and_then(Option::as_ref).ok_or(UNCHECKED)
    }
}

/// What a reader asks of a [`Stream`], which may give more.
#[derive(Clone, Copy)]
pub enum Want<'a> {
    /// Which rows are live, and every column that the stream was made for.
    All,
    /// Which rows are live, and these columns.
    Only(&'a Needed),
    /// These columns, of rows that an earlier read has found to be live or dead as given.
    Again(&'a [Choice], &'a Needed),
}

impl Want<'_> {
    /// Whether the column at this position is asked for.
    pub fn includes(self, column: usize) -> bool {
        !matches!(self, Self::Only(needed) | Self::Again(_, needed) if !needed.contains(column))
    }
}

/// What is public about a [`Stream`].
#[derive(Clone, Copy)]
pub struct Shape<'a> {
    /// The types of the columns.
    pub types: &'a [Type],
    /// The number of rows, dead ones included.
    pub rows: u64,
    /// Whether some rows may be dead.
    pub is_sparse: bool,
    /// A bound on the bytes that each row of a batch takes while it is read.
    pub footprint: usize,
}

/// What is left of making a [`Batch`] once its memories have been read. Any thread may run it.
pub type Deferred<'a, T = Batch> = Box<dyn FnOnce() -> Result<T> + Send + 'a>;

/// A public number of rows, which can be read any number of times.
pub trait Stream {
    /// What is public about the rows.
    fn shape(&self) -> Shape<'_>;

    /// `len` rows from row `first` on: at least one, and none past the end.
    fn read(&mut self, first: u64, len: usize, want: Want) -> Result<Batch>;

    /// As [`read`](Self::read), but all that needs no memory may be left for later.
    fn defer<'s>(&mut self, first: u64, len: usize, want: Want) -> Result<Deferred<'s>>
    where
        Self: 's,
    {
        let batch = self.read(first, len, want)?;
        Ok(Box::new(|| Ok(batch)))
    }

    /// [`Shape::types`].
    fn types(&self) -> &[Type] {
        self.shape().types
    }

    /// [`Shape::rows`].
    fn rows(&self) -> u64 {
        self.shape().rows
    }

    /// [`Shape::is_sparse`].
    fn is_sparse(&self) -> bool {
        self.shape().is_sparse
    }
}

impl<T: Stream + ?Sized> Stream for &mut T {
    fn shape(&self) -> Shape<'_> {
        T::shape(self)
    }

    fn read(&mut self, first: u64, len: usize, want: Want) -> Result<Batch> {
        T::read(self, first, len, want)
    }

    fn defer<'s>(&mut self, first: u64, len: usize, want: Want) -> Result<Deferred<'s>>
    where
        Self: 's,
    {
        T::defer(self, first, len, want)
    }
}

/// Any [`Stream`].
pub type BoxStream<'a> = Box<dyn Stream + 'a>;

/// Shows `visit` each batch of `stream` in turn, with the number of its first row.
///
/// # Leakage
/// The number of rows, and whatever the stream and `visit` leak.
pub fn for_each_batch(
    space: &impl Space,
    stream: &mut dyn Stream,
    visit: &mut dyn FnMut(u64, Batch) -> Result<()>,
) -> Result<()> {
    map_batches(space, stream, (Want::All, 0), &|_, batch| Ok(batch), visit)
}

/// Runs `work` on each batch of `stream`, on the space's threads, and shows `visit` the outcomes in
/// order. Both get the number of the batch's first row. `work` may take `spare` bytes for each row.
///
/// Only this thread uses the space, so what that sees does not depend on the threads' timing.
pub(crate) fn map_batches<T: Send>(
    space: &impl Space,
    stream: &mut dyn Stream,
    (want, spare): (Want, usize),
    work: &(dyn Fn(u64, Batch) -> Result<T> + Sync),
    visit: &mut dyn FnMut(u64, T) -> Result<()>,
) -> Result<()> {
    let Shape { rows, footprint, .. } = stream.shape();
    let mut fetch = |first, len| {
        let deferred = stream.defer(first, len, want)?;
        Ok(Box::new(move || work(first, deferred()?)) as Deferred<T>)
    };
    in_rounds(space, (rows, footprint.saturating_add(spare)), &mut fetch, visit)
}

/// As [`map_batches`], for so many rows of that footprint. `fetch` gets each batch's first row and
/// length on this thread, and gives what is left to do.
pub(crate) fn in_rounds<'a, T: Send>(
    space: &impl Space,
    (rows, footprint): (u64, usize),
    fetch: &mut dyn FnMut(u64, usize) -> Result<Deferred<'a, T>>,
    visit: &mut dyn FnMut(u64, T) -> Result<()>,
) -> Result<()> {
    let (mut runs, room) = (runs(space, rows, footprint), round_len(space, footprint));
    let mut next = |batches: usize| {
        let round = runs.by_ref().take(batches);
        let job = |(first, len): (u64, usize)| {
            space.expect_work(len.saturating_mul(footprint))?;
            Ok((first, fetch(first, len)?))
        };
        round.map(job).collect::<Result<Vec<_>>>()
    };
    // While the others work on one round, this thread shows the one before and fetches the one after.
    let (mut jobs, mut done) = (next(room.div_ceil(2))?, Vec::new());
    while !jobs.is_empty() {
        let mut ahead = Ok(Vec::new());
        done = work_beside(space, jobs, &mut || {
            ahead = show(&mut done, visit).and_then(|()| next(room / 2));
        });
        jobs = ahead?;
        if jobs.is_empty() {
            show(&mut done, visit)?;
            jobs = next(1)?;
        }
    }
    Ok(())
}

/// The batches that threads share at a time, if a row takes `footprint` bytes.
pub(crate) fn round_len(space: &impl Space, footprint: usize) -> usize {
    let batch = BATCH_BYTES.max(footprint);
    let worthwhile = (ROUND_BATCHES * BATCH_BYTES / batch).max(LEAST_SHARED);
    (space.working_bytes() / 2 / batch).clamp(1, worthwhile)
}

/// Runs `jobs` on the space's threads, and shows `visit` each one's number and outcome, in order.
pub(crate) fn share<T: Send>(
    space: &impl Space,
    jobs: Vec<(u64, Deferred<T>)>,
    visit: &mut dyn FnMut(u64, T) -> Result<()>,
) -> Result<()> {
    show(&mut work_beside(space, jobs, &mut || ()), visit)
}

fn show<T>(
    outcomes: &mut Vec<(u64, Result<T>)>,
    visit: &mut dyn FnMut(u64, T) -> Result<()>,
) -> Result<()> {
    outcomes.drain(..).try_for_each(|(at, outcome)| visit(at, outcome?))
}

/// The outcomes of `jobs`, which this thread helps with once it has done its `own` work.
fn work_beside<T: Send>(
    space: &impl Space,
    jobs: Vec<(u64, Deferred<T>)>,
    own: &mut dyn FnMut(),
) -> Vec<(u64, Result<T>)> {
    let mut jobs =
        Vec::from_iter(jobs.into_iter().map(|(at, job)| (at, Some(job), Err(UNCHECKED))));
    let mut tasks = Vec::from_iter(jobs.iter_mut().map(|(_, job, outcome)| {
        || {
            if let Some(job) = job.take() {
                *outcome = job();
            }
        }
    }));
    match &mut tasks[..] {
        [only] => {
            own();
            only();
        }
        all => space.spread_beside(&mut Vec::from_iter(all.iter_mut().map(|it| it as Task)), own),
    }
    drop(tasks);
    jobs.into_iter().map(|(at, _, outcome)| (at, outcome)).collect()
}

/// The first row and the length of each batch of `stream`.
pub(crate) fn batches<S: Space>(
    space: &S,
    stream: &dyn Stream,
) -> impl Iterator<Item = (u64, usize)> + use<S> {
    let Shape { rows, footprint, .. } = stream.shape();
    runs(space, rows, footprint)
}

/// The first row and the length of each batch of `rows` rows, which take `footprint` bytes each.
pub(crate) fn runs<S: Space>(
    space: &S,
    rows: u64,
    footprint: usize,
) -> impl Iterator<Item = (u64, usize)> + use<S> {
    let step = if rows > 1 { batch_len(space, footprint) } else { 1 };
    (0..rows).step_by(step).map(move |first| (first, (rows - first).min(step as u64) as usize))
}

/// The rows in a batch, if each takes `footprint` bytes.
pub(crate) fn batch_len(space: &impl Space, footprint: usize) -> usize {
    let budget = BATCH_BYTES.min(space.working_bytes() / 4);
    (budget / footprint.saturating_add(size_of::<Choice>())).clamp(1, BATCH_ROWS)
}

/// One row of no columns.
pub fn one_row() -> BoxStream<'static> {
    Box::new(OneRow::new(Vec::new()))
}

pub(crate) struct OneRow {
    types: Vec<Type>,
    cells: Vec<Vector>,
}

impl OneRow {
    pub(crate) fn new(cells: Vec<Vector>) -> Self {
        Self { types: cells.iter().map(Vector::ty).collect(), cells }
    }
}

impl Stream for OneRow {
    fn shape(&self) -> Shape<'_> {
        Shape { types: &self.types, rows: 1, is_sparse: false, footprint: row_width(&self.types) }
    }

    fn read(&mut self, _first: u64, len: usize, _: Want) -> Result<Batch> {
        Ok(Batch::new(self.cells.iter().cloned().map(Some).collect(), len))
    }
}

/// The columns of a stream that later steps use. No other is read, computed or moved.
#[derive(Clone, Debug, Default)]
pub struct Needed(Vec<bool>);

impl Needed {
    /// The first `columns` columns.
    pub fn all(columns: usize) -> Self {
        Self(vec![true; columns])
    }

    /// Whether the column at this position is needed.
    pub fn contains(&self, column: usize) -> bool {
        self.0.get(column) == Some(&true)
    }

    /// These, and the columns at the given positions.
    #[must_use]
    pub fn and_columns(mut self, columns: impl IntoIterator<Item = usize>) -> Self {
        for column in columns {
            self.0.resize(self.0.len().max(column + 1), false);
            self.0[column] = true;
        }
        self
    }

    /// These, but for the column at this position.
    pub(crate) fn remove(&mut self, column: usize) {
        self.0.get_mut(column).into_iter().for_each(|needed| *needed = false);
    }

    /// These, and the columns that the expressions read.
    #[must_use]
    pub fn and_inputs<'a>(self, exprs: impl IntoIterator<Item = &'a Expr>) -> Self {
        exprs.into_iter().fold(self, Self::and_input)
    }

    fn and_input(self, expr: &Expr) -> Self {
        match expr {
            Expr::Column(column) => self.and_columns([*column]),
            Expr::Parameter(_) => self,
            Expr::Within { value, .. } => self.and_input(value),
            Expr::Call(_, operands) => operands.iter().fold(self, Self::and_input),
        }
    }

    /// These, as those of the first `columns` columns and those of the rest.
    pub fn split(mut self, columns: usize) -> [Self; 2] {
        let rest = self.0.split_off(columns.min(self.0.len()));
        [self, Self(rest)]
    }

    /// Those of `items`, one for each column, that are needed.
    pub fn among<'a, T>(&self, items: &'a [T]) -> impl Iterator<Item = &'a T> {
        items.iter().zip(&self.0).filter_map(|(item, needed)| needed.then_some(item))
    }
}
