//! The cells of an Excel workbook.

use std::collections::{HashMap, HashSet};

use mail_parser::DateTime;

use super::ooxml::Runs;
use super::padding::Padding;
use super::with_xml;
use super::xml::{Node, walk};
use crate::Reason;
use crate::formats::archive::Member;
use crate::formats::markup::Flow;
use crate::formats::{Output, Result};

/// What the cells of all sheets refer to.
#[derive(Default)]
pub(super) struct Workbook {
    strings: String,
    /// Where each of the strings ends.
    ends: Vec<usize>,
    /// For each style, its number format.
    styles: Vec<u32>,
    /// The formats that show a number as a date.
    dates: HashSet<u32>,
    paddings: HashMap<u32, Padding>,
    counts_from_1904: bool,
}

impl Workbook {
    pub fn of(members: &[Member], out: &mut Output) -> Result<Self> {
        let dates = (14..=17).chain([22]).chain(27..=31).collect();
        let mut book = Self { dates, ..Self::default() };
        let find = |name| members.iter().find(|it| it.name.eq_ignore_ascii_case(name));
        if let Some(member) = find("xl/sharedStrings.xml") {
            with_xml(member, out, |xml, out| book.read_strings(xml, out))?;
        }
        for member in ["xl/styles.xml", "xl/workbook.xml"].into_iter().filter_map(find) {
            with_xml(member, out, |xml, _| book.read_formats(xml))?;
        }
        out.spend(book.strings.len() + size_of_val(&*book.ends))?;
        Ok(book)
    }

    fn read_strings(&mut self, xml: &str, out: &mut Output) -> Result {
        let mut runs = Runs::default();
        let mut flow = Flow::default();
        let result = walk(xml, |node| {
            if let Node::Close("si") = node {
                flow.take_body(&mut self.strings);
                self.ends.push(self.strings.len());
            }
            runs.meet(node, &mut flow);
            Ok(())
        });
        flow.finish(out).and(result)
    }

    fn read_formats(&mut self, xml: &str) -> Result {
        let mut in_cell_styles = false;
        walk(xml, |node| {
            match node {
                Node::Open("workbookPr", it) => {
                    self.counts_from_1904 |= matches!(&*it.get("date1904"), "1" | "true");
                }
                Node::Open("numFmt", it) if let Ok(id) = it.get("numFmtId").parse::<u16>() => {
                    let code = it.get("formatCode");
                    self.dates.extend(shows_date(&code).then_some(u32::from(id)));
                    self.paddings.entry(id.into()).or_insert_with(|| Padding::of(&code));
                }
                Node::Open("cellXfs", _) => in_cell_styles = true,
                Node::Close("cellXfs") => in_cell_styles = false,
                Node::Open("xf", it) if in_cell_styles => {
                    self.styles.push(it.get("numFmtId").parse().unwrap_or(0));
                }
                _ => {}
            }
            Ok(())
        })
    }

    /// Adds a line for each row, and then the headers and footers.
    pub fn read_sheet(&self, xml: &str, out: &mut Output) -> Result {
        let mut runs = Runs::default();
        let mut flow = Flow::default();
        let mut kind = String::new();
        let mut format = 0;
        let mut value = String::new();
        let mut in_margin = false;
        let is_margin = |name: &str| name.ends_with("Header") || name.ends_with("Footer");
        let result = walk(xml, |node| {
            match node {
                Node::Open("c", it) => {
                    kind = it.get("t").into();
                    let style = it.get("s").parse().ok().and_then(|at: usize| self.styles.get(at));
                    format = style.copied().unwrap_or(0);
                }
                Node::Close("c") => {
                    flow.take_body(&mut value);
                    self.write_cell(&kind, format, value.trim(), out)?;
                    value.clear();
                }
                Node::Close("row") => out.line("")?,
                Node::Open(name, _) if is_margin(name) => in_margin = true,
                Node::Text(text) if in_margin => value.push_str(text),
                Node::Close(name) if is_margin(name) => {
                    in_margin = false;
                    flow.note(&without_codes(&std::mem::take(&mut value)));
                }
                _ => runs.meet(node, &mut flow),
            }
            Ok(())
        });
        flow.finish(out).and(result)
    }

    fn write_cell(&self, kind: &str, format: u32, value: &str, out: &mut Output) -> Result {
        let is_date = self.dates.contains(&format);
        match (kind, value.parse::<f64>()) {
            _ if value.is_empty() => return Ok(()),
            ("s", _) => match value.parse::<usize>().ok().filter(|&at| at < self.ends.len()) {
                Some(at) => {
                    let start = at.checked_sub(1).map_or(0, |before| self.ends[before]);
                    out.push(&self.strings[start..self.ends[at]])?;
                }
                None => out.gap(Reason::Damaged),
            },
            ("b", _) => out.push(if value == "0" { "FALSE" } else { "TRUE" })?,
            ("" | "n", Ok(days)) if is_date && (1.0..2_900_000.0).contains(&days) => {
                let days_to_1970 = if self.counts_from_1904 { 24_107 } else { 25_569 };
                let date = DateTime::from_timestamp((days as i64 - days_to_1970) * 86_400);
                out.push(&format!("{}-{:02}-{:02}", date.year, date.month, date.day))?;
            }
            ("" | "n", Ok(number)) => {
                // Excel stores 1234.56 as 1234.5599999999999, and shows 15 digits.
                let rounded = || format!("{number:.14e}").parse().unwrap_or(number);
                let shown = value.contains(['.', 'E']).then(rounded);
                let padded =
                    self.paddings.get(&format).and_then(|it| it.apply(shown.unwrap_or(number)));
                out.push(padded.or(shown.map(|it| it.to_string())).as_deref().unwrap_or(value))?;
            }
            _ => out.push(value)?,
        }
        out.push("\t")
    }
}

/// Whether a number format has a day or a year outside its quotes and brackets.
fn shows_date(format: &str) -> bool {
    let mut chars = format.chars();
    while let Some(c) = chars.next() {
        match c {
            'd' | 'D' | 'y' | 'Y' => return true,
            '"' => _ = chars.find(|&c| c == '"'),
            '[' => _ = chars.find(|&c| c == ']'),
            '\\' | '_' | '*' => _ = chars.next(),
            _ => {}
        }
    }
    false
}

/// A header or footer without its codes, such as `&C`, `&12` and `&"Arial"`.
fn without_codes(margin: &str) -> String {
    let mut text = String::new();
    let mut chars = margin.chars().peekable();
    while let Some(c) = chars.next() {
        if c != '&' {
            text.push(c);
            continue;
        }
        match chars.next() {
            Some('"') => _ = chars.find(|&c| c == '"'),
            Some('K') => _ = chars.nth(5),
            Some('0'..='9') => while chars.next_if(char::is_ascii_digit).is_some() {},
            _ => text.push(' '),
        }
    }
    text
}
