//! The running states of aggregates over a window. A state of zeros has taken in no row.

use oubliette_primitives::{Buffer, Byte, Choice, Result, Secret, SecretBytes, Space};
use oubliette_protocol::{Failure, SqlState, Type, WindowCall, WindowFunction};

use super::super::fold::{Fold, Marks, Rule, Running};
use super::column::Column;
use super::frames::Edge;
use super::sorted::Sorted;
use crate::context::Fault;
use crate::scalar::{Scalar, clear_unless, is_present, put};
use crate::{Batch, Context, UNCHECKED, Vector};

/// How the rows of a frame become one value.
#[derive(Clone, Copy)]
pub(super) enum Folder {
    /// The state is the cell.
    Plain(Fold),
    Comoment,
    /// The state is the cell, of this width.
    Concat(usize),
}

impl Folder {
    pub(super) fn of(call: &WindowCall, ty: Type) -> Result<Self> {
        let rule = match call.function {
            WindowFunction::Aggregate(function) => Rule::of(function),
            WindowFunction::Comoment => return Ok(Self::Comoment),
            WindowFunction::Concat(_) => return Ok(Self::Concat(ty.cell_width())),
            _ => return Err(UNCHECKED),
        };
        Ok(Self::Plain(Fold { rule, column: Some(0), distinct: false, ty }))
    }

    fn width(self) -> usize {
        match self {
            Self::Plain(fold) => fold.ty.cell_width(),
            Self::Comoment => Moments::WIDTH,
            Self::Concat(width) => width,
        }
    }

    /// For each row, the state after the rows `from` one edge of its run up to itself. `starts`
    /// marks the first row of each run.
    pub(super) fn scan<S: Space>(
        self,
        sorted: &Sorted<S>,
        call: &WindowCall,
        starts: &Column<S>,
        from: Edge,
    ) -> Result<Column<S>> {
        let (context, width) = (sorted.context, self.width());
        let mut state = match self {
            Self::Plain(fold) => State::Plain(Running::of(&[fold])?.pop().ok_or(UNCHECKED)?),
            Self::Comoment => State::Comoment(Moments::default()),
            Self::Concat(width) => State::Concat(Buffer::zeroed(width)?, Secret::new(0)),
        };
        sorted.map(&call.arguments, (width, from), &mut |first, mut batch, states| {
            let len = batch.live.len();
            let mut starts = starts.marks(first, len, from)?;
            if from == Edge::Start {
                return state.take(context, &batch, &starts, states);
            }
            starts.reverse();
            batch.live.reverse();
            for values in batch.columns.iter_mut().flatten() {
                let cells = values.cells();
                *values = Vector::build(values.ty(), len, |row, cell| {
                    cell.copy_from_slice(cells.at(len - 1 - row));
                })?;
            }
            state.take(context, &batch, &starts, states)?;
            states.reverse();
            states.chunks_exact_mut(width).for_each(<[Byte]>::reverse);
            Ok(())
        })
    }

    /// For each row, the state after the rows of both its states.
    pub(super) fn combine<S: Space>(
        self,
        context: &Context,
        parts: [&Column<S>; 2],
    ) -> Result<Column<S>> {
        let width = self.width();
        let fold = match self {
            Self::Plain(fold) if fold.rule == Rule::Count => Fold { rule: Rule::Sum, ..fold },
            Self::Plain(fold) => fold,
            Self::Comoment => {
                let mut failed = Choice::FALSE;
                let states = Column::zip(parts, width, |_, parts, state| {
                    let [front, back] = parts.map(Moments::read);
                    let both = front.merge(back);
                    failed |= both.has_overflowed();
                    both.write(state);
                });
                context.raise(Fault::NumberOutOfRange, failed);
                return states;
            }
            Self::Concat(_) => return Err(UNCHECKED),
        };
        let mut running = Running::of(&[fold])?.pop().ok_or(UNCHECKED)?;
        parts[0].beside((width, 8 * width), Edge::Start, &mut |first, len, states| {
            let parts = [parts[0].read(first, len)?, parts[1].read(first, len)?];
            let pairs = Vector::build(fold.ty, 2 * len, |at, cell| {
                cell.copy_from_slice(&parts[at % 2][at / 2 * width..][..width]);
            })?;
            let (counted, starts) =
                (&vec![Choice::TRUE; 2 * len], &[Choice::TRUE, Choice::FALSE].repeat(len));
            let trail = running.scan(context, Some(&pairs), Marks { counted, starts })?;
            let cells = trail.cells();
            for (row, state) in states.chunks_exact_mut(width).enumerate() {
                state.copy_from_slice(cells.at(2 * row + 1));
            }
            Ok(())
        })
    }

    /// The cells that `states` stand for.
    pub(super) fn finish<S: Space>(self, states: Column<S>) -> Result<Column<S>> {
        match self {
            Self::Plain(Fold { rule: Rule::Count, .. }) => {
                Column::zip([&states], self.width(), |_, [state], cell| {
                    put(cell, Choice::TRUE, state.load::<i64>(1));
                })
            }
            Self::Comoment => {
                Column::zip([&states], Type::Double.cell_width(), |_, [state], cell| {
                    let Moments([count, .., products]) = Moments::read(state);
                    put(cell, !count.is_zero(), products);
                })
            }
            Self::Plain(_) | Self::Concat(_) => Ok(states),
        }
    }
}

enum State {
    Plain(Running),
    Comoment(Moments),
    /// The cell, and the length of its text.
    Concat(Buffer, Secret<u32>),
}

impl State {
    /// Takes in the live rows of `batch`, afresh at each that `starts` a run, and writes the state
    /// after each.
    fn take(
        &mut self,
        context: &Context,
        batch: &Batch,
        starts: &[Choice],
        trail: &mut [Byte],
    ) -> Result<()> {
        let marks = Marks { counted: &batch.live, starts };
        let both = || Ok([batch.column(0)?, batch.column(1)?]);
        match self {
            Self::Plain(running) => {
                let input = running.fold.input(context, batch, &batch.live)?;
                let width = running.fold.ty.cell_width();
                running.scan(context, input.as_ref(), marks)?.scatter(trail, width, 0);
            }
            Self::Comoment(moments) => {
                context.raise(Fault::NumberOutOfRange, moments.take(both()?, marks, trail));
            }
            Self::Concat(cell, len) => {
                let too_long = concatenate((cell, len), both()?, marks, trail)?;
                let message = format!("STRING_AGG gives a text of over {} bytes", cell.len() - 1);
                context.fail_if(too_long, Failure::new(SqlState::LIMIT_EXCEEDED, message));
            }
        }
        Ok(())
    }
}

type Float = Secret<f64>;

/// A count of pairs, the sum of each side, and that of the products of their distances from the
/// means. They are kept as Youngs and Cramer do, so that large values do not swamp their spread.
#[derive(Clone, Copy, Default)]
struct Moments([Float; 4]);

impl Moments {
    const WIDTH: usize = 4 * size_of::<f64>();

    fn read(state: &[Byte]) -> Self {
        Self(std::array::from_fn(|at| Float::load(&state[at * size_of::<f64>()..])))
    }

    fn write(self, state: &mut [Byte]) {
        state.chunks_exact_mut(size_of::<f64>()).zip(self.0).for_each(|(to, sum)| sum.store(to));
    }

    fn merge(self, other: Self) -> Self {
        let (Self([m, x, y, xy]), Self([n, u, v, uv])) = (self, other);
        let between = (u * m - x * n) * (v * m - y * n) / (m * n * (m + n));
        let between = (m * n).is_zero().select(Float::default(), between);
        Self([m + n, x + u, y + v, xy + uv + between])
    }

    /// An infinite value gives NaN, so only finite ones give this.
    fn has_overflowed(self) -> Choice {
        self.0[3].is_infinite()
    }

    /// Tells whether the state overflowed.
    fn take(&mut self, values: [&Vector; 2], marks: Marks, trail: &mut [Byte]) -> Choice {
        let (cells, mut failed) = (values.map(Vector::cells), Choice::FALSE);
        let (zero, one) = (Float::default(), Float::from_integer(Secret::new(1)));
        for (row, state) in trail.chunks_exact_mut(Self::WIDTH).enumerate() {
            let cells = cells.map(|cells| cells.at(row));
            let counted = marks.counted[row] & is_present(cells[0]) & is_present(cells[1]);
            let [x, y] = cells.map(|cell| Float::load(&cell[1..]));
            marks.starts[row].assign(&mut self.0, Self::default().0);
            // The last is zero unless one of the two is not finite.
            let more = self.merge(Self([one, x, y, (x * zero * y).abs()]));
            counted.assign(&mut self.0, more.0);
            failed |= self.has_overflowed();
            self.write(state);
        }
        failed
    }
}

/// Appends to the text in `cell`, and tells whether that outgrew it.
fn concatenate(
    (cell, len): (&mut [Byte], &mut Secret<u32>),
    texts: [&Vector; 2],
    marks: Marks,
    trail: &mut [Byte],
) -> Result<Choice> {
    let (room, mut failed) = (cell.len() - 1, Choice::FALSE);
    let widest = texts[0].ty().payload_width().max(texts[1].ty().payload_width());
    let (mut piece, mut moved) = (Buffer::zeroed(room + widest)?, Buffer::zeroed(room + widest)?);
    let texts = texts.map(Vector::cells);
    for (row, state) in trail.chunks_exact_mut(cell.len()).enumerate() {
        clear_unless(cell, !marks.starts[row]);
        *len = len.only_if(!marks.starts[row]);
        let [first, later] = texts.map(|cells| cells.at(row));
        let (counted, follows) = (marks.counted[row] & is_present(first), is_present(cell));
        piece.fill(Byte::new(0));
        piece[..first.len() - 1].assign_if(counted & !follows, &first[1..]);
        piece[..later.len() - 1].assign_if(counted & follows, &later[1..]);
        let end = piece[..widest].iter().fold(*len, |end, byte| end + byte.is_nonzero().to_word());
        // Short moves come first, while the piece still lies near the start.
        for bit in 0..=room.ilog2() {
            let (step, reach) = (1 << bit, piece.len().min(widest + (2 << bit)));
            moved[..step].fill(Byte::new(0));
            moved[step..reach].copy_from_slice(&piece[..reach - step]);
            piece[..reach].assign_if(len.bit(bit), &moved[..reach]);
        }
        cell[0] |= counted.to_word::<u8>();
        cell[1..].iter_mut().zip(piece.iter()).for_each(|(to, from)| *to |= *from);
        failed |= end.greater(room as u32);
        *len = end.min(room as u32);
        state.copy_from_slice(cell);
    }
    Ok(failed)
}
