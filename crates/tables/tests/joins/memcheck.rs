//! Statements over several tables. This is a module of the `memcheck` test.

use crate::database::visits;
use crate::run;

#[test]
#[ignore = "needs Valgrind"]
fn joins_unions_subqueries_and_intervals_are_oblivious() {
    let mut database = visits(300, false);
    for sql in [
        "SELECT * FROM t a JOIN t b USING (ward) WHERE a.id < 200",
        "SELECT a.id FROM t a, t b WHERE a.note = b.note AND a.cost = b.cost AND a.id >= b.ward",
        "SELECT a.id, b.note FROM t a LEFT JOIN t b ON a.id = b.ward AND a.cost < b.cost",
        "SELECT a.id, b.note FROM t a LEFT JOIN t b ON a.id < b.ward AND b.id < 9",
        "WITH w AS (SELECT id FROM t WHERE cost < 2) SELECT * FROM w UNION SELECT ward FROM t",
        "SELECT note FROM t WHERE id NOT IN (SELECT NULLIF(ward, 3) FROM t WHERE id < 3)",
        "SELECT (SELECT note FROM t WHERE id = 7), EXISTS (SELECT 1 FROM t WHERE id < 0)",
        "SELECT DATE '2020-01-01' + id - INTERVAL '1 month 3 hours' FROM t",
    ] {
        assert!(run(&mut database, sql).is_ok(), "{sql}");
    }
    assert!(run(&mut database, "SELECT (SELECT id FROM t WHERE ward = 1)").is_err());
}
