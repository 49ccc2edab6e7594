//! Relations that are made of a query: `CREATE TABLE AS`, `SELECT INTO` and `CREATE VIEW`.

use oubliette_protocol::{
    Action, Alteration, Clauses, Column, Expr, Failure, Hidden, Kind, Origin, Result, Source,
    SqlState, TableSchema, Type, Value, View,
};
use sqlparser::ast::{self, Ident, ObjectName, SetExpr};
use sqlparser::parser::Parser;
use sqlparser::tokenizer::{Token, TokenWithSpan};

use crate::assign::Given;
use crate::expr::Typed;
use crate::names::{fold, refuse};
use crate::planner::Planner;
use crate::query::{Relation, Slot};
use crate::reader::{Reader, kept};

/// Stands for the type of a column that `CREATE TABLE AS` only names.
pub(crate) const NO_TYPE: &str = "(no type)";

/// Gives each name in `CREATE TABLE t (a, b) AS` a type, without which the parser cannot read it.
pub(crate) fn type_column_names(tokens: &mut Vec<TokenWithSpan>) {
    let is = |at: usize, word| tokens.get(at).is_some_and(|it| crate::spells(&it.token, word));
    if !is(0, "CREATE") || !(1..4).any(|at| is(at, "TABLE")) {
        return;
    }
    let Some(open) = (0..tokens.len()).take_while(|&at| !is(at, "AS")).find(|&at| is(at, "("))
    else {
        return;
    };
    let commas = (open + 2..).step_by(2).take_while(|&at| is(at, ",")).count();
    let close = open + 2 * (commas + 1);
    if is(close, ")") && (is(close + 1, "AS") || is(close + 1, "WITH")) {
        let typed = tokens[open + 1..=close].chunks(2).flat_map(|pair| {
            let no_type = TokenWithSpan::new(Token::make_word(NO_TYPE, None), pair[0].span);
            [pair[0].clone(), no_type, pair[1].clone()]
        });
        let typed = Vec::from_iter(typed);
        tokens.splice(open + 1..=close, typed);
    }
}

impl Planner<'_> {
    /// Makes `table` with the columns of `query`, the first of which take these `names`.
    pub(crate) fn create_as(
        &mut self,
        mut table: TableSchema,
        names: &[Ident],
        query: &ast::Query,
        with_data: bool,
    ) -> Result<()> {
        let Relation { node, slots } = self.query(query, &[])?;
        table.columns = self.columns_like(&slots, names)?;
        table
            .columns
            .iter_mut()
            .for_each(|it| it.reset_width(table.text_width, table.pad.is_some()));
        let (name, values) = (table.name.clone(), self.as_stored(&slots, &table.columns)?);
        self.add_action_before(Action::Create(table.into()));
        if with_data {
            let source = Source::Plans(vec![self.project(node, values)?]);
            self.add_action(Action::Insert { table: name, source, clauses: Clauses::default() });
        }
        Ok(())
    }

    /// The values of `slots`, as `columns` of any width would store them.
    pub(crate) fn as_stored(
        &mut self,
        slots: &[Slot<'_>],
        columns: &[Column],
    ) -> Result<Vec<Typed>> {
        let stored = |(slot, column): (&Slot<'_>, &Column)| {
            self.store(Given::Value(Typed::column(slot).into()), &mut column.clone(), false)
        };
        slots.iter().zip(columns).map(stored).collect()
    }

    /// Plans `query` if it is a `SELECT INTO`, and tells whether it is.
    pub(crate) fn select_into(&mut self, query: &ast::Query) -> Result<bool> {
        let mut first = &*query.body;
        while let SetExpr::SetOperation { left, .. } = first {
            first = left;
        }
        let SetExpr::Select(select) = first else { return Ok(false) };
        let Some(ast::SelectInto { temporary, targets, .. }) = &select.into else {
            return Ok(false);
        };
        let name = match &targets[..] {
            [ast::Expr::Identifier(name)] => vec![name.clone()],
            [ast::Expr::CompoundIdentifier(names)] => names.clone(),
            _ => return Err(Failure::unsupported("SELECT INTO anything but one table")),
        };
        let mut query = query.clone();
        let mut first = &mut *query.body;
        while let SetExpr::SetOperation { left, .. } = first {
            first = left;
        }
        if let SetExpr::Select(select) = first {
            select.into = None;
        }
        self.create_as(self.new_relation(&ObjectName::from(name), *temporary)?, &[], &query, true)
            .map(|()| true)
    }

    /// What follows `CREATE VIEW`.
    pub(crate) fn create_view(
        &mut self,
        reader: &mut Reader,
        replaces: bool,
        temporary: bool,
    ) -> Result<()> {
        let (name, mut names) = (reader.name()?, Vec::new());
        if reader.take("(") {
            names = reader.list(Reader::ident)?;
            reader.expect(")")?;
        }
        refuse(&[(reader.sees("WITH"), "an option on a view")])?;
        reader.expect("AS")?;
        reader.check_kept("a view", true)?;
        let query = reader.read(Parser::parse_query)?;
        refuse(&[(reader.sees("WITH"), "WITH CHECK OPTION")])?;
        let slots = self.query(&query, &[])?.slots;
        let (mut columns, reads) =
            (self.columns_like(&slots, &names)?, std::mem::take(&mut self.reads.named));
        let is_temporary =
            |name: &str| self.tables.iter().any(|it| it.name == name && it.temporary);
        let blank =
            self.new_relation(&name, temporary || reads.iter().any(|it| is_temporary(&it.0)))?;
        let text = self.pinned(&query)?;
        let query = Reader::over(text.as_str().into(), |it| it.read(Parser::parse_query))?;
        let text = text.into();
        let mut view =
            View { reads, hidden: Hidden { text, ..Hidden::default() }, compiled: [0; 2] };
        columns.iter_mut().for_each(|column| column.reset_width(None, false));
        self.compile_view(&query, &mut view, &mut columns);
        self.parameters = Default::default();
        let view = TableSchema { kind: Kind::View(view), columns, ..blank };
        match self.tables.iter().find(|old| replaces && old.name == view.name) {
            Some(old) => self.replace_view(old.expect("view")?, view),
            None => {
                self.add_action(Action::Create(view.into()));
                Ok(())
            }
        }
    }

    /// The text that a view keeps of its `query`, which means the same in any time zone.
    fn pinned(&mut self, query: &ast::Query) -> Result<String> {
        let text = kept(query, |it| it.read(Parser::parse_query).map(|query| *query))?;
        let query = Reader::over(text.as_str().into(), |it| it.read(Parser::parse_query))?;
        self.parameters = Default::default();
        self.session.zone.start_noting();
        self.query(&query, &[])?;
        self.reads.named.clear();
        self.session.zone.pin(&text)
    }

    fn replace_view(&mut self, old: &TableSchema, mut view: TableSchema) -> Result<()> {
        let is_same =
            |(old, new): (&Column, &Column)| old.name == new.name && old.ty.is_like(new.ty);
        if view.columns.len() < old.columns.len()
            || !old.columns.iter().zip(&view.columns).all(is_same)
        {
            let message = "a view that is replaced must keep the names and types of its columns";
            return Err(Failure::new(SqlState::INVALID_TABLE_DEFINITION, message));
        }
        view.columns
            .iter_mut()
            .zip(&old.columns)
            .for_each(|(new, old)| new.ty = old.ty.at_least(new.ty));
        let mut alteration = Alteration::of(old);
        for column in &view.columns[old.columns.len()..] {
            let null = Expr::Parameter(self.parameters.push(&Value::Null, column.ty)?);
            alteration.origins.push(Origin { column: None, value: Some(null) });
        }
        alteration.schema = TableSchema { id: old.id, ..view };
        self.add_action(Action::Alter(alteration.into()));
        Ok(())
    }

    /// A column that can store each of `slots`. The first take these `names`.
    fn columns_like(&self, slots: &[Slot<'_>], names: &[Ident]) -> Result<Vec<Column>> {
        if names.len() > slots.len() {
            return Err(Failure::new(
                SqlState::SYNTAX_ERROR,
                "more names are given than the query has columns",
            ));
        }
        let columns = slots.iter().enumerate().map(|(at, slot)| {
            let mut column = self.result_column(slot);
            if let Some(name) = names.get(at) {
                column.name = fold(name)?.into();
            }
            column.ty = match (slot.ty, column.length) {
                (Type::Bpchar(_), Some(length)) => Type::Char(length),
                (Type::Bpchar(width), None) => Type::Varchar(width),
                (Type::Numeric { .. }, _) if !slot.detail.is_declared => Type::AnyNumeric,
                (ty, _) => ty,
            };
            column.length = slot.detail.second_digits.map(u16::from).or(column.length);
            Ok(column)
        });
        columns.collect()
    }
}
