//! The pairs of a many-to-many join on keys that a literal has picked.
//!
//! A patient's rows in two tables may each be in the first size class while their product is not.
//! So the first class of such a join, and of the steps after it, is raised to hold the pairs of the
//! heaviest key that there could be: the product of the two columns' largest groups.

use oubliette_operators::LEAST_CLASS;
use oubliette_primitives::{Persistent, Result};
use oubliette_protocol::{Expr, Function, JoinKind};

use super::Query;
use super::bounds::Bounds;
use super::step::Source;

/// The most pairs that are hidden so. The class of any more shows, as that of any large count does.
const MOST_HIDDEN: u64 = 1 << 22;
/// The most columns that are followed through a plan, and the most factors of each.
const MOST_FOLLOWED: usize = 64;

/// A stored column, by the positions of its table and of itself.
type Stored = [usize; 2];

/// What is known of a column of a step.
#[derive(Clone)]
struct Trail {
    column: usize,
    /// No more rows share one of its values than the product of these columns' largest groups.
    factors: Vec<Stored>,
    /// Whether literals pick its values.
    is_picked: bool,
}

/// Column lineage: the columns of a step that come from tables.
#[derive(Clone, Default)]
pub(crate) struct Trails {
    trails: Vec<Trail>,
    /// In a join on picked keys, the factors of the most pairs that a key has.
    hidden: Vec<Stored>,
}

/// The column that `value` is, perhaps under a cast.
fn column_of(value: &Expr) -> Option<usize> {
    match value {
        Expr::Column(at) => Some(*at),
        Expr::Call(Function::Cast(_), operands) => column_of(operands.first()?),
        _ => None,
    }
}

impl Trails {
    fn of(trails: impl Iterator<Item = Trail>) -> Self {
        let mut trails = Vec::from_iter(trails);
        trails.sort_by_key(|trail| !trail.is_picked);
        trails.truncate(MOST_FOLLOWED);
        Self { trails, hidden: Vec::new() }
    }

    pub(super) fn of_table(Source { table, projection }: Source) -> Self {
        let trail = |(column, &at)| Trail { column, factors: vec![[table, at]], is_picked: false };
        Self {
            trails: projection.columns.iter().enumerate().map(trail).collect(),
            hidden: Vec::new(),
        }
    }

    fn find(&self, value: &Expr) -> Option<&Trail> {
        let column = column_of(value)?;
        self.trails.iter().find(|trail| trail.column == column)
    }

    /// After a filter that fixes these `values`, and that picks each column which `is_key`.
    pub(super) fn pick(&mut self, values: &[&Expr], is_key: impl Fn(usize) -> bool) {
        for trail in &mut self.trails {
            let is_fixed = values.iter().any(|value| column_of(value) == Some(trail.column));
            trail.is_picked |= is_fixed || is_key(trail.column);
        }
    }

    /// Those of a projection, or of the keys of a grouping.
    pub(super) fn projected(&self, columns: &[Expr]) -> Self {
        let trail = |(column, value)| Some(Trail { column, ..self.find(value)?.clone() });
        Self::of(columns.iter().enumerate().filter_map(trail))
    }

    /// Those of a join whose left side has `width` columns, and some of whose sides are `unique`.
    pub(super) fn joined(
        sides: [&Self; 2],
        (width, keys): (usize, &[[Expr; 2]]),
        kind: &JoinKind,
        unique: [bool; 2],
    ) -> Self {
        let picked = |side: &Self| side.trails.iter().find(|trail| trail.is_picked).cloned();
        let ties = keys.iter().filter_map(|[a, b]| Some([sides[0].find(a)?, sides[1].find(b)?]));
        let ties = Vec::from_iter(ties.map(|tie| tie.map(Trail::clone)));
        let product = picked(sides[0]).zip(picked(sides[1])).filter(|_| keys.is_empty());
        let heaviest = ties.iter().find(|[a, b]| a.is_picked || b.is_picked).cloned();
        let factors = |tie: &[Trail; 2]| {
            let many = tie.iter().zip(unique).filter(|(_, is_unique)| !is_unique);
            Vec::from_iter(many.flat_map(|(it, _)| it.factors.clone()).take(MOST_FOLLOWED))
        };
        let forms_many = unique == [false; 2] && *kind != JoinKind::Mark(None);
        let hidden = heaviest.or(product.map(Into::into)).filter(|_| forms_many);
        let hidden = hidden.as_ref().map_or(Vec::new(), factors);
        if let JoinKind::Mark(_) = kind {
            let is_picked = |at| ties.iter().any(|[a, b]| a.column == at && b.is_picked);
            let mut left = Self { hidden, ..sides[0].clone() };
            left.pick(&[], is_picked);
            return left;
        }
        let trails = [0, 1].into_iter().flat_map(|side| {
            let (ties, first) = (&ties, side * width);
            sides[side].trails.iter().filter_map(move |trail| {
                let column = first + trail.column;
                match ties.iter().find(|tie| tie[side].column == trail.column) {
                    Some(tie) => {
                        let is_picked = tie[0].is_picked || tie[1].is_picked;
                        Some(Trail { column, factors: factors(tie), is_picked })
                    }
                    // The rows of a side are not repeated if each has at most one partner.
                    None => unique[1 - side].then(|| Trail { column, ..trail.clone() }),
                }
            })
        });
        Self { hidden, ..Self::of(trails) }
    }
}

impl<S: Persistent> Query<'_, '_, '_, S> {
    /// Raises the first size class to hold the pairs that a join of these `bounds` hides.
    ///
    /// # Leakage
    /// The largest group of each column that it is on, rounded up to a power of two.
    #[inline(never)]
    pub(super) fn hide_pairs(&mut self, bounds: &Bounds) -> Result<()> {
        let mut pairs = 1_u64;
        for &[table, column] in bounds.trails.hidden.iter().filter(|_| bounds.most > LEAST_CLASS) {
            let (schema, table) = (&self.catalog.schemas[table], &self.catalog.tables[table]);
            let group = table.largest_group(schema, column, self.storage)?;
            pairs = pairs.saturating_mul(group.min(LEAST_CLASS));
        }
        self.context.hide_counts_up_to(pairs.min(MOST_HIDDEN));
        Ok(())
    }
}
