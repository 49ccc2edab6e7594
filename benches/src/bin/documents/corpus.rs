//! Indexing the Linux kernel's documentation, from its files to a closed store.

use std::env;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;

use oubliette::{Options, Store};
use oubliette_benches::process::printed;
use oubliette_benches::{Result, check, median, timed};

use crate::generated::median_of;

const ARCHIVE: &str = "corpus/linux-doc-6.1.tar.gz";

/// Like Oubliette, FTS5 keeps the texts, and indexes their names and the places of their words.
const FTS5: &str = "
    CREATE VIRTUAL TABLE texts USING fts5(name, body);
    INSERT INTO texts SELECT name, CAST(data AS TEXT) FROM fsdir('.') WHERE mode & 0x8000;";
const QUERY: &str = "spinlock AND (\"interrupt handler\" OR preempt) NOT mutex";

pub struct Indexed {
    /// Oubliette's, and SQLite's.
    pub seconds: [f64; 2],
    /// The store's, and the corpus's.
    pub bytes: [f64; 2],
    /// The seconds to add it all a second time.
    pub again: f64,
    /// The seconds of a search for a phrase.
    pub phrase: f64,
}

pub fn index(rounds: usize) -> Result<Indexed> {
    let data = env::var_os("OUBLIETTE_TEST_DATA")
        .ok_or(format!("set OUBLIETTE_TEST_DATA to the folder that holds {ARCHIVE}"))?;
    let (texts, work) = (tempfile::tempdir()?, tempfile::tempdir()?);
    printed(
        Command::new("tar")
            .arg("-xzf")
            .arg(Path::new(&data).join(ARCHIVE))
            .arg("-C")
            .arg(texts.path()),
    )?;
    let options = || Options::new().home(work.path().join("home"));
    let sqlite = |round: usize, sql: &str| {
        let file = work.path().join(format!("{round}.db"));
        printed(Command::new("sqlite3").current_dir(&texts).arg(file).arg(sql))
    };

    let mut times = [Vec::new(), Vec::new()];
    for round in 0..rounds {
        let store = options().create(work.path().join(round.to_string()))?;
        times[0].push(timed(|| add(store, texts.path()))?.1.as_secs_f64());
        times[1].push(timed(|| sqlite(round, FTS5))?.1.as_secs_f64());
    }
    let seconds = times.map(median);
    let path = work.path().join("0");
    let bytes = [size(&path)?, size(texts.path())?];

    let mut store = options().open(&path)?;
    let found = store.documents().search(QUERY)?;
    let expected = sqlite(0, &format!("SELECT substr(name, 3) FROM texts('{QUERY}') ORDER BY 1"))?;
    check(!found.is_empty() && expected.lines().eq(&found), "a search of the corpus")?;
    let phrase = median_of(rounds, || {
        Ok(timed(|| Ok(store.documents().search("\"page table\"")?))?.1.as_secs_f64())
    })?;
    let again = timed(|| add(store, texts.path()))?.1.as_secs_f64();
    Ok(Indexed { seconds, bytes, again, phrase })
}

fn add(mut store: Store, folder: &Path) -> Result<()> {
    let mut documents = store.documents().replace();
    let mut addition = documents.begin_addition()?;
    for path in files(folder)? {
        addition.add(&path.strip_prefix(folder)?.to_string_lossy(), File::open(&path)?)?;
    }
    addition.commit()?;
    Ok(store.close()?)
}

fn files(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut all = Vec::new();
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        all.extend(if path.is_dir() { files(&path)? } else { vec![path] });
    }
    Ok(all)
}

fn size(folder: &Path) -> Result<f64> {
    files(folder)?.iter().map(|path| Ok(path.metadata()?.len() as f64)).sum()
}
