//! Changing the store's key, and replacing the store with a backup.
//!
//! A new key is sealed beside the old one before the store changes, and alone afterwards. So the
//! enclave opens the store by itself, wherever a crash comes.

use oubliette_engine::{SessionId, check_pin, purge_before_rekey};
use oubliette_pager::{Key, Pager, Position, Restore, RestoreKeys, StoreId, last_commit, opens};
use oubliette_protocol::message::Commit;
use oubliette_protocol::upkeep::{Call, Predecessors, Reply};
use oubliette_protocol::{Failure, Result, SqlState};

use super::{Keeper, Keys, State, host_failure, page_key};

/// What a call that is allowed does to the sessions. Either way they must let go of the pager.
#[derive(Clone, Copy, PartialEq)]
pub(in crate::server) enum Upheaval {
    /// The owner's other sessions end.
    Rekey,
    /// All end, since the users may be others afterwards.
    Restore,
}

pub(super) struct Restoring {
    connection: SessionId,
    restore: Restore,
    /// The restored store's key first.
    sealed: Keys,
    before: Before,
}

/// What a restore that is given up goes back to.
enum Before {
    Unowned,
    Unopened,
    Served(Commit),
}

impl Keeper {
    /// Fails unless the caller has shown the key of the store, if there is one.
    pub(in crate::server) fn authorise(
        &mut self,
        connection: SessionId,
        call: &Call,
    ) -> Result<Upheaval> {
        let (allowed, upheaval) = match call {
            Call::Rekey { former, .. } => {
                (page_key(&self.open()?.key).is(&page_key(former)), Upheaval::Rekey)
            }
            Call::BeginRestore { fingerprint, former, .. } => {
                (self.may_replace(StoreId(*fingerprint), &page_key(former))?, Upheaval::Restore)
            }
            Call::Restore(_) | Call::FinishRestore => {
                (self.is_restoring_for(connection), Upheaval::Restore)
            }
        };
        allowed.then_some(upheaval).ok_or_else(|| {
            Failure::denied("permission denied: only the holder of the store's key may do this")
        })
    }

    /// The reply to an [authorised](Self::authorise) restore that would replace another commit than
    /// the one that it names.
    pub(in crate::server) fn in_the_way(&self, call: &Call) -> Result<Option<Reply>> {
        let Call::BeginRestore { fingerprint, former, over: Some(over), .. } = call else {
            return Ok(None);
        };
        let position = |commit: &Commit| Position::from_bytes(*commit.0);
        let found = match &self.state {
            State::Open(store) => Some(store.pager.position()),
            State::Closed(_, last) => Some(position(last)),
            State::Restoring(restoring) => match &restoring.before {
                Before::Served(last) => Some(position(last)),
                Before::Unopened => None,
                Before::Unowned => Some(Position::NONE),
            },
            State::Waiting => {
                let mut keys = self.unseal()?.map(|sealed| sealed.all).unwrap_or_default();
                keys.push(page_key(former));
                last_commit(&mut *self.device()?, StoreId(*fingerprint), &keys)?
            }
        };
        let reply = Reply::InTheWay(found.map(|found| found.to_bytes().into()));
        Ok((found != Some(position(over))).then_some(reply))
    }

    /// Carries out a call that was [authorised](Self::authorise). The store must be closed.
    pub(in crate::server) fn upkeep(&mut self, connection: SessionId, call: Call) -> Result<Reply> {
        match call {
            Call::Rekey { former, new, predecessors } => {
                self.rekey(&page_key(&former), &page_key(&new), predecessors)?;
            }
            Call::BeginRestore { fingerprint, former, backup, new, predecessors, .. } => {
                let keys = [former, backup, new].map(|key| page_key(&key));
                self.begin_restore(connection, StoreId(fingerprint), &keys, predecessors)?;
            }
            Call::Restore(bytes) => {
                let State::Restoring(restoring) = &mut self.state else { return Err(no_restore()) };
                restoring.restore.push(&bytes).inspect_err(|_| self.abandon_restore(connection))?;
            }
            Call::FinishRestore => return self.finish_restore().map(Reply::Restored),
        }
        Ok(Reply::Done)
    }

    pub(in crate::server) fn is_restoring_for(&self, connection: SessionId) -> bool {
        matches!(&self.state, State::Restoring(restoring) if restoring.connection == connection)
    }

    /// Goes back to the store that was there, if this connection was replacing it.
    pub(in crate::server) fn abandon_restore(&mut self, connection: SessionId) {
        if self.is_restoring_for(connection) {
            self.abandon_any_restore();
        }
    }

    fn rekey(&mut self, former: &Key, new: &Key, predecessors: Predecessors) -> Result<()> {
        let State::Closed(keys, last) = &mut self.state else { return Err(no_restore()) };
        keys.put_first(new, predecessors);
        let (keys, last) = (keys.clone(), last.clone());
        self.seal(&keys)?;
        let pager = Pager::open(self.device()?, former, self.budget, &mut self.random)?;
        check_pin(&pager, &last)?;
        purge_before_rekey(&pager, &mut self.random)?;
        pager.rekey(new)?;
        // A new engine vouches for no ORAM, so the old key tells nobody where a block will lie.
        let store = self.start(pager, &keys, new)?;
        self.serve(store, &keys);
        Ok(())
    }

    fn may_replace(&mut self, id: StoreId, key: &Key) -> Result<bool> {
        let fits = |keys: &Keys| keys.id == id && keys.all.iter().any(|held| held.is(key));
        Ok(match &self.state {
            State::Open(store) => fits(&store.keys),
            State::Closed(keys, _) => fits(keys),
            State::Restoring(restoring) => fits(&restoring.sealed),
            State::Waiting => {
                let (sealed, mut device) = (self.unseal()?, self.device()?);
                let empty = device.size().map_err(host_failure)? == 0;
                sealed.map_or(empty, |keys| fits(&keys)) || opens(&mut *device, id, key)?
            }
        })
    }

    fn begin_restore(
        &mut self,
        connection: SessionId,
        id: StoreId,
        [former, backup, new]: &[Key; 3],
        predecessors: Predecessors,
    ) -> Result<()> {
        // The owner may be starting over, after a connection that died without a word.
        self.abandon_any_restore();
        let mut device = self.device()?;
        let (mut sealed, before) = match &self.state {
            State::Closed(keys, last) => (keys.clone(), Before::Served(last.clone())),
            _ => match self.unseal()?.filter(|keys| keys.id == id) {
                Some(keys) => (keys, Before::Unopened),
                None if device.size().map_err(host_failure)? == 0 => {
                    (Keys::new(id, former, Vec::new()), Before::Unowned)
                }
                None => (Keys::new(id, former, Vec::new()), Before::Unopened),
            },
        };
        sealed.put_first(former, Vec::new());
        sealed.put_first(new, predecessors);
        let keys = RestoreKeys { backup, new, former: &sealed.all };
        self.seal(&sealed)?;
        match Restore::begin(device, id, keys, self.budget, &mut self.random) {
            Ok(restore) => {
                let restoring = Restoring { connection, restore, sealed, before };
                self.state = State::Restoring(Box::new(restoring));
                Ok(())
            }
            Err(error) => {
                self.go_back(sealed, before);
                Err(error.into())
            }
        }
    }

    fn finish_restore(&mut self) -> Result<Commit> {
        let Restoring { restore, sealed, before, .. } =
            self.take_restore().ok_or_else(no_restore)?;
        let finished = restore.finish().map_err(Failure::from);
        match finished.and_then(|pager| self.start(pager, &sealed, &sealed.all[0])) {
            Ok(store) => {
                let commit = store.last_commit();
                self.serve(store, &sealed);
                Ok(commit)
            }
            Err(failure) => {
                self.go_back(sealed, before);
                Err(failure)
            }
        }
    }

    fn abandon_any_restore(&mut self) {
        if let Some(Restoring { restore, sealed, before, .. }) = self.take_restore() {
            drop(restore);
            self.go_back(sealed, before);
        }
    }

    fn take_restore(&mut self) -> Option<Restoring> {
        match std::mem::replace(&mut self.state, State::Waiting) {
            State::Restoring(restoring) => Some(*restoring),
            other => {
                self.state = other;
                None
            }
        }
    }

    fn go_back(&mut self, sealed: Keys, before: Before) {
        match before {
            Before::Served(last) => self.state = State::Closed(sealed, last),
            Before::Unopened => {}
            Before::Unowned => self.disown(),
        }
    }
}

fn no_restore() -> Failure {
    Failure::new(SqlState::PROTOCOL_VIOLATION, "no such restore or change of key is under way")
}
