//! The methods that only many rows call for.

use std::collections::BTreeMap;

use oubliette_operators::{
    Count, FEW_GROUPS, FewGroups, Grouping, Joining, Needed, Side, aggregate, carried_rows, filter,
    join, member,
};
use oubliette_primitives::Heap;
use oubliette_protocol::{
    Aggregate, AggregateFunction, Comparison, Decimal, Expr, Function, GroupingMethod, JoinKind,
    JoinMethod, Type, Value,
};
use oubliette_testkit::Recorder;

use crate::model::decode;
use crate::samples::{Dice, context, drain, encode, stream};

/// Whether a row is live, its key, and two values.
fn types(key: Type) -> [Type; 4] {
    [Type::Boolean, key, Type::Numeric { precision: 15, scale: 2 }, Type::Varchar(5)]
}

static LIVE: Expr = Expr::Column(0);
static KEY: Expr = Expr::Column(1);

/// The key of this number. The greatest and the least keys are among the first.
fn key(ty: Type, number: usize) -> Value {
    match (ty, number) {
        (_, 0) => Value::Null,
        (Type::Int, 1) => i32::MAX.into(),
        (Type::Int, 2) => i32::MIN.into(),
        (Type::Int, _) => (number as i32 * 7 - 500).into(),
        _ => format!("key é {number}").into(),
    }
}

fn rows(dice: &mut Dice, ty: Type, keys: impl Iterator<Item = usize>) -> Vec<Vec<Value>> {
    let row = |number| {
        let start = vec![(dice.below(9) > 0).into(), key(ty, number)];
        [start, dice.row(&types(ty)[2..])].concat()
    };
    keys.map(row).collect()
}

fn sorted(rows: impl IntoIterator<Item = Vec<Value>>) -> Vec<String> {
    let mut lines = Vec::from_iter(rows.into_iter().map(|row| format!("{row:?}")));
    lines.sort();
    lines
}

#[test]
fn each_child_finds_its_parent_by_a_search_or_by_a_sort() {
    let less = Expr::Call(Function::Compare(Comparison::Less), [2, 6].map(Expr::Column).into());
    let holds = |child: &[Value], parent: &[Value]| match (&child[2], &parent[2]) {
        (Value::Numeric(a), Value::Numeric(b)) => a.units() < b.units(),
        _ => false,
    };
    let (plenty, little) = (64 << 20, 64 << 10);
    for (ty, parents, working) in [
        (Type::Int, 0, plenty),
        (Type::Int, 1, plenty),
        (Type::Int, 4096, plenty),
        (Type::Varchar(14), 700, plenty),
        (Type::Varchar(14), 700, little),
        (Type::Int, 16_385, plenty),
    ] {
        let (mut dice, types) = (Dice::new(parents as u64), types(ty));
        let keys = Vec::from_iter((0..3000).map(|at| dice.below(at % 2 * 2 * parents + 4)));
        let sides = [rows(&mut dice, ty, keys.into_iter()), rows(&mut dice, ty, 0..parents)];
        let live = |side: usize| sides[side].iter().filter(|row| row[0] == true.into());
        let by_key = BTreeMap::from_iter(live(1).map(|row| (format!("{:?}", row[1]), row)));
        let partner = |child: &[Value]| {
            by_key.get(&format!("{:?}", child[1])).filter(|_| !child[1].is_null()).copied()
        };
        let (space, context) = (Recorder::with_working_bytes(working), context(&[], Vec::new()));
        let side = |at: usize| {
            let rows = stream(&space, &types, &encode(&types, &sides[at]));
            let rows = filter(&context, rows, vec![&LIVE]).unwrap();
            Side { rows, keys: vec![&KEY], needed: Needed::all(4) }
        };
        let given = |rows: oubliette_operators::BoxStream| {
            assert_eq!(rows.rows(), carried_rows([3000, parents as u64], JoinMethod::Flat));
            let types = rows.types().to_vec();
            sorted(decode(&types, &drain(&space, rows)))
        };
        let joining =
            |unique| Joining { method: JoinMethod::Flat, count: Count::Class(9999), unique };
        let (left, mark) = (JoinKind::Left, JoinKind::Mark);
        let tested = || Some(less.clone());
        for kind in [JoinKind::Inner, left(None), left(tested()), mark(None), mark(tested())] {
            let expected = live(0).filter_map(|child| {
                let found =
                    partner(child).filter(|it| kind.condition().is_none() || holds(child, it));
                let rest = match kind {
                    JoinKind::Inner => found?.clone(),
                    JoinKind::Left(_) => found.cloned().unwrap_or(vec![Value::Null; 4]),
                    JoinKind::Mark(_) => vec![found.is_some().into()],
                };
                Some([child.clone(), rest].concat())
            });
            let rows = join(&space, &context, [side(0), side(1)], &kind, joining([false, true]));
            assert!(given(rows.unwrap()) == sorted(expected), "{ty} {parents} {kind:?}");
        }
        let swapped = live(0).filter_map(|child| Some([&partner(child)?[..], child].concat()));
        let (sides, joining) = ([side(1), side(0)], joining([true, false]));
        let rows = join(&space, &context, sides, &JoinKind::Inner, joining);
        assert!(given(rows.unwrap()) == sorted(swapped), "{ty} {parents}");

        let has_null = live(1).any(|row| row[1].is_null());
        let expected = live(0).map(|child| {
            let (found, is_empty) = (partner(child).is_some(), by_key.is_empty());
            let is_open = !found && !is_empty && (has_null || child[1].is_null());
            [child.clone(), vec![if is_open { Value::Null } else { found.into() }]].concat()
        });
        let set = oubliette_operators::project(&context, side(1).rows, [&KEY], &Needed::all(1));
        let rows = member(&space, &context, side(0), set.unwrap());
        assert!(given(rows.unwrap()) == sorted(expected), "{ty} {parents}");
    }
}

#[test]
fn counts_and_sums_in_one_pass_are_those_of_a_sort() {
    let (wide, narrow) = (Type::numeric(28, 4), Type::numeric(16, 2));
    let types =
        [Type::Boolean, Type::Varchar(9), Type::SmallInt, Type::Int, Type::BigInt, narrow, wide];
    let of = |function, argument| Aggregate { function, argument, distinct: false };
    let mut aggregates = vec![of(AggregateFunction::Count, None)];
    aggregates.extend((2..7).map(|at| of(AggregateFunction::Sum, Some(Expr::Column(at)))));
    aggregates.extend([1, 5].map(|at| of(AggregateFunction::Count, Some(Expr::Column(at)))));
    for groups in [1, FEW_GROUPS, FEW_GROUPS + 1] {
        let mut dice = Dice::new(groups as u64);
        let row = |at: usize| {
            // The last group is in the last rows alone, and one of the others has no live row.
            let group = if at < 8990 { dice.below(groups.max(2) - 1) } else { groups - 1 };
            let start = vec![(group != 2 && dice.below(4) > 0).into(), key(types[1], group)];
            [start, dice.row(&types[2..])].concat()
        };
        let cells = encode(&types, &Vec::from_iter((0..9000).map(row)));
        let (context, keys) = (context(&[], Vec::new()), [KEY.clone()]);
        let live = || filter(&context, stream(&Heap, &types, &cells), vec![&LIVE]).unwrap();
        let given = |rows: oubliette_operators::BoxStream| {
            let types = rows.types().to_vec();
            decode(&types, &drain(&Heap, rows))
        };
        let high =
            Grouping { method: Some(GroupingMethod::High), count: Count::Shown, is_sorted: false };
        let by_sort = given(aggregate(&Heap, &context, live(), &keys, &aggregates, high).unwrap());

        let few = FewGroups::of(&Heap, &context, stream(&Heap, &types, &cells), &keys).unwrap();
        assert_eq!(few.is_some(), groups <= FEW_GROUPS);
        if let Some(few) = few {
            let rows = few.aggregate(&Heap, &context, live(), (&keys, &aggregates));
            assert_eq!(given(rows.unwrap()), by_sort);
        }
        if groups == 1 {
            let total = given(aggregate(&Heap, &context, live(), &[], &aggregates, high).unwrap());
            assert_eq!(total[0], by_sort[0][1..]);
        }
        assert!(context.finish().is_ok());
    }
}

#[test]
fn a_sum_in_one_pass_fails_past_38_digits() {
    let sum = [Aggregate {
        function: AggregateFunction::Sum,
        argument: Some(LIVE.clone()),
        distinct: false,
    }];
    for (units, fits) in [(1, true), (2, false), (-2, false), (4999, false)] {
        let value = Value::Numeric(Decimal::new(units * 10_i128.pow(34), 0).unwrap());
        let (types, context) = ([Type::numeric(38, 0)], context(&[], Vec::new()));
        let rows = stream(&Heap, &types, &encode(&types, &vec![vec![value]; 5000]));
        let grouping = Grouping { method: None, count: Count::Shown, is_sorted: false };
        aggregate(&Heap, &context, rows, &[], &sum, grouping).unwrap();
        assert_eq!(context.finish().is_ok(), fits, "{units}");
    }
}
