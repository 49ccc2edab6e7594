//! Rows of values into a table, by the way that an import takes.

use std::fmt;
use std::time::Instant;

use oubliette_protocol::message::{CHUNK_BYTES, Cells, Destination, Reply, Request};
use oubliette_protocol::{ABSENT_ROW, Column, Failure, SqlState, TableSchema, ValueExt};
use oubliette_protocol::{Type, find_table, quote, row_width};
use oubliette_spool::Spool;

use crate::defaults::Computed;
use crate::import::padded_load_wait;
use crate::link::unexpected_reply;
use crate::{Result, Store, Value};

/// Rows on their way into a table. They are all encoded before any is sent, and wait in an encrypted
/// temporary file if they are many. After an error it can only be dropped, which changes nothing.
///
/// # Leakage
/// The number of rows, or for a padded table its padded size. Not the pace at which they came.
pub struct Load<'a> {
    store: &'a mut Store,
    table: TableSchema,
    /// For each of the table's columns, the place of its value in a row, unless it takes its default.
    places: Vec<Option<usize>>,
    /// Likewise its default, if it takes one that is computed.
    computed: Vec<Option<Computed>>,
    start: Instant,
    rows: u64,
    /// The chunk that is being filled, and those before it.
    chunk: Cells,
    encoded: Spool,
}

impl fmt::Debug for Load<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Load").field("table", &self.table.name).finish_non_exhaustive()
    }
}

impl<'a> Load<'a> {
    /// Starts on rows that fill these columns of `table`, or all of them if none is named. It fails
    /// now, and not once the rows have come, if the user may not add any.
    pub fn begin(store: &'a mut Store, table: &str, columns: &[String]) -> Result<Self> {
        store.refresh_catalog()?;
        let table = find_table(&store.catalog.tables, &store.resolved(table))?.clone();
        let places = places(&table, columns)?;
        let session = store.session()?;
        let computed = table.columns.iter().zip(&places).map(|(column, place)| match place {
            None => Computed::of(column, &session),
            Some(_) => Ok(None),
        });
        let computed = computed.collect::<Result<_, _>>()?;
        store.join_transaction(true)?;
        store.link.call(Request::BeginLoad(Destination { schema: table.clone(), named: true }))?;
        store.link.call(Request::Cancel)?;
        let (chunk, encoded) = Default::default();
        Ok(Self { store, table, places, computed, start: Instant::now(), rows: 0, chunk, encoded })
    }

    /// The columns that a row fills, in its order.
    pub fn columns(&self) -> Vec<Column> {
        let mut filled: Vec<_> = self.places.iter().zip(&self.table.columns).collect();
        filled.retain(|(place, _)| place.is_some());
        filled.sort_by_key(|(place, _)| **place);
        filled.into_iter().map(|(_, column)| column.clone()).collect()
    }

    /// Encodes a row. Columns for which it is too short take their defaults.
    pub fn push(&mut self, row: &[Value]) -> Result<()> {
        if let Some(pad) = self.table.pad.filter(|pad| self.rows == *pad) {
            let message = format!("table {:?} is padded to {pad} rows", self.table.name);
            return Err(Failure::new(SqlState::LIMIT_EXCEEDED, message).into());
        }
        let (before, is_fixed) = (self.table.types(), self.table.has_fixed_widths());
        let zone = self.store.settings.zone()?;
        let sources = self.places.iter().zip(&self.computed);
        let values = sources.zip(&mut self.table.columns).map(|((place, computed), column)| {
            let default = computed.as_ref().map(Computed::value).transpose()?;
            let value = match place.and_then(|at| row.get(at)).or(default.as_ref()) {
                Some(Value::Null) if column.not_null => {
                    let message = "the value is NULL, but the column is NOT NULL";
                    Err(Failure::new(SqlState::NOT_NULL_VIOLATION, message))
                }
                Some(Value::Text(text)) if column.ty == oubliette_protocol::Type::Timestamptz => {
                    zone.parse(text, column.ty).and_then(|it| column.admit(&it, is_fixed)).map(Some)
                }
                value => value.map(|value| column.admit(value, is_fixed)).transpose(),
            };
            value.map_err(|failure| failure.at(format_args!("column {:?}", column.name)))
        });
        let values = values.collect::<Result<Vec<_>, _>>()?;
        if self.table.types() != before {
            self.widen(&before)?;
        }
        let cells = self.chunk.with_room(self.table.row_width());
        for (value, column) in values.iter().zip(&self.table.columns) {
            match value {
                Some(value) => value.encode(column.ty, cells)?,
                None => column.encode_default(cells),
            }
        }
        self.end_row()
    }

    /// Encodes the rows so far, whose types were `before`, as if the columns had always been so wide.
    fn widen(&mut self, before: &[Type]) -> Result<()> {
        self.table.check()?;
        let (encoded, last) = (std::mem::take(&mut self.encoded), std::mem::take(&mut self.chunk));
        self.rows = 0;
        for chunk in encoded.chunks().chain([Ok(last)]) {
            for mut row in chunk?.chunks(row_width(before)) {
                let cells = self.chunk.with_room(self.table.row_width());
                for (ty, column) in before.iter().zip(&self.table.columns) {
                    let end = cells.len() + column.ty.cell_width();
                    cells.extend_from_slice(row.split_off(..ty.cell_width()).unwrap_or_default());
                    cells.resize(end, 0);
                }
                self.end_row()?;
            }
        }
        Ok(())
    }

    fn end_row(&mut self) -> Result<()> {
        self.rows += 1;
        if self.chunk.len() + self.table.row_width() > CHUNK_BYTES {
            self.encoded.push(std::mem::take(&mut self.chunk))?;
        }
        Ok(())
    }

    /// Sends the rows, all or nothing, and tells how many there were.
    pub fn finish(mut self) -> Result<u64> {
        let width = self.table.row_width();
        while self.rows < self.table.pad.unwrap_or(0) {
            let cells = self.chunk.with_room(width);
            cells.push(ABSENT_ROW);
            cells.resize(cells.len() + width - 1, 0);
            self.end_row()?;
        }
        let Self { store, table, start, chunk, mut encoded, .. } = self;
        if !chunk.is_empty() {
            encoded.push(chunk)?;
        }
        std::thread::sleep(padded_load_wait(&table, start.elapsed()));
        // The rows may have taken long, and a load would make anew what others have dropped since.
        store.refresh_catalog()?;
        let mut schema = find_table(&store.catalog.tables, &table.name)?.clone();
        schema
            .columns
            .iter_mut()
            .zip(&table.columns)
            .filter(|(now, then)| now.ty.is_like(then.ty))
            .for_each(|(now, then)| now.ty = then.ty);
        if (schema.id, &schema.columns, schema.pad) != (table.id, &table.columns, table.pad) {
            let message = format!("table {:?} was replaced while its rows were read", table.name);
            return Err(Failure::new(SqlState::OBJECT_IN_USE, message).into());
        }
        store.link.call(Request::BeginLoad(Destination { schema, named: true }))?;
        encoded.chunks().try_for_each(|rows| store.link.call(Request::Load(rows?)).map(drop))?;
        match store.link.call(Request::FinishLoad)? {
            Reply::Changed(rows) => Ok(rows),
            _ => Err(unexpected_reply().into()),
        }
    }
}

fn places(table: &TableSchema, names: &[String]) -> Result<Vec<Option<usize>>, Failure> {
    let mut places: Vec<_> =
        (0..table.columns.len()).map(|at| names.is_empty().then_some(at)).collect();
    for (place, name) in names.iter().enumerate() {
        let Some(column) = table.position(name) else {
            let message = format!("table {:?} has no column {}", table.name, quote(name));
            return Err(Failure::new(SqlState::UNDEFINED_COLUMN, message));
        };
        if places[column].replace(place).is_some() {
            let message = format!("column {} is named more than once", quote(name));
            return Err(Failure::new(SqlState::DUPLICATE_COLUMN, message));
        }
    }
    Ok(places)
}
