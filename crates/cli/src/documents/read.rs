//! `docs get` and `docs search`. With padding, nothing is written until the store is closed: an
//! update has nothing to write, so a late close would show that this was none.

use std::io::{self, BufWriter, ErrorKind, Write};

use oubliette::DocumentFolder;
use zeroize::Zeroizing;

use super::Target;
use crate::failure::{Failure, Result, tell};
use crate::output::{self, counted, printable};

pub fn get(target: &Target, name: &str) -> Result<()> {
    if target.pad.is_some() {
        let bytes = Zeroizing::new(target.open(|mut documents| Ok(documents.get(name)?))?);
        return output::stream(|out| Ok(out.write_all(&bytes)?));
    }
    output::stream(|out| target.open(|mut documents| Ok(documents.get_into(name, out)?)))
}

pub fn search(target: &Target, query: &str) -> Result<()> {
    print(&target.open(|mut documents| Ok(documents.search(query)?))?)
}

/// Writes the matching documents, prints all their names, and tells of each that was not written.
pub fn fetch(target: &Target, query: &str, folder: &DocumentFolder) -> Result<()> {
    let outcomes = if target.pad.is_some() {
        let write = |(name, bytes): (String, Vec<u8>)| {
            let written = folder.write(&name, &Zeroizing::new(bytes));
            (name, written)
        };
        target
            .open(|mut documents| Ok(documents.fetch_all(query)?))?
            .into_iter()
            .map(write)
            .collect()
    } else {
        target.open(|mut documents| Ok(documents.fetch_to(query, folder)?))?
    };
    let (mut unwritten, mut help) = (0, "");
    for (name, outcome) in &outcomes {
        let Err(error) = outcome else { continue };
        tell(printable(&format!("error: cannot write {name:?}: {error}")));
        unwritten += 1;
        if error.kind() == ErrorKind::AlreadyExists {
            help = "; choose another folder, --replace or --skip-existing";
        }
    }
    let printed = print(outcomes.iter().map(|(name, _)| name));
    if unwritten > 0 {
        let count = counted(unwritten, "document");
        return Err(Failure::Local(format!("{count} could not be written{help}")));
    }
    printed
}

fn print<'a>(names: impl IntoIterator<Item = &'a String>) -> Result<()> {
    let mut out = BufWriter::new(io::stdout().lock());
    names.into_iter().try_for_each(|name| writeln!(out, "{}", printable(name)))?;
    Ok(out.flush()?)
}
