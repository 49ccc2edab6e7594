//! The foreign-key join: after one sort of both sides, a scan carries each parent down to the
//! children that follow it. The scan runs as the rows are read, so no pair is ever stored.

use std::sync::Arc;

use oubliette_primitives::{Buffer, Byte, Result, Rows, Secret, SecretBytes, Space, Task};
use oubliette_protocol::JoinMethod;

use super::merge::{Input, LEFT, LIVE, Merged, is_live_left};
use super::partner::{Found, Joiner};
use crate::key::Key;
use crate::stream::batch_len;
use crate::words::Words;
use crate::{Batch, BoxStream, Deferred, Shape, Stream, Want};

const WORD: usize = size_of::<u64>();
/// The stretches in a batch. A read starts at that of its first row.
const STRETCHES: usize = 32;

/// A row for each of both sides, of which only the children are live.
pub(super) fn join<'a, S: Space + 'a>(
    space: &S,
    sides: [Input; 2],
    mut joiner: Joiner<'a>,
    method: JoinMethod,
) -> Result<BoxStream<'a>> {
    let Merged { mut rows, groups, census } = Merged::new(space, joiner.context, sides, method)?;
    joiner.census = census;
    let (width, role) = (rows.width(), groups.cells_start() - 1);
    let stretch = batch_len(space, width).div_ceil(STRETCHES) as u64;
    let parents = last_parents(&mut rows, role, stretch)?;
    let shared = Arc::new(Carrier { joiner, keys: groups.keys, role });
    Ok(Box::new(Carried { rows, parents, stretch, shared }))
}

/// For each `stretch` of `rows`, the last live parent before it, or zeros.
fn last_parents<S: Space>(rows: &mut Rows<S>, role: usize, stretch: u64) -> Result<Rows<S>> {
    let (space, width) = (rows.space().clone(), rows.width());
    let mut parents = Rows::scratch(&space, width, rows.len().div_ceil(stretch))?;
    let (mut parent, most) = (Buffer::zeroed(width)?, batch_len(&space, width));
    rows.sweep(false, |mut first, rows| {
        let mut rest = &*rows;
        while !rest.is_empty() {
            let mut runs = Vec::new();
            while !rest.is_empty() && runs.len() < most {
                let (len, run) =
                    ((rest.len() / width).min((stretch - first % stretch) as usize), rest);
                runs.push((first, &run[..len * width]));
                (first, rest) = (first + len as u64, &run[len * width..]);
            }
            // Threads find each run's own last parent, which leaves this one a row for each.
            let mut own = Buffer::zeroed(runs.len() * width)?;
            let shares = runs.chunks(STRETCHES).zip(own.chunks_mut(STRETCHES * width));
            let mut tasks = Vec::from_iter(shares.map(|(runs, own)| {
                move || {
                    for ((_, run), parent) in runs.iter().zip(own.chunks_mut(width)) {
                        Scan { role, parent }.pass(run, &mut [], &mut []);
                    }
                }
            }));
            space.spread(&mut Vec::from_iter(tasks.iter_mut().map(|task| task as Task)));
            for ((first, _), own) in runs.iter().zip(own.chunks(width)) {
                if first.is_multiple_of(stretch) {
                    parents.write(first / stretch, &parent)?;
                }
                parent.assign_if(own[role].equals(LIVE), own);
            }
        }
        Ok(())
    })?;
    Ok(parents)
}

struct Carried<'a, S: Space> {
    rows: Rows<S>,
    /// For each `stretch` of rows, the last live parent before it, or zeros.
    parents: Rows<S>,
    stretch: u64,
    shared: Arc<Carrier<'a>>,
}

struct Carrier<'a> {
    joiner: Joiner<'a>,
    keys: Vec<Key>,
    /// The offset of the byte after the keys.
    role: usize,
}

impl<S: Space> Stream for Carried<'_, S> {
    fn shape(&self) -> Shape<'_> {
        let Joiner { types, footprint, .. } = &self.shared.joiner;
        let footprint = footprint + 3 * self.rows.width();
        Shape { types, rows: self.rows.len(), is_sparse: true, footprint }
    }

    fn read(&mut self, first: u64, len: usize, want: Want) -> Result<Batch> {
        self.defer(first, len, want)?()
    }

    fn defer<'s>(&mut self, first: u64, len: usize, want: Want) -> Result<Deferred<'s>>
    where
        Self: 's,
    {
        let (width, skipped) = (self.rows.width(), first % self.stretch);
        let mut parent = self.parents.fetch(first / self.stretch, 1)?;
        let before = self.rows.fetch(first - skipped, skipped as usize)?;
        let rows = self.rows.fetch(first, len)?;
        let (shared, wanted) = (self.shared.clone(), self.shared.joiner.wanted(want));
        Ok(Box::new(move || {
            let Carrier { joiner, keys, role } = &*shared;
            let has_cells = joiner.cells[1].holds_any(|at| wanted[1].contains(at));
            let mut partners = Buffer::zeroed(if has_cells { rows.len() } else { 0 })?;
            let (mut matched, place) = (Buffer::zeroed(len)?, (role + 1, width));
            Scan { role: *role, parent: &mut parent }.pass(&before, &mut [], &mut []);
            Scan { role: *role, parent: &mut parent }.pass(&rows, &mut matched, &mut partners);

            let live = rows.chunks_exact(width).map(|row| is_live_left(row[*role])).collect();
            let key = |(at, key): (usize, &Key)| {
                joiner.wants_key(&wanted, at).then(|| key.decode(&rows, width)).transpose()
            };
            let keys = keys.iter().enumerate().map(key).collect::<Result<_>>()?;
            let is_wanted = |at| wanted[0].contains(at);
            let columns = joiner.cells[0].columns(&Arc::new(rows), place, is_wanted)?;
            let (batch, partners) =
                (Batch { columns, live }, has_cells.then_some((partners, place)));
            joiner.finish(Found { batch, keys, matched, partners }, &wanted)
        }))
    }
}

/// The state of the scan: the last live parent.
struct Scan<'a> {
    role: usize,
    parent: &'a mut [Byte],
}

impl Scan<'_> {
    /// Notes for each of `rows` whether its keys are those of the last parent, and which that is,
    /// as far as there is room in `matched` and `partners`.
    fn pass(self, rows: &[Byte], matched: &mut [Byte], partners: &mut [Byte]) {
        let words = self.parent.chunks_exact(WORD).map(|word| word.load(0));
        let mut parent = Words::from_iter(words);
        // A narrow parent stays in registers.
        match parent.len() {
            1 => carry_by::<1>(self.role, &mut parent, rows, matched, partners),
            2 => carry_by::<2>(self.role, &mut parent, rows, matched, partners),
            3 => carry_by::<3>(self.role, &mut parent, rows, matched, partners),
            4 => carry_by::<4>(self.role, &mut parent, rows, matched, partners),
            _ => carry(self.role, &mut parent, rows, matched, partners),
        }
        (0..).zip(&*parent).for_each(|(at, word)| self.parent.store(at * WORD, *word));
    }
}

#[inline(never)]
fn carry_by<const WORDS: usize>(
    role: usize,
    parent: &mut [Secret<u64>],
    rows: &[Byte],
    matched: &mut [Byte],
    partners: &mut [Byte],
) {
    let mut held: [_; WORDS] = std::array::from_fn(|at| parent[at]);
    carry(role, &mut held, rows, matched, partners);
    parent.copy_from_slice(&held);
}

#[inline(always)]
fn carry(
    role: usize,
    parent: &mut [Secret<u64>],
    rows: &[Byte],
    matched: &mut [Byte],
    partners: &mut [Byte],
) {
    let (rows, words) = (rows.chunks_exact(size_of_val(parent)), parent.len());
    let take = |parent: &mut [Secret<u64>], row: &[Byte]| {
        let is_parent = row[role].equals(LIVE);
        (0..words).for_each(|at| is_parent.assign(&mut parent[at], row.load(at * WORD)));
    };
    if matched.is_empty() {
        return rows.for_each(|row| take(parent, row));
    }
    // Up to the end of the keys, a live child differs from its parent only in its side.
    let (last, shift) = (role / WORD, 8 * (role % WORD) as u32);
    let (mask, side) = (u64::MAX >> (56 - shift), u64::from(LEFT) << shift);
    let mut partners = partners.chunks_exact_mut(size_of_val(parent));
    for (row, matched) in rows.zip(matched) {
        take(parent, row);
        let mut difference = Secret::new(0);
        for (at, held) in parent.iter().enumerate().take(last + 1) {
            let bits = row.load::<u64>(at * WORD) ^ *held;
            difference |= if at == last { (bits ^ side) & mask } else { bits };
        }
        *matched = difference.is_zero().to_word();
        if let Some(partner) = partners.next() {
            (0..words).for_each(|at| partner.store(at * WORD, parent[at]));
        }
    }
}
