//! What the writer writes is read back as it was, into the same table or a new one.

use oubliette_import::{Format, Writer};
use oubliette_protocol::{Column, Date, Decimal, Timestamp, Type, Value, ValueExt};
use oubliette_testkit::seeded;
use proptest::prelude::*;
use proptest::sample::select;

use crate::{Table, import, read};

const AWKWARD: &[&str] = &[
    "",
    " ",
    "12",
    "-0",
    "007",
    "+1",
    "1.50",
    "1,5",
    "1,234",
    "1.234",
    "1 234",
    "1e5",
    " 12 ",
    "NaN",
    "inf",
    "NA",
    "n/a",
    "NULL",
    "\\N",
    "#N/A",
    "-",
    "t",
    "f",
    "TRUE",
    "2020-03-04",
    "03/04/2020",
    "March 4, 2020",
    "2020-03-04 10:00",
    "a,b",
    "a;b",
    "a\tb",
    "a|b",
    "\"",
    "\r",
    "\n",
    "\r\n",
    "a;b\nc;d",
    "{\"a\":1}",
    "# a",
    "sep=;",
    "Total",
    "\u{FEFF}",
    "=1+1",
    "'=1",
    "'a",
    "é",
    "plain",
    "01,5",
];

fn column(rows: usize) -> impl Strategy<Value = (Type, Vec<Value>)> {
    fn of<T: Into<Value> + std::fmt::Debug + 'static>(
        ty: Type,
        values: impl Strategy<Value = T> + 'static,
    ) -> (Type, BoxedStrategy<Value>) {
        (ty, prop::option::weighted(0.7, values).prop_map(Into::<Value>::into).boxed())
    }
    let odd = select(&[f64::NAN, f64::INFINITY, f64::NEG_INFINITY, -0.0, 1.234, 1e15, 12.0][..]);
    let decimals = |units: BoxedStrategy<i128>, scale| {
        of(Type::numeric(38, scale), units.prop_map(move |it| Decimal::new(it, scale).unwrap()))
    };
    let most = 10_i128.pow(38);
    let times =
        (Timestamp::MIN.micros()..=Timestamp::MAX.micros()).prop_map(Timestamp::from_micros);
    let text = of(Type::Varchar(16), select(AWKWARD));
    let kinds = vec![
        of(Type::Boolean, any::<bool>()),
        of(Type::SmallInt, any::<i16>()),
        of(Type::BigInt, any::<i64>()),
        decimals((-9999..9999_i128).boxed(), 2),
        decimals((-9999..9999_i128).boxed(), 3),
        decimals((1 - most..most).boxed(), 10),
        of(Type::Real, select(&[0.1_f32, -1.5e-9, f32::NAN, f32::MAX][..])),
        of(Type::Double, prop_oneof![odd, any::<u64>().prop_map(f64::from_bits)]),
        of(Type::Date, (Date::MIN.days()..=Date::MAX.days()).prop_map(Date::from_days)),
        of(Type::Timestamp, times),
    ];
    prop_oneof![select(kinds), Just(text)]
        .prop_flat_map(move |(ty, values)| (Just(ty), prop::collection::vec(values, rows)))
}

fn tables() -> impl Strategy<Value = Table> {
    let names =
        prop::sample::subsequence(&["#", "[{", "a", "b c", "d;e", "12", "sep=x", "f,\""][..], 3);
    let columns = (0..5_usize).prop_flat_map(|rows| prop::collection::vec(column(rows), 1..=3));
    (names, columns).prop_map(|(names, columns)| Table {
        rows: (0..columns[0].1.len())
            .map(|at| columns.iter().map(|it| it.1[at].clone()).collect())
            .collect(),
        columns: names
            .iter()
            .zip(&columns)
            .map(|(name, (ty, _))| Column::new(*name, *ty))
            .collect(),
        notes: Vec::new(),
    })
}

fn export(table: &Table, guards_formulas: bool) -> String {
    let mut out = Vec::new();
    let mut writer = Writer::new(&mut out, &table.columns, guards_formulas);
    table.rows.iter().for_each(|row| writer.row(row).unwrap());
    writer.finish().unwrap();
    String::from_utf8(out).unwrap()
}

fn texts(rows: impl IntoIterator<Item = Option<&'static str>>) -> Table {
    let columns = vec![Column::new("id", Type::BigInt), Column::new("a", Type::Varchar(16))];
    let rows = rows.into_iter().map(|text| vec![(-1).into(), text.into()]).collect();
    Table { columns, rows, notes: Vec::new() }
}

proptest! {
    #![proptest_config(seeded(3000))]

    #[test]
    fn an_export_imports_as_the_same_table(table in tables(), escapes: bool) {
        let (text, mut format) = (export(&table, escapes), Format::default());
        // In a file of one column, the lines of a value could be rows.
        format.quotes = (table.columns.len() == 1 && text.contains("b\nc")).then_some(true);
        format.drop_apostrophes = escapes.then_some(true);
        let same = read(&text, &format, Some(&table.columns)).unwrap_or_else(|it| panic!("{it}\n{text}"));
        prop_assert_eq!(same.shown(), table.shown(), "{}", text);

        // Such names could be values.
        format.header_rows = Some(1);
        let mut new = read(&text, &format, None).unwrap_or_else(|it| panic!("{it}\n{text}"));
        // A new table may have a wider type, in which the same number is printed otherwise.
        for (new, old) in new.rows.iter_mut().flatten().zip(table.rows.iter().flatten()) {
            if let (Value::Real(_), Value::Double(_)) = (old, &*new) {
                *new = new.cast(Type::Real).unwrap();
            } else if (old, new.as_str()) == (&Value::from(false), Some("f")) {
                *new = old.clone();
            }
        }
        prop_assert_eq!((new.names(), new.shown()), (table.names(), table.shown()), "{}", text);
    }
}

#[test]
fn text_below_many_nulls_stays_text() {
    for text in ["1,234", "12"] {
        let table = texts(std::iter::repeat_n(None, 100_000).chain([Some(text)]));
        assert!(import(export(&table, false)).unwrap().rows == table.rows, "{text}");
    }
}

#[test]
fn an_export_of_the_types_that_are_never_inferred_imports_into_its_table() {
    let values = [
        (Type::Timestamptz, "2020-03-04 05:06:07.5+00"),
        (Type::Time, "24:00:00"),
        (Type::Interval, "-1 days +02:00:00"),
        (Type::Uuid, "00112233-4455-6677-8899-aabbccddeeff"),
        (Type::Bytea(16), "\\x"),
        (Type::AnyNumeric, "-1.500"),
        (Type::Json(16), "-1"),
        (Type::Json(16), "null"),
        (Type::Json(16), "\"=1, 2\""),
        (Type::Jsonb(64), "{\"a\": [1, \"b\"]}"),
    ];
    let column = |(at, (ty, _)): (usize, &(Type, &str))| Column::new(format!("c{at}"), *ty);
    let row = values.map(|(ty, text)| Value::parse(text, ty).unwrap()).to_vec();
    let table = Table {
        columns: values.iter().enumerate().map(column).collect(),
        rows: vec![row, vec![Value::Null; values.len()]],
        notes: Vec::new(),
    };
    assert_eq!(crate::append(export(&table, true), &table.columns).unwrap().rows, table.rows);
}

#[test]
fn no_guarded_text_starts_a_formula_and_numbers_are_left_alone() {
    let mut table = texts(["=A1", "+x", "-x", "@x", " =x", "\t=x", "a;=x", "a=b"].map(Some));
    table.columns[1].name = "=a".into();
    let lines = ["'=A1", "'+x", "'-x", "'@x", "' =x", "\"'\t=x\"", "\"a;=x\"", "a=b"];
    assert_eq!(export(&table, true), format!("id,'=a\n-1,{}\n", lines.join("\n-1,")));
}
