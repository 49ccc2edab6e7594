//! Fresh rows that threads fill, a run at a time and in order.

use std::cell::RefCell;

use oubliette_primitives::{Buffer, Byte, Result, Rows, Space};

use crate::stream::in_rounds;
use crate::{Batch, Deferred, Shape, Stream, UNCHECKED, Want};

/// The rows that are yet to be filled.
pub(crate) enum Target<'a, S: Space> {
    /// In plain memory each thread writes where they lie, which spares a copy and a wipe.
    Plain(&'a mut [Byte]),
    Stored(&'a mut Rows<S>, u64),
}

/// Some of those rows, which any thread may fill.
pub(crate) enum Run<'a> {
    InPlace(&'a mut [Byte]),
    Apart(Buffer, usize),
}

impl<'a, S: Space> Target<'a, S> {
    /// The `rows` from number `first` on, which are zeros.
    pub(crate) fn new(rows: &'a mut Rows<S>, first: u64) -> Result<Self> {
        if rows.contiguous().is_none() {
            return Ok(Self::Stored(rows, first));
        }
        let start = first as usize * rows.width();
        // Work that is to stop is lent nothing.
        let all = rows.contiguous().ok_or(oubliette_primitives::Error::Stopped)?;
        all.get_mut(start..).map(Self::Plain).ok_or(UNCHECKED)
    }

    /// The next so many `bytes`.
    pub(crate) fn take(&mut self, bytes: usize) -> Result<Run<'a>> {
        match self {
            Self::Plain(rest) => rest.split_off_mut(..bytes).map(Run::InPlace).ok_or(UNCHECKED),
            Self::Stored(..) => Ok(Run::Apart(Buffer::default(), bytes)),
        }
    }

    /// Takes back the earliest run that is out.
    pub(crate) fn put(&mut self, run: Run) -> Result<()> {
        if let (Self::Stored(rows, next), Run::Apart(bytes, len)) = (self, run) {
            rows.write(*next, &bytes)?;
            *next += (len / rows.width()) as u64;
        }
        Ok(())
    }
}

impl Run<'_> {
    pub(crate) fn bytes(&mut self) -> Result<&mut [Byte]> {
        match self {
            Self::InPlace(bytes) => Ok(bytes),
            Self::Apart(bytes, len) => bytes.resize(*len).map(|()| &mut **bytes),
        }
    }
}

/// Writes a batch into its rows, given the number of the first.
pub(crate) type Fill<'a, T> = &'a (dyn Fn(u64, Batch, &mut [Byte]) -> Result<T> + Sync);

/// Gives each row of `stream` one of the zeroed `rows` from number `base` on. `fill` runs on any
/// thread, and may take `spare` bytes for each row. `finish` then gets the batches in order.
pub(crate) fn fill_rows<S: Space, T: Send>(
    stream: &mut dyn Stream,
    (rows, base): (&mut Rows<S>, u64),
    (fill, spare): (Fill<T>, usize),
    finish: &mut dyn FnMut(T, &mut [Byte]),
) -> Result<()> {
    let (space, width) = (rows.space().clone(), rows.width());
    let target = RefCell::new(Target::new(rows, base)?);
    let Shape { rows, footprint, .. } = stream.shape();
    let mut fetch = |first, len: usize| {
        let batch = stream.defer(first, len, Want::All)?;
        let mut run = target.borrow_mut().take(len * width)?;
        Ok(Box::new(move || Ok((fill(first, batch()?, run.bytes()?)?, run))) as Deferred<_>)
    };
    let size = (rows, footprint.saturating_add(width + spare));
    in_rounds(&space, size, &mut fetch, &mut |_, (filled, mut run): (T, Run)| {
        finish(filled, run.bytes()?);
        target.borrow_mut().put(run)
    })
}
