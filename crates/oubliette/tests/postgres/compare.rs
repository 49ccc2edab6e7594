//! Runs statements on both databases, and finds where they differ in rows, types, counts or errors.

use std::fmt::Write;

use oubliette::{Decimal, Outcome, Store, Type, Value};
use oubliette_testkit::postgres::Postgres;

/// What Oubliette may answer in place of PostgreSQL's result: a feature that it lacks, a padding
/// that is outgrown, or a forced operator that does not apply.
pub const REFUSALS: [&str; 4] = ["0A000", "54000", "54001", "55000"];
/// Takes the place of a refused statement, so that a transaction fails on both sides.
const FAILURE: &str = "SELECT 1 / 0";

/// A statement, as each side gets it.
#[derive(Clone)]
pub struct Step {
    pub ours: String,
    /// `None` for one that only steers Oubliette.
    pub theirs: Option<String>,
    /// Whether the order of its rows is settled.
    pub ordered: bool,
}

impl Step {
    pub fn both(sql: impl Into<String>) -> Self {
        let ours = sql.into();
        Self { theirs: Some(ours.clone()), ours, ordered: false }
    }

    pub fn ordered(sql: impl Into<String>) -> Self {
        Self { ordered: true, ..Self::both(sql) }
    }

    pub fn ours(sql: impl Into<String>) -> Self {
        Self { theirs: None, ..Self::both(sql) }
    }

    fn is_query(&self) -> bool {
        ["SELECT", "WITH", "("].iter().any(|word| self.ours.trim_start().starts_with(word))
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Answer {
    /// The types, and each row with `|` between its values.
    Rows(Vec<Type>, Vec<String>),
    Changed(u64),
    /// An SQLSTATE, and any message.
    Failed(String, String),
}

/// How the statements went.
#[derive(Debug, Default)]
pub struct Tally {
    pub agreed: usize,
    /// Those of the agreed that returned or changed a row.
    pub with_rows: usize,
    /// Those that were refused, or that met a bad value which the other side's plan never computed.
    pub unchecked: Vec<String>,
    pub differences: Vec<String>,
}

impl Tally {
    /// Fails unless every statement was checked and agreed, and at least so many had rows.
    pub fn assert_all_agree(&self, with_rows: usize) {
        let faults = [&self.differences[..], &self.unchecked].concat();
        assert!(faults.is_empty(), "{}", faults.join("\n\n"));
        assert!(self.with_rows >= with_rows, "only {} statements had rows", self.with_rows);
    }

    /// Runs `steps` on both sides. It stops comparing once their tables may differ.
    pub fn compare(&mut self, store: &mut Store, server: &Postgres, steps: &[Step], label: &str) {
        let ours: Vec<_> = steps.iter().map(|step| answer(store, &step.ours)).collect();
        let mut theirs = their_answers(server, steps, &ours).into_iter();
        let mut in_transaction = false;
        for (at, (step, ours)) in steps.iter().zip(ours).enumerate() {
            let theirs = step.theirs.as_ref().and_then(|_| theirs.next());
            let place = format!("{label}, statement {at}: {}", step.ours);
            in_transaction |= step.ours == "BEGIN";
            in_transaction &= step.ours != "COMMIT" && step.ours != "ROLLBACK";
            match (&ours, &theirs) {
                (Answer::Failed(code, message), _) if is_unchecked(step, code) => {
                    match theirs {
                        Some(Answer::Failed(theirs, _)) if theirs[..2] == code[..2] => {}
                        _ => self.unchecked.push(format!("{place}\n{code} {message}")),
                    }
                    continue;
                }
                (Answer::Rows(..), Some(Answer::Failed(code, _))) if code.starts_with("22") => {
                    self.unchecked.push(format!("{place}\nPostgreSQL gave {code}"));
                    if in_transaction { return } else { continue }
                }
                _ => {}
            }
            if let Some(theirs) = theirs.filter(|theirs| !agree(step, &ours, theirs)) {
                self.differences.push(format!("{place}\n{}", contrast(step, &ours, &theirs)));
                if in_transaction || !step.is_query() {
                    return;
                }
            } else if step.theirs.is_some() {
                self.agreed += 1;
                self.with_rows += usize::from(match ours {
                    Answer::Rows(_, rows) => !rows.is_empty(),
                    answer => matches!(answer, Answer::Changed(1..)),
                });
            } else if matches!(&ours, Answer::Failed(code, _) if code != "25P02") {
                self.differences.push(format!("{place}\n{ours:?}"));
            }
        }
    }
}

/// What each side answers to each of `steps`, which both take.
pub fn answers(store: &mut Store, server: &Postgres, steps: &[Step]) -> Vec<(Answer, Answer)> {
    let ours = Vec::from_iter(steps.iter().map(|step| answer(store, &step.ours)));
    let theirs = their_answers(server, steps, &ours);
    ours.into_iter().zip(theirs).collect()
}

fn is_unchecked(step: &Step, code: &str) -> bool {
    REFUSALS.contains(&code) || (step.is_query() && code.starts_with("22"))
}

fn answer(store: &mut Store, sql: &str) -> Answer {
    let field = |value: Value| if value.is_null() { "NULL".into() } else { value.to_string() };
    let failed = |error: oubliette::Error| Answer::Failed(error.code().into(), error.to_string());
    match store.execute(sql, &[]) {
        Ok(Outcome::Rows(rows)) => {
            let types = rows.columns().iter().map(|column| column.ty).collect();
            let line = |row: Vec<Value>| Vec::from_iter(row.into_iter().map(field)).join("|");
            let rows = rows.map(|row| row.map(line)).collect::<oubliette::Result<_>>();
            rows.map_or_else(failed, |rows| Answer::Rows(types, rows))
        }
        Ok(Outcome::Changed(count)) => Answer::Changed(count),
        Ok(_) => panic!("{sql} gave neither rows nor a count"),
        Err(error) => failed(error),
    }
}

/// PostgreSQL's answer to each step that it takes, given how Oubliette fared.
fn their_answers(server: &Postgres, steps: &[Step], ours: &[Answer]) -> Vec<Answer> {
    let mut script = String::new();
    for (step, ours) in steps.iter().zip(ours) {
        let Some(sql) = &step.theirs else { continue };
        let sql = match ours {
            Answer::Failed(code, _) if REFUSALS.contains(&&**code) => FAILURE,
            _ => sql,
        };
        writeln!(script, "{sql};\n\\echo @@ :SQLSTATE :ROW_COUNT").unwrap();
        match ours {
            Answer::Rows(..) => writeln!(script, "{sql} \\gdesc").unwrap(),
            Answer::Failed(code, _) if is_unchecked(step, code) => {
                writeln!(script, "{FAILURE};").unwrap();
            }
            _ => {}
        }
        script.push_str("\\echo @@@@\n");
    }
    let printed = server.run_script(&script);
    let answers = printed.split_terminator("@@@@\n").map(|printed| {
        let (rows, rest) = printed.rsplit_once("@@ ").unwrap();
        let (status, columns) = rest.split_once('\n').unwrap();
        match status.split_once(' ').unwrap() {
            ("00000", count) if columns.is_empty() => Answer::Changed(count.parse().unwrap()),
            ("00000", _) => {
                let types =
                    columns.lines().map(|line| type_named(line.rsplit('|').next().unwrap()));
                Answer::Rows(types.collect(), rows.lines().map(str::to_owned).collect())
            }
            (code, _) => Answer::Failed(code.into(), String::new()),
        }
    });
    let answers: Vec<_> = answers.collect();
    assert_eq!(answers.len(), steps.iter().filter(|step| step.theirs.is_some()).count());
    answers
}

fn type_named(name: &str) -> Type {
    match name.split('(').next().unwrap() {
        "boolean" => Type::Boolean,
        "smallint" => Type::SmallInt,
        "integer" => Type::Int,
        "bigint" => Type::BigInt,
        "numeric" => Type::Numeric,
        "real" => Type::Real,
        "double precision" => Type::Double,
        "date" => Type::Date,
        "timestamp without time zone" => Type::Timestamp,
        "timestamp" if name.ends_with("with time zone") => Type::Timestamptz,
        "timestamp" => Type::Timestamp,
        "timestamp with time zone" => Type::Timestamptz,
        "time" | "time without time zone" => Type::Time,
        name if name.starts_with("interval") => Type::Interval,
        "uuid" => Type::Uuid,
        "bytea" => Type::Bytea,
        "json" => Type::Json,
        "jsonb" => Type::Jsonb,
        "character" | "bpchar" => Type::Char,
        "character varying" | "text" => Type::Varchar,
        _ => panic!("no type is named {name}"),
    }
}

fn agree(step: &Step, ours: &Answer, theirs: &Answer) -> bool {
    match (ours, theirs) {
        (Answer::Rows(a, _), Answer::Rows(b, _)) => {
            a == b && canonical(step, ours) == canonical(step, theirs)
        }
        // Of several broken constraints, each side may name another. Bad syntax checks nothing.
        (Answer::Failed(a, _), Answer::Failed(b, _)) => a[..2] == b[..2] && &a[..2] != "42",
        // PostgreSQL ends a failed transaction without a word.
        (Answer::Failed(code, _), _) if step.ours == "COMMIT" => code == "25P02",
        _ => ours == theirs,
    }
}

/// The rows in a form that does not depend on the plan. That decides their order, the order in which
/// floats are added, and which of 1.0 and 1.00 stands for a group.
fn canonical(step: &Step, answer: &Answer) -> Vec<String> {
    let Answer::Rows(types, rows) = answer else { return Vec::new() };
    let field = |(text, ty): (&str, &Type)| match (ty, text.parse::<f64>()) {
        (Type::Numeric, Ok(_)) if text.len() <= 38 => {
            text.parse::<Decimal>().unwrap().trim(0).to_string()
        }
        (Type::Numeric, Ok(number)) => format!("{number:.15e}"),
        (Type::Real | Type::Double, Ok(number)) if number.abs() < 1e5 => {
            format!("{:.9}", number + 0.0)
        }
        (Type::Real | Type::Double, Ok(number)) => format!("{number:.12e}"),
        _ => text.to_owned(),
    };
    let line = |row: &String| {
        let fields = row.splitn(types.len(), '|').zip(types);
        Vec::from_iter(fields.map(field)).join("|")
    };
    let mut rows: Vec<_> = rows.iter().map(line).collect();
    if !step.ordered {
        rows.sort();
    }
    rows
}

fn contrast(step: &Step, ours: &Answer, theirs: &Answer) -> String {
    match (ours, theirs) {
        (Answer::Rows(a, _), Answer::Rows(b, _)) if a != b => format!("has {a:?}, not {b:?}"),
        (Answer::Rows(..), Answer::Rows(..)) => {
            let (a, b) = (canonical(step, ours), canonical(step, theirs));
            let at = a.iter().zip(&b).take_while(|(a, b)| a == b).count();
            let counts = format!("gave {} rows for {}", a.len(), b.len());
            format!("{counts}, and row {at} is {:?}, not {:?}", a.get(at), b.get(at))
        }
        _ => format!("gave {:.300}, not {:.300}", format!("{ours:?}"), format!("{theirs:?}")),
    }
}
