//! The literals of a table's defaults, checks or query, which are as secret as its rows.

use std::sync::Arc;

use oubliette_primitives::{Buffer, Memory, MemoryId, Persistent, Result};

/// A schema's [secrets](oubliette_protocol::TableSchema::secrets), in trusted memory.
#[derive(Clone, Default)]
pub(crate) struct Secrets {
    pub bytes: Arc<Buffer>,
    /// The name of the memory that they were last saved in.
    pub memory: Option<u64>,
    /// Whether that holds others.
    pub is_unsaved: bool,
}

impl Secrets {
    pub(crate) fn open<S: Persistent>(space: &S, memory: Option<u64>, len: usize) -> Result<Self> {
        let mut bytes = Buffer::zeroed(len)?;
        if let Some(id) = memory {
            space.open(MemoryId(id))?.read(0, &mut bytes)?;
        }
        Ok(Self { bytes: bytes.into(), memory, is_unsaved: false })
    }

    pub(crate) fn save<S: Persistent>(&mut self, space: &S) -> Result<()> {
        if std::mem::take(&mut self.is_unsaved) {
            self.free(space)?;
            if !self.bytes.is_empty() {
                let mut memory = space.create(self.bytes.len() as u64, 0)?;
                memory.write(0, &self.bytes)?;
                self.memory = Some(space.id(&memory).0);
            }
        }
        Ok(())
    }

    pub(crate) fn free<S: Persistent>(&mut self, space: &S) -> Result<()> {
        self.memory.take().map_or(Ok(()), |id| space.free(space.open(MemoryId(id))?))
    }
}
