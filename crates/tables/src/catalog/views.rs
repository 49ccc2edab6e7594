//! Reading a view without its tables.

use oubliette_primitives::{Buffer, Byte, SecretBytes};
use oubliette_protocol::{Failure, Statement};

use super::{Catalog, DAMAGED};

impl Catalog {
    /// A statement that has been checked, with plans in the place of the views that it scans, and
    /// the cells of the parameters that those add. It must run in the mode
    /// [for views](crate::mode::Mode::for_views).
    ///
    /// # Leakage
    /// The plans of the views.
    pub(crate) fn expand_views(
        &self,
        statement: &Statement,
    ) -> Result<(Statement, Buffer), Failure> {
        let (mut expanded, mut cells) = (statement.clone(), Buffer::zeroed(0)?);
        expanded.expand_views(&self.schemas, &mut |at, view| {
            let secrets: &[Byte] = &self.tables[at].secrets.bytes;
            let (plan, rest) = secrets.split_at_checked(view.compiled[0]).ok_or(DAMAGED)?;
            let (own, start) = (rest.get(..view.compiled[1]).ok_or(DAMAGED)?, cells.len());
            cells.resize(start + own.len())?;
            cells[start..].copy_from_slice(own);
            Ok(plan.declassify("the plan of a view, which holds no literal"))
        })?;
        Ok((expanded, cells))
    }
}
