//! The enclave's standard error, whose lines join the runner's log.

use std::io::{self, Write};
use std::pin::Pin;
use std::task::{Context, Poll};

use oubliette_monitor::log;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

use super::metrics::ERRORS;

pub struct Transcript {
    line: Vec<u8>,
    /// What is logged once the enclave listens.
    note: Option<String>,
}

impl Transcript {
    pub fn new(note: Option<String>) -> Self {
        Self { line: Vec::new(), note }
    }

    fn pass_on(&mut self) {
        let line = String::from_utf8_lossy(&std::mem::take(&mut self.line)).into_owned();
        match line.split_once(": ") {
            // Programs wait for this line, so it stays as it is.
            _ if line.starts_with("listening on ") => {
                let _ = io::stderr().write_all(format!("{line}\n").as_bytes());
                self.note.take().inspect(|note| log("info", note));
            }
            Some((level @ ("error" | "warning"), message)) => {
                ERRORS.add((level == "error").into());
                log(level, message);
            }
            _ => log("info", line),
        }
    }
}

impl AsyncWrite for Transcript {
    fn poll_write(
        mut self: Pin<&mut Self>,
        _: &mut Context,
        from: &[u8],
    ) -> Poll<io::Result<usize>> {
        for &byte in from {
            if byte == b'\n' { self.pass_on() } else { self.line.push(byte) }
        }
        Poll::Ready(Ok(from.len()))
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }
}

impl AsyncRead for Transcript {
    fn poll_read(self: Pin<&mut Self>, _: &mut Context, _: &mut ReadBuf) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }
}
