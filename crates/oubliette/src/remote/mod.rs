//! Stores behind an enclave.

mod attestation;
mod connection;
mod contact;
mod unlock;
mod upkeep;

use std::cmp::max_by_key;
use std::path::PathBuf;
use std::time::Duration;

use oubliette_channel::Call;
use oubliette_engine::behind_pin;
use oubliette_pager::{Key, Position};
use oubliette_protocol::message::{Commit, Credentials, Reply, Request, UserName};
use oubliette_protocol::upkeep::StoreKey;
use oubliette_protocol::{Failure, Result, SqlState};

pub use attestation::PlatformFlaw;
pub(crate) use attestation::Policy;
pub(crate) use connection::Address;
pub(crate) use unlock::check_left;

use crate::link::{Interrupter, Link, unexpected_reply};
use crate::toolkit::system_random;
use crate::trust::{Home, Pin};
use crate::users::Login;
use crate::{Fingerprint, Identity, Options, Protection};
use connection::Connection;
use contact::{Contact, Holding, Purpose, binding_identity};

/// How long to wait for the pin once a change may have been made, and giving up is the worse choice.
const PIN_PATIENCE: Duration = Duration::from_secs(60);

/// The link to an engine in an enclave.
pub(crate) struct Remote {
    connection: Connection,
    address: Address,
    policy: Policy,
    home: Home,
    fingerprint: Fingerprint,
    identity: Identity,
    protection: Protection,
    /// A commit that the enclave's store is known to descend from, and that the pin has reached.
    vouched: Option<Position>,
}

impl Remote {
    pub fn create(address: &Address, mut options: Options) -> Result<Self> {
        let home = Home::find(options.home.take())?;
        let mut contact = Contact::make(address, &options, &home, Purpose::Create)?;
        let mut random = system_random()?;
        let (identity, key) =
            (oubliette_engine::Identity::generate(&mut random), Key::generate(&mut random));
        let fingerprint = Fingerprint(identity.fingerprint().0);
        // The key first: there must never be a store without one.
        home.adopt_new(fingerprint, &key, options.wait)?;
        let claim = Call::Claim { key: in_transit(&key), identity: (*identity.0).into() };
        contact.connection.exchange(claim)?.reply?;
        let options = options.fingerprint(fingerprint).enclave(contact.measurement);
        Self::join(address, &options, home, Purpose::Open)
    }

    pub fn open(address: &Address, mut options: Options) -> Result<Self> {
        let home = Home::find(options.home.take())?;
        Self::join(address, &options, home, Purpose::Open)
    }

    /// Connects, and signs in as the user or the owner.
    fn join(address: &Address, options: &Options, home: Home, purpose: Purpose) -> Result<Self> {
        let Contact { connection, measurement, protection, holding } =
            Contact::make(address, options, &home, purpose)?;
        let Holding::Proved(fingerprint) = holding else {
            return Err(Failure::new(
                SqlState::NOT_IN_PREREQUISITE_STATE,
                "the enclave lacks the store's key",
            )
            .with_help("the store's owner must run `oubliette unlock`"));
        };
        let identity = *connection.identities.last().ok_or_else(unexpected_reply)?;
        let (credentials, owners) = match &options.user {
            Some(login) => (login.credentials(fingerprint)?, None),
            None => {
                Login::take_as_long(fingerprint)?;
                let keys = home.keys(fingerprint)?;
                let fits = |key: &&Key| Identity::under(key) == identity;
                let key = keys.current(options.accept_unpinned)?.find(fits).cloned();
                let key = key.ok_or_else(|| keys.misfit())?;
                let proof = connection.channel.owner_proof(&in_transit(&key));
                (Credentials { name: UserName::default(), proof }, Some((keys, key)))
            }
        };
        let vouched = {
            let mut pin = home.required_pin(fingerprint, options)?;
            pin.vouch_for_nothing()?;
            home.remember_measurement(fingerprint, measurement)?;
            home.remember_place(address.to_string().as_bytes(), fingerprint)?;
            pin.position()
        };
        let (address, policy) = (address.clone(), options.policy.clone());
        let mut remote =
            Self { connection, address, policy, home, fingerprint, identity, protection, vouched };
        let pin = vouched.map(|position| position.to_bytes().into()).unwrap_or_default();
        let signed_in = remote.ask(Call::SignIn { credentials, pin });
        signed_in.map_err(|failure| remote.home.explain_pin(fingerprint, failure))?;
        if let Some((mut keys, key)) = owners {
            keys.confirm(&key)?;
        }
        remote.follow_identity(options, purpose)?;
        remote.home.remember_use(remote.address.to_string().as_bytes(), fingerprint)?;
        Ok(remote)
    }

    /// Pins the store's present identity, unless another connection has followed it further.
    fn follow_identity(&self, options: &Options, purpose: Purpose) -> Result<()> {
        let _held = self.home.pin(self.fingerprint, PIN_PATIENCE)?;
        match binding_identity(&self.home, self.fingerprint, options, purpose)? {
            Some(pinned) if !self.connection.identities.contains(&pinned) => Ok(()),
            _ => self.home.remember_identity(self.fingerprint, self.identity),
        }
    }

    /// Makes a call, and pins the commit that its answer names before anyone hears of it.
    fn ask(&mut self, call: Call) -> Result<Reply> {
        let signing_in = matches!(call, Call::SignIn { .. });
        // Read before the call, since an answer need not show what was pinned while it travelled.
        let seen = self.home.pinned(self.fingerprint)?;
        let answer = self.connection.exchange(call)?;
        let Some(newest) = answer.newest.as_ref().map(position) else { return answer.reply };
        let mut steps = || {
            self.check_descent(newest, seen)?;
            if signing_in {
                // Whether the pin was current would tell the host whose home this is.
                self.follow(newest, Pin::rewrite)
            } else if self.vouched != Some(newest) {
                self.follow(newest, Pin::adopt)
            } else {
                Ok(())
            }
        };
        steps().map_err(|failure| match answer.reply {
            Ok(Reply::Changed(_)) => {
                failure.with_help("the change was made, but a rollback of it could go unnoticed")
            }
            _ => failure,
        })?;
        answer.reply
    }

    /// Fails unless `newest`, which an answer named, descends from `seen`.
    fn check_descent(&mut self, newest: Position, seen: Option<Position>) -> Result<()> {
        let Some(seen) = seen.filter(|&seen| self.vouched != Some(seen)) else { return Ok(()) };
        // Asking would not do here: the host may have handed over a newer copy since the answer.
        if newest.generation() < seen.generation() {
            return Err(behind_pin());
        }
        if !newest.shares_writer(&seen) {
            self.confirm(seen)?;
        }
        Ok(())
    }

    /// Brings the pin up to `newest`. Other connections may move it meanwhile, and the host may
    /// have given them a fork, so it moves only along a history that this enclave has confirmed.
    fn follow(
        &mut self,
        mut newest: Position,
        save: fn(&mut Pin, Position) -> Result<()>,
    ) -> Result<()> {
        loop {
            let mut pin = self.home.pin(self.fingerprint, PIN_PATIENCE)?;
            let later = match pin.position() {
                Some(pinned) if pinned.shares_writer(&newest) => {
                    max_by_key(pinned, newest, Position::generation)
                }
                Some(pinned) if self.vouched != Some(pinned) => {
                    drop(pin);
                    newest = self.confirm(pinned)?;
                    continue;
                }
                _ => newest,
            };
            save(&mut pin, later)?;
            self.vouched = Some(newest);
            return Ok(());
        }
    }

    /// Has the enclave confirm that its store descends from `pinned`, and gives its newest commit.
    fn confirm(&mut self, pinned: Position) -> Result<Position> {
        let answer = self.connection.exchange(Call::CheckPin(pinned.to_bytes().into()))?;
        answer.reply?;
        self.vouched = Some(pinned);
        Ok(position(&answer.newest.ok_or_else(unexpected_reply)?))
    }
}

impl Link for Remote {
    fn call(&mut self, request: Request) -> Result<Reply> {
        self.ask(Call::Request(request))
    }

    fn interrupter(&self) -> Option<Interrupter> {
        Some(self.connection.interrupter())
    }

    fn sign_in(&self, login: Login) -> Result<Box<dyn Link>> {
        let options = Options { user: Some(login), policy: self.policy.clone(), ..Options::new() };
        let options = options.home(self.home.path()).fingerprint(self.fingerprint);
        Ok(Box::new(Self::open(&self.address, options)?))
    }

    /// An enclave has no clean stop to record.
    fn close(&mut self) -> Result<()> {
        Ok(())
    }

    fn fingerprint(&self) -> Fingerprint {
        self.fingerprint
    }

    fn identity(&self) -> Identity {
        self.identity
    }

    fn protection(&self) -> Protection {
        self.protection
    }

    fn key_file(&self) -> Option<PathBuf> {
        self.home
            .keys(self.fingerprint)
            .ok()
            .filter(|keys| !keys.is_empty())
            .map(|keys| keys.file())
    }
}

fn in_transit(key: &Key) -> StoreKey {
    (*key.as_bytes()).into()
}

fn position(commit: &Commit) -> Position {
    Position::from_bytes(*commit.0)
}
