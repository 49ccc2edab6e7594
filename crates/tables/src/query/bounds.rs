//! Unique keys and public bounds on rows, derived from the catalog and the form of a plan.

use oubliette_protocol::{Comparison, Expr, Function, JoinKind, TableSchema, Type};

use super::picked::Trails;
use crate::storage::images::POSITION;
use crate::storage::scan::Projection;
use crate::storage::statistics::Values;
use crate::storage::table::Table;

/// The most keys that are followed through a plan.
const MOST_KEYS: usize = 16;

/// A column of a key, by its position, with its type if that is known.
type Part = (usize, Option<Type>);

/// What is public about the live rows of a step.
#[derive(Clone)]
pub(crate) struct Bounds {
    /// There are at most so many.
    pub most: u64,
    /// Sets of columns in which no two rows are equal, unless they hold a NULL there.
    keys: Vec<Vec<Part>>,
    /// Columns of a table, each with the most rows that share one of its values.
    groups: Vec<(Part, u64)>,
    pub trails: Trails,
}

impl Bounds {
    pub(crate) fn at_most(most: u64) -> Self {
        Self { most, keys: Vec::new(), groups: Vec::new(), trails: Trails::default() }
    }

    pub(crate) fn of_table(
        (schema, table): (&TableSchema, &Table),
        Projection { columns, has_slot }: Projection,
    ) -> Self {
        let part = |column: &usize| {
            Some((columns.iter().position(|at| at == column)?, Some(schema.columns[*column].ty)))
        };
        let keys = schema.keys().filter_map(|key| key.columns.iter().map(part).collect());
        let keys = has_slot.then(|| vec![(columns.len(), Some(POSITION))]).into_iter().chain(keys);
        let indexes = schema.indexes.iter().zip(&table.indexes);
        let groups = indexes.filter_map(|(index, stored)| {
            part(&index.column).zip(stored.values.map(Values::most_rows))
        });
        Self { keys: keys.collect(), groups: groups.collect(), ..Self::at_most(table.rows()) }
    }

    /// Those of the rows that meet the `conditions`.
    pub(crate) fn filtered(mut self, conditions: &[&Expr]) -> Self {
        let fixed = Vec::from_iter(conditions.iter().filter_map(|each| fixed_by(each)));
        let choices = |part: &Part| {
            fixed.iter().filter(|each| tells_apart(each.0, *part)).map(|each| each.1).min()
        };
        let rows = self.keys.iter().filter_map(|key| {
            key.iter().try_fold(1_u64, |rows, part| Some(rows.saturating_mul(choices(part)?)))
        });
        let grouped =
            self.groups.iter().filter_map(|(part, most)| Some(most.saturating_mul(choices(part)?)));
        self.most = rows.chain(grouped).fold(self.most, u64::min);
        if !conditions.is_empty() {
            let mut trails = std::mem::take(&mut self.trails);
            trails.pick(&Vec::from_iter(fixed.iter().map(|it| it.0)), |at| self.is_key(at));
            self.trails = trails;
        }
        self
    }

    /// Whether the `conditions` give one value to each column of a unique key.
    pub(crate) fn fixes_key(&self, conditions: &[&Expr]) -> bool {
        Self { keys: self.keys.clone(), ..Self::at_most(u64::MAX) }.filtered(conditions).most == 1
    }

    /// Whether no two rows have the same value in this column.
    pub(crate) fn is_key(&self, column: usize) -> bool {
        self.most <= 1 || self.keys.iter().any(|key| key.iter().all(|part| part.0 == column))
    }

    pub(crate) fn projected(&self, columns: &[Expr]) -> Self {
        let part = |part: &Part| {
            let at = columns.iter().position(|value| tells_apart(value, *part))?;
            Some(match columns[at] {
                Expr::Call(Function::Cast(to), _) => (at, Some(to)),
                _ => (at, part.1),
            })
        };
        let keys = self.keys.iter().filter_map(|key| key.iter().map(part).collect());
        let groups = self.groups.iter().filter_map(|(of, most)| Some((part(of)?, *most)));
        let trails = self.trails.projected(columns);
        Self { most: self.most, keys: keys.collect(), groups: groups.collect(), trails }
    }

    /// Those of the groups by so many `keys`.
    pub(crate) fn grouped(&self, keys: usize) -> Self {
        match keys {
            0 => Self::at_most(1),
            _ => Self {
                keys: vec![(0..keys).map(|at| (at, None)).collect()],
                ..Self::at_most(self.most)
            },
        }
    }

    /// For each side of a join on `keys`, the most partners that a row of the other has in it.
    pub(crate) fn partners(sides: [&Self; 2], keys: &[[Expr; 2]]) -> [u64; 2] {
        [0, 1].map(|at| {
            let is_joined = |part: &Part| keys.iter().any(|key| tells_apart(&key[at], *part));
            let by_key = sides[at].keys.iter().filter(|key| key.iter().all(is_joined)).map(|_| 1);
            let by_group = sides[at].groups.iter().filter(|(part, _)| is_joined(part));
            by_key.chain(by_group.map(|(_, most)| *most)).fold(sides[at].most, u64::min)
        })
    }

    /// The most pairs in a join whose sides have so many `partners` for a row of the other.
    pub(crate) fn pairs([left, right]: [&Self; 2], kind: &JoinKind, partners: [u64; 2]) -> u64 {
        let outer = u64::from(*kind != JoinKind::Inner);
        let by_right = right.most.saturating_mul(partners[0]).saturating_add(outer * left.most);
        left.most.saturating_mul(partners[1].max(outer)).min(by_right)
    }

    /// Those of a join whose left side has `width` columns.
    pub(crate) fn joined(
        sides @ [left, right]: [&Self; 2],
        (width, keys): (usize, &[[Expr; 2]]),
        kind: &JoinKind,
        partners: [u64; 2],
    ) -> Self {
        let unique = partners.map(|most| most <= 1);
        let trails = Trails::joined(sides.map(|it| &it.trails), (width, keys), kind, unique);
        if let JoinKind::Mark(_) = kind {
            return Self { trails, ..left.clone() };
        }
        let mut joined = Self { trails, ..Self::at_most(Self::pairs(sides, kind, partners)) };
        // The rows of a side are not repeated if each has at most one partner.
        for (side, first, partners) in [(left, 0, partners[1]), (right, width, partners[0])] {
            let shifted = |&(at, ty): &Part| (first + at, ty);
            if partners <= 1 {
                joined.keys.extend(side.keys.iter().map(|key| key.iter().map(shifted).collect()));
                joined.groups.extend(side.groups.iter().map(|(part, most)| (shifted(part), *most)));
            }
        }
        // Either of two columns that an inner join equates may stand for the other.
        for key in keys.iter().filter(|_| *kind == JoinKind::Inner) {
            let &[Expr::Column(left), Expr::Column(right)] = key else { continue };
            let pairs = [[left, width + right], [width + right, left]];
            let other = |part: &Part| Some((pairs.iter().find(|it| it[0] == part.0)?[1], None));
            let known = joined.keys.iter().filter(|key| key.iter().any(|it| other(it).is_some()));
            let more = known.map(|key| key.iter().map(|it| other(it).unwrap_or(*it)).collect());
            joined.keys.extend(Vec::from_iter(more));
            joined.keys.truncate(MOST_KEYS);
        }
        joined.keys.truncate(MOST_KEYS);
        joined.groups.truncate(MOST_KEYS);
        joined
    }
}

/// Whether `value` differs wherever this column does.
fn tells_apart(value: &Expr, (column, ty): Part) -> bool {
    match value {
        Expr::Call(Function::Cast(to), operands) => {
            operands[..] == [Expr::Column(column)] && ty.is_some_and(|ty| keeps_apart(ty, *to))
        }
        _ => *value == Expr::Column(column),
    }
}

/// What `condition` allows only some values, the same in every row, and how many.
fn fixed_by(condition: &Expr) -> Option<(&Expr, u64)> {
    match condition {
        Expr::Within { value, ranges } if ranges.iter().all(|range| range.single) => {
            Some((value, ranges.len() as u64))
        }
        Expr::Call(Function::Compare(Comparison::Equal), operands) => match &operands[..] {
            [value, other] | [other, value] if !other.reads_a_column() => Some((value, 1)),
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
