//! The Chinook script loads with all its keys, and they then hold.

use std::path::Path;

use crate::database::Database;

#[test]
#[ignore = "needs OUBLIETTE_TEST_DATA"]
fn chinook_loads_from_its_first_table_on() {
    let folder = std::env::var_os("OUBLIETTE_TEST_DATA").expect("OUBLIETTE_TEST_DATA is not set");
    let path = Path::new(&folder).join("chinook/Chinook_PostgreSql.sql");
    let script = std::fs::read_to_string(path).unwrap();
    let mut database = Database::new("SELECT 1");
    for statement in oubliette_sql::split(&script[script.find("CREATE TABLE").unwrap()..]) {
        database.rows(statement.as_str());
    }

    let rows: u64 = database.tables.status().iter().map(|table| table.rows).sum();
    assert_eq!(rows as usize, script.lines().filter(|line| line.starts_with("    (")).count());
    assert_eq!(database.rows("SELECT name FROM artist WHERE artist_id = 1"), ["AC/DC"]);
    for (sql, state) in [
        ("INSERT INTO artist VALUES (1, 'Again')", "23505"),
        ("INSERT INTO playlist_track SELECT * FROM playlist_track LIMIT 1", "23505"),
        ("UPDATE album SET title = NULL", "23502"),
        ("UPDATE track SET genre_id = 99 WHERE track_id = 1", "23503"),
        ("DELETE FROM artist WHERE artist_id = 1", "23503"),
        ("DELETE FROM employee WHERE reports_to IS NULL", "23503"),
        ("DROP TABLE genre", "2BP01"),
    ] {
        assert_eq!(database.try_rows(sql).unwrap_err().state.as_str(), state, "{sql}");
    }
}
