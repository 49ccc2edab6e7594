//! Bound expressions, and their conversion to other types.

use oubliette_protocol::{Expr, Failure, Function, Result, SqlState, Temporal, Type, Value};

use super::Detail;
use super::literal::{Literal, check_assignment, family};
use crate::logical::size;
use crate::planner::Planner;
use crate::query::Slot;

/// An expression whose names are resolved. A literal waits to learn what it meets.
#[derive(Clone)]
pub(crate) enum Term {
    Literal(Literal),
    Computed(Typed),
}

#[derive(Clone)]
pub(crate) struct Typed {
    pub(crate) expr: Expr,
    pub(crate) ty: Type,
    pub(crate) detail: Detail,
}

impl Typed {
    /// A value that is just what its type says.
    pub(crate) fn new(expr: Expr, ty: Type) -> Self {
        Self { expr, ty, detail: Detail::of(ty) }
    }

    pub(crate) fn column(slot: &Slot<'_>) -> Self {
        Self { expr: Expr::Column(slot.id), ty: slot.ty, detail: slot.detail }
    }

    /// Applies `function`, whose operands must already have the types that it takes.
    pub(crate) fn call(function: Function, operands: Vec<Self>) -> Result<Self> {
        let types: Vec<_> = operands.iter().map(|operand| operand.ty).collect();
        let ty = function.result(&types)?;
        let detail = Detail::of_call(function, ty, operands.iter().map(|operand| operand.detail));
        let operands = operands.into_iter().map(|operand| operand.expr).collect();
        Ok(Self { expr: Expr::Call(function, operands), ty, detail })
    }

    pub(crate) fn negated_if(self, negated: bool) -> Result<Self> {
        if negated { Self::call(Function::Not, vec![self]) } else { Ok(self) }
    }
}

impl From<Typed> for Term {
    fn from(typed: Typed) -> Self {
        Self::Computed(typed)
    }
}

impl From<Literal> for Term {
    fn from(literal: Literal) -> Self {
        Self::Literal(literal)
    }
}

impl Term {
    pub(crate) fn into_literal(self) -> Option<Literal> {
        if let Self::Literal(literal) = self { Some(literal) } else { None }
    }

    /// The literal, if it is one that has no type of its own.
    pub(crate) fn untyped(&self) -> Option<Literal> {
        self.kind().is_none().then(|| self.clone().into_literal()).flatten()
    }

    /// See [`Literal::kind`].
    pub(crate) fn kind(&self) -> Option<Type> {
        match self {
            Self::Literal(literal) => literal.kind(),
            Self::Computed(typed) => Some(typed.ty),
        }
    }

    /// See [`Literal::class`].
    pub(crate) fn class(&self) -> Result<Type> {
        match self {
            Self::Literal(literal) => literal.class(),
            Self::Computed(typed) => Ok(typed.ty),
        }
    }

    /// The name of the term's type, for a message.
    pub(crate) fn family(&self) -> String {
        self.kind().map_or_else(|| "unknown".to_owned(), family)
    }

    pub(crate) fn detail(&self) -> Detail {
        match self {
            Self::Literal(literal) => literal.detail(),
            Self::Computed(typed) => typed.detail,
        }
    }

    /// Whether it is of type `TEXT`, which a string that has met nothing is not yet.
    pub(crate) fn is_text(&self) -> bool {
        matches!(self.kind(), Some(Type::Varchar(_))) && self.detail().is_text
    }

    /// Whether it was written as NULL.
    pub(crate) fn is_null(&self) -> bool {
        matches!(self, Self::Literal(Literal::Null))
    }
}

impl Planner<'_> {
    /// Converts `term` to `ty`, by the rules of `CAST`. A literal becomes a parameter.
    pub(crate) fn convert(&mut self, term: Term, ty: Type) -> Result<Typed> {
        match term {
            Term::Literal(literal) => {
                let at = self.parameters.push(&literal.cast_in(ty, &self.session.zone)?, ty)?;
                Ok(Typed { expr: Expr::Parameter(at), ty, detail: literal.detail() })
            }
            Term::Computed(typed) if typed.ty == ty => Ok(typed),
            Term::Computed(typed) if ty.is_text() && !typed.ty.is_text() => {
                let text = self.text(typed.into())?;
                self.convert(text.into(), ty)
            }
            Term::Computed(typed) if typed.ty == Type::Timestamptz => {
                let local = self.by_zone(Temporal::Rezone, vec![typed], None)?;
                self.convert(local.into(), ty)
            }
            Term::Computed(_) if ty == Type::Timestamptz => {
                let local = self.convert(term, Type::Timestamp)?;
                self.by_zone(Temporal::Rezone, vec![local], None)
            }
            Term::Computed(typed) if matches!((typed.ty, ty), (Type::Char(_), Type::Bpchar(_))) => {
                let filled = self.filled_text(typed.into())?;
                self.convert(filled.into(), ty)
            }
            Term::Computed(typed) if ty == Type::AnyNumeric && typed.detail.is_secret => {
                let shown = self.constant(i32::from(typed.detail.shown), Type::Int)?;
                let exact = Typed::call(Function::Cast(ty), vec![typed])?;
                Typed::call(Function::Round, vec![exact, shown])
            }
            Term::Computed(typed) => Typed::call(Function::Cast(ty), vec![typed]),
        }
    }

    /// A parameter that the text does not spell out.
    pub(crate) fn constant(&mut self, value: impl Into<Value>, ty: Type) -> Result<Typed> {
        self.convert(Literal::Constant(value.into(), ty).into(), ty)
    }

    /// A parameter that is NULL.
    pub(crate) fn null(&mut self, ty: Type) -> Result<Typed> {
        self.convert(Literal::Null.into(), ty)
    }

    /// Gives `term` the type that it has by itself.
    pub(crate) fn settle(&mut self, term: Term) -> Result<Typed> {
        let ty = term.class()?;
        self.convert(term, ty)
    }

    /// Converts `term` for storing in a column of `ty`.
    pub(crate) fn assign(&mut self, term: Term, ty: Type) -> Result<Expr> {
        match term {
            Term::Literal(literal) => self
                .parameters
                .push(&literal.assign(ty, &self.session.zone)?, ty)
                .map(Expr::Parameter),
            Term::Computed(ref typed) => {
                check_assignment(typed.ty, ty)?;
                Ok(self.convert(term, ty)?.expr)
            }
        }
    }

    /// Takes `term` as the condition of `clause`.
    pub(crate) fn condition(&mut self, term: Term, clause: &str) -> Result<Typed> {
        if term.kind().is_some_and(|kind| kind != Type::Boolean) {
            let message = format!("{clause} takes a BOOLEAN, not {}", term.family());
            return Err(Failure::new(SqlState::TYPE_MISMATCH, message));
        }
        self.convert(term, Type::Boolean)
    }

    /// A copy of `term`, for syntax that uses one operand twice.
    pub(crate) fn copy(&mut self, term: &Term) -> Result<Term> {
        match term {
            Term::Computed(typed) => self.charge(size(&typed.expr))?,
            Term::Literal(literal) => self.charge(1).and(self.spend(literal.bytes()))?,
        }
        Ok(term.clone())
    }
}
