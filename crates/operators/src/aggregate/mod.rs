//! Aggregates and `GROUP BY`.
//!
//! A few groups are found by scans ([`low`]), and many by a sort ([`high`]). Every argument of a
//! `DISTINCT` aggregate needs an order of its own, and so a pass of its own; all passes give the
//! same groups in the same order.

mod few;
mod fold;
mod high;
mod low;
mod pass;
mod window;

use oubliette_primitives::{Result, Space};
use oubliette_protocol::{Aggregate, Expr, GroupingMethod, Type, row_width};

use crate::{
    Batch, BoxStream, Context, Count, Needed, Shape, Stream, UNCHECKED, Want, costs, project,
};
pub use few::{FEW_GROUPS, FewGroups};
use fold::{Fold, Rule};
use pass::Pass;
pub use window::{Windows, window};

/// How to group.
#[derive(Clone, Copy, Debug)]
pub struct Grouping {
    /// The method that is forced, if one is.
    pub method: Option<GroupingMethod>,
    /// What shows of the number of groups.
    pub count: Count,
    /// Whether the live rows of each group lie together already. The groups may then keep that order.
    pub is_sorted: bool,
}

/// What a [`Grouping`] comes to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Strategy {
    /// Low-cardinality grouping.
    Low,
    /// The same, unless a scan finds more than so many groups.
    LowUpTo(u64),
    /// High-cardinality grouping.
    High,
    /// The same, without its sort.
    Sorted,
}

impl Grouping {
    /// The strategy, if it is the same whatever the sizes. Distinct values are found by a sort,
    /// which leaves the groups in order too.
    pub fn forced(self, aggregates: &[Aggregate]) -> Option<Strategy> {
        match self.method {
            _ if aggregates.iter().any(|aggregate| aggregate.distinct) => Some(Strategy::High),
            Some(GroupingMethod::Low) => Some(Strategy::Low),
            Some(GroupingMethod::High) => Some(Strategy::High),
            None => self.is_sorted.then_some(Strategy::Sorted),
        }
    }

    /// The strategy for `rows` rows, whose groups have these `types`, in `working` bytes.
    pub fn strategy(
        self,
        aggregates: &[Aggregate],
        types: &[Type],
        rows: u64,
        working: usize,
    ) -> Strategy {
        let key_width = row_width(&types[..types.len().saturating_sub(aggregates.len())]);
        let few = costs::few_groups(rows, key_width, aggregates.len(), self.count == Count::Shown)
            .min(low::room(row_width(types), working));
        self.forced(aggregates).unwrap_or(match self.count {
            Count::Shown if few > 1 => Strategy::LowUpTo(few),
            Count::Padded(padding) if padding <= few => Strategy::Low,
            // Whether the live rows have few groups is finer than a class, so nothing asks.
            Count::Class(most) if most.min(rows) <= few => Strategy::Low,
            _ => Strategy::High,
        })
    }
}

/// A row for each group of live rows of `input` with equal `keys`, in their order: the keys, then
/// the aggregates. Without keys there is exactly one row. Floats are summed in the order of the
/// input. More groups than the padding fail the `context`.
///
/// # Leakage
/// The number of rows, dead ones included, and what the [`Count`] shows of that of groups.
#[inline(never)]
pub fn aggregate<'a, S: Space + 'a>(
    space: &S,
    context: &'a Context,
    input: BoxStream<'a>,
    keys: &'a [Expr],
    aggregates: &'a [Aggregate],
    grouping: Grouping,
) -> Result<BoxStream<'a>> {
    let mut exprs: Vec<&Expr> = keys.iter().collect();
    let arguments = aggregates.iter().map(|aggregate| aggregate.argument.as_ref());
    let columns: Vec<_> = arguments.map(|expr| Some(place_of(&mut exprs, expr?))).collect();
    let needed = Needed::all(exprs.len());
    let mut input = project(context, input, exprs, &needed)?;

    let mut types = input.types()[..keys.len()].to_vec();
    let mut folds = Vec::new();
    for (aggregate, column) in aggregates.iter().zip(columns) {
        let argument = column.map_or(Type::Boolean, |column| input.types()[column]);
        let ty = aggregate.function.result(argument).map_err(|_| UNCHECKED)?;
        types.push(ty);
        folds.push(Fold {
            rule: Rule::of(aggregate.function),
            column,
            distinct: aggregate.distinct,
            ty,
        });
    }
    let passes = plan_passes(folds.iter().copied(), !keys.is_empty());
    let locate = |fold: &Fold| {
        let mut found = passes.iter().enumerate().filter_map(|(part, pass)| {
            Some((part, keys.len() + pass.folds.iter().position(|other| other == fold)?))
        });
        found.next().ok_or(UNCHECKED)
    };
    let sources = (0..keys.len()).map(|key| Ok((0, key))).chain(folds.iter().map(locate));
    let sources = sources.collect::<Result<_>>()?;

    let strategy = grouping.strategy(aggregates, &types, input.rows(), space.working_bytes());
    let mut parts = Vec::new();
    for pass in &passes {
        parts.push(match keys.len() {
            0 => pass.total(space, context, &mut *input)?,
            keys => {
                pass.pack(space, context, &mut *input, keys)?.group(strategy, grouping.count)?
            }
        });
    }
    Ok(Box::new(Results { parts, types, sources }))
}

/// The position of `item` in `list`, to which it is added if need be.
fn place_of<T: PartialEq>(list: &mut Vec<T>, item: T) -> usize {
    list.iter().position(|other| *other == item).unwrap_or_else(|| {
        list.push(item);
        list.len() - 1
    })
}

/// At least one pass, and as few as will do.
fn plan_passes(folds: impl Iterator<Item = Fold>, grouped: bool) -> Vec<Pass> {
    let mut orders = vec![None];
    let mut passes = vec![Pass { distinct: None, folds: Vec::new() }];
    for fold in folds {
        let distinct = fold.column.filter(|_| fold.distinct);
        let at = place_of(&mut orders, distinct);
        passes.resize_with(orders.len(), || Pass { distinct, folds: Vec::new() });
        place_of(&mut passes[at].folds, fold);
    }
    // Plain folds spare a sort by riding along with a distinct one, if any order suits them.
    if let [plain, next, ..] = &mut passes[..]
        && (plain.folds.is_empty() || (grouped && !plain.is_order_sensitive()))
    {
        next.folds.append(&mut plain.folds);
        passes.remove(0);
    }
    passes
}

/// The results of the passes, side by side.
struct Results<'a> {
    parts: Vec<BoxStream<'a>>,
    types: Vec<Type>,
    /// For each column, the part and position of its value.
    sources: Vec<(usize, usize)>,
}

impl Stream for Results<'_> {
    fn shape(&self) -> Shape<'_> {
        let parts: usize = self.parts.iter().map(|part| part.shape().footprint).sum();
        let footprint = parts + row_width(&self.types);
        Shape { types: &self.types, footprint, ..self.parts[0].shape() }
    }

    fn read(&mut self, first: u64, len: usize, _: Want) -> Result<Batch> {
        let parts = self.parts.iter_mut().map(|part| part.read(first, len, Want::All));
        let parts = parts.collect::<Result<Vec<_>>>()?;
        let columns =
            self.sources.iter().map(|&(part, at)| parts[part].column(at).cloned().map(Some));
        Ok(Batch { columns: columns.collect::<Result<_>>()?, live: parts[0].live.clone() })
    }
}
