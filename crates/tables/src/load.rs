//! Rows on their way into a table.

use oubliette_operators::{Layout, Needed, RowStream, normalise};
use oubliette_primitives::{Buffer, Byte, Error, Persistent, Result, Rows};
use oubliette_protocol::{Column, Failure, SqlState, TableSchema, Type, table_of_index};

use crate::catalog::Catalog;
use crate::defaults::Defaults;

/// An import under way. Its rows wait in scratch memory, so dropping it changes nothing.
pub struct Load<S: Persistent> {
    pub(crate) schema: TableSchema,
    types: Vec<Type>,
    defaults: Defaults,
    /// The rows so far, or why some were lost.
    rows: Result<Rows<S>>,
}

impl<S: Persistent> Load<S> {
    pub(crate) fn new(space: &S, schema: &TableSchema, defaults: Defaults) -> Result<Self> {
        let rows = Ok(Rows::scratch(space, schema.row_width(), 0)?);
        Ok(Self { schema: schema.clone(), types: schema.types(), defaults, rows })
    }

    /// Adds whole rows of cells, which may hold any bytes.
    ///
    /// # Leakage
    /// The number of rows.
    ///
    /// # Errors
    /// If the bytes are not a whole number of rows, which adds none; or if memory fails, after
    /// which the load can only be dropped.
    pub fn push(&mut self, rows: &[Byte]) -> Result<(), Failure> {
        if !rows.len().is_multiple_of(self.schema.row_width()) {
            return Err(wrong_length());
        }
        let staged = self.rows.as_mut().map_err(|error| error.clone())?;
        let pushed = Buffer::copy_of(rows).and_then(|mut rows| {
            self.defaults.fill_rows(&mut rows);
            normalise(&self.types, &mut rows);
            staged.push(&rows)
        });
        Ok(pushed.inspect_err(|error| self.rows = Err(error.clone()))?)
    }

    pub(crate) fn into_stream(self) -> Result<RowStream<S>, Error> {
        Ok(stream_of_cells(&self.types, self.rows?))
    }
}

/// Rows of cells of these types, as a stream.
pub(crate) fn stream_of_cells<S: Persistent>(types: &[Type], rows: Rows<S>) -> RowStream<S> {
    Layout::plain(types, &Needed::all(types.len())).stream(rows)
}

pub(crate) fn wrong_length() -> Failure {
    Failure::new(SqlState::PROTOCOL_VIOLATION, "the values do not have the length of their types")
}

/// The schema that the table will have, or a failure unless `added` rows can be loaded under
/// `schema`. Of that, only the columns and indexes count: constraints are the catalog's.
pub(crate) fn check(
    catalog: &Catalog,
    schema: &TableSchema,
    added: u64,
) -> Result<TableSchema, Failure> {
    schema.check()?;
    let plain = |column: &Column| !column.not_null && !column.has_default;
    let mut whole = match catalog.position(&schema.name) {
        Some(at) => catalog.schemas[at].clone(),
        None if schema.constraints.is_empty() && schema.columns.iter().all(plain) => {
            TableSchema::new(&schema.name, schema.columns.clone())
        }
        None => {
            let message = format!("table {:?} does not exist", schema.name);
            let help = "an import cannot create constraints or defaults; use CREATE TABLE";
            return Err(Failure::new(SqlState::UNDEFINED_TABLE, message).with_help(help));
        }
    };
    if whole.columns != schema.columns {
        let message = format!("the columns are not those of table {:?}", schema.name);
        let help = "import into another table";
        return Err(Failure::new(SqlState::TYPE_MISMATCH, message).with_help(help));
    }
    for index in &schema.indexes {
        if whole.index_on(index.column).is_some() {
            continue;
        }
        if table_of_index(&catalog.schemas, &index.name).is_some() {
            let message = format!("index {:?} already exists", index.name);
            return Err(Failure::new(SqlState::DUPLICATE_TABLE, message));
        }
        whole.indexes.push(index.clone());
    }
    catalog.check_room(&whole, added).map(|()| whole)
}
