//! Windows and series agree with plain Rust, and their traces depend on sizes alone.

use std::ops::Range;

use oubliette_operators::{BoxStream, Context, Count, Needed, Windows, filter, repeat, window};
use oubliette_protocol::AggregateFunction::{self, Max, Min, Sum};
use oubliette_protocol::WindowFunction::{
    Aggregate, Comoment, Concat, DenseRank, First, Last, Nth, Rank,
};
use oubliette_protocol::{Bound, Expr, Function, SortKey, Type, Value, WindowCall};
use oubliette_testkit::{Access, Recorder, seeded};
use proptest::prelude::*;

use crate::model::{self, same_rows};
use crate::relations::by_keys;
use crate::samples::{Dice, TYPES, context, drain, encode, stream};

static LIVE: Expr = Expr::Column(0);
/// The columns after the one that says whether a row is live.
const PART: usize = 1;
const NUMBER: usize = 2;
const ANY: usize = 3;
const FLOAT: usize = 4;
const TEXT: usize = 5;

fn live_rows<'a>(
    space: &Recorder,
    context: &'a Context,
    types: &[Type],
    rows: &[Vec<Value>],
) -> BoxStream<'a> {
    let all = stream(space, types, &encode(types, rows));
    space.take();
    filter(context, all, vec![&LIVE]).unwrap()
}

/// The bound for one side of a frame, which may read the parameter at that position.
fn bound(dice: &mut Dice, side: usize, has_range: bool) -> Bound {
    let limit = Expr::Call(Function::Add, vec![Expr::Column(NUMBER), Expr::Parameter(side)]);
    match dice.below(9) {
        0 | 1 => Bound::Partition,
        2 => Bound::Peers,
        3 => Bound::Row,
        4 => dice.pick(&[Bound::Previous, Bound::Next]),
        5 | 6 if has_range => Bound::Range([Expr::Column(NUMBER), limit]),
        _ => Bound::Rows(Expr::Parameter(side)),
    }
}

fn call(dice: &mut Dice, keys: &[SortKey], any: Type) -> WindowCall {
    let partition = dice.below(keys.len() + 1);
    let peers = partition + dice.below(keys.len() - partition + 1);
    let has_range = peers == partition + 1 && keys[partition].column == NUMBER;
    let mut frame = [0, 1].map(|side| bound(dice, side, has_range));
    let (function, columns) = dice.pick(&[
        (Rank, &[][..]),
        (DenseRank, &[]),
        (Aggregate(AggregateFunction::Count), &[]),
        (Aggregate(AggregateFunction::Count), &[ANY]),
        (Aggregate(Sum), &[NUMBER]),
        (Aggregate(Sum), &[FLOAT]),
        (Aggregate(Min), &[ANY]),
        (Aggregate(Max), &[ANY]),
        (Comoment, &[FLOAT, FLOAT]),
        (Concat(400), &[TEXT, TEXT]),
        (First, &[ANY]),
        (Last, &[ANY]),
        (Nth, &[ANY]),
    ]);
    let mut arguments = Vec::from_iter(columns.iter().copied().map(Expr::Column));
    match function {
        Nth => arguments.push(Expr::Parameter(2)),
        Concat(_) => frame[0] = Bound::Partition,
        Aggregate(function) if function.result(any).is_err() => {
            arguments = vec![Expr::Column(NUMBER)]
        }
        _ if dice.below(4) == 0 => {
            frame = dice.pick(&[[Bound::Previous, Bound::Previous], [Bound::Next, Bound::Next]])
        }
        _ => {}
    }
    WindowCall { function, arguments, partition, peers, frame }
}

/// What `call` gives for the row `at` of the sorted `rows`.
fn expected(
    (rows, types): (&[Vec<Value>], &[Type]),
    (keys, offsets): (&[SortKey], [i64; 3]),
    call: &WindowCall,
    at: usize,
) -> Value {
    let equal_in = |count: usize| -> Range<usize> {
        let order = |row: &Vec<Value>| by_keys(&keys[..count], row, &rows[at]);
        rows.partition_point(|row| order(row).is_lt())
            ..rows.partition_point(|row| order(row).is_le())
    };
    let (partition, peers) = (equal_in(call.partition), equal_in(call.peers));
    let [start, end] = [0, 1].map(|side| {
        let rows_on = |offset: i64| ((at + side) as i64).saturating_add(offset).max(0) as usize;
        match &call.frame[side] {
            Bound::Partition => [partition.start, partition.end][side],
            Bound::Peers => [peers.start, peers.end][side],
            Bound::Row => rows_on(0),
            Bound::Previous => rows_on(-1),
            Bound::Next => rows_on(1),
            Bound::Rows(_) => rows_on(offsets[side]),
            Bound::Range(_) => {
                let mut limit = rows[at].clone();
                limit[NUMBER] = limit[NUMBER].as_i64().map(|key| key + offsets[side]).into();
                let order = |row: &Vec<Value>| by_keys(&keys[..call.peers], row, &limit);
                rows.partition_point(|row| order(row).is_lt() || (side == 1 && order(row).is_eq()))
            }
        }
        .clamp(partition.start, partition.end)
    });
    let column = if let Some(Expr::Column(column)) = call.arguments.first() { *column } else { 0 };
    let all = Vec::from_iter(rows[start..end.max(start)].iter().map(|row| row[column].clone()));
    let known = Vec::from_iter(all.iter().filter(|value| !value.is_null()).cloned());
    let before = &rows[partition.start..peers.start];
    match call.function {
        Rank => Some(Value::from(before.len() as i64 + 1)),
        DenseRank => {
            let groups = before.chunk_by(|a, b| by_keys(&keys[..call.peers], a, b).is_eq());
            Some(Value::from(groups.count() as i64 + 1))
        }
        Aggregate(function) => Some(model::aggregate(function, &known, types[column]).unwrap()),
        Comoment | Concat(_) if known.is_empty() => None,
        Comoment => {
            let values = known.iter().map(|value| value.as_f64().unwrap());
            let mean = values.clone().sum::<f64>() / known.len() as f64;
            Some(values.map(|value| (value - mean).powi(2)).sum::<f64>().into())
        }
        Concat(_) => Some(String::from_iter(known.iter().map(Value::to_string)).into()),
        First => all.first().cloned(),
        Last => all.last().cloned(),
        Nth => usize::try_from(offsets[2] - 1).ok().and_then(|at| all.get(at).cloned()),
    }
    .unwrap_or(Value::Null)
}

fn sample(dice: &mut Dice, len: usize) -> ([Type; 6], Vec<Vec<Value>>) {
    let [part, any] = [(); 2].map(|()| dice.pick(&TYPES));
    let types = [Type::Boolean, part, Type::BigInt, any, Type::Double, Type::Varchar(3)];
    let parts = Vec::from_iter((0..1 + dice.below(4)).map(|_| dice.value(part)));
    let dead = dice.pick(&[1000, 4]);
    let rows = (0..len).map(|_| {
        let mut row = dice.row(&types);
        row[0] = Value::Boolean(dice.below(dead) > 0);
        row[PART] = dice.pick(&parts);
        row[NUMBER] = (dice.below(9) > 0).then(|| dice.below(20) as i64 - 5).into();
        row[FLOAT] = (dice.below(9) > 0).then(|| 1e6 + dice.below(20) as f64 / 4.0).into();
        row
    });
    (types, rows.collect())
}

proptest! {
    #![proptest_config(seeded(500))]

    #[test]
    fn every_window_function_agrees_with_the_model_in_every_frame(seed: u64) {
        let mut dice = Dice::new(seed);
        let len = dice.pick(&[0, 1, 2, 9, 64, 130]);
        let (types, mut rows) = sample(&mut dice, len);
        let columns = dice.pick(&[&[][..], &[NUMBER], &[PART, NUMBER], &[PART, NUMBER, ANY]]);
        let keys = Vec::from_iter(columns.iter().map(|&column| SortKey {
            column,
            descending: dice.below(2) == 1,
            nulls_first: dice.below(2) == 1,
        }));
        let offsets = [(); 3].map(|()| dice.pick(&[-1 << 40, -7, -2, -1, 0, 1, 2, 3, 9, 1 << 40]));
        let calls = Vec::from_iter((0..4).map(|_| call(&mut dice, &keys, types[ANY])));
        let is_sorted = dice.below(5) == 0;
        if is_sorted {
            rows.sort_by(|a, b| by_keys(&keys, a, b));
        }

        let space = Recorder::with_working_bytes(dice.pick(&[16 << 10, 64 << 10, 1 << 20]));
        let context = context(&[Type::BigInt; 3], offsets.map(Value::from).into());
        let input = live_rows(&space, &context, &types, &rows);
        let windows = Windows { keys: &keys, is_sorted, calls: &calls };
        let results = window(&space, &context, input, windows, &Needed::all(10)).unwrap();
        let types = results.types().to_vec();
let results = model::decode(&types, &drain(&space, results));
        prop_assert!(context.finish().is_ok());

        rows.retain(|row| row[0] == Value::Boolean(true));
        rows.sort_by(|a, b| by_keys(&keys, a, b));
        prop_assert_eq!(results.len(), rows.len());
        for (at, result) in results.iter().enumerate() {
            prop_assert!(same_rows(&result[..6], &rows[at]));
            for (call, value) in calls.iter().zip(&result[6..]) {
                let wanted = expected((&rows, &types), (&keys, offsets), call, at);
                let agree = match (call.function, value.as_f64().zip(wanted.as_f64())) {
                    (Comoment, Some((a, b))) => (a - b).abs() < 1e-6,
                    _ => model::order(value, &wanted).is_eq(),
                };
                prop_assert!(agree, "row {at} of {call:?}, {offsets:?}: {value:?}, not {wanted:?}");
            }
        }
    }

    #[test]
    fn a_series_repeats_each_live_row_or_outgrows_its_padding(seed: u64) {
        let mut dice = Dice::new(seed);
        let len = dice.pick(&[0, 1, 2, 40]);
        let (types, mut rows) = sample(&mut dice, len);
        rows.iter_mut().for_each(|row| row.truncate(NUMBER + 1));
        let live = rows.iter().filter(|row| row[0] == Value::Boolean(true));
        let copies = Vec::from_iter(live.flat_map(|row| {
            (0..row[NUMBER].as_i64().unwrap_or(0)).map(|at| vec![row[PART].clone(), at.into()])
        }));
        let (total, first) = (copies.len() as u64, dice.below(2));
        let padding = dice.pick(&[total.saturating_sub(1), total, total + 9]);
        let count = dice.pick(&[Count::Shown, Count::Class(u64::MAX), Count::Padded(padding)]);

        let (space, context) = (Recorder::with_working_bytes(1 << 20), context(&[], Vec::new()));
        let input = live_rows(&space, &context, &types[..=NUMBER], &rows);
        let needed = Needed::default().and_columns(PART + first..=NUMBER);
        let mut results = repeat(&space, &context, input, count, &needed).unwrap();
        let layout = oubliette_operators::Layout::plain(results.types(), &needed);
        let cells = oubliette_operators::collect(&space, &mut *results, &layout).unwrap().to_buffer().unwrap();
        prop_assert_eq!(context.finish().is_ok(), count != Count::Padded(padding) || padding >= total);
        if context.finish().is_ok() {
            let results = model::decode(&types[PART + first..=NUMBER], &cells);
            let copies = Vec::from_iter(copies.iter().map(|row| &row[first..]));
            prop_assert_eq!(format!("{results:?}"), format!("{copies:?}"));
        }
    }
}

/// What the host sees of `work` on so many rows, whose numbers and parameters follow from `seed`.
fn trace(len: i64, seed: i64, work: impl FnOnce(&Recorder, &Context, BoxStream)) -> Vec<Access> {
    let types = [Type::Boolean, Type::BigInt, Type::BigInt];
    let row = |at: i64| vec![(at % seed != 1).into(), (at % seed).into(), (at * seed % 7).into()];
    let context = context(&[Type::BigInt; 3], [-seed, seed, seed].map(Value::from).into());
    let space = Recorder::with_working_bytes(16 << 10);
    work(&space, &context, live_rows(&space, &context, &types, &Vec::from_iter((0..len).map(row))));
    space.take()
}

#[test]
fn a_window_shows_nothing_of_its_partitions_or_offsets() {
    let keys =
        [PART, NUMBER].map(|column| SortKey { column, descending: false, nulls_first: false });
    let mut dice = Dice::new(1);
    let calls = Vec::from_iter((0..24).map(|at| {
        let frame = [0, 1].map(|side| bound(&mut dice, side, true));
        let function = [Aggregate(Sum), Aggregate(Max), First, Last][at % 4];
        WindowCall {
            function,
            arguments: vec![Expr::Column(NUMBER)],
            partition: 1,
            peers: 2,
            frame,
        }
    }));
    let trace = |len, seed| {
        trace(len, seed, |space, context, input| {
            let windows = Windows { keys: &keys, is_sorted: false, calls: &calls };
            window(space, context, input, windows, &Needed::all(27)).unwrap();
        })
    };
    let first = trace(700, 1);
    assert!(first == trace(700, 3) && first == trace(700, 5000));
    assert!(first != trace(701, 1), "the control was not told apart");
}

#[test]
fn a_series_shows_only_what_its_count_does() {
    let trace = |count, len, seed| {
        trace(len, seed, |space, context, input| {
            repeat(space, context, input, count, &Needed::all(3)).unwrap();
        })
    };
    // A seed of 7 gives no copies at all.
    for (count, shows) in
        [(Count::Padded(99), false), (Count::Class(u64::MAX), false), (Count::Shown, true)]
    {
        assert_eq!(trace(count, 300, 7) != trace(count, 300, 3), shows, "{count:?}");
    }
    assert!(trace(Count::Class(u64::MAX), 3000, 7) != trace(Count::Class(u64::MAX), 3000, 3));
}
