//! What a write does beside storing its rows, and the calls that a query makes on sequences.

use serde::{Deserialize, Serialize};

use crate::bounded::Budget;
use crate::{Expr, Failure, Result, Scope, TableSchema, Type, find_table};

/// The optional parts of an `INSERT`, an `UPDATE` or a `DELETE`.
///
/// The rows that a write makes are its *draft*. A column there has the type of its value, which
/// may be wider or narrower than the table's.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Clauses {
    /// Columns whose [default cells](crate::DEFAULT_CELL) are drawn from a sequence of this name,
    /// and not from their own.
    pub draws: Vec<(usize, String)>,
    /// What becomes of an inserted row whose key is taken.
    pub conflict: Option<Box<Conflict>>,
    /// What to return of each row of the draft. That of a change goes on as its plan's rows do.
    pub returning: Vec<Expr>,
}

/// `ON CONFLICT`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Conflict {
    /// The positions among the table's constraints of the keys that count.
    pub keys: Vec<usize>,
    /// The new values of the row that has the key, of which there is then just one. They are
    /// computed from that row, its slot and the proposed row. With none, nothing is done.
    pub assignments: Vec<(usize, Expr)>,
    /// What those rows must meet for the change to be made.
    pub condition: Option<Expr>,
}

/// A call on a sequence for each row of a result, which gives the value of one column.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SequenceCall {
    /// The name of the sequence.
    pub sequence: String,
    /// The position of a `BIGINT`.
    pub column: usize,
    /// What is done.
    pub function: SequenceFunction,
}

/// The function of a [`SequenceCall`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum SequenceFunction {
    /// `nextval`.
    Next,
    /// `currval`.
    Current,
    /// `setval` to the column's value. The `BOOLEAN` at this position says whether that is used up.
    Set(usize),
}

impl SequenceCall {
    pub(crate) fn check(&self, row: &[Type], tables: &[TableSchema]) -> Result<()> {
        find_table(tables, &self.sequence)?.expect("sequence")?;
        let has_flag = match self.function {
            SequenceFunction::Set(flag) => row.get(flag) == Some(&Type::Boolean),
            _ => true,
        };
        match has_flag && row.get(self.column) == Some(&Type::BigInt) {
            true => Ok(()),
            false => Err(Failure::malformed("a call on a sequence has the wrong types")),
        }
    }
}

/// The types of the rows of `scope`, once the `assignments` to columns of `table` are made.
pub(crate) fn assigned(
    table: &[Type],
    assignments: &[(usize, Expr)],
    scope: Scope<'_>,
    budget: &mut Budget,
) -> Result<Vec<Type>> {
    let (mut unassigned, mut types) =
        (Vec::from_iter(table.iter().map(Some)), scope.columns.to_vec());
    for (column, value) in assignments {
        let ty = value.check_within(scope, budget)?;
        if !unassigned.get_mut(*column).and_then(Option::take).is_some_and(|own| own.is_like(ty)) {
            return Err(Failure::malformed("an assignment does not suit its column"));
        }
        types[*column] = ty;
    }
    Ok(types)
}

impl Conflict {
    /// The types of the draft, for `proposed` rows.
    pub(crate) fn check(
        &self,
        table: &TableSchema,
        [proposed, parameters]: [&[Type]; 2],
        budget: &mut Budget,
    ) -> Result<Vec<Type>> {
        let is_key = |at: &usize| table.constraints.get(*at).is_some_and(|each| each.is_key());
        let is_sound = self.keys.iter().all(is_key)
            && self.keys.is_sorted_by(|a, b| a < b)
            && (self.assignments.is_empty() || self.keys.len() == 1);
        let stored = table.types();
        let scope =
            Scope { columns: &[&stored[..], &[Type::BigInt], proposed].concat(), parameters };
        let condition =
            self.condition.as_ref().map(|it| it.check_within(scope, budget)).transpose()?;
        if !is_sound || condition.is_some_and(|ty| ty != Type::Boolean) {
            return Err(Failure::malformed("a conflict has no such key or condition"));
        } else if self.assignments.is_empty() {
            return Ok(proposed.to_vec());
        }
        let changed = assigned(&stored, &self.assignments, scope, budget)?;
        Ok(proposed.iter().zip(changed).map(|(new, changed)| new.at_least(changed)).collect())
    }
}

impl Clauses {
    /// The types of what is returned, of a `draft` for `table`.
    pub(crate) fn check(
        &self,
        (table, tables): (&TableSchema, &[TableSchema]),
        draft: Scope<'_>,
        budget: &mut Budget,
    ) -> Result<Vec<Type>> {
        for (column, sequence) in &self.draws {
            find_table(tables, sequence)?.expect("sequence")?;
            if !table.columns.get(*column).is_some_and(|column| column.ty.is_integer()) {
                return Err(Failure::malformed("a sequence fills a column that is no integer"));
            }
        }
        let types = self.returning.iter().map(|value| value.check_within(draft, budget));
        let types = types.collect::<Result<Vec<_>>>()?;
        crate::types::check_row(&types).map(|()| types)
    }
}
