//! The reader of a view, or of rows that a query has stored, learns nothing of the rows left out.

use oubliette_primitives::{Buffer, SecretBytes};
use oubliette_protocol::{Failure, Settings, SqlState};
use oubliette_tables::Outcome;
use oubliette_testkit::TEST;

use crate::database::Database;

/// All the bytes that a user is sent who may read the views and not their tables, dead rows included.
fn as_reader(database: &mut Database, sql: &str) -> Result<Vec<u8>, Failure> {
    let schemas = oubliette_sql::with_views_as_tables(&database.schemas()).unwrap();
    let mut planned = oubliette_sql::plan(sql, &schemas, &[])?;
    planned.statement.settings = database.settings;
    let outcome = database.execute(&planned.statement, &planned.parameters);
    let cells = match outcome.map_err(Failure::narrowed)? {
        Outcome::Rows { mut rows, .. } => rows.to_buffer()?,
        Outcome::Changed(count) => Buffer::classify(&count.to_le_bytes())?,
    };
    Ok(cells.declassify(TEST))
}

/// The view `pairs` has one row, which says whether a hidden join has any of its 400 pairs.
fn hidden_join() -> Database {
    let mut database = Database::new(
        "CREATE TABLE t AS SELECT n / 20 AS k FROM generate_series(0, 19) n;
         CREATE VIEW pairs AS SELECT COUNT(*) > 0 AS b FROM t x JOIN t y USING (k);
         CREATE TABLE mine (b BOOLEAN) WITH (pad = 30);
         INSERT INTO mine VALUES (true)",
    );
    database.settings = Settings::default();
    database
}

#[test]
fn no_padding_of_a_table_counts_the_hidden_pairs_of_a_view() {
    let mut database = hidden_join();
    for sql in ["SELECT 1 FROM mine JOIN pairs USING (b)", "INSERT INTO mine SELECT b FROM pairs"] {
        let failure = database.try_rows(sql).expect_err("the control: who reads t finds the count");
        assert_eq!(failure.state, SqlState::LIMIT_EXCEEDED, "{sql}");
        as_reader(&mut database, sql).expect(sql);
    }
    as_reader(&mut database, "DELETE FROM mine USING pairs WHERE mine.b = pairs.b").unwrap();
    assert_eq!(database.rows("SELECT COUNT(*) FROM mine"), ["0"]);
}

#[test]
fn a_table_that_is_made_from_a_view_is_padded_like_any_other() {
    let mut database = hidden_join();
    database.rows("CREATE VIEW many AS SELECT x.k FROM t x, t y, t z");
    database.settings.pad = Some(10);
    let failure = as_reader(&mut database, "CREATE TABLE copy AS SELECT * FROM many").unwrap_err();
    assert!(failure.message.contains("padding of 4096"), "{failure}");
}

/// So many visits, of which the three at the `open` positions are not sensitive.
fn visits(rows: u64, open: [u64; 3]) -> Database {
    let mut database = Database::new(
        "CREATE TABLE visits (name INT, sensitive BOOLEAN);
         CREATE VIEW open AS SELECT name FROM visits WHERE NOT sensitive;
         CREATE VIEW firsts AS SELECT DISTINCT ON (name) name FROM visits ORDER BY name;
         CREATE TABLE mine (name INT);
         CREATE TABLE published (name INT)",
    );
    let row = |at| {
        let name = open.iter().filter(|first| **first <= at).count().max(1);
        format!("{name},{}", !open.contains(&at))
    };
    database.load(&database.tables.schemas()[0], (0..rows).map(row)).unwrap();
    database.settings = Settings::default();
    database
}

#[test]
fn no_gap_shows_where_the_hidden_rows_lie() {
    for (rows, pad) in [(50, None), (5000, None), (5000, Some(10)), (5000, Some(8000))] {
        let [a, b] = [[0, 1, 2], [7, 30, 49]].map(|open| {
            let mut database = visits(rows, open);
            database.settings.pad = pad;
            database.rows("INSERT INTO published SELECT name FROM visits WHERE NOT sensitive");
            [
                "SELECT * FROM open",
                "SELECT * FROM firsts",
                "SELECT * FROM open UNION ALL SELECT 9",
                "INSERT INTO mine SELECT * FROM open RETURNING *",
                "SELECT * FROM mine",
                "SELECT * FROM published",
            ]
            .map(|sql| (sql, as_reader(&mut database, sql).unwrap()))
        });
        for (a, b) in a.iter().zip(&b) {
            assert!(a == b, "{rows} rows, {pad:?}: {}", a.0);
        }
    }
}

#[test]
fn control_the_gaps_in_a_filter_of_the_table_itself_are_told_apart() {
    let sql = "SELECT name FROM visits WHERE NOT sensitive";
    let [a, b] = [[0, 1, 2], [7, 30, 49]].map(|it| as_reader(&mut visits(50, it), sql).unwrap());
    assert_ne!(a, b);
}
