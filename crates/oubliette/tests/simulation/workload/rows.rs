//! Changes to the rows of a table.

use super::Action;
use super::Kind::{self, *};
use super::schema::PAD;
use crate::dice::Dice;
use crate::model::{AMOUNTS, FixtureTable, Table};

impl Table {
    /// The id of a row, or now and then of none.
    pub fn some_id(&self, dice: &mut Dice) -> u64 {
        let present = dice.any(self.rows.keys().copied()).filter(|_| !dice.one_in(8));
        present.unwrap_or(self.next_id())
    }

    pub fn import(&mut self, count: u64, dice: &mut Dice) -> Action {
        let rows = self.add_rows(count, dice).into_iter();
        let lines: String =
            rows.map(|(id, amount, note)| format!("{id},{amount},{note}\n")).collect();
        if lines.is_empty() {
            return Action::Sql(vec![self.change(DeleteMany, dice)]);
        }
        Action::Import(self.name.clone(), format!("id,amount,note\n{lines}"))
    }

    /// Of two rows, the second repeats a key. The table must have one.
    pub(super) fn insert_twin(&self) -> Action {
        let (fresh, taken) = (self.next_id(), self.next_id() - 1);
        Action::Refused(
            self.insert(&format!("({fresh}, 0, 'first'), ({taken}, 0, 'twin')")),
            "23505",
        )
    }

    pub(super) fn change(&mut self, kind: Kind, dice: &mut Dice) -> String {
        let (id, amount, note) = (self.some_id(dice), dice.below(AMOUNTS), note(dice));
        let (ids, condition) = match kind {
            Update | Delete => (id..=id, format!("id = {id}")),
            _ => (id..=id + 9, format!("id BETWEEN {id} AND {}", id + 9)),
        };
        let name = &self.name;
        match kind {
            Update | UpdateMany => {
                self.rows.range_mut(ids).for_each(|(_, row)| *row = (amount, note.clone()));
                format!("UPDATE {name} SET amount = {amount}, note = '{note}' WHERE {condition}")
            }
            Insert if self.room() > 0 => {
                let rows = self.add_rows(1 + dice.below(3), dice).into_iter();
                let rows = rows.map(|(id, amount, note)| format!("({id}, {amount}, '{note}')"));
                self.insert(&rows.collect::<Vec<_>>().join(", "))
            }
            _ => {
                self.rows.retain(|id, _| !ids.contains(id));
                format!("DELETE FROM {name} WHERE {condition}")
            }
        }
    }

    /// In a large table its result takes several requests, all of which come after its commit.
    pub(super) fn update_returning(&mut self, dice: &mut Dice) -> Action {
        let (name, amount) = (&self.name, dice.below(AMOUNTS));
        self.rows.values_mut().for_each(|row| row.0 = amount);
        let returned = "CAST(note AS CHAR(1000))";
        Action::Sql(vec![format!("UPDATE {name} SET amount = {amount} RETURNING {returned}")])
    }

    fn insert(&self, values: &str) -> String {
        format!("INSERT INTO {} (id, amount, note) VALUES {values}", self.name)
    }

    /// No table grows past what the padded one holds, less the two rows of a refused insert.
    fn room(&self) -> u64 {
        (PAD - 2 - self.rows.len()) as u64
    }

    fn add_rows(&mut self, count: u64, dice: &mut Dice) -> Vec<(u64, u64, String)> {
        let ids = self.next_id()..self.next_id() + count.min(self.room());
        let rows: Vec<_> = ids.map(|id| (id, dice.below(AMOUNTS), note(dice))).collect();
        self.rows.extend(rows.iter().map(|(id, amount, note)| (*id, (*amount, note.clone()))));
        rows
    }
}

impl FixtureTable {
    /// Gives a row the value of some row, which fits whatever the type.
    pub(super) fn update(&mut self, name: &str, dice: &mut Dice) -> String {
        let key = dice.any(self.rows.keys()).unwrap().clone();
        let value = dice.any(self.rows.values()).unwrap().clone();
        let literal = if value.is_empty() { "NULL" } else { &value };
        let [key_column, column] = self.columns;
        let sql = format!("UPDATE {name} SET {column} = {literal} WHERE {key_column} = '{key}'");
        self.rows.insert(key, value);
        sql
    }
}

fn note(dice: &mut Dice) -> String {
    format!("n{}", dice.word())
}
