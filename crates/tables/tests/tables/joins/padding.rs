//! In padding mode the answers stay, and no true count shows.

use oubliette_primitives::{SecretBytes, Stop};
use oubliette_protocol::{ABSENT_ROW, SqlState};
use oubliette_tables::Outcome;
use oubliette_testkit::TEST;

use crate::database::{Database, visits};

const PAD: u64 = 15;

/// With `?` from 0 to 10, each has no more rows than the padding, and another count at some step.
const STATEMENTS: [&str; 17] = [
    "SELECT * FROM t WHERE id + 0 < ?",
    "SELECT note FROM t WHERE id < ? ORDER BY cost DESC, id",
    "SELECT note FROM t WHERE id = 9 - ?",
    "SELECT COUNT(*), SUM(cost) FROM t WHERE id < 90 * ? AND id >= 0",
    "SELECT MAX(note) FROM t WHERE id < ?",
    "SELECT ward, COUNT(*), COUNT(DISTINCT cost) FROM t WHERE ward < ? GROUP BY ward",
    "SELECT id / 2, MAX(note) FROM t WHERE ward < ? GROUP BY 1 HAVING MIN(id) < 20",
    "SELECT DISTINCT ward FROM t WHERE id < ?",
    "SELECT id FROM t WHERE ward < ? LIMIT 12 OFFSET 95",
    "SELECT id FROM t WHERE ward < ? ORDER BY note DESC LIMIT 3",
    "SELECT COUNT(*) FROM t a JOIN t b ON a.ward = b.id WHERE b.id + 0 < ?",
    "SELECT a.id, b.id FROM t a LEFT JOIN t b ON a.id = b.id AND b.ward < 4 WHERE a.id < ?",
    "SELECT COUNT(*), COUNT(b.id) FROM (SELECT id FROM t LIMIT 20) a LEFT JOIN t b ON b.id < ?",
    "SELECT COUNT(*) FROM t WHERE ward NOT IN (SELECT id FROM t WHERE id < ?)",
    "SELECT (SELECT MIN(id) FROM t WHERE ward = ?), EXISTS (SELECT 1 FROM t WHERE id < ?)",
    "SELECT ward FROM t WHERE ward < ? UNION SELECT id FROM t WHERE id < ?",
    "INSERT INTO t SELECT * FROM t WHERE id + 0 < ?",
];

/// The shape of each access, and the number of rows in the reply if there is one.
fn view(database: &mut Database, sql: &str) -> impl PartialEq + use<> {
    let mut process = database.restart(Stop::Clean, 2);
    let planned = process.plan(sql).unwrap();
    let reply = match process.execute(&planned.statement, &planned.parameters) {
        Ok(Outcome::Rows { rows, .. }) => Ok(rows.len()),
        other => other.map(|_| 0).map_err(|failure| failure.message),
    };
    (Vec::from_iter(process.space.take().iter().map(|access| access.shape())), reply)
}

fn alike(database: &mut Database, sql: &str, values: [&str; 3]) -> bool {
    let [a, b, c] = values.map(|value| view(database, &sql.replace('?', value)));
    a == b && b == c
}

#[test]
fn padding_changes_no_answer() {
    let mut database = visits(1000, true);
    for sql in STATEMENTS.iter().flat_map(|sql| ["0", "3", "10"].map(|it| sql.replace('?', it))) {
        let [plain, padded] = [None, Some(PAD)].map(|pad| {
            database.settings.pad = pad;
            database.restart(Stop::Clean, 2).rows(&sql)
        });
        assert_eq!(plain, padded, "{sql}");
    }
}

#[test]
fn padding_hides_every_count_from_the_trace_and_the_reply() {
    let mut database = visits(1000, true);
    database.settings.pad = Some(PAD);
    for sql in STATEMENTS {
        assert!(alike(&mut database, sql, ["0", "3", "10"]), "{sql}");
    }
}

#[test]
fn control_without_padding_the_counts_show() {
    let mut database = visits(1000, true);
    let hidden = STATEMENTS.iter().filter(|sql| alike(&mut database, sql, ["0", "3", "10"]));
    // An aggregate without groups shows no count of a scan.
    assert_eq!(Vec::from_iter(hidden), [&STATEMENTS[3]]);
}

#[test]
fn a_result_that_outgrows_the_padding_is_an_error_and_does_not_show_by_how_much() {
    let mut database = visits(1000, true);
    database.settings.pad = Some(PAD);
    for sql in [
        "SELECT id FROM t WHERE id < ?",
        "SELECT 1000 / (id + 1) FROM t WHERE id + 0 < ? ORDER BY cost",
        "SELECT DISTINCT id FROM t WHERE id < ?",
        "SELECT id FROM t WHERE id < ? LIMIT 99",
        "SELECT id FROM t WHERE id < ? AND id > 4 UNION ALL SELECT id FROM t WHERE id < 5",
        "SELECT a.id FROM t a JOIN t b USING (id) WHERE a.id < ?",
    ] {
        assert_eq!(database.rows(&sql.replace('?', "15")).len(), 15, "{sql}");
        let failure = database.try_rows(&sql.replace('?', "16")).unwrap_err();
        assert_eq!(failure.state, SqlState::LIMIT_EXCEEDED, "{sql}");
        assert_eq!(failure.message, "a result has more rows than its padding of 15: raise pad");
        assert!(alike(&mut database, sql, ["16", "17", "1000"]), "{sql}");
    }
    for sql in ["SELECT * FROM t", "INSERT INTO t SELECT * FROM t WHERE ward = 1"] {
        assert_eq!(database.try_rows(sql).unwrap_err().state, SqlState::LIMIT_EXCEEDED);
    }
    assert_eq!(database.rows("SELECT COUNT(*) FROM t"), ["1000"]);
    let failure = database.try_rows("SELECT 1 / id FROM t WHERE id < 3").unwrap_err();
    assert!(failure.message.starts_with("division by zero"), "{failure}");
}

#[test]
fn a_join_has_room_for_the_larger_of_its_sides_and_the_padding() {
    let mut database = visits(100, false);
    let sql = "SELECT COUNT(*) FROM t a JOIN t b USING (ward) WHERE a.id < ?";
    for (pad, fits) in [(1, 10), (550, 55)] {
        database.settings.pad = Some(pad);
        assert_eq!(database.rows(&sql.replace('?', &fits.to_string())), [(10 * fits).to_string()]);
        let failure = database.try_rows(&sql.replace('?', &(fits + 1).to_string())).unwrap_err();
        assert!(failure.message.starts_with("a join has more rows than its padding"), "{failure}");
        assert!(alike(&mut database, sql, ["56", "57", "100"]));
    }
    database.settings.pad = Some(u64::MAX);
    assert_eq!(database.rows(&sql.replace('?', "100")), ["1000"]);
}

#[test]
fn the_sides_of_a_product_that_is_too_large_to_form_are_padded() {
    let mut database = visits(10_001, false);
    database.settings.pad = Some(PAD);
    let sql = "SELECT COUNT(*) FROM t a, t b WHERE a.id < 15 AND b.id < ?";
    assert_eq!(database.rows(&sql.replace('?', "7")), ["105"]);
    assert!(database.try_rows(&sql.replace('?', "16")).is_err());
}

#[test]
fn a_padding_row_holds_nothing_of_the_row_that_it_was() {
    let mut database = visits(100, false);
    database.settings.pad = Some(PAD);
    let planned = database.plan("SELECT note FROM t WHERE id = 50").unwrap();
    let Ok(Outcome::Rows { mut rows, .. }) =
        database.execute(&planned.statement, &planned.parameters)
    else {
        panic!("the query failed")
    };
    let absent = [&[ABSENT_ROW][..], &[0; 16]].concat();
    assert_eq!(rows.to_buffer().unwrap().declassify(TEST)[17..], absent.repeat(PAD as usize - 1));
}

#[test]
fn no_query_shows_the_true_size_of_a_padded_table() {
    let mut databases = [0, 7, 60].map(|rows| {
        let mut database = Database::new(
            "CREATE TABLE t (id INT, ward SMALLINT, cost FLOAT8, note VARCHAR(12)) WITH (pad = 60);
            CREATE INDEX ON t (id)",
        );
        let schema = database.tables.schemas().remove(0);
        database.load(&schema, (0..rows).map(|id| format!("{id},{},1.5,n", id % 10))).unwrap();
        database
    });
    let queries = STATEMENTS.iter().filter(|sql| sql.starts_with("SELECT"));
    for sql in queries.chain(&["SELECT * FROM t", "SELECT DISTINCT id FROM t ORDER BY 1"]) {
        // The memories that the imports used up have other numbers.
        let [a, b, c] = databases.each_mut().map(|database| {
            let mut process = database.restart(Stop::Clean, 2);
            process.rows(&sql.replace('?', "99"));
            Vec::from_iter(process.space.take().iter().map(|access| (access.kind, access.len)))
        });
        assert!(a == b && b == c, "{sql}");
    }
}

#[test]
fn no_query_of_one_table_by_a_unique_key_shows_whether_the_key_exists() {
    for (key, storage, condition) in [
        ("id", "both", "id = ?"),
        ("id", "flat", "id = ?"),
        ("ward, id", "both", "ward = 7 AND id = ?"),
        ("id, ward", "both", "ward = 7 AND id = ?"),
    ] {
        let mut database = Database::new(&format!(
            "CREATE TABLE t (id INT, ward INT, PRIMARY KEY ({key})) WITH (storage = '{storage}')"
        ));
        let schema = database.tables.schemas().remove(0);
        database.load(&schema, (0..300).map(|id| format!("{id},{}", id % 10))).unwrap();
        for sql in [
            "SELECT ward FROM t WHERE !",
            "SELECT ward FROM t WHERE ! LIMIT 5",
            "SELECT ward FROM t WHERE ! ORDER BY id DESC",
            "SELECT DISTINCT ward FROM t WHERE !",
            "SELECT ward FROM t WHERE ! GROUP BY ward HAVING COUNT(DISTINCT id) = 1 ORDER BY 1",
        ] {
            let sql = sql.replace('!', condition);
            assert!(alike(&mut database, &sql, ["7", "297", "307"]), "{key}, {storage}: {sql}");
            assert_eq!(database.rows(&sql.replace('?', "297")), ["7"], "{sql}");
            assert!(database.rows(&sql.replace('?', "307")).is_empty(), "{sql}");
        }
    }
}
