#![allow(clippy::unwrap_used)]

use oubliette_protocol::limits::{MAX_DEPTH, MAX_NODES};
use oubliette_protocol::message::{Credentials, Reply, Request};
use oubliette_protocol::{Action, Expr, Plan, Range, Source, Statement, Type};
use proptest::prelude::*;
use zeroize::Zeroizing;

use super::*;

const IDENTITY: [u8; 32] = [7; 32];

/// The client's end, the enclave's end, and the fingerprint that was proved.
fn connect(identity: Option<&[u8; 32]>) -> (Channel, Channel, [u8; 32]) {
    let (initiator, hello) = Initiator::new(&GREETING).unwrap();
    let (enclave, response) = respond(&hello, identity).unwrap();
    let (client, proved) = initiator.finish(&response).unwrap();
    (client, enclave, proved)
}

fn raw(bytes: &[u8]) -> Encoded {
    Encoded(Zeroizing::new(bytes.to_vec()))
}

fn execute(action: Action, parameters: Vec<Type>) -> Encoded {
    let statement = Statement { action, parameters, settings: Default::default() };
    let request = Request::Execute { catalog: 0, statement, parameters: Vec::new().into() };
    Encoded::new(&Call::Request(request)).unwrap()
}

#[test]
fn messages_of_every_length_arrive_whole_and_unreadable() {
    let (mut client, mut enclave, _) = connect(Some(&IDENTITY));
    for len in [0, 1, 65_518, 65_519, 65_520, 131_038, 300_000] {
        let message: Vec<u8> = b"plaintext".iter().copied().cycle().take(len).collect();
        let wire = [(); 2].map(|()| client.seal(raw(&message)).unwrap()).concat();
        assert!(!wire.windows(9).any(|window| window == b"plaintext"));
        let stream = &mut &wire[..];
        let first = enclave.announced(stream).unwrap();
        enclave.skip(first, stream).unwrap();
        assert_eq!(*enclave.receive(stream).unwrap().0, message);
        assert!(stream.is_empty());
    }
}

#[test]
fn only_the_holder_of_an_identity_proves_its_fingerprint() {
    let proved = |identity| connect(identity).2;
    assert_eq!(proved(Some(&IDENTITY)), proved(Some(&IDENTITY)));
    assert_ne!(proved(Some(&IDENTITY)), proved(Some(&[8; 32])));
    assert_ne!(proved(None), proved(None));
}

#[test]
fn a_report_or_an_owners_proof_fits_one_channel_only() {
    let ((client, enclave, _), (other, ..)) = (connect(Some(&IDENTITY)), connect(Some(&IDENTITY)));
    assert_eq!(client.report_data(), enclave.report_data());
    assert_ne!(client.report_data(), other.report_data());
    let proof = |channel: &Channel, key: u8| *channel.owner_proof(&[key; 32].into()).0;
    assert_eq!(proof(&client, 1), proof(&enclave, 1));
    assert_ne!(proof(&client, 1), proof(&client, 2));
    assert_ne!(proof(&client, 1), proof(&other, 1));
}

#[test]
fn the_proof_of_an_identity_needs_its_secret_and_holds_on_one_channel() {
    let ((client, enclave, proved), (other, ..)) = (connect(Some(&IDENTITY)), connect(None));
    let proof = enclave.prove_identity(&IDENTITY);
    assert_eq!(client.check_identity(&proof).unwrap(), proved);
    assert!(other.check_identity(&proof).is_err());
    let mut borrowed = enclave.prove_identity(&[8; 32]);
    assert_ne!(client.check_identity(&borrowed).unwrap(), proved);
    borrowed.public = proof.public;
    assert!(client.check_identity(&borrowed).is_err());
}

#[test]
fn a_greeting_tells_version_and_load() {
    let refusal = |greeting: &[u8; 12]| Initiator::new(greeting).err().unwrap();
    assert!(matches!(refusal(&BUSY), Broken::Busy));
    assert!(matches!(refusal(b"oubliette\0\x01\0"), Broken::Version(1)));
    assert!(matches!(refusal(b"HTTP/1.1 400"), Broken::Foreign));
}

#[test]
fn a_change_to_any_byte_of_the_handshake_is_caught() {
    for at in 0..HELLO_LEN + RESPONSE_LEN {
        let (initiator, mut hello) = Initiator::new(&GREETING).unwrap();
        hello.get_mut(at).into_iter().for_each(|byte| *byte ^= 0x80);
        let finished = respond(&hello, Some(&IDENTITY)).and_then(|(_, mut response)| {
            at.checked_sub(HELLO_LEN).into_iter().for_each(|at| response[at] ^= 0x80);
            initiator.finish(&response)
        });
        assert!(finished.is_err(), "byte {at}");
    }
}

#[test]
fn a_change_to_any_byte_of_a_message_ends_the_channel() {
    for at in 0..20 + 5 + 16 {
        let (mut client, mut enclave, _) = connect(Some(&IDENTITY));
        let wire = client.seal(raw(b"hello")).unwrap();
        let mut altered = wire.clone();
        altered[at] ^= 1;
        assert!(matches!(enclave.receive(&mut &altered[..]), Err(Broken::Tampered)));
        assert!(matches!(enclave.receive(&mut &wire[..]), Err(Broken::Ended)));
        assert!(matches!(enclave.seal(raw(b"reply")), Err(Broken::Ended)));
    }
}

#[test]
fn replayed_reordered_and_reflected_messages_end_the_channel() {
    for (order, accepted) in [([0, 1], 2), ([0, 0], 1), ([1, 0], 0), ([2, 0], 0)] {
        let (mut client, mut enclave, _) = connect(Some(&IDENTITY));
        let wires = [client.seal(raw(b"a")), client.seal(raw(b"b")), enclave.seal(raw(b"c"))];
        let wires = wires.map(Result::unwrap);
        let received = order.map(|i| enclave.receive(&mut &wires[i][..]).is_ok());
        assert_eq!(received.iter().filter(|ok| **ok).count(), accepted, "{order:?}");
    }
}

#[test]
fn an_overlong_message_is_neither_sent_nor_read() {
    let load = Call::Request(Request::Load(vec![0; MAX_MESSAGE_BYTES].into()));
    assert_eq!(Encoded::new(&load).err().unwrap().state, SqlState::LIMIT_EXCEEDED);
    let (mut client, mut enclave, _) = connect(None);
    let wire = client.seal(raw(&vec![0; MAX_MESSAGE_BYTES + 1])).unwrap();
    assert!(matches!(enclave.receive(&mut &wire[..]), Err(Broken::TooLong)));
}

#[test]
fn secrets_and_counts_do_not_show_in_a_length() {
    let sign_in = |byte: u8| {
        let credentials = Credentials { name: [byte; 64].into(), proof: [byte; 32].into() };
        Encoded::new(&Call::SignIn { credentials, pin: [byte; 24].into() }).unwrap().0.len()
    };
    assert_eq!(sign_in(0), sign_in(255));
    let changed = |count| Answer { reply: Ok(Reply::Changed(count)), newest: None };
    let [few, many] = [0, u64::MAX].map(|count| Encoded::new(&changed(count)).unwrap().0.len());
    assert_eq!(few, many);
}

#[test]
fn the_largest_statement_decodes_and_a_larger_one_does_not() {
    let ranges = vec![Range { low: 0, high: 0, single: true }; MAX_NODES];
    let condition = Expr::Within { value: Box::new(Expr::Parameter(0)), ranges };
    let plan = Plan::Filter { input: Box::new(Plan::OneRow), condition };
    let types = vec![Type::Numeric { precision: 9, scale: 2 }; MAX_NODES];
    execute(Action::Query { plan }, types).decode::<Call>().unwrap();

    let source = Source::Plans(vec![Plan::OneRow; Call::MAX_FIELDS]);
    let wide = execute(
        Action::Insert { table: "t".into(), source, clauses: Default::default() },
        Vec::new(),
    );
    assert_eq!(wide.decode::<Call>().unwrap_err().state, SqlState::TOO_COMPLEX);

    let nest = |input, _| Plan::Limit { input: Box::new(input), offset: 0, count: None };
    let plan = (0..=MAX_DEPTH).fold(Plan::OneRow, nest);
    assert!(execute(Action::Query { plan }, vec![]).decode::<Call>().is_err());
}

proptest! {
    #![proptest_config(oubliette_testkit::seeded(300))]

    #[test]
    fn a_damaged_call_is_refused_or_decodes_exactly(at: prop::sample::Index, byte: u8) {
        let plan = Plan::Scan { table: "visits".into(), columns: vec![0, 1] };
        let mut call = execute(Action::Query { plan }, vec![Type::Date]);
        *at.get_mut(&mut call.0) = byte;
        if let Ok(decoded) = raw(&call.0).decode::<Call>() {
            prop_assert_eq!(Encoded::new(&decoded).unwrap().0, call.0);
        }
    }
}
