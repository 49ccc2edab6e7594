//! The questions that the store and the model must answer alike.

use oubliette::{ErrorKind, Result, Store, internal};

use crate::dice::Dice;
use crate::model::{AMOUNTS, EVERY, EXTRA, LOW, Model, Stamp, Table, WORDS};

#[derive(Clone, Debug)]
pub enum Question {
    /// The tables with their definitions, the views, the volumes, the users and their privileges.
    Objects,
    Rows(String),
    ById(String, u64),
    ByAmount(String, u64),
    /// The view of this table.
    View(String),
    /// These columns of a table of format 1, in the row with this key or else in all.
    Fixture(&'static str, [&'static str; 2], Option<String>),
    /// A query that finds them all.
    Documents(&'static str),
    Search(String),
    Get(String),
    Block(&'static str, u64),
    SignIn(SignIn),
}

/// Whether a password lets a user in, and what they may then read.
#[derive(Clone, Debug)]
pub struct SignIn {
    user: &'static str,
    password: String,
    tables: Vec<String>,
    blocks: Vec<(&'static str, u64)>,
}

/// Sorted lines.
pub type Answer = Vec<String>;

const ALL_DOCUMENTS: &str = "NOT absent";

impl Model {
    /// Questions that tell apart the data of any two models with the same objects.
    pub fn contents(&self) -> Vec<Question> {
        let mut questions = Vec::new();
        for table in self.tables.values() {
            questions.push(Question::Rows(table.name.clone()));
            questions.extend(table.has_view.then(|| Question::View(table.name.clone())));
        }
        let fixtures = self.fixture_tables.iter();
        questions.extend(fixtures.map(|(name, it)| Question::Fixture(name, it.columns, None)));
        let is_fixture = !self.fixture_tables.is_empty();
        questions.push(Question::Documents(if is_fixture { ALL_DOCUMENTS } else { EVERY }));
        questions.extend(self.busy_blocks().into_iter().map(|(of, at)| Question::Block(of, at)));
        questions
    }

    /// A question for each index and each other way to the contents.
    pub fn probes(&self, dice: &mut Dice) -> Vec<Question> {
        let mut probes = vec![Question::Search(format!("w{}", dice.below(WORDS)))];
        probes.extend(dice.any(self.documents.keys()).cloned().map(Question::Get));
        for table in self.tables.values() {
            probes.push(Question::ById(table.name.clone(), table.some_id(dice)));
            if table.amount_is_indexed {
                probes.push(Question::ByAmount(table.name.clone(), dice.below(AMOUNTS)));
            }
        }
        for (name, table) in &self.fixture_tables {
            probes.push(Question::Fixture(
                name,
                table.columns,
                dice.any(table.rows.keys()).cloned(),
            ));
        }
        if !self.fixture_tables.is_empty() {
            probes.push(Question::Search(dice.pick([EVERY, "fever", "round", "word3"]).into()));
        }
        for (name, volume) in &self.volumes {
            probes.push(Question::Block(name, dice.below(volume.stamps.len() as u64)));
        }
        probes
    }

    pub fn sign_in(&self, user: &'static str, password: String) -> Question {
        let (tables, blocks) = (self.table_names(), self.busy_blocks());
        Question::SignIn(SignIn { user, password, tables, blocks })
    }

    pub fn answer(&self, question: &Question) -> Answer {
        sorted(match question {
            Question::Objects => self.objects(),
            Question::Rows(table) => self.table(table).lines(|_, _| true),
            Question::ById(table, wanted) => self.table(table).lines(|id, _| id == *wanted),
            Question::ByAmount(table, wanted) => self.table(table).lines(|_, it| it == *wanted),
            Question::View(table) => {
                let rows = self.table(table).rows.iter().filter(|(_, row)| row.0 < LOW);
                rows.map(|(id, _)| id.to_string()).collect()
            }
            Question::Fixture(table, _, wanted) => {
                let rows = self.fixture_tables[table].rows.iter();
                let rows = rows.filter(|(key, _)| wanted.as_ref().is_none_or(|it| it == *key));
                rows.map(|(key, value)| format!("{key} {value}")).collect()
            }
            Question::Documents(_) => {
                self.documents.iter().map(|(name, text)| format!("{name} {text}")).collect()
            }
            Question::Search(word) => {
                let has_it =
                    |text: &str| text.split([' ', ',', '.', '\n']).any(|other| other == word);
                self.documents.iter().filter(|it| has_it(it.1)).map(|it| it.0.clone()).collect()
            }
            Question::Get(name) => vec![self.documents[name].clone()],
            Question::Block(volume, block) => vec![stamps(&self.volumes[volume].block(*block))],
            Question::SignIn(sign_in) => self.readable(sign_in),
        })
    }

    fn objects(&self) -> Vec<String> {
        let mut lines = Vec::new();
        for table in self.tables.values() {
            let name = &table.name;
            lines.push(format!("table {name} of {}", table.rows.len()));
            lines.push(format!("column {name}.amount {}", table.amount_type()));
            lines.extend(table.has_extra.then(|| format!("column {name}.extra BIGINT")));
            lines.extend(table.amount_is_indexed.then(|| format!("index on {name}")));
            lines.extend(table.amount_is_checked.then(|| format!("check on {name}")));
            lines.extend(table.has_view.then(|| format!("view {name}_view")));
        }
        for (name, table) in &self.fixture_tables {
            lines.push(format!("table {name} of {}", table.rows.len()));
        }
        for (name, volume) in &self.volumes {
            lines.push(format!("volume {name} {} {}", volume.stamps.len(), volume.block_size));
        }
        for (user, account) in &self.users {
            lines.push(format!("user {user}"));
            lines.extend(account.privileges.iter().map(|(on, it)| format!("{user} may {it} {on}")));
        }
        lines
    }

    fn readable(&self, SignIn { user, password, .. }: &SignIn) -> Vec<String> {
        let Some(account) = self.users.get(user).filter(|it| it.password == *password) else {
            return vec!["refused".into()];
        };
        let tables = account.privileges.iter().filter(|(_, privilege)| *privilege == "SELECT");
        let tables = tables.map(|(table, _)| format!("table {table}"));
        let documents = account.documents.iter().map(|name| format!("document {name}"));
        let blocks = account.blocks.iter().map(|(volume, at)| format!("block {at} of {volume}"));
        tables.chain(documents).chain(blocks).collect()
    }
}

impl Table {
    fn lines(&self, is_wanted: impl Fn(u64, u64) -> bool) -> Vec<String> {
        let extra = if self.has_extra { format!(" {EXTRA}") } else { String::new() };
        let rows = self.rows.iter().filter(|(id, row)| is_wanted(**id, row.0));
        rows.map(|(id, (amount, note))| format!("{id} {amount} {note}{extra}")).collect()
    }
}

impl Question {
    pub fn ask(&self, store: &mut Store) -> Result<Answer> {
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Ok(sorted(match self {
            Self::Objects => objects(store)?,
            Self::Rows(table) => select(store, format!("* FROM {table}"))?,
            Self::ById(table, id) => select(store, format!("* FROM {table} WHERE id = {id}"))?,
            Self::ByAmount(table, amount) => {
                select(store, format!("* FROM {table} WHERE amount = {amount}"))?
            }
            Self::View(table) => select(store, format!("* FROM {table}_view"))?,
            Self::Fixture(table, [key, value], wanted) => {
                let condition = wanted.as_ref().map(|it| format!("WHERE {key} = '{it}'"));
                select(
                    store,
                    format!("{key}, {value} FROM {table} {}", condition.unwrap_or_default()),
                )?
            }
            Self::Documents(query) => {
                let all = store.documents().fetch_all(query)?;
                all.iter().map(|(name, bytes)| format!("{name} {}", text(bytes))).collect()
            }
            Self::Search(word) => store.documents().search(word)?,
            Self::Get(name) => vec![text(&store.documents().get(name)?)],
            Self::Block(volume, block) => vec![stamps(&store.volume(volume)?.read(*block)?)],
            Self::SignIn(sign_in) => readable(store, sign_in)?,
        }))
    }
}

fn select(store: &mut Store, rest: String) -> Result<Vec<String>> {
    let rows = store.query(&*format!("SELECT {rest}"), &[])?;
    Ok(rows
        .iter()
        .map(|row| Vec::from_iter(row.iter().map(ToString::to_string)).join(" "))
        .collect())
}

fn objects(store: &mut Store) -> Result<Vec<String>> {
    let (status, mut lines) = (store.status()?, Vec::new());
    for table in &status.tables {
        let name = &table.name;
        lines.push(format!("table {name} of {}", table.rows));
        let altered = table.columns.iter().filter(|it| ["amount", "extra"].contains(&&*it.name));
        lines.extend(altered.map(|it| format!("column {name}.{} {}", it.name, it.sql_type)));
        let indexes = table.indexes.iter().filter(|index| index.column == "amount");
        lines.extend(indexes.map(|_| format!("index on {name}")));
    }
    for schema in internal::tables(store)? {
        let checks = schema.constraints.iter().filter(|it| it.name == "not_negative");
        lines.extend(checks.map(|_| format!("check on {}", schema.name)));
        lines.extend((!schema.is_table()).then(|| format!("view {}", schema.name)));
    }
    for volume in &status.volumes {
        lines.push(format!("volume {} {} {}", volume.name, volume.blocks, volume.block_size));
    }
    lines.extend(store.users()?.iter().map(|user| format!("user {user}")));
    for grant in store.table_grants()? {
        let on = grant.table.unwrap_or_default();
        lines.extend(grant.privileges.iter().map(|it| format!("{} may {it} {on}", grant.user)));
    }
    Ok(lines)
}

fn readable(store: &Store, sign_in: &SignIn) -> Result<Vec<String>> {
    let Some(mut user) = unless_denied(store.sign_in(sign_in.user, &sign_in.password))? else {
        return Ok(vec!["refused".into()]);
    };
    let documents = user.documents().search(ALL_DOCUMENTS)?;
    let mut lines = Vec::from_iter(documents.iter().map(|name| format!("document {name}")));
    for table in &sign_in.tables {
        let count = unless_denied(select(&mut user, format!("COUNT(*) FROM {table}")))?;
        lines.extend(count.map(|_| format!("table {table}")));
    }
    for (volume, at) in &sign_in.blocks {
        let block = unless_denied(user.volume(volume)?.read(*at))?;
        lines.extend(block.map(|_| format!("block {at} of {volume}")));
    }
    Ok(lines)
}

fn unless_denied<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(error) if error.kind() == ErrorKind::Denied => Ok(None),
        result => result.map(Some),
    }
}

/// What to say of an `answer` that is not the one `expected`.
pub fn wrong(question: &Question, answer: &[String], expected: &[String]) -> String {
    let lacking = |these: &[String], those: &[String]| -> Vec<String> {
        these.iter().filter(|line| !those.contains(line)).take(3).cloned().collect()
    };
    let (extra, missing) = (lacking(answer, expected), lacking(expected, answer));
    format!("the store gave a wrong answer to {question:?}: with {extra:?}, without {missing:?}")
}

fn sorted(mut lines: Vec<String>) -> Answer {
    lines.sort();
    lines
}

/// A block's length, and each change of stamp in it.
fn stamps(block: &[u8]) -> String {
    let mut stamps = Vec::from_iter(block.chunks(size_of::<Stamp>()));
    stamps.dedup();
    format!("{} {}", block.len(), hex::encode(stamps.concat()))
}
