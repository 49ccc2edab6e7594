//! What the runner hears from AESM and from a PCCS. It connects to neither here.

#[path = "../../../enclave-runner/src/host/collateral/bodies.rs"]
mod bodies;
#[path = "../../../enclave-runner/src/host/aesm/exchanges.rs"]
mod exchanges;

use std::cell::Cell;
use std::io::{self, Read};

use prost::encoding::{bytes, uint64};
use serde_json::Value;
use sgx_isa::{Report, Targetinfo};

use super::Duplex;
use crate::edit::{Edit, edited};
use crate::frames::QUOTE;
use crate::script::contains;
use exchanges::Aesm;

/// The replies that a quote takes, each after its length.
fn replies() -> [Vec<u8>; 6] {
    let reply = |tag, numbers: &[(u32, u64)], data: &[u8]| {
        let (mut fields, mut reply) = (Vec::new(), Vec::new());
        let no_error = [(1, 0)].iter();
        no_error.chain(numbers).for_each(|(tag, number)| uint64::encode(*tag, number, &mut fields));
        if !data.is_empty() {
            bytes::encode(2, &data.to_vec(), &mut fields);
        }
        bytes::encode(tag, &fields, &mut reply);
        [&(reply.len() as u32).to_le_bytes()[..], &reply].concat()
    };
    // The second of the two keys is one for ECDSA.
    let mut key_ids = [0; 512];
    key_ids[256 + 154] = 2;
    [
        reply(21, &[(2, 2)], &[]),
        reply(22, &[], &key_ids),
        reply(15, &[(3, 32)], &[]),
        reply(15, &[], &[7; Targetinfo::UNPADDED_SIZE]),
        reply(16, &[(2, QUOTE.len() as u64)], &[]),
        reply(17, &[], QUOTE),
    ]
}

/// Where each reply starts, and the lengths within the quote.
pub fn places() -> impl Iterator<Item = u32> {
    let lengths = replies().map(|reply| reply.len() as u32);
    let quote = lengths.iter().sum::<u32>() - QUOTE.len() as u32;
    let starts = (0..lengths.len()).map(move |at| lengths[..at].iter().sum());
    starts.chain([0, 432, 1012, 1046].map(|at| quote + at))
}

/// The bytes that are left for all connections together.
struct Unread<'a, 'b>(&'a Cell<&'b [u8]>);

impl Read for Unread<'_, '_> {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        let mut rest = self.0.get();
        let read = rest.read(into);
        self.0.set(rest);
        read
    }
}

/// What the runner passes on is what AESM said, and has the size that an enclave expects.
pub fn ask_aesm(edits: &[Edit]) -> bool {
    let said = edited(&replies().concat(), edits, &[]);
    let unread = Cell::new(&said[..]);
    let aesm = Aesm(&|| Ok(Duplex(Unread(&unread), io::sink())));
    let Ok(known) = aesm.prepare() else { return false };
    assert!(Targetinfo::try_copy_from(&known.target_info).is_some());
    let Ok(quote) = aesm.quote(&known, &Report::default()) else { return false };
    assert!(contains(&said, &known.target_info) && contains(&said, &quote));
    true
}

/// A revocation list comes back from hexadecimal, and what is signed is an object.
pub fn read_body(body: &[u8]) -> bool {
    assert!(bodies::der(body.into()).len() <= body.len());
    assert_eq!(bodies::der(hex::encode(body).into()), body);
    let Ok((text, signature)) = bodies::signed(body, "tcbInfo") else { return false };
    assert!(serde_json::from_str::<Value>(&text).unwrap().is_object());
    assert!(2 * signature.len() < body.len());
    true
}
