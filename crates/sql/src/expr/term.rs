//! Bound expressions, and the conversions that make their types agree.

use oubliette_protocol::{Expr, Failure, Function, Result, SqlState, Type, Value};

use super::literal::{Literal, check_assignment, family, related};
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
    /// The digits after the point that PostgreSQL would print of a `NUMERIC`. It follows from the
    /// literals, so nothing in the plan may depend on it.
    pub(crate) shown: u8,
}

impl Typed {
    pub(crate) fn column(at: usize, slot: &Slot<'_>) -> Self {
        Self { expr: Expr::Column(at), ty: slot.ty, shown: slot.shown }
    }

    /// Applies `function`, whose operands must already have the types that it takes.
    pub(crate) fn call(function: Function, operands: Vec<Self>) -> Result<Self> {
        let types: Vec<_> = operands.iter().map(|operand| operand.ty).collect();
        let ty = function.result(&types)?;
        let scales = operands.iter().map(|operand| operand.shown);
        let shown = match (function, ty) {
            (Function::Multiply, Type::Numeric { scale, .. }) => {
                scales.fold(0, u8::saturating_add).min(scale)
            }
            (Function::Divide, Type::Numeric { scale, .. }) => scale,
            (_, Type::Numeric { .. }) => scales.max().unwrap_or(0),
            _ => 0,
        };
        let operands = operands.into_iter().map(|operand| operand.expr).collect();
        Ok(Self { expr: Expr::Call(function, operands), ty, shown })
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

    /// The term beside a `NUMERIC`, and the digits it can have before and after the point.
    pub(crate) fn exact(self) -> Result<(Self, (u8, u8))> {
        let term = match self {
            Self::Literal(Literal::Null | Literal::Open(_)) => return Ok((self, (1, 0))),
            Self::Literal(literal) => literal.into_decimal()?.into(),
            computed => computed,
        };
        let digits = term.class()?.digits().unwrap_or_default();
        Ok((term, digits))
    }
}

/// How `REAL` meets an exact number: operators compute in `DOUBLE PRECISION`, while the results of
/// `CASE` stay `REAL`.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Meeting {
    Operands,
    Results,
}

/// The kind that all of `terms` convert to, apart from its size, or `None` if they are unrelated.
pub(crate) fn common_kind(terms: &[Term], meeting: Meeting) -> Option<Type> {
    let rank = |ty: Type| match ty {
        Type::Int | Type::Timestamp | Type::Char(_) => 1,
        Type::BigInt => 2,
        Type::Numeric { .. } => 3,
        Type::Real => 4,
        Type::Double => 5,
        Type::SmallInt | Type::Date | Type::Boolean | Type::Varchar(_) => 0,
    };
    let mut kinds = terms.iter().filter_map(Term::kind);
    let first = kinds.next().unwrap_or(Type::Varchar(1));
    kinds.try_fold(first, |a, b| match if rank(a) < rank(b) { b } else { a } {
        Type::Real if a != b && meeting == Meeting::Operands => {
            related(a, b).then_some(Type::Double)
        }
        wider => related(a, b).then_some(wider),
    })
}

/// The type in which texts meet. Beside a `CHAR`, the last spaces of an operand do not count. A
/// result has one width to be filled to, and so stays a `CHAR` only if it is nothing else.
fn common_text(terms: &[Term], kind: Type, meeting: Meeting) -> Result<Type> {
    let is_kind =
        |term: &Term| term.kind() == Some(kind) || matches!(term, Term::Literal(Literal::Null));
    if matches!(kind, Type::Char(_)) && terms.iter().all(is_kind) {
        return Ok(kind);
    }
    let widen = |most: u16, term: &Term| term.class().map(|ty| most.max(ty.payload_width() as u16));
    let width = terms.iter().try_fold(1, widen)?;
    Ok(match (kind, meeting) {
        (Type::Char(_), Meeting::Operands) => Type::Char(width),
        _ => Type::Varchar(width),
    })
}

impl Planner<'_> {
    /// Converts `term` to `ty`, by the rules of `CAST`. A literal becomes a parameter.
    pub(crate) fn convert(&mut self, term: Term, ty: Type) -> Result<Typed> {
        match term {
            Term::Literal(literal) => {
                let at = self.parameters.push(&literal.cast(ty)?, ty)?;
                Ok(Typed { expr: Expr::Parameter(at), ty, shown: literal.shown() })
            }
            Term::Computed(typed) if typed.ty == ty => Ok(typed),
            Term::Computed(typed) if ty.is_text() && !typed.ty.is_text() => {
                let text = self.text(typed.into())?;
                self.convert(text.into(), ty)
            }
            Term::Computed(typed) => Typed::call(Function::Cast(ty), vec![typed]),
        }
    }

    /// A parameter that the text does not spell out.
    pub(crate) fn constant(&mut self, value: impl Into<Value>, ty: Type) -> Result<Typed> {
        self.convert(Literal::Constant(value.into(), ty).into(), ty)
    }

    /// Gives `term` the type that it has by itself.
    pub(crate) fn settle(&mut self, term: Term) -> Result<Typed> {
        let ty = term.class()?;
        self.convert(term, ty)
    }

    /// Converts `term` for storing in a column of `ty`.
    pub(crate) fn assign(&mut self, term: Term, ty: Type) -> Result<Expr> {
        match term {
            Term::Literal(literal) => {
                self.parameters.push(&literal.assign(ty)?, ty).map(Expr::Parameter)
            }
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

    /// Converts all of `terms` to `kind`, at a size that holds each. As operands, `NUMERIC`s need
    /// share only their scale.
    pub(crate) fn unify(
        &mut self,
        terms: Vec<Term>,
        kind: Type,
        meeting: Meeting,
    ) -> Result<Vec<Typed>> {
        let ty = match kind {
            Type::Numeric { .. } => return self.unify_exact(terms, meeting),
            Type::Varchar(_) | Type::Char(_) => common_text(&terms, kind, meeting)?,
            _ => kind,
        };
        terms.into_iter().map(|term| self.convert(term, ty)).collect()
    }

    fn unify_exact(&mut self, terms: Vec<Term>, meeting: Meeting) -> Result<Vec<Typed>> {
        let terms = terms.into_iter().map(Term::exact).collect::<Result<Vec<_>>>()?;
        let (most, scale) = terms.iter().fold((0, 0), |(a, s), &(_, (b, t))| (b.max(a), t.max(s)));
        let convert = |(term, (own, _))| {
            self.convert(
                term,
                Type::numeric(if meeting == Meeting::Results { most } else { own }, scale),
            )
        };
        terms.into_iter().map(convert).collect()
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

pub(crate) fn size(expr: &Expr) -> usize {
    match expr {
        Expr::Column(_) | Expr::Parameter(_) => 1,
        Expr::Within { value, ranges } => ranges.len() + size(value),
        Expr::Call(_, operands) => 1 + operands.iter().map(size).sum::<usize>(),
    }
}
