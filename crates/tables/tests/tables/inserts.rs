use std::collections::BTreeMap;

use oubliette_primitives::MemoryId;
use oubliette_protocol::InsertMethod::{self, Fast, Reuse};
use oubliette_testkit::{Access, Kind};

use crate::changes::outcome_of;
use crate::write_traces::{KEY, STORAGES, notes, seen};

/// The widths of the cells of `id` and `note`, and of the mark of a free slot.
const WIDTHS: [u64; 3] = [5, 17, 2];

/// The trace of inserting one row after the row `deleted` has gone, and the rows that result.
fn insert(rows: u64, deleted: u64, forced: Option<InsertMethod>) -> (Vec<Access>, Vec<String>) {
    let mut database = notes("INT", "", rows);
    database.rows(&format!("DELETE FROM t WHERE id = {deleted}"));
    database.settings.insert = forced;
    let trace = seen(&mut database, |database| database.rows("INSERT INTO t VALUES (-1, 'new')"));
    (trace, database.rows("SELECT id FROM t"))
}

/// For each of the table's columns, the first byte and the number of bytes that are written.
fn written(trace: &[Access]) -> Vec<(u64, u64)> {
    let mut spans = BTreeMap::new();
    let of_columns = |access: &&Access| access.memory <= MemoryId(WIDTHS.len() as u64);
    for write in trace.iter().filter(of_columns).filter(|access| access.kind == Kind::Write) {
        spans.entry(write.memory).or_insert((write.starts[0], 0)).1 += write.len;
    }
    spans.into_values().collect()
}

#[test]
fn the_fast_insert_writes_one_slot_after_the_last_and_reads_none() {
    let (trace, rows) = insert(500, 7, Some(Fast));
    assert_eq!(written(&trace), [(500 * 5, 5), (500 * 17, 17)]);
    assert!(trace.iter().all(|access| access.kind != Kind::Read || access.len <= 26));
    assert_eq!(rows.last().unwrap(), "-1");
}

#[test]
fn the_reusing_insert_rewrites_every_slot_whichever_was_free() {
    let (trace, rows) = insert(500, 7, Some(Reuse));
    assert_eq!(written(&trace), WIDTHS.map(|width| (0, 500 * width)));
    assert_eq!(rows[6..9], ["6", "-1", "8"]);
    assert!(trace == insert(500, 499, Some(Reuse)).0);
    assert!(trace != insert(500, 7, Some(Fast)).0, "the control: the two inserts differ");
}

#[test]
fn free_slots_are_reused_where_there_are_some_and_a_sweep_is_cheap() {
    for (rows, deleted, expected) in [(500, 7, Reuse), (500, 9999, Fast), (5000, 7, Fast)] {
        assert!(insert(rows, deleted, None) == insert(rows, deleted, Some(expected)));
    }
}

#[test]
fn a_padded_table_refuses_the_fast_insert() {
    let mut database = notes("INT", "pad = 10", 0);
    database.settings.insert = Some(Fast);
    assert_eq!(outcome_of(&mut database, "INSERT INTO t VALUES (1, 'x')"), "0A000");
}

#[test]
fn a_table_under_steady_churn_stops_growing() {
    let ways = [(None, None, false), (Some(Fast), None, false), (Some(Fast), None, true)];
    let cases = STORAGES.into_iter().flat_map(|storage| ways.map(|way| (storage, way)));
    for (storage, (insert, pad, in_transactions)) in
        cases.chain([(STORAGES[0], (None, Some(60), false))])
    {
        let mut database = notes(KEY, storage, 100);
        (database.settings.insert, database.settings.pad) = (insert, pad);
        let (step, rounds) = if pad.is_some() { (50, 240) } else { (10, 60) };
        let sizes = Vec::from_iter((0..rounds).map(|round| {
            if in_transactions {
                database.tables.begin();
            }
            let gone = (round + 1) * step;
            database.rows(&format!("INSERT INTO t SELECT id + 100, note FROM t WHERE id < {gone}"));
            database.rows(&format!("DELETE FROM t WHERE id < {gone}"));
            if pad.is_some() {
                // Only a write without padding may show that a table has room to give back.
                database.settings.pad = None;
                database.rows("UPDATE t SET id = id WHERE id = -1");
                database.settings.pad = pad;
            }
            database.tables.commit(&mut database.ledger).unwrap();
            database.space.take();
            database.space.held_bytes()
        }));
        let (early, late) = sizes.split_at(sizes.len() / 2);
        let [early, late] = [early, late].map(|sizes| *sizes.iter().max().unwrap());
        assert!(late <= early + early / 10, "{storage} {insert:?} {pad:?}: {early}, then {late}");
        assert_eq!(database.rows("SELECT COUNT(*) FROM t"), ["100"]);
    }
}
