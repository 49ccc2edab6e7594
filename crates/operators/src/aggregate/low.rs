//! Low-cardinality grouping: each row is compared with every group in a small table, and offered
//! to the aggregates of every group. No row moves.
//!
//! A round is two scans. The first fills the table with the first keys that it meets, and notes
//! each row's group; the second folds. Rows that found no room wait for the next round.

use std::sync::Arc;

use oubliette_primitives::{Buffer, Byte, Choice, Result, Rows, Secret, SecretBytes, Space};
use oubliette_protocol::row_width;

use super::fold::{Marks, Running};
use super::pass::{Keyed, ascending};
use crate::stream::runs;
use crate::{Batch, Count, Layout, Needed, RowStream, Vector};

const WORD: usize = size_of::<u64>();
/// The groups in the first round, where their number is not known. Each round has twice as many.
const FIRST_ROUND: u64 = 8;
/// The most groups in a round, so that their numbers fit a byte.
const MOST_IN_ROUND: u64 = 128;

/// As a row's group, which otherwise counts from 1: none yet.
const WAITING: u8 = 0;
/// As a row's group: none, since the row is dead or belongs to an earlier round.
const DONE: u8 = u8::MAX;

/// A row for each group, however many there are.
pub(super) fn group<S: Space>(input: &mut Keyed<S>, count: Count) -> Result<RowStream<S>> {
    let mut rounds = Rounds::new(input)?;
    let rows = rounds.input.rows.len();
    if let Count::Padded(padding) = count {
        let more = rounds.add(padding.min(rows))?;
        if padding < rows {
            rounds.input.context.check_padding(more, "a result", padding);
        }
    } else if let Count::Class(most) = count {
        let most = most.min(rows);
        let mut class = most.min(rounds.input.context.least_class());
        let mut more = rounds.add(class)?;
        while class < most && more.declassify("the size class of a row count") {
            more = rounds.add(class.min(most - class))?;
            class *= 2;
        }
    } else {
        let mut slots = FIRST_ROUND.min(rounds.room());
        loop {
            let table = rounds.find(slots)?;
            let more = table.overflowed.declassify("the row count of a result");
            rounds.fold(table.found.declassify("the row count of a result"), table)?;
            if !more {
                break;
            }
            slots = (2 * slots).min(rounds.room());
        }
    }
    rounds.finish()
}

/// A row for each group, unless there are more than `most`. That shows only after a whole scan,
/// and so tells nothing that the number of groups will not.
pub(super) fn try_group<S: Space>(input: &mut Keyed<S>, most: u64) -> Result<Option<RowStream<S>>> {
    let mut rounds = Rounds::new(input)?;
    let table = rounds.find(most)?;
    if table.overflowed.declassify("the row count of a result") {
        return Ok(None);
    }
    rounds.fold(table.found.declassify("the row count of a result"), table)?;
    rounds.finish().map(Some)
}

/// The most groups that a round can hold in `working` bytes, if each takes `width`.
pub(super) fn room(width: usize, working: usize) -> u64 {
    ((working / 8 / width.max(1)) as u64).clamp(1, MOST_IN_ROUND)
}

struct Rounds<'a, 'k, S: Space> {
    input: &'a mut Keyed<'k, S>,
    /// A byte for each row: its group in the present round.
    owners: Rows<S>,
    /// The groups of the rounds so far, which have `layout`.
    groups: Rows<S>,
    layout: Layout,
}

impl<'a, 'k, S: Space> Rounds<'a, 'k, S> {
    fn new(input: &'a mut Keyed<'k, S>) -> Result<Self> {
        let (space, all) = (input.rows.space(), Needed::all(input.types.len()));
        let layout = Layout::keyed(&input.types, &all, &ascending(0..input.keys), 0);
        let owners = Rows::scratch(space, 1, input.rows.len())?;
        Ok(Self { owners, groups: Rows::scratch(space, layout.width(), 0)?, layout, input })
    }

    fn room(&self) -> u64 {
        room(self.layout.width().max(self.input.rows.width()), self.owners.space().working_bytes())
    }

    /// Adds `groups` rows, dead where there are too few groups. Tells whether any group is left.
    fn add(&mut self, mut groups: u64) -> Result<Choice> {
        loop {
            let table = self.find(groups.min(self.room()))?;
            let more = table.overflowed;
            groups -= table.slots;
            self.fold(table.slots, table)?;
            if groups == 0 {
                return Ok(more);
            }
        }
    }

    /// The first `slots` groups among the rows that are waiting.
    fn find(&mut self, slots: u64) -> Result<Table> {
        let Keyed { rows, layout, prefixes, .. } = self.input;
        let mut table = Table::new(slots, layout, prefixes[0])?;
        let (width, mut packed, mut owners) = (rows.width(), Buffer::default(), Buffer::default());
        for (first, len) in runs(rows.space(), rows.len(), width + size_of::<Search>()) {
            // The last word of a key may reach past its row.
            packed.resize(len * width + WORD)?;
            owners.resize(len)?;
            rows.read(first, &mut packed[..len * width])?;
            self.owners.read(first, &mut owners)?;
            table.admit(&packed, width, &mut owners);
            self.owners.write(first, &owners)?;
        }
        Ok(table)
    }

    /// Adds a row for each of the first `used` slots of `table`, which is dead if that is empty.
    fn fold(&mut self, used: u64, table: Table) -> Result<()> {
        let Keyed { context, folds, rows, layout, keys, types, .. } = self.input;
        let mut groups = (0..used).map(|_| Running::of(folds)).collect::<Result<Vec<_>>>()?;
        let (width, mut owners) = (rows.width(), Buffer::default());
        let footprint = 2 * width + row_width(types) + 2 * size_of::<Choice>();
        for (first, len) in runs(rows.space(), rows.len(), footprint) {
            let mut packed = Buffer::zeroed(len * width)?;
            owners.resize(len)?;
            rows.read(first, &mut packed)?;
            self.owners.read(first, &mut owners)?;
            let batch = layout.unpack(&Arc::new(packed), width, len)?;
            let mut counted = Vec::from_iter(owners.iter().map(|owner| owner.differs(DONE)));
            let values = folds.iter().map(|fold| fold.input(context, &batch, &counted));
            let (values, starts) = (values.collect::<Result<Vec<_>>>()?, vec![Choice::FALSE; len]);
            for (number, group) in (1..).zip(&mut groups) {
                counted.iter_mut().zip(&*owners).for_each(|(is, owner)| *is = owner.equals(number));
                for (running, values) in group.iter_mut().zip(&values) {
                    let marks = Marks { counted: &counted, starts: &starts };
                    running.absorb(context, values.as_ref(), marks)?;
                }
            }
        }

        let mut columns =
            layout.unpack(&Arc::new(table.rows), table.stride, used as usize)?.columns;
        columns.truncate(*keys);
        for (at, fold) in folds.iter().enumerate() {
            let cells = Vector::build(fold.ty, groups.len(), |group, cell| {
                cell.copy_from_slice(groups[group][at].cell());
            });
            columns.push(Some(cells?));
        }
        let live = (0..used).map(|slot| table.found.greater(slot)).collect();
        let mut packed = Buffer::default();
        self.layout.pack_batch(&Batch { columns, live }, 0, &mut packed)?;
        self.groups.push(&packed)
    }

    fn finish(mut self) -> Result<RowStream<S>> {
        self.groups.sort_by_bytes(self.layout.key_len())?;
        Ok(self.layout.stream(self.groups))
    }
}

/// The first row of each group so far.
struct Table {
    rows: Buffer,
    /// The bytes from one row to the next, which are whole words.
    stride: usize,
    slots: u64,
    /// For each word that is copied from a row, those of its bits that belong to the key.
    masks: Vec<u64>,
    found: Secret<u64>,
    /// Whether a row has been left waiting.
    overflowed: Choice,
}

impl Table {
    fn new(slots: u64, layout: &Layout, key_len: usize) -> Result<Self> {
        let stride = layout.width().next_multiple_of(WORD);
        let masks = (0..layout.key_columns_len()).step_by(WORD).map(|start| {
            let bytes = std::array::from_fn(|at| if start + at < key_len { u8::MAX } else { 0 });
            u64::from_le_bytes(bytes)
        });
        let (rows, masks) = (Buffer::zeroed(slots as usize * stride)?, masks.collect());
        Ok(Self { rows, stride, slots, masks, found: Secret::new(0), overflowed: Choice::FALSE })
    }

    /// Gives each waiting row its group, which is a new one if need be and there is room.
    fn admit(&mut self, rows: &[Byte], width: usize, owners: &mut [Byte]) {
        let waiting = owners.iter().zip(rows.chunks_exact(width));
        let waiting = waiting.map(|(owner, row)| owner.equals(WAITING) & Layout::is_live(row));
        let waiting = Vec::from_iter(waiting);
        let start = |&is_open| Search { is_open, passed: Secret::new(0) };
        let mut searches = Vec::from_iter(waiting.iter().map(start));
        let (batch, mut found) = (MaskedRows { rows, width, masks: &self.masks }, Secret::new(0));
        for (number, slot) in (0_u64..).zip(self.rows.chunks_exact_mut(self.stride)) {
            let (slot, used) = (&mut slot[..self.masks.len() * WORD], self.found.greater(number));
            let used = match self.masks.len() {
                1 => batch.claim_by::<WORD>(slot, used, &mut searches),
                2 => batch.claim_by::<{ 2 * WORD }>(slot, used, &mut searches),
                3 => batch.claim_by::<{ 3 * WORD }>(slot, used, &mut searches),
                _ => batch.claim(slot, used, &mut searches),
            };
            found += used.to_word::<u64>();
        }
        self.found = found;
        for ((owner, waiting), search) in owners.iter_mut().zip(waiting).zip(searches) {
            self.overflowed |= search.is_open;
            let placed = search.is_open.select(Byte::new(WAITING), (search.passed + 1).cast());
            *owner = waiting.select(placed, Byte::new(DONE));
        }
    }
}

/// One row's way through the table.
struct Search {
    /// Whether it has yet to find its group.
    is_open: Choice,
    /// The slots that it has found to hold other groups.
    passed: Secret<u64>,
}

/// A batch of rows, with the masks of their keys.
#[derive(Clone, Copy)]
struct MaskedRows<'a> {
    rows: &'a [Byte],
    width: usize,
    masks: &'a [u64],
}

impl MaskedRows<'_> {
    /// As [`claim`](Self::claim), with the slot in registers.
    #[inline(never)]
    fn claim_by<const LEN: usize>(
        self,
        slot: &mut [Byte],
        used: Choice,
        searches: &mut [Search],
    ) -> Choice {
        let mut held: [Byte; LEN] = std::array::from_fn(|at| slot[at]);
        let used = self.claim(&mut held, used, searches);
        slot.copy_from_slice(&held);
        used
    }

    /// Ends the searches of the rows that have the key in `slot`. Unless that is `used`, it first
    /// takes the key of the first row that is searching. Tells whether it is used now.
    #[inline(always)]
    fn claim(self, slot: &mut [Byte], mut used: Choice, searches: &mut [Search]) -> Choice {
        let masks = &self.masks[..slot.len() / WORD];
        for (at, search) in searches.iter_mut().enumerate() {
            let (row, mut difference) =
                (&self.rows[at * self.width..][..slot.len()], Secret::new(0));
            for (word, mask) in masks.iter().enumerate() {
                let new = row.load::<u64>(word * WORD);
                let held = used.select(slot.load(word * WORD), new);
                slot.store(word * WORD, held);
                difference |= (held ^ new) & *mask;
            }
            used |= search.is_open;
            search.is_open &= difference.is_nonzero();
            search.passed += search.is_open.to_word::<u64>();
        }
        used
    }
}
