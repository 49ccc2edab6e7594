//! `docs add`: finding the files, and sending them.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};

use indicatif::ProgressBar;
use oubliette::internal::MAX_DOCUMENT_BYTES;
use oubliette::{Bundle, Documents};

use super::Target;
use crate::failure::{Failure, Result, tell};
use crate::output::{counted, printable};
use crate::progress;

const LARGEST_BLOCK: u64 = 32 << 10;

/// The path and the size of the file for each name.
pub type Files = BTreeMap<String, (PathBuf, u64)>;

/// What `--into` puts before each name. It must be a folder that `--fetch` can write.
pub fn prefix(folder: &str) -> std::result::Result<String, &'static str> {
    if folder.is_empty() || folder.starts_with('/') || folder.split('/').any(|part| part == "..") {
        return Err("a folder of documents is a relative path without .., such as 2024/march");
    }
    let parts = folder.split('/').filter(|part| !["", "."].contains(part));
    Ok(parts.flat_map(|part| [part, "/"]).collect())
}

/// The files at and under `paths`, each named after `prefix`. Inside a folder, links are followed
/// only to files.
pub fn list(paths: &[PathBuf], prefix: &str) -> Result<Files> {
    let (mut files, mut folders) = (Files::new(), Vec::new());
    for path in paths {
        let found = fs::metadata(path).map_err(|error| Failure::file(path, error))?;
        if found.is_dir() {
            folders.push((path.clone(), prefix.to_owned()));
        } else {
            let name = text(path, path.file_name().unwrap_or_default())?;
            include(&mut files, prefix.to_owned() + name, path, found.len())?;
        }
    }
    while let Some((folder, prefix)) = folders.pop() {
        let unreadable = |error| Failure::file(&folder, error);
        for entry in fs::read_dir(&folder).map_err(unreadable)? {
            let entry = entry.map_err(unreadable)?;
            let path = entry.path();
            let name = prefix.clone() + text(&path, &entry.file_name())?;
            let kind = entry.file_type().map_err(unreadable)?;
            match fs::metadata(&path) {
                _ if kind.is_dir() => folders.push((path, name + "/")),
                Ok(found) if found.is_file() => include(&mut files, name, &path, found.len())?,
                Err(error) if kind.is_file() => return Err(Failure::file(&path, error)),
                _ => {
                    let path = path.display().to_string();
                    tell(format_args!("Skipped {}: not a file or a folder.", printable(&path)));
                }
            }
        }
    }
    Ok(files)
}

fn text<'a>(path: &Path, name: &'a OsStr) -> Result<&'a str> {
    name.to_str().ok_or_else(|| Failure::file(path, "the name is not UTF-8; rename the file"))
}

fn include(files: &mut Files, name: String, path: &Path, size: u64) -> Result<()> {
    if size > MAX_DOCUMENT_BYTES {
        let most = MAX_DOCUMENT_BYTES >> 30;
        let cause = format!("{size} bytes are over the limit of {most} GiB for a document");
        return Err(Failure::file(path, cause));
    }
    match files.insert(name.clone(), (path.into(), size)) {
        Some((other, _)) if other != path => {
            let other = other.display();
            let cause = format!(
                "{other} would also be named {name:?}; add a folder above both, or each with an \
                 --into of its own"
            );
            Err(Failure::file(path, cause))
        }
        _ => Ok(()),
    }
}

/// Adds the files to the documents, once `choose` has said what becomes of names that exist.
pub fn send(
    target: &Target,
    files: &Files,
    choose: impl FnOnce(Documents) -> Documents,
) -> Result<()> {
    let bar = progress::reading();
    bar.set_length(files.values().map(|(_, size)| size).sum());
    let sent = send_with(&bar, target, files, choose);
    bar.finish_and_clear();
    let skipped = sent?;
    let added = counted((files.len() as u64).saturating_sub(skipped), "document");
    match skipped {
        0 => tell(format_args!("Added {added}.")),
        _ => tell(format_args!("Added {added}, and skipped {skipped} that existed.")),
    }
    Ok(())
}

/// Gives the number of files that were skipped.
fn send_with(
    bar: &ProgressBar,
    target: &Target,
    files: &Files,
    choose: impl FnOnce(Documents) -> Documents,
) -> Result<u64> {
    if let Some(pad) = target.pad {
        // So much outgrows the padding whatever the blocks, and the store then refuses it.
        let enough = u64::from(pad) * LARGEST_BLOCK + 1;
        // Before connecting, or the pause would tell this from a search.
        let mut bundle = Bundle::new();
        read(bar, files, |name, file| bundle.add(name, file.take(enough)))?;
        return target.open(|documents| {
            let mut documents = choose(documents);
            documents.add_bundle(bundle)?;
            Ok(documents.skipped())
        });
    }
    target.open(|documents| {
        let mut documents = choose(documents);
        let mut addition = documents.begin_addition()?;
        read(bar, files, |name, file| addition.add(name, file))?;
        addition.commit()?;
        Ok(documents.skipped())
    })
}

/// Gives each file to `add`, and leaves the bar spinning for the work that follows.
fn read(
    bar: &ProgressBar,
    files: &Files,
    mut add: impl FnMut(&str, &mut dyn Read) -> oubliette::Result<()>,
) -> Result<()> {
    for (name, (path, _)) in files {
        let unreadable = |error| Failure::file(path, error);
        let file = File::open(path).map_err(unreadable)?;
        // A file that grows as it is read, as the store's own would, must still end. A pipe has no size.
        let size = Some(file.metadata().map_err(unreadable)?.len()).filter(|size| *size > 0);
        add(name, &mut bar.wrap_read(file.take(size.unwrap_or(u64::MAX))))?;
    }
    progress::saving(bar);
    Ok(())
}
