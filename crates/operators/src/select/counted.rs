//! The scan that counts the live rows, before a select is picked.

use oubliette_primitives::{Byte, Result, Rows, Secret, Space};

use crate::stream::map_batches;
use crate::{Batch, Deferred, Needed, Shape, Stream, Want};

/// A stream whose conditions have been tested, and need not be again.
pub(super) struct Counted<'a, S: Space> {
    input: &'a mut dyn Stream,
    /// The columns that are read from now on.
    needed: Needed,
    /// A byte for each row, which says whether it is live.
    marks: Rows<S>,
    pub live: Secret<u64>,
}

impl<'a, S: Space> Counted<'a, S> {
    pub(super) fn new(space: &S, input: &'a mut dyn Stream, needed: Needed) -> Result<Self> {
        let (mut marks, mut live) = (Rows::scratch(space, 1, input.rows())?, Secret::new(0));
        let work = |_, batch: Batch| {
            Ok((batch.count(), Vec::from_iter(batch.live.iter().map(|live| live.to_word()))))
        };
        let want = (Want::Only(&Needed::default()), 1);
        map_batches(space, input, want, &work, &mut |first, (count, run)| {
            live += count;
            marks.write(first, &run)
        })?;
        Ok(Self { input, needed, marks, live })
    }
}

impl<S: Space> Stream for Counted<'_, S> {
    fn shape(&self) -> Shape<'_> {
        Shape { is_sparse: true, ..self.input.shape() }
    }

    fn read(&mut self, first: u64, len: usize, want: Want) -> Result<Batch> {
        self.defer(first, len, want)?()
    }

    fn defer<'s>(&mut self, first: u64, len: usize, _: Want) -> Result<Deferred<'s>>
    where
        Self: 's,
    {
        let mut marks = vec![Byte::new(0); len];
        self.marks.read(first, &mut marks)?;
        let live = Vec::from_iter(marks.into_iter().map(Byte::is_nonzero));
        self.input.defer(first, len, Want::Again(&live, &self.needed))
    }
}
