use std::path::PathBuf;

use oubliette_protocol::message::{Reply, Request};
use oubliette_protocol::{Failure, Result, SqlState};

use crate::users::Login;
use crate::{Fingerprint, Protection};

/// The way to an engine, wherever it runs. A link keeps the store's pin up to date.
pub(crate) trait Link: Send {
    /// Sends a request and waits for its reply.
    fn call(&mut self, request: Request) -> Result<Reply>;

    /// Another link to the same engine, for this user.
    fn sign_in(&self, login: Login) -> Result<Box<dyn Link>>;

    /// Stops cleanly. No call follows.
    fn close(&mut self) -> Result<()>;

    fn fingerprint(&self) -> Fingerprint;

    fn protection(&self) -> Protection;

    /// The file that holds the store's key, if this client has it.
    fn key_file(&self) -> Option<PathBuf>;
}

/// The failure for a reply that does not answer its request.
pub(crate) fn unexpected_reply() -> Failure {
    Failure::new(SqlState::PROTOCOL_VIOLATION, "the engine's reply does not fit the request")
}
