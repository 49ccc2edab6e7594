//! Each select and each grouping has a trace of its own, which depends on counts alone.

use std::ops::Range;

use oubliette_operators::{
    BoxStream, Context, Count, Grouping, Layout, Needed, Reader, Selection, aggregate, filter,
    select,
};
use oubliette_primitives::{Heap, MemoryId};
use oubliette_protocol::GroupingMethod::{High, Low};
use oubliette_protocol::SelectMethod::{Compaction, Continuous, Hash, Large, Naive, Small};
use oubliette_protocol::{
    Aggregate, AggregateFunction, Expr, GroupingMethod, SelectMethod, Type, Value, row_width,
};
use oubliette_testkit::statistics::look_random;
use oubliette_testkit::{Access, Kind, Recorder, random};

use crate::model::decode;
use crate::samples::{context, drain, encode, stream};

const METHODS: [SelectMethod; 6] = [Naive, Continuous, Small, Large, Hash, Compaction];
const ROWS: u64 = 3000;
const TYPES: [Type; 2] = [Type::Boolean, Type::BigInt];
const WIDTH: u64 = 11;
/// The first memory of a space. The marks of a select come next, and then its own first memory.
const INPUT: MemoryId = MemoryId(1);
const OUTPUT: MemoryId = MemoryId(3);

static LIVE: Expr = Expr::Column(0);

/// What the host sees of `work` on rows that are live if they have a value.
fn trace(
    value: impl Fn(u64) -> Option<u64>,
    work: impl FnOnce(&Recorder, &Context, BoxStream),
) -> Vec<Access> {
    assert_eq!(row_width(&TYPES) as u64, WIDTH);
    let rows = (0..ROWS)
        .map(value)
        .map(|value| vec![Value::Boolean(value.is_some()), Value::from(value.unwrap_or(0) as i64)]);
    let (space, context) = (Recorder::with_working_bytes(16 << 10), context(&[], Vec::new()));
    let rows = stream(&space, &TYPES, &encode(&TYPES, &Vec::from_iter(rows)));
    space.take();
    work(&space, &context, filter(&context, rows, vec![&LIVE]).unwrap());
    space.take()
}

fn selecting(method: SelectMethod, count: Count, live: impl Fn(u64) -> bool) -> Vec<Access> {
    let selection = Selection { method: Some(method), count, reader: Reader::Client };
    trace(
        |row| live(row).then_some(row),
        |space, context, mut rows| {
            let layout = Layout::plain(&TYPES, &Needed::all(2));
            select(space, &mut random(1), context, &mut *rows, &layout, selection).unwrap();
        },
    )
}

fn run_of(method: SelectMethod, live: Range<u64>) -> Vec<Access> {
    selecting(method, Count::Shown, |row| live.contains(&row))
}

fn of(trace: &[Access], memory: MemoryId, kind: Kind) -> impl Iterator<Item = &Access> {
    trace.iter().filter(move |access| (access.memory, access.kind) == (memory, kind))
}

fn bytes(trace: &[Access], memory: MemoryId, kind: Kind) -> u64 {
    of(trace, memory, kind).map(|access| access.len).sum()
}

fn scans(trace: &[Access]) -> u64 {
    bytes(trace, INPUT, Kind::Read) / (ROWS * WIDTH)
}

/// All of the trace but the paths of an ORAM, which are random.
fn without_paths(mut trace: Vec<Access>) -> Vec<Access> {
    let paths =
        trace.iter_mut().filter(|access| matches!(access.kind, Kind::Lend | Kind::Prefetch));
    paths.for_each(|path| path.starts.fill(0));
    trace
}

#[test]
fn no_select_shows_which_rows_it_keeps() {
    for method in METHODS {
        let first = without_paths(run_of(method, 0..300));
        assert!(first == without_paths(run_of(method, 1717..2017)), "{method}");
        let apart = selecting(method, Count::Shown, |row| row % 10 == 3);
        assert!(first == without_paths(apart), "{method}");
    }
}

#[test]
fn no_padded_select_shows_how_many_rows_it_keeps_even_if_they_are_too_many() {
    for method in METHODS {
        let traces = [0, 1, 300, 301, ROWS]
            .map(|live| without_paths(selecting(method, Count::Padded(300), |row| row < live)));
        assert!(traces.iter().all(|trace| *trace == traces[0]), "{method}");
    }
}

#[test]
fn control_selects_of_different_counts_or_by_different_methods_are_told_apart() {
    let traces = METHODS.map(|method| without_paths(run_of(method, 0..300)));
    for (at, method) in METHODS.into_iter().enumerate() {
        assert!(!traces[..at].contains(&traces[at]), "{method}");
        assert_eq!(traces[at] == without_paths(run_of(method, 0..301)), method == Large);
    }
}

#[test]
fn the_naive_select_makes_an_oram_access_for_each_row_and_each_result() {
    let paths = |live| {
        let trace = run_of(Naive, 0..live);
        trace.iter().filter(|access| access.kind == Kind::Lend).count() as u64
    };
    let each = paths(301) - paths(300);
    assert!(each > 0);
    assert_eq!(paths(300), each * (ROWS + 300));
}

#[test]
fn the_continuous_select_writes_each_row_to_its_place_in_a_ring() {
    let trace = run_of(Continuous, 1000..1070);
    let writes = of(&trace, OUTPUT, Kind::Write);
    let places = writes.flat_map(|run| run.starts[0] / WIDTH..(run.starts[0] + run.len) / WIDTH);
    assert!(places.take(ROWS as usize).eq((0..ROWS).map(|row| row % 70)));
    assert_eq!(scans(&trace), 2);
}

#[test]
fn the_small_select_scans_once_for_each_buffer_and_never_reads_its_result() {
    // A quarter of the working bytes holds 256 rows.
    for (live, passes) in [(256, 1), (257, 2), (600, 3)] {
        let trace = run_of(Small, 0..live);
        assert_eq!(scans(&trace), 1 + passes);
        assert_eq!(of(&trace, OUTPUT, Kind::Write).count() as u64, passes);
        assert_eq!(bytes(&trace, OUTPUT, Kind::Write), live * WIDTH);
        assert_eq!(bytes(&trace, OUTPUT, Kind::Read), 0);
    }
}

#[test]
fn the_small_select_is_right_for_wide_rows_that_are_no_whole_words() {
    let (types, context) =
        ([Type::Boolean, Type::BigInt, Type::Varchar(480)], context(&[], Vec::new()));
    let row = |at: i64| vec![Value::Boolean(at % 10 == 0), Value::from(at), Value::Null];
    let rows = stream(&Heap, &types, &encode(&types, &Vec::from_iter((0..6000).map(row))));
    let (mut rows, layout) =
        (filter(&context, rows, vec![&LIVE]).unwrap(), Layout::plain(&types, &Needed::all(3)));
    let selection = Selection { method: Some(Small), count: Count::Shown, reader: Reader::Client };
    let selected = select(&Heap, &mut random(1), &context, &mut *rows, &layout, selection);
    let cells = selected.unwrap().rows.to_buffer().unwrap();
    assert_eq!(decode(&types, &cells), Vec::from_iter((0..6000).step_by(10).map(row)));
}

#[test]
fn the_large_select_copies_the_input_once_and_does_nothing_else() {
    let (trace, copy) = (run_of(Large, 0..2900), MemoryId(2));
    assert_eq!(bytes(&trace, copy, Kind::Write), ROWS * WIDTH);
    let moved = trace.iter().filter(|access| access.kind != Kind::Resize).map(|access| access.len);
    assert_eq!((scans(&trace), moved.sum()), (1, 2 * ROWS * WIDTH));
}

#[test]
fn the_hash_select_rewrites_two_random_buckets_of_five_slots_for_each_row() {
    let (trace, bucket) = (run_of(Hash, 0..300), 5 * (8 + WIDTH));
    let [read, written] = [Kind::Read, Kind::Write].map(|kind| {
        let buckets = of(&trace, OUTPUT, kind).take_while(|access| access.len == bucket);
        Vec::from_iter(buckets.map(|access| access.starts[0] / bucket % 256))
    });
    assert_eq!((read.len() as u64, &read), (2 * ROWS, &written));
    assert!(look_random(&read, 256));
}

#[test]
fn compaction_holds_every_row_and_moves_them_in_place() {
    let trace = run_of(Compaction, 0..300);
    let sizes = of(&trace, OUTPUT, Kind::Resize).map(|access| access.len / WIDTH);
    assert_eq!((Vec::from_iter(sizes), scans(&trace)), (vec![ROWS, 300], 2));
    assert!(bytes(&trace, OUTPUT, Kind::Write) >= 2 * ROWS * WIDTH);
}

fn grouping(
    method: Option<GroupingMethod>,
    count: Count,
    key: fn(u64) -> Option<u64>,
) -> Vec<Access> {
    let keys = [Expr::Column(1)];
    let rows = [Aggregate { function: AggregateFunction::Count, argument: None, distinct: false }];
    trace(key, |space, context, input| {
        aggregate(
            space,
            context,
            input,
            &keys,
            &rows,
            Grouping { method, count, is_sorted: false },
        )
        .unwrap();
    })
}

#[test]
fn low_cardinality_grouping_moves_no_row_and_high_sorts_them() {
    let (packed, all) = (MemoryId(2), ROWS * 16);
    let moved =
        |trace: Vec<Access>| [Kind::Write, Kind::Read].map(|kind| bytes(&trace, packed, kind));
    assert_eq!(moved(grouping(Some(Low), Count::Shown, |row| Some(row % 8))), [all, 2 * all]);
    assert_eq!(moved(grouping(Some(Low), Count::Shown, |row| Some(row % 9))), [all, 4 * all]);
    assert!(moved(grouping(Some(High), Count::Shown, |row| Some(row % 8)))[0] > 2 * all);
}

#[test]
fn grouping_shows_the_number_of_groups_unless_it_is_padded_and_never_their_sizes() {
    let few: [fn(u64) -> _; 2] = [|row| Some(row % 2), |row| (row > 2997).then_some(row)];
    let many: [fn(u64) -> _; 2] = [|row| Some(row % 40), |row| Some(row.saturating_sub(2960))];
    for method in [None, Some(Low), Some(High)] {
        let [few, many] =
            [few, many].map(|keys| keys.map(|key| grouping(method, Count::Shown, key)));
        assert!(few[0] == few[1] && many[0] == many[1] && few[0] != many[0], "{method:?}");
        for padding in [2, 39, 300] {
            let keys: [fn(u64) -> _; 3] = [|_| None, |row| Some(row % 2), Some];
            let traces = keys.map(|key| grouping(method, Count::Padded(padding), key));
            assert!(traces[0] == traces[1] && traces[1] == traces[2], "{method:?} {padding}");
        }
    }
}

#[test]
fn low_cardinality_grouping_is_right_over_many_rounds() {
    let (keys, context) = ([Expr::Column(1)], context(&[], Vec::new()));
    let count = [Aggregate { function: AggregateFunction::Count, argument: None, distinct: false }];
    let rows = (0..1400_i64).map(|row| vec![Value::Null, Value::from(row * 31 % 700)]);
    let cells = encode(&TYPES, &Vec::from_iter(rows));
    for shown in [Count::Shown, Count::Padded(700), Count::Padded(999)] {
        let (input, grouping) = (
            stream(&Heap, &TYPES, &cells),
            Grouping { method: Some(Low), count: shown, is_sorted: false },
        );
        let groups =
            drain(&Heap, aggregate(&Heap, &context, input, &keys, &count, grouping).unwrap());
        let expected = (0..700_i64).map(|key| vec![Value::from(key), Value::from(2_i64)]);
        assert_eq!(decode(&[Type::BigInt; 2], &groups), Vec::from_iter(expected));
    }
    assert!(context.finish().is_ok());
}
