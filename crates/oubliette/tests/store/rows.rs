//! Rows that are read by name and type, and transactions that end with their guard.

use oubliette::{Date, Decimal, Store, Timestamp, Timestamptz, TransactionState, params};
use serde::Deserialize;

#[derive(Debug, Deserialize, PartialEq)]
#[serde(rename_all = "lowercase")]
enum Ward {
    Oncology,
}

#[derive(Debug, Deserialize, PartialEq)]
struct Visit {
    id: u32,
    ward: Ward,
    day: Date,
    fee: Option<Decimal>,
    scan: Vec<u8>,
}

fn clinic() -> Store {
    let mut store = Store::in_memory().unwrap();
    let create =
        "CREATE TABLE visits (id BIGINT, ward TEXT, day DATE, fee NUMERIC(7,2), scan BYTEA)";
    store.execute(create, &[]).unwrap();
    let (ward, day) = (String::from("oncology"), "2024-02-29".parse::<Date>().unwrap());
    for (id, fee) in [(1_usize, Some("10.50")), (2, None)] {
        let insert = "INSERT INTO visits VALUES ($1, $2, $3, $4, $5)";
        store.execute(insert, params![id, ward, day, fee, &[0_u8, 255][..]]).unwrap();
    }
    store
}

fn ids(store: &mut Store) -> Vec<i64> {
    store.query_as("SELECT id FROM visits ORDER BY id", &[]).unwrap()
}

#[test]
fn a_row_is_read_by_name_into_a_struct_or_as_a_tuple() {
    let mut store = clinic();
    let some = "SELECT * FROM visits WHERE id = ANY($1) ORDER BY id";
    let rows = store.query_rows(some, params![vec![1, 2, 3]]).unwrap();
    assert_eq!(rows[0].get::<i64>("id").unwrap(), 1);
    assert_eq!(rows[0].get::<f64>("fee").unwrap(), 10.5);
    assert_eq!(rows[0].get::<String>("day").unwrap(), "2024-02-29");
    let day = "2024-02-29".parse().unwrap();
    let second = Visit { id: 2, ward: Ward::Oncology, day, fee: None, scan: vec![0, 255] };
    assert_eq!(rows[1].deserialize::<Visit>().unwrap(), second);
    let sums = store.query_as::<(u64, Decimal)>("SELECT SUM(id), SUM(fee) FROM visits", &[]);
    assert_eq!(sums.unwrap(), [(3, "10.50".parse().unwrap())]);
    assert_eq!(store.query_as::<u64>("SELECT $1", params![u64::MAX]).unwrap(), [u64::MAX]);

    let others =
        "SELECT '2024-02-29 10:00'::timestamp, '2024-02-29 10:00+02'::timestamptz, '[1, 2]'::jsonb";
    let found = store.query_as::<(Timestamp, Timestamptz, Vec<i32>)>(others, &[]).unwrap();
    assert_eq!(found[0].0.to_string(), "2024-02-29 10:00:00");
    assert_eq!(
        (found[0].1.utc().to_string(), &found[0].2),
        ("2024-02-29 08:00:00".into(), &vec![1, 2])
    );
}

#[test]
fn a_value_that_its_type_cannot_hold_is_an_error_that_names_the_column() {
    let mut store = clinic();
    let row =
        &store.query_rows("SELECT 300 AS n, 1.5 AS f, NULL AS x, 1 AS y, 2 AS y", &[]).unwrap()[0];
    for (error, code, words) in [
        (row.get::<u8>("n").unwrap_err(), "42804", "column \"n\""),
        (row.get::<i64>("f").unwrap_err(), "42804", "column \"f\""),
        (row.get::<i64>("x").unwrap_err(), "42804", "needs an Option"),
        (row.get::<i64>("y").unwrap_err(), "42702", "more than one"),
        (row.get::<i64>("z").unwrap_err(), "42703", "no column \"z\""),
        (row.deserialize::<(i64, f64)>().unwrap_err(), "42804", "5 columns, not 2"),
        (row.deserialize::<Visit>().unwrap_err(), "42804", "missing field `id`"),
    ] {
        assert!(error.code() == code && error.to_string().contains(words), "{error}");
    }
}

#[test]
fn a_transaction_that_is_dropped_is_rolled_back() {
    let mut store = clinic();
    store.transaction().unwrap().execute("DELETE FROM visits", &[]).unwrap();
    assert_eq!((store.transaction_state(), ids(&mut store)), (TransactionState::Idle, vec![1, 2]));

    let mut failed = store.transaction().unwrap();
    failed.execute("DELETE FROM visits", &[]).unwrap();
    failed.execute("SELECT 1 / 0", &[]).unwrap_err();
    assert_eq!(failed.commit().unwrap_err().code(), "25P02");

    let mut outer = store.transaction().unwrap();
    outer.transaction().unwrap().execute("DELETE FROM visits", &[]).unwrap();
    let mut inner = outer.transaction().unwrap();
    inner.execute("DELETE FROM visits WHERE id = 1", &[]).unwrap();
    inner.commit().unwrap();
    outer.commit().unwrap();
    assert_eq!((store.transaction_state(), ids(&mut store)), (TransactionState::Idle, vec![2]));
}
