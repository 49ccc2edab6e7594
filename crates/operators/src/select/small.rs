//! The Small select: a pass over the input for each buffer of results.
//!
//! ObliDB appends each live row to the buffer, at an address that shows which rows are live. Here a
//! [`Collector`] moves every row alike.

use oubliette_primitives::{Buffer, Choice, Collector, Result, Rows, Space};

use crate::{Layout, Stream};

/// The bytes of rows that are taken in at a time: enough to share, and few enough to stay cached.
const INTAKE_BYTES: usize = 1 << 20;

/// The most rows of `width` bytes in each of the two buffers: a power of two.
fn room(width: usize, working: usize) -> usize {
    1 << (working / 4 / width.next_multiple_of(8)).max(Collector::LEAST).ilog2()
}

/// The rows that each pass gives, if `kept` are selected.
pub(crate) fn buffer_len(kept: u64, width: usize, working: usize) -> usize {
    (kept.min(room(width, working) as u64) as usize).next_power_of_two().max(Collector::LEAST)
}

pub(super) fn select<S: Space>(
    space: &S,
    stream: &mut dyn Stream,
    layout: &Layout,
    kept: u64,
) -> Result<Rows<S>> {
    let (padded, working) = (layout.clone().in_words(), space.working_bytes());
    let (width, len) = (padded.width(), buffer_len(kept, layout.width(), working));
    let intake = stream.rows().min(room(width, working).min(INTAKE_BYTES / width) as u64) as usize;
    let mut selected = Rows::scratch(space, layout.width(), kept)?;
    for done in (0..kept).step_by(len) {
        let mut dead = Buffer::zeroed(len * width)?;
        dead.chunks_exact_mut(width).for_each(|row| Layout::mark(row, Choice::FALSE));
        let mut collector = Collector::new(dead, width, done, (intake / len).max(1))?;
        padded.each_packed(space, stream, &mut |_, rows| {
            collector.pour(space, rows, Layout::is_live)
        })?;
        let mut rows = collector.finish(space, Layout::is_live)?;
        let count = (kept - done).min(len as u64) as usize;
        for at in (0..count).take_while(|_| width > layout.width()) {
            rows.copy_within(at * width..at * width + layout.width(), at * layout.width());
        }
        selected.write(done, &rows[..count * layout.width()])?;
    }
    Ok(selected)
}
