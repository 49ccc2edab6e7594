//! Telling from a plan that at most one row of a table can meet its conditions.

use oubliette_protocol::{Comparison, Expr, Function, TableSchema, Type};

/// Whether `conditions`, on these `columns` of a table, give one value to each column of a unique
/// key.
pub(crate) fn fixes_key(schema: &TableSchema, columns: &[usize], conditions: &[&Expr]) -> bool {
    let column = |value: &Expr| {
        let (value, cast) = match value {
            Expr::Call(Function::Cast(to), operands) => (operands.first()?, Some(*to)),
            _ => (value, None),
        };
        let Expr::Column(at) = *value else { return None };
        let from = schema.columns[columns[at]].ty;
        cast.is_none_or(|to| keeps_apart(from, to)).then_some(columns[at])
    };
    let fixed = Vec::from_iter(conditions.iter().filter_map(|each| column(fixed_by(each)?)));
    schema.keys().any(|key| key.columns.iter().all(|column| fixed.contains(column)))
}

/// What `condition` allows only one value, the same in every row.
fn fixed_by(condition: &Expr) -> Option<&Expr> {
    match condition {
        Expr::Within { value, ranges } if matches!(ranges[..], [range] if range.single) => {
            Some(value)
        }
        Expr::Call(Function::Compare(Comparison::Equal), operands) => match &operands[..] {
            [value, other] | [other, value] if !other.reads_a_column() => Some(value),
            _ => None,
        },
        _ => None,
    }
}

/// Whether a cast never makes two values equal. One that does not fit fails, and is never cut.
fn keeps_apart(from: Type, to: Type) -> bool {
    match (from, to) {
        (Type::Varchar(_) | Type::Char(_), Type::Varchar(_))
        | (Type::Char(_), Type::Char(_))
        | (Type::SmallInt | Type::Int | Type::Real, Type::Double)
        | (Type::Date, Type::Timestamp) => true,
        _ => from.digits().zip(to.digits()).is_some_and(|((_, from), (_, to))| from <= to),
    }
}
