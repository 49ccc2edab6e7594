//! `docs get` and `docs search`. With padding, nothing is written until the store is closed: an
//! update has nothing to write, so a late close would show that this was none.

use std::io::{self, BufWriter, Write};
use std::path::Path;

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

pub fn search(target: &Target, query: &str, folder: Option<&Path>) -> Result<()> {
    let mut refused = 0;
    let names = match folder {
        Some(folder) => fetch(target, query, &DocumentFolder::create(folder)?, &mut refused)?,
        None => target.open(|mut documents| Ok(documents.search(query)?))?,
    };
    let mut out = BufWriter::new(io::stdout().lock());
    names.iter().try_for_each(|name| writeln!(out, "{}", printable(name)))?;
    out.flush()?;
    match refused {
        0 => Ok(()),
        _ => Err(Failure::Local(format!("{} could not be written", counted(refused, "document")))),
    }
}

/// Writes the matching documents, tells of each that the folder refuses, and gives all their names.
fn fetch(
    target: &Target,
    query: &str,
    folder: &DocumentFolder,
    refused: &mut u64,
) -> Result<Vec<String>> {
    let mut open = |name: &str| -> Box<dyn Write> {
        match folder.file(name) {
            Ok(file) => Box::new(file),
            Err(error) => {
                tell(printable(&format!("error: cannot write {name:?}: {error}")));
                *refused += 1;
                Box::new(io::sink())
            }
        }
    };
    if target.pad.is_none() {
        return target.open(|mut documents| Ok(documents.fetch(query, |name| Ok(open(name)))?));
    }
    let write = |(name, bytes): (String, Vec<u8>)| {
        let mut file = open(&name);
        let written = file.write_all(&bytes).and_then(|()| file.flush());
        written.map_err(|error| Failure::file(name.as_ref(), error)).map(|()| name)
    };
    target.open(|mut documents| Ok(documents.fetch_all(query)?))?.into_iter().map(write).collect()
}
