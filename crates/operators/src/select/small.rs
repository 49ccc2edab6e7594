//! The Small select: a pass over the input for each buffer of results.
//!
//! ObliDB appends each live row to the buffer, at an address that shows which rows are live. Here
//! every row is appended, and the buffer is compacted whenever it is full.

use oubliette_primitives::{Heap, Result, Rows, Secret, Space};

use crate::sieve::{Mesh, Sieve};
use crate::{Layout, Stream};

/// The fewest rows that are compacted at a time.
const LEAST_BUFFER: u64 = 512;

/// The buffer with which `kept` rows are selected.
pub(crate) fn mesh(kept: u64, width: usize, working: usize) -> Mesh {
    Mesh::new(kept, LEAST_BUFFER, width, working)
}

pub(super) fn select<S: Space>(
    space: &S,
    stream: &mut dyn Stream,
    layout: &Layout,
    kept: u64,
) -> Result<Rows<S>> {
    let width = layout.width();
    let (mut selected, mut done) = (Rows::scratch(space, width, kept)?, 0);
    let compact = |rows: &mut Rows<Heap>| rows.compact(Layout::is_live).map(drop);
    while done < kept {
        let mesh = mesh(kept - done, width, space.working_bytes());
        let (mut sieve, mut rank) = (Sieve::new(mesh, width, &compact)?, Secret::new(0_u64));
        layout.each_packed(space, stream, &mut |_, rows| {
            if done > 0 {
                for row in rows.chunks_exact_mut(width) {
                    let live = Layout::is_live(row);
                    Layout::mark(row, live & rank.at_least(done));
                    rank += live.to_word::<u64>();
                }
            }
            sieve.pour(rows)
        })?;
        selected.write(done, &sieve.finish()?.to_buffer()?)?;
        done += mesh.kept;
    }
    Ok(selected)
}
