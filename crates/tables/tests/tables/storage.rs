use oubliette_primitives::Stop;
use oubliette_protocol::{Index, StorageMethod};

use crate::changes::outcome_of;
use crate::database::Database;
use crate::write_traces::{KEY, copied, notes, seen, without_paths};

/// The storage of `t`, and the name and the column of each of its indexes.
fn layout(database: &Database) -> String {
    let schema = database.tables.schemas().remove(0);
    let indexes = schema.indexes.iter().map(|index| format!(" {}:{}", index.name, index.column));
    format!("{}{}", schema.storage(), String::from_iter(indexes))
}

#[test]
fn each_storage_method_gets_the_indexes_that_it_needs() {
    for (definition, expected) in [
        ("(a INT, b INT)", "flat"),
        ("(a INT, b INT PRIMARY KEY)", "both t_pkey:1"),
        ("(a INT, b INT PRIMARY KEY) WITH (storage = 'flat')", "flat"),
        ("(a INT, b INT PRIMARY KEY) WITH (STORAGE = Indexed)", "indexed t_pkey:1"),
        ("(a INT, b INT) WITH (storage = 'indexed', pad = '9')", "indexed t_storage:0"),
        ("(a INT, b INT, PRIMARY KEY (b, a)) WITH (storage = 'both')", "both t_pkey:1"),
    ] {
        assert_eq!(layout(&Database::new(&format!("CREATE TABLE t {definition}"))), expected);
    }
}

#[test]
fn a_declared_index_takes_the_place_of_an_implied_one_and_no_row_is_lost() {
    let mut database = notes("INT", "storage = 'indexed'", 100);
    for (sql, outcome, expected) in [
        ("DROP INDEX t_storage", "2BP01", "indexed t_storage:0"),
        ("CREATE INDEX a ON t (id)", "0", "indexed a:0"),
        ("CREATE INDEX b ON t (note)", "0", "indexed a:0 b:1"),
        ("DROP INDEX a", "0", "indexed b:1"),
        ("DROP INDEX b", "0", "indexed t_storage:0"),
        ("ALTER TABLE t ADD UNIQUE (note)", "0", "indexed t_note_key:1"),
        ("ALTER TABLE t DROP CONSTRAINT t_note_key", "0", "indexed t_storage:0"),
    ] {
        assert_eq!((&*outcome_of(&mut database, sql), &*layout(&database)), (outcome, expected));
        assert_eq!(database.rows("SELECT COUNT(*), SUM(id), MAX(note) FROM t"), ["100,4950,n99"]);
    }
    let mut schema = database.tables.schemas().remove(0);
    schema.add_index(Index::new("c", 1));
    assert_eq!(database.load(&schema, ["100,x".to_owned()]), Ok(1));
    assert_eq!(layout(&database), "indexed c:1");
    assert_eq!(database.rows("SELECT id FROM t WHERE note = 'x'"), ["100"]);
}

#[test]
fn flat_storage_keeps_its_keys_without_an_index_until_one_is_asked_for() {
    let mut database = notes(KEY, "storage = 'flat'", 100);
    assert_eq!(outcome_of(&mut database, "INSERT INTO t VALUES (7, 'again')"), "23505");
    assert_eq!(database.ledger.checked_out, []);
    database.rows("CREATE INDEX ON t (id)");
    assert_eq!(database.tables.schemas()[0].storage(), StorageMethod::Both);
}

#[test]
fn bad_options_are_refused_by_name() {
    for (options, state, named) in [
        ("oids = true", "0A000", "oids"),
        ("toast.storage = 'flat'", "0A000", "toast.storage"),
        ("storage = 'heap'", "22023", "'flat', 'indexed' or 'both'"),
        ("storage = 'flat', storage = 'both'", "22023", "only once"),
        ("pad = 0", "22023", "pad"),
        ("pad = -5", "22023", "pad"),
        ("pad = 1.5", "22023", "pad"),
        ("pad = 1 + 1", "22023", "pad"),
        ("pad = 99999999999", "22023", "268435456"),
    ] {
        let mut database = Database::new("SELECT 1");
        let sql = format!("CREATE TABLE t (a INT) WITH ({options})");
        let failure = database.try_rows(&sql).unwrap_err();
        assert!(failure.state.as_str() == state && failure.message.contains(named), "{failure}");
        assert_eq!(database.tables.schemas(), []);
    }
}

#[test]
fn indexed_storage_has_no_flat_copy() {
    let [indexed, both] = ["storage = 'indexed'", "storage = 'both'"].map(|options| {
        let mut database = notes(KEY, options, 1000);
        database.rows("UPDATE t SET note = 'x'");
        database.space.held_bytes()
    });
    assert_eq!(both - indexed, 1000 * (5 + 17 + 2));
}

#[test]
fn a_linear_scan_uses_no_oram_and_shows_nothing_of_where_the_rows_lie() {
    let scan_after = |key: u64, sql: &str| {
        let mut database = notes(KEY, "storage = 'indexed'", 2000).restart(Stop::Unclean, key);
        database.rows(&format!("UPDATE t SET id = -1 WHERE id = {key}"));
        let mut database = database.restart(Stop::Clean, key);
        let mut rows = Vec::new();
        let trace = seen(&mut database, |database| rows = database.rows(sql));
        (trace, database.ledger.checked_out, rows)
    };
    let sql = "SELECT id FROM t WHERE note < 'n2'";
    let ((a, checked_out, rows), (b, ..)) = (scan_after(5, sql), scan_after(1500, sql));
    assert!(a == b && checked_out.is_empty());
    assert_eq!(rows[..4], ["0", "1", "10", "11"], "the order of the keys, and not of the blocks");

    let sql = "SELECT note FROM t WHERE id = 7";
    assert!(scan_after(5, sql).0 != scan_after(1500, sql).0, "the control: paths do differ");
}

const BY_KEY: [&str; 4] = [
    "UPDATE t SET note = 'x' WHERE id = 7",
    "UPDATE t SET id = -1 WHERE id = 8 AND note <> ''",
    "DELETE FROM t WHERE id = 9",
    "INSERT INTO t VALUES (-2, 'x')",
];

/// The bytes that each of [`BY_KEY`] copies, which leaves out the paths of ORAMs.
fn costs(mut database: Database) -> [u64; 4] {
    // The first insertion after a build may widen a small upper level of the tree.
    database.rows("INSERT INTO t VALUES (-3, 'x')");
    BY_KEY.map(|sql| copied(&seen(&mut database, |database| database.rows(sql))))
}

#[test]
fn a_change_by_key_never_sweeps_a_table_that_has_an_index() {
    let mut plain_index = notes("INT", "", 8000);
    plain_index.rows("CREATE INDEX ON t (id)");
    for database in [notes(KEY, "", 8000), notes(KEY, "storage = 'indexed'", 8000), plain_index] {
        let costs = costs(database);
        assert!(costs.iter().all(|&bytes| bytes < 2000), "{costs:?}");
    }
    let flat = costs(notes(KEY, "storage = 'flat'", 8000));
    assert!(flat.iter().all(|&bytes| bytes > 8000), "the control: {flat:?}");
}

#[test]
fn the_flat_copy_catches_up_once_and_shows_only_how_many_changes_waited() {
    for changes in [3, 40] {
        let scans = |key: fn(u64) -> u64, changes| {
            let mut database = notes(KEY, "", 1000);
            for at in 0..changes {
                database.rows(&format!("UPDATE t SET note = 'x' WHERE id = {}", key(at)));
            }
            let mut database = database.restart(Stop::Clean, 2);
            [(); 2].map(|()| seen(&mut database, |it| it.rows("SELECT MAX(note) FROM t")))
        };
        let [first, second] = scans(|at| at, changes);
        let others: [fn(u64) -> u64; 3] = [|at| 999 - 7 * at, |_| 500, |_| 5000];
        assert!(others.into_iter().all(|key| scans(key, changes)[0] == first));
        assert!(copied(&second) < copied(&first) / 2);
        assert!(scans(|at| at, changes + 1)[0] != first, "the control: their number shows");
    }
}

#[test]
fn an_update_by_a_unique_key_hides_whether_it_exists() {
    let update = |id, key| {
        let sql = format!("UPDATE t SET note = 'x' WHERE id = {key}");
        let mut database = notes(id, "storage = 'both'", 1000);
        without_paths(seen(&mut database, |database| database.rows(&sql)))
    };
    assert!(update(KEY, 7) == update(KEY, -1));
    assert!(update("INT", 7) != update("INT", -1), "the control: a plain index shows the count");
}

#[test]
fn a_write_is_explained_by_the_steps_that_it_takes() {
    let by_key = "UPDATE t SET note = 'x' WHERE id = 7";
    let insert = "INSERT INTO t VALUES (-1, 'x')";
    for (options, sql, said, unsaid) in [
        ("", by_key, "Look up one key in unique index t_pkey", "how many"),
        ("", "DELETE FROM t WHERE id > 1 AND id < 5", "Look up a range in index t_pkey", "Scan"),
        ("storage = 'flat'", by_key, "by a sweep", "index"),
        ("storage = 'indexed'", "DELETE FROM t", "Linear scan of index t_pkey", "sweep"),
        ("", insert, "Fast insert into t", "padded"),
        ("pad = 50", insert, "reusing free slots", "Fast"),
        ("pad = 50", "DELETE FROM t WHERE id < 5", "Rows to change [50 rows]", "how many"),
        ("storage = 'flat'", by_key, "Rows to change [1 row]", "how many"),
        ("", "INSERT INTO t (id) SELECT id FROM p", "slot: the padded number", "slot: the number"),
        ("", "INSERT INTO t (id) SELECT -id FROM t", "slot: the number", "padded"),
        (
            "",
            "DELETE FROM t WHERE id IN (SELECT id FROM p)",
            "Rows to change [20 rows]",
            "how many rows are",
        ),
    ] {
        let mut database = notes(KEY, options, 20);
        database.rows("CREATE TABLE p (id INT) WITH (pad = 9)");
        let steps = database.tables.explain(&database.plan(sql).unwrap().statement).unwrap();
        let text =
            String::from_iter(steps.iter().map(|it| format!("{}: {}\n", it.action, it.learns)));
        assert!(text.contains(said) && !text.contains(unsaid), "{sql} with {options}:\n{text}");
    }
}
