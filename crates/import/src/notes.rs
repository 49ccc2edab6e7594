//! What a user should know of how a file was read.

/// How many columns a note names.
const NAMED: usize = 4;

/// Each note, and the columns that it holds for.
#[derive(Default)]
pub(crate) struct Notes(Vec<(String, Vec<String>)>);

impl Notes {
    pub(crate) fn on_file(&mut self, note: impl Into<String>) {
        self.0.push((note.into(), Vec::new()));
    }

    pub(crate) fn on_column(&mut self, column: &str, note: impl Into<String>) {
        let note = note.into();
        match self.0.iter_mut().find(|(same, _)| *same == note) {
            Some((_, columns)) => columns.push(column.to_owned()),
            None => self.0.push((note, vec![column.to_owned()])),
        }
    }

    pub(crate) fn into_lines(self) -> Vec<String> {
        let line = |(note, columns): (String, Vec<String>)| {
            let named: Vec<_> = columns.iter().take(NAMED).map(|it| format!("{it:?}")).collect();
            match (columns.len(), named.join(", ")) {
                (0, _) => note,
                (1, list) => format!("column {list}: {note}"),
                (..=NAMED, list) => format!("columns {list}: {note}"),
                (count, list) => format!("columns {list} and {} more: {note}", count - NAMED),
            }
        };
        self.0.into_iter().map(line).collect()
    }
}

/// `count` and `noun`, in the plural where need be.
pub(crate) fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
