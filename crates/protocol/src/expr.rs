//! Expressions over one row, and their typing rules.

mod math;
pub mod template;
mod text;
mod time;

use serde::{Deserialize, Serialize};

pub use math::Math;
pub use text::{REGEX_STATES, Search, regex_bytes};
pub use time::{Temporal, ZONE_CYCLE, ZONE_RULE_BYTES};

use crate::bounded::{Budget, nested, nested_list};
use crate::limits::{MAX_PATTERN_WIDTH, MAX_TEXT_WIDTH};
use crate::{Failure, Result, SqlState, Type, any_numeric};

/// In a pattern for [`Function::Like`], matches any run of characters. UTF-8 never holds it.
pub const ANY_TEXT: u8 = 0xFF;
/// In a pattern for [`Function::Like`], matches one character. UTF-8 never holds it.
pub const ANY_CHARACTER: u8 = 0xFE;

/// A value computed from one row and the statement's parameters. There are no constants.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Expr {
    /// The cell at this position in the input row.
    Column(usize),
    /// The parameter at this position.
    Parameter(usize),
    /// Whether `value` lies in any of `ranges`, as a `BOOLEAN`: the three-valued OR, over the
    /// ranges, of "NULL if the value or either bound is NULL, else `low <= value <= high`".
    /// There is at least one range, and every bound has exactly the type of `value`.
    ///
    /// Every comparison with a literal (`=`, `<`, `>=`, `BETWEEN`, `IN`; `<>` under
    /// [`Function::Not`]) arrives in this form, with no cast on the value, since the client can
    /// round and clamp a literal to closed bounds. An index on a column can serve a filter that
    /// is `Within` on that [`Expr::Column`], or an [`Function::And`] with such an operand. The
    /// planner flattens a filter's ANDs, and merges the single ranges on one value into one.
    Within {
        /// The value to test.
        #[serde(deserialize_with = "nested")]
        value: Box<Expr>,
        /// The ranges, which may overlap and come in any order.
        ranges: Vec<Range>,
    },
    /// A function of its operands. See [`Function`] for the types.
    Call(Function, #[serde(deserialize_with = "nested_list")] Vec<Expr>),
}

/// A closed range between two parameters.
///
/// **`low` may exceed `high`.** The range is then empty, and that is as secret as its bounds: it
/// is how `x = 5000000000` reaches an `INT` column. Bounds compare in the order of their type, and
/// may be infinite, NaN, or for `VARCHAR` any bytes at all.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Range {
    /// The position of the parameter that holds the least value.
    pub low: usize,
    /// The position of the parameter that holds the greatest value.
    pub high: usize,
    /// A hint for choosing operators: the range came from `=`, and holds at most one value.
    pub single: bool,
}

/// How [`Function::Compare`] relates its first operand to its second.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[allow(missing_docs)]
pub enum Comparison {
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
}

impl Comparison {
    /// The comparison that holds with its operands exchanged.
    #[must_use]
    pub fn mirrored(self) -> Self {
        match self {
            Self::Equal | Self::NotEqual => self,
            Self::Less => Self::Greater,
            Self::LessOrEqual => Self::GreaterOrEqual,
            Self::Greater => Self::Less,
            Self::GreaterOrEqual => Self::LessOrEqual,
        }
    }
}

/// The part of a date or time that [`Function::Extract`] gives.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Field {
    /// 1 to 9999.
    Year,
    /// 1 to 4.
    Quarter,
    /// 1 to 12.
    Month,
    /// 1 to 31.
    Day,
    /// 0 for Sunday to 6 for Saturday.
    DayOfWeek,
    /// 1 for Monday to 7 for Sunday.
    IsoDayOfWeek,
    /// 1 to 53. A week starts on Monday, and belongs to the year of its Thursday.
    Week,
    /// 1 to 366.
    DayOfYear,
    /// The year that the [`Field::Week`] belongs to.
    IsoYear,
    /// The year without its last digit.
    Decade,
    /// From 1. It starts with a year that ends in 01.
    Century,
    /// Likewise.
    Millennium,
    /// 0 to 23.
    Hour,
    /// 0 to 59.
    Minute,
    /// As a part, the same as [`Field::Microseconds`].
    Second,
    /// As a part, the same as [`Field::Microseconds`].
    Milliseconds,
    /// The microseconds since the start of the minute.
    Microseconds,
}

/// An operator or function. [`Function::result`] implements the typing rules given here.
///
/// Unless said otherwise, the result is NULL if any operand is, and then nothing fails. A result
/// that does not fit its type fails the statement with 22003 (22008 for a date, 22001 for text),
/// as does an infinite result of finite floats. Only rows that reach a step can fail in it, and
/// only in operands that `And`, `Or`, `Case` and `Coalesce`, reading left to right, still need.
///
/// Below, T is an integer, a float or [`Type::AnyNumeric`], the same throughout. The last gives
/// exactly PostgreSQL's value and scale, or fails. `NUMERIC[w,s]` is [`Type::numeric`]`(w, s)`: `w`
/// digits before the point, or as many as fit, and `s` after it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Function {
    /// Converts one operand: any number to any number; `DATE` to `TIMESTAMP` (midnight) and back
    /// (the day it lies in); text to text (never cut, but last spaces are dropped on the way to a
    /// `CHAR(n)`, and from any `CHAR` to a `VARCHAR`);
    /// `BOOLEAN` to `INT` and back (nonzero is true); `TIMESTAMP` to `TIME`; `TIME` to `INTERVAL`
    /// and back; `JSONB` to `JSON`; any type to itself, at any width that holds the value.
    ///
    /// A `VARCHAR` also becomes an integer, a `NUMERIC`, a `DATE` or a `TIMESTAMP`, or fails with
    /// 22P02. Between any spaces, it holds digits with an optional sign (and point, for a
    /// `NUMERIC`), or `YYYY-MM-DD[ HH:MM[:SS[.FFFFFF]]]`. A `TIME` is read from the second half of that,
    /// an `INTERVAL` from one number and its unit, a `UUID` from the form that prints it, and a
    /// float from any form that PostgreSQL prints.
    ///
    /// `NUMERIC` loses digits by rounding halves away from zero. A float becomes an integer by
    /// rounding halves to even, and a `NUMERIC` by way of its first 15 significant digits (6 for
    /// `REAL`). NaN and infinities fit only floats.
    Cast(Type),
    /// (T, T) gives T. (`NUMERIC[a,s]`, `NUMERIC[b,s]`) gives `NUMERIC[max(a,b)+1,s]`.
    /// (`DATE`, `BIGINT`) gives the `DATE` that many days on.
    Add,
    /// Typed like `Add`. Also, (`DATE`, `DATE`) gives the days between them as an `INT`.
    Subtract,
    /// (T, T) gives T. (`NUMERIC[a,s]`, `NUMERIC[b,t]`) gives `NUMERIC[a+b,s+t]`.
    Multiply,
    /// (T, T) gives T, and integers truncate towards zero. A zero divisor fails with 22012.
    Divide,
    /// The remainder of truncating division, with the sign of the dividend. (T, T) gives T, but
    /// for floats. (`NUMERIC[a,s]`, `NUMERIC[b,s]`) gives the first. A zero divisor fails with 22012.
    Remainder,
    /// A number gives its own type.
    Negate,
    /// A number gives its own type.
    Abs,
    /// (`DOUBLE PRECISION`) gives the nearest whole one, halves to even.
    /// (`NUMERIC[a,s]`, `NUMERIC[b,s]`) gives `NUMERIC[a+1,s]`: the multiple of the second that is
    /// nearest to the first, halves away from zero. The planner passes a power of ten, so that the
    /// count of digits stays secret. A zero fails with 22012.
    /// ([`Type::AnyNumeric`], `INT`) gives the first, rounded likewise to so many places.
    Round,
    /// Two operands whose types [agree](Type::agrees_with) give a `BOOLEAN`.
    Compare(Comparison),
    /// One or more `BOOLEAN`s give false if any is false, else NULL if any is NULL, else true.
    And,
    /// One or more `BOOLEAN`s give true if any is true, else NULL if any is NULL, else false.
    Or,
    /// A `BOOLEAN` gives its opposite.
    Not,
    /// Any one operand gives a `BOOLEAN` that is never NULL.
    IsNull,
    /// Operands are `condition, result` once or more, then a last result. Gives the result after
    /// the first condition that is true, or else the last. Results have one type, which it gives.
    Case,
    /// One or more operands of one type give the first that is not NULL, or else NULL.
    Coalesce,
    /// (any type, `BIGINT`) gives the first, which stands for so many rows of a subquery. It fails
    /// with 21000 if they are several, even if the first is NULL.
    Single,
    /// (`VARCHAR(n)`, `VARCHAR(m)`) gives whether the whole of the first matches the second. The
    /// pattern has no escapes: [`ANY_TEXT`] and [`ANY_CHARACTER`] are wild, and every other byte
    /// matches itself. It is always an [`Expr::Parameter`], and never has `ANY_TEXT` twice in a row.
    Like,
    /// A `VARCHAR` gives its count of characters as an `INT`, and a `BYTEA` that of its bytes.
    Length,
    /// A `VARCHAR` gives the [lower case](crate::simple_lower) of each character. The result is
    /// half as wide again, or the widest, since a letter of two bytes may become one of three.
    Lower,
    /// As `Lower`, for the [upper case](crate::simple_upper).
    Upper,
    /// (`VARCHAR(n)`, start `BIGINT` [, count `BIGINT`]) gives a `VARCHAR(n)`: the characters
    /// whose positions, from 1, are at least start and below start + count. A negative count fails
    /// with 22011.
    Substring,
    /// (`VARCHAR(n)`, `VARCHAR(m)`) gives one after the other, as a `VARCHAR(n+m)` or the widest.
    Concat,
    /// A `VARCHAR` gives its own type, without the spaces at its start.
    TrimStart,
    /// A `VARCHAR` gives its own type, without the spaces at its end.
    TrimEnd,
    /// A value gives the `VARCHAR` that prints it. It is no `BOOLEAN`, `NUMERIC(p,s)`, `VARCHAR`,
    /// `CHAR(n)` or `TIMESTAMPTZ`.
    Format,
    /// A `DATE`, `TIME` or `TIMESTAMP` gives an `INT`, and an `INTERVAL` a `BIGINT`.
    Extract(Field),
    /// A `TIMESTAMP` gives the start of its year, month, hour or the like.
    Truncate(Field),
    /// See [`Math`].
    Math(Math),
    /// See [`Search`].
    Search(Search),
    /// See [`Temporal`].
    Temporal(Temporal),
    /// A `UUID`, which is a secret seed, gives a random `UUID` of version 4 for each row. It stands
    /// only among the columns of a projection, where a row has the same at each reading.
    RandomUuid,
    /// Likewise, a `DOUBLE PRECISION` that is at least 0 and below 1.
    Random,
    /// A float gives whether its sign bit is set, which alone tells -0 from 0.
    SignBit,
}

impl Function {
    /// The type of the result, or a failure if the function does not take these operands.
    pub fn result(self, operands: &[Type]) -> Result<Type> {
        self.rule(operands).and_then(|ty| ty.check().ok()).ok_or_else(|| {
            let types: Vec<_> = operands.iter().take(8).map(Type::to_string).collect();
            let message = format!("{self:?} does not apply to ({})", types.join(", "));
            Failure::new(SqlState::UNDEFINED_FUNCTION, message)
        })
    }

    fn rule(self, operands: &[Type]) -> Option<Type> {
        use Type::{AnyNumeric, BigInt, Boolean, Double, Int, Numeric, Uuid, Varchar};
        let all = |ty: Type| operands.iter().all(|operand| *operand == ty).then_some(ty);
        match (self, operands) {
            _ if let Some(ty) = time::rule(self, operands) => Some(ty),
            (Self::Temporal(function), _) => function.rule(operands),
            (Self::Math(function), _) => function.rule(operands),
            (Self::Search(function), _) => function.rule(operands),
            (Self::RandomUuid, [Uuid]) => Some(Uuid),
            (Self::Random, [Uuid]) => Some(Double),
            (Self::Cast(to), &[from]) => can_cast(from, to).then_some(to),
            (Self::Compare(_), &[a, b]) => a.agrees_with(b).then_some(Boolean),
            (Self::And | Self::Or, [_, ..]) | (Self::Not, [_]) => all(Boolean),
            (Self::IsNull, [_]) | (Self::Like, [Varchar(_), Varchar(_)]) => Some(Boolean),
            (Self::SignBit, &[a]) => a.is_float().then_some(Boolean),
            (Self::Single, &[value, BigInt]) => Some(value),
            (Self::Coalesce, &[first, ..]) => all(first),
            (Self::Case, [arms @ .., last]) if !arms.is_empty() => {
                arms.chunks(2).all(|arm| arm == [Boolean, *last]).then_some(*last)
            }
            (Self::Negate | Self::Abs, &[a]) => a.is_number().then_some(a),
            (Self::Round, &[a @ Double] | &[a @ AnyNumeric, Int]) => Some(a),
            (Self::Length, [Varchar(_)] | [Type::Bytea(_)]) => Some(Int),
            (Self::Lower | Self::Upper, &[Varchar(width)]) => {
                Some(Varchar(width.saturating_add(width / 2).min(MAX_TEXT_WIDTH)))
            }
            (Self::TrimStart | Self::TrimEnd, &[text @ Varchar(_)])
            | (Self::Substring, &[text @ Varchar(_), BigInt])
            | (Self::Substring, &[text @ Varchar(_), BigInt, BigInt]) => Some(text),
            (Self::Concat, &[Varchar(a), Varchar(b)]) => {
                Some(Varchar(a.saturating_add(b).min(MAX_TEXT_WIDTH)))
            }
            (Self::Format, &[a]) => printed_width(a).map(Varchar),
            (_, &[a @ Numeric { .. }, b @ Numeric { .. }]) => self.numeric_rule(a, b),
            (Self::Add | Self::Subtract | Self::Multiply | Self::Divide, &[a, b]) => {
                (a == b && a.is_number()).then_some(a)
            }
            (Self::Remainder, &[a, b]) => (a == b && a.is_number() && !a.is_float()).then_some(a),
            _ => None,
        }
    }

    fn numeric_rule(self, left: Type, right: Type) -> Option<Type> {
        let ((a, s), (b, t)) = (left.check().ok()?.digits()?, right.check().ok()?.digits()?);
        match self {
            Self::Add | Self::Subtract if s == t => Some(Type::numeric(a.max(b) + 1, s)),
            Self::Multiply => Some(Type::numeric(a + b, s + t)),
            Self::Remainder if s == t => Some(left),
            Self::Round if s == t => Some(Type::numeric(a + 1, s)),
            _ => None,
        }
    }
}

/// The most bytes that [`Function::Format`] gives.
fn printed_width(ty: Type) -> Option<u16> {
    match ty {
        Type::Date => Some("YYYY-MM-DD".len() as u16),
        Type::Timestamp => Some("YYYY-MM-DD HH:MM:SS.FFFFFF".len() as u16),
        Type::AnyNumeric => Some(any_numeric::PRINTED_WIDTH as u16),
        Type::Time => Some("HH:MM:SS.FFFFFF".len() as u16),
        Type::Interval => {
            Some("-178956970 years -11 mons -2147483648 days -2562047788:00:54.775808".len() as u16)
        }
        Type::Real | Type::Double => Some("-1.2345678901234567e-308".len() as u16),
        Type::Uuid => Some(36),
        Type::Bytea(width) => Some(width.saturating_add(1).saturating_mul(2).min(MAX_TEXT_WIDTH)),
        Type::Bpchar(width) | Type::Json(width) | Type::Jsonb(width) => Some(width),
        _ => ty.digits().filter(|_| ty.is_integer()).map(|(whole, _)| 1 + u16::from(whole)),
    }
}

fn can_cast(from: Type, to: Type) -> bool {
    use Type::{Boolean, Date, Int, Interval, Json, Jsonb, Time, Timestamp, Uuid, Varchar};
    from.is_like(to)
        || matches!((from, to), (Varchar(_) | Time | Interval, Time | Interval))
        || matches!((from, to), (Timestamp, Time) | (Varchar(_), Uuid) | (Jsonb(_), Json(_)))
        || (from.is_number() && to.is_number())
        || (from.is_text() && to.is_text())
        || (matches!(from, Varchar(_)) && to.is_number())
        || matches!(
            (from, to),
            (Date | Timestamp | Varchar(_), Date | Timestamp) | (Boolean | Int, Boolean | Int)
        )
}

/// The types that an expression can refer to.
#[derive(Clone, Copy, Debug)]
pub struct Scope<'a> {
    /// The input row.
    pub columns: &'a [Type],
    /// The statement's parameters.
    pub parameters: &'a [Type],
}

impl Expr {
    /// The type of the expression, or a failure if it breaks a rule or a limit.
    pub fn check(&self, scope: Scope<'_>) -> Result<Type> {
        self.check_within(scope, &mut Budget::default())
    }

    /// Whether the value depends on the row.
    pub fn reads_a_column(&self) -> bool {
        match self {
            Self::Column(_) => true,
            Self::Parameter(_) => false,
            Self::Within { value, .. } => value.reads_a_column(),
            Self::Call(_, operands) => operands.iter().any(Self::reads_a_column),
        }
    }

    pub(crate) fn check_within(&self, scope: Scope<'_>, budget: &mut Budget) -> Result<Type> {
        let pick = |types: &[Type], at: usize| {
            types.get(at).copied().ok_or_else(|| Failure::malformed("no such column or parameter"))
        };
        let nodes = if let Self::Within { ranges, .. } = self { ranges.len() } else { 1 };
        budget.descend(nodes, |budget| match self {
            Self::Column(at) => pick(scope.columns, *at),
            Self::Parameter(at) => pick(scope.parameters, *at),
            Self::Within { value, ranges } => {
                let ty = value.check_within(scope, budget)?;
                let fits = |at: usize| scope.parameters.get(at) == Some(&ty);
                if ranges.is_empty() || !ranges.iter().all(|r| fits(r.low) && fits(r.high)) {
                    return Err(Failure::malformed("a bound does not have the type of its value"));
                }
                Ok(Type::Boolean)
            }

            Self::Call(function, operands) => {
                let types = operands.iter().map(|operand| operand.check_within(scope, budget));
                let types = types.collect::<Result<Vec<_>>>()?;
                if *function == Function::Like {
                    check_pattern(operands, &types)?;
                }
                function.result(&types)
            }
        })
    }
}

fn check_pattern(operands: &[Expr], types: &[Type]) -> Result<()> {
    let ([_, Expr::Parameter(_)], [_, pattern]) = (operands, types) else {
        return Err(Failure::malformed("a pattern is not a parameter"));
    };
    if pattern.payload_width() > MAX_PATTERN_WIDTH {
        let message = format!("a LIKE pattern is over the limit of {MAX_PATTERN_WIDTH} bytes");
        return Err(Failure::new(SqlState::LIMIT_EXCEEDED, message).with_help("shorten it"));
    }
    Ok(())
}
