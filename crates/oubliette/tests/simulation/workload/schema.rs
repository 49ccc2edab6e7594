//! Changes to the definitions of tables, indexes and views.

use super::Kind;
use crate::dice::Dice;
use crate::model::{EXTRA, LOW, Model, Table};

/// The rows are wide enough for an index of 320 to be a tree, and not a stash alone.
const COLUMNS: &str = "(id BIGINT PRIMARY KEY, amount BIGINT, note VARCHAR(100))";
pub const PAD: usize = 384;
const TABLES: [(&str, &str); 4] = [
    ("in_columns", "storage = 'flat'"),
    ("in_index", "storage = 'indexed'"),
    ("in_both", "storage = 'both'"),
    ("padded", "pad = 384"),
];

impl Model {
    pub(super) fn create_or_drop_table(&mut self, dice: &mut Dice) -> String {
        let (first_name, options) = dice.pick(TABLES);
        let Some(table) = self.tables.get_mut(first_name) else {
            self.tables.insert(first_name, Table { name: first_name.into(), ..Table::default() });
            return format!("CREATE TABLE {first_name} {COLUMNS} WITH ({options})");
        };
        let name = table.name.clone();
        if dice.one_in(4) {
            table.rows.clear();
            return format!("TRUNCATE {name}");
        }
        self.tables.remove(first_name);
        self.users.values_mut().for_each(|user| user.privileges.retain(|(on, _)| *on != name));
        format!("DROP TABLE {name} CASCADE")
    }

    pub(super) fn redefine(&mut self, first_name: &str, kind: Kind, dice: &mut Dice) -> String {
        let table = self.tables.get_mut(first_name).unwrap();
        let name = table.name.clone();
        match kind {
            Kind::CreateOrDropIndex => {
                table.amount_is_indexed ^= true;
                if table.amount_is_indexed {
                    format!("CREATE INDEX {first_name}_amount ON {name} (amount)")
                } else {
                    format!("DROP INDEX {first_name}_amount")
                }
            }
            Kind::CreateOrDropView => {
                table.has_view ^= true;
                if table.has_view {
                    format!("CREATE VIEW {name}_view AS SELECT id FROM {name} WHERE amount < {LOW}")
                } else {
                    format!("DROP VIEW {name}_view")
                }
            }
            _ => {
                let alteration = table.alter(first_name, dice);
                for user in self.users.values_mut() {
                    let follow = |on| if on == name { table.name.clone() } else { on };
                    let held = std::mem::take(&mut user.privileges).into_iter();
                    user.privileges = held.map(|(on, privilege)| (follow(on), privilege)).collect();
                }
                format!("ALTER TABLE {name} {alteration}")
            }
        }
    }
}

impl Table {
    /// While a view reads the table, it keeps its name and the columns that it has.
    fn alter(&mut self, first_name: &str, dice: &mut Dice) -> String {
        let is_free = !self.has_view;
        match dice.below(4) {
            0 if !self.has_extra => {
                self.has_extra = true;
                format!("ADD COLUMN extra BIGINT DEFAULT {EXTRA}")
            }
            0 if is_free => {
                self.has_extra = false;
                "DROP COLUMN extra".into()
            }
            1 if is_free => {
                self.amount_is_narrow ^= true;
                format!("ALTER amount TYPE {}", self.amount_type())
            }
            2 if is_free => {
                let ending = if self.name == first_name { "_renamed" } else { "" };
                self.name = format!("{first_name}{ending}");
                format!("RENAME TO {}", self.name)
            }
            _ if self.amount_is_checked => {
                self.amount_is_checked = false;
                "DROP CONSTRAINT not_negative".into()
            }
            _ => {
                self.amount_is_checked = true;
                "ADD CONSTRAINT not_negative CHECK (amount >= 0)".into()
            }
        }
    }
}
