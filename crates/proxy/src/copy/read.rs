//! Rows from the data of `COPY FROM STDIN`, by PostgreSQL's rules, which guess nothing.

use bytes::{Buf, Bytes};
use oubliette::Value;
use oubliette_protocol::limits::MAX_TEXT_WIDTH;
use oubliette_protocol::{Column, Failure, SqlState, Type, ValueExt};

use super::style::{END_MARK, ESCAPES, Layout, SIGNATURE, Style};
use crate::fault::{Fault, Result};
use crate::values;
use crate::wire::{Request, Wire};

/// Room for the widest row with each of its bytes escaped.
const LONGEST_RECORD: usize = 1 << 20;

/// A row's fields, each of which may be NULL.
type Record = Vec<Option<Vec<u8>>>;

pub struct Reader<'a, 'c> {
    wire: &'a mut Wire<'c>,
    style: &'a Style,
    columns: &'a [Column],
    chunk: Bytes,
    done: bool,
    /// The present record as it was sent.
    raw: Vec<u8>,
    /// Its number, from 1, with the header counted.
    line: u64,
    /// What the first line ended in, and so all must.
    line_end: Option<Vec<u8>>,
}

fn malformed(message: impl Into<String>) -> Fault {
    Fault::new(SqlState::BAD_FILE_FORMAT, message)
}

impl<'a, 'c> Reader<'a, 'c> {
    pub fn new(wire: &'a mut Wire<'c>, style: &'a Style, columns: &'a [Column]) -> Self {
        let (chunk, raw) = Default::default();
        Self { wire, style, columns, chunk, done: false, raw, line: 0, line_end: None }
    }

    /// Gives each row to `take`, until the client has said that all is sent.
    pub fn each_row(mut self, mut take: impl FnMut(&[Value]) -> Result<()>) -> Result<()> {
        let mut read = || {
            while let Some(row) = self.next_row()? {
                take(&row)?;
            }
            Ok::<_, Fault>(())
        };
        read().map_err(|fault| fault.map(|it| it.at(format_args!("line {}", self.line))))
    }

    fn next_row(&mut self) -> Result<Option<Vec<Value>>> {
        let mut record = self.record()?;
        if self.line == 1 && self.style.header && record.is_some() {
            record = self.record()?;
        }
        let Some(fields) = record else {
            // PostgreSQL drops what follows the mark, though that may be rows.
            while self.take_if(|byte| b"\r\n".contains(&byte))?.is_some() {}
            if self.peek()?.is_some() {
                let failure = Failure::new(SqlState::BAD_FILE_FORMAT, "data follows the end mark");
                return Err(failure.with_help("in CSV, put a value of \\. in quotes").into());
            }
            return Ok(None);
        };
        let (found, expected) = (fields.len(), self.columns.len());
        if found != expected {
            return Err(malformed(format!("expected {expected} fields, found {found}")));
        }
        let value = |(field, column): (Option<Vec<u8>>, &Column)| {
            // The column widens for a longer value.
            let ty = column.ty.with_width(MAX_TEXT_WIDTH);
            let ty = if ty.is_text() { Type::Varchar(MAX_TEXT_WIDTH) } else { ty };
            let value = match (field, self.style.layout) {
                (None, _) => Ok(Value::Null),
                (Some(bytes), Layout::Binary) => {
                    values::binary(&bytes, ty).and_then(|value| value.cast(ty))
                }
                (Some(bytes), _) => values::text(&bytes).and_then(|it| values::parse(it, ty)),
            };
            Ok(value.map_err(|failure| failure.at(format_args!("column {:?}", column.name)))?)
        };
        fields.into_iter().zip(self.columns).map(value).collect::<Result<_>>().map(Some)
    }

    fn record(&mut self) -> Result<Option<Record>> {
        self.line += 1;
        self.raw.clear();
        if self.style.layout == Layout::Binary { self.tuple() } else { self.delimited() }
    }

    fn delimited(&mut self) -> Result<Option<Record>> {
        if self.peek()?.is_none() {
            return Ok(None);
        }
        let Style { layout, delimiter, null, quote, .. } = self.style;
        let (mut record, mut field, mut start) = (Vec::new(), Vec::new(), 0);
        loop {
            let end = self.raw.len();
            match self.take()? {
                Some(b'\\') if *layout == Layout::Text => field.push(self.escaped()?),
                Some(byte) if *layout == Layout::Csv && byte == *quote => {
                    self.quoted(&mut field)?
                }
                Some(byte) if ![*delimiter, b'\r', b'\n'].contains(&byte) => field.push(byte),
                stop => {
                    let is_null = self.raw[start..end] == *null.as_bytes();
                    record.push(Some(std::mem::take(&mut field)).filter(|_| !is_null));
                    start = self.raw.len();
                    if stop != Some(*delimiter) {
                        self.take_if(|byte| stop == Some(b'\r') && byte == b'\n')?;
                        self.check_line_end(end)?;
                        let may_be_mark = stop.is_some() || *layout == Layout::Text;
                        let is_mark = may_be_mark && self.raw[..end] == *END_MARK;
                        return Ok(Some(record).filter(|_| !is_mark));
                    }
                }
            }
        }
    }

    /// A line end of another kind than the first may be part of a value, and would cut it in two.
    fn check_line_end(&mut self, start: usize) -> Result<()> {
        let found = &self.raw[start..];
        if found.is_empty()
            || self.raw[..start] == *END_MARK
            || self.line_end.get_or_insert_with(|| found.into()) == found
        {
            return Ok(());
        }
        let failure = Failure::new(SqlState::BAD_FILE_FORMAT, "the line ends unlike the first");
        Err(failure.with_help("in a value, write \\r and \\n, or in CSV put it in quotes").into())
    }

    /// Reads what follows a backslash.
    fn escaped(&mut self) -> Result<u8> {
        let first = self.take()?.ok_or_else(|| malformed("the data ends in a backslash"))?;
        let (mut code, radix) = match first {
            b'.' if self.raw != END_MARK
                || self.peek()?.is_some_and(|it| !b"\r\n".contains(&it)) =>
            {
                return Err(malformed("the end mark \\. must be alone on its line"));
            }
            b'0'..=b'7' => (u32::from(first - b'0'), 8),
            b'x' if self.peek()?.is_some_and(|byte| byte.is_ascii_hexdigit()) => (0, 16),
            _ => return Ok(ESCAPES.iter().find(|it| it.0 == first).map_or(first, |it| it.1)),
        };
        for _ in 0..2 {
            let digit = self.take_if(|byte| char::from(byte).is_digit(radix))?;
            let digit = digit.and_then(|byte| char::from(byte).to_digit(radix));
            code = digit.map_or(code, |digit| code * radix + digit);
        }
        Ok(code as u8)
    }

    /// Reads what follows an opening quote.
    fn quoted(&mut self, field: &mut Vec<u8>) -> Result<()> {
        let Style { quote, escape, .. } = *self.style;
        loop {
            let byte = self.take()?.ok_or_else(|| malformed("a quote is never closed"))?;
            match self.take_if(|next| byte == escape && (next == quote || next == escape))? {
                Some(escaped) => field.push(escaped),
                None if byte == quote => return Ok(()),
                None => field.push(byte),
            }
        }
    }

    fn tuple(&mut self) -> Result<Option<Record>> {
        if self.line == 1 {
            // The upper half of the flags is for those that a reader must understand.
            if self.bytes(SIGNATURE.len())? != SIGNATURE || self.integer(4)? >> 16 != 0 {
                return Err(malformed("the data is not in PostgreSQL's binary format"));
            }
            let extension = self.integer(4)?;
            self.bytes(extension as usize)?;
        }
        if self.peek()?.is_none() {
            return Ok(None);
        }
        let count = self.integer(2)?;
        let field = |_| match self.integer(4)? {
            -1 => Ok(None),
            length => self.bytes(length as usize).map(Some),
        };
        let record = (0..count).map(field).collect::<Result<Record>>()?;
        Ok(Some(record).filter(|_| count != -1))
    }

    fn integer(&mut self, width: usize) -> Result<i64> {
        Ok(self.bytes(width)?.as_slice().get_int(width))
    }

    fn bytes(&mut self, count: usize) -> Result<Vec<u8>> {
        (0..count).map(|_| self.take()?.ok_or_else(|| malformed("the data ends early"))).collect()
    }

    fn take(&mut self) -> Result<Option<u8>> {
        self.take_if(|_| true)
    }

    fn take_if(&mut self, wanted: impl FnOnce(u8) -> bool) -> Result<Option<u8>> {
        let Some(byte) = self.peek()?.filter(|byte| wanted(*byte)) else { return Ok(None) };
        if self.raw.len() == LONGEST_RECORD {
            let failure = Failure::new(SqlState::LIMIT_EXCEEDED, "the row is longer than 1 MiB");
            return Err(failure.with_help("look for a quote that is never closed").into());
        }
        self.chunk.advance(1);
        self.raw.push(byte);
        Ok(Some(byte))
    }

    fn peek(&mut self) -> Result<Option<u8>> {
        while self.chunk.is_empty() && !self.done {
            match self.wire.receive()?.request {
                Request::CopyData(data) => self.chunk = data.data,
                Request::CopyDone(_) => self.done = true,
                Request::CopyFail(fail) => {
                    let message = format!("the client gave up: {}", fail.message);
                    return Err(Fault::new(SqlState::QUERY_CANCELED, message));
                }
                Request::Flush(_) | Request::Sync(_) => {}
                _ => return Err(Fault::violation("expected the data of a COPY")),
            }
            self.wire.check_cancelled()?;
        }
        Ok(self.chunk.first().copied())
    }
}
