//! A script that arrives as a stream, and may be of any length.

use std::io::{self, BufRead, BufReader, Read};
use std::path::PathBuf;
use std::sync::mpsc::{self, Receiver, TryRecvError};
use std::thread;

use oubliette::internal::MAX_STATEMENT_BYTES;

use crate::failure::{Failure, Result};

/// A longer line is read in pieces.
const PIECE: usize = 64 << 10;

pub struct Script {
    reader: BufReader<ReadAhead>,
    name: PathBuf,
    /// What has been read and not yet given out, and the line on which it starts.
    pending: String,
    first_line: u64,
    /// The line that is being read.
    line: u64,
    /// How long `pending` was when it was last found incomplete, and whether that may have changed.
    checked: usize,
    may_be_complete: bool,
    has_ended: bool,
}

impl Script {
    pub fn new(reader: impl Read + Send + 'static, name: PathBuf) -> Result<Self> {
        let reader = ReadAhead::new(reader).map_err(|error| Failure::file(&name, error))?;
        Ok(Self {
            reader: BufReader::with_capacity(PIECE, reader),
            name,
            pending: String::new(),
            first_line: 1,
            line: 1,
            checked: 0,
            may_be_complete: false,
            has_ended: false,
        })
    }

    pub fn has_ended(&self) -> bool {
        self.has_ended
    }

    /// Whether the next read may wait for a writer, who may be waiting for results.
    fn may_wait(&self) -> bool {
        !self.reader.buffer().contains(&b'\n')
    }

    /// Whether the writer has yet to send the next line, or to end the script.
    pub fn would_wait(&mut self) -> bool {
        self.may_wait() && !self.reader.get_mut().has_line()
    }

    /// Reads a little more. Gives the whole statements that are due, if any, and their first line.
    pub fn read(&mut self) -> Result<(String, u64)> {
        let piece = self.piece().map_err(|error| self.failure(self.line, error))?;
        let at_start = self.line == 1 && self.pending.is_empty();
        self.pending
            .push_str(piece.strip_prefix('\u{feff}').filter(|_| at_start).unwrap_or(&piece));
        let ends_line = piece.ends_with('\n');
        self.line += u64::from(ends_line);
        self.has_ended = piece.is_empty();
        self.may_be_complete |= !ends_line || may_complete(&piece);

        // Checking a long statement at each of its lines would take quadratic time.
        let is_due = self.may_wait() || self.pending.len() >= 2 * self.checked;
        let is_full = self.pending.len() > MAX_STATEMENT_BYTES + PIECE;
        let checks = ends_line && (is_full || is_due && self.may_be_complete);
        if self.has_ended || checks && oubliette::is_complete(&self.pending) {
            return Ok(self.take(self.pending.len()));
        } else if checks {
            (self.checked, self.may_be_complete) = (self.pending.len(), false);
        }
        if is_full { self.take_all_but_last() } else { Ok((String::new(), self.first_line)) }
    }

    /// The rest of the line, or whole characters of it.
    fn piece(&mut self) -> io::Result<String> {
        let mut bytes = Vec::new();
        self.reader.by_ref().take(PIECE as u64).read_until(b'\n', &mut bytes)?;
        while bytes.len() >= PIECE
            && str::from_utf8(&bytes).is_err_and(|error| error.error_len().is_none())
            && self.reader.by_ref().take(1).read_to_end(&mut bytes)? > 0
        {}
        String::from_utf8(bytes).map_err(|_| io::Error::other("the text is not valid UTF-8"))
    }

    /// The last statement may be cut short, and so must never be run.
    fn take_all_but_last(&mut self) -> Result<(String, u64)> {
        let last = oubliette::statements(&self.pending).last();
        match last.map_or(0, |last| last.as_str().as_ptr().addr() - self.pending.as_ptr().addr()) {
            0 => {
                let cause = format!("the statement is over {} MiB long", MAX_STATEMENT_BYTES >> 20);
                Err(self.failure(self.first_line, cause))
            }
            start => Ok(self.take(start)),
        }
    }

    fn take(&mut self, length: usize) -> (String, u64) {
        let rest = self.pending.split_off(length);
        let due = (std::mem::replace(&mut self.pending, rest), self.first_line);
        self.first_line = self.line - self.pending.matches('\n').count() as u64;
        (self.checked, self.may_be_complete) = (0, !self.pending.is_empty());
        due
    }

    fn failure(&self, line: u64, cause: impl std::fmt::Display) -> Failure {
        Failure::file(&self.name, format_args!("line {line}: {cause}"))
    }
}

/// A stream that a thread reads ahead, so that one can tell whether more has come.
struct ReadAhead {
    pieces: Receiver<io::Result<Vec<u8>>>,
    next: Option<io::Result<Vec<u8>>>,
}

impl ReadAhead {
    fn new(reader: impl Read + Send + 'static) -> io::Result<Self> {
        let (sender, pieces) = mpsc::sync_channel(1);
        let mut reader = BufReader::with_capacity(PIECE, reader);
        thread::Builder::new().spawn(move || {
            loop {
                let piece = reader.fill_buf().map(<[u8]>::to_vec);
                reader.consume(PIECE);
                if piece.as_ref().is_ok_and(Vec::is_empty) || sender.send(piece).is_err() {
                    break;
                }
            }
        })?;
        Ok(Self { pieces, next: None })
    }

    /// Whether the end of a line has come, or that of the stream.
    fn has_line(&mut self) -> bool {
        match self.next.take().map_or_else(|| self.pieces.try_recv(), Ok) {
            Ok(piece) => self.next.insert(piece).as_ref().is_ok_and(|it| it.contains(&b'\n')),
            Err(why) => why == TryRecvError::Disconnected,
        }
    }
}

impl Read for ReadAhead {
    /// `into` must have room for a whole piece.
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        let piece = self.next.take().or_else(|| self.pieces.recv().ok());
        piece.map_or(Ok(0), |piece| piece?.as_slice().read(into))
    }
}

/// Whether `line` has a semicolon with no code after it, or closes a comment that may follow one.
fn may_complete(line: &str) -> bool {
    let mut after = line.split(';').skip(1).map(str::trim_start);
    line.contains("*/") || after.any(|rest| rest.is_empty() || rest.starts_with("--"))
}
