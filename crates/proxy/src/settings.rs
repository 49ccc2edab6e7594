//! The settings that PostgreSQL's drivers read and write. All others belong to the store.

use std::collections::BTreeMap;

use oubliette::Store;
use oubliette::internal::{self, ClientSettings, OpenTransaction};
use oubliette_protocol::limits::MAX_NAME_LENGTH;
use oubliette_protocol::{Failure, quote};
use oubliette_sql::{Control, Isolation};
use pgwire::messages::startup::ParameterStatus;

use super::fault::Result;
use super::wire::{Reply, Wire};

/// The PostgreSQL whose catalog and behaviour clients should expect.
pub const SERVER_VERSION: &str = concat!("15.0 (Oubliette ", env!("CARGO_PKG_VERSION"), ")");
const LONGEST_VALUE: usize = 1024;
const READ_COMMITTED: &str = Isolation::ReadCommitted.name();

struct Setting {
    name: &'static str,
    initial: &'static str,
    takes: Takes,
    /// Whether clients are told of its value without asking.
    reported: bool,
}

/// The values that a setting takes. With each, every result is what PostgreSQL would give.
enum Takes {
    /// Only the one that it has.
    Same,
    OneOf(&'static [&'static str]),
    /// What the words describe. Given such a value and the present one, the function spells the new
    /// one as PostgreSQL would show it.
    Read(&'static str, fn(&str, &str) -> Option<String>),
}

const fn reported(name: &'static str, initial: &'static str, takes: Takes) -> Setting {
    Setting { name, initial, takes, reported: true }
}

const fn quiet(name: &'static str, initial: &'static str, takes: Takes) -> Setting {
    Setting { name, initial, takes, reported: false }
}

const INTERVAL_STYLES: Takes =
    Takes::OneOf(&["postgres", "postgres_verbose", "sql_standard", "iso_8601"]);
const MESSAGE_LEVELS: Takes = Takes::OneOf(&[
    "debug5", "debug4", "debug3", "debug2", "debug1", "log", "info", "notice", "warning", "error",
]);
const SWITCH: Takes = Takes::OneOf(&["on", "off"]);

const SETTINGS: &[Setting] = &[
    reported("application_name", "", Takes::Read("any text", application_name)),
    reported("client_encoding", "UTF8", Takes::Read("UTF8 or SQL_ASCII", encoding)),
    reported("DateStyle", "ISO, YMD", Takes::Read("ISO, and YMD, DMY or MDY", date_style)),
    reported("default_transaction_read_only", "off", Takes::Same),
    reported("in_hot_standby", "off", Takes::Same),
    reported("integer_datetimes", "on", Takes::Same),
    reported("IntervalStyle", "postgres", INTERVAL_STYLES),
    reported("is_superuser", "off", Takes::Same),
    reported("server_encoding", "UTF8", Takes::Same),
    reported("server_version", SERVER_VERSION, Takes::Same),
    reported("standard_conforming_strings", "on", Takes::Same),
    reported("TimeZone", "UTC", Takes::Read("the name of a zone, or whole hours", time_zone)),
    quiet("bytea_output", "hex", Takes::OneOf(&["hex", "escape"])),
    quiet("client_min_messages", "notice", MESSAGE_LEVELS),
    quiet(
        "default_transaction_isolation",
        READ_COMMITTED,
        Takes::Read("an isolation level", level),
    ),
    // Below 1, PostgreSQL rounds what it prints.
    quiet("extra_float_digits", "1", Takes::OneOf(&["1", "2", "3"])),
    quiet("lock_timeout", "0", Takes::Same),
    quiet("max_identifier_length", "63", Takes::Same),
    quiet("server_version_num", "150000", Takes::Same),
    quiet("transaction_isolation", READ_COMMITTED, Takes::Same),
    // Drivers and dumps set or read these, on which nothing in a store depends.
    quiet("check_function_bodies", "on", SWITCH),
    quiet("default_table_access_method", "heap", Takes::Same),
    quiet("default_tablespace", "", Takes::Same),
    quiet("default_with_oids", "off", Takes::Same),
    quiet("idle_in_transaction_session_timeout", "0", Takes::Same),
    quiet("jit", "off", SWITCH),
    quiet("lc_collate", "C.UTF-8", Takes::Same),
    quiet("lc_ctype", "C.UTF-8", Takes::Same),
    quiet("max_index_keys", "32", Takes::Same),
    quiet("row_security", "on", SWITCH),
    quiet("synchronize_seqscans", "on", SWITCH),
    quiet("synchronous_commit", "on", SWITCH),
    quiet("transaction_timeout", "0", Takes::Same),
    quiet("xmloption", "content", Takes::OneOf(&["content", "document"])),
];
/// Other words for a value.
const SYNONYMS: [(&str, &str); 3] = [("true", "on"), ("false", "off"), ("debug", "debug2")];

fn among(known: &[&str], value: &str) -> Option<String> {
    known.iter().find(|it| it.eq_ignore_ascii_case(value)).map(|it| (*it).into())
}

fn application_name(value: &str, _: &str) -> Option<String> {
    let bytes = value[..value.floor_char_boundary(MAX_NAME_LENGTH)].bytes();
    Some(bytes.map(|byte| if (b' '..=b'~').contains(&byte) { byte.into() } else { '?' }).collect())
}

fn level(value: &str, _: &str) -> Option<String> {
    among(&Isolation::ALL.map(Isolation::name), value)
}

fn encoding(value: &str, _: &str) -> Option<String> {
    match &*value.replace(|c: char| !c.is_alphanumeric(), "").to_ascii_lowercase() {
        "utf8" | "unicode" => Some("UTF8".into()),
        "sqlascii" => Some("SQL_ASCII".into()),
        _ => None,
    }
}

/// The order decides nothing, since only dates that start with a year of four digits are read.
fn date_style(value: &str, present: &str) -> Option<String> {
    let mut orders = value.split(',').map(str::trim).filter(|it| !it.eq_ignore_ascii_case("iso"));
    let Some(order) = orders.next() else { return Some(present.into()) };
    let order = match &*order.to_ascii_lowercase() {
        "ymd" => "YMD",
        "dmy" | "euro" | "european" => "DMY",
        "mdy" | "us" | "noneuro" | "noneuropean" => "MDY",
        _ => return None,
    };
    orders.next().is_none().then(|| format!("ISO, {order}"))
}

fn time_zone(value: &str, _: &str) -> Option<String> {
    oubliette_sql::Zone::named(value).ok().map(|zone| zone.name().into())
}

/// The values of these settings, at some moment.
pub struct Settings {
    given: ClientSettings,
    /// That of the open transaction.
    isolation: Option<Isolation>,
}

/// What a client was last told of the settings that it keeps track of.
#[derive(Default)]
pub struct Reported(BTreeMap<&'static str, String>);

/// The name of one of these settings, as PostgreSQL spells it.
pub fn known(name: &str) -> Option<&'static str> {
    find(name).map(|setting| setting.name)
}

fn find(name: &str) -> Option<&'static Setting> {
    SETTINGS.iter().find(|setting| setting.name.eq_ignore_ascii_case(name))
}

/// The name of each of these settings, and the value that it starts with.
pub fn initial() -> impl Iterator<Item = (&'static str, &'static str)> {
    SETTINGS.iter().map(|setting| (setting.name, setting.initial))
}

/// The value of any setting, whether one of these or the store's.
pub fn show(store: &mut Store, name: &str) -> Result<String> {
    match Settings::of(store).get(name) {
        Some(value) => Ok(value.into()),
        None => Ok(store.show(&name.to_ascii_lowercase())?),
    }
}

/// Sets any setting, or with no value resets it.
pub fn assign(store: &mut Store, name: &str, value: Option<&str>, is_local: bool) -> Result<()> {
    let (lower, owned) = (name.to_ascii_lowercase(), value.map(String::from));
    match known(name) {
        Some(name) => store.change_settings(is_local, |store| set(store, name, value)),
        None if is_local => Ok(internal::control(store, Control::SetLocal(lower, owned))?),
        None => Ok(internal::control(store, Control::Set(lower, owned))?),
    }
}

/// Sets a [`known`] setting, or with no value resets it.
fn set(store: &mut Store, name: &str, value: Option<&str>) -> Result<()> {
    let Setting { name, takes, .. } =
        find(name).ok_or_else(|| Failure::unsupported(quote(name)))?;
    let Some(value) = value else {
        internal::set_client_setting(store, name, None);
        return Ok(());
    };
    let settings = Settings::of(store);
    let present = settings.get(name).unwrap_or_default();
    let synonym = SYNONYMS.iter().find(|(word, _)| word.eq_ignore_ascii_case(value));
    let word = synonym.map_or(value, |(_, meant)| meant);
    let (taken, wanted) = match takes {
        Takes::Same if present.eq_ignore_ascii_case(word) => return Ok(()),
        Takes::Same => (None, format!("only {present}")),
        Takes::OneOf(known) => (among(known, word), format!("one of {}", known.join(", "))),
        Takes::Read(wanted, read) => (read(value, present), (*wanted).into()),
    };
    let Some(taken) = taken.filter(|it| it.len() <= LONGEST_VALUE && !it.contains('\0')) else {
        let help = match *name {
            _ if name.ends_with("isolation") => "use BEGIN ISOLATION LEVEL".into(),
            "default_transaction_read_only" => "use BEGIN READ ONLY".into(),
            _ => format!("{name} takes {wanted}"),
        };
        let failure = Failure::unsupported(format_args!("{name} = {}", quote(value)));
        return Err(failure.with_help(help).into());
    };
    internal::set_client_setting(store, name, Some(taken));
    Ok(())
}

impl Settings {
    pub fn of(store: &Store) -> Self {
        let isolation = internal::transaction(store).map(OpenTransaction::isolation);
        Self { given: internal::client_settings(store), isolation }
    }

    pub fn default_isolation(&self) -> Isolation {
        let name = self.get("default_transaction_isolation");
        Isolation::ALL.into_iter().find(|level| Some(level.name()) == name).unwrap_or_default()
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        Some(match find(name)? {
            Setting { name: "transaction_isolation", .. } => {
                self.isolation.unwrap_or(self.default_isolation()).name()
            }
            Setting { name, initial, .. } => self.given.get(name).map_or(*initial, String::as_str),
        })
    }

    /// Fails if values of `ty` are wanted in another style than the one in which they are printed.
    pub fn check_style(&self, ty: oubliette::Type) -> Result<()> {
        let (name, style) = match ty {
            oubliette::Type::Interval => ("IntervalStyle", "postgres"),
            oubliette::Type::Bytea => ("bytea_output", "hex"),
            _ => return Ok(()),
        };
        if self.get(name) == Some(style) {
            return Ok(());
        }
        let failure = Failure::unsupported(format_args!("a result in this {name}"));
        Err(failure.with_help(format!("SET {name} = {style}")).into())
    }

    pub fn wants_warnings(&self) -> bool {
        self.get("client_min_messages") != Some("error")
    }
}

impl Reported {
    /// Tells the client of each change.
    pub fn update(&mut self, store: &Store, wire: &mut Wire<'_>) -> Result<()> {
        let settings = Settings::of(store);
        for Setting { name, .. } in SETTINGS.iter().filter(|setting| setting.reported) {
            let value = settings.get(name).unwrap_or_default();
            if self.0.get(name).is_none_or(|told| told != value) {
                self.0.insert(name, value.into());
                wire.send(Reply::ParameterStatus(ParameterStatus::new(
                    (*name).into(),
                    value.into(),
                )))?;
            }
        }
        Ok(())
    }
}
