//! Sequences. Each is a table of one row, which is changed in place, and so is never rolled back.
//!
//! # Leakage
//! Which sequences a statement may draw from. Not whether it does, how often, or what they give.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use oubliette_operators::{Layout, Needed};
use oubliette_primitives::{Buffer, Byte, Choice, Persistent, Result, Rows, Secret, SecretBytes};
use oubliette_protocol::{
    ABSENT_ROW, DEFAULT_CELL, Kind, Sequence, SequenceCall, SequenceFunction, SqlState, Type,
    row_width,
};

use crate::catalog::{Catalog, DAMAGED};
use crate::checks::verdict::Verdict;
use crate::storage::size::Tally;

/// Where the cell of `is_called` starts, in the row of a sequence's state.
const IS_CALLED: usize = 2 * Type::BigInt.cell_width();

/// What `currval` gives one session: for each sequence by its id, whether it has a value, and which.
#[derive(Default)]
pub struct Drawn(BTreeMap<u64, (Choice, Secret<i64>)>);

/// The sequences that a statement uses, by their positions in the catalog.
#[derive(Default)]
pub(crate) struct Counters(BTreeMap<usize, Counter>);

struct Counter {
    numbers: Sequence,
    last: Secret<i64>,
    is_called: Choice,
    /// What `currval` gives.
    current: (Choice, Secret<i64>),
    is_exhausted: Choice,
    is_out_of_range: Choice,
    lacks_current: Choice,
}

impl Counter {
    fn next(&mut self, wanted: Choice) -> Secret<i64> {
        let Sequence { increment, min, max, cycle, .. } = self.numbers;
        let step = Secret::new(i128::from(increment)).only_if(self.is_called);
        let next = self.last.cast::<i128>() + step;
        let is_over = next.greater(i128::from(max)) | next.less(i128::from(min));
        let next = is_over.select(Secret::new(if increment > 0 { min } else { max }), next.cast());
        let fails = is_over & Choice::new(!cycle);
        self.is_exhausted |= wanted & fails;
        self.set(wanted & !fails, next, Choice::TRUE);
        next
    }

    fn set(&mut self, wanted: Choice, value: Secret<i64>, is_called: Choice) {
        let fits = value.at_least(self.numbers.min) & value.at_most(self.numbers.max);
        self.is_out_of_range |= wanted & !fits;
        let wanted = wanted & fits;
        wanted.assign(&mut self.last, value);
        self.is_called = (wanted & is_called) | (!wanted & self.is_called);
        self.current.0 |= wanted & is_called;
        (wanted & is_called).assign(&mut self.current.1, value);
    }
}

impl Counters {
    /// Reads the state of the sequence of this name, and gives its position.
    fn open<S: Persistent>(
        &mut self,
        name: &str,
        catalog: &Catalog,
        space: &S,
        drawn: &Drawn,
    ) -> Result<usize> {
        let at = catalog.existing(name)?;
        let schema = &catalog.schemas[at];
        let (Kind::Sequence(numbers), Some(flat)) = (&schema.kind, &catalog.tables[at].flat) else {
            return Err(DAMAGED);
        };
        if let Entry::Vacant(place) = self.0.entry(at) {
            let row = layout().pack(space, &mut flat.scan_all(space, false)?)?.to_buffer()?;
            place.insert(Counter {
                numbers: *numbers,
                last: row.load(1),
                is_called: row[IS_CALLED + 1].is_nonzero(),
                current: drawn
                    .0
                    .get(&schema.id)
                    .copied()
                    .unwrap_or((Choice::FALSE, Secret::new(0))),
                is_exhausted: Choice::FALSE,
                is_out_of_range: Choice::FALSE,
                lacks_current: Choice::FALSE,
            });
        }
        Ok(at)
    }

    /// Writes their states back, and notes in `verdict` whether any call failed.
    fn close<S: Persistent>(
        self,
        catalog: &mut Catalog,
        space: &S,
        drawn: &mut Drawn,
        verdict: &mut Verdict,
    ) -> Result<()> {
        drawn.0.retain(|id, _| catalog.position_of_id(*id).is_some());
        for (at, counter) in self.0 {
            catalog.set_state(at, space, counter.last, counter.is_called)?;
            let name = &catalog.schemas[at].name;
            drawn.0.insert(catalog.schemas[at].id, counter.current);
            for (failed, state, fault) in [
                (counter.is_exhausted, SqlState(*b"2200H"), "has reached its end"),
                (
                    counter.is_out_of_range,
                    SqlState::NUMBER_OUT_OF_RANGE,
                    "has a value out of range",
                ),
                (
                    counter.lacks_current,
                    SqlState::NOT_IN_PREREQUISITE_STATE,
                    "has given this session no value",
                ),
            ] {
                verdict.note(failed, state, format!("sequence {name:?} {fault}"));
            }
        }
        Ok(())
    }
}

/// What it takes to call on sequences.
pub(crate) struct Sequences<'a, S: Persistent> {
    pub catalog: &'a mut Catalog,
    pub space: &'a S,
    pub drawn: &'a mut Drawn,
    pub verdict: &'a mut Verdict,
}

impl<S: Persistent> Sequences<'_, S> {
    /// Gives each cell that asks for it the next value of its column's sequence, among `rows` of
    /// these `types`. The `sequences` are named beside the positions of their columns.
    pub(crate) fn fill(
        self,
        rows: &mut Rows<S>,
        types: &[Type],
        sequences: &[(usize, String)],
    ) -> Result<()> {
        if sequences.is_empty() {
            return Ok(());
        }
        let (mut counters, mut places) = (Counters::default(), Vec::new());
        for (column, name) in sequences {
            let at = counters.open(name, self.catalog, self.space, self.drawn)?;
            places.push((at, row_width(&types[..*column]), types[*column]));
        }
        let mut drawn = [Byte::new(1); Type::BigInt.cell_width()];
        rows.update(|_, row| {
            let live = row[0].less(ABSENT_ROW);
            for &(at, offset, ty) in &places {
                let (cell, [least, greatest]) =
                    (&mut row[offset..][..ty.cell_width()], Sequence::range_of(ty));
                let (counter, wanted) =
                    (counters.0.get_mut(&at).ok_or(DAMAGED)?, live & cell[0].equals(DEFAULT_CELL));
                let value = counter.next(wanted);
                counter.is_out_of_range |= wanted & (value.less(least) | value.greater(greatest));
                drawn.store(1, value);
                cell.assign_if(wanted, &drawn[..ty.cell_width()]);
            }
            Ok(())
        })?;
        counters.close(self.catalog, self.space, self.drawn, self.verdict)
    }

    /// Makes the `calls` for each of `rows`, and gives the first `shown` columns of those.
    pub(crate) fn call(
        self,
        mut rows: Rows<S>,
        types: &[Type],
        calls: &[SequenceCall],
        shown: usize,
    ) -> Result<Rows<S>> {
        let (mut counters, mut places) = (Counters::default(), Vec::new());
        for call in calls {
            let at = counters.open(&call.sequence, self.catalog, self.space, self.drawn)?;
            let flag = if let SequenceFunction::Set(flag) = call.function { flag } else { 0 };
            places.push((at, call.function, [call.column, flag].map(|at| row_width(&types[..at]))));
        }
        let (width, may_act) = (row_width(&types[..shown]), !self.verdict.failed());
        let mut result = Rows::scratch(self.space, width, rows.len())?;
        let mut given = [Byte::new(1); Type::BigInt.cell_width()];
        rows.update(|number, row| {
            let live = row[0].less(ABSENT_ROW) & may_act;
            for &(at, function, [offset, flag]) in &places {
                let counter = counters.0.get_mut(&at).ok_or(DAMAGED)?;
                let value = match function {
                    SequenceFunction::Next => counter.next(live),
                    SequenceFunction::Current => {
                        counter.lacks_current |= live & !counter.current.0;
                        counter.current.1
                    }
                    SequenceFunction::Set(_) => {
                        let wanted = live & row[offset].equals(1) & row[flag].equals(1);
                        counter.set(wanted, row.load(offset + 1), row[flag + 1].is_nonzero());
                        continue;
                    }
                };
                given.store(1, value);
                row[offset..][..given.len()].assign_if(live, &given);
            }
            result.write(number, &row[..width])
        })?;
        counters.close(self.catalog, self.space, self.drawn, self.verdict).map(|()| result)
    }
}

impl Catalog {
    /// Gives a table without rows the state of a new sequence, if it is one.
    pub(crate) fn start_sequence<S: Persistent>(&mut self, at: usize, space: &S) -> Result<()> {
        let Kind::Sequence(numbers) = self.schemas[at].kind else { return Ok(()) };
        let one = Tally { bound: 1, exact: true, padded: false, count: Secret::new(1) };
        self.tables[at].size = self.tables[at].size.grown(1).plus(one);
        self.set_state(at, space, Secret::new(numbers.start), Choice::FALSE)
    }

    fn set_state<S: Persistent>(
        &mut self,
        at: usize,
        space: &S,
        last: Secret<i64>,
        is_called: Choice,
    ) -> Result<()> {
        let mut row = Buffer::zeroed(IS_CALLED + Type::Boolean.cell_width())?;
        [0, IS_CALLED / 2, IS_CALLED].into_iter().for_each(|presence| row[presence] = Byte::new(1));
        row.store(1, last);
        row[IS_CALLED + 1] = is_called.to_word();
        let flat = self.change(at).1.flat.as_mut().ok_or(DAMAGED)?;
        flat.truncate(space, 0, 0)?;
        flat.append(space, &mut layout().stream(Rows::copy_of(space, row.len(), &row)?))
    }
}

fn layout() -> Layout {
    Layout::plain(&[Type::BigInt, Type::BigInt, Type::Boolean], &Needed::all(3))
}
