//! What is said to AESM, and its replies.
//!
//! It takes one protocol buffer for each connection. Fortanix's client for it needs `protoc` to
//! build, so the five exchanges that a quote takes are declared here.

use std::io::{self, Read, Write};

use oubliette_device::remote::MAX_BLOB;
use prost::Message;
use sgx_isa::{Report, Targetinfo};

const KEY_ID_BYTES: usize = 256;
const ALGORITHM_AT: usize = 154;
const ECDSA_P256: u32 = 2;
/// The kind of certification data that is the platform's chain of certificates.
const CERTIFICATE_CHAIN: u16 = 5;

/// What AESM says once, for all quotes until it fails.
pub struct QuotingInfo {
    key_id: Vec<u8>,
    pub target_info: Vec<u8>,
    quote_size: u32,
}

/// AESM, by what connects to it.
pub struct Aesm<'a, S>(pub &'a dyn Fn() -> io::Result<S>);

impl<S: Read + Write> Aesm<'_, S> {
    pub fn prepare(&self) -> io::Result<QuotingInfo> {
        let key_id = self.key_id()?;
        let ask = |with_key, room| {
            let init = Init { key_id: key_id.clone(), with_key, room };
            let reply = self.call(Request { init: Some(init), ..Request::default() })?.init;
            checked(reply, |reply| reply.error)
        };
        // Only the second form readies the key and names the enclave, and it needs the first's answer.
        let info = ask(true, ask(false, None)?.key_size)?.target_info;
        let target_info = info.filter(|info| info.len() == Targetinfo::UNPADDED_SIZE);
        let target_info = target_info.ok_or_else(|| failure("its target info is malformed"))?;
        let quote_size = Some(QuoteSize { key_id: key_id.clone() });
        let reply = self.call(Request { quote_size, ..Request::default() })?.quote_size;
        Ok(QuotingInfo {
            key_id,
            target_info,
            quote_size: checked(reply, |reply| reply.error)?.number,
        })
    }

    pub fn quote(&self, known: &QuotingInfo, report: &Report) -> io::Result<Vec<u8>> {
        // A nonce, the asking enclave, and room for the quoting enclave's own report, which we ignore.
        let target = Targetinfo::from(report.clone());
        let receipt = [&[0; 16], target.as_ref(), &[0; Report::UNPADDED_SIZE]].concat();
        let (report, key_id) = (AsRef::<[u8]>::as_ref(report).to_vec(), known.key_id.clone());
        let quote = Some(Quote { report, key_id, receipt, room: known.quote_size });
        let reply = self.call(Request { quote, ..Request::default() })?.quote;
        let quote = checked(reply, |reply| reply.error)?.bytes;
        match dcap_qvl::quote::Quote::parse(&quote).map(|parsed| parsed.inner_cert_type()) {
            _ if quote.is_empty() => Err(failure("its quote is empty")),
            Ok(kind) if kind != CERTIFICATE_CHAIN => Err(failure(format!(
                "its quote has a certificate of type {kind}, not the platform's own: install a \
                 quote provider, such as libsgx-dcap-default-qpl, and restart aesmd"
            ))),
            _ => Ok(quote),
        }
    }

    fn key_id(&self) -> io::Result<Vec<u8>> {
        let reply = self.call(Request { key_count: Some(()), ..Request::default() })?.key_count;
        let count = checked(reply, |reply| reply.error)?.number;
        let key_ids = Some(KeyIds { room: count.saturating_mul(KEY_ID_BYTES as u32) });
        let reply = self.call(Request { key_ids, ..Request::default() })?.key_ids;
        let ids = checked(reply, |reply| reply.error)?.bytes;
        ids.chunks_exact(KEY_ID_BYTES)
            .find(|id| id[ALGORITHM_AT..].starts_with(&ECDSA_P256.to_le_bytes()))
            .map(Vec::from)
            .ok_or_else(|| failure("it has no ECDSA key: install libsgx-aesm-ecdsa-plugin"))
    }

    fn call(&self, request: Request) -> io::Result<Response> {
        let mut stream = self.0()?;
        let request = request.encode_to_vec();
        stream.write_all(&[&(request.len() as u32).to_le_bytes(), &request[..]].concat())?;
        let mut len = [0; 4];
        stream.read_exact(&mut len)?;
        let len = u32::from_le_bytes(len) as usize;
        if len > MAX_BLOB {
            return Err(failure("its reply is too long"));
        }
        let mut reply = vec![0; len];
        stream.read_exact(&mut reply)?;
        Response::decode(&reply[..]).map_err(io::Error::other)
    }
}

fn checked<T>(reply: Option<T>, error: fn(&T) -> u32) -> io::Result<T> {
    let reply =
        reply.ok_or_else(|| failure("it lacks DCAP: install libsgx-aesm-quote-ex-plugin"))?;
    match error(&reply) {
        0 => Ok(reply),
        code @ 30 => Err(failure(format!(
            "error {code}, it lacks a plugin: install libsgx-aesm-quote-ex-plugin and \
             libsgx-aesm-ecdsa-plugin, and restart aesmd"
        ))),
        code @ 44 => Err(failure(format!("error {code}, no platform certificate: check the PCCS"))),
        code => Err(failure(format!("error {code}"))),
    }
}

pub fn failure(words: impl Into<String>) -> io::Error {
    io::Error::other(words.into())
}

#[derive(Message)]
struct Request {
    #[prost(message, optional, tag = 15)]
    init: Option<Init>,
    #[prost(message, optional, tag = 16)]
    quote_size: Option<QuoteSize>,
    #[prost(message, optional, tag = 17)]
    quote: Option<Quote>,
    #[prost(message, optional, tag = 21)]
    key_count: Option<()>,
    #[prost(message, optional, tag = 22)]
    key_ids: Option<KeyIds>,
}

#[derive(Message)]
struct Init {
    #[prost(bytes, required, tag = 1)]
    key_id: Vec<u8>,
    #[prost(bool, required, tag = 3)]
    with_key: bool,
    #[prost(uint64, optional, tag = 4)]
    room: Option<u64>,
}

#[derive(Message)]
struct QuoteSize {
    #[prost(bytes, required, tag = 1)]
    key_id: Vec<u8>,
}

#[derive(Message)]
struct Quote {
    #[prost(bytes, required, tag = 1)]
    report: Vec<u8>,
    #[prost(bytes, required, tag = 2)]
    key_id: Vec<u8>,
    #[prost(bytes, required, tag = 3)]
    receipt: Vec<u8>,
    #[prost(uint32, required, tag = 4)]
    room: u32,
}

#[derive(Message)]
struct KeyIds {
    #[prost(uint32, required, tag = 1)]
    room: u32,
}

#[derive(Message)]
struct Response {
    #[prost(message, optional, tag = 15)]
    init: Option<InitReply>,
    #[prost(message, optional, tag = 16)]
    quote_size: Option<NumberReply>,
    #[prost(message, optional, tag = 17)]
    quote: Option<BytesReply>,
    #[prost(message, optional, tag = 21)]
    key_count: Option<NumberReply>,
    #[prost(message, optional, tag = 22)]
    key_ids: Option<BytesReply>,
}

#[derive(Message)]
struct InitReply {
    #[prost(uint32, required, tag = 1, default = 1)]
    error: u32,
    #[prost(bytes, optional, tag = 2)]
    target_info: Option<Vec<u8>>,
    #[prost(uint64, optional, tag = 3)]
    key_size: Option<u64>,
}

#[derive(Message)]
struct NumberReply {
    #[prost(uint32, required, tag = 1, default = 1)]
    error: u32,
    #[prost(uint32, tag = 2)]
    number: u32,
}

#[derive(Message)]
struct BytesReply {
    #[prost(uint32, required, tag = 1, default = 1)]
    error: u32,
    #[prost(bytes, tag = 2)]
    bytes: Vec<u8>,
}
