//! PostgreSQL's protocol: the start-up, queries, parameters, `COPY`, the catalog and the settings.
//!
//! Every reply is whole, none blames the proxy, and a client is answered or told why it is dropped.
//! A value or a table that the proxy has written out reads back the same.
//!
//! An input's first byte is its kind. The byte FE parts its messages, whose lengths are then made
//! right, so that text can grow.

mod client;
mod seeds;

use crate::script::contains;
use client::{Heard, bind, framed, message, parse, query, signed_in};
pub use seeds::seeds;

/// A byte that no text has.
const BREAK: u8 = 0xfe;

/// The bytes as they are.
const RAW: u8 = b'r';
/// A start-up message, and the messages after it.
const STRANGER: u8 = b's';
/// The messages of a client who has signed in.
const SESSION: u8 = b'm';
/// The place of a type in [`TYPES`], a format, and a parameter.
const VALUE: u8 = b'v';
/// The options of a `COPY`, and its data in pieces.
const COPY: u8 = b'c';

/// The OIDs of the store's types, of some arrays, and of some types that only the catalog has.
const TYPES: [u32; 28] = [
    16, 21, 23, 20, 1700, 700, 701, 1082, 1114, 1184, 1083, 1186, 2950, 17, 114, 3802, 25, 1043,
    1042, 19, 1007, 1009, 1231, 1028, 26, 18, 2205, 22,
];
/// How many of them a query of the store can give.
const SCALARS: usize = 20;

const ALL_TYPES: &str = "CREATE TABLE a (s TEXT, n NUMERIC, b BOOLEAN, i SMALLINT, r REAL, d DATE, \
    z TIMESTAMPTZ, l INTERVAL, y BYTEA, j JSONB, c CHAR(2))";

/// Runs one input.
pub fn run(input: &[u8]) -> bool {
    // These are within their rights to take any time and memory.
    let words = input.to_ascii_lowercase();
    let is_costly = ["pad", "series", "timeout"].iter().any(|it| contains(&words, it.as_bytes()));
    let ([kind, rest @ ..], false, 0..=16_000) = (input, is_costly, input.len()) else {
        return false;
    };
    let mut pieces = rest.split(|byte| *byte == BREAK);
    let typed = |piece: &[u8]| piece.split_first().map(|(kind, body)| message(*kind, body));
    match (*kind, rest) {
        (RAW, _) => Heard::after(rest).is_clean(),
        (STRANGER, _) => {
            let first = pieces.next().map(framed);
            let sent = Vec::from_iter(first.into_iter().chain(pieces.filter_map(typed)));
            Heard::after(&sent.concat()).is_clean()
        }
        (SESSION, _) => signed_in(&Vec::from_iter(pieces.filter_map(typed))).is_clean(),
        (VALUE, [ty, format, value @ ..]) => {
            echo(usize::from(*ty) % TYPES.len(), format % 2, value)
        }
        (COPY, _) => match str::from_utf8(pieces.next().unwrap_or_default()) {
            Ok(options) if !options.contains(';') => copy(options, &Vec::from_iter(pieces)),
            _ => false,
        },
        _ => false,
    }
}

/// Gives a parameter to the catalog and to the store. What comes back in either format is the same
/// value again.
fn echo(ty: usize, format: u8, value: &[u8]) -> bool {
    let ask = |sql: &str, format, value: &[u8]| {
        let run = |result| [bind(format, &[value], result), message(b'E', &[0; 5])].concat();
        let heard = signed_in(&[parse(sql, &[TYPES[ty]]), run(0), run(1)]);
        // Each row has a count and a length before its first value.
        let values = heard.bodies(b'D').map(|row| row[6..].to_vec());
        heard.is_clean().then(|| Vec::from_iter(values))
    };
    let in_catalog = ask("SELECT $1 FROM pg_database", format, value).is_some();
    if ty >= SCALARS {
        return ask("SELECT * FROM unnest($1)", format, value).is_some() || in_catalog;
    }
    let Some(both) = ask("SELECT $1", format, value) else { return false };
    for (format, written) in (0..).zip(&both) {
        let again = ask("SELECT $1", format, written);
        // The text of a NaN leaves out its bits.
        assert_eq!(again.as_ref().map(|it| &it[0]), Some(&both[0]), "in format {format}");
    }
    true
}

/// Copies rows in, and then those that come out into another table, with the same options.
fn copy(options: &str, pieces: &[&[u8]]) -> bool {
    let through = |pieces: &[&[u8]]| {
        let mut sent = vec![query(ALL_TYPES), query(&format!("COPY a FROM STDIN {options}"))];
        sent.extend(pieces.iter().map(|piece| message(b'd', piece)));
        sent.push(message(b'c', &[]));
        sent.extend([query(&format!("COPY a TO STDOUT {options}")), query("SELECT * FROM a")]);
        let heard = signed_in(&sent);
        let all = |kind| Vec::from_iter(heard.bodies(kind).map(Vec::from));
        heard.is_clean().then(|| (all(b'd').concat(), all(b'D')))
    };
    let Some((written, rows)) = through(pieces) else { return false };
    // As in PostgreSQL, text cannot tell a value from a NULL that is spelt like it.
    if !options.to_ascii_lowercase().contains("null") {
        assert_eq!(through(&[&written]).map(|it| it.1), Some(rows), "{}", written.escape_ascii());
    }
    true
}
