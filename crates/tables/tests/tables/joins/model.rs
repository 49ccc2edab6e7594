//! Random tables, against nested loops.

use std::cmp::Reverse;

use oubliette_primitives::rand_core::Rng;
use oubliette_protocol::{Date, JoinMethod, SelectMethod, Settings, Timestamp};
use oubliette_testkit::random;

use crate::database::Database;

type Cell = Option<i64>;
/// A key `k` and a value `v`.
type Row = [Cell; 2];
type Test = fn(Row, Row) -> bool;

/// Tables `a` and `b`, in each kind of storage and under all kinds of settings. The last seeds give
/// tables that take many batches and outgrow the budget.
fn samples() -> impl Iterator<Item = (Database, [Vec<Row>; 2])> {
    (0..42).map(|seed| {
        let mut rng = random(seed);
        let mut below = |end: u64| rng.next_u64() % end;
        let mut with = || match below(if seed < 40 { 4 } else { 1 }) {
            1 => "WITH (storage = 'indexed')",
            2 if seed % 8 == 3 => "WITH (pad = 30)",
            _ => "",
        };
        let mut database = Database::new(&format!(
            "CREATE TABLE a (k INT, v BIGINT) {}; CREATE INDEX ON a (k);
            CREATE TABLE b (k BIGINT, v INT) {}; CREATE INDEX ON b (k)",
            with(),
            with()
        ));
        let keys = if seed < 40 { 1 + below(8) } else { 150 };
        let tables = [0, 1].map(|table| {
            let len = if seed < 40 {
                below(5) * below(8)
            } else {
                [6000, 100][(seed as usize + table) % 2]
            };
            let mut cell = |end| (below(8) > 0).then(|| below(end) as i64 - 1);
            let rows: Vec<Row> = (0..len).map(|_| [cell(keys), cell(9)]).collect();
            let schema = database.tables.schemas().remove(table);
            database.load(&schema, rows.iter().map(|row| text(row))).unwrap();
            rows
        });
        database.settings = settings(seed);
        (database, tables)
    })
}

fn settings(seed: u64) -> Settings {
    use SelectMethod::{Compaction, Hash, Large, Naive, Small};
    let selects = [None, Some(Naive), Some(Small), Some(Large), Some(Hash), Some(Compaction), None];
    Settings {
        select: selects[seed as usize % 7].filter(|_| seed < 40),
        join: [None, Some(JoinMethod::Merge), Some(JoinMethod::Flat), Some(JoinMethod::Index)]
            [(seed + seed / 4) as usize % 4],
        // No two small tables give more pairs than this.
        pad: (seed < 40 && seed % 4 == 3).then_some(28 * 28),
        exact_counts: seed % 5 < 2,
        ..Settings::default()
    }
}

fn text(row: &[Cell]) -> String {
    let cells = row.iter().map(|cell| cell.map(|value| value.to_string()).unwrap_or_default());
    Vec::from_iter(cells).join(",")
}

fn agrees(database: &mut Database, sql: &str, rows: impl IntoIterator<Item = Vec<Cell>>) -> bool {
    let (mut given, mut expected) =
        (database.rows(sql), Vec::from_iter(rows.into_iter().map(|row| text(&row))));
    database.space.take();
    given.sort();
    expected.sort();
    given == expected
}

fn equal(a: Cell, b: Cell) -> bool {
    a.is_some() && a == b
}

fn less(a: Cell, b: Cell) -> bool {
    a.is_some() && a < b
}

fn nested_loops([a, b]: &[Vec<Row>; 2], test: Test, outer: bool) -> Vec<Vec<Cell>> {
    let pairs = a.iter().flat_map(|&left| {
        let mut partners: Vec<_> = b.iter().copied().filter(|&right| test(left, right)).collect();
        if outer && partners.is_empty() {
            partners.push([None; 2]);
        }
        partners.into_iter().map(move |right| [left, right].concat())
    });
    pairs.collect()
}

#[test]
fn joins_give_the_rows_of_nested_loops() {
    let conditions: [(&str, Test); 6] = [
        ("a.k = b.k", |a, b| equal(a[0], b[0])),
        ("a.k = b.k AND b.v = a.v", |a, b| equal(a[0], b[0]) && equal(a[1], b[1])),
        ("a.k = b.k AND a.v < b.v", |a, b| equal(a[0], b[0]) && less(a[1], b[1])),
        ("a.k = b.k AND a.v < 3 AND 2 < b.v", |a, b| {
            equal(a[0], b[0]) && less(a[1], Some(3)) && less(Some(2), b[1])
        }),
        ("a.k < b.v AND b.k < 2", |a, b| less(a[0], b[1]) && less(b[0], Some(2))),
        ("b.k = 0", |_, b| b[0] == Some(0)),
    ];
    for (seed, (mut database, tables)) in samples().enumerate() {
        for (on, test) in conditions {
            for (join, outer) in [("JOIN", false), ("LEFT JOIN", true)] {
                let sql = format!("SELECT * FROM a {join} b ON {on}");
                let expected = nested_loops(&tables, test, outer);
                assert!(agrees(&mut database, &sql, expected), "seed {seed}: {sql}");
            }
        }
    }
}

#[test]
fn joins_with_a_unique_side_give_the_rows_of_nested_loops() {
    let conditions: [(&str, Test); 2] = [
        ("a.k = b.k", |a, b| equal(a[0], b[0])),
        ("a.k = b.k AND a.v < b.v", |a, b| equal(a[0], b[0]) && less(a[1], b[1])),
    ];
    for (seed, (mut database, tables)) in samples().enumerate() {
        for (unique, name) in ["a", "b"].into_iter().enumerate() {
            let (mut tables, mut sides) = (tables.clone(), ["a".to_owned(), "b".to_owned()]);
            tables[unique].sort_by_key(|row| (row[0], Reverse(row[1])));
            tables[unique].dedup_by_key(|row| row[0]);
            sides[unique] = format!("(SELECT k, MAX(v) AS v FROM {name} GROUP BY k) {name}");
            for (on, test) in conditions {
                for (join, outer) in [("JOIN", false), ("LEFT JOIN", true)] {
                    let sql = format!("SELECT * FROM {} {join} {} ON {on}", sides[0], sides[1]);
                    let expected = nested_loops(&tables, test, outer);
                    assert!(agrees(&mut database, &sql, expected), "seed {seed}: {sql}");
                }
            }
        }
    }
}

#[test]
fn control_a_model_in_which_null_joins_null_is_caught() {
    assert!(!samples().all(|(mut database, tables)| {
        let expected = nested_loops(&tables, |a, b| a[0] == b[0], false);
        agrees(&mut database, "SELECT * FROM a JOIN b ON a.k = b.k", expected)
    }));
}

#[test]
fn unions_give_the_rows_of_both_sides() {
    for (seed, (mut database, [a, b])) in samples().enumerate() {
        let small = a.into_iter().filter(|row| less(row[1], Some(4)));
        let mut rows: Vec<_> = small.chain(b).map(Vec::from).collect();
        let sql =
            "WITH c AS (SELECT * FROM a WHERE v < 4) SELECT * FROM c UNION ALL SELECT * FROM b";
        assert!(agrees(&mut database, sql, rows.clone()), "seed {seed}");
        rows.sort();
        rows.dedup();
        assert!(agrees(&mut database, &sql.replace("ALL", ""), rows), "seed {seed}");
    }
}

#[test]
fn subqueries_follow_the_rules_of_null() {
    for (seed, (mut database, [a, b])) in samples().enumerate() {
        let set: Vec<_> = b.iter().filter(|row| row[1] == Some(2)).map(|row| row[0]).collect();
        let is_in = |value: Cell| match set.iter().any(|&member| equal(member, value)) {
            false if !set.is_empty() && (value.is_none() || set.contains(&None)) => None,
            found => Some(found.into()),
        };
        let (greatest, exists) =
            (set.iter().copied().max().flatten(), Some((!set.is_empty()).into()));
        let sql = "WITH s AS (SELECT k FROM b WHERE v = 2) SELECT *, (k IN (SELECT k FROM s))::int,
            (SELECT MAX(k) FROM s), (EXISTS (SELECT 1 FROM s))::int FROM a";
        let rows = a.iter().map(|&[k, v]| vec![k, v, is_in(k), greatest, exists]);
        assert!(agrees(&mut database, sql, rows), "seed {seed}");

        let only = database.try_rows("SELECT (SELECT k FROM b WHERE v = 2)");
        let expected = (set.len() < 2).then(|| vec![text(&[greatest])]);
        assert_eq!(only.ok(), expected, "seed {seed}");
    }
}

/// The engine counts days by arithmetic, and the planner, for a literal, by the calendar.
#[test]
fn an_interval_moves_a_column_as_it_moves_a_literal() {
    let mut rng = random(1);
    let mut below = |end: u64| (rng.next_u64() % end) as i64;
    let mut database = Database::new("CREATE TABLE one (x INT)");
    for _ in 0..1000 {
        let year = [1, 1899, 1969, 1999, 9996][below(5) as usize] + below(4) as u32;
        let first = Date::new(year, 1 + below(12) as u32, 1).unwrap();
        let micros =
            Timestamp::from(first).micros() + below(6 * 86_400_000_000) - 4 * 86_400_000_000;
        let Some(time) = Timestamp::from_micros(micros) else { continue };
        let reach = [30, 3000, 300_000][below(3) as usize];
        let (months, hours) = (below(2 * reach) - reach as i64, below(2000) - 1000);
        let interval = format!("INTERVAL '{months} months {hours} hours'");
        let [literal, column] = [
            format!("SELECT TIMESTAMP '{time}' - {interval}"),
            format!("SELECT t - {interval} FROM (SELECT TIMESTAMP '{time}' AS t) x"),
        ]
        .map(|sql| database.try_rows(&sql).map_err(|failure| failure.state));
        assert_eq!(literal, column, "{time} - {interval}");
    }
}
