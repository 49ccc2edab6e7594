//! Turning the present state into the next commit.

use oubliette_primitives::{Error, Result};

use super::{DIRECTORY, LINEAGE, Store};
use crate::header::Header;
use crate::link::Link;
use crate::log::Log;
use crate::segments::Lifetime;

impl Store {
    pub fn commit(&mut self) -> Result<()> {
        if !self.changed {
            return Ok(());
        }
        if self.trees.all().any(|tree| tree.lent && tree.shape.lifetime == Lifetime::Lasting) {
            return Err(Error::Invalid("cannot commit while a memory is lent out"));
        }
        let run = self.extend_lineage()?;
        // First, so that the cleaner knows what this commit leaves dead.
        self.flush_memories()?;
        self.clean(true)?;
        self.flush_memories()?;
        let mut header = Header {
            run,
            lineage: self.trees[LINEAGE].flush(&mut self.log)?,
            directory: self.trees[DIRECTORY].flush(&mut self.log)?,
            redo: Link::default(),
            ..self.header
        };
        self.log.commit(&mut header)?;
        (self.header, self.committed, self.changed) = (header, header, false);
        self.written = Default::default();
        Ok(())
    }

    pub fn last_commit(&mut self) -> (&Header, &mut Log) {
        (&self.committed, &mut self.log)
    }

    fn flush_memories(&mut self) -> Result<()> {
        let mut changes = Vec::new();
        for (name, (tree, listed)) in &mut self.opened {
            let descriptor = self.trees[*tree].flush(&mut self.log)?;
            if std::mem::replace(listed, descriptor) != descriptor {
                changes.push((*name, descriptor));
            }
        }
        changes.into_iter().try_for_each(|(name, descriptor)| self.describe(name, descriptor))
    }
}
