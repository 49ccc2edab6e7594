//! The values that a write gives to columns, and their defaults.

use oubliette_protocol::limits::MAX_TEXT_WIDTH;
use oubliette_protocol::{
    Column, ColumnDefault, DEFAULT_CELL, Expr, Failure, Hidden, Result, SqlState, Type, Value,
    ValueExt,
};
use sqlparser::ast;

use crate::expr::{Binder, Literal, Term, Typed};
use crate::planner::Planner;
use crate::reader::{Reader, kept, with_kept};

/// What a statement gives a column.
pub(crate) enum Given {
    Value(Term),
    Default,
    /// The next value of the sequence of this name.
    Next(String),
}

impl Binder<'_, '_> {
    pub(crate) fn given(&mut self, expr: &ast::Expr) -> Result<Given> {
        match expr {
            ast::Expr::Identifier(ast::Ident { value, quote_style: None, .. })
                if value.eq_ignore_ascii_case("default") =>
            {
                Ok(Given::Default)
            }
            _ => match self.planner.next_of(expr)? {
                Some(sequence) => Ok(Given::Next(sequence)),
                None => self.bind(expr).map(Given::Value),
            },
        }
    }
}

impl Planner<'_> {
    /// What `column` takes by default, as bound in `clause`.
    pub(crate) fn default_of(&mut self, column: &Column, clause: &'static str) -> Result<Given> {
        let literal = match (&column.default, column.constant()) {
            (_, Some(value)) => Literal::Constant(value, column.ty),
            (Some(ColumnDefault::Computed), _) => {
                let bind = |default: &ast::Expr| Binder::new(self, &[], clause).bind(default);
                return with_kept(&column.hidden.text, "DEFAULT", bind).map(Given::Value);
            }
            _ if let Some(sequence) = column.sequence() => return Ok(Given::Next(sequence.into())),
            _ => Literal::Null,
        };
        Ok(Given::Value(literal.into()))
    }

    /// `given`, with any default spelt out. A sequence other than the column's own joins the `draws`.
    pub(crate) fn resolved(
        &mut self,
        given: Given,
        (at, column): (usize, &Column),
        clause: &'static str,
        draws: &mut Vec<(usize, String)>,
    ) -> Result<Given> {
        let given =
            if let Given::Default = given { self.default_of(column, clause)? } else { given };
        if let Given::Next(sequence) = &given {
            match draws.iter().find(|draw| draw.0 == at) {
                _ if !column.ty.is_integer() => {
                    return Err(Failure::unsupported("nextval for a column that is no integer"));
                }
                Some((_, other)) if other != sequence => {
                    return Err(Failure::unsupported("filling a column from two sequences"));
                }
                Some(_) => {}
                None => draws.push((at, sequence.clone())),
            }
        }
        Ok(given)
    }

    /// The value of `literal` in `column`, which grows to hold it unless its width `is_fixed`.
    pub(crate) fn admitted(
        &mut self,
        literal: &Literal,
        column: &mut Column,
        is_fixed: bool,
    ) -> Result<Value> {
        let ty = match literal {
            Literal::Open(_) => column.ty,
            _ if column.ty.is_text() => Type::Varchar(MAX_TEXT_WIDTH),
            _ => column.ty.with_width(MAX_TEXT_WIDTH),
        };
        let value =
            literal.assign(ty, &self.session.zone).and_then(|value| column.admit(&value, is_fixed));
        value.map_err(|failure| in_column(failure, column))
    }

    /// The expression that stores `given` in `column`. A literal has the column's width, and any
    /// other value its own.
    pub(crate) fn store(
        &mut self,
        given: Given,
        column: &mut Column,
        is_fixed: bool,
    ) -> Result<Typed> {
        let term = match given {
            Given::Value(Term::Literal(literal)) => {
                let value = self.admitted(&literal, column, is_fixed)?;
                let at = self.parameters.push(&value, column.ty)?;
                return Ok(Typed::new(Expr::Parameter(at), column.ty));
            }
            Given::Value(term) => term,
            Given::Default | Given::Next(_) => {
                let at = self.parameters.push(&Value::Null, column.ty)?;
                self.parameters.cell_mut(at)[0] = DEFAULT_CELL;
                return Ok(Typed::new(Expr::Parameter(at), column.ty));
            }
        };
        let mut convert = |mut term: Term| {
            if column.ty.is_text() && !term.kind().is_some_and(Type::is_text) {
                term = self.text(term)?.into();
            }
            let ty = column.ty.with_width(term.class()?.width().unwrap_or(MAX_TEXT_WIDTH));
            let value = Typed::new(self.assign(term, ty)?, ty);
            match column.second_digits() {
                Some(digits) => {
                    self.round_seconds(value.into(), digits).and_then(|it| self.settle(it))
                }
                None => Ok(value),
            }
        };
        convert(term).map_err(|failure| in_column(failure, column))
    }

    /// Gives `column` the default that is written as `expr`.
    pub(crate) fn set_default(
        &mut self,
        column: &mut Column,
        expr: &ast::Expr,
        is_fixed: bool,
    ) -> Result<()> {
        if let Some(sequence) = self.next_of(expr)? {
            column.default = Some(ColumnDefault::Sequence(sequence));
            return Ok(());
        }
        let outer = std::mem::take(&mut self.parameters);
        let text = kept(expr, Reader::expr)?;
        self.session.zone.start_noting();
        if is_constant(expr)
            && let Term::Literal(literal) =
                with_kept(&text, "DEFAULT", |it| Binder::new(self, &[], "DEFAULT").bind(it))?
        {
            self.set_constant(column, &literal, is_fixed)?;
            // Keep the text too: the value may have been rounded, and a later type may hold more.
            column.hidden.text = self.session.zone.pin(&text)?.into();
        } else {
            column.hidden = Hidden { text: text.into(), ..Hidden::default() };
            column.default = Some(ColumnDefault::Computed);
            let trial = self.default_of(column, "VALUES")?;
            self.store(trial, &mut column.clone(), is_fixed)?;
            column.hidden.text = self.session.zone.pin(&column.hidden.text)?.into();
        }
        self.parameters = outer;
        Ok(())
    }

    /// Gives `column` the constant default that it had as `before`, where that was `value`.
    pub(crate) fn convert_default(
        &mut self,
        column: &mut Column,
        (before, value): (&Column, Value),
        is_fixed: bool,
    ) -> Result<()> {
        let text = &before.hidden.text;
        let bind = |default: &ast::Expr| Binder::new(self, &[], "DEFAULT").bind(default);
        let written = (!text.is_empty()).then(|| with_kept(text, "DEFAULT", bind)).transpose()?;
        let literal = match written.and_then(Term::into_literal) {
            Some(quoted @ Literal::String(..)) if before.ty.is_numeric() => {
                quoted.into_decimal()?
            }
            Some(quoted @ Literal::String(..)) if before.ty != Type::Interval => {
                Literal::Constant(quoted.cast_in(before.ty, &self.session.zone)?, before.ty)
            }
            Some(Literal::String(..)) | None => Literal::Constant(value, before.ty),
            Some(literal) => literal,
        };
        self.set_constant(column, &literal, is_fixed)?;
        column.hidden.text = text.clone();
        Ok(())
    }

    fn set_constant(
        &mut self,
        column: &mut Column,
        literal: &Literal,
        is_fixed: bool,
    ) -> Result<()> {
        let (value, mut hidden) = (self.admitted(literal, column, is_fixed)?, Hidden::default());
        hidden.cells.reserve(column.ty.cell_width());
        value.encode(column.ty, &mut hidden.cells)?;
        (column.default, column.hidden) = (Some(ColumnDefault::Constant(column.ty)), hidden);
        Ok(())
    }
}

/// Fails if `column` is `GENERATED ALWAYS`, and is `given` anything but its default.
pub(crate) fn check_writable(column: &Column, given: &Given) -> Result<()> {
    let is_generated = matches!(column.default, Some(ColumnDefault::Identity { always: true, .. }));
    if is_generated && !matches!(given, Given::Default) {
        let message =
            format!("column {:?} is GENERATED ALWAYS, and takes only DEFAULT", column.name);
        let help = "an INSERT can say OVERRIDING SYSTEM VALUE";
        return Err(Failure::new(SqlState(*b"428C9"), message).with_help(help));
    }
    Ok(())
}

/// Whether `expr` calls no function, whose value might be another next time.
fn is_constant(mut expr: &ast::Expr) -> bool {
    use ast::Expr as E;
    loop {
        match expr {
            E::Value(_) | E::TypedString(_) | E::Interval(_) => return true,
            E::Nested(inner) | E::Cast { expr: inner, .. } | E::UnaryOp { expr: inner, .. } => {
                expr = inner
            }
            _ => return false,
        }
    }
}

fn in_column(failure: Failure, column: &Column) -> Failure {
    failure.at(format_args!("column {:?}", column.name))
}
