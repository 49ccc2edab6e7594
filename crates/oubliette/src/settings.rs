//! A session's settings, with its time zone and clock.

use std::collections::BTreeMap;
use std::sync::Arc;

use oubliette_protocol::{Failure, Settings, SqlState};
use oubliette_sql::{Now, SearchPath, Session, Zone};

use crate::{Result, Store, TransactionState};

/// The name of the time zone's setting in a statement, and among the [`ClientSettings`].
pub(crate) const TIME_ZONE: &str = "timezone";
const KEPT_AS: &str = "TimeZone";

/// The settings that the proxy keeps for its client, which mean nothing to the store. They lie here
/// so that a rollback or a reset covers them too.
pub type ClientSettings = Arc<BTreeMap<&'static str, String>>;

/// All that `SET` changes.
#[derive(Clone, Default)]
pub(crate) struct SessionSettings {
    pub(crate) path: Arc<SearchPath>,
    pub(crate) engine: Settings,
    pub(crate) client: ClientSettings,
    /// What a commit comes back to, after a `SET LOCAL`.
    pub(crate) lasting: Option<Box<Self>>,
}

impl SessionSettings {
    pub(crate) fn new() -> Result<Self> {
        let number = getrandom::u64()
            .map_err(|_| Failure::new(SqlState::IO_ERROR, "the system gives no randomness"))?;
        Ok(Self { path: SearchPath::new(number).into(), ..Self::default() })
    }

    pub(crate) fn zone(&self) -> Result<Zone, Failure> {
        self.client.get(KEPT_AS).map_or_else(|| Ok(Zone::default()), |name| Zone::named(name))
    }

    /// Goes back to `before`, but never to showing the host more. Drivers open transactions and roll
    /// them back without being asked.
    pub(crate) fn roll_back(&mut self, before: Self) {
        let asked = self.lasting.as_deref().unwrap_or(self).engine;
        *self = before;
        let lasting = self.lasting.as_mut().map(|it| &mut it.engine);
        for settings in [&mut self.engine].into_iter().chain(lasting) {
            settings.pad = settings.pad.max(asked.pad);
            settings.exact_counts &= asked.exact_counts;
        }
    }
}

impl Store {
    /// Pads the results of later statements to `rows` rows, or stops padding them, as `SET pad`
    /// does, but so that `RESET` comes back to it. A result that outgrows its padding is an error.
    ///
    /// # Leakage
    /// The host then learns the padded sizes, and no true row count of a result.
    pub fn pad_results(&mut self, rows: Option<u64>) -> Result<()> {
        self.settings.engine.set("pad", rows.map(|rows| rows.to_string()).as_deref())?;
        self.default_settings.engine.pad = self.settings.engine.pad;
        Ok(())
    }

    #[doc(hidden)]
    pub fn search_path(&self) -> Arc<SearchPath> {
        self.settings.path.clone()
    }

    /// Makes a `change` of the settings, for the session, or if it `is_local` for the transaction.
    #[doc(hidden)]
    pub fn change_settings<E>(
        &mut self,
        is_local: bool,
        change: impl Fn(&mut Self) -> Result<(), E>,
    ) -> Result<(), E> {
        let lasting = self.settings.lasting.take();
        let before = self.settings.clone();
        let changed = change(self);
        self.settings.lasting = match lasting {
            None if is_local && self.transaction.is_none() => {
                self.settings = before;
                None
            }
            None if is_local => Some(before.into()),
            Some(lasting) if !is_local && changed.is_ok() => {
                let present = std::mem::replace(&mut self.settings, *lasting);
                // It has just been found to be valid.
                let _ = change(self);
                Some(std::mem::replace(&mut self.settings, present).into())
            }
            lasting => lasting,
        };
        changed
    }

    /// The zone and the time for the next statement.
    pub(crate) fn session(&self) -> Result<Session, Failure> {
        let now = Now::default();
        let started = self.transaction.as_ref().map_or(now, |open| open.started);
        let stands_alone = self.transaction_state() == TransactionState::Idle;
        let received = if stands_alone { started } else { now };
        Ok(Session { zone: self.settings.zone()?, started, received })
    }

    /// Gives the zone a name, or with `None` resets it.
    pub(crate) fn set_time_zone(&mut self, name: Option<&str>) -> Result<(), Failure> {
        let zone = name.map_or_else(|| self.default_settings.zone(), Zone::named)?;
        Arc::make_mut(&mut self.settings.client).insert(KEPT_AS, zone.name().into());
        Ok(())
    }
}
