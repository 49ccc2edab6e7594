//! Cleaning: a pass over every link of every memory, which leaves the cache alone.

use oubliette_primitives::Result;

use super::Store;
use crate::link::Link;
use crate::log::Log;
use crate::segments::Lifetime;
use crate::tree::{Frame, Slot};

impl Store {
    /// Empties the sparsest segments, if there is enough to gain.
    ///
    /// Segments do not list their records. Finding them from the roots needs nothing that a crash or
    /// the host could spoil, and rewrites each node once for all its children.
    #[cold]
    pub(super) fn clean(&mut self, committing: bool) -> Result<()> {
        if !self.log.condemn(|segments| segments.condemn(committing))? {
            return Ok(());
        }
        // Between commits only fresh segments are condemned, and only opened memories lie there.
        if committing {
            self.open_all()?;
        }
        self.evacuate()
    }

    /// Moves all that the opened memories have in condemned segments.
    pub(super) fn evacuate(&mut self) -> Result<()> {
        for tree in self.trees.all() {
            let root = std::slice::from_mut(&mut tree.root);
            evacuate(root, tree.height, tree.shape.lifetime, &mut self.log)?;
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
