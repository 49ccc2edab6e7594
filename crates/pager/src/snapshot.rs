//! A pass over one commit, step by step, while the store goes on to later ones.

use std::collections::VecDeque;

use oubliette_primitives::{Result, memcheck};

use crate::Pager;
use crate::backup::{Item, Writer};
use crate::failure::{from_device, untrusted};
use crate::header::Header;
use crate::link::{Fields, Link};
use crate::log::Log;
use crate::page::Page;
use crate::segments::{Hold, Lifetime, Segments};
use crate::store::{ENTRY_LEN, Entry};
use crate::tree::{Address, Descriptor};

/// About how much one step reads. What a step of a backup gives must fit a short reply.
const BACKUP_STEP: usize = 256 << 10;
const CHECK_STEP: usize = 4 << 20;
/// More than a backup adds to a page, or takes for an entry.
const ITEM_COST: usize = 128;

/// Reads and checks every record of one commit, from the device and never from the cache. That
/// commit's room is not reused until this is dropped.
///
/// # Leakage
/// Where the records lie, which the host saw when they were written.
pub struct Snapshot {
    pager: Pager,
    hold: Hold,
    pass: Pass,
}

/// What one step of a [`Snapshot`] did.
#[non_exhaustive]
pub struct Step {
    /// The next bytes of the backup, if one is being made.
    pub bytes: Vec<u8>,
    /// How many bytes have been checked so far.
    pub done: u64,
    /// How many there are.
    pub total: u64,
    /// Whether this was the last step.
    pub finished: bool,
}

impl Snapshot {
    pub(crate) fn take(pager: &Pager, backup: bool) -> Result<Self> {
        let (pass, hold) = pager.with(|store| {
            store.require_checkpoint()?;
            let (header, log) = store.last_commit();
            if !backup {
                log.device().drop_cache().map_err(from_device)?;
            }
            Ok((Pass::start(header, log, backup)?, log.segments()?.hold()))
        })?;
        Ok(Self { pager: pager.clone(), hold, pass })
    }

    /// Takes the next step. None may follow the last.
    pub fn advance(&mut self) -> Result<Step> {
        let pass = &mut self.pass;
        let finished = self.pager.with(|store| pass.advance(store.last_commit().1))?;
        let bytes = pass.writer.as_mut().map(|writer| std::mem::take(&mut writer.out));
        let (done, total) = (pass.found.lasting_bytes(), pass.listed.lasting_bytes());
        Ok(Step { bytes: bytes.unwrap_or_default(), done, total, finished })
    }
}

impl Drop for Snapshot {
    fn drop(&mut self) {
        self.pager.lock().last_commit().1.let_go(&self.hold);
    }
}

struct Pass {
    directory: Walk,
    /// What is left of the directory's present page.
    entries: VecDeque<Entry>,
    memory: Walk,
    /// The live bytes of each segment, by the commit's table and by the links seen so far.
    listed: Segments,
    found: Segments,
    writer: Option<Writer>,
}

impl Pass {
    fn start(header: &Header, log: &mut Log, backup: bool) -> Result<Self> {
        log.check_header(header)?;
        let &Header { run, root, first_vacancy, directory, lineage, .. } = header;
        let mut pass = Self {
            directory: Walk::new(directory),
            entries: VecDeque::new(),
            memory: Walk::new(lineage),
            listed: log.read_table()?,
            found: Segments::default(),
            writer: backup.then(|| Writer::new(log.fork_cipher())),
        };
        pass.emit(&Item::Commit { run, root, first_vacancy, lineage_len: lineage.len })?;
        Ok(pass)
    }

    /// Says whether the pass has ended.
    fn advance(&mut self, log: &mut Log) -> Result<bool> {
        let step = if self.writer.is_some() { BACKUP_STEP } else { CHECK_STEP };
        let (mut spent, mut plain) = (0, Page::default());
        while spent < step {
            let (indexes, links) = self.memory.pages(&mut spent, step, log, &mut self.found)?;
            log.fetch(&links, &mut |log, i, record| {
                let plain = plain.at_least(links[i].plain_len());
                log.open(links[i], record, plain)?;
                memcheck::classify(plain);
                self.emit(&Item::Page(indexes[i], plain))
            })?;
            if !self.memory.is_done() {
                break;
            }
            let Some(entry) = self.next_entry(log)? else {
                if self.found.counts() != self.listed.counts() {
                    return Err(untrusted("the store's account of its free space is wrong"));
                }
                return self.emit(&Item::End).map(|()| true);
            };
            self.memory = Walk::new(entry.descriptor);
            self.emit(&Item::Entry(entry))?;
            spent += ITEM_COST;
        }
        Ok(false)
    }

    /// Every entry has been written, so the directory has no holes.
    fn next_entry(&mut self, log: &mut Log) -> Result<Option<Entry>> {
        if self.entries.is_empty() {
            for link in self.directory.pages(&mut 0, 0, log, &mut self.found)?.1 {
                let decode = |entry| Entry::decode(&mut Fields(entry));
                self.entries.extend(log.read(link)?.chunks(ENTRY_LEN).map(decode));
            }
        }
        Ok(self.entries.pop_front())
    }

    fn emit(&mut self, item: &Item) -> Result<()> {
        self.writer.as_mut().map_or(Ok(()), |writer| writer.push(item))
    }
}

/// The links of one memory that are still to be followed, the next one last.
struct Walk(Vec<(Address, Link)>);

impl Walk {
    fn new(Descriptor { height, root, .. }: Descriptor) -> Self {
        let top = (Address { level: height, index: 0 }, root);
        Self(if root.is_hole() { Vec::new() } else { vec![top] })
    }

    fn is_done(&self) -> bool {
        self.0.is_empty()
    }

    /// The indexes and links of the next pages, while they keep `spent` within `limit`. If nothing
    /// was spent yet, any page fits.
    fn pages(
        &mut self,
        spent: &mut usize,
        limit: usize,
        log: &mut Log,
        found: &mut Segments,
    ) -> Result<(Vec<u64>, Vec<Link>)> {
        let mut pages = (Vec::new(), Vec::new());
        while let Some((at, link)) =
            self.0.pop_if(|(_, link)| *spent == 0 || *spent + link.len() <= limit)
        {
            found.add(link, Lifetime::Lasting);
            if at.level == 0 {
                *spent += link.len() + ITEM_COST;
                pages.extend([(at.index, link)]);
                continue;
            }
            let node = log.read(link)?;
            let links = node.chunks(Link::LEN).map(|link| Link::decode(&mut Fields(link)));
            let children = links.enumerate().map(|(digit, link)| (at.child(digit), link));
            self.0.extend(children.rev().filter(|(_, link)| !link.is_hole()));
        }
        Ok(pages)
    }
}
