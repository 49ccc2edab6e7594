use std::cmp::Ordering;

use oubliette_protocol::{Action, Column, Decimal, Expr, Plan, TableSchema, Type, Value, ValueExt};
use oubliette_sql::{Session, Text, Zone};
use oubliette_testkit::seeded;
use proptest::prelude::*;

use crate::{plan, plan_with};

const INTEGERS: &[&str] = &["0", "1", "5", "-7", "2147483647", "-2147483648"];
const DECIMALS: &[&str] = &["1.5", "123.456", "-0.000000001", "1e9", "2.0", "0.0"];
const NUMBERS: &[&str] = &["5", "-5000000000", "1.5", "123.456", "1e300", "1e-300", "NULL", "'7'"];
const STRINGS: &[&str] = &["''", "'a'", "'%_é'", "'a very long one, longer than the column'"];

/// Whether the host sees the same for every choice of `literals` in the two holes, `?` and `#`.
fn looks_alike(template: &str, literals: &[&str]) -> bool {
    let seen = |a: &str, b: &str| {
        let planned = plan(&template.replace('?', a).replace('#', b));
        (planned.statement, planned.parameters.len())
    };
    let first = seen(literals[0], literals[0]);
    literals.iter().all(|a| literals.iter().all(|b| seen(a, b) == first))
}

#[test]
fn a_time_in_a_computed_default_keeps_the_zone_of_its_definition() {
    let session = Session { zone: Zone::named("Europe/Berlin").unwrap(), ..Session::default() };
    let sql =
        "CREATE TABLE u (a TIMESTAMPTZ DEFAULT '2020-01-01'::timestamptz + INTERVAL '1 hour')";
    let planned = oubliette_sql::plan(Text::from(sql).in_session(&session), &[], &[]).unwrap();
    assert!(String::from_utf8_lossy(&planned.parameters).contains("'2020-01-01 00:00:00+01'"));
}

#[test]
fn only_the_strings_of_a_definition_that_are_times_gain_its_zone() {
    let session = Session { zone: Zone::named("Europe/Berlin").unwrap(), ..Session::default() };
    let columns = [("ts", Type::Timestamptz), ("note", Type::Varchar(16))];
    let tables = [TableSchema::new("t", columns.map(|(name, ty)| Column::new(name, ty)).into())];
    let (day, pinned) = ("'2020-01-01'", "'2020-01-01 00:00:00+01'");
    for (written, kept) in [
        (format!("note = {day} AND ts > {day}"), format!("note = {day} AND ts > {pinned}")),
        ("ts > $$2020-01-01$$ AND true".into(), format!("ts > {pinned} AND true")),
        ("ts = ANY('{2020-01-01}')".into(), r#"ts = ANY('{"2020-01-01 00:00:00+01"}')"#.into()),
    ] {
        for sql in [
            format!("CREATE VIEW v AS SELECT  ts\n FROM t WHERE {written}"),
            format!("ALTER TABLE t ADD CHECK ({written})"),
        ] {
            let text = Text::from(&*sql).in_session(&session);
            let planned = oubliette_sql::plan(text, &tables, &[]).unwrap();
            assert!(String::from_utf8_lossy(&planned.parameters).contains(&kept), "{sql}");
        }
    }
}

#[test]
fn statements_that_differ_only_in_literals_have_one_plan() {
    for column in ["small", "x", "big", "price", "v", "x + 1"] {
        for test in ["= ?", "<> ?", "< ? OR x >= #", "BETWEEN ? AND #", "NOT IN (?, #)"] {
            let template = format!("SELECT s FROM t WHERE {column} {test}");
            assert!(looks_alike(&template, NUMBERS), "{template}");
        }
    }
    for (template, literals) in [
        ("SELECT x FROM t WHERE s = ? OR # < s OR s IN (?, #)", STRINGS),
        ("SELECT x FROM t WHERE s > ? AND x = 1 AND s <= #", STRINGS),
        ("SELECT x FROM t WHERE s LIKE ? OR \"Ward\" ILIKE #", STRINGS),
        ("SELECT ?, COALESCE(s, #), CASE WHEN flag THEN ? ELSE # END FROM t", STRINGS),
        ("SELECT x FROM t WHERE day >= ? AND moment < #", &["'0001-01-01'", "DATE '9999-12-31'"]),
        ("SELECT x + ?, x + #, price * ?, v / #, day - ?, SUBSTR(s, ?, #) FROM t", INTEGERS),
        ("SELECT ?, price * ? * #, x + # FROM t ORDER BY x + ?", DECIMALS),
        ("SELECT SUM(x * ?), SUM(x * #) FROM t GROUP BY s HAVING AVG(v) > ?", DECIMALS),
        ("SELECT ? AS k, #, COUNT(*) FROM t GROUP BY k", INTEGERS),
        ("SELECT s || ?, CONCAT(x, #) FROM t WHERE s LIKE '%' || LOWER(?) || #", &STRINGS[..3]),
        ("SELECT (price * ?)::text, (x + #)::text FROM t", DECIMALS),
        ("SELECT ROUND(price, ?), ROUND(v, #) FROM t", &["0", "1", "7", "-2"]),
        ("SELECT x AS ?, s AS # FROM t", &["a", "a_name_that_says_what_is_sought"]),
        ("SELECT flag IS ? FROM t WHERE x > 1 IS #", &["TRUE", "FALSE", "NOT TRUE", "NOT FALSE"]),
        (
            "SELECT x FROM t WHERE x = ? AND EXISTS (SELECT * FROM t u WHERE u.x = t.x AND v > #)",
            NUMBERS,
        ),
        ("SELECT s FROM t WHERE x = ANY(?) OR big <> ALL(#)", &["'{1,2,3}'", "'{4,NULL,4,5}'"]),
        ("SELECT s FROM t WHERE x = ANY(?)", &["'{}'", "'{1}'", "NULL"]),
        ("SELECT * FROM UNNEST(?::text[], #::text[])", &["'{a,b,c}'", "'{long,NULL,b,c}'"]),
        ("SELECT moment AT TIME ZONE ? FROM t", &["'Europe/London'", "'Asia/Tokyo'"]),
        ("SELECT ?::bytea, #::jsonb FROM t WHERE moment < now()", &["'1'", "'[1.0, 2]'"]),
        (
            "SELECT REPLACE(s, ?, #), LPAD(s, 9, ?) FROM t WHERE s ~ ? OR s SIMILAR TO #",
            &STRINGS[..3],
        ),
        ("SELECT TO_CHAR(moment, ?), TO_DATE(s, #) FROM t", &["'YYYY'", "'DD Mon YY, HH24:MI'"]),
        ("SELECT TO_CHAR(price, ?) FROM t", &["'0'", "'FM999,990.99'"]),
        ("INSERT INTO t (v, s) VALUES (?, 'a'), (#, NULL)", NUMBERS),
    ] {
        assert!(looks_alike(template, literals), "{template}");
    }
}

#[test]
fn a_pattern_shows_no_more_of_its_length_than_any_string() {
    let [short, long, longer] = [1, 256, 257].map(|length| format!("'{}'", "a".repeat(length)));
    let template = "SELECT x FROM t WHERE s || '' LIKE ?";
    assert!(looks_alike(template, &[&short, &long, "NULL"]));
    assert!(!looks_alike(template, &[&long, &longer]), "the control: the next class shows");
}

#[test]
fn between_asymmetric_is_plain_between() {
    assert!(looks_alike("SELECT x FROM t WHERE x BETWEEN ? -1 AND 2", &["", "ASYMMETRIC"]));
}

#[test]
fn the_comparison_of_plans_sees_what_is_public() {
    assert!(!looks_alike("SELECT x FROM t LIMIT ?", &["1", "2"]));
    assert!(!looks_alike("SELECT x + ? FROM t", &["1", "1.5"]));
    assert!(!looks_alike("SELECT x + ? FROM t", &["1", "5000000000"]));
    assert!(!looks_alike("SELECT ?", &["''", &format!("'{}'", "a".repeat(257))]));
}

#[test]
fn an_argument_plans_like_a_literal() {
    let written = plan("SELECT big + 2 FROM t WHERE s = 'it''s' AND price < 1.5 AND v = NULL");
    let arguments = ["it's".into(), 2.into(), Decimal::new(15, 1).into(), Value::Null];
    let given =
        plan_with("SELECT big + $2 FROM t WHERE s = $1 AND price < $3 AND v = $4", &arguments)
            .unwrap();
    assert_eq!((written.statement, written.parameters), (given.statement, given.parameters));
}

#[test]
fn a_scan_reads_only_the_columns_that_are_used() {
    let Action::Query { plan } =
        plan("SELECT a FROM (SELECT *, x + 1 AS b, v AS a FROM t) u").statement.action
    else {
        panic!()
    };
    assert_eq!(plan, Plan::Scan { table: "t".into(), columns: vec![6] });
}

/// The payloads that bound the one range to which `condition` comes down.
fn bounds(condition: &str, arguments: &[Value]) -> (Vec<u8>, Vec<u8>) {
    let planned =
        plan_with(&format!("SELECT COUNT(*) FROM t WHERE {condition}"), arguments).unwrap();
    let Action::Query { plan } = &planned.statement.action else { panic!() };
    let Some(Plan::Filter { condition: Expr::Within { value, ranges }, .. }) = plan.input() else {
        panic!("{plan:?}")
    };
    assert_eq!((&**value, ranges.len()), (&Expr::Column(0), 1));
    let cells: Vec<_> =
        planned.parameters.chunks(planned.statement.parameters[0].cell_width()).collect();
    (cells[ranges[0].low][1..].to_vec(), cells[ranges[0].high][1..].to_vec())
}

fn operator() -> impl Strategy<Value = &'static str> {
    prop::sample::select(&["=", "<", "<=", ">", ">="][..])
}

fn holds(operator: &str, order: Ordering) -> bool {
    operator.contains(match order {
        Ordering::Less => '<',
        Ordering::Equal => '=',
        Ordering::Greater => '>',
    })
}

fn float() -> impl Strategy<Value = f64> {
    let edges = [0.0, 0.1, 0.5, 1e-320, 1e-45, 1e300, f32::MAX.into(), f64::INFINITY, f64::NAN];
    (prop::sample::select(edges.to_vec()), any::<bool>())
        .prop_map(|(x, minus)| if minus { -x } else { x })
}

fn float_order(a: f64, b: f64) -> Ordering {
    a.partial_cmp(&b).unwrap_or(a.is_nan().cmp(&b.is_nan()))
}

proptest! {
    #![proptest_config(seeded(1000))]

    #[test]
    fn a_range_holds_just_the_integers_that_match(
        tests in [(operator(), -4..=4_i128), (operator(), -4..=4_i128)],
        centre in prop::sample::select(&[-32768, 0, 32767, 1 << 70][..]),
    ) {
        let tests = tests.map(|(operator, halves)| (operator, centre * 10 + halves * 5));
        let written = tests.map(|(operator, tenths)| format!("small {operator} {}", Decimal::new(tenths, 1).unwrap()));
        let (low, high) = bounds(&written.join(" AND "), &[]);
        let range = i16::from_le_bytes(low.try_into().unwrap())..=i16::from_le_bytes(high.try_into().unwrap());
        for value in [-32768, -32767, -32766, -3, -2, -1, 0, 1, 2, 3, 32765, 32766, 32767] {
            let expected = tests.iter().all(|(operator, tenths)| holds(operator, (i128::from(value) * 10).cmp(tenths)));
            prop_assert_eq!(range.contains(&value), expected);
        }
    }

    #[test]
    fn a_range_holds_just_the_strings_that_match(
        tests in [(operator(), "[\x01aé]{0,4}"), (operator(), "[\x01aé]{0,4}")],
        values in prop::collection::vec("[\x01a]{0,3}|é[\x01a]?|aé", 30),
    ) {
        let condition = format!("s {} $1 AND s {} $2", tests[0].0, tests[1].0);
        let (low, high) = bounds(&condition, &tests.clone().map(|(_, text)| text.into()));
        for value in values {
            let mut cell = Vec::new();
            Value::from(&*value).encode(Type::Varchar(3), &mut cell).unwrap();
            let expected = tests.iter().all(|(operator, text)| holds(operator, value.cmp(text)));
            prop_assert_eq!(low[..] <= cell[1..] && cell[1..] <= high[..], expected);
        }
    }

    #[test]
    fn a_range_holds_just_the_floats_that_match(operator in operator(), literal in float(), other in float()) {
        for (column, narrow) in [("v", false), ("r", true)] {
            let read = |bytes: Vec<u8>| match narrow {
                true => f32::from_le_bytes(bytes.try_into().unwrap()).into(),
                false => f64::from_le_bytes(bytes.try_into().unwrap()),
            };
            let (low, high) = bounds(&format!("{column} {operator} $1"), &[literal.into()]);
            let (low, high) = (read(low), read(high));
            let real = literal as f32;
            let values = match narrow {
                true => [real.next_down(), real, real.next_up(), other as f32].map(f64::from),
                false => [literal.next_down(), literal, literal.next_up(), other],
            };
            for value in values {
                let inside = float_order(low, value).is_le() && float_order(value, high).is_le();
                prop_assert_eq!(inside, holds(operator, float_order(value, literal)));
            }
        }
    }
}
