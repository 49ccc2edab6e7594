//! Between columns and the rows that sorting, compaction and indexes move.

use std::sync::Arc;

use oubliette_primitives::{Buffer, Byte, Choice, Result, Rows, Secret, Space};
use oubliette_protocol::{ABSENT_ROW, SortKey, Type};

use crate::field::Field;
use crate::key::Key;
use crate::stream::map_batches;
use crate::target::fill_rows;
use crate::{Batch, Deferred, Needed, Shape, Stream, Vector, Want};

/// Set in the first byte of a dead row. That byte is a presence byte or a key's marker, so the bit
/// is free, and live rows need no cleaning afterwards.
const DEAD: u8 = ABSENT_ROW;

/// Where a stream's columns lie in a row: keys, then the row's number, then plain cells.
#[derive(Clone)]
pub struct Layout {
    types: Vec<Type>,
    places: Vec<Option<Place>>,
    keys: Vec<(usize, Key)>,
    number_len: usize,
    key_len: usize,
    width: usize,
}

#[derive(Clone, Copy)]
enum Place {
    Cell(usize),
    Key(Key),
    Field(Field),
}

impl Layout {
    /// The needed cells, back to back.
    pub fn plain(types: &[Type], needed: &Needed) -> Self {
        Self::keyed(types, needed, &[], 0)
    }

    /// Rows that sort by `keys`, and then by their numbers, which take `number_len` bytes of at
    /// most eight. A needed column that can be read back from its key is not stored again.
    ///
    /// # Panics
    /// If a key names no column.
    pub fn keyed(types: &[Type], needed: &Needed, keys: &[SortKey], number_len: usize) -> Self {
        let mut width = 0;
        let mut take = |len: usize| {
            width += len;
            width - len
        };
        let mut places = vec![None; types.len()];
        let keys = keys.iter().map(|&SortKey { column, descending, nulls_first }| {
            let ty = types[column];
            let key = Key { ty, offset: take(ty.cell_width()), descending, nulls_first };
            // A key forgets how equal values differ, as in the sign of a zero.
            if needed.contains(column) && ty.is_canonical() {
                places[column] = Some(Place::Key(key));
            }
            (column, key)
        });
        let keys = keys.collect();
        let key_len = take(number_len) + number_len;
        for (column, place) in places.iter_mut().enumerate() {
            if needed.contains(column) {
                place.get_or_insert_with(|| Place::Cell(take(types[column].cell_width())));
            }
        }
        Self { types: types.to_vec(), places, keys, number_len, key_len, width: width.max(1) }
    }

    /// As [`keyed`](Self::keyed), in fewer bytes, for rows that only this layout reads.
    pub fn tight(types: &[Type], needed: &Needed, keys: &[SortKey], number_len: usize) -> Self {
        let mut layout = Self::keyed(types, needed, keys, number_len);
        let (mut width, mut previous) = (layout.key_len, None);
        for (place, &ty) in layout.places.iter_mut().zip(types) {
            if let Some(Place::Cell(_)) = place {
                previous = Some(Field::append(ty, &mut width, previous));
                *place = previous.map(Place::Field);
            }
        }
        Self { width: width.max(1), ..layout }.in_words()
    }

    /// The same, in rows of whole words, which are sorted and compacted in place.
    pub(crate) fn in_words(self) -> Self {
        Self { width: self.width.next_multiple_of(size_of::<u64>()), ..self }
    }

    /// The bytes that it takes to number so many rows.
    pub(crate) fn number_len(rows: u64) -> usize {
        (u64::BITS - rows.leading_zeros()).div_ceil(8) as usize
    }

    /// The columns that packing reads.
    pub(crate) fn needed(&self) -> Needed {
        let placed = (0..self.places.len()).filter(|at| self.places[*at].is_some());
        Needed::default().and_columns(placed.chain(self.keys.iter().map(|key| key.0)))
    }

    /// The bytes to sort by: the keys and the number.
    pub fn key_len(&self) -> usize {
        self.key_len
    }

    /// The bytes in a row.
    pub fn width(&self) -> usize {
        self.width
    }

    /// Every row of `stream`. Dead rows are marked, and sort last.
    ///
    /// # Leakage
    /// The number of rows, dead ones included.
    pub fn pack<S: Space>(&self, space: &S, stream: &mut dyn Stream) -> Result<Rows<S>> {
        let mut rows = Rows::scratch(space, self.width, stream.rows())?;
        let pack = |first, batch: Batch, rows: &mut [Byte]| self.pack_into(&batch, first, rows);
        fill_rows(stream, (&mut rows, 0), (&pack, 0), &mut |(), _| ())?;
        Ok(rows)
    }

    /// Writes only the keys, into `rows` that lie `stride` bytes apart.
    pub(crate) fn pack_keys(&self, batch: &Batch, rows: &mut [Byte], stride: usize) -> Result<()> {
        for (column, key) in &self.keys {
            key.encode(batch.column(*column)?, rows, stride);
        }
        Ok(())
    }

    pub(crate) fn pack_batch(&self, batch: &Batch, first: u64, rows: &mut Buffer) -> Result<()> {
        rows.resize(batch.live.len() * self.width)?;
        self.pack_into(batch, first, rows)
    }

    pub(crate) fn pack_into(&self, batch: &Batch, first: u64, rows: &mut [Byte]) -> Result<()> {
        self.pack_keys(batch, rows, self.width)?;
        if self.number_len > 0 {
            for (number, row) in (first..).zip(rows.chunks_exact_mut(self.width)) {
                let digits = row[self.key_len - self.number_len..self.key_len].iter_mut().rev();
                digits.zip(number.to_le_bytes()).for_each(|(to, from)| *to = Secret::new(from));
            }
        }
        for (column, place) in self.places.iter().enumerate() {
            match place {
                Some(Place::Cell(at)) => batch.column(column)?.scatter(rows, self.width, *at),
                Some(Place::Field(field)) => field.pack(batch.column(column)?, rows, self.width),
                Some(Place::Key(_)) | None => {}
            }
        }
        for (row, live) in rows.chunks_exact_mut(self.width).zip(&batch.live) {
            Self::mark(row, *live);
        }
        Ok(())
    }

    /// Shows `visit` the rows of `stream` as [`pack`](Self::pack) makes them, a batch at a time.
    pub(crate) fn each_packed(
        &self,
        space: &impl Space,
        stream: &mut dyn Stream,
        visit: &mut dyn FnMut(u64, &mut [Byte]) -> Result<()>,
    ) -> Result<()> {
        let pack = |first, batch: Batch| {
            let mut packed = Buffer::default();
            self.pack_batch(&batch, first, &mut packed).map(|()| packed)
        };
        map_batches(space, stream, (Want::All, self.width), &pack, &mut |first, mut packed| {
            visit(first, &mut packed)
        })
    }

    /// Makes a packed row live or dead.
    #[inline]
    pub fn mark(row: &mut [Byte], live: Choice) {
        row[0] = (row[0] & !DEAD) | Byte::new(DEAD).only_if(!live);
    }

    /// Whether a packed row is live.
    #[inline]
    pub fn is_live(row: &[Byte]) -> Choice {
        row[0].less(DEAD)
    }

    /// The bytes at the start of a row that hold its keys, and the cells of their columns.
    pub(crate) fn key_columns_len(&self) -> usize {
        let ends = self.keys.iter().map(|(column, key)| match self.places[*column] {
            Some(Place::Cell(offset)) => offset + key.ty.cell_width(),
            Some(Place::Field(field)) => field.end(),
            _ => key.offset + key.ty.cell_width(),
        });
        ends.max().unwrap_or(0)
    }

    /// The first `len` of the packed rows, which lie `stride` bytes apart.
    pub(crate) fn unpack(&self, packed: &Arc<Buffer>, stride: usize, len: usize) -> Result<Batch> {
        Ok(Batch::new(unpack(&self.types, &self.places, packed, stride, len)?, len))
    }

    /// The columns of `rows`, which have this layout.
    pub fn stream<S: Space>(self, rows: Rows<S>) -> RowStream<S> {
        RowStream { rows, types: self.types.into(), places: self.places, is_sparse: false }
    }

    /// The columns of `rows` at the given positions.
    ///
    /// # Panics
    /// If a position names no column.
    pub fn stream_of<S: Space>(&self, rows: Rows<S>, columns: &[usize]) -> RowStream<S> {
        let types = columns.iter().map(|&at| self.types[at]).collect();
        let places = columns.iter().map(|&at| self.places[at]).collect();
        RowStream { rows, types, places, is_sparse: false }
    }
}

fn unpack(
    types: &[Type],
    places: &[Option<Place>],
    packed: &Arc<Buffer>,
    stride: usize,
    len: usize,
) -> Result<Vec<Option<Vector>>> {
    let columns = places.iter().zip(types).map(|(place, &ty)| match place {
        Some(Place::Cell(at)) => Ok(Some(Vector::spaced(ty, packed.clone(), *at, stride))),
        Some(Place::Key(key)) => key.decode(&packed[..len * stride], stride).map(Some),
        Some(Place::Field(field)) => field.unpack(packed, stride, len).map(Some),
        None => Ok(None),
    });
    columns.collect()
}

/// Packed rows, as a [`Stream`].
pub struct RowStream<S: Space> {
    rows: Rows<S>,
    types: Arc<[Type]>,
    places: Vec<Option<Place>>,
    is_sparse: bool,
}

impl<S: Space> RowStream<S> {
    /// The same rows, dead where the first byte has the bit of [`ABSENT_ROW`].
    #[must_use]
    pub fn sparse(self) -> Self {
        self.sparse_if(true)
    }

    pub(crate) fn sparse_if(self, is_sparse: bool) -> Self {
        Self { is_sparse, ..self }
    }
}

impl<S: Space> Stream for RowStream<S> {
    fn shape(&self) -> Shape<'_> {
        let held = self.types.iter().zip(&self.places).filter(|(_, place)| place.is_some());
        let footprint = self.rows.width() + held.map(|(ty, _)| ty.cell_width()).sum::<usize>();
        Shape { types: &self.types, rows: self.rows.len(), is_sparse: self.is_sparse, footprint }
    }

    fn read(&mut self, first: u64, len: usize, want: Want) -> Result<Batch> {
        self.defer(first, len, want)?()
    }

    fn defer<'s>(&mut self, first: u64, len: usize, want: Want) -> Result<Deferred<'s>>
    where
        Self: 's,
    {
        let (width, is_sparse, types) = (self.rows.width(), self.is_sparse, self.types.clone());
        let places = (0..).zip(&self.places).map(|(at, it)| it.filter(|_| want.includes(at)));
        let (places, mut packed) = (Vec::from_iter(places), self.rows.fetch(first, len)?);
        Ok(Box::new(move || {
            let mut live = vec![Choice::TRUE; len];
            if is_sparse {
                for (row, live) in packed.chunks_exact_mut(width).zip(&mut live) {
                    *live = Layout::is_live(row);
                    row[0] &= !DEAD;
                }
            }
            Ok(Batch { columns: unpack(&types, &places, &Arc::new(packed), width, len)?, live })
        }))
    }
}
