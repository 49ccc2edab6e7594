//! What a session may force on the optimizer, and its padding.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{Failure, Result, SqlState};

/// How statements are run. `None` leaves a choice to the optimizer.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Settings {
    /// How the rows that meet a condition are gathered.
    pub select: Option<SelectMethod>,
    /// How rows are grouped.
    pub grouping: Option<GroupingMethod>,
    /// How tables are joined.
    pub join: Option<JoinMethod>,
    /// How rows are added to flat storage.
    pub insert: Option<InsertMethod>,
    /// The number of rows to which results are padded, if they are.
    pub pad: Option<u64>,
    /// Whether the host may learn exact row counts, and not only their size classes.
    pub exact_counts: bool,
    /// The milliseconds after which the client cancels a request, or zero.
    pub statement_timeout: u32,
}

/// A way to gather marked rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum SelectMethod {
    /// One ORAM access for each row.
    Naive,
    /// One pass, for rows that lie together.
    Continuous,
    /// A pass for each buffer of results.
    Small,
    /// A copy, in which other rows are marked as absent.
    Large,
    /// Each row goes to one of two random buckets.
    Hash,
    /// Oblivious compaction.
    Compaction,
}

/// A way to group.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum GroupingMethod {
    /// A scanned table of few groups.
    Low,
    /// A sort.
    High,
}

/// A way to join.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum JoinMethod {
    /// Sort and expand.
    Flat,
    /// A merge of two indexes.
    Merge,
    /// A look-up in one side's index for each row of the other.
    Index,
}

/// A way to add rows to flat storage.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum InsertMethod {
    /// After the last slot.
    Fast,
    /// Into the slots of deleted rows.
    Reuse,
}

/// The value that leaves a choice to the optimizer.
const AUTO: &str = "auto";
/// The value for no padding.
const OFF: &str = "off";

/// The values of `counts`.
const CLASSES: &str = "classes";
const EXACT: &str = "exact";

const TIMEOUT: &str = "statement_timeout";
/// PostgreSQL's units of time, and the milliseconds in each.
const UNITS: [(&str, u32); 5] =
    [("d", 86_400_000), ("h", 3_600_000), ("min", 60_000), ("s", 1000), ("ms", 1)];

/// One of a few named ways to do something.
trait Method: Copy + 'static {
    const ALL: &[Self];

    fn name(self) -> &'static str;
}

macro_rules! methods {
    ($($ty:ty { $($variant:ident = $name:literal),* })*) => {$(
        impl Method for $ty {
            const ALL: &[Self] = &[$(Self::$variant),*];

            fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name),*
                }
            }
        }

        impl fmt::Display for $ty {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(self.name())
            }
        }
    )*};
}

methods! {
    SelectMethod {
        Naive = "naive", Continuous = "continuous", Small = "small", Large = "large",
        Hash = "hash", Compaction = "compaction"
    }
    GroupingMethod { Low = "low", High = "high" }
    JoinMethod { Flat = "flat", Merge = "merge", Index = "index" }
    InsertMethod { Fast = "fast", Reuse = "reuse" }
}

impl Settings {
    /// The name of every setting.
    pub const NAMES: [&str; 7] = ["select", "grouping", "join", "insert", "pad", "counts", TIMEOUT];

    /// Gives the setting `name` a value, or its default for `None`. Values may be in any case.
    ///
    /// # Errors
    /// If there is no such setting, or it cannot have that value. Nothing is changed then.
    pub fn set(&mut self, name: &str, value: Option<&str>) -> Result<()> {
        match name {
            "select" => self.select = parse_method(name, value)?,
            "grouping" => self.grouping = parse_method(name, value)?,
            "join" => self.join = parse_method(name, value)?,
            "insert" => self.insert = parse_method(name, value)?,
            "pad" => self.pad = parse_pad(value)?,
            "counts" => self.exact_counts = parse_counts(value)?,
            TIMEOUT => self.statement_timeout = value.map_or(Ok(0), parse_time)?,
            _ => return Err(unknown(name)),
        }
        Ok(())
    }

    /// The value of the setting `name`, as [`set`](Self::set) takes it.
    ///
    /// # Errors
    /// If there is no such setting.
    pub fn get(&self, name: &str) -> Result<String> {
        Ok(match name {
            "select" => self.select.map_or(AUTO, Method::name).into(),
            "grouping" => self.grouping.map_or(AUTO, Method::name).into(),
            "join" => self.join.map_or(AUTO, Method::name).into(),
            "insert" => self.insert.map_or(AUTO, Method::name).into(),
            "pad" => self.pad.map_or(OFF.into(), |rows| rows.to_string()),
            "counts" => if self.exact_counts { EXACT } else { CLASSES }.into(),
            TIMEOUT => show_time(self.statement_timeout),
            _ => return Err(unknown(name)),
        })
    }
}

fn parse_method<M: Method>(name: &str, value: Option<&str>) -> Result<Option<M>> {
    let Some(value) = value.filter(|value| !value.eq_ignore_ascii_case(AUTO)) else {
        return Ok(None);
    };
    let found = M::ALL.iter().find(|method| value.eq_ignore_ascii_case(method.name()));
    found.copied().map(Some).ok_or_else(|| {
        let names = Vec::from_iter(M::ALL.iter().map(|method| method.name()));
        invalid(name, value, &format!("{} or {AUTO}", names.join(", ")))
    })
}

fn parse_pad(value: Option<&str>) -> Result<Option<u64>> {
    let Some(value) = value.filter(|value| !value.eq_ignore_ascii_case(OFF)) else {
        return Ok(None);
    };
    let rows = value.parse().ok().filter(|rows| *rows > 0);
    rows.map(Some).ok_or_else(|| invalid("pad", value, "a number of rows from 1 up, or off"))
}

fn parse_counts(value: Option<&str>) -> Result<bool> {
    match value.unwrap_or(CLASSES) {
        value if value.eq_ignore_ascii_case(CLASSES) => Ok(false),
        value if value.eq_ignore_ascii_case(EXACT) => Ok(true),
        value => Err(invalid("counts", value, "classes or exact")),
    }
}

fn parse_time(value: &str) -> Result<u32> {
    let number = value.trim_end().trim_end_matches(char::is_alphabetic);
    let unit = match value[number.len()..].trim_end() {
        "" => Some(1),
        given => UNITS.iter().find(|(name, _)| *name == given).map(|(_, unit)| *unit),
    };
    let time = number.trim().parse::<f64>().ok().zip(unit).map(|(n, unit)| n * f64::from(unit));
    let time = time.filter(|time| (0.0..=f64::from(i32::MAX)).contains(time));
    time.map(|time| time.round() as u32)
        .ok_or_else(|| invalid(TIMEOUT, value, "a time such as '500ms', '30s' or '5min', or 0"))
}

fn show_time(time: u32) -> String {
    let unit = UNITS.iter().find(|(_, unit)| time > 0 && time.is_multiple_of(*unit));
    unit.map_or("0".into(), |(name, unit)| format!("{}{name}", time / unit))
}

fn invalid(name: &str, value: &str, allowed: &str) -> Failure {
    let message = format!("the setting {name:?} cannot be {value:?}");
    Failure::new(SqlState::INVALID_PARAMETER, message).with_help(format!("use {allowed}"))
}

fn unknown(name: &str) -> Failure {
    Failure::new(SqlState::UNDEFINED_OBJECT, format!("there is no setting {name:?}"))
        .with_help(format!("the settings are {}", Settings::NAMES.join(", ")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_setting_shows_what_it_was_given_until_it_is_reset() {
        let mut settings = Settings::default();
        for (name, value) in
            Settings::NAMES.into_iter().zip(["Hash", "low", "MERGE", "reuse", "7", "Exact", "90s"])
        {
            let default = settings.get(name).unwrap();
            for reset in [None, Some(&*default)] {
                settings.set(name, Some(value)).unwrap();
                assert_eq!(settings.get(name).unwrap(), value.to_lowercase());
                settings.set(name, reset).unwrap();
                assert_eq!(settings, Settings::default());
            }
        }
    }

    #[test]
    fn a_bad_name_or_value_is_refused_and_changes_nothing() {
        let before = Settings { pad: Some(3), join: Some(JoinMethod::Flat), ..Settings::default() };
        for (name, value) in
            [("join", "hash"), ("counts", "0"), ("pad", "0"), ("pad", "-1"), ("padding", "1")]
        {
            let mut settings = before;
            assert!(settings.set(name, Some(value)).unwrap_err().help.is_some());
            assert_eq!(settings, before);
        }
    }
}
