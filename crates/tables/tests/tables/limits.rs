use oubliette_primitives::Stop;
use oubliette_protocol::limits::*;
use oubliette_protocol::{Action, Column, Plan, SqlState, Statement, TableSchema, Type};

use crate::database::{Database, visits};
use crate::write_traces::seen;

fn list(count: usize, separator: &str, item: impl Fn(usize) -> String) -> String {
    Vec::from_iter((0..count).map(item)).join(separator)
}

fn columns(count: usize, ty: &str) -> String {
    list(count, ", ", |at| format!("c{at} {ty}"))
}

/// The statement runs at the size `most`, and one more is refused with these `words`.
#[track_caller]
fn assert_limit(most: usize, words: &str, sql: impl Fn(usize) -> String) {
    let mut database = visits(1, false);
    let before = database.tables.schemas();
    let failure = database.try_rows(&sql(most + 1)).unwrap_err();
    assert!(failure.message.contains(words), "{failure}");
    assert_eq!((database.tables.schemas(), database.tables.is_broken()), (before, false));
    database.rows(&sql(most));
}

#[test]
fn a_table_reaches_each_limit_and_goes_no_further() {
    assert_limit(MAX_COLUMNS, "1001 columns is over", |n| {
        format!("CREATE TABLE u ({})", columns(n, "INT"))
    });
    assert_limit(MAX_ROW_WIDTH, "65537 bytes is over", |n| {
        format!("CREATE TABLE u (a CHAR(32768), b CHAR({}))", n - 32_770)
    });
    assert_limit(MAX_INDEXES, "at most 64 indexes", |n| {
        format!("CREATE TABLE u ({})", columns(n, "INT UNIQUE"))
    });
    assert_limit(MAX_CONSTRAINTS, "at most 256 constraints", |n| {
        format!("CREATE TABLE u ({}) WITH (storage = 'flat')", columns(n, "INT UNIQUE"))
    });
    assert_limit(MAX_KEY_COLUMNS, "at most 32 columns", |n| {
        let key = list(n, ", ", |at| format!("c{at}"));
        format!("CREATE TABLE u ({}, UNIQUE ({key}))", columns(n, "INT"))
    });
}

#[test]
fn a_table_is_padded_to_no_more_rows_or_bytes_than_the_limits() {
    for (ty, most) in [(Type::Int, MAX_TABLE_PAD), (Type::Varchar(32_767), MAX_PADDED_BYTES >> 15)]
    {
        let mut schema = TableSchema::new("u", vec![Column::new("a", ty)]);
        for pad in [0, 1, most, most + 1, u64::MAX] {
            schema.pad = Some(pad);
            assert_eq!(schema.check().is_ok(), pad == 1 || pad == most, "{ty} {pad}");
        }
    }
}

#[test]
fn a_store_takes_no_more_tables_or_constraints_than_the_limits() {
    let keyed = format!("({}) WITH (storage = 'flat')", columns(MAX_CONSTRAINTS, "INT UNIQUE"));
    let mut database = visits(0, false);
    for at in 0..MAX_STORE_CONSTRAINTS / MAX_CONSTRAINTS {
        database.rows(&format!("CREATE TABLE k{at} {keyed}"));
    }
    let failure = database.try_rows("ALTER TABLE t ADD UNIQUE (id)").unwrap_err();
    assert_eq!(failure.message, "a store holds at most 8192 constraints in all its tables");

    let mut database = visits(0, false);
    let failure = (1..=MAX_TABLES).find_map(|at| {
        let schema = TableSchema::new(format!("t{at}"), vec![Column::new("a", Type::Int)]);
        let create = Statement::new(Action::Create(schema.into()));
        database.execute(&create, &[]).err().map(|failure| (at, failure.message))
    });
    assert_eq!(failure, Some((MAX_TABLES, "a store holds at most 4096 tables".into())));
}

#[test]
fn a_statement_reaches_each_limit_and_goes_no_further() {
    assert_limit(MAX_NODES / 2, "too complex", |n| {
        format!("SELECT id FROM t WHERE id IN ({})", list(n, ",", |at| at.to_string()))
    });
    assert_limit(MAX_PATTERN_WIDTH, "LIKE pattern is over the limit of 4096", |n| {
        format!("SELECT note::char(2100) LIKE '{}' FROM t", "_".repeat(n))
    });
    assert_limit(2, "90003 bytes is over", |n| {
        let count = |at| format!("COUNT(DISTINCT (id + {at})::text::char(30000))");
        format!("SELECT {} FROM t", list(n, ", ", count))
    });
    assert_limit(MAX_TEXT_WIDTH.into(), "too long", |n| {
        format!("SELECT LENGTH(note || '{}' || '') FROM t", "x".repeat(n - "n0".len()))
    });
}

#[test]
fn an_argument_that_aggregates_share_counts_once() {
    let mut database = Database::new("CREATE TABLE u (a VARCHAR(30000))");
    assert_eq!(
        database.rows("SELECT COUNT(a), COUNT(DISTINCT a), MIN(a), MAX(a) FROM u"),
        ["0,0,,"]
    );
}

#[test]
fn a_failure_repeats_only_the_start_of_a_long_name() {
    let (mut database, name) = (visits(0, false), || "\u{1}".repeat(100_000));
    let plan = Plan::Scan { table: name(), columns: vec![0] };
    for action in [
        Action::Query { plan },
        Action::Drop { names: vec![name()], cascade: false },
        Action::Truncate(vec![name()]),
        Action::Rename { table: "t".into(), name: name() },
        Action::SetConstraints { names: vec![name()], deferred: true },
    ] {
        let failure = database.execute(&Statement::new(action), &[]).err().unwrap();
        assert!(failure.message.len() < 500 && failure.state != SqlState::INTERNAL_ERROR);
    }
}

#[test]
fn indexes_that_are_closed_for_room_lose_nothing_and_are_checked_out_once() {
    let (mut database, tables) = (visits(0, false), 0..12);
    for at in tables.clone() {
        database.rows(&format!(
            "CREATE TABLE u{at} (id INT PRIMARY KEY, a TEXT) WITH (text_width = 30000)"
        ));
        database.rows(&format!("INSERT INTO u{at} VALUES (1, 'kept {at}')"));
    }
    database.tables.begin();
    for sql in ["INSERT INTO ? VALUES (2, 'undone')", "UPDATE ? SET id = 3 WHERE id = 1"] {
        tables.clone().for_each(|at| _ = database.rows(&sql.replace('?', &format!("u{at}"))));
    }
    database.rows("DROP TABLE u0");
    database.tables.rollback(&mut database.ledger).unwrap();
    let look_up = |database: &mut Database, at| {
        let rows =
            [1, 2, 3].map(|id| database.rows(&format!("SELECT a FROM u{at} WHERE id = {id}")));
        assert_eq!(rows.concat(), [format!("kept {at}")]);
    };
    tables.clone().for_each(|at| look_up(&mut database, at));
    assert_eq!(database.ledger.checked_out, Vec::from_iter(1..=12));

    // Opening an index reads its records, so the look-up that does so takes longer.
    let mut database = database.restart(Stop::Clean, 2);
    let mut accesses = |at| seen(&mut database, |database| look_up(database, at)).len();
    let [opening, open] = [0, 0].map(&mut accesses);
    tables.skip(1).for_each(|at| _ = accesses(at));
    assert!(opening > open && accesses(0) > open, "the first index was never closed");
}

#[test]
fn the_widest_tables_can_be_changed() {
    let columns = list(MAX_COLUMNS, ", ", |at| format!("c{at} BIGINT"));
    for columns in [&columns, "c0 BIGINT, a VARCHAR(32768), b VARCHAR(32757)"] {
        let mut database = Database::new(&format!("CREATE TABLE u ({columns})"));
        database.rows("INSERT INTO u (c0) VALUES (1), (2)");
        assert_eq!(database.rows("UPDATE u SET c0 = c0 + 1 WHERE c0 = 2"), ["1"]);
        assert_eq!(database.rows("DELETE FROM u WHERE c0 = 3"), ["1"]);
    }
}
