use std::io::{Read, Write};
use std::os::unix::net::UnixListener;
use std::path::{Path, PathBuf};
use std::{fs, thread};

use prost::encoding::{WireType, decode_key, decode_varint, encode_key, encode_varint};
use sgx_isa::{AttributesFlags, Report};
use sha2::{Digest, Sha256};
use tempfile::tempdir;

use crate::harness::{Probe, Process, image, simulate, storage};

const MARK: &[u8] = b"a mock quote of ";

#[derive(Clone, Debug, PartialEq)]
enum Field {
    Number(u64),
    Bytes(Vec<u8>),
}

use Field::{Bytes, Number};

fn decode(mut bytes: &[u8]) -> Vec<(u32, Field)> {
    let mut fields = Vec::new();
    while !bytes.is_empty() {
        let (tag, kind) = decode_key(&mut bytes).unwrap();
        let number = decode_varint(&mut bytes).unwrap();
        fields.push(match kind {
            WireType::Varint => (tag, Number(number)),
            _ => (tag, Bytes(bytes.split_off(..number as usize).unwrap().to_vec())),
        });
    }
    fields
}

fn encode(fields: &[(u32, Field)]) -> Vec<u8> {
    let mut bytes = Vec::new();
    for (tag, field) in fields {
        let (kind, number, rest) = match field {
            Number(number) => (WireType::Varint, *number, &[][..]),
            Bytes(rest) => (WireType::LengthDelimited, rest.len() as u64, &rest[..]),
        };
        encode_key(*tag, kind, &mut bytes);
        encode_varint(number, &mut bytes);
        bytes.extend(rest);
    }
    bytes
}

fn key_id(algorithm: u8) -> Vec<u8> {
    let mut id = vec![0; 256];
    id[154] = algorithm;
    id
}

/// Answers only the requests of Intel's protocol, and only for the ECDSA key.
fn answer(kind: u32, request: &[(u32, Field)]) -> Option<(u32, Field)> {
    let ecdsa = Bytes(key_id(2));
    Some(match (kind, request) {
        (21, []) => (2, Number(2)),
        (22, [(1, Number(512))]) => (2, Bytes([key_id(0), key_id(2)].concat())),
        (15, [(1, id), (3, Number(0))]) if *id == ecdsa => (3, Number(32)),
        (15, [(1, id), (3, Number(1)), (4, Number(32))]) if *id == ecdsa => {
            (2, Bytes(vec![0; 512]))
        }
        (16, [(1, id)]) if *id == ecdsa => (2, Number(4600)),
        (17, [(1, Bytes(report)), (2, id), (3, Bytes(receipt)), (4, Number(4600))])
            if *id == ecdsa && receipt.len() == 16 + 512 + 432 =>
        {
            (2, Bytes([MARK, report].concat()))
        }
        _ => return None,
    })
}

/// Starts a mock AESM, which gives `error` in place of a quote unless that is zero.
fn mock(folder: &Path, error: u64) -> PathBuf {
    let path = folder.join("aesm.socket");
    let listener = UnixListener::bind(&path).unwrap();
    thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let mut len = [0; 4];
            stream.read_exact(&mut len).unwrap();
            let mut request = vec![0; u32::from_le_bytes(len) as usize];
            stream.read_exact(&mut request).unwrap();
            let [(kind, Bytes(request))] = &decode(&request)[..] else { panic!("not one request") };
            let reply = match answer(*kind, &decode(request)) {
                Some(_) if *kind == 17 && error != 0 => encode(&[(1, Number(error))]),
                Some(field) => encode(&[(1, Number(0)), field]),
                None => encode(&[(1, Number(3))]),
            };
            let reply = encode(&[(*kind, Bytes(reply))]);
            stream.write_all(&[&(reply.len() as u32).to_le_bytes(), &reply[..]].concat()).unwrap();
        }
    });
    path
}

/// Asks for evidence of the given kind, and checks the report in it.
fn attest(probe: &mut Probe, kind: &str, mark: &[u8]) -> Report {
    let answer = probe.ask("attest 7");
    let evidence = hex::decode(answer.strip_prefix(kind).expect(&answer)).unwrap();
    let report = Report::try_copy_from(evidence.strip_prefix(mark).unwrap()).unwrap();
    assert_eq!(report.reportdata, [7; 64]);
    assert_eq!(report.mrenclave[..], Sha256::digest(fs::read(image()).unwrap())[..]);
    report
}

#[test]
#[ignore = "needs an image"]
fn a_simulation_gives_a_bare_report_and_is_no_debug_enclave_unless_asked() {
    let folder = tempdir().unwrap();
    let is_debug = |mut probe| {
        attest(&mut probe, "report ", &[]).attributes.flags.contains(AttributesFlags::DEBUG)
    };
    assert!(!is_debug(Probe::shared(folder.path())));
    assert!(!is_debug(Probe::stock(folder.path())));
    assert!(is_debug(Probe::start(simulate(&image(), folder.path()).arg("--debug"))));
}

#[test]
#[ignore = "needs an image"]
fn aesm_quotes_the_enclaves_report_under_either_runner() {
    let folder = tempdir().unwrap();
    let (directory, socket) = (folder.path(), mock(folder.path(), 0));
    let mut probe = Probe::start(simulate(&image(), directory).arg("--aesm").arg(&socket));
    attest(&mut probe, "quote ", MARK);
    drop(probe);
    let mut probe = Probe::over(Process::start(storage(directory).arg("--aesm").arg(&socket)));
    attest(&mut probe, "quote ", MARK);
}

#[test]
#[ignore = "needs an image"]
fn an_absent_or_failing_aesm_is_an_error_and_never_a_bare_report() {
    let folder = tempdir().unwrap();
    let socket = folder.path().join("aesm.socket");
    let mut probe = Probe::start(simulate(&image(), folder.path()).arg("--aesm").arg(&socket));
    assert!(probe.ask("attest 7").contains(&format!("no quote from AESM at {}", socket.display())));
    mock(folder.path(), 44);
    assert!(probe.ask("attest 7").contains("error 44, no platform certificate"));
}
