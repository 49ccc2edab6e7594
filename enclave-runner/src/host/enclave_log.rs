//! The enclave's standard error, whose lines join the runner's log.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll};

use oubliette_monitor::log;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

use super::metrics::ERRORS;
use super::tell;

pub struct EnclaveLog {
    line: Vec<u8>,
    /// What is logged once the enclave listens.
    note: Option<String>,
}

impl EnclaveLog {
    pub fn new(note: Option<String>) -> Self {
        Self { line: Vec::new(), note }
    }

    fn pass_on(&mut self) {
        let line = String::from_utf8_lossy(&std::mem::take(&mut self.line)).into_owned();
        match line.split_once(": ") {
            // Programs wait for this line, so it stays as it is.
            _ if line.starts_with("listening on ") => {
                tell(&line);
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

impl AsyncWrite for EnclaveLog {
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

impl AsyncRead for EnclaveLog {
    fn poll_read(self: Pin<&mut Self>, _: &mut Context, _: &mut ReadBuf) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }
}
