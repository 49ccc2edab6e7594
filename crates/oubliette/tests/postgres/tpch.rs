//! The TPC-H queries agree with PostgreSQL.

use oubliette::{Import, Value};
use oubliette_testkit::postgres::Postgres;
use oubliette_testkit::tpch::{FOREIGN_KEYS, PRIMARY_KEYS, SCHEMA, queries, write_tables};

use crate::new_store;

const SCALE: f64 = 0.01;

#[test]
#[ignore = "needs PostgreSQL"]
fn tpc_h_queries_agree_with_postgresql_without_keys_and_with_them() {
    let (server, (folder, mut store)) = (Postgres::start(), new_store());
    server.run(SCHEMA);
    SCHEMA.split(';').for_each(|create| _ = store.execute(create, &[]).unwrap());
    for (name, file) in write_tables(SCALE, folder.path()) {
        server.run(&format!("\\copy {name} FROM '{}' CSV HEADER", file.display()));
        store.import(Import::new(file)).unwrap();
    }
    server.run(
        "CREATE INDEX ON lineitem (l_partkey); CREATE INDEX ON lineitem (l_orderkey); ANALYZE",
    );
    let queries = queries(SCALE);
    let answers = queries.each_ref().map(|sql| server.run(sql));
    for keys in [Vec::new(), [&PRIMARY_KEYS[..], &FOREIGN_KEYS].concat()] {
        keys.iter().for_each(|key| _ = store.execute(&format!("ALTER TABLE {key}"), &[]).unwrap());
        for (number, (sql, theirs)) in (1..).zip(queries.iter().zip(&answers)) {
            let rows = store.query(sql, &[]).unwrap_or_else(|error| panic!("{number}: {error}"));
            let line = |row: Vec<Value>| Vec::from_iter(row.iter().map(Value::to_string)).join("|");
            assert!(theirs.iter().any(|row| !row.is_empty()), "query {number} selects nothing");
            assert_eq!(&Vec::from_iter(rows.into_iter().map(line)), theirs, "query {number}");
        }
    }
}
