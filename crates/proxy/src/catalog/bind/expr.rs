//! Expressions other than calls.

use std::rc::Rc;

use oubliette_protocol::{Failure, Result, SqlState, quote};
use sqlparser::ast::{self, AccessExpr, BinaryOperator as Binary, Expr as E, UnaryOperator};

use super::{Binder, fold, parts, refuse};
use crate::catalog::datum::{Datum, not_in_catalog};
use crate::catalog::functions;
use crate::catalog::plan::{Comparison, Expr, Op, Slot, Subquery};
use crate::catalog::types::{BOOL, INT2, INT4, INT8, Kind, NAME, RECORD, REGCLASS, Ty, UNKNOWN};

/// The name of a result column that has no `AS`.
pub fn label(expr: &E) -> Option<String> {
    match expr {
        E::Identifier(name) => Some(fold(name)),
        E::CompoundIdentifier(names) => names.last().map(fold),
        E::CompoundFieldAccess { root, access_chain } => {
            let field =
                |it: &AccessExpr| if let AccessExpr::Dot(it) = it { label(it) } else { None };
            access_chain.iter().rev().find_map(field).or_else(|| label(root))
        }
        E::Function(function) => parts(&function.name).pop(),
        E::Nested(expr) | E::Collate { expr, .. } => label(expr),
        E::Cast { expr, data_type, .. } => label(expr).or_else(|| {
            let ty = Ty::named(&data_type.to_string())?;
            Some(ty.base().or_else(|| ty.element()?.base())?.name.into())
        }),
        E::Case { else_result, .. } => {
            else_result.as_deref().and_then(label).or(Some("case".into()))
        }
        E::Exists { .. } => Some("exists".into()),
        E::Array(_) => Some("array".into()),
        E::Substring { .. } => Some("substring".into()),
        E::Subquery(query) => match query.body.as_select()?.projection.first()? {
            ast::SelectItem::UnnamedExpr(expr) => label(expr),
            ast::SelectItem::ExprWithAlias { alias, .. } => Some(fold(alias)),
            _ => None,
        },
        _ => None,
    }
}

fn sign(op: &Binary) -> String {
    match op {
        Binary::PGCustomBinaryOperator(name) => name.last().cloned().unwrap_or_default(),
        op => op.to_string(),
    }
}

fn comparison(sign: &str) -> Option<Comparison> {
    let sign = if sign == "!=" { "<>" } else { sign };
    let is_known = ["=", "<>", "<", "<=", ">", ">="].contains(&sign);
    is_known.then(|| Comparison(['<', '=', '>'].map(|it| sign.contains(it))))
}

fn not_if(negated: bool, expr: Expr) -> Expr {
    if negated { Expr::new(Op::Not, [expr], BOOL) } else { expr }
}

impl Binder {
    pub(super) fn exprs<'a>(&mut self, all: impl IntoIterator<Item = &'a E>) -> Result<Vec<Expr>> {
        all.into_iter().map(|it| self.expr(it)).collect()
    }

    pub(super) fn typed(&mut self, expr: &E, ty: Ty) -> Result<Expr> {
        let bound = self.expr(expr)?;
        self.coerce(bound, ty)
    }

    /// That of `WHERE` or `ON`.
    pub(super) fn condition(&mut self, expr: &E) -> Result<Expr> {
        let bound = self.typed(expr, BOOL)?;
        self.check_plain(&bound).map(|()| bound)
    }

    pub(super) fn copy(&mut self, expr: &Expr) -> Result<Expr> {
        self.count(expr.size()).map(|()| expr.clone())
    }

    /// Has it computed only once, if it reads no row.
    fn once(&mut self, expr: Expr) -> Expr {
        let ty = expr.ty;
        if expr.sources().is_empty() {
            Expr::new(Op::Once(Slot(self.number())), [expr], ty)
        } else {
            expr
        }
    }

    pub(super) fn cast(&mut self, expr: Expr, to: Ty) -> Expr {
        if let Op::Parameter(at) = expr.op
            && self.parameters[at] == UNKNOWN
        {
            self.parameters[at] = to;
        }
        self.needs_model |= to.element().unwrap_or(to).is_reference();
        match expr.op {
            _ if expr.ty == to => expr,
            Op::Constant(_) | Op::Parameter(_) | Op::Once(_) => {
                self.once(Expr::new(Op::Cast, [expr], to))
            }
            _ => Expr::new(Op::Cast, [expr], to),
        }
    }

    /// A cast that needs no asking.
    pub(super) fn coerce(&mut self, expr: Expr, to: Ty) -> Result<Expr> {
        if !(to == REGCLASS && expr.ty.kind() == Kind::Text) {
            expr.ty.common(to)?;
        }
        Ok(self.cast(expr, to))
    }

    /// Gives them all one type.
    pub(super) fn unify(&mut self, all: Vec<Expr>) -> Result<(Vec<Expr>, Ty)> {
        let ty = all.iter().try_fold(UNKNOWN, |ty, it| ty.common(it.ty))?.resolved();
        Ok((all.into_iter().map(|it| self.cast(it, ty)).collect(), ty))
    }

    /// Values of one kind compare as they are held, so only a literal needs a cast.
    fn comparable(&mut self, left: Expr, right: Expr) -> Result<[Expr; 2]> {
        let ty = left.ty.common(right.ty)?.resolved();
        refuse(ty.kind() == Kind::Other && left.ty == right.ty, &format!("comparing {ty}"))?;
        Ok([left, right].map(|it| if it.ty == UNKNOWN { self.cast(it, ty) } else { it }))
    }

    pub(super) fn compare(&mut self, how: Comparison, left: Expr, right: Expr) -> Result<Expr> {
        Ok(Expr::new(Op::Compare(how), self.comparable(left, right)?, BOOL))
    }

    fn any(&mut self, how: Comparison, value: Expr, array: Expr) -> Result<Expr> {
        let array = if array.ty == UNKNOWN { self.cast(array, value.ty.array()?) } else { array };
        let element = array.ty.element().ok_or_else(|| {
            Failure::new(SqlState::TYPE_MISMATCH, "ANY and ALL need an array or a subquery")
        })?;
        let [value, _] = self.comparable(value, Expr::constant(Datum::Null, element))?;
        Ok(Expr::new(Op::Any(how), [value, array], BOOL))
    }

    fn quantified(&mut self, left: &E, op: &Binary, right: &E, is_all: bool) -> Result<Expr> {
        let how =
            comparison(&sign(op)).ok_or_else(|| not_in_catalog(format!("{op} with ANY or ALL")))?;
        let left = self.expr(left)?;
        let right =
            if let E::Subquery(query) = right { self.rows(query) } else { self.expr(right) }?;
        Ok(not_if(is_all, self.any(if is_all { how.negated() } else { how }, left, right)?))
    }

    fn subquery(&mut self, query: &ast::Query) -> Result<(Subquery, Ty)> {
        let query = self.query(query)?;
        let [(_, ty)] = query.columns[..] else {
            return Err(Failure::new(SqlState::SYNTAX_ERROR, "the subquery must have one column"));
        };
        Ok((Subquery(Rc::new(query)), ty.resolved()))
    }

    pub(super) fn rows(&mut self, query: &ast::Query) -> Result<Expr> {
        let (query, ty) = self.subquery(query)?;
        Ok(self.once(Expr::new(Op::Rows(query), [], ty.array()?)))
    }

    fn array(&mut self, elements: Vec<Expr>) -> Result<Expr> {
        let (elements, ty) = self.unify(elements)?;
        Ok(self.once(Expr::new(Op::Array, elements, ty.array()?)))
    }

    fn is(&mut self, expr: &E, value: Option<bool>, negated: bool) -> Result<Expr> {
        let expr = if value.is_some() { self.typed(expr, BOOL) } else { self.expr(expr) }?;
        Ok(not_if(negated, Expr::new(Op::Same, [expr, Expr::constant(value, BOOL)], BOOL)))
    }

    fn called<'a>(&mut self, name: &str, all: impl IntoIterator<Item = &'a E>) -> Result<Expr> {
        let arguments = self.exprs(all)?;
        self.apply(name, arguments)
    }

    pub(super) fn expr(&mut self, expr: &E) -> Result<Expr> {
        self.deeper(|this| this.node(expr))
    }

    fn node(&mut self, expr: &E) -> Result<Expr> {
        Ok(match expr {
            E::Value(value) => self.literal(&value.value)?,
            E::Identifier(name)
                if name.quote_style.is_none() && functions::is_keyword(&fold(name)) =>
            {
                self.apply(&fold(name), Vec::new())?
            }
            E::Identifier(name) => self.column(None, name)?,
            E::CompoundIdentifier(names) if let [.., table, name] = &names[..] => {
                self.column(Some(&fold(table)), name)?
            }
            E::CompoundFieldAccess { root, access_chain } => self.access(root, access_chain)?,
            E::Nested(expr) => self.expr(expr)?,
            E::Collate { expr, collation } => {
                let name = parts(collation).pop().unwrap_or_default();
                refuse(!["default", "C", "POSIX"].contains(&&*name), "this collation")?;
                self.expr(expr)?
            }
            E::Cast { expr, data_type, .. } => {
                let (expr, name) = (self.expr(expr)?, data_type.to_string());
                refuse(name.contains('(') || name == "CHAR", "a cast to a type with a size")?;
                let ty = Ty::named(&name).ok_or_else(|| {
                    let message = format!("type {} does not exist", quote(&name));
                    Failure::new(SqlState::UNDEFINED_OBJECT, message)
                })?;
                self.cast(expr, ty)
            }
            E::IsNull(it) | E::IsUnknown(it) => self.is(it, None, false)?,
            E::IsNotNull(it) | E::IsNotUnknown(it) => self.is(it, None, true)?,
            E::IsTrue(it) => self.is(it, Some(true), false)?,
            E::IsNotTrue(it) => self.is(it, Some(true), true)?,
            E::IsFalse(it) => self.is(it, Some(false), false)?,
            E::IsNotFalse(it) => self.is(it, Some(false), true)?,
            E::IsDistinctFrom(left, right) | E::IsNotDistinctFrom(left, right) => {
                let (left, right) = (self.expr(left)?, self.expr(right)?);
                let same = Expr::new(Op::Same, self.comparable(left, right)?, BOOL);
                not_if(matches!(expr, E::IsDistinctFrom(..)), same)
            }
            E::UnaryOp { op: UnaryOperator::Not, expr } => not_if(true, self.typed(expr, BOOL)?),
            E::UnaryOp { op: op @ (UnaryOperator::Minus | UnaryOperator::Plus), expr } => {
                let expr = self.expr(expr)?;
                self.apply(&op.to_string(), vec![Expr::constant(0, INT2), expr])?
            }
            E::BinaryOp { op: op @ (Binary::And | Binary::Or), .. } => self.chain(expr, op)?,
            E::BinaryOp { left, op, right } => {
                let (left, right, sign) = (self.expr(left)?, self.expr(right)?, sign(op));
                match (comparison(&sign), sign.strip_prefix('!')) {
                    (Some(how), _) => self.compare(how, left, right)?,
                    (_, Some(sign)) => not_if(true, self.apply(sign, vec![left, right])?),
                    _ => self.apply(&sign, vec![left, right])?,
                }
            }
            E::AnyOp { left, compare_op, right, .. } => {
                self.quantified(left, compare_op, right, false)?
            }
            E::AllOp { left, compare_op, right } => {
                self.quantified(left, compare_op, right, true)?
            }
            E::In { expr, target, negated, .. } => {
                let value = self.expr(expr)?;
                let array = match target {
                    ast::InTarget::Subquery(query) => self.rows(query)?,
                    ast::InTarget::List(list) => {
                        let mut list = self.exprs(list)?;
                        let ty = list.iter().try_fold(value.ty, |ty, it| ty.common(it.ty))?;
                        list = list.into_iter().map(|it| self.cast(it, ty.resolved())).collect();
                        self.array(list)?
                    }
                    _ => return Err(not_in_catalog("this form of IN")),
                };
                not_if(*negated, self.any(Comparison::EQUAL, value, array)?)
            }
            E::Between { expr, negated, low, high } => {
                let (value, low, high) = (self.expr(expr)?, self.expr(low)?, self.expr(high)?);
                let copy = self.copy(&value)?;
                let above = self.compare(Comparison([false, true, true]), value, low)?;
                let below = self.compare(Comparison([true, true, false]), copy, high)?;
                not_if(*negated, Expr::new(Op::And, [above, below], BOOL))
            }
            E::Like { negated, any: false, expr: text, pattern, escape_char }
            | E::ILike { negated, any: false, expr: text, pattern, escape_char } => {
                let name = if matches!(expr, E::Like { .. }) { "~~" } else { "~~*" };
                let arguments = [text, pattern].into_iter().chain(escape_char).map(|it| &**it);
                not_if(*negated, self.called(name, arguments)?)
            }
            E::Case { operand, conditions, else_result, .. } => {
                self.case(operand.as_deref(), conditions, else_result.as_deref())?
            }
            E::Array(array) => {
                let elements = self.exprs(&array.elem)?;
                self.array(elements)?
            }
            E::Subquery(query) => {
                let (query, ty) = self.subquery(query)?;
                self.once(Expr::new(Op::Scalar(query), [], ty))
            }
            E::Exists { subquery, negated } => {
                let query = Subquery(Rc::new(self.query(subquery)?));
                not_if(*negated, self.once(Expr::new(Op::Exists(query), [], BOOL)))
            }
            E::Function(function) => self.call(function)?,
            E::Position { expr, r#in } => self.called("strpos", [&**r#in, expr])?,
            E::Substring { expr, substring_from: Some(from), substring_for, .. } => self
                .called("substr", [expr, from].into_iter().chain(substring_for).map(|it| &**it))?,
            E::Trim { trim_where, trim_what, expr, trim_characters } => {
                let name = match trim_where {
                    Some(ast::TrimWhereField::Leading) => "ltrim",
                    Some(ast::TrimWhereField::Trailing) => "rtrim",
                    _ => "btrim",
                };
                let characters =
                    trim_what.as_deref().into_iter().chain(trim_characters.iter().flatten());
                self.called(name, [&**expr].into_iter().chain(characters))?
            }
            _ => return Err(not_in_catalog("this kind of expression")),
        })
    }

    fn literal(&mut self, value: &ast::Value) -> Result<Expr> {
        Ok(match value {
            ast::Value::Null => Expr::constant(Datum::Null, UNKNOWN),
            ast::Value::Boolean(truth) => Expr::constant(*truth, BOOL),
            ast::Value::Placeholder(name) => self.parameter(name)?,
            ast::Value::Number(digits, _) => {
                let number: i64 = digits.parse().map_err(|_| not_in_catalog("a fraction"))?;
                Expr::constant(number, if i32::try_from(number).is_ok() { INT4 } else { INT8 })
            }
            text => Expr::constant(text.clone().into_string(), UNKNOWN),
        })
    }

    /// A run of `AND` or of `OR`, which the parser nests as deep as it is long.
    fn chain(&mut self, mut expr: &E, link: &Binary) -> Result<Expr> {
        let mut all = Vec::new();
        while let E::BinaryOp { left, op, right } = expr
            && op == link
        {
            all.push(&**right);
            expr = left;
        }
        let all = [expr].into_iter().chain(all.into_iter().rev()).map(|it| self.typed(it, BOOL));
        let op = if *link == Binary::And { Op::And } else { Op::Or };
        Ok(Expr::new(op, all.collect::<Result<Vec<_>>>()?, BOOL))
    }

    fn case(
        &mut self,
        operand: Option<&E>,
        arms: &[ast::CaseWhen],
        other: Option<&E>,
    ) -> Result<Expr> {
        let operand = operand.map(|it| self.expr(it)).transpose()?;
        let mut results = self.exprs(arms.iter().map(|arm| &arm.result).chain(other))?;
        results.resize(arms.len() + 1, Expr::constant(Datum::Null, UNKNOWN));
        let (results, ty) = self.unify(results)?;
        let mut arguments = Vec::new();
        for (at, result) in results.into_iter().enumerate() {
            match (arms.get(at), &operand) {
                (Some(arm), Some(operand)) => {
                    let (operand, value) = (self.copy(operand)?, self.expr(&arm.condition)?);
                    arguments.push(self.compare(Comparison::EQUAL, operand, value)?);
                }
                (Some(arm), None) => arguments.push(self.typed(&arm.condition, BOOL)?),
                (None, _) => {}
            }
            arguments.push(result);
        }
        Ok(Expr::new(Op::Case, arguments, ty))
    }

    /// Subscripts and fields. The parser also puts the points of a column's name among those.
    fn access(&mut self, root: &E, mut chain: &[AccessExpr]) -> Result<Expr> {
        let mut value = match root {
            E::Identifier(first) => {
                let (mut table, mut name) = (None, first);
                while let [AccessExpr::Dot(E::Identifier(next)), rest @ ..] = chain {
                    (table, name, chain) = (Some(fold(name)), next, rest);
                }
                self.column(table.as_deref(), name)?
            }
            root => self.expr(root)?,
        };
        refuse(chain.len() > 1, "an array of several dimensions")?;
        for access in chain {
            value = match access {
                AccessExpr::Subscript(ast::Subscript::Index { index }) => {
                    let arguments = [value, self.typed(index, INT4)?];
                    self.apply(
                        if arguments[0].ty == NAME { "name[]" } else { "[]" },
                        arguments.into(),
                    )?
                }
                AccessExpr::Dot(E::Identifier(field)) if value.ty == RECORD => {
                    let at = functions::EXPANDED.iter().position(|it| it.0 == fold(field));
                    let at = at.ok_or_else(|| not_in_catalog(format!("the field {field}")))?;
                    self.apply("record[]", vec![value, Expr::constant(at, INT4)])?
                }
                _ => return Err(not_in_catalog("a slice or a field")),
            };
        }
        Ok(value)
    }
}
