//! Programs that are timed as whole processes.

use std::env::{self, consts::EXE_SUFFIX};
use std::io::{self, BufRead, BufReader};
use std::path::{self, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::OnceLock;
use std::time::Duration;

use oubliette_testkit::postgres::Postgres;

use crate::{Result, cargo, timed};

/// The exit status of `timeout`, once it has killed its command.
const KILLED: i32 = 128 + 9;

/// The `oubliette` command that `OUBLIETTE_BINARY` names, or else a fresh build.
pub fn find_command() -> Result<PathBuf> {
    static BUILT: OnceLock<PathBuf> = OnceLock::new();
    match (env::var_os("OUBLIETTE_BINARY"), BUILT.get()) {
        (Some(path), _) => Ok(path::absolute(path)?),
        (None, Some(built)) => Ok(built.clone()),
        (None, None) => build_command().map(|built| BUILT.get_or_init(|| built).clone()),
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

/// The time that `command` took. Fails unless it succeeded.
pub fn run(command: &mut Command) -> Result<Duration> {
    try_run(command)?
        .ok_or_else(|| format!("{} was killed", command.get_program().display()).into())
}

/// The time that `command` took, unless it was killed.
pub fn try_run(command: &mut Command) -> Result<Option<Duration>> {
    let program = command.get_program().display().to_string();
    let (output, time) =
        timed(|| Ok(command.output().map_err(|error| cannot_start(command, &error))?))?;
    match output.status.code() {
        Some(0) => Ok(Some(time)),
        Some(KILLED) => Ok(None),
        _ => {
            let message = String::from_utf8_lossy(&output.stderr);
            Err(format!("{program} failed ({}): {message}", output.status).into())
        }
    }
}

/// What a command prints, unless it fails.
pub fn printed(command: &mut Command) -> Result<String> {
    let output =
        command.stdin(Stdio::null()).output().map_err(|error| cannot_start(command, &error))?;
    if !output.status.success() {
        return Err(format!("{command:?}: {}", String::from_utf8_lossy(&output.stderr)).into());
    }
    Ok(String::from_utf8(output.stdout)?)
}

/// The lines of a result, and the seconds that the query alone took, as `psql` gives them.
pub fn ask_postgres(server: &Postgres, sql: &str) -> Result<(Vec<String>, f64)> {
    let text = printed(server.psql().args(["-c", "\\timing on", "-c", sql]))?;
    let (rows, time) = text.rsplit_once("Time: ").ok_or("psql gave no time")?;
    let milliseconds: f64 = time.split(' ').next().unwrap_or_default().parse()?;
    Ok((rows.lines().map(str::to_owned).collect(), milliseconds / 1e3))
}

fn cannot_start(command: &Command, error: &io::Error) -> String {
    format!("cannot run {}: {error}; is it installed?", command.get_program().display())
}

/// `oubliette proxy` on a free port of this machine. It is killed when dropped.
pub struct Proxy {
    process: Child,
    port: String,
}

impl Proxy {
    /// Runs `command`, which names the store, and waits until it listens.
    pub fn start(mut command: Command) -> Result<Self> {
        command.args(["--listen", "127.0.0.1:0"]).stderr(Stdio::piped());
        let mut proxy = Self { process: command.spawn()?, port: String::new() };
        let mut said = String::new();
        BufReader::new(proxy.process.stderr.as_mut().ok_or("no pipe")?).read_line(&mut said)?;
        proxy.port =
            said.trim().strip_prefix("listening on 127.0.0.1:").ok_or(said.clone())?.into();
        Ok(proxy)
    }

    /// One of PostgreSQL's client programs, set to sign in as the user `ada`.
    pub fn client(&self, program: &str, password: &str) -> Command {
        let mut command = Command::new(program);
        command.args(["-h127.0.0.1", "-Uada", "-p", &self.port]).env("PGPASSWORD", password);
        command
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        let _ = self.process.kill().and_then(|()| self.process.wait());
    }
}
