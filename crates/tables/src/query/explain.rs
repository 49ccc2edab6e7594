//! What a statement would do, and what the host would learn from it.

use oubliette_protocol::message::Step;
use oubliette_protocol::{Failure, Result, Statement};

use crate::catalog::Catalog;

pub(crate) fn explain(
    _catalog: &Catalog,
    _working: usize,
    _statement: &Statement,
) -> Result<Vec<Step>> {
    Err(Failure::unsupported("EXPLAIN"))
}
