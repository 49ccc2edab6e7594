//! Running the `oubliette` command, for the tests of its own crate.

use std::ffi::OsStr;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::{env, fs};

use tempfile::TempDir;

use crate::copy_all;

/// A folder to run the command in, with its own home folder and a store named `store`.
pub struct Desk(TempDir);

/// How a command ended.
#[derive(Debug)]
pub struct Ran {
    pub status: Option<i32>,
    pub out: String,
    pub err: String,
}

impl Desk {
    #[expect(clippy::new_without_default, reason = "it runs a command")]
    pub fn new() -> Self {
        let desk = Self(tempfile::tempdir().unwrap());
        desk.ok(&["init", "store"]);
        desk
    }

    /// A desk whose store has the table `visits`, indexed on `id`.
    pub fn with_visits(rows: usize) -> Self {
        let desk = Self::new();
        desk.write("visits.csv", &visits(rows));
        desk.ok(&["import", "store", "visits.csv", "--index", "id"]);
        desk
    }

    /// A desk with copies of these files and folders of `folder`, and nothing else.
    pub fn copy_of(folder: &Path, names: &[&str]) -> Self {
        let desk = Self(tempfile::tempdir().unwrap());
        names.iter().for_each(|name| copy_all(&folder.join(name), &desk.path(name)));
        desk
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, text: &str) {
        fs::write(self.path(name), text).unwrap();
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    /// Copies a store's directory over another.
    pub fn copy(&self, from: &str, to: &str) {
        copy_all(&self.path(from), &self.path(to));
    }

    /// `program`, set to run at this desk.
    pub fn program(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.current_dir(self.0.path()).env("OUBLIETTE_HOME", self.path("home"));
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = self.program(binary());
        command.args(arguments);
        command
    }

    /// The command, which the system stops if it takes over `mib` MiB of memory or 20 seconds of
    /// processor time, or writes a file of over 128 MiB.
    #[cfg(target_os = "linux")]
    pub fn capped(&self, mib: u64, arguments: &[&str]) -> Command {
        let caps = format!("ulimit -c 0 && ulimit -d {} && ulimit -t 20", mib << 10);
        let mut command = self.program("sh");
        command.args(["-c", &format!("{caps} && ulimit -f 262144 && exec \"$@\""), "sh"]);
        command.arg(binary()).args(arguments);
        command
    }

    pub fn feed(&self, arguments: &[&str], input: &str) -> Ran {
        let mut child = self.command(arguments).spawn().unwrap();
        child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
        child.wait_with_output().unwrap().into()
    }

    pub fn run(&self, arguments: &[&str]) -> Ran {
        self.feed(arguments, "")
    }

    #[track_caller]
    pub fn ok(&self, arguments: &[&str]) -> String {
        let ran = self.run(arguments);
        assert_eq!(ran.status, Some(0), "{arguments:?}: {ran:?}");
        ran.out
    }

    #[track_caller]
    pub fn csv(&self, sql: &str) -> String {
        self.ok(&["sql", "store", sql, "--format", "csv", "--raw"])
    }

    /// Checks that a command ends with `status`, says `cause`, and prints no result.
    #[track_caller]
    pub fn refuses(&self, arguments: &[&str], status: i32, cause: &str) {
        let ran = self.run(arguments);
        assert_eq!((ran.status, ran.out.as_str()), (Some(status), ""), "{arguments:?}: {ran:?}");
        assert!(ran.err.contains(cause), "{arguments:?} does not say {cause:?}: {ran:?}");
    }

    /// The lines of the host's view of a statement.
    pub fn trace(&self, sql: &str) -> Vec<String> {
        self.ok(&["sql", "store", sql, "--trace", "trace"]);
        String::from_utf8(self.read("trace")).unwrap().lines().map(String::from).collect()
    }
}

impl From<Output> for Ran {
    fn from(output: Output) -> Self {
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self { status: output.status.code(), out: text(output.stdout), err: text(output.stderr) }
    }
}

/// The command that cargo built for this test, which lies in `deps` beside it.
fn binary() -> PathBuf {
    let test = env::current_exe().unwrap();
    test.parent().unwrap().with_file_name(format!("oubliette{}", env::consts::EXE_SUFFIX))
}

/// Visit `id` is in ward `id % 4`, has a pulse of `60 + id % 50`, and is on day `1 + id % 28`.
pub fn visits(rows: usize) -> String {
    let wards = ["cardiology", "maternity", "neurology", "oncology"];
    let line =
        |id| format!("{id},{},{}.5,2024-03-{:02}\n", wards[id % 4], 60 + id % 50, 1 + id % 28);
    "id,Ward,pulse,admitted\n".to_owned() + &(0..rows).map(line).collect::<String>()
}
