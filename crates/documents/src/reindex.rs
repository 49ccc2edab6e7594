//! Indexing every document anew: all are fetched, and then replaced in one request.

use std::collections::HashSet;

use oubliette_protocol::Result;
use oubliette_protocol::documents::{Action, Existing, Setup};
use oubliette_text::{Gap, normal_name};

use crate::{Bundle, Link, Outgoing, Query};

/// What [`reindex`] did.
pub struct Reindexed {
    /// The number of documents.
    pub count: usize,
    /// The former and the new name of each document whose name, in normal form, was another's.
    pub renamed: Vec<(String, String)>,
    /// As [`Bundle::gaps`].
    pub gaps: Vec<(String, Gap)>,
}

/// Gives every document today's words, and its name in normal form. Fails, and changes nothing,
/// for all but the owner, or if a document may have been changed meanwhile.
pub fn reindex(link: &mut dyn Link) -> Result<Reindexed> {
    let request = Outgoing::new(link, None)?;
    let setup = Setup { is_legacy: false, ..request.setup };
    let mut answer = request.search(&Query::everything(), None, true)?;
    answer.hashes = true;
    let entries = answer.entries()?;
    let names = entries.iter().map(|entry| &entry.name);
    let normal: HashSet<_> = names.filter(|name| normal_name(name) == **name).cloned().collect();

    let (mut bundle, mut taken, mut renamed) = (Bundle::default(), HashSet::new(), Vec::new());
    for entry in &entries {
        let wanted = normal_name(&entry.name);
        // A name that is in normal form already stays with its document.
        let is_free = |name: &String| {
            !taken.contains(name) && (*name == entry.name || !normal.contains(name))
        };
        let name = (1..).map(|copy| numbered(&wanted, copy)).find(is_free).unwrap_or_default();
        bundle.add_stored(&name, entry.hash, &answer.bytes(entry)?)?;
        if name != wanted {
            renamed.push((entry.name.clone(), name.clone()));
        }
        taken.insert(name);
    }
    drop(answer);
    let gaps = bundle.gaps().to_vec();
    bundle.send_as(Outgoing::empty(link, None, setup), Action::Reindex, Existing::Replace)?;
    Ok(Reindexed { count: entries.len(), renamed, gaps })
}

/// `notes.txt`, then `notes (2).txt`, and so on.
fn numbered(name: &str, copy: u32) -> String {
    let stem =
        name.rfind(['.', '/']).filter(|at| name[*at..].starts_with('.')).unwrap_or(name.len());
    if copy == 1 { name.into() } else { format!("{} ({copy}){}", &name[..stem], &name[stem..]) }
}
