//! The bodies of a PCCS's replies.

use anyhow::{Context, Result};
use serde_json::Value;

/// The text of a signed object's `field`, and its signature.
pub fn signed(body: &[u8], field: &str) -> Result<(String, Vec<u8>)> {
    let object: Value = serde_json::from_slice(body).with_context(|| format!("its {field}"))?;
    let signature = object["signature"].as_str().filter(|_| object[field].is_object());
    let signature = signature.with_context(|| format!("it sent no signed {field}"))?;
    Ok((object[field].to_string(), hex::decode(signature)?))
}

/// A PCCS gives some revocation lists in hexadecimal.
pub fn der(body: Vec<u8>) -> Vec<u8> {
    hex::decode(body.trim_ascii()).unwrap_or(body)
}
