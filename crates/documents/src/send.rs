//! The rows of a request, padded and cut into batches. The messages depend on the padded counts
//! alone: blocks come first, then lines, terms and names, each with its padding.

use std::borrow::Cow;

use oubliette_protocol::documents::{
    Action, Batch, EXISTING_AT, Existing, LINE_ROW, LINE_TOKENS, NAME_HASH, NAME_ROW, Order, Reply,
    Request, Setup, Shape, TERM_ROW, TOP_AT, padded_rows,
};
use oubliette_protocol::message::{CHUNK_BYTES, Cells, UserName};
use oubliette_protocol::volume::Permission;
use oubliette_protocol::{Failure, Result, SqlState, unexpected_reply};
use oubliette_spool::Spool;
use oubliette_text::normal_name;

use crate::{Incoming, Link, Query, bad_argument, check_name};

/// An engine refuses a request long before a count is too large to be rounded up.
const MOST_ROWS: u32 = 1 << 31;
/// Ranked searches of up to so many words look alike.
const LEAST_RANKED_TERMS: usize = 4;

#[derive(Clone, Copy)]
enum Part {
    Blocks,
    Lines,
    Terms,
    Names,
}

const PARTS: usize = 4;

/// A request that is being put together.
pub struct Outgoing<'a> {
    link: &'a mut dyn Link,
    pad: Option<u32>,
    pub(crate) setup: Setup,
    real: [u32; PARTS],
    /// The parts before this one are complete, padding and all.
    part: usize,
    batch: [Cells; PARTS],
    /// The parts of each full batch. They are sent in one rush at the end, so that their pace does
    /// not show where the padding starts.
    held: Spool,
    /// The bytes of all the rows.
    bytes: u64,
}

/// What a row of names says.
#[derive(Default)]
pub(crate) struct Name<'a> {
    pub text: &'a str,
    pub former: [u8; NAME_HASH],
    pub size: u64,
    pub length: u32,
}

impl<'a> Outgoing<'a> {
    /// One with this `pad`, or none. It asks the engine how the documents are kept.
    pub fn new(link: &'a mut dyn Link, pad: Option<u32>) -> Result<Self> {
        let Reply::Setup(setup) = link.call(pad.map_or(Request::Setup, Request::SetupFor))? else {
            return Err(unexpected_reply());
        };
        setup.layout.check()?;
        Ok(Self::empty(link, pad, setup))
    }

    pub(crate) fn empty(link: &'a mut dyn Link, pad: Option<u32>, setup: Setup) -> Self {
        let (batch, held) = Default::default();
        Self { link, pad, setup, real: [0; PARTS], part: 0, batch, held, bytes: 0 }
    }

    /// Whether the documents have the words and the names of format 1.
    pub fn is_legacy(&self) -> bool {
        self.setup.is_legacy
    }

    pub(crate) fn block_size(&self) -> usize {
        self.setup.layout.document_block as usize
    }

    pub(crate) fn block(&mut self, starts_document: bool, bytes: &[u8]) -> Result<()> {
        self.push(Part::Blocks, &[&[starts_document.into()], bytes])
    }

    pub(crate) fn line(&mut self, row: &[u8]) -> Result<()> {
        self.push(Part::Lines, &[row])
    }

    pub(crate) fn name(&mut self, Name { text, former, size, length }: Name) -> Result<()> {
        let text = self.stored_name(text);
        self.push(
            Part::Names,
            &[&former, &size.to_le_bytes(), &length.to_le_bytes(), text.as_bytes()],
        )
    }

    /// Adds the names of documents, each once, and gives them in the order in which they are sent.
    pub fn names<'n>(&mut self, names: &[&'n str]) -> Result<Vec<&'n str>> {
        let mut names = names.to_vec();
        names.sort_by_cached_key(|name| self.stored_name(name));
        names.dedup_by_key(|name| self.stored_name(name));
        for text in &names {
            check_name(&self.stored_name(text))?;
            self.name(Name { text, ..Name::default() })?;
        }
        Ok(names)
    }

    fn stored_name<'n>(&self, name: &'n str) -> Cow<'n, str> {
        if self.is_legacy() { name.into() } else { normal_name(name) }
    }

    /// Sends a request that has only names, and fetches its answer.
    pub fn run(self, action: Action) -> Result<Incoming> {
        self.run_with(action, Existing::Refuse)
    }

    pub(crate) fn run_with(self, action: Action, existing: Existing) -> Result<Incoming> {
        self.send(Shape::Plain(action), action, |order| order[EXISTING_AT] = existing as u8)
    }

    /// Asks for the `top` documents that match, or for all, and for their bytes if it `fetches`.
    pub fn search(mut self, query: &Query, top: Option<u32>, fetches: bool) -> Result<Incoming> {
        if self.is_legacy() && top.is_some() {
            return Err(crate::needs_reindexing("ranking"));
        }
        let (mut terms, has_phrase) = query.terms(self.is_legacy())?;
        if top.is_some() {
            // Dummy terms: no other term leads to them, and they add to no score.
            terms.resize(terms.len().max(LEAST_RANKED_TERMS), [0; TERM_ROW]);
        }
        terms.iter().try_for_each(|term| self.push(Part::Terms, &[term]))?;
        let (top, action) =
            (top.unwrap_or(0), if fetches { Action::Fetch } else { Action::Search });
        let shape = Shape::Search { fetches, has_phrase, top };
        let answer =
            self.send(shape, action, |order| order[TOP_AT..].copy_from_slice(&top.to_le_bytes()))?;
        answer.accepted(&[])
    }

    /// Gives the sorted names in `folder`, or all of them.
    pub fn list(self, folder: &str) -> Result<Vec<String>> {
        let prefix = self.stored_name(&prefix(folder)).into_owned();
        let is_indexed = !prefix.is_empty() && !self.is_legacy();
        let query = if is_indexed { Query::folder(&prefix) } else { Query::everything() };
        let names =
            self.search(&query, None, false)?.entries()?.into_iter().map(|entry| entry.name);
        let mut names = Vec::from_iter(names.filter(|name| name.starts_with(&prefix)));
        names.sort_unstable();
        Ok(names)
    }

    /// Sends the names as those of a grant.
    pub fn grant(self, user: UserName, permission: Permission) -> Result<Incoming> {
        self.send_grant(user, permission, false)
    }

    /// Sends a grant on `folder`.
    pub fn grant_folder(
        mut self,
        user: UserName,
        permission: Permission,
        folder: &str,
    ) -> Result<Incoming> {
        if folder.is_empty() {
            return Err(bad_argument("a folder has a name").with_help("write / for all documents"));
        }
        let text = &prefix(folder);
        if !text.is_empty() {
            check_name(&self.stored_name(text))?;
        }
        self.name(Name { text, ..Name::default() })?;
        self.send_grant(user, permission, true)
    }

    fn send_grant(
        mut self,
        user: UserName,
        permission: Permission,
        is_folder: bool,
    ) -> Result<Incoming> {
        let ((order, rows), permission) = (self.finish(Action::Get)?, [permission as u8].into());
        Incoming::new(self.link, Request::Grant { user, permission, is_folder, order, rows }, None)
    }

    fn send(
        mut self,
        plain: Shape,
        action: Action,
        amend: impl FnOnce(&mut [u8]),
    ) -> Result<Incoming> {
        let (setup, shape) = (self.setup, self.pad.map_or(plain, Shape::Padded));
        let (mut order, rows) = self.finish(action)?;
        amend(&mut *order.0);
        Incoming::new(self.link, Request::Run { setup, shape, order, rows }, self.pad)
    }

    /// Sends all but the last batch.
    fn finish(&mut self, action: Action) -> Result<(Order, Batch)> {
        self.complete_before(PARTS)?;
        self.link.encoded(self.bytes);
        let (mut parts, mut continues) = (self.held.chunks(), false);
        while let [Some(blocks), Some(lines), Some(terms), Some(names)] =
            [(); PARTS].map(|()| parts.next())
        {
            let batch =
                Batch { continues, blocks: blocks?, lines: lines?, terms: terms?, names: names? };
            self.link.call(Request::Upload(batch))?;
            continues = true;
        }
        let mut order = Order::default();
        order.0[0] = action as u8;
        order.0[1..EXISTING_AT].copy_from_slice(self.real.map(u32::to_le_bytes).as_flattened());
        let [blocks, lines, terms, names] = std::mem::take(&mut self.batch);
        Ok((order, Batch { continues, blocks, lines, terms, names }))
    }

    /// Says that the rows of `part` outgrow the padding. An empty search goes in the request's
    /// place, since its absence would show what it was.
    fn give_up(&mut self, part: Part, limit: u32) -> Failure {
        let decoy = Outgoing::empty(self.link, self.pad, self.setup).run(Action::Search);
        decoy.err().unwrap_or_else(|| match part {
            Part::Blocks => outgrown("the documents' blocks"),
            Part::Lines => outgrown(&format!(
                "with room for {}, the documents' words",
                limit as usize * LINE_TOKENS
            )),
            Part::Terms => outgrown(&format!("with room for {limit}, the query's words")),
            Part::Names => outgrown("the names"),
        })
    }

    fn limit(&self, part: usize) -> Option<u32> {
        self.pad.map(|pad| padded_rows(pad)[part])
    }

    fn push(&mut self, kind: Part, fields: &[&[u8]]) -> Result<()> {
        let part = kind as usize;
        self.complete_before(part)?;
        if self.limit(part) == Some(self.real[part]) {
            return Err(self.give_up(kind, self.real[part]));
        }
        if self.real[part] == MOST_ROWS {
            return Err(unexpected_reply());
        }
        self.real[part] += 1;
        self.write(part, fields)
    }

    fn complete_before(&mut self, part: usize) -> Result<()> {
        while self.part < part {
            let real = self.real[self.part];
            let rounded = if real == 0 { 0 } else { real.next_power_of_two() };
            for _ in real..self.limit(self.part).unwrap_or(rounded) {
                self.write(self.part, &[])?;
            }
            self.part += 1;
        }
        Ok(())
    }

    fn write(&mut self, part: usize, fields: &[&[u8]]) -> Result<()> {
        let width = [1 + self.block_size(), LINE_ROW, TERM_ROW, NAME_ROW][part];
        if self.batch.iter().map(|rows| rows.len()).sum::<usize>() + width > CHUNK_BYTES {
            std::mem::take(&mut self.batch)
                .into_iter()
                .try_for_each(|rows| self.held.push(rows))?;
        }
        let rows = self.batch[part].with_room(width);
        let end = rows.len() + width;
        fields.iter().for_each(|field| rows.extend_from_slice(field));
        rows.resize(end, 0);
        self.bytes += width as u64;
        Ok(())
    }
}

/// What the names in `folder` start with. That is nothing for `/` and `.`.
fn prefix(folder: &str) -> String {
    let parts = folder.split('/').filter(|part| !["", "."].contains(part));
    parts.flat_map(|part| [part, "/"]).collect()
}

/// Says that `what` do not fit the padded size.
pub(crate) fn outgrown(what: &str) -> Failure {
    Failure::new(SqlState::LIMIT_EXCEEDED, format!("{what} outgrow the padded size"))
        .with_help("nothing was changed or cut short; pad to a larger size")
}
