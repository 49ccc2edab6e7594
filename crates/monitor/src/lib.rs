//! What an operator sees of the runner and the proxy. Internal: no stability is promised.
//!
//! # Leakage
//! All of it is for the host, so nothing here may be given a name, a statement or a value.

use std::fmt::{Display, Write as _};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::thread;
use std::time::{Duration, SystemTime};

/// How long a scraper may take over each read or write, and the most that it may send.
const PATIENCE: Duration = Duration::from_secs(2);
const LONGEST_REQUEST: u64 = 16 << 10;
const MOST_SCRAPERS: usize = 16;

/// Writes a line with the time and a `level`: `info`, `warning` or `error`. Unlike `eprintln!`, it
/// writes it in one piece, and outlives whoever was reading.
pub fn log(level: &str, message: impl Display) {
    let (time, message) =
        (humantime::format_rfc3339_millis(SystemTime::now()), message.to_string());
    let line = format!("{time} {level}: {}\n", message.replace(char::is_control, " "));
    let _ = io::stderr().write_all(line.as_bytes());
}

/// A number for Prometheus. It is a counter if its name ends in `_total`, and else a gauge.
pub struct Metric {
    name: &'static str,
    help: &'static str,
    value: AtomicU64,
}

impl Metric {
    /// One that is zero, and is shown as `oubliette_NAME`.
    pub const fn new(name: &'static str, help: &'static str) -> Self {
        Self { name, help, value: AtomicU64::new(0) }
    }

    /// Adds to it.
    pub fn add(&self, more: u64) {
        self.value.fetch_add(more, Relaxed);
    }

    /// Replaces it.
    pub fn set(&self, value: u64) {
        self.value.store(value, Relaxed);
    }
}

/// A server that is watched.
pub trait Watched: Send + Sync + 'static {
    /// Its metrics, brought up to date.
    fn metrics(&self) -> Vec<&Metric>;

    /// A few words on how it is, as an error if it cannot serve.
    fn health(&self) -> Result<String, String>;
}

/// Answers `/metrics` and `/health` at `address`, on threads of its own. Gives a line for the log.
pub fn serve(address: &str, watched: impl Watched) -> io::Result<String> {
    let (listener, watched) = (TcpListener::bind(address)?, Arc::new(watched));
    let note = format!("metrics are at http://{}/metrics", listener.local_addr()?);
    let accept = move || {
        for stream in listener.incoming() {
            let watched = watched.clone();
            match stream {
                Ok(stream) if Arc::strong_count(&watched) <= MOST_SCRAPERS => {
                    let _ = thread::Builder::new().spawn(move || answer(&stream, &*watched));
                }
                Ok(_) => {}
                Err(_) => thread::sleep(PATIENCE / 20),
            }
        }
    };
    thread::Builder::new().name("metrics".into()).spawn(accept).map(|_| note)
}

fn answer(mut stream: &TcpStream, watched: &dyn Watched) -> io::Result<()> {
    stream.set_read_timeout(Some(PATIENCE))?;
    stream.set_write_timeout(Some(PATIENCE))?;
    let lines = BufReader::new(stream.take(LONGEST_REQUEST)).lines();
    let head = lines.take_while(|line| !line.as_ref().is_ok_and(String::is_empty));
    let head = head.collect::<io::Result<Vec<_>>>()?;
    let mut words = head.first().map_or("", String::as_str).split([' ', '?']);
    let method = words.next();
    let (status, body) = match (method, words.next()) {
        (Some("GET" | "HEAD"), Some("/metrics")) => ("200 OK", exposition(&watched.metrics())),
        (Some("GET" | "HEAD"), Some("/health")) => match watched.health() {
            Ok(state) => ("200 OK", state + "\n"),
            Err(state) => ("503 Service Unavailable", state + "\n"),
        },
        _ => ("404 Not Found", "GET /metrics or /health\n".into()),
    };
    let reply = format!(
        "HTTP/1.1 {status}\r\nContent-Type: text/plain; version=0.0.4; charset=utf-8\r\n\
         Content-Length: {}\r\nConnection: close\r\n\r\n{}",
        body.len(),
        if method == Some("HEAD") { "" } else { &body }
    );
    stream.write_all(reply.as_bytes())
}

fn exposition(metrics: &[&Metric]) -> String {
    metrics.iter().fold(String::new(), |mut text, Metric { name, help, value }| {
        let kind = if name.ends_with("_total") { "counter" } else { "gauge" };
        let (name, value) = (format!("oubliette_{name}"), value.load(Relaxed));
        let _ = writeln!(text, "# HELP {name} {help}\n# TYPE {name} {kind}\n{name} {value}");
        text
    })
}
