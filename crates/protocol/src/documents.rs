//! Requests about documents, and their replies.

use serde::{Deserialize, Serialize};

/// What a client asks.
#[derive(Debug, Serialize, Deserialize)]
pub enum Request {}

/// What the engine answers.
#[derive(Debug, Serialize, Deserialize)]
pub enum Reply {}

/// The public sizes of the documents.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Status {}
