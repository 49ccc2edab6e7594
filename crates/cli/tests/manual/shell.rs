//! A reader's terminal: a scratch folder, a home folder, variables, and servers in the background.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader};
use std::os::unix::fs::symlink;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::{env, fs};

use regex_lite::Regex;
use tempfile::TempDir;

use crate::{Checked, root};

/// In place of the prompts.
const PASSWORDS: [&str; 3] = ["OUBLIETTE_NEW_PASSWORD", "OUBLIETTE_PASSWORD", "PGPASSWORD"];
const ANY_PORT: &str = "127.0.0.1:0";

pub struct Shell {
    servers: Vec<Child>,
    /// For each address on the page, the one that its server really has.
    addresses: BTreeMap<String, String>,
    /// Holds `work`, `home` and `variables`.
    folder: TempDir,
}

/// The folder of the binaries under test.
pub fn binaries() -> &'static Path {
    Path::new(env!("CARGO_BIN_EXE_oubliette")).parent().unwrap()
}

impl Shell {
    /// Has the sample files and the build's output where a checkout has them.
    pub fn new() -> Self {
        Self::with_samples(Path::new("docs/samples"))
    }

    /// Likewise, with the sample files of this folder of the repository.
    pub fn with_samples(samples: &Path) -> Self {
        let shell = Self::empty();
        let work = shell.folder.path().join("work");
        fs::create_dir_all(work.join("docs")).unwrap();
        copy(&root().join(samples), &work.join("docs"));
        symlink(binaries().parent().unwrap(), work.join("target")).unwrap();
        fs::write(shell.folder.path().join("variables"), "").unwrap();
        shell
    }

    /// Another shell, with copies of this one's files and variables.
    pub fn copy(&self) -> Self {
        let shell = Self::empty();
        copy(&self.folder.path().join("."), shell.folder.path());
        shell
    }

    fn empty() -> Self {
        let folder = tempfile::tempdir().unwrap();
        Self { servers: Vec::new(), addresses: BTreeMap::new(), folder }
    }

    /// Gives what `script` printed on standard output. Each of its commands must succeed.
    pub fn run(&mut self, script: &str) -> Checked<String> {
        let keep = "for name in $(compgen -v | grep '^[a-z]' || true); do declare -p $name; done";
        let script = format!("{}\n{keep} >../variables", self.readdress(script)?);
        let output = self.bash(&script).output().unwrap();
        match output.status.success() {
            true => Ok(String::from_utf8_lossy(&output.stdout).into_owned()),
            false => Err(String::from_utf8_lossy(&output.stderr).into_owned()),
        }
    }

    /// Starts a server on a free port, and waits until it listens.
    pub fn serve(&mut self, command: &str) -> Checked {
        let (_, rest) = command.split_once("--listen ").ok_or("a server needs --listen")?;
        let written = rest.split(' ').next().unwrap().to_owned();
        if !written.starts_with("127.0.0.1:") {
            return Err("a sample's server must listen on 127.0.0.1".into());
        }
        self.addresses.insert(written.clone(), ANY_PORT.into());
        let mut server = self.bash(&format!("exec {}", self.readdress(command)?));
        self.servers.push(server.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap());

        let mut log = BufReader::new(self.servers.last_mut().unwrap().stderr.as_mut().unwrap());
        let mut said = String::new();
        while !said.contains("listening on ") && log.read_line(&mut said).unwrap() > 0 {}
        let (_, address) = said.split_once("listening on ").ok_or(&said)?;
        self.addresses.insert(written, address.trim().to_owned());
        Ok(())
    }

    /// A sample must never reach whatever else listens on this machine.
    fn readdress(&self, text: &str) -> Checked<String> {
        let (mut result, mut done) = (String::new(), 0);
        for found in Regex::new(r"127\.0\.0\.1:\d+").unwrap().find_iter(text) {
            let unserved = || format!("the page has started no server on {}", found.as_str());
            result += &text[done..found.start()];
            result += self.addresses.get(found.as_str()).ok_or_else(unserved)?;
            done = found.end();
        }
        Ok(result + &text[done..])
    }

    fn bash(&self, script: &str) -> Command {
        let prelude = r#"trap 'echo "failed: $BASH_COMMAND" >&2' ERR; source ../variables"#;
        let mut bash = Command::new("bash");
        bash.args(["-euo", "pipefail", "-c", &format!("{prelude}\n{script}")]).env_clear();
        bash.current_dir(self.folder.path().join("work")).stdin(Stdio::null());
        bash.env("PATH", format!("{}:{}", binaries().display(), env::var("PATH").unwrap()));
        bash.env("HOME", self.folder.path()).env("OUBLIETTE_HOME", self.folder.path().join("home"));
        bash.envs(PASSWORDS.map(|name| (name, "correct horse battery")));
        // The manual sets this by a line that builds the image, which is left to a script.
        bash.envs(env::var_os("OUBLIETTE_IMAGE").map(|path| ("image", path)));
        bash
    }
}

impl Drop for Shell {
    fn drop(&mut self) {
        for server in self.servers.iter_mut().rev() {
            let _ = server.kill();
            let _ = server.wait();
        }
    }
}

fn copy(from: &Path, to: &Path) {
    assert!(Command::new("cp").arg("-RPp").args([from, to]).status().unwrap().success());
}
