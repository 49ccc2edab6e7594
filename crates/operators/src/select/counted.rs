//! The scan that counts the live rows, before a select is picked.

use oubliette_primitives::{Byte, Choice, Result, Rows, Secret, Space};

use crate::stream::batches;
use crate::{Batch, Needed, Shape, Stream, Want};

/// A stream whose conditions have been tested, and need not be again.
pub(super) struct Counted<'a, S: Space> {
    input: &'a mut dyn Stream,
    /// A byte for each row, which says whether it is live.
    marks: Rows<S>,
    pub live: Secret<u64>,
}

impl<'a, S: Space> Counted<'a, S> {
    pub(super) fn new(space: &S, input: &'a mut dyn Stream) -> Result<Self> {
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
    fn shape(&self) -> Shape<'_> {
        Shape { is_sparse: true, ..self.input.shape() }
    }

    fn read(&mut self, first: u64, len: usize, _: Want) -> Result<Batch> {
        let mut marks = vec![Byte::new(0); len];
        self.marks.read(first, &mut marks)?;
        let live = Vec::from_iter(marks.into_iter().map(Byte::is_nonzero));
        self.input.read(first, len, Want::Again(&live))
    }
}
