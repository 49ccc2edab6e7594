//! The channel between a client and an enclave: its handshake, records, messages and quote.

use std::sync::LazyLock;

use dcap_qvl::QuoteCollateralV3;
use dcap_qvl::verify::QuoteVerifier;
use oubliette_channel::{
    Answer, Call, Channel, Encoded, Evidence, GREETING, Initiator, Introduction, Message, Standing,
    respond,
};
use oubliette_protocol::message::{Cells, Opaque, Reply};
use oubliette_protocol::{Failure, decode_row, row_width, upkeep};
use serde::{Deserialize, Serialize};

use crate::clinic::{Actor, Clinic, credentials};
use crate::edit::{Edit, edited};
use crate::{plan, script};

pub(crate) const QUOTE: &[u8] =
    include_bytes!("../../crates/oubliette/tests/data/dcap-qvl/sgx_quote");
const COLLATERAL: &[u8] =
    include_bytes!("../../crates/oubliette/tests/data/dcap-qvl/sgx_quote_collateral.json");
/// A time at which the collateral was valid.
const THEN: u64 = 1_751_328_000;
/// The bytes of a quote that its first signature covers.
const SIGNED: usize = 432;

#[derive(Serialize, Deserialize)]
enum Frame {
    /// The rest of the input is this message, in the clear.
    Call,
    Answer,
    Introduction,
    /// Edits of the greeting, the hello, the response, and the records of messages of these lengths.
    Connection([Vec<Edit>; 4], [u32; 2]),
    Quote(Vec<Edit>),
}

/// Runs one input.
pub fn run(mut input: &[u8]) -> bool {
    match script::take(&mut input) {
        None => false,
        Some(Frame::Call) => decode::<Call>(input).is_some(),
        Some(Frame::Answer) => decode(input).map(show).is_some(),
        Some(Frame::Introduction) => decode::<Introduction>(input).is_some(),
        Some(Frame::Connection([greeting, hello, response, records], lengths)) => {
            shake_hands([&greeting, &hello, &response])
                .is_some_and(|ends| converse(ends, &records, lengths))
        }
        Some(Frame::Quote(edits)) => verify(&edited(QUOTE, &edits, &[])),
    }
}

/// Every request of the [`plan`] target with the engine's answer, and a sound frame of each other kind.
pub fn seeds() -> Vec<Vec<u8>> {
    let mut seeds = Vec::new();
    for scene in plan::scenes() {
        let mut clinic = Clinic::open();
        for (actor, request) in scene {
            let call = Call::Request(clinic.fit(request));
            seeds.push(framed(Frame::Call, &call));
            let Call::Request(request) = call else { unreachable!() };
            let answer = Answer { reply: clinic.ask(actor, request), newest: Some([1; 24].into()) };
            seeds.push(framed(Frame::Answer, &answer));
        }
    }
    seeds.retain(|seed| seed.len() < 2_000);

    let key = Opaque::default;
    let calls = [
        Call::Claim { key: key(), identity: key() },
        Call::SignIn { credentials: credentials(Actor::Clerk), pin: Opaque::default() },
        Call::Upkeep(upkeep::Call::Rekey { former: key(), new: key(), predecessors: vec![key()] }),
    ];
    seeds.extend(calls.iter().map(|call| framed(Frame::Call, call)));
    let failed = Standing::Failed(Failure::untrusted("changed").with_help("restore it"));
    seeds.extend([Standing::Locked([1; 32]), failed].map(|standing| {
        let evidence = Evidence::Simulated(vec![1; 8]);
        framed(Frame::Introduction, &Introduction { evidence, standing, identities: Vec::new() })
    }));
    let edits = [9, 12, 40, 20].map(Edit::harmless);
    seeds.push(script::encode([Frame::Connection(edits, [0, 70_000])]));
    let places = [0, 112, 432, 1012, 1048, 2000];
    seeds.extend(places.map(|at| script::encode([Frame::Quote(Edit::harmless(at))])));
    seeds.sort();
    seeds.dedup();
    seeds
}

fn framed(frame: Frame, message: &impl Message) -> Vec<u8> {
    [script::encode([frame]), wire_bytes(message)].concat()
}

fn wire_bytes(message: &impl Message) -> Vec<u8> {
    Encoded::new(message).unwrap().bytes().to_vec()
}

fn decode<M: Message>(bytes: &[u8]) -> Option<M> {
    let message = Encoded::from(bytes.to_vec()).decode().ok()?;
    assert!(wire_bytes(&message) == bytes, "a message has two encodings");
    Some(message)
}

/// Does with an answer what a client does.
fn show(answer: Answer) {
    match answer.reply {
        Err(failure) => _ = oubliette::Error::from(failure).code().to_owned(),
        Ok(Reply::Rows { columns, first, .. }) => {
            // A client takes only the columns that it has planned.
            let types = columns.iter().map(|column| column.ty.check());
            let Ok(types) = types.collect::<Result<Vec<_>, _>>() else { return };
            let rows = first.chunks(row_width(&types).max(1));
            let values = rows.flat_map(|row| decode_row(&types, row)).flatten();
            values.for_each(|value| _ = value.to_string());
        }
        Ok(_) => {}
    }
}

fn shake_hands(edits: [&[Edit]; 3]) -> Option<[Channel; 2]> {
    fn pass<const N: usize>(bytes: [u8; N], edits: &[Edit], intact: &mut bool) -> [u8; N] {
        let passed = edited(&bytes, edits, &[]);
        let passed = std::array::from_fn(|at| passed.get(at).copied().unwrap_or(0));
        *intact &= passed == bytes;
        passed
    }
    let mut intact = true;
    let mut steps = || {
        let (client, hello) = Initiator::new(&pass(GREETING, edits[0], &mut intact)).ok()?;
        let (enclave, response) =
            respond(&pass(hello, edits[1], &mut intact), Some(&[1; 32])).ok()?;
        Some([client.finish(&pass(response, edits[2], &mut intact)).ok()?.0, enclave])
    };
    let ends = steps();
    assert_eq!(ends.is_some(), intact, "only an intact handshake succeeds");
    ends
}

#[derive(Serialize, Deserialize)]
struct Letter(Cells);

impl Message for Letter {
    const MAX_FIELDS: usize = 2;
}

/// Each message arrives if and only if no byte up to its end was changed.
fn converse([mut client, mut enclave]: [Channel; 2], edits: &[Edit], lengths: [u32; 2]) -> bool {
    let letters = [0, 1].map(|at| vec![at as u8; lengths[at] as usize % 140_000]);
    let seal = |channel: &mut Channel, letter: &Vec<u8>| {
        channel.seal(Encoded::new(&Letter(letter.clone().into())).unwrap()).unwrap()
    };
    let records = letters.each_ref().map(|letter| seal(&mut client, letter));
    let (sent, reflected) = (records.concat(), seal(&mut enclave, &letters[0]));
    let arrived = edited(&sent, edits, &reflected);
    let mut stream = &arrived[..];
    for (letter, end) in letters.iter().zip([records[0].len(), sent.len()]) {
        let received = enclave.receive(&mut stream).ok();
        let received = received.map(|encoded| encoded.decode::<Letter>().unwrap().0.to_vec());
        assert!(received.as_ref() == arrived.starts_with(&sent[..end]).then_some(letter));
    }
    arrived == sent
}

fn verify(quote: &[u8]) -> bool {
    static PARSED: LazyLock<QuoteCollateralV3> =
        LazyLock::new(|| serde_json::from_slice(COLLATERAL).unwrap());
    let verified = QuoteVerifier::new_prod().allow_debug(true).verify(quote, &PARSED, THEN).is_ok();
    assert!(!verified || quote.starts_with(&QUOTE[..SIGNED]), "a forged report is believed");
    verified
}
