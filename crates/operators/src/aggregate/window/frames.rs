//! Frames: where they start and end, and the values and folds that lie there.
//!
//! Neither edge of a frame ever moves back from one row to the next, which is what lets one merge
//! find them all.

use std::cell::RefCell;

use oubliette_primitives::{Buffer, Choice, Result, Secret, SecretBytes, Space};
use oubliette_protocol::{Bound, Expr, SortKey, Type, WindowCall};

use super::column::{Column, POSITION, Position, position};
use super::folds::Folder;
use super::search::search;
use super::sorted::{COUNT, Sorted};
use crate::UNCHECKED;
use crate::key::Key;
use crate::scalar::{clear_unless, put};

/// One end of some rows. The position of their start is that of their first row, and that of their
/// end is one more than their last row's.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Edge {
    Start = 0,
    End = 1,
}

/// The positions found so far, each under the keys of a partition and of peers, and a bound.
pub(super) type KnownEdges<S> = RefCell<Vec<((usize, usize, Bound, Edge), Column<S>)>>;

impl<S: Space> Sorted<'_, S> {
    /// For each row, the position of one `edge` of the rows that `bound` names.
    fn edge(&self, call: &WindowCall, bound: &Bound, edge: Edge) -> Result<Column<S>> {
        let name = (call.partition, call.peers, bound.clone(), edge);
        if let Some((_, known)) = self.edges.borrow().iter().find(|(other, _)| *other == name) {
            return Ok(known.clone());
        }
        let starts = self.starts(call.partition)?;
        let positions = match bound {
            Bound::Partition => starts.own_positions(edge)?.spread(starts, edge),
            Bound::Peers => starts.own_positions(edge)?.spread(self.starts(call.peers)?, edge),
            Bound::Row => starts.own_positions(edge),
            Bound::Previous => self.rows_on(call, Secret::new(-1), edge),
            Bound::Next => self.rows_on(call, Secret::new(1), edge),
            Bound::Rows(offset) => self.rows_on(call, self.constant(offset)?, edge),
            Bound::Range(values) => self.range(call, values, edge),
        }?;
        self.edges.borrow_mut().push((name, positions.clone()));
        Ok(positions)
    }

    fn edges(&self, call: &WindowCall, [start, end]: &[Bound; 2]) -> Result<[Column<S>; 2]> {
        Ok([self.edge(call, start, Edge::Start)?, self.edge(call, end, Edge::End)?])
    }

    fn rows_on(&self, call: &WindowCall, offset: Secret<i64>, edge: Edge) -> Result<Column<S>> {
        let partition = self.edges(call, &[Bound::Partition, Bound::Partition])?;
        Column::positions(partition.each_ref(), |row, [start, end]| {
            (offset + i64::from(row) + edge as i64).max(start.cast()).min(end.cast()).cast()
        })
    }

    fn range(&self, call: &WindowCall, values: &[Expr; 2], edge: Edge) -> Result<Column<S>> {
        let partitions = self.edge(call, &Bound::Partition, Edge::Start)?;
        let SortKey { descending, nulls_first, .. } =
            *self.keys.get(call.partition).ok_or(UNCHECKED)?;
        let [keys, sought] = values.each_ref().map(|value| {
            let key = Key { ty: self.type_of(value)?, offset: POSITION, descending, nulls_first };
            let width = POSITION + key.ty.cell_width();
            let mut greatest = Buffer::zeroed(width)?;
            self.map(
                std::slice::from_ref(value),
                (width, Edge::Start),
                &mut |first, batch, keys| {
                    key.encode(batch.column(0)?, keys, width);
                    let starts = partitions.read(first, batch.live.len())?;
                    for (key, start) in keys.chunks_exact_mut(width).zip(starts.chunks(POSITION)) {
                        key[..POSITION].copy_from_slice(start);
                        // A month after January 31 at 01:00 is before a month after January 30 at 23:00.
                        key.assign_if(key.less(&greatest), &greatest);
                        greatest.copy_from_slice(key);
                    }
                    Ok(())
                },
            )
        });
        search([&keys?, &self.edge(call, &Bound::Peers, Edge::End)?], &sought?, edge)
    }

    /// For each row, the one of `values` at an `edge` of its frame, or zeros if that is empty.
    pub(super) fn at_edge(
        &self,
        values: Column<S>,
        call: &WindowCall,
        edge: Edge,
    ) -> Result<Column<S>> {
        use Bound::{Next, Partition, Peers, Previous, Row};
        let partitions = self.starts(call.partition)?;
        match &call.frame {
            [Partition | Peers | Row, Partition | Peers | Row] => match call.frame[edge as usize] {
                Partition => values.spread(partitions, edge),
                Peers => values.spread(self.starts(call.peers)?, edge),
                _ => Ok(values),
            },
            [Previous, Previous] => values.shifted(partitions, Edge::Start),
            [Next, Next] => values.shifted(partitions, Edge::End),
            frame => fetch(&values, self.edges(call, frame)?.each_ref(), edge),
        }
    }

    /// For each row, the one of `values` that has the call's number in its frame, or zeros.
    pub(super) fn at_number(&self, values: &Column<S>, call: &WindowCall) -> Result<Column<S>> {
        let number = self.constant(call.arguments.get(1).ok_or(UNCHECKED)?)?;
        let (len, [start, end]) = (values.len() as i64, self.edges(call, &call.frame)?);
        let later = Column::positions([&start], |_, [start]| {
            number.greater(0).select(number - 1 + start.cast(), Secret::new(len)).min(len).cast()
        })?;
        fetch(values, [&later, &end], Edge::Start)
    }

    /// The cells of an aggregate over each row's frame.
    pub(super) fn fold_frames(&self, call: &WindowCall, ty: Type) -> Result<Column<S>> {
        use Bound::{Partition, Peers, Row};
        let (folder, partitions) = (Folder::of(call, ty)?, self.starts(call.partition)?);
        let states = match (&call.arguments[..], &call.frame) {
            ([], [Partition, Partition | Peers | Row]) => {
                return self.at_edge(self.numbers(call.partition, None)?, call, Edge::End);
            }
            ([], frame) => {
                return Column::zip(
                    self.edges(call, frame)?.each_ref(),
                    COUNT,
                    |_, edges, cell| {
                        let [start, end] = edges.map(|edge| position(edge).cast::<i64>());
                        put(cell, Choice::TRUE, (end - start).max(0));
                    },
                );
            }
            (_, [Partition, _]) => {
                self.at_edge(folder.scan(self, call, partitions, Edge::Start)?, call, Edge::End)
            }
            (_, [_, Partition]) => {
                self.at_edge(folder.scan(self, call, partitions, Edge::End)?, call, Edge::Start)
            }
            _ => self.slide(call, folder),
        };
        folder.finish(states?)
    }

    /// The states of a fold over frames that move at both edges. The rows are cut into blocks, so
    /// that each frame is the end of one block and the start of the next, as in a queue that is
    /// made of two stacks. Nothing is subtracted, so that extremes and floats come out right.
    fn slide(&self, call: &WindowCall, folder: Folder) -> Result<Column<S>> {
        let ([start, end], mut cut) = (self.edges(call, &call.frame)?, Position::new(0));
        let cuts = Column::positions([&start, &end], |_, [start, end]| {
            start.at_least(cut).assign(&mut cut, end.max(start));
            cut
        })?;
        let last_cuts = search([&cuts, &cuts], &cuts.own_positions(Edge::Start)?, Edge::End)?;
        let partitions = self.starts(call.partition)?;
        let blocks = Column::zip([&last_cuts, partitions], 1, |row, [cut, starts], mark| {
            mark[0] = position(cut).equals(row).to_word::<u8>() | starts[0];
        })?;
        let front =
            fetch(&folder.scan(self, call, &blocks, Edge::End)?, [&start, &cuts], Edge::Start)?;
        let back =
            fetch(&folder.scan(self, call, &blocks, Edge::Start)?, [&cuts, &end], Edge::End)?;
        folder.combine(self.context, [&front, &back])
    }
}

/// For each row, the one of `values` at an `edge` of the rows between its two `positions`, or zeros
/// if there are none.
fn fetch<S: Space>(
    values: &Column<S>,
    positions: [&Column<S>; 2],
    edge: Edge,
) -> Result<Column<S>> {
    let entries = [&values.own_positions(edge)?, values];
    let found = search(entries, positions[edge as usize], Edge::End)?;
    Column::zip(
        [&found, positions[0], positions[1]],
        values.width(),
        |_, [found, start, end], to| {
            to.copy_from_slice(found);
            clear_unless(to, position(start).less(position(end)));
        },
    )
}
