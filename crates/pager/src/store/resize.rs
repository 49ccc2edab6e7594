//! Growing, cutting and destroying a memory. Bytes past its end are always zero.

use oubliette_primitives::Result;

use super::{ON_LOAN, Store, TreeId};
use crate::cache::Cache;
use crate::log::Log;
use crate::segments::Lifetime;
use crate::tree::{Address, Frame, Slot, height_for};

impl Store {
    pub fn resize(&mut self, id: TreeId, len: u64) -> Result<()> {
        let tree = &self.trees[id];
        let height = height_for(len, tree.shape.page_size)?;
        if tree.lent {
            return Err(ON_LOAN);
        }
        self.changed |= tree.shape.lifetime == Lifetime::Lasting && len != tree.shape.len;
        if len > tree.shape.len {
            self.grow(id, len, height)
        } else if len < tree.shape.len {
            self.cut(id, len)
        } else {
            Ok(())
        }
    }

    pub fn destroy(&mut self, id: TreeId) -> Result<()> {
        self.untrimmed |= self.trees[id].shape.lifetime == Lifetime::Scratch;
        self.resize(id, 0)?;
        self.trees.remove(id);
        Ok(())
    }

    fn grow(&mut self, id: TreeId, len: u64, height: u32) -> Result<()> {
        let tree = &mut self.trees[id];
        let last = tree.shape.pages().saturating_sub(1);
        tree.set_len(len);
        let room = tree.shape.room(last);
        if let Some(frame) = tree.page(last).filter(|frame| frame.page.len() < room) {
            self.cache.enlarge(frame, room);
        }
        while tree.height < height {
            tree.height += 1;
            if tree.root.frame.is_some() || !tree.root.link.is_hole() {
                let mut node = Frame::node(&[]);
                node.dirty = true;
                node.children[0] = std::mem::take(&mut tree.root);
                self.cache.admit(id, Address::above(0, tree.height), &mut node);
                tree.root.frame = Some(node);
            }
        }
        self.make_room(0)
    }

    fn cut(&mut self, id: TreeId, len: u64) -> Result<()> {
        let shape = self.trees[id].shape;
        if let Some(last_byte) = len.checked_sub(1) {
            let (last, offset) = shape.locate(last_byte);
            self.load(id, &[last])?;
            let tree = &mut self.trees[id];
            if let Some(frame) = tree.page_to_change(last) {
                frame.page[offset + 1..].fill(0);
            }
            for level in 0..tree.height {
                let at = Address::above(last, level);
                let Some(parent) = tree.frame(at.parent()) else { continue };
                for slot in &mut parent.children[at.digit() + 1..] {
                    discard(slot, level, shape.lifetime, &mut self.log, &mut self.cache)?;
                }
            }
        } else {
            let tree = &mut self.trees[id];
            discard(&mut tree.root, tree.height, shape.lifetime, &mut self.log, &mut self.cache)?;
            tree.height = 0;
        }
        self.trees[id].set_len(len);
        self.purge_tickets();
        Ok(())
    }
}

/// Makes a slot a hole, and releases all that hung from it.
fn discard(
    slot: &mut Slot,
    level: u32,
    lifetime: Lifetime,
    log: &mut Log,
    cache: &mut Cache,
) -> Result<()> {
    slot.with_children(level, log, |children, log| {
        children.iter_mut().try_for_each(|child| discard(child, level - 1, lifetime, log, cache))
    })?;
    if let Some(frame) = slot.frame.take() {
        cache.remove(frame);
    }
    log.release(&mut slot.link, lifetime)
}
