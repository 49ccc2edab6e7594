//! The record from which a tree is opened again.

use oubliette_primitives::path::Label;
use oubliette_primitives::state::Record;
use oubliette_primitives::{Buffer, Byte, Error, Memory, MemoryId, Persistent, Result};

use super::Tree;
use crate::eviction::Rules;
use crate::shape::Shape;

const OTHER_SCHEME: Error = Error::Invalid("that memory holds an ORAM of another scheme");

/// Frees a record. Chosen where the space is known to be persistent, and called where it is not.
type Destroy<S> = fn(Record, &S) -> Result<()>;

pub(super) struct Saved<S> {
    record: Record,
    name: Option<(MemoryId, Destroy<S>)>,
    /// Whether the record is up to date.
    pub current: bool,
}

impl<S> Default for Saved<S> {
    fn default() -> Self {
        Self { record: Record::default(), name: None, current: false }
    }
}

impl<S> Saved<S> {
    pub fn free(self, space: &S) -> Result<()> {
        self.name.map_or(Ok(()), |(_, destroy)| destroy(self.record, space))
    }
}

impl<S: Persistent> Tree<S> {
    /// Saves the tree with the name of the `next` one and its owner's `secret`. Neither may change
    /// unless the tree is visited or replaced.
    pub fn save(&mut self, kind: &[u8; 8], next: MemoryId, secret: &[Byte]) -> Result<MemoryId> {
        self.check()?;
        if let (true, Some((id, _))) = (self.saved.current, self.saved.name) {
            return Ok(id);
        }
        let public = [
            self.shape.bucket_slots() as u64,
            self.shape.rules.stash as u64,
            self.shape.capacity,
            self.shape.block_size as u64,
            self.space.id(&self.buckets).0,
            self.schedule.into(),
            next.0,
        ];
        let mut held = [Byte::new(0); Label::SIZE];
        self.stash.held.store(&mut held);
        self.stash.blank_empty_slots();
        let [hand, labels, blocks] = self.stash.state();
        let secret = [hand, labels, blocks, &held, secret];
        let id = self.saved.record.save(&self.space, kind, &public, &secret)?;
        self.saved.name = Some((id, Record::destroy));
        self.saved.current = true;
        Ok(id)
    }

    /// A saved tree, and the name and the secret that were saved with it.
    pub fn open(
        space: &S,
        id: MemoryId,
        kind: &[u8; 8],
        rules: Rules,
    ) -> Result<(Self, MemoryId, Buffer)> {
        let (record, public, secret) = Record::open(space, id, kind)?;
        let [bucket_slots, stash, capacity, block_size, buckets, schedule, next] = public;
        if [bucket_slots, stash] != [rules.method.bucket_slots() as u64, rules.stash as u64]
            || block_size > secret.len() as u64
        {
            return Err(OTHER_SCHEME);
        }
        let shape = Shape::new(rules, capacity, block_size as usize)?;
        let mut tree = Self::over(space, shape, || space.open(MemoryId(buckets)))?;
        let (held, secret) = match tree.stash.restore(&secret)?.split_at_checked(Label::SIZE) {
            Some(parts) if tree.buckets.len() == shape.bytes() => parts,
            _ => return Err(OTHER_SCHEME),
        };
        tree.stash.held = Label::load(held);
        tree.schedule = schedule as u32 & shape.leaf_mask() & !1;
        tree.saved = Saved { record, name: Some((id, Record::destroy)), current: true };
        Ok((tree, MemoryId(next), Buffer::copy_of(secret)?))
    }
}
