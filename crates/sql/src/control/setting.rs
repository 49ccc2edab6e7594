//! `SET`, `RESET` and `SHOW`. Which settings there are is for the session to say.

use oubliette_protocol::{Failure, Result, Settings, SqlState};
use sqlparser::tokenizer::Token;

use super::{Control, TransactionControl};
use crate::words::{Words, bare_or_quoted};

impl Words {
    /// Reads what follows `SET`.
    pub(super) fn set(&mut self) -> Result<Control<'static>> {
        self.refuse(&[("LOCAL", "this form of SET LOCAL")])?;
        let set = |name: &str, value| Ok(Control::Set(name.into(), value));
        if self.take("SESSION CHARACTERISTICS AS TRANSACTION") {
            let other_modes = [",", "READ", "DEFERRABLE", "NOT DEFERRABLE"]
                .map(|phrase| (phrase, "a default for any mode but the isolation level"));
            self.refuse(&other_modes)?;
            self.expect("ISOLATION LEVEL")?;
            let level = self.isolation()?;
            self.refuse(&other_modes)?;
            return set("default_transaction_isolation", Some(level.name().into()));
        }
        _ = !self.sees("SESSION AUTHORIZATION") && self.take("SESSION");
        self.refuse(&[
            ("TRANSACTION SNAPSHOT", "SET TRANSACTION SNAPSHOT"),
            ("TIME ZONE INTERVAL", "an INTERVAL for a time zone"),
        ])?;
        if self.take("TRANSACTION") {
            return Ok(Control::Transaction(TransactionControl::SetModes(self.modes()?)));
        } else if self.take("TIME ZONE") {
            return set("timezone", self.zone()?);
        } else if self.take("NAMES DEFAULT") {
            return set("client_encoding", None);
        } else if self.take("NAMES") {
            return set("client_encoding", Some(self.string()?));
        } else if self.take("SCHEMA") {
            return set("search_path", Some(joined("search_path", vec![self.string()?])?));
        }
        let name = self.setting()?;
        if !self.take("TO") && !self.take("=") {
            return Err(self.expected("TO or ="));
        } else if self.take("DEFAULT") {
            return set(&name, None);
        }
        set(&name, Some(joined(&name, self.list(Self::value)?)?))
    }

    /// Reads what follows `RESET` or `SHOW`.
    pub(super) fn existing_setting(&mut self) -> Result<String> {
        if self.take("TIME ZONE") {
            Ok("timezone".into())
        } else if self.take("TRANSACTION ISOLATION LEVEL") {
            Ok("transaction_isolation".into())
        } else {
            self.setting()
        }
    }

    /// A setting's name, in lower case even if it is quoted.
    fn setting(&mut self) -> Result<String> {
        self.refuse(&[
            ("SESSION AUTHORIZATION", "SESSION AUTHORIZATION"),
            ("ROLE", "ROLE"),
            ("CONSTRAINTS", "SET CONSTRAINTS"),
            ("XML OPTION", "XML OPTION"),
        ])?;
        // Some of the store's settings are named by reserved words.
        let name = match Settings::NAMES.into_iter().find(|name| self.take(name)) {
            Some(name) => name.into(),
            None => self.name()?.to_ascii_lowercase(),
        };
        self.refuse(&[(".", "a setting with a point in its name")])?;
        Ok(name)
    }

    fn zone(&mut self) -> Result<Option<String>> {
        if self.take("LOCAL") || self.take("DEFAULT") {
            return Ok(None);
        }
        // No keyword at all may stand here, and we do not list the unreserved ones.
        let is_bare = matches!(self.peek(), Some(Token::Word(word)) if word.quote_style.is_none());
        if self.is_strict() && is_bare && !self.sees("UTC") && !self.sees("GMT") {
            return Err(self.expected("a time zone in single quotes"));
        }
        self.value().map(Some)
    }
}

/// The values that `SET` gives a setting, as one text.
fn joined(name: &str, mut values: Vec<String>) -> Result<String> {
    if name == "search_path" {
        values.iter_mut().for_each(|it| *it = bare_or_quoted(it));
    } else if name != "datestyle" && values.len() > 1 {
        let message = format!("the setting {name:.64} takes one value");
        return Err(Failure::new(SqlState::INVALID_PARAMETER, message));
    }
    Ok(values.join(", "))
}
