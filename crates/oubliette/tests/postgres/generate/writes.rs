//! Seeded sessions of upserts, joined changes, savepoints and changes to the schema.

use super::Kind::{Integer, Text};
use super::{Generator, queries};
use crate::compare::Step;

pub fn session_of_writes(seed: u64, statements: usize) -> Vec<Step> {
    let mut generator = Generator::new(seed);
    let mut steps: Vec<_> = (0..3).flat_map(|table| generator.create(table)).collect();
    while steps.len() < statements {
        let mut more = vec![generator.rich_write()];
        if generator.one_in(4) {
            more.splice(0..0, ["BEGIN".into()]);
            more.extend(generator.several(3, Generator::past_a_savepoint).concat());
            more.push("ROLLBACK".into());
        }
        steps.extend(more.into_iter().map(Step::both));
    }
    steps.extend((0..3).map(|table| Step::both(format!("SELECT * FROM t{table}"))));
    steps
}

impl Generator {
    fn rich_write(&mut self) -> String {
        let (table, other) = (self.below(3), self.below(3));
        let (name, few) = (format!("t{table}"), self.below(5));
        let scope = queries::columns_of(&name);
        let (k, s) = (self.literal(Integer), self.literal(Text));
        let filter = format!("o.id = {name}.id + 1 AND o.id % 5 = {few}");
        let write = match self.below(5) {
            0 => format!("{} ON CONFLICT DO NOTHING", self.insert(table)),
            1 | 2 => {
                let (id, parent) = (self.below(45), self.below(12));
                let (row, change) = (self.row(table, id, parent), "ON CONFLICT (id) DO UPDATE");
                let set = format!("SET k = {k}, s = COALESCE(excluded.s, {s}), d = excluded.d");
                format!(
                    "INSERT INTO {name} VALUES {row} {change} {set} WHERE {name}.id % 5 <> {few}"
                )
            }
            3 => format!("UPDATE {name} SET f = o.f, t = o.d FROM t{other} o WHERE {filter}"),
            _ => {
                format!("DELETE FROM {name} USING t{other} o WHERE {filter} AND o.id > 13 AND o.f")
            }
        };
        let returned = self.several(3, |this| this.pick(&scope).0).join(", ");
        if self.one_in(4) { write } else { format!("{write} RETURNING {returned}") }
    }

    /// Some changes, and the tables before and after they are taken back.
    fn past_a_savepoint(&mut self) -> Vec<String> {
        let (table, text) = (self.below(3), self.literal(Text));
        let change = self.pick(&[
            format!("ADD x TEXT DEFAULT {text}, DROP m"),
            "ALTER s TYPE TEXT USING s || ' and more than sixteen bytes'".into(),
            "ALTER k TYPE NUMERIC(20,1), ALTER d TYPE TIMESTAMP".into(),
            "ALTER s TYPE VARCHAR(2)".into(),
            "ALTER f SET NOT NULL".into(),
            format!("ADD CHECK (s <> {text})"),
            "ADD UNIQUE (k, d, s)".into(),
            "DROP id CASCADE".into(),
        ]);
        let (all, write) = (format!("SELECT * FROM t{table}"), self.rich_write());
        let alter = format!("ALTER TABLE t{table} {change}");
        vec!["SAVEPOINT s".into(), write, alter, all.clone(), "ROLLBACK TO s".into(), all]
    }
}
