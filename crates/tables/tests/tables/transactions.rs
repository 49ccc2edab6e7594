use oubliette_device::MemoryDevice;
use oubliette_pager::{Key, Pager, StoreId};
use oubliette_primitives::{Buffer, SecretBytes, Stop};
use oubliette_tables::{Outcome, Tables};
use oubliette_testkit::{Kind, TEST, random};

use crate::changes::outcome_of;
use crate::database::{Database, Ledger};
use crate::write_traces::{KEY, STORAGES, copied, notes, seen, without_paths};

fn roll_back(database: &mut Database) {
    database.tables.rollback(&mut database.ledger).unwrap();
}

/// Begins a transaction that changes a few rows near `key`.
fn change_a_few(database: &mut Database, key: u64) {
    database.tables.begin();
    database.rows(&format!("INSERT INTO t VALUES (-{key}, 'new')"));
    database.rows(&format!("UPDATE t SET note = 'newer' WHERE id = -{key}"));
    database.rows(&format!("UPDATE t SET id = id + 100000 WHERE id = {key}"));
    database.rows(&format!("DELETE FROM t WHERE id = {}", key + 1));
}

#[test]
fn rolling_back_a_few_rows_costs_little_and_shows_none_of_them() {
    for storage in STORAGES {
        let [a, b] = [7, 7000].map(|key| {
            let mut database = notes(KEY, storage, 8000);
            change_a_few(&mut database, key);
            without_paths(seen(&mut database, roll_back))
        });
        assert!(a == b && copied(&a) < 8000, "{storage}: {} bytes", copied(&a));
    }
}

#[test]
fn a_change_that_was_undone_never_reaches_the_next_row_in_its_slot() {
    let mut database = notes(KEY, "", 2000);
    change_a_few(&mut database, 7);
    roll_back(&mut database);
    database.rows("INSERT INTO t VALUES (-1, 'next')");
    assert_eq!(database.rows("SELECT * FROM t WHERE note NOT LIKE 'n%' OR id < 0"), ["-1,next"]);
    assert_eq!(database.rows("SELECT COUNT(*), SUM(id) FROM t"), ["2001,1998999"]);
}

#[test]
fn a_rollback_undoes_definitions_and_imports_and_frees_what_they_took() {
    let mut database = notes(KEY, "storage = 'flat'", 300);
    database.rows("CREATE TABLE u (a INT DEFAULT 5 REFERENCES t, b INT)");
    database.rows("CREATE TABLE v (a INT)");
    let before = (database.tables.schemas(), database.tables.status(), database.space.held_bytes());

    database.tables.begin();
    for sql in ["DROP TABLE u", "CREATE TABLE u (c INT PRIMARY KEY)", "CREATE INDEX ON t (note)"] {
        database.rows(sql);
    }
    let mut schema = before.0[0].clone();
    database.load(&schema, (300..900).map(|id| format!("{id},x"))).unwrap();
    assert_eq!(outcome_of(&mut database, "INSERT INTO t VALUES (-1, 'x'), (899, 'x')"), "23505");
    assert_eq!(database.rows("SELECT COUNT(*) FROM t"), ["900"], "a failure undoes no more");
    database.rows("ALTER TABLE t DROP CONSTRAINT t_pkey");
    schema = oubliette_protocol::TableSchema::new("w", before.0[2].columns.clone());
    database.load(&schema, ["1".to_owned()]).unwrap();
    assert!(database.tables.save().is_err() && !database.tables.is_broken());
    roll_back(&mut database);

    let after = (database.tables.schemas(), database.tables.status(), database.space.held_bytes());
    assert_eq!(after, before);
    let mut database = database.restart(Stop::Clean, 2);
    database.rows("INSERT INTO u (b) VALUES (1)");
    assert_eq!(database.rows("SELECT * FROM u"), ["5,1"]);
}

/// The path on which a look-up finds the leaf of one key.
fn path_to_leaf(database: &mut Database) -> Vec<u64> {
    let trace = seen(database, |database| database.rows("SELECT note FROM t WHERE id = 7"));
    trace.into_iter().rfind(|access| access.kind == Kind::Lend).unwrap().starts
}

/// How often in fifty transactions a path that one showed is the next to be shown after `undo`,
/// which is also given the tables as they were saved before.
fn repeated_paths(undo: fn(Database, Database) -> Database) -> usize {
    let mut database = notes(KEY, "storage = 'indexed'", 4000);
    let mut repeats = 0;
    for round in 0..50 {
        let saved = database.restart(Stop::Clean, round);
        database.tables.begin();
        let mut shown = vec![path_to_leaf(&mut database)];
        if round % 2 == 0 {
            database.rows("DELETE FROM t WHERE id = 7");
        } else {
            shown.push(path_to_leaf(&mut database));
            database.rows("DROP TABLE t");
        }
        database = undo(database, saved);
        repeats += usize::from(shown.contains(&path_to_leaf(&mut database)));
    }
    repeats
}

#[test]
fn a_rollback_shows_no_oram_path_again() {
    let repeats = repeated_paths(|mut database, _| {
        roll_back(&mut database);
        database
    });
    assert!(repeats <= 4, "{repeats} of 50 is more than chance");
}

#[test]
fn control_a_rollback_that_restores_the_old_blocks_is_caught() {
    assert_eq!(repeated_paths(|_, saved| saved), 50);
}

const SMALL_BUDGET: usize = 512 << 10;

/// Runs `sql` in a pager's memory, and gives the cells of its rows.
fn cells(tables: &mut Tables<Pager>, ledger: &mut Ledger, sql: &str) -> Vec<u8> {
    let planned = oubliette_sql::plan(sql, &tables.schemas(), &[]).unwrap();
    let parameters = Buffer::classify(&planned.parameters).unwrap();
    match tables.execute(&planned.statement, &parameters, ledger).unwrap() {
        Outcome::Rows { mut rows, .. } => rows.to_buffer().unwrap().declassify(TEST),
        Outcome::Changed(_) => Vec::new(),
    }
}

#[test]
fn a_journal_larger_than_the_budget_spills_and_still_rolls_back() {
    for storage in STORAGES {
        let (device, rng) = (MemoryDevice::new(), &mut random(1));
        let key = Key::generate(rng);
        let pager =
            Pager::create(device.clone(), StoreId([7; 32]), &key, SMALL_BUDGET, rng).unwrap();
        let tables = &mut Tables::new(&pager, rng);
        let ledger = &mut Ledger { stop: Some(Stop::Clean), checked_out: Vec::new() };
        let rows = Vec::from_iter((0..200).map(|id| format!("({id}, 'n{id}')"))).join(", ");
        cells(
            tables,
            ledger,
            &format!("CREATE TABLE t (id {KEY}, note TEXT) WITH ({storage}, text_width = 256)"),
        );
        cells(tables, ledger, &format!("INSERT INTO t VALUES {rows}"));
        let growth = |tables: &mut Tables<Pager>, ledger: &mut Ledger| {
            let before = device.to_vec().len();
            for _ in 0..30 {
                cells(tables, ledger, "UPDATE t SET id = id + 1, note = note || 'x'");
            }
            device.to_vec().len().saturating_sub(before)
        };
        let state = |tables: &mut Tables<Pager>, ledger: &mut Ledger| {
            ["SELECT * FROM t ORDER BY id", "SELECT note FROM t WHERE id = 100"]
                .map(|sql| cells(tables, ledger, sql))
        };
        // The table itself may not fit, so the device first grows to hold that.
        growth(tables, ledger);
        let (unjournalled, before) = (growth(tables, ledger), state(tables, ledger));

        tables.begin();
        let journalled = growth(tables, ledger);
        cells(tables, ledger, "DELETE FROM t WHERE id % 3 = 0");
        let spilled = journalled.saturating_sub(unjournalled);
        assert!(
            spilled > 2 * SMALL_BUDGET,
            "{storage}: {journalled} bytes, {unjournalled} without"
        );
        assert!(state(tables, ledger) != before);
        tables.rollback(ledger).unwrap();
        assert!(state(tables, ledger) == before, "{storage}");
    }
}
