//! A plain model of a store, and the questions that hold a store against it.

use std::collections::BTreeMap;
use std::fs;

use oubliette_client_testkit::desk::Desk;

pub const TABLES: [&str; 4] = ["flat", "indexed", "twofold", "padded"];
pub const SCHEMA: &str = "
    CREATE TABLE flat (id INT PRIMARY KEY, note VARCHAR(24)) WITH (storage = 'flat');
    CREATE TABLE indexed (id INT PRIMARY KEY, note VARCHAR(24)) WITH (storage = 'indexed');
    CREATE TABLE twofold (id INT PRIMARY KEY, note VARCHAR(24)) WITH (storage = 'both');
    CREATE TABLE padded (id INT PRIMARY KEY, note VARCHAR(24)) WITH (pad = 256)";
/// Rows have ids below this, so that they fit the padded table.
pub const IDS: u64 = 256;
/// These ids are changed most, and are also asked for through the indexes.
pub const BUSY_IDS: u64 = 6;
pub const KEYWORD: &str = "fever";
pub const BLOCKS: usize = 4;
pub const BLOCK_SIZE: usize = 4096;

/// What a store holds.
#[derive(Clone, Default)]
pub struct Contents {
    pub tables: [BTreeMap<u64, String>; TABLES.len()],
    pub documents: BTreeMap<String, String>,
    /// Without the zeros at their ends.
    pub blocks: [String; BLOCKS],
}

/// Questions, and what was printed for each.
pub type Answers = BTreeMap<String, String>;

/// Each query, with its table and the one id that it asks for, if any.
fn queries() -> impl Iterator<Item = (String, usize, Option<u64>)> {
    TABLES.into_iter().enumerate().flat_map(|(table, name)| {
        let by_id = move |id| (format!("SELECT * FROM {name} WHERE id = {id}"), table, Some(id));
        (0..BUSY_IDS).map(by_id).chain([(format!("SELECT * FROM {name} ORDER BY id"), table, None)])
    })
}

impl Contents {
    /// Asks the store on `desk` for all that it holds.
    pub fn ask(desk: &Desk) -> Answers {
        let script: Vec<_> = queries().map(|(query, ..)| query).collect();
        let results = desk.csv(&script.join(";"));
        let results = results.split("id,note\n").skip(1).map(String::from);
        let mut answers: Answers = script.into_iter().zip(results).collect();

        let _ = fs::remove_dir_all(desk.path("found"));
        for name in desk.ok(&["docs", "search", "store", "NOT absent", "--fetch", "found"]).lines()
        {
            let text = fs::read_to_string(desk.path("found").join(name)).unwrap();
            answers.insert(format!("document {name}"), text);
        }
        answers.insert("documents found".into(), desk.ok(&["docs", "search", "store", KEYWORD]));

        for block in 0..BLOCKS {
            let bytes = desk.ok(&["volume", "read", "store", "disk", &block.to_string()]);
            answers.insert(format!("block {block}"), bytes.trim_end_matches('\0').into());
        }
        answers
    }

    fn answers(&self) -> Answers {
        let mut answers = Answers::new();
        for (query, table, only) in queries() {
            let rows = self.tables[table].iter().filter(|(id, _)| only.is_none_or(|it| it == **id));
            answers.insert(query, rows.map(|(id, note)| format!("{id},{note}\n")).collect());
        }
        let mut found = String::new();
        for (name, text) in &self.documents {
            answers.insert(format!("document {name}"), text.clone());
            if text.split(' ').any(|word| word == KEYWORD) {
                found.extend([name, "\n"]);
            }
        }
        answers.insert("documents found".into(), found);
        let block = |(block, text): (usize, &String)| (format!("block {block}"), text.clone());
        answers.extend(self.blocks.iter().enumerate().map(block));
        answers
    }

    /// The first of a store's answers that does not follow from these contents.
    pub fn difference(&self, found: &Answers) -> Option<String> {
        let due = self.answers();
        let wrong = due.keys().chain(found.keys()).find(|it| due.get(*it) != found.get(*it))?;
        Some(format!("{wrong} gives {:?}, not {:?}", found.get(wrong), due.get(wrong)))
    }
}
