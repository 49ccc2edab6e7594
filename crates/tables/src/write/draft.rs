//! The rows that a write makes, before they have the widths of their table.
//!
//! # Leakage
//! The types and the number of rows, and the widths that the table must then have.

use oubliette_operators::{BoxStream, Context, Layout, Needed, Stream, project};
use oubliette_primitives::{Buffer, Byte, Choice, Persistent, Result, Rows, Secret, SecretBytes};
use oubliette_protocol::{ABSENT_ROW, DEFAULT_CELL, Expr, SqlState, TableSchema, Type, row_width};

use crate::checks::cells::Validator;
use crate::checks::verdict::Verdict;
use crate::storage::convert::lend;
use crate::write::Given;

/// Rows that begin with a cell for each column of a table, as wide as its value.
pub(crate) struct Draft<S: Persistent> {
    pub rows: Rows<S>,
    pub types: Vec<Type>,
    /// Whether some may be dead, as an [`ABSENT_ROW`] is.
    pub is_sparse: bool,
}

/// The widths that a table needs for a draft. They stay secret until the draft has passed its checks.
pub(crate) struct Widths {
    /// The table's types, each wide enough for any value of the draft that the column can take.
    pub most: Vec<Type>,
    /// The position of each column that may have to grow, and the width that it needs.
    needed: Vec<(usize, Secret<u16>)>,
}

impl Widths {
    /// The types that the table needs.
    ///
    /// # Leakage
    /// Those types.
    pub(crate) fn show(self) -> Vec<Type> {
        let mut types = self.most;
        for (at, width) in self.needed {
            let width = width.declassify("the width of a column, a power of two");
            types[at] = types[at].with_width(width);
        }
        types
    }
}

impl<S: Persistent> Draft<S> {
    pub(crate) fn of(space: &S, stream: &mut dyn Stream) -> Result<Self> {
        let (types, is_sparse) = (stream.types().to_vec(), stream.is_sparse());
        Ok(Self { rows: layout(&types).pack(space, stream)?, types, is_sparse })
    }

    pub(crate) fn copy(&mut self) -> Result<Self> {
        let rows = crate::storage::images::copy_of(&mut self.rows)?;
        Ok(Self { rows, types: self.types.clone(), is_sparse: self.is_sparse })
    }

    pub(crate) fn into_stream<'a>(self) -> BoxStream<'a>
    where
        S: 'a,
    {
        let rows = layout(&self.types).stream(self.rows);
        Box::new(if self.is_sparse { rows.sparse() } else { rows })
    }

    /// The number of live rows.
    pub(crate) fn count(&mut self) -> Result<Secret<u64>> {
        let mut count = Secret::new(self.rows.len());
        if self.is_sparse {
            self.rows.scan(|_, row| {
                count -= (!Layout::is_live(row)).to_word::<u64>();
                Ok(())
            })?;
        }
        Ok(count)
    }

    /// Has each of the `sequences`' columns ask for its default, if the parameter that is its whole
    /// value does. The operators have taken that cell for an ordinary one.
    pub(crate) fn ask_for_defaults<'e>(
        &mut self,
        sequences: &[(usize, String)],
        value_of: impl Fn(usize) -> Option<&'e Expr>,
        (types, cells): Given,
    ) -> Result<()> {
        for &(column, _) in sequences {
            if let Some(&Expr::Parameter(at)) = value_of(column) {
                let asks = cells[row_width(&types[..at])].equals(DEFAULT_CELL);
                let offset = row_width(&self.types[..column]);
                self.rows.update(|_, row| {
                    (asks & Layout::is_live(row)).assign(&mut row[offset], Byte::new(DEFAULT_CELL));
                    Ok(())
                })?;
            }
        }
        Ok(())
    }

    /// Notes whether a cell of these `columns` is no value of its type.
    pub(crate) fn validate(&mut self, columns: &Needed, verdict: &mut Verdict) -> Result<()> {
        let validator = Validator::among(&self.types, columns);
        verdict.note_cells(validator.refuses_any(&mut self.rows, Layout::is_live)?);
        Ok(())
    }

    /// Cuts the texts in these `columns` to their declared lengths, and notes whether that lost
    /// anything but spaces.
    pub(crate) fn shorten(
        &mut self,
        schema: &TableSchema,
        columns: &Needed,
        verdict: &mut Verdict,
    ) -> Result<()> {
        for (at, column) in schema.columns.iter().enumerate().filter(|it| columns.contains(it.0)) {
            let (start, width) = (row_width(&self.types[..at]) + 1, self.types[at].payload_width());
            let Some(most) = column.most_characters().filter(|&most| width > most.into()) else {
                continue;
            };
            let mut is_too_long = Choice::FALSE;
            self.rows.update(|_, row| {
                let live = Layout::is_live(row);
                is_too_long |= live & cut(&mut row[start..][..width], most);
                Ok(())
            })?;
            let message =
                format!("a value does not fit column {:?}, a {}", column.name, column.declared());
            verdict.note(is_too_long, SqlState::STRING_TOO_LONG, message);
        }
        Ok(())
    }

    /// The widths that the table needs for the values in these `columns`. Notes whether a value is
    /// too long for any that it can have.
    pub(crate) fn widths(
        &mut self,
        schema: &TableSchema,
        columns: &Needed,
        verdict: &mut Verdict,
    ) -> Result<Widths> {
        let mut widths = Widths { most: schema.types(), needed: Vec::new() };
        for (at, column) in schema.columns.iter().enumerate().filter(|it| columns.contains(it.0)) {
            let (start, given) = (row_width(&self.types[..at]) + 1, self.types[at].payload_width());
            let Some(width) = column.ty.width().filter(|&width| given > width.into()) else {
                continue;
            };
            let steps = std::iter::successors(Some(width), |&width| column.next_width(width));
            let steps = Vec::from_iter(steps.take_while(|&width| given > width.into()));
            // A payload has no zero before its end, so one byte tells whether it is over a width.
            let mut is_over = vec![Choice::FALSE; steps.len()];
            self.rows.scan(|_, row| {
                for (is_over, &width) in is_over.iter_mut().zip(&steps) {
                    *is_over |= Layout::is_live(row) & row[start + usize::from(width)].is_nonzero();
                }
                Ok(())
            })?;
            let mut needed = Secret::new(width);
            for (is_over, step) in is_over.into_iter().zip(steps) {
                if let Some(wider) = column.next_width(step).filter(|_| !schema.has_fixed_widths())
                {
                    is_over.assign(&mut needed, Secret::new(wider));
                    widths.most[at] = column.ty.with_width(wider.min(given as u16));
                } else {
                    let message = format!(
                        "a value does not fit the {step} bytes of column {:?}",
                        column.name
                    );
                    verdict.note(is_over, SqlState::STRING_TOO_LONG, message);
                    break;
                }
            }
            widths.needed.push((at, needed));
        }
        Ok(widths)
    }
}

/// The `values` of each of `rows`, for the client, unless there are none.
pub(crate) fn returned<S: Persistent>(
    space: &S,
    context: &Context,
    rows: &mut dyn Stream,
    values: &[Expr],
) -> Result<Option<Rows<S>>> {
    if values.is_empty() {
        return Ok(None);
    }
    let mut rows = project(context, lend(rows), values, &Needed::all(values.len()))?;
    context.admit("a result", rows.rows(), row_width(rows.types()))?;
    let types = rows.types().to_vec();
    let Draft { mut rows, is_sparse, .. } = Draft::of(space, &mut *rows)?;
    if is_sparse {
        let mut absent = Buffer::zeroed(rows.width())?;
        absent[0] = Byte::new(ABSENT_ROW);
        rows.update(|_, row| {
            row.assign_if(!Layout::is_live(row), &absent);
            Ok(())
        })?;
        // Where the live ones lie would tell the user of rows that were not returned.
        rows.compact(Layout::is_live)?;
    }
    context.check_result(&types, &mut rows).map(|()| Some(rows))
}

/// Blanks all past so many characters of `text`, and tells whether that held more than spaces.
fn cut(text: &mut [Byte], most: u16) -> Choice {
    let (mut characters, mut lost) = (Secret::new(0_u16), Choice::FALSE);
    for byte in text {
        characters += (*byte & 0xc0).differs(0x80).to_word::<u16>();
        let is_past = characters.greater(most);
        lost |= is_past & (*byte & !b' ').is_nonzero();
        *byte = byte.only_if(!is_past);
    }
    lost
}

fn layout(types: &[Type]) -> Layout {
    Layout::plain(types, &Needed::all(types.len()))
}
