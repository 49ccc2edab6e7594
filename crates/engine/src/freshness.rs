use oubliette_pager::{Pager, Position};
use oubliette_primitives::{Buffer, SecretBytes, as_secret};
use oubliette_protocol::message::Commit;
use oubliette_protocol::{Failure, Result, require};

/// Fails as untrusted unless the store descends from the commit that a client has pinned, or the
/// client has pinned none.
///
/// # Leakage
/// Whether it failed. A pin would tell which client this is, so nothing of it shows, nor whether
/// there is one.
pub fn check_pin(pager: &Pager, pin: &Commit) -> Result<()> {
    let absent = Buffer::classify(&*pin.0)?.equals(as_secret(&[0; Position::LEN]));
    require(absent | pager.descends_from(&Position::from_bytes(*pin.0))?, behind_pin)
}

/// The failure of a store that does not descend from a client's pin.
pub fn behind_pin() -> Failure {
    Failure::untrusted("the store lacks changes that this client has seen")
        .with_help("it was rolled back, forked or damaged; bring back its newest copy")
}
