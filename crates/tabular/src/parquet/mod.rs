//! Parquet files of plain columns.
//!
//! Each column of a row group is read in turn and spooled, so only one page is in memory however
//! many columns there are. The rows are then put together from the spool.

mod pages;
mod values;
mod writer;

use std::collections::VecDeque;

use oubliette_import::Format;
use oubliette_protocol::limits::MAX_COLUMNS;
use oubliette_protocol::message::Cells;
use oubliette_protocol::{Failure, Result, SqlState, quote};
use oubliette_spool::Spool;
use parquet::file::metadata::{ParquetMetaDataReader, RowGroupMetaData};
use serde_json::Value;

use self::values::Declared;
pub use self::writer::ParquetWriter;
use crate::lines::{self, Line};
use crate::reader::Reader;
use crate::{Unpacked, damaged, refused};

/// The bytes that all columns together keep at hand.
const AT_HAND: usize = 4 << 20;

pub(crate) fn read(file: Reader, given: &Format) -> Result<Unpacked> {
    if given.skip.is_some() || given.header_rows.is_some_and(|rows| rows != 1) {
        return Err(refused("Parquet names its own columns", "leave out --skip and --header-rows"));
    }
    let mut format = lines::format(given)?;
    (format.skip, format.header_rows, format.keep_total) = (Some(0), Some(1), true);
    format.keep_empty_rows.get_or_insert(true);

    let metadata = ParquetMetaDataReader::new().parse_and_finish(&file).map_err(damaged)?;
    let schema = metadata.file_metadata().schema_descr().columns();
    if schema.len() > MAX_COLUMNS {
        let message = format!("a table may have at most {MAX_COLUMNS} columns");
        return Err(Failure::new(SqlState::LIMIT_EXCEEDED, message));
    }
    let notes = metadata.file_metadata().key_value_metadata().into_iter().flatten();
    let pandas = notes.filter(|note| note.key == "pandas").find_map(|note| note.value.as_deref());
    let pandas: Value = pandas.and_then(|it| serde_json::from_str(it).ok()).unwrap_or_default();
    let numpy_type = |name: &str| {
        let mut columns = pandas["columns"].as_array()?.iter();
        columns.find(|column| column["field_name"] == name)?["numpy_type"].as_str()
    };
    let columns =
        schema.iter().map(|it| Declared::of(it, numpy_type(it.name()).unwrap_or_default()));
    let columns: Vec<_> = columns.collect::<Result<_>>()?;
    let types = columns.iter().map(|column| column.ty).collect();
    let (mut groups, mut group) = (metadata.row_groups().iter(), None::<Group>);
    let source = lines::spool(&file.source.name, &format, types, |line| {
        let Some(group) = &mut group else {
            group = Some(Group::default());
            return write_row(line, schema.len(), |at, line| {
                line.text(schema[at].name().as_bytes())
            });
        };
        while group.rows == 0 {
            let Some(next) = groups.next() else { return Ok(()) };
            *group = Group::default();
            group.fill(&file, next, &columns, &format)?;
        }
        group.rows -= 1;
        write_row(line, schema.len(), |at, line| group.write_next(at, line))
    })?;
    Ok(Unpacked { source, format, summary: Some("in the Parquet format".into()) })
}

fn write_row(
    line: &mut Line,
    columns: usize,
    mut write: impl FnMut(usize, &mut Line) -> Result<()>,
) -> Result<()> {
    for at in 0..columns {
        write(at, line)?;
        if at + 1 < columns { line.delimit() } else { line.push(b"\n") }?;
    }
    Ok(())
}

/// The fields of a row group that are still to be written. Each follows its length.
#[derive(Default)]
struct Group {
    rows: u64,
    spool: Spool,
    columns: Vec<Spooled>,
}

#[derive(Default)]
struct Spooled {
    /// The places of its later chunks in the spool.
    later: VecDeque<usize>,
    chunk: Cells,
    read: usize,
}

impl Group {
    fn fill(
        &mut self,
        file: &Reader,
        group: &RowGroupMetaData,
        columns: &[Declared],
        format: &Format,
    ) -> Result<()> {
        self.rows = group.num_rows().try_into().map_err(damaged)?;
        let (mut field, mut chunks) = (Line::new(format), 0);
        for (stored, declared) in group.columns().iter().zip(columns) {
            let (mut column, mut chunk, mut rows) = (Spooled::default(), Cells::default(), 0);
            let read = declared.read(pages::open(file, stored)?, &mut field, &mut |bytes| {
                let room = chunk.with_room(size_of::<u32>() + bytes.len());
                room.extend((bytes.len() as u32).to_le_bytes());
                room.extend_from_slice(bytes);
                rows += 1;
                if rows > self.rows {
                    return Err(damaged("a column has too many values"));
                } else if chunk.len() >= AT_HAND / columns.len() || rows == self.rows {
                    self.spool.push(std::mem::take(&mut chunk))?;
                    column.later.push_back(chunks);
                    chunks += 1;
                }
                Ok(())
            });
            read.map_err(|it| it.at(format!("column {}", quote(stored.column_descr().name()))))?;
            if rows < self.rows {
                return Err(damaged("a column has too few values"));
            }
            self.columns.push(column);
        }
        Ok(())
    }

    fn write_next(&mut self, column: usize, line: &mut Line) -> Result<()> {
        let lacking = || damaged("a column has too few values");
        let Spooled { later, chunk, read } = self.columns.get_mut(column).ok_or_else(lacking)?;
        if *read == chunk.len() {
            *chunk = self.spool.get(later.pop_front().ok_or_else(lacking)?)?.ok_or_else(lacking)?;
            *read = 0;
        }
        let (length, rest) = chunk[*read..].split_first_chunk().ok_or_else(lacking)?;
        let field = &rest[..u32::from_le_bytes(*length) as usize];
        *read += length.len() + field.len();
        line.push(field)
    }
}
