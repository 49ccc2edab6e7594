//! The subqueries of an `UPDATE` or a `DELETE`.

use serde::{Deserialize, Serialize};

use crate::bounded::Budget;
use crate::limits::MAX_MEMBERS;
use crate::types::check_row;
use crate::{Expr, Failure, Plan, Result, Scope, SqlState, TableSchema, Type};

/// What a change needs of other rows. All of it is computed before anything changes.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Subqueries {
    /// A plan of one column that is run first, for the parameters that its [`Plan::Let`]s set.
    pub values: Option<Plan>,
    /// Each adds a column to the table's, as a [`Plan::Member`] with this value and set does.
    pub members: Vec<(Expr, Plan)>,
    /// `BOOLEAN`s over all those columns, which a row must meet beside the change's own condition.
    pub conditions: Vec<Expr>,
}

impl Subqueries {
    /// The plans, in the order in which they run.
    pub fn plans(&self) -> impl Iterator<Item = &Plan> {
        self.values.iter().chain(self.members.iter().map(|(_, set)| set))
    }

    /// The expressions that read the rows of the table.
    pub fn exprs(&self) -> impl Iterator<Item = &Expr> {
        self.members.iter().map(|(value, _)| value).chain(&self.conditions)
    }

    /// Fails unless they keep the rules, for a table whose row is that of `scope`.
    pub(crate) fn check(&self, scope: Scope<'_>, tables: &[TableSchema]) -> Result<()> {
        if self.members.len() > MAX_MEMBERS {
            let message =
                format!("an UPDATE or DELETE has at most {MAX_MEMBERS} tests of IN (query)");
            return Err(Failure::new(SqlState::TOO_COMPLEX, message)
                .with_help("join the queries by UNION, or split the statement"));
        }
        let (parameters, budget) = (scope.parameters, &mut Budget::default());
        let types =
            self.plans().map(|plan| match plan.check_within(tables, parameters, budget)?[..] {
                [ty] => Ok(ty),
                _ => Err(Failure::malformed("a subquery does not have one column")),
            });
        let sets = types.collect::<Result<Vec<_>>>()?.split_off(self.values.iter().len());

        let mut columns = scope.columns.to_vec();
        for (at, expr) in self.exprs().enumerate() {
            let ty = expr.check_within(Scope { columns: &columns, parameters }, budget)?;
            if !ty.agrees_with(sets.get(at).copied().unwrap_or(Type::Boolean)) {
                return Err(Failure::malformed("a test of a subquery has the wrong type"));
            }
            columns.extend(sets.get(at).map(|_| Type::Boolean));
        }
        check_row(&columns)
    }
}
