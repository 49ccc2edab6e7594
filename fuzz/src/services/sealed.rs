//! The enclave's sealed blob, on the stand-in for the processor.

use oubliette_enclave::platform::sealing;

use crate::edit::{Edit, edited};

/// Only a blob that is as it was sealed opens.
pub fn open(edits: &[Edit]) -> bool {
    let secrets: [&[u8]; 2] = [b"the store's key", b"the one before!"];
    let blobs = secrets.map(|secret| sealing::seal(secret).unwrap());
    let forged = edited(&blobs[0], edits, &blobs[1]);
    let expected = blobs.iter().position(|blob| *blob == forged).map(|at| secrets[at]);
    assert_eq!(sealing::open(&forged).as_ref().map(|secret| &secret[..]), expected);
    expected.is_some()
}
