//! The two databases, each driven as a whole process.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use oubliette_benches::process::{find_command, run, try_run};
use oubliette_benches::{Result, generator};
use tempfile::TempDir;

use crate::tables::Table;

const STORE: &str = "store";
const SQLITE_FILE: &str = "sqlite.db";

#[derive(Clone, Copy, Debug)]
pub enum Side {
    Oubliette,
    Sqlite,
}

/// A store and an SQLite database, side by side in a temporary folder.
pub struct Databases {
    folder: TempDir,
    oubliette: PathBuf,
}

/// What one process printed, as CSV, and the time from its start to its exit.
pub type Answer = (String, Duration);

impl Databases {
    /// Generates `tables` and imports them into both. The `oubliette` command is the one that
    /// `OUBLIETTE_BINARY` names, or else a fresh build.
    pub fn holding(tables: &[Table]) -> Result<Self> {
        let databases = Self { folder: tempfile::tempdir()?, oubliette: find_command()? };
        run(databases.command(Side::Oubliette, &[]).args(["init", STORE]))?;
        tables.iter().try_for_each(|table| databases.import(table))?;
        Ok(databases)
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// The command of one side, run by `wrapper` unless that is empty.
    fn command(&self, side: Side, wrapper: &[&str]) -> Command {
        let mut words: Vec<OsString> = wrapper.iter().map(OsString::from).collect();
        words.push(match side {
            Side::Oubliette => self.oubliette.clone().into(),
            Side::Sqlite => "sqlite3".into(),
        });
        let mut command = Command::new(words.remove(0));
        command.args(words).current_dir(&self.folder).env("OUBLIETTE_HOME", self.path("home"));
        command.stdin(Stdio::null()).stdout(Stdio::null());
        command
    }

    fn import(&self, table: &Table) -> Result<()> {
        let (name, file) = (table.name, format!("{}.csv", table.name));
        write_csv(table, &self.path(&file))?;
        let create = format!("CREATE TABLE {name} ({})", table.columns.join(", "));
        self.execute(Side::Oubliette, &format!("{create} {};", table.options))?;
        let mut ours = self.command(Side::Oubliette, &[]);
        let mut theirs = self.command(Side::Sqlite, &[]);
        ours.args(["import", STORE, &file]);
        let import = format!(".import --csv --skip 1 {file} {name}");
        theirs.args(["-bail", SQLITE_FILE, &create, &import]);
        for column in table.indexed {
            ours.args(["--index", column]);
            theirs.arg(format!("CREATE INDEX {name}_{column} ON {name} ({column})"));
        }
        run(&mut ours)?;
        run(&mut theirs)?;
        Ok(fs::remove_file(self.path(&file))?)
    }

    pub fn execute(&self, side: Side, script: &str) -> Result<Answer> {
        let time = run(&mut self.script(side, &[], script)?)?;
        Ok((self.output()?, time))
    }

    /// Oubliette's answer on so many threads.
    pub fn execute_on(&self, threads: &str, script: &str) -> Result<Answer> {
        let time = run(self.script(Side::Oubliette, &[], script)?.args(["--threads", threads]))?;
        Ok((self.output()?, time))
    }

    /// Oubliette's answer, unless it takes longer than `limit`.
    pub fn execute_within(&self, limit: Duration, script: &str) -> Result<Option<Answer>> {
        let wrapper = ["timeout", "--foreground", "-sKILL", &limit.as_secs_f64().to_string()];
        let time = try_run(&mut self.script(Side::Oubliette, &wrapper, script)?)?;
        time.map(|time| Ok((self.output()?, time))).transpose()
    }

    /// Oubliette's answer under a budget of `memory`, and its peak of resident bytes.
    pub fn execute_in(&self, memory: &str, script: &str) -> Result<(Answer, u64)> {
        let mut command = self.script(Side::Oubliette, &["time", "-f%M", "-opeak"], script)?;
        let time = run(command.args(["--memory", memory]))?;
        let kibibytes: u64 = fs::read_to_string(self.path("peak"))?.trim().parse()?;
        Ok(((self.output()?, time), kibibytes << 10))
    }

    fn script(&self, side: Side, wrapper: &[&str], script: &str) -> Result<Command> {
        let input = self.path("script.sql");
        fs::write(&input, script)?;
        let mut command = self.command(side, wrapper);
        command.args(match side {
            Side::Oubliette => ["sql", STORE, "--format", "csv"],
            Side::Sqlite => ["-bail", "-csv", "-header", SQLITE_FILE],
        });
        command.stdin(File::open(input)?).stdout(File::create(self.path("output.csv"))?);
        Ok(command)
    }

    fn output(&self) -> Result<String> {
        Ok(fs::read_to_string(self.path("output.csv"))?)
    }

    /// The length of each side's files.
    pub fn bytes(&self) -> Result<[u64; 2]> {
        let store = fs::read_dir(self.path(STORE))?.map(|entry| Ok(entry?.metadata()?.len()));
        Ok([store.sum::<Result<u64>>()?, fs::metadata(self.path(SQLITE_FILE))?.len()])
    }
}

fn write_csv(table: &Table, path: &Path) -> Result<()> {
    let (mut file, mut random) = (BufWriter::new(File::create(path)?), generator(1));
    let names: Vec<_> = table.columns.iter().filter_map(|each| each.split(' ').next()).collect();
    writeln!(file, "{}", names.join(","))?;
    for number in 0..table.rows {
        writeln!(file, "{}", (table.row)(number, &mut random))?;
    }
    Ok(file.flush()?)
}
