//! `ON CONFLICT`. Every proposed row goes through the motions of an insert, and under `DO UPDATE`
//! those of an update too.
//!
//! # Leakage
//! The number of proposed rows. Not which of them conflict, or how many.

use oubliette_operators::{Context, Layout, Needed, Stream, filter, project};
use oubliette_primitives::{Buffer, Byte, Choice, Persistent, Result, Rows, Secret, SecretBytes};
use oubliette_protocol::{Clauses, Conflict, Expr, Function, Halt, SqlState};

use super::draft::Draft;
use super::{Computed, Writer, Written};
use crate::checks::constraints::Checker;
use crate::checks::keys::{Keys, TAIL_LEN};
use crate::storage::convert::{Conversion, cast, lend, side_by_side};
use crate::storage::images::{Images, Order, POSITION, is_free};
use crate::storage::revise::Edit;
use crate::storage::size::Tally;

/// The rounds in which proposed rows that meet each other on several keys are decided.
const MOST_ROUNDS: u64 = 8;

// What is to become of a proposed row. One that is blocked waits for an earlier one.
const OPEN: u8 = 0;
const BLOCKED: u8 = 1;
const KEPT: u8 = 2;
const SKIPPED: u8 = 3;

/// A key of the table, and its record for each proposed row.
struct Arbiter<S: Persistent> {
    columns: Vec<usize>,
    keys: Keys,
    records: Rows<S>,
}

impl<S: Persistent> Writer<'_, '_, S> {
    /// The rows of `draft`, dead where a stored row or an earlier one that stays has a key of theirs.
    pub(super) fn without_conflicts(
        &mut self,
        draft: Draft<S>,
        conflict: &Conflict,
    ) -> Result<Draft<S>> {
        let mut proposed = self.proposed(draft)?;
        let mut arbiters = self.arbiters(&mut *proposed, conflict)?;
        let mut draft = Draft { is_sparse: true, ..Draft::of(self.storage.space, &mut *proposed)? };
        let mut fates = fates(&mut draft.rows)?;
        for Arbiter { columns, keys, records } in &mut arbiters {
            let mut holders =
                self.catalog.holders((self.table, columns), (keys, records), &[], self.storage)?;
            let mut image = Buffer::zeroed(holders.rows.width())?;
            fates.update(|at, fate| {
                holders.rows.read(at, &mut image)?;
                (!is_free(&image)).assign(&mut fate[0], Byte::new(SKIPPED));
                Ok(())
            })?;
        }
        let rounds = if arbiters.len() > 1 { (fates.len() + 1).min(MOST_ROUNDS) } else { 1 };
        (0..rounds).try_for_each(|_| decide(&mut arbiters, &mut fates))?;

        let (mut fate, mut is_undecided) = ([Byte::new(0)], Choice::FALSE);
        draft.rows.update(|at, row| {
            fates.read(at, &mut fate)?;
            is_undecided |= fate[0].equals(OPEN) & Choice::new(arbiters.len() > 1);
            Layout::mark(row, fate[0].equals(KEPT));
            Ok(())
        })?;
        let message = "a long chain of proposed rows that conflict on several keys is not supported: \
                       name one key after ON CONFLICT";
        self.verdict.note(is_undecided, SqlState::FEATURE_NOT_SUPPORTED, message.into());
        Ok(draft)
    }

    /// `DO UPDATE`.
    pub(super) fn upsert(
        &mut self,
        draft: Draft<S>,
        conflict: &Conflict,
        clauses: &Clauses,
        context: &Context,
    ) -> Result<Written<S>, Halt> {
        let (space, stored) = (self.storage.space, self.schema().types());
        let (width, all) = (stored.len(), Needed::all(stored.len()));
        let mut proposed = self.proposed(draft)?;
        let mut arbiters = self.arbiters(&mut *proposed, conflict)?;
        let Arbiter { columns, keys, records } = &mut arbiters[0];
        let kept = Vec::from_iter(0..width);
        let mut holders =
            self.catalog.holders((self.table, columns), (keys, records), &kept, self.storage)?;
        let placed =
            Conversion::of(stored.iter().copied().enumerate().chain([(width + 1, POSITION)]))?;
        let mut pairs = side_by_side(placed.apply(&mut holders)?, lend(&mut *proposed));

        let is_new = Expr::Call(Function::IsNull, vec![Expr::Column(width)]);
        let is_old = Expr::Call(Function::Not, vec![is_new.clone()]);
        let acts =
            conflict.condition.clone().map(|it| Expr::Call(Function::Or, vec![is_new.clone(), it]));
        let mut acting = filter(context, lend(&mut *pairs), Vec::from_iter(&acts))?;
        let values = final_values(conflict, &mut *acting, width, context)?;
        let mut draft = Draft::of(
            space,
            &mut *project(context, lend(&mut *acting), &values, &Needed::all(width + 1))?,
        )?;
        let mut old = Draft::of(space, &mut *filter(context, acting, vec![&is_old])?)?;

        let mut fates = fates(&mut draft.rows)?;
        decide(&mut arbiters, &mut fates)?;
        let mut repeats = Choice::FALSE;
        fates.scan(|_, fate| {
            repeats |= fate[0].equals(OPEN);
            Ok(())
        })?;
        let message =
            "ON CONFLICT DO UPDATE cannot change a row twice: two proposed rows have one key";
        self.verdict.note(repeats, SqlState::CARDINALITY_VIOLATION, message.into());

        let assigned =
            Needed::default().and_columns(conflict.assignments.iter().map(|(at, _)| *at));
        draft.validate(&assigned, &mut self.verdict)?;
        let count = draft.count()?;
        let Computed { mut rows, widths, returned } = self.finish(draft, &all, clauses, context)?;
        let tally = Tally {
            bound: rows.rows(),
            exact: false,
            padded: self.padded,
            count: count - old.count()?,
        };
        let method = self.plan_insert(tally)?;
        let mut old = old.into_stream();
        self.check_and_widen((&mut *rows, &all), Some((&mut *old, &assigned)), widths)?;

        let types = self.schema().types();
        let conversion = Conversion::to(&[&types[..], &[POSITION]].concat())?;
        let old = Images::of_placed(space, &types, &mut *conversion.apply(&mut *old)?)?;
        let rows = &mut *conversion.apply(&mut *rows)?;
        let new =
            Images::of_placed(space, &types, &mut *filter(context, lend(rows), vec![&is_old])?)?;
        let edit = Edit { old, new, columns: assigned, order: Order::Any };
        self.revise(edit, self.catalog.tables[self.table].size)?;
        self.store(&mut *filter(context, lend(rows), vec![&is_new])?, tally, method)?;
        Ok((count, returned))
    }

    /// The rows of `draft`, each of which must be fit to store whether or not it conflicts.
    fn proposed<'r>(&mut self, mut draft: Draft<S>) -> Result<Box<dyn Stream + 'r>>
    where
        S: 'r,
    {
        let all = Needed::all(draft.types.len());
        draft.shorten(&self.catalog.schemas[self.table], &all, &mut self.verdict)?;
        let mut rows = draft.into_stream();
        Checker::new(self.catalog, self.storage, &mut self.verdict)
            .check_rows(self.table, &mut *rows, &all)?;
        Ok(rows)
    }

    fn arbiters(&self, rows: &mut dyn Stream, conflict: &Conflict) -> Result<Vec<Arbiter<S>>> {
        let schema = self.schema();
        let arbiters = conflict.keys.iter().map(|&at| {
            let columns = schema.constraints[at].columns.clone();
            let keys = Keys::of(&[(&schema.types(), &columns), (rows.types(), &columns)])?;
            let records = keys.records(self.storage.space, rows, &columns)?;
            Ok(Arbiter { columns, keys, records })
        });
        arbiters.collect()
    }
}

/// The row that each of `pairs` of a stored and a proposed one gives, and then the slot.
fn final_values(
    conflict: &Conflict,
    pairs: &mut dyn Stream,
    width: usize,
    context: &Context,
) -> Result<Vec<Expr>> {
    let mut changed = Vec::from_iter((0..width).map(Expr::Column));
    conflict.assignments.iter().for_each(|(column, value)| changed[*column] = value.clone());
    let types = project(context, lend(pairs), &changed, &Needed::default())?.types().to_vec();
    let values = changed.into_iter().zip(types).enumerate().map(|(at, (changed, ty))| {
        let proposed = width + 1 + at;
        let ty = ty.at_least(pairs.types()[proposed]);
        let is_new = Expr::Call(Function::IsNull, vec![Expr::Column(width)]);
        Expr::Call(
            Function::Case,
            vec![is_new, cast(Expr::Column(proposed), ty), cast(changed, ty)],
        )
    });
    Ok(values.chain([Expr::Column(width)]).collect())
}

/// The fate of each of `rows`, which is open unless it is dead.
fn fates<S: Persistent>(rows: &mut Rows<S>) -> Result<Rows<S>> {
    let mut fates = Rows::scratch(rows.space(), 1, rows.len())?;
    rows.scan(|at, row| {
        fates.write(at, &[Layout::is_live(row).select(Byte::new(OPEN), Byte::new(SKIPPED))])
    })?;
    Ok(fates)
}

/// One round. An open row is skipped if an earlier one that is kept has a key of its own. It is
/// kept unless an earlier one that is open has.
fn decide<S: Persistent>(arbiters: &mut [Arbiter<S>], fates: &mut Rows<S>) -> Result<()> {
    let count = fates.len();
    for Arbiter { keys, records, .. } in arbiters.iter_mut().filter(|_| count > 1) {
        let (len, end) = (keys.len, keys.len + TAIL_LEN);
        let (mut sorted, mut record) =
            (Rows::scratch(fates.space(), end + 1, count)?, Buffer::zeroed(end + 1)?);
        records.scan(|at, key| {
            record[..end].copy_from_slice(key);
            fates.read(at, &mut record[end..])?;
            sorted.write(at, &record)
        })?;
        sorted.sort_by_bytes(end)?;
        let (mut last, mut has_kept, mut has_open) =
            (Buffer::zeroed(len)?, Choice::FALSE, Choice::FALSE);
        sorted.update(|_, record| {
            let is_same = keys.is_whole(record) & record[..len].equals(&last);
            last.copy_from_slice(&record[..len]);
            (has_kept, has_open) = (has_kept & is_same, has_open & is_same);
            let fate = &mut record[end];
            (has_open & fate.equals(OPEN)).assign(fate, Byte::new(BLOCKED));
            (has_kept & fate.less(KEPT)).assign(fate, Byte::new(SKIPPED));
            (has_kept, has_open) = (has_kept | fate.equals(KEPT), has_open | fate.less(KEPT));
            let number: Secret<u64> = record.load(len);
            record.store(0, number);
            Ok(())
        })?;
        sorted.sort_by_bytes(TAIL_LEN)?;
        sorted.scan(|at, record| fates.write(at, &record[end..]))?;
    }
    fates.update(|_, fate| {
        let (is_open, is_blocked) = (fate[0].equals(OPEN), fate[0].equals(BLOCKED));
        is_open.assign(&mut fate[0], Byte::new(KEPT));
        is_blocked.assign(&mut fate[0], Byte::new(OPEN));
        Ok(())
    })
}
