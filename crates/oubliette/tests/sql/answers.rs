//! SQL gives PostgreSQL's answers, with indexes and without.

use oubliette::{Date, Decimal, Outcome, Store, Value};

use crate::new_store;

const SCRIPT: &str = include_str!("answers.txt");
const DIALECT: &str = include_str!("dialect.txt");
const VALUES: &str = include_str!("values.txt");
const SUBQUERIES: &str = include_str!("subqueries.txt");
const JOINS: &str = include_str!("joins.txt");

/// What a statement gives, in the script's form: a header and rows, an error's code, or nothing.
fn run(store: &mut Store, sql: &str, parameters: &[Value]) -> Vec<String> {
    let line = |fields: Vec<String>| format!("|{}|", fields.join("|"));
    let field = |value: Value| if value.is_null() { "NULL".into() } else { value.to_string() };
    match store.execute(sql, parameters) {
        Ok(Outcome::Rows(rows)) => {
            let header = line(rows.columns().into_iter().map(|column| column.name).collect());
            let rows = rows.map(|row| line(row.unwrap().into_iter().map(field).collect()));
            std::iter::once(header).chain(rows).collect()
        }
        Ok(_) => Vec::new(),
        Err(error) => vec![format!("error {}", error.code())],
    }
}

/// Runs `script`, with `extra` after its first two statements, and describes each wrong answer.
fn differences(script: &str, extra: &[String]) -> Vec<String> {
    let (_folder, mut store) = new_store();
    let mut found = Vec::new();
    let cases = script.split("\n\n").filter(|case| !case.starts_with('#'));
    for (at, case) in cases.enumerate() {
        let (sql, expected): (Vec<_>, Vec<_>) =
            case.lines().partition(|line| line.starts_with('>'));
        let sql: String = sql.iter().map(|line| &line[1..]).collect();
        let answer = run(&mut store, &sql, &[]);
        // Which of several possible causes failed a statement is secret, so only their class is given.
        let same_class = answer == ["error 22000"] && expected.concat().starts_with("error 22");
        if answer != expected && !same_class {
            found.push(format!("{sql}\n{}\nbut gave\n{}", expected.join("\n"), answer.join("\n")));
        }
        for statement in extra.iter().filter(|_| at == 1) {
            store.execute(statement, &[]).unwrap();
        }
    }
    found
}

#[test]
fn answers_are_those_of_postgresql() {
    let wrong = differences(SCRIPT, &[]);
    assert!(wrong.is_empty(), "{}", wrong.join("\n\n"));
}

#[test]
fn indexes_change_no_answer() {
    let columns = ["id", "flag", "small", "big", "price", "r", "v", "day", "moment", "s"];
    let wrong = differences(SCRIPT, &columns.map(|column| format!("CREATE INDEX ON t ({column})")));
    assert!(wrong.is_empty(), "{}", wrong.join("\n\n"));
}

#[test]
fn answers_over_several_tables_are_those_of_postgresql() {
    let indexes = ["id", "k", "day"].map(|column| format!("CREATE INDEX ON t ({column})"));
    let wrong = [differences(JOINS, &[]), differences(JOINS, &indexes)].concat();
    assert!(wrong.is_empty(), "{}", wrong.join("\n\n"));
}

#[test]
fn char_casts_and_subqueries_in_writes_are_those_of_postgresql() {
    let indexes = ["CREATE INDEX ON t (c)".to_owned()];
    let wrong = [differences(DIALECT, &[]), differences(DIALECT, &indexes)].concat();
    assert!(wrong.is_empty(), "{}", wrong.join("\n\n"));
}

#[test]
fn digits_scales_cases_and_spaces_are_those_of_postgresql() {
    let indexes = ["c", "v", "x"].map(|column| format!("CREATE INDEX ON t ({column})"));
    let wrong = [differences(VALUES, &[]), differences(VALUES, &indexes)].concat();
    assert!(wrong.is_empty(), "{}", wrong.join("\n\n"));
}

#[test]
fn correlated_subqueries_and_full_joins_are_those_of_postgresql() {
    let extras = [None, Some("CREATE INDEX ON v (pid)"), Some("SET pad = 100")];
    let wrong = extras.map(|extra| differences(SUBQUERIES, extra.map(String::from).as_slice()));
    assert!(wrong.concat().is_empty(), "{}", wrong.concat().join("\n\n"));
}

#[test]
fn a_subquery_in_a_write_needs_the_right_to_read() {
    let (_folder, mut store) = new_store();
    store.add_user("ann", "a long password").unwrap();
    for sql in ["CREATE TABLE t (n INT)", "CREATE TABLE u (n INT)", "GRANT ALL ON t TO ann"] {
        store.execute(sql, &[]).unwrap();
    }
    let mut ann = store.sign_in("ann", "a long password").unwrap();
    for sql in [
        "INSERT INTO t VALUES ((SELECT MAX(n) FROM u))",
        "UPDATE t SET n = (SELECT MAX(n) FROM u)",
        "DELETE FROM t WHERE n IN (SELECT n FROM u)",
    ] {
        assert_eq!(run(&mut ann, sql, &[]), ["error 42501"], "{sql}");
        assert!(run(&mut ann, &sql.replace("FROM u", "FROM t"), &[]).is_empty(), "{sql}");
    }
}

#[test]
fn a_wrong_answer_in_a_script_is_noticed() {
    assert_eq!(differences("> SELECT 1 AS a\n|a|\n|2|\n\n> SELECT 1 / 0\n", &[]).len(), 2);
}

#[test]
fn parameters_stand_for_literals() {
    let (_folder, mut store) = new_store();
    store.execute("CREATE TABLE t (n INT, s TEXT, d DATE, m NUMERIC(5,2))", &[]).unwrap();
    let row = [7.into(), "'; --".into(), Date::new(2020, 2, 29).into(), Decimal::new(15, 1).into()];
    store.execute("INSERT INTO t VALUES ($1, $2, $3, $4), ($1 + 1, NULL, $3, NULL)", &row).unwrap();
    let sql = "SELECT s, m * $4 AS product FROM t WHERE n = $1 AND s = $2 AND d <= $3";
    assert_eq!(run(&mut store, sql, &row), ["|s|product|", "|'; --|2.250|"]);
    let sql = "SELECT n FROM t WHERE n > $1 ORDER BY n LIMIT $2";
    assert_eq!(run(&mut store, sql, &[7.5.into(), 1.into()]), ["|n|", "|8|"]);
}

#[test]
fn the_stated_differences_from_postgresql_hold() {
    let (_folder, mut store) = new_store();
    for (expression, answer) in [
        ("1e-30 * 1e-30 * 1e-30 > 0", "error 22003"),
        ("(1 / 3.0) * (1 / 3.0)", "|0.11111111111111111110888888888888888889|"),
        ("ROUND(2.345::float8, 2)", "|2.35|"),
        ("DATE '01/02/2020'", "error 22007"),
    ] {
        let given = run(&mut store, &format!("SELECT {expression}"), &[]);
        assert_eq!(given.last().unwrap(), answer, "{expression}");
    }
    let too_small = store.query("SELECT 1e-20 / 3e10", &[]).err().unwrap();
    assert_eq!(too_small.code(), "22003");
}
