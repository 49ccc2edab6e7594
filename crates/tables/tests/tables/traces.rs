use oubliette_primitives::Stop;
use oubliette_testkit::statistics::look_random;
use oubliette_testkit::{Access, Kind};

use crate::database::{Database, visits};

/// What the host sees of a statement, in a fresh process.
fn trace(database: &mut Database, sql: &str) -> Vec<Access> {
    let mut process = database.restart(Stop::Clean, 2);
    _ = process.try_rows(sql);
    process.space.take()
}

fn alike(database: &mut Database, sql: &str, conditions: [&str; 2]) -> bool {
    let [a, b] = conditions.map(|condition| trace(database, &sql.replace('?', condition)));
    assert!(a.len() > 3, "{sql} did not run");
    a == b
}

#[test]
fn filters_that_match_equally_many_rows_give_the_same_trace() {
    let mut database = visits(6000, false);
    let statements = [
        "SELECT * FROM t WHERE ?",
        "SELECT note FROM t WHERE ? ORDER BY cost DESC LIMIT 5",
        "SELECT cost, COUNT(DISTINCT id), AVG(cost) FROM t WHERE ? GROUP BY cost",
        "INSERT INTO t SELECT * FROM t WHERE ?",
    ];
    let pairs = [
        ["id BETWEEN 0 AND 599", "id BETWEEN 5400 AND 5000000000"],
        ["id BETWEEN 3 AND 9", "id BETWEEN 3000 AND 3006"],
        ["ward = 3 AND id < 6000", "ward = 9 AND id < 99999"],
        ["note LIKE 'n1__'", "note LIKE '%23__'"],
    ];
    for sql in statements {
        for conditions in pairs {
            assert!(alike(&mut database, sql, conditions), "{sql} {conditions:?}");
        }
    }
}

#[test]
fn aggregates_without_groups_hide_how_many_rows_match() {
    let sql = "SELECT COUNT(*), MIN(note), AVG(cost), COUNT(DISTINCT ward) FROM t WHERE ?";
    assert!(alike(&mut visits(6000, false), sql, ["id < 0", "id < 5000"]));
}

#[test]
fn a_failure_does_not_show_its_row() {
    assert!(alike(&mut visits(6000, false), "SELECT 1 / (id - ?) FROM t", ["0", "5999"]));
}

#[test]
fn control_filters_that_match_different_counts_are_told_apart() {
    assert!(!alike(&mut visits(6000, false), "SELECT * FROM t WHERE ?", ["id < 600", "id < 601"]));
}

#[test]
fn index_look_ups_that_find_equally_many_rows_have_the_same_shape() {
    let mut database = visits(6000, true);
    let pairs = [
        ["id = 0", "id = 5999"],
        ["id = -1", "id = 5000000000"],
        ["id BETWEEN 0 AND 19", "id BETWEEN 4321 AND 4340"],
        ["id BETWEEN 9 AND 1", "id BETWEEN 7000 AND 8000"],
    ];
    for conditions in pairs {
        let traces =
            conditions.map(|each| trace(&mut database, &format!("SELECT * FROM t WHERE {each}")));
        let [a, b] = traces.map(|trace| Vec::from_iter(trace.iter().map(Access::shape)));
        assert_eq!(a, b, "{conditions:?}");
    }
}

/// The leaf of the last of the longest paths in a trace, and the number of leaves. The paths before
/// it are evictions, which follow a public schedule.
fn leaf(trace: &[Access]) -> (u64, u64) {
    let paths = trace.iter().filter(|access| access.kind == Kind::Lend);
    let Access { starts, len, .. } = paths.max_by_key(|path| path.starts.len()).unwrap();
    let leaves = 1 << starts.len();
    (starts.last().unwrap() / len % leaves, leaves)
}

fn leaves_look_random(repeats: u64, mut look_up: impl FnMut(u64) -> Vec<Access>) -> bool {
    let (leaves, ranges): (Vec<_>, Vec<_>) = (0..repeats).map(|at| leaf(&look_up(at))).unzip();
    assert!(ranges[0] >= 64);
    look_random(&leaves, ranges[0])
}

const LOOK_UP: &str = "SELECT note FROM t WHERE id = 1234";

#[test]
fn the_leaves_of_a_repeated_look_up_are_uniform_and_independent() {
    let mut database = visits(3000, true);
    assert!(leaves_look_random(10_000, |_| {
        database.space.take();
        assert_eq!(database.rows(LOOK_UP), ["n1234"]);
        database.space.take()
    }));
}

#[test]
fn control_a_look_up_that_is_replayed_from_one_state_is_caught() {
    let mut database = visits(3000, true);
    assert!(!leaves_look_random(300, |seed| {
        let mut process = database.restart(Stop::Clean, seed);
        process.rows(LOOK_UP);
        process.space.take()
    }));
}
