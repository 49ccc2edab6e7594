use oubliette_primitives::Buffer;
use oubliette_protocol::limits::MAX_DEPTH;
use oubliette_protocol::{
    Action, Aggregate, AggregateFunction, Column, Expr, Failure, Function, Index, JoinKind, Plan,
    Range, SortKey, SqlState, Statement, TableSchema, Type,
};
use oubliette_tables::Outcome;

use crate::database::{Database, visits};

fn contents(database: &mut Database) -> impl PartialEq + std::fmt::Debug + use<> {
    let rows = ["SELECT * FROM t", "SELECT * FROM t WHERE id = 1"].map(|sql| database.rows(sql));
    (rows, database.tables.schemas(), database.tables.status(), database.space.held_bytes())
}

#[track_caller]
fn assert_refused<T>(state: SqlState, work: impl FnOnce(&mut Database) -> Result<T, Failure>) {
    let mut database = visits(20, true);
    let before = contents(&mut database);
    assert_eq!(work(&mut database).err().map(|failure| failure.state), Some(state));
    assert_eq!(contents(&mut database), before);
}

fn query(plan: Plan, parameters: &[Type]) -> Statement {
    let action = Action::Query { plan };
    Statement { action, parameters: parameters.to_vec(), settings: Default::default() }
}

fn scan(column: usize) -> Box<Plan> {
    Box::new(Plan::Scan { table: "t".into(), columns: vec![column] })
}

fn project(expr: Expr) -> Plan {
    Plan::Project { input: scan(0), columns: vec![expr] }
}

fn nested(depth: usize, function: Function) -> Expr {
    (0..depth).fold(Expr::Column(0), |inner, _| Expr::Call(function, vec![inner]))
}

#[test]
fn hostile_plans_are_refused() {
    let ranges = vec![Range { low: 0, high: 0, single: true }];
    let within = Expr::Within { value: Box::new(Expr::Column(0)), ranges };
    let key = SortKey { column: 1, descending: false, nulls_first: false };
    let sum = Aggregate { function: AggregateFunction::Sum, argument: None, distinct: false };
    let cases = [
        (SqlState::UNDEFINED_TABLE, Plan::Scan { table: "u".into(), columns: vec![0] }),
        (SqlState::PROTOCOL_VIOLATION, *scan(usize::MAX)),
        (SqlState::PROTOCOL_VIOLATION, project(Expr::Column(usize::MAX))),
        (SqlState::PROTOCOL_VIOLATION, project(Expr::Parameter(1))),
        (SqlState::PROTOCOL_VIOLATION, Plan::Filter { input: scan(0), condition: within }),
        (SqlState::PROTOCOL_VIOLATION, Plan::Filter { input: scan(0), condition: Expr::Column(0) }),
        (SqlState::PROTOCOL_VIOLATION, Plan::Sort { input: scan(0), keys: vec![key] }),
        (
            SqlState::PROTOCOL_VIOLATION,
            Plan::Aggregate { input: scan(0), keys: vec![], aggregates: vec![sum] },
        ),
        (SqlState::UNDEFINED_FUNCTION, project(nested(1, Function::Length))),
        (SqlState::TOO_COMPLEX, project(nested(MAX_DEPTH, Function::Negate))),
    ];
    for (state, plan) in cases {
        assert_refused(state, |database| database.execute(&query(plan, &[Type::BigInt]), &[0; 9]));
    }
}

fn target() -> Box<Plan> {
    Box::new(Plan::Target { table: "t".into(), columns: vec![0, 1, 2, 3] })
}

fn picked(input: Box<Plan>, columns: [usize; 5]) -> Plan {
    Plan::Project { input, columns: columns.map(Expr::Column).into() }
}

fn product(left: Box<Plan>, right: Box<Plan>, kind: JoinKind) -> Box<Plan> {
    Box::new(Plan::Join { left, right, keys: vec![], kind })
}

fn delete(rows: Plan) -> Statement {
    Statement::new(Action::Delete { table: "t".into(), rows, clauses: Default::default() })
}

#[test]
fn a_change_is_refused_unless_its_rows_and_slots_are_the_stored_ones() {
    let mut moved = Vec::from_iter((0..4).map(Expr::Column));
    moved.push(Expr::Call(Function::Negate, vec![Expr::Column(4)]));
    for rows in [
        Plan::Scan { table: "t".into(), columns: vec![0, 1, 2, 3] },
        Plan::Target { table: "t".into(), columns: vec![0, 1, 2] },
        Plan::Project { input: target(), columns: moved },
        picked(product(target(), scan(0), JoinKind::Inner), [5, 1, 2, 3, 4]),
        picked(product(target(), target(), JoinKind::Inner), [0, 1, 2, 3, 9]),
        picked(product(scan(0), target(), JoinKind::Left(None)), [1, 2, 3, 4, 5]),
        Plan::Union(vec![*target()]),
    ] {
        assert_refused(SqlState::PROTOCOL_VIOLATION, |database| {
            database.execute(&delete(rows), &[])
        });
    }
    assert_refused(SqlState::PROTOCOL_VIOLATION, |it| it.execute(&query(*target(), &[]), &[]));
}

#[test]
fn a_row_that_a_change_gives_many_times_is_changed_once() {
    for exact_counts in [false, true] {
        let mut database = visits(20, true);
        let mut statement =
            delete(picked(product(scan(0), target(), JoinKind::Inner), [1, 2, 3, 4, 5]));
        statement.settings.exact_counts = exact_counts;
        assert!(matches!(database.execute(&statement, &[]), Ok(Outcome::Changed(20))));
        assert_eq!(database.tables.status()[0].rows, 0);
        assert!(database.rows("SELECT * FROM t WHERE id = 1").is_empty());
    }
}

#[test]
fn the_deepest_plans_run_on_the_stack_of_an_enclave() {
    let keys = vec![Expr::Column(0)];
    let group =
        |input, _| Box::new(Plan::Aggregate { input, keys: keys.clone(), aggregates: vec![] });
    let pass = |input, _| Box::new(Plan::Project { input, columns: keys.clone() });
    let depth = MAX_DEPTH - 2;
    let mut plans = vec![*(0..depth).fold(scan(0), group), *(0..depth).fold(scan(0), pass)];
    plans.extend([Function::Negate, Function::Coalesce].map(|of| project(nested(depth, of))));
    let run = || {
        let mut database = visits(20, false);
        plans.into_iter().all(|plan| database.execute(&query(plan, &[]), &[]).is_ok())
    };
    assert!(std::thread::Builder::new().stack_size(192 << 10).spawn(run).unwrap().join().unwrap());
}

#[test]
fn values_of_the_wrong_length_are_refused() {
    let wrong = SqlState::PROTOCOL_VIOLATION;
    assert_refused(wrong, |database| database.execute(&query(*scan(0), &[Type::Int]), &[0; 4]));
    let schema = visits(0, false).tables.schemas().remove(0);
    assert_refused(wrong, |database| {
        database.execute(&Statement::insert_rows(&schema, 2), &[0; 30])
    });
    assert_refused(wrong, |database| {
        database.tables.begin_load(&schema)?.push(&Buffer::zeroed(31)?)
    });
}

#[test]
fn an_insert_that_one_value_fails_adds_no_row() {
    let cases = [
        (SqlState::DIVISION_BY_ZERO, "INSERT INTO t (id) SELECT id % id FROM t"),
        (SqlState::NUMBER_OUT_OF_RANGE, "INSERT INTO t (ward) SELECT id * 2000 FROM t"),
        (SqlState::NUMBER_OUT_OF_RANGE, "INSERT INTO t (id) VALUES (1), (2147483647 + 1)"),
    ];
    for (state, sql) in cases {
        assert_refused(state, |database| database.try_rows(sql));
    }
}

#[test]
fn a_row_too_wide_for_its_index_is_refused_before_any_change() {
    let types = [Type::Varchar(32_000), Type::Varchar(32_000), Type::Int];
    let columns = ["a", "b", "c"].into_iter().zip(types).map(|(name, ty)| Column::new(name, ty));
    let mut schema = TableSchema::new("wide", columns.collect());
    for column in [0, 2] {
        schema.indexes = vec![Index::new("i", column)];
        let create = Statement::new(Action::Create(schema.clone().into()));
        assert_refused(SqlState::LIMIT_EXCEEDED, |database| database.execute(&create, &[]));
        assert_refused(SqlState::LIMIT_EXCEEDED, |database| database.tables.begin_load(&schema));
    }
    let mut database =
        Database::new("CREATE TABLE w (a VARCHAR(4092), b VARCHAR(4091)) WITH (text_width = 4091)");
    database.rows("CREATE INDEX ON w (b)");
    let failure = database.try_rows("ALTER TABLE w SET (text_width = 4092)").unwrap_err();
    assert_eq!((failure.state, database.tables.is_broken()), (SqlState::LIMIT_EXCEEDED, false));
}

#[test]
fn indexed_text_is_refused_with_the_limit_that_holds() {
    let mut database = Database::new("CREATE TABLE w (a TEXT)");
    database.rows("CREATE INDEX ON w (a)");
    let insert = |bytes| format!("INSERT INTO w VALUES ('{}')", "x".repeat(bytes));
    database.rows(&insert(2048));
    let failure = database.try_rows(&insert(2049)).unwrap_err();
    assert!(failure.message.contains("at most 2048 bytes"), "{}", failure.message);
}

#[test]
fn a_load_must_suit_the_catalog_at_its_start_and_at_its_finish() {
    let mut schema = TableSchema::new("t", vec![Column::new("id", Type::Int)]);
    assert_refused(SqlState::TYPE_MISMATCH, |database| database.tables.begin_load(&schema));
    schema.name = "u".into();
    let mut database = visits(20, true);
    let load = database.tables.begin_load(&schema).unwrap();
    database.rows("CREATE TABLE u (id BIGINT)");
    let failure = database.tables.finish_load(load, &mut database.ledger).unwrap_err();
    assert_eq!((failure.state, database.tables.is_broken()), (SqlState::TYPE_MISMATCH, false));
    schema.indexes.push(Index::new("by_id", 0));
    assert_refused(SqlState::DUPLICATE_TABLE, |database| database.tables.begin_load(&schema));
}
