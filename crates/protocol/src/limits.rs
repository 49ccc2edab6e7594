//! The bounds that every schema and statement keeps.
//!
//! A later version may raise one, but never lower it: stores and programs depend on them.
//! [Documents](crate::documents) and [volumes](crate::volume) state their own.

// Values and rows.

/// The most digits in a `NUMERIC`.
pub const MAX_PRECISION: u8 = 38;
/// The width at which a column of text starts, in bytes.
pub const LEAST_TEXT_WIDTH: u16 = 16;
/// The width of `TEXT` in a padded table, and of most strings that meet no column, in bytes.
pub const DEFAULT_TEXT_WIDTH: u16 = 256;
/// The widest `VARCHAR`, in bytes. The type of `a || b` stops growing here.
pub const MAX_TEXT_WIDTH: u16 = 32_768;
/// The widest row of a table or of any step of a plan, in bytes, presence bytes included.
pub const MAX_ROW_WIDTH: usize = 65_536;
/// The most columns in a table or in any step of a plan.
pub const MAX_COLUMNS: usize = 1_000;

// Tables.

/// The longest name of a table, column or index, in bytes.
pub const MAX_NAME_LENGTH: usize = 63;
/// The most indexes on one table. A write has all their stashes in trusted memory at once.
pub const MAX_INDEXES: usize = 64;
/// The most keys, foreign keys and checks of one table.
pub const MAX_CONSTRAINTS: usize = 256;
/// The most columns in one of those, or in an index.
pub const MAX_KEY_COLUMNS: usize = 32;
/// The most rows to which a table can be padded.
pub const MAX_TABLE_PAD: u64 = 1 << 28;
/// The most bytes that those rows can take.
pub const MAX_PADDED_BYTES: u64 = 1 << 40;

// The catalog, which is held in trusted memory and travels in one message.

/// The most tables in a store.
pub const MAX_TABLES: usize = 4_096;
/// The most columns in all of them.
pub const MAX_STORE_COLUMNS: usize = 65_536;
/// The most keys, foreign keys and checks in all of them.
pub const MAX_STORE_CONSTRAINTS: usize = 8_192;
/// The most bytes that the defaults, checks and views of all of them take.
pub const MAX_STORE_SECRETS: usize = 8 << 20;

/// The most bytes of the plan and the literals by which a view is read without its tables.
pub const MAX_COMPILED_VIEW: usize = 64 << 10;
/// The most savepoints of a transaction that have writes between them.
pub const MAX_SAVEPOINTS: usize = 1_024;

// Statements. `LIMIT`, `OFFSET` and the padding of a statement need no bound but that of a `u64`,
// since no step is given more rows than it could have without them.

/// The deepest nesting of plan steps and expressions, counted together.
pub const MAX_DEPTH: usize = 100;
/// The most plan steps, expression nodes and ranges in a statement, and the most parameters. Each
/// value in an `IN` list takes two parameters.
pub const MAX_NODES: usize = 65_536;
/// The most bytes of parameters, or of inserted rows, that go with one statement.
pub const MAX_PARAMETER_BYTES: usize = 16 << 20;
/// The widest pattern of a `LIKE`, in bytes. Each of them is tried at each byte of the text.
pub const MAX_PATTERN_WIDTH: usize = 4_096;
/// The most users, and the most tables, in one [`Grant`](crate::Grant).
pub const MAX_GRANT_NAMES: usize = 1_024;

// The work of a statement.

/// The most rows that a join may pair up, before any condition but its equalities is tested.
pub const MAX_JOIN_ROWS: u64 = 100_000_000;
/// The most bytes of rows that one step may hold, unless [`HELD_PER_STORED`] allows more.
pub const MAX_HELD_BYTES: u64 = 4 << 30;
/// A step may always hold so many times the largest table that its statement has read, so that a
/// table of any size can be sorted and exported.
pub const HELD_PER_STORED: u64 = 4;
