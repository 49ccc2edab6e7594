//! The enclave's sealed blob, on a processor that is only a hash.

#[path = "../../../crates/enclave/src/platform/sealing.rs"]
mod sealing;

use sgx_isa::Report;

use crate::edit::{Edit, edited};

mod processor {
    use sgx_isa::Keyrequest;
    use sha2::{Digest, Sha256};

    pub fn key(request: &Keyrequest) -> Option<[u8; 16]> {
        Sha256::digest(AsRef::<[u8]>::as_ref(request)).first_chunk().copied()
    }
}

fn own_report() -> Report {
    Report::default()
}

/// Only a blob that is as it was sealed opens.
pub fn open(edits: &[Edit]) -> bool {
    let secrets: [&[u8]; 2] = [b"the store's key", b"the one before!"];
    let blobs = secrets.map(|secret| sealing::seal(secret).unwrap());
    let forged = edited(&blobs[0], edits, &blobs[1]);
    let expected = blobs.iter().position(|blob| *blob == forged).map(|at| secrets[at]);
    assert_eq!(sealing::open(&forged).as_ref().map(|secret| &secret[..]), expected);
    expected.is_some()
}
