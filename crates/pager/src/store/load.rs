//! Bringing frames into the cache, and making room for them.

use oubliette_primitives::{Result, memcheck};

use super::{Store, TreeId};
use crate::cache::{Cache, Ticket};
use crate::link::Link;
use crate::log::Change;
use crate::page::Page;
use crate::tree::{Address, Frame, NODE_LEN, Shape, Tree};

/// So many pages at the start of a memory, and just behind a sweep, are always kept.
const SWEEP_MARGIN: u64 = 16;

impl Store {
    /// Caches `pages`, which ascend without repeats. They stay until room is next made.
    pub(super) fn load(&mut self, id: TreeId, pages: &[u64]) -> Result<()> {
        self.load_from(id, pages, 0)
    }

    /// Caches a page that is about to be overwritten, with any contents.
    pub(super) fn load_blank(&mut self, id: TreeId, page: u64) -> Result<()> {
        self.load_from(id, &[page], 1)?;
        let tree = &mut self.trees[id];
        let mut bytes = self.cache.allocate(tree.shape.room(page));
        bytes[tree.shape.used(page)..].fill(0);
        install(tree, id, Address::above(page, 0), Frame::leaf(bytes), &mut self.cache);
        Ok(())
    }

    /// Caches `page` and at least the `needed - 1` after it, or more if this goes on with a sweep.
    pub(super) fn load_run(&mut self, id: TreeId, page: u64, needed: u64) -> Result<()> {
        let tree = &mut self.trees[id];
        let pages_in = |bytes: usize| (bytes as u64 / tree.shape.page_size).max(1);
        let sweeping = tree.sweep_next == Some(page);
        let ahead = if sweeping { self.budget.read_ahead() } else { 0 };
        let count = needed.min(pages_in(self.budget.batch())).max(pages_in(ahead));
        let end = tree.shape.pages().min(page + count);
        tree.sweep_next = Some(end);
        if sweeping && tree.shape.is_for_sweeps() {
            self.drop_behind(id, page);
        }
        self.load(id, &(page..end).collect::<Vec<_>>())
    }

    /// Recycles the pages that a first sweep has passed. Fresh memory costs as much as decryption,
    /// so a long memory is kept only when it is swept a second time.
    fn drop_behind(&mut self, id: TreeId, page: u64) {
        let tree = &mut self.trees[id];
        let end = page.saturating_sub(SWEEP_MARGIN);
        for passed in tree.swept.max(SWEEP_MARGIN).max(end.saturating_sub(SWEEP_MARGIN))..end {
            let slot = tree.slot(Address::above(passed, 0));
            if let Some(frame) = slot.and_then(|slot| slot.frame.take_if(|frame| !frame.dirty)) {
                self.cache.remove(frame);
            }
        }
        tree.swept = tree.swept.max(end);
        self.purge_tickets();
    }

    pub(super) fn purge_tickets(&mut self) {
        self.cache.purge(|ticket| {
            let frame = self.trees.get(ticket.tree).and_then(|tree| tree.frame(ticket.at));
            frame.is_some_and(|frame| ticket.is_for(frame))
        });
    }

    /// One batch for each level, from the root down to `lowest`.
    fn load_from(&mut self, id: TreeId, pages: &[u64], lowest: u32) -> Result<()> {
        let tree = &mut self.trees[id];
        let missing = pages.iter().filter(|page| tree.page(**page).is_none()).count();
        let wanted = Cache::cost_of(missing, tree.shape.page_size);
        self.make_room(wanted)?;

        let Self { log, cache, trees, .. } = self;
        let tree = &mut trees[id];
        let (mut addresses, mut links) = (Vec::new(), Vec::<Link>::new());
        let unreached = |page: &u64| tree.slot(Address::above(*page, 0)).is_none();
        let highest = if pages.iter().any(unreached) { tree.height } else { 0 };
        for level in (lowest..=highest).rev() {
            for at in pages.iter().map(|page| Address::above(*page, level)) {
                match tree.slot(at) {
                    Some(slot) if slot.frame.is_some() || addresses.last() == Some(&at) => {}
                    Some(slot) if !slot.link.is_hole() => {
                        links.push(slot.link);
                        addresses.push(at);
                    }
                    _ => {
                        let frame = match level {
                            0 => leaf(tree, zeroed(cache.allocate(tree.shape.room(at.index)))),
                            _ => Frame::node(&[]),
                        };
                        install(tree, id, at, frame, cache);
                    }
                }
            }
            if level > 0 {
                log.fetch(&links, &mut |log, i, record| {
                    let mut plain = [0; NODE_LEN];
                    log.open(links[i], record, &mut plain)?;
                    install(tree, id, addresses[i], Frame::node(&plain), cache);
                    Ok(())
                })?;
            } else {
                let allocate = |at: &Address| cache.allocate(tree.shape.room(at.index));
                let mut pages: Vec<Page> = addresses.iter().map(allocate).collect();
                log.load(&links, &mut pages)?;
                for (at, page) in addresses.iter().zip(pages) {
                    install(tree, id, *at, leaf(tree, page), cache);
                }
            }
            addresses.clear();
            links.clear();
        }
        Ok(())
    }

    /// Evicts until `wanted` more bytes fit the budget, or nothing more can go.
    pub fn make_room(&mut self, mut wanted: usize) -> Result<()> {
        let limit = self.budget.cache();
        if self.cache.bytes() + wanted <= limit {
            return Ok(());
        }
        if self.log.crew.threads() > 1 {
            // One page at a time would leave the helpers nothing to do.
            wanted = wanted.max(self.budget.batch() / 2);
        }
        let (mut leaving, mut leaving_bytes, mut spared) = (Vec::new(), 0, 0);
        while self.cache.bytes() + wanted > limit {
            let Some(ticket) = self.cache.next(limit, spared) else { break };
            let Some(tree) = self.trees.get(ticket.tree) else { continue };
            let shape = tree.shape;
            let Some(slot) = tree.slot(ticket.at) else { continue };
            let Some(frame) = slot.frame.as_mut().filter(|frame| ticket.is_for(frame)) else {
                continue;
            };
            if self.cache.spares(ticket, frame) {
                spared += 1;
                continue;
            }
            spared = 0;
            if frame.dirty && ticket.at.level > 0 {
                // Its pages may be among those that are leaving, and have no links yet.
                self.write_out(&mut leaving)?;
                let Some(slot) = self.trees[ticket.tree].slot(ticket.at) else { continue };
                slot.flush(ticket.at, shape, &mut self.log)?;
                slot.frame.take().into_iter().for_each(|node| self.cache.remove(node));
            } else if let Some(frame) = slot.frame.take_if(|frame| frame.dirty) {
                let page = self.cache.extract(frame);
                leaving_bytes += page.len();
                leaving.push(Leaving { ticket, shape, link: slot.link, page });
            } else if let Some(frame) = slot.frame.take() {
                self.cache.remove(frame);
            }
            if leaving_bytes >= self.budget.batch() {
                self.write_out(&mut leaving)?;
                leaving_bytes = 0;
            }
        }
        self.write_out(&mut leaving)
    }

    fn write_out(&mut self, leaving: &mut Vec<Leaving>) -> Result<()> {
        let changes = leaving.iter_mut().map(|Leaving { ticket, shape, link, page }| Change {
            link,
            plain: &page[..shape.used(ticket.at.index)],
            lifetime: shape.lifetime,
        });
        self.log.replace_all(&mut changes.collect::<Vec<_>>())?;
        for Leaving { ticket, link, page, .. } in leaving.drain(..) {
            let slot = self.trees[ticket.tree].slot(ticket.at);
            slot.expect("a dirty page's node is dirty, and so leaves after it").link = link;
            self.cache.recycle(page);
        }
        Ok(())
    }
}

/// A changed page that has left the cache, and is yet to be written.
struct Leaving {
    ticket: Ticket,
    shape: Shape,
    link: Link,
    page: Page,
}

fn leaf(tree: &Tree, mut page: Page) -> Box<Frame> {
    if tree.secret {
        memcheck::classify(&mut *page);
    }
    Frame::leaf(page)
}

fn zeroed(mut page: Page) -> Page {
    page.fill(0);
    page
}

fn install(tree: &mut Tree, id: TreeId, at: Address, mut frame: Box<Frame>, cache: &mut Cache) {
    cache.admit(id, at, &mut frame);
    let slot = match tree.frame(at.parent()) {
        Some(parent) => {
            Cache::reward(parent);
            &mut parent.children[at.digit()]
        }
        None => &mut tree.root,
    };
    slot.frame = Some(frame);
}
