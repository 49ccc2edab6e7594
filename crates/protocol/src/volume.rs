//! Requests about volumes, and their replies.

use serde::{Deserialize, Serialize};

/// What a client asks.
#[derive(Debug, Serialize, Deserialize)]
pub enum Request {}

/// What the engine answers.
#[derive(Debug, Serialize, Deserialize)]
pub enum Reply {}

/// A read or a write.
#[derive(Debug, Serialize, Deserialize)]
pub struct Access {}

/// The outcome of an [`Access`].
#[derive(Debug, Serialize, Deserialize)]
pub struct Answer {}

/// The public facts about a volume.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Shape {}
