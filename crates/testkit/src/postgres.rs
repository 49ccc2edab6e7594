//! Debian's PostgreSQL, started for one test or benchmark.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::process::Command;

use tempfile::TempDir;

/// A server of its own, which listens only on a socket in a private folder.
pub struct Postgres {
    folder: TempDir,
    programs: PathBuf,
    /// The server refuses to run as root.
    is_root: bool,
}

impl Postgres {
    /// One that spends no time on durability or on compiling queries.
    pub fn start() -> Self {
        Self::start_with("-c fsync=off -c jit=off")
    }

    /// One whose settings are the defaults, but for these options.
    pub fn start_with(options: &str) -> Self {
        let versions = fs::read_dir("/usr/lib/postgresql").expect("install Debian's postgresql");
        let programs = versions.map(|version| version.unwrap().path().join("bin")).max().unwrap();
        let folder = tempfile::tempdir().unwrap();
        let is_root = folder.path().metadata().unwrap().uid() == 0;
        output(Command::new("chmod").arg("700").arg(folder.path()));
        if is_root {
            output(Command::new("chown").arg("postgres").arg(folder.path()));
        }
        let server = Self { folder, programs, is_root };
        output(server.tool("initdb").args(["-NUtest", "-Atrust", "-EUTF8", "--locale=C.UTF-8"]));
        let socket = server.folder.path().display();
        let options = format!("-k '{socket}' -p 5432 -c listen_addresses= {options}");
        output(server.tool("pg_ctl").args(["-w", "-l", "log", "-o", &options, "start"]));
        server
    }

    fn tool(&self, name: &str) -> Command {
        let mut command = Command::new(if self.is_root { "runuser" } else { "env" });
        if self.is_root {
            command.args(["-u", "postgres", "--"]);
        }
        command.arg(self.programs.join(name)).args(["-D", "data"]).current_dir(self.folder.path());
        command
    }

    /// The rows that `sql` gives, with `|` between their values.
    pub fn run(&self, sql: &str) -> Vec<String> {
        output(self.psql().args(["-c", sql])).lines().map(str::to_owned).collect()
    }

    /// What `psql` prints for a script, which goes on after errors.
    pub fn run_script(&self, script: &str) -> String {
        let file = self.folder.path().join("script.sql");
        fs::write(&file, script).unwrap();
        output(self.psql().args(["-Pnull=NULL", "-f"]).arg(file))
    }

    /// `psql`, set to connect and to print bare rows.
    pub fn psql(&self) -> Command {
        let mut psql = Command::new(self.programs.join("psql"));
        psql.env_clear().env("PGCLIENTENCODING", "UTF8").arg("-h").arg(self.folder.path());
        psql.args(["-p5432", "-Utest", "-dpostgres", "-XqAt"]);
        psql
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        _ = self.tool("pg_ctl").args(["-m", "immediate", "stop"]).output();
    }
}

fn output(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}
