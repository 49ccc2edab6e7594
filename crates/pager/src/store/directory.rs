//! The memory that lists all lasting memories.
//!
//! A name is an entry's number, from one, under a count of the entry's earlier tenants. So entries
//! are reused, but the name of a freed memory names nothing.

use oubliette_primitives::{Error, MemoryId, Result, as_secret, as_secret_mut};

use super::{DIRECTORY, Handle, Store, TreeId};
use crate::link::Fields;
use crate::segments::Lifetime;
use crate::tree::{Descriptor, Tree};

pub const ENTRY_LEN: usize = Descriptor::LEN + 8;

#[derive(Default)]
pub struct Entry {
    /// All zeros if the entry is vacant.
    pub descriptor: Descriptor,
    tenants: u32,
    next_vacancy: u32,
}

impl Entry {
    pub fn encode(&self, out: &mut Vec<u8>) {
        self.descriptor.encode(out);
        out.extend(self.tenants.to_le_bytes());
        out.extend(self.next_vacancy.to_le_bytes());
    }

    pub fn decode(fields: &mut Fields) -> Self {
        let descriptor = Descriptor::decode(fields);
        Self { descriptor, tenants: fields.u32(), next_vacancy: fields.u32() }
    }

    fn name(&self, number: u32) -> Option<MemoryId> {
        let name = MemoryId(u64::from(self.tenants) << 32 | u64::from(number));
        (self.descriptor.page_size != 0).then_some(name)
    }
}

/// The number of a name's entry, and the count of its earlier tenants.
fn split(name: MemoryId) -> (u32, u32) {
    (name.0 as u32, (name.0 >> 32) as u32)
}

impl Store {
    pub fn create_memory(&mut self, len: u64, unit: usize) -> Result<(MemoryId, Handle)> {
        let descriptor = Descriptor::new(len, unit)?;
        let (number, vacancy) = match self.header.first_vacancy {
            0 => (self.grow_directory()?, Entry::default()),
            number => (number, self.entry(number)?),
        };
        self.header.first_vacancy = vacancy.next_vacancy;
        let name = MemoryId(u64::from(vacancy.tenants) << 32 | u64::from(number));
        self.describe(name, descriptor)?;
        Ok((name, self.open_memory(name)?))
    }

    pub fn open_memory(&mut self, name: MemoryId) -> Result<Handle> {
        if let Some((tree, _)) = self.opened.get(&name) {
            return Ok(self.handle(*tree));
        }
        let (number, _) = split(name);
        let listed = (1..=self.entries()).contains(&number);
        let entry = if listed { self.entry(number)? } else { Entry::default() };
        if entry.name(number) != Some(name) {
            return Err(Error::Invalid("no memory has that name"));
        }
        let tree = self.trees.insert(Tree::new(entry.descriptor, Lifetime::Lasting, true));
        self.opened.insert(name, (tree, entry.descriptor));
        Ok(self.handle(tree))
    }

    pub fn free_memory(&mut self, name: MemoryId, tree: TreeId) -> Result<()> {
        self.destroy(tree)?;
        self.opened.remove(&name);
        let (number, tenants) = split(name);
        let next_vacancy = std::mem::replace(&mut self.header.first_vacancy, number);
        let tenants = tenants.wrapping_add(1);
        self.set_entry(number, &Entry { descriptor: Descriptor::default(), tenants, next_vacancy })
    }

    pub fn root(&self) -> Option<MemoryId> {
        self.header.root
    }

    pub fn set_root(&mut self, name: MemoryId) -> Result<()> {
        self.open_memory(name)?;
        if self.header.root.replace(name) != Some(name) {
            self.changed = true;
            self.written.spoil();
        }
        Ok(())
    }

    pub(super) fn open_all(&mut self) -> Result<()> {
        for number in 1..=self.entries() {
            if let Some(name) = self.entry(number)?.name(number) {
                self.open_memory(name)?;
            }
        }
        Ok(())
    }

    pub(super) fn describe(&mut self, name: MemoryId, descriptor: Descriptor) -> Result<()> {
        let (number, tenants) = split(name);
        self.set_entry(number, &Entry { descriptor, tenants, next_vacancy: 0 })
    }

    /// Adds an entry of another directory, and opens its memory, which starts as zeros.
    pub(super) fn append_entry(&mut self, mut entry: Entry) -> Result<Option<TreeId>> {
        let number = self.grow_directory()?;
        let name = entry.name(number);
        let Descriptor { len, page_size, .. } = entry.descriptor;
        let emptied = name.map(|_| Descriptor::new(len, page_size as usize)).transpose()?;
        entry.descriptor = emptied.unwrap_or_default();
        if entry.descriptor.page_size != page_size {
            return Err(Error::Invalid("no memory has pages of that size"));
        }
        self.set_entry(number, &entry)?;
        name.map(|name| Ok(self.open_memory(name)?.tree)).transpose()
    }

    /// The number of a new last entry.
    fn grow_directory(&mut self) -> Result<u32> {
        let number = self.entries().checked_add(1).ok_or(Error::Full)?;
        self.resize(DIRECTORY, u64::from(number) * ENTRY_LEN as u64)?;
        Ok(number)
    }

    fn entries(&self) -> u32 {
        (self.trees[DIRECTORY].shape.len / ENTRY_LEN as u64) as u32
    }

    fn entry(&mut self, number: u32) -> Result<Entry> {
        let mut bytes = [0; ENTRY_LEN];
        self.read(DIRECTORY, start(number), as_secret_mut(&mut bytes))?;
        Ok(Entry::decode(&mut Fields(&bytes)))
    }

    fn set_entry(&mut self, number: u32, entry: &Entry) -> Result<()> {
        self.written.spoil();
        let mut bytes = Vec::with_capacity(ENTRY_LEN);
        entry.encode(&mut bytes);
        self.write(DIRECTORY, start(number), as_secret(&bytes))
    }
}

fn start(number: u32) -> u64 {
    u64::from(number - 1) * ENTRY_LEN as u64
}
