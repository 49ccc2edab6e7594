//! Type resolution: the common type of several values, by PostgreSQL's rules.

use oubliette_protocol::limits::{MAX_PRECISION, MAX_TEXT_WIDTH};
use oubliette_protocol::{Result, Type};

use super::literal::{Literal, related};
use super::{Detail, Term, Typed};
use crate::planner::Planner;
use crate::types::Declared;

/// The greatest scale at which a number is computed in fixed point although it might not fit. That
/// leaves 20 digits before the point.
const ROOMY_SCALE: u8 = 18;

/// Whether a type is resolved for the operands of an operator, or for the results of `CASE`,
/// `UNION` or the like. Operators compute on `REAL` and an exact number in `DOUBLE PRECISION`, and
/// compare `CHAR` with `VARCHAR` as `CHAR`. Results stay `REAL`, and are text of the first's kind.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Resolution {
    Operands,
    Results,
}

/// The kind that all of `terms` convert to, apart from its size, or `None` if they are unrelated.
pub(crate) fn common_kind<'t>(
    terms: impl IntoIterator<Item = &'t Term, IntoIter: Clone>,
    resolution: Resolution,
) -> Option<Type> {
    let terms = terms.into_iter();
    let has_text = terms.clone().any(Term::is_text);
    let rank = |ty: Type| match ty {
        Type::Char(_) | Type::Bpchar(_) if resolution == Resolution::Operands => {
            if has_text {
                -1
            } else {
                1
            }
        }
        Type::Int | Type::Timestamp => 1,
        Type::BigInt | Type::Timestamptz => 2,
        Type::Numeric { .. } | Type::AnyNumeric => 3,
        Type::Real => 4,
        Type::Double => 5,
        _ => 0,
    };
    let mut kinds = terms.filter_map(Term::kind);
    let first = kinds.next().unwrap_or(Type::Varchar(1));
    kinds.try_fold(first, |a, b| match if rank(a) < rank(b) { b } else { a } {
        Type::Real if a != b && resolution == Resolution::Operands => {
            related(a, b).then_some(Type::Double)
        }
        wider => related(a, b).then_some(wider),
    })
}

/// Whether a number of so many digits is computed as a `NUMERIC(p,s)`, which is far quicker than a
/// [`Type::AnyNumeric`].
pub(super) fn suits_fixed_point(whole: u8, scale: u8) -> bool {
    scale <= ROOMY_SCALE || whole + scale <= MAX_PRECISION
}

/// The most bytes that a text of `ty` takes with the spaces that fill it.
pub(super) fn filled_width(ty: Type) -> u16 {
    match ty {
        Type::Char(width) => width.saturating_mul(2).min(MAX_TEXT_WIDTH),
        _ => ty.payload_width() as u16,
    }
}

/// The type in which texts meet. Results of different lengths each keep their own spaces.
fn common_text(terms: &[Term], kind: Type, resolution: Resolution) -> Result<Type> {
    let is_kind = |term: &Term| term.kind() == Some(kind) || term.is_null();
    if matches!(kind, Type::Char(_)) && terms.iter().all(is_kind) {
        return Ok(kind);
    }
    let widest = |width: fn(Type) -> u16| {
        terms.iter().try_fold(1, |most: u16, term| term.class().map(|ty| most.max(width(ty))))
    };
    let stored = widest(|ty| ty.payload_width() as u16)?;
    Ok(match resolution {
        _ if !kind.is_char() => Type::Varchar(stored),
        Resolution::Operands => Type::Char(stored),
        Resolution::Results => Type::Bpchar(widest(filled_width)?),
    })
}

/// Whether it is public that all of `terms` are printed at one scale.
fn share_a_scale(terms: &[Term]) -> bool {
    let details = Vec::from_iter(terms.iter().filter(|term| !term.is_null()).map(Term::detail));
    details.len() < 2
        || details.iter().all(|each| !each.is_secret && each.shown == details[0].shown)
}

impl Planner<'_> {
    /// Converts all of `terms` to `kind`, at a size that holds each. As operands, `NUMERIC`s need
    /// share only their scale.
    pub(crate) fn unify(
        &mut self,
        terms: Vec<Term>,
        kind: Type,
        resolution: Resolution,
    ) -> Result<Vec<Typed>> {
        if kind.is_numeric() {
            return self.unify_exact(terms, resolution);
        } else if !kind.is_text() && kind.width().is_some() {
            let sized = terms.into_iter().map(|term| self.cast(term, Declared::Unsized(kind)));
            let terms = sized.collect::<Result<Vec<_>>>()?;
            let widest = terms.iter().filter_map(|term| term.kind()?.width()).max();
            return self.convert_all(terms, kind.with_width(widest.unwrap_or(1)));
        } else if !kind.is_text() {
            return self.convert_all(terms, kind);
        }
        let is_text = terms.iter().find(|term| term.kind().is_some()).is_none_or(Term::is_text);
        let (ty, detail) =
            (common_text(&terms, kind, resolution)?, Detail { is_text, ..Detail::TEXT });
        Ok(self
            .convert_all(terms, ty)?
            .into_iter()
            .map(|typed| Typed { detail, ..typed })
            .collect())
    }

    pub(super) fn convert_all(&mut self, terms: Vec<Term>, ty: Type) -> Result<Vec<Typed>> {
        terms.into_iter().map(|term| self.convert(term, ty)).collect()
    }

    fn unify_exact(&mut self, terms: Vec<Term>, resolution: Resolution) -> Result<Vec<Typed>> {
        let (terms, digits) = exact(terms)?;
        let is_result = resolution == Resolution::Results;
        let Some(digits) = digits.filter(|_| !is_result || share_a_scale(&terms)) else {
            return self.convert_all(terms, Type::AnyNumeric);
        };
        let (most, scale) = digits.iter().fold((0, 0), |(a, s), &(b, t)| (b.max(a), t.max(s)));
        if !suits_fixed_point(most, scale) {
            return self.convert_all(terms, Type::AnyNumeric);
        }
        let convert = |(term, (own, _))| {
            self.convert(term, Type::numeric(if is_result { most } else { own }, scale))
        };
        terms.into_iter().zip(digits).map(convert).collect()
    }
}

/// The digits that each of some numbers can have before and after the point.
type Digits = Vec<(u8, u8)>;

/// The terms beside a `NUMERIC`, with their digits unless one has no stated precision.
pub(super) fn exact(terms: Vec<Term>) -> Result<(Vec<Term>, Option<Digits>)> {
    let read = |term| match term {
        Term::Literal(literal) => literal.into_decimal().map(Term::Literal),
        computed => Ok(computed),
    };
    let terms = terms.into_iter().map(read).collect::<Result<Vec<_>>>()?;
    let digits = terms.iter().map(|term| match term {
        Term::Literal(Literal::Null | Literal::Open(_)) => Ok(Some((1, 0))),
        _ => term.class().map(Type::digits),
    });
    let digits = digits.collect::<Result<_>>()?;
    Ok((terms, digits))
}
