//! Syntax to typed expressions.

mod aggregates;
mod array;
mod bounds;
mod detail;
mod functions;
mod interval;
mod literal;
mod math;
mod operators;
mod regex;
mod row;
mod search;
mod template;
mod term;
mod text;
mod time;
mod unify;

use oubliette_protocol::{Aggregate, Comparison, Expr, Failure, Function, Result, SqlState, Type};
use sqlparser::ast::{self, BinaryOperator, CastKind, UnaryOperator};

pub(crate) use aggregates::{call, plain_arguments};
pub(crate) use bounds::intersect;
pub(crate) use detail::Detail;
pub(crate) use functions::{no_function, trim_name};
pub(crate) use literal::{Literal, text_class};
pub(crate) use operators::no_operator;
pub(crate) use row::fields as row_fields;
pub(crate) use term::{Term, Typed};
pub(crate) use unify::{Resolution, common_kind};

use regex::Syntax;

use crate::logical::{ColumnId, conjuncts};
use crate::names::{refuse, unsupported};
use crate::planner::Planner;
use crate::query::{Slot, resolve, without_parentheses};
use crate::types::Declared;

/// What the parser gives for `FLOOR` or `CEIL` of one argument.
const PLAIN: ast::CeilFloorKind = ast::CeilFloorKind::DateTimeField(ast::DateTimeField::NoDateTime);

/// Binds the expressions of one clause, or of the clauses that share a set of aggregates.
pub(crate) struct Binder<'b, 'a> {
    pub(crate) planner: &'b mut Planner<'a>,
    pub(crate) slots: &'b [Slot<'b>],
    /// The clause being bound, if aggregates are not allowed in it.
    pub(crate) no_aggregates_in: Option<&'static str>,
    /// The aggregates met so far, each with the column that stands for it.
    pub(crate) aggregates: Vec<(ColumnId, Aggregate)>,
    /// Whether expressions with equal literals must be found equal, which shows in the plan.
    pub(crate) match_literals: bool,
    pub(crate) windows: aggregates::Windows,
}

impl<'b, 'a> Binder<'b, 'a> {
    pub(crate) fn new(
        planner: &'b mut Planner<'a>,
        slots: &'b [Slot<'b>],
        clause: &'static str,
    ) -> Self {
        Self {
            planner,
            slots,
            no_aggregates_in: Some(clause),
            aggregates: Vec::new(),
            match_literals: false,
            windows: Default::default(),
        }
    }

    pub(crate) fn bind(&mut self, expr: &ast::Expr) -> Result<Term> {
        self.planner.enter()?;
        let term = self.value(expr)?;
        self.planner.leave();
        Ok(term)
    }

    pub(crate) fn condition(&mut self, expr: &ast::Expr, clause: &str) -> Result<Typed> {
        let term = self.bind(expr)?;
        self.planner.condition(term, clause)
    }

    /// The conditions that a row must all meet to pass `expr`. Each may be false in place of NULL.
    pub(crate) fn filter(&mut self, expr: &ast::Expr, clause: &str) -> Result<Vec<Expr>> {
        let (mut pending, mut conditions) = (vec![(expr, clause)], Vec::new());
        while let Some((expr, clause)) = pending.pop() {
            match without_parentheses(expr) {
                ast::Expr::BinaryOp { left, op: BinaryOperator::And, right } => {
                    pending.extend([(&**right, "AND"), (&**left, "AND")]);
                }
                test if let Some((value, comparison, query, false)) = quantified(test) => {
                    conditions.push(self.any(value, comparison, query, true)?.expr);
                }
                _ => conditions.extend(conjuncts(self.condition(expr, clause)?.expr)),
            }
        }
        Ok(conditions)
    }

    fn bind_all(&mut self, exprs: &[&ast::Expr]) -> Result<Vec<Term>> {
        exprs.iter().map(|expr| self.bind(expr)).collect()
    }

    fn value(&mut self, expr: &ast::Expr) -> Result<Term> {
        use ast::Expr as E;
        match expr {
            E::Identifier(name) => self.column(std::slice::from_ref(name)),
            E::CompoundIdentifier(names) => self.column(names),
            E::Nested(inner) => self.bind(inner),
            E::Value(value) => self.literal(value),
            E::TypedString(ast::TypedString { data_type, value, uses_odbc_syntax: false }) => {
                let literal = self.literal(value)?;
                self.planner.cast(literal, Declared::read(data_type)?)
            }
            E::Cast {
                kind: CastKind::Cast | CastKind::DoubleColon,
                expr,
                data_type,
                format: None,
            } => {
                let term = self.bind(expr)?;
                match array::element_type(data_type) {
                    Some(element) => self.planner.cast_array(term, Declared::read(element)?),
                    None => self.planner.cast(term, Declared::read(data_type)?),
                }
            }
            E::UnaryOp { op, expr } => self.unary(op, expr),
            E::BinaryOp { left, op, right } => self.binary(left, op, right),
            E::Interval(interval) => self.interval(interval),
            E::Array(ast::Array { elem, named: true }) => self.array(elem),
            E::AtTimeZone { timestamp, time_zone } => {
                self.scalar("timezone", &[time_zone, timestamp])
            }
            E::Subquery(query) => self.scalar_query(query).map(Term::from),
            E::Case { case_token: _, end_token: _, operand, conditions, else_result } => {
                self.case(operand.as_deref(), conditions, else_result.as_deref()).map(Term::from)
            }
            E::Function(call) => self.function(call),
            E::Trim { trim_where, trim_what, expr, trim_characters } => {
                let unwanted =
                    trim_what.as_deref().into_iter().chain(trim_characters.iter().flatten());
                self.scalar(
                    trim_name(*trim_where),
                    &Vec::from_iter([&**expr].into_iter().chain(unwanted)),
                )
            }
            E::Position { expr, r#in } => self.scalar("strpos", &[r#in, expr]),
            E::Floor { expr, field: PLAIN } => self.scalar("floor", &[expr]),
            E::Ceil { expr, field: PLAIN } => self.scalar("ceil", &[expr]),
            E::Extract { field, syntax: _, expr } => {
                let from = self.bind(expr)?;
                self.planner.extract(&field.to_string(), from).map(Term::from)
            }
            E::Substring { expr, substring_from, substring_for, special: _, shorthand } => self
                .substring(expr, substring_from.as_deref(), substring_for.as_deref(), *shorthand)
                .map(Term::from),
            _ => self.predicate(expr).map(Term::from),
        }
    }

    fn predicate(&mut self, whole: &ast::Expr) -> Result<Typed> {
        use ast::Expr as E;
        let (test, negated) = match whole {
            E::IsNull(expr) | E::IsNotNull(expr) => {
                let term = self.bind(expr)?;
                (self.is_null(term), matches!(whole, E::IsNotNull(_)))
            }
            E::IsUnknown(expr) | E::IsNotUnknown(expr) => {
                let test = self.condition(expr, "IS UNKNOWN")?;
                (self.is_null(test.into()), matches!(whole, E::IsNotUnknown(_)))
            }
            E::IsTrue(expr) => (self.is(expr, true, false), false),
            E::IsNotTrue(expr) => (self.is(expr, false, true), false),
            E::IsFalse(expr) => (self.is(expr, false, false), false),
            E::IsNotFalse(expr) => (self.is(expr, true, true), false),
            E::IsDistinctFrom(a, b) => (self.not_distinct(a, b), true),
            E::IsNotDistinctFrom(a, b) => (self.not_distinct(a, b), false),
            E::In { expr, target: ast::InTarget::List(list), negated, global: false }
                if row::fields(expr).is_some() =>
            {
                let tests =
                    list.iter().map(|item| self.compare_rows(expr, Comparison::Equal, item));
                (Typed::call(Function::Or, tests.collect::<Result<_>>()?), *negated)
            }
            E::SimilarTo { negated, expr, pattern, escape_char } => {
                let (text, pattern) = (self.bind(expr)?, self.bind(pattern)?);
                let syntax = Syntax::Similar(self.escape(escape_char.as_deref())?);
                (self.planner.matches(text, pattern, syntax), *negated)
            }
            E::Between { expr, negated, low, high } => (self.between(expr, low, high), *negated),
            E::In { expr, target: ast::InTarget::List(list), negated, global: false } => {
                let (value, list) = (self.bind(expr)?, list.iter().map(|item| self.bind(item)));
                let list = list.collect::<Result<_>>()?;
                (self.planner.is_in(value, list), *negated)
            }
            _ if let Some((value, comparison, query, negated)) = quantified(whole) => {
                (self.any(value, comparison, query, false), negated)
            }
            E::AnyOp { left, compare_op, right, .. }
                if let Some((any, _)) = comparison(compare_op) =>
            {
                (self.any_element(left, any, right), false)
            }
            E::AllOp { left, compare_op, right } if let Some((_, not)) = comparison(compare_op) => {
                (self.any_element(left, not, right), true)
            }
            E::Exists { subquery, negated } => (self.exists(subquery), *negated),
            E::Like { negated, any: false, expr, pattern, escape_char }
            | E::ILike { negated, any: false, expr, pattern, escape_char } => {
                let (text, pattern) = (self.bind(expr)?, self.bind(pattern)?);
                let escape = self.escape(escape_char.as_deref())?;
                (
                    self.planner.like(text, pattern, escape, matches!(whole, E::ILike { .. })),
                    *negated,
                )
            }
            _ => return Err(unsupported_expression(whole)),
        };
        test?.negated_if(negated)
    }

    /// The column of this name in the innermost query that has it, or has its table.
    fn column(&mut self, names: &[ast::Ident]) -> Result<Term> {
        let unknown = match names {
            [_] => SqlState::UNDEFINED_COLUMN,
            _ => SqlState::UNDEFINED_TABLE,
        };
        let find = |slots: &[Slot<'_>]| resolve(slots, names).map(|at| Typed::column(&slots[at]));
        let is_unknown = |found: &Result<_>| found.as_ref().is_err_and(|it| it.state == unknown);
        let (mut found, mut searched) = (find(self.slots), self.slots.len());
        if is_unknown(&found) {
            let outer = self.planner.subqueries.outer.iter().rev();
            let mut further =
                outer.inspect(|slots| searched += slots.len()).map(|slots| find(slots));
            found = further.find(|found| !is_unknown(found)).unwrap_or(found);
        }
        self.planner.spend(searched)?;
        found.map(Term::from)
    }

    fn literal(&mut self, value: &ast::ValueWithSpan) -> Result<Term> {
        use ast::Value as V;
        Ok(Term::Literal(match &value.value {
            V::Null => Literal::Null,
            V::Boolean(value) => Literal::Constant((*value).into(), Type::Boolean),
            V::Number(text, false) => Literal::number(text)?,
            V::SingleQuotedString(text)
            | V::EscapedStringLiteral(text)
            | V::UnicodeStringLiteral(text)
            | V::DollarQuotedString(ast::DollarQuotedString { value: text, tag: _ }) => {
                Literal::string_at(text, Some(value.span))?
            }
            V::NationalStringLiteral(text) => Literal::national(text)?,
            V::Placeholder(name) => {
                let argument = self.planner.arguments.get(name)?;
                self.planner.spend(argument.bytes())?;
                argument
            }
            other => return Err(unsupported("the literal", other)),
        }))
    }

    fn unary(&mut self, operator: &UnaryOperator, expr: &ast::Expr) -> Result<Term> {
        match operator {
            UnaryOperator::Not => return Ok(self.condition(expr, "NOT")?.negated_if(true)?.into()),
            UnaryOperator::Plus | UnaryOperator::Minus => {}
            other => return Err(Failure::unsupported(format!("the operator {other}"))),
        }
        // The parser binds `^` more tightly than a sign, and PostgreSQL the other way round.
        if let ast::Expr::BinaryOp { left, op: BinaryOperator::PGExp, right } = expr {
            self.planner.enter()?;
            let base = self.unary(operator, left)?;
            self.planner.leave();
            return self.power(base, right);
        }
        let mut term = self.bind(expr)?;
        if term.kind() == Some(Type::Interval) && *operator == UnaryOperator::Minus {
            return self.planner.negate_interval(term);
        } else if !term.kind().is_some_and(Type::is_number) {
            let message = format!("there is no operator {operator} {}", term.family());
            return Err(Failure::new(SqlState::UNDEFINED_FUNCTION, message));
        }
        match &mut term {
            _ if *operator == UnaryOperator::Plus => {}
            Term::Literal(Literal::Integer(text) | Literal::Decimal(text)) => {
                // An exact zero has no sign, even once it becomes a float.
                let mantissa = text.split(['e', 'E']).next().unwrap_or_default();
                if mantissa.contains(|digit| matches!(digit, '1'..='9')) {
                    *text =
                        text.strip_prefix('-').map_or_else(|| format!("-{text}"), str::to_owned);
                }
            }
            _ => term = Typed::call(Function::Negate, vec![self.planner.settle(term)?])?.into(),
        }
        Ok(term)
    }

    fn binary(
        &mut self,
        left: &ast::Expr,
        operator: &BinaryOperator,
        right: &ast::Expr,
    ) -> Result<Term> {
        use BinaryOperator as B;
        let (function, symbol) = match operator {
            B::And => {
                return self.chain(Function::And, "AND", left, operator, right).map(Term::from);
            }
            B::Or => return self.chain(Function::Or, "OR", left, operator, right).map(Term::from),
            B::StringConcat => (Function::Concat, "||"),
            B::PGExp => return self.bind(left).and_then(|base| self.power(base, right)),
            B::PGLikeMatch | B::PGNotLikeMatch | B::PGILikeMatch | B::PGNotILikeMatch => {
                let (text, pattern) = (self.bind(left)?, self.bind(right)?);
                let any_case = matches!(operator, B::PGILikeMatch | B::PGNotILikeMatch);
                let test = self.planner.like(text, pattern, Some('\\'), any_case)?;
                let is_negated = matches!(operator, B::PGNotLikeMatch | B::PGNotILikeMatch);
                return test.negated_if(is_negated).map(Term::from);
            }
            B::PGRegexMatch | B::PGRegexNotMatch | B::PGRegexIMatch | B::PGRegexNotIMatch => {
                let (text, pattern) = (self.bind(left)?, self.bind(right)?);
                let any_case = matches!(operator, B::PGRegexIMatch | B::PGRegexNotIMatch);
                let test = self.planner.matches(
                    text,
                    pattern,
                    if any_case { Syntax::AnyCase } else { Syntax::Regex },
                )?;
                return test
                    .negated_if(matches!(operator, B::PGRegexNotMatch | B::PGRegexNotIMatch))
                    .map(Term::from);
            }
            _ if let Some((comparison, _)) =
                comparison(operator).filter(|_| row::fields(left).is_some()) =>
            {
                return self.compare_rows(left, comparison, right).map(Term::from);
            }
            B::Plus => (Function::Add, "+"),
            B::Minus => (Function::Subtract, "-"),
            B::Multiply => (Function::Multiply, "*"),
            B::Divide => (Function::Divide, "/"),
            B::Modulo => (Function::Remainder, "%"),
            _ if let Some((comparison, _)) = comparison(operator) => {
                (Function::Compare(comparison), "")
            }
            other => return Err(Failure::unsupported(format!("the operator {other}"))),
        };
        let (left, right) = (self.bind(left)?, self.bind(right)?);
        match function {
            Function::Compare(comparison) => {
                self.planner.compare(left, comparison, right).map(Term::from)
            }
            Function::Concat => self.planner.concat(left, right),
            _ if interval::is_temporal(&left) || interval::is_temporal(&right) => {
                self.planner.time_arithmetic(function, symbol, [left, right])
            }
            _ => self.planner.arithmetic(function, symbol, left, right).map(Term::from),
        }
    }

    /// A run of ANDs or of ORs, as one node, so that its length does not count as depth.
    fn chain(
        &mut self,
        function: Function,
        name: &str,
        mut first: &ast::Expr,
        operator: &BinaryOperator,
        last: &ast::Expr,
    ) -> Result<Typed> {
        let mut parts = vec![last];
        // `==` compiles to a branch on the unused payload, which memcheck takes for a secret.
        while let ast::Expr::BinaryOp { left, op, right } = first
            && std::mem::discriminant(op) == std::mem::discriminant(operator)
        {
            parts.push(right);
            first = left;
        }
        parts.push(first);
        let parts = parts.into_iter().rev().map(|part| self.condition(part, name));
        Typed::call(function, parts.collect::<Result<_>>()?)
    }

    fn is_null(&mut self, term: Term) -> Result<Typed> {
        Typed::call(Function::IsNull, vec![self.planner.settle(term)?])
    }

    /// `IS [NOT] TRUE` or `FALSE`, which all have one form: whether `expr` is `wanted`, or else
    /// what is given `if_null`.
    fn is(&mut self, expr: &ast::Expr, wanted: bool, if_null: bool) -> Result<Typed> {
        let test = self.condition(expr, "IS TRUE or IS FALSE")?;
        let pair = vec![test, self.planner.constant(wanted, Type::Boolean)?];
        let equal = Typed::call(Function::Compare(Comparison::Equal), pair)?;
        Typed::call(Function::Coalesce, vec![equal, self.planner.constant(if_null, Type::Boolean)?])
    }

    fn not_distinct(&mut self, a: &ast::Expr, b: &ast::Expr) -> Result<Typed> {
        if row::fields(a).is_some() {
            let tests = row::pairs(a, b)?.into_iter().map(|(a, b)| self.not_distinct(a, b));
            return Typed::call(Function::And, tests.collect::<Result<_>>()?);
        }
        let (a, b) = (self.bind(a)?, self.bind(b)?);
        let (a_again, b_again) = (self.planner.copy(&a)?, self.planner.copy(&b)?);
        let equal = self.planner.compare(a, Comparison::Equal, b)?;
        let both_null =
            Typed::call(Function::And, vec![self.is_null(a_again)?, self.is_null(b_again)?])?;
        Typed::call(Function::Coalesce, vec![equal, both_null])
    }

    fn between(&mut self, value: &ast::Expr, low: &ast::Expr, high: &ast::Expr) -> Result<Typed> {
        let (value, low, high) = (self.bind(value)?, self.bind(low)?, self.bind(high)?);
        let again = self.planner.copy(&value)?;
        let above = self.planner.compare(value, Comparison::GreaterOrEqual, low)?;
        let below = self.planner.compare(again, Comparison::LessOrEqual, high)?;
        Typed::call(Function::And, vec![above, below])
    }

    fn escape(&mut self, given: Option<&ast::Expr>) -> Result<Option<char>> {
        let Some(given) = given else { return Ok(Some('\\')) };
        match &self.bind(given)?.into_literal() {
            Some(literal)
                if let Some(text) = literal.as_str().filter(|it| it.chars().count() <= 1) =>
            {
                Ok(text.chars().next())
            }
            Some(Literal::Open(_)) => Err(Failure::unsupported("a parameter after ESCAPE")),
            _ => Err(Failure::new(
                SqlState::INVALID_ESCAPE,
                "ESCAPE takes a string of one character, or none",
            )),
        }
    }

    fn case(
        &mut self,
        operand: Option<&ast::Expr>,
        arms: &[ast::CaseWhen],
        otherwise: Option<&ast::Expr>,
    ) -> Result<Typed> {
        refuse(&[(arms.is_empty(), "CASE without WHEN")])?;
        let operand = operand.map(|operand| self.bind(operand)).transpose()?;
        let (mut conditions, mut results) = (Vec::new(), Vec::new());
        for ast::CaseWhen { condition, result } in arms {
            conditions.push(match &operand {
                None => self.condition(condition, "WHEN")?,
                Some(operand) => {
                    let (mut operand, wanted) =
                        (self.planner.copy(operand)?, self.bind(condition)?);
                    if operand.kind().is_none() && wanted.kind().is_some_and(Type::is_char) {
                        operand = self.planner.cast(operand, Declared::Text)?;
                    }
                    self.planner.compare(operand, Comparison::Equal, wanted)?
                }
            });
            results.push(self.bind(result)?);
        }
        // PostgreSQL looks for the common type from the ELSE on.
        results.insert(0, otherwise.map_or(Ok(Literal::Null.into()), |expr| self.bind(expr))?);
        let mut results = self.alternatives(results, "CASE")?;
        results.rotate_left(1);
        let (mut conditions, results) = (conditions.into_iter(), results.into_iter());
        let operands = results.flat_map(|result| conditions.next().into_iter().chain([result]));
        Typed::call(Function::Case, operands.collect())
    }

    /// Converts the possible results of `construct` to one type.
    pub(crate) fn alternatives(&mut self, terms: Vec<Term>, construct: &str) -> Result<Vec<Typed>> {
        let Some(kind) = common_kind(&terms, Resolution::Results) else {
            let mut types: Vec<_> =
                terms.iter().filter_map(Term::kind).map(literal::family).collect();
            types.sort();
            types.dedup();
            let message = format!("{construct} cannot mix {}", types.join(" and "));
            return Err(Failure::new(SqlState::TYPE_MISMATCH, message));
        };
        self.planner.unify(terms, kind, Resolution::Results)
    }
}

/// The comparison that `operator` stands for, and its opposite.
fn comparison(operator: &BinaryOperator) -> Option<(Comparison, Comparison)> {
    use Comparison::{Equal, Greater, GreaterOrEqual, Less, LessOrEqual, NotEqual};
    Some(match operator {
        BinaryOperator::Eq => (Equal, NotEqual),
        BinaryOperator::NotEq => (NotEqual, Equal),
        BinaryOperator::Lt => (Less, GreaterOrEqual),
        BinaryOperator::LtEq => (LessOrEqual, Greater),
        BinaryOperator::Gt => (Greater, LessOrEqual),
        BinaryOperator::GtEq => (GreaterOrEqual, Less),
        _ => return None,
    })
}

/// `IN`, `ANY` or `ALL` of a subquery, as `value COMPARISON ANY (query)` and whether that is negated.
fn quantified(test: &ast::Expr) -> Option<(&ast::Expr, Comparison, &ast::Query, bool)> {
    use ast::Expr as E;
    match test {
        E::In { expr, target: ast::InTarget::Subquery(query), negated, global: false } => {
            Some((expr, Comparison::Equal, query, *negated))
        }
        E::AnyOp { left, compare_op, right, .. } if let E::Subquery(query) = &**right => {
            Some((left, comparison(compare_op)?.0, query, false))
        }
        E::AllOp { left, compare_op, right } if let E::Subquery(query) = &**right => {
            Some((left, comparison(compare_op)?.1, query, true))
        }
        _ => None,
    }
}

fn unsupported_expression(expr: &ast::Expr) -> Failure {
    use ast::Expr as E;
    Failure::unsupported(match expr {
        E::AnyOp { .. } | E::AllOp { .. } => "ANY or ALL after anything but a comparison",
        E::Collate { .. } => "COLLATE",
        E::GroupingSets(_) => "GROUPING SETS",
        E::Cube(_) => "CUBE",
        E::Rollup(_) => "ROLLUP",
        E::Tuple(_) => "a row value",
        other => return unsupported("the expression", other),
    })
}
