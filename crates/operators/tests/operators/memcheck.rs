//! No branch or address in an operator depends on a value.

#![allow(clippy::unwrap_used)]

mod samples;

use std::hint::black_box;

use oubliette_operators::{
    BoxStream, Context, Grouping, KeyRange, Needed, Shared, Windows, aggregate, filter, limit,
    normalise, project, repeat, sort, window,
};
use oubliette_primitives::{Buffer, Heap};
use oubliette_protocol::AggregateFunction::{Count, Max, Min, Sum};
use oubliette_protocol::{Aggregate, Expr, Function, GroupingMethod, Range, SortKey, Type};
use oubliette_protocol::{Bound, WindowCall, WindowFunction};
use oubliette_testkit::leaks::{assert_leaks, assert_oblivious, smuggle};
use samples::{Dice, TYPES, calls, context, drain, encode, special_calls, stream};

/// Runs `work` on secret rows and parameters, both of the given types.
fn run(types: &[Type], work: impl FnOnce(&Context, BoxStream) -> Buffer) -> Buffer {
    let mut dice = Dice::new(1);
    let parameters = dice.row(types);
    let mut cells = encode(types, &Vec::from_iter((0..9).map(|_| dice.row(types))));
    assert_oblivious(|| {
        normalise(types, &mut cells);
        let context = context(types, parameters);
        let results = work(&context, stream(&Heap, types, &cells));
        _ = black_box(context.finish());
        results
    })
}

fn evaluate(types: &[Type], expr: &Expr) -> Buffer {
    run(types, |context, rows| {
        drain(&Heap, project(context, rows, [expr], &Needed::all(1)).unwrap())
    })
}

#[test]
#[ignore = "needs Valgrind"]
fn every_function_of_every_type_is_oblivious() {
    for (function, types) in [calls(), special_calls()].concat() {
        for operand in [Expr::Column, Expr::Parameter] {
            evaluate(&types, &Expr::Call(function, (0..types.len()).map(operand).collect()));
        }
    }
    for width in [5, 64, 200] {
        let like = Expr::Call(Function::Like, vec![Expr::Column(0), Expr::Parameter(1)]);
        evaluate(&[Type::Varchar(width), Type::Varchar(9)], &like);
    }
}

#[test]
#[ignore = "needs Valgrind"]
fn ranges_and_their_keys_are_oblivious() {
    for ty in TYPES {
        let ranges = [true, false].map(|single| Range { low: 0, high: 1, single });
        let within = Expr::Within { value: Box::new(Expr::Column(0)), ranges: ranges.to_vec() };
        run(&[ty; 2], |context, rows| {
            black_box(ranges.map(|range| KeyRange::new(context, range).unwrap()));
            drain(&Heap, filter(context, rows, vec![&within]).unwrap())
        });
    }
}

#[test]
#[ignore = "needs Valgrind"]
fn sorts_and_limits_are_oblivious() {
    let (live, all) = (Expr::Column(0), Needed::all(3));
    for ty in TYPES {
        let keys = [(1, true), (2, false)].map(|(column, descending)| SortKey {
            column,
            descending,
            nulls_first: descending,
        });
        run(&[Type::Boolean, ty, ty], |context, rows| {
            let sorted = sort(
                &Heap,
                context,
                filter(context, rows, vec![&live]).unwrap(),
                &keys,
                u64::MAX,
                &all,
            );
            let sparse = filter(context, sorted.unwrap(), vec![&live]).unwrap();
            drain(&Heap, limit(&Heap, context, sparse, 1, Some(2), &all).unwrap())
        });
    }
}

#[test]
#[ignore = "needs Valgrind"]
fn every_aggregate_of_every_type_is_oblivious() {
    let (live, key) = (Expr::Column(0), [Expr::Column(1)]);
    for ty in TYPES {
        let plain = [Count, Sum, Min, Max].map(|function| (function, false));
        let functions = plain.into_iter().chain([(Count, true), (Sum, true)]);
        let mut aggregates = vec![Aggregate { function: Count, argument: None, distinct: false }];
        for (function, distinct) in functions.filter(|(function, _)| function.result(ty).is_ok()) {
            aggregates.push(Aggregate { function, argument: Some(Expr::Column(2)), distinct });
        }
        let (low, high) = (Some(GroupingMethod::Low), Some(GroupingMethod::High));
        let plain = Vec::from_iter(aggregates.iter().filter(|each| !each.distinct).cloned());
        for (keys, aggregates, method) in
            [(&key[..], &aggregates, high), (&key, &plain, low), (&[], &aggregates, None)]
        {
            let grouping =
                Grouping { method, count: oubliette_operators::Count::Shown, is_sorted: false };
            run(&[Type::Boolean, ty, ty], |context, rows| {
                let rows = filter(context, rows, vec![&live]).unwrap();
                drain(&Heap, aggregate(&Heap, context, rows, keys, aggregates, grouping).unwrap())
            });
        }
    }
}

#[test]
#[ignore = "needs Valgrind"]
fn control_a_branch_on_a_computed_value_is_caught() {
    let quotient = Expr::Call(Function::Divide, vec![Expr::Column(0), Expr::Parameter(0)]);
    for ty in [Type::Int, Type::Double] {
        let byte = smuggle(&evaluate(&[ty], &quotient))[1];
        assert_leaks(|| (0..byte).for_each(|step| _ = black_box(step)));
    }
}

#[test]
#[ignore = "needs Valgrind"]
fn every_window_function_is_oblivious_in_every_frame() {
    use WindowFunction::{Comoment, Concat, DenseRank, First, Last, Nth, Rank};
    let (live, value) = (Expr::Column(0), Expr::Column(2));
    let keys = [1, 2].map(|column| SortKey { column, descending: true, nulls_first: false });
    let (rows, range) =
        (Bound::Rows(Expr::Parameter(3)), Bound::Range([value.clone(), Expr::Column(1)]));
    let frames = [
        [Bound::Partition, Bound::Peers],
        [Bound::Row, Bound::Partition],
        [Bound::Previous, Bound::Previous],
        [Bound::Next, Bound::Next],
        [rows, range],
    ];
    for ty in TYPES {
        let (mut calls, operands) = (Vec::new(), [value.clone(), value.clone()]);
        let folds = [Count, Sum, Min, Max].map(WindowFunction::Aggregate);
        for function in
            folds.into_iter().chain([Rank, DenseRank, Comoment, Concat(40), First, Last])
        {
            for len in (0..3).filter(|len| function.result(&vec![ty; *len]).is_some()) {
                calls.push((function, operands[..len].to_vec()));
            }
        }
        calls.push((Nth, vec![value.clone(), Expr::Parameter(3)]));
        let calls = calls.iter().flat_map(|(function, arguments)| {
            let frames =
                frames.iter().take(if let Concat(_) = function { 1 } else { frames.len() });
            frames.map(|frame| WindowCall {
                function: *function,
                arguments: arguments.clone(),
                partition: 1,
                peers: 2,
                frame: frame.clone(),
            })
        });
        let calls = Vec::from_iter(calls);
        run(&[Type::Boolean, ty, ty, Type::BigInt], |context, rows| {
            let rows = filter(context, rows, vec![&live]).unwrap();
            let windows = Windows { keys: &keys, is_sorted: false, calls: &calls };
            drain(
                &Heap,
                window(&Heap, context, rows, windows, &Needed::all(4 + calls.len())).unwrap(),
            )
        });
    }
}

#[test]
#[ignore = "needs Valgrind"]
fn series_and_shared_rows_are_oblivious() {
    let (live, types) = (Expr::Column(0), [Type::Boolean, Type::Varchar(11), Type::BigInt]);
    run(&types, |context, rows| {
        let (shared, columns) = (Shared::default(), Vec::from_iter(types.into_iter().enumerate()));
        shared.fill(&Heap, context, filter(context, rows, vec![&live]).unwrap()).unwrap();
        let (rows, count) =
            (shared.stream(&columns).unwrap(), oubliette_operators::Count::Padded(30));
        drain(&Heap, repeat(&Heap, context, rows, count, &Needed::all(3)).unwrap())
    });
}
