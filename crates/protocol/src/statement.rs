//! The public part of a statement, and the layout of its secret part.

use serde::{Deserialize, Serialize};

use crate::bounded::nested_list;
use crate::limits::MAX_PARAMETER_BYTES;
use crate::{Alteration, Clauses, Expr, Failure, Plan, SequenceCall, Settings, SqlState};
use crate::{TableSchema, Type, find_table, row_width};

/// As the presence byte of a cell that goes straight into a column that has a sequence, asks for
/// its next value. Such a cell is one of an inserted or imported row, or a parameter that is the
/// whole value of an assignment or of a column in an inserted plan's last [`Plan::Project`].
pub const DEFAULT_CELL: u8 = 2;

/// As the first byte of the only row of a result, says that there is no row. A look-up by a unique
/// key answers so, and its reply has one size whether or not the key exists. Among the rows for a
/// padded table, it marks filler.
pub const ABSENT_ROW: u8 = 0x80;

/// The fewest rows that an insert into a padded table seems to have.
const LEAST_PADDED_INSERT: u64 = 16;

/// The public part of an SQL statement.
///
/// The secret part is [`Statement::parameter_bytes`] long: one cell for each parameter, back to
/// back. The engine cannot check those cells by branching, so it must be safe on any bytes.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Statement {
    /// What to do.
    pub action: Action,
    /// The types of the parameters. Some may be unused.
    pub parameters: Vec<Type>,
    /// The operators that are forced, and the padding.
    pub settings: Settings,
}

/// What a [`Statement`] does.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Action {
    /// Returns the rows of a plan.
    Query {
        /// The rows, which have at least one column.
        plan: Plan,
    },
    /// Returns the rows of a plan, once sequences have given or taken some of their values.
    Draw {
        /// The rows.
        plan: Plan,
        /// What is done for each of them, in order.
        calls: Vec<SequenceCall>,
        /// How many of the first columns are returned.
        shown: usize,
    },
    /// Adds rows to a table.
    Insert {
        /// The table's name.
        table: String,
        /// Whole rows, of the table's types but for their widths.
        source: Source,
        /// What else is done.
        clauses: Clauses,
    },
    /// Gives new values to some columns of some rows.
    Update {
        /// The table's name.
        table: String,
        /// The rows to change, as for a `Delete`. More columns may follow the slot's position.
        rows: Plan,
        /// Distinct positions of columns, each with a value of its type, computed from those rows.
        assignments: Vec<(usize, Expr)>,
        /// What else is done.
        clauses: Clauses,
    },
    /// Removes some rows.
    Delete {
        /// The table's name.
        table: String,
        /// The rows to remove: all the columns of a [`Plan::Target`], passed on unchanged. A row
        /// that comes several times counts once. More columns may follow.
        rows: Plan,
        /// What else is done.
        clauses: Clauses,
    },
    /// Makes an empty table, or another kind of relation. Its secrets follow the parameters.
    Create(Box<TableSchema>),
    /// Gives a relation a new definition, whose secrets follow the parameters.
    Alter(Box<Alteration>),
    /// Gives a relation another name within its schema.
    Rename {
        /// The whole name that it has.
        table: String,
        /// The new one, without the schema.
        name: String,
    },
    /// Removes relations, and the sequences that they own.
    Drop {
        /// Their names.
        names: Vec<String>,
        /// Whether to remove what depends on them too, and not fail.
        cascade: bool,
    },
    /// Empties the tables of these names, and starts the sequences among them anew.
    Truncate(Vec<String>),
    /// Says when foreign keys are checked for the rest of the transaction.
    SetConstraints {
        /// Their names, or none for all.
        names: Vec<String>,
        /// Whether at the commit, and not after each statement.
        deferred: bool,
    },
    /// Does all of these in turn, or none. Their secret parts lie back to back. None of them is a
    /// `Rename` or a `Several`, and the last one's count is the answer.
    Several(#[serde(deserialize_with = "nested_list")] Vec<Statement>),
}

impl Action {
    /// Whether it may change anything, and so must be committed before it is acknowledged.
    pub fn writes(&self) -> bool {
        match self {
            Self::Query { .. } => false,
            Self::Several(steps) => !steps.is_empty(),
            _ => true,
        }
    }

    /// The definition whose secrets go with it.
    pub fn schema(&self) -> Option<&TableSchema> {
        match self {
            Self::Create(schema) => Some(schema),
            Self::Alter(alteration) => Some(&alteration.schema),
            _ => None,
        }
    }
}

/// Where an [`Action::Insert`] gets its rows.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Source {
    /// This many rows of these types, which follow the parameters in the secret part.
    Rows(usize, Vec<Type>),
    /// The rows of each plan in turn, all computed before the table changes. `INSERT ... SELECT`
    /// has one plan, and `VALUES` with expressions has one for each row.
    Plans(Vec<Plan>),
}

impl Statement {
    /// A statement without parameters.
    pub fn new(action: Action) -> Self {
        Self { action, parameters: Vec::new(), settings: Settings::default() }
    }

    /// A statement that adds `rows` rows, sent as its secret part, to `table`.
    pub fn insert_rows(table: &TableSchema, rows: usize) -> Self {
        let action = Action::Insert {
            table: table.name.clone(),
            source: Source::Rows(rows, table.types()),
            clauses: Clauses::default(),
        };
        Self::new(action)
    }

    /// If the statement adds listed rows to a padded table, makes them up with filler to a power of
    /// two, or to the statement's own padding if that is more. `cells` is its secret part.
    pub fn pad_rows(&mut self, cells: &mut Vec<u8>, tables: &[TableSchema]) {
        let Action::Insert { table, source: Source::Rows(rows, types), .. } = &mut self.action
        else {
            return;
        };
        let Ok(TableSchema { pad: Some(pad), .. }) = find_table(tables, table) else {
            return;
        };
        let width = row_width(types);
        let rounded = (*rows as u64).next_power_of_two().max(LEAST_PADDED_INSERT);
        let wanted = rounded.max(self.settings.pad.unwrap_or(0)).min(*pad) as usize;
        while *rows < wanted.min(MAX_PARAMETER_BYTES / width) {
            cells.push(ABSENT_ROW);
            cells.resize(cells.len() + width - 1, 0);
            *rows += 1;
        }
    }

    /// The length of the secret part.
    pub fn parameter_bytes(&self) -> usize {
        let more = match &self.action {
            Action::Insert { source: Source::Rows(rows, types), .. } => {
                row_width(types).saturating_mul(*rows)
            }
            Action::Several(steps) => {
                steps.iter().map(Self::parameter_bytes).fold(0, usize::saturating_add)
            }
            other => other.schema().map_or(0, TableSchema::secrets_len),
        };
        row_width(&self.parameters).saturating_add(more)
    }
}

impl Failure {
    /// Refuses a statement whose values are over [`MAX_PARAMETER_BYTES`].
    pub fn too_many_values() -> Self {
        let message = format!("the statement's values take over {} MiB", MAX_PARAMETER_BYTES >> 20);
        Self::new(SqlState::LIMIT_EXCEEDED, message).with_help("split it into smaller statements")
    }
}
