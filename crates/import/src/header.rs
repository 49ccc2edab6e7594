//! The row that names the columns.

use oubliette_protocol::limits::{MAX_COLUMNS, MAX_NAME_LENGTH};
use oubliette_protocol::{Failure, Result, quote};

use crate::malformed;
use crate::records::Records;

/// Reads the first record as names, in lower case and without spaces around them.
pub(crate) fn read(records: &mut Records) -> Result<()> {
    if !records.advance()? {
        let failure =
            malformed("the file is empty").with_help("its first row must name the columns");
        return Err(records.in_file(failure));
    }
    let record = records.record()?;
    let mut names = Vec::new();
    for field in 0..record.len() {
        let text = record.get(field).unwrap_or_default();
        if record.len() == 1
            && !record.is_quoted(field)
            && let Some(failure) = other_delimiter(text.as_bytes())
        {
            return Err(records.at_field(field, failure));
        }
        let name = text.trim().to_lowercase();
        if let Some(fault) = fault(&name, &names) {
            let help = "the first row must give each column a name of its own";
            return Err(records.at_field(field, malformed(fault).with_help(help)));
        }
        names.push(name);
    }
    records.names = names;
    Ok(())
}

fn fault(name: &str, earlier: &[String]) -> Option<String> {
    Some(match earlier.iter().position(|other| other == name) {
        _ if earlier.len() == MAX_COLUMNS => {
            format!("a table may have at most {MAX_COLUMNS} columns")
        }
        _ if name.is_empty() => "the column has no name".to_owned(),
        _ if name.len() > MAX_NAME_LENGTH => {
            format!("the name {} is longer than {MAX_NAME_LENGTH} bytes", quote(name))
        }
        Some(other) => format!("the name {} is also that of column {}", quote(name), other + 1),
        None => return None,
    })
}

/// Refuses the file if `text`, which should hold no delimiter, holds a well-known one.
pub(crate) fn other_delimiter(text: &[u8]) -> Option<Failure> {
    let known = [(b'\t', "tabs"), (b';', "semicolons"), (b'|', "vertical bars")];
    let (_, name) = known.into_iter().find(|(delimiter, _)| text.contains(delimiter))?;
    Some(
        malformed(format!("the fields seem to be separated by {name}"))
            .with_help("save the file with commas between fields"),
    )
}
