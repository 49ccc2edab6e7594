//! The bounds that every schema and statement keeps.

/// The most digits in a `NUMERIC`.
pub const MAX_PRECISION: u8 = 38;
/// The width of `TEXT`, and of `VARCHAR` with no width, in bytes.
pub const DEFAULT_TEXT_WIDTH: u16 = 256;
/// The widest `VARCHAR`, in bytes.
pub const MAX_TEXT_WIDTH: u16 = 32_768;
/// The widest row of a table or of any step of a plan, in bytes, presence bytes included.
pub const MAX_ROW_WIDTH: usize = 65_536;
/// The most columns in a table or in any step of a plan.
pub const MAX_COLUMNS: usize = 1_000;
/// The longest name of a table, column or index, in bytes.
pub const MAX_NAME_LENGTH: usize = 63;
/// The deepest nesting of plan steps and expressions, counted together.
pub const MAX_DEPTH: usize = 100;
/// The most plan steps, expression nodes and ranges in a statement, and the most parameters.
pub const MAX_NODES: usize = 65_536;
/// The most bytes of parameters, or of inserted rows, that go with one statement.
pub const MAX_PARAMETER_BYTES: usize = 16 << 20;
/// The most rows that a join may pair up, before any condition but its equalities is tested.
pub const MAX_JOIN_ROWS: u64 = 100_000_000;
/// The most bytes that those pairs may take, where they have to be held.
pub const MAX_JOIN_BYTES: u64 = 4 << 30;
