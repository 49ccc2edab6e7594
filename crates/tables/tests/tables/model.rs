//! Random changes, definitions and transactions on each kind of table, beside a plain model.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use oubliette_primitives::rand_core::Rng;
use oubliette_primitives::{Random, Stop};
use oubliette_protocol::{InsertMethod, Settings, TableSchema};
use oubliette_testkit::random;

use crate::changes::outcome_of;
use crate::database::Database;

const TOO_MANY: &str = "54000";
const REPEATED: &str = "23505";

/// The `ward` of each `id`.
type Rows = BTreeMap<i64, i64>;

struct Run {
    database: Database,
    rng: Random,
    create: String,
    pad: Option<u64>,
    /// Keys are drawn from below twice this.
    scale: i64,
    rows: Rows,
    /// The rows and the schemas when the open transaction began.
    before: Option<(Rows, Vec<TableSchema>)>,
}

impl Run {
    fn start(storage: &str, pad: Option<u64>, scale: i64, seed: u64) -> Self {
        let padding = pad.map(|rows| format!(", pad = {rows}")).unwrap_or_default();
        let create = format!(
            "CREATE TABLE t (ward FLOAT8 NOT NULL, id INT PRIMARY KEY, note VARCHAR(9))
             WITH (storage = '{storage}'{padding})"
        );
        let (database, rows) = (Database::new(&create), Rows::new());
        let mut run = Self { database, rng: random(seed), create, pad, scale, rows, before: None };
        run.import((0..scale).map(|id| 2 * id).collect());
        run
    }

    fn below(&mut self, bound: i64) -> i64 {
        (self.rng.next_u64() % bound as u64) as i64
    }

    /// Runs `sql`, and gives the model its new rows unless it is to fail.
    #[track_caller]
    fn expect(&mut self, sql: &str, outcome: Result<(usize, Rows), &str>) {
        let expected = outcome.as_ref().map_or_else(ToString::to_string, |ok| ok.0.to_string());
        let settings = self.database.settings;
        assert_eq!(outcome_of(&mut self.database, sql), expected, "{sql} {settings:?}");
        if let Ok((_, rows)) = outcome {
            self.rows = rows;
        }
    }

    fn after_adding(&self, ids: &[i64], ward: i64) -> Result<(usize, Rows), &'static str> {
        let mut rows = self.rows.clone();
        if self.pad.is_some_and(|pad| (rows.len() + ids.len()) as u64 > pad) {
            return Err(TOO_MANY);
        }
        let all_new = ids.iter().all(|&id| rows.insert(id, ward).is_none());
        if all_new { Ok((ids.len(), rows)) } else { Err(REPEATED) }
    }

    fn import(&mut self, ids: Vec<i64>) {
        let schema = self.database.tables.schemas().remove(0);
        let loaded = self.database.load(&schema, ids.iter().map(|id| format!("3,{id},n3")));
        match self.after_adding(&ids, 3) {
            Ok((count, rows)) => {
                assert_eq!(loaded, Ok(count as u64));
                self.rows = rows;
            }
            Err(state) => assert_eq!(loaded.unwrap_err().state.as_str(), state),
        }
    }

    /// Some keys, and a condition that is true of just those.
    fn keys(&mut self) -> (RangeInclusive<i64>, String) {
        let low = self.below(2 * self.scale);
        let high =
            low + [0, 0, 0, 3, 9, 30, self.scale / 2, 3 * self.scale][self.below(8) as usize];
        let condition = match self.below(3) {
            0 => format!("id + 0 BETWEEN {low} AND {high}"),
            _ if low == high => format!("id = {low}"),
            1 => format!("id >= {low} AND id <= {high}"),
            _ => format!("id BETWEEN {low} AND {high}"),
        };
        (low..=high, condition)
    }

    fn change(&mut self) {
        let forced =
            [None, Some(InsertMethod::Reuse), self.pad.map_or(Some(InsertMethod::Fast), |_| None)];
        let (insert, pad) = (forced[self.below(3) as usize], (self.below(4) == 0).then_some(12));
        let exact_counts = self.rows.len().is_multiple_of(3);
        self.database.settings = Settings { insert, pad, exact_counts, ..Settings::default() };
        let ((keys, condition), ward) = (self.keys(), self.below(10));
        let (mut rest, mut chosen) = (self.rows.clone(), Rows::new());
        chosen.extend(rest.extract_if(keys.clone(), |_, _| true));
        let count = chosen.len();
        let fits = if pad.is_some_and(|pad| count as u64 > pad) { Err(TOO_MANY) } else { Ok(()) };
        let mut unused = Vec::from_iter(keys.filter(|id| !self.rows.contains_key(id)));
        unused.truncate(self.scale as usize / 2);
        match self.below(7) {
            0 => {
                rest.extend(chosen.keys().map(|&id| (id, ward)));
                let sql = format!("UPDATE t SET ward = {ward}, note = 'n{ward}' WHERE {condition}");
                self.expect(&sql, fits.map(|()| (count, rest)));
            }
            1 => {
                let distinct = chosen.iter().all(|(id, &ward)| rest.insert(id + 1, ward).is_none());
                let outcome = fits.and(if distinct { Ok((count, rest)) } else { Err(REPEATED) });
                self.expect(&format!("UPDATE t SET id = id + 1 WHERE {condition}"), outcome);
            }
            2 | 3 => self
                .expect(&format!("DELETE FROM t WHERE {condition}"), fits.map(|()| (count, rest))),
            4 => self.import(unused),
            _ => {
                unused.push(self.below(2 * self.scale) + 4 * self.scale * self.below(50));
                let values =
                    Vec::from_iter(unused.iter().map(|id| format!("({ward}, {id}, 'n{ward}')")));
                let sql = format!("INSERT INTO t VALUES {}", values.join(", "));
                self.expect(&sql, self.after_adding(&unused, ward));
            }
        }
        self.database.settings = Settings { exact_counts: !exact_counts, ..Settings::default() };
    }

    fn define(&mut self) {
        let sql = match self.below(5) {
            0 | 1 => "CREATE INDEX IF NOT EXISTS by_ward ON t (ward)",
            2 => "DROP INDEX IF EXISTS by_ward",
            _ if self.before.is_none() => return,
            3 => "CREATE TABLE IF NOT EXISTS other (a INT PRIMARY KEY DEFAULT 1)",
            _ => {
                self.database.rows("DROP TABLE IF EXISTS other");
                self.database.rows("DROP TABLE t");
                self.rows.clear();
                &self.create
            }
        };
        self.database.rows(sql);
    }

    fn begin_or_end(&mut self) {
        let keep = self.below(3) == 0 && self.rows.len() as i64 > self.scale / 4;
        let Database { tables, ledger, .. } = &mut self.database;
        match self.before.take() {
            None => {
                self.before = Some((self.rows.clone(), tables.schemas()));
                tables.begin();
            }
            Some(_) if keep => tables.commit(ledger).unwrap(),
            Some((rows, schemas)) => {
                tables.rollback(ledger).unwrap();
                assert_eq!(tables.schemas(), schemas);
                self.rows = rows;
            }
        }
    }

    fn finds(&mut self, condition: &str, keep: impl Fn(i64, i64) -> bool) -> bool {
        let expected = self.rows.iter().filter(|&(&id, &ward)| keep(id, ward));
        let sql = format!("SELECT id, ward, note FROM t WHERE {condition} ORDER BY id");
        self.database.rows(&sql).into_iter().eq(expected.map(|(id, w)| format!("{id},{w},n{w}")))
    }

    /// Whether the count and look-ups, and unless `quick` a scan, agree with the model.
    fn agrees(&mut self, quick: bool) -> bool {
        let (key, some_ward) = (self.below(2 * self.scale), self.below(10));
        self.database.tables.status()[0].rows == self.rows.len() as u64
            && self.finds(&format!("id = {key}"), |id, _| id == key)
            && (quick
                || self.finds("true", |_, _| true)
                    && self.finds(&format!("ward = {some_ward}"), |_, ward| ward == some_ward))
    }

    /// Whether each index holds each row, and no other.
    fn indexes_agree(&mut self) -> bool {
        let last = self.rows.keys().next_back().copied().unwrap_or(0).min(3 * self.scale);
        (0..10).all(|one| self.finds(&format!("ward = {one}"), |_, ward| ward == one))
            && (0..=last).step_by(16).all(|low| {
                let keys = low..low + 16;
                self.finds(&format!("id BETWEEN {low} AND {}", low + 15), |id, _| {
                    keys.contains(&id)
                })
            })
    }

    fn go(mut self, steps: u64) {
        for step in 0..steps {
            match self.below(12) {
                0 => self.define(),
                1 | 2 => self.begin_or_end(),
                3 if self.before.is_none() => {
                    let stop = [Stop::Clean, Stop::Unclean][step as usize % 2];
                    self.database = self.database.restart(stop, step);
                }
                _ => self.change(),
            }
            // A scan empties the backlog, which must also be seen to fill.
            let quick = self.below(4) > 0;
            assert!(self.agrees(quick), "step {step} on {}", self.create);
            self.database.space.take();
        }
        assert!(self.agrees(false) && self.indexes_agree(), "{}", self.create);

        self.database.tables.commit(&mut self.database.ledger).unwrap();
        let mut empty = Database::new("SELECT 1");
        self.database.rows("DROP TABLE t");
        self.database.rows("DROP TABLE IF EXISTS other");
        let held = [&mut self.database, &mut empty].map(|database| {
            database.tables.save().unwrap();
            database.space.held_bytes()
        });
        assert_eq!(held[0], held[1], "memory was lost by {}", self.create);
    }
}

#[test]
fn each_storage_method_follows_a_model_through_transactions_and_restarts() {
    for (seed, storage) in (0..).zip(["flat", "indexed", "both"]) {
        Run::start(storage, None, 10, seed).go(300);
        Run::start(storage, None, 700, 10 + seed).go(200);
    }
}

#[test]
fn padded_tables_follow_a_model_through_transactions_and_restarts() {
    for (seed, storage) in (0..).zip(["flat", "indexed", "both"]) {
        Run::start(storage, Some(14), 10, 20 + seed).go(200);
        Run::start(storage, Some(1100), 700, 30 + seed).go(50);
    }
}

#[test]
fn control_a_commit_where_the_model_rolls_back_is_caught() {
    let mut run = Run::start("indexed", None, 50, 1);
    assert!(run.agrees(false) && run.indexes_agree());
    run.database.tables.begin();
    run.database.rows("UPDATE t SET ward = 4 WHERE id = 8");
    run.database.tables.commit(&mut run.database.ledger).unwrap();
    assert!(!run.agrees(false) && !run.indexes_agree());
}
