//! Reads a party's input, as editors and spreadsheets save it. For the command and the fuzz
//! targets: any version may change it.

use std::fmt::Display;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use encoding_rs::{Encoding, UTF_8};

use crate::applications::MAX_PAIRS;
use crate::{Error, MAX_BLOCKS, Result};

/// Above any input that the applications take.
const MOST_BYTES: u64 = 256 << 20;
const SEPARATORS: [char; 3] = [',', ';', '\t'];

/// A line's number, and the numbers on it.
type Line = (usize, Vec<u32>);

fn fault(path: &Path, line: usize, fault: impl Display) -> Error {
    Error::Invalid(format!("{}, line {line}: {fault}", path.display()))
}

fn read(path: &Path) -> Result<Vec<u8>> {
    let (name, mut bytes) = (path.display(), Vec::new());
    File::open(path)
        .and_then(|file| file.take(MOST_BYTES + 1).read_to_end(&mut bytes))
        .map_err(|error| Error::System(format!("cannot read {name}: {error}")))?;
    if bytes.len() as u64 > MOST_BYTES {
        return Err(Error::Invalid(format!("{name} is larger than 256 MiB")));
    }
    Ok(bytes)
}

fn not_utf8(path: &Path) -> Error {
    Error::Invalid(format!("{} is not UTF-8 text; save it as that", path.display()))
}

/// Text without its byte order mark and its last line ending, or all the bytes of any other file.
pub fn line(path: &Path) -> Result<Vec<u8>> {
    let bytes = read(path)?;
    let Ok(text) = str::from_utf8(&bytes) else { return Ok(bytes) };
    let text = text.strip_prefix('\u{feff}').unwrap_or(text);
    Ok(text.strip_suffix("\r\n").or(text.strip_suffix('\n')).unwrap_or(text).into())
}

/// As [`line`], but UTF-16 is refused: either its bytes or its text could be meant.
pub fn salt_or_password(path: &Path) -> Result<Vec<u8>> {
    let bytes = line(path)?;
    let is_wide = Encoding::for_bom(&bytes).is_some_and(|(encoding, _)| encoding != UTF_8);
    if is_wide && bytes.contains(&0) { Err(not_utf8(path)) } else { Ok(bytes) }
}

pub fn number(text: &str) -> Result<u32, String> {
    let shown = || String::from_iter(text.chars().take(40));
    text.parse().map_err(|_| format!("{:?} is not a whole number from 0 to {}", shown(), u32::MAX))
}

/// Without their quotes, and without the empty columns that a spreadsheet leaves at the end.
fn fields<'a>(line: &'a str, marks: &[char], by_spaces: bool) -> impl Iterator<Item = &'a str> {
    let line = line.trim_end_matches(|c: char| marks.contains(&c) || c.is_whitespace());
    let fields = line.split(move |c| marks.contains(&c) || by_spaces && c == ' ');
    let fields = fields.filter(move |field| !(by_spaces && field.is_empty()));
    fields.map(|field| field.trim().trim_matches('"').trim())
}

/// The separator that a line such as Excel's `sep=;` names.
fn named_separator(line: &str) -> Option<char> {
    let (start, rest) = line.trim_start_matches('"').split_at_checked(4)?;
    let is_named = start.eq_ignore_ascii_case("sep=") && !rest.contains(char::is_alphanumeric);
    rest.chars().next().filter(|_| is_named)
}

/// Whether a line starts with `#`, and is not an entry that a spreadsheet failed to compute. That
/// has nothing but numbers and codes such as `#N/A`, `#REF!` and `####`, in any language.
fn is_comment(line: &str, marks: &[char]) -> bool {
    let is_code = |field: &str| {
        field.strip_prefix('#').is_some_and(|code| {
            code.starts_with(|c: char| !c.is_ascii_digit()) && !code.contains(char::is_lowercase)
        })
    };
    let is_entry = || {
        fields(line, marks, true).all(|field| is_code(field) || number(field).is_ok())
            && (fields(line, marks, true).count() > 1 || line.contains(['/', '!', '?']))
    };
    line.trim_start().starts_with('#') && !is_entry()
}

/// The lines that are neither blank nor comments. A first line of words is a heading.
fn lines(path: &Path) -> Result<Vec<Line>> {
    let bytes = read(path)?;
    // A byte order mark picks its own encoding.
    let text = UTF_8.decode(&bytes).0.replace("\r\n", "\n");
    if text.contains('\0') {
        return Err(not_utf8(path));
    }
    let mut lines = (1..).zip(text.split(['\n', '\r'])).peekable();
    let named = lines.peek().and_then(|(_, line)| named_separator(line));
    lines.next_if(|_| named.is_some());
    let marks = if named.is_some() { named.as_slice() } else { &SEPARATORS };
    let filled = lines.filter(|(_, line)| fields(line, marks, false).any(|it| !it.is_empty()));
    let has_text = filled.clone().next().is_some();
    let mut lines = filled.filter(|(_, line)| !is_comment(line, marks)).peekable();
    // Beside another separator, a space could be one that groups a number's digits.
    let by_spaces = named.is_none_or(|mark| mark == ' ')
        && !lines.clone().any(|(_, line)| line.trim().contains(SEPARATORS));
    let is_word = |field: &str| field.starts_with(char::is_alphabetic);
    lines.next_if(|(_, line)| fields(line, marks, by_spaces).all(is_word));
    if has_text && lines.peek().is_none() {
        return Err(Error::Invalid(format!("{} has text, but no line of numbers", path.display())));
    }
    let parse = |(at, line): (usize, &str)| {
        let numbers = fields(line, marks, by_spaces).map(number).collect::<Result<_, _>>();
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

/// Entries in the order of their keys. A line that is repeated counts once.
pub fn table(path: &Path) -> Result<Vec<[u32; 2]>> {
    let mut entries = pairs(path, "KEY,VALUE")?;
    entries.sort_by_key(|(_, [key, _])| *key);
    entries.dedup_by_key(|(_, entry)| *entry);
    for ((first, [key, _]), (second, [next, _])) in entries.iter().zip(entries.iter().skip(1)) {
        if key == next {
            return Err(fault(
                path,
                *second,
                format!("the key {key} is also on line {first}, with another value"),
            ));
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
    if let Some((at, _)) = lines.get(MAX_PAIRS) {
        return Err(fault(path, *at, format!("there may be at most {MAX_PAIRS} lists")));
    }
    let ranking = |(at, list): Line| {
        let mut sorted = list.clone();
        sorted.sort_unstable();
        let rule = || fault(path, at, format!("expected each number from 0 to {last} once"));
        sorted.into_iter().eq(0..=last).then_some(list).ok_or_else(rule)
    };
    lines.into_iter().map(ranking).collect()
}
