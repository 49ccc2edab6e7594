//! A session's time zone and clock.

use std::sync::Arc;

use oubliette_protocol::Result;
use oubliette_sql::{Session, Zone};

use crate::Store;
use crate::control::SessionSettings;

/// The name of the setting as a statement gives it, and as the proxy keeps it.
pub(crate) const TIME_ZONE: &str = "timezone";
const KEPT_AS: &str = "TimeZone";

impl SessionSettings {
    pub(crate) fn zone(&self) -> Result<Zone> {
        self.client.get(KEPT_AS).map_or_else(|| Ok(Zone::default()), |name| Zone::named(name))
    }
}

impl Store {
    /// The zone and the time for the next statement.
    pub(crate) fn session(&self) -> Result<Session> {
        let started = self.transaction.as_ref().map(|open| open.started).unwrap_or_default();
        Ok(Session { zone: self.settings.zone()?, started })
    }

    /// Gives the zone a name, or with `None` resets it.
    pub(crate) fn set_time_zone(&mut self, name: Option<&str>) -> Result<()> {
        let zone = name.map_or_else(|| self.default_settings.zone(), Zone::named)?;
        Arc::make_mut(&mut self.settings.client).insert(KEPT_AS, zone.name().into());
        Ok(())
    }
}
