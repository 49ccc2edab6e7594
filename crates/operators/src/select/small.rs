//! The Small select: a pass over the input for each buffer of results.
//!
//! ObliDB appends each live row to the buffer, at an address that shows which rows are live. Here
//! every row is appended, and the buffer is compacted whenever it is full.

use oubliette_primitives::{Heap, Result, Rows, Secret, Space};

use crate::sieve::{Mesh, Sieve};
use crate::{Layout, Stream};

/// The fewest rows that are compacted at a time.
const LEAST_BUFFER: u64 = 512;
/// The bytes of rows and their tags that a compaction routes in one pass. More are repacked twice.
const ONE_PASS_BYTES: usize = 768 << 10;

/// The buffer with which `kept` rows are selected.
pub(crate) fn mesh(kept: u64, width: usize, working: usize) -> Mesh {
    let mesh = Mesh::new(kept, LEAST_BUFFER, width, working);
    let one_pass = (ONE_PASS_BYTES / (width.next_multiple_of(8) + 16)) as u64;
    let one_pass = one_pass - one_pass % LEAST_BUFFER;
    if one_pass > 2 * mesh.kept {
        Mesh { capacity: mesh.capacity.min(one_pass), ..mesh }
    } else {
        mesh
    }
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
        let (mut sieve, mut rank) = (Sieve::new(&Heap, mesh, width, &compact)?, Secret::new(0_u64));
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
