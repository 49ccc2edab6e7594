//! Functions of numbers, text and arrays.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use oubliette_protocol::{Failure, SqlState, simple_lower, simple_upper};
use oubliette_sql::quote_ident;
use regex_lite::RegexBuilder;

use super::{Call, EXPANDED, Function, function};
use crate::catalog::datum::{Datum, fit, not_in_catalog};
use crate::catalog::types::{
    ANY, ANY_ARRAY, BOOL, CHAR, ELEMENT, INT2, INT2VECTOR, INT4, INT8, JSON,
};
use crate::catalog::types::{NAME, RECORD, TEXT, TEXTS};
use crate::fault::{Fault, Result};

const MOST_ARGUMENTS: usize = 100;
const MOST_PATTERN_BYTES: usize = 256 << 10;
/// A match cannot be interrupted, and takes as long as its text times its pattern.
const MOST_TEXT_BYTES: usize = 32 << 10;
const CLASSES: [&str; 5] = [r"\w", r"\W", r"\s", r"\S", "[:"];

pub static FUNCTIONS: &[Function] = &[
    function("+", &[INT8, INT8], ANY, |it| arithmetic(it, i64::checked_add)),
    function("-", &[INT8, INT8], ANY, |it| arithmetic(it, i64::checked_sub)),
    function("*", &[INT8, INT8], ANY, |it| arithmetic(it, i64::checked_mul)),
    function("/", &[INT8, INT8], ANY, |it| division(it, i64::checked_div)),
    function("%", &[INT8, INT8], ANY, |it| division(it, i64::checked_rem)),
    function("&", &[INT8, INT8], ANY, |it| arithmetic(it, |a, b| Some(a & b))),
    function("|", &[INT8, INT8], ANY, |it| arithmetic(it, |a, b| Some(a | b))),
    function(">>", &[INT8, INT8], ANY, |it| arithmetic(it, |a, b| a.checked_shr(b as u32))),
    function("|| array_cat", &[ANY_ARRAY, ANY_ARRAY], ANY_ARRAY, |it| {
        let all = it.values.iter().flat_map(Datum::elements).cloned();
        Ok(it.values.iter().any(|it| !it.is_null()).then(|| Datum::array(all)).into())
    })
    .taking_nulls(),
    function("|| array_append", &[ANY_ARRAY, ELEMENT], ANY_ARRAY, |it| {
        Ok(Datum::array(it.values[0].elements().iter().chain(&it.values[1..]).cloned()))
    })
    .taking_nulls(),
    function("||", &[ANY, ANY], TEXT, |it| {
        let text =
            |at: usize| it.values[at].clone().cast(it.expr.arguments[at].ty, TEXT, it.runner.model);
        Ok([text(0)?.as_str(), text(1)?.as_str()].concat().into())
    }),
    function("concat", &[ANY], TEXT, |it| {
        Ok((0..it.values.len()).map(|at| it.printed(at)).collect::<String>().into())
    })
    .counting(1, MOST_ARGUMENTS)
    .taking_nulls(),
    function("format", &[TEXT, ANY], TEXT, format).counting(1, MOST_ARGUMENTS).taking_nulls(),
    function("~", &[TEXT, TEXT], BOOL, |it| matches(it, false, it.text(1))),
    function("~*", &[TEXT, TEXT], BOOL, |it| matches(it, true, it.text(1))),
    function("~~", &[TEXT], BOOL, |it| matches(it, false, &like(it)?)).counting(2, 3),
    function("~~*", &[TEXT], BOOL, |it| matches(it, true, &like(it)?)).counting(2, 3),
    function("lower", &[TEXT], TEXT, |it| Ok(mapped(it.text(0), simple_lower).into())),
    function("upper", &[TEXT], TEXT, |it| Ok(mapped(it.text(0), simple_upper).into())),
    function("length char_length", &[TEXT], INT4, |it| Ok(it.text(0).chars().count().into())),
    function("starts_with", &[TEXT, TEXT], BOOL, |it| {
        Ok(it.text(0).starts_with(it.text(1)).into())
    }),
    function("strpos", &[TEXT, TEXT], INT4, |it| {
        let before = it.text(0).split_once(it.text(1));
        Ok(before.map_or(0, |(before, _)| before.chars().count() + 1).into())
    }),
    function("substr substring", &[TEXT, INT4], TEXT, |it| {
        let start = it.integer(1);
        let end = it.values.get(2).map_or(i64::MAX, |_| start + it.integer(2));
        if end < start {
            return Err(Fault::new(SqlState::SUBSTRING_ERROR, "a length must not be negative"));
        }
        let kept = (1..).zip(it.text(0).chars()).filter(|(at, _)| (start..end).contains(at));
        Ok(kept.map(|(_, c)| c).collect::<String>().into())
    })
    .counting(2, 3),
    function("left", &[TEXT, INT4], TEXT, |it| {
        let (all, count) = (it.text(0).chars(), it.integer(1));
        let count = if count < 0 { all.clone().count() as i64 + count } else { count };
        Ok(all.take(count.max(0) as usize).collect::<String>().into())
    }),
    function("btrim", &[TEXT], TEXT, |it| Ok(it.text(0).trim_matches(trimmed(it)).into()))
        .counting(1, 2),
    function("ltrim", &[TEXT], TEXT, |it| Ok(it.text(0).trim_start_matches(trimmed(it)).into()))
        .counting(1, 2),
    function("rtrim", &[TEXT], TEXT, |it| Ok(it.text(0).trim_end_matches(trimmed(it)).into()))
        .counting(1, 2),
    function("replace", &[TEXT, TEXT, TEXT], TEXT, |it| {
        let (text, old, new) = (it.text(0), it.text(1), it.text(2));
        it.runner.budget.hold(text.matches(old).count() * new.len())?;
        Ok(if old.is_empty() { text.into() } else { text.replace(old, new).into() })
    }),
    function("quote_ident", &[TEXT], TEXT, |it| Ok(quote_ident(it.text(0)).into())),
    function("quote_literal", &[ANY], TEXT, |it| Ok(quote_literal(&it.printed(0)).into())),
    function("json_build_object", &[ANY], JSON, json_object)
        .counting(0, MOST_ARGUMENTS)
        .taking_nulls(),
    function("[]", &[ANY_ARRAY, INT4], ELEMENT, |it| {
        let at = usize::try_from(it.integer(1) - *bounds(&it.values[0]).start()).ok();
        Ok(at.and_then(|at| it.values[0].elements().get(at)).cloned().into())
    }),
    function("name[]", &[NAME, INT4], CHAR, |it| {
        Ok(it.text(0).chars().nth(it.integer(1) as usize).map(String::from).into())
    }),
    function("record[]", &[ANY, INT4], INT4, |it| {
        Ok(it.values[0].elements().get(it.integer(1) as usize).cloned().into())
    }),
    function("array_lower", &[ANY_ARRAY, INT4], INT4, |it| {
        Ok(dimension(it).map(|it| *it.start()).into())
    }),
    function("array_upper", &[ANY_ARRAY, INT4], INT4, |it| {
        Ok(dimension(it).map(|it| *it.end()).into())
    }),
    function("array_length", &[ANY_ARRAY, INT4], INT4, |it| {
        Ok(dimension(it).map(Iterator::count).into())
    }),
    function("cardinality", &[ANY_ARRAY], INT4, |it| Ok(it.values[0].elements().len().into())),
    function("array_position", &[ANY_ARRAY, ELEMENT], INT4, |it| {
        let mut all = bounds(&it.values[0]).zip(it.values[0].elements());
        Ok(all.find(|(_, element)| **element == it.values[1]).map(|(at, _)| at).into())
    })
    .taking_nulls(),
    function("array_remove", &[ANY_ARRAY, ELEMENT], ANY_ARRAY, |it| {
        let kept = it.values[0].elements().iter().filter(|element| **element != it.values[1]);
        Ok((!it.values[0].is_null()).then(|| Datum::array(kept.cloned())).into())
    })
    .taking_nulls(),
    function("array_to_string", &[ANY_ARRAY, TEXT], TEXT, |it| {
        let (ty, all) =
            (it.expr.arguments[0].ty.element().unwrap_or(TEXT), it.values[0].elements());
        it.runner.budget.hold(all.len() * it.text(1).len())?;
        let all = all.iter().filter(|it| !it.is_null()).map(|each| each.print(ty, it.runner.model));
        Ok(all.collect::<Vec<_>>().join(it.text(1)).into())
    }),
    function("string_to_array", &[TEXT, TEXT], TEXTS, |it| {
        Ok(match (it.text(0), it.text(1)) {
            ("", _) => Datum::array([""; 0]),
            (text, "") => Datum::array([text]),
            (text, mark) => Datum::array(text.split(mark)),
        })
    }),
    function("unnest", &[ANY_ARRAY], ELEMENT, |it| Ok(it.values[0].clone())).giving_set(&[]),
    function("generate_subscripts", &[ANY_ARRAY, INT4], INT4, |it| {
        Ok(Datum::array(dimension(it).into_iter().flatten()))
    })
    .giving_set(&[]),
    function("generate_series", &[INT8, INT8], ANY, |it| {
        let count = it.integer(1).saturating_sub(it.integer(0)).max(0) as usize;
        it.runner.budget.hold(count.saturating_mul(size_of::<Datum>()))?;
        Ok(Datum::array(it.integer(0)..=it.integer(1)))
    })
    .giving_set(&[]),
    function("_pg_expandarray", &[INT2VECTOR], RECORD, |it| {
        let all = it.values[0].elements().iter().zip(1_i64..);
        Ok(Datum::array(all.map(|(x, n)| Datum::array([x.clone(), n.into()]))))
    })
    .giving_set(EXPANDED),
];

fn arithmetic(call: &Call<'_, '_>, op: fn(i64, i64) -> Option<i64>) -> Result<Datum> {
    Ok(fit(op(call.integer(0), call.integer(1)), call.expr.ty)?.into())
}

fn division(call: &Call<'_, '_>, op: fn(i64, i64) -> Option<i64>) -> Result<Datum> {
    match call.integer(1) {
        0 => Err(Fault::new(SqlState::DIVISION_BY_ZERO, "division by zero")),
        _ => arithmetic(call, op),
    }
}

fn bounds(array: &Datum) -> RangeInclusive<i64> {
    let first = if let Datum::Array(first, _) = array { i64::from(*first) } else { 1 };
    first..=first + array.elements().len() as i64 - 1
}

/// The subscripts of the first argument, in the dimension that the second names.
fn dimension(call: &Call<'_, '_>) -> Option<RangeInclusive<i64>> {
    Some(bounds(&call.values[0])).filter(|it| !it.is_empty() && call.integer(1) == 1)
}

fn trimmed(call: &Call<'_, '_>) -> impl Fn(char) -> bool {
    let given: BTreeSet<_> = call.values.get(1).map_or(" ", Datum::as_str).chars().collect();
    move |c| given.contains(&c)
}

fn mapped(text: &str, each: impl Fn(char) -> char) -> String {
    text.chars().map(each).collect()
}

/// The matcher knows the cases and classes of ASCII alone.
fn matches(call: &mut Call<'_, '_>, ignores_case: bool, pattern: &str) -> Result<Datum> {
    if call.text(0).len() > MOST_TEXT_BYTES {
        return Err(not_in_catalog("matching so long a text").into());
    } else if !call.text(0).is_ascii() && CLASSES.iter().any(|class| pattern.contains(class)) {
        return Err(not_in_catalog("matching a class of characters beyond ASCII").into());
    }
    let fold = |c: char| if ignores_case && !c.is_ascii() { simple_lower(c) } else { c };
    let flags = if ignores_case { "(?si)" } else { "(?s)" };
    let pattern = format!("{flags}{}", mapped(pattern, fold));
    if !call.runner.patterns.contains_key(&pattern) {
        call.runner.budget.hold(MOST_PATTERN_BYTES)?;
        let built = RegexBuilder::new(&pattern).size_limit(MOST_PATTERN_BYTES).build();
        let built = built.map_err(|error| {
            Failure::new(SqlState::INVALID_REGEX, format!("invalid regular expression: {error}"))
        })?;
        call.runner.patterns.insert(pattern.clone(), built);
    }
    call.runner.budget.work(call.text(0).len())?;
    Ok(call.runner.patterns[&pattern].is_match(&mapped(call.text(0), fold)).into())
}

/// The pattern of `LIKE`, as a regular expression.
fn like(call: &Call<'_, '_>) -> Result<String> {
    let escape = call.values.get(2).map_or("\\", Datum::as_str).chars().next();
    let (mut rest, mut regex) = (call.text(1).chars(), String::from("^"));
    let unfinished = || Fault::new(SqlState::INVALID_ESCAPE, "a pattern ends with its escape");
    while let Some(c) = rest.next() {
        regex += &match c {
            _ if Some(c) == escape => {
                regex_lite::escape(&rest.next().ok_or_else(unfinished)?.to_string())
            }
            '%' => ".*".into(),
            '_' => ".".into(),
            _ => regex_lite::escape(&c.to_string()),
        };
    }
    Ok(regex + "$")
}

fn quote_literal(text: &str) -> String {
    let prefix = if text.contains('\\') { "E" } else { "" };
    format!("{prefix}'{}'", text.replace('\'', "''").replace('\\', "\\\\"))
}

fn format(call: &mut Call<'_, '_>) -> Result<Datum> {
    let (mut rest, mut text, mut at) = (call.text(0).chars(), String::new(), 0);
    while let Some(c) = rest.next() {
        let kind = if c == '%' { rest.next() } else { None };
        if c != '%' || kind == Some('%') {
            text.push(c);
            continue;
        }
        at += 1;
        text += &match (kind, call.values.get(at)) {
            (Some('s'), Some(_)) => call.printed(at),
            (Some('I'), Some(_)) => quote_ident(&call.printed(at)),
            (Some('L'), Some(Datum::Null)) => "NULL".into(),
            (Some('L'), Some(_)) => quote_literal(&call.printed(at)),
            _ => return Err(not_in_catalog("this format").into()),
        };
    }
    Ok((!call.values[0].is_null()).then_some(text).into())
}

fn json_object(call: &mut Call<'_, '_>) -> Result<Datum> {
    let string = |at: usize| serde_json::Value::from(call.printed(at)).to_string();
    let member = |at: usize| {
        let value = match (call.values.get(at + 1)?, call.expr.arguments[at + 1].ty) {
            (Datum::Null, _) => "null".into(),
            (Datum::Boolean(truth), _) => truth.to_string(),
            (Datum::Array(..), _) => return None,
            (_, INT2 | INT4 | INT8 | JSON) => call.printed(at + 1),
            _ => string(at + 1),
        };
        Some(format!("{} : {value}", string(at)))
    };
    let members: Option<Vec<_>> = (0..call.values.len()).step_by(2).map(member).collect();
    let members = members.ok_or_else(|| not_in_catalog("this member of an object"))?;
    Ok(format!("{{{}}}", members.join(", ")).into())
}
