//! The Continuous select: row `i` is blended into place `i mod r` of a ring of `r` rows. If the
//! live rows are adjacent, each has a place to itself.

use oubliette_primitives::{Buffer, Choice, Result, Rows, Secret, SecretBytes, Space};
use oubliette_protocol::{Failure, SqlState};

use crate::stream::runs;
use crate::{Context, Layout, Stream};

pub(super) fn select<S: Space>(
    space: &S,
    context: &Context,
    stream: &mut dyn Stream,
    layout: &Layout,
    kept: u64,
) -> Result<Rows<S>> {
    let width = layout.width();
    let (mut ring, mut places) = (Rows::scratch(space, width, kept)?, Buffer::default());
    let mut run = LiveRuns::default();
    layout.each_packed(space, stream, &mut |mut number, mut rows| {
        places.resize(places.len().max(rows.len()))?;
        while !rows.is_empty() {
            let first = number % kept;
            let len = (kept - first).min((rows.len() / width) as u64);
            let now;
            (now, rows) = rows.split_at_mut(len as usize * width);
            let places = &mut places[..now.len()];
            ring.read(first, places)?;
            // On the first lap dead rows are copied too, to mark the places that stay unused.
            let first_lap = Choice::new(number < kept);
            let pairs = places.chunks_exact_mut(width).zip(now.chunks_exact(width));
            for (at, (place, row)) in (first..).zip(pairs) {
                let live = Layout::is_live(row);
                place.assign_if(live | first_lap, row);
                run.note(live, at);
            }
            ring.write(first, places)?;
            number += len;
        }
        Ok(())
    })?;
    let message =
        "the continuous select needs rows that are adjacent: reset the setting \"select\"";
    context
        .fail_if(run.count.greater(1), Failure::new(SqlState::NOT_IN_PREREQUISITE_STATE, message));
    unroll(ring, run.start)
}

/// The runs of live rows so far.
#[derive(Default)]
struct LiveRuns {
    count: Secret<u64>,
    /// The place in the ring where the last of them starts.
    start: Secret<u64>,
    is_open: Choice,
}

impl LiveRuns {
    fn note(&mut self, live: Choice, place: u64) {
        let starts = live & !self.is_open;
        self.count += starts.to_word::<u64>();
        starts.assign(&mut self.start, Secret::new(place));
        self.is_open = live;
    }
}

/// The rows of `ring` from `start` round to the one before it: a window on two laps of the ring.
fn unroll<S: Space>(mut ring: Rows<S>, start: Secret<u64>) -> Result<Rows<S>> {
    let (len, width, mut rows) = (ring.len(), ring.width(), Buffer::default());
    ring.resize(2 * len)?;
    for (first, count) in runs(ring.space(), len, width) {
        rows.resize(count * width)?;
        ring.read(first, &mut rows)?;
        ring.write(len + first, &rows)?;
    }
    let mut next = 0;
    ring.compact(|_| {
        next += 1;
        start.less(next)
    })?;
    ring.resize(len)?;
    Ok(ring)
}
