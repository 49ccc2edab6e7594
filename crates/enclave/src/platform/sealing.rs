//! A sealed blob is a header, the secret under AES-128-GCM, and the tag. The header holds what the
//! processor needs to derive the key again: its security versions, and a random key id.

use aes_gcm::{AeadInOut, Aes128Gcm, KeyInit, Nonce};
use sgx_isa::{Keyname, Keypolicy, Keyrequest};
use zeroize::Zeroizing;

use super::{own_report, processor};

/// Ends with the version. Another release has another measurement and so another key: to this one
/// its blob is no blob, and the store is locked until its owner hands the key over.
const MARK: &[u8; 8] = b"oubseal1";
const HEADER: usize = 8 + 16 + 2 + 32;

pub fn seal(secret: &[u8]) -> Option<Vec<u8>> {
    let (report, mut key_id) = (own_report(), [0; 32]);
    getrandom::fill(&mut key_id).ok()?;
    let header = [MARK, &report.cpusvn[..], &report.isvsvn.to_le_bytes(), &key_id].concat();
    let mut body = Zeroizing::new(secret.to_vec());
    // Each key id gives a new key, which is used once, so the nonce can be fixed.
    let tag = cipher(&header)?
        .encrypt_inout_detached(&Nonce::default(), &header, body.as_mut_slice().into())
        .ok()?;
    Some([&header[..], &body, &tag].concat())
}

pub fn open(blob: &[u8]) -> Option<Zeroizing<Vec<u8>>> {
    let (header, rest) = blob.split_at_checked(HEADER)?;
    let (body, tag) = rest.split_last_chunk::<16>()?;
    let mut secret = Zeroizing::new(body.to_vec());
    cipher(header)?
        .decrypt_inout_detached(&Nonce::default(), header, secret.as_mut_slice().into(), tag.into())
        .ok()?;
    Some(secret)
}

fn cipher(header: &[u8]) -> Option<Aes128Gcm> {
    let (cpusvn, rest) = header.strip_prefix(MARK)?.split_first_chunk()?;
    let (isvsvn, key_id) = rest.split_first_chunk()?;
    // The policy and the masks are never the host's to choose. With every bit in the masks, the
    // same image gets another key if it is launched in any other way than its owner attested.
    let request = Keyrequest {
        keyname: Keyname::Seal as u16,
        keypolicy: Keypolicy::MRENCLAVE,
        attributemask: [!0, !0],
        miscmask: !0,
        cpusvn: *cpusvn,
        isvsvn: u16::from_le_bytes(*isvsvn),
        keyid: key_id.try_into().ok()?,
        ..Keyrequest::default()
    };
    let key = Zeroizing::new(processor::key(&request)?);
    Some(Aes128Gcm::new((&*key).into()))
}
