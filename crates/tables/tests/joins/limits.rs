use oubliette_protocol::{Action, Expr, JoinKind, Plan, SqlState, Statement, Type};

use crate::database::visits;

#[test]
fn a_join_that_is_too_large_is_refused_and_changes_nothing() {
    let mut database = visits(12_000, false);
    for sql in [
        "SELECT COUNT(*) FROM t a, t b",
        "SELECT 1 FROM t a LEFT JOIN t b ON a.id < b.id",
        "SELECT 1 FROM t a JOIN t b ON a.id * 0 = b.id * 0",
        "SELECT b.* FROM t a JOIN (SELECT ward, note::varchar(400) FROM t) b USING (ward)",
        "INSERT INTO t SELECT a.* FROM t a, t b UNION ALL SELECT * FROM t",
    ] {
        let failure = database.try_rows(sql).unwrap_err();
        assert_eq!(failure.state, SqlState::LIMIT_EXCEEDED, "{sql}");
        assert!(failure.message.starts_with("a join of 144"), "{failure}");
    }
    assert_eq!(database.rows("SELECT COUNT(*) FROM t"), ["12000"]);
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
        let names = vec!["x".to_owned(); plan.width()];
        let statement = Statement {
            action: Action::Query { plan, names },
            parameters: vec![Type::Boolean],
            settings: Default::default(),
        };
        let failure = database.execute(&statement, &[0, 0]).err().unwrap();
        assert_eq!(failure.state, SqlState::PROTOCOL_VIOLATION, "{statement:?}");
    }
}
