//! Restoring a store behind an enclave, and changing its key.

use oubliette_pager::Key;
use oubliette_protocol::channel::Call;
use oubliette_protocol::message::Reply;
use oubliette_protocol::upkeep::{self, Call as Upkeep};
use oubliette_protocol::{FailureKind, Result};

use super::contact::{Contact, Holding, Purpose};
use super::{Address, PIN_PATIENCE, Remote, in_transit, position};
use crate::link::unexpected_reply;
use crate::toolkit::system_random;
use crate::trust::Home;
use crate::upkeep::Backup;
use crate::{Fingerprint, Options};

impl Remote {
    pub fn rekey(address: &Address, options: Options) -> Result<Fingerprint> {
        let mut remote = Self::open(address, options)?;
        let mut keys = remote.home.keys(remote.fingerprint)?;
        // Signing in has confirmed the key in use, which is the oldest that is not retired.
        let former = keys.current()?.last().map(in_transit).ok_or_else(|| keys.misfit())?;
        let new = Key::generate(&mut system_random()?);
        keys.add(&new)?;
        remote.ask(Call::Upkeep(Upkeep::Rekey { former, new: in_transit(&new) }))?;
        keys.confirm(&new)?;
        Ok(remote.fingerprint)
    }

    pub fn restore(
        address: &Address,
        options: Options,
        home: &Home,
        backup: &mut Backup,
    ) -> Result<()> {
        let (store, new) = (backup.fingerprint, backup.keys.newest()?.clone());
        let Contact { mut connection, measurement, .. } =
            begin_restore(address, &options.fingerprint(store), home, backup)?;
        backup.keys.save()?;
        let mut call = |call| connection.exchange(Call::Upkeep(call))?.reply;
        backup.stream(|bytes| call(Upkeep::Restore(bytes.to_vec().into())).map(drop))?;
        // Taken first, so that a pin which is in use or damaged stops the restore in time.
        let mut pin = home.pin(store, PIN_PATIENCE)?;
        let Reply::Upkeep(upkeep::Reply::Restored(commit)) = call(Upkeep::FinishRestore)? else {
            return Err(unexpected_reply());
        };
        backup.keys.confirm(&new)?;
        pin.rewrite(position(&commit))?;
        home.remember_measurement(store, measurement)?;
        home.remember_place(address.to_string().as_bytes(), store)
    }
}

/// The store that is there may have any of the keys, and a refusal ends the connection.
fn begin_restore(
    address: &Address,
    options: &Options,
    home: &Home,
    backup: &Backup,
) -> Result<Contact> {
    for former in backup.keys.all().iter().rev() {
        let mut contact = Contact::make(address, options, home, Purpose::Restore)?;
        if let Holding::Locked(other) | Holding::Proved(other) = contact.holding
            && other != backup.fingerprint
        {
            return Err(backup.misplaced(address, "another store"));
        }
        let begin = Upkeep::BeginRestore {
            fingerprint: backup.fingerprint.0,
            former: in_transit(former),
            backup: in_transit(&backup.key),
            new: in_transit(backup.keys.newest()?),
        };
        match contact.connection.exchange(Call::Upkeep(begin))?.reply {
            Err(failure) if failure.kind == FailureKind::Denied => {}
            reply => return reply.map(|_| contact),
        }
    }
    Err(backup.keys.misfit().at(address).with_help(
        "nothing was changed; pass the store's newest key file with --key, or start the enclave on \
         an empty directory",
    ))
}
