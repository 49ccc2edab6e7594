//! `UNNEST` in `FROM`, of arrays that are literals or parameters.

use oubliette_protocol::{Failure, Result, Type, Value};
use sqlparser::ast;

use super::{Relation, Slot};
use crate::expr::{Binder, Detail, Literal};
use crate::logical::{Node, column};
use crate::names::fold;
use crate::planner::Planner;

impl Planner<'_> {
    /// One row for each element of the longest array. The plan shows their number rounded up to a
    /// power of two.
    pub(super) fn unnest<'q>(
        &mut self,
        arrays: &[ast::Expr],
        with_ordinality: bool,
        alias: Option<&'q ast::TableAlias>,
    ) -> Result<Relation<'q>> {
        let name = match (arrays, alias) {
            ([_], Some(alias)) => fold(&alias.name)?,
            _ => "unnest".into(),
        };
        let mut lists = Vec::new();
        for array in arrays {
            let array = Binder::new(self, &[], "UNNEST").bind(array)?;
            let Some(Type::Array(element)) = array.kind() else {
                let failure = Failure::unsupported(format!("UNNEST of {}", array.family()));
                return Err(failure.with_help("cast it to an array, as in $1::int[]"));
            };
            let elements = self.elements(array, None)?.unwrap_or_default();
            let values = elements.iter().map(|literal| literal.cast(element.ty()));
            lists.push((name.clone(), element.ty(), values.collect::<Result<Vec<_>>>()?));
        }
        let count = lists.iter().map(|(.., values)| values.len()).max().unwrap_or(0);
        if with_ordinality {
            let numbers = (1..=count as i64).map(Value::from).collect();
            lists.push(("ordinality".into(), Type::BigInt, numbers));
        }
        lists.push(("".into(), Type::Boolean, vec![true.into(); count]));

        let rows = count.next_power_of_two();
        self.charge(rows * lists.len())?;
        let (mut slots, mut parts) = (Vec::new(), vec![Vec::new(); rows]);
        for (name, ty, mut values) in lists {
            let ty = Literal::class_of(&values, ty)?;
            let slot = Slot::new(name, ty, Detail::TEXT, self.columns.add(ty));
            slots.push(Slot { table: Some("unnest".into()), ..slot });
            values.resize(rows, Value::Null);
            for (part, value) in parts.iter_mut().zip(values) {
                part.push((self.columns.add(ty), self.constant(value, ty)?.expr));
            }
        }
        let part = |values: Vec<(_, _)>| {
            let ids = values.iter().map(|(id, _)| *id).collect();
            (Node::OneRow.map(values), ids)
        };
        let columns = slots.iter().map(|slot| slot.id).collect();
        let node = Node::Union { columns, parts: parts.into_iter().map(part).collect() };
        let is_given = slots.pop().map(|slot| column(slot.id));
        Ok(Relation { node: node.filter(is_given.into_iter().collect()), slots })
    }
}
