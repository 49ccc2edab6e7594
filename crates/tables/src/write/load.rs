//! Rows on their way into a table.

use oubliette_operators::Needed;
use oubliette_primitives::{Buffer, Byte, Choice, Persistent, Result, Rows, SecretBytes};
use oubliette_protocol::{
    ABSENT_ROW, Column, DEFAULT_CELL, Failure, Halt, SqlState, TableSchema, Type, require,
    row_width,
};

use super::draft::Draft;
use super::sequences_of;
use crate::catalog::Catalog;
use crate::checks::cells::{Validator, invalid_cell};

/// An import under way. Its rows wait in scratch memory, so dropping it changes nothing.
pub struct Load<S: Persistent> {
    pub(crate) schema: TableSchema,
    types: Vec<Type>,
    /// The columns whose cells may ask for the next value of a sequence.
    sequences: Vec<(usize, String)>,
    /// Whether the table is padded, and so takes filler among its rows.
    padded: bool,
    /// The rows so far, or why some were lost.
    rows: Result<Rows<S>>,
}

impl<S: Persistent> Load<S> {
    /// For rows of the types of `schema`, which go into `table`.
    pub(crate) fn new(space: &S, schema: &TableSchema, table: &TableSchema) -> Result<Self> {
        let (rows, types) = (Ok(Rows::scratch(space, schema.row_width(), 0)?), schema.types());
        let sequences = sequences_of(table, &[], &Needed::all(types.len()));
        Ok(Self { schema: schema.clone(), types, sequences, padded: table.pad.is_some(), rows })
    }

    /// Adds whole rows of cells, from any client. For a padded table, a row that starts
    /// with [`ABSENT_ROW`] is filler.
    ///
    /// # Leakage
    /// The number of rows, filler included, and whether it failed.
    ///
    /// # Errors
    /// If the bytes are not a whole number of rows or a cell is not valid, which adds none; or if
    /// memory fails, after which the load can only be dropped.
    pub fn push(&mut self, rows: &[Byte]) -> Result<(), Failure> {
        if !rows.len().is_multiple_of(self.schema.row_width()) {
            return Err(wrong_length());
        }
        let staged = self.rows.as_mut().map_err(|error| error.clone())?;
        let pushed = match admit(&self.types, &self.sequences, rows, self.padded) {
            Ok(rows) => staged.push(&rows),
            Err(Halt::Refused(failure)) => return Err(failure),
            Err(Halt::Broken(error)) => Err(error),
        };
        Ok(pushed.inspect_err(|error| self.rows = Err(error.clone()))?)
    }

    pub(crate) fn len(&self) -> u64 {
        self.rows.as_ref().map_or(0, Rows::len)
    }

    /// The rows for `table`. Fails unless that takes them as it did when they were admitted.
    pub(crate) fn into_draft(self, table: &TableSchema) -> Result<Draft<S>, Halt> {
        let sequences = sequences_of(table, &[], &Needed::all(self.types.len()));
        if (sequences, table.pad.is_some()) != (self.sequences, self.padded) {
            let message = format!("table {:?} was altered while its rows were read", table.name);
            return Err(Failure::new(SqlState::OBJECT_IN_USE, message).into());
        }
        Ok(Draft {
            rows: self.rows.map_err(Failure::from)?,
            types: self.types,
            is_sparse: self.padded,
        })
    }
}

/// Whole rows of any bytes from a client, unless a cell is not valid. One in a column of the
/// `sequences` may ask for its default. If they are `padded`, filler is all zeros but for its mark.
pub(crate) fn admit(
    types: &[Type],
    sequences: &[(usize, String)],
    given: &[Byte],
    padded: bool,
) -> Result<Buffer, Halt> {
    let mut rows = Buffer::copy_of(given)?;
    let mut filler = Buffer::zeroed(row_width(types))?;
    filler[0] = Byte::new(ABSENT_ROW);
    let mut drawn =
        Vec::from_iter(sequences.iter().map(|(at, _)| (row_width(&types[..*at]), Byte::new(0))));
    let (validator, mut all_valid) = (Validator::new(types), Choice::TRUE);
    for row in rows.chunks_exact_mut(filler.len()) {
        for (offset, presence) in &mut drawn {
            *presence = row[*offset];
            presence.equals(DEFAULT_CELL).assign(&mut row[*offset], Byte::new(1));
        }
        let mut valid = validator.accepts(row);
        drawn.iter().for_each(|&(offset, presence)| row[offset] = presence);
        if padded {
            let is_filler = row[0].equals(ABSENT_ROW);
            row.assign_if(is_filler, &filler);
            valid |= is_filler;
        }
        all_valid &= valid;
    }
    require(all_valid, invalid_cell)?;
    Ok(rows)
}

pub(crate) fn wrong_length() -> Failure {
    Failure::new(SqlState::PROTOCOL_VIOLATION, "the values do not have the length of their types")
}

/// The schema that the table will have, or a failure unless `added` rows can be loaded under
/// `schema`. Of that, only the columns and indexes count: constraints are the catalog's. Its
/// columns may be wider or narrower than the table's.
pub(crate) fn check(
    catalog: &Catalog,
    schema: &TableSchema,
    added: u64,
) -> Result<TableSchema, Failure> {
    schema.check()?;
    let plain =
        |column: &Column| !column.not_null && column.default.is_none() && column.owns.is_none();
    let bare =
        schema.constraints.is_empty() && (schema.pad, schema.declared_storage) == (None, None);
    let mut whole = match catalog.position(&schema.name) {
        Some(at) => catalog.schemas[at].expect("table")?.clone(),
        None if bare && schema.prefix_len == 0 && schema.columns.iter().all(plain) => {
            let mut new = TableSchema::new(&schema.name, schema.columns.clone());
            new.reveal(&[]);
            TableSchema { id: catalog.next_id(), ..new }
        }
        None => {
            let message = format!("table {:?} does not exist", schema.name);
            let help = "an import cannot create constraints, defaults or options; use CREATE TABLE";
            return Err(Failure::new(SqlState::UNDEFINED_TABLE, message).with_help(help));
        }
    };
    let names =
        |table: &TableSchema| Vec::from_iter(table.columns.iter().map(|it| it.name.clone()));
    if names(&whole) != names(schema) || !whole.takes(&schema.types()) {
        let message = format!("the columns are not those of table {:?}", schema.name);
        let help = "import into another table";
        return Err(Failure::new(SqlState::TYPE_MISMATCH, message).with_help(help));
    }
    for index in schema.indexes.iter().filter(|index| !index.implied) {
        if whole.index_of(&index.columns()).is_some_and(|old| !whole.indexes[old].implied) {
            continue;
        }
        if whole.index_names().any(|it| it == index.name)
            || whole.is_index_elsewhere(&index.name, &catalog.schemas)
        {
            let message = format!("index {:?} already exists", index.name);
            return Err(Failure::new(SqlState::DUPLICATE_TABLE, message));
        }
        whole.add_index(index.clone());
    }
    catalog.check_room(&whole, added).map(|()| whole)
}
