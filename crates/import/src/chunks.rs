//! Records to rows of cells.

use oubliette_protocol::message::CHUNK_BYTES;
use oubliette_protocol::{Column, Failure, Result, SqlState, Type, encode_text};

use crate::records::Records;

/// Some whole rows, back to back.
#[non_exhaustive]
pub struct Chunk {
    /// The rows' cells.
    pub bytes: Vec<u8>,
    /// The count of rows, which is at least one.
    pub rows: usize,
    /// The bytes of the file that have been read so far.
    pub position: u64,
}

/// The rows of a file, in chunks whose sizes depend on the row count and width alone. It ends
/// after a failure.
pub struct Chunks {
    records: Records,
    /// Each of the table's columns, and its field in the file.
    cells: Vec<(Column, Option<usize>)>,
    failed: bool,
}

impl Chunks {
    pub(crate) fn new(records: Records, columns: &[Column]) -> Result<Self> {
        let mut cells: Vec<_> = columns.iter().map(|column| (column.clone(), None)).collect();
        for (field, name) in records.names.iter().enumerate() {
            let exact = columns.iter().position(|column| column.name == *name);
            let at = exact
                .or_else(|| columns.iter().position(|column| column.name.to_lowercase() == *name));
            let Some(at) = at else {
                let names: Vec<_> = columns.iter().map(|column| column.name.as_str()).collect();
                let failure =
                    Failure::new(SqlState::UNDEFINED_COLUMN, "the table has no such column")
                        .with_help(format!("its columns are {:.400}", names.join(", ")));
                return Err(records.at_field(field, failure));
            };
            cells[at].1 = Some(field);
        }
        Ok(Self { records, cells, failed: false })
    }

    fn read(&mut self) -> Result<Option<Chunk>> {
        let width: usize = self.cells.iter().map(|(column, _)| column.ty.cell_width()).sum();
        let most = (CHUNK_BYTES / width).max(1);
        let (mut bytes, mut rows) = (Vec::with_capacity(most * width), 0);
        while rows < most && self.records.advance()? {
            let record = self.records.record()?;
            for &(ref column @ Column { ty, .. }, field) in &self.cells {
                let text = field.and_then(|field| record.get(field));
                match (field, text) {
                    (Some(field), Some(text))
                        if !text.is_empty() || matches!(ty, Type::Varchar(_)) =>
                    {
                        encode_text(&text, ty, &mut bytes).map_err(|failure| {
                            self.records.at_field(field, with_way_out(failure))
                        })?;
                    }
                    (None, _) => column.encode_default(&mut bytes),
                    _ => bytes.resize(bytes.len() + ty.cell_width(), 0),
                }
            }
            rows += 1;
        }
        Ok((rows > 0).then(|| Chunk { bytes, rows, position: self.records.position() }))
    }
}

impl Iterator for Chunks {
    type Item = Result<Chunk>;

    fn next(&mut self) -> Option<Result<Chunk>> {
        if self.failed {
            return None;
        }
        self.read().inspect_err(|_| self.failed = true).transpose()
    }
}

fn with_way_out(failure: Failure) -> Failure {
    match failure.state {
        _ if failure.help.is_some() => failure,
        SqlState::STRING_TOO_LONG | SqlState::NUMBER_OUT_OF_RANGE => {
            failure.with_help("import into a new table, or one with a wider column")
        }
        _ => failure.with_help("correct the value, or import into a new table"),
    }
}
