//! Seeded sessions: three tables, and then queries, writes, transactions and settings.
//!
//! Values come from small ranges, so that they often meet. Nothing is generated whose answer the
//! manual lists as different from PostgreSQL's, or that depends on a plan.

mod analytics;
mod expressions;
mod queries;
mod writes;

use oubliette_primitives::Random;
use oubliette_primitives::rand_core::Rng;

use crate::compare::Step;
pub use writes::session_of_writes;

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Truth,
    Integer,
    Exact,
    Float,
    Day,
    Moment,
    Text,
    Char,
}

use Kind::{Char, Day, Exact, Float, Integer, Moment, Text, Truth};

/// The columns of every table after `id`, with their types in each.
const COLUMNS: [(&str, Kind, [&str; 3]); 10] = [
    ("k", Integer, ["INT", "INT", "BIGINT"]),
    ("n", Integer, ["SMALLINT", "BIGINT NOT NULL DEFAULT 7", "INT"]),
    ("m", Exact, ["NUMERIC(8,2)", "NUMERIC(10,3)", "NUMERIC(8,2) DEFAULT 1.5"]),
    ("v", Float, ["DOUBLE PRECISION", "REAL", "DOUBLE PRECISION"]),
    ("f", Truth, ["BOOLEAN"; 3]),
    ("d", Day, ["DATE"; 3]),
    ("t", Moment, ["TIMESTAMP"; 3]),
    ("s", Text, ["VARCHAR(12)", "VARCHAR(20) DEFAULT 'ab'", "VARCHAR(12)"]),
    ("c", Char, ["CHAR(6)", "CHAR(6)", "CHAR(8)"]),
    ("p", Integer, ["INT", "INT UNIQUE", "INT REFERENCES t0"]),
];

const SETTINGS: [(&str, &[&str]); 5] = [
    ("select", &["auto", "naive", "small", "large", "hash", "compaction"]),
    ("grouping", &["auto", "high"]),
    ("counts", &["classes", "exact"]),
    ("join", &["auto", "flat", "merge", "index"]),
    ("pad", &["off", "off", "200"]),
];

/// The values that an expression can read, each as it is written.
type Scope = [(String, Kind)];

struct Generator {
    random: Random,
    /// How many names and keys have been given out.
    serial: usize,
    /// How many more levels of subqueries there may be.
    nesting: usize,
    /// What a subquery can read of the queries around it.
    outer: Vec<(String, Kind)>,
}

pub fn session(seed: u64, statements: usize) -> Vec<Step> {
    let mut generator = Generator::new(seed);
    let mut steps: Vec<_> = (0..3).flat_map(|table| generator.create(table)).collect();
    while steps.len() < statements {
        steps.extend(generator.steps());
    }
    steps.extend((0..3).map(|table| Step::both(format!("SELECT * FROM t{table}"))));
    steps
}

impl Generator {
    fn new(seed: u64) -> Self {
        Self { random: oubliette_testkit::random(seed), serial: 0, nesting: 2, outer: Vec::new() }
    }

    fn below(&mut self, bound: usize) -> usize {
        (self.random.next_u64() % bound as u64) as usize
    }

    fn one_in(&mut self, count: usize) -> bool {
        self.below(count) == 0
    }

    fn pick<T: Clone>(&mut self, items: &[T]) -> T {
        items[self.below(items.len())].clone()
    }

    /// From one to `most` items.
    fn several<T>(&mut self, most: usize, mut item: impl FnMut(&mut Self) -> T) -> Vec<T> {
        (0..=self.below(most)).map(|_| item(self)).collect()
    }

    fn create(&mut self, table: usize) -> Vec<Step> {
        let columns = COLUMNS.map(|(name, _, types)| format!("{name} {}", types[table]));
        let create = format!("CREATE TABLE t{table} (id INT PRIMARY KEY, {})", columns.join(", "));
        let storage = self.pick(&["flat", "indexed", "both"]);
        let pad = if self.one_in(6) { ", pad = 120" } else { "" };
        let ours = format!("{create} WITH (storage = '{storage}'{pad})");
        let mut steps = vec![Step { ours, ..Step::both(create) }];
        for (name, ..) in &COLUMNS[..9] {
            if storage != "flat" && self.one_in(if *name == "k" { 2 } else { 6 }) {
                steps.push(Step::both(format!("CREATE INDEX ON t{table} ({name})")));
            }
        }
        let rows = (0..12 + self.below(20)).map(|id| self.row(table, id, id % 12));
        let rows = Vec::from_iter(rows).join(", ");
        let at = 1 + self.below(steps.len());
        steps.insert(at, Step::both(format!("INSERT INTO t{table} VALUES {rows}")));
        steps
    }

    /// A row whose `p` is its `id` where that must be unique, and else `parent`.
    fn row(&mut self, table: usize, id: usize, parent: usize) -> String {
        let values = COLUMNS[..9].iter().map(|&(_, kind, types)| match self.below(7) {
            0 if !types[table].contains("NOT NULL") => "NULL".to_owned(),
            1 if types[table].contains("DEFAULT") => "DEFAULT".to_owned(),
            _ => self.literal(kind),
        });
        let values = Vec::from_iter(values).join(", ");
        let p = if table == 1 { id } else { parent };
        format!("({id}, {values}, {})", if self.one_in(3) { "NULL".into() } else { p.to_string() })
    }

    fn steps(&mut self) -> Vec<Step> {
        match self.below(40) {
            0..4 => {
                let (name, values) = self.pick(&SETTINGS);
                vec![Step::ours(format!("SET {name} = {}", self.pick(values)))]
            }
            4 | 5 => {
                let work = self.several(5, |this| match this.one_in(3) {
                    true => this.query(),
                    false => this.write(),
                });
                let end = Step::both(self.pick(&["COMMIT", "ROLLBACK"]));
                [vec![Step::both("BEGIN")], work, vec![end]].concat()
            }
            6 => {
                let (table, id) = (self.below(3), self.below(30));
                let query = format!("SELECT * FROM t{table} WHERE id = {id} AND n IS NOT NULL");
                let sorted = format!("SELECT id, s FROM (SELECT * FROM t{table} ORDER BY id) x");
                let range = format!("{sorted} WHERE id BETWEEN {id} AND {}", id + self.below(9));
                let [force, free] = ["SET select = continuous", "RESET select"].map(Step::ours);
                vec![force, Step::both(query), Step::both(range), free]
            }
            // A padded table refuses the fast insert, so it is not forced for long.
            7 => {
                let force = format!("SET insert = {}", self.pick(&["fast", "reuse"]));
                let table = self.below(3);
                let insert = Step::both(self.insert(table));
                vec![Step::ours(force), insert, Step::ours("RESET insert")]
            }
            // Low grouping visits every group for each row, so it is forced only on one table.
            16..19 => {
                let query = self.grouping_of_one_table();
                vec![Step::ours("SET grouping = low"), query, Step::ours("RESET grouping")]
            }
            8..16 => vec![self.write()],
            _ => vec![self.query()],
        }
    }

    fn write(&mut self) -> Step {
        let table = self.below(3);
        let scope = queries::columns_of(&format!("t{table}"));
        Step::both(match self.below(10) {
            0..3 => self.insert(table),
            3 => {
                let (source, shift) = (self.below(3), 1000 * self.new_key());
                let scope = queries::columns_of(&format!("t{source}"));
                let [k, s] = [Integer, Text].map(|kind| self.storable(&scope, kind));
                let filter = self.condition(&scope, 1);
                let rows = format!("SELECT id + {shift}, {k}, {s} FROM t{source} WHERE {filter}");
                format!("INSERT INTO t{table} (id, k, s) {rows} ORDER BY id LIMIT 4")
            }
            4 => {
                let (column, new, old) = (self.pick(&["id", "p"]), self.new_key(), self.below(30));
                format!("UPDATE t{table} SET {column} = {new} WHERE id = {old}")
            }
            5..8 => {
                let first = self.below(8);
                let count = 1 + self.below(2);
                let changes = COLUMNS[first..][..count].iter();
                let changes = changes
                    .map(|&(name, kind, _)| format!("{name} = {}", self.storable(&scope, kind)));
                let changes = Vec::from_iter(changes).join(", ");
                format!("UPDATE t{table} SET {changes} WHERE {}", self.filter(&scope))
            }
            _ => {
                let (filter, few) = (self.filter(&scope), self.below(3));
                let few = if filter.contains(".id = ") {
                    "true".into()
                } else {
                    format!("id % 3 = {few}")
                };
                format!("DELETE FROM t{table} WHERE {filter} AND {few}")
            }
        })
    }

    fn insert(&mut self, table: usize) -> String {
        let rows = self.several(4, |this| {
            let (id, parent) = (this.new_key(), this.below(14));
            this.row(table, id, parent)
        });
        format!("INSERT INTO t{table} VALUES {}", rows.join(", "))
    }

    /// A key that is now and then taken.
    fn new_key(&mut self) -> usize {
        self.serial += 1;
        if self.one_in(12) { self.below(30) } else { 40 + self.serial }
    }
}
