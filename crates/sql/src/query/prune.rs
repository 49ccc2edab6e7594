//! Drops the columns that nothing reads, so that scans touch only those they need.

use oubliette_protocol::{Expr, JoinKind, Plan};

use super::walk::{each_column, pick};

/// The stack that one step may take, with its expressions.
const STEP_STACK: usize = 128 << 10;

/// `plan`, which gives `width` columns, without unused columns and idle projections within it.
pub(crate) fn prune(plan: Plan, width: usize) -> Plan {
    narrow(plan, vec![true; width]).plan
}

/// A plan that gives at least the columns that were asked of it, in their old order.
struct Narrowed {
    plan: Plan,
    /// The old position of each column that is left.
    kept: Vec<usize>,
}

impl Narrowed {
    fn position(&self, old: usize) -> usize {
        self.kept.partition_point(|&kept| kept < old)
    }
}

/// `needed` marks the columns that are read. It may be shorter than the row.
fn narrow(plan: Plan, needed: Vec<bool>) -> Narrowed {
    stacker::maybe_grow(STEP_STACK, 8 * STEP_STACK, || narrow_step(plan, needed))
}

fn narrow_step(plan: Plan, mut needed: Vec<bool>) -> Narrowed {
    match plan {
        Plan::OneRow | Plan::GroupLimit { .. } => {
            Narrowed { kept: (0..plan.width()).collect(), plan }
        }
        Plan::Scan { table, columns } => {
            let (kept, columns) = keep(columns, &needed);
            Narrowed { plan: Plan::Scan { table, columns }, kept }
        }
        Plan::Filter { input, mut condition } => {
            let Narrowed { plan, kept } = narrow_under(*input, needed, vec![&mut condition]);
            Narrowed { plan: Plan::Filter { input: Box::new(plan), condition }, kept }
        }
        Plan::Project { input, columns } => {
            let (kept, mut columns) = keep(columns, &needed);
            let input = narrow_under(*input, Vec::new(), columns.iter_mut().collect());
            if columns.len() == input.kept.len()
                && columns.iter().enumerate().all(|(at, column)| *column == Expr::Column(at))
            {
                return Narrowed { plan: input.plan, kept };
            }
            Narrowed { plan: Plan::Project { input: Box::new(input.plan), columns }, kept }
        }
        Plan::Aggregate { input, mut keys, mut aggregates } => {
            let kept = (0..keys.len() + aggregates.len()).collect();
            let arguments =
                aggregates.iter_mut().filter_map(|aggregate| aggregate.argument.as_mut());
            let input =
                narrow_under(*input, Vec::new(), keys.iter_mut().chain(arguments).collect());
            Narrowed {
                plan: Plan::Aggregate { input: Box::new(input.plan), keys, aggregates },
                kept,
            }
        }
        Plan::Sort { input, mut keys } => {
            keys.iter().for_each(|key| mark(&mut needed, key.column));
            let input = narrow(*input, needed);
            keys.iter_mut().for_each(|key| key.column = input.position(key.column));
            Narrowed { plan: Plan::Sort { input: Box::new(input.plan), keys }, kept: input.kept }
        }
        Plan::Limit { input, offset, count } => {
            let Narrowed { plan, kept } = narrow(*input, needed);
            Narrowed { plan: Plan::Limit { input: Box::new(plan), offset, count }, kept }
        }
        Plan::Join { left, right, keys, kind } => narrow_join(*left, *right, keys, kind, needed),
        Plan::Union(plans) => {
            let kept: Vec<_> = (0..needed.len()).filter(|&at| needed[at]).collect();
            let plans = plans.into_iter().map(|plan| {
                let part = narrow(plan, needed.clone());
                let columns = Vec::from_iter(kept.iter().map(|&old| part.position(old)));
                if part.kept == kept { part.plan } else { pick(part.plan, columns) }
            });
            Narrowed { plan: Plan::Union(plans.collect()), kept }
        }
        Plan::Member { input, mut value, set } => {
            let verdict = input.width();
            needed.truncate(verdict);
            let Narrowed { plan, mut kept } = narrow_under(*input, needed, vec![&mut value]);
            kept.push(verdict);
            let set = Box::new(prune(*set, 1));
            Narrowed { plan: Plan::Member { input: Box::new(plan), value, set }, kept }
        }
        Plan::Let { input, parameter, value } => {
            let Narrowed { plan, kept } = narrow(*input, needed);
            let value = Box::new(prune(*value, 1));
            Narrowed { plan: Plan::Let { input: Box::new(plan), parameter, value }, kept }
        }
    }
}

fn narrow_join(
    left: Plan,
    right: Plan,
    mut keys: Vec<[Expr; 2]>,
    mut kind: JoinKind,
    mut needed: Vec<bool>,
) -> Narrowed {
    if let JoinKind::Left(Some(condition)) = &mut kind {
        each_column(condition, &mut |at| mark(&mut needed, *at));
    }
    let split = left.width();
    let needed_right = needed.split_off(split.min(needed.len()));
    let (left_keys, right_keys) = keys.iter_mut().map(|[left, right]| (left, right)).unzip();
    let Narrowed { plan: left, mut kept } = narrow_under(left, needed, left_keys);
    let right = narrow_under(right, needed_right, right_keys);
    kept.extend(right.kept.iter().map(|at| split + at));
    if let JoinKind::Left(Some(condition)) = &mut kind {
        each_column(condition, &mut |at| *at = kept.partition_point(|old| old < at));
    }
    let (left, right) = (Box::new(left), Box::new(right.plan));
    Narrowed { plan: Plan::Join { left, right, keys, kind }, kept }
}

/// Narrows `input` to `needed` and to what `exprs` read, and renumbers their columns to match.
fn narrow_under(input: Plan, mut needed: Vec<bool>, mut exprs: Vec<&mut Expr>) -> Narrowed {
    exprs.iter_mut().for_each(|expr| each_column(expr, &mut |at| mark(&mut needed, *at)));
    let input = narrow(input, needed);
    exprs.iter_mut().for_each(|expr| each_column(expr, &mut |at| *at = input.position(*at)));
    input
}

fn keep<T>(columns: Vec<T>, needed: &[bool]) -> (Vec<usize>, Vec<T>) {
    columns.into_iter().enumerate().filter(|(at, _)| needed.get(*at) == Some(&true)).unzip()
}

fn mark(needed: &mut Vec<bool>, at: usize) {
    needed.resize(needed.len().max(at + 1), false);
    needed[at] = true;
}
