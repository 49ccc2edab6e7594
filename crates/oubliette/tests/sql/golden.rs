//! The `sqllogictest` scripts in `golden/` give what they say, under every storage method.

use oubliette::{Error, Outcome, Store, Value};
use sqllogictest::{DB, DBOutput, DefaultColumnType, Runner, TestError};
use tempfile::TempDir;

struct Database {
    store: Store,
    _folder: TempDir,
}

impl DB for Database {
    type Error = Error;
    type ColumnType = DefaultColumnType;

    fn run(&mut self, sql: &str) -> Result<DBOutput<DefaultColumnType>, Error> {
        let field = |value: Value| if value.is_null() { "NULL".into() } else { value.to_string() };
        Ok(match self.store.execute(sql, &[])? {
            Outcome::Rows(rows) => {
                let types = vec![DefaultColumnType::Any; rows.columns().len()];
                let rows = rows.map(|row| Ok(row?.into_iter().map(field).collect()));
                DBOutput::Rows { types, rows: rows.collect::<Result<_, Error>>()? }
            }
            Outcome::Changed(count) => DBOutput::StatementComplete(count),
            _ => panic!("{sql} gave neither rows nor a count"),
        })
    }

    fn error_sql_state(error: &Error) -> Option<String> {
        Some(error.code().to_owned())
    }
}

fn run(name: &str, script: &str) -> Result<(), TestError> {
    let mut runner = Runner::new(|| async {
        let (_folder, store) = crate::new_store();
        Ok(Database { store, _folder })
    });
    runner.run_script_with_name(script, name)
}

#[test]
fn every_storage_method_gives_the_golden_answers() {
    for (name, script) in [
        ("changes", include_str!("golden/changes.slt")),
        ("padding", include_str!("golden/padding.slt")),
        ("transactions", include_str!("golden/transactions.slt")),
    ] {
        for storage in ["flat", "indexed", "both"] {
            let script = script.replace("storage = 'both'", &format!("storage = '{storage}'"));
            run(name, &script).unwrap_or_else(|error| panic!("{storage}: {error}"));
        }
    }
}

#[test]
fn plans_are_the_golden_ones() {
    run("plans", include_str!("golden/plans.slt")).unwrap_or_else(|error| panic!("{error}"));
}

#[test]
fn control_a_wrong_row_count_or_code_fails_a_script() {
    let script = include_str!("golden/changes.slt");
    for (right, wrong) in [("north 2", "north 3"), ("count 4", "count 5"), ("23505", "23503")] {
        assert!(run("control", &script.replacen(right, wrong, 1)).is_err(), "{wrong}");
    }
}
