use oubliette_primitives::Stop;

use crate::database::Database;
use crate::write_traces::{STORAGES, seen, without_paths};

/// Whether any lasting memory holds `word`.
fn holds(database: &mut Database, word: &str) -> bool {
    database.tables.save().unwrap();
    database.space.holds(word.as_bytes())
}

fn purge(database: &mut Database) -> bool {
    database.tables.purge(&mut database.ledger).unwrap()
}

/// Row 7 says `covert`. If there are indexes, that is a key of one, and a value of the other.
fn notes(options: &str) -> Database {
    let mut database = Database::new(&format!(
        "CREATE TABLE t (id INT PRIMARY KEY, note VARCHAR(12) UNIQUE) WITH ({options});
         CREATE TABLE copy (note VARCHAR(12))"
    ));
    let schema = database.tables.schemas().remove(0);
    let note = |id| if id == 7 { "7,covert".into() } else { format!("{id},kept{id}") };
    database.load(&schema, (0..400).map(note)).unwrap();
    database
}

#[test]
fn a_purge_leaves_no_deleted_row_or_replaced_value() {
    let padded = STORAGES.map(|storage| format!("{storage}, pad = 500"));
    for options in STORAGES.into_iter().chain(padded.iter().map(|options| &**options)) {
        for (sql, pad) in [
            ("DELETE FROM t WHERE id = 7", None),
            ("DELETE FROM t WHERE id < 40", None),
            ("DELETE FROM t WHERE id < 9", Some(10)),
            ("UPDATE t SET note = 'other' WHERE id = 7", None),
            ("UPDATE t SET note = NULL WHERE id < 40", None),
        ] {
            let mut database = notes(options);
            assert!(!purge(&mut database) && holds(&mut database, "covert"));
            database.rows("SELECT * FROM t WHERE id = 7");
            database.settings.pad = Some(500);
            database.rows("INSERT INTO copy SELECT note FROM t WHERE id <> 7");
            database.settings.pad = pad;
            database.rows(sql);
            database.settings.pad = None;

            let mut database = database.restart(Stop::Clean, 2);
            let expected = database.restart(Stop::Clean, 3).rows("SELECT * FROM t");
            assert!(purge(&mut database));
            assert!(!holds(&mut database, "covert"), "{sql} with {options}");
            let mut database = database.restart(Stop::Clean, 4);
            assert!(!purge(&mut database), "it is done once");
            assert_eq!(database.rows("SELECT * FROM t"), expected);
            assert_eq!(database.rows("SELECT id FROM t WHERE note = 'kept99'"), ["99"]);
        }
    }
}

#[test]
fn a_purge_leaves_nothing_of_a_transaction_that_was_rolled_back() {
    for options in STORAGES.into_iter().chain(["pad = 500"]) {
        for sql in
            ["INSERT INTO t VALUES (-1, 'undone')", "UPDATE t SET note = 'undone' WHERE id = 7"]
        {
            let mut database = notes(options);
            database.tables.begin();
            database.rows(sql);
            database.tables.rollback(&mut database.ledger).unwrap();
            purge(&mut database);
            assert!(!holds(&mut database, "undone"), "{sql} with {options}");
            assert!(holds(&mut database, "covert"));
        }
    }
}

#[test]
fn a_purge_does_not_show_what_was_deleted() {
    for storage in STORAGES {
        let trace = |id: i32| {
            let mut database = notes(&format!("{storage}, pad = 500"));
            database.rows(&format!("DELETE FROM t WHERE id = {id}"));
            without_paths(seen(&mut database, purge))
        };
        assert!(trace(7) == trace(-1), "{storage}");
        assert_eq!(trace(7).is_empty(), storage.contains("indexed"), "only columns are purged");
    }
}

#[test]
fn no_node_of_an_index_keeps_a_key_that_was_deleted_or_changed() {
    let mut database = Database::new(
        "CREATE TABLE t (id INT PRIMARY KEY, note VARCHAR(12) UNIQUE) WITH (storage = 'indexed')",
    );
    let schema = database.tables.schemas().remove(0);
    let note = |id: u32| format!("{}{id}", if id % 1000 < 150 { "covert" } else { "kept" });
    database.load(&schema, (0..3000).map(|id| format!("{id},{}", note(id)))).unwrap();
    // Whole runs go, one row at a time, so that nodes borrow and merge on every level.
    for id in (0..3000).map(|step| step * 7 % 3000).filter(|id| id % 1000 < 150) {
        assert!(id != 149 || holds(&mut database, "covert"), "the control");
        database.rows(&match id % 3 {
            0 => format!("UPDATE t SET note = 'new{id}' WHERE id = {id}"),
            _ => format!("DELETE FROM t WHERE id = {id}"),
        });
    }
    assert!(!holds(&mut database, "covert") && holds(&mut database, "kept"));
}
