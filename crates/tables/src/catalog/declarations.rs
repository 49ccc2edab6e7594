//! Between what was declared of a table and its [`stored`] form.

use oubliette_primitives::Result;
use oubliette_protocol::{
    Check, ColumnDefault, Constraint, Deferral, Expr, Hidden, Kind, OnDelete, Range, Reference,
    Rule, Sequence, Type, View,
};

use super::DAMAGED;
use super::stored::{self, Term};

pub(super) fn open_kind(kind: stored::Kind) -> Kind {
    match kind {
        stored::Kind::Table => Kind::Table,
        stored::Kind::Sequence { bytes, start, increment, min, max, cycle } => {
            let mut narrow = [Type::SmallInt, Type::Int].into_iter();
            let ty = narrow.find(|ty| ty.payload_width() == bytes).unwrap_or(Type::BigInt);
            Kind::Sequence(Sequence { ty, start, increment, min, max, cycle })
        }
        stored::Kind::View(reads, compiled) => {
            Kind::View(View { reads, compiled, hidden: Hidden::default() })
        }
        stored::Kind::Schema => Kind::Namespace,
    }
}

pub(super) fn store_kind(kind: &Kind) -> stored::Kind {
    match *kind {
        Kind::Table => stored::Kind::Table,
        Kind::Sequence(Sequence { ty, start, increment, min, max, cycle }) => {
            stored::Kind::Sequence { bytes: ty.payload_width(), start, increment, min, max, cycle }
        }
        Kind::View(ref view) => stored::Kind::View(view.reads.clone(), view.compiled),
        Kind::Namespace => stored::Kind::Schema,
    }
}

/// The default of a column of type `ty`.
pub(super) fn open_default(default: stored::ColumnDefault, ty: Type) -> ColumnDefault {
    match default {
        stored::ColumnDefault::Constant(width) => {
            ColumnDefault::Constant(width.map_or(ty, |width| ty.with_width(width)))
        }
        stored::ColumnDefault::Computed => ColumnDefault::Computed,
        stored::ColumnDefault::Sequence(name) => ColumnDefault::Sequence(name),
        stored::ColumnDefault::Identity(sequence, always) => {
            ColumnDefault::Identity { sequence, always }
        }
    }
}

pub(super) fn store_default(default: &ColumnDefault) -> stored::ColumnDefault {
    match default.clone() {
        ColumnDefault::Constant(ty) => stored::ColumnDefault::Constant(ty.width()),
        ColumnDefault::Computed => stored::ColumnDefault::Computed,
        ColumnDefault::Sequence(name) => stored::ColumnDefault::Sequence(name),
        ColumnDefault::Identity { sequence, always } => {
            stored::ColumnDefault::Identity(sequence, always)
        }
    }
}

pub(super) fn open_constraint(
    stored::Constraint { name, columns, rule }: stored::Constraint,
) -> Result<Constraint> {
    let rule = match rule {
        stored::Rule::PrimaryKey => Rule::PrimaryKey,
        stored::Rule::Unique => Rule::Unique,
        stored::Rule::UniqueIndex => Rule::UniqueIndex,
        stored::Rule::References { table, columns, restricts_update, on_delete, deferred } => {
            let on_delete = match on_delete {
                stored::OnDelete::NoAction => OnDelete::NoAction,
                stored::OnDelete::Restrict => OnDelete::Restrict,
                stored::OnDelete::Cascade => OnDelete::Cascade,
                stored::OnDelete::SetNull => OnDelete::SetNull,
            };
            let deferral = match deferred {
                None => Deferral::Never,
                Some(false) => Deferral::Immediate,
                Some(true) => Deferral::Deferred,
            };
            Rule::References(Reference { table, columns, restricts_update, on_delete, deferral })
        }
        stored::Rule::Check { terms, columns, parameters, serial } => {
            let condition = open_condition(terms).ok_or(DAMAGED)?;
            Rule::Check(Check { condition, columns, parameters, serial, hidden: Hidden::default() })
        }
    };
    Ok(Constraint { name, columns, rule })
}

pub(super) fn store_constraint(constraint: &Constraint) -> stored::Constraint {
    let Constraint { name, columns, rule } = constraint.clone();
    let rule = match rule {
        Rule::PrimaryKey => stored::Rule::PrimaryKey,
        Rule::Unique => stored::Rule::Unique,
        Rule::UniqueIndex => stored::Rule::UniqueIndex,
        Rule::References(Reference { table, columns, restricts_update, on_delete, deferral }) => {
            let on_delete = match on_delete {
                OnDelete::NoAction => stored::OnDelete::NoAction,
                OnDelete::Restrict => stored::OnDelete::Restrict,
                OnDelete::Cascade => stored::OnDelete::Cascade,
                OnDelete::SetNull => stored::OnDelete::SetNull,
            };
            let deferred = (deferral != Deferral::Never).then_some(deferral == Deferral::Deferred);
            stored::Rule::References { table, columns, restricts_update, on_delete, deferred }
        }
        Rule::Check(Check { condition, columns, parameters, serial, hidden: _ }) => {
            let mut terms = Vec::new();
            store_condition(&condition, &mut terms);
            stored::Rule::Check { terms, columns, parameters, serial }
        }
    };
    stored::Constraint { name, columns, rule }
}

fn open_condition(terms: Vec<Term>) -> Option<Expr> {
    let mut values = Vec::new();
    for term in terms {
        let value = match term {
            Term::Column(at) => Expr::Column(at),
            Term::Parameter(at) => Expr::Parameter(at),
            Term::Within(ranges) => {
                let ranges =
                    ranges.into_iter().map(|(low, high, single)| Range { low, high, single });
                Expr::Within { value: Box::new(values.pop()?), ranges: ranges.collect() }
            }
            Term::Call(function, count) => {
                Expr::Call(function, values.split_off(values.len().checked_sub(count)?))
            }
        };
        values.push(value);
    }
    values.pop()
}

fn store_condition(expr: &Expr, terms: &mut Vec<Term>) {
    let term = match expr {
        Expr::Column(at) => Term::Column(*at),
        Expr::Parameter(at) => Term::Parameter(*at),
        Expr::Within { value, ranges } => {
            store_condition(value, terms);
            Term::Within(ranges.iter().map(|range| (range.low, range.high, range.single)).collect())
        }
        Expr::Call(function, operands) => {
            operands.iter().for_each(|operand| store_condition(operand, terms));
            Term::Call(*function, operands.len())
        }
    };
    terms.push(term);
}
