//! Both sides of a join in one array, in the order of their keys.

use std::sync::Arc;

use oubliette_primitives::{Buffer, Byte, Choice, Result, Rows, SecretBytes, Space};
use oubliette_protocol::{Expr, JoinMethod, Type};

use crate::expr::{Kernel, measure};
use crate::field::Field;
use crate::key::Key;
use crate::stream::runs;
use crate::target::fill_rows;
use crate::{Batch, BoxStream, Context, Needed, Vector};

/// The bits of the byte that follows the keys. The side is the higher, so that it orders the rows.
pub(super) const LEFT: u8 = 2;
pub(super) const LIVE: u8 = 1;

/// One input of a join.
pub struct Side<'a> {
    /// The rows, with the needed columns and those that the keys read.
    pub rows: BoxStream<'a>,
    /// What must equal the keys of the other side, whose payloads must be as wide.
    pub keys: Vec<&'a Expr>,
    /// The columns to pass on.
    pub needed: Needed,
}

/// Where the needed columns of one side lie, back to back. All zeros is a row of NULLs.
#[derive(Clone)]
pub(super) struct Cells {
    pub types: Vec<Type>,
    fields: Vec<Option<Field>>,
    pub width: usize,
}

impl Cells {
    fn new(types: &[Type], needed: &Needed) -> Self {
        let (mut width, mut previous) = (0, None);
        let fields = types.iter().enumerate().map(|(column, &ty)| {
            let field = needed.contains(column).then(|| Field::append(ty, &mut width, previous));
            previous = field.or(previous);
            field
        });
        Self { types: types.to_vec(), fields: fields.collect(), width }
    }

    /// The columns of `rows`, which are `width` bytes wide and have the cells at `start`.
    pub(super) fn columns(
        &self,
        rows: &Arc<Buffer>,
        (start, width): (usize, usize),
        is_wanted: impl Fn(usize) -> bool,
    ) -> Result<Vec<Option<Vector>>> {
        let column = |field: Field| field.after(start).unpack(rows, width, rows.len() / width);
        let fields = (0..).zip(&self.fields).map(|(at, field)| field.filter(|_| is_wanted(at)));
        fields.map(|field| field.map(column).transpose()).collect()
    }

    /// Whether any column is both held and wanted.
    pub(super) fn holds_any(&self, is_wanted: impl Fn(usize) -> bool) -> bool {
        (0..).zip(&self.fields).any(|(at, field)| field.is_some() && is_wanted(at))
    }
}

/// A [`Side`], with the places of its cells.
pub(super) struct Input<'a> {
    pub rows: BoxStream<'a>,
    pub keys: Vec<&'a Expr>,
    pub cells: Cells,
}

impl<'a> Input<'a> {
    pub(super) fn new(Side { rows, keys, needed }: Side<'a>) -> Self {
        Self { cells: Cells::new(rows.types(), &needed), rows, keys }
    }

    /// The types of the keys, and the bytes that it takes to compute them for a row.
    pub(super) fn measure_keys(&self, context: &Context) -> Result<(Vec<Type>, usize)> {
        let measures = self.keys.iter().map(|key| measure(context, self.rows.types(), key));
        let (types, bytes): (Vec<_>, Vec<_>) = measures.collect::<Result<_>>()?;
        Ok((types, bytes.into_iter().sum()))
    }

    /// Writes each row into `into` from row `base` on, with its cells at `start`. `fill` writes
    /// more of a batch of rows, on any thread, and may take `spare` bytes for each. `finish` then gets
    /// the batches in order, with what `fill` gave.
    pub(super) fn write<S: Space, T: Send>(
        &mut self,
        (into, base): (&mut Rows<S>, u64),
        (start, spare): (usize, usize),
        fill: &(dyn Fn(Batch, &mut [Byte]) -> Result<T> + Sync),
        finish: &mut dyn FnMut(T, &mut [Byte]),
    ) -> Result<()> {
        let (width, fields) = (into.width(), &self.cells.fields);
        let pack = |_, batch: Batch, packed: &mut [Byte]| {
            for (column, field) in fields.iter().enumerate() {
                if let Some(field) = field {
                    field.after(start).pack(batch.column(column)?, packed, width);
                }
            }
            fill(batch, packed)
        };
        fill_rows(&mut *self.rows, (into, base), (&pack, spare), finish)
    }
}

/// What a subquery under `IN` holds, beside its values.
#[derive(Clone, Copy, Default)]
pub(super) struct Census {
    /// Whether any right row is live.
    pub any: Choice,
    /// Whether one of those has a NULL key.
    pub any_null: Choice,
}

impl Census {
    /// Counts a right row, and tells whether it can have a partner.
    #[inline(always)]
    pub(super) fn count(&mut self, live: Choice, known: Choice) -> Choice {
        self.add(Self { any: live, any_null: live & !known });
        live & known
    }

    #[inline(always)]
    pub(super) fn add(&mut self, other: Self) {
        self.any |= other.any;
        self.any_null |= other.any_null;
    }
}

/// Writes the `keys` of each row of `batch` into `rows`, which are `width` bytes wide.
pub(super) fn encode_keys(
    context: &Context,
    (keys, exprs): (&[Key], &[&Expr]),
    batch: &Batch,
    (rows, width): (&mut [Byte], usize),
) -> Result<Vec<Vector>> {
    let encode = |(key, expr): (&Key, &&Expr)| {
        let values = Kernel::new(context, &batch.live).evaluate(expr, batch)?;
        key.encode(&values, rows, width);
        Ok(values)
    };
    keys.iter().zip(exprs).map(encode).collect()
}

/// Whether none of a row's `keys` is NULL.
#[inline(always)]
pub(super) fn is_known(keys: &[Key], row: &[Byte]) -> Choice {
    keys.iter().fold(Byte::new(1), |all, key| all & row[key.offset]).is_nonzero()
}

/// Rows of the keys, a byte that tells the side and whether the row is live, and the cells of that
/// side, in whole words. NULL keys come first, and among equal keys the right rows do. A right row
/// with a NULL key is dead.
pub(super) struct Merged<S: Space> {
    pub rows: Rows<S>,
    pub groups: Groups,
    pub census: Census,
}

impl<S: Space> Merged<S> {
    /// For [`JoinMethod::Merge`], the live rows of each side must already be in order.
    pub(super) fn new(
        space: &S,
        context: &Context,
        [left, right]: [Input; 2],
        method: JoinMethod,
    ) -> Result<Self> {
        let (mut keys, mut key_len) = (Vec::new(), 0);
        for ty in left.measure_keys(context)?.0 {
            keys.push(Key::ascending(ty, key_len));
            key_len += ty.cell_width();
        }
        let width = key_len + 1 + left.cells.width.max(right.cells.width);
        let width = width.next_multiple_of(size_of::<u64>());
        let mut sides = [(left, LEFT), (right, 0)];
        sides.sort_by_key(|(side, _)| std::cmp::Reverse(side.rows.rows()));
        let [longer, shorter] = sides.each_ref().map(|(side, _)| side.rows.rows());
        // A merge wants a first run whose length is a power of two. Rows of zeros are dead and least.
        let filler =
            if method == JoinMethod::Merge { longer.next_power_of_two() - longer } else { 0 };
        context.admit("a join", longer + shorter, width)?;
        let mut rows = Rows::scratch(space, width, filler + longer + shorter)?;
        let mut census = Census::default();
        for ((mut side, role), base) in sides.into_iter().zip([filler, filler + longer]) {
            let (spare, exprs) = (side.measure_keys(context)?.1, std::mem::take(&mut side.keys));
            let fill = |batch: Batch, packed: &mut [Byte]| {
                encode_keys(context, (&keys, &exprs), &batch, (packed, width))?;
                let mut census = Census::default();
                for (row, &live) in packed.chunks_exact_mut(width).zip(&batch.live) {
                    let counts =
                        if role == LEFT { live } else { census.count(live, is_known(&keys, row)) };
                    row[key_len] = (counts.to_word::<u8>() * LIVE) | role;
                }
                Ok((census, batch.live))
            };
            let needs_order = method == JoinMethod::Merge && side.rows.is_sparse();
            let mut latest = Buffer::zeroed(key_len)?;
            let mut finish = |(counted, live): (Census, Vec<Choice>), packed: &mut [Byte]| {
                census.add(counted);
                // A dead row may hold anything, so it takes the key before it.
                for (row, live) in
                    packed.chunks_exact_mut(width).zip(live).take_while(|_| needs_order)
                {
                    latest.assign_if(live, &row[..key_len]);
                    row[..key_len].copy_from_slice(&latest);
                }
            };
            side.write((&mut rows, base), (key_len + 1, spare), &fill, &mut finish)?;
        }
        match method {
            JoinMethod::Flat | JoinMethod::Index => rows.sort_by_bytes(key_len + 1)?,
            JoinMethod::Merge if shorter == 0 => {}
            JoinMethod::Merge => rows.merge(key_len + 1)?,
        }
        // A right row with a NULL key may go in place of a filler, but it has no partner either.
        drop_first(&mut rows, filler)?;
        Ok(Self { rows, groups: Groups { keys, previous: Buffer::zeroed(key_len)? }, census })
    }
}

fn drop_first<S: Space>(rows: &mut Rows<S>, count: u64) -> Result<()> {
    let (left, mut run) = (rows.len() - count, Buffer::default());
    for (first, len) in runs(rows.space(), if count > 0 { left } else { 0 }, rows.width()) {
        run.resize(len * rows.width())?;
        rows.read(count + first, &mut run)?;
        rows.write(first, &run)?;
    }
    rows.resize(left)
}

/// Whether the byte after a row's keys is that of a live row on the left.
pub(super) fn is_live_left(role: Byte) -> Choice {
    role.equals(LEFT | LIVE)
}

/// Follows the runs of equal keys in a sweep over [`Merged`] rows.
pub(super) struct Groups {
    pub keys: Vec<Key>,
    previous: Buffer,
}

/// Where a row stands in a sweep.
pub(super) struct Standing {
    /// Whether it is a live row of that side. A dead row is of neither.
    pub is_left: Choice,
    pub is_right: Choice,
    /// Whether its keys are known, and equal to those of the row before.
    pub continues: Choice,
}

impl Groups {
    /// Where the cells start in a row.
    pub(super) fn cells_start(&self) -> usize {
        self.previous.len() + 1
    }

    /// Forgets the last row, for a new sweep.
    pub(super) fn restart(&mut self) {
        self.previous.clear();
    }

    #[inline]
    pub(super) fn step(&mut self, row: &[Byte]) -> Standing {
        let (key, rest) = row.split_at(self.previous.len());
        let continues = is_known(&self.keys, key) & key.equals(&self.previous);
        self.previous.copy_from_slice(key);
        Standing { is_left: is_live_left(rest[0]), is_right: rest[0].equals(LIVE), continues }
    }
}
