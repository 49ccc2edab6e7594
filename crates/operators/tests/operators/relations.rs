use std::cmp::Ordering;

use oubliette_operators::{
    BoxStream, Context, Grouping, Layout, Needed, Reader, Selection, aggregate, filter, limit,
    select, sort,
};
use oubliette_protocol::AggregateFunction::{Count, Max, Min, Sum};
use oubliette_protocol::{Aggregate, Expr, GroupingMethod, SelectMethod, SortKey, Type, Value};
use oubliette_testkit::{Recorder, random, seeded};
use proptest::prelude::*;

use crate::model::{self, same_rows};
use crate::samples::{Dice, TYPES, context, drain, encode, stream};

/// The first column of a sample says whether the row is live.
static LIVE: Expr = Expr::Column(0);

struct Sample {
    space: Recorder,
    context: Context,
    types: Vec<Type>,
    rows: Vec<Vec<Value>>,
}

impl Sample {
    fn new(dice: &mut Dice) -> Self {
        let types: Vec<_> =
            [Type::Boolean].into_iter().chain((0..4).map(|_| dice.pick(&TYPES))).collect();
        // Few values, so that there are groups and ties.
        let pool: Vec<_> = (0..1 + dice.below(8)).map(|_| dice.row(&types)).collect();
        let len = dice.pick(&[0, 1, 2, 9, 70, 300]);
        let rows =
            (0..len).map(|_| (0..types.len()).map(|at| dice.pick(&pool)[at].clone()).collect());
        let mut rows: Vec<Vec<Value>> = rows.collect();
        // At times so few live rows that they are sifted out.
        let one_in = dice.pick(&[1, 1, 30]);
        rows.iter_mut().filter(|_| dice.below(one_in) > 0).for_each(|row| row[0] = Value::Null);
        let space = Recorder::with_working_bytes(dice.pick(&[4 << 10, 16 << 10, 1 << 20]));
        Self { space, context: context(&[], Vec::new()), types, rows }
    }

    fn input(&self) -> BoxStream<'_> {
        let all = stream(&self.space, &self.types, &encode(&self.types, &self.rows));
        filter(&self.context, all, vec![&LIVE]).unwrap()
    }

    fn live_rows(&self) -> Vec<Vec<Value>> {
        self.rows.iter().filter(|row| row[0] == Value::Boolean(true)).cloned().collect()
    }

    fn results(&self, stream: BoxStream) -> Option<Vec<Vec<Value>>> {
        let (types, cells) = (stream.types().to_vec(), drain(&self.space, stream));
        self.context.finish().ok().map(|()| model::decode(&types, &cells))
    }
}

/// A count that is shown, or padding that is just too little for `rows`, just enough, or more.
fn padding(dice: &mut Dice, rows: usize) -> (oubliette_operators::Count, bool) {
    use oubliette_operators::Count::{Padded, Shown};
    let rows = rows as u64;
    match dice.pick(&[None, None, Some(rows.saturating_sub(1)), Some(rows), Some(2 * rows + 3)]) {
        Some(padding) => (Padded(padding), padding >= rows),
        None => (Shown, true),
    }
}

pub fn by_keys(keys: &[SortKey], a: &[Value], b: &[Value]) -> Ordering {
    keys.iter().fold(Ordering::Equal, |order, key| {
        let (a, b) = (&a[key.column], &b[key.column]);
        let reversed = if a.is_null() || b.is_null() { key.nulls_first } else { key.descending };
        order.then(if reversed { model::order(b, a) } else { model::order(a, b) })
    })
}

fn ascending(column: usize) -> SortKey {
    SortKey { column, descending: false, nulls_first: false }
}

fn expected_groups(
    sample: &Sample,
    keys: &[usize],
    aggregates: &[Aggregate],
) -> Option<Vec<Vec<Value>>> {
    let (mut rows, order) =
        (sample.live_rows(), Vec::from_iter(keys.iter().copied().map(ascending)));
    rows.sort_by(|a, b| by_keys(&order, a, b));
    let groups = match keys {
        [] => vec![&rows[..]],
        _ => rows.chunk_by(|a, b| by_keys(&order, a, b).is_eq()).collect(),
    };
    let summarise = |group: &[Vec<Value>]| {
        let results = aggregates.iter().map(|aggregate| {
            let column =
                if let Some(Expr::Column(column)) = aggregate.argument { column } else { 0 };
            let mut values = Vec::from_iter(group.iter().map(|row| row[column].clone()));
            values.retain(|value| !value.is_null());
            if aggregate.distinct {
                values.sort_by(model::order);
                values.dedup_by(|a, b| model::order(a, b).is_eq());
            }
            model::aggregate(aggregate.function, &values, sample.types[column])
        });
        keys.iter().map(|&key| Some(group[0][key].clone())).chain(results).collect()
    };
    groups.into_iter().map(summarise).collect()
}

proptest! {
    #![proptest_config(seeded(600))]

    #[test]
    fn every_select_gives_the_live_rows_in_order_or_fails(seed: u64) {
        use SelectMethod::{Compaction, Continuous, Hash, Large, Naive, Small};
        let mut dice = Dice::new(seed);
        let mut sample = Sample::new(&mut dice);
        let forced = dice.pick(&[Naive, Continuous, Continuous, Small, Large, Hash, Compaction]);
        let method = (dice.below(8) > 0).then_some(forced);
        if dice.below(2) == 0 {
            let [a, b] = [(); 2].map(|()| dice.below(sample.rows.len() + 1));
            for (at, row) in sample.rows.iter_mut().enumerate() {
                row[0] = Value::Boolean((a.min(b)..a.max(b)).contains(&at));
            }
        }
        let rows = sample.live_rows();
        let (count, fits) = padding(&mut dice, rows.len());
        let runs = sample.rows.split(|row| row[0] != Value::Boolean(true));
        let apart = method == Some(Continuous) && runs.filter(|run| !run.is_empty()).count() > 1;

        let layout = Layout::plain(&sample.types, &Needed::all(5));
        let selection = Selection { method, count, reader: Reader::Client };
        let (space, context, random) = (&sample.space, &sample.context, &mut random(seed));
        let selected = select(space, random, context, &mut *sample.input(), &layout, selection);
        let results = sample.results(Box::new(selected.unwrap().into_stream(layout)));
        let expected = (fits && !apart).then_some(rows);
        prop_assert_eq!(format!("{results:?}"), format!("{expected:?}"), "{:?}", selection);
    }

    #[test]
    fn a_window_of_sorted_rows_is_that_of_a_stable_sort(seed: u64) {
        let mut dice = Dice::new(seed);
        let sample = Sample::new(&mut dice);
        let keys = Vec::from_iter((0..dice.below(4)).map(|_| SortKey {
            column: dice.below(5),
            descending: dice.below(2) == 1,
            nulls_first: dice.below(2) == 1,
        }));
        let offset = dice.pick(&[0, 0, 1, 20, u64::MAX]);
        let count = dice.pick(&[None, None, Some(0), Some(7), Some(u64::MAX)]);

        let (mut stream, all) = (sample.input(), Needed::all(5));
        if !keys.is_empty() {
            let wanted = count.map_or(u64::MAX, |count| count.saturating_add(offset));
            stream = sort(&sample.space, &sample.context, stream, &keys, wanted, &all).unwrap();
        }
        let window = limit(&sample.space, &sample.context, stream, offset, count, &all);
        let results = sample.results(window.unwrap());

        let mut rows = sample.live_rows();
        rows.sort_by(|a, b| by_keys(&keys, a, b));
        let rows = rows.iter().skip(offset as usize).take(count.unwrap_or(u64::MAX) as usize);
        prop_assert_eq!(format!("{:?}", results.unwrap()), format!("{:?}", Vec::from_iter(rows)));
    }

    #[test]
    fn aggregates_agree_with_the_model(seed: u64) {
        let mut dice = Dice::new(seed);
        let mut sample = Sample::new(&mut dice);
        let keys = Vec::from_iter((0..dice.below(3)).map(|_| dice.below(5)));
        let mut aggregates = vec![Aggregate { function: Count, argument: None, distinct: false }];
        for _ in 0..dice.below(5) {
            let (function, column) = (dice.pick(&[Count, Sum, Min, Max]), dice.below(5));
            let distinct = !matches!(function, Min | Max) && dice.below(3) == 0;
            if function.result(sample.types[column]).is_ok() {
                aggregates.push(Aggregate { function, argument: Some(Expr::Column(column)), distinct });
            }
        }
        let aggregates = &aggregates[dice.below(2)..];
        prop_assume!(keys.len() + aggregates.len() > 0);

        let exprs = Vec::from_iter(keys.iter().copied().map(Expr::Column));
        let expected = expected_groups(&sample, &keys, aggregates);
        let (count, fits) = padding(&mut dice, expected.as_ref().map_or(0, Vec::len));
        let expected = expected.filter(|_| fits || keys.is_empty());
        let method = dice.pick(&[None, Some(GroupingMethod::Low), Some(GroupingMethod::High)]);
        let (order, is_sorted) = (Vec::from_iter(keys.iter().copied().map(ascending)), dice.below(4) == 0);
        if is_sorted && !keys.is_empty() {
            sample.rows.sort_by(|a, b| by_keys(&order, a, b));
        }
        let (input, grouping) = (sample.input(), Grouping { method, count, is_sorted });
        let groups = aggregate(&sample.space, &sample.context, input, &exprs, aggregates, grouping);
        let results = sample.results(groups.unwrap());
        let agree = match (&results, &expected) {
            (Some(a), Some(b)) => a.len() == b.len() && same_rows(&a.concat(), &b.concat()),
            (a, b) => a.is_none() && b.is_none(),
        };
        prop_assert!(agree, "{grouping:?} {keys:?} {aggregates:?}\n{results:?}\n{expected:?}");
    }
}
