//! Requests that concern a whole store, and their replies.

use serde::{Deserialize, Serialize};

/// What a client asks.
#[derive(Debug, Serialize, Deserialize)]
pub enum Request {}

/// What the engine answers.
#[derive(Debug, Serialize, Deserialize)]
pub enum Reply {}
