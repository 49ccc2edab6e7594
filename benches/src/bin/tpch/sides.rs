//! The databases that run the queries, each loaded from the same files.

use std::env;
use std::fs;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use oubliette_benches::process::{find_command, printed};
use oubliette_benches::{Result, timed};
use oubliette_testkit::postgres::Postgres;
use oubliette_testkit::tpch::{PRIMARY_KEYS, SCHEMA};

/// The name and the file of each table.
pub type Files = [(&'static str, PathBuf)];

/// The lines of a result, with `|` between values, and the seconds that it took.
pub type Answer = (Vec<String>, f64);

/// The `oubliette` command, on a store in a directory or in the simulated enclave.
pub struct Oubliette {
    folder: PathBuf,
    /// The store, and the options that reach it.
    store: Vec<String>,
    runner: Option<Child>,
}

impl Oubliette {
    pub fn in_directory(folder: &Path, files: &Files) -> Result<Self> {
        let ours = Self { folder: folder.into(), store: vec!["store".into()], runner: None };
        ours.load(&[], files)
    }

    /// Nothing unless `OUBLIETTE_RUNNER` and `OUBLIETTE_IMAGE` name a runner and an image.
    pub fn in_enclave(folder: &Path, files: &Files) -> Result<Option<Self>> {
        let named = env::var_os("OUBLIETTE_RUNNER").zip(env::var_os("OUBLIETTE_IMAGE"));
        let Some((runner, image)) = named else { return Ok(None) };
        let mut runner = Command::new(runner);
        runner.arg("--simulate").arg(&image).arg(folder.join("served"));
        let mut runner = runner.args(["--listen", "127.0.0.1:0"]).stderr(Stdio::piped()).spawn()?;
        let mut log = BufReader::new(runner.stderr.take().ok_or("no log")?).lines();
        let mut ours = Self { folder: folder.into(), store: Vec::new(), runner: Some(runner) };
        let address =
            log.find_map(|line| Some(line.ok()?.split_once("listening on ")?.1.to_owned()));
        let address = address.ok_or("the runner did not start")?;
        std::thread::spawn(|| log.count());
        ours.store = vec![format!("oubliette://{address}"), "--allow-simulated".into()];
        let digest = printed(Command::new("sha256sum").arg(image))?;
        ours.load(&["--enclave", digest.split(' ').next().unwrap_or_default()], files).map(Some)
    }

    fn load(self, options: &[&str], files: &Files) -> Result<Self> {
        printed(self.command(&[], "init")?.args(options))?;
        printed(self.command(&[], "sql")?.arg(SCHEMA))?;
        for (_, file) in files {
            printed(self.command(&[], "import")?.arg(file))?;
        }
        for key in PRIMARY_KEYS {
            printed(self.command(&[], "sql")?.arg(format!("ALTER TABLE {key}")))?;
        }
        Ok(self)
    }

    fn command(&self, wrapper: &[&str], action: &str) -> Result<Command> {
        let mut command = Command::new("env");
        command.args(wrapper).arg(find_command()?).arg(action).args(&self.store);
        command.current_dir(&self.folder).env("OUBLIETTE_HOME", self.folder.join("home"));
        Ok(command)
    }

    /// The time is that of the whole process.
    pub fn query(&self, sql: &str) -> Result<Answer> {
        Self::answer(self.command(&[], "sql")?.arg(sql))
    }

    /// The answer under a budget of `memory`, and the peak of resident bytes.
    pub fn query_in(&self, memory: &str, sql: &str) -> Result<(Answer, u64)> {
        let mut command = self.command(&["time", "-f%M", "-opeak"], "sql")?;
        let answer = Self::answer(command.args([sql, "--memory", memory]))?;
        let kibibytes: u64 = fs::read_to_string(self.folder.join("peak"))?.trim().parse()?;
        Ok((answer, kibibytes << 10))
    }

    fn answer(command: &mut Command) -> Result<Answer> {
        let (text, time) = timed(|| printed(command.args(["--format", "csv", "--raw"])))?;
        let records = csv::Reader::from_reader(text.as_bytes()).into_records();
        let lines = records.map(|record| Ok(Vec::from_iter(&record?).join("|")));
        Ok((lines.collect::<Result<_>>()?, time.as_secs_f64()))
    }
}

impl Drop for Oubliette {
    fn drop(&mut self) {
        if let Some(runner) = &mut self.runner {
            _ = runner.kill().and_then(|()| runner.wait());
        }
    }
}

/// A server with default settings, the primary keys and the two indexes that it gains most from.
pub fn postgres(files: &Files) -> Postgres {
    let server = Postgres::start_with("");
    server.run(SCHEMA);
    for (name, file) in files {
        server.run(&format!("\\copy {name} FROM '{}' CSV HEADER", file.display()));
    }
    for key in PRIMARY_KEYS {
        server.run(&format!("ALTER TABLE {key}"));
    }
    server
        .run("CREATE INDEX ON lineitem (l_partkey, l_suppkey); CREATE INDEX ON orders (o_custkey)");
    server.run("VACUUM ANALYZE");
    server.run("CHECKPOINT");
    server
}

/// A file of DuckDB's.
pub struct DuckDb(PathBuf);

impl DuckDb {
    /// Nothing unless the `duckdb` command is installed.
    pub fn holding(folder: &Path, files: &Files) -> Result<Option<Self>> {
        let database = Self(folder.join("tables.duckdb"));
        if database.run("SELECT 1").is_err() {
            return Ok(None);
        }
        database.run(SCHEMA)?;
        for (name, file) in files {
            database.run(&format!("COPY {name} FROM '{}' (HEADER)", file.display()))?;
        }
        Ok(Some(database))
    }

    fn run(&self, sql: &str) -> Result<String> {
        printed(Command::new("duckdb").arg(&self.0).args(["-c", ".timer on", "-c", sql]))
    }

    /// The seconds of a second run in one process, which is warm.
    pub fn time(&self, sql: &str) -> Result<f64> {
        let text = self.run(&format!("{sql}; {sql}"))?;
        let time = text.rsplit_once("real ").ok_or("duckdb gave no time")?.1;
        Ok(time.split(' ').next().unwrap_or_default().parse()?)
    }
}
