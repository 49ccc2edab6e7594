//! Inputs as lists of steps. Tags and small numbers take one byte, so most mutations still decode.

use bincode::config::{Config, standard};
use serde::Serialize;
use serde::de::DeserializeOwned;

const MOST_STEPS: usize = 24;

fn format() -> impl Config {
    standard().with_limit::<{ 1 << 20 }>()
}

/// Takes one value off the front of `input`.
pub fn take<T: DeserializeOwned>(input: &mut &[u8]) -> Option<T> {
    let (value, len) = bincode::serde::decode_from_slice(input, format()).ok()?;
    *input = &input[len..];
    Some(value)
}

/// The steps before the first that does not decode.
pub fn steps<T: DeserializeOwned>(mut input: &[u8]) -> Vec<T> {
    std::iter::from_fn(|| take(&mut input)).take(MOST_STEPS).collect()
}

/// The input that holds `steps`.
pub fn encode(steps: impl IntoIterator<Item = impl Serialize>) -> Vec<u8> {
    let encode = |step| bincode::serde::encode_to_vec(step, format()).unwrap();
    steps.into_iter().flat_map(encode).collect()
}

pub fn contains(bytes: &[u8], part: &[u8]) -> bool {
    bytes.windows(part.len()).any(|window| window == part)
}
