//! Rows as the data of `COPY TO STDOUT`, one to a message.

use bytes::Bytes;
use oubliette::Value;
use pgwire::messages::copy::CopyData;

use super::style::{END_MARK, ESCAPES, Layout, SIGNATURE, Style};
use crate::fault::Result;
use crate::results::{Formats, ResultSet};
use crate::wire::{Reply, Wire};

/// Sends the rows, and tells how many there were.
pub fn result(result: ResultSet, style: &Style, wire: &mut Wire<'_>) -> Result<u64> {
    let mut send = |data: Vec<u8>| {
        wire.check_cancelled()?;
        wire.send(Reply::CopyData(CopyData::new(Bytes::from(data))))
    };
    let mut count = 0;
    if style.layout == Layout::Binary {
        // Drivers expect the header in the same message as the first row.
        let mut data = [SIGNATURE, &[0; 8]].concat();
        for row in result.encode(&Formats::new(&[1])?)? {
            let row = row?;
            data.extend(row.field_count.to_be_bytes().iter().chain(&row.data));
            send(std::mem::take(&mut data))?;
            count += 1;
        }
        data.extend((-1_i16).to_be_bytes());
        send(data)?;
    } else {
        if style.header {
            let names: Vec<Value> =
                result.fields.iter().map(|it| it.name.as_str().into()).collect();
            send(line(&names, style))?;
        }
        for row in result.rows {
            send(line(&row?, style))?;
            count += 1;
        }
    }
    Ok(count)
}

fn line(row: &[Value], style: &Style) -> Vec<u8> {
    let mut line = Vec::new();
    for value in row {
        match (value, style.layout) {
            (Value::Null, _) => line.extend(style.null.bytes()),
            (_, Layout::Csv) => {
                quoted(value.to_string().as_bytes(), row.len() == 1, style, &mut line)
            }
            _ => escaped(value.to_string().as_bytes(), style, &mut line),
        }
        line.push(style.delimiter);
    }
    line.pop();
    line.push(b'\n');
    line
}

fn escaped(text: &[u8], style: &Style, line: &mut Vec<u8>) {
    for &byte in text {
        match ESCAPES.iter().find(|(_, meant)| *meant == byte) {
            Some((letter, _)) => line.extend([b'\\', *letter]),
            None if byte == b'\\' || byte == style.delimiter => line.extend([b'\\', byte]),
            None => line.push(byte),
        }
    }
}

fn quoted(text: &[u8], is_alone: bool, style: &Style, line: &mut Vec<u8>) {
    let special = |byte| [style.delimiter, style.quote, b'\r', b'\n'].contains(byte);
    if text != style.null.as_bytes() && !(is_alone && text == END_MARK) && !text.iter().any(special)
    {
        return line.extend(text);
    }
    line.push(style.quote);
    for &byte in text {
        line.extend((byte == style.quote || byte == style.escape).then_some(style.escape));
        line.push(byte);
    }
    line.push(style.quote);
}
