use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStderr, Command, Stdio};
use std::{env, fs};

use oubliette::{Options, Store};
use oubliette_client_testkit::desk::Desk;

pub const SIMULATED: &str = "--allow-simulated";
const ANY_PORT: &str = "127.0.0.1:0";

pub fn variable(name: &str) -> PathBuf {
    env::var_os(name).unwrap_or_else(|| panic!("{name} is not set")).into()
}

pub fn image() -> PathBuf {
    variable("OUBLIETTE_IMAGE")
}

/// An image that acts as the real one does, and measures differently.
pub fn other_image(desk: &Desk) -> PathBuf {
    let mut bytes = fs::read(image()).unwrap();
    // After three records of 64 bytes comes the ELF header, whose tenth byte is padding.
    bytes[3 * 64 + 9] ^= 1;
    fs::write(desk.path("other.sgxs"), bytes).unwrap();
    desk.path("other.sgxs")
}

pub fn measurement(image: &Path) -> String {
    let output = Command::new("sha256sum").stdin(fs::File::open(image).unwrap()).output().unwrap();
    String::from_utf8(output.stdout[..64].to_vec()).unwrap()
}

/// A runner that is listening. Dropping it is `kill -9`.
pub struct Host {
    child: Child,
    _log: BufReader<ChildStderr>,
    pub address: String,
    pub url: String,
}

impl Host {
    /// An enclave over the desk's folder `served`, with a new store.
    pub fn init(desk: &Desk) -> Self {
        let host = Self::start(&image(), &desk.path("served"));
        desk.ok(&["init", &host.url, SIMULATED, "--enclave", &measurement(&image())]);
        host
    }

    pub fn start(image: &Path, directory: &Path) -> Self {
        Self::start_at(image, directory, ANY_PORT)
    }

    /// Kills the runner, lets the host `meddle`, and starts `image` at the same address.
    pub fn restart(self, desk: &Desk, image: &Path, meddle: impl FnOnce()) -> Self {
        let address = self.address.clone();
        drop(self);
        meddle();
        Self::start_at(image, &desk.path("served"), &address)
    }

    /// The storage server, and an enclave that has only the stock runner's streams to reach it.
    pub fn stock(directory: &Path) -> [Self; 2] {
        let storage = Self::spawn(runner().arg("storage").arg(directory), ANY_PORT);
        let mut command = runner();
        command.args(["exec", "--simulate"]).arg(image());
        let enclave = Self::spawn(command.args(["--", "--storage", &storage.address]), ANY_PORT);
        [storage, enclave]
    }

    fn start_at(image: &Path, directory: &Path, address: &str) -> Self {
        Self::spawn(runner().arg("--simulate").args([image, directory]), address)
    }

    fn spawn(command: &mut Command, address: &str) -> Self {
        let mut child = command.args(["--listen", address]).stderr(Stdio::piped()).spawn().unwrap();
        let (mut log, mut said) = (BufReader::new(child.stderr.take().unwrap()), String::new());
        while !said.contains("listening on ") && log.read_line(&mut said).unwrap() > 0 {}
        let address = said.split_once("listening on ").expect(&said).1.trim().to_owned();
        Self { child, _log: log, url: format!("oubliette://{address}"), address }
    }

    /// Sends SIGTERM, and gives the exit status.
    pub fn terminate(mut self) -> Option<i32> {
        let kill = format!("kill -TERM {}", self.child.id());
        assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
        self.child.wait().unwrap().code()
    }

    #[track_caller]
    pub fn csv(&self, desk: &Desk, sql: &str) -> String {
        desk.ok(&["sql", &self.url, SIMULATED, "--format", "csv", "--raw", sql])
    }

    /// What names the store at another address, since the desk's home knows several.
    pub fn fingerprint(&self, desk: &Desk) -> String {
        self.open(desk).unwrap().fingerprint().to_string()
    }

    /// The owner's connection, through the library.
    pub fn open(&self, desk: &Desk) -> oubliette::Result<Store> {
        Options::new().home(desk.path("home")).allow_simulated(true).open(&self.url)
    }
}

impl Drop for Host {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

fn runner() -> Command {
    Command::new(variable("OUBLIETTE_RUNNER"))
}
