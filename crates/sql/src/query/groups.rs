//! Grouping: its sets of keys, and expressions over its groups.

use std::collections::BTreeSet;

use oubliette_protocol::{Aggregate, Expr, Failure, Result, SqlState, Type};
use sqlparser::ast;

use super::syntax::without_parentheses;
use super::{PendingCall, Slot};
use crate::logical::{ColumnId, Node, column, columns_of, substitute};
use crate::parameters::Parameters;
use crate::planner::Planner;

/// The most grouping sets, as in PostgreSQL.
const MOST_SETS: usize = 4096;

/// Some keys, by their positions among all.
pub(super) type Set = BTreeSet<usize>;

/// The grouping sets that the `items` of a `GROUP BY` stand for. `key` gives the position of a key.
pub(super) fn grouping_sets(
    items: &[ast::Expr],
    key: &mut dyn FnMut(&ast::Expr) -> Result<usize>,
) -> Result<Vec<Set>> {
    let mut all = vec![Set::new()];
    for item in items {
        let mut each = |lists: &[Vec<ast::Expr>]| -> Result<Vec<Set>> {
            lists.iter().map(|list| list.iter().map(&mut *key).collect()).collect()
        };
        let sets = match without_parentheses(item) {
            ast::Expr::GroupingSets(lists) => each(lists)?,
            ast::Expr::Rollup(lists) => {
                let parts = each(lists)?;
                check_set_count(&all, parts.len() + 1)?;
                (0..=parts.len())
                    .rev()
                    .map(|len| parts[..len].iter().flatten().copied().collect())
                    .collect()
            }
            ast::Expr::Cube(lists) => each(lists)?
                .into_iter()
                .try_fold(vec![Set::new()], |sets, part| combine(&sets, &[part, Set::new()]))?,
            ast::Expr::Tuple(list) => vec![list.iter().map(&mut *key).collect::<Result<_>>()?],
            _ => vec![[key(item)?].into()],
        };
        all = combine(&all, &sets)?;
    }
    Ok(all)
}

/// Each of the `first` sets with each of the `second`.
fn combine(first: &[Set], second: &[Set]) -> Result<Vec<Set>> {
    check_set_count(first, second.len())?;
    Ok(first.iter().flat_map(|a| second.iter().map(move |b| a | b)).collect())
}

/// Fails if so many `times` these `sets` are too many.
fn check_set_count(sets: &[Set], times: usize) -> Result<()> {
    let keys = sets.iter().map(Set::len).max().unwrap_or(0);
    match sets.len() * times * keys.div_ceil(16).max(1) <= MOST_SETS {
        true => Ok(()),
        false => Err(Failure::too_complex().with_help("use fewer grouping sets")),
    }
}

/// The keys of a grouping of rows that have these `slots`.
pub(super) struct Groups<'g> {
    pub(super) slots: &'g [Slot<'g>],
    pub(super) keys: Vec<(ColumnId, Expr)>,
    pub(super) sets: Vec<Set>,
    pub(super) parameters: &'g Parameters,
}

impl Groups<'_> {
    /// Makes an expression over the input rows and aggregates into one over the groups.
    pub(super) fn rewrite(&mut self, expr: &mut Expr) -> Result<()> {
        substitute(expr, &mut |part| {
            let at = self.position(part).filter(|_| !matches!(part, Expr::Parameter(_)));
            at.map(|at| column(self.keys[at].0))
        });
        for id in columns_of(expr) {
            let Some(slot) = self.slots.iter().find(|slot| slot.id == id) else { continue };
            if self.keys.iter().all(|(key, _)| *key != id) {
                self.add_dependent(slot)?;
            }
        }
        Ok(())
    }

    fn position(&self, value: &Expr) -> Option<usize> {
        let exact = self.keys.iter().position(|(_, key)| key == value);
        exact.or_else(|| self.keys.iter().position(|(_, key)| self.parameters.same(key, value)))
    }

    /// The positions of the keys that `GROUPING` is asked of.
    pub(super) fn positions(&self, arguments: &[Expr]) -> Result<Vec<usize>> {
        arguments.iter().map(|value| self.position(value)).collect::<Option<_>>().ok_or_else(|| {
            Failure::new(SqlState::GROUPING_ERROR, "the arguments of GROUPING must be in GROUP BY")
        })
    }

    /// Adds a column to the keys, if its table has its whole primary key in every set. That splits
    /// no group, and lets the column be read.
    fn add_dependent(&mut self, slot: &Slot<'_>) -> Result<()> {
        let key = self.slots.iter().filter(|other| other.is_key && other.table == slot.table);
        let is_in_all = |part: &Slot<'_>| {
            self.sets.iter().all(|set| set.iter().any(|&at| self.keys[at].0 == part.id))
        };
        if key.clone().count() == 0 || !key.clone().all(is_in_all) {
            let message =
                format!("column {:?} must be in GROUP BY, or inside an aggregate", slot.name);
            return Err(Failure::new(SqlState::GROUPING_ERROR, message));
        }
        self.sets.iter_mut().for_each(|set| _ = set.insert(self.keys.len()));
        self.keys.push((slot.id, column(slot.id)));
        Ok(())
    }
}

/// All that is computed for the groups of one `SELECT`.
pub(super) struct Grouping {
    pub(super) keys: Vec<(ColumnId, Expr)>,
    pub(super) sets: Vec<Set>,
    pub(super) aggregates: Vec<(ColumnId, Aggregate)>,
    /// The windows within the groups, which the aggregates read.
    pub(super) calls: Vec<PendingCall>,
    /// The column for each `GROUPING`, and the positions of its keys.
    pub(super) flags: Vec<(ColumnId, Vec<usize>)>,
}

impl Planner<'_> {
    /// The groups of `input`. With several sets, they are those of each in turn.
    pub(super) fn group(&mut self, mut input: Node, mut grouping: Grouping) -> Result<Node> {
        if grouping.sets.len() > 1 || !grouping.calls.is_empty() {
            let computed = grouping.keys.iter().filter(|(id, key)| *key != column(*id));
            input = input.map(computed.cloned().collect());
            grouping.keys.iter_mut().for_each(|(id, key)| *key = column(*id));
        }
        let keys = Vec::from_iter(grouping.keys.iter().map(|(id, _)| *id));
        if let [set] = &grouping.sets[..] {
            return self.group_by(input, &grouping, set);
        }
        let results = grouping.aggregates.iter().map(|it| it.0);
        let results = Vec::from_iter(results.chain(grouping.flags.iter().map(|it| it.0)));
        let (outputs, mut parts) = (input.outputs(), Vec::new());
        let input = self.shared(input, outputs)?;
        for set in &grouping.sets {
            let (mut given, mut nulls) = (keys.clone(), Vec::new());
            for (_, id) in given.iter_mut().enumerate().filter(|(at, _)| !set.contains(at)) {
                let null = self.null(self.columns.ty(*id))?;
                *id = self.name(null, &BTreeSet::new(), &mut nulls);
            }
            let steps = self.joins;
            let part = self.group_by(input.clone(), &grouping, set)?.map(nulls);
            self.joins = steps;
            let (part, ids) = self.copy_node(&part)?;
            parts.push((part, given.iter().chain(&results).map(|id| ids[id]).collect()));
        }
        Ok(Node::Union { columns: [keys, results].concat(), parts })
    }

    fn group_by(&mut self, input: Node, grouping: &Grouping, set: &Set) -> Result<Node> {
        let keys = Vec::from_iter(set.iter().map(|&at| grouping.keys[at].clone()));
        let ids = Vec::from_iter(keys.iter().map(|(id, _)| *id));
        let input = self.windows(input, grouping.calls.clone(), &ids)?;
        let mut flags = Vec::new();
        for (id, positions) in &grouping.flags {
            let lacked =
                positions.iter().fold(0, |bits, at| 2 * bits + i32::from(!set.contains(at)));
            flags.push((*id, self.constant(lacked, Type::Int)?.expr));
        }
        Ok(input.aggregate(keys, grouping.aggregates.clone()).map(flags))
    }
}
