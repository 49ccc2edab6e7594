#![allow(clippy::unwrap_used)]

use std::fs;

use oubliette_protocol::FailureKind;

use super::PlatformFlaw::{ConfigurationNeeded, OutOfDate, SwHardeningNeeded};
use super::*;

/// 2025-07-01, when the sample's collateral was valid.
const THEN: u64 = 1_751_328_000;
const MONTH: u64 = 31 * 86_400;
const DEBUG: u8 = 0b10;
// Where the fields of the report lie in a quote.
const ATTRIBUTES: usize = 96;
const MRENCLAVE: usize = 112;
const REPORT_DATA: usize = 368;

fn sample(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/data/dcap-qvl").join(name)
}

fn quote() -> Vec<u8> {
    fs::read(sample("sgx_quote")).unwrap()
}

/// The policy that the sample's platform just meets.
fn lenient() -> Policy {
    let flaws = vec![ConfigurationNeeded, SwHardeningNeeded];
    let collateral = Some(sample("sgx_quote_collateral.json"));
    Policy { flaws, collateral, min_tcb_evaluation: Some(17), ..Policy::default() }
}

fn check(policy: &Policy, quote: &[u8], now: u64) -> Result<(Measurement, Protection)> {
    let report_data = quote.get(REPORT_DATA..).and_then(<[u8]>::first_chunk);
    policy.check(&Evidence::Quote(quote.to_vec()), report_data.unwrap_or(&[0; 64]), now)
}

#[track_caller]
fn assert_untrusted<T: std::fmt::Debug>(result: Result<T>, words: &str) {
    let failure = result.unwrap_err();
    assert!(failure.kind == FailureKind::Untrusted && failure.message.contains(words), "{failure}");
}

#[test]
fn a_real_quote_gives_its_measurement() {
    let measurement = Measurement(*quote()[MRENCLAVE..].first_chunk().unwrap());
    let checked = check(&lenient(), &quote(), THEN).unwrap();
    assert_eq!(checked, (measurement, Protection::Enclave(measurement)));
}

#[test]
fn an_altered_quote_is_refused() {
    // The header, the debug flag, the measurement, the report's data, the quote's signature, its
    // key, the quoting enclave's report, that report's signature, and a certificate.
    for at in [10, ATTRIBUTES, MRENCLAVE, REPORT_DATA, 440, 510, 700, 960, 1500] {
        let mut quote = quote();
        quote[at] ^= DEBUG;
        assert_untrusted(check(&Policy { debug: true, ..lenient() }, &quote, THEN), "not verify");
    }
    for len in [0, 47, 432, 1000, 4000] {
        assert_untrusted(check(&lenient(), &quote()[..len], THEN), "does not verify");
    }
}

#[test]
fn a_true_quote_of_another_connection_is_refused() {
    let checked = lenient().check(&Evidence::Quote(quote()), &[7; 64], THEN);
    assert_untrusted(checked, "another connection");
}

#[test]
fn collateral_must_be_there_signed_and_current() {
    assert_untrusted(
        check(&Policy { collateral: None, ..lenient() }, &quote(), THEN),
        "collateral",
    );
    for now in [THEN - MONTH, THEN + MONTH] {
        assert_untrusted(check(&lenient(), &quote(), now), "does not verify");
    }
    let mut forged = lenient().collateral(&Evidence::Quote(Vec::new())).unwrap();
    forged.tcb_info = forged.tcb_info.replace("ConfigurationAndSWHardeningNeeded", "UpToDate");
    assert_untrusted(verify(&quote(), &forged, THEN), "does not verify");
}

#[test]
fn each_flaw_of_the_platform_must_be_allowed() {
    for flaws in [vec![], vec![SwHardeningNeeded], vec![ConfigurationNeeded, OutOfDate]] {
        let checked = check(&Policy { flaws, simulated: true, ..lenient() }, &quote(), THEN);
        assert_untrusted(checked, "ConfigurationAndSWHardeningNeeded (INTEL-SA-");
    }
}

#[test]
fn debug_mode_must_be_allowed_and_revocation_cannot_be() {
    let real = verify(&quote(), &lenient().collateral(&Evidence::Quote(Vec::new())).unwrap(), THEN)
        .unwrap();
    let debug = Claims { launch: Launch { flags: 0b111, ..real.launch }, ..real.clone() };
    assert_untrusted(lenient().judge(&debug), "debug mode");
    let mut anything = Policy { debug: true, ..lenient() };
    anything.flaws.push(OutOfDate);
    assert_eq!(anything.judge(&debug).unwrap(), Protection::DebugEnclave(real.measurement));
    assert_untrusted(anything.judge(&Claims { status: "Revoked".into(), ..real }), "Revoked");
}

#[test]
fn collateral_that_is_current_but_lacks_later_findings_is_refused() {
    for (least, words) in [(None, "is 17, and must be at least 22"), (Some(18), "at least 18")] {
        let policy = Policy { min_tcb_evaluation: least, ..lenient() };
        assert_untrusted(check(&policy, &quote(), THEN), words);
    }
}

#[test]
fn the_host_chooses_nothing_of_the_launch() {
    let real = verify(&quote(), &lenient().collateral(&Evidence::Quote(Vec::new())).unwrap(), THEN)
        .unwrap();
    let Launch { flags, xfrm, miscselect } = real.launch;
    assert_eq!((flags, xfrm, miscselect), (0b101, 0xe7, 0));
    let other_flags = (0..64).filter(|bit| *bit != 1).map(|bit| (flags ^ 1 << bit, xfrm, 0));
    let fewer_registers = (0..3).map(|bit| (flags, xfrm ^ 1 << bit, 0));
    let more_reports = (0..32).map(|bit| (flags, xfrm, 1 << bit));
    let policy = Policy { debug: true, simulated: true, ..lenient() };
    for (flags, xfrm, miscselect) in other_flags.chain(fewer_registers).chain(more_reports) {
        let claims = Claims { launch: Launch { flags, xfrm, miscselect }, ..real.clone() };
        assert_untrusted(policy.judge(&claims), "not launched as it is built");
    }
    assert_untrusted(policy.check(&simulated(0b11), &[7; 64], THEN), "its XFRM 0x3");
}

fn simulated(xfrm: u64) -> Evidence {
    let flags = AttributesFlags::INIT | AttributesFlags::MODE64BIT;
    let attributes = sgx_isa::Attributes { flags, xfrm };
    let report = sgx_isa::Report { attributes, reportdata: [7; 64], ..Default::default() };
    Evidence::Simulated(AsRef::<[u8]>::as_ref(&report).to_vec())
}

#[test]
fn a_simulated_report_must_be_allowed_and_of_this_connection() {
    let evidence = simulated(0b111);
    assert_untrusted(lenient().check(&evidence, &[7; 64], THEN), "simulated");
    let allowed = Policy { simulated: true, ..Policy::default() };
    assert_untrusted(allowed.check(&evidence, &[8; 64], THEN), "another connection");
    let (measurement, protection) = allowed.check(&evidence, &[7; 64], THEN).unwrap();
    assert_eq!(protection, Protection::SimulatedEnclave(measurement));
}

#[test]
fn collateral_from_the_host_counts_only_as_intel_signed_it() {
    let (quote, policy) = (quote(), Policy { collateral: None, ..lenient() });
    let report_data = *quote[REPORT_DATA..].first_chunk().unwrap();
    let check = |collateral: &str| {
        let evidence = Evidence::Endorsed { quote: quote.clone(), collateral: collateral.into() };
        policy.check(&evidence, &report_data, THEN)
    };
    let signed = fs::read_to_string(sample("sgx_quote_collateral.json")).unwrap();
    check(&signed).unwrap();
    let flattering = signed.replace("ConfigurationAndSWHardeningNeeded", "UpToDate");
    assert_untrusted(check(&flattering), "does not verify");
    assert_untrusted(check("{}"), "malformed");
}
