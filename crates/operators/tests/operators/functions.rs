//! The functions of numbers and texts agree with those of the standard library.

use oubliette_protocol::Value::{Double, Integer, Null, Text};
use oubliette_protocol::{Decimal, Expr, Function, Math, Search, Type, Value, ValueExt};

use crate::expressions::{check, evaluate};
use crate::samples::{Dice, context};

/// What the function gives of each row, or `None` where it fails.
fn results(function: Math, ty: Type, rows: &[Vec<Value>]) -> Vec<Option<f64>> {
    let one = |row: &Vec<Value>| {
        let expr = Expr::Call(Function::Math(function), (0..row.len()).map(Expr::Column).collect());
        let result = evaluate(
            &context(&[], Vec::new()),
            &expr,
            &vec![ty; row.len()],
            &[(row.clone(), true)],
        );
        result.ok().and_then(|values| values[0].as_f64())
    };
    rows.iter().map(one).collect()
}

type Model = fn(f64, f64) -> f64;

const MODELS: [(Math, usize, Model); 4] = [
    (Math::Sqrt, 1, |a, _| a.sqrt()),
    (Math::Exp, 1, |a, _| a.exp()),
    (Math::Ln, 1, |a, _| a.ln()),
    (Math::Power, 2, f64::powf),
];

#[test]
fn functions_of_floats_differ_from_the_system_at_most_rarely_in_the_last_bit() {
    let mut dice = Dice::new(6);
    let others: [(_, _, Model); 2] =
        [(Math::Log, 1, |a, _| a.log10()), (Math::Trunc, 1, |a, _| a.trunc())];
    for (function, count, model) in MODELS.into_iter().chain(others) {
        let rows = (0..1500)
            .map(|_| dice.row(&vec![Type::Double; count]))
            .filter(|row| !row.contains(&Null));
        let (rows, mut off) = (Vec::from_iter(rows), 0);
        for (row, ours) in rows.iter().zip(results(function, Type::Double, &rows)) {
            let [a, b] = [0, count - 1].map(|at| row[at].as_f64().unwrap());
            let (theirs, is_plain) = (model(a, b), a.is_normal() && b.is_normal());
            match ours {
                Some(ours) if ours.is_nan() => {
                    assert!(theirs.is_nan() && !is_plain, "{function:?}{row:?}")
                }
                Some(ours) => {
                    assert!(
                        ours.to_bits().abs_diff(theirs.to_bits()) < 2,
                        "{function:?}{row:?} gave {ours}"
                    );
                    off += usize::from(ours != theirs);
                }
                None => assert!(!theirs.is_finite() || theirs == 0.0, "{function:?}{row:?} failed"),
            }
        }
        assert!(
            off <= if function == Math::Sqrt { 0 } else { 10 },
            "{function:?} is off {off} times"
        );
    }
}

#[test]
fn functions_of_numerics_have_the_first_digits_of_those_of_floats() {
    let mut dice = Dice::new(7);
    for (function, count, model) in MODELS {
        let mut number = || Decimal::new(1 + dice.below(9999) as i128, 3).into();
        let rows = Vec::from_iter((0..50).map(|_| Vec::from_iter((0..count).map(|_| number()))));
        for (row, ours) in rows.iter().zip(results(function, Type::AnyNumeric, &rows)) {
            let theirs = model(row[0].as_f64().unwrap(), row[count - 1].as_f64().unwrap());
            assert!(
                (ours.unwrap() - theirs).abs() < 1e-14 * theirs.abs().max(1.0),
                "{function:?}{row:?}"
            );
        }
    }
}

#[test]
fn text_is_read_as_the_nearest_float() {
    let mut dice = Dice::new(8);
    for ty in [Type::Real, Type::Double] {
        let texts = (0..1500).map(|_| {
            let number = dice.value(Type::Double).as_f64().unwrap_or(9_007_199_254_740_992.0);
            let text = format!("{number:.*e}", dice.below(28));
            let odd = [
                "9007199254740993",
                "16777217.0",
                "2.5e-324",
                "-.5",
                "1.",
                "1e",
                "e5",
                "+inf",
                "1 1",
                ".",
            ];
            vec![Text(if dice.below(8) == 0 { dice.pick(&odd).into() } else { text })]
        });
        check(Function::Cast(ty), &[Type::Varchar(40)], texts.collect(), |row| {
            row[0].cast(ty).ok()
        })
        .unwrap();
    }
    let powers = (-1074..1024).map(|twos| vec![Double(2_f64.powf(twos.into()))]);
    check(Function::Format, &[Type::Double], powers.collect(), |row| {
        Some(row[0].to_string().into())
    })
    .unwrap();
}

fn search(function: Search, row: &[Value]) -> Option<Value> {
    let (Some(text), false) = (row[0].as_str(), row.contains(&Null)) else { return Some(Null) };
    let (other, count) =
        (row[1].as_str().unwrap_or_default(), row[row.len() - 1].as_i64().unwrap_or(0));
    let length = text.chars().count() as i64;
    let kept = if count < 0 { (length + count).max(0) } else { count.min(length) };
    Some(match function {
        Search::Left => Text(text.chars().take(kept as usize).collect()),
        Search::Right => Text(text.chars().skip((length - kept) as usize).collect()),
        Search::Position => {
            Integer(text.find(other).map_or(0, |at| text[..at].chars().count() as i64 + 1))
        }
        Search::Replace if other.is_empty() => text.into(),
        Search::Replace => {
            Text(Some(text.replace(other, row[2].as_str()?)).filter(|it| it.len() <= 256 + 24)?)
        }
        Search::SplitPart => {
            let parts = if other.is_empty() { vec![text] } else { text.split(other).collect() };
            let at = if count < 0 {
                parts.len() as i64 + count
            } else {
                u32::try_from(count - 1).ok()?.into()
            };
            parts.get(at as usize).copied().unwrap_or_default().into()
        }
        Search::TrimStart => text.trim_start_matches(|it| other.contains(it)).into(),
        _ => text.trim_end_matches(|it| other.contains(it)).into(),
    })
}

#[test]
fn searches_agree_with_those_of_strings() {
    let (mut dice, [text, short, long]) = (Dice::new(9), [24, 3, 40].map(Type::Varchar));
    for (function, types) in [
        (Search::Left, &[text, Type::Int][..]),
        (Search::Right, &[text, Type::Int]),
        (Search::Position, &[text, short]),
        (Search::Position, &[short, text]),
        (Search::Replace, &[text, short, long]),
        (Search::SplitPart, &[text, short, Type::Int]),
        (Search::TrimStart, &[text, short]),
        (Search::TrimEnd, &[text, short]),
    ] {
        let mut value = |ty: &Type| match ty {
            Type::Int => dice.value(*ty),
            _ => Text(dice.text(ty.payload_width(), &['a', 'a', 'a', 'é', 'è', '€'])),
        };
        let rows = (0..800).map(|_| types.iter().map(&mut value).collect()).collect();
        check(Function::Search(function), types, rows, |row| search(function, row)).unwrap();
    }
}
