//! Tables in a recorded space, driven by SQL.

use oubliette_primitives::{Buffer, Error, Result, SecretBytes, Stop};
use oubliette_protocol::{ABSENT_ROW, Failure, Settings, Statement, TableSchema};
use oubliette_sql::Planned;
use oubliette_tables::{Custody, Outcome, Tables};
use oubliette_testkit::{Recorder, TEST, random};

/// Lists each check-out, and answers with one stop or, without one, fails.
pub struct Ledger {
    pub stop: Option<Stop>,
    pub checked_out: Vec<u64>,
}

impl Custody for Ledger {
    fn check_out(&mut self, oram: u64) -> Result<Stop> {
        self.checked_out.push(oram);
        self.stop.ok_or(Error::Storage("the pin cannot be written".into()))
    }
}

pub struct Database {
    pub space: Recorder,
    pub tables: Tables<Recorder>,
    pub ledger: Ledger,
    /// Those of each statement that is given as text.
    pub settings: Settings,
    /// Whether the planner is told the tables' sizes.
    pub has_statistics: bool,
}

/// The settings under which the host learns exact counts, which most of these tests are about.
pub fn exact() -> Settings {
    Settings { exact_counts: true, ..Settings::default() }
}

impl Database {
    pub fn new(script: &str) -> Self {
        let space = Recorder::with_working_bytes(256 << 10);
        let ledger = Ledger { stop: Some(Stop::Clean), checked_out: Vec::new() };
        let tables = Tables::new(&space, &mut random(1));
        let mut database = Self { tables, space, ledger, settings: exact(), has_statistics: false };
        script.split(';').for_each(|sql| _ = database.rows(sql));
        database
    }

    /// Saves the tables, and opens a copy as another process would.
    pub fn restart(&mut self, stop: Stop, seed: u64) -> Self {
        let id = self.tables.save().unwrap();
        let space = self.space.snapshot();
        let tables = Tables::open(&space, id, &mut random(seed)).unwrap();
        let ledger = Ledger { stop: Some(stop), checked_out: Vec::new() };
        Self { space, tables, ledger, settings: self.settings, has_statistics: self.has_statistics }
    }

    pub fn execute(
        &mut self,
        statement: &Statement,
        cells: &[u8],
    ) -> Result<Outcome<Recorder>, Failure> {
        self.tables.execute(statement, &Buffer::classify(cells)?, &mut self.ledger)
    }

    /// The schemas as a client has them, with their defaults, checks and queries.
    pub fn schemas(&self) -> Vec<TableSchema> {
        let mut schemas = self.tables.schemas();
        for (at, schema) in schemas.iter_mut().enumerate() {
            schema.reveal(&self.tables.secrets(at).declassify(TEST));
        }
        schemas
    }

    /// A statement as a client with these settings would send it.
    pub fn plan(&self, sql: &str) -> Result<Planned, Failure> {
        let schemas = self.schemas();
        let statistics = if self.has_statistics { self.tables.statistics() } else { Vec::new() };
        let mut planned = oubliette_sql::plan_with_statistics(sql, &schemas, &statistics, &[])?;
        planned.statement.settings = self.settings;
        planned.statement.pad_rows(&mut planned.parameters, &schemas);
        Ok(planned)
    }

    /// Each row of the result with commas between its values, or the count of rows changed.
    pub fn try_rows(&mut self, sql: &str) -> Result<Vec<String>, Failure> {
        let planned = self.plan(sql)?;
        Ok(
            match self
                .execute(&planned.statement, &planned.parameters)
                .map_err(Failure::narrowed)?
            {
                Outcome::Changed(count) => vec![count.to_string()],
                Outcome::Rows { mut rows, .. } => {
                    let cells = rows.to_buffer()?.declassify(TEST);
                    let rows = cells
                        .chunks(rows.width())
                        .filter(|row| row[0] != ABSENT_ROW)
                        .map(|row| planned.decode_row(row).unwrap());
                    rows.map(|row| Vec::from_iter(row.iter().map(ToString::to_string)).join(","))
                        .collect()
                }
            },
        )
    }

    #[track_caller]
    pub fn rows(&mut self, sql: &str) -> Vec<String> {
        self.try_rows(sql).unwrap_or_else(|failure| panic!("{sql}: {failure}"))
    }

    /// Imports rows of values with commas between them. An empty value is NULL, and `?` the default.
    pub fn load(
        &mut self,
        schema: &TableSchema,
        rows: impl IntoIterator<Item = String>,
    ) -> Result<u64, Failure> {
        let known = self.schemas().into_iter().find(|known| known == schema);
        let schema = known.as_ref().unwrap_or(schema);
        let mut load = self.tables.begin_load(schema)?;
        let mut cells = Vec::new();
        for row in rows {
            for (text, column) in row.split(',').zip(&schema.columns) {
                match text {
                    "" => cells.resize(cells.len() + column.ty.cell_width(), 0),
                    "?" => column.encode_default(&mut cells),
                    _ => oubliette_protocol::encode_text(text, column.ty, &mut cells)?,
                }
            }
        }
        while (cells.len() as u64) < schema.pad.unwrap_or(0) * schema.row_width() as u64 {
            cells.push(ABSENT_ROW);
            cells.resize(cells.len() + schema.row_width() - 1, 0);
        }
        for chunk in cells.chunks(100 * schema.row_width()) {
            load.push(&Buffer::classify(chunk)?)?;
        }
        self.tables.finish_load(load, &mut self.ledger).map_err(Failure::narrowed)
    }
}

/// A table `t` of `rows` rows, in which `id` counts from 0 and `ward` goes round ten values.
pub fn visits(rows: u64, indexed: bool) -> Database {
    let mut database =
        Database::new("CREATE TABLE t (id INT, ward SMALLINT, cost FLOAT8, note VARCHAR(12))");
    let schema = database.tables.schemas().remove(0);
    database
        .load(&schema, (0..rows).map(|id| format!("{id},{},{}.5,n{id}", id % 10, id % 7)))
        .unwrap();
    if indexed {
        database.rows("CREATE INDEX by_id ON t (id)");
    }
    database
}
