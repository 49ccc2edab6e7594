//! The client's half of documents. Internal to Oubliette: depend on `oubliette` instead.
//!
//! A [`Bundle`] turns files into rows, and a [`Query`] is parsed into them. An [`Outgoing`] request pads and
//! sends them, and gives the [`Incoming`] answer.
//!
//! # Leakage
//! This crate runs at the user, and branches freely on documents and queries. Its messages depend
//! on the padded counts alone.

mod bundle;
mod legacy;
mod query;
mod receive;
mod reindex;
mod send;
mod snippet;
mod tokens;

use oubliette_protocol::documents::{MAX_NAME, Reply, Request};
use oubliette_protocol::{Failure, Result, SqlState};

pub use bundle::{Bundle, MAX_DOCUMENT_BYTES};
pub use oubliette_text::Gap;
pub use query::Query;
pub use receive::{Entry, Incoming};
pub use reindex::{Reindexed, reindex};
pub use send::Outgoing;
pub use snippet::snippet;

/// The way to the engine that keeps the documents.
pub trait Link: Send {
    /// Sends a request and waits for its reply.
    fn call(&mut self, request: Request) -> Result<Reply>;

    /// Hears that a request of so many `bytes`, padding and all, has been encoded and is sent next.
    fn encoded(&mut self, _bytes: u64) {}
}

/// Fails unless a document may have this name.
pub fn check_name(name: &str) -> Result<()> {
    if name.is_empty() || name.len() > MAX_NAME || name.contains('\0') {
        let rule = format!("a document's name has 1 to {MAX_NAME} bytes, and none of them is zero");
        let start = &name[..name.floor_char_boundary(MAX_NAME + 1)];
        return Err(Failure::new(SqlState::INVALID_NAME, rule).at(format_args!("{start:?}")));
    }
    Ok(())
}

/// The failure for a name that no document has, or none that the user may read.
pub fn no_such_document(name: &str) -> Failure {
    Failure::new(SqlState::UNDEFINED_OBJECT, format!("there is no document named {name:?}"))
}

/// The failure for `what` an index of format 1 cannot do.
fn needs_reindexing(what: &str) -> Failure {
    let message = format!("{what} needs a newer index than these documents have");
    Failure::new(SqlState::NOT_IN_PREREQUISITE_STATE, message)
        .with_help("the owner can index them anew with `oubliette docs reindex STORE`")
}

fn bad_argument(message: impl Into<String>) -> Failure {
    Failure::new(SqlState::INVALID_PARAMETER, message)
}
