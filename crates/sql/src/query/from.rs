//! `FROM`, and the names that it brings into scope.

use std::borrow::Cow;
use std::mem::discriminant;

use oubliette_protocol::{
    Comparison, Expr, Failure, Plan, Result, SqlState, TableSchema, Type, quote,
};
use sqlparser::ast::{self, JoinConstraint, JoinOperator, TableFactor};

use super::join::{Kept, Product};
use super::{Relation, Slot};
use crate::expr::{Binder, Detail, Typed};
use crate::names::{self, SCHEMA, fold, place, refuse, unknown_column, unsupported};
use crate::planner::Planner;

pub(super) const DUPLICATE_ALIAS: SqlState = SqlState(*b"42712");

/// Tables that are yet to be joined, and the names of their columns.
pub(crate) struct Sources<'q> {
    pub(super) product: Product,
    pub(crate) slots: Vec<Slot<'q>>,
}

impl<'q> From<Relation<'q>> for Sources<'q> {
    fn from(Relation { plan, slots }: Relation<'q>) -> Self {
        Self { product: Product::of(plan), slots }
    }
}

impl<'a> Planner<'a> {
    pub(crate) fn from<'q>(&mut self, from: &'q [ast::TableWithJoins]) -> Result<Sources<'q>>
    where
        'a: 'q,
    {
        let Some((first, rest)) = from.split_first() else {
            return Ok(Relation { plan: Plan::OneRow, slots: Vec::new() }.into());
        };
        rest.iter().try_fold(self.joins(first)?, |left, next| {
            let right = self.joins(next)?;
            self.join(left, right, Kept::Pairs, &JoinConstraint::None)
        })
    }

    fn joins<'q>(&mut self, tables: &'q ast::TableWithJoins) -> Result<Sources<'q>>
    where
        'a: 'q,
    {
        let mut left = self.factor(&tables.relation)?;
        for ast::Join { relation, global, join_operator } in &tables.joins {
            refuse(&[(*global, "GLOBAL JOIN")])?;
            let (kept, constraint) = read_join(join_operator)?;
            let right = self.factor(relation)?;
            left = self.join(left, right, kept, constraint)?;
        }
        Ok(left)
    }

    fn join<'q>(
        &mut self,
        left: Sources<'q>,
        right: Sources<'q>,
        kept: Kept,
        constraint: &JoinConstraint,
    ) -> Result<Sources<'q>> {
        self.charge_step()?;
        let split = left.slots.len();
        self.spend(split + right.slots.len())?;
        let mut slots = side_by_side(left.slots, right.slots)?;
        let conditions = match constraint {
            JoinConstraint::None => Vec::new(),
            JoinConstraint::On(on) => {
                vec![Binder::new(self, &slots, "ON").condition(on, "ON")?.expr]
            }
            JoinConstraint::Using(names) => {
                let names = names.iter().map(|name| names::unqualified(name).cloned());
                self.using(&mut slots, split, &names.collect::<Result<Vec<_>>>()?, kept)?
            }
            JoinConstraint::UsingAlias(..) => return Err(Failure::unsupported("USING ... AS")),
            JoinConstraint::Natural => {
                self.spend(split * (slots.len() - split))?;
                let names = shared_names(&slots[..split], &slots[split..]);
                self.using(&mut slots, split, &names, kept)?
            }
        };
        Ok(Sources { product: left.product.join(right.product, kept, conditions), slots })
    }

    /// The equalities of `USING`. One column of each pair then stands for both, at the front of `*`.
    fn using(
        &mut self,
        slots: &mut [Slot<'_>],
        split: usize,
        names: &[ast::Ident],
        kept: Kept,
    ) -> Result<Vec<Expr>> {
        self.spend(names.len() * slots.len())?;
        slots.iter_mut().for_each(|slot| slot.rank = slot.rank.map(|rank| rank + names.len()));
        let mut conditions = Vec::new();
        for (rank, name) in names.iter().enumerate() {
            if names[..rank].iter().any(|earlier| fold(earlier) == fold(name)) {
                let message = format!("USING names {} twice", quote(&fold(name)?));
                return Err(Failure::new(SqlState::DUPLICATE_COLUMN, message));
            }
            let name = std::slice::from_ref(name);
            let left = resolve(&slots[..split], name)?;
            let right = split + resolve(&slots[split..], name)?;
            let [a, b] = [left, right].map(|at| Typed::merged(at, &slots[at]));
            let both = |is: fn(Type) -> bool| is(a.ty) && is(b.ty);
            let alike = discriminant(&a.ty) == discriminant(&b.ty)
                || [Type::is_integer, Type::is_numeric, Type::is_char].into_iter().any(both);
            let is_widened = both(Type::is_integer) && a.ty.cell_width() < b.ty.cell_width();
            let ty = if is_widened { b.ty } else { a.ty };
            conditions.push(self.compare(a.into(), Comparison::Equal, b.into())?.expr);
            if !alike {
                let failure = Failure::unsupported("USING on columns of different types");
                return Err(failure.with_help("compare them with ON"));
            }
            let is_right = kept == Kept::Right || (kept == Kept::Pairs && is_widened);
            let (shown, hidden) = if is_right { (right, left) } else { (left, right) };
            slots[shown].widened = Some(ty).filter(|ty| ty.is_integer() && *ty != slots[shown].ty);
            (slots[shown].rank, slots[hidden].rank) = (Some(rank), None);
        }
        Ok(conditions)
    }

    fn factor<'q>(&mut self, factor: &'q TableFactor) -> Result<Sources<'q>>
    where
        'a: 'q,
    {
        let (mut relation, alias) = match factor {
            TableFactor::Table {
                name,
                alias,
                args,
                with_hints,
                version,
                with_ordinality,
                partitions,
                json_path,
                sample,
                index_directives,
                inheritance,
            } => {
                refuse(&[
                    (args.is_some(), "a function in FROM"),
                    (sample.is_some(), "TABLESAMPLE"),
                    (*with_ordinality, "WITH ORDINALITY"),
                    (inheritance.is_some(), "ONLY or * on a table"),
                    (!with_hints.is_empty() || !index_directives.is_empty(), "a table hint"),
                    (version.is_some(), "a table version"),
                    (!partitions.is_empty(), "PARTITION"),
                    (json_path.is_some(), "a path after a table"),
                ])?;
                match self.named_query(name)? {
                    Some(relation) => (relation, alias),
                    None => (scan(names::table(self.tables, name)?), alias),
                }
            }
            TableFactor::Derived { lateral, subquery, alias, sample } => {
                refuse(&[(*lateral, "LATERAL"), (sample.is_some(), "TABLESAMPLE")])?;
                (self.query(subquery, &[])?, alias)
            }
            TableFactor::NestedJoin { table_with_joins, alias } => {
                refuse(&[(alias.is_some(), "an alias for a join")])?;
                return self.joins(table_with_joins);
            }
            other => return Err(unsupported("in FROM,", other)),
        };
        self.spend_on_slots(relation.slots.len())?;
        if let Some(alias) = alias {
            rename(&mut relation.slots, alias)?;
        }
        Ok(relation.into())
    }
}

/// What `NATURAL` joins on.
fn shared_names(left: &[Slot<'_>], right: &[Slot<'_>]) -> Vec<ast::Ident> {
    let is_shared = |slot: &&Slot<'_>| {
        slot.rank.is_some() && right.iter().any(|its| its.rank.is_some() && its.name == slot.name)
    };
    let mut shared: Vec<_> = left.iter().filter(is_shared).collect();
    shared.sort_by_key(|slot| slot.rank);
    shared.into_iter().map(|slot| ast::Ident::with_quote('"', &*slot.name)).collect()
}

fn read_join(operator: &JoinOperator) -> Result<(Kept, &JoinConstraint)> {
    use JoinOperator as J;
    let (kept, constraint) = match operator {
        J::CrossJoin(constraint @ JoinConstraint::None) => return Ok((Kept::Pairs, constraint)),
        J::Join(constraint) | J::Inner(constraint) => (Kept::Pairs, constraint),
        J::Left(constraint) | J::LeftOuter(constraint) => (Kept::Left, constraint),
        J::Right(constraint) | J::RightOuter(constraint) => (Kept::Right, constraint),
        J::FullOuter(_) => return Err(Failure::unsupported("FULL JOIN")),
        _ => return Err(Failure::unsupported("this kind of JOIN")),
    };
    if matches!(constraint, JoinConstraint::None) {
        let failure = Failure::new(SqlState::SYNTAX_ERROR, "syntax error: JOIN needs ON or USING");
        return Err(failure.with_help("to pair every row with every other, use CROSS JOIN"));
    }
    Ok((kept, constraint))
}

fn side_by_side<'q>(mut left: Vec<Slot<'q>>, right: Vec<Slot<'q>>) -> Result<Vec<Slot<'q>>> {
    let mut tables: Vec<_> = right.iter().filter_map(|slot| slot.table.as_ref()).collect();
    tables.dedup();
    let mut taken = left.iter().filter_map(|slot| slot.table.as_ref());
    if let Some(table) = taken.find(|table| tables.contains(table)) {
        let message = format!("the name {} stands twice in FROM", quote(table));
        return Err(Failure::new(DUPLICATE_ALIAS, message).with_help("give one an alias"));
    }
    let last = left.iter().filter_map(|slot| slot.rank).max().unwrap_or(0);
    let later = |slot: Slot<'q>| Slot { rank: slot.rank.map(|rank| rank + last), ..slot };
    left.extend(right.into_iter().map(later));
    Ok(left)
}

fn scan(table: &TableSchema) -> Relation<'_> {
    let key = table.primary_key().map_or(&[][..], |key| &key.columns);
    let slots = table.columns.iter().enumerate().map(|(at, column)| {
        let slot = Slot::new(Cow::Borrowed(&column.name), column.ty, Detail::of_column(column));
        Slot { table: Some(Cow::Borrowed(&table.name)), is_key: key.contains(&at), ..slot }
    });
    let plan =
        Plan::Scan { table: table.name.clone(), columns: (0..table.columns.len()).collect() };
    Relation { plan, slots: slots.collect() }
}

pub(super) fn rename<'q>(slots: &mut [Slot<'q>], alias: &'q ast::TableAlias) -> Result<()> {
    let ast::TableAlias { explicit: _, name, columns, at } = alias;
    refuse(&[(at.is_some(), "AT in an alias")])?;
    let table = fold(name)?;
    if columns.len() > slots.len() {
        let (names, count) = (columns.len(), slots.len());
        let message = format!("{} names {names} columns, but has {count}", quote(&table));
        return Err(Failure::new(SqlState::INVALID_COLUMN_REFERENCE, message));
    }
    for (slot, ast::TableAliasColumnDef { name, data_type }) in slots.iter_mut().zip(columns) {
        refuse(&[(data_type.is_some(), "a type in an alias")])?;
        slot.name = fold(name)?;
    }
    slots.iter_mut().for_each(|slot| slot.table = Some(table.clone()));
    Ok(())
}

/// The slots of the table that `qualifier` names, or all that need no such name, each with its position.
pub(super) fn qualified<'s, 'q>(
    slots: &'s [Slot<'q>],
    qualifier: Option<&'s ast::Ident>,
) -> Result<impl Iterator<Item = (usize, &'s Slot<'q>)> + Clone> {
    let table = qualifier.map(fold).transpose()?;
    if let (Some(ident), Some(name)) = (qualifier, &table)
        && !slots.iter().any(|slot| slot.table == table)
    {
        let message = format!("there is no table {} in FROM", quote(name));
        return Err(place(Failure::new(SqlState::UNDEFINED_TABLE, message), ident.span.start));
    }
    Ok(slots.iter().enumerate().filter(move |(_, slot)| match table {
        None => slot.rank.is_some(),
        Some(_) => slot.table == table,
    }))
}

/// The position of the one slot that `column` or `table.column` names.
pub(crate) fn resolve(slots: &[Slot<'_>], names: &[ast::Ident]) -> Result<usize> {
    let (qualifier, ident) = match names {
        [column] => (None, column),
        [table, column] => (Some(table), column),
        [schema, table, column] if fold(schema)? == SCHEMA => (Some(table), column),
        _ => return Err(Failure::unsupported("a column name with a schema")),
    };
    let name = fold(ident)?;
    let visible = qualified(slots, qualifier)?;
    let mut found = visible.clone().filter(|(_, slot)| slot.name == name);
    let failure = match (found.next(), found.next()) {
        (Some((at, _)), None) => return Ok(at),
        (Some(_), Some(_)) => ambiguous(&name),
        (None, _) => unknown_column(&name, visible.map(|(_, slot)| &*slot.name)),
    };
    Err(place(failure, ident.span.start))
}

pub(super) fn ambiguous(name: &str) -> Failure {
    Failure::new(SqlState::AMBIGUOUS_COLUMN, format!("the name {} is ambiguous", quote(name)))
}
