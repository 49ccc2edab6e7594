//! Prepared statements know their types beforehand, and keep them.

use oubliette::Type::{BigInt, Boolean, Char, Date, Double, Int, Numeric, Timestamp, Varchar};
use oubliette::{Outcome, Prepared, Result, Store, Value};
use tempfile::TempDir;

fn new_store() -> (TempDir, Store) {
    let (folder, mut store) = crate::new_store();
    for sql in [
        "CREATE TABLE t (n INT, s TEXT, d DATE, m NUMERIC(5,2), c CHAR(3), f BOOLEAN)",
        "INSERT INTO t VALUES (7, 'seven', '2020-02-29', 1.5, 'a', true)",
    ] {
        store.execute(sql, &[]).unwrap();
    }
    (folder, store)
}

fn run(store: &mut Store, prepared: &Prepared, values: &[Value]) -> Result<String> {
    let Outcome::Rows(rows) = store.run(prepared, values)? else { return Ok("done".into()) };
    let line = |row: Vec<Value>| Vec::from_iter(row.iter().map(Value::to_string)).join("|");
    Ok(rows.map(|row| row.map(line)).collect::<Result<Vec<_>>>()?.join("\n"))
}

#[test]
fn parameters_take_the_types_of_what_they_meet() {
    let (_folder, mut store) = new_store();
    for (sql, parameters, columns) in [
        ("SELECT $1", &[Varchar][..], &[Varchar][..]),
        ("SELECT $2::float8, $1::timestamp", &[Timestamp, Double], &[Double, Timestamp]),
        ("SELECT n + $1, m * $2 FROM t LIMIT $3", &[Int, Numeric, BigInt], &[Int, Numeric]),
        ("SELECT c FROM t WHERE d BETWEEN $1 AND $2 AND $3", &[Date, Date, Boolean], &[Char]),
        ("SELECT $1 FROM t WHERE $1 IS NULL OR n IN ($1, $2)", &[Int, Int], &[Int]),
        ("SELECT f FROM t WHERE s LIKE '%' || $1 AND c = $2", &[Varchar, Char], &[Boolean]),
        ("SELECT SUBSTR(s, $1), COALESCE(c, $2) FROM t", &[BigInt, Char], &[Varchar, Char]),
        ("SELECT d FROM t UNION SELECT $1", &[Date], &[Date]),
        ("INSERT INTO t (m, d) VALUES ($1, $2)", &[Numeric, Date], &[]),
        ("UPDATE t SET d = $1 WHERE n = $2", &[Date, Int], &[]),
        ("DELETE FROM t WHERE m > $1", &[Numeric], &[]),
        ("EXPLAIN SELECT s FROM t WHERE d = $1", &[Date], &[Varchar, Varchar]),
        ("BEGIN", &[], &[]),
        ("SET pad = 10", &[], &[]),
        ("SHOW pad", &[], &[Varchar]),
        ("ROLLBACK", &[], &[]),
    ] {
        let prepared = store.prepare(sql).unwrap_or_else(|error| panic!("{sql}: {error}"));
        let described = Vec::from_iter(prepared.columns().iter().map(|column| column.ty));
        assert_eq!((prepared.parameters(), &described[..]), (parameters, columns), "{sql}");
        let sample = |ty: &_| match ty {
            Date | Timestamp => "2020-01-01".into(),
            _ => Value::from("1"),
        };
        run(&mut store, &prepared, &Vec::from_iter(parameters.iter().map(sample))).unwrap();
        run(&mut store, &prepared, &vec![Value::Null; parameters.len()]).unwrap();
    }
}

#[test]
fn a_declared_type_wins_and_declared_text_still_reads_as_a_date() {
    let (_folder, mut store) = new_store();
    let sql = "SELECT n / $1 FROM t WHERE d = $2";
    let prepared = store.prepare_typed(sql, &[Some(Double), Some(Varchar), None]).unwrap();
    assert_eq!(prepared.parameters(), [Double, Varchar, Varchar]);
    let values = [2.into(), "2020-02-29".into(), Value::Null];
    assert_eq!(run(&mut store, &prepared, &values).unwrap(), "3.5");
}

#[test]
fn preparing_runs_nothing_and_running_survives_changes_to_the_tables() {
    let (_folder, mut store) = new_store();
    let select = store.prepare("SELECT s FROM t WHERE n = $1").unwrap();
    let changes = ["DROP TABLE t", "CREATE TABLE t (s VARCHAR(9), n BIGINT PRIMARY KEY)"];
    let changes = changes.map(|sql| store.prepare(sql).unwrap());
    assert_eq!(run(&mut store, &select, &[7.into()]).unwrap(), "seven");
    changes.iter().for_each(|change| _ = store.run(change, &[]).unwrap());
    store.execute("INSERT INTO t VALUES ('new', 7)", &[]).unwrap();
    assert_eq!(run(&mut store, &select, &[7.into()]).unwrap(), "new");

    store.run(&changes[0], &[]).unwrap();
    assert_eq!(run(&mut store, &select, &[7.into()]).unwrap_err().code(), "42P01");
    store.execute("CREATE TABLE t (n INT, s DATE)", &[]).unwrap();
    assert_eq!(run(&mut store, &select, &[7.into()]).unwrap_err().code(), "0A000");
}

#[test]
fn values_that_do_not_suit_their_parameters_are_refused() {
    let (_folder, mut store) = new_store();
    let prepared = store.prepare("SELECT s FROM t WHERE n > $1").unwrap();
    for (values, code) in [
        (vec![], "08P01"),
        (vec![1.into(), 2.into()], "08P01"),
        (vec!["one".into()], "22P02"),
        (vec![6.5.into()], "42804"),
        (vec![i64::MAX.into()], "22003"),
    ] {
        assert_eq!(run(&mut store, &prepared, &values).unwrap_err().code(), code, "{values:?}");
    }
    for sql in ["SELECT $0", "SELECT $70000", "SELECT nothing FROM t", "SELEC 1"] {
        assert!(store.prepare(sql).is_err(), "{sql}");
    }
}
