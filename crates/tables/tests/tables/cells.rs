//! No client can store a cell that is not a value of its type.

use oubliette_primitives::Buffer;
use oubliette_protocol::{
    Action, Date, Expr, Failure, Function, Plan, Source, SqlState, Statement, Timestamp, Type,
};

use crate::database::Database;

type Cells = Vec<Vec<u8>>;

/// A type, cells at the edges of what it allows, and cells just beyond.
fn cases() -> Vec<(&'static str, Cells, Cells)> {
    let cell = |payload: &[u8]| [&[1], payload].concat();
    let texts = |texts: &[&[u8; 4]]| Vec::from_iter(texts.iter().map(|text| cell(*text)));
    let days = |days: [i32; 2]| days.map(|days| cell(&days.to_le_bytes())).to_vec();
    let micros = |micros: [i64; 2]| micros.map(|micros| cell(&micros.to_le_bytes())).to_vec();
    let units = |units: &[i128]| Vec::from_iter(units.iter().map(|it| cell(&it.to_le_bytes())));
    let (first, last) = (Date::MIN.days(), Date::MAX.days());
    let (start, end) = (Timestamp::MIN.micros(), Timestamp::MAX.micros());
    let limit = 10_i128.pow(38);
    vec![
        (
            "VARCHAR(4)",
            texts(&[b"\0\0\0\0", b"abc ", b"\xf4\x8f\xbf\xbf"]),
            texts(&[b"a\xff\0\0", b"abc\xc3", b"\xed\xa0\x80\0", b"a\0b\0", b"\0\0\0a"]),
        ),
        ("CHAR(4)", texts(&[b" a b"]), texts(&[b"a \0\0", b"abc ", b"\xc0\x80\0\0"])),
        ("DATE", days([first, last]), days([first - 1, last + 1])),
        ("TIMESTAMP", micros([start, end]), micros([start - 1, end + 1])),
        ("NUMERIC(3,1)", units(&[-999, 999]), units(&[-1000, 1000])),
        ("NUMERIC(38,0)", units(&[1 - limit, limit - 1]), units(&[limit, i128::MIN])),
    ]
}

/// Ways to store one cell in `t`, whose one column is of its type.
type Way = fn(&mut Database, &[u8]) -> Result<(), Failure>;

const AS_ROWS: [Way; 3] = [insert, load, make_default];
const AS_PARAMETERS: [Way; 2] = [insert_computed, update];

fn ty(database: &Database) -> Type {
    database.tables.schemas()[0].columns[0].ty
}

fn send(database: &mut Database, action: Action, cell: &[u8]) -> Result<(), Failure> {
    let statement = Statement { parameters: vec![ty(database)], ..Statement::new(action) };
    database.execute(&statement, cell).map(drop).map_err(Failure::narrowed)
}

fn insert(database: &mut Database, cell: &[u8]) -> Result<(), Failure> {
    let statement = Statement::insert_rows(&database.tables.schemas()[0], 1);
    database.execute(&statement, cell).map(drop).map_err(Failure::narrowed)
}

fn load(database: &mut Database, cell: &[u8]) -> Result<(), Failure> {
    let mut load = database.tables.begin_load(&database.tables.schemas()[0])?;
    load.push(&Buffer::classify(&[&vec![0; cell.len()], cell, &vec![0; cell.len()]].concat())?)?;
    database.tables.finish_load(load, &mut database.ledger).map(drop)
}

fn make_default(database: &mut Database, cell: &[u8]) -> Result<(), Failure> {
    let mut schema = database.tables.schemas().remove(0);
    schema.name = format!("u{cell:?}").replace(", ", "");
    schema.columns[0].default = Some(oubliette_protocol::ColumnDefault::Constant(ty(database)));
    database
        .execute(&Statement::new(Action::Create(schema.into())), cell)
        .map(drop)
        .map_err(Failure::narrowed)
}

fn computed() -> Expr {
    Expr::Call(Function::Coalesce, vec![Expr::Parameter(0), Expr::Parameter(0)])
}

fn insert_computed(database: &mut Database, cell: &[u8]) -> Result<(), Failure> {
    let plan = Plan::Project { input: Box::new(Plan::OneRow), columns: vec![computed()] };
    send(
        database,
        Action::Insert {
            table: "t".into(),
            source: Source::Plans(vec![plan]),
            clauses: Default::default(),
        },
        cell,
    )
}

fn update(database: &mut Database, cell: &[u8]) -> Result<(), Failure> {
    let rows = Plan::Target { table: "t".into(), columns: vec![0] };
    let action = Action::Update {
        table: "t".into(),
        rows,
        assignments: vec![(0, computed())],
        clauses: Default::default(),
    };
    send(database, action, cell)
}

fn table(ty: &str, options: &str) -> Database {
    // Text gets just the width of its length, which the cells here have.
    let width = ty.split(['(', ')']).nth(1).filter(|_| ty.contains("CHAR"));
    let options = match (width, options.strip_suffix(')')) {
        (Some(width), Some(others)) => format!("{others}, text_width = {width})"),
        (Some(width), None) => format!("WITH (text_width = {width})"),
        (None, _) => options.into(),
    };
    Database::new(&format!("CREATE TABLE t (a {ty}) {options}; INSERT INTO t VALUES (NULL)"))
}

#[track_caller]
fn assert_refused(database: &mut Database, way: Way, cell: &[u8]) {
    let before = (database.rows("SELECT * FROM t"), database.tables.schemas());
    let failure = way(database, cell).expect_err(&format!("{cell:x?} was stored"));
    assert_eq!(failure.state, SqlState::DATA_EXCEPTION, "{cell:x?}: {failure}");
    assert_eq!((database.rows("SELECT * FROM t"), database.tables.schemas()), before);
}

#[test]
fn only_values_of_a_type_are_stored_by_any_way() {
    for (ty, valid, invalid) in cases() {
        for options in ["", "WITH (pad = 20)"] {
            for way in AS_ROWS.into_iter().chain(AS_PARAMETERS) {
                let mut database = table(ty, options);
                valid.iter().for_each(|cell| way(&mut database, cell).unwrap());
                invalid.iter().for_each(|cell| assert_refused(&mut database, way, cell));
            }
        }
    }
}

#[test]
fn odd_presence_bytes_nulls_and_booleans_are_never_stored() {
    for (ty, cell, as_parameter) in [
        ("BOOLEAN", &[1, 2][..], "a"),
        ("BOOLEAN", &[0, 1], "a IS NULL"),
        ("SMALLINT", &[2, 7, 0], "a = 7"),
        ("SMALLINT", &[0x80, 7, 0], "a = 7"),
        ("INT", &[0, 0, 0, 0, 1], "a IS NULL"),
        ("FLOAT8", &[0, 0, 0, 0, 0, 0, 0, 0, 0x80], "a IS NULL"),
        ("VARCHAR(2)", &[0, b'a', 0], "a IS NULL"),
        ("VARCHAR(2)", &[3, b'a', 0], "a = 'a'"),
    ] {
        let mut database = table(ty, "");
        AS_ROWS.into_iter().for_each(|way| assert_refused(&mut database, way, cell));
        // A parameter is made proper before any use.
        update(&mut database, cell).unwrap();
        assert_eq!(database.rows(&format!("SELECT COUNT(*) FROM t WHERE {as_parameter}")), ["1"]);
    }
}

#[test]
fn a_parameter_that_is_not_stored_may_hold_any_bytes() {
    let mut database = Database::new("CREATE TABLE t (a VARCHAR(4)); INSERT INTO t VALUES ('ab')");
    assert_eq!(database.rows("UPDATE t SET a = 'x' WHERE a > 'abcdef' OR a LIKE 'a_%'"), ["1"]);
    database.rows("DELETE FROM t");
    database.settings.pad = Some(1);
    update(&mut database, &[&[1][..], &[0xff; 16]].concat()).unwrap();
}
