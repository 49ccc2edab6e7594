//! Finding the rows that an `UPDATE` or a `DELETE` changes.

use oubliette_operators::{BoxStream, Context, KeyRange, filter};
use oubliette_primitives::{Buffer, Persistent, Result, Rows, Secret};
use oubliette_protocol::{Expr, Function, Range, SqlState, TableSchema};

use crate::images::{Images, Order};
use crate::scan::images_of_entries;
use crate::size::Tally;
use crate::subqueries::Sets;
use crate::table::{Storage, Table};
use crate::verdict::Verdict;

/// How to find the rows that meet a condition. It follows from the plan and the schema.
pub(crate) struct Search<'a> {
    conditions: Vec<&'a Expr>,
    pub access: Access,
    /// The number of rows to hold, if the true number is to stay secret.
    pub pad: Option<u64>,
}

/// Where the rows come from. Each index is given by its position in the schema.
#[derive(Clone, Copy)]
pub(crate) enum Access {
    /// One descent, for the one value of a unique key.
    Key(usize, Range),
    /// The entries of one value, or those of a range unless they are too many.
    Index(usize, Range),
    Scan,
}

/// The slots whose rows meet a condition.
pub(crate) struct Found<S: Persistent> {
    pub images: Images<S>,
    pub tally: Tally,
    pub order: Order,
    /// Whether more rows may have met it than the padding holds.
    may_overflow: bool,
}

impl<'a> Search<'a> {
    /// Plans a statement whose own padding is `pad`. Unless it `frees` slots, the table's size will
    /// not tell whether a unique key was there, so neither does the search.
    pub(crate) fn plan(
        schema: &TableSchema,
        condition: Option<&'a Expr>,
        pad: Option<u64>,
        frees: bool,
    ) -> Self {
        let conditions = match condition {
            Some(Expr::Call(Function::And, operands)) => operands.iter().collect(),
            _ => Vec::from_iter(condition),
        };
        let bounds = Vec::from_iter(conditions.iter().filter_map(|condition| bound(condition)));
        let is_fixed = |column| bounds.iter().any(|&(at, range)| at == column && range.single);
        let one_at_most = schema.keys().any(|key| key.columns.iter().copied().all(is_fixed));
        let pad = pad.or(schema.pad).map(|pad| if one_at_most { pad.min(1) } else { pad });

        // As in a query: beside other conditions, the count of a range would show where it lies.
        let accesses = bounds.iter().filter_map(|&(column, range)| {
            let index = schema.indexes.iter().position(|index| index.column == column)?;
            if range.single && schema.key_on(&[column]).is_some() {
                return Some(Access::Key(index, range));
            }
            let may_show_count = pad.is_none() && (range.single || conditions.len() == 1);
            may_show_count.then_some(Access::Index(index, range))
        });
        let access = accesses.min_by_key(|access| !matches!(access, Access::Key(..)));
        let access = access.unwrap_or(Access::Scan);
        let pad = pad.or((matches!(access, Access::Key(..)) && !frees).then_some(1));
        Self { conditions, access, pad }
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
        let (Access::Key(at, range) | Access::Index(at, range)) = self.access else {
            return Ok(None);
        };
        let (index, keys) = (&table.indexes[at], KeyRange::new(context, range)?);
        if let Access::Key(..) = self.access {
            let tree = forest.tree(index, *custody)?;
            let mut entry = Buffer::zeroed(tree.key_len() + tree.value_len())?;
            let found = tree.first(keys.low(), &mut entry)?.to_word();
            let entries = Rows::copy_of(*space, entry.len(), &entry)?;
            return images_of_entries(schema, at, entries, found).map(Some);
        }
        let entries = match range.single {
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

/// The column and the range of a condition that keeps one within the other.
fn bound(condition: &Expr) -> Option<(usize, Range)> {
    let Expr::Within { value, ranges } = condition else { return None };
    let (Expr::Column(column), &[range]) = (&**value, &ranges[..]) else { return None };
    Some((*column, range))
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
