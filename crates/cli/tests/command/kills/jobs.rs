//! Random commands that write, and what each of their steps does to the model.

use std::fs;

use oubliette::toolkit::Random;
use oubliette_client_testkit::desk::Desk;
use oubliette_testkit::{TEST, random};

use super::contents::{BLOCK_SIZE, BLOCKS, BUSY_IDS, Contents, IDS, KEYWORD, TABLES};

pub struct Dice(Random);

impl Dice {
    pub fn new(seed: u64) -> Self {
        Self(random(seed))
    }

    pub fn below(&mut self, bound: u64) -> u64 {
        self.0.below(bound).declassify(TEST)
    }

    pub fn pick<T: Clone>(&mut self, items: &[T]) -> T {
        items[self.below(items.len() as u64) as usize].clone()
    }

    fn table(&mut self) -> (usize, &'static str) {
        let table = self.below(TABLES.len() as u64) as usize;
        (table, TABLES[table])
    }

    fn word(&mut self) -> String {
        format!("w{}", self.below(1 << 40))
    }

    /// At most `bytes` of words, half the time with the keyword among them.
    fn text(&mut self, bytes: u64) -> String {
        let first = if self.below(2) == 0 { KEYWORD.into() } else { self.word() };
        let more = self.below(bytes / 16 - 1);
        (0..more).fold(first, |text, _| text + " " + &self.word())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Statements,
    Transactions,
    Import,
    AddDocuments,
    RemoveDocument,
    WriteBlock,
    Rekey,
    Restore,
}

impl Kind {
    /// Each kind, as often as it is to be killed.
    pub const MIX: [Self; 15] = {
        use Kind::*;
        [
            Restore,
            Statements,
            AddDocuments,
            WriteBlock,
            Transactions,
            Import,
            Statements,
            AddDocuments,
            WriteBlock,
            Rekey,
            Transactions,
            Import,
            Statements,
            RemoveDocument,
            WriteBlock,
        ]
    };
}

/// One command. Its standard input is the desk's file `input`.
pub struct Job {
    pub kind: Kind,
    pub arguments: Vec<String>,
    /// What the command says on standard error as each step ends.
    pub acknowledgement: Option<&'static str>,
    /// What is durable at the start, and after each step.
    pub states: Vec<Contents>,
}

impl Job {
    /// Also puts the files that the command reads on the desk.
    pub fn new(
        kind: Kind,
        desk: &Desk,
        dice: &mut Dice,
        now: &Contents,
        backup: &Contents,
    ) -> Self {
        let (mut states, mut next, mut input) = (vec![now.clone()], now.clone(), String::new());
        let (command, acknowledgement) = match kind {
            Kind::Statements | Kind::Transactions => {
                let script = if kind == Kind::Statements { statements } else { transactions };
                for (statement, durable) in script(dice, now.clone()) {
                    input.extend([&statement, ";\n"]);
                    states.push(durable);
                }
                next = states.pop().unwrap();
                ("sql store --timing".into(), Some("time: "))
            }
            Kind::Import => {
                let (table, name) = dice.table();
                input.push_str("id,note\n");
                let vacant = (BUSY_IDS..IDS).filter(|id| !now.tables[table].contains_key(id));
                for id in vacant.take(2 + dice.below(60) as usize) {
                    let note = next.tables[table].entry(id).or_insert(dice.word());
                    input += &format!("{id},{note}\n");
                }
                (format!("import store input --table {name}"), Some("Imported"))
            }
            Kind::AddDocuments => {
                let _ = fs::remove_dir_all(desk.path("notes"));
                fs::create_dir(desk.path("notes")).unwrap();
                for _ in 0..=dice.below(3) {
                    let (name, text) = (format!("note{}", dice.below(12)), dice.text(1000));
                    desk.write(&format!("notes/{name}"), &text);
                    next.documents.insert(name, text);
                }
                ("docs add store notes --replace".into(), Some("Added"))
            }
            Kind::RemoveDocument if now.documents.is_empty() => {
                return Self::new(Kind::AddDocuments, desk, dice, now, backup);
            }
            Kind::RemoveDocument => {
                let name = dice.pick(&Vec::from_iter(now.documents.keys()));
                next.documents.remove(name);
                (format!("docs remove store {name}"), None)
            }
            Kind::WriteBlock => {
                let block = dice.below(BLOCKS as u64) as usize;
                input = dice.text(BLOCK_SIZE as u64);
                next.blocks[block] = input.clone();
                (format!("volume write store disk {block}"), None)
            }
            Kind::Rekey => ("rekey store".into(), None),
            Kind::Restore => {
                next = backup.clone();
                ("restore store backup --replace".into(), Some("Restored"))
            }
        };
        states.push(next);
        desk.write("input", &input);
        let arguments = command.split(' ').map(String::from).collect();
        Self { kind, arguments, acknowledgement, states }
    }

    /// How many steps the command has acknowledged in what it `said`.
    pub fn acknowledged(&self, said: &str) -> usize {
        self.acknowledgement.map_or(0, |words| said.matches(words).count())
    }
}

/// Statements, each with what is durable once it has returned.
type Script = Vec<(String, Contents)>;

fn statements(dice: &mut Dice, mut contents: Contents) -> Script {
    (0..8).map(|_| (change(dice, &mut contents), contents.clone())).collect()
}

fn transactions(dice: &mut Dice, mut durable: Contents) -> Script {
    let mut script = Script::new();
    for _ in 0..4 {
        let mut pending = durable.clone();
        script.push(("BEGIN".into(), durable.clone()));
        script.extend((0..3).map(|_| (change(dice, &mut pending), durable.clone())));
        let end = dice.pick(&["COMMIT", "COMMIT", "COMMIT", "ROLLBACK"]);
        if end == "COMMIT" {
            durable = pending;
        }
        script.push((end.into(), durable.clone()));
    }
    script
}

/// Makes a random change to `contents`, and gives the statement that does the same.
fn change(dice: &mut Dice, contents: &mut Contents) -> String {
    let (table, name) = dice.table();
    let (rows, note) = (&mut contents.tables[table], dice.word());
    let (id, modulus) = (dice.below(BUSY_IDS), 2 + dice.below(3));
    match (rows.contains_key(&id), dice.below(6)) {
        (_, 0) => {
            rows.retain(|id, _| id % modulus != 1);
            format!("DELETE FROM {name} WHERE id % {modulus} = 1")
        }
        (_, 1) => {
            rows.range_mut(id..).for_each(|(_, old)| old.clone_from(&note));
            format!("UPDATE {name} SET note = '{note}' WHERE id >= {id}")
        }
        (true, 2 | 3) => {
            rows.remove(&id);
            format!("DELETE FROM {name} WHERE id = {id}")
        }
        (exists, _) => {
            rows.insert(id, note.clone());
            match exists {
                true => format!("UPDATE {name} SET note = '{note}' WHERE id = {id}"),
                false => format!("INSERT INTO {name} VALUES ({id}, '{note}')"),
            }
        }
    }
}
