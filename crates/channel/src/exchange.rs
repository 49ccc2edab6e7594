//! The messages that travel over a channel.

use oubliette_protocol::Failure;
use oubliette_protocol::limits::MAX_NODES;
use oubliette_protocol::message::{Commit, Credentials, Opaque, Reply, Request};
use oubliette_protocol::upkeep::{Predecessors, StoreKey};
use serde::{Deserialize, Serialize};

use crate::Message;

/// What [`Channel::prove_identity`](crate::Channel::prove_identity) gives.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct IdentityProof {
    pub(crate) public: [u8; 32],
    pub(crate) mac: [u8; 32],
}

/// The enclave's first message. The client sends nothing before it has checked this.
#[derive(Debug, Serialize, Deserialize)]
pub struct Introduction {
    /// Which code holds the other end.
    pub evidence: Evidence,
    /// What that code has to serve.
    pub standing: Standing,
    /// The identities that an open store has had under its keys, the present one last.
    pub identities: Vec<IdentityProof>,
}

/// A report whose data is the channel's [`report_data`](crate::Channel::report_data).
#[derive(Debug, Serialize, Deserialize)]
pub enum Evidence {
    /// A DCAP quote.
    Quote(Vec<u8>),
    /// A bare report, which anyone can forge.
    Simulated(Vec<u8>),
    /// There is none, for this reason. Only the host vouches for it.
    Missing(String),
    /// A DCAP quote, with what it takes to check it.
    Endorsed {
        /// The quote.
        quote: Vec<u8>,
        /// Intel's collateral in JSON, which the host has fetched and Intel has signed.
        collateral: Vec<u8>,
    },
}

/// The state of an enclave's store.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Standing {
    /// There is no store, and anyone may [claim](Call::Claim) the enclave.
    Unowned,
    /// There is a store that is labelled with this fingerprint, and the enclave lacks its key.
    Locked([u8; 32]),
    /// The store is open, and the handshake has proved its fingerprint.
    Serving,
    /// There is a store, which cannot be opened.
    Failed(Failure),
}

/// What a client sends.
#[derive(Debug, Serialize, Deserialize)]
pub enum Call {
    /// Makes a store in an unowned enclave. The connection then ends.
    Claim {
        /// The new store's key.
        key: StoreKey,
        /// The private half of its identity.
        identity: Opaque<32>,
    },
    /// Hands a locked enclave its store's key. The connection then ends.
    Unlock(StoreKey, Predecessors),
    /// Comes before any of the calls below. If it fails, the connection ends.
    SignIn {
        /// The user or the owner, who look alike.
        credentials: Credentials,
        /// The last commit that the client saw, from which the store must descend.
        pin: Commit,
    },
    /// Asks whether the store also descends from this commit.
    CheckPin(Commit),
    /// Asks something of the engine.
    Request(Request),
    /// Changes the key, or restores a backup. It needs no [`SignIn`](Self::SignIn).
    Upkeep(oubliette_protocol::upkeep::Call),
}

/// What the enclave sends for each [`Call`].
#[derive(Debug, Serialize, Deserialize)]
pub struct Answer {
    /// The reply, which is [`Reply::Done`] for all calls but a request.
    pub reply: Result<Reply, Failure>,
    /// The store's newest commit, if the client is signed in and the store is open.
    pub newest: Option<Commit>,
}

impl From<Failure> for Answer {
    fn from(failure: Failure) -> Self {
        Self { reply: Err(failure), newest: None }
    }
}

impl Message for Introduction {
    const MAX_FIELDS: usize = 1 << 20;
}

impl Message for Call {
    // Enough for the largest statement: its nodes, and the types of as many parameters.
    const MAX_FIELDS: usize = 8 * MAX_NODES;
}

impl Message for Answer {
    const MAX_FIELDS: usize = usize::MAX;
}
