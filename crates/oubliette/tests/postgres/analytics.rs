//! Windows, statistics and the forms of queries that analysts write agree with PostgreSQL.

use std::fmt::Write;

use oubliette_testkit::postgres::Postgres;

use crate::compare::{Answer, Step, Tally, answers};
use crate::new_store;

/// Runs `setup` and then each query on both sides, in each mode. All must have rows, and agree.
fn assert_agree(setup: &str, queries: &[String], modes: &[&str]) {
    let (server, (_folder, mut store)) = (Postgres::start(), new_store());
    let mut steps = Vec::from_iter(oubliette::statements(setup).map(|it| Step::both(it.as_str())));
    for mode in modes {
        steps.push(Step::ours(*mode));
        steps.extend(queries.iter().map(|sql| match sql.trim_end().ends_with("/* ordered */") {
            true => Step::ordered(sql),
            false => Step::both(sql),
        }));
    }
    let mut tally = Tally::default();
    tally.compare(&mut store, &server, &steps, "analytics");
    tally.assert_all_agree(modes.len() * queries.len());
}

/// The setup and the queries of `analytics.sql`, and those that must fail.
fn cases() -> (&'static str, [Vec<String>; 2]) {
    let (setup, rest) = include_str!("analytics.sql").split_once("-- Queries\n").unwrap();
    let lists: [&str; 2] = rest.split_once("-- Errors\n").unwrap().into();
    (setup, lists.map(|list| list.trim().split_terminator(';').map(str::to_owned).collect()))
}

#[test]
#[ignore = "needs PostgreSQL"]
fn analytic_queries_agree_on_edge_values() {
    let (setup, [queries, _]) = cases();
    assert_agree(setup, &queries, &["RESET counts", "SET counts = exact", "SET pad = 300"]);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn analytic_mistakes_fail_as_they_do_in_postgresql() {
    let (server, (_folder, mut store)) = (Postgres::start(), new_store());
    let (setup, [_, errors]) = cases();
    let setup = Vec::from_iter(oubliette::statements(setup).map(|it| Step::both(it.as_str())));
    answers(&mut store, &server, &setup);
    let steps = Vec::from_iter(errors.iter().map(Step::both));
    let mut outcomes = Vec::from_iter(errors.iter().zip(answers(&mut store, &server, &steps)));
    outcomes.retain(|(_, both)| {
        !matches!(both, (Answer::Failed(a, _), Answer::Failed(b, _)) if a[..2] == b[..2])
    });
    assert!(outcomes.is_empty(), "{outcomes:#?}");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn joins_that_are_fused_with_their_aggregates_agree() {
    let table = |name: &str, rows: u32, keys: u32| {
        format!(
            "CREATE TABLE {name} (k INT, g SMALLINT, n BIGINT, c NUMERIC(9,2), f FLOAT8, s TEXT, e NUMERIC);
             INSERT INTO {name} SELECT NULLIF(i % {keys}, 3), NULLIF(i % 5, 4), NULLIF(i % 7 - 3, 0) * i,
                NULLIF(i % 11, 2) * 1.25, i % 4, 'n' || NULLIF(i % 13, 1),
                CASE WHEN i % 2 = 0 THEN (i % {keys})::numeric ELSE ROUND((i % {keys})::numeric, 1) END
             FROM generate_series(1, {rows}) i;"
        )
    };
    let lists = [
        "COUNT(*), COUNT(a.n), COUNT(b.n), COUNT(b.k), COUNT(1), SUM(2)",
        "SUM(a.g), SUM(b.g), SUM(a.n), SUM(b.n), SUM(a.c), SUM(b.c), AVG(a.c), AVG(b.g)",
        "MIN(a.s), MAX(b.s), MAX(a.f), MIN(b.c), COUNT(DISTINCT a.g), SUM(DISTINCT b.k)",
        "SUM(a.g * 2), COUNT(*) FILTER (WHERE a.n > 0), SUM(b.k + 1), SUM(b.g)",
        "SUM(a.f), SUM(COALESCE(b.g, 9)), COUNT(DISTINCT b.s), SUM(a.g * b.g)",
    ];
    let rests = [
        "a JOIN b USING (k)",
        "a JOIN b USING (k) GROUP BY k",
        "a JOIN b USING (k, s) GROUP BY b.g",
        "b JOIN a ON a.k + 1 = b.k GROUP BY a.g, b.k % 2",
        "a LEFT JOIN b USING (k) GROUP BY a.g",
        "a LEFT JOIN b ON a.k = b.k AND a.g > 1 GROUP BY b.k",
        "a JOIN b ON a.k = b.k + 9000",
        "a JOIN b USING (e) GROUP BY b.e::text",
        "a JOIN b USING (k) JOIN b z USING (k) GROUP BY z.g",
    ];
    let queries =
        lists.iter().flat_map(|list| rests.map(|rest| format!("SELECT {list} FROM {rest}")));
    let mut queries = Vec::from_iter(queries);
    // Only rows that have no partner would divide by zero.
    queries.push("SELECT SUM(1000 / (a.k - 2000)), SUM(b.g) FROM a JOIN b USING (k)".to_owned());
    queries.push("SELECT DISTINCT a.s FROM a JOIN b USING (k)".to_owned());
    let setup = table("a", 9000, 2500) + &table("b", 5000, 1500);
    assert_agree(&setup, &queries, &["RESET counts", "SET counts = exact"]);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn long_generated_queries_agree() {
    let chain = |steps: usize, step: &str| {
        let mut sql = "WITH w0 AS (SELECT id, k, n::bigint FROM e)".to_owned();
        for at in 0..steps {
            write!(sql, ", w{} AS ({})", at + 1, step.replace('@', &format!("w{at}"))).unwrap();
        }
        format!("{sql} SELECT * FROM w{steps}")
    };
    let list = |count: usize, item: &str, between: &str| {
        Vec::from_iter((0..count).map(|at| item.replace('@', &at.to_string()))).join(between)
    };
    let queries = [
        chain(60, "SELECT a.id, a.k, (a.n + b.n) % 97 AS n FROM @ a JOIN @ b USING (id)"),
        chain(
            150,
            "SELECT id, k, SUM(n) OVER (PARTITION BY k ORDER BY id)::bigint % 97 AS n FROM @",
        ),
        chain(
            120,
            "SELECT a.id, a.k, COALESCE(a.n, 0) + e.id AS n FROM @ a LEFT JOIN e USING (id)",
        ),
        chain(200, "SELECT id, k, n + 1 AS n FROM @ WHERE id > 0"),
        chain(40, "SELECT id, k, n - (SELECT MIN(n) FROM @) + 1 AS n FROM @"),
        list(
            120,
            "SELECT @ AS analysis, a.k, COUNT(*) FROM e a JOIN e b USING (id) WHERE b.n < @ GROUP BY a.k",
            " UNION ALL ",
        ),
        format!("SELECT {}", list(150, "(SELECT COUNT(*) FROM e WHERE n > @ - 9) AS c@", ", ")),
        format!(
            "SELECT e.id, j69.n FROM e {}",
            list(70, "LEFT JOIN e j@ ON j@.id = e.id + @ % 3", " ")
        ),
        format!(
            "SELECT id FROM e {}",
            list(12, "FULL JOIN (SELECT id + @ AS id FROM e) j@ USING (id)", " ")
        ),
        format!("SELECT id FROM e WHERE {}", list(150, "s LIKE '%@%'", " OR ") + " OR s LIKE 'a%'"),
    ];
    assert_agree(cases().0, &queries, &["RESET counts"]);
}
