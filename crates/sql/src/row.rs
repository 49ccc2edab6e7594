//! Expressions over one row of a table, outside any plan: those of `RETURNING`, `ON CONFLICT`,
//! `CHECK` and `USING`.

use std::borrow::Cow;
use std::collections::BTreeMap;

use oubliette_protocol::limits::MAX_COLUMNS;
use oubliette_protocol::{
    Column, Expr, Failure, Function, Result, SqlState, TableSchema, Type, quote,
};
use sqlparser::ast::{SelectItem, SelectItemQualifiedWildcardKind};

use crate::expr::{Binder, Detail, Typed};
use crate::logical::{ColumnId, Node, parts_of, substitute};
use crate::names::{fold, unsupported};
use crate::planner::Planner;
use crate::query::{Slot, label};

/// The columns of a row by their names.
#[derive(Default)]
pub(crate) struct RowScope {
    pub(crate) slots: Vec<Slot<'static>>,
    /// What each stands for, in terms of positions in the row.
    pub(crate) values: BTreeMap<ColumnId, Expr>,
}

impl RowScope {
    pub(crate) fn join(&mut self, other: Self) {
        self.slots.extend(other.slots);
        self.values.extend(other.values);
    }
}

impl Planner<'_> {
    /// The columns of `table` under an `alias`, in a row that has them as `types` from `first` on.
    pub(crate) fn row_scope(
        &mut self,
        table: &TableSchema,
        types: &[Type],
        alias: &str,
        first: usize,
    ) -> Result<RowScope> {
        self.spend_on_slots(types.len())?;
        let mut row = RowScope::default();
        for (at, (column, &ty)) in table.columns.iter().zip(types).enumerate() {
            let stored =
                Typed { expr: Expr::Column(first + at), ty, detail: Detail::of_column(column) };
            let value = self.filled(column, &stored)?.unwrap_or(stored);
            let id = self.columns.add(value.ty);
            let mut slot = Slot::new(Cow::Owned(column.name.clone()), value.ty, value.detail, id);
            slot.table = Some(Cow::Owned(alias.into()));
            self.declared.insert(id, (column.length, column.is_text));
            row.slots.push(slot);
            row.values.insert(id, value.expr);
        }
        Ok(row)
    }

    /// The value of a `CHAR` column with its spaces, if it is not `stored` as wide as it is long.
    pub(crate) fn filled(&mut self, column: &Column, stored: &Typed) -> Result<Option<Typed>> {
        let (Type::Char(width), Some(length)) = (stored.ty, column.length) else { return Ok(None) };
        if width == length {
            return Ok(None);
        }
        let text = self.fill_with_spaces(stored.clone(), length)?;
        Typed::call(Function::Cast(Type::Bpchar(text.ty.width().unwrap_or(1))), vec![text])
            .map(Some)
    }

    /// An expression of `clause` over the slots of `row`, in terms of positions.
    pub(crate) fn by_position(
        &mut self,
        row: &RowScope,
        mut expr: Expr,
        clause: &str,
    ) -> Result<Expr> {
        let is_subquery = |part: &Expr| match part {
            Expr::Column(id) => !row.values.contains_key(id),
            Expr::Parameter(at) => self.parameters.is_computed(*at),
            _ => false,
        };
        if parts_of(&expr).any(is_subquery) {
            return Err(Failure::unsupported(format!("a subquery or a random value in {clause}")));
        }
        substitute(&mut expr, &mut |part| {
            if let Expr::Column(id) = part { row.values.get(id).cloned() } else { None }
        });
        Ok(expr)
    }

    /// As [`by_position`](Self::by_position), for a whole column of a table that is rewritten. That
    /// may be a random value, since it is computed just once.
    pub(crate) fn stored_anew(&mut self, row: &RowScope, expr: Expr, clause: &str) -> Result<Expr> {
        match (&expr, self.subqueries.waiting.last()) {
            (Expr::Column(id), Some((_, Node::Map { columns, .. }))) if columns[0].0 == *id => {
                Ok(columns[0].1.clone())
            }
            _ => self.by_position(row, expr, clause),
        }
    }

    /// The values of the `items` after `RETURNING`, which become the statement's output.
    pub(crate) fn returning(
        &mut self,
        slots: &[Slot<'_>],
        items: Option<&[SelectItem]>,
    ) -> Result<Vec<Expr>> {
        let mut values = Vec::new();
        for item in items.unwrap_or_default() {
            let (expr, name) = match item {
                SelectItem::UnnamedExpr(expr) => (expr, label(expr)),
                SelectItem::ExprWithAlias { expr, alias } => (expr, fold(alias)?),
                _ => {
                    let all = wildcard(slots, item)?;
                    values.extend(
                        all.into_iter().map(|slot| (slot.name.to_string(), Typed::column(slot))),
                    );
                    self.spend_on_slots(slots.len())?;
                    continue;
                }
            };
            let term = Binder::new(self, slots, "RETURNING").bind(expr)?;
            values.push((name.into_owned(), self.settle(term)?));
        }
        if values.len() > MAX_COLUMNS {
            return Err(Failure::too_complex());
        }
        let slot = |(name, value): &(String, Typed)| {
            let id =
                if let Expr::Column(id) = value.expr { id } else { self.columns.add(value.ty) };
            Slot::new(Cow::Owned(name.clone()), value.ty, value.detail, id)
        };
        self.returned = values.iter().map(slot).collect();
        Ok(values.into_iter().map(|(_, value)| value.expr).collect())
    }

    /// The column of a result that `slot` is. One that is a table's, unchanged, keeps its length.
    pub(crate) fn result_column(&self, slot: &Slot<'_>) -> Column {
        let stored = self
            .columns
            .origin(slot.id)
            .and_then(|it| self.tables[it.table].columns.get(it.column));
        let declared =
            stored.map(|it| (it.length, it.is_text)).or(self.declared.get(&slot.id).copied());
        let mut column = Column::new(slot.name.clone(), slot.ty);
        (column.length, column.is_text) = declared.unwrap_or((column.length, slot.detail.is_text));
        column
    }
}

/// The slots that `*` or `table.*` stands for.
fn wildcard<'s, 'q>(slots: &'s [Slot<'q>], item: &SelectItem) -> Result<Vec<&'s Slot<'q>>> {
    let table = match item {
        SelectItem::Wildcard(_) if item.to_string() == "*" => return Ok(slots.iter().collect()),
        SelectItem::QualifiedWildcard(SelectItemQualifiedWildcardKind::ObjectName(name), _)
            if item.to_string().ends_with(".*") =>
        {
            fold(crate::path::parts(name)?.1)?
        }
        other => return Err(unsupported("the item", other)),
    };
    let own = Vec::from_iter(slots.iter().filter(|slot| slot.table.as_ref() == Some(&table)));
    match own.is_empty() {
        true => Err(Failure::new(
            SqlState::UNDEFINED_TABLE,
            format!("there is no table {} here", quote(&table)),
        )),
        false => Ok(own),
    }
}
