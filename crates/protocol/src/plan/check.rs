//! The typing rules and limits of a plan.

use super::{Aggregate, AggregateFunction, JoinKind, Plan, SortKey};
use crate::bounded::Budget;
use crate::limits::MAX_COLUMNS;
use crate::types::check_row;
use crate::{Expr, Failure, Result, Scope, TableSchema, Type, WindowCall, find_table};

impl Aggregate {
    fn check_within(&self, scope: Scope<'_>, budget: &mut Budget) -> Result<Type> {
        use AggregateFunction::{Count, Max, Min};
        match (self.function, &self.argument, self.distinct) {
            (Count, None, false) => budget.descend(1, |_| Ok(Type::BigInt)),
            (_, None, _) | (Min | Max, _, true) => Err(Failure::malformed("a bad aggregate")),
            (function, Some(argument), _) => function.result(argument.check_within(scope, budget)?),
        }
    }
}

impl Plan {
    /// The types of the output columns, of any part of a statement that has been checked.
    pub fn types(&self, tables: &[TableSchema], parameters: &[Type]) -> Result<Vec<Type>> {
        self.check_within(tables, parameters, &mut Budget::of_checked())
    }

    pub(crate) fn check_within(
        &self,
        tables: &[TableSchema],
        parameters: &[Type],
        budget: &mut Budget,
    ) -> Result<Vec<Type>> {
        budget.descend(1, |budget| {
            let input = match (self, self.input()) {
                (Self::With { steps, input }, _) => {
                    check_with(steps, input, tables, parameters, budget)?
                }
                (_, Some(input)) => input.check_within(tables, parameters, budget)?,
                (_, None) => Vec::new(),
            };
            let output = self.check_step(input, tables, parameters, budget)?;
            // The widest table can be changed too, so the position of a slot takes no room.
            let slot = budget.targets.and(output.iter().position(|ty| *ty == Type::BigInt));
            match slot {
                Some(at) => check_row(&[&output[..at], &output[at + 1..]].concat())?,
                None => check_row(&output)?,
            }
            Ok(output)
        })
    }

    fn check_step(
        &self,
        input: Vec<Type>,
        tables: &[TableSchema],
        parameters: &[Type],
        budget: &mut Budget,
    ) -> Result<Vec<Type>> {
        let scope = Scope { columns: &input, parameters };
        match self {
            Self::OneRow | Self::Limit { .. } | Self::With { .. } => Ok(input),
            Self::Shared { step, columns } => check_shared(*step, columns, budget),
            Self::Repeat { .. } if input.last() == Some(&Type::BigInt) => Ok(input),
            Self::Repeat { .. } => Err(Failure::malformed("a count of copies is not a BIGINT")),
            Self::Window { keys, calls, .. } => check_window(keys, calls, scope, budget),
            Self::Scan { table, columns } => check_scan(table, columns, tables),
            Self::Target { table, columns } => {
                if budget.targets.replace(1) != Some(0) {
                    return Err(Failure::malformed("a target is not the only one of a change"));
                }
                Ok([check_scan(table, columns, tables)?, vec![Type::BigInt]].concat())
            }
            Self::Filter { condition, .. } => {
                check_condition(condition, scope, budget).map(|()| input)
            }
            Self::Project { columns, .. } => check_all(columns, scope, budget),
            Self::Aggregate { keys, aggregates, .. } => {
                check_grouping(keys, aggregates, scope, budget)
            }
            Self::GroupLimit { keys, groups, .. } if *groups > keys.len() => {
                Err(Failure::malformed("a group has more columns than its order"))
            }
            Self::Sort { keys, .. } | Self::GroupLimit { keys, .. } => {
                check_keys(keys, 1, &input).map(|()| input)
            }
            Self::Join { left, right, keys, kind } => {
                let left = left.check_within(tables, parameters, budget)?;
                let right = right.check_within(tables, parameters, budget)?;
                check_join([&left, &right], keys, kind, parameters, budget)
            }
            Self::Union(plans) => {
                let mut all =
                    plans.iter().map(|plan| plan.check_within(tables, parameters, budget));
                let first = all.next().ok_or_else(|| Failure::malformed("an empty union"))??;
                all.try_fold(first, |first, next| match first == next? {
                    true => Ok(first),
                    false => Err(Failure::malformed("the parts of a union differ in type")),
                })
            }
            Self::Member { value, set, .. } => {
                let ty = value.check_within(scope, budget)?;
                match set.check_within(tables, parameters, budget)?[..] {
                    [member] if member.agrees_with(ty) => Ok([input, vec![Type::Boolean]].concat()),
                    _ => Err(Failure::malformed("a set does not have the type of its value")),
                }
            }
            Self::Let { parameter, value, .. } => {
                match value.check_within(tables, parameters, budget)?[..] {
                    [ty] if parameters.get(*parameter) == Some(&ty) => Ok(input),
                    _ => Err(Failure::malformed("a value does not have the type of its parameter")),
                }
            }
        }
    }
}

fn check_scan(table: &str, columns: &[usize], tables: &[TableSchema]) -> Result<Vec<Type>> {
    let table = find_table(tables, table)?;
    let types = columns.iter().map(|&at| Some(table.columns.get(at)?.ty));
    types.collect::<Option<_>>().ok_or_else(|| Failure::malformed("no such column"))
}

/// Fails unless there are at `least` so many `keys`, which make a row of the `input`'s columns.
fn check_keys(keys: &[SortKey], least: usize, input: &[Type]) -> Result<()> {
    let types = keys.iter().map(|key| input.get(key.column).copied());
    match types.collect::<Option<Vec<_>>>() {
        Some(types) if (least..=MAX_COLUMNS).contains(&types.len()) => check_row(&types),
        _ => Err(Failure::malformed("bad sort keys")),
    }
}

#[inline(never)]
fn check_window(
    keys: &[SortKey],
    calls: &[WindowCall],
    scope: Scope<'_>,
    budget: &mut Budget,
) -> Result<Vec<Type>> {
    check_keys(keys, 0, scope.columns)?;
    let results = calls.iter().map(|call| call.check(keys.len(), scope, budget));
    scope.columns.iter().copied().map(Ok).chain(results).collect()
}

#[inline(never)]
fn check_with(
    steps: &[(usize, Plan)],
    input: &Plan,
    tables: &[TableSchema],
    parameters: &[Type],
    budget: &mut Budget,
) -> Result<Vec<Type>> {
    let outer = budget.steps.replace(Default::default());
    // What a step gives is no longer known to be a stored row, so no target may lie in one.
    let targets = budget.targets.take();
    for (name, step) in steps {
        let types = step.check_within(tables, parameters, budget)?;
        if budget.steps.get_or_insert_default().insert(*name, types).is_some() {
            return Err(Failure::malformed("two steps have one name"));
        }
    }
    budget.targets = targets;
    let types = input.check_within(tables, parameters, budget)?;
    budget.steps = outer;
    Ok(types)
}

#[inline(never)]
fn check_shared(step: usize, columns: &[(usize, Type)], budget: &Budget) -> Result<Vec<Type>> {
    let has_all = |types: &Vec<Type>| columns.iter().all(|(at, ty)| types.get(*at) == Some(ty));
    match budget.steps.as_ref().is_none_or(|steps| steps.get(&step).is_some_and(has_all)) {
        true => Ok(columns.iter().map(|(_, ty)| *ty).collect()),
        false => Err(Failure::malformed("no earlier step has such columns")),
    }
}

fn check_all(exprs: &[Expr], scope: Scope<'_>, budget: &mut Budget) -> Result<Vec<Type>> {
    exprs.iter().map(|expr| expr.check_within(scope, budget)).collect()
}

fn check_grouping(
    keys: &[Expr],
    aggregates: &[Aggregate],
    scope: Scope<'_>,
    budget: &mut Budget,
) -> Result<Vec<Type>> {
    let mut output = check_all(keys, scope, budget)?;
    let mut taken_in = output.clone();
    for aggregate in aggregates {
        output.push(aggregate.check_within(scope, budget)?);
    }
    check_row(&output)?;
    // The keys and the distinct arguments make a row too, however narrow the results are.
    let mut known = Vec::from_iter(keys);
    for argument in aggregates.iter().filter_map(|aggregate| aggregate.argument.as_ref()) {
        if !known.contains(&argument) {
            known.push(argument);
            taken_in.push(argument.check(scope)?);
        }
    }
    check_row(&taken_in).map(|()| output)
}

fn check_condition(condition: &Expr, scope: Scope<'_>, budget: &mut Budget) -> Result<()> {
    match condition.check_within(scope, budget)? {
        Type::Boolean => Ok(()),
        _ => Err(Failure::malformed("a condition is not a BOOLEAN")),
    }
}

fn check_join(
    sides: [&[Type]; 2],
    keys: &[[Expr; 2]],
    kind: &JoinKind,
    parameters: &[Type],
    budget: &mut Budget,
) -> Result<Vec<Type>> {
    let [left, right] = sides.map(|columns| Scope { columns, parameters });
    let key_types = keys.iter().map(|[a, b]| {
        let (a, b) = (a.check_within(left, budget)?, b.check_within(right, budget)?);
        a.agrees_with(b).then_some(a).ok_or_else(|| Failure::malformed("join keys do not agree"))
    });
    check_row(&key_types.collect::<Result<Vec<_>>>()?)?;
    let columns = sides.concat();
    if let Some(condition) = kind.condition() {
        check_row(&columns)?;
        check_condition(condition, Scope { columns: &columns, parameters }, budget)?;
    }
    Ok(if let JoinKind::Mark(_) = kind { [sides[0], &[Type::Boolean]].concat() } else { columns })
}
