//! `TO_CHAR`, `TO_DATE` and `TO_TIMESTAMP`. The client reads the template, and the plan shows only
//! whether it is short.

use oubliette_protocol::template::{
    FILLED, ITEM_BYTES, ITEM_TEXT, Item, NUMBER_TEMPLATE_BYTES, PART_BYTES, Part,
};
use oubliette_protocol::template::{TEMPLATE_DIGITS, UPPER_FIRST, UPPER_REST};
use oubliette_protocol::{Expr, Failure, Function, Interval, Result, Temporal, Timestamp};
use oubliette_protocol::{Timestamptz, Type, Value, quote};

use super::functions::{no_function, take};
use super::text::is_text;
use super::{Binder, Literal, Term, Typed};
use crate::names::refuse;
use crate::planner::Planner;
use crate::types::Declared;

pub(super) const FUNCTIONS: [&str; 3] = ["to_char", "to_date", "to_timestamp"];

/// The numbers of items that the template of a time travels with. The first is the most for reading.
const CLASSES: [usize; 2] = [8, 32];

/// Each pattern, before any that it starts with, and its length. Those of no part are refused.
#[rustfmt::skip]
const PATTERNS: [(&str, Part, u8); 46] = {
    use Part::*;
    [
        ("A.D.", Nothing, 0), ("A.M.", Nothing, 0), ("AD", Nothing, 0), ("AM", Meridiem, 2), ("B.C.", Nothing, 0),
        ("BC", Nothing, 0), ("CC", Century, 2), ("DAY", DayName, 9), ("DDD", DayOfYear, 3), ("DD", Day, 2),
        ("DY", DayName, 3), ("D", DayOfWeek, 1), ("FF", Nothing, 0), ("FX", Nothing, 0), ("HH24", Hour, 2),
        ("HH12", ClockHour, 2), ("HH", ClockHour, 2), ("IDDD", Nothing, 0), ("ID", IsoDayOfWeek, 1),
        ("IW", IsoWeek, 2), ("IYYY", IsoYear, 4), ("I", Nothing, 0), ("J", JulianDay, 1), ("MI", Minute, 2),
        ("MM", Month, 2), ("MONTH", MonthName, 9), ("MON", MonthName, 3), ("MS", Millisecond, 3),
        ("OF", Nothing, 0), ("P.M.", Nothing, 0), ("PM", Meridiem, 2), ("Q", Quarter, 1), ("RM", Nothing, 0),
        ("SSSSS", SecondOfDay, 1), ("SSSS", SecondOfDay, 1), ("SS", Second, 2), ("TM", Nothing, 0),
        ("TZ", Nothing, 0), ("US", Microsecond, 6), ("WW", WeekOfYear, 2), ("W", WeekOfMonth, 1),
        ("Y,YYY", Nothing, 0), ("YYYY", Year, 4), ("YYY", Nothing, 0), ("YY", ShortYear, 2), ("Y", Nothing, 0),
    ]
};

/// A part of a time, and the text before it.
struct Piece {
    text: String,
    part: Part,
    length: u8,
    style: u8,
}

impl Piece {
    fn is_name(&self) -> bool {
        self.part as u8 >= Part::MonthName as u8
    }
}

fn refused(rest: &str) -> Failure {
    Failure::unsupported(format!("in a template, the start of {}", quote(rest)))
}

/// The last piece has only text.
fn pieces(mut rest: &str) -> Result<Vec<Piece>> {
    let (mut pieces, mut text, mut is_quoted) = (Vec::new(), String::new(), false);
    while let Some(first) = rest.chars().next() {
        let bare = rest.strip_prefix("FM").or(rest.strip_prefix("fm"));
        let (at, is_filled) = (bare.unwrap_or(rest), bare.is_none());
        // A pattern is in one case throughout, but for the first letter of a name.
        let spells = |(pattern, part, _): &&(&str, Part, u8)| {
            let lower = pattern.to_ascii_lowercase();
            let is_title = matches!(part, Part::MonthName | Part::DayName)
                && at.starts_with(&format!("{}{}", &pattern[..1], &lower[1..]));
            !is_quoted && (at.starts_with(pattern) || at.starts_with(&lower) || is_title)
        };
        let taken = match PATTERNS.iter().find(spells) {
            Some((_, Part::Nothing, _)) => return Err(refused(at)),
            Some(&(pattern, part, length)) => {
                let is_upper = |at: Option<char>, style| {
                    if at.is_some_and(char::is_uppercase) { style } else { 0 }
                };
                let style = is_upper(at.chars().next(), UPPER_FIRST)
                    | is_upper(at.chars().nth(1), UPPER_REST);
                let style = if is_filled { style | FILLED } else { style };
                pieces.push(Piece { text: std::mem::take(&mut text), part, length, style });
                let later = &at[pattern.len()..];
                if ["TH", "th", "SP"].iter().any(|suffix| later.starts_with(suffix)) {
                    return Err(refused(later));
                }
                rest.len() - later.len()
            }
            None if first == '\\' || (!is_filled && !is_quoted) => return Err(refused(rest)),
            None => {
                is_quoted ^= first == '"';
                text.extend((first != '"').then_some(first));
                first.len_utf8()
            }
        };
        rest = &rest[taken..];
    }
    pieces.push(Piece { text, part: Part::Nothing, length: 0, style: 0 });
    Ok(pieces)
}

fn item(part: Part, length: u8, style: u8, text: &[u8]) -> Item<u8> {
    Item {
        part: part as u8,
        length,
        style,
        text: std::array::from_fn(|at| text.get(at).copied().unwrap_or(0)),
    }
}

fn for_writing(template: &str) -> Result<Vec<Item<u8>>> {
    let mut items = Vec::new();
    for piece in pieces(template)? {
        let is_fixed = piece.is_name()
            || matches!(piece.part, Part::Nothing | Part::Millisecond | Part::Microsecond);
        let length = if is_fixed || piece.style & FILLED != 0 { piece.length } else { 1 };
        let mut texts = Vec::from_iter(piece.text.as_bytes().chunks(ITEM_TEXT));
        let last = texts.pop().unwrap_or_default();
        items.extend(texts.into_iter().map(|text| item(Part::Nothing, 0, 0, text)));
        items.push(item(piece.part, length, piece.style, last));
    }
    Ok(items)
}

fn for_reading(template: &str) -> Result<Vec<Item<u8>>> {
    use Part::{
        ClockHour, Day, Hour, Meridiem, Microsecond, Millisecond, Minute, Month, MonthName, Second,
        ShortYear, Year,
    };
    let unreadable =
        || Failure::unsupported(format!("reading a time by the template {}", quote(template)));
    let mut kinds =
        vec![[Year, ShortYear], [Month, MonthName], [Day; 2], [Hour, ClockHour], [Minute; 2]];
    kinds.extend([[Second; 2], [Millisecond, Microsecond], [Meridiem; 2]]);
    let (pieces, mut items) = (pieces(template)?, Vec::new());
    for (piece, next) in pieces.iter().zip(&pieces[1..]) {
        kinds.remove(
            kinds.iter().position(|kind| kind.contains(&piece.part)).ok_or_else(unreadable)?,
        );
        let separator = match *piece.text.as_bytes() {
            [] => 0,
            [letter] if letter.is_ascii_alphabetic() => letter,
            _ if piece.text.bytes().all(|it| it == b' ' || it.is_ascii_punctuation()) => b'-',
            _ => return Err(unreadable()),
        };
        // Only a number that another follows at once is held to its length.
        let is_open = !next.text.is_empty()
            || next.is_name()
            || next.part == Part::Nothing
            || piece.style & FILLED == 0;
        let length = if is_open && !piece.is_name() { PART_BYTES as u8 } else { piece.length };
        items.push(item(piece.part, length, 0, &[separator]));
    }
    Ok(items)
}

/// The template of a number, and its digits after the point.
fn for_number(template: &str) -> Result<(Vec<u8>, usize)> {
    let refusal = || Failure::unsupported(format!("the template {} for a number", quote(template)));
    let upper = template.to_ascii_uppercase().replace('D', ".").replace('G', ",");
    let bare = upper.strip_prefix("FM").or(upper.strip_suffix("FM"));
    let (mut places, mut point) = (Vec::<[u8; 2]>::new(), None);
    for sign in bare.unwrap_or(&upper).bytes() {
        match (sign, places.last_mut()) {
            (b'9' | b'0', _) => places.push([sign, 0]),
            (b',' | b'.', Some([_, after @ 0])) if point.is_none() => {
                *after = sign;
                point = (sign == b'.').then_some(places.len());
            }
            _ => return Err(refusal()),
        }
    }
    let whole = point.unwrap_or(places.len());
    let (fraction, (most_whole, most_fraction)) = (places.len() - whole, TEMPLATE_DIGITS);
    if whole == 0
        || whole > most_whole.into()
        || fraction > most_fraction.into()
        || point == Some(places.len())
    {
        return Err(refusal());
    }
    let mut bytes =
        [&vec![[0; 2]; usize::from(most_whole) - whole], &places[..]].concat().into_flattened();
    bytes.resize(usize::from(NUMBER_TEMPLATE_BYTES) - 1, 0);
    bytes.push(if bare.is_some() { 0 } else { b' ' });
    Ok((bytes, fraction))
}

impl Planner<'_> {
    /// A parameter of these bytes and then zeros, or NULL.
    pub(super) fn bytes_parameter(&mut self, bytes: Option<&[u8]>, width: usize) -> Result<Typed> {
        let ty = Type::Bytea(width as u16);
        let at = match bytes {
            Some(bytes) => self.parameters.push_payload(bytes, ty)?,
            None => self.parameters.push(&Value::Null, ty)?,
        };
        Ok(Typed::new(Expr::Parameter(at), ty))
    }

    fn by_items(
        &mut self,
        function: Temporal,
        value: Typed,
        items: Option<Vec<Item<u8>>>,
    ) -> Result<Typed> {
        let class = CLASSES.into_iter().find(|class| items.as_ref().map_or(0, Vec::len) <= *class);
        let class = class.ok_or_else(|| Failure::unsupported("so long a template"))?;
        let bytes = items.map(|items| Vec::from_iter(items.into_iter().flat_map(Item::bytes)));
        let template = self.bytes_parameter(bytes.as_deref(), class * ITEM_BYTES)?;
        Typed::call(Function::Temporal(function), vec![value, template])
    }
}

impl Binder<'_, '_> {
    /// One of [`FUNCTIONS`].
    pub(super) fn by_template(&mut self, name: &str, mut terms: Vec<Term>) -> Result<Term> {
        let (failure, planner) = (no_function(name, &terms), &mut *self.planner);
        let (value, template) = match &mut terms[..] {
            [seconds] if name == "to_timestamp" && seconds.kind().is_none_or(Type::is_number) => {
                let start = Timestamp::from_micros(0)
                    .map(|utc| planner.session.zone.shown(Timestamptz::from(utc)));
                let start = Literal::Constant(start.into(), Type::Timestamptz).into();
                let second =
                    Literal::Constant(Interval::new(0, 0, 1_000_000).into(), Type::Interval).into();
                let since =
                    planner.time_arithmetic(Function::Multiply, "*", [second, take(seconds)])?;
                return planner.time_arithmetic(Function::Add, "+", [start, since]);
            }
            [value, template] if is_text(template) => (take(value), take(template).into_literal()),
            _ => return Err(failure),
        };
        let template =
            template.ok_or_else(|| Failure::unsupported("a template that is not a literal"))?;
        let template = template.to_text()?;
        match (name, value.kind()) {
            ("to_char", Some(kind @ (Type::Date | Type::Timestamp | Type::Timestamptz))) => {
                let value = if kind == Type::Date {
                    planner.convert(value, Type::Timestamptz)?.into()
                } else {
                    value
                };
                let items =
                    template.filter(|it| !it.is_empty()).map(|it| for_writing(&it)).transpose()?;
                let time = planner.convert(value, Type::Timestamp)?;
                planner.by_items(Temporal::Write, time, items).map(Term::from)
            }
            ("to_char", Some(kind)) if kind.is_number() && kind != Type::Real => {
                let (bytes, places) = template.map(|it| for_number(&it)).transpose()?.unzip();
                // A float's tie is rounded to even by its exact value, which its digits do not show.
                refuse(&[(
                    kind.is_float() && places.is_some_and(|it| it > 0),
                    "TO_CHAR of a float with decimals",
                )])?;
                let value = match kind.is_float() {
                    true => {
                        Typed::call(Function::Round, vec![planner.convert(value, kind)?])?.into()
                    }
                    false => value,
                };
                let rounded = self.round(
                    value,
                    Literal::Integer(places.unwrap_or(0).to_string()).into(),
                    false,
                )?;
                let number = self
                    .planner
                    .convert(rounded.into(), Type::numeric(TEMPLATE_DIGITS.0, TEMPLATE_DIGITS.1))?;
                let template =
                    self.planner.bytes_parameter(bytes.as_deref(), NUMBER_TEMPLATE_BYTES.into())?;
                Typed::call(Function::Temporal(Temporal::Write), vec![number, template])
                    .map(Term::from)
            }
            ("to_char", _) => Err(Failure::unsupported(format!("TO_CHAR of {}", value.family()))
                .with_help("cast it to NUMERIC or TIMESTAMP")),
            _ if is_text(&value) => {
                let (items, text) =
                    (template.map(|it| for_reading(&it)).transpose()?, planner.text(value)?);
                let time = planner.by_items(Temporal::Read, text, items)?;
                planner.cast(
                    time.into(),
                    Declared::Exactly(if name == "to_date" {
                        Type::Date
                    } else {
                        Type::Timestamptz
                    }),
                )
            }
            _ => Err(failure),
        }
    }
}
