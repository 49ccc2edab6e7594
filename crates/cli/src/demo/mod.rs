//! The `demo` command: a made-up clinic, and the reads that its host really saw.

mod ordinary;
mod picture;
mod sample;

use std::io::{self, Write};
use std::path::Path;
use std::sync::mpsc;

use oubliette::toolkit::Vault;
use oubliette::{HostAccess, Import, Options, Store};

use crate::failure::{Failure, Result};
use crate::output::Format;
use crate::sql::Runner;
use ordinary::RowFile;
use picture::Reads;
use sample::Table;

/// The two secret keys, each looked up `REPEATS` times.
const KEYS: [u64; 2] = [4_242, sample::MONITORED];
const REPEATS: usize = 5;

const QUERIES: [&str; 3] = [
    "SELECT ward, admitted, pulse FROM patients WHERE id = 4242",
    "SELECT ward, COUNT(*), ROUND(AVG(pulse), 1) AS pulse FROM patients\n     \
     WHERE admitted >= '2024-07-01' GROUP BY ward ORDER BY ward",
    "SELECT id, pulse FROM patients WHERE id BETWEEN 100 AND 199\n     \
     ORDER BY pulse DESC, id LIMIT 3",
];

pub fn run() -> Result<()> {
    let folder =
        tempfile::tempdir().map_err(|error| Failure::file(&std::env::temp_dir(), error))?;
    let out = &mut io::stdout().lock();
    let patients = Demo { folder: folder.path(), table: Table::patients() };
    show_queries(out, &patients)?;
    show_who(out, &patients)?;
    show_how_many(out, &Demo { folder: folder.path(), table: Table::readings() })
}

fn show_queries(out: &mut impl Write, patients: &Demo) -> Result<()> {
    let count = patients.table.rows.len();
    writeln!(out, "A clinic of {count} made-up patients, in a temporary store.\n")?;
    let mut store = patients.import()?;
    let mut runner = Runner::new(&mut store, out, Format::Table, false);
    for query in QUERIES {
        writeln!(runner.out, "sql> {query}")?;
        runner.script(query, 1)?;
    }
    Ok(store.close()?)
}

fn show_who(out: &mut impl Write, patients: &Demo) -> Result<()> {
    writeln!(out, "Now two patients are looked up, {REPEATS} times each, from a cold start.")?;
    writeln!(out, "Each strip is the encrypted file, marked where the host saw it read.\n")?;
    picture::places(out, [&patients.watch_ordinary()?, &patients.watch_oubliette()?])?;
    Ok(writeln!(
        out,
        "\nOn the left, the same patient gives the same reads: the host can tell who was\n\
         looked up again, and where they stand in the order. On the right, each look-up\n\
         reads paths drawn at random, whoever it is for, and then moves what it found.\n"
    )?)
}

fn show_how_many(out: &mut impl Write, readings: &Demo) -> Result<()> {
    writeln!(out, "Next all their oxygen readings are fetched. The second is on a monitor.")?;
    writeln!(out, "Each bar is how much the host saw being read, the median of {REPEATS}.\n")?;
    readings.import()?.close()?;
    picture::amounts(out, [&readings.watch_ordinary()?, &readings.watch_oubliette()?])?;
    Ok(writeln!(
        out,
        "On the left, the amount gives the patient away. On the right, each look-up is\n\
         padded to the most rows that any patient has, rounded up, and the amounts differ\n\
         only by how much the random paths overlap."
    )?)
}

/// A table, and the folder that holds its file, its two stores and their keys.
struct Demo<'a> {
    folder: &'a Path,
    table: Table,
}

impl Demo<'_> {
    fn import(&self) -> Result<Store> {
        let path = self.folder.join(self.table.name);
        let file = path.with_extension("csv");
        std::fs::write(&file, self.table.csv()).map_err(|error| Failure::file(&file, error))?;
        let mut store = self.options().create(path)?;
        store.import(Import::new(file).index(self.table.columns[0]))?;
        Ok(store)
    }

    fn watch_oubliette(&self) -> Result<Vec<Reads>> {
        let Table { name, columns, .. } = self.table;
        let query = format!("SELECT * FROM {name} WHERE {} = $1", columns[0]);
        self.watch(|options, key, start| {
            let mut store = options.open(self.folder.join(name))?;
            start();
            let rows = store.query(query.as_str(), &[(key as i64).into()])?.len();
            store.close()?;
            Ok(rows)
        })
    }

    fn watch_ordinary(&self) -> Result<Vec<Reads>> {
        let path = self.folder.join(self.table.name).with_extension("ordinary");
        Vault::create(&path, self.options(), |pages, _| RowFile::build(pages, &self.table.rows))?
            .close()?;
        self.watch(|options, key, start| {
            let mut vault = Vault::<RowFile>::open(&path, options)?;
            start();
            let mut rows = 0;
            for position in self.table.positions(key) {
                vault.read(position)?;
                rows += 1;
            }
            vault.close()?;
            Ok(rows)
        })
    }

    /// Records the reads of each look-up, from when it says that it has opened its store. A look-up
    /// gives the number of rows that it found.
    fn watch(
        &self,
        look_up: impl Fn(Options, u64, &dyn Fn()) -> Result<usize>,
    ) -> Result<Vec<Reads>> {
        let once = |key: u64| {
            let (sender, seen) = mpsc::channel();
            let options = self.options().trace(move |access| _ = sender.send(access));
            let rows = look_up(options, key, &|| seen.try_iter().for_each(drop))?;
            let reads = seen.try_iter().filter_map(|access| match access {
                HostAccess::Read { offset, len } => Some(offset..offset + len),
                _ => None,
            });
            Ok(Reads { key, rows, ranges: reads.collect() })
        };
        KEYS.iter().flat_map(|key| [*key; REPEATS]).map(once).collect()
    }

    fn options(&self) -> Options {
        Options::new().home(self.folder.join("keys"))
    }
}
