//! The names of a file's columns, and which of a table's they mean.

use std::collections::HashSet;

use oubliette_protocol::limits::{MAX_COLUMNS, MAX_NAME_LENGTH};
use oubliette_protocol::{Column, Failure, Result, SqlState};

#[derive(Default)]
pub(crate) struct Names {
    /// As the file has them.
    pub(crate) written: Vec<String>,
    /// As a new table gets them: in lower case, never blank, too long or repeated.
    pub(crate) folded: Vec<String>,
    taken: HashSet<String>,
}

impl Names {
    pub(crate) fn len(&self) -> usize {
        self.folded.len()
    }

    pub(crate) fn push(&mut self, written: &str) -> Result<()> {
        if self.len() == MAX_COLUMNS {
            let message = format!("a table may have at most {MAX_COLUMNS} columns");
            return Err(Failure::new(SqlState::LIMIT_EXCEEDED, message));
        }
        let stem = match fold(written) {
            stem if stem.is_empty() => format!("column_{}", self.len() + 1),
            stem => stem,
        };
        let with = |suffix: &str| {
            let end = stem.floor_char_boundary(MAX_NAME_LENGTH - suffix.len());
            format!("{}{suffix}", stem[..end].trim_end())
        };
        let (mut name, mut count) = (with(""), 1);
        while !self.taken.insert(name.clone()) {
            count += 1;
            name = with(&format!("_{count}"));
        }
        self.written.push(written[..written.floor_char_boundary(4 * MAX_NAME_LENGTH)].to_owned());
        self.folded.push(name);
        Ok(())
    }

    pub(crate) fn is_blank(&self, field: usize) -> bool {
        self.written[field].trim().is_empty()
    }

    /// The field that a user means by `name`.
    pub(crate) fn position(&self, name: &str) -> Option<usize> {
        let name = fold(name);
        self.folded.iter().position(|folded| *folded == name)
    }

    /// The field for each of `columns`: that of the very same name, or else of the same but for case.
    pub(crate) fn matched(&self, columns: &[Column]) -> Vec<Option<usize>> {
        let mut fields = vec![None; columns.len()];
        let mut used = vec![false; self.len()];
        for (names, folds) in [(&self.written, false), (&self.folded, true)] {
            for (column, field) in columns.iter().zip(&mut fields).filter(|(_, it)| it.is_none()) {
                let name = if folds { fold(&column.name) } else { column.name.clone() };
                *field = (0..self.len()).find(|&at| !used[at] && names[at] == name);
                field.inspect(|&at| used[at] = true);
            }
        }
        fields
    }
}

/// A name in lower case, on one line, and without spaces around it.
fn fold(name: &str) -> String {
    let lines = name.split(char::is_control).map(str::trim).filter(|line| !line.is_empty());
    lines.collect::<Vec<_>>().join(" ").to_lowercase()
}
