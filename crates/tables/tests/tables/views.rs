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
