//! Images of slots: the form in which changes are checked, made, put off and undone.
//!
//! An image is a row's cells, then whether the slot is free, then the slot's position. One whose
//! position is NULL is *void*: it stands for no slot, and hides how many of the others there are.

use oubliette_operators::{Batch, Shape, Stream, Vector, Want, for_each_batch};
use oubliette_primitives::{Buffer, Byte, Choice, Result, Rows, Secret, SecretBytes, Space};
use oubliette_protocol::{Type, row_width};

/// True for a free slot, and otherwise NULL, so that a slot in use takes no writing.
pub(crate) const FREE: Type = Type::Boolean;
pub(crate) const POSITION: Type = Type::BigInt;
/// What follows the row in an image.
pub(crate) const TAIL: [Type; 2] = [FREE, POSITION];
const TAIL_LEN: usize = FREE.cell_width() + POSITION.cell_width();

pub(crate) fn is_free(image: &[Byte]) -> Choice {
    image[image.len() - TAIL_LEN].is_nonzero()
}

pub(crate) fn set_free(image: &mut [Byte], free: Choice) {
    let at = image.len() - TAIL_LEN;
    image[at..][..FREE.cell_width()].fill(free.to_word());
}

/// Whether the image stands for a slot, and for which.
pub(crate) fn position(image: &[Byte]) -> (Choice, Secret<u64>) {
    let cell = &image[image.len() - POSITION.cell_width()..];
    (cell[0].is_nonzero(), cell.load(1))
}

/// Makes the image stand for the slot at `position` if it is `real`, and otherwise void.
pub(crate) fn set_position(image: &mut [Byte], real: Choice, position: Secret<u64>) {
    let at = image.len() - POSITION.cell_width();
    image[at] = real.to_word();
    image.store(at + 1, position.only_if(real));
}

/// What is public about the positions of some images.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Order {
    /// There is an image for each slot, in order, though any may be void.
    Aligned,
    /// The positions ascend, and the void images come last.
    Ascending,
    /// Nothing. Of several images of one slot, the last counts.
    Any,
}

/// Images in scratch memory. As a [`Stream`], those of free slots and the void ones are dead.
pub(crate) struct Images<S: Space> {
    pub rows: Rows<S>,
    types: Vec<Type>,
}

impl<S: Space> Images<S> {
    /// `len` void images, for a table with these types.
    pub(crate) fn void(space: &S, types: &[Type], len: u64) -> Result<Self> {
        let types = [types, &TAIL].concat();
        let mut rows = Rows::scratch(space, row_width(&types), len)?;
        rows.update(|_, image| {
            set_free(image, Choice::TRUE);
            Ok(())
        })?;
        Ok(Self { rows, types })
    }

    /// The rows of `stream`, which begin with columns of `types`, as the slots from `first` on.
    /// A dead row makes a free slot.
    pub(crate) fn of_rows(
        space: &S,
        types: &[Type],
        stream: &mut dyn Stream,
        first: u64,
    ) -> Result<Self> {
        Self::gather(space, types, false, stream, &|at, live, image| {
            set_free(image, !live);
            set_position(image, Choice::TRUE, Secret::new(first + at));
        })
    }

    /// The rows of `stream`, which begin with columns of `types` and the position of their slot.
    /// The dead ones become void.
    pub(crate) fn of_placed(space: &S, types: &[Type], stream: &mut dyn Stream) -> Result<Self> {
        Self::gather(space, types, true, stream, &|_, live, image| {
            set_free(image, !live);
            set_position(image, live, position(image).1);
        })
    }

    /// Copies the `row` of each row of `stream`, and the position that follows it if it `is_placed`,
    /// and lets `finish` make an image of it.
    fn gather(
        space: &S,
        row: &[Type],
        is_placed: bool,
        stream: &mut dyn Stream,
        finish: &dyn Fn(u64, Choice, &mut [Byte]),
    ) -> Result<Self> {
        let types = [row, &TAIL].concat();
        let width = row_width(&types);
        let (mut rows, mut images) =
            (Rows::scratch(space, width, stream.rows())?, Buffer::default());
        for_each_batch(space, stream, &mut |first, batch| {
            images.resize(batch.live.len() * width)?;
            let mut offset = 0;
            for (at, ty) in row.iter().enumerate() {
                batch.column(at)?.scatter(&mut images, width, offset);
                offset += ty.cell_width();
            }
            if is_placed {
                batch.column(row.len())?.scatter(&mut images, width, offset + FREE.cell_width());
            }
            for ((at, &live), image) in (first..).zip(&batch.live).zip(images.chunks_mut(width)) {
                finish(at, live, image);
            }
            rows.write(first, &images)
        })?;
        Ok(Self { rows, types })
    }

    pub(crate) fn len(&self) -> u64 {
        self.rows.len()
    }

    /// How many of the slots are in use.
    pub(crate) fn count(&mut self) -> Result<Secret<u64>> {
        let mut count = Secret::new(0);
        self.rows.scan(|_, image| {
            count += (!is_free(image)).to_word::<u64>();
            Ok(())
        })?;
        Ok(count)
    }

    /// Moves the slots in use to the front, keeps `len` images, and gives the number that were used.
    pub(crate) fn keep_first(&mut self, len: u64) -> Result<Secret<u64>> {
        let count = self.rows.compact(|image| !is_free(image))?;
        self.rows.resize(len)?;
        Ok(count)
    }

    pub(crate) fn copy(&mut self) -> Result<Self> {
        Ok(Self { rows: copy_of(&mut self.rows)?, types: self.types.clone() })
    }

    /// The same slots, all free. They keep their cells, since only a purge erases a free slot.
    pub(crate) fn freed(&mut self) -> Result<Self> {
        let mut freed = self.copy()?;
        freed.rows.update(|_, image| {
            set_free(image, Choice::TRUE);
            Ok(())
        })?;
        Ok(freed)
    }

    /// Puts the last image first, and so on.
    pub(crate) fn reverse(&mut self) -> Result<()> {
        let mut pair = Buffer::zeroed(2 * self.rows.width())?;
        let (front, back) = pair.split_at_mut(self.rows.width());
        for at in 0..self.len() / 2 {
            let mirror = self.len() - 1 - at;
            self.rows.read(at, front)?;
            self.rows.read(mirror, back)?;
            self.rows.write(at, back)?;
            self.rows.write(mirror, front)?;
        }
        Ok(())
    }
}

/// A copy of `rows` in scratch memory.
pub(crate) fn copy_of<S: Space>(rows: &mut Rows<S>) -> Result<Rows<S>> {
    let mut copy = Rows::scratch(rows.space(), rows.width(), 0)?;
    append(&mut copy, rows).map(|()| copy)
}

/// Adds a copy of `more` to the end of `rows`.
pub(crate) fn append<S: Space>(rows: &mut Rows<S>, more: &mut Rows<S>) -> Result<()> {
    let first = rows.len();
    rows.resize(first + more.len())?;
    more.scan(|at, row| rows.write(first + at, row))
}

/// The columns of `rows`, which are cells of these types back to back, where they are wanted.
fn columns_of(rows: &[Byte], types: &[Type], want: Want) -> Result<Vec<Option<Vector>>> {
    let (width, mut offset, mut columns) = (row_width(types), 0, Vec::new());
    for (at, &ty) in types.iter().enumerate() {
        let len = ty.cell_width();
        let column = want.includes(at).then(|| {
            let mut cells = Buffer::zeroed(rows.len() / width * len)?;
            for (cell, row) in cells.chunks_exact_mut(len).zip(rows.chunks_exact(width)) {
                cell.copy_from_slice(&row[offset..][..len]);
            }
            Result::Ok(Vector::new(ty, cells))
        });
        columns.push(column.transpose()?);
        offset += len;
    }
    Ok(columns)
}

impl<S: Space> Stream for Images<S> {
    fn shape(&self) -> Shape<'_> {
        let footprint = 2 * self.rows.width();
        Shape { types: &self.types, rows: self.len(), is_sparse: true, footprint }
    }

    fn read(&mut self, first: u64, len: usize, want: Want) -> Result<Batch> {
        let mut images = Buffer::zeroed(len * self.rows.width())?;
        self.rows.read(first, &mut images)?;
        let live = images.chunks_exact(self.rows.width()).map(|image| !is_free(image)).collect();
        Ok(Batch { columns: columns_of(&images, &self.types, want)?, live })
    }
}
