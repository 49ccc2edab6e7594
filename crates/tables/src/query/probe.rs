//! Finding the conditions that an index can serve.

use oubliette_operators::{Context, KeyRange};
use oubliette_primitives::{Buffer, Byte, Result, Rows, Space};
use oubliette_protocol::{Expr, Function, Plan, Range, TableSchema, Type};

use crate::storage::index::{index_on, looks_up_each};
use crate::storage::scan::Projection;
use crate::storage::table::Table;

/// Conditions on one indexed column.
pub(super) struct Probe<'a> {
    pub conditions: Vec<&'a Expr>,
    /// The conditions that are left to test.
    pub rest: Vec<&'a Expr>,
    pub index: usize,
    /// Single values, of which a row must have one; or else bounds that narrow one another.
    pub ranges: Vec<Range>,
    /// Whether at most one row can match.
    pub is_unique: bool,
    /// For a whole key of several columns, the value of each after the first.
    pub further: Vec<Range>,
}

impl<'a> Probe<'a> {
    /// The equality or short list of values that an index serves with the fewest rows, or else a
    /// filter that is nothing but bounds on one indexed column. Beside other conditions, the count of
    /// a range would show where its bounds fall among the rows.
    pub(super) fn find(
        (schema, table): (&TableSchema, &Table),
        columns: &[usize],
        conditions: &[&'a Expr],
    ) -> Option<Self> {
        if let Some(whole) = Self::whole_key(schema, columns, conditions) {
            return Some(whole);
        }
        let served = conditions.iter().enumerate().filter_map(|(at, expr)| {
            let Expr::Within { value, ranges } = expr else { return None };
            let Expr::Column(column) = **value else { return None };
            Some((at, index_on(schema, *columns.get(column)?)?, &ranges[..]))
        });
        let (lists, others): (Vec<_>, Vec<_>) =
            served.partition(|(.., ranges)| ranges.iter().all(|range| range.single));
        let lists = lists.into_iter().filter(|&(_, index, values)| {
            let per_value = table.per_value(schema, index);
            values.len() == 1
                || looks_up_each(values.len() as u64, per_value, table.scan_cost(schema))
        });
        let is_key = |index: usize| schema.key_on(&[schema.indexes[index].column]).is_some();
        let fewest = lists.min_by_key(|&(_, index, values)| {
            (values.len() as u64 * table.per_value(schema, index), !is_key(index), index)
        });
        if let Some((at, index, values)) = fewest {
            let mut rest = conditions.to_vec();
            let (conditions, is_unique) =
                (vec![rest.remove(at)], is_key(index) && values.len() == 1);
            let (ranges, further) = (values.to_vec(), Vec::new());
            return Some(Self { conditions, rest, index, ranges, is_unique, further });
        }
        let index = others.first()?.1;
        let bounds = others.iter().filter(|(_, on, ranges)| *on == index && ranges.len() == 1);
        let ranges = Vec::from_iter(bounds.map(|(.., ranges)| ranges[0]));
        (ranges.len() == conditions.len()).then(|| Self {
            conditions: conditions.to_vec(),
            rest: Vec::new(),
            index,
            ranges,
            is_unique: false,
            further: Vec::new(),
        })
    }

    /// One value for each column of a key of several that has an index.
    fn whole_key(schema: &TableSchema, columns: &[usize], conditions: &[&'a Expr]) -> Option<Self> {
        let value_of = |column: &usize| {
            conditions.iter().enumerate().find_map(|(at, expr)| {
                let Expr::Within { value, ranges } = expr else { return None };
                let (Expr::Column(read), [range]) = (&**value, &ranges[..]) else { return None };
                (range.single && columns.get(*read) == Some(column)).then_some((at, *range))
            })
        };
        schema.keys().filter(|key| key.columns.len() > 1).find_map(|key| {
            let index = schema.index_of(&key.columns)?;
            let (used, mut ranges): (Vec<_>, Vec<_>) =
                key.columns.iter().map(value_of).collect::<Option<_>>()?;
            let those = |is_used| {
                let all = conditions.iter().enumerate();
                all.filter(|(at, _)| used.contains(at) == is_used).map(|it| *it.1).collect()
            };
            let (conditions, rest, further) = (those(true), those(false), ranges.split_off(1));
            Some(Self { conditions, rest, index, ranges, is_unique: true, further })
        })
    }

    /// The key of each of its values.
    pub(super) fn sought<S: Space>(&self, space: &S, context: &Context) -> Result<Rows<S>> {
        if self.further.is_empty() {
            return KeyRange::distinct(space, context, &self.ranges);
        }
        let mut key = Buffer::default();
        for range in self.ranges.iter().chain(&self.further) {
            let (part, start) = (KeyRange::new(context, *range)?, key.len());
            key.resize(start + part.low().len())?;
            key[start..].copy_from_slice(part.low());
        }
        Rows::copy_of(space, key.len(), &key)
    }

    /// Whether it asks for single values, and not for a range.
    pub(super) fn is_list(&self) -> bool {
        self.ranges[0].single
    }

    /// A public bound on the rows that it finds in a table: for each value, or in its range.
    pub(super) fn most_found(&self, (schema, table): (&TableSchema, &Table)) -> u64 {
        if self.is_unique {
            1
        } else if self.is_list() {
            table.per_value(schema, self.index)
        } else {
            table.rows()
        }
    }

    /// The least and the greatest of its `keys`.
    pub(super) fn ends<'k>(&self, keys: &'k KeyRange) -> [&'k [Byte]; 2] {
        [keys.low(), if self.is_list() { keys.low() } else { keys.high() }]
    }

    /// The keys that lie in all the ranges.
    pub(super) fn keys(&self, context: &Context) -> Result<KeyRange> {
        let mut keys = KeyRange::new(context, self.ranges[0])?;
        for range in &self.ranges[1..] {
            keys.narrow(&KeyRange::new(context, *range)?);
        }
        Ok(keys)
    }
}

/// The operands of an `AND`, or the one condition.
pub(super) fn conjuncts(condition: &Expr) -> Vec<&Expr> {
    match condition {
        Expr::Call(Function::And, operands) => operands.iter().collect(),
        _ => vec![condition],
    }
}

/// The table, projection and conditions of a plan that is a scan, with or without a filter.
pub(super) fn filtered_scan(plan: &Plan) -> Option<(&str, Projection<'_>, Vec<&Expr>)> {
    let (scan, conditions) = match plan {
        Plan::Filter { input, condition } => (&**input, conjuncts(condition)),
        _ => (plan, Vec::new()),
    };
    let (Plan::Scan { table, columns } | Plan::Target { table, columns }) = scan else {
        return None;
    };
    Some((table, Projection { columns, has_slot: matches!(scan, Plan::Target { .. }) }, conditions))
}

/// The index on the column that `key` is, a value of the table's `columns`, perhaps under a cast that
/// `allows`.
pub(super) fn index_by(
    schema: &TableSchema,
    columns: &[usize],
    key: &Expr,
    allows: fn(Type, Type) -> bool,
) -> Option<usize> {
    match key {
        Expr::Column(at) => index_on(schema, *columns.get(*at)?),
        Expr::Call(Function::Cast(to), operands) => {
            let [Expr::Column(at)] = operands[..] else { return None };
            let column = *columns.get(at)?;
            allows(schema.columns[column].ty, *to).then(|| index_on(schema, column))?
        }
        _ => None,
    }
}

/// Whether a cast only adds bytes to the end of each cell.
pub(super) fn extends_cells(from: Type, to: Type) -> bool {
    let is_alike = (from.is_integer() && to.is_integer())
        || matches!((from, to), (Type::Varchar(_), Type::Varchar(_)));
    is_alike && from.cell_width() <= to.cell_width()
}

pub(super) fn keeps_order(from: Type, to: Type) -> bool {
    match (from, to) {
        (Type::Varchar(from), Type::Varchar(to)) | (Type::Char(from), Type::Char(to)) => from <= to,
        _ => from.is_integer() && to.digits().is_some(),
    }
}
