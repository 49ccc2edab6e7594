//! The `demo` command: a made-up clinic, and the reads that its host really saw.

mod ordinary;
mod picture;
mod sample;

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::mpsc;

use oubliette::toolkit::Vault;
use oubliette::{HostAccess, Import, Options};

use crate::failure::{Failure, Result};
use crate::output::Format;
use crate::sql::Runner;
use ordinary::SortedFile;
use picture::Reads;

const PATIENTS: u64 = 20_000;
/// The two secret keys, each looked up `REPEATS` times.
const KEYS: [u64; 2] = [4_242, 17_001];
const REPEATS: usize = 4;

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
    let demo = Demo(folder.path());
    let out = &mut io::stdout().lock();
    writeln!(out, "A clinic of {PATIENTS} made-up patients, in a temporary store.\n")?;
    demo.query(out)?;

    writeln!(out, "Now two patients are looked up, {REPEATS} times each, from a cold start.")?;
    writeln!(out, "Each strip is the encrypted file, marked where the host saw it read.\n")?;
    let (ordinary, oblivious) = (demo.watch_ordinary()?, demo.watch_oubliette()?);
    picture::draw(out, [("An ordinary encrypted index", &ordinary), ("Oubliette", &oblivious)])?;
    writeln!(
        out,
        "\nOn the left, the same patient gives the same reads: the host can tell who was\n\
         looked up again, and where they stand in the order. On the right, each look-up\n\
         reads paths drawn at random, whoever it is for, and then moves what it found."
    )?;
    Ok(())
}

/// The folder that holds the demo's file, stores and keys.
struct Demo<'a>(&'a Path);

impl Demo<'_> {
    fn query(&self, out: &mut impl Write) -> Result<()> {
        let file = self.0.join("patients.csv");
        let csv: String = sample::lines(PATIENTS).collect();
        std::fs::write(&file, [sample::HEADER, &csv].concat())
            .map_err(|error| Failure::file(&file, error))?;
        let mut store = self.options().create(self.clinic())?;
        store.import(Import::new(file).index("id"))?;
        let mut runner = Runner::new(&mut store, out, Format::Table, false);
        for query in QUERIES {
            writeln!(runner.out, "sql> {query}")?;
            runner.script(query, 1)?;
        }
        Ok(store.close()?)
    }

    fn watch_oubliette(&self) -> Result<Vec<Reads>> {
        self.watch(|options, key, start| {
            let mut store = options.open(self.clinic())?;
            start();
            store.query("SELECT * FROM patients WHERE id = $1", &[(key as i64).into()])?;
            Ok(store.close()?)
        })
    }

    fn watch_ordinary(&self) -> Result<Vec<Reads>> {
        let path = self.0.join("ordinary");
        Vault::create(&path, self.options(), |pages, _| SortedFile::build(pages, PATIENTS))?
            .close()?;
        self.watch(|options, key, start| {
            let mut vault = Vault::<SortedFile>::open(&path, options)?;
            start();
            vault.find(key)?;
            Ok(vault.close()?)
        })
    }

    /// Records the reads of each look-up, from when it says that it has opened its store.
    fn watch(&self, look_up: impl Fn(Options, u64, &dyn Fn()) -> Result<()>) -> Result<Vec<Reads>> {
        let once = |key: u64| {
            let (sender, seen) = mpsc::channel();
            let options = self.options().trace(move |access| _ = sender.send(access));
            look_up(options, key, &|| seen.try_iter().for_each(drop))?;
            let reads = seen.try_iter().filter_map(|access| match access {
                HostAccess::Read { offset, .. } => Some(offset),
                _ => None,
            });
            Ok(Reads { key, offsets: reads.collect() })
        };
        KEYS.iter().flat_map(|key| [*key; REPEATS]).map(once).collect()
    }

    fn options(&self) -> Options {
        Options::new().home(self.0.join("keys"))
    }

    fn clinic(&self) -> PathBuf {
        self.0.join("clinic")
    }
}
