//! What the host may know of a table's contents, from which plans are chosen.

use serde::{Deserialize, Serialize};

/// Bounds on a table, each rounded up to a power of two. None depends on any query.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Statistics {
    /// The number of rows.
    pub rows: u64,
    /// For each column, the number of its distinct values, where that is known.
    pub distinct: Vec<Option<u64>>,
}
