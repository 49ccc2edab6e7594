//! Each type is stored and found again, and the session gives statements their time and chance.

use std::collections::BTreeSet;

use oubliette::{Store, Type, Value};

fn lines(store: &mut Store, sql: &str, values: &[Value]) -> Vec<String> {
    let line = |row: Vec<Value>| Vec::from_iter(row.iter().map(Value::to_string)).join("|");
    store.query(sql, values).unwrap().into_iter().map(line).collect()
}

#[test]
fn each_type_is_stored_and_found_by_an_equal_value() {
    let id = "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11";
    for (ty, given, shown, equal, other) in [
        (
            "TIMESTAMPTZ",
            "2024-07-01 12:00",
            "2024-07-01 12:00:00+02",
            "2024-07-01 10:00Z",
            "2024-07-01",
        ),
        ("TIME", "24:00", "24:00:00", "24:00:00+01", "00:00"),
        ("INTERVAL", "1 mon -1s", "1 mon -00:00:01", "719:59:59", "1 mon"),
        ("UUID", &id.replace('-', ""), id, &id.to_uppercase(), &"f".repeat(32)),
        ("BYTEA", "a\\000\\001", "\\x610001", "\\x610001", "\\x61000100"),
        ("JSONB", "{\"b\":1.50,\"a\":[]}", "{\"a\": [], \"b\": 1.50}", "{\"a\":[],\"b\":1.5}", "1"),
        ("NUMERIC", "1.50", "1.50", "1.5", "1"),
    ] {
        let mut store = Store::in_memory().unwrap();
        lines(&mut store, "SET TIME ZONE 'Europe/Berlin'", &[]);
        lines(&mut store, &format!("CREATE TABLE t (v {ty} PRIMARY KEY)"), &[]);
        lines(&mut store, "INSERT INTO t VALUES ($1), ($2)", &[given.into(), other.into()]);
        let find = "SELECT v, v::text FROM t WHERE v = $1";
        assert_eq!(lines(&mut store, find, &[equal.into()]), [format!("{shown}|{shown}")]);
        let value = store.query(find, &[equal.into()]).unwrap().remove(0).remove(0);
        assert_eq!(lines(&mut store, find, &[value]).len(), 1, "{ty}");
        let again = store.execute("INSERT INTO t VALUES ($1)", &[equal.into()]).unwrap_err();
        assert_eq!(again.code(), "23505", "{ty}");
    }
}

#[test]
fn a_number_that_no_client_could_read_is_not_stored() {
    let mut store = Store::in_memory().unwrap();
    lines(&mut store, "CREATE TABLE t (n NUMERIC)", &[]);
    lines(&mut store, "INSERT INTO t VALUES (1e-30), (1e37), (1 / 3.0)", &[]);
    for change in ["n * n * n WHERE n < 0.1", "n * 10"] {
        assert!(store.execute(&format!("UPDATE t SET n = {change}"), &[]).is_err(), "{change}");
    }
    assert_eq!(
        lines(&mut store, "SELECT n FROM t WHERE n BETWEEN 0.1 AND 1", &[]),
        ["0.33333333333333333333"]
    );
}

#[test]
fn a_column_keeps_the_digits_of_a_second_that_it_declares() {
    let mut store = Store::in_memory().unwrap();
    lines(
        &mut store,
        "CREATE TABLE t (m TIMESTAMP(1), z TIMESTAMPTZ(0) DEFAULT now(), j JSON, b BYTEA)",
        &[],
    );
    let long = [Value::Json(format!("[{}1]", "1, ".repeat(999))), vec![0_u8; 3000].into()];
    lines(&mut store, "INSERT INTO t (m, j, b) VALUES ('2020-01-01 10:00:00.26', $1, $2)", &long);
    lines(&mut store, "INSERT INTO t (m) SELECT m + INTERVAL '0.77 s' FROM t", &[]);
    let sql = "SELECT m, EXTRACT(MICROSECONDS FROM z) % 1000000 FROM t ORDER BY 1";
    assert_eq!(lines(&mut store, sql, &[]), ["2020-01-01 10:00:00.3|0", "2020-01-01 10:00:01.1|0"]);
    assert_eq!(store.query("SELECT j, b FROM t WHERE b IS NOT NULL", &[]).unwrap(), [long]);
}

#[test]
fn a_transaction_has_one_time() {
    let mut store = Store::in_memory().unwrap();
    let [_, first, second, _, later] =
        ["BEGIN", "SELECT now()", "SELECT CURRENT_TIMESTAMP", "COMMIT", "SELECT now()"].map(
            |sql| {
                std::thread::sleep(std::time::Duration::from_millis(1));
                lines(&mut store, sql, &[])
            },
        );
    assert!(first == second && second != later, "{first:?} {second:?} {later:?}");
    assert_eq!(lines(&mut store, "SELECT now() = statement_timestamp()", &[]), ["t"]);
}

#[test]
fn the_greatest_of_varchars_is_a_varchar() {
    let mut store = Store::in_memory().unwrap();
    lines(&mut store, "CREATE TABLE t (v VARCHAR(3), c CHAR(3))", &[]);
    lines(&mut store, "INSERT INTO t VALUES ('a ', 'a')", &[]);
    let sql = "SELECT GREATEST(v, v) = c, LEAST(v) = c, GREATEST(v::text, v) = c FROM t";
    assert_eq!(lines(&mut store, sql, &[]), ["t|t|f"]);
}

#[test]
fn rows_that_draw_on_a_sequence_are_not_skipped() {
    let mut store = Store::in_memory().unwrap();
    lines(&mut store, "CREATE SEQUENCE s", &[]);
    let skipping = "SELECT nextval('s') FROM generate_series(1, 3) OFFSET 1";
    assert_eq!(store.query(skipping, &[]).unwrap_err().code(), "0A000");
}

#[test]
fn each_row_has_a_random_value_of_its_own_and_keeps_it() {
    let mut store = Store::in_memory().unwrap();
    lines(&mut store, "CREATE TABLE t (id UUID)", &[]);
    lines(&mut store, "INSERT INTO t VALUES (gen_random_uuid()), (gen_random_uuid())", &[]);
    for _ in 0..3 {
        lines(&mut store, "INSERT INTO t SELECT gen_random_uuid() FROM t a, t b", &[]);
    }
    let before = BTreeSet::from_iter(lines(&mut store, "SELECT * FROM t", &[]));
    lines(&mut store, "UPDATE t SET id = gen_random_uuid()", &[]);
    let after = BTreeSet::from_iter(lines(&mut store, "SELECT * FROM t", &[]));
    assert!(before.len() == 1806 && after.len() == 1806 && before.is_disjoint(&after));
    assert!(before.iter().all(|id| &id[14..15] == "4" && "89ab".contains(&id[19..20])));
    let sample = "SELECT COUNT(DISTINCT r) BETWEEN 3000 AND 4200, MAX(r) < 0.5 \
                  FROM (SELECT random() AS r FROM t, UNNEST(ARRAY[1, 2, 3, 4])) u WHERE r < 0.5";
    assert_eq!(lines(&mut store, sample, &[]), ["t|t"]);
    let kept = "SELECT COUNT(*) BETWEEN 700 AND 1100 FROM t WHERE random() < 0.5";
    assert_eq!(lines(&mut store, kept, &[]), ["t"]);
    assert_eq!(
        lines(&mut store, "SELECT random() < 1 FROM t GROUP BY id IS NULL ORDER BY random()", &[]),
        ["t"]
    );
}

#[test]
fn a_parameter_is_an_array_of_what_it_is_compared_with() {
    let mut store = Store::in_memory().unwrap();
    lines(&mut store, "CREATE TABLE t (id INT PRIMARY KEY)", &[]);
    lines(&mut store, "INSERT INTO t SELECT * FROM UNNEST($1::int[])", &["{1,2,3}".into()]);
    let prepared = store.prepare("DELETE FROM t WHERE id = ANY($1)").unwrap();
    assert_eq!(prepared.parameters(), [Type::Array(&Type::Int)]);
    store.run(&prepared, &[Value::Array(vec![1.into(), Value::Null, 7.into()])]).unwrap();
    store.run(&prepared, &["{}".into()]).unwrap();
    assert_eq!(lines(&mut store, "SELECT id FROM t ORDER BY 1", &[]), ["2", "3"]);
}

#[test]
fn the_engine_follows_a_zone_as_the_client_does() {
    let mut store = Store::in_memory().unwrap();
    lines(&mut store, "SET TIME ZONE 'America/New_York'", &[]);
    for time in ["1883-11-18 12:01", "2024-03-10 02:30", "2024-11-03 01:30", "7777-03-09 12:00"] {
        for form in [
            "@::timestamptz::text",
            "(@ AT TIME ZONE 'Europe/Dublin')::timestamp",
            "@::timestamptz - INTERVAL '1 mon 1 day 1 hour'",
        ] {
            let literal = format!("SELECT {}", form.replace('@', &format!("TIMESTAMP '{time}'")));
            let column = format!(
                "SELECT {} FROM (SELECT TIMESTAMP '{time}' AS t) u",
                form.replace('@', "t")
            );
            assert_eq!(
                lines(&mut store, &literal, &[]),
                lines(&mut store, &column, &[]),
                "{column}"
            );
        }
    }
}

#[test]
fn templates_and_regular_expressions_work_on_columns() {
    let mut store = Store::in_memory().unwrap();
    let sql = r"SELECT TO_CHAR(TO_DATE(s, 'DD Mon YYYY'), 'FMDay, YYYY-MM-DD'), s ~* '\yFEB\y \d{4}$', s ~ '^\D', \
                TO_CHAR(LENGTH(s) / 8.0, '990.99') FROM (SELECT '29 Feb 2020' AS s) t".replace("\\\n", "");
    assert_eq!(lines(&mut store, &sql, &[]), ["Saturday, 2020-02-29|t|f|   1.38"]);
}

#[test]
fn a_hundred_patterns_run_in_one_query() {
    let mut store = Store::in_memory().unwrap();
    lines(&mut store, "CREATE TABLE t (note VARCHAR(4000))", &[]);
    let notes = [format!("{} dose 57, twice", "a".repeat(3000)).into(), "dose 7".into()];
    lines(&mut store, "INSERT INTO t VALUES ($1), ($2)", &notes);
    let tests = Vec::from_iter((0..100).map(|dose| format!("LOWER(note) LIKE '%dose {dose},%'")));
    let arms = String::from_iter(
        (0..).zip(&tests).map(|(dose, test)| format!("WHEN {test} THEN {dose} ")),
    );
    let sql = format!("SELECT CASE {arms} END FROM t WHERE {}", tests.join(" OR "));
    assert_eq!(lines(&mut store, &sql, &[]), ["57"]);
}

#[test]
fn a_table_that_is_made_of_a_query_rounds_only_where_that_was_declared() {
    let mut store = Store::in_memory().unwrap();
    for sql in [
        "CREATE TABLE r (n NUMERIC(6,2), m TIMESTAMP)",
        "CREATE TABLE t AS SELECT n, n::numeric AS a, SUM(n) AS b, n + n AS c, COUNT(*)::numeric AS d, \
         COUNT(*)::numeric(5,1) AS e, m::timestamp(0) FROM r GROUP BY n, m",
        "INSERT INTO t SELECT x, x, x, x, x, x, '2020-01-01 00:00:00.7' FROM (SELECT 1.255 AS x) s",
    ] {
        lines(&mut store, sql, &[]);
    }
    let expected = "1.26|1.255|1.255|1.255|1.255|1.3|2020-01-01 00:00:01";
    assert_eq!(lines(&mut store, "SELECT * FROM t", &[]), [expected]);
}

#[test]
fn the_spread_of_a_long_formula_is_found() {
    let sql = "SELECT ROUND(STDDEV(w / ((h / 100) * (h / 100))), 2), ROUND(STDDEV((w / 70) * (h / 170)), 2) \
               FROM (VALUES (70.5, 175.0), (82.1, 168.5)) a (w, h)";
    assert_eq!(lines(&mut Store::in_memory().unwrap(), sql, &[]), ["4.17|0.09"]);
}

#[test]
fn a_time_in_a_definition_stays_the_instant_that_it_was() {
    let mut store = Store::in_memory().unwrap();
    for sql in [
        "CREATE VIEW v AS SELECT TIMESTAMPTZ '2024-01-01 00:00' AS t",
        "CREATE TABLE c (a TIMESTAMPTZ CHECK (a >= '2024-01-01 00:00'))",
        "SET TIME ZONE 'Asia/Tokyo'",
        "ALTER TABLE c ALTER a TYPE TIMESTAMPTZ(3)",
    ] {
        lines(&mut store, sql, &[]);
    }
    assert_eq!(lines(&mut store, "SELECT * FROM v", &[]), ["2024-01-01 09:00:00+09"]);
    let early = store.query("INSERT INTO c VALUES ('2023-12-31 20:00+00')", &[]);
    assert_eq!(early.unwrap_err().code(), "23514");
}

#[test]
fn a_dot_within_quotes_names_no_schema_and_every_locking_clause_is_read() {
    let mut store = Store::in_memory().unwrap();
    for sql in ["CREATE SCHEMA q", "CREATE TABLE q.t (n INT)", "DROP TABLE IF EXISTS \"q.t\""] {
        lines(&mut store, sql, &[]);
    }
    for lock in ["NO KEY UPDATE", "KEY SHARE", "UPDATE OF a, b NOWAIT"] {
        assert!(
            lines(&mut store, &format!("SELECT 1 FROM q.t a, q.t b FOR {lock}"), &[]).is_empty()
        );
    }
}
