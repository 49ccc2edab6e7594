use oubliette_primitives::{Buffer, Stop};
use oubliette_protocol::Index;
use oubliette_testkit::Kind;

use crate::database::{Database, visits};

#[test]
fn rows_and_indexes_outlive_any_stop() {
    for stop in [Stop::Clean, Stop::Unclean] {
        let mut database = visits(300, true);
        for round in 0..3 {
            database.rows(&format!("INSERT INTO t VALUES (7, {round}, 0, 'new')"));
            let status = database.tables.status();
            database = database.restart(stop, round);
            assert_eq!(database.tables.status(), status);
            assert_eq!(database.rows("SELECT ward FROM t WHERE id = 7").len() as u64, 2 + round);
            database = database.restart(stop, 10 + round);
        }
        assert_eq!(database.rows("SELECT ward FROM t WHERE id = 7"), ["7", "0", "1", "2"]);
        let status = database.tables.status().remove(0);
        assert_eq!((status.rows, status.row_width, status.indexes[0].entries), (303, 34, 303));
        assert!(status.indexes[0].capacity >= 303);
    }
}

#[test]
fn saving_writes_only_after_a_change_or_the_use_of_an_index() {
    let mut database = visits(300, true).restart(Stop::Clean, 2);
    let mut writes_after = |sql| {
        database.rows(sql);
        database.space.take();
        database.tables.save().unwrap();
        database.space.take().iter().any(|access| access.kind == Kind::Write)
    };
    assert!(!writes_after("SELECT * FROM t WHERE ward = 1"));
    assert!(writes_after("SELECT * FROM t WHERE id = 1"));
    assert!(!writes_after("DROP TABLE IF EXISTS other"));
    assert!(!writes_after("DROP INDEX IF EXISTS other"));
    assert!(!writes_after("INSERT INTO t SELECT * FROM t WHERE ward = 11"));
    assert!(writes_after("CREATE TABLE other (a INT)"));
}

#[test]
fn each_index_is_checked_out_once_under_a_number_of_its_own() {
    let mut database = visits(100, true);
    for sql in ["SELECT * FROM t WHERE id = 1", "INSERT INTO t SELECT * FROM t", "DROP INDEX by_id"]
    {
        database.rows(sql);
    }
    assert_eq!(database.ledger.checked_out, [1]);

    let mut database = database.restart(Stop::Clean, 2);
    database.rows("CREATE INDEX by_id ON t (id)");
    assert_eq!(database.ledger.checked_out, [2]);

    let mut database = database.restart(Stop::Clean, 3);
    database.rows("SELECT * FROM t WHERE ward = 1");
    assert_eq!(database.ledger.checked_out, []);
    database.rows("INSERT INTO t SELECT * FROM t");
    assert_eq!(database.rows("SELECT * FROM t WHERE id = 1").len(), 4);
    assert_eq!(database.ledger.checked_out, [2]);
}

#[test]
fn an_index_that_cannot_be_checked_out_is_not_touched_and_breaks_the_tables() {
    let mut database = visits(100, true).restart(Stop::Clean, 2);
    database.ledger.stop = None;
    database.space.take();
    assert!(database.try_rows("SELECT * FROM t WHERE id = 1").is_err());
    assert_eq!(database.space.take(), []);
    assert!(database.tables.is_broken());
    assert!(database.try_rows("SELECT 1").is_err() && database.tables.save().is_err());
}

#[test]
fn dropping_a_table_frees_all_that_it_held() {
    let mut empty = Database::new("SELECT 1");
    empty.tables.save().unwrap();
    for restart in [false, true] {
        let mut database = visits(500, true);
        database.tables.save().unwrap();
        database.rows("INSERT INTO t SELECT * FROM t");
        if restart {
            database = database.restart(Stop::Unclean, 2);
        }
        database.rows("DROP TABLE t");
        database.tables.save().unwrap();
        assert_eq!(database.space.held_bytes(), empty.space.held_bytes());
    }
}

#[test]
fn a_load_creates_its_table_and_indexes_only_when_it_finishes() {
    let mut schema = visits(0, false).tables.schemas().remove(0);
    schema.indexes.push(Index::new("by_note", 3));
    let mut database = Database::new("SELECT 1");
    let mut load = database.tables.begin_load(&schema).unwrap();
    load.push(&Buffer::zeroed(schema.row_width()).unwrap()).unwrap();
    drop(load);
    assert_eq!((database.tables.schemas(), database.space.held_bytes()), (vec![], 0));

    assert_eq!(database.load(&schema, ["1,2,3,x".to_owned()]), Ok(1));
    assert_eq!(database.tables.schemas(), [schema]);
    assert_eq!(database.rows("SELECT * FROM t WHERE note = 'x'"), ["1,2,3,x"]);
}
