use oubliette_operators::{Context, Needed, filter, normalise, project};
use oubliette_primitives::rand_core::Rng;
use oubliette_primitives::{Buffer, Heap, SecretBytes, as_secret};
use oubliette_protocol::Value::{Boolean, Integer, Null, Text};
use oubliette_protocol::{
    ANY_CHARACTER, ANY_TEXT, Comparison, Date, Expr, Failure, Field, Function, Range, SqlState,
    Type, Value, ValueExt, row_width,
};
use oubliette_testkit::TEST;

use crate::model;
use crate::samples::{Dice, TYPES, calls, context, drain, encode, special_calls, stream};

fn of_columns(function: Function, count: usize) -> Expr {
    Expr::Call(function, (0..count).map(Expr::Column).collect())
}

/// `expr` in those rows that are marked as live.
pub fn evaluate(
    context: &Context,
    expr: &Expr,
    types: &[Type],
    rows: &[(Vec<Value>, bool)],
) -> Result<Vec<Value>, Failure> {
    let mark = Expr::Column(types.len());
    let types = [types, &[Type::Boolean]].concat();
    let rows: Vec<_> =
        rows.iter().map(|(row, live)| [row, &[Boolean(*live)][..]].concat()).collect();
    let live = filter(context, stream(&Heap, &types, &encode(&types, &rows)), vec![&mark]).unwrap();
    let results = project(context, live, [expr], &Needed::all(1)).unwrap();
    let (ty, cells) = (results.types()[0], drain(&Heap, results));
    context.finish()?;
    cells.declassify(TEST).chunks(ty.cell_width()).map(|cell| Value::decode(ty, cell)).collect()
}

/// Whether `function` gives what `model` does, and fails only on live rows that `model` fails.
pub fn check(
    function: Function,
    types: &[Type],
    rows: Vec<Vec<Value>>,
    model: impl Fn(&[Value]) -> Option<Value>,
) -> Result<(), String> {
    let expr = of_columns(function, types.len());
    let run = |rows: &[_]| evaluate(&context(&[], Vec::new()), &expr, types, rows);
    let rows: Vec<_> = rows.into_iter().map(|row| (row.clone(), model(&row).is_some())).collect();
    let (sound, failing): (Vec<_>, Vec<_>) = rows.iter().partition(|(_, sound)| *sound);
    let results = run(&rows).map_err(|failure| format!("{function:?}{types:?}: {failure}"))?;
    for ((row, _), result) in sound.into_iter().zip(results) {
        if format!("{:?}", model(row).unwrap()) != format!("{result:?}") {
            return Err(format!("{function:?}{row:?} gave {result:?}, not {:?}", model(row)));
        }
    }
    match failing.into_iter().find(|(row, _)| run(&[(row.clone(), true)]).is_ok()) {
        Some((row, _)) => Err(format!("{function:?}{row:?} did not fail")),
        None => Ok(()),
    }
}

#[test]
fn every_function_of_every_type_agrees_with_the_model() {
    let mut dice = Dice::new(1);
    let outcomes = calls().into_iter().map(|(function, types)| {
        let (rows, ty) =
            ((0..300).map(|_| dice.row(&types)).collect(), function.result(&types).unwrap());
        let drops_spaces =
            matches!(function, Function::Compare(_) | Function::Cast(Type::Varchar(_)));
        let unfilled = |(value, ty): (&Value, &Type)| match (value, ty) {
            (Text(text), Type::Char(_)) => text.trim_end_matches(' ').into(),
            (Text(text), Type::Bpchar(_)) if drops_spaces => text.trim_end_matches(' ').into(),
            _ => value.clone(),
        };
        check(function, &types, rows, |row| {
            let row: Vec<_> = row.iter().zip(&types).map(unfilled).collect();
            model::call(function, &row, ty)?.cast(ty).ok()
        })
    });
    let faults: Vec<_> = outcomes.filter_map(Result::err).collect();
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn text_is_read_as_a_literal_is() {
    let mut dice = Dice::new(5);
    let is_own = |ty: Type| matches!(ty, Type::Timestamp | Type::Uuid);
    let readable = |ty: &Type| ty.is_numeric() || ty.is_integer() || is_own(*ty);
    for ty in TYPES.into_iter().filter(readable) {
        let rows = (0..300).map(|_| {
            let source = if is_own(ty) { ty } else { dice.pick(&TYPES[1..10]) };
            let mut text = dice.value(source).to_string();
            if dice.below(2) == 0 && !text.is_empty() {
                let at = dice.below(text.len());
                text.replace_range(at..=at, dice.pick(&["0", "3", "9", "x"]));
            }
            if ty == Type::Uuid {
                return vec![Text(text)];
            }
            vec![Text(format!("{}{text}{}", dice.pick(&["", "  "]), dice.pick(&["", " "])))]
        });
        let cast = |row: &[Value]| row[0].cast(ty).ok();
        check(Function::Cast(ty), &[Type::Varchar(50)], rows.collect(), cast).unwrap();
    }
}

#[test]
fn control_a_model_of_another_function_is_caught() {
    let (mut dice, types) = (Dice::new(1), [Type::Int; 2]);
    let rows = (0..300).map(|_| dice.row(&types)).collect();
    let model =
        |row: &[Value]| model::call(Function::Compare(Comparison::Less), row, Type::Boolean);
    assert!(check(Function::Compare(Comparison::LessOrEqual), &types, rows, model).is_err());
}

#[test]
fn every_day_around_a_leap_century_has_its_fields() {
    let days = |year| (0..800).map(move |day| Date::new(year, 1, 1).unwrap().days() + day);
    let days = [1, 1899, 1999, 9997].into_iter().flat_map(days);
    let rows: Vec<_> = days.map(|day| vec![Value::Date(Date::from_days(day).unwrap())]).collect();
    for field in [Field::Year, Field::Month, Field::Day, Field::DayOfYear] {
        let model = |row: &[Value]| model::call(Function::Extract(field), row, Type::Int);
        check(Function::Extract(field), &[Type::Date], rows.clone(), model).unwrap();
    }
}

#[test]
fn a_value_is_within_ranges_as_the_or_of_its_comparisons_says() {
    let mut dice = Dice::new(2);
    let ranges = [0, 2].map(|low| Range { low, high: low + 1, single: false }).to_vec();
    let expr = Expr::Within { value: Box::new(Expr::Column(0)), ranges };
    for ty in TYPES.repeat(10) {
        let bounds = dice.row(&[ty; 4]);
        let values = [dice.row(&[ty; 20]), bounds.clone()].concat();
        let bare = |value: &Value| match value {
            Text(text) if ty.is_char() => text.trim_end_matches(' ').into(),
            _ => value.clone(),
        };
        let is_ordered = |a: &Value, b: &Value| model::order(&bare(a), &bare(b)).is_le();
        let expected = values.iter().map(|value| {
            let verdicts = bounds.chunks(2).map(|range| match range {
                _ if value.is_null() || range.contains(&Null) => Null,
                _ => Boolean(is_ordered(&range[0], value) && is_ordered(value, &range[1])),
            });
            model::call(Function::Or, &verdicts.collect::<Vec<_>>(), Type::Boolean).unwrap()
        });
        let rows: Vec<_> = values.iter().map(|value| (vec![value.clone()], true)).collect();
        let results = evaluate(&context(&[ty; 4], bounds.clone()), &expr, &[ty], &rows);
        assert_eq!(results.unwrap(), expected.collect::<Vec<_>>(), "{values:?} in {bounds:?}");
    }
}

fn matches(text: &[char], pattern: &[char]) -> bool {
    match pattern {
        [] => text.is_empty(),
        ['%', rest @ ..] => (0..=text.len()).any(|skipped| matches(&text[skipped..], rest)),
        [first, rest @ ..] => {
            text.first().is_some_and(|own| own == first || *first == '_')
                && matches(&text[1..], rest)
        }
    }
}

#[test]
fn like_agrees_with_backtracking() {
    let (mut dice, mut matched) = (Dice::new(3), 0);
    let expr = Expr::Call(Function::Like, vec![Expr::Column(0), Expr::Parameter(0)]);
    for (width, count) in [(1, 20), (7, 300), (8, 20), (9, 128), (64, 20), (130, 9)].repeat(60) {
        let pattern = dice
            .text(24, &['%', '%', '_', '_', 'a', 'é', '€'])
            .replace("%%", "%")
            .replace("%%", "%")
            .replace("%%", "%");
        let wild = |byte| {
            [(b'%', ANY_TEXT), (b'_', ANY_CHARACTER)]
                .iter()
                .find(|w| w.0 == byte)
                .map_or(byte, |w| w.1)
        };
        let mut cell: Vec<u8> = [1].into_iter().chain(pattern.bytes().map(wild)).collect();
        cell.resize(25, 0);
        let context = Context::new(&[Type::Varchar(24)], as_secret(&cell)).unwrap();
        let texts: Vec<_> = (0..count).map(|_| dice.text(width, &['a', 'é', '€', '𝄞'])).collect();
        let rows: Vec<_> = texts.iter().map(|text| (vec![Text(text.clone())], true)).collect();
        let results = evaluate(&context, &expr, &[Type::Varchar(width as u16)], &rows).unwrap();
        for (text, result) in texts.iter().zip(results) {
            let expected = matches(&Vec::from_iter(text.chars()), &Vec::from_iter(pattern.chars()));
            assert_eq!(result, Boolean(expected), "{text:?} LIKE {pattern:?}");
            matched += usize::from(expected);
        }
    }
    assert!(matched > 1000, "only {matched} matches were tried");
}

#[test]
fn only_operands_that_are_still_needed_can_fail() {
    let call = |function, operands: &[&Expr]| {
        Expr::Call(function, operands.iter().copied().cloned().collect())
    };
    let (guard, zero) = (Expr::Column(0), Expr::Parameter(0));
    let trap = call(Function::IsNull, &[&call(Function::Remainder, &[&zero, &zero])]);
    let cases = [
        (call(Function::And, &[&guard, &trap]), [true, false, true]),
        (call(Function::Or, &[&guard, &trap]), [false, true, true]),
        (call(Function::Case, &[&guard, &trap, &guard]), [true, false, false]),
        (call(Function::Case, &[&guard, &guard, &trap]), [false, true, true]),
        (call(Function::Case, &[&guard, &guard, &trap, &guard, &guard]), [false, true, true]),
        (call(Function::Coalesce, &[&guard, &trap]), [false, false, true]),
    ];
    for (expr, fails) in cases {
        for (guard, fails) in [Boolean(true), Boolean(false), Null].into_iter().zip(fails) {
            for live in [true, false] {
                let context = context(&[Type::Int], vec![Integer(0)]);
                let result =
                    evaluate(&context, &expr, &[Type::Boolean], &[(vec![guard.clone()], live)]);
                let state = result.err().map(|failure| failure.state);
                assert_eq!(
                    state,
                    (fails && live).then_some(SqlState::DIVISION_BY_ZERO),
                    "{expr:?}"
                );
            }
        }
    }
}

#[test]
fn a_failure_does_not_tell_which_of_its_causes_occurred() {
    let divide = |a: i32, b: i32| {
        let row = (vec![Integer(a.into()), Integer(b.into())], true);
        let expr = of_columns(Function::Divide, 2);
        evaluate(&context(&[], Vec::new()), &expr, &[Type::Int; 2], &[row]).unwrap_err()
    };
    assert_eq!(divide(1, 0), divide(i32::MIN, -1));
    assert!(divide(1, 0).message.starts_with("division by zero, or"));
}

#[test]
fn any_bytes_give_a_cell_for_each_row() {
    let (mut dice, context) = (Dice::new(4), context(&[], Vec::new()));
    for (function, types) in [calls(), special_calls()].concat() {
        let mut bytes = vec![0; 50 * row_width(&types)];
        dice.0.fill_bytes(&mut bytes);
        let mut cells = Buffer::classify(&bytes).unwrap();
        normalise(&types, &mut cells);
        let expr = of_columns(function, types.len());
        let results = project(&context, stream(&Heap, &types, &cells), [&expr], &Needed::all(1));
        let width = function.result(&types).unwrap().cell_width();
        assert_eq!(drain(&Heap, results.unwrap()).len(), 50 * width);
    }
}
