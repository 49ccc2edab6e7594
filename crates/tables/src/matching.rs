//! Finding the rows that an `UPDATE` or a `DELETE` changes.

use oubliette_operators::{BoxStream, Context, filter};
use oubliette_primitives::{Buffer, Persistent, Result, Rows, Secret};
use oubliette_protocol::{Expr, Settings, SqlState, TableSchema};

use crate::images::{Images, Order};
use crate::query::{Probe, conjuncts};
use crate::scan::images_of_entries;
use crate::size::Tally;
use crate::subqueries::Sets;
use crate::table::{Storage, Table};
use crate::unique::fixes_key;
use crate::verdict::Verdict;

/// How to find the rows that meet a condition. It follows from the plan and the schema.
pub(crate) struct Search<'a> {
    conditions: Vec<&'a Expr>,
    /// The conditions that an index serves, unless the table is scanned.
    pub probe: Option<Probe<'a>>,
    /// The number of rows to hold, if the true number is to stay secret.
    pub pad: Option<u64>,
}

/// The slots whose rows meet a condition.
pub(crate) struct Found<S: Persistent> {
    pub images: Images<S>,
    pub tally: Tally,
    pub order: Order,
    /// Whether more rows may have met it than the padding holds.
    may_overflow: bool,
}

/// The padding of a change. If its subqueries are `padded`, how many rows match would tell of them.
pub(crate) fn padding(
    settings: Settings,
    (schema, table): (&TableSchema, &Table),
    padded: bool,
) -> Option<u64> {
    settings.pad.or(schema.pad).or(padded.then(|| table.slots().max(1)))
}

impl<'a> Search<'a> {
    /// Plans a statement whose [`padding`] is `pad`. Unless it `frees` slots, the table's size will
    /// not tell whether a unique key was there, so neither does the search.
    pub(crate) fn plan(
        schema: &TableSchema,
        condition: Option<&'a Expr>,
        pad: Option<u64>,
        frees: bool,
    ) -> Self {
        let conditions = condition.map(conjuncts).unwrap_or_default();
        let columns = Vec::from_iter(0..schema.columns.len());
        let pad = match (pad, fixes_key(schema, &columns, &conditions)) {
            (Some(pad), true) => Some(pad.min(1)),
            (None, true) if !frees => Some(1),
            (pad, _) => pad,
        };
        // Any look-up but that of a unique key shows how many rows it finds.
        let probe = Probe::find(schema, &columns, &conditions);
        let probe = probe.filter(|probe| probe.is_unique || pad.is_none());
        Self { conditions, probe, pad }
    }

    pub(crate) fn run<S: Persistent + 'a>(
        self,
        (schema, table): (&TableSchema, &Table),
        (context, sets): (&'a Context, Sets<'a>),
        storage: &mut Storage<S>,
    ) -> Result<Found<S>> {
        let (candidates, in_slot_order) = match self.look_up((schema, table), context, storage)? {
            Some(found) => (found, false),
            None => (table.images(schema, storage)?, table.flat.is_some()),
        };
        let rows = filter(context, candidates, self.conditions)?;
        let (in_slot_order, columns) = (in_slot_order && sets.keeps_order(), sets.columns(&rows));
        let mut rows = sets.test((storage.space, context), rows, &columns)?;
        let (images, count) = Images::hold(storage.space, &mut *rows, self.pad)?;
        let all_held = images.len() == rows.rows();
        let order = match (in_slot_order, all_held) {
            (true, true) => Order::Aligned,
            (true, false) => Order::Ascending,
            (false, _) => Order::Any,
        };
        let tally = Tally { bound: images.len(), exact: self.pad.is_none(), count };
        Ok(Found { images, tally, order, may_overflow: !tally.exact && !all_held })
    }

    fn look_up<S: Persistent + 'a>(
        &self,
        (schema, table): (&TableSchema, &Table),
        context: &Context,
        Storage { space, forest, custody, .. }: &mut Storage<S>,
    ) -> Result<Option<BoxStream<'a>>> {
        let Some(probe) = &self.probe else { return Ok(None) };
        let (at, index, keys) = (probe.index, &table.indexes[probe.index], probe.keys(context)?);
        if probe.is_unique {
            let tree = forest.tree(index, *custody)?;
            let mut entry = Buffer::zeroed(tree.key_len() + tree.value_len())?;
            let found = tree.first(keys.low(), &mut entry)?.to_word();
            let entries = Rows::copy_of(*space, entry.len(), &entry)?;
            return images_of_entries(schema, at, entries, found).map(Some);
        }
        let entries = match probe.ranges[0].single {
            true => Some(forest.find(index, &keys, *custody)?),
            false => forest.range(index, &keys, table.rows(), *custody)?,
        };
        let images = |entries: Rows<S>| {
            let all = Secret::new(entries.len());
            images_of_entries(schema, at, entries, all)
        };
        entries.map(images).transpose()
    }
}

impl<S: Persistent> Found<S> {
    /// Notes whether some of the rows did not fit the padding.
    pub(crate) fn check_padding(&self, verdict: &mut Verdict) {
        if self.may_overflow {
            let Tally { bound, count, .. } = self.tally;
            let message = format!("the statement changes more rows than its padding of {bound}");
            verdict.note(count.greater(bound), SqlState::LIMIT_EXCEEDED, message);
        }
    }
}
