use oubliette_operators::Context;
use oubliette_protocol::{Action, Expr, JoinKind, Plan, SqlState, Statement, Type};
use oubliette_testkit::Kind;

use crate::database::{Database, visits};

#[test]
fn a_join_that_is_too_large_is_refused_and_changes_nothing() {
    let mut database = visits(12_000, false);
    for sql in [
        "SELECT COUNT(*) FROM t a, t b",
        "SELECT 1 FROM t a LEFT JOIN t b ON a.id < b.id",
        "SELECT 1 FROM t a JOIN t b ON a.id * 0 = b.id * 0",
        "SELECT b.* FROM t a JOIN (SELECT ward, note::char(400) FROM t) b USING (ward)",
        "INSERT INTO t SELECT a.* FROM t a, t b UNION ALL SELECT * FROM t",
    ] {
        let failure = database.try_rows(sql).unwrap_err();
        assert_eq!(failure.state, SqlState::LIMIT_EXCEEDED, "{sql}");
        assert!(failure.message.starts_with("a join of 144"), "{failure}");
    }
    assert_eq!(database.rows("SELECT COUNT(*) FROM t"), ["12000"]);
}

/// The message of a statement that is refused before it holds any pair, and leaves all as it was.
#[track_caller]
fn refusal(database: &mut Database, sql: &str) -> String {
    database.space.take();
    let failure = database.try_rows(sql).unwrap_err();
    let written = database.space.take().into_iter().filter(|access| access.kind == Kind::Write);
    assert!(written.map(|access| access.len).sum::<u64>() < 8 << 20, "{sql}");
    assert_eq!(failure.state, SqlState::LIMIT_EXCEEDED, "{sql}: {failure}");
    assert!(failure.help.is_some() && !database.tables.is_broken(), "{sql}");
    failure.message
}

#[test]
fn a_chain_of_joins_is_refused_before_its_first_pairs_are_held() {
    let mut database = visits(9_000, false);
    let chain = "SELECT a.id, b.id, c.id FROM t a, t b, t c";
    for pad in [None, Some(1), Some(u64::MAX)] {
        database.settings.pad = pad;
        let message = refusal(&mut database, chain);
        assert_eq!(message, "a join of 729000000000 rows is over the limit of 100000000");
    }
    let keyed = "SELECT 1 FROM t a JOIN t b USING (id) JOIN t c USING (id)";
    assert!(refusal(&mut database, keyed).starts_with("a join of 729000000000 rows"));
    database.settings.pad = None;
    let counted = format!("{chain} WHERE a.id >= 0 AND b.id >= 0 AND c.id >= 0");
    assert!(refusal(&mut database, &counted).starts_with("a join of 729000000000 rows"));
}

#[test]
fn no_step_holds_more_than_the_limit_however_its_rows_were_made() {
    let mut database = visits(600, false);
    database.rows("CREATE TABLE w (a CHAR(30000))");
    let wide = "SELECT (a.note || b.note)::char(30000) AS x FROM t a, t b";
    for (what, sql) in [
        ("a result", "?"),
        ("a result", "INSERT INTO w ?"),
        ("a sort", "? ORDER BY 1"),
        ("a grouping", "SELECT COUNT(DISTINCT x) FROM (?) s"),
        ("a union", "? UNION ALL ?"),
        ("a join", "SELECT x FROM (?) s, (SELECT 1) one"),
        ("a join", "SELECT 1 FROM w JOIN (?) s ON x = w.a"),
        ("a join", "DELETE FROM w WHERE a IN (?)"),
    ] {
        for pad in [None, Some(1 << 20)] {
            database.settings.pad = pad;
            let message = refusal(&mut database, &sql.replace('?', wide));
            assert!(message.ends_with("bytes is over the limit of 4 GiB"), "{sql}: {message}");
            assert!(message.starts_with(&format!("{what} of 360000 rows")), "{sql}: {message}");
        }
    }
}

#[test]
fn a_step_may_hold_a_few_times_a_table_of_any_size() {
    let context = Context::new(&[], &[]).unwrap();
    context.allow_for(10 << 30);
    context.allow_for(1);
    assert!(context.admit("a sort", 1 << 30, 40).is_ok());
    assert!(context.admit("a sort", 1 << 30, 41).is_err());
}

#[test]
fn the_greatest_limit_offset_and_padding_take_no_room() {
    let (mut database, most) = (visits(20, true), i64::MAX);
    for pad in [None, Some(u64::MAX)] {
        database.settings.pad = pad;
        for (sql, rows) in [
            (format!("SELECT id FROM t WHERE ward = 1 ORDER BY id LIMIT {most}"), 2),
            (format!("SELECT id FROM t WHERE ward = 1 ORDER BY id LIMIT {most} OFFSET {most}"), 0),
            ("SELECT ward FROM t a JOIN t b USING (ward) GROUP BY ward".into(), 10),
            ("SELECT id FROM t WHERE id < 3".into(), 3),
        ] {
            assert_eq!(database.rows(&sql).len(), rows, "{sql}");
        }
    }
    database.settings.pad = Some(0);
    assert_eq!(database.try_rows("SELECT 1").unwrap_err().state, SqlState::PROTOCOL_VIOLATION);
}

/// Any cross product of these tables would be refused.
#[test]
fn tables_are_joined_in_an_order_that_needs_no_cross_product() {
    let mut database = visits(10_001, false);
    for sql in [
        "SELECT COUNT(*) FROM t a, t b, t c WHERE b.id = c.id AND c.id = a.id",
        "SELECT COUNT(*) FROM t a, t b WHERE (a.id = b.id AND a.ward < 5) OR (a.id = b.id AND b.ward > 4)",
    ] {
        assert_eq!(database.rows(sql), ["10001"]);
    }
}

#[test]
fn steps_whose_parts_do_not_fit_together_are_refused() {
    let scan = |column| Box::new(Plan::Scan { table: "t".into(), columns: vec![column] });
    let join = |keys, kind| Plan::Join { left: scan(0), right: scan(3), keys, kind };
    let mut database = visits(3, false);
    for plan in [
        join(vec![[Expr::Column(0), Expr::Column(0)]], JoinKind::Inner),
        join(vec![[Expr::Column(1), Expr::Column(0)]], JoinKind::Inner),
        join(Vec::new(), JoinKind::Left(Some(Expr::Column(1)))),
        Plan::Union(Vec::new()),
        Plan::Union(vec![*scan(0), *scan(1)]),
        Plan::Member { input: scan(0), value: Expr::Column(0), set: scan(3) },
        Plan::Member { input: scan(0), value: Expr::Column(0), set: Box::new(Plan::OneRow) },
        Plan::Let { input: scan(0), parameter: 0, value: scan(0) },
        Plan::Let { input: scan(0), parameter: 1, value: scan(0) },
    ] {
        let statement = Statement {
            action: Action::Query { plan },
            parameters: vec![Type::Boolean],
            settings: Default::default(),
        };
        let failure = database.execute(&statement, &[0, 0]).err().unwrap();
        assert_eq!(failure.state, SqlState::PROTOCOL_VIOLATION, "{statement:?}");
    }
}
