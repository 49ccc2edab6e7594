//! A session's time zone and clock.

use std::sync::Arc;

use oubliette_protocol::Result;
use oubliette_sql::{Now, Session, Zone};

use crate::control::SessionSettings;
use crate::{Store, TransactionState};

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
        let now = Now::default();
        let started = self.transaction.as_ref().map_or(now, |open| open.started);
        let stands_alone = self.transaction_state() == TransactionState::Idle;
        let received = if stands_alone { started } else { now };
        Ok(Session { zone: self.settings.zone()?, started, received })
    }

    /// Gives the zone a name, or with `None` resets it.
    pub(crate) fn set_time_zone(&mut self, name: Option<&str>) -> Result<()> {
        let zone = name.map_or_else(|| self.default_settings.zone(), Zone::named)?;
        Arc::make_mut(&mut self.settings.client).insert(KEPT_AS, zone.name().into());
        Ok(())
    }
}
