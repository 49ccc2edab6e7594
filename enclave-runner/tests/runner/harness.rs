use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStderr, Command, Stdio};
use std::time::Duration;
use std::{env, fs};

pub const LISTEN: [&str; 2] = ["--listen", "127.0.0.1:0"];

pub fn runner() -> Command {
    Command::new(env::var_os("CARGO_BIN_EXE_oubliette-runner").unwrap())
}

pub fn image() -> PathBuf {
    env::var_os("OUBLIETTE_PROBE").expect("OUBLIETTE_PROBE names no image").into()
}

/// A copy of the image that acts the same and measures differently.
pub fn other_image(folder: &Path) -> PathBuf {
    let (mut bytes, path) = (fs::read(image()).unwrap(), folder.join("other.sgxs"));
    // After three records of 64 bytes comes the ELF header, whose tenth byte is padding.
    bytes[3 * 64 + 9] ^= 1;
    fs::write(&path, bytes).unwrap();
    path
}

pub fn simulate(image: &Path, directory: &Path) -> Command {
    let mut command = runner();
    command.arg("--simulate").args([image, directory]).args(LISTEN);
    command
}

pub fn storage(directory: &Path) -> Command {
    let mut command = runner();
    command.arg("storage").arg(directory).args(LISTEN);
    command
}

/// The exit status and messages of a command that ends by itself.
pub fn outcome(command: &mut Command) -> (Option<i32>, String) {
    let output = command.output().unwrap();
    (output.status.code(), String::from_utf8(output.stderr).unwrap())
}

#[track_caller]
pub fn assert_fails(command: &mut Command, words: &str) {
    let (status, messages) = outcome(command);
    assert!(status == Some(1) && messages.contains(words), "{status:?}: {messages}");
}

/// A process that is listening, and is killed when dropped.
pub struct Process {
    child: Child,
    messages: BufReader<ChildStderr>,
    pub address: String,
}

impl Process {
    pub fn start(command: &mut Command) -> Self {
        let mut child = command.stderr(Stdio::piped()).spawn().unwrap();
        let messages = BufReader::new(child.stderr.take().unwrap());
        let (mut process, mut said) =
            (Self { child, messages, address: String::new() }, String::new());
        while process.messages.read_line(&mut said).unwrap() > 0 {
            if let Some((_, address)) = said.split_once("listening on ") {
                process.address = address.trim().into();
                return process;
            }
        }
        panic!("it never listened: {said}");
    }

    pub fn terminate(&mut self) -> (Option<i32>, String) {
        let kill = format!("kill -TERM {}", self.child.id());
        assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
        self.wait()
    }

    pub fn wait(&mut self) -> (Option<i32>, String) {
        let mut messages = String::new();
        self.messages.read_to_string(&mut messages).unwrap();
        (self.child.wait().unwrap().code(), messages)
    }

    /// How often its threads have gone to sleep. An enclave exit hands over to another thread.
    pub fn sleeps(&self) -> u64 {
        self.sum("status", |status| {
            status
                .split_once("\nvoluntary_ctxt_switches:")
                .unwrap()
                .1
                .split_whitespace()
                .take(1)
                .collect()
        })
    }

    /// The clock ticks for which its threads have run.
    pub fn ticks(&self) -> u64 {
        self.sum("stat", |stat| {
            stat.rsplit_once(") ").unwrap().1.split(' ').skip(11).take(2).collect()
        })
    }

    fn sum(&self, file: &str, numbers: fn(&str) -> Vec<&str>) -> u64 {
        let threads = fs::read_dir(format!("/proc/{}/task", self.child.id())).unwrap();
        let texts =
            threads.flat_map(|thread| fs::read_to_string(thread.unwrap().path().join(file)));
        texts
            .map(|text| numbers(&text).iter().map(|n| n.parse::<u64>().unwrap()).sum::<u64>())
            .sum()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// A running probe.
pub struct Probe {
    pub runner: Process,
    pub storage: Option<Process>,
    stream: BufReader<TcpStream>,
}

impl Probe {
    pub fn start(command: &mut Command) -> Self {
        let runner = Process::start(command);
        let stream = TcpStream::connect(&runner.address).unwrap();
        stream.set_read_timeout(Some(Duration::from_secs(120))).unwrap();
        Self { runner, storage: None, stream: BufReader::new(stream) }
    }

    /// Under our runner, with shared memory.
    pub fn shared(directory: &Path) -> Self {
        Self::start(&mut simulate(&image(), directory))
    }

    /// With the stock stream handling only, and storage in another process.
    pub fn stock(directory: &Path) -> Self {
        Self::over(Process::start(&mut storage(directory)))
    }

    pub fn over(storage: Process) -> Self {
        let mut command = runner();
        command.args(["exec", "--simulate"]).arg(image()).arg("--").args(LISTEN);
        let probe = Self::start(command.args(["--storage", &storage.address]));
        Self { storage: Some(storage), ..probe }
    }

    pub fn ask(&mut self, line: &str) -> String {
        self.stream.get_mut().write_all(format!("{line}\n").as_bytes()).unwrap();
        let mut answer = String::new();
        self.stream.read_line(&mut answer).unwrap();
        answer.trim_end().into()
    }

    #[track_caller]
    pub fn tell(&mut self, line: &str) {
        assert_eq!(self.ask(line), "done");
    }
}
