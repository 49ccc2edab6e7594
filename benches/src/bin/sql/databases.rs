//! The two databases, each driven as a whole process.

use std::env::{self, consts::EXE_SUFFIX};
use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::{self, Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use oubliette_benches::{Result, cargo, generator, timed};
use tempfile::TempDir;

use crate::jobs::Table;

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

impl Databases {
    /// Makes an empty store, with the command that `OUBLIETTE_BINARY` names or else a fresh build.
    pub fn create() -> Result<Self> {
        run(Command::new("sqlite3").arg("--version").stdout(Stdio::null()))?;
        let oubliette = match env::var_os("OUBLIETTE_BINARY") {
            Some(path) => path::absolute(path)?,
            None => build_command()?,
        };
        let databases = Self { folder: tempfile::tempdir()?, oubliette };
        run(databases.command(Side::Oubliette).args(["init", STORE]))?;
        Ok(databases)
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn command(&self, side: Side) -> Command {
        let mut command = Command::new(match side {
            Side::Oubliette => &self.oubliette,
            Side::Sqlite => Path::new("sqlite3"),
        });
        command.current_dir(&self.folder).env("OUBLIETTE_HOME", self.path("home"));
        command.stdin(Stdio::null()).stdout(Stdio::null());
        command
    }

    /// Generates `table`, and gives the time that each side took to import and index it.
    pub fn import(&self, table: &Table) -> Result<[Duration; 2]> {
        let (name, file) = (table.name, format!("{}.csv", table.name));
        write_csv(table, &self.path(&file))?;
        let columns: Vec<_> =
            table.columns.iter().map(|(name, ty)| format!("{name} {ty}")).collect();
        let create = format!("CREATE TABLE {name} ({});", columns.join(", "));
        self.execute(Side::Oubliette, &create)?;
        self.execute(Side::Sqlite, &create)?;

        let (mut ours, mut theirs) = (self.command(Side::Oubliette), self.command(Side::Sqlite));
        ours.args(["import", STORE, &file]);
        theirs.args(["-bail", SQLITE_FILE, &format!(".import --csv --skip 1 {file} {name}")]);
        for column in table.indexed {
            ours.args(["--index", column]);
            theirs.arg(format!("CREATE INDEX {name}_{column} ON {name} ({column})"));
        }
        Ok([run(&mut ours)?, run(&mut theirs)?])
    }

    /// What one process printed for `script`, as CSV, and the time from its start to its exit.
    pub fn execute(&self, side: Side, script: &str) -> Result<(String, Duration)> {
        let (input, output) = (self.path("script.sql"), self.path("output.csv"));
        fs::write(&input, script)?;
        let mut command = self.command(side);
        command.args(match side {
            Side::Oubliette => ["sql", STORE, "--format", "csv"],
            Side::Sqlite => ["-bail", "-csv", "-header", SQLITE_FILE],
        });
        let time = run(command.stdin(File::open(input)?).stdout(File::create(&output)?))?;
        Ok((fs::read_to_string(output)?, time))
    }

    /// The length of each side's files.
    pub fn bytes(&self) -> Result<[u64; 2]> {
        let store = fs::read_dir(self.path(STORE))?.map(|entry| Ok(entry?.metadata()?.len()));
        Ok([store.sum::<Result<u64>>()?, fs::metadata(self.path(SQLITE_FILE))?.len()])
    }
}

fn build_command() -> Result<PathBuf> {
    let oubliette = env::current_exe()?.with_file_name(format!("oubliette{EXE_SUFFIX}"));
    let target = oubliette.ancestors().nth(2).ok_or("this program is not in a target folder")?;
    let build = ["build", "--release", "-p", "oubliette-cli", "--target-dir"];
    if !cargo().args(build).arg(target).status()?.success() {
        return Err("the oubliette command did not build".into());
    }
    Ok(oubliette)
}

fn write_csv(table: &Table, path: &Path) -> Result<()> {
    let (mut file, mut random) = (BufWriter::new(File::create(path)?), generator(1));
    let names: Vec<_> = table.columns.iter().map(|(name, _)| *name).collect();
    writeln!(file, "{}", names.join(","))?;
    for number in 0..table.rows {
        writeln!(file, "{}", (table.row)(number, &mut random))?;
    }
    Ok(file.flush()?)
}

fn run(command: &mut Command) -> Result<Duration> {
    let program = command.get_program().display().to_string();
    let cannot_start = |error| format!("cannot run {program}: {error}; is it installed?").into();
    let (output, time) = timed(|| command.output().map_err(cannot_start))?;
    if !output.status.success() {
        let message = String::from_utf8_lossy(&output.stderr);
        return Err(format!("{program} failed ({}): {message}", output.status).into());
    }
    Ok(time)
}
