//! Drops the columns that nothing reads, so that scans touch only those they need.

use oubliette_protocol::{Expr, Plan};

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
fn narrow(plan: Plan, mut needed: Vec<bool>) -> Narrowed {
    match plan {
        Plan::OneRow => Narrowed { plan, kept: Vec::new() },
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
    }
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

fn each_column(expr: &mut Expr, visit: &mut dyn FnMut(&mut usize)) {
    match expr {
        Expr::Column(at) => visit(at),
        Expr::Parameter(_) => {}
        Expr::Within { value, .. } => each_column(value, visit),
        Expr::Call(_, operands) => {
            operands.iter_mut().for_each(|operand| each_column(operand, visit))
        }
    }
}
