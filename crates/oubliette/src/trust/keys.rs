use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::{fs, slice};

use oubliette_pager::Key;
use oubliette_protocol::message::Opaque;
use oubliette_protocol::upkeep::{MAX_PREDECESSORS, Predecessors};
use oubliette_protocol::{Failure, Result};
use sha2::{Digest, Sha256};
use zeroize::Zeroizing;

use super::home::damaged;
use super::{Identity, files};
use crate::error::file_failure;

const FIRST_FILE: &str = "key";
const IN_USE: &str = "in-use";

/// Every key that a store has had, as far as a home folder knows.
///
/// The files `key`, `key.2`, `key.3` and so on are never changed. Each lists all the keys so far,
/// one a line and the oldest first, so the last file is the only one that anyone must keep.
///
/// A key is written before the store gets it, so the store may have any from the one that was last
/// seen in use. Those before that are retired: they open backups, and are no longer trusted with the
/// store, since whoever stole one could forge it. If none is known to be in use, only the newest is
/// trusted.
pub(crate) struct Keys {
    folder: PathBuf,
    all: Vec<Key>,
    /// How many of them are in files.
    saved: usize,
    /// The number of the last file, or zero.
    last_file: u32,
    /// The [`name`] of the key that was last seen in use.
    in_use: Option<Vec<u8>>,
}

impl Keys {
    pub fn read(folder: &Path) -> Result<Self> {
        let mut numbers = file_numbers(folder).map_err(|error| file_failure(folder, error))?;
        numbers.sort_unstable();
        let in_use = files::read(&folder.join(IN_USE))?.map(|name| name.trim_ascii().to_vec());
        let mut keys =
            Self { folder: folder.into(), all: Vec::new(), saved: 0, last_file: 0, in_use };
        for number in numbers {
            keys.last_file = number;
            keys.learn(&Self::listed_in(&keys.file())?);
        }
        keys.saved = keys.all.len();
        Ok(keys)
    }

    /// The file that holds them all, or where the first belongs.
    pub fn file(&self) -> PathBuf {
        self.folder.join(file_name(self.last_file))
    }

    pub fn is_empty(&self) -> bool {
        self.all.is_empty()
    }

    /// Every key, the oldest first.
    pub fn all(&self) -> &[Key] {
        &self.all
    }

    pub fn newest(&self) -> Result<&Key> {
        self.all.last().ok_or_else(|| self.missing())
    }

    /// The keys that the store may have now, the newest first. There is at least one.
    pub fn current(&self, accept_unpinned: bool) -> Result<impl Iterator<Item = &Key>> {
        self.newest()?;
        let first = match &self.in_use {
            None if accept_unpinned => 0,
            None => self.all.len() - 1,
            Some(in_use) => {
                self.all.iter().position(|key| name(key).as_bytes() == in_use).ok_or_else(|| {
                    let folder = self.folder.display();
                    Failure::untrusted(format!("the store's newest key is gone from {folder}"))
                        .with_help("put back the key file that the last `oubliette rekey` made")
                })?
            }
        };
        Ok(self.all[first..].iter().rev())
    }

    /// Fails if the key that was last seen in use is missing, so that all the others are retired.
    pub fn check_newest_is_here(&self) -> Result<()> {
        self.current(true).map(drop).map_err(|failure| {
            failure.with_help(format!(
                "nothing was changed; pass the newest key file with --key; if it is lost, delete \
                 {}, restore, and then run `oubliette rekey`, since the older key may be stolen",
                self.folder.join(IN_USE).display()
            ))
        })
    }

    /// What an enclave is given with `key`.
    pub fn predecessors(&self, key: &Key) -> Predecessors {
        let earlier = self.before(key);
        let latest = &earlier[earlier.len().saturating_sub(MAX_PREDECESSORS)..];
        latest.iter().map(|key| Opaque(oubliette_engine::Identity::under(key).0)).collect()
    }

    /// Fails if an identity is `named` that a store under `key` has not had.
    pub fn check_identity(&self, key: &Key, named: Option<Identity>) -> Result<()> {
        let identities = self.before(key).iter().chain([key]).map(Identity::under);
        named.map_or(Ok(()), |named| named.check_among(&identities.collect::<Vec<_>>()))
    }

    /// The keys of one file, the oldest first.
    pub fn listed_in(file: &Path) -> Result<Vec<Key>> {
        let text = files::read(file)?.ok_or_else(|| file_failure(file, "there is no such file"))?;
        let lines = || text.split(u8::is_ascii_whitespace).filter(|line| !line.is_empty());
        let mut keys = Vec::with_capacity(lines().count());
        for line in lines() {
            let mut bytes = Zeroizing::new([0; 32]);
            hex::decode_to_slice(line, &mut *bytes).map_err(|_| damaged(file))?;
            keys.push(Key::from_bytes(&bytes));
        }
        if keys.is_empty() { Err(damaged(file)) } else { Ok(keys) }
    }

    pub fn has(&self, key: &Key) -> bool {
        self.all.iter().any(|known| known.is(key))
    }

    /// Adds keys, for now only in memory.
    pub fn learn(&mut self, keys: &[Key]) {
        keys.iter().for_each(|key| self.push(key));
    }

    /// Adds a key, durably.
    pub fn add(&mut self, key: &Key) -> Result<()> {
        self.push(key);
        self.save()
    }

    /// Adds the key that a store is about to get, and gives the one that it was just seen to have.
    pub fn add_successor(&mut self, key: &Key) -> Result<Key> {
        let former = self.current(false)?.last().cloned().ok_or_else(|| self.missing())?;
        // First, since the store keeps that key if the change is cut short.
        self.mark_in_use(&former)?;
        self.add(key).map(|()| former)
    }

    /// Writes a new file, if some key is in none.
    pub fn save(&mut self) -> Result<()> {
        if self.saved < self.all.len() {
            let mut text = Zeroizing::new(String::with_capacity(65 * self.all.len()));
            for (key, line) in self.all.iter().zip(0..) {
                text.push_str(if line > 0 { "\n" } else { "" });
                text.push_str(&Zeroizing::new(hex::encode(key.as_bytes())));
            }
            let number = self.last_file.saturating_add(1);
            files::create(&self.folder.join(file_name(number)), &text)?;
            (self.saved, self.last_file) = (self.all.len(), number);
        }
        Ok(())
    }

    /// Notes that the store was seen to have `key`, which retires those before it. Says whether
    /// that is news.
    pub fn confirm(&mut self, key: &Key) -> Result<bool> {
        let is_news =
            self.in_use.as_ref().map_or(self.all.len() > 1, |it| it != name(key).as_bytes());
        if is_news {
            self.mark_in_use(key)?;
        }
        Ok(is_news)
    }

    /// The failure of a store that none of the current keys opens.
    pub fn misfit(&self) -> Failure {
        let next = self.folder.join(file_name(self.last_file.saturating_add(1)));
        let unpinned = match self.in_use {
            None if self.all.len() > 1 => {
                "; only if a `rekey` was cut short, pass --accept-unpinned once to try older keys"
            }
            _ => "",
        };
        Failure::untrusted("the key is not this store's, or the store has been changed").with_help(
            format!(
                "if it got a new key elsewhere, copy that key file to {}; if it is damaged or an \
                 older copy, bring back its newest copy or restore a backup{unpinned}",
                next.display()
            ),
        )
    }

    /// A user must not be sent to ask for the key, which would make them the owner.
    fn missing(&self) -> Failure {
        Failure::untrusted(format!("there is no key for this store at {}", self.file().display()))
            .with_help(
                "if you are one of its users, you need no key: pass --user NAME, with the address \
                 of its enclave; if you are its owner, set OUBLIETTE_HOME to the folder that has \
                 your key, or put your key file there",
            )
    }

    fn before(&self, key: &Key) -> &[Key] {
        &self.all[..self.all.iter().take_while(|known| !known.is(key)).count()]
    }

    fn mark_in_use(&mut self, key: &Key) -> Result<()> {
        files::replace(&self.folder.join(IN_USE), name(key))?;
        self.in_use = Some(name(key).into());
        Ok(())
    }

    fn push(&mut self, key: &Key) {
        if !self.has(key) {
            // A vector that grew would leave the keys behind, unwiped.
            self.all = [&self.all, slice::from_ref(key)].concat();
        }
    }
}

fn name(key: &Key) -> String {
    hex::encode(
        Sha256::new_with_prefix("oubliette key name").chain_update(key.as_bytes()).finalize(),
    )
}

fn file_name(number: u32) -> String {
    if number > 1 { format!("{FIRST_FILE}.{number}") } else { FIRST_FILE.into() }
}

fn file_numbers(folder: &Path) -> std::io::Result<Vec<u32>> {
    let entries = match fs::read_dir(folder) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
        entries => entries?,
    };
    let mut numbers = Vec::new();
    for entry in entries {
        let name = entry?.file_name();
        let number = Path::new(&name).extension().and_then(|end| end.to_str()?.parse().ok());
        numbers.extend(Some(number.unwrap_or(1)).filter(|number| name == *file_name(*number)));
    }
    Ok(numbers)
}
