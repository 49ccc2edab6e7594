//! The file of a pin: a record in JSON, and then two slots for later commits.
//!
//! A new record replaces the whole file. Most changes only move on to the next commit, and those
//! overwrite the older slot, which takes one sync in place of two and a rename. Each slot has a
//! sector to itself, so a torn one leaves the commit before.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Seek, SeekFrom, Write};
use std::path::Path;

use oubliette_pager::Position;
use oubliette_protocol::Result;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::files;
use super::home::damaged;
use crate::error::file_failure;

const SECTOR: usize = 4096;

/// What a pin's file says.
pub(super) struct Saved {
    pub position: Position,
    pub clean: BTreeSet<u64>,
    /// Where the slots start.
    slots: usize,
    /// The one that does not hold `position`.
    spare_slot: usize,
}

#[derive(Serialize, Deserialize)]
struct Record {
    #[serde(with = "hex")]
    position: [u8; Position::LEN],
    clean: BTreeSet<u64>,
}

impl Saved {
    pub fn read(file: &Path) -> Result<Option<Self>> {
        match fs::read(file) {
            Ok(bytes) => {
                files::check_version(file, &bytes)?;
                Self::parse(&bytes).map(Some).ok_or_else(|| damaged(file))
            }
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            Err(error) => Err(file_failure(file, error)),
        }
    }

    fn parse(bytes: &[u8]) -> Option<Self> {
        let (record, slots) = bytes.split_at(bytes.len().checked_sub(2 * SECTOR)?);
        let Record { position, clean } = serde_json::from_slice(record.trim_ascii_end()).ok()?;
        let position = Position::from_bytes(position);
        let mut saved = Self { position, clean, slots: record.len(), spare_slot: 0 };
        for (slot, other) in slots.chunks(SECTOR).zip([1, 0]) {
            let later = |found: &Position| found.generation() > saved.position.generation();
            if let Some(position) = parse_slot(slot).filter(later) {
                (saved.position, saved.spare_slot) = (position, other);
            }
        }
        Some(saved)
    }

    /// Replaces the file.
    pub fn write(file: &Path, position: Position, clean: BTreeSet<u64>) -> Result<Self> {
        let record = Record { position: position.to_bytes(), clean };
        let mut text = serde_json::to_string(&record).map_err(|error| file_failure(file, error))?;
        let slots = text.len().next_multiple_of(SECTOR);
        text.push_str(&" ".repeat(slots + 2 * SECTOR - text.len()));
        files::replace(file, &text)?;
        Ok(Self { position, clean: record.clean, slots, spare_slot: 0 })
    }

    /// Moves on to a `position` of a higher generation.
    pub fn move_on(&mut self, file: &Path, position: Position) -> Result<()> {
        let steps = || {
            let mut file = File::options().write(true).open(file)?;
            file.seek(SeekFrom::Start((self.slots + self.spare_slot * SECTOR) as u64))?;
            file.write_all(slot_text(position).as_bytes())?;
            file.sync_data()
        };
        steps().map_err(|error: io::Error| file_failure(file, error))?;
        (self.position, self.spare_slot) = (position, 1 - self.spare_slot);
        Ok(())
    }
}

fn slot_text(position: Position) -> String {
    let bytes = position.to_bytes();
    hex::encode(bytes) + &hex::encode(Sha256::digest(bytes))
}

fn parse_slot(slot: &[u8]) -> Option<Position> {
    let bytes = hex::FromHex::from_hex(slot.get(..2 * Position::LEN)?).ok()?;
    let position = Position::from_bytes(bytes);
    slot.starts_with(slot_text(position).as_bytes()).then_some(position)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_torn_slot_leaves_the_commit_before() -> Result<(), Box<dyn std::error::Error>> {
        let folder = tempfile::tempdir()?;
        let (file, clean) = (folder.path().join("pin"), (0..2000).collect::<BTreeSet<u64>>());
        let commit = |number| Position::from_bytes([number; Position::LEN]);
        let found = |bytes: &[u8]| Saved::parse(bytes).map(|saved| (saved.position, saved.clean));
        let mut saved = Saved::write(&file, commit(0), clean.clone())?;
        for number in 1..8 {
            if number % 3 == 0 {
                saved = Saved::read(&file)?.ok_or("it is gone")?;
            }
            let before = fs::read(&file)?;
            saved.move_on(&file, commit(number))?;
            let mut after = fs::read(&file)?;
            assert_eq!(found(&after), Some((commit(number), clean.clone())));
            let changed = before.iter().zip(&after).position(|(old, new)| old != new);
            after[changed.ok_or("nothing was written")? / SECTOR * SECTOR..][..SECTOR].fill(0xff);
            assert_eq!(found(&after), Some((commit(number - 1), clean.clone())));
        }
        Ok(())
    }
}
