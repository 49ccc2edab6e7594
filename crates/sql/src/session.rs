//! What a statement takes from its session: the time zone, and the time. The host owns the engine's
//! clock, so both reach the engine only as secret parameters.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};
use std::time::{SystemTime, UNIX_EPOCH};

use jiff::tz::{Offset, TimeZone};
use oubliette_protocol::{DAY_MICROS, SECOND_MICROS};
use oubliette_protocol::{Date, Failure, Result, SqlState, Timestamp, Timestamptz, Type};
use oubliette_protocol::{Value, ValueExt, WrittenTime, ZONE_CYCLE, ZONE_RULE_BYTES};
use oubliette_protocol::{array_elements, quote};
use sqlparser::tokenizer::Span;

use crate::tokens::tokenize;
use crate::{Text, string};

/// The rules that travel for any zone whose clocks have ever changed.
const RULES: usize = 512;

/// Abbreviations, and their hours ahead of UTC. Some also name a zone that has summer time.
#[rustfmt::skip]
const ABBREVIATIONS: [(&str, i8); 22] = [
    ("Z", 0), ("WET", 0), ("WEST", 1), ("BST", 1), ("CET", 1), ("MET", 1), ("CEST", 2), ("EET", 2),
    ("EEST", 3), ("JST", 9), ("AEST", 10), ("AEDT", 11), ("EDT", -4), ("EST", -5), ("CDT", -5),
    ("CST", -6), ("MDT", -6), ("MST", -7), ("PDT", -7), ("PST", -8), ("AKST", -9), ("HST", -10),
];

/// The time zone and the time of a statement.
#[derive(Clone, Debug, Default)]
pub struct Session {
    /// In which a `TIMESTAMPTZ` is read and shown.
    pub zone: Zone,
    /// What `now()` gives: the start of the transaction.
    pub started: Now,
    /// What `statement_timestamp()` gives.
    pub received: Now,
}

/// A reading of the client's clock, which [`Default`] takes.
#[derive(Clone, Copy, Debug)]
pub struct Now(pub Timestamp);

impl Default for Now {
    fn default() -> Self {
        let micros = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_micros();
        Self(micros.try_into().ok().and_then(Timestamp::from_micros).unwrap_or(Timestamp::MAX))
    }
}

/// A time zone. The default is UTC.
#[derive(Clone, Debug)]
pub struct Zone {
    name: Option<String>,
    rules: TimeZone,
    /// While a definition is bound: the strings in which a time was read in this zone.
    read: Option<Arc<Mutex<BTreeSet<Span>>>>,
}

impl Default for Zone {
    fn default() -> Self {
        Self { name: None, rules: TimeZone::UTC, read: None }
    }
}

impl Zone {
    /// Reads the value of the setting `TimeZone`: a name such as `Europe/Berlin`, hours ahead of UTC,
    /// or an offset as POSIX writes it, in which `UTC-3` is three hours ahead.
    pub fn named(name: &str) -> Result<Self> {
        let Ok(hours) = name.parse::<f64>() else { return Self::look_up(name) };
        let (minutes, [sign, opposite]) =
            ((hours.abs() * 60.0) as u32, if hours < 0.0 { ['-', '+'] } else { ['+', '-'] });
        let clock = format!("{:02}:{:02}", minutes / 60, minutes % 60);
        let clock = clock.strip_suffix(":00").unwrap_or(&clock);
        let zone = Self::look_up(&format!("<{sign}{clock}>{opposite}{clock}")).ok();
        zone.filter(|_| (hours * 60.0).fract() == 0.0).ok_or_else(|| unknown(name))
    }

    /// Reads a zone that stands in a value or after `AT TIME ZONE`.
    pub(crate) fn written(name: &str) -> Result<Self> {
        let known = ABBREVIATIONS.iter().find(|(known, _)| known.eq_ignore_ascii_case(name));
        let fixed = known.and_then(|(_, hours)| Self::fixed(i32::from(*hours) * 3600));
        fixed.map_or_else(|| Self::look_up(name), Ok)
    }

    /// The zone that is always so many `seconds` ahead of UTC.
    pub(crate) fn fixed(seconds: i32) -> Option<Self> {
        Some(Self {
            rules: TimeZone::fixed(Offset::from_seconds(seconds).ok()?),
            ..Self::default()
        })
    }

    fn look_up(name: &str) -> Result<Self> {
        if let Some(rules) = TimeZone::get(name).ok().filter(|rules| !rules.is_unknown()) {
            return Ok(Self {
                name: Some(rules.iana_name().unwrap_or(name).into()),
                rules,
                read: None,
            });
        }
        let offset = match name.strip_prefix('<') {
            Some(quoted) => quoted.split_once('>').map_or("", |(_, offset)| offset),
            None => name.trim_start_matches(|c: char| c.is_ascii_alphabetic()),
        };
        let is_offset = offset.bytes().all(|byte| byte.is_ascii_digit() || b"+-:".contains(&byte));
        let posix = TimeZone::posix(&format!("UTC{offset}")).ok().filter(|_| is_offset);
        let rules = posix.ok_or_else(|| unknown(name))?;
        Ok(Self { name: Some(name.to_ascii_uppercase()), rules, read: None })
    }

    /// The name as `SHOW` gives it.
    pub fn name(&self) -> &str {
        self.name.as_deref().unwrap_or("UTC")
    }

    /// Whether its clocks have never changed.
    pub(crate) fn is_fixed(&self) -> bool {
        self.rules.following(jiff::Timestamp::MIN).next().is_none()
    }

    /// The seconds ahead of UTC, so many microseconds after 1970.
    fn offset(&self, micros: i64) -> i32 {
        let instant = jiff::Timestamp::from_second(micros.div_euclid(SECOND_MICROS));
        self.rules.to_offset(instant.unwrap_or(jiff::Timestamp::MAX)).seconds()
    }

    /// `time`, as it is shown in this zone.
    pub(crate) fn shown(&self, time: Timestamptz) -> Timestamptz {
        time.at_offset(self.offset(time.utc().micros()))
    }

    /// When the clocks show `local`. A time that is skipped has the offset before the change, and
    /// one that repeats has that after it.
    pub(crate) fn instant(&self, local: Timestamp) -> Result<Timestamptz> {
        let [before, after] =
            [-DAY_MICROS, DAY_MICROS].map(|apart| self.offset(local.micros() + apart));
        let has_changed = self.offset(local.micros() - i64::from(after) * SECOND_MICROS) == after;
        let time = Timestamptz::new(local, if has_changed { after } else { before });
        time.map(|time| self.shown(time)).ok_or_else(outside_calendar)
    }

    /// As [`ValueExt::parse`], in this zone.
    pub fn parse(&self, text: &str, ty: Type) -> Result<Value> {
        if ty != Type::Timestamptz {
            return Value::parse(text, ty);
        }
        let written = WrittenTime::read(text.trim_ascii(), ty)?;
        let time = match written.offset() {
            Ok(None) => self.instant(written.timestamp()?)?,
            Ok(Some(offset)) => written.at_offset(offset)?,
            Err(failure) if written.zone.starts_with(['+', '-']) => return Err(failure),
            Err(failure) => {
                Self::written(written.zone).map_err(|_| failure)?.instant(written.timestamp()?)?
            }
        };
        Ok(self.shown(time).into())
    }

    /// Reads a `TIMESTAMPTZ` that is written at `span`, or in the array there.
    pub(crate) fn parse_at(&self, text: &str, span: Span) -> Result<Value> {
        if let Some(Ok(mut read)) = self.read.as_deref().map(Mutex::lock)
            && matches!(WrittenTime::read(text.trim_ascii(), Type::Timestamptz)?.offset(), Ok(None))
        {
            read.insert(span);
        }
        self.parse(text, Type::Timestamptz)
    }

    /// From now on, notes the times that are read for [`pin`](Self::pin).
    pub(crate) fn start_noting(&mut self) {
        self.read = Some(Arc::default());
    }

    /// The `text` of a definition, with an offset in each time that lacked one. It then means the same
    /// in any session. It must be that very text which was bound, since strings are known by their place.
    pub(crate) fn pin(&mut self, text: &str) -> Result<String> {
        let read =
            self.read.take().and_then(|it| Some(it.lock().ok()?.clone())).unwrap_or_default();
        let (source, mut pinned, mut copied) = (Text::from(text), String::new(), 0);
        for token in tokenize(source)?.iter().filter(|token| read.contains(&token.span)) {
            let Some(written) = string(&token.token) else { continue };
            pinned += &text[copied..source.offset_of(token.span.start)];
            pinned += &format!("'{}'", self.with_offsets(written)?);
            copied = source.offset_of(token.span.end);
        }
        Ok(pinned + &text[copied..])
    }

    /// A time, or an array of times, as it is shown in this zone.
    fn with_offsets(&self, written: &str) -> Result<String> {
        let time = |text: &str| self.parse(text, Type::Timestamptz);
        if !written.trim_ascii_start().starts_with('{') {
            return Ok(time(written)?.to_string());
        }
        let element = |text: Option<String>| text.map_or(Ok(Value::Null), |text| time(&text));
        let elements = array_elements(written)?.into_iter().map(element);
        Ok(Value::Array(elements.collect::<Result<_>>()?).to_string())
    }

    /// As [`ValueExt::cast`], in this zone.
    pub(crate) fn cast(&self, value: &Value, ty: Type) -> Result<Value> {
        match (value, ty) {
            (Value::Text(text), _) => self.parse(text, ty),
            (Value::Timestamptz(time), _) => Value::from(self.shown(*time)).cast(ty),
            (Value::Date(date), Type::Timestamptz) => Ok(self.instant((*date).into())?.into()),
            (Value::Timestamp(time), Type::Timestamptz) => Ok(self.instant(*time)?.into()),
            (Value::Array(elements), Type::Array(to)) => {
                let elements = elements.iter().map(|element| self.cast(element, to.ty()));
                elements.collect::<Result<_>>().map(Value::Array)
            }
            _ => value.cast(ty),
        }
    }

    /// Its [rules](ZONE_RULE_BYTES), for the engine. Their length shows only whether it is fixed.
    pub(crate) fn payload(&self) -> Result<Vec<u8>> {
        let end = Date::new(ZONE_CYCLE.end, 2, 1).map_or(0, |end| Timestamp::from(end).micros());
        let changes = self.rules.following(jiff::Timestamp::MIN);
        let changes = changes.map(|it| (it.timestamp().as_microsecond(), it.offset().seconds()));
        let first = Timestamp::MIN.micros();
        let mut rules = vec![(first, self.offset(first))];
        rules.extend(changes.take_while(|(start, _)| *start < end));
        if rules.len() > RULES {
            return Err(Failure::unsupported(format!("a time zone with over {RULES} changes")));
        } else if let [_, .., last] = rules[..] {
            rules.resize(RULES, last);
        }
        let mut bytes = Vec::with_capacity(rules.len() * ZONE_RULE_BYTES);
        for (start, offset) in rules {
            bytes.extend(
                [start, i64::from(offset) * SECOND_MICROS].map(i64::to_le_bytes).as_flattened(),
            );
        }
        Ok(bytes)
    }
}

fn unknown(name: &str) -> Failure {
    Failure::new(SqlState::INVALID_PARAMETER, format!("there is no time zone {}", quote(name)))
        .with_help("give a name such as 'Europe/Berlin' or 'UTC'")
}

pub(crate) fn outside_calendar() -> Failure {
    Failure::new(SqlState::DATETIME_OUT_OF_RANGE, "a date is out of range")
}
