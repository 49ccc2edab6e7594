use oubliette_pager::Pager;
use oubliette_primitives::rand_core::CryptoRng;
use oubliette_protocol::{Result, SqlState};

use crate::{Engine, NoPin};

/// [Purges](Engine::purge) the store in `pager`, so that a new key encrypts nothing that was
/// deleted. No engine may have it open, and no pin may vouch for its ORAMs afterwards. A vault is
/// left as it is.
pub fn purge_before_rekey(pager: &Pager, rng: &mut impl CryptoRng) -> Result<()> {
    match Engine::open(pager.clone(), &mut NoPin, rng) {
        Err(failure) if failure.state == SqlState::UNDEFINED_OBJECT => Ok(()),
        // The commit takes the place of any redo records.
        engine => engine.and_then(|mut it| it.purge(&mut NoPin).and_then(|()| it.commit())),
    }
}
