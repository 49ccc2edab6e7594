//! What a store holds, in plain collections.

use std::collections::{BTreeMap, BTreeSet};

#[derive(Clone, Default)]
pub struct Model {
    /// Each by the name under which it was created.
    pub tables: BTreeMap<&'static str, Table>,
    pub fixture_tables: BTreeMap<&'static str, FixtureTable>,
    pub documents: BTreeMap<String, String>,
    pub volumes: BTreeMap<&'static str, Volume>,
    pub users: BTreeMap<&'static str, Account>,
}

#[derive(Clone, Default)]
pub struct Table {
    pub name: String,
    /// The amount and the note of each id.
    pub rows: BTreeMap<u64, (u64, String)>,
    pub amount_is_indexed: bool,
    /// It is an `INT`, and not a `BIGINT`.
    pub amount_is_narrow: bool,
    pub amount_is_checked: bool,
    /// A fourth column, which no statement assigns.
    pub has_extra: bool,
    pub has_view: bool,
}

/// A table that was made in format 1, as far as its key and one column of numbers go.
#[derive(Clone)]
pub struct FixtureTable {
    pub columns: [&'static str; 2],
    /// As they display, so NULL is empty.
    pub rows: BTreeMap<String, String>,
}

#[derive(Clone)]
pub struct Volume {
    pub block_size: usize,
    /// A block is its stamp, over and over.
    pub stamps: Vec<Stamp>,
}

pub type Stamp = [u8; 16];

#[derive(Clone, Default, PartialEq)]
pub struct Account {
    pub password: String,
    /// Each with the name of its table.
    pub privileges: BTreeSet<(String, &'static str)>,
    /// The documents that the user may read.
    pub documents: BTreeSet<String>,
    /// The [busy blocks](Volume::busy_blocks) that the user may read, each with its volume.
    pub blocks: BTreeSet<(&'static str, u64)>,
}

/// A keyword of every document that the workload adds.
pub const EVERY: &str = "every";
pub const AMOUNTS: u64 = 40;
pub const WORDS: u64 = 12;
/// The default of a table's extra column.
pub const EXTRA: u64 = 7;
/// A table's view gives the rows whose amounts are below this.
pub const LOW: u64 = AMOUNTS / 2;

impl Model {
    pub fn table(&self, name: &str) -> &Table {
        self.tables.values().find(|table| table.name == name).expect("the model has that table")
    }

    pub fn table_names(&self) -> Vec<String> {
        let names = self.tables.values().map(|table| &*table.name);
        names.chain(self.fixture_tables.keys().copied()).map(String::from).collect()
    }

    /// Those of all volumes.
    pub fn busy_blocks(&self) -> Vec<(&'static str, u64)> {
        let volumes = self.volumes.iter();
        volumes.flat_map(|(name, volume)| volume.busy_blocks().map(|at| (*name, at))).collect()
    }
}

impl Table {
    pub fn next_id(&self) -> u64 {
        self.rows.last_key_value().map_or(0, |(id, _)| id + 1)
    }

    pub fn amount_type(&self) -> &'static str {
        if self.amount_is_narrow { "INT" } else { "BIGINT" }
    }
}

impl Volume {
    /// The only blocks that are written or granted after the load, and so all that a survey must read.
    pub fn busy_blocks(&self) -> [u64; 3] {
        [0, 1, self.stamps.len() as u64 - 1]
    }

    pub fn block(&self, number: u64) -> Vec<u8> {
        self.stamps[number as usize].into_iter().cycle().take(self.block_size).collect()
    }
}
