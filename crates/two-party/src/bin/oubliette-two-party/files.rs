//! Reads a party's input, as editors and spreadsheets save it.

use std::fmt::Display;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use oubliette_two_party::{Error, MAX_BLOCKS, Result};

/// Above any input that the applications take.
const MOST_BYTES: u64 = 256 << 20;
const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// A line's number, and the numbers on it.
type Line = (usize, Vec<u32>);

fn fault(path: &Path, line: usize, fault: impl Display) -> Error {
    Error::Invalid(format!("{}, line {line}: {fault}", path.display()))
}

/// A file without its byte order mark and its last line ending.
pub fn line(path: &Path) -> Result<Vec<u8>> {
    let (name, mut bytes) = (path.display(), Vec::new());
    File::open(path)
        .and_then(|file| file.take(MOST_BYTES + 1).read_to_end(&mut bytes))
        .map_err(|error| Error::System(format!("cannot read {name}: {error}")))?;
    if bytes.len() as u64 > MOST_BYTES {
        return Err(Error::Invalid(format!("{name} is larger than 256 MiB")));
    }
    let text = bytes.strip_prefix(BYTE_ORDER_MARK).unwrap_or(&bytes);
    Ok(text.strip_suffix(b"\r\n").or(text.strip_suffix(b"\n")).unwrap_or(text).to_vec())
}

pub fn number(text: &str) -> Result<u32, String> {
    let shown = || String::from_iter(text.chars().take(40));
    text.parse().map_err(|_| format!("{:?} is not a whole number from 0 to {}", shown(), u32::MAX))
}

/// The lines that are not blank. A first line of words is a heading.
fn lines(path: &Path) -> Result<Vec<Line>> {
    let bytes = line(path)?;
    if bytes.contains(&0) {
        return Err(Error::Invalid(format!(
            "{} is not UTF-8 text; save it as that",
            path.display()
        )));
    }
    let text = String::from_utf8_lossy(&bytes).replace("\r\n", "\n");
    let is_separator = |c| [',', ';', '\t'].contains(&c);
    let is_filled =
        |(_, line): &(usize, &str)| line.contains(|c: char| !is_separator(c) && c != ' ');
    let mut lines = (1..).zip(text.split(['\n', '\r'])).filter(is_filled).peekable();
    fn fields(line: &str, is_separator: fn(char) -> bool) -> impl Iterator<Item = &str> {
        line.split(is_separator).map(|field| field.trim().trim_matches('"'))
    }
    lines.next_if(|(_, line)| {
        fields(line, is_separator).all(|it| it.starts_with(char::is_alphabetic))
    });
    let parse = |(at, line)| {
        let numbers = fields(line, is_separator).map(number).collect::<Result<_, _>>();
        Ok((at, numbers.map_err(|cause| fault(path, at, cause))?))
    };
    let lines = lines.take(MAX_BLOCKS + 1).map(parse).collect::<Result<Vec<_>>>()?;
    match lines.get(MAX_BLOCKS) {
        Some((at, _)) => Err(fault(path, *at, format!("a file may have {MAX_BLOCKS} entries"))),
        None => Ok(lines),
    }
}

fn pairs(path: &Path, form: &str) -> Result<Vec<(usize, [u32; 2])>> {
    let pair = |(at, numbers): Line| match numbers[..] {
        [a, b] => Ok((at, [a, b])),
        _ => Err(fault(path, at, format!("expected two numbers, as {form}"))),
    };
    lines(path)?.into_iter().map(pair).collect()
}

/// Entries in the order of their keys.
pub fn table(path: &Path) -> Result<Vec<[u32; 2]>> {
    let mut entries = pairs(path, "KEY,VALUE")?;
    entries.sort_by_key(|(_, [key, _])| *key);
    for ((first, [key, _]), (second, [next, _])) in entries.iter().zip(entries.iter().skip(1)) {
        if key == next {
            return Err(fault(path, *second, format!("the key {key} is also on line {first}")));
        }
    }
    Ok(entries.into_iter().map(|(_, entry)| entry).collect())
}

pub fn edges(path: &Path, vertices: u32) -> Result<Vec<[u32; 2]>> {
    let edge = |(at, ends): (usize, [u32; 2])| match ends.iter().find(|&&end| end >= vertices) {
        Some(end) => Err(fault(path, at, format!("{end} is not from 0 to {}", vertices - 1))),
        None => Ok(ends),
    };
    pairs(path, "FROM,TO")?.into_iter().map(edge).collect()
}

pub fn rankings(path: &Path) -> Result<Vec<Vec<u32>>> {
    let lines = lines(path)?;
    let Some(last) = (lines.len() as u32).checked_sub(1) else {
        return Err(Error::Invalid(format!("{} holds no lists", path.display())));
    };
    let ranking = |(at, list): Line| {
        let mut sorted = list.clone();
        sorted.sort_unstable();
        let rule = || fault(path, at, format!("expected each number from 0 to {last} once"));
        sorted.into_iter().eq(0..=last).then_some(list).ok_or_else(rule)
    };
    lines.into_iter().map(ranking).collect()
}
