//! The store's history: who wrote which commits.
//!
//! Each opening draws a random name, and never makes two commits of one generation. So a name and a
//! generation fix one commit and all before it, and a fork cannot contain it without descending
//! from it.

use oubliette_primitives::{Choice, Result, SecretBytes, as_secret, as_secret_mut, memcheck};

use super::{LINEAGE, Store};
use crate::header::Run;
use crate::link::Fields;

/// The name of one commit, which no other commit of any store shares.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Position([u8; Self::LEN]);

impl Position {
    /// The number of bytes.
    pub const LEN: usize = 24;

    /// What stands for no commit at all, from which every store descends.
    pub const NONE: Self = Self([0; Self::LEN]);

    /// The position with these bytes.
    pub fn from_bytes(bytes: [u8; Self::LEN]) -> Self {
        Self(bytes)
    }

    /// The bytes, for keeping in a pin.
    pub fn to_bytes(self) -> [u8; Self::LEN] {
        self.0
    }

    /// Whether one opening of the store made both commits, so that the later descends from the other.
    pub fn shares_writer(&self, other: &Self) -> bool {
        self.0[..16] == other.0[..16]
    }

    /// How many commits came before, which orders the positions of one history.
    pub fn generation(&self) -> u64 {
        Fields(&self.0[16..]).u64()
    }
}

impl Run {
    pub fn end(&self) -> Position {
        let mut bytes = [0; Position::LEN];
        bytes[..16].copy_from_slice(&self.writer);
        bytes[16..].copy_from_slice(&self.last.to_le_bytes());
        Position(bytes)
    }

    /// For a position that is no secret.
    pub fn spans(&self, position: &Position) -> bool {
        position.shares_writer(&self.end())
            && (self.first..=self.last).contains(&position.generation())
    }
}

impl Store {
    pub fn position(&self) -> Position {
        self.header.run.end()
    }

    pub fn descends_from(&mut self, mut position: Position) -> Result<Choice> {
        memcheck::classify(&mut position.0);
        let (writer, generation) = as_secret(&position.0).split_at(16);
        let generation = generation.load::<u64>(0);
        let holds = |run: Run| {
            let within = generation.at_least(run.first) & generation.at_most(run.last);
            writer.equals(as_secret(&run.writer)) & within
        };
        let mut found = holds(self.header.run);
        let len = self.trees[LINEAGE].shape.len;
        let mut buffer = [0; 32 * Run::LEN];
        for start in (0..len).step_by(buffer.len()) {
            let count = (len - start).min(buffer.len() as u64) as usize;
            self.read(LINEAGE, start, as_secret_mut(&mut buffer[..count]))?;
            for run in buffer[..count].chunks(Run::LEN) {
                found |= holds(Run::decode(&mut Fields(run)));
            }
        }
        Ok(found)
    }

    /// The run that the next commit ends. The run before is filed, if it was another writer's.
    pub(super) fn extend_lineage(&mut self) -> Result<Run> {
        let before = self.header.run;
        let last = self.least_generation.max(before.last + 1);
        if before.writer == self.writer {
            return Ok(Run { last, ..before });
        }
        let mut bytes = Vec::new();
        before.encode(&mut bytes);
        let end = self.trees[LINEAGE].shape.len;
        self.resize(LINEAGE, end + Run::LEN as u64)?;
        self.write(LINEAGE, end, as_secret(&bytes))?;
        Ok(Run { writer: self.writer, first: last, last })
    }
}
