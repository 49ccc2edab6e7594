//! Passes over every link of every memory, which leave the cache alone: cleaning and verifying.

use oubliette_primitives::Result;

use super::Store;
use crate::failure::untrusted;
use crate::link::Link;
use crate::log::Log;
use crate::page::Page;
use crate::segments::{Lifetime, Segments};
use crate::tree::{Frame, Slot};

impl Store {
    /// Empties the sparsest segments, if there is enough to gain.
    ///
    /// Segments do not list their records. Finding them from the roots needs nothing that a crash or
    /// the host could spoil, and rewrites each node once for all its children.
    #[cold]
    pub(super) fn clean(&mut self, committing: bool) -> Result<()> {
        if !self.log.condemn(committing)? {
            return Ok(());
        }
        // Between commits only fresh segments are condemned, and only opened memories lie there.
        if committing {
            self.open_all()?;
        }
        for tree in self.trees.all() {
            let root = std::slice::from_mut(&mut tree.root);
            evacuate(root, tree.height, tree.shape.lifetime, &mut self.log)?;
        }
        Ok(())
    }

    pub fn verify(&mut self) -> Result<()> {
        self.open_all()?;
        self.log.read_table()?;
        let mut found = Segments::default();
        for tree in self.trees.all().filter(|tree| tree.shape.lifetime == Lifetime::Lasting) {
            let root = std::slice::from_mut(&mut tree.root);
            check(root, tree.height, &mut self.log, &mut found)?;
        }
        if found.counts() != self.log.segments()?.counts() {
            return Err(untrusted("the store's account of its free space is wrong"));
        }
        Ok(())
    }
}

/// Moves all that lies in condemned segments, and says whether the slots' parent must be rewritten.
fn evacuate(slots: &mut [Slot], level: u32, lifetime: Lifetime, log: &mut Log) -> Result<bool> {
    if level == 0 {
        return evacuate_pages(slots, lifetime, log);
    }
    let mut changed = false;
    for Slot { link, frame } in slots {
        let condemned = log.is_condemned(*link);
        if let Some(node) = frame {
            if evacuate(&mut node.children, level - 1, lifetime, log)? || condemned {
                log.release(link, lifetime)?;
                (node.dirty, changed) = (true, true);
            }
        } else if !link.is_hole() {
            let mut node = Frame::node(&log.read(*link)?);
            if evacuate(&mut node.children, level - 1, lifetime, log)? || condemned {
                node.write_node(link, lifetime, log)?;
                changed = true;
            }
        }
    }
    Ok(changed)
}

fn evacuate_pages(slots: &mut [Slot], lifetime: Lifetime, log: &mut Log) -> Result<bool> {
    let mut moving = Vec::new();
    for slot in slots {
        if !log.is_condemned(slot.link) {
            continue;
        }
        if slot.frame.as_ref().is_some_and(|frame| frame.dirty) {
            log.release(&mut slot.link, lifetime)?;
        } else {
            moving.push(&mut slot.link);
        }
    }
    let links: Vec<Link> = moving.iter().map(|link| **link).collect();
    log.fetch(&links, &mut |log, i, record| log.relocate(moving[i], record, lifetime))?;
    Ok(!links.is_empty())
}

/// Reads every record from the device, cached or not.
fn check(slots: &mut [Slot], level: u32, log: &mut Log, found: &mut Segments) -> Result<()> {
    let links: Vec<_> = slots.iter().map(|slot| slot.link).filter(|link| !link.is_hole()).collect();
    let mut plain = Page::zeroed(links.iter().map(Link::plain_len).max().unwrap_or(0));
    log.fetch(&links, &mut |log, i, record| {
        found.add(links[i], Lifetime::Lasting);
        log.open(links[i], record, &mut plain)
    })?;
    slots.iter_mut().try_for_each(|slot| {
        slot.with_children(level, log, |children, log| check(children, level - 1, log, found))
    })
}
