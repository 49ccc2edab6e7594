//! Rows that are sorted in another form than they are kept in.

use super::Rows;
use crate::{Buffer, Byte, Result, Space};

/// About how many bytes are recoded or repacked at a time, which the processor's first cache holds.
pub(super) const STAGE_BYTES: usize = 4 << 10;

/// The form that a [`Recoding`] is to give.
#[derive(Clone, Copy, PartialEq)]
pub enum Towards {
    /// That in which the order of the bytes is the order that is wanted.
    Sortable,
    /// That in which the rows are kept.
    Plain,
}

/// Turns each row into a form of the same width, and back.
pub trait Recoding: Sync {
    /// Changes `new`, which is a copy of the whole rows in `old`, to their other form.
    fn recode(&self, towards: Towards, old: &[Byte], new: &mut [Byte]);
}

impl<S: Space> Rows<S> {
    /// Recodes every row.
    #[doc(hidden)]
    pub fn recode(&mut self, towards: Towards, recoding: &dyn Recoding) -> Result<()> {
        let mut stage = Buffer::zeroed(STAGE_BYTES.next_multiple_of(self.width))?;
        self.sweep(true, |_, all| {
            for rows in all.chunks_mut(stage.len()) {
                let old = &mut stage[..rows.len()];
                old.copy_from_slice(rows);
                recoding.recode(towards, old, rows);
            }
            Ok(())
        })
    }
}
