//! The settings that PostgreSQL's drivers read and write. All others belong to the store.

use std::collections::BTreeMap;

use oubliette_protocol::{Failure, quote};
use pgwire::messages::startup::ParameterStatus;

use super::fault::Result;
use super::wire::{Reply, Wire};

/// The PostgreSQL whose catalog and behaviour clients should expect.
pub const SERVER_VERSION: &str = concat!("15.0 (Oubliette ", env!("CARGO_PKG_VERSION"), ")");
const LONGEST_VALUE: usize = 1024;

struct Setting {
    name: &'static str,
    initial: &'static str,
    takes: Takes,
    /// Whether clients are told of its value without asking.
    reported: bool,
}

enum Takes {
    /// It changes nothing that the proxy does, or is heeded where it does.
    Anything,
    /// Its initial value, or what contains one of these, all of which act alike.
    Only(&'static [&'static str]),
}

const fn reported(name: &'static str, initial: &'static str, takes: Takes) -> Setting {
    Setting { name, initial, takes, reported: true }
}

const fn quiet(name: &'static str, initial: &'static str, takes: Takes) -> Setting {
    Setting { name, initial, takes, reported: false }
}

const FIXED: Takes = Takes::Only(&[]);
const SETTINGS: &[Setting] = &[
    reported("application_name", "", Takes::Anything),
    reported("client_encoding", "UTF8", Takes::Only(&["utf-8", "unicode", "sql_ascii"])),
    reported("DateStyle", "ISO, YMD", Takes::Only(&["iso"])),
    reported("integer_datetimes", "on", FIXED),
    reported("IntervalStyle", "postgres", Takes::Anything),
    reported("is_superuser", "off", FIXED),
    reported("server_encoding", "UTF8", FIXED),
    reported("server_version", SERVER_VERSION, FIXED),
    reported("standard_conforming_strings", "on", Takes::Only(&["true"])),
    reported("TimeZone", "UTC", Takes::Anything),
    quiet("bytea_output", "hex", Takes::Anything),
    quiet("client_min_messages", "notice", Takes::Anything),
    quiet("default_transaction_isolation", "read committed", FIXED),
    quiet("default_transaction_read_only", "off", FIXED),
    quiet("extra_float_digits", "1", Takes::Anything),
    quiet("lock_timeout", "0", FIXED),
    quiet("max_identifier_length", "63", FIXED),
    quiet("search_path", "public", Takes::Only(&["public"])),
    quiet("server_version_num", "150000", FIXED),
    quiet("statement_timeout", "0", FIXED),
    quiet("transaction_isolation", "read committed", FIXED),
];

pub struct Settings {
    pub user: String,
    pub database: String,
    /// What stands for the number of the server's process.
    pub process: i32,
    /// That of the present transaction, if it is not the default.
    pub isolation: Option<&'static str>,
    changed: BTreeMap<&'static str, String>,
    /// What the client started with, which `RESET` goes back to.
    at_start: BTreeMap<&'static str, String>,
}

/// The name of one of these settings, as PostgreSQL spells it.
pub fn known(name: &str) -> Option<&'static str> {
    find(name).map(|setting| setting.name)
}

fn find(name: &str) -> Option<&'static Setting> {
    SETTINGS.iter().find(|setting| setting.name.eq_ignore_ascii_case(name))
}

impl Settings {
    pub fn new(user: String, database: String, process: i32) -> Self {
        Self {
            user,
            database,
            process,
            isolation: None,
            changed: BTreeMap::new(),
            at_start: BTreeMap::new(),
        }
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        let setting = find(name)?;
        let value = self.changed.get(setting.name).or(self.at_start.get(setting.name));
        let isolation = self.isolation.filter(|_| setting.name == "transaction_isolation");
        Some(isolation.or(value.map(String::as_str)).unwrap_or(setting.initial))
    }

    /// Sets a [`known`] setting, or with no value resets it.
    pub fn set(&mut self, name: &str, value: Option<&str>) -> Result<()> {
        let setting = find(name).ok_or_else(|| Failure::unsupported(quote(name)))?;
        match (value, &setting.takes) {
            (None, _) => drop(self.changed.remove(setting.name)),
            (Some(value), Takes::Anything) => {
                let kept = &value[..value.floor_char_boundary(LONGEST_VALUE)];
                self.changed.insert(setting.name, kept.replace('\0', ""));
            }
            (Some(value), Takes::Only(alike)) => {
                let same = |word: &str| alike.iter().any(|it| word.trim().eq_ignore_ascii_case(it));
                if !value.eq_ignore_ascii_case(setting.initial) && !value.split(',').any(same) {
                    let Setting { name, initial, .. } = setting;
                    let failure = Failure::unsupported(format_args!("{name} = {}", quote(value)));
                    let help = match *name {
                        _ if name.ends_with("isolation") => "use BEGIN ISOLATION LEVEL".into(),
                        "default_transaction_read_only" => "use BEGIN READ ONLY".into(),
                        _ => format!("{name} is always {initial}"),
                    };
                    return Err(failure.with_help(help).into());
                }
            }
        }
        Ok(())
    }

    /// Makes the present values those that `RESET` gives.
    pub fn settle(&mut self) {
        self.at_start.append(&mut self.changed);
    }

    pub fn reset_all(&mut self) {
        self.changed.clear();
    }

    pub fn zone_is_utc(&self) -> bool {
        let zone = self.get("TimeZone").unwrap_or_default();
        ["UTC", "Etc/UTC", "GMT"].iter().any(|utc| zone.eq_ignore_ascii_case(utc))
    }

    /// Tells the client the settings that it keeps track of.
    pub fn report(&self, wire: &mut Wire<'_>) -> Result<()> {
        SETTINGS.iter().filter(|setting| setting.reported).try_for_each(
            |Setting { name, .. }| {
                let value = self.get(name).unwrap_or_default();
                wire.send(Reply::ParameterStatus(ParameterStatus::new(
                    (*name).into(),
                    value.into(),
                )))
            },
        )
    }
}
