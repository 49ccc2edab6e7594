//! Counts and exact sums in one pass, over all rows or over a few groups that are known in advance.
//!
//! Each row is offered to every group, as limbs that are added many at a time and carried only at the end.

use oubliette_primitives::vectors::{greatest, mark_equal, vectorised};
use oubliette_primitives::{Buffer, Choice, Result, Rows, Secret, SecretBytes, Space};
use oubliette_protocol::limits::MAX_PRECISION;
use oubliette_protocol::{Aggregate, AggregateFunction, Expr, Type};

use super::fold::{Fold, Rule};
use super::pass::ascending;
use super::place_of;
use crate::context::Fault;
use crate::expr::{Kernel, measure};
use crate::scalar::put;
use crate::stream::{BATCH_ROWS, map_batches};
use crate::words::{WORD, Words};
use crate::{Batch, BoxStream, Context, Layout, Needed, Stream, UNCHECKED, Vector, Want, project};

/// The most groups that count as few. It is the least to which a statistic is rounded.
pub const FEW_GROUPS: usize = 16;

/// The bits in a limb, which leave room for the carries of a batch. The last has only 32.
const LIMB_BITS: u32 = 48;
/// Above those and their carries, the last limb counts the values that are not NULL.
const COUNT_SHIFT: u32 = 50;
const _: () = assert!(BATCH_ROWS <= 1 << (62 - COUNT_SHIFT));

/// The groups of all the rows of a table, in order.
pub struct FewGroups {
    /// Each word of the keys, with its bits turned over, for each group.
    keys: Vec<Words>,
    /// All ones for each group that there is.
    used: Words,
}

impl FewGroups {
    /// Whether [`aggregate`](Self::aggregate) takes these, over columns of these `types`.
    pub fn suit(
        context: &Context,
        types: &[Type],
        keys: &[Expr],
        aggregates: &[Aggregate],
    ) -> bool {
        let ty = |expr| measure(context, types, expr).ok().map(|(ty, _)| ty);
        keys.iter().all(|key| ty(key).is_some_and(Type::is_canonical))
            && aggregates.iter().all(|each| match (each.function, &each.argument) {
                (AggregateFunction::Count, _) => !each.distinct,
                (AggregateFunction::Sum, Some(it)) => {
                    !each.distinct && ty(it).and_then(Type::digits).is_some()
                }
                _ => false,
            })
    }

    /// The groups of the live rows of `all` by these `keys`, unless they are over [`FEW_GROUPS`].
    ///
    /// # Leakage
    /// Whether they are. So the rows and keys must depend on no literal.
    pub fn of<'a>(
        space: &impl Space,
        context: &'a Context,
        all: BoxStream<'a>,
        keys: &'a [Expr],
    ) -> Result<Option<Self>> {
        let has_rows = all.rows() > 0;
        let none = Self { keys: Vec::new(), used: Words::zeroed(0) };
        let (groups, are_many) = none.merged(space, context, (all, keys), FEW_GROUPS)?;
        let are_many =
            are_many.declassify("a statistic of a whole column, rounded up to a power of two");
        Ok((!are_many && has_rows).then_some(groups))
    }

    /// These groups and those of a few `more` rows, with room for each to have its own.
    ///
    /// # Leakage
    /// The number of those rows, dead ones included.
    pub fn and<'a>(
        self,
        space: &impl Space,
        context: &'a Context,
        more: BoxStream<'a>,
        keys: &'a [Expr],
    ) -> Result<Self> {
        let room = self.used.len() + more.rows() as usize;
        Ok(self.merged(space, context, (more, keys), room)?.0)
    }

    /// As many of these groups and those of `all` as there is `room` for, and whether there are more.
    fn merged<'a>(
        self,
        space: &impl Space,
        context: &'a Context,
        (all, keys): (BoxStream<'a>, &'a [Expr]),
        room: usize,
    ) -> Result<(Self, Choice)> {
        let mut all = project(context, all, keys, &Needed::all(keys.len()))?;
        let layout = key_layout(all.types());
        let find = |_, batch: Batch| {
            Ok(Self::among(&key_words(&layout, &batch)?, Words::masks(&batch.live), room))
        };
        let mut groups = self;
        groups.keys.resize(layout.width().div_ceil(WORD), Words::zeroed(0));
        let mut are_many = Choice::FALSE;
        let want = (Want::All, 2 * layout.width() + 2 * WORD);
        map_batches(space, &mut *all, want, &find, &mut |_, (found, has_more)| {
            let both = |a: &Words, b: &Words| a.iter().chain(&**b).copied().collect();
            let keys = Vec::from_iter(groups.keys.iter().zip(&found.keys).map(|(a, b)| both(a, b)));
            let (merged, overflows) = Self::among(&keys, both(&groups.used, &found.used), room);
            (groups, are_many) = (merged, are_many | has_more | overflows);
            Ok(())
        })?;
        Ok((groups, are_many))
    }

    /// The first groups of the rows that are `open`, and whether there are more.
    fn among(keys: &[Words], mut open: Words, room: usize) -> (Self, Choice) {
        let slots = || Words::zeroed(room);
        let mut groups = Self { keys: vec![slots(); keys.len()], used: slots() };
        let (mut members, mut spare) = (open.clone(), open.clone());
        vectorised(
            #[inline(always)]
            || {
                for slot in 0..room {
                    groups.used[slot] = greatest(&open, &open);
                    members.copy_from_slice(&open);
                    for (words, found) in keys.iter().zip(&mut groups.keys) {
                        found[slot] = greatest(words, &members);
                        keep_equal([&mut members, &mut spare], words, found[slot]);
                    }
                    open.iter_mut().zip(&*members).for_each(|(open, member)| *open &= !*member);
                }
            },
        );
        (groups, greatest(&open, &open).is_nonzero())
    }

    /// As [`aggregate`](super::aggregate), for some of the rows that the groups were found in. It
    /// gives a row for each group that it has room for, of which some are dead.
    ///
    /// # Leakage
    /// The number of rows, dead ones included.
    pub fn aggregate<'a, S: Space + 'a>(
        &self,
        space: &S,
        context: &'a Context,
        input: BoxStream<'a>,
        (keys, aggregates): (&'a [Expr], &'a [Aggregate]),
    ) -> Result<BoxStream<'a>> {
        let mut exprs = Vec::from_iter(keys);
        let arguments = aggregates.iter().map(|aggregate| aggregate.argument.as_ref());
        let columns = Vec::from_iter(arguments.map(|expr| Some(place_of(&mut exprs, expr?))));
        let needed = Needed::all(exprs.len());
        let mut input = project(context, input, exprs, &needed)?;
        let fold = |(aggregate, column): (&Aggregate, Option<usize>)| {
            let argument = column.map_or(Type::Boolean, |column| input.types()[column]);
            let ty = aggregate.function.result(argument).map_err(|_| UNCHECKED)?;
            Ok((Rule::of(aggregate.function), column, ty))
        };
        let folds = aggregates.iter().zip(columns).map(fold).collect::<Result<Vec<_>>>()?;
        let layout = key_layout(&input.types()[..keys.len()]);
        let groups = tally(space, context, &mut *input, &folds, Some((self, &layout)))?;

        let stride = self.keys.len() * WORD;
        let mut packed = Buffer::zeroed(self.used.len() * stride)?;
        for (slot, row) in packed.chunks_exact_mut(stride).enumerate() {
            (0..).zip(&self.keys).for_each(|(at, it)| row.store_ordered(at * WORD, !it[slot]));
        }
        let mut columns = layout.unpack(&packed.into(), stride, self.used.len())?.columns;
        columns.extend(groups.columns);
        let types = Vec::from_iter(columns.iter().flatten().map(Vector::ty));
        let (layout, mut packed) =
            (Layout::plain(&types, &Needed::all(types.len())), Buffer::default());
        layout.pack_batch(&Batch { columns, live: groups.live }, 0, &mut packed)?;
        let rows = Rows::copy_of(space, layout.width(), &packed)?;
        Ok(Box::new(layout.stream(rows).sparse()))
    }
}

fn key_layout(types: &[Type]) -> Layout {
    Layout::keyed(types, &Needed::all(types.len()), &ascending(0..types.len()), 0)
}

/// The words of the keys of a batch, with their bits turned over. Only a live row's mean anything.
fn key_words(layout: &Layout, batch: &Batch) -> Result<Vec<Words>> {
    let width = layout.width().next_multiple_of(WORD);
    let mut rows = Buffer::zeroed(batch.live.len() * width)?;
    layout.pack_keys(batch, &mut rows, width)?;
    rows.iter_mut().for_each(|byte| *byte = !*byte);
    Ok((0..width).step_by(WORD).map(|at| Words::at(&rows, width, at)).collect())
}

#[inline(always)]
fn keep_equal([members, spare]: [&mut Words; 2], words: &Words, wanted: Secret<u32>) {
    mark_equal(spare, words.iter().map(|word| [*word, wanted]));
    members.iter_mut().zip(&**spare).for_each(|(member, is_equal)| *member &= *is_equal);
}

/// The value of each of `folds` over all of `input`, if they are counts and exact sums of many rows.
pub(super) fn total(
    space: &impl Space,
    context: &Context,
    input: &mut dyn Stream,
    folds: &[Fold],
) -> Result<Option<Vec<Vector>>> {
    let suits = |fold: &Fold| {
        let is_exact = || fold.column.is_some_and(|at| input.types()[at].digits().is_some());
        !fold.distinct && (fold.rule == Rule::Count || (fold.rule == Rule::Sum && is_exact()))
    };
    if input.rows() <= BATCH_ROWS as u64 || !folds.iter().all(suits) {
        return Ok(None);
    }
    let folds = Vec::from_iter(folds.iter().map(|fold| (fold.rule, fold.column, fold.ty)));
    Ok(Some(tally(space, context, input, &folds, None)?.columns.into_iter().flatten().collect()))
}

/// What is kept of one column in one group.
#[derive(Clone, Copy, Default)]
struct Tally {
    limbs: [Secret<i128>; 3],
    count: Secret<i64>,
}

/// A row for each of the `groups`, or just one: each fold's value. It is dead if it has no rows.
fn tally(
    space: &impl Space,
    context: &Context,
    input: &mut dyn Stream,
    folds: &[(Rule, Option<usize>, Type)],
    groups: Option<(&FewGroups, &Layout)>,
) -> Result<Batch> {
    let (types, mut columns) = (input.types().to_vec(), vec![None]);
    let places = Vec::from_iter(folds.iter().map(|fold| place_of(&mut columns, fold.1)));
    let is_summed = |column| folds.iter().any(|fold| (fold.0, fold.1) == (Rule::Sum, column));
    let slots = groups.map_or(1, |(groups, _)| groups.used.len());
    let add = |_, batch: Batch| {
        let keys = groups.map(|(_, layout)| key_words(layout, &batch)).transpose()?;
        let limbs = columns.iter().map(|&column| limbs(&batch, column, is_summed(column)));
        let (limbs, live) = (limbs.collect::<Result<Vec<_>>>()?, Words::masks(&batch.live));
        let (mut members, mut masks) = (live.clone(), Words::<i64>::zeroed(live.len()));
        let (mut tallies, mut spare) = (Vec::new(), live.clone());
        vectorised(
            #[inline(always)]
            || {
                for slot in 0..slots {
                    if let Some(((groups, _), keys)) = groups.zip(keys.as_ref()) {
                        let used = groups.used[slot];
                        members.iter_mut().zip(&*live).for_each(|(it, live)| *it = *live & used);
                        for (words, wanted) in keys.iter().zip(&groups.keys) {
                            keep_equal([&mut members, &mut spare], words, wanted[slot]);
                        }
                    }
                    let pairs = masks.iter_mut().zip(&*members);
                    pairs.for_each(|(mask, member)| *mask = member.cast::<i32>().cast());
                    for limbs in &limbs {
                        tallies.push(Tally::of(limbs, &masks));
                    }
                }
            },
        );
        Ok(tallies)
    };
    let mut tallies = vec![Tally::default(); slots * columns.len()];
    let spare = 24 * columns.len() + 16 + groups.map_or(0, |(_, layout)| 2 * layout.width());
    map_batches(space, input, (Want::All, spare), &add, &mut |_, more| {
        for (tally, more) in tallies.iter_mut().zip(more) {
            tally.count += more.count;
            tally.limbs.iter_mut().zip(more.limbs).for_each(|(limb, more)| *limb += more);
        }
        Ok(())
    })?;

    let of = |slot: usize, place: usize| tallies[slot * columns.len() + place];
    let live = Vec::from_iter((0..slots).map(|slot| of(slot, 0).count.is_nonzero()));
    let finish = |(&(rule, column, ty), place): (&(Rule, Option<usize>, Type), usize)| {
        let digits = column.and_then(|column| types[column].digits());
        let Some((_, scale)) = digits.filter(|_| rule == Rule::Sum) else {
            let count = |slot, cell: &mut _| put(cell, Choice::TRUE, of(slot, place).count);
            return Vector::build(ty, slots, count).map(Some);
        };
        let sums = Vector::build(Type::numeric(MAX_PRECISION, scale), slots, |slot, cell| {
            let (sum, out_of_range) = of(slot, place).sum();
            context.raise(Fault::NumberOutOfRange, out_of_range);
            put(cell, of(slot, place).count.is_nonzero(), sum);
        })?;
        Kernel::new(context, &live).cast(&sums, ty).map(Some)
    };
    let columns = folds.iter().zip(places).map(finish).collect::<Result<_>>()?;
    Ok(Batch { columns, live })
}

/// The limbs of a column, from the lowest up, or if it is not summed only its count.
fn limbs(batch: &Batch, column: Option<usize>, is_summed: bool) -> Result<Vec<Words<i64>>> {
    let len = batch.live.len();
    let Some(column) = column.map(|at| batch.column(at)).transpose()? else {
        return Ok(vec![(0..len).map(|_| Secret::new(1 << COUNT_SHIFT)).collect()]);
    };
    let (marks, values) = (column.marks().dense(len)?, column.values());
    let counts = marks.iter().map(|mark| mark.cast::<i64>() << COUNT_SHIFT);
    if !is_summed {
        return Ok(vec![counts.collect()]);
    }
    let (width, values) = (values.width, values.dense(len)?);
    let low = |number: Secret<i64>| number & ((1 << LIMB_BITS) - 1);
    macro_rules! limbs {
        ($number:ty, $value:ident, [$($limb:expr),*], $last:expr) => {{
            let values = values.as_chunks::<{ size_of::<$number>() }>().0.iter();
            let values = values.map(|value| value.load::<$number>(0));
            let last = values.clone().zip(counts).map(|($value, count)| $last + count);
            vec![$(values.clone().map(|$value| $limb).collect(),)* last.collect()]
        }};
    }
    Ok(match width {
        2 => limbs!(i16, it, [], it.cast::<i64>()),
        4 => limbs!(i32, it, [], it.cast::<i64>()),
        8 => limbs!(i64, it, [low(it)], it >> LIMB_BITS),
        _ => limbs!(
            i128,
            it,
            [low(it.cast()), low((it >> LIMB_BITS).cast())],
            (it >> (2 * LIMB_BITS)).cast::<i64>()
        ),
    })
}

impl Tally {
    /// That of the rows whose masks are all ones.
    #[inline(always)]
    fn of(limbs: &[Words<i64>], masks: &[Secret<i64>]) -> Self {
        let mut tally = Self::default();
        for (at, words) in limbs.iter().enumerate() {
            let mut sum = Secret::new(0);
            for (word, mask) in words.iter().zip(masks) {
                sum += *word & *mask;
            }
            if at + 1 == limbs.len() {
                tally.count = (sum + (1 << (COUNT_SHIFT - 1))) >> COUNT_SHIFT;
                sum -= tally.count << COUNT_SHIFT;
            }
            tally.limbs[at] = sum.cast();
        }
        tally
    }

    /// The sum, and whether it has too many digits.
    fn sum(self) -> (Secret<i128>, Choice) {
        let [low, middle, high] = self.limbs;
        let (shifted, wrapped) =
            ((high << LIMB_BITS) + middle).overflowing_mul(Secret::new(1 << LIMB_BITS));
        let (sum, carried) = shifted.overflowing_add(low);
        (sum, wrapped | carried | sum.magnitude().at_least(10_u128.pow(MAX_PRECISION.into())))
    }
}
